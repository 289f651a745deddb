"""One continuous pose from the keypoints of all the views near it.

With a rough pose, each keypoint of the neighbouring views is looked for only where its depth puts it. That finds the
matches the ratio test had to drop, and a Gauss-Newton step on them gives the angles between the trained ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.depth import PERSPECTIVE
from recognition.proposal.keypoints.features import Keypoints
from recognition.proposal.keypoints.homography import Placement
from recognition.proposal.keypoints.index import Neighbours, squared_distance
from recognition.proposal.keypoints.library import KeypointLibrary
from recognition.proposal.keypoints.matching import UNRELATED
from viewsphere_core.geometry import Floats, cross_matrix, rotation
from viewsphere_core.jit import kernel

CELL = 12  # pixels, in the grid that finds the query's keypoints near a place
SECTORS = 12  # of orientation; a keypoint is filed under its own and the two beside it
SECTOR = 2 * np.pi / SECTORS
MAX_SIZE_RATIO = 1.45
MIN_VIEW_COSINE = 0.7
CHANCE_MARGIN = 1.3  # a match counts when it is within this times the distance to the keypoint's best rival
LOOKALIKE = UNRELATED / 5  # a nearer rival is the same print on another object, and takes no more evidence away
DISTINCTIVE = 0.3 * UNRELATED  # a nearer keypoint than this is taken for a true match
MAX_WEIGHT = 1.2
PATCHES = 8  # across the object; evidence saturates in each, so that one busy face cannot outvote the whole
SATURATION = 0.5
NOISE = 0.015  # of a keypoint's place, in extents
STEP_SPREADS = np.array([0.14, 0.14, 0.2, 0.15, 0.1, 0.1])  # turns about x, y and z, log size, shifts in x and y
UPRIGHT_SPREAD = np.radians(1)


class Poses(NamedTuple):
    """An object's point X lies at `shift + size * (rotation @ X)[:2]` in the query."""

    views: NDArray  # the nearest
    rotations: Floats
    sizes: Floats
    shifts: Floats
    evidence: Floats
    inliers: NDArray
    moments: Floats  # (poses, 4, 4): the weighted products of the matched points (x, y, depth, 1), in camera axes

    def select(self, chosen: NDArray | slice | int) -> "Poses":
        return Poses(*(column[chosen] for column in self))

    def with_twins(self, count: int) -> "Poses":
        """These, and for the first few the pose that tilts the matched points the other way: flat ones look alike."""
        first = self.select(slice(count))
        moments = first.moments / (first.moments[:, 3:, 3:] + 1e-9)
        centres = moments[:, :3, 3:]
        normals = np.linalg.eigh(moments[:, :3, :3] - centres * centres.swapaxes(1, 2))[1][..., :1]
        reflections = np.eye(3) - 2 * normals * normals.swapaxes(1, 2)
        twins = first._replace(
            rotations=np.diag([1, 1, -1]) @ reflections @ first.rotations,
            shifts=first.shifts + first.sizes[:, None] * (centres - reflections @ centres)[:, :2, 0],
        )
        return Poses(*map(np.concatenate, zip(self, twins, strict=True)))

    def project(self, library: KeypointLibrary, points: NDArray) -> Floats:
        """Where the points (x, y, depth) of each pose's view lie in the query."""
        turns = self.rotations @ library.rotations[self.views].swapaxes(1, 2)
        spread = 1 + PERSPECTIVE * points[..., 2:] * (1, 1, 0)
        turned = (points * spread) @ turns.swapaxes(1, 2)
        return self.shifts[:, None] + self.sizes[:, None, None] * turned[..., :2] / (1 + PERSPECTIVE * turned[..., 2:])


def poses_of(library: KeypointLibrary, placements: Sequence[Placement]) -> Poses:
    views, inliers, similarities, shifts = map(np.array, zip(*placements, strict=True))
    azimuths, elevations = library.all.angles[views].T
    rotations = rotation(azimuths, elevations, -np.angle(similarities, deg=True))
    shifts = np.column_stack([shifts.real, shifts.imag])
    return Poses(
        views,
        rotations,
        np.abs(similarities),
        shifts,
        inliers.astype(np.float64),
        inliers,
        np.zeros((len(views), 4, 4)),
    )


