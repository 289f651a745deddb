"""An emulated controller behind a real serial port: a pseudo-terminal, which any program can open."""

import fcntl
import os
import select
import struct
import termios
import threading
import tty
from contextlib import suppress
from pathlib import Path

from simulators.cable import Cable
from simulators.devices import Bench, pause_until

_OPENED = 0x01  # TIOCPKT_FLUSHREAD: a pty has no DTR, but pyserial empties its input on opening
_BAUD_OF = {getattr(termios, name): int(name[1:]) for name in dir(termios) if name[0] == "B" and name[1:].isdigit()}


class PtyPort:
    """`path` is a link that comes and goes as the cable is plugged and pulled, like those in /dev/serial/by-id."""

    def __init__(self, cable: Cable, bench: Bench, path: Path) -> None:
        self.path = path
        self._cable, self._bench = cable, bench
        self._ends: tuple[int, int] | None = None
        self._pulls = cable.pulls
        self._closing = threading.Event()
        self._plug_in()
        self._thread = threading.Thread(target=self._carry, name=f"pty {path.name}", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._pull_out()

    def _carry(self) -> None:
        while not self._closing.is_set():
            pause = pause_until(self._cable.firmware.machine.next_event(), self._bench.clock)
            readable, _, _ = select.select(self._ends[:1] if self._ends else [], [], [], max(pause, 0.001))
            with self._bench.lock:
                self._bench.catch_up()
                if self._pulls != self._cable.pulls:
                    self._pulls, readable = self._cable.pulls, []
                    self._pull_out()
                if self._cable.plugged and not self._ends:
                    self._plug_in()
                if self._ends:
                    self._exchange(*self._ends, readable=bool(readable))

    def _exchange(self, master: int, slave: int, *, readable: bool) -> None:
        with suppress(BlockingIOError):  # nobody reads: the bytes are lost, as on a wire
            if readable:
                packet = os.read(master, 4096)
                if packet[0] & _OPENED:
                    self._cable.opened(self._baud(slave))
                elif packet[0] == 0:
                    self._cable.send(packet[1:])
            data = bytes(self._cable.arrived)
            self._cable.arrived.clear()
            if data:
                os.write(master, data)

    def _baud(self, slave: int) -> int:
        """Rates outside the system's list, such as 250000, cannot be told apart."""
        unlisted = 0 if self._cable.baud in _BAUD_OF.values() else self._cable.baud
        return _BAUD_OF.get(termios.tcgetattr(slave)[5], unlisted)

    def _plug_in(self) -> None:
        master, slave = self._ends = os.openpty()
        tty.setraw(slave)
        os.set_blocking(master, False)
        fcntl.ioctl(master, termios.TIOCPKT, struct.pack("i", 1))
        self.path.symlink_to(os.ttyname(slave))

    def _pull_out(self) -> None:
        if self._ends:
            self.path.unlink(missing_ok=True)
            for end in self._ends:
                os.close(end)
            self._ends = None
