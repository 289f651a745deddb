"""The emulators, played against recordings of the real firmware."""

import math
import re
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulators.firmware.grbl import GrblFirmware
from simulators.firmware.grblhal import GrblHalFirmware
from simulators.firmware.horus import HorusFirmware
from simulators.firmware.marlin import MarlinFirmware
from simulators.firmware.zaber import ZaberFirmware
from simulators.machine import Machine, Motor, Shaft
from tests.drivers import transcripts


class Bench:
    def __init__(self, kind, motor=(250.0, 500 / 60, 10.0)):
        self.machine = Machine({axis: Motor(*motor, Shaft()) for axis in getattr(kind, "axes", "1")})
        self.firmware = kind(self.machine)
        self.lines = deque()
        self.firmware.transmit = lambda data: self.lines.append(data.decode().rstrip("\r\n"))

    def wait(self, seconds):
        self.machine.advance(self.machine.now + seconds)

    def next_line(self):
        while not self.lines and (event := self.machine.next_event()) < self.machine.now + 60:
            self.machine.advance(event)
        return self.lines.popleft() if self.lines else None

    def talk(self, data, seconds=0.01):
        self.firmware.receive(data)
        self.wait(seconds)
        lines = list(self.lines)
        self.lines.clear()
        return lines


def split_status(line):
    """State and position; the optional fields are the firmware's choice."""
    state, kind, position = re.match(r"<([\w:]+)[|,]([MW]Pos):([-\d.,]+\d)", line).groups()
    return (state, kind), [float(number) for number in position.split(",")]


class Replay(Bench):
    """Checks replies, their timing, and whatever was measured on the pins."""

    slack = 0.026  # positions are right to a step until a move has been caught on its way
    timed = True
    sent_at = 0.0
    line_end = b"\n"

    def play(self, lines):
        for kind, text in lines:
            {">": self.send, "<": self.expect, "#": self.comment}[kind](text)
        self.wait(5)
        assert not self.lines

    def send(self, text):
        lone = {"?": b"?", "!": b"!", "~": b"~"}.get(text) or (text[:2] == "\\x" and bytes.fromhex(text[2:]))
        if lone in (b"!", b"\x18", b"\x85") and self.machine.moving:
            self.slack += self.loose
        self.firmware.receive(lone or text.encode() + self.line_end)
        self.sent_at, self.line_end = self.machine.now, b"\n"
        self.machine.advance(self.machine.now)

    def expect(self, text):
        if text.startswith("<") and len(self.lines) == 2 and self.lines[0] == "ok":
            self.lines.reverse()  # a report can overtake the reply to a line that is still being read
        line = self.next_line()
        if not text.startswith("<"):
            assert line == text
            return
        (state, position), (real_state, real_position) = split_status(line), split_status(text)
        racing = state[0] == "Run" and real_state[0] == "Idle" and self.machine.speed == 0
        assert state == real_state or racing, f"{line} for {text}"
        assert position == pytest.approx(real_position, abs=self.slack + self.loose * self.machine.moving)

    def comment(self, text):
        if text.startswith(("power on", "power off and on", "start")):
            if text == "start" or "blank EEPROM" in text:
                self.firmware.memory.blank = True
            self.firmware.power_on()
        elif found := re.match(r"wait ([\d.]+) s", text):
            self.wait(float(found[1]))
        elif found := re.match(r"silence: no reply within ([\d.]+) s", text):
            self.wait(float(found[1]))
            assert not self.lines
        elif (found := re.match(r"that reply came ([\d.]+) s", text)) and self.timed:
            assert self.machine.now - self.sent_at == pytest.approx(float(found[1]), abs=0.35)
        elif text.startswith("measured: motor driver"):
            assert self.machine.holding == text.endswith("enabled"), text
        elif found := re.match(r"measured: step pulses .* X (\S+) Y (\S+)", text):
            turned = [self.machine.motors[axis].load.turned for axis in "XY"]
            assert turned == pytest.approx([float(found[1]), float(found[2])], abs=self.slack)
        elif found := re.match(r"measured: D11 PWM (\d+)/255, D13 \d, A3 (\d)", text):
            outputs = self.machine.outputs
            assert (round(255 * outputs["spindle"]), outputs.get("coolant", 0)) == (int(found[1]), int(found[2]))
        elif "ends in CR LF" in text:
            self.line_end = b"\r\n"
        elif text.startswith("switches close"):
            for axis, home in {"X": 18.0, "Y": 8.0, "Z": None}.items():
                self.machine.motors[axis].load.home = home
        elif text.startswith("now a Z switch"):
            self.machine.motors["Z"].load.home, self.timed = 40.0, False  # homing's slow second touch is not emulated
        elif text.startswith("the same during a move"):
            self.slack = self.loose

    loose = 4.0


