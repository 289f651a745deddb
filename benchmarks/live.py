"""The live loop's figures on simulated videos: 640x480, ten objects trained and three in view.

usage: python benchmarks/live.py WORK [--videos 4] [--seconds 20] [--long 100000] [--millimetres] [--json]

One object comes late, one is hidden for a second and one leaves. Each video is answered frame by frame, as a file
is, and then played at 30 frames a second, as a camera is. `--long` also plays it to and fro to watch memory (Linux).
"""

import argparse
import itertools
import json
import math
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from acquisition.store import Dataset
from recognition.detection import Detection, Search
from recognition.evaluation.cases import Instance
from recognition.evaluation.scoring import judge
from recognition.model.opened import Model
from recognition.model.training import train
from simulators.objects import Mesh
from simulators.render import DISTANCE_MM, studio_intrinsics
from simulators.scenes import Actor, Scene, video
from viewsphere.live import LiveResult, watch
from viewsphere.simulated_suite import render_views, simulated_objects
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.frame import Frame
from viewsphere_core.geometry import Floats, rotation, separation

RATE = 30
STEP = 18.0
STUDIO = studio_intrinsics((256, 256))
FLIP_DEGREES = 45


def pose_of(found: Detection) -> Floats:
    return rotation(found.azimuth, found.elevation, found.roll)


def film(cast: Sequence[Mesh], seconds: float, seed: int) -> list[Scene]:
    hidden = (0.5 * seconds, 0.5 * seconds + 1)
    actors = [Actor(cast[0], leaves=0.9 * seconds), Actor(cast[1], hidden=hidden), Actor(cast[2], enters=0.1 * seconds)]
    return list(video(actors, round(seconds * RATE), fps=RATE, seed=seed))


def quality(results: Sequence[LiveResult], scenes: Sequence[Scene]) -> dict[str, float]:
    right, errors, ids, flips = 0, [], defaultdict(set), 0
    waits, unseen_since, poses = [0.0], dict[str, int](), dict[int, tuple[int, Floats]]()
    for result in results:
        truths = [Instance(**truth.as_json()) for truth in scenes[result.frame].truth]
        truths = [truth.model_copy(update={"tolerance": 25.0}) for truth in truths]
        verdicts = judge(truths, [track.detection for track in result.tracks], {}, crowded=True)
        found = sum(verdict.classified for verdict in verdicts)
        right += found == len(result.tracks) and all(each.classified or each.truth.optional for each in verdicts)
        errors += [verdict.degrees for verdict in verdicts if verdict.degrees is not None]
        for verdict in verdicts:
            if verdict.classified or verdict.truth.optional:
                unseen_since.pop(verdict.truth.object, None)
            else:
                waits.append((result.frame + 1 - unseen_since.setdefault(verdict.truth.object, result.frame)) / RATE)
        for track in result.tracks:
            ids[track.detection.object].add(track.id)
            pose = pose_of(track.detection)
            frame, before = poses.get(track.id, (result.frame, pose))
            flips += result.frame - frame < RATE / 3 and bool(separation(pose, before) > FLIP_DEGREES)
            poses[track.id] = (result.frame, pose)
    return {
        "right_frames_percent": 100 * right / len(results),
        "appears_within_s": max(waits),
        "median_degrees": float(np.median(errors or [180])),
        "localized_percent": 100 * float(np.mean(np.array(errors or [180]) <= 15)),
        "id_changes": sum(len(each) - 1 for each in ids.values()),
        "flips": flips,
    }


def as_camera(model: Model, search: Search, scenes: Sequence[Scene]) -> dict[str, float]:
    """Frames come on the clock, stamped with their moment, whether or not the last was answered."""
    numbers, start, results, lags = itertools.count(), 0.0, [], []

    def read() -> Frame:
        nonlocal start
        start, number = start or time.time(), next(numbers)
        time.sleep(max(0, start + number / RATE - time.time()))
        return Frame(scenes[min(number, len(scenes) - 1)].image, start + number / RATE)

    with closing(watch(model, read, search)) as answers:
        for result in itertools.takewhile(lambda result: result.frame < len(scenes), answers):
            lags.append(1000 * (time.time() - result.time))
            results.append(result)
    return {
        "camera_median_lag_ms": float(np.median(lags)),
        "camera_p99_lag_ms": float(np.percentile(lags, 99)),
        "camera_answered_percent": 100 * len(results) / len(scenes),
        **{f"camera_{name}": value for name, value in quality(results, scenes).items()},
    }


