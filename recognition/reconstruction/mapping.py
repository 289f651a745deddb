"""Cameras and points from matches, by COLMAP's incremental structure from motion (Schönberger and Frahm, 2016)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pycolmap

from recognition.reconstruction.features import Features
from recognition.reconstruction.matching import LEAST_MATCHES, Matches, Pair, backdrop_share
from viewsphere_core.camera import Intrinsics, Size
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import Floats

WIDE = 0.3  # the share of matches on the backdrop, from which they cover enough of the picture to show its distortion


class Lens(NamedTuple):
    size: Size
    focal: float | None  # in lengths of the picture's longer side, if the file tells


class Scene(NamedTuple):
    poses: dict[int, CameraPose]  # by picture, in a frame and a unit of their own
    doubts: dict[int, float]  # the standard deviation of each rotation, in degrees
    sighted: dict[int, Floats]  # the points (N, 3) that each picture shows on the object
    wide: bool = False  # it rests on the backdrop too
    strains: Mapping[Pair, float] = {}  # for the `alike` pairs, about the degrees by which their matches miss


def reconstruct(
    lenses: Sequence[Lens],
    features: Sequence[Features],
    matches: Mapping[Pair, Matches],
    guess: float,
    alike: Mapping[Pair, Matches],
) -> Scene:
    """The largest group of pictures that the matches hold together. `guess` stands for unknown focal lengths.

    The result is tested on the `alike` pairs, whether or not it rests on them.
    """
    pycolmap.logging.minloglevel = int(pycolmap.logging.Level.FATAL)
    found = pycolmap.ReconstructionManager()
    with pycolmap.Database.open(":memory:") as database:
        _fill(database, [lens._replace(focal=lens.focal or guess) for lens in lenses], features, matches)
        pipeline = pycolmap.IncrementalPipeline(_options(all(lens.focal for lens in lenses)), database, found)
        pipeline.run()
    model = max(map(found.get, range(found.size())), key=lambda each: each.num_reg_images(), default=None)
    if model is None or model.num_reg_images() < 3:
        return Scene({}, {}, {})
    wide = backdrop_share(features, matches) > WIDE
    doubts = _adjust(model, wide)
    poses, sighted, numbers = {}, {}, {}
    for id in doubts:
        image, size, own = model.image(id), lenses[id - 1].size, features[id - 1]
        focal, _, _, k1 = model.camera(image.camera_id).params.tolist()
        camera = Intrinsics(focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2, (k1,) if k1 else (), size=size)
        matrix = image.cam_from_world().matrix()
        poses[id - 1] = CameraPose.of(camera, matrix[:, :3], matrix[:, 3] + 1e-12, metric=False)
        seen = np.intersect1d(image.get_observation_point2D_idxs(), own.keypoints[own.on_object]).astype(int).tolist()
        sighted[id - 1] = np.reshape([model.point3D(image.point2D(each).point3D_id).xyz for each in seen], (-1, 3))
        numbers[id - 1] = seen
    middle = np.median(np.concatenate([np.zeros((1, 3)), *sighted.values()]), axis=0)

    def strain(first: int, second: int) -> float:
        """A round that is squeezed fits every step well, but its last picture's points miss the first's."""
        rows, pose = alike[first, second], poses[second]
        _, matched, known = np.intersect1d(features[first].keypoints[rows[:, 0]], numbers[first], return_indices=True)
        if len(known) < LEAST_MATCHES:
            return np.nan
        points = sighted[first][known]
        misses = np.linalg.norm(pose.project(points) - features[second].places[rows[matched, 1]], axis=1)
        arms = np.linalg.norm(points - middle, axis=1) * pose.camera.focal / np.linalg.norm(pose.centre - middle)
        return float(np.degrees(np.median(misses) / np.median(arms)))

    strains = {pair: strain(*pair) for pair in alike if poses.keys() >= set(pair)}
    return Scene(poses, {id - 1: doubt for id, doubt in doubts.items()}, sighted, wide, strains)


def _fill(
    database: pycolmap.Database, lenses: Sequence[Lens], features: Sequence[Features], matches: Mapping[Pair, Matches]
) -> None:
    """Pictures lie in the middle of a square, so that upright and sideways ones share a camera."""
    cameras: dict[object, int] = {}
    for number, (lens, own) in enumerate(zip(lenses, features, strict=True), 1):
        side, kind = max(lens.size), (*sorted(lens.size), lens.focal)
        if kind not in cameras:
            camera = pycolmap.Camera.create_from_model_name(0, "SIMPLE_RADIAL", side * (lens.focal or 1), side, side)
            camera.has_prior_focal_length = True
            cameras[kind] = database.write_camera(camera)
        database.write_image(pycolmap.Image(name=str(number), camera_id=cameras[kind], image_id=number), True)
        places = np.zeros((own.keypoints.max(initial=0) + 1, 2), np.float32)
        places[own.keypoints] = own.places + 0.5 + (side - np.array(lens.size)) / 2
        database.write_keypoints(number, places)
    for (first, second), rows in matches.items():
        pairs = np.column_stack([features[first].keypoints[rows[:, 0]], features[second].keypoints[rows[:, 1]]])
        geometry = pycolmap.TwoViewGeometry(config=pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED)
        geometry.inlier_matches = pairs.astype(np.uint32)
        database.write_two_view_geometry(first + 1, second + 1, geometry)


def _options(focals_known: bool) -> pycolmap.IncrementalPipelineOptions:
    return pycolmap.IncrementalPipelineOptions(
        min_num_matches=LEAST_MATCHES,
        min_model_size=3,
        max_num_models=4,
        init_num_trials=8,
        extract_colors=False,
        structure_less_registration_fallback=False,
        num_threads=1,
        random_seed=0,
        min_focal_length_ratio=0.25,
        ba_refine_focal_length=not focals_known,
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


def _adjust(model: pycolmap.Reconstruction, wide: bool) -> dict[int, float]:
    """A last bundle adjustment, and by image how far its rotation is in doubt against the others'."""
    options = pycolmap.BundleAdjustmentOptions(refine_extra_params=wide, print_summary=False)
    options.ceres.loss_function_type, options.ceres.loss_function_scale = pycolmap.LossFunctionType.CAUCHY, 0.7
    solver = options.ceres.solver_options
    solver.num_threads, solver.max_num_iterations, solver.function_tolerance = 1, 30, 1e-5
    config, ids = pycolmap.BundleAdjustmentConfig(), sorted(model.reg_image_ids())
    for id in ids:
        config.add_image(id)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    adjuster = pycolmap.create_default_ceres_bundle_adjuster(options, config, model)
    adjuster.solve()
    asked = pycolmap.BACovarianceOptions(params=pycolmap.BACovarianceOptionsParams.POSES)
    covariance = pycolmap.estimate_ba_covariance(asked, model, adjuster)
    if covariance is None:
        return {}
    poses = {id: model.image(id).cam_from_world() for id in ids}

    def doubt(own: int, other: int) -> float:
        relative = covariance.get_cam2_cov_from_cam1(own, poses[own], other, poses[other])
        return np.nan if relative is None or own == other else np.degrees(np.sqrt(abs(np.trace(relative[:3, :3]))))

    model.update_point_3d_errors()
    noise = np.median([point.error for point in model.points3D.values()] or [np.inf])
    table = np.array([[doubt(own, other) for other in ids[:: len(ids) // 24 + 1]] for own in ids])
    doubts = noise * np.ma.median(np.ma.masked_invalid(table), axis=1)
    # The two images that fix the gauge have no covariance of their own.
    return dict(zip(ids, doubts.filled(np.ma.median(doubts) or np.inf).tolist(), strict=True))
