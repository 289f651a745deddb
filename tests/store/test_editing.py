import errno
import os
import shutil

import pytest

from acquisition.store import Dataset, DatasetError
from acquisition.store.journal import Journal
from acquisition.store.reserve import RESERVE_NAME
from viewsphere_core.camera import Calibration, Intrinsics


def test_removals_are_undone_last_first(dataset):
    before = dataset.info(), dataset.views("mug")
    dataset.set_note("mug", "plan", 1)
    dataset.remove_views([1, 5])
    assert dataset.remove_object("mug") == 3
    assert (dataset.objects(), dataset.note("mug", "plan")) == (["box"], None)
    assert [(removal.views, sorted(removal.objects)) for removal in dataset.removals()] == [
        (2, ["box", "mug"]),
        (3, ["mug"]),
    ]
    assert [dataset.undo(), dataset.undo()] == [3, 2]
    assert (dataset.info(), dataset.views("mug")) == before and dataset.note("mug", "plan") == 1
    with pytest.raises(DatasetError, match="no removal"):
        dataset.undo()


def test_one_unknown_view_removes_none(dataset):
    with pytest.raises(DatasetError, match="no view 99"):
        dataset.remove_views([1, 99])
    assert dataset.view_count() == 8


def test_undo_does_not_double_a_retaken_view(dataset, picture):
    dataset.remove_views([1, 2])
    retaken = dataset.add_view("mug", picture(50), azimuth=0, elevation=10, key="0")
    assert dataset.undo() == 1
    assert [view for view in dataset.views("mug") if view.azimuth == 0] == [retaken]


@pytest.mark.parametrize(
    "remove", [lambda data: data.remove_object("mug"), lambda data: data.remove_views([1, 2, 3, 4])]
)
def test_undo_never_mixes_two_objects_of_one_name(dataset, remove):
    mug = [view.file for view in dataset.views("mug")]
    remove(dataset)
    dataset.rename_object("box", "mug")
    with pytest.raises(DatasetError, match="Rename"):
        dataset.undo()
    dataset.rename_object("mug", "box")
    dataset.undo()
    assert [view.file for view in dataset.views("mug")] == mug


def test_undo_after_starting_an_object_again_swaps_the_two_and_loses_neither(dataset, picture):
    first = dataset.views("mug")
    dataset.remove_object("mug")
    second = [dataset.add_view("mug", picture(50), azimuth=0, elevation=10, key="0")]
    assert (dataset.undo(), dataset.views("mug")) == (4, first)
    assert (dataset.undo(), dataset.views("mug")) == (1, second)
    dataset.rename_object("mug", "cup")
    assert (dataset.undo(), dataset.objects(), dataset.removals()) == (4, ["box", "cup", "mug"], [])


def test_a_full_disk_can_be_freed(dataset, monkeypatch):
    def commit(journal, real=Journal.commit):
        if (dataset.path / RESERVE_NAME).exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        real(journal)

    monkeypatch.setattr(Journal, "commit", commit)
    with pytest.raises(DatasetError, match="Free some disk space"):
        dataset.set_symmetry("mug", "round")
    assert [dataset.remove_views([5]), dataset.remove_object("mug")] == [1, 4]
    dataset.purge()
    assert len(list(dataset.files.on_disk())) == dataset.view_count() == 3 and dataset.removals() == []


