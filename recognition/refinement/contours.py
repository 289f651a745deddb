"""Edge-based alignment, as in RAPiD (Harris and Stennett, 1990): each point seeks its edge along its normal."""

from numpy.typing import NDArray

from recognition.kernels.projection import face_nearest_view, turned
from recognition.kernels.pyramid import Pyramid
from recognition.kernels.records import Record, Stage
from recognition.kernels.sampling import appearance, between, colour_at, contrast, dot, level_for, place, row_mean
from recognition.kernels.simd import Vector, if_above, inlined, larger, part, root, smaller, splat, store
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
    hypothesis: Record,
    pyramid: Pyramid,
    objects: NDArray,
    views: NDArray,
    stage: Stage,
    constraints: Constraints,
    scratch: tuple,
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
            look = appearance(points, stage.contour + block)
            offset, quality = nearest_edge(
                pyramid.pixels, level, placed, look, hypothesis["light"], block < contour_blocks, reach
            )
            along_x, along_y = placed[3] * stage.radius, placed[4] * stage.radius
            set_jacobian(row, placed[0], centre, along_x, along_y, view["radius"], hypothesis["inverse_depth"])
            store(row[OFFSET], 0, offset)
            store(row[QUALITY], 0, quality)
        solve_step(hypothesis, objects[hypothesis["object"]], blocks, stage.radius, reach, constraints, scratch)
        move(hypothesis, centre, step)
        shift = max(abs(step[2]), abs(step[3]), abs(step[4]), abs(step[5]), abs(step[0]) / 2, abs(step[1]) / 2)
        if reach <= 2 and shift * stage.radius < 0.15:
            break
    weigh(rows, blocks, step, 0.5)
    face_nearest_view(hypothesis, objects, views, constraints.camera, turn)
    return row_mean(rows, 0, contour_blocks, WEIGHT), row_mean(rows, contour_blocks, blocks, WEIGHT)
