"""One turn of the table with an object on it, and what the pictures tell."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from acquisition.check import flow
from acquisition.check.elevations import check_elevations, trial_elevations
from acquisition.check.findings import TOO_PLAIN, Finding
from acquisition.check.gearing import reversed_axis, wrong_ratio
from acquisition.check.pictures import adds_light, judge_exposure, judge_focus, judge_framing, judge_locks
from drivers.devices import Rig
from drivers.errors import FrozenPicture
from drivers.rig_file import RigFile
from drivers.settings import HAND
from viewsphere_core.frame import Frame, Image

STEP = 8.0
STEPS_A_TURN, LEVEL_STEPS = 45, 9
LOWEST_TELLING_ELEVATION = 20.0  # lower down, a small error in it spoils the estimate of a turn
TOLERANCE = 0.5  # degrees
LINGER_S = 1.0
BOTH_REVERSED = (
    "That it rises could not be proven, as a table and an arm that both run backwards look right. See that it goes up. "
    "With a printed object and an arm that reaches 0°, the check sees that itself."
)


def check_rig(rig: Rig, file: RigFile, progress: Callable[[int, int], None] | None = None) -> Iterator[Finding]:
    """Moves the rig. Raises DeviceError if a device fails on the way."""
    try:
        yield from _Trial(rig, file, progress).run()
    finally:
        if rig.lamps:
            rig.lamps.switch(None)


class _Trial:
    def __init__(self, rig: Rig, file: RigFile, progress: Callable[[int, int], None] | None) -> None:
        self._rig, self._file, self._progress = rig, file, progress
        self._elevation = rig.fixed_elevation
        limits = rig.table.limits
        self._start = limits[0] if limits else 0.0
        self._steps = min(int((limits[1] - limits[0]) / STEP), STEPS_A_TURN - 1) if limits else STEPS_A_TURN
        if file.table.controller == HAND:
            self._steps = 1
        self._from_level: bool | None = None
        self._greys: list[flow.Grey] = []
        self._area = np.zeros((0, 0), np.uint8)

    def run(self) -> Iterator[Finding]:
        rig = self._rig
        yield from self._check_lamps()
        yield from filter(None, [judge_locks(self._frame().settings)])
        self._from_level = self._sense_from_level()
        if rig.arm:
            self._elevation = rig.arm.move_to(trial_elevations(rig)[0])
        if self._steps == STEPS_A_TURN:  # a run-up, so that no play is left to be taken for a wrong ratio
            rig.table.move_to(self._start)
            self._start += STEP
        pictures = []
        for step in range(self._steps + 1):
            pictures.append(self._look(step))
            if self._progress:
                self._progress(step, self._steps)
        self._greys = [flow.grey(picture) for picture in pictures]
        self._area = flow.changing_area(pictures)
        if np.count_nonzero(self._area) < 0.002 * self._area.size:
            yield judge_exposure(pictures[:1], np.full_like(self._area, 255), self._file.camera)
            remedy = "Turn the table as asked." if self._file.table.controller == HAND else "Check the motor's power."
            yield Finding("problem", "table", f"Nothing moves in the picture. {remedy} {TOO_PLAIN}")
            return
        yield judge_exposure(pictures[::4], self._area, self._file.camera)
        yield judge_focus(self._greys[::4], self._area)
        yield judge_framing(self._area)
        swing = flow.swing(self._greys, self._area)
        forwards: bool | None
        if self._from_level is not None:
            forwards = self._from_level
        elif swing is not None and abs(swing) > 0.08 * STEP:
            forwards = (swing > 0) == (self._elevation >= 0)
        else:  # from level nothing swings, but only the near side shows
            forwards = flow.rightwards(self._greys, self._area)
        turning = self._check_turning(forwards, swing)
        yield turning
        if self._steps > 2 and turning.level != "problem":
            yield from self._check_backlash_and_settling()
        if turning.level != "problem":
            finding = check_elevations(rig, self._file, self._picture)
            if finding.level == "problem" and self._file.table.controller != HAND and self._steps < STEPS_A_TURN:
                proviso = " (A wrong ratio of the table looks the same: `viewsphere rig calibrate` tells them apart.)"
                finding = replace(finding, message=finding.message + proviso)
            yield finding
            if (
                finding.level == "ok"
                and self._from_level is None
                and self._file.arm
                and self._file.arm.controller != HAND
            ):
                yield Finding("warning", "arm", BOTH_REVERSED)
        elif rig.arm:
            yield Finding("warning", "arm", "Its angles can be measured only once the table turns rightly.")

    def _sense_from_level(self) -> bool | None:
        """Whether the table turns forwards, whichever way the arm goes: from level, only the near side shows."""
        arm = self._rig.arm
        if not (arm and arm.limits and arm.limits[0] <= 0 <= arm.limits[1]) or self._rig.by_hand:
            return None
        arm.move_to(0)
        for first in range(0, self._steps - LEVEL_STEPS + 1, LEVEL_STEPS):  # until a side with print has come round
            pictures = [self._look(first + step) for step in range(LEVEL_STEPS + 1)]
            rightwards = flow.rightwards([flow.grey(picture) for picture in pictures], flow.changing_area(pictures))
            if rightwards is not None:
                return rightwards
        return None

    def _look(self, step: float) -> Image:
        self._rig.table.move_to(self._start + step * STEP)
        return self._picture()

    def _picture(self) -> Image:
        return flow.reduced(self._frame().image)

    def _frame(self) -> Frame:
        if self._rig.lamps:
            self._rig.lamps.switch(self._rig.lamps.names[0])
        self._rig.clock.sleep(self._rig.settle_s)
        return self._rig.camera.capture()

    def _check_lamps(self) -> Iterator[Finding]:
        lamps = self._rig.lamps
        if lamps is None:
            return
        pictures = {}
        for name in (None, *lamps.names):
            lamps.switch(name)
            try:
                pictures[name] = self._rig.camera.capture().image
            except FrozenPicture:  # a dark room
                pictures[name] = np.zeros((1, 1, 3), np.uint8)
        if dead := [name for name in lamps.names if not adds_light(pictures[name], pictures[None])]:
            message = f"{', '.join(dead)} adds no light. Check its wiring, lamps.warm_up, and that its controller "
            message += "has the output named in lamps.illuminations."
            yield Finding("problem", "lamps", message)
        else:
            yield Finding("ok", "lamps", f"Each of {', '.join(lamps.names)} lights the scene.")

    def _check_turning(self, forwards: bool | None, swing: float | None) -> Finding:
        table = self._file.table
        if forwards is None:
            return Finding("warning", "table", f"Its direction and gear ratio could not be measured. {TOO_PLAIN}")
        sign = 1 if forwards else -1
        if self._steps < STEPS_A_TURN:
            if not forwards:
                return self._reversed_table()
            if table.controller == HAND:
                return Finding("ok", "table", "It turns the right way.")
            message = "It turns the right way, but its gear ratio needs a whole turn, or `viewsphere rig calibrate`."
            return Finding("warning", "table", message)
        rough = None
        if swing is not None and self._elevation >= LOWEST_TELLING_ELEVATION:
            rough = abs(swing) / np.sin(np.radians(self._elevation)) / STEP
        turn = self._return_angle()
        back_after_a_turn = turn is not None and abs(turn - 360) <= TOLERANCE
        if back_after_a_turn and (times := self._returns_a_turn()) > 1:
            if rough is not None and rough > 1.3:
                return wrong_ratio("table", table, sign * times)
            message = f"The picture comes back after {360 / times:.0f}°: it turns too far, or the object is symmetric."
            return Finding("warning", "table", f"{message} {TOO_PLAIN}")
        # The rough figure rests on the elevation, so against a table that is back after one turn it tells of the arm.
        if rough is not None and not back_after_a_turn and (turn is None or not 0.6 < rough * turn / 360 < 1.6):
            return wrong_ratio("table", table, sign * rough, rough=True)
        if turn is None:
            message = "The first picture never came back, so it turns far too little. Raise table.units_per_turn."
            return Finding("problem", "table", message)
        if not back_after_a_turn:
            return wrong_ratio("table", table, sign * 360 / turn)
        if not forwards:
            return self._reversed_table()
        return Finding("ok", "table", f"It turns the right way, and is back after {turn:.1f}°.")

    def _reversed_table(self) -> Finding:
        """Seen from below, a table that turns rightly swings in just the same way."""
        finding = reversed_axis("table", self._file.table)
        in_doubt = self._file.arm and self._from_level is None
        proviso = " (If the arm went down instead of up, reverse the arm instead.)" if in_doubt else ""
        return replace(finding, message=finding.message + proviso)

    def _return_angle(self) -> float | None:
        """The angle asked for when the first picture comes back, looking outwards from 360°."""
        first, second = self._greys[:2]
        one_step = flow.difference(first, second)
        for step in sorted(range(25, 81), key=lambda step: abs(step - STEPS_A_TURN)):
            while len(self._greys) <= step:
                self._greys.append(flow.grey(self._look(len(self._greys))))
            if flow.difference(first, self._greys[step]) < 0.85 * one_step:
                share = flow.share_of_step(first, second, self._greys[step], self._area)
                if share is not None and abs(share) <= 0.65:
                    return (step - share) * STEP
        return None

    def _returns_a_turn(self) -> int:
        """A table that turns two or three times too far is also back at 360°."""
        first, second = self._greys[:2]
        for times in (5, 3, 2):
            if flow.difference(first, flow.grey(self._look(STEPS_A_TURN / times))) < 0.1 * flow.difference(
                first, second
            ):
                return times
        return 1

    def _check_backlash_and_settling(self) -> Iterator[Finding]:
        self._look(0)
        from_below = flow.grey(self._look(1))
        self._rig.clock.sleep(LINGER_S)
        at_rest, again = flow.grey(self._picture()), flow.grey(self._picture())
        if flow.difference(from_below, at_rest) > 2 * flow.difference(at_rest, again) + 0.5:
            message = "The picture still changes after the move. Raise `settle`, or camera.latency for a stream."
            yield Finding("problem", "settling", message)
            return
        yield Finding("ok", "settling", f"The picture is still {self._rig.settle_s:g} s after a move.")
        onward = flow.grey(self._look(2))
        self._look(3)
        share = flow.share_of_step(at_rest, onward, flow.grey(self._look(1)), self._area)
        if share is None:
            yield Finding("warning", "backlash", f"It could not be measured. {TOO_PLAIN}")
        elif (play := share * STEP) > TOLERANCE / 2:
            enough = np.ceil(self._file.table.backlash + 1.5 * play)
            yield Finding(
                "problem", "backlash", f"Going back, the table stops {play:.1f}° short. Set table.backlash: {enough:g}."
            )
        else:
            yield Finding("ok", "backlash", "The table reaches the same angle from either side.")
