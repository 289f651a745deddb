"""The turn of an object from frame to frame, by visual odometry: tracked corners, and a bundle adjustment over the
last few keyframes. It drifts, so it guides whoever shows the object, and labels nothing.

Lengths are sides of the picture. A point q = R X + t is seen at q.xy / (1 + k q.z), where k is the inverse of the
focal length. That stays well conditioned for a long lens, whose k is near 0 (Azarbayejani and Pentland, 1995).
"""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from viewsphere_core.geometry import Floats, cross_matrix, from_rotation_vectors

Grey = NDArray[np.uint8]

WINDOW, LASTING = 10, 4  # keyframes; a corner that slides along an outline seldom fits for as long as that
MOST_CORNERS, FEWEST_CORNERS, LEAST_FOUND = 160, 10, 0.2
APART, STRIDE, STILL, ROUND_TRIP = 6, 3.0, 1.5, 1.0  # pixels: between corners, between keyframes, and of noise
CHANGED_LEVEL, LEAST_CHANGED = 12, 0.004
# Standard deviations: of a track; and of what one keyframe changes, in a point by the spread of all, and in k.
NOISE, DEPTH_DOUBT, LENS_DOUBT = 0.001, 1.0, 0.05
ROUNDS = 6


@dataclass(frozen=True)
class Keyframe:
    """A picture, with the window that ends at it. Tracking can go on from any keyframe."""

    grey: Grey
    turns: Floats  # (W, 3, 3)
    shifts: Floats  # (W, 3)
    points: Floats  # (N, 3)
    tracks: Floats  # (N, W, 2), NaN where a point was not seen
    inverse_focal: float = 1.0  # a webcam's

    @classmethod
    def first(cls, grey: Grey) -> "Keyframe":
        return cls(grey, np.eye(3)[None], np.zeros((1, 3)), np.empty((0, 3)), np.empty((0, 1, 2)))

    @property
    def plausibility(self) -> float:
        """Near things look larger, and an object bulges toward the camera.

        With depths and k negated the tracks fit as well (Necker reversal), and this has the other sign.
        """
        seen = self._in_view()
        design = np.column_stack([np.square(seen[:, :2]).sum(axis=1), seen[:, :2], np.ones(len(seen))])
        bulge = np.linalg.lstsq(design, seen[:, 2])[0][0] * np.std(seen[:, :2], axis=0).mean()
        return self.inverse_focal + float(np.clip(bulge, -0.5, 0.5))

    def support(self, keyframes: int = LASTING) -> int:
        """The corners in view that have lasted for so long."""
        return int(np.isfinite(self.tracks[:, -keyframes:]).all(axis=(1, 2)).sum())

    def followed(self, grey: Grey) -> "Keyframe | None":
        """The next keyframe; itself if too little has moved, and None if the corners are lost."""
        changed = cv2.absdiff(cv2.blur(grey, (3, 3)), cv2.blur(self.grey, (3, 3))) > CHANGED_LEVEL
        if changed.mean() < LEAST_CHANGED:
            return self
        side, middle = max(grey.shape), (np.array(grey.shape[::-1]) - 1) / 2
        alive = np.flatnonzero(np.isfinite(self.tracks[:, -1, 0]))
        before = _with_new_corners(self.grey, changed, self.tracks[alive, -1] * side + middle)
        after = _tracked(self.grey, grey, before)
        travel, old = np.linalg.norm(after - before, axis=1), np.arange(len(before)) < len(alive)
        found = np.isfinite(travel)
        if found.sum() < FEWEST_CORNERS or (found[old] if len(alive) else found).mean() < LEAST_FOUND:
            return None
        if np.sort(travel[found])[-FEWEST_CORNERS] < STRIDE:
            return self
        new = ~old & (travel > STILL)  # or a backdrop that stands still would outvote the object
        after[travel < STILL / 3] = np.nan  # it has slipped from the object onto that backdrop
        before, after = (before - middle) / side, (after - middle) / side
        tracks = np.full((len(self.points) + new.sum(), len(self.turns) + 1, 2), np.nan)
        tracks[: len(self.points), :-1], tracks[alive, -1] = self.tracks, after[old]
        tracks[len(self.points) :, -2:] = np.stack([before[new], after[new]], axis=1)
        points, tracks = np.concatenate([self.points, self._guessed(before[new])]), tracks[:, -WINDOW:]
        kept = np.isfinite(tracks[..., 0]).sum(axis=1) >= 2
        turns, shifts = (np.concatenate([each, each[-1:]])[-WINDOW:] for each in (self.turns, self.shifts))
        if len(turns) > 2:  # at first it is taken to go on as it went
            turns[-1] = from_rotation_vectors(cv2.Rodrigues(turns[-2] @ turns[-3].T)[0].ravel()) @ turns[-2]
            shifts[-1] += shifts[-2] - shifts[-3]
        if np.isfinite(after[old | new, 0]).sum() < FEWEST_CORNERS:
            return None
        return Keyframe(grey, turns, shifts, points[kept], tracks[kept], self.inverse_focal)._adjusted()

    def _in_view(self) -> Floats:
        return self.points[np.isfinite(self.tracks[:, -1, 0])] @ self.turns[-1].T + self.shifts[-1]

    def _guessed(self, places: Floats) -> Floats:
        """Points as deep as their nearest neighbours, or at first on a dome."""
        if len(seen := self._in_view()):
            known = seen[:, :2] / (1 + self.inverse_focal * seen[:, 2:])
            depths = seen[np.linalg.norm(places[:, None] - known, axis=2).argmin(axis=1), 2]
        else:
            radii = np.linalg.norm(places - np.median(places, axis=0), axis=1)
            depths = np.minimum(radii**2 / (3 * np.median(radii)), 2 * np.median(radii))
        in_camera = np.column_stack([places * (1 + self.inverse_focal * depths[:, None]), depths])
        return (in_camera - self.shifts[-1]) @ self.turns[-1]

    def _adjusted(self) -> "Keyframe | None":
        """Gauss-Newton with Cauchy weights. The oldest pose stays, and the points go by the Schur complement."""
        turns, shifts, points, k = self.turns.copy(), self.shifts.copy(), self.points, self.inverse_focal
        count, seen = len(turns), np.isfinite(self.tracks[..., 0])
        stiffness = np.r_[np.full(6, 1e12), np.full(6 * count - 6, 10.0), LENS_DOUBT**-2]
        hold = (DEPTH_DOUBT * np.nanstd(self.tracks[:, -1], axis=0).mean()) ** -2
        for noise in NOISE * np.geomspace(16, 1, ROUNDS):
            turned = (turns @ points.T).transpose(2, 0, 1)
            scale = 1 / np.maximum(1 + k * (turned + shifts)[..., 2:], 0.1)
            places = (turned + shifts)[..., :2] * scale
            errors = np.nan_to_num(self.tracks - places)
            root = (seen / np.sqrt(NOISE**2 * (1 + np.square(errors / noise).sum(axis=2))))[..., None, None]
            by_shift = root * scale[..., None] * (np.eye(2, 3) - k * places[..., None] * (0, 0, 1))
            by_pose = np.concatenate([by_shift @ -cross_matrix(turned), by_shift], axis=3)
            by_cameras = np.zeros((len(points), count, 2, 6 * count + 1))
            for frame in range(count):
                by_cameras[:, frame, :, 6 * frame : 6 * frame + 6] = by_pose[:, frame]
            by_cameras[..., -1] = -root[..., 0] * places * scale * (turned + shifts)[..., 2:]
            cameras, own, left = (
                each.reshape(len(points), 2 * count, -1)
                for each in (by_cameras, by_shift @ turns, root * errors[..., None])
            )
            inverse = np.linalg.inv(own.mT @ own + hold * np.eye(3))
            pull = own.mT @ left + hold * (self.points - points)[..., None]
            mixed, flat = own.mT @ cameras, cameras.reshape(-1, 6 * count + 1)
            reduced = (inverse @ mixed).reshape(-1, 6 * count + 1).T
            normal = flat.T @ flat - reduced @ mixed.reshape(-1, 6 * count + 1) + np.diag(stiffness)
            gradient = flat.T @ left.ravel() - reduced @ pull.ravel()
            gradient[-1] += stiffness[-1] * (self.inverse_focal - k)
            step = np.linalg.solve(normal, gradient)
            points = points + (inverse @ (pull - mixed @ step[:, None]))[..., 0]
            moves, k = step[:-1].reshape(count, 6), k + step[-1]
            turns, shifts = from_rotation_vectors(moves[:, :3]) @ turns, shifts + moves[:, 3:]
        sound = np.linalg.norm(errors, axis=2).max(axis=1) < 4 * NOISE
        if replace(self, tracks=self.tracks[sound]).support() < FEWEST_CORNERS:
            return None
        # The unit of length would wander, so it is set anew: to a picture's side at the depth of the points in view.
        depth = np.median(points[sound & seen[:, -1]] @ turns[-1, 2] + shifts[-1, 2])
        unit = 1 + k * depth
        return Keyframe(self.grey, turns, (shifts - (0, 0, depth)) / unit, points[sound] / unit, self.tracks[sound], k)


