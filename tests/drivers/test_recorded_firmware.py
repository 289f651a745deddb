"""The drivers, given the very lines that real firmware sent."""

import re
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drivers.controllers.ciclop import CiclopSettings
from drivers.controllers.grbl import GrblSettings
from drivers.controllers.marlin import MarlinSettings
from drivers.errors import DeviceError, DeviceTimeout, UnknownFirmware, WrongBaudRate
from drivers.serial_line import POLL_S, SerialLine
from simulators.clock import FastClock
from tests.drivers import transcripts
from tests.drivers.transcripts import answer


class Parrot:
    """A port that answers each command with set lines, and anything else with `otherwise`."""

    def __init__(self, greeting, answers, otherwise=("ok",)):
        self.clock, self.answers, self.otherwise, self.sent = FastClock(), answers, otherwise, []
        self.unread = greeting if isinstance(greeting, bytes) else self.encode(greeting)

    @staticmethod
    def encode(lines):
        return b"".join(line.encode("latin-1") + b"\r\n" for line in lines)

    @property
    def in_waiting(self):
        return len(self.unread)

    def read(self, size):
        if not self.unread:
            self.clock.sleep(POLL_S)
        data, self.unread = self.unread[:size], self.unread[size:]
        return data

    def write(self, data):
        self.sent.append(data)
        if data == b"$1=255\n" and "$$" in self.answers:
            self.answers["$$"] = [line.replace("$1=25", "$1=255") for line in self.answers["$$"]]
        self.unread += self.encode(
            self.answers.get(re.sub(r"^N\d+ |\*\d+$", "", data.decode().strip("\n")), self.otherwise)
        )

    def close(self):
        pass

    def driver(self, kind=GrblSettings, name="grbl"):
        wanted = kind(driver=name, port="the-port")
        driver = wanted.attach(SerialLine(wanted, lambda: self, self.clock))
        driver.connect()
        return driver


def grbl(greeting=None, **settings):
    listing = [f"${key[1:]}={value}" for key, value in settings.items()]
    answers = {"$$": answer(1, "$$")[:-1] + listing + ["ok"], "?": answer(1, "?"), "!": [], "\x18": answer(1, "\\x18")}
    parrot = Parrot(greeting or answer(1, "\\x18"), answers)
    return parrot, parrot.driver()


def test_a_board_with_blank_memory_is_greeted_and_told_to_hold_its_motors():
    lines = transcripts.read(1)
    start = lines.index(("<", "error:7"))
    parrot, driver = grbl([text for _, text in lines[start:-2]])
    assert parrot.sent == [b"$$\n", b"$1=255\n", b"!", b"?", b"\x18", b"$$\n", b"?"]
    assert driver.motor("X").top_speed == pytest.approx(500 / 60)


def test_a_move_is_in_machine_coordinates_with_fixed_decimals_and_one_line_feed():
    parrot, driver = grbl()
    driver.move("x", 1e-5, 30, lambda: None)
    assert parrot.sent[-2:] == [b"G21 G90 G94 G53 G1 X0.0000 F1800.000\n", b"G4 P0\n"]


def test_work_positions_and_inches_are_turned_into_machine_positions():
    parrot, driver = grbl()
    for report, expected in [(12, 60), (14, 65), (15, 65), (16, 65), (17, 65)]:
        parrot.answers["?"] = answer(3, "?", report)
        assert driver.position("X") == expected
    assert "WPos" in answer(3, "?", 15)[0]
    parrot, driver = grbl(_13=1)
    parrot.answers["?"] = answer(3, "?", -1)
    assert driver.position("X") == pytest.approx(50, abs=0.002)


@pytest.mark.parametrize("number", range(1, 10))
def test_every_recorded_status_is_read_and_only_idle_is_a_position(number):
    parrot, driver = grbl()
    reports = [text for kind, text in transcripts.read(number) if kind == "<" and "|MPos:" in text]
    assert reports
    for report in reports:
        parrot.answers["?"] = [report]
        if report.startswith("<Idle"):
            assert driver.position("X") == float(report.split("MPos:")[1].split(",")[0])
        else:
            with pytest.raises(DeviceError, match="not Idle"):
                driver.position("X")


@pytest.mark.parametrize(
    ("recorded", "cause"),
    [
        ((6, "\\x18", 0), "restarted"),  # its ok comes before the banner
        ((6, "\\x18", 1), "ALARM:3"),
        ((5, "G0 X10"), "soft limits"),
        ((7, "G4 P0"), "limit switch"),
        ((5, "G4 P0", 1), "locked"),
    ],
)
def test_no_recorded_mishap_passes_for_an_arrival(recorded, cause):
    parrot, driver = grbl()
    parrot.answers["G4 P0"] = answer(*recorded)
    with pytest.raises(DeviceError, match=cause):
        driver.move("X", 0, 30, lambda: None)
        driver.position("X")


def test_lamps_are_read_back():
    parrot, driver = grbl()
    parrot.answers["$G"] = answer(8, "$G")
    driver.set_output("spindle", 1.0)
    driver.set_output("coolant", 1.0)
    with pytest.raises(DeviceError, match="did not take 'M3 S500'"):
        driver.set_output("spindle", 0.5)


