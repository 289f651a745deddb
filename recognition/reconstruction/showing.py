"""The sides that an object has shown to a camera so far. These directions are provisional, and are never stored."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from acquisition.store import Dataset, Gap, View, missing_sides
from recognition.kernels.pyramid import resized
from recognition.modelling.views import farthest_first
from recognition.outlines.plain import plain_area
from recognition.proposal.keypoints.sift import sift
from recognition.reconstruction.axes import upright_axes, upward
from recognition.reconstruction.features import Features
from recognition.reconstruction.matching import STRICT_RATIO, nearest
from recognition.reconstruction.odometry import FEWEST_CORNERS, LASTING, Grey, Keyframe
from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import Floats, angles, roll_matrix, rotation, separation

SIDE = 480
SPACING, LEAST_TURN = 4.0, 25.0  # degrees: between the keyframes that are kept, and before an axis can be told
LANDMARKS, KEYPOINTS, LEAST_MATCHES = 36, 300, 15  # stored views, the keypoints of each, and those that tie one
SURE_SUPPORT, LEAST_COVERED = 30, 0.25
# Where few corners last for so many keyframes or degrees, the object is plain or shiny, and its turn may be far off.
STEADFAST, STEADFAST_TURN = 7, 30.0
_NECKER = np.outer((1, 1, -1), (1, 1, -1))


@dataclass(frozen=True)
class Shown:
    state: Literal["waiting", "following", "lost"]
    directions: tuple[Gap, ...] = ()
    here: Gap | None = None
    path: float = 0.0  # degrees that it has turned, to and fro
    round: float = 0.0  # degrees of the way round
    tied: bool = False  # the directions are in the axes of the stored views; otherwise in those of an import
    unseen: tuple[str, ...] = ()  # by both, if they are tied
    rough: bool = False


class Showing:
    """Give it a camera's frames in order, at most some 15° apart. `name` may have views already."""

    def __init__(self, dataset: Dataset | None = None, name: str = "") -> None:
        self._views = dataset.views(name) if dataset and name else []
        self._landmarks = _landmarks(dataset, self._views) if dataset and self._views else []
        self._kept: list[Keyframe] = []
        self._last: Keyframe | None = None
        self._lost = self._rough = False
        self._plausibility = self._path = 0.0
        self._tie: tuple[float, Keyframe, Floats] | None = None  # its worth, and a keyframe's stored rotation

    def see(self, picture: Image) -> Shown:
        grey = _grey(picture)
        following = self._last and self._last.grey.shape == grey.shape and not self._lost
        now = self._last.followed(grey) if self._last and following else None
        if now is None and not self._has_turned:  # nothing has been told yet, so nothing is lost
            now, self._kept, self._plausibility, self._tie, self._rough = Keyframe.first(grey), [], 0.0, None, False
        if now := now or self._found_again(grey):
            self._keep(now)
        self._lost = now is None
        if not (self._has_turned and self._last):
            return Shown("waiting", path=self._path)
        turns = self.turns
        own = turns @ upright_axes(upward(turns), -turns[0, 2]).T
        azimuths = np.sort([angles(turn)[0] for turn in own])
        way_round = 360 - float(np.diff(azimuths, append=azimuths[0] + 360).max())
        placed = turns @ self._unreversed(self._tie[1]).T @ self._tie[2] if self._tie else own
        *directions, here = (Gap(*angles(turn)[:2], "") for turn in placed)
        unseen = missing_sides([*directions, *(self._views if self._tie else ())])
        state: Literal["following", "lost"] = "following" if now else "lost"
        return Shown(state, tuple(directions), here, self._path, way_round, bool(self._tie), tuple(unseen), self._rough)

    @property
    def turns(self) -> Floats:
        """From the first keyframe's camera to each kept one's, and last to the newest."""
        return np.array([self._unreversed(each) for each in (*self._kept, self._last) if each])

    @property
    def _has_turned(self) -> bool:
        return len(self._kept) > 2 and separation(self.turns, np.eye(3)).max() > LEAST_TURN

    def _unreversed(self, keyframe: Keyframe) -> Floats:
        return keyframe.turns[-1] * (_NECKER if self._plausibility < 0 else 1)

    def _found_again(self, grey: Grey) -> Keyframe | None:
        """This asks more than following does, since a plain side may pass for the one opposite."""
        earlier = (each for each in self._kept if each.grey.shape == grey.shape and each.support() >= SURE_SUPPORT)
        likest = min(earlier, key=lambda each: cv2.norm(each.grey, grey, cv2.NORM_L1), default=None)
        now = likest and likest.followed(grey)
        return now if likest and now and now.support() >= max(SURE_SUPPORT, likest.support() / 2) else None

    def _keep(self, now: Keyframe) -> None:
        before, self._last = self._last, now
        if before is now or (self._kept and len(now.turns) < LASTING):  # a short window is too unsure
            return
        if before and self._kept:
            self._plausibility += now.plausibility
            recent = np.count_nonzero(separation(now.turns, now.turns[-1]) < STEADFAST_TURN)
            self._rough |= now.support(min(int(recent) + 1, STEADFAST)) < FEWEST_CORNERS
            self._path += float(separation(now.turns[-1], before.turns[-1]))
        if all(each.turns[-1, 2] @ now.turns[-1, 2] < np.cos(np.radians(SPACING)) for each in self._kept):
            self._kept.append(now)
            if self._landmarks and (not self._tie or len(self._kept) % 2):
                self._try_to_tie(now)

    def _try_to_tie(self, now: Keyframe) -> None:
        """A stored view shows the same side if keypoints all over it fit by a turn in the picture alone.

        Their number would not do: a logo is printed on several sides, and a flat face looks alike from left and right.
        """
        own = _features(now.grey, None, 2 * KEYPOINTS)
        for turn, stored in self._landmarks:
            if len(rows := nearest(stored, own, STRICT_RATIO)) < LEAST_MATCHES:
                continue
            move, fits = cv2.estimateAffinePartial2D(stored.places[rows[:, 0]], own.places[rows[:, 1]])
            if np.count_nonzero(fits) >= LEAST_MATCHES:
                covered = _area(stored.places[rows[fits.ravel() > 0, 0]]) / (_area(stored.places) + 1)
                if covered > (self._tie[0] if self._tie else LEAST_COVERED):
                    self._tie = covered, now, roll_matrix(np.degrees(np.arctan2(move[0, 1], move[0, 0]))) @ turn


