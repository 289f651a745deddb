"""Poses that could be mistaken for a good one. Alignment is local, so they are tried before that one is believed."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.modelling.library import Library
from viewsphere_core.geometry import Floats, rotation

TURNS = 15  # of the table: near-symmetric objects differ only in a handle or a print
NUDGE, GROWTH = 0.3, 1.1  # radians and size: as far as a wrong edge can hold a pose from the right one


def alternatives(library: Library, leaders: NDArray, upright: bool) -> NDArray:
    """For each leader, the same object at the same place, turned on its table, tilted, rolled and resized."""
    in_camera, on_table, growth = _moves(upright)
    found = leaders.repeat(len(growth)).reshape(len(leaders), len(growth))
    bulk = library.objects["bulk"][leaders["object"], None, :, None]
    before = _seen(found, bulk)
    found["rotation"] = in_camera @ leaders["rotation"][:, None] @ on_table
    found["zoom"] *= growth
    shift = before - _seen(found, bulk)
    found["x"] += shift[..., 0]
    found["y"] += shift[..., 1]
    return found.ravel()


def _seen(hypotheses: NDArray, point: Floats) -> Floats:
    placed = (hypotheses["rotation"] @ point)[..., 0]
    return placed[..., :2] * (hypotheses["zoom"] / (1 + hypotheses["inverse_depth"] * placed[..., 2]))[..., None]


@cache
def _moves(upright: bool) -> tuple[Floats, Floats, Floats]:
    """Each rival's turn in the camera's axes, its turn in the object's, and its change of size."""
    still = np.eye(3)
    turns = [360 * step / (TURNS + 1) for step in range(1, TURNS + 1)]
    moves: list[tuple[NDArray, NDArray, float]] = [(still, rotation(0, 0).T @ rotation(turn, 0), 1.0) for turn in turns]
    tilts: list[tuple[float, float, float]] = [(NUDGE, 0, 0), (-NUDGE, 0, 0)]
    if not upright:
        tilts += [(0, NUDGE, 0), (0, -NUDGE, 0), (0, 0, NUDGE), (0, 0, -NUDGE), (0, 0, np.pi)]
        tilts += [(2 * NUDGE, 0, 0), (-2 * NUDGE, 0, 0), (0, 2 * NUDGE, 0), (0, -2 * NUDGE, 0)]
        moves += [(still, still, size) for size in (GROWTH, 1 / GROWTH, GROWTH**2)]
    moves += [(cv2.Rodrigues(np.array(tilt, np.float64))[0], still, 1.0) for tilt in tilts]
    in_camera, on_table, growth = map(np.array, zip(*moves, strict=True))
    return in_camera, on_table, growth
