import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from acquisition.store import Dataset, DatasetError, atomic_write, find_suspects, object_numbers
from acquisition.store.records import NewView
from viewsphere_core.camera import Calibration, Intrinsics

CALIBRATION = Calibration(Intrinsics(500, 501, 23.5, 15.5, (0.1, 0, 0, 0, 0)), (1.0, 2.0, 600.0))
WRITER = """
import sys
import numpy as np
from acquisition.store import Dataset
dataset = Dataset.create(sys.argv[1])
for number in range(int(sys.argv[2])):
    dataset.add_view("mug", np.full((64, 64, 3), number, np.uint8), azimuth=number, elevation=0, key=str(number))
    print(number, flush=True)
"""


def writer(path, views):
    arguments = [sys.executable, "-c", WRITER, path, str(views)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2])


def test_a_view_comes_back_as_it_was_stored(tmp_path, picture):
    name, image = "../it's; DROP TABLE views", picture()
    mask = (image[..., 0] > 128) * np.uint8(255)
    with Dataset.create(tmp_path) as dataset:
        dataset.add_view(
            name, image, azimuth=-10, elevation=5, illumination="left", time=7.5, settings={"gain": 2.0}, mask=mask
        )
        dataset.set_calibration(name, CALIBRATION)
        dataset.set_note(name, "plan", {"step": 9})
    with Dataset.open(tmp_path) as dataset:
        (view,) = dataset.views(name)
        assert (view.azimuth, view.elevation, view.illumination, view.time) == (350, 5, "left", 7.5)
        assert (view.settings, view.width, view.height) == ({"gain": 2.0}, 48, 32)
        assert (dataset.read(view) == image).all() and (dataset.read_mask(view) == mask).all()
        assert (dataset.calibration(name), dataset.note(name, "plan")) == (CALIBRATION, {"step": 9})


def test_a_key_is_filled_once(dataset, picture):
    assert dataset.add_view("mug", picture(99), azimuth=1, elevation=1, key="90") == dataset.views("mug")[1]
    assert dataset.view_count() == 8


@pytest.mark.parametrize(
    "change",
    [{"azimuth": np.nan}, {"elevation": np.inf}, {"object": " "}, {"object": "a\nb"}, {"mask": np.ones((2, 2))}],
)
def test_bad_labels_are_refused(dataset, picture, change):
    with pytest.raises(DatasetError):
        dataset.add_view(**{"object": "mug", "image": picture(), "azimuth": 0, "elevation": 0} | change)
    assert dataset.view_count() == 8


