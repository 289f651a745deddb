"""What every axis and every set of lamps promises, on every driver, held against the simulated world's truth."""

import math
import os
import random
import threading
from contextlib import suppress

import pytest

from drivers.errors import DeviceError, MoveRefused, PositionLost, Stopped
from simulators.faults import MOVE_FAULTS

SWITCHED = ["simulated", "grbl", "grblhal", "marlin"]
WITH_ARM = [*SWITCHED, "zaber"]
MOTORS = [*WITH_ARM, "ciclop"]
ALL = [*MOTORS, "webcam"]
STEP = 0.06  # half of the coarsest step, the Ciclop's
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs pseudo-terminals")


def apart(first, second):
    return abs(math.remainder(first - second, 360))


@pytest.fixture
def opened(simulated_rig, rig_file):
    def open_rig(name, changes=None, **simulation):
        changes = changes or {}
        if name == "zaber":  # the maker's library opens a real port, and each poll takes real time
            pytest.importorskip("zaber_motion")
            if os.name != "posix":
                pytest.skip("needs pseudo-terminals")
            changes = {"table": {"speed": 3000}, "arm": {"speed": 1000}} | changes
        sim = simulated_rig(rig_file(name, **changes), size=32, **simulation)
        return sim, sim.open()

    return open_rig


def when_moving(sim, action):
    """Runs the action once, inside the wait for a move that has got under way."""
    sleep, (machine,) = sim.world.clock.sleep, sim.hardware.machines.values()

    def watchful_sleep(seconds):
        sleep(seconds)
        sim.truth()
        if machine.speed > 0:
            sim.world.clock.sleep = sleep
            action()

    sim.world.clock.sleep = watchful_sleep


@pytest.mark.parametrize("name", ALL)
def test_a_table_answers_with_the_true_angle(opened, name):
    sim, rig = opened(name)
    for asked in (0, 100, 359.5, -30, 725):
        reached = rig.table.move_to(asked)
        assert 0 <= reached < 360 and apart(reached, asked) < STEP
        assert rig.table.position() == reached
        assert apart(sim.truth()[0], reached) < 0.02


@pytest.mark.parametrize("name", MOTORS)
def test_a_table_takes_the_shorter_way(opened, name):
    sim, rig = opened(name)
    (machine,) = sim.hardware.machines.values()
    rig.table.move_to(350)
    rig.table.move_to(10)
    turns = max(abs(position) for position in machine.position.values()) / sim.loaded.file.table.units_per_turn
    assert turns < 15 / 360


@pytest.mark.parametrize("name", [*SWITCHED, "ciclop"])
def test_steps_that_do_not_divide_the_motors_add_up_to_no_drift(opened, name):
    sim, rig = opened(name)
    for step in range(1, 101):
        rig.table.move_to(step * 17.013)
    assert apart(sim.truth()[0], 100 * 17.013) < STEP


@pytest.mark.parametrize("name", MOTORS)
def test_backlash_is_taken_up(opened, name):
    sim, rig = opened(name, faults={"backlash": 1.5})
    for asked in (20, 10, 10.5, 9, 200):
        assert apart(rig.table.move_to(asked), sim.truth()[0]) < 0.02


def test_backlash_shows_when_it_is_not_taken_up(opened):
    sim, rig = opened("grbl", {"table": {"backlash": 0}}, faults={"backlash": 1.5})
    rig.table.move_to(20)
    assert apart(rig.table.move_to(10), sim.truth()[0]) == pytest.approx(1.5, abs=0.02)


@pytest.mark.parametrize("name", WITH_ARM)
def test_limits_are_checked_before_any_move(opened, name):
    sim, rig = opened(name)
    rig.arm.move_to(30)
    for asked in (91, -0.5, math.nan, math.inf):
        with pytest.raises(MoveRefused):
            rig.arm.move_to(asked)
    assert rig.arm.position() == pytest.approx(sim.truth()[1], abs=0.02) == pytest.approx(30, abs=0.02)


def test_a_table_with_limits_goes_the_long_way_round(opened):
    sim, rig = opened("grbl", {"table": {"limits": [-20, 200]}})
    assert rig.table.move_to(190) == 190
    assert rig.table.move_to(345) == 345
    assert sim.hardware.machines["board"].position["X"] < 0
    with pytest.raises(MoveRefused, match=r"table\.limits"):
        rig.table.move_to(270)


