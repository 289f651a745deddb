"""How the commands that run until stopped are stopped."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """Treat `kill` and a closed terminal like Ctrl-C, so that they too stop the motors and turn the lamps off."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [number for number in signal.Signals if number.name in names]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # nohup still holds
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
