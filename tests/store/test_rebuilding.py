import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from acquisition.store import Dataset, DatasetError
from acquisition.store.journal import JOURNAL_NAME, TABLES, read_journal
from acquisition.store.rebuilding import rebuild

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1/dataset"
DAMAGE = {
    "lost": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-60]),
    "halved": lambda path: path.write_bytes(path.read_bytes()[:20480]),
    "overwritten": lambda path: path.write_bytes(b"not a database" * 100),
}


def rows(dataset):
    return {table: dataset.index.rows(f"SELECT rowid, * FROM {table}") for table in TABLES}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_refused_until_it_is_rebuilt_as_it_was(dataset, picture, damage):
    for elevation in (0, 0, 5):
        dataset.add_backdrop("box", picture(elevation + 30), elevation=elevation)
    dataset.set_note("box", "plan", {"step": 9})
    dataset.remove_views([8])
    dataset.purge()
    dataset.remove_object("mug")
    dataset.rename_object("box", "mug")
    before = rows(dataset)
    with pytest.raises(DatasetError, match="is whole"):
        rebuild(dataset.path)
    dataset.close()
    DAMAGE[damage](dataset.index.path)
    for opened in (Dataset.open, Dataset.create):
        with pytest.raises(DatasetError, match="viewsphere dataset rebuild"):
            opened(dataset.path)
    report = rebuild(dataset.path)
    with Dataset.open(dataset.path) as again:
        assert (report.views, report.unlabelled, rows(again), again.verify()) == (3, 0, before, [])


def test_nothing_is_purged_by_an_index_that_is_damaged_within(dataset):
    dataset.remove_object("mug")
    dataset.index.rows("UPDATE views SET settings = '{' WHERE id = 5")
    for use in (dataset.purge, lambda: dataset.views("box")):
        with pytest.raises(DatasetError, match="rebuild"):
            use()
    assert len(list(dataset.files.on_disk())) == 8
    dataset.close()
    assert rebuild(dataset.path).views == 4


@pytest.mark.parametrize("journal_is_new", [False, True])
def test_an_older_copy_of_the_index_catches_up(dataset, picture, journal_is_new):
    older = dataset.index.path.read_bytes()
    if journal_is_new:
        (dataset.path / JOURNAL_NAME).unlink()
    later = dataset.add_view("cup", picture(70), azimuth=0, elevation=0)
    os.utime(dataset.files.path(later.file), (0, 0))
    dataset.close()
    dataset.index.path.write_bytes(older)
    with Dataset.open(dataset.path) as again:
        assert (again.views("cup"), again.verify(), again.purge()) == ([later], [], 0)


@pytest.mark.parametrize(("damage", "least"), [("cut short", 47), ("emptied", 0)])
def test_without_a_journal_what_is_readable_is_saved_and_no_picture_is_lost(tmp_path, damage, least):
    folder = shutil.copytree(FORMAT_1, tmp_path / "dataset")
    pictures = {path.name for path in folder.glob("pictures/*/*")}
    DAMAGE[damage](folder / "index.sqlite")
    assert rebuild(folder).views >= least
    with Dataset.open(folder) as dataset, Dataset.open(FORMAT_1) as whole:
        dataset.purge()
        assert dataset.verify() == [] and all(set(dataset.views(n)) <= set(whole.views(n)) for n in dataset.objects())
    assert pictures <= {path.name for path in folder.rglob("*")}


def test_the_first_change_to_a_dataset_of_format_1_journals_all_of_it(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "dataset")
    with Dataset.open(folder) as dataset:
        assert not (folder / JOURNAL_NAME).exists()
        dataset.set_symmetry("mug", "round")
        before = rows(dataset)
    (folder / "index.sqlite").unlink()
    rebuild(folder)
    with Dataset.open(folder) as dataset:
        assert rows(dataset) == before


@settings(derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck))
@given(at=st.integers(0, 2000), junk=st.binary(min_size=1, max_size=8))
def test_no_change_to_a_journal_is_misread(dataset, tmp_path, at, junk):
    whole = (dataset.path / JOURNAL_NAME).read_bytes()
    (tmp_path / "changed").write_bytes(whole[:at] + junk + whole[at + len(junk) :])
    sound, read = list(read_journal(dataset.path / JOURNAL_NAME)), list(read_journal(tmp_path / "changed"))
    assert len(read) >= len(sound) - 3 and all(row in sound for row in read)


@pytest.mark.parametrize("copied", [("index.sqlite",), ("labels.journal",), ("index.sqlite", "labels.journal")])
def test_another_datasets_labels_cost_no_picture(dataset, picture, tmp_path, copied):
    with Dataset.create(tmp_path / "other") as other:
        other.add_view("duck", picture(77), azimuth=0, elevation=0)
    pictures = {path.name for path in dataset.files.on_disk()}
    for path in dataset.files.on_disk():
        os.utime(path, (0, 0))
    for name in copied:
        shutil.copy(other.path / name, dataset.path)
    if len(copied) == 1:
        with pytest.raises(DatasetError, match="different datasets"):
            Dataset.open(dataset.path)
        (dataset.path / copied[0]).unlink()
        if copied[0] == "index.sqlite":
            rebuild(dataset.path)
    with Dataset.open(dataset.path) as opened:
        assert (opened.purge(), opened.view_count()) == (0, 8 if len(copied) == 1 else 1)
    assert {path.name for path in dataset.path.rglob("*.png")} == pictures
