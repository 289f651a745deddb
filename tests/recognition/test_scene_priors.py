import numpy as np
import pytest

from recognition.kernels.records import HYPOTHESIS, OBJECT
from recognition.scoring.scene_priors import PLANE_ODDS, ScenePrior
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import facing, rotation

CAMERA = Intrinsics(600, 600, 320, 240)
OBJECTS = np.zeros(2, OBJECT)
OBJECTS["length"] = 50, 120
PRIOR = ScenePrior(OBJECTS, True, (20, 300), 180, CAMERA)


@pytest.fixture
def standing():
    """Two objects on one table, each as its own ray sees it."""
    found = np.zeros(2, HYPOTHESIS)
    found["object"], found["centre"], found["radius"] = range(2), [(60, 80), (600, 400)], 40
    found["zoom"], found["presence"] = 0.5 * OBJECTS["length"], 4
    for each, azimuth in zip(found, (10, 130), strict=True):
        each["rotation"] = facing(CAMERA.rays(each["centre"][None])[0]) @ rotation(azimuth, 40, 15)
    return found


def support(plane, found):
    return PRIOR._replace(plane=plane).added(found, np.zeros((len(found), 3)), proven=True)["presence"]


def test_objects_on_one_plane_support_each_other(standing):
    plane = PRIOR.with_plane_of(standing).plane
    assert plane.up == pytest.approx(rotation(0, 40, 15)[:, 2])
    assert support(plane, standing) == pytest.approx(PLANE_ODDS)


def test_a_doubtful_member_gives_less_support(standing):
    plane = PRIOR.with_plane_of(standing).plane._replace(doubt=2.0)
    assert support(plane, standing) == pytest.approx(PLANE_ODDS - 2)


@pytest.mark.parametrize(("presence", "plane"), [(2, False), (3.5, True)])
def test_a_repeat_counts_only_when_it_is_clear(standing, presence, plane):
    standing["object"], standing["zoom"], standing["presence"][1] = 0, 25, presence
    assert (PRIOR.with_plane_of(standing).plane is not None) == plane


@pytest.mark.parametrize(("field", "value"), [("rotation", rotation(0, 10, 170)), ("zoom", 400), ("presence", -3)])
def test_one_sure_object_makes_no_plane(standing, field, value):
    standing[field][1] = value
    assert PRIOR.with_plane_of(standing).plane is None
