"""How closely `rig calibrate` and `rig check` find a simulated rig's truth."""

import re

import numpy as np

from acquisition.calibration import calibrate
from acquisition.charuco import CharucoBoard
from acquisition.check import check_rig
from simulators.objects import BUILT_IN
from simulators.render import Mesh
from viewsphere.rigs import SimulatedRig

SEEDS = 5
GEAR_RATIO = 1.02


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


if __name__ == "__main__":
    main()
