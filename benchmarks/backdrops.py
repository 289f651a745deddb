"""Teach before each of the simulator's backdrops, with no picture of the empty table, and recognise among strangers.

usage: python benchmarks/backdrops.py [--backdrops plain room ...] [--objects mug duck ...] [--queries 20]

Found: the best detection is of the right object and within 15 degrees. A refused object counts as never found.
Overlap is with the true masks; offset is how far outside the true outline the found one lies.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import viewsphere
from recognition.outlines.plain import plain_area
from simulators.objects import load_object
from simulators.scenes import make_scenes
from simulators.settings import WorldSettings
from simulators.world import World
from viewsphere_core.geometry import rotation, separation

BACKDROPS: dict[str, dict[str, Any]] = {
    "plain": {"table": False},
    "cloth": {"backdrop": "cloth", "table": False},
    "desk": {"backdrop": "desk", "table": False},
    "room": {"backdrop": "room"},
    "turntable": {"backdrop": 200, "table": "wood"},
    "shadows": {"backdrop": 190, "table": False, "shadow": "hard"},
    "hand": {"backdrop": "desk", "hand": True},
}
OBJECTS = ("mug", "cereal", "can", "bottle", "duck", "drill", "teapot", "camera", "hammer", "rocket")
POSES = [(azimuth + shift, elevation) for elevation, shift in ((15, 0), (45, 15)) for azimuth in range(0, 360, 30)]


def teach(world: World, name: str, folder: Path) -> tuple[list[float], list[float]]:
    """Each kept view's overlap and offset."""
    with viewsphere.Dataset.create(folder / "dataset") as dataset:
        truths = []
        for world.azimuth, world.elevation in POSES:
            dataset.add_view(name, world.picture(), azimuth=world.azimuth, elevation=world.elevation)
            truths.append(world.coverage() > 0.5)
        viewsphere.train(dataset, folder / "model")
        model, overlaps, offsets = viewsphere.Model.load(folder / "model"), [], []
        for view, truth in zip(dataset.views(name), truths, strict=True):
            if model.trained_on(view.digest):
                stored = dataset.read_mask(view)
                mask = (plain_area(dataset.read(view)) if stored is None else stored) > 0
                outlines = cv2.findContours(truth.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
                overlaps.append((mask & truth).sum() / (mask | truth).sum())
                offsets.append((mask.sum() - truth.sum()) / sum(cv2.arcLength(each, True) for each in outlines))
    return overlaps, offsets


def count_found(model: viewsphere.Model, name: str, queries: int) -> int:
    found = 0
    for scene in make_scenes("strong", [load_object(name)], queries, elevations=(10, 50)):
        for best in model.recognize(scene.image)[:1]:
            truth = scene.truth[0]
            turns = [rotation(each.azimuth, each.elevation, each.roll) for each in (best, truth)]
            found += bool(separation(*turns) < 15 and np.hypot(best.x - truth.x, best.y - truth.y) < 20)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backdrops", nargs="+", choices=BACKDROPS, default=list(BACKDROPS))
    parser.add_argument("--objects", nargs="+", default=OBJECTS)
    parser.add_argument("--queries", type=int, default=20, help="of each object")
    options = parser.parse_args()
    print("| Backdrop | Found % | Median overlap | Offset px | Views left out | Core-s an object | Found, by object |")
    print("|---|---|---|---|---|---|---|")
    for backdrop in options.backdrops:
        found, overlaps, offsets, seconds = dict.fromkeys(options.objects, 0), list[float](), list[float](), 0.0
        for name in options.objects:
            seed = sum(name.encode())
            with tempfile.TemporaryDirectory() as scratch:
                world, began = World(WorldSettings(object=name, seed=seed, **BACKDROPS[backdrop])), time.process_time()
                try:
                    own = teach(world, name, Path(scratch))
                except viewsphere.ViewsphereError as refusal:
                    print(refusal, file=sys.stderr)
                    continue
                seconds += time.process_time() - began
                overlaps, offsets = overlaps + own[0], offsets + own[1]
                found[name] = count_found(viewsphere.Model.load(Path(scratch, "model")), name, options.queries)
        print(
            f"| {backdrop} | {100 * np.mean(list(found.values())) / options.queries:.1f} | {np.median(overlaps):.3f} "
            f"| {np.median(offsets):+.2f} | {len(found) * len(POSES) - len(overlaps)} | {seconds / len(found):.1f} "
            f"| {' '.join(map(str, found.values()))} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
