"""The serial cable to an emulated controller, where the faults strike, and a port on it that needs no system."""

from simulators.devices import Bench, pause_until
from simulators.faults import MOVE_FAULTS
from simulators.firmware.base import Firmware


class Cable:
    """Hold the bench's lock to use it."""

    def __init__(self, firmware: Firmware, bench: Bench, baud: int) -> None:
        self.firmware = firmware
        self.baud = baud
        self.plugged = True
        self.pulls = 0  # how often it has been pulled: a port opened before a pull stays dead
        self.arrived = bytearray()  # from the firmware, and not yet read
        self._faults = bench.faults
        self._machine = firmware.machine
        self._baud_agreed = True
        self._silent_until = 0.0
        self._damage: str | None = None
        firmware.transmit = self._to_host
        self._machine.on_move = self._plan_fault
        firmware.power_on()

    def opened(self, baud: int) -> None:
        self.arrived.clear()
        self._baud_agreed = baud == self.baud
        if self.firmware.restarts_on_open:
            self.firmware.power_on()

    def send(self, data: bytes) -> None:
        if self._damage == "garbled_line" and len(data) > 1 and self._faults.random.random() < 0.5:
            data, self._damage = self._garble(data), None
        if self._baud_agreed and self._machine.now >= self._silent_until:
            self.firmware.receive(data)

    def _to_host(self, line: bytes) -> None:
        if self._machine.now < self._silent_until:
            return
        if self._damage and line.strip():
            line = self._garble(line) if self._damage == "garbled_line" else line[: len(line.strip()) // 2]
            self._damage = None
        self.arrived += line if self._baud_agreed else bytes(byte | 0x80 for byte in line)

    def _garble(self, line: bytes) -> bytes:
        """One byte becomes noise or, worse, a digit."""
        random = self._faults.random
        index = random.randrange(max(len(line.strip()), 1))
        return line[:index] + bytes([random.choice(b"0123456789\x00\xfe#z")]) + line[index + 1 :]

    def _plan_fault(self, duration: float) -> None:
        if drawn := self._faults.draw(MOVE_FAULTS, duration):
            self._machine.after(drawn[1], lambda: self._strike(drawn[0]))

    def _strike(self, fault: str) -> None:
        if not self.plugged:
            return
        if fault == "reboot":
            self.firmware.power_on()
        elif fault == "alarm":
            self.firmware.alarm()
        elif fault == "silence":
            self._silent_until = self._machine.now + self._faults.spell()
        elif fault == "unplug":
            self.plugged, self.pulls = False, self.pulls + 1
            self.firmware.power_off()
            self._machine.after(self._faults.spell(), self._plug_in)
        else:
            self._damage = fault

    def _plug_in(self) -> None:
        self.plugged = True
        self.firmware.power_on()


class DirectPort:
    """A `Port` that waits by the simulation's clock, so that on the fast clock a timeout costs nothing."""

    def __init__(self, cable: Cable, bench: Bench, baud: int) -> None:
        self._cable, self._bench = cable, bench
        with bench.lock:
            bench.catch_up()
            self._pulls = cable.pulls
            self._catch_up()
            cable.opened(baud)

    @property
    def in_waiting(self) -> int:
        with self._bench.lock:
            self._catch_up()
            return len(self._cable.arrived)

    def read(self, size: int, /) -> bytes:
        if not self.in_waiting:
            self._bench.clock.sleep(pause_until(self._cable.firmware.machine.next_event(), self._bench.clock))
        with self._bench.lock:
            self._catch_up()
            data = bytes(self._cable.arrived[:size])
            del self._cable.arrived[:size]
            return data

    def write(self, data: bytes, /) -> int:
        with self._bench.lock:
            self._catch_up()
            self._cable.send(data)
        return len(data)

    def close(self) -> None:
        pass

    def _catch_up(self) -> None:
        self._bench.catch_up()
        if not self._cable.plugged or self._pulls != self._cable.pulls:
            raise OSError("the device is unplugged")
