"""The order in which a served rig's devices are used, so that a picture shows the pose it is labelled with."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from acquisition.protocol.errors import RigBusy
from acquisition.protocol.messages import AxisInfo, RigInfo, RigStatus
from acquisition.store import Symmetry
from drivers.devices import Axis, Rig
from drivers.errors import DeviceError, MoveRefused, PositionLost, Stopped
from drivers.hand import HandAxis
from viewsphere_core.frame import Frame

PREVIEW_SHARES_S = 1.0  # for this long after a photograph, previews reuse it and leave the camera to the capture
HALT_PATIENCE_S = 1.0  # for the running command to end once the motors stand; a person's answer may never come
REST_AFTER_FAULT_S = 2.0  # lets a board restart or a cable settle, so that retries are not spent at once
SAME_ANGLE = 0.05  # degrees
_TRAVEL_SAMPLES = (0.1, 1, 2, 4.5, 9, 14, 20, 30, 45, 60, 90, 180, 360)


class _Tracked:
    """An axis, and where it was last sent and proven to be."""

    def __init__(self, part: str, axis: Axis) -> None:
        self.part, self.axis = part, axis
        self.target: float | None = None
        self.reached: float | None = None

    def move_to(self, degrees: float) -> None:
        self.target = self.reached = None
        self.reached, self.target = self.axis.move_to(degrees), degrees

    def locate(self) -> None:
        self.target = self.reached = None
        with suppress(DeviceError):
            self.reached = self.axis.position()

    def prove(self) -> None:
        """It stands where it was left: its controller has not restarted while other devices worked."""
        left, self.reached, target, self.target = self.reached, None, self.target, None
        now = self.axis.position()
        if left is None or abs(math.remainder(now - left, 360)) > SAME_ANGLE:
            raise PositionLost(f"The {self.part} has moved to {now:g}° unasked. Check its controller's power.")
        self.reached, self.target = left, target

    def allow(self, degrees: float) -> None:
        low, high = self.axis.limits or (-math.inf, math.inf)
        if self.part == "table" and self.axis.limits:
            degrees = low + (degrees - low + 1e-9) % 360 - 1e-9
        if not low - 1e-9 <= degrees <= high + 1e-9:
            raise MoveRefused(
                f"The {self.part} cannot move to {degrees:g}°: its limits are {low:g}° to {high:g}°. "
                "Ask for an angle between them."
            )

    def describe(self) -> AxisInfo:
        moves = sorted({0, *_TRAVEL_SAMPLES, *(-degrees for degrees in _TRAVEL_SAMPLES)})
        return AxisInfo(limits=self.axis.limits, travel=[(move, self.axis.travel_time(move)) for move in moves])


class Station:
    """One thread drives, another may preview, and a third may halt."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._table = _Tracked("table", rig.table)
        self._arm = _Tracked("arm", rig.arm) if rig.arm else None
        self._axes = [tracked for tracked in (self._table, self._arm) if tracked]
        self._illumination: str | None = None
        self._symmetry: Symmetry | None = None
        self._still_at = -math.inf
        self._driving, self._camera = threading.Lock(), threading.Lock()
        self._latest: tuple[float, Frame] | None = None
        self.halted = threading.Event()  # stays set until `resume`, so that a stop between two moves holds too
        self.info = RigInfo(
            table=self._table.describe(),
            arm=self._arm.describe() if self._arm else None,
            fixed_elevation=rig.fixed_elevation,
            illuminations=rig.lamps.names if rig.lamps else (),
            settle_s=rig.settle_s,
            exposure_s=rig.exposure_s,
            by_hand=rig.by_hand,
            simulated=rig.place is not None,
            calibration=rig.calibration,
        )
        self._locate()

    def status(self) -> RigStatus:
        elevation = self._arm.reached if self._arm else self._rig.fixed_elevation
        return RigStatus(
            azimuth=self._table.reached, elevation=elevation, illumination=self._illumination, symmetry=self._symmetry
        )

    def move(self, azimuth: float | None, elevation: float | None) -> None:
        """A person is asked even for the angle last confirmed: anyone may have touched the rig since."""
        with self._drive():
            for tracked, degrees in self._allowed_moves(azimuth, elevation):
                if isinstance(tracked.axis, HandAxis):
                    tracked.axis.forget()
                self._move(tracked, degrees)

    def home(self) -> None:
        """Every axis that can find its zero does. It is an error only if one that cannot is in doubt."""
        with self._drive():
            self._settle()
            try:
                for tracked in self._axes:
                    try:
                        self._step(tracked.axis.home)
                    except PositionLost as refusal:
                        tracked.locate()
                        if tracked.reached is None:
                            raise refusal from None
            finally:
                self._locate()

    def light(self, illumination: str | None) -> None:
        with self._drive():
            self._require_illumination(illumination)
            self._switch(illumination)

    def place(self, name: str | None) -> None:
        if self._rig.place is None:
            raise MoveRefused("Only a simulated rig can change its object. Do it by hand.")
        self._symmetry = cast(Symmetry | None, self._rig.place(name))

    def photograph(self, azimuth: float, elevation: float, illumination: str) -> Frame:
        """Arrive, light, settle, expose, and then prove that no controller lost its place meanwhile."""
        with self._drive():
            self._require_illumination(illumination or None)
            for tracked, degrees in self._allowed_moves(azimuth, elevation):
                if tracked.target != degrees:
                    self._move(tracked, degrees)
            self._step(self._switch, illumination or None)
            self._settle()
            with self._camera:
                ready = self._rig.clock.now()
                frame = self._rig.camera.capture()
                self._latest = time.monotonic(), frame
            if frame.time < ready:
                raise DeviceError("The camera sent a frame from before the rig had settled. Check its driver's queue.")
            for tracked in self._axes:
                self._step(tracked.prove)
            return frame

    def preview(self, max_side: int | None) -> Frame:
        with self._camera:
            taken, frame = self._latest or (-math.inf, None)
            if frame is None or time.monotonic() - taken > PREVIEW_SHARES_S:
                frame = self._rig.camera.capture()
        height, width = frame.image.shape[:2]
        if max_side is None or max_side >= max(height, width):
            return frame
        size = [max(1, round(side * max_side / max(height, width))) for side in (width, height)]
        return replace(frame, image=np.asarray(cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA), np.uint8))

    def halt(self) -> None:
        """Brake, keep holding, and turn the lamps off: each is tried even if another fails."""
        self.halted.set()
        with ExitStack() as afterwards:
            afterwards.callback(self._locate)
            afterwards.callback(self._switch, None)
            self._brake()
            deadline = time.monotonic() + HALT_PATIENCE_S
            # A move that was about to begin did not hear the first stop.
            while not self._driving.acquire(timeout=0.02):
                self._brake()
                if time.monotonic() > deadline:
                    return
            self._driving.release()

    def resume(self) -> None:
        if self._driving.locked():
            raise RigBusy("The rig has not finished its last command. If it is asking you something, answer it.")
        self.halted.clear()

    @contextmanager
    def _drive(self) -> Iterator[None]:
        with self._driving:
            self._require_running()
            try:
                yield
            except (MoveRefused, Stopped):
                raise
            except Exception:
                with suppress(DeviceError):
                    self._brake()
                with suppress(DeviceError):
                    self._switch(None)
                self._still_at = self._rig.clock.now() + REST_AFTER_FAULT_S
                raise

    def _move(self, tracked: _Tracked, degrees: float) -> None:
        self._step(tracked.move_to, degrees)
        self._still_at = self._rig.clock.now() + self._rig.settle_s

    def _step(self, action: Callable[..., object], *arguments: object) -> None:
        self._require_running()
        action(*arguments)

    def _require_running(self) -> None:
        if self.halted.is_set():
            raise Stopped("The rig was stopped. Give the command again to go on.")

    def _allowed_moves(self, azimuth: float | None, elevation: float | None) -> list[tuple[_Tracked, float]]:
        """Both limits are checked before either axis moves."""
        if self._arm is None and elevation is not None and abs(elevation - self._rig.fixed_elevation) > SAME_ANGLE:
            raise MoveRefused(f"This rig has no arm. Ask for its one elevation, {self._rig.fixed_elevation:g}°.")
        wanted = ((self._arm, elevation), (self._table, azimuth))
        moves = [(tracked, degrees) for tracked, degrees in wanted if tracked and degrees is not None]
        for tracked, degrees in moves:
            tracked.allow(degrees)
        return moves

    def _require_illumination(self, name: str | None) -> None:
        if name is not None and name not in self.info.illuminations:
            choice = ", ".join(self.info.illuminations) or "none, as it has no lamps"
            raise MoveRefused(f"The rig has no illumination {name!r}. Choose from: {choice}.")

    def _switch(self, illumination: str | None) -> None:
        if self._rig.lamps:
            self._rig.lamps.switch(illumination)
        self._illumination = illumination

    def _settle(self) -> None:
        while (left := self._still_at - self._rig.clock.now()) > 0:
            self._step(self._rig.clock.sleep, min(max(left, 1e-4), 0.1))

    def _brake(self) -> None:
        with ExitStack() as each:
            for tracked in self._axes:
                each.callback(tracked.axis.stop)

    def _locate(self) -> None:
        for tracked in self._axes:
            tracked.locate()
