"""One controller, shared by the axes and lamps that are wired to it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from drivers.controller import Controller, Watch
from drivers.errors import DeviceError, MoveRefused, Stopped


class Board:
    """Gives out the controller to one user at a time, and puts every axis in doubt when it fails."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._lock = threading.RLock()
        self._connected = False
        self._users = 0
        self.levels: dict[str, float] = {}  # outputs as last set: a reset turns them off behind the lamps' back
        self.on_failure: list[Callable[[str], None]] = []
        self.on_homed: list[Callable[[Controller, tuple[str, ...]], None]] = []

    @contextmanager
    def use(self) -> Iterator[Controller]:
        """The controller, connected anew if it had failed."""
        with self._lock:
            try:
                if not self._connected:
                    self._controller.connect()
                    self._restore_outputs()
                    self._connected = True
                yield self._controller
            except (MoveRefused, Stopped):
                raise
            except DeviceError as error:
                self._fail(error)
                raise
            except KeyboardInterrupt:  # replies may be left unread
                self._fail(DeviceError("it was interrupted."))
                raise

    @contextmanager
    def moving(self) -> Iterator[None]:
        """Inside `use`: brake if the motion is left by any exception, Ctrl-C included."""
        try:
            yield
        except MoveRefused:
            raise
        except BaseException:
            try:
                self._controller.brake()
                self._restore_outputs()
            except DeviceError as error:
                self._fail(error)
                with suppress(DeviceError), self.use():  # an alarm releases the motors until it is cleared
                    pass
            raise

    def home(self, axis: str, watch: Watch) -> None:
        """Run to the switch, and tell every axis that this homed."""
        with self.use() as controller:
            watch()
            with self.moving():
                homed = controller.home(axis, watch)
            self._restore_outputs()
            for tell in self.on_homed:
                tell(controller, homed)

    def retain(self) -> None:
        self._users += 1

    def release(self) -> None:
        """Close the controller when its last user has gone."""
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._controller.close()

    def _restore_outputs(self) -> None:
        with suppress(MoveRefused):  # a controller that is locked until it has homed gets them afterwards
            for output, level in self.levels.items():
                self._controller.set_output(output, level)

    def _fail(self, error: DeviceError) -> None:
        self._connected = False
        for tell in self.on_failure:
            tell(str(error))
