"""What the sparse recogniser keeps of one object: the keypoints and the outline of its key views."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.learned import Learned
from recognition.modelling.views import ObjectViews, Picture
from recognition.proposal.keypoints.colours import SAMPLES, sample_colours
from recognition.proposal.keypoints.config import SparseConfig
from recognition.proposal.keypoints.depth import depths_around, rough_pivot, triangulate
from recognition.proposal.keypoints.features import LENGTH, Keypoints, find_keypoints
from viewsphere_core.geometry import rotation

PREFIX = "sparse."  # a fused model keeps both methods' arrays in one mapping
DESCRIBED_EXTENT = 180  # pixels across the object when its keypoints are found
MAX_ZOOM = 2.0
MARGIN = 8  # pixels of backdrop kept around the object
OUTLINE_POINTS = 32
ENOUGH_KEYPOINTS = 40  # inside the object, in a typical view, to recognise it well
INTERIOR = 3.0  # sigmas from the outline, past which the backdrop hardly shows in a descriptor


class ObjectKeypoints(NamedTuple):
    """Lengths are measured from the pivot, in the object's extent, unless they say otherwise."""

    extent: NDArray  # (1,): the object's longest side in any view, in captured pixels
    pivot: NDArray  # (1, 2): from the picture's centre
    richness: NDArray  # (1,): 0 to 1, the share of ENOUGH_KEYPOINTS in a typical view
    trust: NDArray  # (1,): up to 1, how far the depths can tell a tilt
    view_ids: NDArray  # (views,)
    angles: NDArray  # (views, 2): azimuth and elevation
    outlines: NDArray  # (views, OUTLINE_POINTS, 3): x, y and depth
    samples: NDArray  # (views, SAMPLES, 3): likewise
    colours: NDArray  # (views, SAMPLES, 3): at the samples
    counts: NDArray  # (views,): each view's keypoints follow those of the view before
    frames: NDArray  # (keypoints, 4): x, y, sigma, orientation
    depths: NDArray  # (keypoints,)
    descriptors: NDArray  # (keypoints, LENGTH)

    @classmethod
    def stored_in(cls, arrays: Mapping[str, NDArray]) -> "ObjectKeypoints":
        return cls(*(arrays[PREFIX + name] for name in cls._fields))


class _Described(NamedTuple):
    """One view, in captured pixels from the picture's centre."""

    view_id: int
    angles: tuple[float, float]
    keypoints: Keypoints
    marks: NDArray  # the outline, then the places of the colours
    colours: NDArray
    interior: int


