"""Render and compare, turned round: the query is warped onto the nearest view, through that view's depths.

Under a right pose the warped query looks like the view. The comparator says where each of the view's cells lies in it,
and a Gauss-Newton step on that flow moves the pose. It bridges larger errors than contour alignment, in more clutter.
"""

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.projection import Triple, face_nearest_view, projected, turn_from_view, turned
from recognition.kernels.pyramid import Pyramid
from recognition.kernels.records import (
    CELL,
    CELLS,
    DEPTH,
    DEPTH_POINT,
    DEPTH_ZERO,
    PATCH_RADIUS,
    PATCH_SIDE,
    Record,
)
from recognition.kernels.sampling import in_level, level_for, margin
from recognition.kernels.simd import (
    LANE,
    WIDTH,
    Vector,
    bilinear,
    if_above,
    inlined,
    kernel,
    load,
    load_bytes_at,
    splat,
    store,
)
from recognition.refinement.gauss_newton import (
    OFFSET,
    QUALITY,
    Constraints,
    move,
    set_jacobian,
    solve_step,
    solver_scratch,
)

MIDDLE = (PATCH_SIDE - 1) / 2
FLOW_X, FLOW_Y, WEIGHT_X, WEIGHT_Y = range(4)  # the comparator's planes
REACH = 4.0  # patch pixels: for the robust weights
TRUST = 2.0  # of a cell's weight, against the solver's damping


@inlined
def _surface_point(view: Record, inverse_depth: float, column: Vector, row: float, level: Vector) -> Triple:
    """What a view shows at a place in its patch, in its camera's axes; `level` is the depth plane's value there."""
    centre, pitch = view["centre"], view["radius"] / PATCH_RADIUS
    z = (level - DEPTH_ZERO) * (view["radius"] / DEPTH_POINT) + centre[2]
    spread, shrink = 1 + inverse_depth * z, 1 / (1 + inverse_depth * centre[2])
    return (
        (centre[0] * shrink + (column - MIDDLE) * pitch) * spread,
        (centre[1] * shrink + (row - MIDDLE) * pitch) * spread,
        z,
    )


@inlined
def _cell_points(view: Record, inverse_depth: float, row: int, levels: NDArray) -> Triple:
    """The points at the middles of one row of cells. `levels` is scratch."""
    above = view["patch"] + (DEPTH * PATCH_SIDE + row * CELL + CELL // 2 - 1) * PATCH_SIDE
    for column in range(0, PATCH_SIDE, WIDTH):
        store(levels, column, load_bytes_at(above + column) + load_bytes_at(above + PATCH_SIDE + column))
    for cell in range(CELLS):
        levels[cell] = (levels[cell * CELL + CELL // 2 - 1] + levels[cell * CELL + CELL // 2]) / 4
    middle = (CELL - 1) / 2
    return _surface_point(view, inverse_depth, load(LANE, 0) * CELL + middle, row * CELL + middle, load(levels, 0))


@kernel
def warp_onto_views(hypotheses: NDArray, pyramid: Pyramid, objects: NDArray, views: NDArray) -> NDArray:
    """For completed hypotheses, planes (N, 4, 64, 64) of the query's blue, green and red, and of 255 inside it."""
    planes, turn = np.empty((len(hypotheses), 4, PATCH_SIDE, PATCH_SIDE), np.float32), np.empty((3, 3))
    for index in range(len(hypotheses)):
        hypothesis, out = hypotheses[index], planes[index]
        view, inverse_depth = views[hypothesis["view"]], objects[hypothesis["object"]]["inverse_depth"]
        turn_from_view(hypothesis, view, turn)
        level = level_for(pyramid, hypothesis["radius"] / PATCH_RADIUS)
        for at in range(0, PATCH_SIDE**2, WIDTH):
            depth = load_bytes_at(view["patch"] + DEPTH * PATCH_SIDE**2 + at)
            point = _surface_point(view, inverse_depth, load(LANE, 0) + at % PATCH_SIDE, at // PATCH_SIDE, depth)
            x, y = in_level(level, projected(hypothesis, turned(turn, point[0], point[1], point[2])))
            colour = bilinear(pyramid.pixels, level[0], level[1], level[2], x, y)
            for channel in range(3):
                store(out, channel * PATCH_SIDE**2 + at, colour[channel])
            store(out, 3 * PATCH_SIDE**2 + at, if_above(margin(level, x, y), -0.5, 255, 0))
    return planes


@kernel
def cell_places(poses: NDArray, objects: NDArray, views: NDArray) -> NDArray:
    """Query pixels (N, 2, 16, 16) of the cells of each pose's view."""
    places, turn = np.empty((len(poses), 2, CELLS, CELLS), np.float32), np.empty((3, 3))
    levels = np.empty(PATCH_SIDE, np.float32)
    for index in range(len(poses)):
        pose, view = poses[index], views[poses[index]["view"]]
        turn_from_view(pose, view, turn)
        for row in range(CELLS):
            point = _cell_points(view, objects[pose["object"]]["inverse_depth"], row, levels)
            x, y = projected(pose, turned(turn, point[0], point[1], point[2]))
            store(places[index, 0, row], 0, x)
            store(places[index, 1, row], 0, y)
    return places


@kernel
def follow_flow(
    hypotheses: NDArray, flows: NDArray, objects: NDArray, views: NDArray, constraints: Constraints
) -> None:
    """Move each hypothesis by its flow (4, 16, 16): patch pixels along the view's axes, and a weight for each."""
    scratch, levels = solver_scratch(), np.empty(PATCH_SIDE, np.float32)
    turn, rows, _, step = scratch
    for index in range(len(hypotheses)):
        hypothesis, flow = hypotheses[index], flows[index]
        view, known = views[hypothesis["view"]], objects[hypothesis["object"]]
        turn_from_view(hypothesis, view, turn)
        centre = turned(turn, view["centre"][0], view["centre"][1], view["centre"][2])
        roll = np.arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
        cos, sin = PATCH_RADIUS * np.cos(roll), PATCH_RADIUS * np.sin(roll)
        for row in range(CELLS):
            x, y, z = _cell_points(view, known["inverse_depth"], row, levels)
            for axis, (along_x, along_y) in enumerate(((cos, sin), (-sin, cos))):
                out, point = rows[2 * row + axis], turned(turn, x, y, z)
                set_jacobian(
                    out, point, centre, splat(along_x), splat(along_y), view["radius"], hypothesis["inverse_depth"]
                )
                store(out[OFFSET], 0, load(flow[FLOW_X + axis, row], 0))
                store(out[QUALITY], 0, load(flow[WEIGHT_X + axis, row], 0) * TRUST)
        solve_step(hypothesis, known, 2 * CELLS, PATCH_RADIUS, REACH, constraints, scratch)
        move(hypothesis, centre, step)
        face_nearest_view(hypothesis, objects, views, constraints.camera, turn)
