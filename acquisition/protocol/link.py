"""The client's end of the wire: requests from any thread, a heartbeat, and a new connection after a silence."""

import itertools
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import zmq

from acquisition.protocol import messages
from acquisition.protocol.errors import ProtocolError, RigLost
from acquisition.protocol.messages import Command, Plain, Reply, Request
from acquisition.protocol.security import client_options, require_safe
from acquisition.protocol.threads import Mailbox
from viewsphere_core.errors import ViewsphereError

Answer = tuple[Reply, Sequence[Any]]
"""A reply, and the frames that came after its header."""

# A client whose keys are refused sees only silence, or a socket that takes nothing.
REMEDY = (
    "Check the address, the cable, that `viewsphere rig serve` is running, "
    "and that both sides have their keys or neither has."
)


class Link:
    def __init__(self, address: str, keys: Path | None, context: zmq.Context | None, timeout: float) -> None:
        self.address = require_safe(address, keys)
        self._options = client_options(keys) if keys else {}
        self._context = context or zmq.Context.instance()
        self._patience = timeout
        self._ids = itertools.count(1)
        self._pending: dict[int, Future[Answer]] = {}
        self._closed = False
        self._heard = self._pinged = 0.0
        self._seen: float | None = None
        self._connect()
        self._outbox: Mailbox[tuple[Command, Future[Answer]]] = Mailbox()
        self._accepting = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="rig link", daemon=True)
        self._thread.start()

    def send(self, command: Command) -> Future[Answer]:
        """The future fails with RigLost if the rig falls silent, by when the request can no longer take effect."""
        future: Future[Answer] = Future()
        with self._accepting:
            if self._closed:
                raise self._closed_error()
            self._outbox.put((command, future))
        return future

    def close(self) -> None:
        with self._accepting:
            self._closed = True
        self._outbox.ring()
        self._thread.join()

    def _run(self) -> None:
        try:
            while not self._closed:
                self._exchange()
        finally:
            with self._accepting:
                self._closed = True
            self._pending.update((next(self._ids), future) for _, future in self._outbox.take())
            self._abandon(self._closed_error())
            self._outbox.close()

    def _exchange(self) -> None:
        readable = [(self._socket, zmq.POLLIN), (self._outbox.fileno(), zmq.POLLIN)]
        zmq.zmq_poll(readable, int(1000 * messages.HEARTBEAT_S))
        try:
            while self._socket.poll(0):
                self._receive()
            if time.monotonic() - self._heard > self._patience:
                raise RigLost(f"No answer from a rig at {self.address} for {self._patience:g} s. {REMEDY}")
        except (RigLost, ProtocolError) as error:
            self._abandon(error)
            self._connect()
        for command, future in self._outbox.take():
            self._pending[id := next(self._ids)] = future
            self._transmit(id, command)
        if time.monotonic() - self._pinged > messages.HEARTBEAT_S:
            self._pinged = time.monotonic()
            self._transmit(0, Plain(op="ping"))

    def _receive(self) -> None:
        header, *rest = self._socket.recv_multipart(copy=False)
        reply = messages.parse_reply(header.bytes)
        # Longer than the lease, so that the rig has given us up before we give it up.
        self._heard, self._seen, self._patience = time.monotonic(), reply.clock, 1.2 * reply.lease_s
        if future := self._pending.pop(reply.id, None):
            future.set_result((reply, [part.buffer for part in rest]))

    def _transmit(self, id: int, command: Command) -> None:
        try:
            self._socket.send(Request(id=id, seen=self._seen, command=command).model_dump_json().encode(), zmq.NOBLOCK)
        except zmq.Again:
            if future := self._pending.pop(id, None):
                future.set_exception(RigLost(f"The rig at {self.address} takes no requests. {REMEDY}"))

    def _connect(self) -> None:
        self._socket = self._context.socket(zmq.DEALER)
        self._socket.linger = 0
        self._socket.maxmsgsize = messages.LARGEST_REPLY
        self._socket.ipv6 = "[" in self.address
        for option, value in self._options.items():
            self._socket.set(option, value)
        try:
            self._socket.connect(self.address)
        except zmq.ZMQError:
            self._socket.close()
            raise ProtocolError(f"{self.address} names no machine. Write it as tcp://HOST:PORT.") from None
        self._heard = self._pinged = time.monotonic()
        self._seen = None

    def _abandon(self, error: ViewsphereError) -> None:
        self._socket.close()  # with what it has not sent
        while self._pending:
            self._pending.popitem()[1].set_exception(error)

    def _closed_error(self) -> RigLost:
        return RigLost(f"The connection to {self.address} has been closed. Connect again.")
