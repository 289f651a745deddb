"""Edge-based alignment, as in RAPiD (Harris and Stennett, 1990): each point seeks its edge along its normal."""

from numpy.typing import NDArray

from recognition.kernels.projection import face_nearest_view, turned
from recognition.kernels.pyramid import Pyramid
from recognition.kernels.records import Record, Stage
from recognition.kernels.sampling import (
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
from recognition.kernels.simd import PROBE, WIDTH, Vector, if_above, inlined, larger, load, part, root, splat, store
from recognition.refinement.gauss_newton import (
    OFFSET,
    QUALITY,
    WEIGHT,
    Constraints,
    move,
    set_jacobian,
    solve_step,
    weigh,
)

CONTOUR_CONTRAST, EDGE_CONTRAST = 0.24, 0.16  # at which a contour and an inner edge count about half


MAX_REACH = 5
STRENGTH, ALIKE = 3 * WIDTH, 4 * WIDTH  # in a probe, after its colour


@part
def read_profile(probes: NDArray, pixels: NDArray, level: tuple, placed: tuple, reach: int) -> None:
    """The colours along each point's normal. Probe `reach + 2` is on the point itself."""
    _, x, y, normal_x, normal_y = placed
    step_x, step_y = normal_x * level[5], normal_y * level[5]
    for step in range(-reach - 2, reach + 3):
        aim_at(probes, step + reach + 2, level, x + step_x * step, y + step_y * step)
    read_colours(probes, 2 * reach + 5, pixels, level)


@inlined
def nearest_edge(
    probes: NDArray, trained_look: tuple, light: NDArray, on_contour: bool, reach: int
) -> tuple[Vector, Vector]:
    """For each point's profile, the offset of the most likely edge, and how like its own that edge is."""
    colour, gradient = trained_look
    trained, pitch = dot(gradient, gradient), PROBE * WIDTH
    unit, allowed = 1 / root(trained + 1e-6), (splat(0.85 * light[0]), splat(0.85 * light[1]), splat(0.85 * light[2]))
    for number in range(1, 2 * reach + 4):
        ahead, behind = colour_in(probes, number + 1), colour_in(probes, number - 1)
        seen = contrast(ahead, behind)
        if on_contour:  # shading and shadows change brightness, so a change of hue counts more
            energy = seen[0] * seen[0] + 3 * (seen[1] * seen[1] + seen[2] * seen[2])
            strength, alike, among = root(energy + 1e-9), 1.2 * energy, energy + CONTOUR_CONTRAST**2
            off = contrast(behind, colour)
        else:
            shared = dot(seen, gradient)
            strength, alike, among = shared * unit, 2 * larger(shared, 0), dot(seen, seen) + trained + EDGE_CONTRAST**2
            off = contrast(between(ahead, behind), colour)
            alike, among = alike * alike, among * among
        bright, a, b = off[0] - allowed[0], off[1] - allowed[1], off[2] - allowed[2]
        store(probes, number * pitch + STRENGTH, strength)
        store(probes, number * pitch + ALIKE, alike / (among * (1 + 3.5 * bright * bright + 50 * (a * a + b * b))))
    offset, quality, best, all_ranks, rise, bend = splat(0), splat(0), splat(0), splat(1e-6), splat(0), splat(1)
    for step in range(-reach, reach + 1):
        at = (step + reach + 2) * pitch
        before, here = load(probes, at - pitch + STRENGTH), load(probes, at + STRENGTH)
        after, alike = load(probes, at + pitch + STRENGTH), load(probes, at + ALIKE)
        rank = if_above(here, larger(before, after), alike * (reach * reach / (reach * reach + 0.5 * step * step)), 0)
        offset, quality = if_above(rank, best, step, offset), if_above(rank, best, alike, quality)
        rise, bend = if_above(rank, best, after - before, rise), if_above(rank, best, 2 * here - before - after, bend)
        best, all_ranks = larger(rank, best), all_ranks + rank
    alone = best / (2 * all_ranks - best)  # among many edges, the best is seldom the right one
    return offset + 0.5 * rise / larger(bend, 1e-6), quality * alone


@part
def align(
    hypothesis: Record,
    pyramid: Pyramid,
    objects: NDArray,
    views: NDArray,
    stage: Stage,
    constraints: Constraints,
    scratch: tuple,
    probes: NDArray,
) -> tuple[float, float]:
    """Move a hypothesis onto the query; returns how well its contour and its inner edges then lie on the query's."""
    turn, rows, _, step = scratch
    blocks, contour_blocks = stage.surface - stage.contour, stage.edges - stage.contour
    for number in range(stage.rounds):
        face_nearest_view(hypothesis, objects, views, constraints.camera, turn)
        view = views[hypothesis["view"]]
        points, level = view["points"], level_for(pyramid, hypothesis["radius"] / stage.radius)
        centre = turned(turn, view["centre"][0], view["centre"][1], view["centre"][2])
        reach = max(stage.reach - number, 1 if number else 2)
        for block in range(blocks):
            placed, row = place(hypothesis, turn, level, points, stage.contour + block), rows[block]
            look = appearance(view, stage.contour + block)
            read_profile(probes, pyramid.pixels, level, placed, reach)
            offset, quality = nearest_edge(probes, look, hypothesis["light"], block < contour_blocks, reach)
            along_x, along_y = placed[3] * stage.radius, placed[4] * stage.radius
            set_jacobian(row, placed[0], centre, along_x, along_y, view["radius"], hypothesis["inverse_depth"])
            store(row[OFFSET], 0, offset)
            store(row[QUALITY], 0, if_above(margin(level, placed[1], placed[2]), 0, quality, 0))
        solve_step(hypothesis, objects[hypothesis["object"]], blocks, stage.radius, reach, constraints, scratch)
        move(hypothesis, centre, step)
        shift = max(abs(step[2]), abs(step[3]), abs(step[4]), abs(step[5]), abs(step[0]) / 2, abs(step[1]) / 2)
        if reach <= 2 and shift * stage.radius < 0.15:
            break
    weigh(rows, blocks, step, 0.5)
    face_nearest_view(hypothesis, objects, views, constraints.camera, turn)
    return row_mean(rows, 0, contour_blocks, WEIGHT), row_mean(rows, contour_blocks, blocks, WEIGHT)
