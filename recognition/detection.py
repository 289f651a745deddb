"""What a search asks for and what it answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from recognition.errors import QueryError
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, separation
from viewsphere_core.transform import Transform

Box = tuple[int, int, int, int]  # left, top, width, height
EVEN_ODDS = 0.5
SAME_POSE = 10.0  # degrees
FAR_RIVAL = 45.0  # degrees; such a rival shows a symmetry, of whose poses only a few are listed
RIVAL_MERIT = 3.0  # by which a pose must fall behind another to be ruled out
MOST_EXPECTED = 1000
# Bounds over the roots of the summed variances. A position errs mostly along one line, and a rotation about any axis.
POSITION_BOUND, ROTATION_BOUND = 2.15, 2.25


def box_round(outline: Floats) -> Box:
    (left, right), (top, bottom) = ((round(min(axis) + 0.5), round(max(axis) + 0.5)) for axis in outline.T.tolist())
    return left, top, right - left, bottom - top


class Uncertainty(NamedTuple):
    """Bounds that the errors of position and of rotation both keep in 95% of detections."""

    mm: float
    degrees: float

    def as_json(self) -> dict[str, float]:
        return {name: round(value, 2) for name, value in self._asdict().items()}


@dataclass(frozen=True)
class Located(Transform):
    """The pose of a grasp point, or of an object in a robot's base frame."""

    grasps: Mapping[str, "Located"] = field(default_factory=dict, hash=False)
    uncertainty: Uncertainty | None = None

    def as_json(self) -> dict[str, Any]:
        grasps = {name: pose.as_json() for name, pose in self.grasps.items()}
        bounds = {"uncertainty": self.uncertainty.as_json()} if self.uncertainty else {}
        return super().as_json() | bounds | ({"grasps": grasps} if grasps else {})


@dataclass(frozen=True)
class Detection:
    """One object in a picture. Lengths are the picture's own pixels, and angles are degrees."""

    object: str
    score: float  # 0 to 1, comparable between objects and pictures
    x: float  # where the centre of the training picture lands
    y: float
    azimuth: float
    elevation: float
    roll: float  # counter-clockwise
    scale: float  # query pixels per training pixel
    box: Box
    outline: tuple[tuple[float, float], ...] = ()
    view: int | None = None  # the dataset's id of the best matching view
    rotation: tuple[tuple[float, float, float], ...] | None = None  # object to camera; needs intrinsics
    translation_mm: tuple[float, float, float] | None = None
    grasps: Mapping[str, Located] = field(default_factory=dict, hash=False)  # in the camera
    base: Located | None = None  # needs the search's `camera_pose`
    # 6x6, of a shift in millimetres and a rotation vector in radians, in the camera's axes and about the origin.
    covariance: tuple[tuple[float, ...], ...] | None = None
    alternatives: tuple["Detection", ...] = ()  # other poses or objects that the picture cannot rule out
    cue_odds: float = field(default=0.0, repr=False)  # the log odds that edges and colours alone give it
    merit: float = field(default=math.nan, repr=False, compare=False)  # orders one picture's poses of an object
    settled: bool | None = None  # in a live result: whether it has come to rest

    @property
    def uncertainty(self) -> Uncertainty | None:
        """From the covariance, and wide enough to take in the object's alternative poses."""
        if not (self.covariance and self.rotation and self.translation_mm):
            return None
        rivals = [each.pose for each in self.alternatives if each.object == self.object and each.pose]
        shift = max((math.dist(each.translation_mm, self.translation_mm) for each in rivals), default=0.0)
        turn = max(
            (float(separation(np.array(each.rotation), np.array(self.rotation))) for each in rivals), default=0.0
        )
        if turn > FAR_RIVAL:
            shift, turn = shift / math.sin(math.radians(turn) / 2), 180.0  # from a chord to its circle's diameter
        shifts, turns = np.sqrt(np.diagonal(self.covariance).reshape(2, 3).sum(axis=1)).tolist()
        return Uncertainty(shift + POSITION_BOUND * shifts, min(turn + ROTATION_BOUND * math.degrees(turns), 180.0))

    @property
    def pose(self) -> Transform | None:
        """The object in the camera."""
        return Transform(self.rotation, self.translation_mm) if self.rotation and self.translation_mm else None

    def as_json(self) -> dict[str, Any]:
        """The documented result format."""
        result: dict[str, Any] = {
            "object": self.object,
            "score": round(self.score, 6),
            "x": round(self.x, 2),
            "y": round(self.y, 2),
            "azimuth": round(self.azimuth, 2) % 360,
            "elevation": round(self.elevation, 2),
            "roll": round(self.roll, 2),
            "scale": round(self.scale, 5),
            "box": list(self.box),
        }
        if pose := self.pose:
            result |= Located(pose.rotation, pose.translation_mm, self.grasps, self.uncertainty).as_json()
        if self.covariance:
            result["covariance"] = [[float(f"{value:.5g}") for value in row] for row in self.covariance]
        if self.alternatives:
            result["alternatives"] = [each.as_json() for each in self.alternatives]
        if self.settled is not None:
            result["settled"] = self.settled
        if self.base:
            result["base"] = self.base.as_json()
        return result


