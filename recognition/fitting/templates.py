"""Fits the two networks of the first pass together: a window's embedding, and a view's template."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus

from recognition.fitting.corpus import Group
from recognition.fitting.labels import LEAST_VISIBLE
from recognition.fitting.perceptrons import Perceptron, descend
from recognition.kernels.projection import Pinhole, complete
from recognition.kernels.pyramid import STEP, build_pyramid
from recognition.kernels.records import HYPOTHESIS
from recognition.kernels.simd import WIDTH
from recognition.modelling.patches import cutout_of
from recognition.proposal.templates.rings import (
    EMBEDDING,
    HARMONIC_OF_TERM,
    HARMONICS,
    ROLLS,
    SPOKES,
    TERMS,
    TO_TERMS,
    describe,
)
from recognition.proposal.templates.weights import TERM_GAIN, appearance_on_rings
from recognition.proposal.templates.windows import Windows, open_windows
from viewsphere_core.geometry import nearest_equivalent, separation

OBJECTS, OTHER_VIEWS, CLUTTER = 64, 1, 768  # in a batch
# How many windows of clutter weigh as much as one missed object, for the embedding alone and for the whole score.
EMBEDDING_ODDS, WHOLE_ODDS = 30, 1000
WRONG_DEGREES = 40
MOST_TEMPLATES = 128
_PHASES = np.outer(np.arange(HARMONICS), np.arange(SPOKES)) * 2 * np.pi / SPOKES
_WAVES = torch.tensor(np.stack([np.cos(_PHASES), np.sin(_PHASES)], 1).reshape(-1, SPOKES), dtype=torch.bfloat16)
_TERMS_OF_HARMONIC = np.bincount(HARMONIC_OF_TERM).tolist()


class Described(NamedTuple):
    means: Tensor
    terms: Tensor


class Shown(NamedTuple):
    """What the windows on objects show."""

    first: NDArray  # the object's first template among all
    templates: NDArray  # how many it has
    degrees: NDArray  # from the truth, for each of them at each roll


def fit(groups: Sequence[Group], steps: int, rng: Generator) -> None:
    appearances, objects, shown, clutter = _samples(groups, rng)
    template = Perceptron(appearances.shape[2], 208, WIDTH + EMBEDDING)
    embedding = Perceptron(objects.means.shape[1], 128, EMBEDDING)
    template.bias.data[-1], embedding.bias.data[-1] = -2.5, 2.5  # start from long odds against every window
    to_terms, own = torch.from_numpy(TO_TERMS * TERM_GAIN), torch.arange(OBJECTS)

    def losses() -> Tensor:
        chosen, others = rng.integers(len(shown.first), size=OBJECTS), rng.integers(len(clutter.means), size=CLUTTER)
        nearest, roll = np.divmod(shown.degrees[chosen].reshape(OBJECTS, -1).argmin(axis=1), SPOKES)
        views = np.vstack([nearest, rng.integers(shown.templates[chosen], size=(OTHER_VIEWS, OBJECTS))])
        means, terms = (torch.cat([a[chosen], b[others]]) for a, b in zip(objects, clutter, strict=True))
        with torch.autocast("cpu", torch.bfloat16):
            outputs = template(appearances[(shown.first[chosen] + views).ravel()])
            weights = (to_terms @ outputs[..., :WIDTH]).view(-1, TERMS, 2, WIDTH)
            embedded = embedding(means)
        rough = embedded.float() @ outputs[..., WIDTH:].mean(1, dtype=torch.float32).T
        whole = rough[:, :OBJECTS] + _by_roll(terms, weights[:OBJECTS]).max(2).values
        poses = (rough[:OBJECTS, :, None] + _by_roll(terms[:OBJECTS], weights)).view(OBJECTS, -1, OBJECTS, SPOKES)[
            own, :, own
        ]
        right, wrong = (
            poses[own, 0, roll],
            torch.from_numpy(shown.degrees[chosen, views].swapaxes(0, 1) > WRONG_DEGREES),
        )
        confused = (
            (poses + torch.tensor([0.0] + [2.5] * OTHER_VIEWS)[:, None]).masked_fill(~wrong, -30).logsumexp((1, 2))
        )
        against = torch.ones(OBJECTS + CLUTTER, OBJECTS) / (CLUTTER * OBJECTS)
        against[:OBJECTS] *= 0.15 * torch.from_numpy(shown.first[chosen, None] != shown.first[chosen])
        return torch.stack(
            [
                softplus(-rough[own, own]).mean(),
                EMBEDDING_ODDS * (softplus(rough[:, :OBJECTS]) * against).sum(),
                softplus(-right).mean(),
                WHOLE_ODDS * (softplus(whole) * against).sum(),
                softplus(confused - right).mean(),
            ]
        )

    descend([template, embedding], losses, steps, 0.005, 0.005)
    template.network().save("template")
    embedding.network().save("embedding")


def _by_roll(terms: Tensor, weights: Tensor) -> Tensor:
    """What `rings.best_rolls` sums, for every window, view and roll."""
    both = torch.stack([weights, torch.stack([-weights[:, :, 1], weights[:, :, 0]], 2)])
    pairs = zip(terms.split(_TERMS_OF_HARMONIC, 1), both.split(_TERMS_OF_HARMONIC, 2), strict=True)
    sums = torch.cat([weight.flatten(2).flatten(0, 1) @ term.flatten(1).T for term, weight in pairs])
    return (sums.view(2 * HARMONICS, -1).T @ _WAVES).view(len(weights), len(terms), SPOKES).transpose(0, 1)


def _samples(groups: Sequence[Group], rng: Generator) -> tuple[Tensor, Described, Shown, Described]:
    """Every template's appearance; the window nearest to each object in each scene; and windows of clutter."""
    appearances: list[Tensor] = []
    objects, shown, clutter = [], [], []
    for group in groups:
        firsts = []
        for arrays in group.members.values():
            firsts.append(len(appearances))
            for cutout in map(cutout_of, arrays["patches"][arrays["template_views"]]):
                appearances.append(
                    torch.from_numpy(appearance_on_rings(cutout.in_grey() if group.grey else cutout)).bfloat16()
                )
        for scene in list(range(len(group))) * 2:  # at two sizes of the pyramid
            image = group.image(scene, rng)
            pyramid = build_pyramid(image, 0.6 * STEP ** rng.random())
            windows = open_windows(pyramid, list(range(len(pyramid.levels))))
            radii = windows.radii[windows.table["level"]]
            picks, shares = [], radii**0.6 * (radii < min(image.shape[:2]) / 2)
            for known, window, degrees in _objects_in(group, scene, windows, shares):
                picks.append(window)
                shown.append(
                    (
                        firsts[known],
                        len(degrees),
                        np.pad(degrees, ((0, MOST_TEMPLATES - len(degrees)), (0, 0)), constant_values=180),
                    )
                )
            objects.append(_described(windows, picks))
            clutter.append(_described(windows, rng.choice(len(radii), 10 + 4 * len(picks), p=shares / shares.sum())))
    on_objects, on_clutter = (Described(*map(torch.cat, zip(*each, strict=True))) for each in (objects, clutter))
    return torch.stack(appearances), on_objects, Shown(*map(np.array, zip(*shown, strict=True))), on_clutter


