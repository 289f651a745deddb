"""The papers' experiment: methods and their configurations, over view steps, on several kinds of background."""

import fnmatch
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from acquisition.store import Dataset, OwnedFolder, Progress, View, atomic_write
from recognition.detection import Search
from recognition.evaluation import EvaluationError, curves
from recognition.evaluation.cases import Case
from recognition.evaluation.curves import Measurement
from recognition.methods import METHODS, configurations, find_method
from recognition.model.folder import delete_model
from recognition.model.opened import Model
from recognition.model.storage import FORMAT
from recognition.model.training import code_mark, train
from recognition.modelling.views import group_by_pose, thin
from viewsphere import labelled
from viewsphere.evaluation import run_cases

FORMAT_VERSION = 1
_OUTPUTS = ("results.json", "table.txt", "curves.png")
PUBLISHED_STEPS = (4.5, 9.0, 13.5, 18.0, 22.5, 27.0)
PUBLISHED_SEARCH = Search(mode="rig", closed_set=True)


def choose_configs(patterns: Sequence[str] = ()) -> list[tuple[str, str]]:
    """The methods and configurations that match `METHOD` or `METHOD:CONFIG`, with `*` as a wildcard.

    SURF is patented, so only a pattern that spells it out chooses it.
    """
    chosen = []
    for pattern in patterns or ["*"]:
        methods, _, configs = pattern.partition(":")
        matches = [
            (method, config)
            for method in fnmatch.filter(METHODS, methods)
            for config in fnmatch.filter(configurations(method), configs or "*")
            if "surf" in configs or "surf" not in config
        ]
        if not matches:
            names = ", ".join(f"{method}:{config}" for method in METHODS for config in configurations(method))
            raise EvaluationError(f"No configuration matches {pattern!r}. Choose from: {names}.")
        chosen += matches
    return list(dict.fromkeys(chosen))


def reachable_steps(views: Sequence[View], steps: Sequence[float]) -> dict[float, float]:
    """Each spacing that thinning these views really gives, and a step that gives it: a 9° grid has no 13.5°."""
    reached = {}
    for step in sorted(steps):
        poses = np.array([(group[0].azimuth, group[0].elevation) for group in group_by_pose(thin(views, step))])
        nearest = [
            np.sort(abs(poses - pose).max(axis=1))[1] for pose in labelled.evenly(list(poses), 200) if len(poses) > 1
        ]
        spacing = float(np.median(nearest or [step]))
        reached[step if abs(spacing - step) < 0.3 else round(spacing, 1)] = step
    return reached


def run_experiment(
    dataset: Dataset,
    tests: Sequence[Path],
    out: Path,
    *,
    configs: Sequence[tuple[str, str]] | None = None,
    steps: Sequence[float] = PUBLISHED_STEPS,
    limit: int | None = None,
    search: Search = PUBLISHED_SEARCH,
    threads: int = 1,
    progress: Progress | None = None,
) -> list[Measurement]:
    """Train and test every configuration at every step, and write results.json, table.txt and curves.png to `out`.

    A measurement is kept under a hash of all that went into it, so a second run does only what is new.
    """
    from recognition.evaluation.plots import as_png

    if not (names := dataset.objects()):
        raise EvaluationError(f"The dataset at {dataset.path} has no views. Add some with `acquire` or `import`.")
    # Release 0.1.0 kept no record, so there its measurements vouch for the folder.
    unrecorded = not OwnedFolder(out).record.exists() and any(map(_kept, out.glob("measurements/*.json")))
    owned = OwnedFolder(out, sealed=lambda _: unrecorded)
    owned.require_replaceable(*(out / name for name in _OUTPUTS))
    sweep = _Sweep(dataset, _read_tests(dataset, tests, limit), owned, search, threads)
    spacings = reachable_steps(dataset.views(names[0]), steps)
    plan = [(*config, spacing, step) for config in configs or choose_configs() for spacing, step in spacings.items()]
    measurements: list[Measurement] = []
    for done, trial in enumerate(plan):
        if progress:
            progress(done, len(plan))
        measurements += sweep.measure(*trial)
    results, table = json.dumps(as_json(measurements), indent=1), f"{curves.table(measurements)}\n"
    picture = as_png(curves.curves(measurements))
    for name, content in zip(_OUTPUTS, (results.encode(), table.encode(), picture), strict=True):
        owned.write(out / name, content)
    if progress:
        progress(len(plan), len(plan))
    return measurements


def as_json(measurements: Sequence[Measurement]) -> dict[str, object]:
    return {"version": FORMAT_VERSION, "measurements": [asdict(each) for each in measurements]}


def _read_tests(dataset: Dataset, folders: Sequence[Path], limit: int | None) -> dict[str, list[Case]]:
    """Pictures that are in the dataset are left out at every step, so that all steps face the same test."""
    views = {view.digest for name in dataset.objects() for view in dataset.views(name)}
    distinct = len({folder.resolve().name for folder in folders}) == len(folders)
    tests = {}
    for folder in folders:
        if not labelled.is_test_folder(folder):
            raise EvaluationError(f"{folder} holds no truth.json and no poses.csv. Name a folder of labelled pictures.")
        found = labelled.read_test_folder(folder, dataset.objects(), limit)
        if found.errors:
            raise EvaluationError(found.errors[0])
        cases = [case for case in found.cases if case.digest not in views]
        if not any(not truth.optional for case in cases for truth in case.instances):
            raise EvaluationError(f"{folder} has no new picture of the dataset's objects. Name another test folder.")
        tests[folder.resolve().name if distinct else str(folder)] = cases
    return tests


class _Sweep:
    def __init__(
        self, dataset: Dataset, tests: Mapping[str, list[Case]], out: OwnedFolder, search: Search, threads: int
    ) -> None:
        self._dataset, self._tests, self._out, self._search, self._threads = dataset, tests, out, search, threads
        self._symmetries = {name: dataset.symmetry(name) for name in dataset.objects()}
        self._data_key = _key(code_mark(), FORMAT, [(name, dataset.fingerprint(name)) for name in dataset.objects()])
        self._test_keys = {
            test: _key(test, search, self._symmetries, [(case.digest, case.instances) for case in cases])
            for test, cases in tests.items()
        }

    def measure(self, method: str, config: str, spacing: float, step: float) -> Iterator[Measurement]:
        model_key = _key(self._data_key, method, config, find_method(method, config).config, spacing)
        model_path, model, views = self._out.path / "models" / model_key, None, 0
        for test, cases in self._tests.items():
            path = self._out.path / "measurements" / f"{_key(model_key, self._test_keys[test])}.json"
            if (measurement := _kept(path)) is None:
                if model is None:
                    views = train(self._dataset, model_path, method=method, config=config, view_step=step).views
                    model = Model.load(model_path, threads=1)
                evaluation = run_cases(model, cases, self._search, self._symmetries, threads=self._threads)
                figures = evaluation.figures()
                rates = (figures["classified"], figures["localized"], figures.get("median_degrees"))
                images = len(evaluation.outcomes)
                measurement = Measurement(method, config, spacing, test, views, images, *rates, figures["median_ms"])
                path.parent.mkdir(exist_ok=True)
                with atomic_write(path) as file:  # its name is a hash of ours
                    file.write(json.dumps(asdict(measurement)).encode())
            yield measurement
        delete_model(model_path)  # scores of models would fill a disk


def _kept(path: Path) -> Measurement | None:
    try:
        return Measurement(**json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def _key(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]
