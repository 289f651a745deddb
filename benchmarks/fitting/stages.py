"""Fits each stage's network on the hypotheses that the search really hands to that stage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.fitting.corpus import Group, Truth
from benchmarks.fitting.descent import Learner, Singles, sigmoid
from recognition.dense.learning import DenseConfig, learn_templates
from recognition.dense.library import PREFIX, Library
from recognition.dense.networks import Network, network
from recognition.dense.recogniser import DenseRecogniser
from recognition.dense.records import STAGES
from recognition.dense.search import Budget, entrants
from recognition.detection import Search

RIGHT_DEGREES = (20, 15, 12)  # by stage: a later stage can still mend what an earlier one leaves
WRONG_DEGREES = (30, 25, 20)
BATCH = 512


@dataclass
class Trial:
    """One scene on its way through the stages."""

    recogniser: DenseRecogniser
    image: NDArray[np.uint8]
    search: Search
    truths: list[Truth]
    hypotheses: NDArray
    budget: Budget


def recogniser_for(group: Group) -> DenseRecogniser:
    objects = {
        str(member): {
            PREFIX + name: array for name, array in (shape | learn_templates(seen.astype(np.float32))).items()
        }
        for member, (shape, seen) in enumerate(zip(group.shapes, group.appearances, strict=True))
    }
    return DenseRecogniser(objects, DenseConfig())


def start_trials(group: Group) -> list[Trial]:
    recogniser, trials = recogniser_for(group), []
    for number, (kind, image, truths) in enumerate(group.scenes):
        search = Search(mode="rig") if kind in ("strong", "plain") and number % 2 else Search()
        hypotheses, budget = recogniser.first_pass(recogniser.prepare(image, search), image, search)
        trials.append(Trial(recogniser, image, search, truths, entrants(hypotheses, budget, 0), budget))
    return trials


def labels(library: Library, hypotheses: NDArray, truths: list[Truth], stage: int) -> NDArray[np.int8]:
    """For each hypothesis: is its pose right, and is its object there? 1 or 0, or -1 where it is too close to call."""
    answers = np.zeros((len(hypotheses), 2), np.int8)
    for truth in truths:
        own = np.flatnonzero(hypotheses["object"] == truth.member)
        found, zoom = hypotheses[own], truth.scale * library.objects[truth.member]["unit"]
        off = np.maximum(np.hypot(found["x"] - truth.x, found["y"] - truth.y) / zoom, abs(np.log(found["zoom"] / zoom)))
        degrees = truth.turn_from(found["rotation"])
        answers[own, 0] = np.select(
            [(off < 0.15) & (degrees < RIGHT_DEGREES[stage]), (off < 0.25) & (degrees < WRONG_DEGREES[stage])], [1, -1]
        )
        answers[own, 1] = np.select([off < 0.2, off < 0.4], [1, -1])
    return answers


def fit(trials: list[Trial], steps: int, rng: np.random.Generator) -> None:
    for stage in range(len(STAGES)):
        cues = [trial.recogniser.prepare(trial.image, trial.search).cues(trial.hypotheses, stage) for trial in trials]
        answers = [labels(trial.recogniser.library, trial.hypotheses, trial.truths, stage) for trial in trials]
        _fit_stage(cues, answers, [trial.hypotheses["object"] for trial in trials], steps, rng).save(f"stage{stage}")
        for trial, seen in zip(trials, cues, strict=True):
            trial.hypotheses["score"], trial.hypotheses["presence"] = network(f"stage{stage}")(seen).T
            if stage + 1 < len(STAGES):
                trial.hypotheses = entrants(trial.hypotheses, trial.budget, stage + 1)


def _rival_pairs(answers: list[NDArray], objects: list[NDArray], rng: np.random.Generator) -> NDArray[np.int64]:
    """Indices of a right pose and of a wrong pose of the same object at the same place."""
    pairs, start = [], 0
    for answer, known in zip(answers, objects, strict=True):
        right, wrong = np.flatnonzero(answer[:, 0] == 1), np.flatnonzero((answer[:, 0] == 0) & (answer[:, 1] != 0))
        first, second = np.nonzero(known[right, None] == known[wrong])
        pairs.append(start + rng.permutation(np.column_stack([right[first], wrong[second]]))[:60])
        start += len(answer)
    return np.concatenate(pairs)


def _fit_stage(
    cues: list[Singles], answers: list[NDArray], objects: list[NDArray], steps: int, rng: np.random.Generator
) -> Network:
    inputs, targets, pairs = np.concatenate(cues), np.concatenate(answers), _rival_pairs(answers, objects, rng)
    mean, spread = inputs[::7].mean(axis=0), inputs[::7].std(axis=0) + 1e-2
    inputs -= mean
    inputs /= spread
    learner, loss, rivals = Learner((inputs.shape[1], 62, 2), steps, 0.003, 0.05, rng), np.zeros(3), BATCH // 8
    present = np.flatnonzero(targets[:, 1] == 1)
    for step in range(steps):
        chosen = np.concatenate(
            [rng.integers(len(inputs), size=BATCH), *pairs[rng.integers(len(pairs), size=rivals)].T]
        )
        odds, target = learner.forward(inputs[chosen]), targets[chosen[:BATCH]]
        slopes = np.zeros_like(odds)
        slopes[:BATCH] = (sigmoid(odds[:BATCH]) - target) * (target >= 0)
        upset = sigmoid(odds[-rivals:, 0] - odds[BATCH:-rivals, 0])
        slopes[BATCH:-rivals, 0], slopes[-rivals:, 0] = -0.3 * upset, 0.3 * upset
        learner.learn(slopes)
        if step >= steps - 500:
            loss += np.append(abs(slopes[:BATCH]).mean(axis=0), (upset > 0.5).mean()) / 500
    print(
        f"{len(inputs)} hypotheses, {len(present)} on an object; error in pose, presence and rivals: {loss.round(4)}",
        flush=True,
    )
    first, bias, second = learner.network
    return Network(first / spread[:, None], bias - (mean / spread) @ first, second)
