"""The steps that make the shipped networks, in order. Each is skipped once the work folder records it as done."""

import itertools
import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from recognition import networks
from recognition.fitting import comparator, stages, templates
from recognition.fitting.corpus import Group, Source, make_group
from recognition.fitting.deployment import export
from recognition.fitting.layers import Comparator
from recognition.fitting.mining import mine
from recognition.fitting.pairs import batches
from recognition.networks import comparator as deployed
from viewsphere_core.errors import ViewsphereError

RECORD = "record.json"
LIBRARIES = ("numpy", "opencv-contrib-python", "onnxruntime", "torch", "viewsphere")


@dataclass(frozen=True)
class Round:
    """Of the comparator's training."""

    steps: int
    rates: tuple[float, float]  # the first and last share of the full learning rate
    mined: bool = True


@dataclass(frozen=True)
class Recipe:
    groups: int
    template_groups: Sequence[range]  # of those; the samples for the templates must all be held in memory,
    stage_groups: Sequence[range]  # and so must the stages' hypotheses
    steps: int  # for the templates, and for each stage
    rounds: tuple[Round, ...]


FULL = Recipe(
    174,
    (range(76), range(138, 174)),
    (range(40), range(138, 162)),
    20_000,
    (
        Round(5250, (1.0, 0.35), mined=False),
        Round(3000, (0.6, 0.05)),
        Round(4250, (0.6, 0.45)),
        Round(15_500, (0.6, 0.0)),
        Round(11_250, (0.45, 0.0)),
    ),
)
SMOKE = Recipe(1, (range(1),), (range(1),), 30, (Round(2, (1.0, 1.0), mined=False), Round(2, (1.0, 0.0))))


def fit(work: Path, source: Callable[[int], Source], recipe: Recipe) -> None:
    """Replace the networks in `networks.FOLDER`, and record beside them how they were made."""
    (work / "objects").mkdir(parents=True, exist_ok=True)
    networks.FOLDER.mkdir(parents=True, exist_ok=True)
    begun: dict = (
        json.loads((work / RECORD).read_bytes())
        if (work / RECORD).exists()
        else {"recipe": repr(recipe), "seconds": {}}
    )
    if begun.get("recipe") != repr(recipe):
        raise ViewsphereError(f"{work} holds the work of another recipe. Name another folder.")
    (work / RECORD).write_text(json.dumps(begun))
    seconds = begun["seconds"]
    for seed, (name, step) in enumerate(_steps(work, source, recipe)):
        if name not in seconds:
            print(name, flush=True)
            started = time.monotonic()
            torch.manual_seed(seed)
            step(np.random.default_rng(seed))
            seconds[name] = round(time.monotonic() - started)
            (work / RECORD).write_text(json.dumps(begun))
    record = {
        "recipe": asdict(recipe),
        "seconds": seconds,
        "libraries": {name: version(name) for name in LIBRARIES},
        "files": networks.checksums(),
    }
    (networks.FOLDER / RECORD).write_text(json.dumps(record, indent=1, default=repr) + "\n")


def _steps(
    work: Path, source: Callable[[int], Source], recipe: Recipe
) -> Iterator[tuple[str, Callable[[Generator], None]]]:
    yield "corpus", lambda _: _render(work, source, recipe.groups)
    groups = [group for number in range(recipe.groups) if (group := Group.open(work, number))]

    def among(ranges: Sequence[range]) -> list[Group]:
        return [groups[number] for number in itertools.chain(*ranges)]

    yield "templates", partial(templates.fit, among(recipe.template_groups), recipe.steps)
    yield "stages", partial(stages.fit, among(recipe.stage_groups), recipe.steps)
    for number, each in enumerate(recipe.rounds):
        yield f"comparator {number + 1}", partial(_round, work, groups, number, each)


def _render(work: Path, source: Callable[[int], Source], count: int) -> None:
    missing = [number for number in range(count) if Group.open(work, number) is None]
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(make_group, work), missing, map(source, missing)))


def _round(work: Path, groups: list[Group], number: int, plan: Round, rng: Generator) -> None:
    network = Comparator()
    if number:
        network.load_state_dict(torch.load(work / f"comparator{number - 1}.pt", weights_only=True))
    mined = {
        (index, scene): found
        for index, group in enumerate(groups if plan.mined else ())
        for scene, found in enumerate(mine(group, rng))
    }
    pairs = batches(groups, mined, comparator.BATCH, rng)
    comparator.fit(network, pairs, plan.steps, plan.rates, work / f"comparator{number}.pt")
    export(network, itertools.islice(pairs, 8), deployed.FILE)
    deployed.session.cache_clear()
