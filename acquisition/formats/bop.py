"""Views out of BOP scenes: each well-visible instance becomes one, centred, upright and at its object's scale."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.formats.bop_files import OWN_FILE, Camera, ModelInfo, OwnObject, Pose, Visibility, read_by_id
from acquisition.formats.cameras import NEAREST_MM
from acquisition.formats.paths import Confined
from acquisition.formats.source import Source, SourceView, read_mask
from acquisition.store import Dataset, DatasetError, PictureError, Symmetry, object_name, read_picture
from viewsphere_core.camera import Calibration, Intrinsics, Size
from viewsphere_core.frame import Image, Mask
from viewsphere_core.framing import CameraPose, common_camera, reframe, upright_labels
from viewsphere_core.geometry import Floats, nearest_rotation, rotation

MIN_VISIBLE = 0.9  # a view with more of the object hidden would teach a wrong outline
_OFF_CENTRE = 0.2  # of the sides: beyond that of T-LESS's crops, and within that of a frame resized by a quarter
_MARGIN = 1.1
_SIDES = (128, 1024)


@dataclass(frozen=True)
class BopInstance:
    number: int  # the object's id
    pose: CameraPose
    picture: Path
    mask: Path | None
    visibility: Visibility
    illumination: str

    def camera(self, size: Size) -> Intrinsics:
        """For its picture, which has this size. BOP's files state none."""
        lens = self.pose.camera
        if np.linalg.norm(np.divide((lens.cx, lens.cy), size) - 0.5) > _OFF_CENTRE:
            raise PictureError(f"{self.picture} seems resized, and no longer fits its cam_K. Put the original back.")
        return replace(lens, size=size)


def read_bop(source: Path, scenes: list[Path], dataset: Dataset | None) -> Source:
    """The views in these scenes. Objects that `dataset` already has keep their camera there."""
    root, infos, own = described_objects(source, scenes)
    files, models, folders = Confined(source), Confined(root), _model_folders(root)
    found = [instance for scene in scenes for instance in read_instances(files, scene.relative_to(source).as_posix())]
    by_object = defaultdict(list)
    for instance in found:
        if instance.visibility.visib_fract >= MIN_VISIBLE:
            by_object[instance.number].append(instance)
    if not by_object:
        raise DatasetError(f"No object in {source} is {MIN_VISIBLE:.0%} visible. Import scenes that show them whole.")

    if not own and np.median([instance.pose.distance for instance in found]) < NEAREST_MM:
        raise DatasetError(f"The cam_t_m2c in {source} seem to be metres. Give them in millimetres, as BOP defines.")

    views, calibrations, symmetries = [], {}, {}
    lacking = defaultdict(list)
    read_frame = lru_cache(4)(read_picture)  # a frame's instances come one after another
    for number, instances in by_object.items():
        ours, info = own.get(number), infos.get(number, ModelInfo())
        name = object_name(ours.name) if ours else f"obj_{number:06}"
        symmetries[name] = ours.symmetry if ours else _symmetry(info)
        if not ours and number not in infos:
            lacking["No models_info.json describes {}, so no symmetry is known."].append(name)
        elif not ours and _has_other_symmetries(info):
            lacking["Of the symmetries of {}, only half and whole turns about z are kept."].append(name)
        if ours and (calibration := _rig_of(instances)):
            for one in instances:
                pose = upright_labels(one.pose.turn)
                views.append((one.picture, SourceView(one.picture, name, *pose, one.illumination, one.mask)))
        else:
            calibration, size = _held_camera(dataset, name) or _new_camera(instances, info)
            model = models.first(f"{folder}/obj_{number:06}.ply" for folder in folders)
            unmasked = not all(one.mask for one in instances)
            faces = _read_faces(model) if model and unmasked else None
            if unmasked and not model:
                lacking["There are no masks and no model of {}, so the backdrop must be plain."].append(name)
            for one in instances:
                make = partial(_make_view, one, calibration, size, faces, read_frame)
                view = SourceView(make, name, *one.pose.labels, one.illumination, cut_from=one.picture)
                views.append((one.picture, view))
        if ours is None or ours.calibrated:
            calibrations[name] = calibration
    hidden = len(found) - len(views)
    notes: tuple[str, ...] = (
        (f"{hidden} instances were left out, being less than {MIN_VISIBLE:.0%} visible.",) if hidden else ()
    )
    notes += tuple(note.format(", ".join(names)) for note, names in lacking.items())
    in_order = [view for _, view in sorted(views, key=lambda pair: str(pair[0]))]
    return Source("BOP", in_order, len(views), calibrations, symmetries, notes, in_scenes=True)


