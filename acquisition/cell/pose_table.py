"""The table of a robot's poses, one for each picture of the board."""

import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path

from acquisition.cell.pose_formats import NUMBER, PoseError
from acquisition.formats.paths import Confined
from acquisition.store.pictures import SUFFIXES
from viewsphere_core.files import read_at_most

MAX_BYTES = 1 << 20
MOST_ROWS = 500
LAYOUT = "Give each picture a line: its file, x, y, z, then the turn."


@dataclass(frozen=True)
class PoseRow:
    picture: Path
    values: tuple[float, ...]
    line: int


def read_pose_table(path: Path) -> list[PoseRow]:
    """Columns count by their order, since headings tell no convention; remarks may follow."""
    try:
        data = read_at_most(path, MAX_BYTES)
    except OSError as error:
        raise PoseError(f"{path} cannot be read ({error.strerror}). Name the table of poses.") from None
    text = data.decode(json.detect_encoding(data), "replace").replace("\N{MINUS SIGN}", "-")
    files, rows = Confined(path.parent), []
    for number, line in enumerate(text.splitlines(), 1):
        cells = [] if line.lstrip().startswith("#") else _cells(line)
        numbers = [cell.replace(",", ".") for cell in cells]
        pictures = [cell for cell in cells if Path(cell).suffix.lower() in SUFFIXES]
        values = tuple(float(cell) for cell in numbers if NUMBER.fullmatch(cell))
        if not pictures and len(values) < 3:  # a title or a heading
            _require_position_first(cells, f"{path}, line {number}")
            continue
        rest = [cell for cell, given in zip(numbers, cells, strict=True) if given not in pictures]
        if len(pictures) != 1 or len(values) < 6 or not all(map(NUMBER.fullmatch, rest[: len(values)])):
            raise PoseError(f"{path}, line {number}: {line.strip()!r:.80} is not a picture and a pose. {LAYOUT}")
        rows.append(PoseRow(files.find(pictures[0]), values, number))
    if not 0 < len(rows) <= MOST_ROWS:
        raise PoseError(f"{path} lists {len(rows)} pictures, where 1 to {MOST_ROWS} are read. {LAYOUT}")
    return rows


def _require_position_first(headings: list[str], where: str) -> None:
    names = [re.sub(r"[\W_]*(mm?|\(.*|\[.*)?$", "", heading.lower()) for heading in headings]
    if {"x", "y", "z"} <= set(names) and not any(names[start : start + 3] == ["x", "y", "z"] for start in (0, 1)):
        raise PoseError(f"{where}: the columns are in another order. {LAYOUT}")


def _cells(line: str) -> list[str]:
    delimiter = next((mark for mark in ";\t|," if line.count(mark) >= 6), " ")
    # Controllers print a pose in brackets, and Universal Robots' with a p before them.
    bare = re.sub(r"(?<![\w.])p?\[(?=\s*[-+.\d])|(?<=\d)\s*\](?![\w.])", "", line[:2000])
    cells = next(csv.reader([bare], delimiter=delimiter, skipinitialspace=True), [])
    return [cell for each in cells if (cell := each.strip().removeprefix("'").removesuffix("°"))]
