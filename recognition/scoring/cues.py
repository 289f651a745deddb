"""What speaks for and against an aligned pose: how its contour, edges and colours agree with the query."""

import math

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import Pyramid
from recognition.kernels.records import Stage
from recognition.kernels.sampling import (
    BLOCK_BYTES,
    row_mean,
)
from recognition.kernels.simd import (
    PROBE,
    WIDTH,
    kernel,
    larger,
    load,
    part,
    prefetch,
    smaller,
    splat,
    store,
    total,
    totals,
    vector_rows,
)
from recognition.refinement.contours import align
from recognition.refinement.gauss_newton import Constraints, solver_scratch
from recognition.scoring.agreement import (
    ACROSS,
    AROUND,
    DOWN,
    GOOD,
    HUE_FIT,
    INSIDE,
    MEANS,
    OFF,
    ROWS,
    SEEN_CLEAR,
    SEEN_FAINT,
    SHARED_CLEAR,
    SHARED_FAINT,
    TRAINED,
    TRAINED_CLEAR,
    TRAINED_FAINT,
    WEIGHT,
    fitted_light,
    judge_colours,
    sample_points,
    seek_edges,
)

REGIONS = 3  # all of the object, its best side, and the parts that have its hue
PER_REGION = 3 * MEANS + 4 + 10
GENERAL = 19
CUES = GENERAL + REGIONS * PER_REGION


@kernel
def examine(
    hypotheses: NDArray,
    pyramid: Pyramid,
    objects: NDArray,
    views: NDArray,
    stage: Stage,
    constraints: Constraints,
) -> NDArray:
    """Align each hypothesis in place, and return its cues, shape (N, CUES)."""
    cues = np.empty((len(hypotheses), CUES), np.float32)
    contour, edges, blocks = stage.edges - stage.contour, stage.surface - stage.contour, stage.end - stage.contour
    scratch, rows, probes = solver_scratch(), vector_rows(blocks, ROWS), vector_rows(AROUND * blocks + contour, PROBE)
    for index in range(len(hypotheses)):
        hypothesis, out = hypotheses[index], cues[index]
        coming = views[hypotheses[min(index + 1, len(hypotheses) - 1)]["view"]]["points"]
        for line in range(stage.contour * BLOCK_BYTES, stage.end * BLOCK_BYTES, 64):
            prefetch(coming + line)
        contour_fit, edge_fit = align(hypothesis, pyramid, objects, views, stage, constraints, scratch, probes)
        view = views[hypothesis["view"]]
        sample_points(hypothesis, view, scratch[0], pyramid, stage, rows, probes)
        if stage.contour:  # too dear for the many hypotheses of the first stage
            seek_edges(hypothesis, view, scratch[0], pyramid, stage, rows, probes)
        gain, cast_a, cast_b = light = fitted_light(rows, edges, blocks)
        hypothesis["light"][0], hypothesis["light"][1], hypothesis["light"][2] = light
        judge_colours(rows, contour, blocks, light)
        across, down = _worst_side(rows, blocks)
        hue_a, hue_b = row_mean(rows, edges, blocks, TRAINED + 1), row_mean(rows, edges, blocks, TRAINED + 2)
        vivid, lopsided = math.sqrt(hue_a * hue_a + hue_b * hue_b), math.sqrt(across * across + down * down)
        hypothesis["inside"] = row_mean(rows, 0, blocks, INSIDE)
        general = (
            contour_fit,
            math.log(edge_fit + 0.001),
            min(math.log(hypothesis["radius"] * pyramid.zooms[0, 0] / stage.radius), 0.0),  # too small for the stage
            view["fill"],
            math.log(view["level"] / 100),
            vivid,
            max(math.acos(min(scratch[0][2, 2], 1.0)), 0.3),  # far from any view
            hypothesis["inside"],
            gain,
            abs(gain),
            abs(cast_a),
            abs(cast_b),
            (cast_a * hue_a + cast_b * hue_b) / (vivid + 0.05),  # a change of saturation
            abs(cast_a * hue_b - cast_b * hue_a) / (vivid + 0.05),  # and of hue
            lopsided,
            math.sqrt(cast_a * cast_a + cast_b * cast_b),
            hypothesis["evidence"][0] if stage.contour else 0.0,  # what the coarser stage made of it
            hypothesis["evidence"][1] if stage.contour else 0.0,
            1.0 * view["grey"],  # where all is grey, agreeing in hue says nothing
        )
        for cue, value in enumerate(general):
            out[cue] = value
        for region in range(REGIONS):
            for block in range(blocks):
                row = rows[block]
                weight, hue = load(row[INSIDE], 0), load(row[HUE_FIT], 0)
                if region == 1:
                    toward = (load(row[ACROSS], 0) * across + load(row[DOWN], 0) * down) / (lopsided + 1e-6)
                    weight *= smaller(larger(0.8 - toward * 5, 0.01), 1) * (0.3 + 0.7 * hue)
                elif region == 2:
                    weight *= hue * hue
                store(row[WEIGHT], 0, weight)
            _summarise(rows, contour, edges, blocks, probes, out[GENERAL + region * PER_REGION :])
    return cues


