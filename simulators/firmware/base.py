"""What all firmware shares: bytes in and out, and a main loop that waits in the machine's time."""

from collections.abc import Callable, Generator

from simulators.machine import Machine

Task = Generator[Callable[[], bool], None, None]
"""Yields the conditions that it waits for."""

BOOT_S = 0.1


class Firmware:
    line_end = "\r\n"
    restarts_on_open = True

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.transmit: Callable[[bytes], None] = lambda data: None
        self.listening = False
        self._input = bytearray()
        self._task: Task | None = None
        self._waiting_for: Callable[[], bool] = lambda: True
        machine.on_event = self._run

    def power_on(self) -> None:
        """Also a reboot."""
        self.power_off()
        self.start(self._boot())

    def power_off(self) -> None:
        self.machine.power_off()
        self.listening, self._task = False, None

    def receive(self, data: bytes) -> None:
        for byte in data:
            if self.listening and not self.interrupt(byte):
                self._input.append(byte)
        self._run()

    def alarm(self) -> None:
        """The emergency that this firmware knows, such as a limit switch or a stall."""
        raise NotImplementedError

    def configure(self, name: str, value: float) -> None:
        """Change a stored setting or a build option. Raises ValueError if it has no such one."""
        raise ValueError("this firmware has no settings to change")

    def greet(self) -> None:
        """The first thing after power-on."""

    def interrupt(self, byte: int) -> bool:
        """Act at once on a byte, and tell whether that used it up."""
        return False

    def execute(self, line: str) -> Task:
        raise NotImplementedError

    def say(self, *lines: str) -> None:
        for line in lines:
            self.transmit((line + self.line_end).encode("ascii", "replace"))

    def start(self, task: Task) -> None:
        """Abandon what the main loop was doing."""
        self._task, self._waiting_for = task, lambda: True
        self.machine.after(0.0)

    def serve(self) -> Task:
        self.drop_input()
        self.listening = True
        while True:
            yield lambda: b"\n" in self._input or b"\r" in self._input
            end = min(index for index in map(self._input.find, b"\r\n") if index >= 0)
            line = self._input[:end].decode("latin-1")
            del self._input[: end + self.end_length(self._input[end : end + 2])]
            yield from self.execute(line)

    def end_length(self, end: bytearray) -> int:
        """How many of these two bytes end the line."""
        return 1

    def drop_input(self) -> None:
        self._input.clear()

    def sleep(self, seconds: float) -> Task:
        end = self.machine.now + seconds
        self.machine.after(seconds)
        yield lambda: self.machine.now >= end

    def finish_moves(self) -> Task:
        yield lambda: not self.machine.queued

    def _boot(self) -> Task:
        yield from self.sleep(BOOT_S)
        self.greet()
        yield from self.serve()

    def _run(self) -> None:
        while (task := self._task) is not None and self._waiting_for():
            condition = next(task)
            if task is self._task:
                self._waiting_for = condition
