"""A served rig, as its users see it."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import zmq
from pydantic import ValidationError

from acquisition.protocol import messages
from acquisition.protocol.errors import ProtocolError, RigBusy, RigLost
from acquisition.protocol.link import Answer, Link
from acquisition.protocol.messages import Command, Light, Move, Photograph, Place, Plain, Preview, RigInfo, RigStatus
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame

STUCK_S = 120.0  # a device that takes this much longer than it should is given up, though its server still answers

Part = TypeVar("Part")


@dataclass(frozen=True)
class Photo:
    """A frame exposed after the rig had arrived and settled, and the angles that it reached."""

    frame: Frame
    azimuth: float
    elevation: float
    illumination: str


class RigClient:
    """Any thread may call any method. The first move or lamp claims the rig, until `release` or `close`.

    After RigLost the client connects again by itself, so a later call may succeed.
    """

    def __init__(
        self, address: str, *, keys: Path | None = None, context: zmq.Context | None = None, timeout: float = 5.0
    ) -> None:
        self._link = Link(address, keys, context, timeout)
        self.address = self._link.address
        self._turn = threading.RLock()
        self._depth = 0
        self._claimed = False
        try:
            self.info: RigInfo = _given(self._call(Plain(op="describe"))[0].info)
        except BaseException:
            self._link.close()
            raise
        axes = [axis for axis in (self.info.table, self.info.arm) if axis]
        slowest = sum(axis.travel_time(-360) for axis in axes) + self.info.settle_s + self.info.exposure_s
        self._move_timeout = math.inf if self.info.by_hand else STUCK_S + 3 * slowest

    def status(self) -> RigStatus:
        """Answers at once, also in mid-move."""
        return _given(self._call(Plain(op="status"))[0].status)

    def preview(self, max_side: int | None = None) -> Frame:
        """What the camera sees, with no claim on the rig and no pose. During a capture, its latest picture."""
        reply, parts = self._call(_command(Preview, max_side=max_side))
        return _given(reply.picture).frame(parts)

    def move(self, azimuth: float | None = None, elevation: float | None = None) -> RigStatus:
        """Block until the axes named have arrived. Raises Stopped after `stop`."""
        command = _command(Move, azimuth=azimuth, elevation=elevation)
        return _given(self._drive(command, self._move_timeout)[0].status)

    def jog(self, azimuth: float = 0.0, elevation: float = 0.0) -> RigStatus:
        """Move by so many degrees, but no further than the arm's limits. An axis of unknown position is homed first."""
        with self.driving():
            here = self.status()
            if (azimuth and here.azimuth is None) or (elevation and here.elevation is None):
                here = self.home()
            low, high = (self.info.arm and self.info.arm.limits) or (-math.inf, math.inf)
            return self.move(
                _given(here.azimuth) + azimuth if azimuth else None,
                min(max(_given(here.elevation) + elevation, low), high) if elevation else None,
            )

    def home(self) -> RigStatus:
        """Find the zero of each axis that can. Raises PositionLost if another is in doubt."""
        return _given(self._drive(Plain(op="home"), math.inf)[0].status)  # it may ask a person

    def light(self, illumination: str | None) -> RigStatus:
        """Switch on one of `info.illuminations`, or none."""
        return _given(self._drive(_command(Light, illumination=illumination), STUCK_S)[0].status)

    def place(self, object: str | None) -> RigStatus:
        """On a simulated rig: put this object on the table, or empty it."""
        return _given(self._drive(_command(Place, object=object), STUCK_S)[0].status)

    def photograph(self, azimuth: float, elevation: float, illumination: str = "") -> Photo:
        command = _command(Photograph, azimuth=azimuth, elevation=elevation, illumination=illumination)
        reply, parts = self._drive(command, self._move_timeout)
        status = _given(reply.status)
        return Photo(_given(reply.picture).frame(parts), _given(status.azimuth), _given(status.elevation), illumination)

    def stop(self) -> None:
        """Brake now and turn the lamps off, whoever is driving. It ends a capture, even between two moves."""
        self._call(Plain(op="stop"))

    def release(self) -> None:
        """Stop, turn the lamps off, and leave the rig to others."""
        claimed, self._claimed = self._claimed, False
        if claimed:
            with suppress(RigLost):  # a rig that cannot be reached stops by itself
                self._call(Plain(op="release"))

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Keep the rig for this thread. After a stop, every move in the block raises Stopped."""
        if not self._turn.acquire(blocking=False):
            raise RigBusy("The rig is busy with a capture or a move. Wait until it has finished, or stop it.")
        self._depth += 1
        try:
            if self._depth == 1:
                self._claimed = True
                self._call(Plain(op="claim"))
            yield
        finally:
            self._depth -= 1
            self._turn.release()

    def close(self) -> None:
        try:
            self.release()
        finally:
            self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _drive(self, command: Command, timeout: float) -> Answer:
        with self.driving():
            try:
                return self._call(command, timeout)
            except KeyboardInterrupt:
                with suppress(ViewsphereError):
                    self.stop()
                raise

    def _call(self, command: Command, timeout: float = STUCK_S) -> Answer:
        future = self._link.send(command)
        deadline = time.monotonic() + timeout
        while not wait([future], timeout=0.5).done:  # in slices, or Windows would not hear Ctrl-C
            if time.monotonic() > deadline:
                self._link.send(Plain(op="release"))
                raise RigLost(f"The rig did not finish {command.op!r} in {timeout:.0f} s. Restart it and its server.")
        if isinstance(future.exception(), RigLost):
            self._claimed = False
        reply, parts = future.result()
        if reply.error:
            raise reply.error.error()
        return reply, parts


def _command(kind: Callable[..., Command], **fields: Any) -> Command:
    try:
        return kind(**fields)
    except ValidationError as error:
        raise messages.malformed("request", error) from None


def _given(part: Part | None) -> Part:
    if part is None:
        raise ProtocolError("The rig's answer lacks a part. Install the same release of viewsphere on both machines.")
    return part
