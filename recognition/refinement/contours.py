"""Continuous refinement of a pose: each contour and edge point looks along its normal for its edge in the query."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import Pyramid
from recognition.kernels.records import MAX_INVERSE_DEPTH, Stage
from recognition.kernels.sampling import (
    Record,
    appearance,
    between,
    colour_at,
    contrast,
    dot,
    face_nearest_view,
    level_for,
    place,
    row_mean,
    turned,
)
from recognition.kernels.simd import (
    WIDTH,
    Vector,
    if_above,
    inlined,
    kernel,
    larger,
    load,
    part,
    root,
    smaller,
    splat,
    store,
    total,
)

UNKNOWNS = 7  # three turns, x, y, size and perspective
OFFSET, QUALITY, WEIGHT = UNKNOWNS, UNKNOWNS + 1, UNKNOWNS + 2  # the rows after the derivatives, for each block
MAX_BLOCKS = 16
CONTOUR_CONTRAST, EDGE_CONTRAST = 0.24, 0.16  # at which a contour and an inner edge count about half
STIFF = 3e4  # the weight that holds a pose to a limit


class Effort(NamedTuple):
    rounds: int
    reach: int  # how far the first round looks, in the stage's pixels
    upright: bool  # as the rig sees it: no roll, the trained elevations and perspective
    focal: float  # the camera's in query pixels, or 0 if perspective must be guessed


@inlined
def nearest_edge(
    pixels: NDArray, level: tuple, placed: tuple, trained_look: tuple, light: NDArray, on_contour: bool, reach: int
) -> tuple[Vector, Vector]:
    """For each point, the offset along its normal of the most likely edge, and how like its own that edge is."""
    _, x, y, normal_x, normal_y = placed
    step_x, step_y = normal_x * level[5], normal_y * level[5]
    colour, gradient = trained_look
    trained = dot(gradient, gradient)
    unit = 1 / root(trained + 1e-6)
    offset, quality, best, all_ranks = splat(0), splat(0), splat(0), splat(1e-6)
    earlier, last, last_quality = splat(0), splat(0), splat(0)
    behind = here = colour
    for step in range(-reach - 2, reach + 3):
        ahead = colour_at(pixels, level, x + step_x * step, y + step_y * step)
        if step >= -reach:
            seen = contrast(ahead, behind)
            if on_contour:  # shading and shadows change brightness, so a change of hue counts more
                energy = seen[0] * seen[0] + 3 * (seen[1] * seen[1] + seen[2] * seen[2])
                strength, alike = root(energy + 1e-9), 1.2 * energy / (energy + CONTOUR_CONTRAST**2)
                off = contrast(behind, colour)
            else:
                shared = dot(seen, gradient)
                strength, alike = shared * unit, larger(2 * shared / (dot(seen, seen) + trained + EDGE_CONTRAST**2), 0)
                off = contrast(between(ahead, behind), colour)
                alike *= alike
            bright, a, b = off[0] - 0.85 * light[0], off[1] - 0.85 * light[1], off[2] - 0.85 * light[2]
            alike /= 1 + 3.5 * bright * bright + 50 * (a * a + b * b)
            if step >= 2 - reach:  # `last` now has both neighbours
                at = step - 2
                rank = if_above(
                    last, larger(earlier, strength), last_quality / (1 + 0.5 * at * at / (reach * reach)), 0
                )
                peak = at + 0.5 * (strength - earlier) / larger(2 * last - earlier - strength, 1e-6)
                offset, quality = if_above(rank, best, peak, offset), if_above(rank, best, last_quality, quality)
                best, all_ranks = larger(rank, best), all_ranks + rank
            earlier, last, last_quality = last, strength, alike
        behind, here = here, ahead
    inside = smaller(smaller(x, level[1] - 1 - x), smaller(y, level[2] - 1 - y))
    alone = best / (2 * all_ranks - best)  # among many edges, the best is seldom the right one
    return offset, if_above(inside, 0, quality * alone, 0)


@part
def align(
    hypothesis: Record, pyramid: Pyramid, objects: NDArray, views: NDArray, stage: Stage, effort: Effort, scratch: tuple
) -> tuple[float, float]:
    """Move a hypothesis onto the query; returns how well its contour and its inner edges then lie on the query's."""
    turn, rows, system, step = scratch
    blocks, contour_blocks = stage.surface - stage.contour, stage.edges - stage.contour
    contour_fit = edge_fit = 0.0
    for number in range(effort.rounds):
        if effort.focal:
            hypothesis["inverse_depth"] = min(hypothesis["zoom"] / effort.focal, MAX_INVERSE_DEPTH)
        face_nearest_view(hypothesis, objects, views, turn)
        view = views[hypothesis["view"]]
        points, level = view["points"], level_for(pyramid, hypothesis["radius"] / stage.radius)
        centre = turned(turn, view["centre"][0], view["centre"][1], view["centre"][2])
        reach, lean = max(effort.reach - number, 1 if number else 2), hypothesis["inverse_depth"] * view["radius"]
        for block in range(blocks):
            placed = place(hypothesis, turn, level, points, stage.contour + block)
            offset, quality = nearest_edge(
                pyramid.pixels,
                level,
                placed,
                appearance(points, stage.contour + block),
                hypothesis["light"],
                block < contour_blocks,
                reach,
            )
            point, normal_x, normal_y = placed[0], placed[3] * stage.radius, placed[4] * stage.radius
            shrink = 1 / view["radius"]
            x, y, z = (point[0] - centre[0]) * shrink, (point[1] - centre[1]) * shrink, (point[2] - centre[2]) * shrink
            outward = normal_x * x + normal_y * y
            row = rows[block]
            store(row[0], 0, 0 - normal_y * z - outward * lean * y)
            store(row[1], 0, normal_x * z + outward * lean * x)
            store(row[2], 0, normal_y * x - normal_x * y)
            store(row[3], 0, normal_x)
            store(row[4], 0, normal_y)
            store(row[5], 0, outward)
            store(row[6], 0, 0 - outward * z * view["radius"])
            store(row[OFFSET], 0, offset)
            store(row[QUALITY], 0, quality)

        for unknown in range(UNKNOWNS):
            step[unknown] = 0
        for tolerance in (2.5 * reach, 0.25 * reach + 0.3):
            _weigh(rows, blocks, step, tolerance)
            _normal_equations(rows, blocks, system)
            _add_priors(hypothesis, objects[hypothesis["object"]], stage, effort, system)
            _solve(system, step)
        _move(hypothesis, centre, step)
        shift = max(abs(step[2]), abs(step[3]), abs(step[4]), abs(step[5]), abs(step[0]) / 2, abs(step[1]) / 2)
        settled = reach <= 2 and shift * stage.radius < 0.15
        if settled or number == effort.rounds - 1:
            _weigh(rows, blocks, step, 0.5)
            contour_fit = row_mean(rows, 0, contour_blocks, WEIGHT)
            edge_fit = row_mean(rows, contour_blocks, blocks, WEIGHT)
            break
    face_nearest_view(hypothesis, objects, views, turn)
    return contour_fit, edge_fit


