"""Conversations recorded from real firmware. The head of each file says from what."""

from pathlib import Path

FOLDER = Path(__file__).parent / "recorded"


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