def test_homing_without_a_z_switch_is_explained():
    parrot, driver = grbl()
    parrot.answers["$H"] = answer(7, "$H") + answer(7, "?", 1)
    with pytest.raises(DeviceError, match="homes Z first"):
        driver.home("X", lambda: None)


def marlin(**answers):
    recorded = {sent: answer(11, sent) for sent in ("M115", "M92", "M203", "M201", "M211 S0")}
    lines = transcripts.read(11)
    start_up = [text for kind, text in lines[: lines.index((">", "M115"))] if kind == "<"]
    parrot = Parrot(start_up, recorded | {"M114": answer(11, "M114", 1)} | answers)
    return parrot, parrot.driver(partial(MarlinSettings, soft_endstops=False), "marlin")


def test_a_real_marlin_without_software_endstops_opens_and_is_read():
    _, driver = marlin()
    motor = driver.motor("Y")
    assert (motor.step, motor.top_speed, motor.acceleration) == (1 / 80, 500, 500)
    assert driver.position("X") == 10


def test_marlins_chatter_and_missing_reports_are_passed_over():
    chatter = ["SD init fail", " T:21.3 /0.0 @:0", "X:3.00 Y:0.00 Z:0.00 E:0.00 Count X:240 Y:0 Z:0", "wait"]
    _, driver = marlin(M92=['echo:Unknown command: "M92"', "ok"], M114=chatter + answer(11, "M114", 1))
    assert (driver.motor("X").step, driver.position("X")) == (0.01, 10)


def test_marlins_failed_homing_is_named():
    _, driver = marlin(**{"G28 Y": answer(11, "M410", 1)})
    with pytest.raises(DeviceError, match="Homing Failed"):
        driver.home("Y", lambda: None)


def test_a_report_that_came_unasked_is_not_taken_for_the_present():
    parrot, driver = grbl()
    parrot.unread += parrot.encode(answer(2, "?", 0))
    assert driver.position("X") == 0
    parrot.unread += parrot.encode(answer(2, "?", 0) + answer(1, "\\x18"))
    with pytest.raises(DeviceError, match="restarted"):
        driver.position("X")


@pytest.mark.parametrize(("build", "travel"), [("V", (-200, 0)), ("VZ", (0, 200))])
def test_grbl_built_to_put_zero_at_the_switch_has_its_travel_away_from_it(build, travel):
    parrot, driver = grbl(_20=1, _22=1, _23=1)
    parrot.answers["$I"] = [line.replace("OPT:V", f"OPT:{build}") for line in answer(1, "$I")]
    assert (driver.motor("X").travel, driver.motor("Y").travel) == (travel, (-200, 0))


def test_the_ciclop_is_read_and_moved_in_its_own_dialect():
    parrot = Parrot(answer(10, "\\x18")[1:], {"$$": answer(10, "$$"), "?": answer(10, "?", 3)})
    driver = parrot.driver(CiclopSettings, "ciclop")
    assert driver.motor("X").step == pytest.approx(0.1125, abs=1e-4)
    driver.move("X", 100, 60, lambda: None)
    assert driver.position("X") == 100.013
    assert parrot.sent == [b"M17\n", b"$$\n", b"G1 F60.000\n", b"G1 X100.0000\n", b"?"]


@pytest.mark.parametrize(
    ("greeting", "kind", "error", "advice"),
    [
        (b"", GrblSettings, DeviceTimeout, "is silent"),
        (b"\xf8\x80\x00\xfe\x98", GrblSettings, WrongBaudRate, "`baud`"),
        (b"Thermometer ready\n", GrblSettings, UnknownFirmware, "firmware is unknown"),
        (b"start\necho:Marlin 2.1\n", GrblSettings, UnknownFirmware, "driver: marlin"),
        (b"Horus 0.2 ['$' for help]\r\n", GrblSettings, UnknownFirmware, "driver: ciclop"),
        (b"Grbl 1.1h ['$' for help]\r\n", MarlinSettings, UnknownFirmware, "driver: grbl"),
    ],
)
def test_silence_noise_and_strangers_are_told_apart(greeting, kind, error, advice):
    with pytest.raises(error, match=advice):
        Parrot(greeting, {}, otherwise=()).driver(kind, kind.__name__.removesuffix("Settings").lower())


PIECES = [
    "ok",
    "\n",
    "\n",
    "<Idle",
    "|MPos:",
    "|WPos:",
    "|WCO:",
    "1.000",
    ",",
    ">",
    "X:1.00 ",
    "Resend: ",
    "1",
    "$100=",
    "\xfe",
]


@pytest.mark.parametrize(
    ("kind", "greeting", "answers"),
    [
        (GrblSettings, ["Grbl 1.1h ['$' for help]"], {"$$": ["$1=255", "$100=1", "ok"], "?": ["<Idle|MPos:0.000>"]}),
        (CiclopSettings, ["Horus 0.2 ['$' for help]"], {}),
        (MarlinSettings, ["start"], {"M115": ["FIRMWARE_NAME:Marlin", "ok"]}),
    ],
)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_reply_gives_a_position_or_a_device_error(kind, greeting, answers, pieces):
    parrot = Parrot(greeting, answers)
    driver = parrot.driver(kind)
    parrot.answers, parrot.otherwise = {}, ["".join(pieces)]
    try:
        assert isinstance(driver.position("X"), float)
    except DeviceError as error:
        assert "the-port" in str(error)
