"""Camera files and typed values as plain mappings, lists and scalars, within limits of size and nesting."""

import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from drivers.yaml_file import MAX_DEPTH, plain_documents, yaml_problem
from viewsphere_core.errors import CameraError
from viewsphere_core.files import read_at_most

MAX_BYTES = 16 << 20  # a BOP scene lists its camera once for each picture
MAX_YAML_VALUES = 100_000  # OpenCV may save every corner that it saw
MAX_PLAIN = 20_000  # characters
TYPED = "Give a camera file, or fx,fy,cx,cy in pixels, followed by any distortion values."
TOO_DEEP = f"It is nested more than {MAX_DEPTH} deep. Check that it is the right file."

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
SIZE = re.compile(r"(\d{1,9}) ?[x×] ?(\d{1,9})", re.IGNORECASE)
BARE_ROW = re.compile(r"^-?\d[-+\d.e, \t]*(?<!,)$", re.MULTILINE)
YAML_ENTRY = re.compile(r"^[^#:\n]*:([ \t]+\S|[ \t]*\n[ \t]*(- |\w+:))", re.MULTILINE)


def parse_file(path: Path) -> list[Any]:
    """The file's documents: one, but for a stream of ROS messages. Its content tells the format, not its name."""
    try:
        data = read_at_most(path, MAX_BYTES)
    except OSError as error:
        raise CameraError(f"It cannot be read ({error.strerror}). Name a camera file.") from None
    try:
        documents = [_numpy(data)] if data.startswith((b"PK\x03\x04", b"\x93NUMPY")) else _text(data)
    except RecursionError:
        raise CameraError(TOO_DEEP) from None
    _check_depth(documents)
    return documents


def parse_typed(text: str) -> list[Any]:
    """Values in a row, `name=value` pairs, or both; a lens model and a size may stand among them."""
    words = _words(text)
    if not words or not (NUMBER.fullmatch(words[0]) or "=" in text or text.count(",") >= 3):
        raise CameraError(f"There is no such file. {TYPED}")
    named, numbers = [], []
    for word in words:
        if "=" in word:
            named.append(tuple(word.split("=", 1)))
        elif SIZE.fullmatch(word):
            named.append(("size", word))
        elif word.isidentifier() and word.lower() not in ("nan", "inf"):
            named.append(("model", word))
        else:
            numbers.append(word)
    content = _mapping([*named, *(_unnamed([numbers]).items() if numbers else ())])
    if "distortion" in content and not re.search("model|fisheye", " ".join(content)):
        content["model"] = "pinhole"  # unlike a file's, typed values have one documented order
    return [content]


def _text(data: bytes) -> list[Any]:
    text = data.decode(json.detect_encoding(data), "replace").replace("\xa0", " ").replace("\u2212", "-")
    text = "\n".join(text.splitlines())
    try:
        if text.lstrip().startswith("<"):
            if "<!DOCTYPE" in text:
                raise CameraError("It has a DOCTYPE, which OpenCV's XML has not. Check that it is the right file.")
            return [_element(ElementTree.fromstring(text.lstrip()))]
        if re.match(r'\s*(\{\s*["/]|//)', text):
            return [json.loads(re.sub(r"(?m)^[ \t]*//.*", "", text), object_pairs_hook=_mapping)]  # OpenCV comments
        if BARE_ROW.search(text) or not YAML_ENTRY.search(text):
            return [_plain(text)]
        # OpenCV 4 and earlier begin with a directive that YAML does not have.
        documents = plain_documents(re.sub(r"(?m)^%YAML.*", "", text), MAX_YAML_VALUES)
        return [document for document in documents if document is not None]
    except CameraError:
        raise
    except yaml.YAMLError as error:
        raise CameraError(f"It{yaml_problem(error)}".replace("It, line", "Line")) from None
    except (ValueError, ElementTree.ParseError) as error:
        raise CameraError(f"It is damaged ({error}). Correct it there, or save it again.") from None