@part
def _worst_side(rows: NDArray, end: int) -> tuple[float, float]:
    """The direction in which agreement falls: what hides an object usually covers one side. Centres the places."""
    usual, middle_x, middle_y = (
        row_mean(rows, 0, end, GOOD),
        row_mean(rows, 0, end, ACROSS),
        row_mean(rows, 0, end, DOWN),
    )
    across = down = splat(0)
    for block in range(end):
        row = rows[block]
        x, y, lack = load(row[ACROSS], 0) - middle_x, load(row[DOWN], 0) - middle_y, usual - load(row[GOOD], 0)
        store(row[ACROSS], 0, x)
        store(row[DOWN], 0, y)
        across, down = across + lack * x, down + lack * y
    return total(across) / (end * WIDTH), total(down) / (end * WIDTH)


@part
def _stretched(shared: float, first: float, second: float) -> float:
    """A correlation, with more room near 1, where the differences between good poses lie."""
    return -math.log(1.03 - min(shared / math.sqrt(max(first * second, 0.0) + 1e-12), 1.0))


@part
def _summarise(rows: NDArray, contour: int, edges: int, end: int, sums: NDArray, out: NDArray) -> None:
    """Fill PER_REGION cues, weighing each point by its WEIGHT row."""
    for group, (first, last) in enumerate(((0, contour), (contour, edges), (edges, end))):
        for field in range(WIDTH):  # the one after the means is their weight
            store(sums, field * WIDTH, splat(0))
        for at in range(first * ROWS * WIDTH, last * ROWS * WIDTH, ROWS * WIDTH):
            weight = load(rows, at + WEIGHT * WIDTH)
            for field in range(0, MEANS * WIDTH, WIDTH):
                store(sums, field, load(sums, field) + load(rows, at + field) * weight)
            store(sums, MEANS * WIDTH, load(sums, MEANS * WIDTH) + weight)
        share, means = 1 / total(load(sums, MEANS * WIDTH)), out[group * MEANS :]
        store(means, 0, totals(sums, 0) * share)
    for group in range(1, 3):
        at, means = 3 * MEANS + 2 * group - 2, out[group * MEANS :]
        out[at] = _stretched(means[SHARED_FAINT], means[SEEN_FAINT] + 0.02, means[TRAINED_FAINT] + 0.02)
        out[at + 1] = _stretched(means[SHARED_CLEAR], means[SEEN_CLEAR] + 0.004, means[TRAINED_CLEAR] + 0.004)

    for kind, (first, last) in enumerate(((0, 1), (1, 3))):  # brightness, then both hue channels together
        trained_spread = off_spread = together = 0.0
        for channel in range(first, last):
            t = o = tt = oo = to = splat(0)
            for block in range(edges, end):
                weight = load(rows[block, WEIGHT], 0) * share
                trained, off = load(rows[block, TRAINED + channel], 0), load(rows[block, OFF + channel], 0)
                t, o = t + weight * trained, o + weight * off
                tt, oo, to = tt + weight * trained * trained, oo + weight * off * off, to + weight * trained * off
            trained_spread += total(tt) - total(t) ** 2
            off_spread += total(oo) - total(o) ** 2
            together += total(to) - total(t) * total(o)
        seen_spread, at = trained_spread + 2 * together + off_spread, 3 * MEANS + 4 + 5 * kind
        out[at] = _stretched(trained_spread + together, trained_spread + 1e-4, seen_spread + 1e-4)
        out[at + 1], out[at + 2] = math.log(trained_spread + 3e-4), math.log(seen_spread + 3e-4)
        out[at + 3] = math.log(off_spread + 3e-4)
        out[at + 4] = (trained_spread + together + 1e-3) / (trained_spread + 1e-3)
