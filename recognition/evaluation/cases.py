"""Test pictures, and the truth about them."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PositiveFloat,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from acquisition.store import Symmetry, object_name
from recognition.evaluation import EvaluationError
from viewsphere_core.camera import Intrinsics
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.files import read_at_most
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats
from viewsphere_core.headings import may_mean
from viewsphere_core.transform import Vector

TRUTH_FILE = "truth.json"
LARGEST_FILE = 256 << 20  # bytes: about a million labelled objects
TOLERANCE = 10.0  # pixels, in the published protocol's pictures
TOLERANCE_SIDE = 256

Parsed = TypeVar("Parsed")
_may_mean = lru_cache(256)(may_mean)


class Posed(BaseModel):
    """An object and its pose, in the terms of a detection."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    object: Annotated[str, AfterValidator(object_name)]
    x: float
    y: float
    azimuth: float
    elevation: float = 0.0
    roll: float = 0.0
    scale: PositiveFloat = 1.0
    rotation: tuple[Vector, Vector, Vector] | None = None
    translation_mm: Vector | None = None

    @model_validator(mode="after")
    def _has_a_whole_pose_or_none(self) -> Self:
        if (self.rotation is None) != (self.translation_mm is None):
            raise ValueError("`rotation` and `translation_mm` go together; give both or neither")
        if self.rotation and abs(np.matmul(self.rotation, np.transpose(self.rotation)) - np.eye(3)).max() > 0.05:
            raise ValueError("`rotation` is no rotation matrix")
        return self

    @model_validator(mode="before")
    @classmethod
    def _no_default_hides_a_value(cls, given: Any) -> Any:
        for key in given.keys() - cls.model_fields.keys() if isinstance(given, dict) else ():
            if meant := _may_mean(key, frozenset(cls.model_fields.keys() - given.keys())):
                raise ValueError(f"the key {key!r} is unknown, and {meant!r} is missing; rename or remove it")
        return given


class Instance(Posed):
    """One object that is truly in a picture."""

    tolerance: PositiveFloat = TOLERANCE  # how many pixels away an answer may lie
    symmetry: Symmetry = "none"
    half_turn_symmetric: bool = False
    optional: bool = False  # too hidden to be asked for: finding it is not wrong, and missing it is not either
    _symmetries: Floats | None = PrivateAttr(None)  # a benchmark's own: (N, 4, 4), in the frame of the object's views


@dataclass(frozen=True)
class Case:
    name: str
    read: Callable[[], Image]
    instances: tuple[Instance, ...]
    digest: str  # tells whether a model was trained on this picture
    camera: Intrinsics | None = None  # its own


def centred(name: str, azimuth: float, elevation: float, width: int, height: int) -> Instance:
    """The truth of a turntable view. The tolerance keeps its share of the picture when the picture is large."""
    return Instance(
        object=name,
        x=(width - 1) / 2,
        y=(height - 1) / 2,
        azimuth=azimuth,
        elevation=elevation,
        scale=1.0,
        tolerance=TOLERANCE * max(1, min(width, height) / TOLERANCE_SIDE),
    )


def read_truth(path: Path) -> dict[str, tuple[Instance, ...]]:
    """For each picture's name, the objects in it."""
    return parse(TypeAdapter(dict[str, tuple[Instance, ...]]), read_text(path), str(path))


def read_text(path: Path) -> str:
    try:
        return read_at_most(path, LARGEST_FILE).decode("utf-8-sig")
    except OSError as error:
        raise EvaluationError(f"{path} cannot be read: {error.strerror}. Check its name, or split the tests.") from None
    except UnicodeDecodeError:
        raise EvaluationError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _require_distinct_keys(pairs: list[tuple[str, object]]) -> None:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise EvaluationError(f"{key!r} is given twice. Make one entry of the two.")


def parse(shape: TypeAdapter[Parsed], text: str, where: str) -> Parsed:
    """JSON of that shape, or an error that names the first entry at fault."""
    try:
        parsed = shape.validate_json(text)
        json.loads(text, object_pairs_hook=_require_distinct_keys)
        return parsed
    except ViewsphereError as error:
        raise EvaluationError(f"{where}: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        entry = "".join(f"[{part!r}]" for part in first["loc"])
        raise EvaluationError(f"{where}{entry}: {first['msg']}. docs/evaluation.md shows the format.") from None