def _with_new_corners(grey: Grey, changed: NDArray[np.bool_], corners: Floats) -> Floats:
    """They are sought where the picture has changed, and not at its border, where the object is not."""
    height, width = grey.shape
    free = cv2.ellipse(np.zeros_like(grey), ((width / 2, height / 2), (0.85 * width, height), 0), 1, cv2.FILLED)
    free[cv2.dilate(changed.astype(np.uint8), np.ones((5, 5), np.uint8)) == 0] = 0
    for corner in corners.astype(int).tolist():
        cv2.circle(free, corner, APART, 0, cv2.FILLED)
    new = cv2.goodFeaturesToTrack(grey, max(MOST_CORNERS - len(corners), 1), 0.005, APART, mask=free)
    return corners if new is None else np.concatenate([corners, new.reshape(-1, 2)])


def _tracked(first: Grey, second: Grey, corners: Floats) -> Floats:
    """Lucas-Kanade from where the dense flow leads, and back. NaN for a corner that does not return."""
    if not len(corners):
        return corners
    dense = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow = dense.calc(first, second, np.empty(0, np.float32))
    start = corners.astype(np.float32)
    x, y = np.clip(start, 0, np.array(first.shape[::-1]) - 1).astype(int).T
    options: dict[str, Any] = {"winSize": (11, 11), "maxLevel": 1, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
    there, went, _ = cv2.calcOpticalFlowPyrLK(first, second, start, start + flow[y, x], **options)
    back, came, _ = cv2.calcOpticalFlowPyrLK(second, first, there, there - flow[y, x], **options)
    sound = np.logical_and(went, came).ravel() & (np.linalg.norm(back - start, axis=1) < ROUND_TRIP)
    return np.where(sound[:, None], there, np.nan)
