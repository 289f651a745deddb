"""Test cases from the three places that hold labelled pictures: a truth.json, a poses.csv and a dataset."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from acquisition.formats.paths import Confined
from acquisition.formats.poses import find_poses, read_table
from acquisition.store import Dataset, PictureError, View, picture_digest, read_picture
from acquisition.store.files import digest_of, stored_form
from acquisition.store.pictures import picture_bytes
from recognition.evaluation.cases import TRUTH_FILE, Case, Instance, centred, read_truth
from recognition.labelling import Labelling
from recognition.model.opened import Model
from recognition.modelling.views import group_by_pose
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.pose import Pose

HOLD_OUT_EVERY = 7  # poses; it divides no usual ring, so the gaps do not line up from ring to ring

Item = TypeVar("Item")


@dataclass
class Labelled:
    cases: list[Case] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # one for each picture that cannot be read
    notes: list[str] = field(default_factory=list)  # what was passed over or assumed


def is_test_folder(folder: Path) -> bool:
    return (folder / TRUTH_FILE).is_file() or (folder.is_dir() and find_poses(folder) is not None)


def evenly(items: Sequence[Item], limit: int | None) -> list[Item]:
    """At most `limit` items from all over the list, which is often sorted by object."""
    count = min(limit or len(items), len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def read_test_folder(folder: Path, known: Collection[str], limit: int | None = None) -> Labelled:
    """In a folder of views, an object that is not `known` is a stranger, of which nothing should be reported."""
    labelled = Labelled()

    def add(make: Callable[[], Case]) -> None:
        try:
            labelled.cases.append(make())
        except PictureError as error:
            labelled.errors.append(str(error))

    def scene(name: str, instances: tuple[Instance, ...]) -> Case:
        path = files.find(name)
        return Case(name.replace("\\", "/"), partial(read_picture, path), instances, picture_digest(path))

    def view(path: Path, name: str, azimuth: float, elevation: float) -> Case:
        stored = stored_form(picture_bytes(path), str(path))
        truth = (centred(name, azimuth, elevation, stored.width, stored.height),) if name in known else ()
        return Case(path.relative_to(files.root).as_posix(), partial(read_picture, path), truth, digest_of(stored.data))

    files = Confined(folder)
    if (folder / TRUTH_FILE).is_file():
        for entry in evenly(list(read_truth(folder / TRUTH_FILE).items()), limit):
            add(partial(scene, *entry))
        if poses := find_poses(folder):
            labelled.notes.append(f"{poses.name} was not used, as the folder has a {TRUTH_FILE}.")
    else:
        rows, labelled.notes = read_table(folder)
        if strangers := sorted({row.object for row in rows} - set(known)):
            labelled.notes.append(f"The model does not know {', '.join(strangers)}: these count as strangers.")
        for row in evenly(rows, limit):
            assert isinstance(row.file, Path)
            add(partial(view, row.file, row.object, row.azimuth, row.elevation))
    return labelled


def view_case(dataset: Dataset, view: View, known: Collection[str]) -> Case:
    truth = centred(view.object, view.azimuth, view.elevation, view.width, view.height)
    if own := view.pose:  # the object lies anywhere in such a picture, and at any size
        labels = Labelling().labels(Pose.from_camera(own.turn, own.position, own.camera, 1.0))
        unscaled = {key: value for key, value in labels.items() if key != "scale"}
        truth = Instance.model_validate({"object": view.object, "tolerance": truth.tolerance, **unscaled})
    name = f"{view.object}, view {view.id}"
    return Case(name, partial(dataset.read, view), (truth,) if view.object in known else (), view.digest)


def was_taught(model: Model, case: Case) -> bool:
    """Whether it is one of the model's training pictures, perhaps resized or saved anew."""
    if model.trained_on(case.digest):
        return True
    with suppress(ViewsphereError):  # an unreadable picture is reported when it is tested
        for truth in case.instances:
            if (taught := model.thumbnails(truth.object)) and taught.include(truth.azimuth, truth.elevation, case.read):
                return True
    return False


def unseen_views(dataset: Dataset, views: Sequence[View], model: Model) -> list[View]:
    """One object's views of the poses that a model has seen under no lamp."""

    def seen(view: View) -> bool:
        return was_taught(model, view_case(dataset, view, model.objects))

    return [view for pose in group_by_pose(views) if not any(map(seen, pose)) for view in pose]


def held_out_views(views: Sequence[View]) -> list[View]:
    """The views of one object to test on and not to train on: whole poses, so that no other lamp gives one away."""
    return [view for pose in group_by_pose(views)[HOLD_OUT_EVERY // 2 :: HOLD_OUT_EVERY] for view in pose]
