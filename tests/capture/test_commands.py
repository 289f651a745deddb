import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from acquisition.protocol.server import RigServer
from acquisition.store import Dataset
from viewsphere.cli import main

ROOT = Path(__file__).parents[2]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def start(cleanup, *arguments):
    command = [sys.executable, "-m", "viewsphere", *map(str, arguments)]
    process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    cleanup.enter_context(process)
    cleanup.callback(process.kill)
    return process


def test_a_dry_run_shows_the_cost_and_stores_nothing(tmp_path, capsys):
    assert main(["acquire", "simulated", str(tmp_path / "new"), "--object", "mug", "--step", "4.5", "--dry-run"]) == 0
    shown = capsys.readouterr().out
    assert all(word in shown for word in ("views: 3360", " min ", " MB"))
    assert not (tmp_path / "new").exists()


def test_a_bad_plan_makes_no_dataset(tmp_path, capsys):
    assert main(["acquire", "simulated", str(tmp_path / "new"), "--object", "mug", "--lamp", "top"]) == 1
    assert "left, right" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_missing_pictures_of_the_empty_table_are_mentioned_unless_declined(simulate, cleanup, tmp_path, capsys):
    rig = replace(simulate(object="duck").open(), place=None)  # as on a real rig, only a person can clear the table
    server = cleanup.enter_context(RigServer(rig, "tcp://127.0.0.1:0"))
    command = ["acquire", server.address, str(tmp_path / "dataset"), "--object", "duck", "--step", "90"]
    assert main(command) == 0
    assert "no pictures of the empty table" in capsys.readouterr().err
    assert main([*command, "--no-backdrop"]) == 0
    assert "empty table" not in capsys.readouterr().err


@posix_only
def test_a_served_rig_is_captured_with_keys(tmp_path, cleanup):
    assert main(["rig", "keys", str(tmp_path)]) == 0
    server = start(cleanup, "rig", "serve", "simulated", "--bind", "tcp://127.0.0.1:0", "--keys", tmp_path / "rig")
    address = server.stdout.readline().strip()
    options = ["--object", "can", "--step", "90", "--keys", str(tmp_path / "client")]
    assert main(["acquire", address, str(tmp_path / "dataset"), *options]) == 0
    with Dataset.open(tmp_path / "dataset") as dataset:
        assert len(dataset.views("can")) == 16
    server.terminate()
    assert server.wait(60) == 0


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_ending_the_command_in_mid_move_stops_the_rig(serve, cleanup, tmp_path, eventually, name):
    if signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
        pytest.skip("the tests run in the background, where this signal is ignored")
    server = serve(lease_s=600)
    server.table.hold = True
    client = start(cleanup, "acquire", server.address, tmp_path / "dataset", "--object", "mug")
    assert server.table.moving.wait(120)
    client.send_signal(getattr(signal, name))
    eventually(lambda: not server.table.moving.is_set())
    assert (client.wait(60), "again" in client.stderr.read()) == ((-9, False) if name == "SIGKILL" else (1, True))


@posix_only
def test_a_few_fault_runs():
    """One for each firmware, and one for each way to be cut short."""
    command = [sys.executable, "-m", "benchmarks.fault_runs", "--first", "20", "--runs", "4"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    totals = json.loads(done.stdout)
    assert [totals[name] for name in ("kill client", "kill server", "full disk", "pull cable")] == [1, 1, 1, 1]
    assert [totals[name] for name in ("wrong", "lost", "doubled")] == [0, 0, 0]