def _objects_in(group: Group, scene: int, windows: Windows, shares: NDArray) -> Iterator[tuple[int, int, NDArray]]:
    """Each object, its window, and how far each template and roll is from it. Zeroes the `shares` of windows on it."""
    library, truths, table = group.library, group.truths(scene), windows.table
    poses = np.array(truths["pose"], HYPOTHESIS)
    complete(poses, library.objects, library.views, Pinhole())
    for truth, pose in zip(truths, poses, strict=True):
        apart = np.hypot(table["x"] - pose["centre"][0], table["y"] - pose["centre"][1]) / pose["radius"]
        resized = abs(np.log(windows.radii / pose["radius"]))[table["level"]]
        shares[np.hypot(apart, resized) < 0.5] = 0
        nearest, arrays = int((apart + 100 * resized).argmin()), library.arrays[pose["object"]]
        if truth["visible"] > LEAST_VISIBLE and not truth["twin"] and apart[nearest] < 0.3 and resized[nearest] < 0.15:
            tried = ROLLS @ arrays["rotations"][arrays["template_views"], None]
            # The nearest is the very pose, since a print may tell apart the poses of a symmetric shape.
            degrees = separation(nearest_equivalent(pose["rotation"], truth["period"], tried), tried) + 1
            degrees.flat[separation(pose["rotation"], tried).argmin()] = 0
            yield int(pose["object"]), nearest, degrees.astype(np.uint8)


def _described(windows: Windows, chosen: Sequence[int] | NDArray) -> Described:
    table = windows.table[np.array(chosen, int)]
    terms, scratch = np.empty((len(table), TERMS, 2, WIDTH), np.float32), np.empty((SPOKES, WIDTH), np.float32)
    for window, out in zip(table, terms, strict=True):
        describe(windows.cells, window["cell"], window["pitch"], scratch, out)
    return Described(torch.from_numpy(windows.ring_means(table)).bfloat16(), torch.from_numpy(terms).bfloat16())
