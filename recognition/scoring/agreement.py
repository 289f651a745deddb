"""How each of a view's points agrees with the query: the rows that `cues` sums up."""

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
)
from recognition.kernels.simd import (
    Vector,
    if_above,
    inlined,
    larger,
    load,
    part,
    root,
    smaller,
    splat,
    store,
    total,
)
from recognition.refinement.contours import EDGE_CONTRAST, MAX_REACH, nearest_edge, read_profile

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


@inlined
def _put(row: NDArray, first: int, colour: Colour) -> None:
    for channel in range(3):
        store(row[first + channel], 0, colour[channel])


@inlined
def _get(row: NDArray, first: int) -> Colour:
    return load(row[first], 0), load(row[first + 1], 0), load(row[first + 2], 0)


@part
def sample_points(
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
        colour, gradient = appearance(view, block)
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
def seek_edges(
    hypothesis: Record, view: Record, turn: NDArray, pyramid: Pyramid, stage: Stage, rows: NDArray, probes: NDArray
) -> None:
    points, level = view["points"], level_for(pyramid, hypothesis["radius"] / stage.radius)
    for block in range(stage.contour, stage.surface):
        row, placed = rows[block - stage.contour], place(hypothesis, turn, level, points, block)
        _, gradient = look = appearance(view, block)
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
def fitted_light(rows: NDArray, first: int, end: int) -> tuple[float, float, float]:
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
def judge_colours(rows: NDArray, contour: int, end: int, light: tuple[float, float, float]) -> None:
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
