"""Sharing one picture's work among cores."""

import subprocess
import sys

PROGRAM = """
import threading, cv2
from recognition.kernels.cores import in_parts

def late():
    threading.main_thread().join()
    print(in_parts(lambda part: part.stop, 4, 1))

cv2.setNumThreads(2)
threading.Thread(target=late).start()
"""


def test_a_thread_that_outlives_the_main_one_can_go_on():
    assert subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True).stdout == "[2, 4]\n"
