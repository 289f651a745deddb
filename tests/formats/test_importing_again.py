"""What corrects a dataset replaces it, undoably; what contradicts it is refused."""

import json

import cv2
import numpy as np
import pytest
import trimesh

from acquisition.formats import export_views
from acquisition.store import Dataset, DatasetError
from simulators.objects import load_object
from simulators.render import training_view
from viewsphere.importing import import_views


def state(dataset):
    return {name: (dataset.fingerprint(name), dataset.symmetry(name)) for name in dataset.objects()}


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def ring(folder, name, *, first=0, elevation=30, lamp=0, turn=(0, 0, 0)):
    """A folder of views that calls the object a mug."""
    folder.mkdir()
    rows, mesh = ["file,object,azimuth,elevation"], load_object(name).moved(turn=turn)
    for azimuth in range(first, 360, 60):
        cv2.imwrite(str(folder / f"{azimuth}.png"), training_view(mesh, azimuth, elevation, lamp, size=96)[0])
        rows.append(f"{azimuth}.png,mug,{azimuth},{elevation}")
    (folder / "poses.csv").write_text("\n".join(rows))
    return folder


@pytest.mark.parametrize(
    ("old", "new", "replaced"),
    [
        ("22.5", "-22.5", 1),
        ("10.5", "40", 1),
        ("left", "top", 2),
        (",mug,", ",cup,", 2),
        ("b.png,mug", "b.png,théière", 1),
        ("b.png", "retaken.png", 1),
    ],
)
def test_a_corrected_list_gives_what_a_first_import_would(folder, dataset, save_picture, tmp_path, old, new, replaced):
    save_picture(folder / "retaken.png")
    import_views(folder, dataset)
    before = state(dataset)
    edit(folder / "poses.csv", old, new)
    report = import_views(folder, dataset)
    assert report.replaced == replaced and "dataset undo" in report.notes[-1]
    with Dataset.create(tmp_path / "fresh") as fresh:
        import_views(folder, fresh)
        assert state(dataset) == state(fresh)
    assert (import_views(folder, dataset).added, len(dataset.removals())) == (0, 1)
    assert (dataset.undo(), state(dataset)) == (replaced, before)


def test_rows_that_are_gone_stay_unless_the_rest_were_wrong(dataset, tmp_path):
    folder = ring(tmp_path / "views", "mug")
    import_views(folder, dataset)
    edit(folder / "poses.csv", "\n300.png,mug,300,30", "")
    assert "1 views of 'mug' are no longer in this source" in import_views(folder, dataset).notes[0]
    assert dataset.view_count() == 6
    edit(folder / "poses.csv", ",30", ",45")
    assert import_views(folder, dataset).replaced == 6
    assert [view.elevation for view in dataset.views("mug")] == [45] * 5


def test_corrected_masks_and_facts_replace_the_old_ones(folder, dataset, tmp_path):
    import_views(folder, dataset)
    dataset.set_symmetry("mug", "round")
    export_views(dataset, out := tmp_path / "out")
    before, facts = state(dataset), json.loads((out / "objects.json").read_text(encoding="utf-8"))
    facts["objects"]["mug"]["symmetry"] = "half-turn"
    (out / "objects.json").write_text(json.dumps(facts))
    cv2.imwrite(str(out / "mask.png"), np.tri(12, 16, dtype=np.uint8))
    edit(out / "poses.csv", "illumination", "illumination,mask")
    edit(out / "poses.csv", "10.5,left", "10.5,left,mask.png")
    assert "The symmetry of 'mug' was replaced." in import_views(out, dataset).notes
    assert [dataset.info()["objects"]["mug"][key] for key in ("views", "masks", "symmetry")] == [2, 1, "half-turn"]
    dataset.undo()
    assert state(dataset) == before


def test_a_mesh_imported_again_replaces_its_views_and_its_length(tmp_path, dataset):
    box = trimesh.creation.box((3, 1, 2))
    box.export(tmp_path / "box.ply")
    import_views(tmp_path / "box.ply", dataset, step=180, length=100)
    distance = dataset.calibration("box").distance_mm
    box.visual.vertex_colors = (200, 0, 0, 255)
    box.export(tmp_path / "box.ply")
    assert import_views(tmp_path / "box.ply", dataset, step=180, length=200).replaced == dataset.view_count() == 2
    assert dataset.calibration("box").distance_mm == pytest.approx(2 * distance)
    assert import_views(tmp_path / "box.ply", dataset, object="twin", step=180).replaced == 0
    dataset.undo()
    assert dataset.calibration("box").distance_mm == distance


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("duck", {}),
        ("drill", {"first": 25, "elevation": 55}),
        ("cereal", {"turn": (180, 0, 0)}),
        ("cereal", {"turn": (0, 0, 90), "first": 5}),
    ],
    ids=["another object", "another object at other poses", "turned over", "with another zero"],
)
def test_something_else_under_a_name_in_use_is_refused(dataset, tmp_path, name, how):
    import_views(ring(tmp_path / "first", "cereal"), dataset)
    before = state(dataset), set(dataset.files.on_disk())
    import_views(ring(tmp_path / "second", name, **how), tmp_path / "other")
    for source in ("second", "other"):
        with pytest.raises(DatasetError, match="of 'mug'"):
            import_views(tmp_path / source, dataset)
        assert (state(dataset), set(dataset.files.on_disk())) == before


@pytest.mark.parametrize("how", [{"lamp": 1}, {"first": 10, "lamp": 1}, {"first": 30, "elevation": 60}])
def test_more_views_of_the_same_object_are_added(dataset, tmp_path, how):
    import_views(ring(tmp_path / "first", "drill"), dataset)
    report = import_views(ring(tmp_path / "second", "drill", **how), dataset)
    assert (report.added, report.replaced, dataset.view_count()) == (6, 0, 12)


def test_the_views_of_an_object_share_one_bit_depth(folder, dataset):
    for name, level in (("a.png", 4000), ("b.png", 800)):
        cv2.imwrite(str(folder / name), np.full((12, 16, 3), level, np.uint16))
    import_views(folder, dataset)
    assert [dataset.read(view).max() for view in dataset.views("mug")] == [250, 50]
