"""What the store holds, and the rules its labels obey."""

import itertools
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, get_args

from acquisition.store.errors import DatasetError
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import wrap

Progress = Callable[[int, int], None]
"""Told (done, total) as long work goes on."""

Symmetry = Literal["none", "half-turn", "round"]
SYMMETRIES: tuple[Symmetry, ...] = get_args(Symmetry)
MaskOrigin = Literal["given", "found"]
MAX_NAME_LENGTH = 200
CUT_FROM = "cut_from"  # a key of a view's settings


@dataclass(frozen=True, slots=True)
class View:
    id: int
    object: str
    azimuth: float  # degrees in [0, 360)
    elevation: float
    illumination: str
    time: float | None  # seconds since the epoch; None if the view was imported
    settings: Mapping[str, float | str] = field(hash=False)
    width: int
    height: int
    key: str | None  # the planned pose that this view fills
    file: str  # named by its digest
    mask_file: str | None
    mask_origin: MaskOrigin | None = None  # by the user, or by viewsphere; None without a mask
    pose: CameraPose | None = None  # its own, with its camera; azimuth and elevation then follow from it
    placement: int = 0  # counts the ways in which the object was laid down

    @property
    def digest(self) -> str:
        """SHA-256 of the picture's file."""
        return self.file.partition(".")[0]

    @property
    def digests(self) -> list[str]:
        """Its own, and that of the frame that it was cut from, if it was."""
        return [self.digest, *([str(self.settings[CUT_FROM])] if CUT_FROM in self.settings else [])]

    def with_pose(self, pose: CameraPose) -> "View":
        return replace(self, pose=pose, azimuth=pose.labels[0], elevation=pose.labels[1])


@dataclass(frozen=True, slots=True)
class NewView:
    """A view whose files are written, on its way into the index."""

    object: str
    azimuth: float
    elevation: float
    illumination: str
    width: int
    height: int
    file: str
    mask_file: str | None = None
    time: float | None = None
    settings: Mapping[str, float | str] = field(default_factory=dict)
    key: str | None = None
    mask_origin: MaskOrigin | None = None  # "given", if there is a mask and this does not say
    pose: CameraPose | None = None  # takes the place of azimuth and elevation
    placement: int = 0

    def __post_init__(self) -> None:
        if self.pose:
            object.__setattr__(self, "pose", self.pose.resized((self.width, self.height)))
            for name, angle in zip(("azimuth", "elevation"), self.pose.labels, strict=True):
                object.__setattr__(self, name, angle)

    @classmethod
    def like(cls, view: View, **changes: Any) -> "NewView":
        return cls(**{each.name: getattr(view, each.name) for each in fields(cls)} | changes)


@dataclass(frozen=True)
class Damage:
    problem: str  # a sentence that names the file
    view: View | None = None
    backdrop: str | None = None  # the file of a picture of the empty table; with no view either, the index is damaged

    def __str__(self) -> str:
        view = self.view
        if view is None:
            return self.problem
        return f"{view.object}, view {view.id} (azimuth {view.azimuth:g}, elevation {view.elevation:g}): {self.problem}"


@dataclass(frozen=True)
class Removal:
    id: int
    time: float
    reason: str
    views: int
    objects: tuple[str, ...]


@dataclass(frozen=True)
class Successor:
    """What took the place of a removal, and must make way if that is undone."""

    object: int | None = None  # one that took a removed object's name
    views: tuple[int, int] | None = None  # the first and last id of those that corrected removed ones
    facts: Mapping[str, Any] = field(default_factory=dict)  # by object id: calibration, symmetry, backdrops before


def object_name(text: str) -> str:
    """The name as the store keeps it: trimmed, with accents spelled one way."""
    name = unicodedata.normalize("NFC", text.strip())
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise DatasetError(
            f"{text[:60]!r} cannot name an object. Use 1 to {MAX_NAME_LENGTH} characters of text on one line."
        )
    return name


def object_numbers(names: Iterable[str]) -> dict[str, int]:
    """BOP's object ids: `obj_000005`, `obj5` or `5` keeps its number, and other names take the free ones in order."""
    names, numbers = sorted(names), dict[int, str]()
    for name in names:
        if match := re.fullmatch(r"(?:obj_?)?0*([1-9][0-9]{0,5})", name):
            numbers.setdefault(int(match[1]), name)
    kept = {name: number for number, name in numbers.items()}
    free = (number for number in itertools.count(1) if number not in numbers)
    return {name: kept.get(name) or next(free) for name in names}


def checked_pose(azimuth: float, elevation: float) -> tuple[float, float]:
    """The angles as the store keeps them. An arm may pass the pole a little; the label is what it reached."""
    if not (math.isfinite(azimuth) and abs(elevation) <= 180):
        raise DatasetError(
            f"Azimuth {azimuth} and elevation {elevation} are not a pose. "
            "Give degrees, with elevation 0 for level and 90 for above."
        )
    return wrap(azimuth), float(elevation)


def calibration_to_text(calibration: Calibration) -> str:
    """Earlier releases pass over the size, and stop at a lens model that they would misread."""
    values = asdict(calibration)
    if size := values["intrinsics"].pop("size"):
        values["size"] = size
    if calibration.intrinsics.model == "pinhole":
        del values["intrinsics"]["model"]
    return json.dumps(values, default=float)


def calibration_from_text(text: str) -> Calibration:
    values = json.loads(text)
    return Calibration(Intrinsics(**values["intrinsics"], size=values.get("size")), tuple(values["pivot_mm"]))


def pose_to_text(pose: CameraPose) -> str:
    """Equal poses get equal text, as a fingerprint needs."""
    values = asdict(pose)
    values["camera"] |= {name: float(values["camera"][name]) for name in ("fx", "fy", "cx", "cy")}
    return json.dumps(values)


def pose_from_json(values: Mapping[str, Any]) -> CameraPose:
    camera = Intrinsics(**values["camera"])
    return CameraPose.of(camera, values["rotation"], values["translation"], metric=values["metric"])