def described_objects(source: Path, scenes: list[Path]) -> tuple[Path, dict[int, ModelInfo], dict[int, OwnObject]]:
    """The root of the scenes' dataset, and what BOP's files and our own there say of each object."""
    root = next((up for up in scenes[0].parents[:2] if _model_folders(up) or (up / OWN_FILE).is_file()), source)
    models = Confined(root)
    info_file = models.first(f"{folder}/models_info.json" for folder in _model_folders(root))
    return root, read_by_id(info_file, ModelInfo) if info_file else {}, read_by_id(models.find(OWN_FILE), OwnObject)


def _model_folders(root: Path) -> list[str]:
    """T-LESS has no `models`, but `models_cad` and `models_reconst`."""
    return sorted(folder.name for folder in root.glob("models*") if folder.is_dir())


def read_instances(files: Confined, scene: str) -> Iterator[BopInstance]:
    truth = files.find(f"{scene}/scene_gt.json")
    cameras = read_by_id(files.find(f"{scene}/scene_camera.json"), Camera, required=True)
    visibilities = read_by_id(files.find(f"{scene}/scene_gt_info.json"), list[Visibility])
    for image, poses in read_by_id(truth, list[Pose], required=True).items():
        seen = visibilities.get(image, [Visibility()] * len(poses))
        if image not in cameras or len(seen) != len(poses):
            raise DatasetError(f"The files beside {truth} disagree with it about image {image}. Copy the scene again.")
        names = [f"{scene}/{kind}/{image:06}.{suffix}" for kind in ("rgb", "gray") for suffix in ("png", "jpg", "tif")]
        picture = files.first(names) or files.find(names[0])
        for order, pose in enumerate(poses):
            turn = _as_rotation(np.reshape(pose.cam_R_m2c, (3, 3)))
            camera, position = np.reshape(cameras[image].cam_K, (3, 3)), np.array(pose.cam_t_m2c)
            if turn is None or min(camera[0, 0], camera[1, 1]) <= 0 or camera[2].tolist() != [0, 0, 1]:
                raise DatasetError(f"{truth}, image {image}: cam_R_m2c is no rotation, or cam_K no camera. Mend it.")
            mask = files.first(f"{scene}/{kind}/{image:06}_{order:06}.png" for kind in ("mask_visib", "mask"))
            visibility = seen[order] if position[2] > 0 else Visibility(visib_fract=0)
            (fx, skew, cx), (_, fy, cy), _ = camera.tolist()
            if abs(skew * cy) > fy:  # it moves the picture's edge by a pixel
                raise DatasetError(
                    f"{truth}, image {image}: cam_K has a skew. Straighten the pictures, and set it to 0."
                )
            seen_from = CameraPose.of(Intrinsics(fx, fy, cx, cy), turn, position if position.any() else (0, 0, -1))
            yield BopInstance(pose.obj_id, seen_from, picture, mask, visibility, cameras[image].illumination)


def _as_rotation(matrix: Floats) -> Floats | None:
    """Published poses are rounded, and some are a few percent from orthonormal."""
    turn = nearest_rotation(matrix)
    return turn if np.linalg.norm(matrix - turn, 2) < 0.15 else None


def _rig_of(instances: list[BopInstance]) -> Calibration | None:
    """The rig that took these pictures, if they are views already."""
    first = instances[0].pose
    for pose in (instance.pose for instance in instances):
        same_camera = (pose.camera, pose.translation) == (first.camera, first.translation)
        if not same_camera or np.abs(rotation(*upright_labels(pose.turn)) - pose.turn).max() > 1e-3:
            return None
    return Calibration(first.camera, first.translation)


def _held_camera(dataset: Dataset | None, name: str) -> tuple[Calibration, tuple[int, int]] | None:
    calibration = dataset and dataset.calibration(name)
    centred = calibration and calibration.pivot_mm[:2] == (0, 0) and not calibration.intrinsics.distorts
    views = [view for view in dataset.views(name) if not view.pose] if dataset and centred else []
    return (calibration, (views[0].width, views[0].height)) if calibration and views else None