def jitter(model: Model, search: Search, cast: Sequence[Mesh], seed: int) -> dict[str, float]:
    """The change from frame to frame, as a root mean square, of objects that stand still under sensor noise."""
    scenes = video([Actor(mesh, speed=0) for mesh in cast], 3 * RATE, seed=seed)
    results = list(watch(model, (scene.image for scene in scenes), search))
    pairs = [
        (before.detection, after.detection)
        for first, second in itertools.pairwise(results[RATE:])
        for before, after in itertools.product(first.tracks, second.tracks)
        if before.id == after.id
    ]
    steps = [(math.hypot(a.x - b.x, a.y - b.y), float(separation(pose_of(a), pose_of(b)))) for a, b in pairs]
    pixels, degrees = np.sqrt(np.mean(np.square(steps or [(math.nan, math.nan)]), axis=0)).tolist()
    return {"jitter_pixels": pixels, "jitter_degrees": degrees}


def memory(model: Model, scenes: Sequence[Scene], frames: int) -> dict[str, float]:
    def resident_mb() -> float:
        return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024

    to_and_fro: Iterator[Scene] = itertools.islice(itertools.cycle([*scenes, *reversed(scenes)]), frames)
    results = watch(model, (scene.image for scene in to_and_fro))
    early, late = (resident_mb() for result in results if result.frame in (frames // 10, frames - 1))
    return {"long_run_frames": frames, "memory_growth_mb": late - early}


def measure(model: Model, search: Search, objects: Sequence[Mesh], seconds: float, seed: int) -> dict[str, float]:
    cast = [objects[(3 * seed + place) % len(objects)] for place in range(3)]
    scenes = film(cast, seconds, seed)
    results = list(watch(model, [scene.image for scene in scenes], search))
    times = [result.ms for result in results]
    return {
        "median_ms": float(np.median(times)),
        "p99_ms": float(np.percentile(times, 99)),
        "frames_a_second": 1000 / float(np.mean(times)),
        **quality(results, scenes),
        **jitter(model, search, cast, seed),
        **as_camera(model, search, scenes),
    }


def _combined(name: str) -> Callable[[list[float]], float]:
    """Over the videos: the worst of delays, the sum of mishaps, and the mean of the rest."""
    if "p99" in name or "within" in name:
        return max
    return sum if name.endswith(("flips", "changes")) else statistics.mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--videos", type=int, default=4, help="each has other objects, paths and background")
    parser.add_argument("--method", default="fused")
    parser.add_argument("--long", type=int, metavar="FRAMES")
    parser.add_argument("--millimetres", action="store_true", help="give the camera's intrinsics")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    objects = simulated_objects(10)
    with Dataset.create(options.work / "dataset") as dataset:
        render_views(dataset, objects, STEP)
        for mesh in objects:
            dataset.set_calibration(mesh.name, Calibration(STUDIO, (0, 0, DISTANCE_MM)))
        shutil.rmtree(options.work / "model", ignore_errors=True)  # it may be that of other code
        train(dataset, options.work / "model", method=options.method)
    model = Model.load(options.work / "model", threads=1)
    search = Search(intrinsics=Intrinsics(STUDIO.fx, STUDIO.fy, 319.5, 239.5) if options.millimetres else None)
    runs = [measure(model, search, objects, options.seconds, seed) for seed in range(options.videos)]
    figures = {name: float(_combined(name)([run[name] for run in runs])) for name in runs[0]}
    if options.long:
        figures |= memory(model, film(objects[:3], options.seconds, 0), options.long)
    lines = (f"{name.replace('_', ' '):<32}{value:>10.2f}" for name, value in figures.items())
    print(json.dumps(figures) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
