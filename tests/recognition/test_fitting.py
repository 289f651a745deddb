import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from recognition import networks


def test_the_shipped_networks_are_those_on_record():
    assert json.loads((networks.FOLDER / "record.json").read_bytes())["files"] == networks.checksums()


@pytest.mark.skipif(not (find_spec("torch") and find_spec("onnx")), reason="needs PyTorch and the extra `fit`")
def test_fitting_makes_every_network_from_nothing_and_does_not_repeat_finished_steps(tmp_path):
    command, shipped = [sys.executable, "-m", "viewsphere", "fit", tmp_path, "--smoke"], networks.checksums()
    assert "comparator 2" in subprocess.check_output(command, text=True)
    made = json.loads((tmp_path / "weights/record.json").read_bytes())["files"]
    assert made.keys() == shipped.keys() and not made.items() & shipped.items()
    assert "comparator" not in subprocess.check_output(command, text=True)
    assert "another recipe" in subprocess.run(command[:-1], capture_output=True, text=True).stderr
    assert networks.checksums() == shipped