@dataclass(frozen=True, kw_only=True)
class Search:
    """What to look for. The defaults find every known object, however it lies."""

    mode: Literal["free", "rig"] = "free"  # rig: upright and at the trained size
    closed_set: bool = False  # always name an object
    max_objects: int | None = None
    max_roll: float = 180.0  # degrees either way, in a free search
    sizes: tuple[float, float] | None = None  # the object's smallest and largest extent in pixels, in a free search
    intrinsics: Intrinsics | None = None
    camera_pose: Transform | None = None  # the camera in a robot's base, for each detection's `base`
    table: tuple[float, float, float, float] | None = None  # the plane n.X = d, in the camera's millimetres
    min_score: float | None = None  # EVEN_ODDS unless given
    objects: Sequence[str] = ()  # look for these alone
    expect: Mapping[str, int] = field(default_factory=dict, hash=False)  # so many of each are there, and no others
    region: Box | None = None  # look at this part of the picture alone
    quick: bool = False  # only for objects in plain view, in a fraction of the time

    def __post_init__(self) -> None:
        if self.mode not in ("free", "rig"):
            raise QueryError(f"There is no search mode {self.mode!r}. Choose 'free' or 'rig'.")
        if self.max_objects is not None and self.max_objects < 1:
            raise QueryError(f"The most objects to report is {self.max_objects}. Give 1 or more.")
        if not 0 <= self.max_roll <= 180:
            raise QueryError(f"The largest roll is {self.max_roll}. Give 0 to 180 degrees.")
        if self.sizes is not None and not 0 < self.sizes[0] <= self.sizes[1] < math.inf:
            raise QueryError(f"The sizes are {self.sizes}. Give the smallest, then the largest, in pixels above 0.")
        if not 0 <= self.least_score <= 1:
            raise QueryError(f"The least score is {self.min_score}. Give 0 to 1.")
        object.__setattr__(
            self, "objects", (self.objects,) if isinstance(self.objects, str) else tuple(self.objects or ())
        )
        if not isinstance(self.expect, Mapping) or not all(
            isinstance(count, Integral) and 1 <= int(count) <= MOST_EXPECTED for count in self.expect.values()
        ):
            raise QueryError(
                f"The expected objects are {self.expect!r}. Give each name a whole count of 1 to {MOST_EXPECTED}."
            )
        if self.expect and (self.objects or self.min_score is not None):
            raise QueryError(
                "Expected objects are the only ones looked for, and are reported whatever they score. "
                "Leave out the least score and the list of objects, or the expected ones."
            )
        if self.region is not None:
            if len(self.region) != 4 or not math.isfinite(sum(self.region)) or min(self.region[2:]) <= 0:
                raise QueryError(
                    f"The region is {self.region}. Give its left, top, width and height, the last two above 0."
                )
            object.__setattr__(self, "region", tuple(round(value) for value in self.region))
        if self.table is not None:
            if len(self.table) != 4 or not math.isfinite(sum(self.table)) or not any(self.table[:3]):
                raise QueryError(f"The table is {self.table}. Give its normal's x, y and z, and its distance in mm.")
            if self.intrinsics is None:
                raise QueryError("A table's plane is in the camera's millimetres. Give the camera's intrinsics too.")
        if not isinstance(self.intrinsics, Intrinsics | None):
            raise QueryError(f"The intrinsics are {self.intrinsics}. Give an Intrinsics, as `read_intrinsics` does.")

    @property
    def least_score(self) -> float:
        return EVEN_ODDS if self.min_score is None else self.min_score

    def admits(self, name: str, score: float, reported: Sequence[str]) -> bool:
        """Whether to report an object, after these better ones."""
        if self.expect:
            return reported.count(name) < self.expect[name]
        return score >= self.least_score or (self.closed_set and not reported)

    def size_range(self, image: Image) -> tuple[float, float]:
        """The smallest and largest object to look for in this picture, in pixels."""
        shorter = min(image.shape[:2])
        return self.sizes or (min(max(shorter / 12, 40), shorter), shorter)


class Recogniser(Protocol):
    def detect(self, image: Image, search: Search) -> list[Detection]:
        """The objects in a picture, best first."""


@runtime_checkable
class Follower(Protocol):
    def follow(self, image: Image, detections: Sequence[Detection], search: Search) -> list[Detection | None]:
        """Each pose refined in this picture, without a search; None where the object is not there."""
