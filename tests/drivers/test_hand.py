import io

import pytest

from drivers.errors import DeviceError, MoveRefused, PositionLost
from drivers.hand import HandAxis, Terminal
from drivers.settings import ArmSettings, TableSettings


def test_the_user_is_asked_once_for_each_new_angle(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n\n"))
    table = HandAxis("table", TableSettings(controller="hand"), Terminal())
    assert [table.move_to(angle) for angle in (30, 390, -10)] == [30, 30, 350]
    asked = capsys.readouterr()
    assert asked.err.count("Set the table") == 2 and "350°" in asked.err and not asked.out


def test_without_an_answer_there_is_no_position(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    arm = HandAxis("arm", ArmSettings(controller="hand", limits=(0, 60)), Terminal())
    arm.move_to(20)
    with pytest.raises(MoveRefused):
        arm.move_to(70)
    with pytest.raises(DeviceError, match="terminal"):
        arm.move_to(40)
    with pytest.raises(PositionLost):
        arm.position()


def test_an_angle_is_asked_for_until_it_is_one(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\nnan\n120\n 12,5°\n"))
    assert Terminal().read_angle("arm") == 12.5
