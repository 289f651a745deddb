"""One damped Gauss-Newton step on a pose, from points that each say how far to move along a direction.

Weights are Cauchy's, found by reweighting twice. Lengths are pixels at the resolution where the object's radius is
`radius`. Contour alignment and flow alignment differ only in how they find the offsets.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.projection import Pinhole, Triple, usual_inverse_depth
from recognition.kernels.records import MAX_INVERSE_DEPTH, Record
from recognition.kernels.simd import (
    WIDTH,
    Vector,
    inlined,
    kernel,
    load,
    pair_sums,
    part,
    splat,
    store,
    vector_rows,
)

UNKNOWNS = 7  # three turns, x, y, log size and inverse depth
OFFSET, QUALITY, WEIGHT = UNKNOWNS, UNKNOWNS + 1, UNKNOWNS + 2  # the rows after the Jacobian, for each block
MAX_BLOCKS, BLOCK = 32, (WEIGHT + 1) * WIDTH
STIFF = 3e4  # the weight that holds a pose to a limit
DAMPING = (1.2, 1.2, 8.0, 1.0, 1.0, 7.0)  # for each pixel of radius
MAX_STEP = 0.4


class Constraints(NamedTuple):
    upright: bool  # as the rig sees it: no roll, the trained elevations and perspective
    camera: Pinhole


@kernel
def solver_scratch() -> tuple:
    """The turn from the view, the blocks' rows, the normal equations, and the step."""
    rows = vector_rows(MAX_BLOCKS + 1, WEIGHT + 1)
    return np.zeros((3, 3)), rows, np.zeros((UNKNOWNS, UNKNOWNS + 1)), np.zeros(UNKNOWNS)


@inlined
def set_jacobian(
    row: NDArray, point: Triple, centre: tuple, along_x: Vector, along_y: Vector, radius: float, inverse_depth: float
) -> None:
    """How far each unknown moves a block's points along a direction, for turns about `centre`."""
    shrink, lean = 1 / radius, inverse_depth * radius
    x, y, z = (point[0] - centre[0]) * shrink, (point[1] - centre[1]) * shrink, (point[2] - centre[2]) * shrink
    outward = along_x * x + along_y * y
    store(row[0], 0, 0 - along_y * z - outward * lean * y)
    store(row[1], 0, along_x * z + outward * lean * x)
    store(row[2], 0, along_y * x - along_x * y)
    store(row[3], 0, along_x)
    store(row[4], 0, along_y)
    store(row[5], 0, outward)
    store(row[6], 0, 0 - outward * z * radius)


@part
def solve_step(
    hypothesis: Record, known: Record, blocks: int, radius: int, reach: float, constraints: Constraints, scratch: tuple
) -> None:
    """Find the step for offsets of up to about `reach` pixels."""
    _, rows, system, step = scratch
    step[:] = 0
    for tolerance in (2.5 * reach, 0.25 * reach + 0.3):
        weigh(rows, blocks, step, tolerance)
        _normal_equations(rows, blocks, system)
        _add_priors(hypothesis, known, radius, constraints, system)
        _solve(system, step)


@part
def weigh(rows: NDArray, blocks: int, step: NDArray, tolerance: float) -> None:
    """Points that `step` would leave far from their edge found the wrong one, and count less."""
    for block in range(blocks):
        miss = load(rows[block, OFFSET], 0)
        for unknown in range(UNKNOWNS):
            miss -= load(rows[block, unknown], 0) * step[unknown]
        store(rows[block, WEIGHT], 0, load(rows[block, QUALITY], 0) / (1 + miss * miss * (1 / tolerance**2)))


@part
def _normal_equations(rows: NDArray, blocks: int, system: NDArray) -> None:
    """The matrix, with the right side as its last column. The block after all points is scratch."""
    sums = MAX_BLOCKS * BLOCK
    for i in range(UNKNOWNS):
        a = b = c = d = e = f = g = h = splat(0)
        for at in range(0, blocks * BLOCK, BLOCK):
            weighted = load(rows, at + i * WIDTH) * load(rows, at + WEIGHT * WIDTH)
            a, b = a + weighted * load(rows, at), b + weighted * load(rows, at + WIDTH)
            c, d = c + weighted * load(rows, at + 2 * WIDTH), d + weighted * load(rows, at + 3 * WIDTH)
            e, f = e + weighted * load(rows, at + 4 * WIDTH), f + weighted * load(rows, at + 5 * WIDTH)
            g, h = g + weighted * load(rows, at + 6 * WIDTH), h + weighted * load(rows, at + 7 * WIDTH)
        halves = pair_sums(pair_sums(pair_sums(a, b), pair_sums(c, d)), pair_sums(pair_sums(e, f), pair_sums(g, h)))
        store(rows, sums + i * WIDTH, pair_sums(halves, halves))
    for i in range(UNKNOWNS):
        for j in range(UNKNOWNS + 1):
            system[i, j] = rows[MAX_BLOCKS, i, j]


