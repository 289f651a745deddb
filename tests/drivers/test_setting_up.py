"""`rig check`, `rig calibrate` and `rig simulate`."""

import json
import os
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from acquisition import check
from acquisition.calibration import CalibrationError, calibrate, judge_angles
from acquisition.charuco import CharucoBoard
from drivers.assembly import RealHardware, assemble
from drivers.calibration_file import calibration_path
from drivers.controllers.grbl import Grbl
from drivers.errors import DeviceError, MoveRefused, Stopped
from simulators.render import Mesh
from viewsphere.cli import main
from viewsphere.rig_setup import calibrate_rig, check_rig, simulate_rig
from viewsphere.rigs import open_rig
from viewsphere.ui import open_page

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs pseudo-terminals")


def complaints(findings):
    return {finding.topic: finding.message for finding in findings if finding.level != "ok"}


def tried(sim, spoil=None):
    rig = sim.open()
    if spoil:
        capture = rig.camera.capture
        rig.camera.capture = lambda: replace(frame := capture(), image=spoil(frame.image))
    return complaints(check.check_rig(rig, sim.loaded.file))


def test_a_sound_rig_passes(capsys):
    assert main(["rig", "check", "simulated", "--json"]) == 0
    findings = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert {finding["level"] for finding in findings} == {"ok"}
    assert {finding["topic"] for finding in findings} >= {"table", "arm", "lamps", "exposure", "focus", "framing"}


@pytest.mark.parametrize(("ratio", "tolerance"), [(1.02, 0.001), (-1, 0), (-0.9, 0.001), (2, 0), (0.4, 0.15)])
def test_a_wrong_gear_ratio_gets_its_setting(simulated_rig, ratio, tolerance):
    message = tried(simulated_rig(object="cereal", faults={"gear_ratio": ratio}))["table"]
    advised = float(message.partition("units_per_turn: ")[2].split()[0].rstrip(",."))
    assert advised == pytest.approx(360 / ratio, rel=tolerance)


@pytest.mark.parametrize(("name", "ratio", "tolerance"), [("mug", 30 / 55, 0.1), ("cereal", 1.1, 0.02)])
def test_a_wrong_arm_ratio_gets_its_setting_and_the_table_is_not_blamed(simulated_rig, name, ratio, tolerance):
    found = tried(simulated_rig(object=name, faults={"arm_ratio": ratio}))
    assert found.keys() == {"arm"}
    advised = float(found["arm"].partition("arm.units_per_turn: ")[2].split(",")[0])
    assert advised == pytest.approx(360 / ratio, rel=tolerance)


@pytest.mark.parametrize(("name", "setting", "right"), [("simulated", "arm.home_at", 12), ("webcam", "elevation", 42)])
def test_a_wrong_zero_of_the_elevation_gets_its_setting(simulated_rig, name, setting, right):
    sim = simulated_rig(name, object="cereal")
    rig = sim.open()
    sim.world.elevation += 12
    message = complaints(check.check_rig(rig, sim.loaded.file))["elevation"]
    assert float(message.partition(f"Set {setting}: ")[2].rstrip(".")) == pytest.approx(right, abs=1.5)


@pytest.mark.parametrize(
    ("name", "table", "topic", "said"),
    [
        ("cereal", 1, "arm", "units_per_turn: -360"),
        ("cereal", -1, "table", "wrong way"),
        ("duck", -1, "arm", "goes up"),
    ],
)
def test_an_arm_that_goes_down_is_neither_blamed_on_the_table_nor_hidden_by_it(simulated_rig, name, table, topic, said):
    assert said in tried(simulated_rig(object=name, faults={"arm_ratio": -1, "gear_ratio": table}))[topic]


def test_a_table_with_limits_is_warned_that_its_ratio_is_unchecked(simulated_rig, rig_file):
    sim = simulated_rig(rig_file("ciclop", table={"limits": [0, 120]}), object="cereal")
    assert "gear ratio needs a whole turn" in tried(sim)["table"]


def test_backlash_gets_its_setting_and_a_jammed_table_is_found(simulated_rig):
    assert "table.backlash: " in tried(simulated_rig(faults={"backlash": 3}))["backlash"]
    assert "Nothing moves" in tried(simulated_rig(faults={"gear_ratio": 0}))["table"]


