"""Lamps on a controller's outputs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from drivers.board import Board
from drivers.devices import Clock
from drivers.errors import DeviceError
from drivers.settings import LampSettings


class OutputLamps:
    def __init__(self, settings: LampSettings, board: Board, clock: Clock) -> None:
        self._settings, self._board, self._clock = settings, board, clock
        self._closed = False
        self.lit: str | None = None
        self.switch(None)
        board.retain()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._settings.illuminations)

    def switch(self, name: str | None) -> None:
        """Always tells the controller, as a restart or a timer of its own may have turned the outputs off."""
        if name is not None and name not in self.names:
            raise DeviceError(f"There is no illumination {name!r}. Choose from: {', '.join(self.names)}.")
        wanted = {} if name is None else self._settings.illuminations[name]
        levels = {output: wanted.get(output, 0.0) for output in self._settings.outputs}
        changed = levels != self._board.levels
        self._board.levels, self.lit = levels, name
        with self._board.use() as controller:
            for output in sorted(levels, key=levels.__getitem__):  # off first: never two lamps' load at once
                controller.set_output(output, levels[output])
        if changed and wanted:
            self._clock.sleep(self._settings.warm_up)

    @contextmanager
    def brightest(self) -> Iterator[None]:
        """Light the illumination with the most power for a while."""
        before, illuminations = self.lit, self._settings.illuminations
        self.switch(max(illuminations, key=lambda name: sum(illuminations[name].values())))
        try:
            yield
        finally:
            if self.lit is not None:  # a stop may have turned them off meanwhile
                self.switch(before)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        for _ in range(2):  # a failure makes the second try reconnect
            with suppress(DeviceError):
                self.switch(None)
                break
        self._board.release()