@pytest.mark.parametrize("number", range(1, 9))
def test_grbl_answers_as_recorded(number):
    lines = transcripts.read(number)
    replay = Replay(GrblFirmware)
    for setting, value in re.findall(r"\$(\d+)=(\d+)", lines[1][1]):
        replay.firmware.memory[int(setting)] = float(value)
    replay.play(lines)


def test_grblhal_answers_as_recorded():
    replay = Replay(GrblHalFirmware)
    replay.loose = 40.0  # the recording's own timing is only approximate
    replay.play(transcripts.read(9))


def test_horus_answers_as_recorded():
    replay = Replay(HorusFirmware, (3200 / 360, 180.0, 180.0))
    replay.play(transcripts.read(10))


class MarlinReplay(Replay):
    """The emulator has no heaters or extruder to list, and the number of `busy` lines is a matter of timing."""

    unlisted = re.compile(
        r"x86_64|echo:(?!  M(92|201|203) |Unknown|Homing)|Cap:(?!EMERGENCY_PARSER)",
    )
    pause = 0.0

    def comment(self, text):
        super().comment(text)
        if found := re.search(r"M410 is sent ([\d.]+) s after G28", text):
            self.talk(b"", 1)
            self.pause, motor = float(found[1]), self.machine.motors["Y"]
            motor.top_speed, motor.load.home = 20.0, motor.load.turned - 200  # its homing speed, and a far switch

    def send(self, text):
        self.wait(self.pause * (text == "M410"))
        super().send(text)

    def expect(self, text):
        if self.unlisted.match(text):
            return
        while (line := self.next_line()) == "echo:busy: processing":
            pass
        if text.startswith("FIRMWARE_NAME"):
            assert line.split()[:2] == text.split()[:2]
        elif "Z:1.19" in text:  # caught on its way up
            assert re.fullmatch(r"X:0.00 Y:0.00 Z:[12]\.\d\d E:0.00 Count X:0 Y:0 Z:\d+", line)
        else:
            assert line == text


def test_marlin_answers_as_recorded():
    replay = MarlinReplay(MarlinFirmware, (80.0, 500.0, 500.0))
    replay.machine.motors["Z"] = Motor(400.0, 5.0, 100.0)
    replay.firmware.software_endstops = False
    replay.play(transcripts.read(11))
    assert "fan7" not in replay.machine.outputs


@pytest.fixture
def marlin():
    bench = Bench(MarlinFirmware, (80.0, 50.0, 500.0))
    bench.firmware.power_on()
    assert bench.talk(b"", 1)[0] == "start"
    return bench


def test_marlin_reports_the_commanded_position_on_the_way(marlin):
    assert marlin.talk(b"G1 X90 F1800\n\nM114\n") == ["ok", "X:90.00 Y:0.00 Z:0.00 E:0.00 Count X:0 Y:0 Z:0", "ok"]
    assert marlin.talk(b"M400\n", 5) == ["echo:busy: processing", "ok"]


def test_marlin_clips_silently_and_says_ok_to_what_it_does_not_know(marlin):
    assert marlin.talk(b"G28 X\nG1 X300 F3000\nM355\n", 9)[1:] == ["ok", "ok", 'echo:Unknown command: "M355"', "ok"]
    assert marlin.machine.position["X"] == 200


def test_marlin_reads_no_emergency_command_while_its_queue_is_full(marlin):
    marlin.talk(b"G1 X90 F600\nM400\nM114\nM114\nM114\nM410\n", 1)
    assert marlin.machine.moving


def test_marlin_asks_again_for_a_damaged_line(marlin):
    assert marlin.talk(b"N1 M400*37\n") == ["Error:checksum mismatch, Last Line: 0", "Resend: 1", "ok"]
    assert marlin.talk(b"N1 M400*38\n") == ["ok"]


@pytest.mark.parametrize(("command", "held"), [(b"G90\n", False), (b"M84 S0\n", True)])
def test_marlin_releases_idle_motors_unless_told_not_to(marlin, command, held):
    marlin.talk(command + b"G1 X1\n", 200)
    assert marlin.machine.holding == held


WORDS = [
    "G0",
    "G1",
    "G4",
    "G10",
    "G28",
    "G53",
    "G92",
    "M3",
    "M71",
    "M106",
    "M84",
    "N1",
    "$",
    "$H",
    "$J=",
    "$30=",
    "$100=",
]
WORDS += [*"XYFPSLT -.019*?!~(;\n\n\n\x18\x85\xff", "/1 1 0 home:"]


@pytest.mark.parametrize("kind", [GrblFirmware, GrblHalFirmware, HorusFirmware, MarlinFirmware, ZaberFirmware])
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=40))
def test_no_input_breaks_an_emulator(kind, words):
    bench = Bench(kind)
    bench.firmware.power_on()
    bench.wait(1)
    bench.talk("".join(words).encode("latin-1") + b"\n", 5)
    assert all(math.isfinite(position) for position in bench.machine.position.values())