def _area(places: Floats) -> float:
    return cv2.contourArea(cv2.convexHull(places.astype(np.float32)))


def _landmarks(dataset: Dataset, views: list[View]) -> list[tuple[Floats, Features]]:
    turns = np.array([view.pose.turn if view.pose else rotation(view.azimuth, view.elevation) for view in views])

    def described(view: View) -> Features:
        picture, mask = dataset.read(view, min_side=SIDE // 2), dataset.read_mask(view)
        mask = plain_area(picture, dataset.read_backdrop(view)) if mask is None else mask
        return _features(_grey(picture), mask, KEYPOINTS)

    return [(turns[index], described(views[index])) for index in farthest_first(turns[:, 2], LANDMARKS)]


def _features(grey: Grey, mask: Mask | None, limit: int) -> Features:
    inside = None if mask is None else np.asarray(cv2.resize(mask, grey.shape[::-1]) // 255, np.uint8)
    frames, descriptors = sift(grey, limit, inside)
    places = frames[:, :2].astype(np.float64)
    keypoints = np.unique(places, axis=0, return_inverse=True)[1]
    return Features(places, frames[:, 2].astype(np.float64), descriptors, np.ones(len(frames), bool), keypoints)


def _grey(picture: Image) -> Grey:
    width, height = [max(32, round(side * SIDE / max(picture.shape[:2]))) for side in picture.shape[1::-1]]
    return resized(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (width, height))
