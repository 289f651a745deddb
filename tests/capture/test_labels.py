"""Faults that no controller can see, and after which a ring still closes."""

import math
from dataclasses import replace

import numpy as np
import pytest

from acquisition.capture.errors import CaptureError
from drivers.errors import Stopped
from tests.capture.test_acquire import Meddled, worst_error
from viewsphere.capture import acquire, connect
from viewsphere.rigs import shipped_config

BY_HAND = {"object": "duck", "backdrops": False}
ONE_RING = BY_HAND | {"step": 20, "elevations": [30], "illuminations": ["left"]}


def careless(simulated, mistakes):
    """A person who, when asked for an angle, sets those listed for it in turn. None leaves the rig as it is."""
    asked, world, rng = [], simulated.world, np.random.default_rng(0)

    def set_angle(part, degrees):
        asked.append((part, degrees))
        if (angle := next(mistakes.get((part, degrees), iter([])), degrees)) is not None:
            setattr(world, "azimuth" if part == "table" else "elevation", angle + rng.uniform(-1, 1))

    mistakes = {question: iter(angles) for question, angles in mistakes.items()}
    simulated.hardware.operator.set_angle = set_angle
    return asked


@pytest.fixture
def hand_arm(tmp_path):
    path = tmp_path / "hand.yaml"
    text = shipped_config("webcam").read_text(encoding="utf-8")
    path.write_text(text.replace("\nelevation: 30", "\narm: {controller: hand, limits: [0, 90]}"), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "mistakes",
    [
        {100: [None]},
        {100: [None] * 3},
        {100: [120]},
        {100: [110]},
        {100: [260]},
        {0: [40]},
        {100: [120], 120: [140], 140: [160]},
    ],
    ids=["not turned", "not turned thrice", "a mark too far", "between marks", "misread", "the first", "a run"],
)
def test_a_persons_mistake_is_asked_for_again(simulate, dataset, mistakes):
    simulated = simulate("webcam", size=128)
    asked = careless(simulated, {("table", angle): angles for angle, angles in mistakes.items()})
    assert acquire(simulated.open(), dataset, **BY_HAND).stored == 18
    assert worst_error(dataset) <= 1
    assert len(asked) <= 22 + 3 * len(mistakes)


@pytest.mark.parametrize(("step", "instead"), [(20, 160), (90, 90), (20, None)])
def test_a_person_who_never_turns_to_an_angle_gets_no_view_of_it(simulate, dataset, step, instead):
    simulated = simulate("webcam")
    careless(simulated, {("table", 180): [instead] * 50})
    with pytest.raises(CaptureError, match="just the same"):
        acquire(simulated.open(), dataset, step=step, **BY_HAND)
    assert worst_error(dataset) <= 1


@pytest.mark.parametrize(("name", "angle"), [("teapot", 40), ("teapot", 220), ("rocket", 100), ("bottle", 300)])
def test_half_a_mark_is_found_on_objects_that_change_little(simulate, dataset, name, angle):
    simulated = simulate("webcam", size=128)
    careless(simulated, {("table", angle): [angle + 10]})
    assert acquire(simulated.open(), dataset, object=name, backdrops=False).stored == 18
    assert worst_error(dataset, name) <= 1


@pytest.mark.parametrize(("step", "instead"), [(60, [150]), (90, [200]), (180, [90]), (60, [180, 210])], ids=str)
def test_views_far_apart_are_asked_for_twice(simulate, dataset, step, instead):
    simulated = simulate("webcam")
    asked = careless(simulated, {("table", 180): instead})
    assert acquire(simulated.open(), dataset, step=step, **BY_HAND).stored == 360 // step
    assert worst_error(dataset) <= 1
    assert len(asked) <= 2 * 360 // step + 4


def test_the_simulated_person_can_be_made_forgetful(simulate, dataset):
    simulated = simulate("webcam", faults={"unturned": 0.3, "seed": 1})
    assert acquire(simulated.open(), dataset, **BY_HAND).stored == 18
    assert simulated.faults.struck["unturned"] > 2 and worst_error(dataset) < 1e-4


def test_a_ring_that_was_cut_short_before_its_checks_gets_them_on_resuming(simulate, dataset):
    simulated = simulate("webcam", size=128)
    asked = careless(simulated, {("table", 100): [110]})
    set_angle = simulated.hardware.operator.set_angle

    def leave_after_the_last_view(part, degrees):
        if len(asked) == 18:
            raise Stopped("The rig was stopped.")
        set_angle(part, degrees)

    simulated.hardware.operator.set_angle = leave_after_the_last_view
    assert not acquire(simulated.open(), dataset, **BY_HAND).complete
    assert (len(dataset.views("duck")), worst_error(dataset) > 8) == (18, True)
    careless(simulated, {})
    assert acquire(simulated.open(), dataset, **BY_HAND).complete
    assert worst_error(dataset) <= 1


def test_a_second_object_begins_by_asking_for_its_first_angle(simulate, dataset):
    simulated = simulate("webcam")
    with connect(simulated.open()) as rig:
        acquire(rig, dataset, object="mug", step=90, backdrops=False)
        simulated.world.azimuth = 40
        assert acquire(rig, dataset, step=90, **BY_HAND).withdrawn == 0
    assert worst_error(dataset) < 1e-4


def test_a_capture_that_has_nothing_to_take_says_so(simulate, dataset):
    rig, notices = simulate().open(), []
    for _ in range(2):
        acquire(rig, dataset, on_notice=notices.append, **ONE_RING | {"step": 90})
    assert ["another object" in notice for notice in notices] == [False, True]


