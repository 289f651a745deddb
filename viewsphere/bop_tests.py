"""Test cases from BOP scenes: each frame with its camera, and its objects' poses in millimetres."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter

from acquisition.formats.bop import BopInstance, described_objects, read_instances
from acquisition.formats.bop_files import ModelInfo
from acquisition.formats.paths import Confined
from acquisition.store import PictureError, object_name, read_picture
from acquisition.store.files import digest_of, stored_form
from acquisition.store.pictures import picture_bytes
from recognition.bop_results import object_ids, stated_ids
from recognition.evaluation import EvaluationError
from recognition.evaluation.cases import Case, Instance, parse, read_text
from recognition.model.opened import Model
from viewsphere.labelled import Labelled, evenly
from viewsphere_core.geometry import Floats, from_rotation_vectors
from viewsphere_core.pose import Pose
from viewsphere_core.transform import Transform

LEAST_VISIBLE = 0.1  # BOP asks for no object that is more hidden
TOLERANCE = 0.25  # of the object's diameter, by which its origin may lie off the true line of sight
TARGETS = "test_targets_bop19.json"
_SPINS = np.radians(np.arange(0, 360, 0.5))


class _Target(BaseModel):
    scene_id: int
    im_id: int
    obj_id: int


def find_scenes(folder: Path) -> list[Path]:
    """Those of a scene, a split or a whole dataset; of a dataset, those of its test splits, or else of validation."""
    scenes = sorted(
        truth.parent for depth in range(3) for truth in folder.resolve().glob("*/" * depth + "scene_gt.json")
    )
    splits = ([scene for scene in scenes if scene.parent.name.startswith(kind)] for kind in ("test", "val", ""))
    return next(filter(None, splits), [])


def read_scenes(folder: Path, model: Model, ids: Mapping[str, str], limit: int | None) -> Labelled:
    """Objects that the model does not know are strangers."""
    scenes, files, labelled = find_scenes(folder), Confined(folder), Labelled()
    root, infos, own = described_objects(files.root, scenes)
    names = {number: object_name(each.name) for number, each in own.items()} if not ids else {}
    names = {number: name for number, name in names.items() if name in model.objects} or _names(model, ids)
    targets = None
    if (root / TARGETS).is_file() and scenes[0].parent.name.startswith("test"):
        listed = parse(TypeAdapter(list[_Target]), read_text(root / TARGETS), str(root / TARGETS))
        targets = {(f"{each.scene_id:06}", each.im_id, each.obj_id) for each in listed}

    @cache
    def frames(number: int) -> tuple[Transform, Floats]:
        """The frame of the object's views in BOP's, and BOP's symmetries in the frame of the views."""
        bop = Transform() if own else model.frames(names[number]).mesh  # our own export is in the views' frame
        return bop.inverse, bop.matrix @ _symmetries(infos.get(number, ModelInfo())) @ bop.inverse.matrix

    def truth(seen: BopInstance) -> Instance:
        name, (views, symmetries), camera = names[seen.number], frames(seen.number), seen.pose.camera
        labelling, pose = model.labelling(name), Transform.of(seen.pose.turn, seen.pose.position) @ views
        if labelling.rig is None:
            raise EvaluationError(
                f"BOP's poses are millimetres, but the model does not know the size of {name!r}. Give it with "
                "`viewsphere dataset calibrate`, or --unit for a mesh, then train again."
            )
        in_picture = Pose.from_camera(np.array(pose.rotation), np.array(pose.translation_mm), camera, labelling.rig[0])
        info, box = infos.get(seen.number, ModelInfo()), seen.visibility.bbox_obj or (0, 0, 0, 0)
        across = max(info.size_x, info.size_y, info.size_z) * camera.focal / seen.pose.distance or max(box[2:])
        key = (seen.picture.parent.parent.name, int(seen.picture.stem), seen.number)
        instance = Instance(
            object=name,
            **replace(labelling, centre=tuple(-labelling.rig[1:3])).labels(in_picture),
            **vars(pose @ model.frames(name).origin),
            tolerance=max(TOLERANCE * across, 10),
            optional=seen.visibility.visib_fract < LEAST_VISIBLE if targets is None else key not in targets,
        )
        instance._symmetries = symmetries
        return instance

    found = [each for scene in scenes for each in read_instances(files, scene.relative_to(files.root).as_posix())]
    pictures = [(picture, list(shown)) for picture, shown in groupby(found, lambda each: each.picture)]
    if absent := len(pictures) - len(pictures := [each for each in pictures if each[0].is_file()]):
        labelled.notes.append(f"{absent} frames of the scenes have no picture, and are left out.")
    if not any(each.number in names for each in found):
        numbers = ", ".join(map(str, sorted({each.number for each in found})[:30]))
        raise EvaluationError(
            f"{folder} shows the objects {numbers}, none of which is in the model. Number its objects with --bop-ids."
        )
    for picture, shown in evenly(pictures, limit):
        instances = tuple(truth(each) for each in shown if each.number in names and each.pose.position[2] > 0)
        try:
            name, read = picture.relative_to(files.root).as_posix(), partial(read_picture, picture)
            stored = stored_form(data := picture_bytes(picture), str(picture))
            camera = shown[0].camera((stored.width, stored.height))
            labelled.cases.append(Case(name, read, instances, digest_of(data), camera))
        except PictureError as error:
            labelled.errors.append(str(error))
    return labelled


def _names(model: Model, given: Mapping[str, str]) -> dict[int, str]:
    """Without `given`, only a name that states its number counts: an order of names would be a guess."""
    ids = object_ids(model.objects, given) if given else stated_ids(model.objects)
    return {id: name for name, id in ids.items()}


def _symmetries(info: ModelInfo) -> Floats:
    """All the motions (N, 4, 4) that leave the object looking the same, with continuous ones in half degrees."""
    spins = [np.eye(4)[None]]
    for symmetry in info.symmetries_continuous:
        spin, axis = (
            np.tile(np.eye(4), (len(_SPINS), 1, 1)),
            np.divide(symmetry.axis, np.linalg.norm(symmetry.axis) or 1),
        )
        spin[:, :3, :3] = from_rotation_vectors(np.outer(_SPINS, axis))
        spin[:, :3, 3] = symmetry.offset - spin[:, :3, :3] @ symmetry.offset
        spins.append(spin)
    flips = np.reshape([np.eye(4).ravel(), *info.symmetries_discrete], (-1, 1, 4, 4))
    return (np.concatenate(spins) @ flips).reshape(-1, 4, 4)
