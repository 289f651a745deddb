import pytest

from acquisition.store import OwnedFolder, OwnershipError


def test_a_file_is_ours_only_while_it_is_as_we_wrote_it(tmp_path):
    ours, edited, theirs, link = (tmp_path / name for name in ("deep/ours", "edited", "theirs", "link"))
    for path in (ours, ours, edited, link):
        OwnedFolder(tmp_path).write(path, b"made")
    edited.write_bytes(b"mine")
    theirs.write_bytes(b"made")
    link.unlink()
    link.symlink_to(theirs)
    for path in (edited, theirs, link):
        with pytest.raises(OwnershipError, match=path.name):
            OwnedFolder(tmp_path).write(path, b"new")
    OwnedFolder(tmp_path).clear()
    assert sorted(tmp_path.iterdir()) == [edited, link, theirs]


def test_a_file_that_a_kill_left_empty_is_taken_back(tmp_path):
    OwnedFolder(tmp_path).write_all({"deep/begun": b"made"})
    (tmp_path / "deep/begun").write_bytes(b"")
    OwnedFolder(tmp_path).clear()
    assert list(tmp_path.iterdir()) == []


def test_a_record_reaches_nothing_outside_its_folder(tmp_path):
    OwnedFolder(tmp_path).write(tmp_path / "outside", b"made")
    (tmp_path / "inner").mkdir()
    inner = OwnedFolder(tmp_path / "inner")
    inner.record.write_text(OwnedFolder(tmp_path).record.read_text().replace("outside", "../outside") + '\n["cut')
    inner.clear()
    assert (tmp_path / "outside").exists()


def test_staged_files_arrive_together_or_not_at_all(tmp_path):
    (tmp_path / "b").write_text("mine")
    with pytest.raises(OwnershipError), OwnedFolder(tmp_path).staged(tmp_path) as scratch:
        for name in "ab":
            (scratch / name).write_text("made")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
