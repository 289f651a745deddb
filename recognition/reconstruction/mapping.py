"""Cameras and points from matches, by COLMAP's incremental structure from motion (Schönberger and Frahm, 2016)."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pycolmap
from numpy.typing import NDArray

from recognition.reconstruction.matching import LEAST_MATCHES, Features, Matches, Pair
from viewsphere_core.camera import Intrinsics, Size
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import Floats

USUAL_FOCAL = 1.2  # in lengths of the picture's longer side


class Lens(NamedTuple):
    size: Size
    focal: float | None  # in lengths of the picture's longer side, if the file tells


class Scene(NamedTuple):
    poses: dict[int, CameraPose]  # by picture, in a frame and a unit of their own
    points: Floats  # (N, 3)
    sightings: dict[int, NDArray[np.int64]]  # by picture: rows of a keypoint and its point


def reconstruct(
    lenses: Sequence[Lens],
    features: Sequence[Features],
    matches: Mapping[Pair, Matches],
    on_placed: Callable[[], None] = lambda: None,
) -> Scene:
    """The largest group of pictures that the matches hold together."""
    pycolmap.logging.minloglevel = pycolmap.logging.Level.FATAL
    found = pycolmap.ReconstructionManager()
    with pycolmap.Database.open(":memory:") as database:
        _fill(database, lenses, features, matches)
        pipeline = pycolmap.IncrementalPipeline(_options(lenses, features), database, found)
        pipeline.add_callback(pycolmap.IncrementalPipelineCallback.NEXT_IMAGE_REG_CALLBACK, on_placed)
        pipeline.run()
    model = max(map(found.get, range(found.size())), key=lambda each: each.num_reg_images(), default=None)
    return Scene({}, np.empty((0, 3)), {}) if model is None else _scene(model, lenses)


def _fill(
    database: pycolmap.Database, lenses: Sequence[Lens], features: Sequence[Features], matches: Mapping[Pair, Matches]
) -> None:
    """Pictures lie in the middle of a square, so that upright and sideways ones share a camera."""
    cameras: dict[object, int] = {}
    for number, (lens, own) in enumerate(zip(lenses, features, strict=True), 1):
        side, kind = max(lens.size), (*sorted(lens.size), lens.focal)
        if kind not in cameras:
            camera = pycolmap.Camera.create_from_model_name(0, "SIMPLE_RADIAL", side * (lens.focal or USUAL_FOCAL), side, side)
            camera.has_prior_focal_length = True
            cameras[kind] = database.write_camera(camera)
        database.write_image(pycolmap.Image(name=str(number), camera_id=cameras[kind], image_id=number), True)
        database.write_keypoints(number, (own.places + 0.5 + (side - np.array(lens.size)) / 2).astype(np.float32))
    for (first, second), pairs in matches.items():
        if len(pairs):
            geometry = pycolmap.TwoViewGeometry(config=pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED, inlier_matches=pairs)
            database.write_two_view_geometry(first + 1, second + 1, geometry)


def _options(lenses: Sequence[Lens], features: Sequence[Features]) -> pycolmap.IncrementalPipelineOptions:
    wide = any(len(each.places) > each.on_object for each in features)
    return pycolmap.IncrementalPipelineOptions(
        min_num_matches=LEAST_MATCHES,
        min_model_size=3,
        max_num_models=4,
        init_num_trials=20,
        extract_colors=False,
        structure_less_registration_fallback=False,
        num_threads=1,
        random_seed=0,
        max_focal_length_ratio=30,
        ba_refine_extra_params=False,
        ba_global_frames_ratio=1.4,
        ba_global_points_ratio=1.4,
        ba_global_max_refinements=2,
        ba_global_max_num_iterations=30,
        ba_global_function_tolerance=1e-4,
        ba_local_max_refinements=1,
        ba_local_max_num_iterations=8,
        ba_local_function_tolerance=1e-3,
        mapper={
            "init_min_num_inliers": 50,
            "init_min_tri_angle": 10,
            "abs_pose_min_num_inliers": 15,
            "abs_pose_max_error": 6,
            "filter_max_reproj_error": 2.5,
        },
        triangulation={"ignore_two_view_tracks": False},
    )


def _scene(model: pycolmap.Reconstruction, lenses: Sequence[Lens]) -> Scene:
    rows = {id: row for row, id in enumerate(model.point3D_ids())}
    poses, sightings = {}, {}
    for id in sorted(model.reg_image_ids()):
        image, size = model.image(id), lenses[id - 1].size
        focal, _, _, k1 = image.camera.params.tolist()
        camera = Intrinsics(focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2, (k1,) if k1 else (), size=size)
        matrix = image.cam_from_world().matrix()
        poses[id - 1] = CameraPose.of(camera, matrix[:, :3], matrix[:, 3] + 1e-12, metric=False)
        seen = [(index, rows[image.point2D(index).point3D_id]) for index in image.get_observation_point2D_idxs()]
        sightings[id - 1] = np.array(seen, np.int64).reshape(-1, 2)
    return Scene(poses, np.array([model.point3D(id).xyz for id in rows]).reshape(-1, 3), sightings)
