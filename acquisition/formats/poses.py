"""`poses.csv`, read as people and spreadsheets save it."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from acquisition.formats.paths import Confined
from acquisition.formats.slips import problem_of_unread, seem_radians
from acquisition.formats.source import SourceView
from acquisition.store import DatasetError, object_name

POSES_NAME = "poses.csv"
COLUMNS = ("file", "object", "azimuth", "elevation", "illumination")
MAX_BYTES = 200 << 20
MAX_ROWS = 1_000_000
_MAX_LINE = 100_000
_HEADER_WITHIN = 50
_REQUIRED = COLUMNS[:3]
_READ = (*COLUMNS, "mask")
_ALIASES = {
    alias: column
    for column, aliases in {
        "file": ("filename", "image", "imagefile", "picture", "path"),
        "azimuth": ("az", "azim"),
        "elevation": ("el", "elev"),
        "illumination": ("lamp", "light", "lighting", "illum"),
        "mask": ("masks", "maskfile"),
    }.items()
    for alias in aliases
}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_HEADING_OR_UNIT = re.compile(r"az|azim.*|[(\[]?(°|deg|degrees?)[)\]]?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9][.,]\d{3}")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def find_poses(path: Path) -> Path | None:
    """`path` itself if it is a CSV file, or the poses.csv in it."""
    if path.is_dir():
        return max((file for file in path.iterdir() if file.name.lower() == POSES_NAME), default=None)
    return path if path.suffix.lower() in (".csv", ".tsv") else None


def read_poses(folder: str | Path) -> list[SourceView]:
    """The rows of a folder's poses.csv, each with the path of its picture as `file`."""
    return read_table(folder)[0]


