"""Serves one rig: anyone admitted may look and stop, and one client at a time may drive."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import zmq

from acquisition.protocol import messages
from acquisition.protocol.errors import ProtocolError, RigBusy, RigLost
from acquisition.protocol.gate import Gate
from acquisition.protocol.messages import Failure, Light, Move, Photograph, Picture, Place, Preview, Reply, Request
from acquisition.protocol.security import admitting_known_clients, require_safe
from acquisition.protocol.station import Station
from acquisition.protocol.threads import Lane, Mailbox
from drivers.devices import Rig
from drivers.errors import DeviceError
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame

MOST_WAITING = 16  # requests in a lane, and unread replies to one client

log = logging.getLogger(__name__)
Work = Callable[[], Frame | None]


class RigServer:
    """Serves in the background inside a `with` block. Leaving it stops the motors and turns the lamps off.

    The driver holds a lease that runs from the newest reply it has acknowledged. A request older than the lease
    is refused, and a client waits longer than that before it gives up: so no timed-out request moves a motor.
    """

    def __init__(self, rig: Rig, address: str, *, keys: Path | None = None, lease_s: float = messages.LEASE_S) -> None:
        self.address = require_safe(address, keys)
        self._keys, self._lease_s = keys, lease_s
        self._station = Station(rig)
        self._clock_offset = random.SystemRandom().uniform(0, 1e9)  # only who reads replies can know the clock
        self._driver: bytes | None = None
        self._lease_ends = self._probed = 0.0
        self._moving = False
        self._gate: Gate | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="rig server", daemon=True)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.context = stack.enter_context(zmq.Context())
            self._socket = self.context.socket(zmq.ROUTER)
            self._socket.linger = 0
            stack.callback(self._socket.close)
            if self._keys:
                stack.enter_context(admitting_known_clients(self._socket, self._keys))
                stack.callback(self._socket.close)  # ahead of the authenticator
            self._bind(stack)
            self._finished: Mailbox[Callable[[], None]] = Mailbox()
            stack.callback(self._finished.close)
            self._drive, self._look, self._control = lanes = Lane("rig drive"), Lane("rig look"), Lane("rig control")
            stack.callback(self._drive.close, timeout=0.1)
            for lane in lanes[1:]:
                stack.callback(lane.close, timeout=30)
            stack.callback(self._dismiss_driver)
            self._thread.start()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self._closing.set()
            self._finished.ring()
            self._thread.join()

    def wait(self) -> None:
        """Block until interrupted."""
        while self._thread.is_alive():
            time.sleep(0.5)  # on Windows a plain join would not hear Ctrl-C
        raise ProtocolError("The rig's server has failed, as shown above. Start it again.")

    def _bind(self, stack: ExitStack) -> None:
        self._socket.maxmsgsize = 4 * messages.LARGEST_REQUEST  # past this, ZeroMQ drops the connection unread
        self._socket.sndhwm = self._socket.rcvhwm = 4 * MOST_WAITING
        self._socket.router_mandatory = True  # so that sending to a client that has gone tells us so
        if self.address.startswith("inproc://"):
            self._socket.bind(self.address)
        else:
            self._gate = stack.enter_context(closing(Gate(self._socket, self.address)))
            self.address = self._gate.address

    def _serve(self) -> None:
        poller, gate = zmq.Poller(), self._gate
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._finished.fileno(), zmq.POLLIN)
        if gate:
            poller.register(gate.fileno(), zmq.POLLIN)
        while not self._closing.is_set():
            ready = dict(poller.poll(int(1000 * messages.HEARTBEAT_S)))
            for finish in self._finished.take():
                finish()
            if self._now() > self._probed + messages.HEARTBEAT_S:
                self._check_driver()
            if self._socket in ready:
                client, *parts = self._socket.recv_multipart()
                if gate:
                    gate.credit(client)
                try:
                    self._handle(client, messages.parse_request(parts))
                except ViewsphereError as error:
                    self._reply(client, messages.request_id(parts[0]), error=Failure.of(error))
            if gate:
                gate.sweep()
                if gate.fileno() in ready:
                    gate.admit()

    def _handle(self, client: bytes, request: Request) -> None:
        command, station = request.command, self._station
        start = partial(self._start, client, request.id)
        seen = request.seen if request.seen is not None and request.seen <= self._now() else -np.inf
        if client == self._driver and self._now() < self._lease_ends:
            self._lease_ends = max(self._lease_ends, seen + self._lease_s)
        if command.op in ("ping", "status"):
            self._reply(client, request.id, status=station.status())
        elif command.op == "describe":
            self._reply(client, request.id, info=station.info)
        elif isinstance(command, Preview):
            start(self._look, partial(station.preview, command.max_side))
        elif command.op == "stop":
            station.halted.set()
            start(self._control, station.halt)
        elif command.op == "claim":
            self._check_driver()
            if self._driver not in (None, client):
                raise RigBusy("Another client is driving the rig. Wait until it has finished, or end it.")
            start(self._control, station.resume)
            self._driver, self._lease_ends = client, self._now() + self._lease_s
        elif command.op == "release":
            if client == self._driver:
                self._dismiss_driver()
            start(self._control, lambda: None)  # answered once the rig is safe
        else:
            self._require_driver(client, seen)
            start(self._drive, self._driving_work(command))
            self._moving = True

    def _require_driver(self, client: bytes, seen: float) -> None:
        if client != self._driver or self._now() > seen + self._lease_s or self._now() > self._lease_ends:
            raise RigLost(
                "The rig did not act: the request came too late, or its sender has no claim on the rig (a claim ends "
                f"after {self._lease_s:g} s of silence, or when the server restarts). Run the command again."
            )
        if self._moving:  # there is no queue in which a move could grow old
            raise RigBusy("The rig has not finished its last command. Wait for the answer, or stop it.")

    def _driving_work(self, command: messages.Command) -> Work:
        match command:
            case Move():
                return partial(self._station.move, command.azimuth, command.elevation)
            case Photograph():
                return partial(self._station.photograph, command.azimuth, command.elevation, command.illumination)
            case Light():
                return partial(self._station.light, command.illumination)
            case Place():
                return partial(self._station.place, command.object)
        return self._station.home

    def _start(self, client: bytes, id: int, lane: Lane, work: Work) -> None:
        if lane.waiting >= MOST_WAITING:
            raise RigBusy("The rig has too many requests waiting. Wait for an answer before asking again.")

        def job() -> None:
            answer = _attempt(work) | {"status": self._station.status()}
            self._finished.put(partial(finish, answer))

        def finish(answer: dict[str, Any]) -> None:
            if lane is self._drive:
                self._moving = False
            self._reply(client, id, **answer)

        lane.submit(job)

    def _check_driver(self) -> None:
        self._probed = self._now()
        if self._driver is not None and (self._now() > self._lease_ends or not self._reply(self._driver, 0)):
            log.warning("The client that drove the rig is gone: stopping the motors and turning the lamps off.")
            self._dismiss_driver()

    def _dismiss_driver(self) -> None:
        def halt() -> None:
            if failure := _attempt(self._station.halt).get("error"):
                log.warning("The rig may not have stopped, or its lamps may be on. %s", failure.message)

        if self._driver is not None:
            self._driver = None
            self._station.halted.set()
            self._control.submit(halt)

    def _reply(self, client: bytes, id: int, pixels: Sequence[Any] = (), **fields: Any) -> bool:
        """False if the client has disconnected."""
        header = Reply(id=id, clock=self._now(), lease_s=self._lease_s, **fields).model_dump_json()
        try:
            self._socket.send_multipart([client, header.encode(), *pixels], zmq.NOBLOCK)
        except zmq.ZMQError as error:
            return error.errno != zmq.EHOSTUNREACH  # otherwise it does not read its replies, and loses this one
        return True

    def _now(self) -> float:
        return time.monotonic() + self._clock_offset


def _attempt(work: Work) -> dict[str, Any]:
    """The parts of the reply."""
    try:
        frame = work()
        return {"picture": Picture.of(frame), "pixels": [np.ascontiguousarray(frame.image)]} if frame else {}
    except ViewsphereError as error:
        return {"error": Failure.of(error)}
    except Exception as error:  # a driver from another package must not take the server down
        log.exception("A device's driver failed.")
        return {"error": Failure.of(DeviceError(f"A device's driver failed with {error!r}. Check the device."))}
