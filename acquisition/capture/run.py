"""One capture, ring by ring: each ring ends where it began, and the whole ends on a view of the first ring."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from acquisition.capture.backdrops import lacking_backdrop, take_backdrops
from acquisition.capture.control import CaptureControl, Listeners
from acquisition.capture.elevation import ElevationMeter
from acquisition.capture.errors import CaptureError, Mismatch
from acquisition.capture.landmarks import Landmarks
from acquisition.capture.ledger import Ledger
from acquisition.capture.lighting import LampProof
from acquisition.capture.photographer import Photographer
from acquisition.capture.retakes import UNSETTLED, Retakes
from acquisition.capture.turning import TurnMeter, require_variety
from acquisition.plan import Plan, Ring, Shot
from acquisition.protocol.errors import RigLost
from acquisition.store import View
from drivers.errors import DeviceError, MoveRefused, PositionLost, Stopped
from viewsphere_core.frame import Image
from viewsphere_core.geometry import wrap

CONFIRM_EVERY = 500  # views: the most that a fault found late can cost, give or take a ring
MOST_MISMATCHES, MOST_FAULTS = 3, 6  # in a row, with no view gained


@dataclass(frozen=True)
class CaptureReport:
    object: str
    planned: int
    stored: int  # of those, from this run and earlier ones
    added: int
    withdrawn: int
    complete: bool  # False if it was cancelled or stopped
    backdrops: bool  # whether every elevation and lamp has its picture of the empty table


class Capture:
    def __init__(self, photographer: Photographer, ledger: Ledger, plan: Plan, listeners: Listeners) -> None:
        self._photographer, self._ledger, self._plan, self._listeners = photographer, ledger, plan, listeners
        self._rig, self._dataset, self._object = photographer.rig, ledger.dataset, ledger.object
        self._landmarks = Landmarks(photographer, ledger, listeners.notice)
        self._in_doubt = False  # a picture has contradicted the labels, and no ring has closed since
        self._anchored = False  # the landmarks have been found, and no picture has contradicted them since
        self._stillness_proven = False
        self._by_hand = self._rig.info.by_hand
        self._turn = TurnMeter(by_hand=self._by_hand)
        self._elevation = ElevationMeter(photographer, ledger, plan)
        self._lamps = LampProof(photographer, ledger)
        self._azimuth = 0.0

    def run(self, control: CaptureControl, clear_table: Callable[[], bool] | None) -> CaptureReport:
        before, complete = self._ledger.stored, False
        self._ledger.report_progress()
        with suppress(Stopped), control.steering(self._rig):
            self._take_views()
            complete = True
            self._take_backdrops(clear_table)
        self._ledger.flush()
        stored, backdrops = self._ledger.stored, not lacking_backdrop(self._dataset, self._object)
        added = max(stored - before, 0)
        return CaptureReport(self._object, len(self._plan), stored, added, self._ledger.withdrawn, complete, backdrops)

    def _take_views(self) -> None:
        if not self._ledger.missing(self._plan) and not self._ledger.unconfirmed_views():
            self._listeners.notice(
                f"All these views of {self._object!r} were stored earlier, so none is taken. If this is another "
                "object, give it another name; to replace them, begin again with --restart."
            )
            return
        try:
            self._despite_faults(self._attempt)
        finally:
            if self._in_doubt:
                self._ledger.withdraw(self._ledger.unconfirmed_views())
        if unchecked := self._elevation.unchecked(sense_proven=self._turn.proven):
            self._listeners.notice(unchecked)

    def _despite_faults(self, work: Callable[[], object]) -> None:
        """Try again for as long as that gains pictures."""
        failures: list[Exception] = []
        most, lost = -1, False
        while True:
            try:
                if lost:
                    self._rig.home()
                    lost = False
                work()
                return
            except (Stopped, MoveRefused):
                raise
            except (Mismatch, DeviceError) as error:
                if isinstance(error, Mismatch):
                    self._in_doubt, self._anchored = True, False
                    # The very first view stays as a landmark, or a sunken arm would become the new zero.
                    first = self._ledger.views()[:1]
                    self._ledger.withdraw([view for view in self._ledger.open_views() if view not in first])
                self._ledger.flush()
                if (pictures := self._ledger.stored + len(self._dataset.backdrops(self._object))) > most:
                    most, failures = pictures, []
                failures.append(error)
                if len(failures) >= MOST_FAULTS or sum(isinstance(f, Mismatch) for f in failures) >= MOST_MISMATCHES:
                    raise type(error)(" ".join(dict.fromkeys((str(failures[0]), str(error))))) from None
                lost = lost or isinstance(error, PositionLost)
                if len(failures) == 1 or str(error) != str(failures[-2]):
                    self._listeners.notice(f"{error} {'Homing and trying' if lost else 'Trying'} again.")
                self._photographer.forget()

    def _attempt(self) -> None:
        if not (self._anchored and self._landmarks.open_ring_stands()):
            self._anchored = False
            self._landmarks.regain()
            self._anchored = True
        calibration = self._rig.info.calibration
        if calibration or not self._ledger.views():
            self._dataset.set_calibration(self._object, calibration)
        unconfirmed = len(self._ledger.unconfirmed_views())
        for ring in self._plan.rings:
            shots = self._ledger.missing(self._plan.shots(ring))
            if shots or any(map(self._ledger.is_open, self._plan.shots(ring))):  # or cut short before its checks
                if unconfirmed >= CONFIRM_EVERY and self._turn.rings_measured and self._elevation.tried:
                    self._confirm()
                    unconfirmed = 0
                self._take_ring(ring, shots)
                unconfirmed += len(shots)
        self._confirm()

    def _take_ring(self, ring: Ring, shots: list[Shot]) -> None:
        whole, poses = list(self._plan.shots(ring)), _poses(shots)
        if self._photographer.turns_freely:
            poses.sort(key=lambda pose: wrap(pose[0].azimuth - self._azimuth))
        begun = self._ledger.open_views()[:1]  # by an attempt that was cut short
        self._ledger.open_ring(shots)
        nudges = {} if self._by_hand else self._turn.nudges([pose[0] for pose in poses])
        pairs: list[tuple[Image, Image, float]] = []
        retakes = Retakes(self._photographer, self._ledger, whole, self._listeners)
        for number, pose in enumerate(poses):
            for shot in pose:
                photo = retakes.take(shot, forwards=bool(number))
            if number in nudges:
                nudged = self._photographer.take(replace(shot, azimuth=shot.azimuth + nudges[number]))
                pairs.append((photo.frame.image, nudged.frame.image, nudges[number]))
        ends = poses[0][:1] if len(poses) > 1 else []
        # Retakes would undo a motor's one whole turn, so they come after it. A person's first view may need one.
        if not self._by_hand:
            self._close_ring(self._ledger.views_of(ends) + begun)
        if retakes.mend() or self._by_hand:
            still_open = [view for view in self._ledger.open_views() if view.key in {each.key for each in begun}]
            self._close_ring(self._ledger.views_of(ends) + still_open)
        self._lamps.prove((poses or _poses(whole))[0])
        self._measure(ring, self._neighbours(whole) if self._by_hand else pairs)
        self._azimuth = poses[0][0].azimuth if poses else self._azimuth
        self._ledger.close_ring()

    def _neighbours(self, ring: list[Shot]) -> list[tuple[Image, Image, float]]:
        """By hand, stored views stand for the nudges, so that nobody is asked twice."""
        shots = [shot for shot in ring if shot.illumination == ring[0].illumination]
        pairs = []
        for number, turn in self._turn.nudges(shots).items():
            first, second = self._ledger.pictures(shots[number : number + 2])
            pairs.append((first, second, turn))
        return pairs

    def _measure(self, ring: Ring, pairs: list[tuple[Image, Image, float]]) -> None:
        """A fault in a motor's gears spoils every ring; a person's mistake, only this one."""
        try:
            self._turn.measure(pairs, ring.elevation)
            self._elevation.measure(ring)
        except CaptureError:
            self._ledger.withdraw(self._ledger.open_views())
            self._in_doubt = not (self._by_hand and self._turn.proven)
            raise
        self._in_doubt = False

    def _close_ring(self, views: list[View]) -> None:
        """On its first view, and on that of an attempt that was cut short, or a slip between the two would pass."""
        for view in views:
            shot, image = self._photographer.shot_of(view), self._dataset.read(view)
            if self._by_hand:  # the arm is asked for again too, as only a printed object would show its angle
                self._photographer.forget()
            if not self._photographer.shows(shot, image, forwards=True):
                raise Mismatch(
                    f"After a whole turn at elevation {shot.elevation:g}°, {self._object!r} did not look as before: it "
                    "slipped, the arm sagged, the gear ratio is wrong, or the camera lags. `viewsphere rig check` "
                    "tests the rig."
                )
            if not self._stillness_proven and not self._photographer.shows(shot, image):
                raise Mismatch(UNSETTLED)
            self._stillness_proven = True

    def _confirm(self) -> None:
        if not self._by_hand and not self._landmarks.still_stand():
            raise Mismatch(
                f"Back at its first ring, {self._object!r} did not look as before: it slipped, or the arm sagged or "
                "lost steps. Fix it to the table, and see that the arm's motor holds."
            )
        self._ledger.flush()
        self._in_doubt = True
        if not self._turn.proven:
            require_variety(self._dataset, self._object)
        self._in_doubt = False
        self._ledger.confirm()

    def _take_backdrops(self, clear_table: Callable[[], bool] | None) -> None:
        info = self._rig.info
        if clear_table is None or not lacking_backdrop(self._dataset, self._object) or not clear_table():
            return
        self._photographer.period = 0.0
        try:
            self._despite_faults(lambda: take_backdrops(self._photographer, self._dataset, self._object))
        finally:
            if info.simulated:
                with suppress(RigLost):
                    self._rig.place(self._object)
        if not (info.simulated or info.by_hand):  # an arm without a switch must be down when its power goes
            self._despite_faults(lambda: self._rig.move(elevation=self._plan.rings[0].elevation))


def _poses(shots: list[Shot]) -> list[list[Shot]]:
    return [list(pose) for _, pose in groupby(shots, key=lambda shot: shot.azimuth)]
