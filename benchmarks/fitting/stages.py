"""Fits each stage's network on the hypotheses that the search really hands to that stage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.fitting.corpus import LEAST_VISIBLE, Group, Truth
from benchmarks.fitting.descent import Learner, Singles, sigmoid
from recognition.cascade import Budget, Query, joined
from recognition.detection import Search
from recognition.kernels.records import HYPOTHESIS, STAGES
from recognition.learning import DenseConfig, embedding_arrays, learn_templates
from recognition.modelling.library import GREY, PREFIX, Library
from recognition.networks.perceptron import Network
from recognition.pipeline import DenseRecogniser
from recognition.refinement.alternatives import alternatives
from viewsphere_core.geometry import Floats, separation

RIGHT_DEGREES = (20, 14, 10)  # by stage: a later stage can still mend what an earlier one leaves
WRONG_DEGREES = (30, 25, 20)
BATCH, HIDDEN = 512, 93
DECAY, NOISE = 0.08, 0.15  # both keep the networks from learning the simulator's own quirks
MERIT_RIDGE, MERIT_GAIN = 0.05, 1.5


@dataclass
class Trial:
    """One scene on its way through the stages."""

    query: Query
    truths: list[Truth]
    hypotheses: NDArray
    budget: Budget


def recogniser_for(group: Group) -> DenseRecogniser:
    objects = {}
    for member, (shape, seen) in enumerate(zip(group.shapes, group.appearances, strict=True)):
        templates = learn_templates(seen.astype(np.float32))
        # A group is all in colour or all in grey, so one set of templates serves.
        arrays = shape | templates | embedding_arrays() | {GREY + name: array for name, array in templates.items()}
        objects[str(member)] = {PREFIX + name: array for name, array in arrays.items()}
    return DenseRecogniser(objects, DenseConfig())


def start_trials(group: Group, rng: np.random.Generator) -> list[Trial]:
    recogniser, trials = recogniser_for(group), []
    for upright, image, truths in group.scenes:
        search = Search(mode="rig") if upright else Search()
        query = recogniser.prepare(image, search)
        windows, budget = recogniser.windows(query)
        priors = recogniser.expectations.anywhere(windows, upright, query.max_roll)
        found = budget.entrants(
            recogniser.first_pass(query, windows, windows.embeddings(recogniser.library.embedding), priors, budget), 0
        )
        # Most clutter is easy, so a part of it will do; and near each object, the stages must see many poses.
        near = alternatives(recogniser.library, _true_poses(recogniser.library, truths), upright)
        found = joined(
            found[rng.random(len(found)) < 0.3 + 30 / np.arange(1, len(found) + 1)], near[rng.random(len(near)) < 0.4]
        )
        trials.append(Trial(query, truths, found, budget))
    return trials


def _true_poses(library: Library, truths: list[Truth]) -> NDArray:
    seen = [truth for truth in truths if truth.visible >= LEAST_VISIBLE]
    poses = np.zeros(len(seen), HYPOTHESIS)
    for pose, truth in zip(poses, seen, strict=True):
        known = library.objects[truth.member]
        pose["object"], pose["rotation"], pose["x"], pose["y"] = truth.member, truth.rotations[0], truth.x, truth.y
        pose["zoom"], pose["inverse_depth"] = truth.scale * known["unit"], known["inverse_depth"]
    return poses


def labels(library: Library, hypotheses: NDArray, truths: list[Truth], stage: int) -> NDArray[np.int8]:
    """For each hypothesis: is its pose right, is its object there, and a grade that orders the poses of one object.

    The first two are 1 or 0, or -1 where it is too close to call. The grade is 0 away from the object.
    """
    answers = np.zeros((len(hypotheses), 3), np.int8)
    for truth in truths:
        own = np.flatnonzero(hypotheses["object"] == truth.member)
        found, zoom = hypotheses[own], truth.scale * library.objects[truth.member]["unit"]
        off = np.maximum(np.hypot(found["x"] - truth.x, found["y"] - truth.y) / zoom, abs(np.log(found["zoom"] / zoom)))
        degrees, exact = truth.turn_from(found["rotation"]), separation(found["rotation"], truth.rotations[0])
        right, near = (off < 0.15) & (degrees < RIGHT_DEGREES[stage]), (off < 0.25) & (degrees < WRONG_DEGREES[stage])
        sure = 1 if truth.visible >= LEAST_VISIBLE else -1
        answers[own, 0] = np.select([right & (exact < RIGHT_DEGREES[stage]), near], [sure, -1])
        answers[own, 1] = np.select([right & (exact < RIGHT_DEGREES[stage]), off < 0.4], [sure, -1])
        answers[own, 2] = np.select(
            [right & (exact < 6), right & (exact < 20), right, near, off < 0.6], [6, 5, 4, 3, 1]
        )
    return answers


def fit(trials: list[Trial], steps: int, rng: np.random.Generator) -> None:
    for stage in range(len(STAGES)):
        cues = []
        for trial in trials:
            query = trial.query
            if stage == 1:
                trial.hypotheses = trial.budget._replace(per_place=(0, 12, 0)).entrants(trial.hypotheses, 1)
            elif stage == 2:
                trial.hypotheses = query.finalists(trial.hypotheses, trial.budget._replace(per_place=(0, 0, 6)))
            cues.append(query.cues(trial.hypotheses, stage))
        answers = [labels(trial.query.library, trial.hypotheses, trial.truths, stage) for trial in trials]
        _fit_stage(cues, answers, [trial.hypotheses["object"] for trial in trials], steps, rng).save(f"stage{stage}")
        for trial, seen in zip(trials, cues, strict=True):
            trial.query.weigh(trial.hypotheses, seen, stage)


def _rival_pairs(answers: list[NDArray], objects: list[NDArray], rng: np.random.Generator) -> NDArray[np.int64]:
    """Indices of a right pose and of a clearly worse pose of the same object at the same place."""
    pairs, start = [], 0
    for answer, known in zip(answers, objects, strict=True):
        near = np.flatnonzero(answer[:, 2])
        grades, known = answer[near, 2], known[near]
        first, second = np.nonzero((known[:, None] == known) & (grades[:, None] >= np.maximum(grades + 2, 4)))
        pairs.append(start + rng.permutation(np.column_stack([near[first], near[second]]))[:80])
        start += len(answer)
    return np.concatenate(pairs)


def _fit_stage(
    cues: list[Singles], answers: list[NDArray], objects: list[NDArray], steps: int, rng: np.random.Generator
) -> Network:
    inputs, targets, pairs = np.concatenate(cues), np.concatenate(answers), _rival_pairs(answers, objects, rng)
    mean, spread = inputs[::7].mean(axis=0), inputs[::7].std(axis=0) + 1e-2
    inputs -= mean
    inputs /= spread
    learner, alternatives = Learner((inputs.shape[1], HIDDEN, 3), steps, 0.003, DECAY, rng), BATCH // 4
    noise = NOISE * rng.standard_normal((8 * BATCH, inputs.shape[1]), np.float32)
    for _ in range(steps):
        chosen = np.concatenate(
            [rng.integers(len(inputs), size=BATCH), *pairs[rng.integers(len(pairs), size=alternatives)].T]
        )
        odds = learner.forward(inputs[chosen] + noise[rng.integers(len(noise) - len(chosen)) :][: len(chosen)])
        target, slopes = targets[chosen[:BATCH], :2], np.zeros_like(odds)
        slopes[:BATCH, :2] = (sigmoid(odds[:BATCH, :2]) - target) * (target >= 0)
        upset = sigmoid(odds[-alternatives:, 0] - odds[BATCH:-alternatives, 0])
        slopes[BATCH:-alternatives, 0], slopes[-alternatives:, 0] = -upset / 2, upset / 2
        learner.learn(slopes)
    first, bias, second = learner.network.first, learner.network.bias, learner.network.second
    first[:, -1], second[:, -1] = _merit(inputs[pairs[:100_000, 0]] - inputs[pairs[:100_000, 1]]), 0
    return Network(first / spread[:, None], bias - (mean / spread) @ first, second)


def _merit(differences: Singles) -> Floats:
    """Weights that put the better of two poses first. Linear and held small, they carry over to other objects best."""
    spread = differences.std(axis=0) + 1e-3
    scaled, weights = (differences / spread).astype(np.float64), np.zeros(len(spread))
    for _ in range(8):
        upset = sigmoid(-scaled @ weights)
        curvature = (scaled.T * upset * (1 - upset)) @ scaled / len(scaled) + MERIT_RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, scaled.T @ upset / len(scaled) - MERIT_RIDGE * weights)
    return MERIT_GAIN * weights / spread
