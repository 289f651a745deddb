"""Poses that could be mistaken for a good one. Alignment is local, so they are tried before that one is believed."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import joined
from recognition.modelling.library import Library
from viewsphere_core.geometry import Floats, from_rotation_vectors, roll_matrix, rotation

TURNS = 15  # of the table: near-symmetric objects differ only in a handle or a print
NUDGE, GROWTH = 0.3, 1.1  # radians and size: as far as a wrong edge can hold a pose from the right one
ROLL_STEP, GOLDEN_ANGLE = 30, 137.5
_UPRIGHT_PLANES = rotation(np.arange(TURNS + 1) * 180 / (TURNS + 1), 0)[None, :, 0]  # their normals


def alternatives(library: Library, leaders: NDArray, upright: bool) -> NDArray:
    """For each leader, the same object at the same place, turned on its table, turned over, tilted and resized."""
    in_camera, on_table, principal, growth = _moves(upright)
    found = leaders.repeat(len(growth)).reshape(len(leaders), len(growth))
    axes = library.objects["axes"][leaders["object"], None]
    return _about_bulk(
        library, found, in_camera @ found["rotation"] @ on_table @ axes.swapaxes(2, 3) @ principal @ axes, growth
    )


def every_pose(library: Library, leaders: NDArray) -> NDArray:
    """For each leader, its object at the same place as each of its templates shows it, at rolls all round."""
    found = []
    for leader in leaders[:, None]:
        arrays = library.arrays[leader["object"][0]]
        views = arrays["rotations"][arrays["template_views"]]
        # Neighbouring views take other rolls, so that together they leave no wide gap.
        rolls = np.arange(0, 360, ROLL_STEP)[:, None] + GOLDEN_ANGLE * np.arange(len(views))
        rotations = (roll_matrix(rolls) @ views).reshape(1, -1, 3, 3)
        found.append(_about_bulk(library, leader.repeat(rotations.shape[1])[None], rotations, 1.0))
    return joined(*found)


def mirrored(library: Library, hypotheses: NDArray) -> NDArray:
    """The mirror image of each object in its place, about each plane through its principal axes, and upright planes."""
    axes = np.concatenate(
        [library.objects["axes"][hypotheses["object"]], _UPRIGHT_PLANES.repeat(len(hypotheses), 0)], 1
    )
    found = hypotheses.repeat(axes.shape[1]).reshape(axes.shape[:2])
    return _about_bulk(library, found, found["rotation"] @ (np.eye(3) - 2 * axes[..., None] * axes[..., None, :]), 1.0)


def _about_bulk(library: Library, found: NDArray, rotations: Floats, growth: Floats | float) -> NDArray:
    """The hypotheses in these rotations and sizes, with the middle of each object's body where it was."""
    bulk = library.objects["bulk"][found["object"], :, None]
    before = _seen(found, bulk)
    found["rotation"] = rotations
    found["zoom"] *= growth
    shift = before - _seen(found, bulk)
    found["x"] += shift[..., 0]
    found["y"] += shift[..., 1]
    return found.ravel()


def _seen(hypotheses: NDArray, point: Floats) -> Floats:
    placed = (hypotheses["rotation"] @ point)[..., 0]
    return placed[..., :2] * (hypotheses["zoom"] / (1 + hypotheses["inverse_depth"] * placed[..., 2]))[..., None]


@cache
def _moves(upright: bool) -> tuple[Floats, Floats, Floats, Floats]:
    """Each alternative's turn in the camera's axes, in the object's and in its principal ones; and its growth."""
    camera = [(NUDGE, 0.0, 0.0), (-NUDGE, 0, 0)]
    table = [(0.0, 0.0, 2 * np.pi * step / (TURNS + 1)) for step in range(1, TURNS + 1)]
    principal, sizes = [], []
    if not upright:
        camera += [(0, NUDGE, 0), (0, -NUDGE, 0), (0, 0, NUDGE), (0, 0, -NUDGE), (0, 0, np.pi)]
        camera += [(2 * NUDGE, 0, 0), (-2 * NUDGE, 0, 0), (0, 2 * NUDGE, 0), (0, -2 * NUDGE, 0)]
        principal = [(step * np.pi / 4, 0.0, 0.0) for step in range(1, 8)] + [(0, np.pi, 0), (0, 0, np.pi)]
        sizes = [GROWTH, 1 / GROWTH, GROWTH**2]
    ends = np.cumsum([len(each) for each in (camera, table, principal, sizes)])
    turns, growth = np.zeros((3, ends[-1], 3)), np.ones(ends[-1])
    for kind, vectors in enumerate((camera, table, principal)):
        turns[kind, ends[kind] - len(vectors) : ends[kind]] = np.reshape(vectors, (-1, 3))
    growth[ends[2] :] = sizes
    in_camera, on_table, about_axes = from_rotation_vectors(turns)
    return in_camera, on_table, about_axes, growth
