"""Poses from pictures alone."""

import signal
import threading

from recognition.reconstruction.axes import Marks, in_own_axes
from recognition.reconstruction.checking import FEWEST_VIEWS, Verdict
from recognition.reconstruction.finding import outlined_again, place_pictures
from recognition.reconstruction.turntable import Turning, goes_round, measure_turning

__all__ = [
    "FEWEST_VIEWS",
    "Marks",
    "Turning",
    "Verdict",
    "goes_round",
    "in_own_axes",
    "measure_turning",
    "outlined_again",
    "place_pictures",
]

# Loading COLMAP makes its logger answer SIGTERM with a stack trace, in place of the program's own handler.
if threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
