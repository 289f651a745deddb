"""What speaks for and against an aligned pose: how its contour, edges and colours agree with the query."""

import math

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import Pyramid
from recognition.kernels.records import Record, Stage
from recognition.kernels.sampling import (
    Colour,
    aim_at,
    appearance,
    between,
    colour_in,
    contrast,
    dot,
    level_for,
    margin,
    place,
    read_colours,
    row_mean,
)
from recognition.kernels.simd import (
    PROBE,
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
    vector_rows,
)
from recognition.refinement.contours import EDGE_CONTRAST, MAX_REACH, align, nearest_edge, read_profile
from recognition.refinement.gauss_newton import Constraints, solver_scratch

FAINT, CLEAR = 0.035, 0.14  # two contrasts at which a gradient counts half
AROUND = 4  # probes round each point

# The rows kept for each block of points. The first MEANS are averaged into cues as they are.
FIT, HUE_FIT, ALIGNED_FAINT, ALIGNED_CLEAR, SEEN_FAINT, SEEN_CLEAR = range(6)
SHARED_FAINT, TRAINED_FAINT, SHARED_CLEAR, TRAINED_CLEAR, UNEXPLAINED, ALIKE = range(6, 12)  # inside the contour
SHARP, BACKED, HUE_STEP, HIDDEN, EXCUSED, BLEEDS = range(6, 12)  # on the contour
ON_EDGE, CLOSE, DISPLACED = range(12, 15)  # where the like edge lies: one that is there but elsewhere is not hidden
MEANS = 15
# Three rows each: the query against the view, the view against grey, and what lies beyond the contour against the view.
OFF, TRAINED, OUTSIDE = 15, 18, 21
ACROSS, DOWN, INSIDE, WEIGHT, GOOD, ROWS = range(24, 30)

REGIONS = 3  # all of the object, its best side, and the parts that have its hue
PER_REGION = 3 * MEANS + 4 + 10
INSIDE_CUE, GREY_CUE, GENERAL = 7, 18, 19
CUES = GENERAL + REGIONS * PER_REGION


