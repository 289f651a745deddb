"""A model put to the test, on pictures that it was not trained on."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from acquisition.store import SYMMETRIES, Dataset, DatasetError, Progress
from recognition.batch import Result, recognize_all
from recognition.detection import Detection, Search
from recognition.evaluation import EvaluationError
from recognition.evaluation.answers import read_answers
from recognition.evaluation.cases import Case, Instance
from recognition.evaluation.summary import Evaluation
from recognition.model.opened import DEFAULT_SEARCH, Model
from viewsphere import bop_tests, labelled
from viewsphere_core.transform import Transform

_SAME_RIG = "They share its backdrop and light, so figures in clutter will be lower. For those, give a test folder."


def evaluate(
    model: Model | str | os.PathLike[str],
    tests: Dataset | str | os.PathLike[str],
    search: Search = DEFAULT_SEARCH,
    *,
    symmetries: Mapping[str, str] | None = None,
    answers: str | os.PathLike[str] | None = None,
    bop_ids: Mapping[str, str] | None = None,
    limit: int | None = None,
    threads: int = 1,
    progress: Progress | None = None,
) -> Evaluation:
    """Test a model on a folder with a truth.json or a poses.csv, on BOP scenes, or on views held out of a dataset.

    `symmetries` adds to those the model was trained with. With `answers`, a file of results is judged in place
    of the model's own. `limit` tests that many pictures at most, spread over all of them. `bop_ids` numbers the objects
    as BOP scenes do.
    """
    model = model if isinstance(model, Model) else Model.load(model)
    declared = _symmetries(model, symmetries or {})
    with ExitStack() as stack:
        notes, errors, passed_over = list[str](), list[str](), list[str]()
        if not isinstance(tests, Dataset) and labelled.is_test_folder(Path(tests)):
            found = labelled.read_test_folder(Path(tests), model.objects, limit)
            cases, errors, passed_over = found.cases, found.errors, found.notes
        elif not isinstance(tests, Dataset) and bop_tests.find_scenes(Path(tests)):
            found = bop_tests.read_scenes(Path(tests), model, bop_ids or {}, limit)
            cases, errors, passed_over = found.cases, found.errors, found.notes
            search = replace(search, intrinsics=search.intrinsics or (cases[0].camera if cases else None))
        else:
            dataset = tests if isinstance(tests, Dataset) else _open_dataset(Path(tests), stack)
            declared = {name: dataset.symmetry(name) for name in dataset.objects()} | dict(symmetries or {})
            model, cases, notes = _hold_out(model, dataset, stack, progress)
            cases = labelled.evenly(cases, limit)
        fresh = [_in_millimetres(case, model, search) for case in cases if not labelled.was_taught(model, case)]
        notes += [*_notes(model, fresh, len(cases) - len(fresh), search), *passed_over]
        if not fresh:
            raise EvaluationError(errors[0] if errors else _nothing_to_test(len(cases)))
        if answers is None:
            evaluation = run_cases(model, fresh, search, declared, threads=threads, progress=progress)
        else:
            evaluation = Evaluation.of(fresh, read_answers(Path(answers), fresh), declared, _origins(model))
            if missing := sum(outcome.ms is None for outcome in evaluation.outcomes):
                notes.append(f"{missing} pictures have no answer, which counts as no detection.")
        return replace(evaluation, notes=notes, errors=[*errors, *evaluation.errors])


def run_cases(
    model: Model,
    cases: Sequence[Case],
    search: Search,
    symmetries: Mapping[str, str],
    *,
    threads: int = 1,
    progress: Progress | None = None,
) -> Evaluation:
    tested, results, errors = [], [], []
    pictures = [(case.name, case.read, replace(search, intrinsics=case.camera or search.intrinsics)) for case in cases]
    answers = recognize_all(model, pictures, search, threads=threads)
    for done, (case, result) in enumerate(zip(cases, answers, strict=True), 1):
        if isinstance(result, Result):
            tested.append(case)
            results.append(result)
        else:
            errors.append(str(result))
        if progress:
            progress(done, len(cases))
    if not tested:
        raise EvaluationError(errors[0])
    return replace(Evaluation.of(tested, results, symmetries, _origins(model)), errors=errors)


def _origins(model: Model) -> dict[str, Transform]:
    return {name: model.frames(name).origin for name in model.objects}


def _in_millimetres(case: Case, model: Model, search: Search) -> Case:
    """With the poses that its labels mean in the search's camera, where they say how large each object is."""
    wanted = [each for each in case.instances if "scale" in each.model_fields_set and each.rotation is None]
    if search.intrinsics is None or not wanted:
        return case
    camera = search.intrinsics.for_picture(case.read().shape[1::-1])

    def located(truth: Instance) -> Instance:
        if truth not in wanted or truth.object not in model.objects:
            return truth
        labels = Detection(
            truth.object, 1.0, truth.x, truth.y, truth.azimuth, truth.elevation, truth.roll, truth.scale, (0, 0, 1, 1)
        )
        pose = model.labelling(truth.object).located(labels, camera).pose
        return truth.model_copy(update=vars(pose @ model.frames(truth.object).origin)) if pose else truth

    return replace(case, instances=tuple(map(located, case.instances)))


