"""One object, lying in two ways."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from acquisition.capture.errors import CaptureError
from acquisition.store import Dataset, NewView, find_gaps, missing_sides
from recognition.errors import NoPoses
from recognition.model.opened import Model
from recognition.model.training import train
from recognition.placements import add_placement, join
from simulators.objects import load_object
from simulators.render import training_view
from viewsphere.capture import acquire
from viewsphere.importing import import_views
from viewsphere.rigs import SimulatedRig
from viewsphere_core.geometry import from_rotation_vectors, rotation, separation

MUG = load_object("mug")
ON_ITS_SIDE = from_rotation_vectors(np.radians([70.0, 55, 0]))
RINGS = [(azimuth + elevation, elevation) for elevation in (15, 50) for azimuth in range(0, 360, 24)]


@pytest.fixture(scope="module")
def views_of(by_hand, photograph):
    """Makes views in a frame and a unit of their own, and their true poses."""

    def make(dataset, mesh, turn, unit=1.0, name="mug"):
        own = by_hand(RINGS, size=(256, 256), focal=380, seed=int(10 * unit))
        true = [pose.in_frame(turn.T, np.zeros(3)) for pose in own]
        files = [dataset.put_picture(*photograph(pose, mesh)) for pose in true]
        given = [replace(pose.in_frame(np.eye(3), (4 * unit, 0, 0), unit), metric=unit == 1) for pose in own]
        return [
            NewView(name, 0, 0, "", 256, 256, *two, pose=pose) for two, pose in zip(files, given, strict=True)
        ], true

    return make


@pytest.fixture
def dataset(tmp_path, views_of):
    with Dataset.create(tmp_path / "dataset") as made:
        add_placement(made, views_of(made, MUG, np.eye(3), unit=2)[0])
        yield made


def test_a_second_placement_is_registered_brings_millimetres_and_is_undone(dataset, views_of):
    before = dataset.views("mug")
    arriving, truth = views_of(dataset, MUG, ON_ITS_SIDE)
    assert [add_placement(dataset, arriving).added for _ in range(2)] == [len(RINGS), 0]
    second = [view.pose for view in dataset.views("mug") if view.placement == 1]
    assert separation(second[0].turn, truth[0].turn) < 1
    assert second[0].centre == pytest.approx(truth[0].centre + np.array([4, 0, 0]), abs=8)
    assert dataset.info()["objects"]["mug"]["calibrated"]
    dataset.undo()
    assert dataset.views("mug") == before


def test_another_object_is_refused_and_kept(dataset, views_of):
    add_placement(dataset, views_of(dataset, load_object("can"), ON_ITS_SIDE, name="can")[0])
    with pytest.raises(NoPoses, match="another object"):
        join(dataset.path, "mug", "can")
    assert (dataset.view_count("mug"), dataset.view_count("can")) == (len(RINGS), len(RINGS))


def test_an_object_that_fits_in_several_ways_is_refused(dataset, views_of):
    add_placement(dataset, views_of(dataset, load_object("vase"), np.eye(3), name="vase")[0])
    arriving, _ = views_of(dataset, load_object("vase"), ON_ITS_SIDE, name="vase")
    with pytest.raises(NoPoses, match="more than one way"):
        add_placement(dataset, arriving)
    dataset.set_symmetry("vase", "round")
    assert add_placement(dataset, arriving).added == len(RINGS)


def test_a_video_of_a_turn_is_a_placement_once_and_is_undone_whole(tmp_path, dataset):
    before, path = dataset.views("mug"), tmp_path / "side.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 25, (160, 160))
    for azimuth in range(0, 400, 5):
        video.write(training_view(MUG.moved(turn=(90, 0, 0)), azimuth, 30, size=160)[0])
    video.release()
    assert [import_views(path, dataset, object="mug", step=15).added for _ in range(2)] == [24, 0]
    views = dataset.views("mug")
    seen = rotation([view.azimuth for view in views], [view.elevation for view in views])[:, 2]
    nearest = [(seen @ rotation(gap.azimuth, gap.elevation)[2]).max() for gap in find_gaps(views)]
    assert np.degrees(np.arccos(max(nearest))) > 24
    dataset.undo()
    assert (dataset.objects(), dataset.views("mug")) == (["mug"], before)


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_rig_captures_the_underside(tmp_path, calibrated):
    with SimulatedRig(size=160) as simulated, Dataset.create(tmp_path / "dataset") as dataset:
        rig = simulated.open() if calibrated else replace(simulated.open(), calibration=None)
        with pytest.raises(CaptureError, match="first side"):
            acquire(rig, dataset, object="thing", another_side=True)
        simulated.world.place(MUG)
        acquire(rig, dataset, object="thing", spacing=28, illuminations=["left"])
        assert missing_sides(dataset.views("thing")) == ["underside"]
        simulated.world.place(MUG.moved(turn=(108, 144, 0)))
        acquire(rig, dataset, object="thing", another_side=True)
        assert (dataset.objects(), missing_sides(dataset.views("thing"))) == (["thing"], [])
        assert dataset.info()["objects"]["thing"]["calibrated"] == calibrated
    train(dataset.path, tmp_path / "model")
    found = Model.load(tmp_path / "model").recognize(training_view(MUG, 70, -40)[0])[0]
    assert separation(rotation(found.azimuth, found.elevation, found.roll), rotation(70, -40)) < 5