def read_table(folder: str | Path) -> tuple[list[SourceView], list[str]]:
    """`read_poses`, and notes on what was not used."""
    path = find_poses(Path(folder))
    if path is None or not path.is_file():
        raise DatasetError(f"{folder} has no {POSES_NAME}. Add one with the columns {','.join(COLUMNS)}.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            if path.stat().st_size > MAX_BYTES or not _has_few_short_lines(file):
                raise DatasetError(
                    f"{path} is larger than {MAX_BYTES >> 20} MB, {MAX_ROWS:,} lines or {_MAX_LINE:,} characters a "
                    "line. Split it, and import the parts one by one."
                )
            file.seek(0)
            table = _Table(path, file)
            views = table.views()
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    if not views:
        raise DatasetError(f"{path} lists no views. Add a row for each picture under its header.")
    return views, table.notes()


def write_poses(path: Path, rows: Iterable[Sequence[str | float]], *, masks: bool = False) -> None:
    """Rows hold COLUMNS, and then the mask's file, which is written only with `masks`."""
    columns = (*COLUMNS, "mask") if masks else COLUMNS
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(
            [_as_text(cell) if isinstance(cell, str) else cell for cell in row[: len(columns)]] for row in rows
        )


def _as_text(cell: str) -> str:
    """An apostrophe stops a spreadsheet from running the cell as a formula; `_from_text` takes it off again."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@lru_cache(4096)
def _label(cell: str) -> str:
    return unicodedata.normalize("NFC", _from_text(cell).replace("\N{NO-BREAK SPACE}", " "))


@lru_cache(4096)
def _object(cell: str) -> str:
    return object_name(_label(cell))


def _has_few_short_lines(file: TextIO) -> bool:
    lines = iter(partial(file.readline, _MAX_LINE), "")
    return max(map(len, islice(lines, MAX_ROWS)), default=0) < _MAX_LINE and not file.read(1)


def _column(heading: str) -> str:
    """'Azimuth (deg)' and 'object_name' are the columns azimuth and object."""
    word = re.sub(r"[\W_]+", "", heading.lower())
    word = re.sub(r"(?<=.)(name|path|angle)?(in)?(deg|degs|degrees?)?$", "", word, count=1)
    return _ALIASES.get(word, word)


class _Table:
    def __init__(self, path: Path, lines: Iterator[str]) -> None:
        self._path = path
        self._files = Confined(path.parent)
        self._header_line, delimiter, self._headings = self._find_header(lines)
        self._columns = [_column(heading) for heading in self._headings]
        if twice := [name for name in _READ if self._columns.count(name) > 1]:
            raise self._error(self._header_line, f"two columns give the {twice[0]}. Remove one.")
        self._unread: dict[int, list[str]] = {n: [] for n, name in enumerate(self._columns) if name not in _READ}
        self._rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        self._decimal_marks = {"."} if delimiter == "," else set()
        self._grouped: dict[str, tuple[int, str]] = {}
        self._without_elevation: list[int] = []

    @property
    def _line(self) -> int:
        return self._header_line + self._rows.line_num

    def views(self) -> list[SourceView]:
        try:
            views = [self._view(cells) for row in self._rows if self._is_view(cells := [cell.strip() for cell in row])]
        except (DatasetError, csv.Error) as error:
            raise self._error(self._line, str(error)) from error
        if 0 < len(self._without_elevation) < len(views):
            raise self._error(
                self._without_elevation[0], "the elevation is empty, but other rows have one. Fill it in."
            )
        for mark, (line, text) in self._grouped.items():
            if self._decimal_marks and mark not in self._decimal_marks:
                raise self._error(line, f"{text!r} may be a decimal or thousands. Write angles with one decimal mark.")
        if views and seem_radians({view.azimuth for view in views}):
            raise DatasetError(f"The azimuths in {self._path} seem to be radians. Give degrees, 0 to 360.")
        absent = set(_READ) - set(self._columns)
        for number, column in self._unread.items():
            if problem := problem_of_unread(self._headings[number].strip(), column, views, absent):
                raise self._error(self._header_line, problem)
        return views

    def notes(self) -> list[str]:
        headings = [repr(self._headings[number].strip()) for number, cells in self._unread.items() if any(cells)]
        return [f"These columns of {self._path} were not used: {', '.join(headings)}."] if headings else []

    def _error(self, line: int, problem: str) -> DatasetError:
        return DatasetError(f"{self._path}, line {line}: {problem}")

    def _find_header(self, lines: Iterator[str]) -> tuple[int, str, list[str]]:
        best: list[str] = []
        for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
            if "\0" in line:
                raise DatasetError(f"{self._path} is not UTF-8 text. Save it again as 'CSV UTF-8'.")
            for delimiter in ",;\t|":
                headings = next(csv.reader([line], delimiter=delimiter), [])
                columns = [_column(heading) for heading in headings]
                found = [name for name in _REQUIRED if name in columns]
                best = max(best, found, key=len)
                if len(found) == len(_REQUIRED):
                    return number, delimiter, headings
        missing = " or ".join(name for name in _REQUIRED if name not in best)
        raise DatasetError(f"{self._path} has no column named {missing}. Start it with the line: {','.join(COLUMNS)}")

    def _is_view(self, cells: list[str]) -> bool:
        """Not an empty row, a comment, a row of units or the header again."""
        if not any(cells) or (cells[0].startswith("#") and not any(cells[2:])):
            return False
        azimuth = "".join(cells[self._columns.index("azimuth") :][:1])
        return not _HEADING_OR_UNIT.fullmatch(azimuth)

    def _view(self, cells: list[str]) -> SourceView:
        if any(cells[len(self._columns) :]):
            raise DatasetError("there are more cells than columns. Put quotes around a cell that holds a comma.")
        row = dict(zip(self._columns, cells, strict=False))
        for number, column in self._unread.items():
            column.append("".join(cells[number : number + 1]))
        if empty := [name for name in _REQUIRED if not row.get(name)]:
            raise DatasetError(f"the {empty[0]} is empty. Fill it in, or delete the row.")
        if not row.get("elevation"):
            self._without_elevation.append(self._line)
        elevation = self._angle("elevation", row.get("elevation") or "0", 91)  # an arm may stop just past the pole
        return SourceView(
            self._files.find(_from_text(row["file"])),
            _object(row["object"]),
            self._angle("azimuth", row["azimuth"], 1_000_000),
            elevation,
            _label(row.get("illumination", "")),
            self._files.find(_from_text(row["mask"])) if row.get("mask") else None,
        )

    def _angle(self, column: str, cell: str, limit: int) -> float:
        text = cell.replace("\N{MINUS SIGN}", "-").removeprefix("'").removesuffix("°").strip()
        if len(text) > 100 or not _NUMBER.fullmatch(text):
            raise DatasetError(f"the {column} {cell[:40]!r} is not a number. Give degrees, such as 22.5.")
        if mark := "," if "," in text else "." if "." in text else "":
            if _GROUPED.fullmatch(text):
                self._grouped.setdefault(mark, (self._line, cell))
            else:
                self._decimal_marks.add(mark)
        angle = float(text.replace(",", "."))
        if abs(angle) > limit:
            hint = "0 for level and 90 for above" if column == "elevation" else "0 to 360"
            raise DatasetError(f"the {column} {cell} is out of range. Give degrees, {hint}.")
        return angle
