"""Fits the two networks of the first pass together: a window's embedding, and a view's template."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.fitting.corpus import GROUP, LEAST_VISIBLE, Group, Truth
from benchmarks.fitting.descent import Learner, Singles, sigmoid
from recognition.kernels.pyramid import STEP, build_pyramid
from recognition.kernels.simd import WIDTH
from recognition.proposal.templates.rings import (
    EMBEDDING,
    HARMONIC_OF_TERM,
    HARMONICS,
    RINGS,
    ROLLS,
    SPOKES,
    TERMS,
    TO_TERMS,
    describe,
)
from recognition.proposal.templates.weights import TERM_GAIN, weights_from
from recognition.proposal.templates.windows import open_windows

VIEWS, CLUTTER = 96, 1024  # in a batch
# How many windows of clutter weigh as much as one missed object, for the embedding alone and for the whole score.
EMBEDDING_ODDS, WHOLE_ODDS = 30, 2000
_PHASES = np.outer(np.arange(SPOKES), np.arange(HARMONICS)) * 2 * np.pi / SPOKES
_WAVES = np.stack([np.cos(_PHASES), np.sin(_PHASES)], -1).reshape(SPOKES, -1).astype(np.float32)


@dataclass(frozen=True)
class Samples:
    means: Singles
    terms: Singles
    labels: NDArray[np.int64]  # the object, its template and its roll; -1 for clutter


def sample_windows(groups: list[Group], rng: np.random.Generator) -> Samples:
    """The window nearest to each object in each scene, twice over at different pyramid sizes, and some of clutter."""
    means, terms, labels, first_template = [], [], [], 0
    for number, group in enumerate(groups):
        starts = first_template + np.cumsum([0] + [len(each) for each in group.appearances])
        first_template = starts[-1]
        for _, image, truths in group.scenes * 2:
            pyramid = build_pyramid(image, 0.6 * STEP ** rng.random())
            windows = open_windows(pyramid, list(range(len(pyramid.levels))))
            radii = windows.radii[windows.table["level"]]
            picks, shares = [], radii**0.6 * (radii < min(image.shape[:2]) / 2)
            for truth in truths:
                template, roll, (x, y), radius = _nearest_template(group.shapes[truth.member], truth)
                apart, resized = (
                    np.hypot(windows.table["x"] - x, windows.table["y"] - y) / radius,
                    abs(np.log(radii / radius)),
                )
                nearest = (apart + 100 * resized).argmin()
                shares[np.hypot(apart, resized) < 0.5] = 0
                if truth.visible > LEAST_VISIBLE and apart[nearest] < 0.3 and resized[nearest] < 0.15:
                    picks.append(nearest)
                    labels.append((number * GROUP + truth.member, starts[truth.member] + template, roll))
            clutter = rng.choice(len(radii), 60 if len(truths) > 1 else 10, p=shares / shares.sum())
            labels += [(-1, -1, -1)] * len(clutter)
            table = windows.table[[*picks, *clutter]]
            described, scratch = (
                np.empty((len(table), TERMS, 2, WIDTH), np.float32),
                np.empty((SPOKES, WIDTH), np.float32),
            )
            for window, out in zip(table, described, strict=True):
                describe(windows.cells, window["cell"], window["pitch"], scratch, out)
            means.append(windows.ring_means(table))
            terms.append(described)
    return Samples(np.concatenate(means), np.concatenate(terms), np.array(labels))


def _nearest_template(shape: dict[str, NDArray], truth: Truth) -> tuple[int, int, NDArray, float]:
    views = shape["template_views"]
    candidates = (ROLLS @ shape["rotations"][views, None]).reshape(-1, 3, 3)
    template, roll = divmod(int((candidates * truth.rotations[0]).sum(axis=(1, 2)).argmax()), SPOKES)
    view, zoom = views[template], truth.scale * shape["unit"][0]
    centre = truth.rotations[0] @ shape["rotations"][view].T @ shape["centres"][view]
    offset = centre[:2] / (1 + shape["inverse_depth"][0] * centre[2]) - shape["picture_centre"]
    return template, roll, (truth.x, truth.y) + zoom * offset, zoom * shape["radii"][view]


def fit(groups: list[Group], windows: Samples, steps: int, rng: np.random.Generator) -> None:
    appearances = np.concatenate([each for group in groups for each in group.appearances])
    objects, clutter = np.flatnonzero(windows.labels[:, 0] >= 0), np.flatnonzero(windows.labels[:, 0] < 0)
    template = Learner((appearances.shape[2], 144, WIDTH + EMBEDDING), steps, 0.007, 0.003, rng)
    embedding = Learner((windows.means.shape[1], 128, EMBEDDING), steps, 0.003, 0.01, rng)
    template.network.bias[-1], embedding.network.bias[-1] = -2.5, 2.5  # start from long odds against every window
    own, losses = np.arange(VIEWS), np.zeros(4)
    for step in range(1, steps + 1):
        chosen = np.concatenate([rng.choice(objects, VIEWS), rng.choice(clutter, CLUTTER)])
        labels, terms = windows.labels[chosen], windows.terms[chosen]
        inputs = appearances[labels[:VIEWS, 1]].astype(np.float32)
        weights, view_embeddings = weights_from(
            template.forward(inputs.reshape(-1, inputs.shape[2])).reshape(VIEWS, RINGS * SPOKES, -1)
        )
        window_embeddings = embedding.forward(windows.means[chosen])
        rough = window_embeddings @ view_embeddings.T
        by_roll = _scores_by_roll(terms, weights)
        rolls = by_roll.argmax(axis=2)
        rolls[own, own] = labels[:VIEWS, 2]
        whole = rough + np.take_along_axis(by_roll, rolls[..., None], 2)[..., 0]

        wrong = (labels[:, :1] != labels[:VIEWS, 0]) * np.where(labels[:, :1] < 0, 1, 0.15).astype(np.float32) / CLUTTER
        slopes = []
        for index, (scores, odds) in enumerate(((rough, EMBEDDING_ODDS), (whole, WHOLE_ODDS))):
            slope = sigmoid(scores) * wrong * odds
            losses[2 * index : 2 * index + 2] += np.logaddexp(0, -scores[own, own]).mean(), slope.sum() / VIEWS
            slope[own, own] = -sigmoid(-scores[own, own])
            slopes.append(slope.astype(np.float32))
        both = slopes[0] + slopes[1]
        outputs = np.empty((VIEWS, RINGS * SPOKES, WIDTH + EMBEDDING), np.float32)
        outputs[..., :WIDTH] = (TO_TERMS * TERM_GAIN).T @ _weight_slopes(terms, slopes[1], rolls).reshape(
            VIEWS, -1, WIDTH
        )
        outputs[..., WIDTH:] = (both.T @ window_embeddings)[:, None] / (RINGS * SPOKES)
        template.learn(outputs.reshape(-1, WIDTH + EMBEDDING))
        embedding.learn(both @ view_embeddings)
        if step % 1000 == 0:
            print(f"step {step}: misses and clutter, by embedding and whole: {(losses / 1000).round(3)}", flush=True)
            losses[:] = 0
    template.network.save("template")
    embedding.network.save("embedding")


def _scores_by_roll(terms: Singles, weights: Singles) -> Singles:
    """What `rings.best_rolls` sums, for every window, view and roll."""
    turned = np.stack([-weights[:, :, 1], weights[:, :, 0]], 2)
    sums = np.empty((HARMONICS, 2, len(terms), len(weights)), np.float32)
    for harmonic in range(HARMONICS):
        part = _part(harmonic)
        for side, each in enumerate((weights, turned)):
            np.matmul(
                terms[:, part].reshape(len(terms), -1), each[:, part].reshape(len(each), -1).T, sums[harmonic, side]
            )
    return (sums.reshape(2 * HARMONICS, -1).T @ _WAVES.T).reshape(len(terms), len(weights), SPOKES)


def _weight_slopes(terms: Singles, slopes: Singles, rolls: NDArray) -> Singles:
    out = np.empty((slopes.shape[1], TERMS, 2, WIDTH), np.float32)
    for harmonic in range(HARMONICS):
        part = _part(harmonic)
        straight, turned = (
            ((slopes * _WAVES[:, 2 * harmonic + side].take(rolls)).T @ terms[:, part].reshape(len(terms), -1)).reshape(
                len(out), -1, 2, WIDTH
            )
            for side in (0, 1)
        )
        out[:, part, 0], out[:, part, 1] = straight[:, :, 0] + turned[:, :, 1], straight[:, :, 1] - turned[:, :, 0]
    return out


def _part(harmonic: int) -> slice:
    return slice(*np.searchsorted(HARMONIC_OF_TERM, (harmonic, harmonic + 1)))