def test_the_backdrop_is_the_nearest_under_the_same_lamp(dataset, picture):
    view = dataset.views("mug")[0]
    assert dataset.read_backdrop(view) is None
    for step, (elevation, lamp) in enumerate([(0, ""), (15, ""), (10, "other")]):
        dataset.add_backdrop("mug", picture(0) // 4 * 4 + step, elevation=elevation, illumination=lamp)
    assert (dataset.read_backdrop(view) == picture(0) // 4 * 4 + 1).all()


def test_an_empty_table_with_another_backdrop_is_refused_or_passed_over(dataset):
    black, blue = np.full((64, 64, 3), 10, np.uint8), np.full((64, 64, 3), (70, 30, 20), np.uint8)
    captured, imported = (
        dataset.add_view("can", cv2.circle(backdrop.copy(), (32, 40), 28, (0, 0, 255), -1), **label)
        for backdrop, label in [
            (black, {"azimuth": 0, "elevation": 30, "time": 1.0}),
            (blue, {"azimuth": 90, "elevation": 30}),
        ]
    )
    with pytest.raises(DatasetError, match="backdrop, the light or the camera has changed"):
        dataset.add_backdrop("can", blue, elevation=30)
    dataset.add_backdrop("can", black + 2, elevation=30)
    assert dataset.read_backdrop(captured) is not None and dataset.read_backdrop(imported) is None
    assert [suspect.view for suspect in find_suspects(dataset, "can")] == [imported]


@pytest.mark.parametrize(
    ("width", "min_side", "shape"), [(256, 30, (32, 64)), (256, 65, (128, 256)), (255, 8, (128, 255))]
)
def test_jpegs_are_reduced_only_by_exact_factors(dataset, picture, width, min_side, shape):
    file = dataset.files.put(cv2.imencode(".jpg", picture(0, width, 128))[1].tobytes(), ".jpg")
    dataset.add_views([NewView("wide", 0, 0, "", width, 128, file)])
    assert dataset.read(dataset.views("wide")[0], min_side=min_side).shape[:2] == shape


def test_the_fingerprint_follows_what_training_uses(dataset, picture):
    seen = [dataset.fingerprint("mug")]
    for change in (
        lambda: dataset.add_view("mug", picture(20), azimuth=5, elevation=0),
        lambda: dataset.add_backdrop("mug", picture(21), elevation=0),
        lambda: dataset.set_calibration("mug", CALIBRATION),
        lambda: dataset.remove_views([1]),
    ):
        change()
        assert dataset.fingerprint("mug") not in seen
        seen.append(dataset.fingerprint("mug"))
    dataset.undo()
    dataset.remove_object("box")
    dataset.rename_object("mug", "cup")
    assert dataset.fingerprint("cup") == seen[-2]


def test_a_killed_writer_keeps_every_acknowledged_view(tmp_path):
    with writer(tmp_path, 250) as process:
        acknowledged = [int(process.stdout.readline()) for _ in range(12)]
        process.kill()
    with Dataset.open(tmp_path) as dataset:
        assert [view.azimuth for view in dataset.views("mug")][:12] == acknowledged
        assert dataset.verify() == []


def test_two_processes_make_one_dataset_and_double_nothing(tmp_path):
    for process in [writer(tmp_path / "new", 25) for _ in range(2)]:
        process.communicate()
        assert process.returncode == 0
    with Dataset.open(tmp_path / "new") as dataset:
        assert [view.azimuth for view in dataset.views("mug")] == list(range(25))
        assert dataset.verify() == []


def test_threads_share_a_dataset(dataset, picture):
    def add_and_read(number):
        return (
            dataset.read(dataset.add_view("cup", picture(number), azimuth=number, elevation=0)) == picture(number)
        ).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(add_and_read, list(range(8)) * 2))
    assert dataset.view_count("cup") == 8


def test_an_index_from_a_newer_release_is_refused(dataset):
    dataset.index.rows("PRAGMA user_version = 3")
    with pytest.raises(DatasetError, match="newer release"):
        Dataset.open(dataset.path)


def test_a_damaged_index_is_named(dataset):
    dataset.index.path.write_bytes(b"not a database" * 100)
    with pytest.raises(DatasetError, match=r"index\.sqlite.*damaged"):
        Dataset.open(dataset.path)


def test_an_index_cannot_name_a_file_outside(dataset):
    connection = sqlite3.connect(dataset.index.path, isolation_level=None)
    connection.execute("UPDATE views SET file = '../../secret.png'")
    connection.close()
    with pytest.raises(DatasetError, match="not its own"):
        dataset.read(dataset.view(1))


def test_a_folder_of_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(DatasetError, match="other files"):
        Dataset.create(tmp_path)
    with pytest.raises(DatasetError, match="no dataset"):
        Dataset.open(tmp_path)


def test_a_failed_atomic_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    with atomic_write(path) as file:
        file.write(b"old")
    with pytest.raises(KeyError), atomic_write(path) as file:
        file.write(b"new")
        raise KeyError
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"old"]


def test_bop_numbers_are_kept_and_never_shared():
    assert object_numbers(["mug", "obj_000001", "obj1", "7"]) == {"7": 7, "mug": 2, "obj1": 1, "obj_000001": 3}


def test_the_dataset_of_format_1_opens_whole():
    with Dataset.open(Path(__file__).parents[1] / "fixtures/format-1/dataset") as dataset:
        assert dataset.verify() == []
        assert {name: entry["views"] for name, entry in dataset.info()["objects"].items()} == {"duck": 24, "mug": 24}
        view = dataset.views("duck")[13]
        assert (view.azimuth, view.elevation, view.illumination, view.settings) == (30, 40, "left", {"exposure": 10})
        on_the_duck = dataset.read(view)[dataset.read_mask(view) > 0]
        assert on_the_duck.mean() > 5 * dataset.read_backdrop(view).mean()
        assert dataset.calibration("mug").distance_mm == 700
