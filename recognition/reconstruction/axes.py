"""An object's own axes and size, from cameras that were found in an arbitrary frame and unit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.modelling.silhouettes import Silhouette, bounding_sphere, carve, frontier_points, nearest_point
from recognition.reconstruction.checking import Verdict
from viewsphere_core.framing import ASSUMED_DISTANCE, CameraPose
from viewsphere_core.geometry import Floats

MEASURING_VIEWS = 48
SAMPLES = 100_000
ON_A_TURNTABLE = 0.01  # of its distance, that the axis wanders before a fixed camera
BOARD_FITS = 0.015  # of the board's size


class Marks(NamedTuple):
    """Points of a printed board."""

    millimetres: NDArray  # (N, 3)
    pixels: NDArray  # (N, 2)


def in_own_axes(
    verdict: Verdict, length: float | None, marks: Mapping[int, Marks]
) -> tuple[dict[int, CameraPose], float]:
    """The sound poses with z up, azimuth 0 at the first and the origin in the middle; and the object's length.

    That is the longest side of its upright box. Lengths are millimetres if `length` or a board's `marks` tell them.
    """
    views = [verdict.silhouettes[index] for index in verdict.sound]
    poses, (middle, _) = [view.pose for view in views], bounding_sphere(views)
    turn = upright_axes(upward(np.array([pose.turn for pose in poses])), poses[0].centre - middle)
    surface = np.concatenate([verdict.scene.sighted[index] for index in verdict.sound]) @ turn.T
    few = views[:: len(views) // MEASURING_VIEWS + 1]
    centre, longest = _upright_box([view.moved(turn, np.zeros(3), 1) for view in few], surface)
    origin = _on_the_turntables_axis(poses, centre @ turn, longest)
    turn = upright_axes(turn[2], poses[0].centre - origin)
    known = length / longest if length else _board_scale(dict(zip(verdict.sound, poses, strict=True)), marks)
    scale = known or ASSUMED_DISTANCE / float(np.median([np.linalg.norm(pose.centre - origin) for pose in poses]))
    moved = (replace(pose.in_frame(turn, -scale * turn @ origin, scale), metric=bool(known)) for pose in poses)
    return dict(zip(verdict.sound, moved, strict=True)), scale * longest


def upward(turns: Floats) -> Floats:
    """People hold a camera level, so its rows are horizontal; or its columns, if it lies on its side."""
    fits = []
    for sides in (turns[:, 0], turns[:, 1]):
        weights = np.ones(len(sides))
        for _ in range(5):
            # A steady lean is allowed for, as a fixed camera has one.
            spread = np.cov(sides.T, aweights=weights) + 0.02 * (sides.T * weights) @ sides / weights.sum()
            up = np.linalg.eigh(spread)[1][:, 0]
            leans = abs(sides @ up - np.median(sides @ up))
            weights = 1 / (1 + np.square(leans / 0.1))
        fits.append((float(leans.mean()), up))
    (rows, by_rows), (columns, by_columns) = fits
    up = by_columns if rows > max(3 * columns, 0.1) else by_rows
    return up if (turns[:, 1:] @ up).sum() < 0 else -up  # pictures' tops point up, and cameras look down


def upright_axes(up: Floats, toward_first: Floats) -> Floats:
    right = np.cross(up, toward_first) + 1e-12 * np.cross(up, (1, 2, 3))
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(up, right), up])


def _upright_box(views: Sequence[Silhouette], sighted: Floats) -> tuple[Floats, float]:
    """Its middle and longest side. The hull gives the plan; seen from above, it ends in cones at top and bottom."""
    middle, radius = bounding_sphere(views)
    low, high = middle - 1.6 * radius, middle + 1.6 * radius
    # Near cameras touch the top and the bottom. Along a straight edge that is ill defined, so many points stray.
    heights = [
        np.quantile(kept[:, 2], [strays, 1 - strays])
        for points, strays in ((frontier_points(views, 70), 0.1), (sighted, 0.005))
        if len(kept := carve(views, points, 0.02 * radius))
    ]
    if heights:
        low[2], high[2] = np.min(heights), np.max(heights)
    rng, inside = np.random.default_rng(0), np.array([low, high])
    for _ in range(2):
        if len(found := carve(views, rng.uniform(low, high, (SAMPLES, 3)), 0.005 * radius)):
            inside = found
        low[:2], high[:2] = inside.min(axis=0)[:2] - 0.1 * radius, inside.max(axis=0)[:2] + 0.1 * radius
    plan, sides, _ = cv2.minAreaRect(((inside - middle)[:, :2] / radius).astype(np.float32))
    centre = np.array([*(middle[:2] + radius * np.array(plan)), (low[2] + high[2]) / 2])
    return centre, max(radius * max(sides), float(high[2] - low[2]))


def _on_the_turntables_axis(poses: Sequence[CameraPose], centre: Floats, size: float) -> Floats:
    """The point nearest to `centre` that stands still before the camera, so that azimuths are the table's angles."""
    turns, seen = (
        np.array([pose.turn for pose in poses]),
        np.array([pose.turn @ centre + pose.position for pose in poses]),
    )
    slopes, wander = (turns - turns.mean(axis=0)).reshape(-1, 3), (seen - seen.mean(axis=0)).ravel()
    shift = np.linalg.lstsq(slopes, -wander, rcond=0.1)[0]
    still = np.std(wander + slopes @ shift) < ON_A_TURNTABLE * np.linalg.norm(seen[0])
    return centre + shift if still and np.linalg.norm(shift) < 0.3 * size else centre


def _board_scale(poses: Mapping[int, CameraPose], marks: Mapping[int, Marks]) -> float | None:
    """Millimetres for each unit, if the board kept its place beside the object."""
    lines: dict[tuple[float, ...], list[tuple[Floats, Floats]]] = {}
    for index in poses.keys() & marks.keys():
        pose = poses[index]
        for mark, ray in zip(marks[index].millimetres, pose.camera.rays(marks[index].pixels) @ pose.turn, strict=True):
            lines.setdefault(tuple(mark), []).append((pose.centre, ray))
    found = {mark: nearest_point(*np.array(seen).swapaxes(0, 1)) for mark, seen in lines.items() if len(seen) >= 3}
    if len(found) < 6:
        return None
    printed, placed = (
        np.linalg.norm(each[:, None] - each, axis=2) for each in map(np.array, (list(found), list(found.values())))
    )
    scale = float(np.median(printed[printed > 0] / placed[printed > 0]))
    return scale if np.quantile(abs(scale * placed - printed), 0.8) < BOARD_FITS * printed.max() else None
