import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acquisition.store import Dataset
from recognition.detection import Search
from recognition.errors import ModelError, QueryError
from recognition.model.opened import Model
from recognition.model.storage import Manifest
from recognition.model.training import train
from recognition.modelling.keyviews import without_colour
from recognition.modelling.masks import object_area
from recognition.modelling.views import thin
from simulators.objects import load_object
from simulators.render import training_view
from simulators.settings import WorldSettings
from simulators.world import World
from viewsphere_core.camera import Intrinsics

RIG = Search(mode="rig", closed_set=True)
RING = [(azimuth, 25) for azimuth in range(0, 360, 30)]
FIXTURES = Path(__file__).parent.parent / "fixtures" / "format-1"


@pytest.fixture
def dataset(tmp_path):
    with Dataset.create(tmp_path / "dataset") as opened:
        yield opened


def answer(model_path, name, azimuth, elevation, search=RIG, **look):
    return Model.load(model_path).recognize(training_view(load_object(name), azimuth, elevation, 2, **look)[0], search)[
        0
    ]


def overlap(mask, coverage):
    return ((mask > 0) & (coverage > 0.5)).sum() / ((mask > 0) | (coverage > 0.5)).sum()


@pytest.mark.parametrize(("name", "backdrop"), [("camera", 10), ("duck", 245), ("cereal", (60, 170, 40))])
def test_the_area_is_found_on_any_plain_backdrop(name, backdrop):
    image, coverage = training_view(load_object(name), 200, 30, backdrop=backdrop)
    assert overlap(object_area(image), coverage) > 0.96


@pytest.mark.parametrize(("name", "backdrop"), [("hammer", 10), ("teapot", 235), ("mug", (40, 160, 60))])
def test_the_empty_table_takes_the_disc_and_the_shadow_out(name, backdrop):
    world = World(WorldSettings(object=name, backdrop=backdrop))
    world.azimuth, world.elevation, world.lamp_levels = 30, 35, {"left": 1.0}
    image, coverage = world.picture(), world.coverage()
    world.place(None)
    assert overlap(object_area(image, world.picture()), coverage / coverage.max()) > 0.93


@pytest.mark.parametrize(("label", "expected"), [(lambda a, e: (-a, e), (-45, 25)), (lambda a, e: (a, 0), (45, 0))])
def test_one_ring_is_answered_in_its_own_labels_whichever_way_it_turned(dataset, capture, tmp_path, label, expected):
    capture(dataset, "cereal", RING, label)
    train(dataset, tmp_path / "model")
    found = answer(tmp_path / "model", "cereal", 45, 25)
    assert (found.azimuth, found.elevation) == pytest.approx((expected[0] % 360, expected[1]), abs=4)


def test_large_captures_answer_small_queries_in_captured_pixels(dataset, capture, tmp_path):
    capture(dataset, "cereal", RING, size=1200)
    train(dataset, tmp_path / "model")
    found = answer(tmp_path / "model", "cereal", 45, 25, Search(), size=200)
    assert (found.x, found.y, found.scale * 1200, found.azimuth) == pytest.approx((99.5, 99.5, 200, 45), abs=5)


@pytest.mark.parametrize("poses", [RING[:1], RING[:2], [(0, 90)], [(7, 3), (100, 61), (250, 18), (31, 44)]])
def test_any_set_of_poses_trains(dataset, capture, tmp_path, poses):
    capture(dataset, "cereal", poses)
    train(dataset, tmp_path / "model")
    found = answer(tmp_path / "model", "cereal", *poses[-1])
    assert ((found.azimuth - poses[-1][0] + 180) % 360, found.elevation) == pytest.approx((180, poses[-1][1]), abs=3)


