import time

import cv2
import numpy as np
import pytest

from simulators.clock import FastClock
from simulators.objects import load_object
from simulators.render import Mesh, training_view
from simulators.settings import WorldSettings
from simulators.world import World
from viewsphere_core.geometry import rotation


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def test_the_picture_follows_the_true_angles_and_the_lamp():
    world = World(WorldSettings(object="mug", noise=0, table=False, shadow=False))
    world.azimuth, world.elevation, world.lamp_levels = 40, 25, {"left": 0, "right": 1}
    on_object = world.coverage() == 1

    def error(*label):
        return difference(world.picture()[on_object], training_view(load_object("mug"), *label, noise=0)[0][on_object])

    assert error(40, 25, 1) == 0
    assert min(error(42, 25, 1), error(40, 27, 1), error(40, 25, 0)) > 2


def test_with_the_lamps_off_the_picture_is_dim():
    world = World(WorldSettings(object="teapot"))
    lit = world.picture().mean()
    world.lamp_levels["left"] = 0
    assert 0 < world.picture().mean() < lit / 3


@pytest.mark.parametrize("shadow", [False, True])
def test_the_cleared_table_differs_only_by_the_object_and_its_shadow(shadow):
    world = World(WorldSettings(object="hammer", noise=0, shadow=shadow, backdrop=(40, 200, 90), size=(320, 240)))
    world.elevation = 50
    taken, beside = world.picture(), world.coverage() == 0
    world.place(None)
    empty = world.picture()
    assert empty.shape == (240, 320, 3)
    assert empty[0, 0, 1] > empty[0, 0, 0] > empty[0, 0, 2]
    assert (taken[beside] <= empty[beside]).all()
    assert (taken[beside] < empty[beside]).any() == shadow


def test_a_board_on_the_table_is_where_the_calibration_says():
    board = cv2.aruco.CharucoBoard((6, 6), 25, 18, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    world = World(WorldSettings(size=(800, 600), backdrop=220, pivot_offset_mm=(6, -25)))
    world.lay(Mesh.from_picture(board.generateImage((900, 900)), 150, 150))
    world.azimuth, world.elevation = 30, 60
    corners, ids, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(world.picture())
    on_table = board.getChessboardCorners()[ids.ravel()] * (1, -1, 0) + (-75, 75, world.table_height_mm)
    projected = (on_table @ rotation(30, 60).T + world.calibration.pivot_mm) @ world.calibration.intrinsics.matrix.T
    assert len(ids) == 25
    assert np.abs(projected[:, :2] / projected[:, 2:] - corners.reshape(-1, 2)).max() < 1


def test_the_fast_clock_jumps_over_a_sleep():
    clock = FastClock()
    clock.sleep(86_400)
    assert clock.now() - time.time() == pytest.approx(86_400, abs=600)


def test_scenery_stands_still_while_a_wooden_table_turns_and_a_hand_comes_and_goes():
    def changing(**settings):
        world, pictures = World(WorldSettings(object="brick", backdrop="room", noise=0, **settings)), []
        world.elevation = 60
        for world.azimuth in (0, 60, 120, 180):
            pictures.append(world.picture())
        return np.ptp(pictures, axis=0).max(axis=2) > 10, pictures[0]

    still, picture = changing()
    assert picture[:12].std() > 10 and not still[:12].any() and not still[:, [0, -1]].any()
    assert changing(table="wood")[0].sum() > 1.15 * still.sum()
    assert changing(hand=True)[0][:, [0, -1]].any()
