"""Handing work between threads, as a ZeroMQ socket may be used by only one."""

import queue
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Mailbox(Generic[Item]):
    """A queue that a poller can wait on beside a socket."""

    def __init__(self) -> None:
        self._items: queue.SimpleQueue[Item] = queue.SimpleQueue()
        self._bell, self._button = socket.socketpair()
        self._bell.setblocking(False)
        self._button.setblocking(False)

    def fileno(self) -> int:
        return self._bell.fileno()

    def put(self, item: Item) -> None:
        self._items.put(item)
        self.ring()

    def ring(self) -> None:
        with suppress(OSError):  # it is ringing already, or its reader has gone
            self._button.send(b"\0")

    def take(self) -> Iterator[Item]:
        with suppress(BlockingIOError):
            self._bell.recv(4096)
        while not self._items.empty():
            yield self._items.get()

    def close(self) -> None:
        self._button.close()
        self._bell.close()


class Lane:
    """Runs jobs in order. Unlike an executor's, its thread lets the process end while a person is being asked."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self._jobs.qsize()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    def close(self, timeout: float) -> None:
        self._jobs.put(None)
        self._thread.join(timeout)

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            job()
