"""Views with poses of their own, found masks, and the way from format 1."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from acquisition.store import Dataset, DatasetError, NewView, find_suspects
from acquisition.store.rebuilding import rebuild
from viewsphere_core.camera import Intrinsics
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import rotation

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1/dataset"
DISC = (np.hypot(*np.mgrid[-16:16, -24:24]) < 10) * np.uint8(255)


def add_posed(dataset, picture, name="cup", seed=100):
    """Of two sizes."""
    views = []
    for number, (width, height) in enumerate([(48, 32), (32, 48), (48, 32)]):
        camera = Intrinsics(60, 60, width / 2, height / 2, (0.01,), size=(width, height))
        pose = CameraPose.of(camera, rotation(100 * number, 20, 35), (0, 0, 300 + number), metric=False)
        file, _ = dataset.put_picture(picture(seed + number, width, height))
        views.append(NewView(name, 0, 0, "", width, height, file, pose=pose, placement=number // 2))
    dataset.add_views(views)
    dataset.set_masks({dataset.views(name)[0].id: DISC}, origin="found")
    return [view.pose for view in views]


def fields(dataset, name="cup"):
    return [(view.file, view.mask_file, view.mask_origin, view.pose, view.placement) for view in dataset.views(name)]


def test_labels_follow_from_a_views_own_pose(dataset, picture):
    poses = add_posed(dataset, picture)
    views = dataset.views("cup")
    assert [(view.azimuth, view.elevation, view.placement) for view in views] == [
        (0, 20, 0),
        (100, 20, 0),
        (200, 20, 1),
    ]
    assert [view.pose for view in views] == poses
    assert [view.mask_origin for view in views] == ["found", None, None]
    info = dataset.info()["objects"]["cup"]
    assert (info["own_poses"], info["placements"], info["calibrated"]) == (3, 2, False)
    assert find_suspects(dataset, "cup") == []


def test_a_found_mask_never_replaces_a_given_one(dataset):
    first, second = (view.id for view in dataset.views("mug")[:2])
    before = dataset.fingerprint("mug")
    dataset.set_masks({first: DISC}, origin="given")
    dataset.set_masks({first: ~DISC, second: DISC[::2, ::2]}, origin="found")
    assert (dataset.read_mask(dataset.view(first)) == DISC).all()
    assert (dataset.read_mask(dataset.view(second)) == DISC).mean() > 0.95
    assert dataset.fingerprint("mug") != before
    dataset.set_masks({first: None, second: None}, origin="found")
    assert [view.mask_origin for view in dataset.views("mug")[:2]] == ["given", None]
    with pytest.raises(DatasetError, match="does not fit"):
        dataset.set_masks({second: DISC.T}, origin="found")


def test_poses_outlast_undo_merge_and_rebuild(dataset, picture, tmp_path):
    add_posed(dataset, picture)
    before, fingerprint = fields(dataset), dataset.fingerprint("cup")
    dataset.remove_object("cup")
    dataset.undo()
    with Dataset.create(tmp_path / "copy") as copy:
        assert (copy.merge(dataset), copy.merge(dataset)) == (11, 0)
    (copy.path / "index.sqlite").unlink()
    rebuild(copy.path)
    with Dataset.open(copy.path) as rebuilt:
        assert (fields(rebuilt), rebuilt.fingerprint("cup")) == (before, fingerprint)


def test_views_posed_in_other_axes_are_not_merged(dataset, picture, tmp_path):
    add_posed(dataset, picture)
    dataset.remove_views(view.id for view in dataset.views("cup")[1:])
    with Dataset.create(tmp_path / "other") as other:
        add_posed(other, picture, seed=200)
        other.remove_views([other.views("cup")[0].id])
        with pytest.raises(DatasetError, match="axes"):
            dataset.merge(other)


def test_format_1_is_left_alone_until_it_is_written_to(tmp_path, picture):
    path = Path(shutil.copytree(FORMAT_1, tmp_path / "old"))
    with Dataset.open(path) as dataset, Dataset.open(path) as onlooker:
        ducks, fingerprint = dataset.views("duck"), dataset.fingerprint("duck")
        assert {(view.mask_origin, view.pose, view.placement) for view in ducks} == {("given", None, 0)}
        assert (dataset.info()["format"], dataset.verify()) == (1, [])
        assert (path / "index.sqlite").read_bytes() == (FORMAT_1 / "index.sqlite").read_bytes()
        add_posed(dataset, picture)
        assert (dataset.info()["format"], dataset.views("duck"), dataset.fingerprint("duck")) == (2, ducks, fingerprint)
        assert (cups := fields(onlooker)) == fields(dataset)
    shutil.copy(FORMAT_1 / "index.sqlite", path)  # an old copy is put back, and catches up from the journal
    with Dataset.open(path) as dataset:
        dataset.set_symmetry("mug", "none")
        assert (fields(dataset), dataset.views("duck")) == (cups, ducks)
