"""The stages from a picture to ranked poses."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from recognition.detection import Search
from recognition.proposal.keypoints.colours import agreement
from recognition.proposal.keypoints.config import SparseConfig
from recognition.proposal.keypoints.features import find_keypoints
from recognition.proposal.keypoints.homography import LEAST_VOTES, Placement, place_views
from recognition.proposal.keypoints.learning import DESCRIBED_EXTENT, MAX_ZOOM
from recognition.proposal.keypoints.library import KeypointLibrary
from recognition.proposal.keypoints.matching import Limits, Matches, hough_bins, ratio_test
from recognition.proposal.keypoints.pooling import Pool, Poses, poses_of
from viewsphere_core.frame import Image
from viewsphere_core.geometry import separation

SMALLEST_EXTENT = 50  # pixels across the smallest object looked for, when the query's keypoints are found
MAX_PIXELS = 1_500_000
BINS_TRIED = 10  # and one more for every so many keypoints:
KEYPOINTS_PER_BIN = 50
FIRST_ROUND = (0.07, 2)  # the radius, in extents, and the number of views pooled
LATER_ROUNDS = ((0.045, 7), (0.045, 7), (0.03, 7))
SURVIVING_SHARE = 0.35  # of the poses, after the first round
TWINS = 2
SAME_PLACE, SAME_ANGLE = 0.1, 15.0  # extents and degrees


def find_poses(library: KeypointLibrary, image: Image, search: Search, config: SparseConfig) -> Poses | None:
    """Every distinct hypothesis, with the most evidence first; None if no keypoint matches."""
    if not len(library.all.frames):
        return None
    limits = _limits(library, image, search)
    smallest, largest = limits.sizes.min(axis=0)
    zoom = min(max(SMALLEST_EXTENT / smallest, DESCRIBED_EXTENT / largest), MAX_ZOOM)
    query = find_keypoints(image, config, min(zoom, math.sqrt(MAX_PIXELS / math.prod(image.shape[:2]))))
    neighbours = library.index.nearest(query.descriptors)
    matches = ratio_test(library, query, neighbours, config.ratio)
    matches = matches.select(limits.allow(library, matches.views, matches.similarities))
    if not len(matches.views):
        return None
    if not config.pooled:
        return _ranked(library, poses_of(library, _place_as_published(library, matches, image.shape)))

    tried = BINS_TRIED + len(query.frames) // KEYPOINTS_PER_BIN
    bins = hough_bins(library, matches, image.shape, 1, weighted=True)
    poses = poses_of(library, list(itertools.islice(place_views(library, bins, strict=True), tried)))
    pool = Pool(library, query, neighbours, image.shape, upright=search.mode == "rig")
    poses = _ranked(library, pool.refine(poses, *FIRST_ROUND))
    poses = poses.select(slice(int(SURVIVING_SHARE * tried))).with_twins(TWINS)
    for radius, views in LATER_ROUNDS:
        poses = pool.refine(poses, radius, views)
    places = poses.project(library, library.all.samples[poses.views])
    agreed = agreement(image, places, library.all.colours[poses.views], float(np.median(poses.sizes)))
    return _ranked(library, poses._replace(evidence=poses.evidence * agreed))


def _limits(library: KeypointLibrary, image: Image, search: Search) -> Limits:
    extents = library.all.extent
    if search.mode == "rig":
        return Limits(np.column_stack([extents, extents]), 0.0)
    return Limits(np.tile(search.size_range(image), (len(extents), 1)), math.radians(search.max_roll))


def _place_as_published(library: KeypointLibrary, matches: Matches, shape: tuple[int, ...]) -> list[Placement]:
    """Where no bin is full enough for a homography, the fullest one is still the best guess."""
    full = hough_bins(library, matches, shape, LEAST_VOTES, weighted=False)
    fullest = itertools.islice(hough_bins(library, matches, shape, 1, weighted=False), 1)
    return list(place_views(library, full, strict=False)) or list(place_views(library, fullest, strict=False))


def _ranked(library: KeypointLibrary, poses: Poses) -> Poses:
    """Best first, without those that are nearly the same as a better one."""
    poses = poses.select(np.argsort(-poses.evidence, kind="stable"))
    objects: NDArray = library.object_of_view[poses.views]
    same = (
        (objects[:, None] == objects)
        & (np.linalg.norm(poses.shifts[:, None] - poses.shifts, axis=2) < SAME_PLACE * poses.sizes)
        & (separation(poses.rotations[:, None], poses.rotations) < SAME_ANGLE)
    )
    return poses.select(~np.tril(same, -1).any(axis=1))
