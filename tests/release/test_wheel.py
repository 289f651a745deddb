import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

import viewsphere

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def files_in(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.mark.parametrize(
    "package", ["acquisition", "drivers", "recognition", "simulators", "viewsphere", "viewsphere_core"]
)
def test_the_wheel_holds_every_file_of_the_package(unpacked, package):
    assert files_in(ROOT / package) <= files_in(unpacked / package)


@pytest.mark.parametrize(
    "pattern",
    ["recognition/networks/weights/*.onnx", "viewsphere/ui/static/*.js", "viewsphere/configs/*.yaml", "*/py.typed"],
)
def test_the_wheel_holds_its_data(unpacked, pattern):
    assert any(unpacked.glob(pattern))


def test_the_wheel_finds_its_own_rig_files_outside_the_checkout(unpacked, tmp_path):
    script = "from viewsphere.rigs import shipped_configs; print(*shipped_configs().values(), sep='\\n')"
    environment = {**os.environ, "PYTHONPATH": str(unpacked)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    shipped = [unpacked / "viewsphere/configs" / path.name for path in sorted(ROOT.glob("configs/*.yaml"))]
    assert list(map(Path, printed.splitlines())) == shipped


def test_the_changelog_has_this_version():
    assert f"## {viewsphere.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
