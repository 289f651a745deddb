"""Every command and option that a message names exists."""

import argparse
import ast
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from viewsphere import cli

ROOT = Path(__file__).parents[2]
PACKAGES = ("acquisition", "drivers", "recognition", "simulators", "viewsphere", "viewsphere_core")
OTHER_PROGRAMS_OPTIONS = {"--list-config"}


def verbs(parser):
    return next((action.choices for action in parser._actions if isinstance(action, argparse._SubParsersAction)), {})


def options(parser):
    return {*parser._option_string_actions, *(option for verb in verbs(parser).values() for option in options(verb))}


def sentences(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value:
                yield node.value


@pytest.mark.parametrize("package", PACKAGES)
def test_every_command_and_option_in_a_message_exists(package):
    root, unknown = cli.parser(), set()
    for text in sentences(package):
        unknown |= set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)) - options(root) - OTHER_PROGRAMS_OPTIONS
        for command in re.findall(r"`(?:viewsphere |(?=dataset |rig ))([a-z][a-z -]*)", text):
            parser = root
            for word in command.split():
                if verbs(parser) and (parser := verbs(parser).get(word)) is None:
                    unknown.add(command)
                    break
    assert unknown == set()


@pytest.mark.parametrize(
    "exhaust", [lambda: np.empty(1 << 60, np.uint8), lambda: cv2.repeat(np.zeros((9, 9), np.float64), 10**8, 10**7)]
)
def test_running_out_of_memory_is_one_message(monkeypatch, capsys, exhaust):
    monkeypatch.setattr("acquisition.store.Dataset.open", lambda path: exhaust())
    assert cli.main(["dataset", "info", "dataset"]) == 1
    assert capsys.readouterr().err.startswith("viewsphere: out of memory")