def _symmetries(model: Model, given: Mapping[str, str]) -> dict[str, str]:
    for name, symmetry in given.items():
        if name not in model.objects:
            raise EvaluationError(f"The model knows no {name!r} to call symmetric. It has: {', '.join(model.objects)}.")
        if symmetry not in SYMMETRIES:
            raise EvaluationError(f"{symmetry!r} is not a symmetry. Use one of: {', '.join(SYMMETRIES)}.")
    return {name: model.symmetry(name) for name in model.objects} | dict(given)


def _open_dataset(path: Path, stack: ExitStack) -> Dataset:
    if any(any(path.glob("*/" * depth + "scene_camera.json")) for depth in range(3)):
        raise EvaluationError(
            f"The BOP scenes in {path} have no scene_gt.json, so there is no truth to test against. Give a validation "
            "split, or write results for BOP's server with `viewsphere recognize` and --bop."
        )
    try:
        return stack.enter_context(Dataset.open(path))
    except DatasetError as error:
        raise EvaluationError(
            f"{path} holds no truth.json, poses.csv or BOP scene, so it was tried as a dataset: {error}"
        ) from None


def _hold_out(
    model: Model, dataset: Dataset, stack: ExitStack, progress: Progress | None
) -> tuple[Model, list[Case], list[str]]:
    """The model to test and its cases: views it never saw or, failing that, a twin trained without some."""
    views = {name: dataset.proven_views(name) for name in dataset.objects()}
    views = {name: listed for name, listed in views.items() if listed}
    chosen = {name: labelled.unseen_views(dataset, views[name], model) for name in views}
    note = "These are the dataset's views of the poses that the model was not trained on."
    held_out = {name: labelled.held_out_views(views[name]) for name in views}
    if any(len(chosen[name]) < max(len(held_out[name]), 1) for name in views):  # a filled gap alone proves little
        from recognition.model.training import train

        chosen = held_out
        held = {view.id for listed in chosen.values() for view in listed}
        if not held:
            raise EvaluationError(
                f"{dataset.path} has too few poses to hold any out. Capture more, or give a test folder."
            )
        known = set(model.objects)
        twin = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="viewsphere-", ignore_cleanup_errors=True)))
        train(
            dataset,
            twin,
            method=model.method,
            config=model.config,
            views=lambda view: view.object in known and view.id not in held,
            progress=progress,
        )
        model = Model.load(twin)
        note = (
            f"The model was trained on this dataset, so a twin was trained without every {labelled.HOLD_OUT_EVERY}th "
            "pose and tested on those. They lie twice as far from its views as a new pose would at worst."
        )
    cases = [labelled.view_case(dataset, view, model.objects) for listed in chosen.values() for view in listed]
    return model, cases, [note, _SAME_RIG]


def _notes(model: Model, cases: Sequence[Case], trained: int, search: Search) -> list[str]:
    notes = [f"{trained} pictures are left out, because the model was trained on them."] if trained else []
    if unknown := {truth.object for case in cases for truth in case.instances} - set(model.objects):
        notes.append(f"The model does not know {', '.join(sorted(unknown))}: these count as missed.")
    if search.objects or search.expect or search.region:
        notes.append("The search was narrowed: objects that it leaves out count as missed.")
    return notes


def _nothing_to_test(pictures: int) -> str:
    if not pictures:
        return "There are no test pictures. List some in truth.json, or add views to the dataset."
    return (
        f"The model was trained on all {pictures} test pictures, so they would prove nothing. "
        "Give other pictures, or give the dataset, from which views are then held out."
    )