def _new_camera(instances: list[BopInstance], info: ModelInfo) -> tuple[Calibration, tuple[int, int]]:
    low = np.array([info.min_x, info.min_y, info.min_z])
    radius = float(np.linalg.norm(np.maximum(-low, low + np.array([info.size_x, info.size_y, info.size_z]))))
    if not radius:
        boxed = [_reach(one.pose, box) for one in instances if (box := one.visibility.bbox_obj)]
        radius = max(boxed or map(_reach_in_picture, instances[:: len(instances) // 32 + 1]))
    calibration = common_camera([instance.pose for instance in instances], _MARGIN * max(radius, 1e-6), _SIDES)
    side = round(2 * calibration.intrinsics.cx + 1)
    return calibration, (side, side)


def _reach_in_picture(instance: BopInstance) -> float:
    picture = read_picture(instance.mask or instance.picture)
    box = cv2.boundingRect(picture.max(axis=2)) if instance.mask else (0, 0, picture.shape[1], picture.shape[0])
    return _reach(instance.pose, box)


def _reach(pose: CameraPose, box: Sequence[float]) -> float:
    """How far from the object's origin a box (left, top, width, height) in the picture reaches, in millimetres."""
    left, top, width, height = box
    return float(abs(pose.upright(np.array([[x, y] for x in (left, left + width) for y in (top, top + height)]))).max())


def _symmetry(info: ModelInfo) -> Symmetry:
    """Only turns about the upright axis can be declared."""
    if any(abs(symmetry.axis[2]) > 0.99 for symmetry in info.symmetries_continuous):
        return "round"
    half_turn = any(matrix[0] < -0.99 and matrix[5] < -0.99 for matrix in info.symmetries_discrete)
    return "half-turn" if half_turn else "none"


def _has_other_symmetries(info: ModelInfo) -> bool:
    """Any that `_symmetry` leaves out."""
    tilted = any(abs(symmetry.axis[2]) <= 0.99 for symmetry in info.symmetries_continuous)
    kept = 1 if _symmetry(info) == "round" else -0.99  # the cosine of a turn about z, at most
    return tilted or any(matrix[10] < 0.99 or matrix[0] > kept for matrix in info.symmetries_discrete)


def _make_view(
    instance: BopInstance,
    calibration: Calibration,
    size: tuple[int, int],
    faces: tuple[Floats, NDArray[np.int64]] | None,
    read_frame: Callable[[Path], Image],
) -> tuple[Image, Mask | None]:
    frame = read_frame(instance.picture)
    instance.camera((frame.shape[1], frame.shape[0]))
    image = reframe(frame, instance.pose, calibration, size, cv2.BORDER_REPLICATE)
    if instance.mask:
        mask = read_mask(instance.mask, frame.shape[1], frame.shape[0])
        return image, (reframe(mask, instance.pose, calibration, size, cv2.BORDER_CONSTANT) > 127) * np.uint8(255)
    return image, faces and _silhouette(*faces, instance.pose, calibration, size)


def _silhouette(
    vertices: Floats, faces: NDArray[np.int64], pose: CameraPose, calibration: Calibration, size: tuple[int, int]
) -> Mask:
    """The mask of a mesh in the picture that `reframe` gives."""
    points = vertices @ rotation(*pose.labels).T + (0, 0, pose.distance)
    rays = points[:, :2] / np.maximum(points[:, 2:], 1e-6) * (pose.distance / calibration.distance_mm)
    lens = calibration.intrinsics
    pixels = np.clip(rays * (lens.fx, lens.fy) + (lens.cx, lens.cy), -1e4, 1e4)
    mask = np.zeros(size[::-1], np.uint8)
    for triangle in np.rint(pixels * 16).astype(np.int32)[faces]:
        cv2.fillConvexPoly(mask, triangle, (255,), shift=4)  # fillPoly would leave overlaps empty
    return mask


def _read_faces(path: Path) -> tuple[Floats, NDArray[np.int64]]:
    import trimesh

    try:
        with path.open("rb") as file:  # from a stream, so that no texture file is followed
            fields = trimesh.exchange.ply.load_ply(file, skip_materials=True, fix_texture=False)
        mesh = trimesh.Trimesh(fields["vertices"], fields["faces"], process=False)
        return np.asarray(mesh.vertices), np.asarray(mesh.faces)
    except Exception as error:  # trimesh has no error type of its own
        raise DatasetError(f"{path} is not a readable mesh ({error}). Copy it again, or add mask files.") from error
