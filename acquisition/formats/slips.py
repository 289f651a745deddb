"""What a well-formed `poses.csv` can hold that would give every view a wrong label."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

from acquisition.formats.source import SourceView
from viewsphere_core.headings import may_mean


def seem_radians(azimuths: Collection[float]) -> bool:
    """Nobody turns a table through six degrees in steps that are no round numbers."""
    odd = [azimuth for azimuth in azimuths if abs(20 * azimuth - round(20 * azimuth)) > 1e-6]
    return len(odd) >= 3 and max(azimuths) - min(azimuths) > 3 and max(map(abs, azimuths)) <= 2 * math.pi + 0.01


def problem_of_unread(heading: str, cells: Sequence[str], views: Sequence[SourceView], absent: set[str]) -> str | None:
    """Why a column cannot be passed over, in a table that lacks the `absent` ones."""
    if not any(char in "123456789" for cell in set(cells) for char in cell):
        return None
    wanted = may_mean(heading, absent & {"elevation", "mask"} | {"roll"})
    if wanted == "roll":
        return f"the column {heading!r} turns the pictures, but views must be upright. Turn them, and remove it."
    if wanted == "mask":
        return f"the column {heading!r} is unknown. Name it 'mask', or remove it."
    if wanted or ("elevation" in absent and _tells_rings_apart(cells, views)):
        return (
            f"the column {heading!r} is unknown, and there is no elevation. Name it 'elevation', in degrees with "
            "0 for level and 90 for above, or remove it."
        )
    return None


def _tells_rings_apart(cells: Sequence[str], views: Sequence[SourceView]) -> bool:
    """Whether the cells are a few angles, each of which has views at the same azimuths as the others."""
    try:
        angles = {float(cell.replace("\N{MINUS SIGN}", "-").replace(",", ".").removesuffix("°")) for cell in set(cells)}
    except ValueError:
        return False
    by_place = defaultdict(set)
    for cell, view in zip(cells, views, strict=True):
        by_place[view.object, view.azimuth, view.illumination].add(cell)
    few = 2 * len(angles) <= len(cells) and 5 <= max(map(abs, angles)) <= 180
    return few and any(len(found) > 1 for found in by_place.values())
