"""What every reader of a foreign layout gives the importer."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import MaskOrigin, PictureError, Symmetry
from acquisition.store.files import digest_of
from acquisition.store.frames import StoredFrames
from acquisition.store.pictures import decode_with_alpha, picture_bytes
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image, Mask
from viewsphere_core.framing import CameraPose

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
    mask_origin: MaskOrigin | None = None
    pose: CameraPose | None = None
    placement: int = 0
    cut_from: Path | None = None  # the frame that `file` makes it of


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
    may_join: bool  # the user has said where these views lie, so they may be added to others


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
    identity: str = ""  # see `Arrival.source`
    in_scenes: bool = False
    clockwise: bool = False  # its azimuths are known to run the other way
    frames: Mapping[str, StoredFrames] = field(default_factory=dict)


def identity_of(*places: Path) -> str:
    """Tells a source from others, without putting the user's paths into a dataset that may be shared."""
    return "/".join(digest_of(os.fsencode(place.resolve()))[:32] for place in places)


def read_mask(path: Path, width: int, height: int) -> Mask:
    """A mask file: opaque on the object alone, or bright on it, be that as 0 and 1, as 0 and 255 or as a JPEG."""
    levels, mask, _ = decode_with_alpha(picture_bytes(path), str(path))
    if levels.shape[:2] != (height, width):
        raise PictureError(
            f"The mask {path} is {levels.shape[1]}x{levels.shape[0]}, but its picture is {width}x{height}. "
            "Save it at the picture's size."
        )
    if mask is None:
        brightest = np.maximum.reduce(cv2.split(levels))
        mask = (brightest > brightest.max() // 2) * np.uint8(255)
    if mask[[0, -1]].all() and mask[:, [0, -1]].all() and not mask.all():
        raise PictureError(f"The mask {path} marks the backdrop. Invert it, so that the object is white.")
    return mask
