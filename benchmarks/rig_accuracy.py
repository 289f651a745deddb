"""How closely `rig calibrate`, `rig check` and a capture's own checks find a simulated rig's truth."""

import math
import re
import tempfile

import numpy as np

from acquisition.calibration import calibrate
from acquisition.capture.errors import CaptureError
from acquisition.charuco import CharucoBoard
from acquisition.check import check_rig
from acquisition.store import Dataset
from simulators.objects import BUILT_IN
from simulators.render import Mesh
from viewsphere.capture import acquire
from viewsphere.rigs import SimulatedRig

SEEDS, RINGS_EACH = 5, 3
GEAR_RATIO = 1.02
ARM_RATIO = 30 / 55
MISTAKES = {"none": 0, "not turned": -1, "a mark too far": 1, "half a mark": 0.5, "misread": 6.5}  # in marks


def calibration_errors(rig_file: str, size: tuple[int, int], seed: int) -> list[float]:
    random, board = np.random.default_rng(seed), CharucoBoard()
    with SimulatedRig(rig_file, size=size, seed=seed, pivot_offset_mm=(random.uniform(-10, 10), 0)) as simulated:
        sheet = Mesh.from_picture(board.picture(), board.side_mm, board.side_mm)
        simulated.world.lay(sheet, turn=random.uniform(0, 360), shift_mm=(random.uniform(-10, 10), 0))
        measured, truth = calibrate(simulated.open(), board), simulated.world.calibration
    return [
        100 * abs(measured.calibration.intrinsics.fx / truth.intrinsics.fx - 1),
        float(np.linalg.norm(np.subtract(measured.calibration.pivot_mm, truth.pivot_mm))),
        max(abs(found - true) for true, found in measured.elevations.items()),
    ]


def advised_ratio(name: str) -> float | None:
    with SimulatedRig(object=name, faults={"gear_ratio": GEAR_RATIO}) as simulated:
        said = " ".join(finding.message for finding in check_rig(simulated.open(), simulated.loaded.file))
    advice = re.search(r"table\.units_per_turn: (-?\d+\.?\d*)", said)
    return 360 / float(advice[1]) if advice else None


def arm_ratio_is_caught(name: str) -> bool:
    with SimulatedRig(object=name, faults={"arm_ratio": ARM_RATIO}) as simulated, tempfile.TemporaryDirectory() as tmp:
        try:
            acquire(simulated.open(), tmp, object=name, illuminations=["left"], backdrops=False)
        except CaptureError:
            return True
    return False


def by_hand(name: str, mistake: float, seed: int, step: int) -> tuple[bool, int]:
    """Whether a ring ends with true labels though one angle was set wrongly, and the questions that it took."""
    random, asked = np.random.default_rng(seed), list[float]()
    spoiled = random.integers(360 // step)
    with SimulatedRig("webcam", object=name) as simulated, tempfile.TemporaryDirectory() as tmp:

        def set_angle(part: str, degrees: float) -> None:
            simulated.world.azimuth = degrees + random.uniform(-1.5, 1.5) + mistake * (len(asked) == spoiled)
            asked.append(degrees)

        simulated.hardware.operator.set_angle = set_angle  # type: ignore[method-assign]
        try:
            acquire(simulated.open(), tmp, object=name, step=step, backdrops=False)
        except CaptureError as error:
            print(f"  {name}, {mistake}°: {error}")
            return False, len(asked)
        with Dataset.open(tmp) as dataset:
            errors = [float(view.settings["true_azimuth"]) - view.azimuth for view in dataset.views(name)]
    return max(abs(math.remainder(error, 360)) for error in errors) < 2, len(asked)


def labels() -> None:
    names = [name for name in BUILT_IN if name != "vase"]  # a round object has no azimuth to get wrong
    missed = [name for name in names if not arm_ratio_is_caught(name)]
    print(f"Of {len(names)} objects, captured though the arm moves {ARM_RATIO:.2f} times as far as asked: {missed}")
    for step in (20, 60):
        print(f"A ring by hand in steps of {step}°, each set to within 1.5°, and one mistake:")
        for number, (label, marks) in enumerate(MISTAKES.items()):
            trials = enumerate(names * RINGS_EACH, 100 * number)
            right, questions = np.transpose([by_hand(name, marks * step, seed, step) for seed, name in trials])
            print(f"  {label}: {right.sum()} of {len(right)} right, after {questions.mean():.1f} questions")


def main() -> None:
    print(f"Calibration, the worst of {SEEDS} placements of the board:")
    for label, rig_file in (("with an arm", "grbl"), ("fixed camera", "webcam")):
        for size in ((640, 480), (1280, 960)):
            focal, pivot, elevation = np.max([calibration_errors(rig_file, size, seed) for seed in range(SEEDS)], 0)
            print(f"  {label}, {size}: focal length {focal:.2f}%, pivot {pivot:.1f} mm, elevation {elevation:.2f}°")
    print(f"Degrees a turn left over after the check's advice, on a table that turns {GEAR_RATIO} times too far:")
    for name in BUILT_IN:
        ratio = advised_ratio(name)
        print(f"  {name}: " + (f"{360 * abs(GEAR_RATIO / ratio - 1):.2f}" if ratio else "no advice"))
    labels()


if __name__ == "__main__":
    main()