def _numpy(data: bytes) -> Any:
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"camera_matrix": loaded.tolist()}
        if sum(entry.file_size for entry in loaded.zip.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
        return {name: np.asarray(loaded[name]).tolist() for name in loaded.files}
    except Exception as error:  # NumPy lets through what zipfile, zlib and its header's parser raise
        raise CameraError(f"NumPy cannot read it ({error}). Save arrays of numbers alone, with `savez`.") from None


def _element(element: ElementTree.Element) -> Any:
    if not len(element):
        words = (element.text or "").replace('"', "").split()
        return words[0] if len(words) == 1 else words
    if all(child.tag == "_" for child in element):  # how OpenCV writes a list of structures
        return [_element(child) for child in element]
    return _mapping((child.tag, _element(child)) for child in element)


def _plain(text: str) -> dict[str, Any]:
    """Rows of numbers: bare, or under names as in ROS's `ost.txt`."""
    if len(text) > MAX_PLAIN:
        raise CameraError(f"It is plain text of more than {MAX_PLAIN} characters. Check that it is the right file.")
    lines = [line for whole in text.splitlines() if (line := whole.partition("#")[0].strip())]
    blocks: list[tuple[str, list[Any]]] = [("", [])]
    for line in lines:
        if re.fullmatch(r"\[[a-zA-Z][^,]*\]", line):  # a section's heading
            continue
        words = _words(line.replace("=", " ").replace(":", " "))
        start = next((index for index, word in enumerate(words) if not word.isidentifier()), len(words))
        if re.search(r"[=:] *\w", line) and start == len(words) > 1:  # a word for a value
            start -= 1
        if start:
            blocks.append((" ".join(words[:start]), []))
        if words[start:]:
            blocks[-1][1].append(words[start:])
    (_, bare), *named = blocks
    if empty := [name for name, rows in named if not rows]:
        raise CameraError(f"{empty[0]!r:.60} is followed by no values. Give them, or put a # before that line.")
    return _mapping([*(_unnamed(bare).items() if bare else ()), *named])


def _unnamed(rows: list[list[str]]) -> dict[str, Any]:
    """A matrix or fx, fy, cx and cy; then any distortion values."""
    values = [word for row in rows for word in row]
    lengths = [len(row) for row in rows]
    # Otherwise they stand in one row, in one column, or with the distortion on a second line.
    if lengths[:3] != [3, 3, 3] and len(rows) > 1 + (lengths[0] in (4, 9)) and max(lengths) > 1:
        raise CameraError(f"Its rows have {lengths[:4]} values. Give the camera matrix as 3 rows of 3.")
    # The fourth value is 0 in a matrix, and never as a real camera's cy.
    is_matrix = len(values) >= 9 and NUMBER.fullmatch(values[3]) and not float(values[3])
    count = 9 if is_matrix or len(rows[0]) == 3 else 4
    if len(values) < 4:
        raise CameraError(f"It has only {len(values)} values. {TYPED}")
    return {"intrinsics": values[:count]} | ({"distortion": values[count:]} if values[count:] else {})


def _words(text: str) -> list[str]:
    text = re.sub(r"[][()\"']", " ", text.replace("\u2212", "-")).strip()
    if re.search(r"\d,\d", text) and re.search(r"[\d.](;|\s+[-\d])", text):
        raise CameraError(f"The commas in {text!r:.60} may be decimal commas. Write decimals with a point.")
    if re.search(r"\d\s*[,;]\s*[,;][\s,;]*[-\d]", text):
        raise CameraError(f"A value is missing in {text!r:.60}. Write 0 where there is none.")
    return re.sub(r"[,;]", " ", SIZE.sub(r"\1x\2", "=".join(part.strip() for part in text.split("=")))).split()


def _mapping(pairs: Iterable[tuple[Any, ...]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise CameraError(f"`{key:.60}` is given twice. Keep one camera, and each of its values once.")
        mapping[key] = value
    return mapping


def _check_depth(level: list[Any]) -> None:
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for value in level
            if isinstance(value, dict | list)
            for item in (value.values() if isinstance(value, dict) else value)
        ]
    if level:
        raise CameraError(TOO_DEEP)