@part
def _add_priors(hypothesis: Record, known: Record, radius: int, constraints: Constraints, system: NDArray) -> None:
    for unknown, damping in enumerate(DAMPING):
        system[unknown, unknown] += damping * radius
    # Perspective shows only in fine detail, and stays near the training camera's unless that says otherwise.
    fixed = constraints.upright or constraints.camera.fx > 0 or radius < 28
    system[6, 6] += 1e9 if fixed else 400
    system[6, UNKNOWNS] += (
        0 if fixed else 400 * (usual_inverse_depth(known, hypothesis["zoom"]) - hypothesis["inverse_depth"])
    )
    rotation = hypothesis["rotation"]
    x, y, z = rotation[0, 2], rotation[1, 2], rotation[2, 2]  # the object's up, in camera axes
    if constraints.upright:
        _hold(system, 1, 2, z, -y, -x)
        beyond = z - min(max(z, -known["highest"]), -known["lowest"])
        if beyond != 0 or known["highest"] - known["lowest"] < 0.02:
            _hold(system, 0, 1, y, -x, -beyond)
        system[5, 5] += 10 * radius
        system[5, UNKNOWNS] -= 10 * radius * math.log(hypothesis["zoom"] / known["unit"])


@part
def _hold(system: NDArray, i: int, j: int, slope_i: float, slope_j: float, change: float) -> None:
    system[i, i] += STIFF * slope_i * slope_i
    system[i, j] += STIFF * slope_i * slope_j
    system[j, j] += STIFF * slope_j * slope_j
    system[i, UNKNOWNS] += STIFF * slope_i * change
    system[j, UNKNOWNS] += STIFF * slope_j * change


@part
def _solve(system: NDArray, step: NDArray) -> None:
    """Gaussian elimination on the upper triangle of a positive definite system."""
    for i in range(UNKNOWNS):
        system[i, i] = 1 / system[i, i]
        for j in range(i + 1, UNKNOWNS):
            share = system[i, j] * system[i, i]
            for k in range(j, UNKNOWNS + 1):
                system[j, k] -= share * system[i, k]
    for i in range(UNKNOWNS - 1, -1, -1):
        rest = system[i, UNKNOWNS]
        for j in range(i + 1, UNKNOWNS):
            rest -= system[i, j] * step[j]
        step[i] = min(max(rest * system[i, i], -MAX_STEP), MAX_STEP)


@part
def move(hypothesis: Record, centre: tuple, step: NDArray) -> None:
    """Turn and scale about the object's centre, which need not be the pivot."""
    before = hypothesis["zoom"] / (1 + hypothesis["inverse_depth"] * centre[2])
    rotation = hypothesis["rotation"]
    for column in range(3):
        rotation[0, column], rotation[1, column], rotation[2, column] = _rotated(
            step, rotation[0, column], rotation[1, column], rotation[2, column]
        )
    x, y, z = _rotated(step, centre[0], centre[1], centre[2])
    after = before * math.exp(step[5])
    hypothesis["inverse_depth"] = min(max(hypothesis["inverse_depth"] + step[6], 0.0), MAX_INVERSE_DEPTH)
    hypothesis["zoom"] = after * (1 + hypothesis["inverse_depth"] * z)
    hypothesis["x"] += before * centre[0] - after * x + step[3] * hypothesis["radius"]
    hypothesis["y"] += before * centre[1] - after * y + step[4] * hypothesis["radius"]


@part
def _rotated(step: NDArray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Cayley's form: an exact rotation that agrees with the small turns `step[:3]` to first order."""
    a, b, c = step[0] / 2, step[1] / 2, step[2] / 2
    u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
    gain = 2 / (1 + a * a + b * b + c * c)
    return x + gain * (u + b * w - c * v), y + gain * (v + c * u - a * w), z + gain * (w + a * v - b * u)