def test_training_again_redoes_only_what_changed(dataset, capture, tmp_path):
    capture(dataset, "duck", RING)
    train(dataset, tmp_path / "model")
    before = Model.load(tmp_path / "model")
    capture(dataset, "drill", RING)
    report = train(dataset, tmp_path / "model")
    assert (report.trained, report.reused, before.changed_on_disk()) == (["drill"], ["duck"], True)
    removed = dataset.views("duck")[0]
    dataset.remove_views([removed.id])
    assert train(dataset, tmp_path / "model").trained == ["duck"]
    assert (before.trained_on(removed.digest), Model.load(tmp_path / "model").trained_on(removed.digest)) == (
        True,
        False,
    )
    assert len(list((tmp_path / "model" / "objects").glob("*.bin"))) == 2


def test_an_interrupted_training_leaves_the_old_model_and_keeps_its_work(dataset, capture, tmp_path):
    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    capture(dataset, "duck", RING)
    train(dataset, tmp_path / "model")
    capture(dataset, "drill", RING)
    with pytest.raises(KeyboardInterrupt):
        train(dataset, tmp_path / "model", progress=interrupt)
    assert Model.load(tmp_path / "model").objects == ["duck"]
    assert train(dataset, tmp_path / "model").trained == []


def test_what_cannot_be_trained_or_answered_says_why(dataset, capture, tmp_path):
    with pytest.raises(ModelError, match="has no views"):
        train(dataset, tmp_path / "model")
    capture(dataset, "duck", RING)
    with pytest.raises(ModelError, match="something other than a model"):
        train(dataset, dataset.path)
    train(dataset, tmp_path / "model")
    with pytest.raises(QueryError, match="dataset calibrate"):
        answer(tmp_path / "model", "duck", 0, 25, Search(intrinsics=Intrinsics(500, 500, 128, 128)))
    dataset.add_view("ghost", np.full((64, 64, 3), 20, np.uint8), azimuth=0, elevation=0)
    with pytest.raises(ModelError, match=r"Nothing stands out .* 'ghost'"):
        train(dataset, tmp_path / "model")


def test_another_programs_model_is_not_overwritten(dataset, capture, tmp_path):
    capture(dataset, "duck", RING[:2])
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "model.json").write_text("{}")
    with pytest.raises(ModelError, match="something other than a model"):
        train(dataset, tmp_path / "theirs")
    assert "no view over 330° of azimuth" in train(dataset, tmp_path / "model").warnings[0]


def test_training_deletes_only_its_own_files(dataset, capture, tmp_path):
    capture(dataset, "duck", RING[:2])
    model = shutil.copytree(FIXTURES / "model", tmp_path / "model")
    old, stray = sorted(model.glob("objects/*")), model / f"objects/.{'0' * 16}.partial"
    mine = [model / "notes.txt", model / f"objects/{'d' * 32}.json", model / f"objects/{'e' * 32}.bin"]
    for path in (*mine, stray):
        path.write_text("{}")
    with pytest.raises(ModelError, match=r"knows 'mug'.*--replace"):
        train(dataset, model)
    assert Model.load(model).objects == ["duck", "mug"]
    assert train(dataset, model, replace=True).dropped == ["mug"]
    assert all(path.exists() for path in mine) and not any(path.exists() for path in (*old, stray))
    (model / "model.json").write_text('{"format": 2, "meth')
    assert train(dataset, model).reused == ["duck"]
    (model / "model.json").write_text('{"mine": "precious"}')
    with pytest.raises(ModelError, match="something other than a model"):
        train(dataset, model)


def test_an_object_that_was_renamed_or_purged_leaves_the_model(dataset, capture, tmp_path):
    for name in ("duck", "drill"):
        capture(dataset, name, RING[:1])
    train(dataset, tmp_path / "model")
    dataset.rename_object("duck", "bird")
    dataset.remove_object("drill")
    dataset.purge()
    assert train(dataset, tmp_path / "model").dropped == ["drill", "duck"]


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="counts open files as Linux lists them")
@pytest.mark.parametrize("mapped", [False, True])
def test_an_objects_arrays_are_aligned_and_hold_no_file_open(mapped):
    stored, before = Manifest.read(FIXTURES / "model").objects["duck"], len(list(Path("/proc/self/fd").iterdir()))
    copies = [stored.read(FIXTURES / "model", mapped=mapped) for _ in range(20)]
    assert len(list(Path("/proc/self/fd").iterdir())) <= before
    assert all(array.flags.writeable and array.ctypes.data % 64 == 0 for each in copies for array in each.values())
    points = copies[0]["dense.points"]
    del copies
    assert (points == stored.read(FIXTURES / "model")["dense.points"]).all()