def test_an_arm_that_a_person_did_not_raise_is_asked_for_again(simulate, dataset, hand_arm):
    simulated = simulate(hand_arm)
    careless(simulated, {("arm", 40): [None]})
    assert acquire(simulated.open(), dataset, step=90, elevations=[10, 40], **BY_HAND).stored == 8
    assert worst_error(dataset) <= 1


def test_an_arm_that_a_person_set_wrongly_over_a_plain_object_is_found_by_asking_again(simulate, dataset, hand_arm):
    simulated = simulate(hand_arm)
    careless(simulated, {("arm", 50): [35]})
    assert acquire(simulated.open(), dataset, step=45, elevations=[20, 50], **BY_HAND).stored == 16
    assert worst_error(dataset) <= 1


@pytest.mark.parametrize(("name", "said"), [("duck", True), ("cereal", False)])
def test_a_capture_says_when_its_pictures_cannot_prove_the_elevation(simulate, dataset, name, said):
    notices = []
    acquire(simulate("ciclop", size=160).open(), dataset, object=name, backdrops=False, on_notice=notices.append)
    assert any("could not prove the elevation" in notice for notice in notices) == said


def test_an_arm_that_a_person_set_wrongly_costs_that_ring(simulate, dataset, hand_arm):
    simulated, plan = simulate(hand_arm, size=160), {"object": "cereal", "step": 20, "elevations": [20, 50]}
    careless(simulated, {("arm", 50): [35] * 50})
    with pytest.raises(CaptureError, match=r"as if taken from 3[3-7]°"):
        acquire(simulated.open(), dataset, **plan)
    assert {view.elevation for view in dataset.views("cereal")} == {20}


@pytest.mark.parametrize("off", [{100: -10}, {100: 90}, {100: 12, 120: 12, 140: 12, 160: 12}], ids=str)
def test_a_frame_from_mid_move_and_a_slip_that_undoes_itself_are_taken_again(simulate, dataset, off):
    simulated, off = simulate(), dict(off)
    rig, world = simulated.open(), simulated.world

    def from_elsewhere(_):
        if turn := off.pop(round(world.azimuth), 0):
            world.azimuth += turn
            frame = rig.camera.capture()
            world.azimuth -= turn
            return frame
        return None

    wrong = len(off)
    report = acquire(replace(rig, camera=Meddled(rig.camera, from_elsewhere)), dataset, **ONE_RING)
    assert (report.stored, off) == (18, {})
    assert worst_error(dataset) < 1e-4 and report.withdrawn in (wrong, wrong - 1)


def test_a_frame_from_mid_move_is_passed_over_where_views_are_far_apart(simulate, dataset):
    simulated, late = simulate(), {180}
    rig, world = simulated.open(), simulated.world

    def from_mid_move(_):
        if round(world.azimuth) not in late:
            return None
        late.clear()
        world.azimuth -= 15
        frame = rig.camera.capture()
        world.azimuth += 15
        return frame

    report = acquire(replace(rig, camera=Meddled(rig.camera, from_mid_move)), dataset, **ONE_RING | {"step": 90})
    assert (report.stored, late) == (4, set()) and worst_error(dataset) < 1e-4


@pytest.mark.parametrize(("ratio", "step", "top"), [(30 / 55, 20, 55), (30 / 55, 55, 55), (1.3, 20, 36), (0, 55, 55)])
def test_a_wrong_arm_ratio_leaves_no_wrong_label(simulate, dataset, ratio, step, top):
    rig = simulate(size=256, table=False, faults={"arm_ratio": ratio}).open()
    with pytest.raises(CaptureError, match="arm"):
        acquire(rig, dataset, object="mug", step=step, elevations=[0, top], illuminations=["left"])
    assert all(math.isclose(view.elevation, view.settings["true_elevation"]) for view in dataset.views("mug"))


def test_a_fixed_camera_at_another_elevation_than_the_file_says_leaves_no_view(simulate, dataset):
    simulated = simulate("ciclop", size=160)
    simulated.world.elevation = 25
    with pytest.raises(CaptureError, match=r"10° looks as if taken from 2[4-6]°, so `elevation`"):
        acquire(simulated.open(), dataset, object="cereal")
    assert dataset.views("cereal") == []


def test_a_table_that_runs_backwards_is_found_from_level_too(simulate, dataset):
    rig = simulate(size=160, faults={"gear_ratio": -1}).open()
    with pytest.raises(CaptureError, match="wrong way"):
        acquire(rig, dataset, **ONE_RING | {"object": "cereal", "elevations": [0]})
    assert dataset.views("cereal") == []


def test_a_table_and_an_arm_that_both_run_backwards_leave_no_view(simulate, dataset):
    rig = simulate(size=160, faults={"gear_ratio": -1, "arm_ratio": -1}).open()
    with pytest.raises(CaptureError, match="wrong way"):
        acquire(rig, dataset, **ONE_RING | {"object": "cereal", "elevations": [0, 40]})
    assert dataset.views("cereal") == []


def test_a_lamp_on_a_fan_that_marlin_lacks_labels_no_view(simulate, dataset):
    rig = simulate("marlin", firmware={"board": {"fans": 1}}).open()
    with pytest.raises(CaptureError, match="'right' adds no light"):
        acquire(rig, dataset, object="duck", step=90)
    assert {view.illumination for view in dataset.views("duck")} == {"left"}
    assert acquire(rig, dataset, object="duck", step=90, illuminations=["left"]).complete