def train_object(views: ObjectViews, config: SparseConfig) -> Learned:
    chosen = views.views
    if config.view_spacing is not None:
        # Shading makes keypoints of its own, so neighbouring views take the lamps in turn and the pool holds them all.
        chosen = [lamps[number % len(lamps)] for number, lamps in enumerate(views.poses(config.view_spacing))]
    survey = {view.id: views.picture(view) for view in chosen[:: len(chosen) // 8 + 1]}
    longest = max(max(*cv2.boundingRect(picture.mask)[2:], 1) for picture in survey.values())
    zoom = min(DESCRIBED_EXTENT / longest, MAX_ZOOM)
    results = [_describe(survey.get(view.id) or views.picture(view), config, zoom) for view in chosen]
    richness = float(np.median([result.interior if result else 0 for result in results])) / ENOUGH_KEYPOINTS
    learned = _assemble([result for result in results if result], min(richness, 1.0), config)
    warnings = []
    if richness < 0.5:
        warnings.append(
            f"{views.name!r} has too few keypoints ({richness * ENOUGH_KEYPOINTS:.0f} inside a typical view, where "
            f"{ENOUGH_KEYPOINTS} serve well), so the sparse method will often miss it. The fused method, which is the "
            "default, does not need them."
        )
    return Learned({PREFIX + name: array for name, array in learned._asdict().items()}, warnings)


def _describe(picture: Picture, config: SparseConfig, zoom: float) -> _Described | None:
    """None for a view without keypoints."""
    left, top, width, height = cv2.boundingRect(picture.mask)
    if not width:
        return None
    corner = np.maximum([left - MARGIN, top - MARGIN], 0)
    crop = np.s_[corner[1] : top + height + MARGIN, corner[0] : left + width + MARGIN]
    mask = picture.mask[crop]
    frames, descriptors = find_keypoints(picture.image[crop], config, zoom, mask)
    if not len(frames):
        return None
    x, y = frames[:, :2].astype(int).T
    interior = cv2.distanceTransform(mask, cv2.DIST_L1, 3)[y, x] > INTERIOR * frames[:, 2]
    contour = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    places, colours = sample_colours(picture.image[crop], mask)
    marks = np.concatenate([contour[np.arange(OUTLINE_POINTS) * len(contour) // OUTLINE_POINTS], places])
    frames[:, :2] += corner - picture.centre
    frames[:, :3] /= picture.scale
    return _Described(
        picture.view.id,
        (picture.view.azimuth, picture.view.elevation),
        Keypoints(frames, descriptors),
        (marks + corner - picture.centre) / picture.scale,
        colours,
        interior.sum(),
    )


def _assemble(views: list[_Described], richness: float, config: SparseConfig) -> ObjectKeypoints:
    angles = np.array([view.angles for view in views]).reshape(-1, 2)
    marks = np.array([view.marks for view in views]).reshape(-1, OUTLINE_POINTS + SAMPLES, 2)
    frames = np.concatenate([np.empty((0, 4), np.float32), *(view.keypoints.frames for view in views)])
    extent = np.ptp(marks, axis=1).max(initial=1.0)
    pivot, depths, mark_depths = np.zeros(2), np.zeros(len(frames)), np.zeros(marks.shape[:2])
    trust = 1.0
    if config.pooled and views:
        pivot, depths, mark_depths, trust = _find_depths(views, extent)
    marks = np.dstack([(marks - pivot) / extent, mark_depths]).astype(np.float32)
    return ObjectKeypoints(
        extent=np.array([extent]),
        pivot=pivot[None] / extent,
        richness=np.array([richness]),
        trust=np.array([trust]),
        view_ids=np.array([view.view_id for view in views], np.int64),
        angles=angles,
        outlines=marks[:, :OUTLINE_POINTS],
        samples=marks[:, OUTLINE_POINTS:],
        colours=np.array([view.colours for view in views], np.uint8).reshape(-1, SAMPLES, 3),
        counts=np.array([len(view.keypoints.frames) for view in views], np.int64),
        frames=_centred(frames, pivot, extent),
        depths=depths.astype(np.float32),
        descriptors=np.concatenate([np.empty((0, LENGTH), np.int8), *(view.keypoints.descriptors for view in views)]),
    )


def _find_depths(views: list[_Described], extent: float) -> tuple[NDArray, NDArray, NDArray, float]:
    """The pivot in captured pixels, the depths of all keypoints, those of each view's marks, and the trust in them."""
    rotations = rotation(*np.transpose([view.angles for view in views]))
    pivot = rough_pivot(rotations, np.array([view.marks.min(axis=0) + view.marks.max(axis=0) for view in views]) / 2)
    centred = [view.keypoints._replace(frames=_centred(view.keypoints.frames, pivot, extent)) for view in views]
    correction, depths, trust = triangulate(centred, rotations)
    mark_depths = [
        depths_around(view.marks, view.keypoints.frames[:, :2], known)
        for view, known in zip(views, depths, strict=True)
    ]
    return pivot + correction * extent, np.concatenate(depths), np.array(mark_depths), trust


def _centred(frames: NDArray, pivot: NDArray, extent: float) -> NDArray[np.float32]:
    return ((frames - (*pivot, 0, 0)) / (extent, extent, extent, 1)).astype(np.float32)
