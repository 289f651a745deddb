"""Which object in this frame is which of the last: ids, hidden objects, and poses that do not flip."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from recognition.detection import RIVAL_MERIT, SAME_POSE, Detection, Search
from recognition.frames import framed, unframed
from recognition.labelling import Labelling
from recognition.tracking.smoothing import Smoother, posed, with_lag
from viewsphere_core.frame import Image
from viewsphere_core.geometry import PERIODS, Floats, nearest_equivalent, separation
from viewsphere_core.pose import Pose
from viewsphere_core.transform import ObjectFrames

MEMORY_S = 5.0  # a hidden object keeps its id this long
SAME_PLACE = 0.35  # of the object's size
SAME_PIXELS = 0.7  # intersection over union of two boxes
CERTAIN = 0.95  # a score that needs no second look
DOUBTFUL = 0.03  # below this an object is still followed, but its pose is not worth reporting
# A search that finds an object raises its standing by one, and a search that overlooks it lowers that by one.
REPORTED_STANDING = 2
BEST_STANDING = 4
# A search's pose replaces the followed one if it beats that by these log odds, or if so many searches in a row agree on
# it. Searches of an object that looks alike in several poses choose among them by chance, which must not flip it.
CLEAR_LEAD, DISSENTERS = 2.0, 3


class Follows(Protocol):
    objects: list[str]

    def recognize(self, image: Image, search: Search) -> list[Detection]: ...
    def follow(self, image: Image, detections: Sequence[Detection], search: Search) -> list[Detection | None]: ...
    def symmetry(self, object: str) -> str: ...
    def labelling(self, object: str) -> Labelling: ...
    def frames(self, object: str) -> ObjectFrames: ...


@dataclass(frozen=True)
class Track:
    id: int  # stays the same while the object is followed, and is never used again
    detection: Detection

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, **self.detection.as_json()}


@dataclass(eq=False)
class _State:
    id: int
    measured: Detection
    smoother: Smoother
    seen: float
    visible: bool = True
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels a second
    standing: int = 0
    admitted: bool = False  # it has had the standing to be reported
    dissent: tuple[Floats, ...] = ()  # from its pose to those of the last searches, while they differ from it alike

    @property
    def clear(self) -> bool:
        return self.visible and self.measured.score >= DOUBTFUL


class Tracker:
    def __init__(self, model: Follows, search: Search) -> None:
        self._model, self._search, self._camera = model, search, search.intrinsics
        self._states: list[_State] = []
        self._ids = itertools.count(1)

    def use(self, model: Follows) -> None:
        """Go on with another model. The objects it also knows keep their ids."""
        self._model = model
        self._states = [state for state in self._states if state.measured.object in model.objects]

    def follow(self, image: Image, time: float) -> bool:
        """Move every object on to this frame. True if one that was reported is no longer."""
        if (camera := self._search.intrinsics) and camera.size:
            self._camera = camera.for_picture((image.shape[1], image.shape[0]))
        self._states = [
            state for state in self._states if state.visible or (state.admitted and abs(time - state.seen) <= MEMORY_S)
        ]
        if not self._states:
            return False
        reported = [state for state in self._states if state.clear and state.admitted]
        guesses = [_predicted(state, time) for state in self._states]
        for state, found in zip(self._states, self._model.follow(image, guesses, self._search), strict=True):
            if found is None or not (state.visible or (found.score >= CERTAIN and not self._doubled(state, found))):
                state.visible = False
                continue
            if state.visible and (elapsed := time - state.seen) > 0:
                vx, vy = (found.x - state.measured.x) / elapsed, (found.y - state.measured.y) / elapsed
                state.velocity = (state.velocity[0] + vx) / 2, (state.velocity[1] + vy) / 2
            self._see(state, found, time)
        self._drop_doubles()
        return not all(state.clear for state in reported)

    def merge(self, time: float, detections: Sequence[Detection], *, at_once: bool, complete: bool = True) -> bool:
        """Take in what a search of the whole frame found. Call it after `follow`.

        A new object that is less than sure is reported when a second search finds it too, unless `at_once`.
        Only a `complete` search counts against an object that it overlooks. True if one was overlooked.
        """
        unclaimed, new = list(self._states), []
        for found in detections:
            if state := _nearest(found, [each for each in unclaimed if _same_place(each.measured, found)]):
                unclaimed.remove(state)
                self._confirm(state, found, time)
            else:
                new.append(found)
        for found in new:
            # Only a sure detection may claim that a lost object has moved here, or any phantom could steal its id.
            lost = [each for each in unclaimed if not each.clear and (at_once or found.score >= CERTAIN)]
            if state := _nearest(found, lost + [each for each in unclaimed if _entangled(each.measured, found)]):
                unclaimed.remove(state)
                self._confirm(state, found, time)
            else:
                self._states.append(_State(next(self._ids), found, Smoother(self._pose(found)), time))
        for state in [state for state in self._states if state.visible]:
            points = -complete if state in unclaimed else REPORTED_STANDING if at_once else 1
            sure = state.measured.score >= CERTAIN and not self._doubled(state, state.measured)
            state.standing = BEST_STANDING if sure else min(max(state.standing + points, 0), BEST_STANDING)
            state.visible = state.standing > 0
            state.admitted = state.visible and (state.admitted or state.standing >= REPORTED_STANDING)
        self._drop_doubles()
        return any(state.visible for state in unclaimed)

    def tracks(self) -> list[Track]:
        """The objects seen in the last frame, best first. A hidden one is not reported: its pose would be a guess."""
        seen = sorted((state for state in self._states if state.visible), key=lambda state: -state.measured.score)
        reported: list[_State] = []
        for state in seen:
            if self._search.expect or self._search.min_score is not None:
                wanted = self._search.admits(
                    state.measured.object, state.measured.score, [each.measured.object for each in reported]
                )
                wanted &= state.admitted or bool(self._search.expect)
            else:  # an object that a search has found stays reported through doubtful frames
                wanted = state.clear and state.admitted
            reported += [state] * wanted
        if self._search.closed_set:
            reported = reported or seen[:1]
        return [Track(state.id, self._reported(state)) for state in reported[: self._search.max_objects]]

    def _doubled(self, state: _State, found: Detection) -> bool:
        """A part of an object can pass for another of its kind, however sure the score."""
        return any(each.visible and each is not state and _entangled(each.measured, found) for each in self._states)

    def _pose(self, found: Detection, near: Pose | None = None) -> Pose:
        """Of the poses that a symmetric object cannot tell apart, the one nearest to `near`."""
        pose, symmetry = self._model.labelling(found.object).pose(found), self._model.symmetry(found.object)
        if near is None or symmetry == "none":
            return pose
        return replace(pose, rotation=nearest_equivalent(pose.rotation, np.array(PERIODS[symmetry]), near.rotation))

    def _reported(self, state: _State) -> Detection:
        labelling = self._model.labelling(state.measured.object)
        frames = self._model.frames(state.measured.object)
        measured = unframed(state.measured, frames)
        found = with_lag(labelling.located(posed(measured, state.smoother.pose, labelling), self._camera), measured)
        return framed(replace(found, settled=state.smoother.settled), frames, self._search.camera_pose)

    def _see(self, state: _State, found: Detection, time: float) -> None:
        pose = self._pose(found, state.smoother.pose)
        if state.visible:
            state.smoother.add(pose, max(*found.box[2:], 1))
        else:
            state.smoother, state.velocity, state.dissent = Smoother(pose), (0.0, 0.0), ()
        state.measured, state.seen, state.visible = found, time, True

    def _confirm(self, state: _State, found: Detection, time: float) -> None:
        followed = self._pose(state.measured)
        turn = followed.rotation.T @ self._pose(found, followed).rotation
        if agrees := separation(turn, np.eye(3)) <= SAME_POSE:
            state.dissent = ()
        elif state.clear and found.merit < state.measured.merit + RIVAL_MERIT:  # it does not rule the followed pose out
            state.dissent = ()
            return
        else:
            state.dissent = (*(each for each in state.dissent if separation(each, turn) <= 2 * SAME_POSE), turn)
        outscored = _lead(found, state.measured) > CLEAR_LEAD
        if outscored and state.clear and agrees:
            state.measured = found
        elif outscored or not state.clear or len(state.dissent) >= DISSENTERS:
            state.visible = False  # so that it starts afresh, without smoothing or speed
            self._see(state, found, time)

    def _drop_doubles(self) -> None:
        """Two tracks on the same pixels are one object: of one name the older stays, and of two the better."""
        for older, newer in itertools.combinations(self._states[:], 2):
            first, second = older.measured, newer.measured
            if older.visible and newer.visible and _overlap(first, second) > SAME_PIXELS:
                if first.object == second.object:
                    newer.visible = newer.admitted = False
                else:  # it may only be behind the other, so it is remembered
                    (older if second.score > first.score else newer).visible = False


def _predicted(state: _State, time: float) -> Detection:
    if not state.visible:
        return state.measured
    found, elapsed = state.measured, min(max(time - state.seen, 0), 0.2)  # no motion is steady through a drop-out
    return replace(found, x=found.x + state.velocity[0] * elapsed, y=found.y + state.velocity[1] * elapsed)


def _distance(first: Detection, second: Detection) -> float:
    return math.hypot(first.x - second.x, first.y - second.y)


def _same_place(first: Detection, second: Detection) -> bool:
    return _distance(first, second) <= SAME_PLACE * max(second.box[2:])


def _nearest(found: Detection, states: Sequence[_State]) -> _State | None:
    named = [state for state in states if state.measured.object == found.object]
    return min(named, key=lambda state: (not state.clear, _distance(state.measured, found)), default=None)


def _overlap(first: Detection, second: Detection) -> float:
    """Intersection over union of the boxes."""
    shared = _shared_area(first, second)
    return shared / max(math.prod(first.box[2:]) + math.prod(second.box[2:]) - shared, 1)


def _entangled(first: Detection, second: Detection) -> bool:
    """Of one name, with half of the smaller box inside the other."""
    smaller = min(math.prod(first.box[2:]), math.prod(second.box[2:]))
    return first.object == second.object and _shared_area(first, second) > smaller / 2


def _shared_area(first: Detection, second: Detection) -> int:
    a, b = first.box, second.box
    return math.prod(max(0, min(a[k] + a[k + 2], b[k] + b[k + 2]) - max(a[k], b[k])) for k in (0, 1))


def _lead(first: Detection, second: Detection) -> float:
    """By how much the first beats the second, in log odds. Certain scores count alike: many poses may fit."""

    def log_odds(score: float) -> float:
        return math.log((score + 1e-12) / (1 - score))

    return log_odds(min(first.score, CERTAIN)) - log_odds(min(second.score, CERTAIN))