@kernel
def examine(
    hypotheses: NDArray, pyramid: Pyramid, objects: NDArray, views: NDArray, stage: Stage, constraints: Constraints
) -> NDArray:
    """Align each hypothesis in place, and return its cues, shape (N, CUES)."""
    cues = np.zeros((len(hypotheses), CUES), np.float32)
    contour, edges, blocks = stage.edges - stage.contour, stage.surface - stage.contour, stage.end - stage.contour
    scratch, rows, probes = solver_scratch(), vector_rows(blocks, ROWS), vector_rows(AROUND * blocks + contour, PROBE)
    for index in range(len(hypotheses)):
        hypothesis, out = hypotheses[index], cues[index]
        contour_fit, edge_fit = align(hypothesis, pyramid, objects, views, stage, constraints, scratch, probes)
        view = views[hypothesis["view"]]
        _sample(hypothesis, view, scratch[0], pyramid, stage, rows, probes)
        if stage.contour:  # too dear for the many hypotheses of the first stage
            _seek_edges(hypothesis, view, scratch[0], pyramid, stage, rows, probes)
        gain, cast_a, cast_b = light = _light(rows, edges, blocks)
        hypothesis["light"][0], hypothesis["light"][1], hypothesis["light"][2] = light
        _judge_colours(rows, contour, blocks, light)
        across, down = _worst_side(rows, blocks)
        hue_a, hue_b = row_mean(rows, edges, blocks, TRAINED + 1), row_mean(rows, edges, blocks, TRAINED + 2)
        vivid, lopsided = math.sqrt(hue_a * hue_a + hue_b * hue_b), math.sqrt(across * across + down * down)
        general = (
            contour_fit,
            math.log(edge_fit + 0.001),
            min(math.log(hypothesis["radius"] * pyramid.zooms[0, 0] / stage.radius), 0.0),  # too small for the stage
            view["fill"],
            math.log(view["level"] / 100),
            vivid,
            max(math.acos(min(scratch[0][2, 2], 1.0)), 0.3),  # far from any view
            row_mean(rows, 0, blocks, INSIDE),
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
            _summarise(rows, contour, edges, blocks, out[GENERAL + region * PER_REGION :])
    return cues


@inlined
def _put(row: NDArray, first: int, colour: Colour) -> None:
    for channel in range(3):
        store(row[first + channel], 0, colour[channel])


@inlined
def _get(row: NDArray, first: int) -> Colour:
    return load(row[first], 0), load(row[first + 1], 0), load(row[first + 2], 0)


@part
def _sample(
    hypothesis: Record, view: Record, turn: NDArray, pyramid: Pyramid, stage: Stage, rows: NDArray, probes: NDArray
) -> None:
    outer = AROUND * (stage.end - stage.contour)  # the first of the probes beyond the contour
    points, level = view["points"], level_for(pyramid, hypothesis["radius"] / stage.radius)
    grey, shrink = splat(view["level"]), 1 / (hypothesis["radius"] * level[3])
    for block in range(stage.contour, stage.end):
        _, x, y, normal_x, normal_y = place(hypothesis, turn, level, points, block)
        row, first = rows[block - stage.contour], AROUND * (block - stage.contour)
        step_x, step_y = normal_x * level[5], normal_y * level[5]
        aim_at(probes, first, level, x + step_x, y + step_y)
        aim_at(probes, first + 1, level, x - step_x, y - step_y)
        aim_at(probes, first + 2, level, x + step_y, y - step_x)
        aim_at(probes, first + 3, level, x - step_y, y + step_x)
        if block < stage.edges:
            aim_at(probes, outer + block - stage.contour, level, x + 2 * step_x, y + 2 * step_y)
        store(row[ACROSS], 0, (x + 0.5 - (hypothesis["centre"][0] + 0.5) * level[3]) * shrink)
        store(row[DOWN], 0, (y + 0.5 - (hypothesis["centre"][1] + 0.5) * level[4]) * shrink)
        store(row[INSIDE], 0, if_above(margin(level, x, y), -1, 1, 1e-3))
    read_colours(probes, outer + stage.edges - stage.contour, pyramid.pixels, level)
    for block in range(stage.contour, stage.end):
        row, first = rows[block - stage.contour], AROUND * (block - stage.contour)
        ahead, behind = colour_in(probes, first), colour_in(probes, first + 1)
        left, right = colour_in(probes, first + 2), colour_in(probes, first + 3)
        colour, gradient = appearance(points, block)
        seen, along = contrast(ahead, behind), contrast(left, right)
        normal, tangential = dot(seen, seen), dot(along, along)
        energy = normal + tangential
        faint, clear = 1 / (energy + FAINT**2), 1 / (energy + CLEAR**2)
        store(row[ALIGNED_FAINT], 0, (normal - tangential) * faint)
        store(row[ALIGNED_CLEAR], 0, (normal - tangential) * clear)
        store(row[SEEN_FAINT], 0, energy * faint)
        store(row[SEEN_CLEAR], 0, energy * clear)
        if block < stage.edges:
            sharp = larger((normal - 4 * tangential) * faint, 0)
            hue_step = seen[1] * seen[1] + seen[2] * seen[2]
            store(row[SHARP], 0, sharp)
            store(row[GOOD], 0, sharp)
            store(row[HUE_STEP], 0, hue_step / (hue_step + 0.01))
            _put(row, OFF, contrast(behind, colour))
            _put(row, OUTSIDE, contrast(colour_in(probes, outer + block - stage.contour), colour))
        else:
            shared, trained = dot(seen, gradient), dot(gradient, gradient)
            trained_faint, trained_clear = 1 / (trained + FAINT**2), 1 / (trained + CLEAR**2)
            store(row[SHARED_FAINT], 0, shared * root(faint * trained_faint))
            store(row[TRAINED_FAINT], 0, trained * trained_faint)
            store(row[SHARED_CLEAR], 0, shared * root(clear * trained_clear))
            store(row[TRAINED_CLEAR], 0, trained * trained_clear)
            store(row[UNEXPLAINED], 0, energy * clear * (1 - trained * trained_faint))
            alike = (2 * shared + 2 * FAINT**2) / (energy + trained + 2 * FAINT**2)
            store(row[ALIKE], 0, alike)
            store(row[GOOD], 0, alike)
            _put(row, OFF, contrast(between(ahead, behind), colour))
            _put(row, TRAINED, contrast(colour, (grey, grey, grey)))


@part
def _seek_edges(
    hypothesis: Record, view: Record, turn: NDArray, pyramid: Pyramid, stage: Stage, rows: NDArray, probes: NDArray
) -> None:
    points, level = view["points"], level_for(pyramid, hypothesis["radius"] / stage.radius)
    for block in range(stage.contour, stage.surface):
        row, placed = rows[block - stage.contour], place(hypothesis, turn, level, points, block)
        _, gradient = look = appearance(points, block)
        read_profile(probes, pyramid.pixels, level, placed, MAX_REACH)
        offset, quality = nearest_edge(probes, look, hypothesis["light"], block < stage.edges, MAX_REACH)
        quality = if_above(margin(level, placed[1], placed[2]), 0, quality, 0)
        if block >= stage.edges:  # against what a perfect match would get, so that faint prints count too
            attainable = 2 * dot(gradient, gradient) / (2 * dot(gradient, gradient) + EDGE_CONTRAST**2)
            quality = smaller(quality / (attainable * attainable + 0.004), 1)
        store(row[ON_EDGE], 0, quality / (1 + offset * offset * 8))
        store(row[CLOSE], 0, quality / (1 + offset * offset))
        store(row[DISPLACED], 0, quality * smaller(offset * offset * 0.25, 1))


@inlined
def _fits(off: Colour, light: tuple[float, float, float]) -> tuple[Vector, Vector]:
    """How well colours agree once the light is allowed for: wholly, and in hue alone."""
    bright, a, b = off[0] - light[0], off[1] - light[1], off[2] - light[2]
    hue = (a * a + b * b) * (1 / 0.07**2)
    return 1 / (1 + hue + bright * bright * (1 / 0.13**2)), 1 / (1 + hue)


@part
def _light(rows: NDArray, first: int, end: int) -> tuple[float, float, float]:
    """The gain and cast that most of the surface agrees on."""
    light = (0.0, 0.0, 0.0)
    for _ in range(3):
        weights = bright = a = b = splat(1e-9)
        for block in range(first, end):
            off = _get(rows[block], OFF)
            weight = _fits(off, light)[0] * load(rows[block, INSIDE], 0)
            weights, bright, a, b = weights + weight, bright + weight * off[0], a + weight * off[1], b + weight * off[2]
        share = 1 / total(weights)
        light = (total(bright) * share, total(a) * share, total(b) * share)
    return light


@part
def _judge_colours(rows: NDArray, contour: int, end: int, light: tuple[float, float, float]) -> None:
    for block in range(end):
        row = rows[block]
        fit, hue_fit = _fits(_get(row, OFF), light)
        store(row[FIT], 0, fit)
        store(row[HUE_FIT], 0, hue_fit)
        store(row[GOOD], 0, load(row[GOOD], 0) * 0.5 + fit)
        if block < contour:
            hidden, bleeds = _fits(_get(row, OUTSIDE), light)  # what lies outside looks like the object
            sharp = load(row[SHARP], 0)
            store(row[BACKED], 0, sharp * hue_fit)
            store(row[HIDDEN], 0, hidden)
            store(row[EXCUSED], 0, larger(sharp, hidden))
            store(row[BLEEDS], 0, hue_fit * (1 - bleeds))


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
def _summarise(rows: NDArray, contour: int, edges: int, end: int, out: NDArray) -> None:
    """Fill PER_REGION cues, weighing each point by its WEIGHT row."""
    for group, (first, last) in enumerate(((0, contour), (contour, edges), (edges, end))):
        share = 1 / (row_mean(rows, first, last, WEIGHT) * (last - first) * WIDTH)
        means = out[group * MEANS :]
        for field in range(MEANS):
            values = splat(0)
            for block in range(first, last):
                values += load(rows, (block * ROWS + field) * WIDTH) * load(rows, (block * ROWS + WEIGHT) * WIDTH)
            means[field] = total(values) * share
        if group:
            at = 3 * MEANS + 2 * group - 2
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
