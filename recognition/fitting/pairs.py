"""What the comparator learns from: views, queries warped onto them, and the true flow and verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from recognition.fitting.corpus import Group
from recognition.fitting.labels import UNSURE, errors
from recognition.kernels.projection import Pinhole, complete
from recognition.kernels.pyramid import STEP, build_pyramid
from recognition.kernels.records import CELL, CELLS, COVERAGE, HYPOTHESIS, PATCH_RADIUS, joined
from recognition.modelling.library import Library
from recognition.refinement.flow import cell_places, warp_onto_views
from viewsphere_core.geometry import from_rotation_vectors, roll_matrix

SCENES_AT_ONCE = 160  # whose pairs are shuffled together
BASIN = (0.45, 42.0)  # the offset and degrees within which flow is taught

Mined = Mapping[tuple[int, int], NDArray]
"""For a group and a scene, hypotheses that the search itself came up with."""


class Pairs(NamedTuple):
    """NumPy's arrays, or PyTorch's."""

    views: Any
    queries: Any
    flow: Any  # (N, 2, 16, 16)
    taught: Any  # (N, 16, 16): how much each cell's flow counts
    seen: Any  # (N, 16, 16): 1 where the cell's own place shows the object
    verdicts: Any  # (N, 3): near the true pose, the object is there, and how exact the pose is
    twin: Any


def batches(groups: Sequence[Group], mined: Mined, size: int, rng: Generator) -> Iterator[Pairs]:
    while True:
        drawn = []
        for number in rng.integers(len(groups), size=SCENES_AT_ONCE).tolist():
            scene = int(rng.integers(len(groups[number])))
            if len(groups[number].truths(scene)):
                drawn.append(_pairs(groups[number], scene, mined.get((number, scene)), rng))
        pool = Pairs(*map(np.concatenate, zip(*drawn, strict=True)))
        order = rng.permutation(len(pool.views))
        for first in range(0, len(order) - size + 1, size):
            yield Pairs(*(column[order[first : first + size]] for column in pool))


def disturbed(poses: NDArray, amounts: NDArray, rng: Generator) -> NDArray:
    """An amount of 1 is about the error of a template's first guess."""
    moved, noise = np.array(poses, HYPOTHESIS), rng.normal(size=(len(poses), 7)) * amounts[:, None]
    moved["rotation"] = from_rotation_vectors(noise[:, :3] * (0.24, 0.24, 0.16)) @ moved["rotation"]
    moved["x"] += 0.11 * noise[:, 3] * moved["zoom"]
    moved["y"] += 0.11 * noise[:, 4] * moved["zoom"]
    moved["zoom"] *= np.exp(0.11 * noise[:, 5])
    moved["inverse_depth"] *= np.exp(0.2 * noise[:, 6])
    return moved


def _hypotheses(library: Library, truths: NDArray, mined: NDArray | None, rng: Generator) -> NDArray:
    shown = truths["pose"][truths["visible"] > 0.2]
    twins = truths["twin"][truths["visible"] > 0.2] > 0
    near = disturbed(shown, rng.choice([0.15, 0.4, 0.7, 1.0, 1.2], len(shown)), rng)
    count = len(shown) // 2 + 1
    if mined is not None:
        false = ~errors(mined, truths).within(*BASIN)
        found = mined[rng.random(len(mined)) < np.where(false, 0.02 + 1 / (1 + np.exp(-2 - mined["presence"])), 0.3)]
        return joined(
            near[twins | (rng.random(len(near)) < 0.55)],
            disturbed(found, rng.choice([0.03, 0.1, 0.25], len(found)), rng),
        )
    # Without a search to mine: other objects in their places, and the objects turned another way.
    wrong = disturbed(truths["pose"][rng.integers(len(truths), size=count)], np.full(count, 0.6), rng)
    wrong["object"] = np.where(rng.random(count) < 0.6, wrong["object"], rng.integers(len(library.names), size=count))
    wrong["rotation"] = (
        roll_matrix(rng.choice([0, 180], count)) @ wrong["rotation"] @ roll_matrix(rng.uniform(40, 320, count))
    )
    astray = disturbed(wrong, np.full(count, 4.0), rng)
    astray["zoom"] = wrong["zoom"]
    return joined(near, np.where(rng.random(count) < 0.5, wrong, astray))


def _pairs(group: Group, scene: int, mined: NDArray | None, rng: Generator) -> Pairs:
    library, truths, owners = group.library, group.truths(scene), group.owners(scene)
    tables = library.objects, library.views
    found = _hypotheses(library, truths, mined, rng)
    complete(found, *tables, Pinhole())
    off = errors(found, truths)
    true = off.poses.copy()
    true["object"] = found["object"]
    complete(true, *tables, Pinhole())
    true["view"] = found["view"]
    here, there = cell_places(found, *tables), cell_places(true, *tables)
    turn = found["rotation"] @ library.views["rotation"][found["view"]].swapaxes(1, 2)
    roll = np.arctan2(turn[:, 1, 0] - turn[:, 0, 1], turn[:, 0, 0] + turn[:, 1, 1])
    flow = np.einsum("nij,njhw->nihw", roll_matrix(np.degrees(roll))[:, :2, :2], there - here)
    flow *= (PATCH_RADIUS / found["radius"])[:, None, None, None]

    views = library.patches(found)
    covered = views[:, COVERAGE, 1::2, 1::2].reshape(-1, CELLS, CELL // 2, CELLS, CELL // 2).mean(axis=(2, 4)) / 255
    taught = np.sqrt(covered) * (off.within(*BASIN) & (off.visible > 0.2))[:, None, None]
    x, y = np.rint(there).astype(int).swapaxes(0, 1)
    rows, columns = y.clip(0, len(owners) - 1), x.clip(0, owners.shape[1] - 1)
    seen = (owners[rows, columns] == off.instance[:, None, None] + 1) & (rows == y) & (columns == x)

    drift = (np.hypot(flow[:, 0], flow[:, 1]) * covered).sum(axis=(1, 2)) / (covered.sum(axis=(1, 2)) + 1e-6)
    near = off.label(off.within(0.3, 27), off.within(0.45, 42))
    exact = np.where(
        near == UNSURE,
        np.where(off.within(0.3, 27), UNSURE, 0),
        near / (1 + (drift / 2.5) ** 2 + (off.degrees / 14) ** 2),
    )
    verdicts = np.column_stack([near, off.label(off.within(0.3, 27), off.within(0.45)), exact])
    queries = warp_onto_views(found, build_pyramid(group.image(scene, rng), STEP ** -(rng.random() < 0.2)), *tables)
    singles = (each.astype(np.float32) for each in (flow.clip(-30, 30), taught, seen, verdicts))
    return Pairs._make((views, queries.astype(np.uint8), *singles, off.twin & off.within(0.45)))
