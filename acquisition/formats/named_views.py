"""Public collections whose file names give the pose: COIL-20, COIL-100 and ETH-80."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from acquisition.formats.paths import Confined
from acquisition.formats.source import Source, SourceView
from acquisition.store import DatasetError

_COIL = re.compile(r"(obj\d{1,4})__(\d{1,3})\.(png|ppm|pgm|jpe?g)", re.IGNORECASE)
_ETH = re.compile(r"([a-z]+\d{1,3})-(\d{3})-(\d{3})\.png", re.IGNORECASE)
_COIL_VIEWS = 72
_COIL_ELEVATION = 25.0
_MAX_DEPTH = 3


def read_collection(root: Path) -> Source | None:
    """The COIL or ETH-80 pictures in a folder or a few levels below it, if there are any."""
    files = Confined(root)
    coil: dict[str, list[tuple[Path, str, int]]] = defaultdict(list)
    eth = []
    for folder, name in _names(root):
        if match := _COIL.fullmatch(name):
            coil[folder].append((files.find(f"{folder}/{name}"), match[1].lower(), int(match[2])))
        elif match := _ETH.fullmatch(name):
            mask = files.find(f"{folder}/maps/{name[:-4]}-map.png")
            pose = _unrounded(match[3]), 90 - _unrounded(match[2])
            eth.append(SourceView(files.find(f"{folder}/{name}"), match[1], *pose, "", mask if mask.exists() else None))
    sets = [_coil(pictures) for pictures in coil.values()] + ([Source("ETH-80", eth, len(eth))] if eth else [])
    views = [view for source in sets for view in source.views]
    if not views:
        return None
    kinds = sorted({source.kind for source in sets})
    if len(kinds) > 1 or len({(view.object, view.azimuth % 360, view.elevation) for view in views}) < len(views):
        raise DatasetError(
            f"{root} holds more than one collection ({', '.join(kinds)}), or two pictures for one pose. "
            "Import each collection's own folder into a dataset of its own."
        )
    return Source(kinds[0], views, len(views), notes=sets[0].notes, clockwise=kinds[0] in ("COIL-100", "ETH-80"))


def _names(root: Path) -> Iterator[tuple[str, str]]:
    for folder, children, names in os.walk(root):
        relative = Path(folder).relative_to(root)
        deeper = len(relative.parts) < _MAX_DEPTH
        children[:] = sorted(child for child in children if deeper and not child.startswith((".", "__MACOSX")))
        yield from ((relative.as_posix(), name) for name in sorted(names))


def _coil(pictures: list[tuple[Path, str, int]]) -> Source:
    """COIL-100 names give degrees, always in fives; COIL-20 names count the views."""
    numbers = {number for _, _, number in pictures}
    counted = max(numbers) <= _COIL_VIEWS and any(number % 5 for number in numbers)
    step = 360 / _COIL_VIEWS if counted else 1.0
    views = [SourceView(path, name, number * step, _COIL_ELEVATION) for path, name, number in pictures]
    views.sort(key=lambda view: (view.object, view.azimuth))
    note = (
        f"The azimuths are those of COIL's names, which in COIL-100 run clockwise. The names give no elevation, so it "
        f"is taken as {_COIL_ELEVATION:g} degrees."
    )
    return Source("COIL-20" if counted else "COIL-100", views, len(views), notes=(note,))


def _unrounded(digits: str) -> float:
    """ETH-80 writes 22.5 as 022 and 67.5 as 068."""
    exact = round(int(digits) / 22.5) * 22.5
    return exact if abs(exact - int(digits)) <= 0.5 else float(digits)
