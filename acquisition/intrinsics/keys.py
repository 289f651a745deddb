"""What each key of a camera file means. One that is not known is refused, since it might change the result."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from acquisition.intrinsics.syntax import NUMBER, SIZE
from viewsphere_core.camera import COEFFICIENTS
from viewsphere_core.errors import CameraError

# Spelled in lower case, with letters and digits alone.
ROLES = {
    "matrix": r"k|camk|kmatrix|mtx|matrix|m|(cam|camera)(matrix|mat|mtx|intrinsics)|intrinsics?(matrix)?",
    "fx": "fx|fu",
    "fy": "fy|fv",
    "cx": "cx|cu|pu|ppx|u0",
    "cy": "cy|cv|pv|ppy|v0",
    "skew": "skew",
    "distortion": r"d|kc|coeffs|coefficients|(cam|camera|lens)?dist(ortion)?(coeff?s?|coeffici?ents?|param(eter)?s)?",
    **{name: name for name in COEFFICIENTS["pinhole"]},
    "lens": r"(model|(dist|distortion|lens)(model|type))(name|id)?",
    "projection_model": r"(cam|camera|projection)(model|type|modeltype)|modeltype",
    "fisheye": r"(is|use)?fisheye(model)?",
    "width": r"(image|img|im|frame)?width|w",
    "height": r"(image|img|im|frame)?height|h",
    "size": r"(image|img|im|frame|camera)?(size|resolution)|dim",
    "rectification": r"r|rectification(matrix)?",
    "projection": r"p|projection(matrix)?",
    "binning_x": "binningx",
    "binning_y": "binningy",
    "roi": "roi",
    "pivot": "pivotmm",
}
# Where the camera stands, its depth pictures, and how and how well it was calibrated.
IDLE = re.compile(
    r"header|version|ret(val)?|flags|(fix)?aspectratio|mode|elev|viewlevel|illumination|camoverlaps|linedelay|t|tbs"
    r"|cam[rt]w2c|t(cn|cam|imu)[a-z0-9]*|[rt]vecs?|extrinsic.*|depth(scale|factor|units?)|baseline|fps|ratehz"
    r"|(nr?|num|number)(of)?(frames|images|views)|framescount|(image|grid|object|obj|img)points"
    r"|.*(error|rms|stddev).*|(?!.*distort)(.*(board|square|marker|pattern|serial|timeshift).*|.*(time|date|stamp|name|id))"
)
GROUPS = re.compile(r"cam|camera|calibration|image|lens")
TELLING = re.compile(r"dist|model|lens|fish|equi|omni|unit|conv|proj|rect|flip|mirror|rot|crop|order|origin")


class Entry(NamedTuple):
    key: str  # as the file spells it
    value: Any

    def numbers(self, *counts: int) -> list[float]:
        """Flat, whether they are written flat, in rows or under `data`. Refused unless they are one of `counts`."""
        scalars = _scalars(self.value)
        for scalar in scalars:
            if not NUMBER.fullmatch(scalar) or abs(float(scalar)) > 1e9:
                raise CameraError(f"`{self.key}` holds {scalar!r:.40}. Give finite numbers, with a decimal point.")
        if counts and len(scalars) not in counts:
            raise CameraError(
                f"`{self.key}` holds {len(scalars)} values. Give {' or '.join(map(str, filter(None, counts)))}."
            )
        return [float(scalar) for scalar in scalars]

    def number(self) -> float:
        return self.numbers(1)[0]

    def word(self) -> str:
        return _spelling(" ".join(_scalars(self.value)))


def entries_of(content: dict[str, Any]) -> dict[str, Entry]:
    """The entries that count, by role, from every level of one camera's mapping."""
    found: dict[str, Entry] = {}
    for key, value in content.items():
        role, entry = role_of(key), Entry(key[:60], value)
        if role == "idle":
            continue
        if is_group(value) and role != "roi":
            inner = entries_of(value)
            if inner and not (role or holds_camera(value) or GROUPS.fullmatch(_spelling(key))):
                raise _unknown(entry)  # a `width` under `crop` is not the picture's
        elif role:
            inner = {role: entry}
        else:
            inner = {}
            _require_idle(entry)
        for role, entry in inner.items():
            first = found.setdefault(role, entry)
            if _comparable(first) != _comparable(entry):
                raise CameraError(f"`{first.key}` and `{entry.key}` disagree. Keep the one that is true.")
    return found


def is_group(value: Any) -> bool:
    return isinstance(value, dict) and "data" not in value


def holds_camera(value: Any) -> bool:
    return is_group(value) and any(
        holds_camera(inner) if is_group(inner) else role_of(key) in ("matrix", "fx") for key, inner in value.items()
    )


@lru_cache(1024)
def role_of(key: str) -> str:
    """A key of `ROLES`, "idle", or "" for an unknown one."""
    spelling = _spelling(key[:100])
    role = next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, spelling)), "")
    return role or ("idle" if IDLE.fullmatch(spelling) else "")


def _require_idle(entry: Entry) -> None:
    """Zeros and remarks change nothing, whatever their key."""
    for scalar in _scalars(entry.value):
        if NUMBER.fullmatch(scalar):
            telling = bool(float(scalar))
        else:
            words = f"{entry.key} {scalar if scalar.isidentifier() else ''}".lower()
            telling = scalar.lower() not in ("false", "no") and bool(
                TELLING.search(words) or scalar.lower() in ("true", "yes") or re.match(r"[-+.\d{]", scalar)
            )
        if telling:
            raise _unknown(entry)


def _unknown(entry: Entry) -> CameraError:
    return CameraError(
        f"`{entry.key}` is not known, and might change the result. Give it a name from docs/cameras.md, or delete it "
        "if it has no bearing on the picture."
    )


def _comparable(entry: Entry) -> list[float | str]:
    return [float(scalar) if NUMBER.fullmatch(scalar) else scalar for scalar in _scalars(entry.value)]


def _scalars(value: Any) -> list[str]:
    if isinstance(value, dict) and "data" in value:
        return _scalars(value["data"])
    if isinstance(value, list):
        return [scalar for item in value for scalar in _scalars(item)]
    text = "" if value is None else str(value).strip()
    return list(size.groups()) if (size := SIZE.fullmatch(text)) else [text] * bool(text)


def _spelling(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())