@pytest.mark.parametrize(
    ("spoil", "topic", "advice"),
    [
        (lambda image: cv2.GaussianBlur(image, (0, 0), 3), "focus", "camera.focus"),
        (lambda image: image // 7, "exposure", "Raise camera.exposure"),
        (lambda image: cv2.convertScaleAbs(image, alpha=8), "exposure", "Lower camera.exposure"),
        (lambda image: image[:, 100:], "framing", "left"),
        (lambda image: cv2.copyMakeBorder(image, *[300] * 4, cv2.BORDER_CONSTANT), "framing", "closer"),
    ],
)
def test_poor_pictures_get_their_setting(simulated_rig, spoil, topic, advice):
    assert advice in tried(simulated_rig("webcam", object="cereal"), spoil)[topic]


def test_a_dead_lamp_a_reversed_arm_and_a_lagging_camera_are_found(simulated_rig, rig_file):
    sim = simulated_rig(rig_file("simulated", arm={"home_at": 30}), object="cereal")
    machine = sim.hardware.machines["board"]
    light, turn = machine.on_output, machine.motors["Y"].load.turn
    machine.on_output = lambda output, level: light(output, level * (output == "left"))
    machine.motors["Y"].load.turn = lambda distance: turn(-distance)
    found = tried(sim)
    assert found["lamps"].startswith("right adds no light") and "arm.units_per_turn: -360" in found["arm"]

    sim = simulated_rig(object="cereal")
    sleep = sim.world.clock.sleep
    shakes = []
    sim.hardware.machines["board"].on_rest = lambda: shakes.append(True)
    sim.world.clock.sleep = lambda seconds: (sleep(seconds), seconds >= 1 and shakes.clear())
    assert "`settle`" in tried(sim, lambda image: np.roll(image, 2 * bool(shakes), axis=1))["settling"]


def test_a_wrong_baud_rate_gets_the_right_one(simulated_rig):
    sim = simulated_rig("grbl", size=32)
    sim.hardware.cables["board"].baud = 57600
    found = complaints(check.check_connections(sim.loaded.file, sim.hardware))
    assert found.keys() == {"controllers.board"} and "controllers.board.baud: 57600" in found["controllers.board"]


def test_a_missing_port_and_camera_are_both_reported(rig_file, tmp_path, capsys):
    path = rig_file("grbl", controllers={"board": {"port": str(tmp_path / "tty")}}, camera={"source": "/dev/none"})
    assert main(["rig", "check", str(path)]) == 1
    said = capsys.readouterr()
    assert "problem  controllers.board: Cannot open" in said.out and "problem  camera" in said.out


def test_a_check_can_be_stopped():
    stop = threading.Event()
    findings = list(check_rig("simulated", stop=stop, progress=lambda done, total: stop.set()))
    assert "stopped" in findings[-1].message


def measure(sim, prop=0):
    board = CharucoBoard()
    sheet = Mesh.from_picture(board.picture(), board.side_mm, board.side_mm).moved(0, (prop, 0, 0))
    rig = sim.open()
    sim.world.lay(sheet, turn=20, shift_mm=(6, -4))
    return rig, board


@pytest.mark.parametrize("name", ["grbl", "webcam"])
def test_calibration_finds_the_truth(simulated_rig, name):
    sim = simulated_rig(name, size=(640, 480), pivot_offset_mm=(7, 0))
    measured, truth = calibrate(*measure(sim)), sim.world.calibration
    assert measured.calibration.intrinsics.matrix == pytest.approx(truth.intrinsics.matrix, rel=0.01)
    assert measured.calibration.pivot_mm == pytest.approx(truth.pivot_mm, rel=0.005, abs=1.5)
    assert not complaints(judge_angles(measured, sim.loaded.file))


def test_calibration_corrects_the_angles(simulated_rig):
    sim = simulated_rig("grbl", size=(640, 480), faults={"gear_ratio": 1.05})
    rig, board = measure(sim)
    sim.world.elevation += 4
    found = complaints(judge_angles(calibrate(rig, board), sim.loaded.file))
    assert "arm.home_at: 4." in found["elevation"] and "table.units_per_turn: 342." in found["table"]


def test_a_saved_calibration_reaches_the_rig_and_guards_its_size(simulated_rig, rig_file, monkeypatch):
    sim = simulated_rig("webcam", size=(640, 480))
    measure(sim)
    monkeypatch.setattr(RealHardware, "camera", lambda _, settings: sim.hardware.camera(settings))
    path = rig_file("webcam")
    measured, _ = calibrate_rig(path, operator=sim.hardware.operator)
    with open_rig(path) as rig:
        assert rig.calibration == measured.calibration
        assert rig.camera.capture().image.shape == (480, 640, 3)
    calibration_path(path).write_text(calibration_path(path).read_text().replace("[640, 480]", "[320, 240]"))
    with open_rig(path) as rig, pytest.raises(DeviceError, match="calibrate"):
        rig.camera.capture()


def test_the_board_prints_at_its_true_size(tmp_path):
    assert main(["rig", "calibrate", "--board", str(tmp_path / "board.pdf")]) == 0
    page = (tmp_path / "board.pdf").read_bytes().partition(b"/MediaBox [")[2].partition(b"]")[0].split()
    assert float(page[2]) / 72 * 25.4 == pytest.approx(CharucoBoard().side_mm + 40, abs=0.01)


def test_calibrating_without_a_board_gives_up_after_one_ring(simulated_rig):
    steps = []
    with pytest.raises(CalibrationError, match="not found"):
        calibrate(simulated_rig("simulated", size=64).open(), CharucoBoard(), lambda *step: steps.append(step))
    assert steps[-1] == (12, 36)


def test_a_new_rig_file_overwrites_nothing(tmp_path):
    command = ["rig", "new", "marlin", str(tmp_path / "mine.yaml")]
    assert (main(command), main(command)) == (0, 1)
    assert "driver: marlin" in (tmp_path / "mine.yaml").read_text(encoding="utf-8")


@posix_only
def test_a_simulated_rig_is_reached_as_a_real_one(tmp_path, rig_file):
    out, path = tmp_path / "reach.yaml", rig_file("simulated", table={"speed": 3000})
    with simulate_rig(path, out, size=64) as hardware, open_rig(out) as rig:
        assert rig.place is None
        rig.lamps.switch("left")
        assert rig.table.move_to(100) == pytest.approx(hardware.world.azimuth) == pytest.approx(100)
        assert cv2.absdiff(rig.camera.capture().image, hardware.world.picture()).mean() < 4
    assert not out.exists()


@posix_only
def test_opening_a_real_rig_moves_nothing_and_the_first_move_homes(tmp_path, rig_file, monkeypatch):
    homings, home = [], Grbl.home
    monkeypatch.setattr(Grbl, "home", lambda *arguments: homings.append(arguments) or home(*arguments))
    out, path = tmp_path / "reach.yaml", rig_file("simulated", table={"speed": 3000}, arm={"speed": 300})
    with simulate_rig(path, out, size=64) as hardware:
        assert main(["acquire", str(out), str(tmp_path / "dataset"), "--object", "mug", "--dry-run"]) == 0
        with open_page(tmp_path / "dataset", tmp_path / "model", rig=out) as page:
            page.lab.bench.lane.jobs["connect"].ended.wait(120)
            assert page.lab.bench.client.status().azimuth is None
        with open_rig(out) as rig:
            with pytest.raises(MoveRefused):
                rig.arm.move_to(150)
            assert homings == []
            assert rig.arm.move_to(10) == pytest.approx(hardware.world.elevation) == pytest.approx(10)
            assert rig.table.move_to(20) == pytest.approx(hardware.world.azimuth) == pytest.approx(20)
    assert len(homings) == 1


def test_a_stop_during_the_first_homing_ends_the_move_that_asked_for_it(simulated_rig):
    simulated = simulated_rig("grbl", size=64)
    arm_by_eye = simulated.loaded.file.arm.model_copy(update={"homing": "ask"})
    simulated.hardware.operator.read_angle = lambda part: rig.table.stop() or 0.0
    with closing(assemble(simulated.loaded.file.model_copy(update={"arm": arm_by_eye}), simulated.hardware)) as rig:
        with pytest.raises(Stopped):
            rig.table.move_to(90)
        assert rig.table.position() == 0


def test_the_fixture_costs_nothing_until_it_is_used():
    code = "import sys, viewsphere.pytest_plugin; sys.exit(bool({'numpy', 'cv2', 'pydantic'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
