"""The JSON files of the BOP layout, checked as they are read. Lengths are millimetres."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from acquisition.store import DatasetError, Symmetry

OWN_FILE = "viewsphere.json"
MAX_BYTES = 100 << 20

Number = Annotated[float, Field(gt=-1e7, lt=1e7)]
Vector = Annotated[list[Number], Field(min_length=3, max_length=3)]
Box = Annotated[list[Number], Field(min_length=4, max_length=4)]
Matrix = Annotated[list[Number], Field(min_length=9, max_length=9)]
Transform = Annotated[list[Number], Field(min_length=16, max_length=16)]


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True)


class Pose(Entry):
    obj_id: int = Field(ge=0, lt=10**6)
    cam_R_m2c: Matrix
    cam_t_m2c: Vector


class Camera(Entry):
    cam_K: Matrix
    illumination: str = ""  # written by `export` only

    @model_validator(mode="before")
    @classmethod
    def _has_no_distortion(cls, given: Any) -> Any:
        for key, values in given.items() if isinstance(given, dict) else ():
            if re.search(r"dist|^(cam_)?d$", key, re.IGNORECASE) and isinstance(values, list) and any(values):
                raise ValueError(f"{key} gives a distortion, which BOP's camera lacks; undistort the pictures first")
        return given


class Visibility(Entry):
    bbox_obj: Box | None = None
    visib_fract: Number = 1.0


class Axis(Entry):
    axis: Vector
    offset: Vector = [0, 0, 0]


class ModelInfo(Entry):
    min_x: Number = 0
    min_y: Number = 0
    min_z: Number = 0
    size_x: Number = 0
    size_y: Number = 0
    size_z: Number = 0
    symmetries_discrete: list[Transform] = []
    symmetries_continuous: list[Axis] = []


class OwnObject(Entry):
    """What BOP has no place for, kept by `export` in OWN_FILE under each object's id."""

    name: str
    symmetry: Symmetry = "none"
    calibrated: bool = True


Value = TypeVar("Value")


def read_by_id(path: Path, value: type[Value], *, required: bool = False) -> dict[int, Value]:
    """A file that maps image or object ids to values; empty if it may be missing, and is."""
    if not path.is_file():
        if required:
            raise DatasetError(f"{path} is missing. A BOP scene needs scene_gt.json and scene_camera.json.")
        return {}
    if path.stat().st_size > MAX_BYTES:
        raise DatasetError(f"{path} is larger than {MAX_BYTES >> 20} MB. Split the scene.")
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        return TypeAdapter(dict[int, value]).validate_json(text)  # type: ignore[valid-type]
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = "/".join(str(part)[:40] for part in first["loc"]) or "the top"
        raise DatasetError(f"{path} is not as BOP defines it, at {place}: {first['msg']}. Mend the file.") from error