@kernel
def alignment_scratch() -> tuple:
    rows = np.zeros((MAX_BLOCKS, WEIGHT + 1, WIDTH), np.float32)
    return np.zeros((3, 3)), rows, np.zeros((UNKNOWNS, UNKNOWNS + 1)), np.zeros(UNKNOWNS)


@part
def _weigh(rows: NDArray, blocks: int, step: NDArray, tolerance: float) -> None:
    """Points that `step` would leave far from their edge found the wrong one, and count less."""
    for block in range(blocks):
        miss = load(rows[block, OFFSET], 0)
        for unknown in range(UNKNOWNS):
            miss -= load(rows[block, unknown], 0) * step[unknown]
        store(rows[block, WEIGHT], 0, load(rows[block, QUALITY], 0) / (1 + miss * miss * (1 / tolerance**2)))


@part
def _normal_equations(rows: NDArray, blocks: int, system: NDArray) -> None:
    for i in range(UNKNOWNS):
        for j in range(i, UNKNOWNS + 1):
            products = splat(0)
            for block in range(blocks):
                at = block * (WEIGHT + 1) * WIDTH
                products += load(rows, at + i * WIDTH) * load(rows, at + j * WIDTH) * load(rows, at + WEIGHT * WIDTH)
            system[i, j] = total(products)


@part
def _add_priors(hypothesis: Record, known: Record, stage: Stage, effort: Effort, system: NDArray) -> None:
    for unknown, damping in enumerate((1.2, 1.2, 8.0, 1.0, 1.0, 7.0)):
        system[unknown, unknown] += damping * stage.radius
    # Perspective shows only in fine detail, and stays near the training camera's unless that says otherwise.
    fixed = effort.upright or effort.focal > 0 or stage.radius < 20
    system[6, 6] += 1e9 if fixed else 400
    system[6, UNKNOWNS] += 0 if fixed else 400 * (known["inverse_depth"] - hypothesis["inverse_depth"])
    rotation = hypothesis["rotation"]
    x, y, z = rotation[0, 2], rotation[1, 2], rotation[2, 2]  # the object's up, in camera axes
    if effort.upright:
        _hold(system, 1, 2, z, -y, -x)
        beyond = z - min(max(z, -known["highest"]), -known["lowest"])
        if beyond != 0 or known["highest"] - known["lowest"] < 0.02:
            _hold(system, 0, 1, y, -x, -beyond)
        system[5, 5] += 10 * stage.radius
        system[5, UNKNOWNS] -= 10 * stage.radius * math.log(hypothesis["zoom"] / known["unit"])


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
        for j in range(i + 1, UNKNOWNS):
            share = system[i, j] / system[i, i]
            for k in range(j, UNKNOWNS + 1):
                system[j, k] -= share * system[i, k]
    for i in range(UNKNOWNS - 1, -1, -1):
        rest = system[i, UNKNOWNS]
        for j in range(i + 1, UNKNOWNS):
            rest -= system[i, j] * step[j]
        step[i] = min(max(rest / system[i, i], -0.3), 0.3)


@part
def _move(hypothesis: Record, centre: tuple, step: NDArray) -> None:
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
