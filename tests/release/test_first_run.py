"""A first run says what it waits for. That `prepare` leaves nothing to compile is checked by `pytest --prepared`."""

import os
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest

from recognition.outlines import segmenter
from viewsphere import preparing

ROOT = Path(__file__).parents[2]
KERNELS = """
import numpy as np
from viewsphere_core.jit import kernel

@kernel
def filled(value):
    return np.full(3, value)

print(filled(2).sum(), filled(0.5).sum())
"""


def run_kernels(folder, **environment):
    (folder / "kernels.py").write_text(KERNELS)
    os.utime(folder / "kernels.py", (0, 0))
    command = [sys.executable, folder / "kernels.py"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    first, second = (run_kernels(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2))
    assert first.stdout == second.stdout == "6 1.5\n"
    assert (first.stderr.count("Compiling kernels"), second.stderr) == (1, "")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems name their cache folder otherwise")
def test_with_nowhere_to_keep_kernels_the_remedy_is_named(tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # a file in a folder's place stops root too
    failed = run_kernels(tmp_path, NUMBA_CACHE_DIR="", XDG_CACHE_HOME=str(blocked), HOME=str(blocked))
    assert "ViewsphereError: Compiled kernels can be kept neither" in failed.stderr


def test_no_kernel_is_cached_behind_the_announcements_back():
    packages = ("recognition", "simulators", "viewsphere_core")
    files = [path for package in packages for path in (ROOT / package).rglob("*.py")]
    assert [path for path in files if b"cache=True" in path.read_bytes()] == [], "use viewsphere_core.jit"


@pytest.mark.parametrize(("cached", "notices"), [(None, 1), ("model.safetensors", 0)])
def test_the_hub_is_asked_with_a_notice_and_only_for_what_is_not_here(monkeypatch, caplog, cached, notices):
    asked = []
    monkeypatch.delenv(segmenter.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: cached)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: asked.append(1) or "model.safetensors")
    segmenter.weights_file()
    assert caplog.text.count("Downloading") == len(asked) == notices


def test_prepare_fails_without_the_network_unless_told_to_do_without(run, monkeypatch, tmp_path):
    rehearsals = []
    monkeypatch.setattr(preparing, "_rehearse", rehearsals.append)
    monkeypatch.setenv(segmenter.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(segmenter, "_load", segmenter._load.__wrapped__)
    status, printed, complaint = run("prepare")
    assert (status, printed, segmenter.FOLDER_VARIABLE in complaint) == (1, "", True)
    assert run("prepare", "--no-download")[0] == 0
    assert len(rehearsals) == 2