@pytest.mark.parametrize("name", SWITCHED)
def test_gears_direction_and_home_angle_are_applied(opened, name):
    changes = {"table": {"units_per_turn": -36, "home_at": 45}, "arm": {"units_per_turn": -720, "home_at": 80}}
    sim, rig = opened(name, changes)
    assert (rig.table.position(), rig.arm.position()) == (45, 80)
    assert (rig.table.move_to(100), rig.arm.move_to(20)) == pytest.approx(sim.truth(), abs=0.03)


@pytest.mark.parametrize("name", WITH_ARM)
def test_the_arm_is_held_between_moves_and_after_closing(opened, name):
    sim, rig = opened(name, faults={"sag": 5})
    rig.arm.move_to(60)
    rig.clock.sleep(300)
    rig.close()
    rig.clock.sleep(300)
    assert sim.truth()[1] == pytest.approx(60, abs=0.02)


def test_a_released_arm_sags(opened):
    sim, rig = opened("grbl", faults={"sag": 5})
    sim.hardware.cables["board"].firmware.memory[1] = 25
    rig.arm.move_to(60)
    rig.clock.sleep(2)
    assert sim.truth()[1] < 51


@pytest.mark.parametrize("name", MOTORS)
def test_stop_from_another_thread_ends_the_move(opened, name):
    sim, rig = opened(name, {"table": {"speed": 20}})
    stopper = threading.Thread(target=rig.table.stop)

    def stop():
        stopper.start()
        assert rig.table._halt.wait(30)

    when_moving(sim, stop)
    with pytest.raises(Stopped):
        rig.table.move_to(170)
    stopper.join()
    rig.table.stop()
    rig.clock.sleep(20)
    assert 0 <= math.remainder(sim.truth()[0] + 2, 360) < 160
    assert all(machine.holding for machine in sim.hardware.machines.values())
    if name == "marlin":
        with pytest.raises(PositionLost, match="abruptly"):
            rig.table.position()
        rig.table.home()
    assert apart(rig.table.position(), sim.truth()[0]) < 0.02
    assert apart(rig.table.move_to(30), sim.truth()[0]) < 0.02


@pytest.mark.parametrize("name", SWITCHED)
def test_ctrl_c_brakes_holds_the_arm_and_ends_in_the_dark(opened, name):
    sim, rig = opened(name, faults={"sag": 5})
    rig.lamps.switch("left")
    rig.arm.move_to(40)

    def interrupt():
        raise KeyboardInterrupt

    when_moving(sim, interrupt)
    with pytest.raises(KeyboardInterrupt):
        rig.arm.move_to(80)
    rig.close()
    rig.clock.sleep(300)
    assert 40 <= sim.truth()[1] < 70
    assert not any(sim.world.lamp_levels.values())


@pytest.mark.parametrize("fault", ["reboot", "alarm", "silence", "unplug"])
@pytest.mark.parametrize("name", SWITCHED)
def test_after_a_fault_both_axes_are_in_doubt_until_homed(opened, name, fault):
    sim, rig = opened(name, faults={"sag": 20, "seed": 2})
    rig.arm.move_to(50)
    sim.faults.inject(fault)
    with pytest.raises(PositionLost):
        rig.table.move_to(90)
    rig.clock.sleep(10)
    for attempt in (rig.table.position, rig.arm.position, lambda: rig.arm.move_to(10)):
        with pytest.raises(PositionLost):
            attempt()
    rig.table.home()
    rig.arm.home()
    assert (rig.table.move_to(90), rig.arm.move_to(50)) == pytest.approx(sim.truth(), abs=0.02)


@pytest.mark.parametrize("fault", ["reboot", "alarm"])
def test_a_zaber_stage_that_stalls_or_restarts_is_in_doubt(opened, fault):
    sim, rig = opened("zaber")
    sim.faults.inject(fault)
    with pytest.raises(PositionLost):
        rig.table.move_to(90)
    rig.clock.sleep(1)
    rig.table.home()
    assert rig.table.move_to(90) == pytest.approx(sim.truth()[0], abs=0.01)


def test_a_table_without_a_switch_says_that_it_cannot_recover(opened):
    sim, rig = opened("ciclop")
    sim.faults.inject("reboot")
    with pytest.raises(PositionLost, match="restarted"):
        rig.table.move_to(90)
    with pytest.raises(PositionLost, match=r"table\.homing"):
        rig.table.home()


def test_an_arm_without_a_switch_asks_where_it_stands(opened):
    sim, rig = opened("grbl", {"arm": {"homing": "ask"}})
    rig.arm.move_to(35)
    rig = sim.open()
    assert rig.arm.position() == pytest.approx(35)
    assert rig.arm.move_to(50) == pytest.approx(sim.truth()[1])


