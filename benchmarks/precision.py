"""Errors of poses in millimetres, in the simulator: objects on a table 700 mm from a 640x480 camera.

usage: python benchmarks/precision.py WORK [--objects 10] [--pictures 10]

Each object is taught alone from a rig's views 18 degrees apart, so its shape is carved and its outlines are found.
Each scene is answered from one picture, with the table's plane, and from two cameras 50 degrees apart.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acquisition.store import Dataset
from recognition.detection import Detection, Search
from recognition.model.opened import Model
from recognition.model.training import train
from simulators.objects import Mesh
from simulators.render import DISTANCE_MM, Light, Viewpoint, expose, render, shadow, studio_intrinsics
from simulators.scenes import background
from viewsphere.simulated_suite import render_views, simulated_objects
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import PERIODS, nearest_equivalent, rotation, separation
from viewsphere_core.transform import Transform

SIZE = (640, 480)
CAMERA = Intrinsics(800, 800, 319.5, 239.5, size=SIZE)
STEP = 18.0


def taught(mesh: Mesh, work: Path) -> Model:
    with Dataset.create(work / f"{mesh.name}.dataset") as dataset:
        render_views(dataset, [mesh], STEP)
        dataset.set_calibration(mesh.name, Calibration(studio_intrinsics((256, 256)), (0, 0, DISTANCE_MM)))
        train(dataset, work / f"{mesh.name}.model")
    return Model.load(work / f"{mesh.name}.model", threads=1)


def photograph(mesh: Mesh, pose: Transform, rng: np.random.Generator) -> Image:
    viewpoint = Viewpoint(np.array(pose.rotation), pose.translation_mm, CAMERA, SIZE)
    light, scene = Light((rng.uniform(-1, 1), rng.uniform(-1, 0), -1), 0.6, 0.4), background(SIZE, rng)
    shadow(mesh, viewpoint, light, 0.4).lay_over(scene)
    render(mesh, viewpoint, [light]).lay_over(scene)
    return expose(scene, rng)


def scenes(mesh: Mesh, count: int, rng: np.random.Generator) -> Iterator[tuple[list[Transform], list[Image]]]:
    """The object's pose in each of two cameras, and their pictures."""
    for azimuth in rng.uniform(0, 360, count):
        turns = (rotation(azimuth + turn, rng.uniform(20, 65), rng.uniform(-20, 20)) for turn in (0, 50))
        poses = [Transform.of(turn, (*rng.uniform(-70, 70, 2), DISTANCE_MM)) for turn in turns]
        yield poses, [photograph(mesh, pose, rng) for pose in poses]


def answers(model: Model, mesh: Mesh, poses: list[Transform], images: list[Image]) -> dict[str, list[Detection]]:
    table = poses[0].plane((0, 0, 1, mesh.base))
    return {
        "one picture": model.recognize(images[0], Search(intrinsics=CAMERA)),
        "table": model.recognize(images[0], Search(intrinsics=CAMERA, table=table)),
        "two cameras": model.recognize_together(images, [CAMERA] * 2, [pose.inverse for pose in poses]),
    }


def errors(found: Detection, truth: Transform, symmetry: str) -> list[float]:
    """Millimetres, degrees, the signed error in depth, and the two bounds."""
    turn, shift = np.array(truth.rotation), np.subtract(found.translation_mm or (), truth.translation_mm)
    own = nearest_equivalent(np.array(found.rotation), np.array(PERIODS[symmetry]), turn)
    return [float(np.linalg.norm(shift)), float(separation(own, turn)), shift[2], *(found.uncertainty or ())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--objects", type=int, default=10)
    parser.add_argument("--pictures", type=int, default=10)
    options, rng, rows = parser.parse_args(), np.random.default_rng(0), defaultdict[str, list](list)
    for mesh in simulated_objects(options.objects):
        model = taught(mesh, options.work)
        for poses, images in scenes(mesh, options.pictures, rng):
            for name, found in answers(model, mesh, poses, images).items():
                rows[name] += [errors(each, poses[0], mesh.symmetry) for each in found[:1]]
    for name, values in rows.items():
        table = np.array(values)
        figures = dict(
            zip(("mm", "degrees", "depth_bias_mm", "stated_mm", "stated_degrees"), np.median(table, 0), strict=True)
        )
        figures["found"] = 100 * len(table) / (options.objects * options.pictures)
        figures["covered"] = 100 * (table[:, :2] <= table[:, 3:]).all(axis=1).mean()
        print(json.dumps({"test": name} | {key: round(float(value), 2) for key, value in figures.items()}))


if __name__ == "__main__":
    main()
