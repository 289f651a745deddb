import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import viewsphere

# Libraries are imported first because they choose their own back ends by platform: the question is what our code needs.
WITHOUT_UNIX = """
import importlib, os, pkgutil, signal, sys
import filelock, flask, numba, serial.tools.list_ports, waitress, zmq.auth.thread

for name in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"):
    sys.modules[name] = None
for module, names in ((os, "fork geteuid sched_getaffinity"), (signal, "SIGALRM SIGHUP SIGKILL SIGPIPE SIGQUIT")):
    for name in names.split():
        vars(module).pop(name, None)
for package in ("acquisition", "drivers", "recognition", "simulators", "viewsphere", "viewsphere_core"):
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        if module.name not in ("simulators.pty_port", "viewsphere.__main__") and ".fitting." not in module.name:
            importlib.import_module(module.name)
            print(module.name)
"""


def printed_by(script):
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_only_the_simulators_pty_needs_unix_to_import():
    assert {"drivers.controllers.grbl", "drivers.cameras.opencv", "viewsphere.ui.server"} <= printed_by(WITHOUT_UNIX)


def test_help_imports_nothing_heavy():
    imported = printed_by("import sys, viewsphere.cli; viewsphere.cli.parser(); print(*sys.modules)")
    assert "viewsphere.commands.demo" in imported
    assert not imported & {"cv2", "flask", "numba", "numpy", "pydantic", "zmq"}


def test_type_checkers_see_every_export_where_it_really_is():
    nodes = ast.walk(ast.parse(Path(viewsphere.__file__).read_text(encoding="utf-8")))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module != "typing"]
    assert {name.asname: node.module for node in imports for name in node.names} == viewsphere._HOMES
    assert all(getattr(viewsphere, name) for name in viewsphere._HOMES)


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("drivers.controller", "Controller"),
        ("drivers.devices", "Camera"),
        ("drivers.errors", "PositionLost"),
        ("drivers.settings", "CameraSettings ControllerSettings"),
        ("recognition.evaluation.page", "as_html"),
        ("simulators.objects", "generated_object load_object"),
        ("simulators.render", "training_view"),
        ("simulators.scenes", "Actor make_scenes video write_scenes"),
        ("viewsphere.capture", "CaptureControl acquire connect"),
        ("viewsphere.evaluation", "evaluate"),
        ("viewsphere.live", "watch"),
    ],
)
def test_the_imports_in_the_first_releases_manual_still_work(module, names):
    assert set(names.split()) <= set(dir(importlib.import_module(module)))