class Pool:
    """A query's keypoints, filed by place."""

    def __init__(
        self,
        library: KeypointLibrary,
        query: Keypoints,
        neighbours: Neighbours,
        shape: tuple[int, ...],
        *,
        upright: bool,
    ) -> None:
        self._library, self._upright = library, upright
        rows, self._columns = shape[0] // CELL + 1, shape[1] // CELL + 1
        column, row = query.frames[:, :2].astype(np.int64).T // CELL
        sectors = (np.floor(query.frames[:, 3] / SECTOR).astype(np.int64) + np.array([[-1], [0], [1]])) % SECTORS
        cells = ((sectors * rows + row) * self._columns + column).ravel()
        self._filed = np.argsort(cells) % len(query.frames)
        self._starts = np.append(0, np.bincount(cells, minlength=SECTORS * rows * self._columns).cumsum())
        self._query = query
        # With few objects or none to rival a match, the model's own nearest keypoint shows how near chance comes.
        rival = np.minimum(neighbours.other_object, np.maximum(neighbours.distances[:, 0], DISTINCTIVE))
        self._chance = CHANCE_MARGIN * np.clip(rival, LOOKALIKE, UNRELATED)

    def refine(self, poses: Poses, radius: float, pooled_views: int) -> Poses:
        """One step from each pose, on matches within `radius` (in extents) of where they should be."""
        library = self._library
        near = self._nearest_views(poses, pooled_views)
        turns = poses.rotations[:, None] @ library.rotations[near].swapaxes(-1, -2)
        normal, moments = np.zeros((len(near), 7, 7)), np.zeros((len(near), 4, 4))
        patches = np.zeros((len(near), PATCHES, PATCHES))
        support, inliers = np.zeros(near.shape), np.zeros(len(near), np.int64)
        _match_nearby(
            near, turns, poses.sizes, poses.shifts, radius,
            library.first_keypoint, library.all.frames, library.all.depths,
            library.index.entries, library.index.descriptors,
            self._starts, self._columns, self._filed, *self._query, self._chance,
            normal, moments, patches, support, inliers,
        )  # fmt: skip
        normal /= NOISE**2

        # The views that match best lie around the true direction, which settles what a flat face leaves open.
        pull = support**2 + 1e-9
        toward = np.einsum("hv,hvi->hi", pull / pull.sum(axis=1, keepdims=True), turns[..., 2])
        priors = np.zeros((len(near), 7, 7))
        priors[:, np.arange(6), np.arange(6)] = 1 / STEP_SPREADS
        priors[:, :2] /= library.all.trust[library.object_of_view[poses.views], None, None] + 0.01
        priors[:, 0, 6], priors[:, 1, 6] = toward[:, 1] * priors[:, 0, 0], -toward[:, 0] * priors[:, 1, 1]
        if self._upright:
            up = poses.rotations[..., 2]
            priors[:, 6, [1, 2, 6]] = np.column_stack([up[:, 2], -up[:, 1], -up[:, 0]]) / UPRIGHT_SPREAD
        normal += priors.swapaxes(1, 2) @ priors
        steps = np.linalg.solve(normal[:, :6, :6], normal[:, :6, 6:])[..., 0]
        return Poses(
            near[:, 0],
            _small_rotations(steps[:, :3]) @ poses.rotations,
            poses.sizes * np.exp(steps[:, 3]),
            poses.shifts + poses.sizes[:, None] * steps[:, 4:],
            (SATURATION * np.log1p(patches / SATURATION)).sum(axis=(1, 2)),
            inliers,
            moments,
        )

    def _nearest_views(self, poses: Poses, count: int) -> NDArray[np.int64]:
        """Nearest first. An object with fewer views repeats its last, which adds no match."""
        library = self._library
        objects = library.object_of_view[poses.views]
        first, last = library.first_view[objects], library.first_view[objects + 1] - 1
        views = np.minimum(first[:, None] + np.arange(max((last - first).max() + 1, count)), last[:, None])
        nearness = (library.rotations[views, 2] @ poses.rotations[:, 2, :, None])[..., 0]
        nearness[:, 1:][views[:, 1:] == views[:, :-1]] = -2
        return np.take_along_axis(views, np.argsort(-nearness, axis=1)[:, :count], axis=1)


def _small_rotations(vectors: NDArray) -> NDArray:
    """Cayley's rotation, which is that about each vector by its length while that is small."""
    half = cross_matrix(vectors / 2)
    return np.linalg.solve(np.eye(3) - half, np.eye(3) + half)