def test_a_purge_leaves_the_users_files_among_the_pictures(dataset):
    stored = dataset.files.path(dataset.view(1).file)
    mine = [stored.with_name("film.partial"), dataset.files.folder / "zz" / f"{'0' * 64}.png"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
        os.utime(path, (0, 0))
    dataset.remove_object("mug")
    dataset.purge()
    assert not stored.exists() and all(path.exists() for path in mine)


def test_a_later_merge_brings_retaken_views_and_the_proof_of_labels(dataset, picture, tmp_path):
    dataset.set_note("mug", "capture", {"version": 1, "open": ["90"], "unconfirmed": ["0", "90"]})
    shutil.copytree(dataset.path, tmp_path / "stale")
    with Dataset.create(tmp_path / "copy") as copy, Dataset.open(tmp_path / "stale") as stale:
        copy.merge(dataset)
        assert copy.unproven("mug") == 2
        dataset.remove_views([2])
        dataset.add_view("mug", picture(60), azimuth=90, elevation=10, key="90")
        dataset.set_note("mug", "capture", {"version": 1, "open": [], "unconfirmed": []})
        assert [copy.merge(dataset), copy.merge(stale)] == [1, 0]
        assert (copy.unproven("mug"), copy.fingerprint("mug")) == (0, dataset.fingerprint("mug"))


def test_a_rename_names_its_mistakes(dataset):
    with pytest.raises(DatasetError, match="already has"):
        dataset.rename_object("mug", "box")
    with pytest.raises(DatasetError, match="Did you mean 'mug'"):
        dataset.rename_object("mugg", "cup")


def test_damage_is_named_set_aside_and_retaken(dataset, picture):
    dataset.add_backdrop("box", picture(30), elevation=0)
    first, second = dataset.views("mug")[:2]
    dataset.files.path(first.file).unlink()
    for file in (second.file, dataset.backdrops("box")[0][2]):
        dataset.files.path(file).write_bytes(dataset.files.get(file)[:-20])
    with pytest.raises(DatasetError, match="set-aside"):
        dataset.read(second)
    assert [damage.view for damage in dataset.set_aside()] == [None, first, second]
    assert dataset.verify() == [] and dataset.view_count() == 6
    assert (dataset.read(dataset.add_view("mug", picture(1), azimuth=90, elevation=10, key="90")) == picture(1)).all()


def test_a_purge_deletes_only_what_nothing_needs(dataset, picture):
    dataset.add_view("box", picture(0), azimuth=1, elevation=0)  # shares its file with a view of the mug
    arriving, stray = (dataset.files.path(dataset.put_picture(picture(seed))[0]) for seed in (40, 41))
    mask = dataset.files.path(dataset.put_mask(picture(42)[..., 0] > 99, 48, 32))
    for path in (stray, mask):
        os.utime(path, (0, 0))
    dataset.remove_object("mug")
    assert dataset.purge() > 0
    assert len(list(dataset.files.folder.glob("*/*"))) == 6 and arriving.exists() and not mask.exists()
    assert list(dataset.unlabelled.iterdir()) == [dataset.unlabelled / stray.name]
    assert dataset.verify() == [] and dataset.removals() == []


def test_a_merge_brings_everything_once(dataset, picture, tmp_path):
    calibration = Calibration(Intrinsics(500, 500, 23.5, 15.5), (0.0, 0.0, 600.0))
    dataset.add_view("mug", picture(9), azimuth=3, elevation=0, mask=picture(9)[..., 0] > 99, settings={"gain": 1})
    dataset.add_backdrop("mug", picture(30), elevation=0)
    dataset.set_calibration("mug", calibration)
    dataset.set_symmetry("box", "half-turn")
    dataset.set_note("mug", "plan", [1])
    with Dataset.create(tmp_path / "merged") as merged:
        assert [merged.merge(dataset), merged.merge(dataset)] == [9, 0]
        assert merged.info() == dataset.info() and merged.verify() == []
        assert (merged.fingerprint("mug"), merged.note("mug", "plan")) == (dataset.fingerprint("mug"), [1])


def test_two_captures_under_one_name_are_not_merged(dataset, picture, tmp_path):
    with Dataset.create(tmp_path / "other") as other:
        other.add_view("mug", picture(70), azimuth=0.01, elevation=10, key="0")
        with pytest.raises(DatasetError, match="different pictures of 'mug'"):
            other.merge(dataset)
        assert other.view_count() == 1
