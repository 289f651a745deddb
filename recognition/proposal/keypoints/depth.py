"""Keypoints' depths, from how they move between neighbouring views whose poses are known.

Positions are measured from the point the rig turns about, in the object's extent.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.features import UNIT, Keypoints
from viewsphere_core.geometry import Floats

PERSPECTIVE = 0.3  # the extent over the camera's distance, as in an ordinary close view; it need not be exact
PARTNERS = 4
PARTNER_ANGLES = (5.0, 42.0)  # degrees: nearer views show too little parallax, farther ones too few keypoints again
EPIPOLAR_TOLERANCE = 0.02
MAX_DEPTH = 0.6
SOUND_SHARE = 0.45  # of the matches fit the turn between their views, even on a plain object
MAX_DISTANCE = 0.2 * UNIT**2
SUPPORT = 7  # measured keypoints that vouch for a depth, or lend theirs
ROUGHNESS = 0.08


def rough_pivot(rotations: Floats, middles: Floats) -> Floats:
    """About where the rig's axes meet in the picture, given the middle of the object's area in each view."""
    design = np.concatenate([np.broadcast_to(np.eye(2), (len(rotations), 2, 2)), rotations[:, :2]], axis=2)
    design = design.reshape(-1, 5)
    toward_centre = len(rotations) * np.diag([0.01, 0.01, 1e-4, 1e-4, 1e-4])  # one ring cannot tell it from height
    return np.linalg.solve(design.T @ design + toward_centre, design.T @ middles.ravel())[:2]


def triangulate(views: Sequence[Keypoints], rotations: Floats) -> tuple[Floats, list[Floats], float]:
    """A correction to the pivot, how far behind it each view's keypoints lie (0 where nothing tells), and a trust.

    The trust, up to 1, is low when few matches move as the poses say, as when a table turned the other way.
    """
    # A match gives two equations, linear in depth and pivot: moved = depth * parallax + drift @ pivot. Each keypoint
    # sums the products of their four columns, so that its depth can be eliminated.
    products = [np.zeros((len(view.frames), 4, 4)) for view in views]
    matched = explained = 1
    for first, second in _partners(rotations):
        turn = rotations[second] @ rotations[first].T
        here, there = _mutual_nearest(views[first].descriptors, views[second].descriptors)
        places, partners = views[first].frames[here, :2], views[second].frames[there, :2]
        products[first][here] += (forward := _products(places, partners, turn))
        matched, explained = matched + len(here), explained + int((forward[:, 0, 0] > 0).sum())
        products[second][there] += _products(partners, places, turn.T)

    measured = np.concatenate(products)
    measured = measured[measured[:, 0, 0] > 0]
    reduced = measured[:, 1:, 1:] - measured[:, 1:, :1] * measured[:, :1, 1:] / measured[:, :1, :1]
    normal = reduced[reduced[:, 2, 2] < (2 * EPIPOLAR_TOLERANCE) ** 2].sum(axis=0)
    pivot = np.linalg.solve(normal[:2, :2] + np.eye(2), normal[:2, 2])
    depths = [
        _fill(view.frames[:, :2], sums[:, 0, 3] - sums[:, 0, 1:3] @ pivot, sums[:, 0, 0])
        for view, sums in zip(views, products, strict=True)
    ]
    return pivot, depths, min(explained / matched / SOUND_SHARE, 1.0) ** 4


def _partners(rotations: Floats) -> list[tuple[int, int]]:
    apart = np.degrees(np.arccos(np.clip(rotations[:, 2] @ rotations[:, 2].T, -1, 1)))
    apart[apart < PARTNER_ANGLES[0]] = np.inf
    pairs = {
        (min(view, partner), max(view, partner))
        for view, partners in enumerate(np.argsort(apart)[:, :PARTNERS].tolist())
        for partner in partners
        if apart[view, partner] <= PARTNER_ANGLES[1]
    }
    return sorted(pairs)


def _mutual_nearest(first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
    a, b = first.astype(np.float32), second.astype(np.float32)
    distances = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    here, there = np.arange(len(a)), distances.argmin(axis=1)
    kept = (distances.argmin(axis=0)[there] == here) & (distances[here, there] < MAX_DISTANCE)
    return here[kept], there[kept]


def _products(places: NDArray, partners: NDArray, turn: Floats) -> Floats:
    """Zero for a match that no depth explains."""
    turned, nearness = places @ turn[:2, :2].T, 1 + PERSPECTIVE * places @ turn[2, :2, None]
    moved = partners * nearness - turned
    parallax = turn[:2, 2] + PERSPECTIVE * (turned - partners * (turn[2, 2] + nearness - 1))
    depths = (moved * parallax).sum(axis=1) / (parallax * parallax).sum(axis=1)
    fits = (np.hypot(*(moved - depths[:, None] * parallax).T) < EPIPOLAR_TOLERANCE) & (np.abs(depths) < MAX_DEPTH)
    columns = np.empty((len(moved), 2, 4))
    columns[..., 0], columns[..., 1:3], columns[..., 3] = parallax, np.eye(2) - turn[:2, :2], moved
    return columns.swapaxes(1, 2) @ columns * fits[:, None, None]


def depths_around(places: NDArray, known_places: NDArray, known_depths: Floats) -> Floats:
    """At each place, the median depth of the known ones nearest to it."""
    if len(known_places) < 3:
        return np.zeros(len(places))
    nearest = np.argsort((known_places**2).sum(axis=1) - 2 * places @ known_places.T, axis=1)[:, :SUPPORT]
    return np.sort(known_depths[nearest], axis=1)[:, nearest.shape[1] // 2]


def _fill(places: NDArray, sums: Floats, weights: Floats) -> Floats:
    """Measured depths that agree with those around them stand; other keypoints take the median of those."""
    measured, depths = weights > 0, sums / np.maximum(weights, 1e-9)
    around = depths_around(places, places[measured], depths[measured])
    return np.where(measured & (np.abs(depths - around) < ROUGHNESS), depths, around)