@kernel
def _match_nearby(
    near: NDArray, turns: Floats, sizes: Floats, shifts: Floats, radius: float,
    first_keypoint: NDArray, frames: NDArray, depths: NDArray, entries: NDArray, descriptors: NDArray,
    starts: NDArray, columns: int, filed: NDArray, seen: NDArray, seen_descriptors: NDArray, chance: Floats,
    normal: Floats, moments: Floats, patches: Floats, support: Floats, inliers: NDArray,
) -> None:  # fmt: skip
    """For each pose, give each query keypoint its best match, and sum their evidence by view and normal equations."""
    rows = (len(starts) - 1) // columns // SECTORS
    best, jacobian = np.zeros((len(seen), 7)), np.zeros((2, 7))
    for pose in range(len(near)):
        size = sizes[pose]
        for slot in range(near.shape[1]):
            turn = turns[pose, slot]
            if turn[2, 2] < MIN_VIEW_COSINE:
                continue
            roll = np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1]) + 4 * np.pi
            for k in range(first_keypoint[near[pose, slot]], first_keypoint[near[pose, slot] + 1]):
                spread = 1 + PERSPECTIVE * depths[k]
                across, down = frames[k, 0] * spread, frames[k, 1] * spread
                depth = turn[2, 0] * across + turn[2, 1] * down + turn[2, 2] * depths[k]
                u = (turn[0, 0] * across + turn[0, 1] * down + turn[0, 2] * depths[k]) / (1 + PERSPECTIVE * depth)
                v = (turn[1, 0] * across + turn[1, 1] * down + turn[1, 2] * depths[k]) / (1 + PERSPECTIVE * depth)
                x, y, sigma = shifts[pose, 0] + size * u, shifts[pose, 1] + size * v, size * frames[k, 2]
                reach = radius * size + sigma / 4
                angle = frames[k, 3] + roll
                sector = int(angle / SECTOR) % SECTORS
                left, right = max(int((x - reach) / CELL), 0), min(int((x + reach) / CELL) + 1, columns)
                if left >= right:
                    continue
                for row in range(max(int((y - reach) / CELL), 0), min(int((y + reach) / CELL) + 1, rows)):
                    cell = (sector * rows + row) * columns
                    for entry in range(starts[cell + left], starts[cell + right]):
                        q = filed[entry]
                        turns_apart = (angle - seen[q, 3]) / (2 * np.pi)
                        closeness = 1 - ((seen[q, 0] - x) ** 2 + (seen[q, 1] - y) ** 2) / reach**2
                        if not (
                            (closeness > 0)
                            & (abs(turns_apart - np.rint(turns_apart)) < 1 / SECTORS)
                            & (max(seen[q, 2] / sigma, sigma / seen[q, 2]) < MAX_SIZE_RATIO)
                        ):
                            continue
                        distance = squared_distance(seen_descriptors, q, descriptors, entries[k])
                        weight = closeness * min(np.log(chance[q] / (distance + 1)), MAX_WEIGHT)
                        if weight > best[q, 0]:
                            best[q, 0], best[q, 1], best[q, 2], best[q, 3] = weight, slot, u, v
                            best[q, 4] = depth / (1 + PERSPECTIVE * depth)
                            best[q, 5], best[q, 6] = (seen[q, 0] - x) / size, (seen[q, 1] - y) / size
        for q in range(len(seen)):
            weight, u, v, depth = best[q, 0], best[q, 2], best[q, 3], best[q, 4]
            if weight == 0:
                continue
            best[q, 0] = 0
            support[pose, int(best[q, 1])] += weight
            inliers[pose] += 1
            patches[pose, int((u + 1) * PATCHES) % PATCHES, int((v + 1) * PATCHES) % PATCHES] += weight
            # By turns about x, y and z, log size, and shifts in x and y; last comes the residual.
            jacobian[0, 0], jacobian[1, 0] = -PERSPECTIVE * u * v, -depth - PERSPECTIVE * v * v
            jacobian[0, 1], jacobian[1, 1] = depth + PERSPECTIVE * u * u, PERSPECTIVE * u * v
            jacobian[0, 2], jacobian[1, 2], jacobian[0, 3], jacobian[1, 3] = -v, u, u, v
            jacobian[0, 4], jacobian[1, 5], jacobian[0, 6], jacobian[1, 6] = 1, 1, best[q, 5], best[q, 6]
            point = (u, v, depth, 1.0)
            for i in range(4):
                for j in range(4):
                    moments[pose, i, j] += weight * point[i] * point[j]
            for i in range(7):
                for j in range(7):
                    normal[pose, i, j] += weight * (jacobian[0, i] * jacobian[0, j] + jacobian[1, i] * jacobian[1, j])
