"""Sharing one picture's work among cores."""

import itertools
import subprocess
import sys

import pytest

from recognition.kernels.cores import in_batches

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


@pytest.mark.parametrize("count", [0, 1, 7, 100])
def test_batches_take_each_item_once(count):
    batches = []
    in_batches(lambda part: batches.append(range(count)[part]), count, 2, 6)
    assert sorted(itertools.chain(*batches)) == list(range(count))
    assert all(1 <= len(batch) <= 6 for batch in batches)