@pytest.mark.parametrize("name", ["grbl", "grblhal", "marlin"])
def test_a_reboot_at_rest_is_noticed(opened, name):
    sim, rig = opened(name)
    rig.table.move_to(90)
    sim.hardware.cables["board"].firmware.power_on()
    rig.clock.sleep(1)
    with pytest.raises(PositionLost, match="restarted"):
        rig.table.position()


def test_a_move_that_marlin_clips_is_no_arrival(opened):
    _, rig = opened("marlin", {"controllers": {"board": {"soft_endstops": True}}})
    rig.table.move_to(170)
    with pytest.raises(PositionLost, match=r"200\.00° instead of 250\.00°.*soft limits"):
        rig.table.move_to(250)


def test_grbls_soft_limits_are_checked_before_the_move(simulated_rig):
    sim = simulated_rig("grbl", size=32)
    sim.hardware.cables["board"].firmware.memory[20] = 1
    rig = sim.open()
    with pytest.raises(MoveRefused, match="soft limits"):
        rig.table.move_to(90)
    assert rig.table.move_to(300) == 300


@pytest.mark.parametrize("name", SWITCHED)
def test_no_fault_gives_a_wrong_label(opened, name):
    chances = dict.fromkeys(MOVE_FAULTS, 0.03) | {"frozen_frames": 0.004, "dropped_frames": 0.004}
    sim, rig = opened(name, faults=chances | {"backlash": 1, "sag": 10, "stale_frames": 7, "seed": 5})
    poses, labelled = random.Random(1), 0
    for _ in range(150):
        try:
            label = rig.table.move_to(poses.uniform(0, 360)), rig.arm.move_to(poses.uniform(0, 80))
            rig.lamps.switch("left")
            truth = rig.camera.capture().settings
            assert (rig.table.position(), rig.arm.position()) == pytest.approx(label, abs=0.03)
        except DeviceError:
            with suppress(DeviceError):
                rig.table.home()
                rig.arm.home()
        else:
            labelled += 1
            assert apart(label[0], truth["true_azimuth"]) < 0.03 and abs(label[1] - truth["true_elevation"]) < 0.03
            assert truth["true_lamps"] == sim.world.lamp_names[0]
    assert labelled > 30 and sim.faults.struck.keys() >= set(MOVE_FAULTS)


@pytest.mark.parametrize("name", [*SWITCHED, "ciclop"])
def test_lamps_light_one_illumination_alone(opened, name):
    lasers = {"lamps": {"controller": "ciclop", "illuminations": {"left": "laser1", "right": "laser2"}}}
    sim, rig = opened(name, lasers if name == "ciclop" else None)
    assert not any(sim.world.lamp_levels.values())
    for lamp in (*rig.lamps.names, *reversed(rig.lamps.names)):
        rig.clock.sleep(200)
        rig.lamps.switch(lamp)
        rig.clock.sleep(200)  # the Ciclop's timer must have started anew
        sim.truth()
        lit = {output: level for output, level in sim.world.lamp_levels.items() if level}
        assert lit == sim.loaded.file.lamps.illuminations[lamp]
    with pytest.raises(DeviceError, match="left, right"):
        rig.lamps.switch("M3\n")
    rig.close()
    assert not any(sim.world.lamp_levels.values())


def test_lamps_dim_and_combine(opened):
    sim, rig = opened("grbl", {"lamps": {"illuminations": {"soft": {"spindle": 0.4, "coolant": 1}}}})
    rig.lamps.switch("soft")
    assert sim.world.lamp_levels == {"spindle": 0.4, "coolant": 1}


def test_table_and_arm_may_have_a_controller_each(opened):
    changes = {"controllers": {"other": {"driver": "marlin", "port": "second"}}, "arm": {"controller": "other"}}
    sim, rig = opened("grbl", changes)
    rig.arm.move_to(40)
    sim.faults.inject("reboot")
    with pytest.raises(PositionLost):
        rig.table.move_to(90)
    assert rig.arm.position() == 40


@posix_only
@pytest.mark.parametrize("name", ["grbl", "marlin", "ciclop"])
def test_the_drivers_run_through_real_serial_ports(opened, name):
    fast = {"table": {"speed": 3000}} | ({} if name == "ciclop" else {"arm": None, "elevation": 20})
    sim, rig = opened(name, fast, realtime=True)
    assert apart(rig.table.move_to(123), sim.truth()[0]) < 0.02
    sim.faults.spell = lambda: 0.1
    sim.faults.inject("unplug")
    with pytest.raises(PositionLost, match="is gone"):
        rig.table.move_to(200)
