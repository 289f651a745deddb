"""The page's rig: its connection, the one job that may drive it, and Stop."""

import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from acquisition.check import Finding
from acquisition.protocol.client import RigClient
from acquisition.protocol.messages import RigStatus
from acquisition.protocol.security import is_address
from drivers.devices import Rig
from viewsphere.capture import connect
from viewsphere.rig_setup import calibrate_rig, check_rig
from viewsphere.rigs import load_rig
from viewsphere.ui.errors import PageError
from viewsphere.ui.jobs import Job, Lane
from viewsphere.ui.questions import Questions
from viewsphere.ui.wording import reworded
from viewsphere_core.errors import ViewsphereError

_OPENING_ELEVATION = 25.0
_SHOWN_FACTS = ("illuminations", "simulated", "by_hand", "calibration")


class Bench:
    def __init__(self, rig: str, keys: Path | None) -> None:
        self.lane, self.questions = Lane(), Questions()
        self._rig, self._keys = rig, keys
        self._connection = ExitStack()
        self._client: RigClient | None = None
        self._error: str | None = None
        self._halt = threading.Event()  # reaches the motors while they home or are checked, when there is no client

    @property
    def connected(self) -> bool:
        return self._client is not None

    @property
    def client(self) -> RigClient:
        if (client := self._client) is None:
            raise PageError(self._error or "The rig is being opened, checked or calibrated. Try again in a moment.")
        return client

    def state(self) -> dict[str, Any]:
        client, status, error, examples = self._client, None, self._error, list[str]()
        if client:
            try:
                status = client.status().model_dump()
            except ViewsphereError as failure:
                error = str(failure) if client is self._client else None
            if client.info.simulated:
                from simulators.objects import BUILT_IN

                examples += BUILT_IN
        return {
            "name": self._rig if is_address(self._rig) else Path(self._rig).name,
            "info": client and client.info.model_dump(include={"arm": {"limits"}, **dict.fromkeys(_SHOWN_FACTS, True)}),
            "status": status,
            "error": error and reworded(error),
            "busy": self.lane.running is not None,
            "examples": examples,
        }

    def connect(self) -> Job:
        return self._start("connect", "Opening the rig", self._open)

    def drive(self, title: str, work: Callable[[RigClient, Job], object], kind: str = "move", **details: Any) -> Job:
        client = self.client

        def run(job: Job) -> object:
            with client.driving():
                job.check()  # after the claim, which would lift a Stop that came just before it
                return work(client, job)

        return self._start(kind, title, run, **details)

    def move(self, title: str, command: Callable[[RigClient], RigStatus]) -> Job:
        return self.drive(title, lambda client, _: command(client).model_dump())

    def light_up(self) -> None:
        """Switch the first lamp on, if all are off and the rig is free."""
        client = self.client
        if client.info.illuminations and not self.lane.running and client.status().illumination is None:
            self.move("Switching the lamps", lambda rig: rig.light(rig.info.illuminations[0]))

    def check(self) -> Job:
        return self._examine("check", "Checking the rig", partial(check_rig, self._rig))

    def calibrate(self, square_mm: float) -> Job:
        def measure(**settings: Any) -> list[Finding]:
            measured, findings = calibrate_rig(self._rig, square_mm=square_mm, **settings)
            fit = f"{measured.views} views of it fit within {measured.error_px:.2f} pixels."
            return [Finding("ok", "board", fit), *findings]

        return self._examine("calibrate", "Calibrating the rig", measure)

    def stop(self) -> None:
        self.lane.cancel()
        self._halt.set()
        try:
            if client := self._client:
                client.stop()
        finally:
            self.questions.withdraw()

    def shut_down(self) -> None:
        with suppress(ViewsphereError):
            if self.lane.running:
                self.stop()
        self.lane.finish()

    def close(self) -> None:
        self.shut_down()
        self._disconnect()

    def _examine(self, kind: str, title: str, examine: Callable[..., Iterable[Finding]]) -> Job:
        """`examine` opens the devices itself, so the page lets go of them meanwhile."""
        if is_address(self._rig):
            raise PageError(f"A served rig is examined where its devices are. Run `viewsphere rig {kind}` there.")
        findings: list[dict[str, str]] = []

        def run(job: Job) -> None:
            self._disconnect()
            try:
                for finding in examine(operator=self.questions, progress=job.progress, stop=self._halt):
                    findings.append(asdict(finding) | {"message": reworded(finding.message)})
                    job.check()
            finally:
                with suppress(ViewsphereError):  # the page shows it, beside the findings
                    self._open(job)

        return self._start(kind, title, run, findings=findings)

    def _start(self, kind: str, title: str, work: Callable[[Job], object], **details: Any) -> Job:
        def run(job: Job) -> object:
            self._halt.clear()
            job.check()
            return work(job)

        return self.lane.start(kind, title, run, **details)

    def _open(self, job: Job) -> None:
        self._disconnect()
        if job.cancelled.is_set():  # opening may ask questions, and a simulated rig moves
            self._error = "It was stopped."
            return
        try:
            rig: str | Rig = self._rig
            if not is_address(self._rig):
                loaded = load_rig(self._rig)
                hardware = self._connection.enter_context(loaded.hardware(self.questions))
                rig = self._connection.enter_context(loaded.open(hardware, stop=self._halt))
            client = self._connection.enter_context(connect(rig, keys=self._keys))
        except (ViewsphereError, OSError) as error:
            self._disconnect()
            self._error = str(error)
            raise
        self._client = client
        if client.info.simulated and not client.info.by_hand and not is_address(self._rig):
            job.check()
            client.jog(elevation=_OPENING_ELEVATION if client.info.arm else 0)
            client.light(next(iter(client.info.illuminations), None))

    def _disconnect(self) -> None:
        self._client = self._error = None
        self._connection.close()
