"""The drivers on boards that are set up, or built, otherwise than the simulator's default."""

import threading

import pytest

from acquisition.check import check_connections
from drivers.errors import DeviceError, MoveRefused, PositionLost, RigFileError, Stopped


@pytest.fixture
def board(simulated_rig, rig_file):
    def simulate(name, firmware=None, **changes):
        return simulated_rig(rig_file(name, **changes), size=32, firmware={"board": firmware or {}})

    return simulate


def findings(sim, level):
    return {f.topic: f.message for f in check_connections(sim.loaded.file, sim.hardware) if f.level == level}


@pytest.mark.parametrize(
    ("name", "firmware"),
    [
        ("grbl", {"$23": 0}),
        ("grbl", {"$10": 0, "$13": 1}),
        ("grblhal", {"$23": 0}),
        ("grblhal", {"$10": 1535, "$22": 5}),
        ("grblhal", {"$22": 69}),
        ("grblhal", {"$13": 1}),
        ("grblhal", {"$13": 1, "$376": 0}),
        ("marlin", {"software_endstops": "false"}),  # as a rig file gives it
    ],
)
def test_the_shipped_files_work_on_these_boards(board, name, firmware):
    sim = board(name, firmware)
    rig = sim.open()
    assert (rig.table.move_to(10), rig.arm.move_to(70)) == pytest.approx((10, 70), abs=0.02)
    assert sim.truth() == pytest.approx((10, 70), abs=0.02)


def test_grblhal_connects_when_our_own_reset_brings_the_homing_lock(board):
    sim = board("grblhal")
    sim.truth()
    sim.hardware.cables["board"].firmware.memory[22] = 5
    assert not findings(sim, "problem")
    assert sim.hardware.cables["board"].firmware.alarm_number == 11


def test_a_lamp_comes_back_once_a_locked_grblhal_has_homed(board):
    sim = board("grblhal", {"$22": 5})
    rig = sim.open()
    rig.lamps.switch("left")
    sim.faults.inject("alarm")
    with pytest.raises(PositionLost):
        rig.table.move_to(90)
    with pytest.raises(MoveRefused, match="Home the rig"):
        rig.lamps.switch("left")
    rig.table.home()
    assert sim.world.lamp_levels["spindle"] == 1


@pytest.mark.parametrize(("negative", "inside", "outside"), [(0, 340, 20), (8, 20, 340)])
def test_grblhals_travel_lies_on_one_side_of_a_zero_at_the_switch(board, negative, inside, outside):
    rig = board("grblhal", {"$22": 9, "$20": 1, "$23": negative}).open()
    with pytest.raises(MoveRefused, match="soft limits"):
        rig.table.move_to(outside)
    assert rig.table.move_to(inside) == inside


@pytest.mark.parametrize("name", ["grbl", "grblhal"])
def test_an_arm_that_would_be_driven_into_its_switch_is_refused_before_it_moves(board, name):
    sim = board(name, {"$23": 0}, arm={"units_per_turn": 360})
    assert "$23" in findings(sim, "problem")["arm.homing"]
    with pytest.raises(RigFileError, match="into its switch"):
        sim.open()
    assert not any(sim.hardware.machines["board"].position.values())
    assert board(name, {"$23": 2}, arm={"units_per_turn": 360}).open().arm.move_to(70) == 70


def test_a_switch_is_found_only_in_the_direction_and_the_distance_sought(board):
    with pytest.raises(DeviceError, match=r"not found.*\$23"):
        board("grbl", {"$23": 2}, arm={"home_at": 39.9}).open()
    sim = board("grbl", {"$130": 200, "$131": 200})
    assert "$130" in findings(sim, "warning")["table.homing"]
    sim.world.azimuth = 20
    with pytest.raises(DeviceError, match=r"not found.*\$130"):
        sim.open()


def test_hard_limits_need_a_table_that_stays_clear_of_its_switch(board):
    with pytest.raises(RigFileError, match=r"\$21=0"):
        board("grbl", {"$21": 1}).open()
    assert board("grbl", {"$21": 1}, table={"limits": [-350, 0]}).open().table.move_to(20) == 20


@pytest.mark.parametrize("after", [0.1, 2.0], ids=["in Marlin's raise of Z", "in the seek"])
@pytest.mark.parametrize("name", ["grbl", "grblhal", "marlin"])
def test_stop_ends_homing(board, name, after):
    sim, stop = board(name, arm={"speed": 5}), threading.Event()
    (machine,) = sim.hardware.machines.values()
    with sim.loaded.open(sim.hardware, stop=stop) as rig:
        rig.arm.move_to(80)
        machine.motors["Z"].position = 0.0
        machine.after(after, stop.set)
        with pytest.raises(Stopped):
            rig.arm.home()
        rig.clock.sleep(30)
        assert sim.truth()[1] > 80 - 5 * (after + 0.5)
        stop.clear()
        rig.arm.home()
        assert rig.arm.move_to(30) == pytest.approx(sim.truth()[1])


def test_a_halted_marlin_that_does_not_restart_by_itself_says_so(board):
    sim = board("marlin")
    assert "lets go of its motors" in findings(sim, "warning")["arm.homing"]
    rig = sim.open()
    sim.hardware.cables["board"].firmware.restarts_on_open = False
    sim.faults.inject("alarm")
    with pytest.raises(PositionLost):
        rig.table.move_to(90)
    with pytest.raises(DeviceError, match="off and on"):
        rig.table.home()


def test_homing_marlins_arm_leaves_a_table_on_z_alone(board):
    sim = board("marlin", table={"axis": "Z"})
    assert sim.open().table.position() == sim.truth()[0] == 0


@pytest.mark.parametrize("firmware", [{"board": {"$999": 1}}, {"board": {"fans": 1}}, {"other": {}}])
def test_an_unknown_firmware_setting_is_refused_by_name(simulated_rig, firmware):
    with pytest.raises(RigFileError, match=r"simulation\.firmware\.(board\.(\$999|fans)|other)"):
        simulated_rig("grbl", firmware=firmware)
