"""Objects captured on the simulated rig lying in two ways, and then shown turned any way, in clutter."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from acquisition.store import Dataset
from recognition.errors import NoPoses
from recognition.model.opened import Model
from recognition.model.training import train
from simulators.objects import BUILT_IN, load_object
from simulators.render import Mesh, expose
from simulators.scenes import background
from simulators.scenes.stage import Placement, Stage, room_light
from viewsphere.capture import acquire
from viewsphere.rigs import SimulatedRig
from viewsphere_core.geometry import from_rotation_vectors, rotation, separation

SIZE = (320, 320)
RIGHT_DEG = 5.0
SAME_LEVELS, SAME_BUT_FOR = 16, 4  # two pictures are the same if at most so many pixels differ by more levels


def capture(mesh: Mesh, tipped: float, path: Path, rng: np.random.Generator, *, calibrated: bool) -> float:
    """Returns the degrees by which the second placement was registered wrongly."""
    heading = rng.uniform(0, 2 * np.pi)
    tip, taken = tipped * np.array([np.cos(heading), np.sin(heading), 0]), {}
    with SimulatedRig() as simulated, Dataset.create(path) as dataset:
        rig = simulated.open() if calibrated else replace(simulated.open(), calibration=None)
        simulated.world.place(mesh)
        acquire(rig, dataset, object="thing")
        simulated.world.place(mesh.moved(turn=tip), shift_mm=(6, -4))
        acquire(rig, dataset, object="thing", another_side=True, on_view=lambda view: taken.update({view.file: view}))
        joined = dataset.views("thing")[-1]
    assert joined.pose
    truth = rotation(taken[joined.file].azimuth, taken[joined.file].elevation) @ from_rotation_vectors(np.radians(tip))
    return float(separation(joined.pose.turn, truth))


def query_errors(mesh: Mesh, model: Model, rng: np.random.Generator) -> tuple[float, float]:
    """Degrees from the true pose; and from the nearest pose that gives the very same picture, which none could tell."""
    angles = rng.uniform(0, 360), np.degrees(np.arcsin(rng.uniform(-1, 1))), rng.uniform(-180, 180)
    stage = Stage(background(SIZE, rng), 256)
    x, y = rng.uniform(130, 190, 2)
    place = Placement(angles[0], angles[1], x, y, angles[2], rng.uniform(0.7, 1.0))
    lights = [room_light(rng, 0.15, 0.05)]
    stage.add(mesh, place, lights)
    if not (found := model.recognize(expose(stage.picture, rng, 2.5, 0.5))):
        return np.inf, np.inf
    azimuths = angles[0] + np.arange(0, 360, 90)
    errors = separation(rotation(found[0].azimuth, found[0].elevation, found[0].roll), rotation(azimuths, *angles[1:]))
    true, twin = (Stage(np.zeros((*SIZE, 3), np.float32), 256) for _ in range(2))
    true.add(mesh, place, lights)
    twin.add(mesh, replace(place, azimuth=azimuths[errors.argmin()]), lights)
    same = np.count_nonzero(abs(true.picture - twin.picture).max(axis=2) > SAME_LEVELS) <= SAME_BUT_FOR
    return float(errors[0]), float(errors.min() if same else errors[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", nargs="*", default=[name for name in BUILT_IN if name not in ("brick", "vase")])
    parser.add_argument("--tipped", type=float, default=180, help="degrees by which it is turned over")
    parser.add_argument("--queries", type=int, default=40)
    parser.add_argument("--uncalibrated", action="store_true")
    options, errors = parser.parse_args(), []
    for seed, name in enumerate(options.objects):
        mesh, rng = load_object(name), np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as scratch:
            dataset, model = Path(scratch, "dataset"), Path(scratch, "model")
            try:
                off = capture(mesh, options.tipped, dataset, rng, calibrated=not options.uncalibrated)
                said = f"registered within {off:.2f}°"
            except NoPoses as refusal:
                said = f"refused ({str(refusal)[:45]}...)"
                with Dataset.open(dataset) as opened:
                    opened.remove_object("thing (placement 2)")
            train(dataset, model)
            opened_model = Model.load(model)
            own = [query_errors(mesh, opened_model, rng) for _ in range(options.queries)]
        errors += own
        print(f"{name}: {said}; {_shares(own)}", flush=True)
    print(f"Of {len(errors)}: {_shares(errors)}; median {np.median(errors, axis=0)[0]:.1f}°")


def _shares(errors: list[tuple[float, float]]) -> str:
    true, same = np.less(errors, RIGHT_DEG).mean(axis=0)
    return f"{true:.1%} within {RIGHT_DEG:g}° of the true pose, {same:.1%} of one with the same picture"


if __name__ == "__main__":
    main()
