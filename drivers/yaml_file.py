"""A user's YAML file as a checked model, within limits of size, nesting and aliases."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from drivers.errors import RigFileError
from viewsphere_core.files import read_at_most

MAX_BYTES = 64 * 1024
MAX_DEPTH = 16
MAX_VALUES = 5000  # counted with aliases written out
MAX_REPORTED = 8

Model = TypeVar("Model", bound=BaseModel)


def read_mapping(path: Path) -> dict[str, Any]:
    """Raises RigFileError, naming the line."""
    try:
        data = read_at_most(path, MAX_BYTES)
    except OSError as error:
        raise RigFileError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    try:
        text = yaml.reader.Reader(data).buffer.rstrip("\0").replace("\xa0", " ")  # as pasted from a web page
        _check_extent(text, MAX_VALUES)
        content = _plain(yaml.compose(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise RigFileError(f"{path}{yaml_problem(error)}") from error
    if not isinstance(content, dict):
        raise RigFileError(f"{path} holds no `key: value` lines. Start from one of the files in configs/.")
    return content


def plain_documents(text: str, max_values: int) -> list[Any]:
    """For other programs' files, which may be longer and hold several documents. Raises YAMLError."""
    _check_extent(text, max_values)
    return [_plain(node) for node in yaml.compose_all(text, yaml.SafeLoader)]


def validate(content: Any, model: type[Model], source: str, *, under: str = "") -> Model:
    """Raises RigFileError, naming the key. `under` is the key of `content` itself."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problems = [_describe(problem, under) for problem in error.errors()[:MAX_REPORTED]]
        raise RigFileError(f"{source}: {' '.join(problems)}") from None


def _refusal(problem: str, mark: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _check_extent(text: str, max_values: int) -> None:
    """Walks the parser's events, so that nothing is built before it is known to be small."""
    anchored: dict[str | None, tuple[int, int]] = {}  # values and depth of each finished anchor
    opened: list[tuple[str | None, int]] = []  # anchor, and the count of values before it
    values = deepest = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth = len(opened)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise _refusal(f"the alias *{event.anchor} names no anchor that ends before it", event.start_mark)
            values += anchored[event.anchor][0]
            depth += anchored[event.anchor][1]
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (1, 0)
            values += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = (values - before, deepest - len(opened))
        deepest = max(deepest, depth)
        if depth > MAX_DEPTH:
            raise _refusal(f"it is nested more than {MAX_DEPTH} deep", event.start_mark)
        if values > max_values:
            raise _refusal(f"it has more than {max_values} values, counting what aliases repeat", event.start_mark)


def _plain(node: yaml.Node | None) -> Any:
    """Scalars stay text for the model to convert: YAML would make `off` false, `010` eight and `1:30` ninety."""
    if node is None or node.tag.endswith(":null"):
        return None
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _refusal("a key must be a plain name", key.start_mark)
        if key.value in own:
            raise _refusal(f"the key {key.value!r:.60} is given twice", key.start_mark)
        content = _plain(value)
        if key.tag.endswith(":merge") and isinstance(content, dict):
            merged |= content
        else:
            own[key.value] = content
    return merged | own


def yaml_problem(error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f" is not UTF-8 text ({str(error).splitlines()[0]}). Save it as UTF-8."
    problem = ", ".join(filter(None, (error.context, error.problem)))
    remedy = "Indent with spaces, not tabs." if "'\\t'" in problem else "Correct that line."
    return f", line {error.problem_mark.line + 1}: {problem}. {remedy}"


def _describe(problem: ErrorDetails, under: str) -> str:
    key = ".".join(str(part)[:60] for part in (under, *problem["loc"]) if part != "")
    if problem["type"] == "missing":
        return f"{key} is missing; add it."
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a known key; check its spelling and its indentation."
    if problem["input"] is None:
        return f"{key} is empty; give it a value, or remove it."
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("model_type", "dict_type"):
        message = "it should hold indented `key: value` lines"
    given = f" is {problem['input']!r:.60}" if isinstance(problem["input"], str) else ""
    return f"{key}{given}: {message[0].lower()}{message[1:]}." if key else f"{message}."
