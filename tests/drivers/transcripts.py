"""Conversations recorded from real firmware, where they are at hand."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "hardware" / "transcripts"

needed = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"the firmware transcripts are not in {FOLDER}")


def read(number):
    (path,) = FOLDER.glob(f"{number:02}-*.txt")
    return [(line[0], line[2:]) for line in path.read_text().splitlines()]


def answer(number, sent, occurrence=0):
    """The lines received between that line sent and the next."""
    lines = read(number)
    start = [index for index, line in enumerate(lines) if line == (">", sent)][occurrence]
    received = []
    for kind, text in lines[start + 1 :]:
        if kind == ">" or text.startswith("power"):
            break
        received += [text] if kind == "<" else []
    return received