def test_grey_views_answer_a_colour_query(dataset, tmp_path):
    for azimuth, elevation in RING:
        image = without_colour(training_view(load_object("drill"), azimuth, elevation)[0])
        dataset.add_view("drill", image, azimuth=azimuth, elevation=elevation)
    train(dataset, tmp_path / "model")
    assert answer(tmp_path / "model", "drill", 40, 25, Search()).azimuth == pytest.approx(40, abs=4)


def test_thinning_keeps_the_grid_of_that_step(dataset):
    for number, (azimuth, elevation) in enumerate(np.ndindex(8, 4)):
        dataset.add_view("a", np.full((16, 16, 3), number, np.uint8), azimuth=9.01 * azimuth, elevation=9 * elevation)
    kept = {(round(view.azimuth), view.elevation) for view in thin(dataset.views("a"), 27)}
    assert kept == {(azimuth, elevation) for azimuth in (0, 27, 54) for elevation in (0, 27)}


def test_the_model_of_format_1_opens_and_recognises():
    model = Model.load(FIXTURES / "model")
    with Dataset.open(FIXTURES / "dataset") as dataset:
        view = dataset.views("duck")[5]
        found = model.recognize(cv2.rotate(dataset.read(view), cv2.ROTATE_90_COUNTERCLOCKWISE))[0]
    assert (found.object, found.azimuth, found.roll) == (
        "duck",
        pytest.approx(view.azimuth, abs=5),
        pytest.approx(90, abs=5),
    )


@pytest.mark.parametrize("damage", ["flip", "cut", "delete", "manifest", "newer"])
def test_a_damaged_or_newer_model_gets_one_clear_message(tmp_path, damage):
    model = shutil.copytree(FIXTURES / "model", tmp_path / "model")
    path, manifest = min(model.glob("objects/*.bin")), model / "model.json"
    data = path.read_bytes()
    {
        "flip": lambda: path.write_bytes(data[:999] + bytes([data[999] ^ 1]) + data[1000:]),
        "cut": lambda: path.write_bytes(data[:999]),
        "delete": path.unlink,
        "manifest": lambda: manifest.write_text(manifest.read_text().replace("<i2", "<f8")),
        "newer": lambda: manifest.write_text(json.dumps({"format": 99})),
    }[damage]()
    with pytest.raises(ModelError, match="newer release" if damage == "newer" else r"damaged.*train"):
        Model.load(model)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(at=st.integers(0, 3000), junk=st.binary(min_size=1, max_size=8))
def test_no_change_to_a_manifest_is_misread(tmp_path_factory, at, junk):
    folder, whole = tmp_path_factory.mktemp("manifest"), (FIXTURES / "model" / "model.json").read_bytes()
    (folder / "model.json").write_bytes(whole[:at] + junk + whole[at + len(junk) :])
    try:
        assert Manifest.read(folder) == Manifest.read(FIXTURES / "model")
    except ModelError as error:
        assert str(folder) in str(error)


def test_views_with_unchecked_labels_are_left_out(dataset, capture, tmp_path):
    capture(dataset, "duck", RING)
    doubtful = dataset.add_view("duck", training_view(load_object("duck"), 0, 60)[0], azimuth=99, elevation=60, key="k")
    dataset.set_note("duck", "capture", {"unconfirmed": ["k"]})
    report = train(dataset, tmp_path / "model")
    assert (report.views, "left out" in report.warnings[0]) == (len(RING), True)
    assert not Model.load(tmp_path / "model").trained_on(doubtful.digest)
