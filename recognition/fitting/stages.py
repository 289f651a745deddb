"""Fits each alignment stage's perceptron on the hypotheses that the search really hands to that stage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from recognition.cascade import Budget, Query
from recognition.detection import Search
from recognition.fitting.corpus import Group
from recognition.fitting.labels import LEAST_VISIBLE, UNSURE, Errors, errors
from recognition.fitting.perceptrons import Perceptron, descend
from recognition.kernels.records import HYPOTHESIS, STAGES, joined
from recognition.networks.perceptron import Network
from recognition.pipeline import DenseRecogniser
from recognition.refinement.alternatives import alternatives
from viewsphere_core.geometry import Floats, separation

# By stage, the offset and degrees that count as right, and as wrong: a later stage mends what an earlier one leaves.
RIGHT, WRONG = ((0.25, 25), (0.2, 20), (0.15, 10)), ((0.35, 38), (0.35, 33), (0.25, 20))
BUDGET = Budget(1200, 3, (600, 70, 16), (30, 10, 6), 3)
BATCH, PAIRS, HIDDEN = 512, 128, 93
DECAY, NOISE = 0.08, 0.15  # both keep the networks from learning the simulator's own quirks
MERIT_RIDGE, MERIT_GAIN = 0.05, 1.5


@dataclass
class Trial:
    """One scene on its way through the stages."""

    scene: int
    first_member: int  # of the group, that the query calls object 0
    query: Query
    truths: NDArray
    hypotheses: NDArray


def first_passes(group: Group, rng: Generator) -> Iterator[Trial]:
    """Each scene searched for all the group's objects, and for one alone, which digs far deeper into the clutter."""
    objects = group.objects()
    together, alone = DenseRecogniser(objects), [DenseRecogniser({name: objects[name]}) for name in objects]
    for scene in range(len(group)):
        image = group.image(scene, rng)
        truths, member = group.truths(scene).copy(), int(rng.integers(len(alone)))
        own = truths[truths["pose"]["object"] == member]
        own["pose"]["object"] = 0
        for recogniser, first, shown in ((together, 0, truths), (alone[member], member, own)):
            state = recogniser.start(image, Search(mode="rig" if group.upright[scene] else "free"))
            found = state.proposer.propose(BUDGET.windows // (8 if state.query.upright else 1), BUDGET.views)
            yield Trial(scene, first, state.query, shown, BUDGET.entrants(found, 0))


def fit(groups: Sequence[Group], steps: int, rng: Generator) -> None:
    trials = [_thinned(trial, rng) for group in groups for trial in first_passes(group, rng)]
    for stage in range(len(STAGES)):
        for trial in trials if stage else ():
            trial.hypotheses = (
                BUDGET.entrants(trial.hypotheses, 1) if stage == 1 else trial.query.finalists(trial.hypotheses, BUDGET)
            )
        cues = [trial.query.cues(trial.hypotheses, stage) for trial in trials]
        _fit_stage(trials, cues, stage, steps, rng).save(f"stage{stage}")
        for trial, seen in zip(trials, cues, strict=True):
            trial.query.weigh(trial.hypotheses, seen, stage)


def _thinned(trial: Trial, rng: Generator) -> Trial:
    """Most clutter is easy, so a part of it will do; and near each object, the stages must see many poses."""
    found, shown = (
        trial.hypotheses,
        np.array(trial.truths["pose"][trial.truths["visible"] >= LEAST_VISIBLE], HYPOTHESIS),
    )
    near = alternatives(trial.query.library, shown, trial.query.upright)
    trial.hypotheses = joined(
        found[rng.random(len(found)) < 0.3 + 30 / np.arange(1, len(found) + 1)], near[rng.random(len(near)) < 0.25]
    )
    return trial


def _ranked_pairs(off: Errors, hypotheses: NDArray, truths: NDArray, stage: int, rng: Generator) -> NDArray[np.int64]:
    """Indices of a right pose, and of a clearly worse pose of the same instance."""
    near = np.flatnonzero(off.within(0.6) & ~off.twin & (off.visible >= LEAST_VISIBLE))
    # A print may tell apart the poses of a symmetric shape, so the very pose ranks above its equivalents.
    exact = separation(hypotheses["rotation"][near], truths["pose"]["rotation"][off.instance[near]])
    right, close = off.within(*RIGHT[stage])[near], off.within(*WRONG[stage])[near]
    grades, instance = (
        np.select([right & (exact < 6), right & (exact < 20), right, close], [6, 5, 4, 3], 1),
        off.instance[near],
    )
    first, second = np.nonzero((instance[:, None] == instance) & (grades[:, None] >= np.maximum(grades + 2, 4)))
    return rng.permutation(np.column_stack([near[first], near[second]]))[:80]


def _fit_stage(trials: list[Trial], cues: list[NDArray], stage: int, steps: int, rng: Generator) -> Network:
    labels, ranked, start = [], [], 0
    for trial in trials:
        off = errors(trial.hypotheses, trial.truths)
        right = off.within(*RIGHT[stage])
        labels.append(np.column_stack([off.label(right, off.within(*WRONG[stage])), off.label(right, off.within(0.4))]))
        ranked.append(start + _ranked_pairs(off, trial.hypotheses, trial.truths, stage, rng))
        start += len(right)
    inputs, targets, pairs = np.concatenate(cues), torch.from_numpy(np.concatenate(labels)), np.concatenate(ranked)
    mean, spread = inputs[::7].mean(axis=0), inputs[::7].std(axis=0) + 1e-2
    inputs -= mean
    inputs /= spread
    perceptron, noise = Perceptron(inputs.shape[1], HIDDEN, 3), NOISE * torch.randn(8 * BATCH, inputs.shape[1])

    def losses() -> Tensor:
        chosen = np.concatenate([rng.integers(len(inputs), size=BATCH), *pairs[rng.integers(len(pairs), size=PAIRS)].T])
        odds = perceptron(
            torch.from_numpy(inputs[chosen]) + noise[rng.integers(len(noise) - len(chosen)) :][: len(chosen)]
        )
        (single, better, worse), target = odds.split([BATCH, PAIRS, PAIRS]), targets[chosen[:BATCH]]
        verdicts = functional.binary_cross_entropy_with_logits(single[:, :2], target, (target != UNSURE).float())
        return torch.stack([2 * verdicts, functional.softplus(worse[:, 0] - better[:, 0]).mean() / 8])

    descend([perceptron], losses, steps, 0.003, DECAY)
    fitted = perceptron.network()
    first, bias, second = fitted.first, fitted.bias, fitted.second
    first[:, -1], second[:, -1] = _merit(inputs[pairs[:100_000, 0]] - inputs[pairs[:100_000, 1]]), 0
    return Network(first / spread[:, None], bias - (mean / spread) @ first, second)


def _merit(differences: NDArray) -> Floats:
    """Weights that put the better of two poses first. Linear and held small, they carry over to other objects best."""
    spread = differences.std(axis=0) + 1e-3
    scaled, weights = (differences / spread).astype(np.float64), np.zeros(len(spread))
    for _ in range(8):  # Newton's method on a ridge logistic regression
        upset = 1 / (1 + np.exp(np.minimum(scaled @ weights, 30)))
        curvature = (scaled.T * upset * (1 - upset)) @ scaled / len(scaled) + MERIT_RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, scaled.T @ upset / len(scaled) - MERIT_RIDGE * weights)
    return MERIT_GAIN * weights / spread
