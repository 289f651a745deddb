import cv2
import numpy as np
import pytest
import trimesh

from acquisition.formats import export_views
from acquisition.store import Dataset, DatasetError, picture_digest, read_picture
from viewsphere.importing import import_views
from viewsphere_core.geometry import rotation


def poses(dataset, name):
    return [(view.azimuth, view.elevation) for view in dataset.views(name)]


def test_a_folder_is_imported_once_and_byte_for_byte(folder, dataset):
    reports = [import_views(folder, dataset) for _ in range(2)]
    assert [(report.added, report.already_there) for report in reports] == [(3, 0), (0, 3)]
    assert poses(dataset, "mug") == [(0, 10.5), (22.5, -4.25)]
    view = dataset.views("mug")[1]
    assert dataset.files.get(view.file) == (folder / "b.png").read_bytes()
    assert view.digest == picture_digest(folder / "b.png")


def test_unreadable_pictures_are_named_and_the_rest_imported(folder, dataset):
    whole = (folder / "a.png").read_bytes()
    (folder / "a.png").write_bytes(whole[:200])
    (folder / "b.png").unlink()
    with pytest.raises(DatasetError, match=r"a\.png is truncated.*b\.png is missing.*other 1 views"):
        import_views(folder, dataset)
    assert dataset.objects() == ["théière"]


def test_importing_again_mends_a_damaged_file(folder, dataset):
    import_views(folder, dataset)
    dataset.files.path(dataset.view(1).file).write_bytes(b"")
    assert import_views(folder, dataset).added == 0
    assert dataset.verify() == []


def test_a_refused_source_makes_no_dataset(folder, tmp_path):
    with pytest.raises(DatasetError, match="views has"):
        import_views(tmp_path, tmp_path / "new")
    with pytest.raises(DatasetError, match="labels its own views"):
        import_views(folder, tmp_path / "new", object="cup")
    assert not (tmp_path / "new").exists()


def test_likely_slips_are_pointed_out(folder, dataset):
    (folder / "poses.csv").write_text("file,object,azimuth,lamp\na.png,mug,0,left\na.png,mug,5,LEFT\nb.png,Mug,9,\n")
    twice, objects, lamps = import_views(folder, dataset).notes
    assert "second pose" in twice and "'Mug' and 'mug'" in objects and "'LEFT' and 'left'" in lamps


@pytest.mark.parametrize("as_alpha", [False, True])
def test_a_mask_column_is_used(folder, dataset, as_alpha):
    mask = np.tri(12, 16, dtype=np.uint8)
    cv2.imwrite(str(folder / "mask.png"), np.dstack([0 * mask] * 3 + [255 * mask]) if as_alpha else mask)
    (folder / "poses.csv").write_text("file,object,azimuth,mask\na.png,mug,0,mask.png\n")
    import_views(folder, dataset)
    assert (dataset.read_mask(dataset.view(1)) == mask * 255).all()


def test_an_inverted_mask_is_refused(folder, dataset):
    cv2.imwrite(str(folder / "mask.png"), np.pad(np.zeros((6, 8), np.uint8), ((3, 3), (4, 4)), constant_values=255))
    (folder / "poses.csv").write_text("file,object,azimuth,mask\na.png,mug,0,mask.png\n")
    with pytest.raises(DatasetError, match="Invert it"):
        import_views(folder, dataset)


@pytest.mark.parametrize(
    ("numbers", "kind", "azimuths"), [((0, 10, 71), "COIL-20", (0, 50, 355)), ((0, 10, 355), "COIL-100", (0, 10, 355))]
)
def test_the_two_coil_sets_are_told_apart(tmp_path, dataset, save_picture, numbers, kind, azimuths):
    for number in numbers:
        save_picture(tmp_path / f"download/coil/obj3__{number}.png")
    (tmp_path / "download/coil/._obj3__0.png").touch()
    assert import_views(tmp_path / "download", dataset).kind == kind
    assert poses(dataset, "obj3") == [(azimuth, 25) for azimuth in azimuths]


def test_eth80_gives_elevations_and_masks(tmp_path, dataset, save_picture):
    for name in ("apple1-022-090", "apple1-066-027", "apple1-090-068"):
        save_picture(tmp_path / f"eth/1/1/{name}.png")
    (tmp_path / "eth/1/1/maps").mkdir()
    cv2.imwrite(str(tmp_path / "eth/1/1/maps/apple1-066-027-map.png"), np.tri(12, 16, dtype=np.uint8) * 255)
    assert import_views(tmp_path / "eth", dataset).kind == "ETH-80"
    assert poses(dataset, "apple1") == [(90, 67.5), (27, 24), (67.5, 0)]
    assert (dataset.read_mask(dataset.view(2)) == np.tri(12, 16) * 255).all()
    assert "clockwise" in export_views(dataset, tmp_path / "out", "colmap").notes[-1]


def test_a_dataset_can_be_the_source(folder, dataset, tmp_path):
    import_views(folder, dataset)
    assert import_views(dataset.path, tmp_path / "copy").added == 3
    with Dataset.open(tmp_path / "copy") as copy:
        assert (copy.read(copy.views("mug")[0]) == read_picture(folder / "a.png")).all()


def test_a_mesh_is_photographed_at_its_true_size(tmp_path, dataset):
    box = trimesh.creation.box((0.12, 0.04, 0.08))
    box.export(tmp_path / "box.stl")
    assert [import_views(tmp_path / "box.stl", dataset, step=60, length=120).added for _ in range(2)] == [18, 0]
    camera = dataset.calibration("box")
    for view in dataset.views("box")[::5]:
        rays = (
            1000 * box.vertices @ rotation(view.azimuth, view.elevation).T + camera.pivot_mm
        ) @ camera.intrinsics.matrix.T
        corners, seen = rays[:, :2] / rays[:, 2:], np.argwhere(dataset.read_mask(view))[:, ::-1]
        assert np.allclose([corners.min(0), corners.max(0)], [seen.min(0), seen.max(0)], atol=2)

    trimesh.creation.box((1, 1, 3)).export(tmp_path / "other.stl")
    with pytest.raises(DatasetError, match="other views of 'box'"):
        import_views(tmp_path / "other.stl", dataset, object="box")
