"""What every reader of a foreign layout gives the importer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import PictureError, Symmetry, read_picture
from acquisition.store.files import digest_of
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image, Mask

MakePicture = Callable[[], tuple[Image, Mask | None]]
"""Makes a view that no file holds as it is. It is called on a worker thread."""


@dataclass(frozen=True, slots=True)
class SourceView:
    file: Path | MakePicture
    object: str
    azimuth: float
    elevation: float
    illumination: str = ""
    mask: Path | None = None


@dataclass(frozen=True)
class Backdrop:
    """A picture of the empty table."""

    file: Path
    object: str
    elevation: float
    illumination: str


@dataclass(frozen=True)
class Origin:
    """The video or mesh that an object's views are made from. Two of them need not share their zero of azimuth."""

    digest: str
    labelling: str  # what the labels depend on besides
    may_join: bool  # the user has said where these views lie, so they may be added to others

    @classmethod
    def of(cls, content: bytes, labelling: str = "", may_join: bool = False) -> "Origin":
        return cls(digest_of(content), labelling, may_join)


@dataclass(frozen=True)
class Source:
    kind: str  # as a report names it
    views: Iterable[SourceView]
    count: int
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)
    symmetries: Mapping[str, Symmetry] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what was assumed or left out
    origins: Mapping[str, Origin] = field(default_factory=dict)
    backdrops: Sequence[Backdrop] = ()


def read_mask(path: Path, width: int, height: int) -> Mask:
    """A mask file: bright on the object, whether it was saved as 0 and 1, as 0 and 255 or as a JPEG."""
    levels = read_picture(path)
    if levels.shape[:2] != (height, width):
        raise PictureError(
            f"The mask {path} is {levels.shape[1]}x{levels.shape[0]}, but its picture is {width}x{height}. "
            "Save it at the picture's size."
        )
    brightest = np.maximum.reduce(cv2.split(levels))
    return (brightest > brightest.max() // 2) * np.uint8(255)
