"""What `poses.csv` has no place for, in an optional file beside it: cameras, symmetries and the empty table."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from acquisition.formats.paths import Confined
from acquisition.formats.source import Backdrop, Source, SourceView
from acquisition.store import DatasetError, MaskOrigin, PictureError, Symmetry, object_name, read_picture
from acquisition.store.frames import StoredFrames
from viewsphere_core.camera import Calibration
from viewsphere_core.errors import CameraError
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import rotation, separation

SIDECAR_NAME = "objects.json"
MAX_BYTES = 200 << 20


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class EmptyTable(_Strict):
    file: str
    elevation: float = Field(default=0, ge=-180, le=180)
    illumination: str = ""


class ViewFacts(_Strict):
    mask_origin: MaskOrigin | None = None
    pose: CameraPose | None = None
    placement: int = Field(default=0, ge=0, lt=10**6)


class ObjectFacts(_Strict):
    symmetry: Symmetry = "none"
    calibration: Calibration | None = None
    size: tuple[int, int] | None = None  # of the pictures that the calibration describes
    empty_table: list[EmptyTable] = []
    frames: StoredFrames | None = None
    views: dict[str, ViewFacts] = {}  # by file; only those of which `poses.csv` does not say all

    @field_validator("calibration")
    @classmethod
    def _is_a_camera(cls, given: Calibration | None) -> Calibration | None:
        if given and given.pivot_mm[2] <= 0:
            raise ValueError("the distance must be positive")
        return given


class _Sidecar(_Strict):
    viewsphere: Literal[1, 2]  # the format's version
    objects: dict[str, ObjectFacts]


def write_sidecar(folder: Path, objects: Mapping[str, ObjectFacts]) -> None:
    text = _Sidecar(viewsphere=2, objects=dict(objects)).model_dump_json(indent=1)
    (folder / SIDECAR_NAME).write_text(text, encoding="utf-8")


def with_sidecar(source: Source, folder: Path) -> Source:
    """The source with the facts that still fit its views, which a user may have renamed or resized since."""
    files = Confined(folder)
    objects = _read(files.find(SIDECAR_NAME))
    pictures = {view.object: view.file for view in source.views if view.object in objects}
    calibrations, backdrops, notes = {}, [], list(source.notes)
    for name, picture in pictures.items():
        facts = objects[name]
        backdrops += [
            Backdrop(files.find(one.file), name, one.elevation, one.illumination) for one in facts.empty_table
        ]
        if facts.calibration and isinstance(picture, Path) and _has_size(picture, facts.size):
            calibrations[name] = facts.calibration
        elif facts.calibration:
            notes.append(f"The pictures of {name!r} have been resized, so its calibration was left out.")
    if unused := objects.keys() - pictures.keys():
        notes.append(
            f"{SIDECAR_NAME} describes {min(unused)!r}, which has no views. If it was renamed, do so there too."
        )
    symmetries = {name: objects[name].symmetry for name in pictures}
    own = {files.find(file): each for facts in objects.values() for file, each in facts.views.items()}
    views = [_with_facts(view, own.get(view.file)) for view in source.views]  # type: ignore[arg-type]
    source = replace(source, frames={name: frames for name in pictures if (frames := objects[name].frames)})
    return replace(
        source, views=views, calibrations=calibrations, symmetries=symmetries, backdrops=backdrops, notes=tuple(notes)
    )


def _with_facts(view: SourceView, facts: ViewFacts | None) -> SourceView:
    if facts is None:
        return view
    if facts.pose and separation(rotation(view.azimuth, view.elevation), rotation(*facts.pose.labels)) > 1:
        raise DatasetError(
            f"The angles of {view.file} are not those of its pose in {SIDECAR_NAME}. Put them back, or delete its row."
        )
    return replace(view, mask_origin=facts.mask_origin, pose=facts.pose, placement=facts.placement)


def _read(path: Path) -> dict[str, ObjectFacts]:
    """Nothing, if the file is missing or is another program's."""
    if not path.is_file():
        return {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_BYTES)
    if text.strip() and '"viewsphere"' not in text:
        return {}
    try:
        return {object_name(name): facts for name, facts in _Sidecar.model_validate_json(text).objects.items()}
    except CameraError as error:
        raise DatasetError(f"{path} is damaged. {error}") from error
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = "/".join(str(part)[:40] for part in first["loc"]) or "the top"
        raise DatasetError(
            f"{path} is damaged, over {MAX_BYTES >> 20} MB or from a newer release, at {place}: {first['msg']}. "
            "Mend it, or delete it to import the views alone."
        ) from error


def _has_size(picture: Path, size: tuple[int, int] | None) -> bool:
    try:
        return size is None or read_picture(picture).shape[1::-1] == size
    except PictureError:  # it is reported with the other unreadable ones
        return True
