"""How far the provisional directions of a showing lie from the true ones.

usage: python benchmarks/showing.py SOURCE...

A SOURCE is a built-in object or a mesh file, which is shown in three simulated ways; or a folder with photos/ and
true-cameras.json, which holds a camera matrix for each. The estimate's axes are its own, so its first rotation is
set on the true one.
"""

import argparse
import json
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from acquisition.store import read_picture
from recognition.reconstruction.showing import Showing
from simulators.objects import load_object
from simulators.render import Light, Mesh, Viewpoint, expose, render
from simulators.render.mesh import Singles
from simulators.scenes.backgrounds import background, desk_top
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import Floats, rotation

SIZE = (480, 360)
LENS = Intrinsics(440, 440, 239.5, 179.5, size=SIZE)
WAYS = ("turned", "held", "walked round")
Frame = tuple[Image, Floats]


def simulated(mesh: Mesh, way: str, azimuths: ArrayLike, seed: int = 0) -> Iterator[Frame]:
    """Turned on the spot or held in the air before a fixed camera, with clutter behind; or standing on a desk."""
    rng = np.random.default_rng(seed)
    backdrop, phases, height = background(SIZE, rng), rng.uniform(0, 7, 5), rng.uniform(15, 40)
    side = 2.2 * mesh.diameter  # no corner may pass behind the camera
    desk = Mesh.from_picture(desk_top((400, 400), rng), side, side).moved((0, 0, mesh.base))
    for azimuth in np.asarray(azimuths):
        sway = np.sin(phases + azimuth * np.radians((1.5, 2.3, 3.1, 2.7, 1.9))) * (0.15 if way == "turned" else 1)
        turn = rotation(azimuth, height + (25 if way == "held" else 10) * sway[0], 8 * sway[1])
        viewpoint = Viewpoint(turn, mesh.diameter * ((0, 0, 1.8) + 0.15 * sway[2:]), LENS, SIZE)
        walking = way == "walked round"
        scene = _room(backdrop, turn) if walking else backdrop.copy()
        light = Light(tuple(turn @ (0.3, 0.2, 1)) if walking else (-0.5, -0.7, -1), 0.55, 0.5)
        for each in (desk, mesh) if walking else (mesh,):
            render(each, viewpoint, [light]).lay_over(scene)
        yield expose(np.asarray(cv2.GaussianBlur(scene, (0, 0), 0.7), np.float32), rng, 3.0), turn


def _room(wall: Singles, turn: Floats) -> Singles:
    """Far away, and all round."""
    rays = np.dstack(
        [(np.indices(SIZE[::-1])[::-1].transpose(1, 2, 0) - (LENS.cx, LENS.cy)), np.full(SIZE[::-1], LENS.fx)]
    )
    x, y, z = (rays @ turn).astype(np.float32).transpose(2, 0, 1)
    across, down = (SIZE[0] * 2 / np.pi * angle for angle in (np.arctan2(x, y), np.arctan2(-z, np.hypot(x, y))))
    return np.asarray(cv2.remap(wall, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.float32)


def photographed(folder: Path) -> Iterator[Frame]:
    for name, matrix in json.loads((folder / "true-cameras.json").read_text()).items():
        picture = read_picture(folder / "photos" / name)
        to_rays = np.linalg.inv(np.array(matrix)[:, :3])
        middle = np.array([*picture.shape[1::-1], 2]) / 2
        forward, right = to_rays @ middle, to_rays[:, 0]
        down = np.cross(forward, right)
        axes = np.array([np.cross(down, forward), down, forward])
        # A matrix may describe a mirrored world.
        axes[1] *= np.sign(down @ to_rays[:, 1])
        yield picture, axes / np.linalg.norm(axes, axis=1, keepdims=True)


def errors(frames: Iterable[Frame]) -> tuple[list[float], int]:
    """In degrees, for each frame whose direction is told and not called rough; and how many there are in all."""
    showing, found, count, first = Showing(), [], 0, np.eye(3)
    for count, (picture, truth) in enumerate(frames, 1):  # noqa: B007
        if (shown := showing.see(picture)).state == "following" and not shown.rough:
            found.append(float(np.degrees(np.arccos(min(showing.turns[-1, 2] @ first @ truth[2], 1)))))
        elif len(showing.turns) == 2 and np.array_equal(showing.turns[-1], np.eye(3)):
            first = truth
    return found, count


def report(name: str, frames: Iterable[Frame]) -> None:
    frames, began = list(frames), time.process_time()
    found, count = errors(frames)
    apart = f"median {np.median(found):.0f}°, most {max(found):.0f}°, " if found else ""
    print(
        f"{name}: {len(found)} of {count} followed, {apart}{1000 * (time.process_time() - began) / count:.0f} ms each"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    cv2.setNumThreads(1)
    for number, source in enumerate(parser.parse_args().sources):
        if source.is_dir():
            report(source.name, photographed(source))
            continue
        mesh = load_object(str(source))
        for seed, way in enumerate(WAYS, len(WAYS) * number):
            # By fits and starts, and at times backward: 4° a frame is a turn in 11 s, as the page sends them.
            steps = 4 + 3 * np.sin(np.arange(90) / 3) + np.random.default_rng(seed).normal(0, 1.5, 90)
            report(f"{source}, {way}", simulated(mesh, way, (-1) ** seed * np.cumsum(steps), seed))


if __name__ == "__main__":
    main()
