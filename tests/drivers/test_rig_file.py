import re
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from drivers.errors import RigFileError
from viewsphere.rigs import load_rig, open_rig, shipped_config, shipped_configs

GRBL = shipped_config("grbl").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", shipped_configs())
def test_every_shipped_file_loads(name):
    assert load_rig(name).path == shipped_config(name)


def test_the_simulated_rig_works_as_it_stands():
    with open_rig("simulated", object_name="duck") as rig:
        rig.lamps.switch(rig.lamps.names[0])
        duck = rig.camera.capture().image
        assert rig.place(None) is None
        assert duck.mean() > rig.camera.capture().image.mean() + 5
        assert rig.calibration.distance_mm > 0


def test_a_pinned_object_stays_whatever_the_name(simulated_rig):
    sim = simulated_rig(object="can", size=32)
    rig = sim.open()
    rig.place(None)
    rig.place("duck")
    assert sim.world.mesh.name == "can"


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"table": None}, "table is missing"),
        ({"table": {"sped": 3}}, "table.sped is not a known key"),
        ({"table": {"speed": "1,5"}}, "table.speed is '1,5'"),
        ({"table": {"speed": float("nan")}}, "table.speed"),
        ({"table": {"units_per_turn": 0}}, "table.units_per_turn"),
        ({"table": {"axis": "X\nG0 Y9"}}, "table.axis"),
        ({"table": {"controller": "bord"}}, "table.controller is 'bord'"),
        ({"table": 3}, "table is '3'"),
        ({"arm": {"limits": [80, 0]}}, "arm.limits"),
        ({"arm": {"limits": [0, 120]}}, "limits are elevations"),
        ({"arm": {"limits": None}}, "arm.limits is missing"),
        ({"arm": {"homing": "none"}}, "arm.homing"),
        ({"arm": {"axis": "x"}}, "arm.axis"),
        ({"arm": None}, "elevation is missing"),
        ({"elevation": 10}, "elevation is only"),
        ({"controllers": {"board": {"driver": "gerbil"}}}, "controllers.board: there is no driver 'gerbil'"),
        ({"controllers": {"board": {"baud": "fast"}}}, "controllers.board.baud"),
        ({"controllers": {"board": {"port": "spy://x?file=y"}}}, "controllers.board.port"),
        ({"controllers": {"twin": {"driver": "grbl", "port": "/dev/ttyUSB0"}}}, "same port"),
        ({"lamps": {"illuminations": {"left": {"spindle": 2}}}}, "lamps.illuminations.left.spindle"),
        ({"camera": {"source": "film.mp4"}}, "camera.source"),
        ({"simulation": {"faults": {"rebot": 1}}}, "simulation.faults.rebot"),
        ({"version": 2, "novelty": 1}, "upgrade"),
    ],
)
def test_an_error_names_the_key(rig_file, changes, named):
    with pytest.raises(RigFileError, match=re.escape(named)):
        load_rig(rig_file("grbl", **changes))


BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{','.join([f'*{a}'] * 9)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)
CHAIN = "n0: &n0 [1]\n" + "".join(f"n{depth + 1}: &n{depth + 1} [*n{depth}]\n" for depth in range(50))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no `key: value`"),
        (b"#" * 70_000, "larger than"),
        (b"a: " + b"[" * 30_000, "nested"),
        (CHAIN.encode(), "nested"),
        (BOMB.encode(), "aliases"),
        (b"a: &a [*a]", "alias"),
        (b"settle: 1\nsettle: 2", "line 2: the key 'settle' is given twice"),
        (b"table:\n\tcontroller: hand", "not tabs"),
        ("# 30°\n".encode("latin-1"), "UTF-8"),
        (b"table: !!python/object/apply:os.getcwd []", "table: it should hold"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_rig_file_is_refused(tmp_path, content, cause):
    (tmp_path / "rig.yaml").write_bytes(content)
    with pytest.raises(RigFileError, match=cause):
        load_rig(tmp_path / "rig.yaml")


@pytest.mark.parametrize(
    "saved",
    [
        GRBL.encode("utf-8-sig"),
        GRBL.encode("utf-16"),
        GRBL.replace("\n", "\r\n").encode(),
        GRBL.replace("speed: 60", "speed: 060").replace("baud: 115200", "baud: '115200'").encode(),
        GRBL.replace(" ", "\xa0").encode(),
        GRBL.replace("driver: grbl", "driver: GRBL").replace("homing: switch", "homing: Switch").encode(),
    ],
    ids=["mark", "utf-16", "crlf", "numbers", "pasted", "capitals"],
)
def test_files_as_editors_save_them_give_the_same_rig(tmp_path, saved):
    (tmp_path / "rig.yaml").write_bytes(saved)
    assert load_rig(tmp_path / "rig.yaml").file == load_rig("grbl").file


def test_names_stay_text(tmp_path):
    (tmp_path / "rig.yaml").write_text(GRBL.replace("left:", "on:").replace("right:", "010:"))
    assert list(load_rig(tmp_path / "rig.yaml").file.lamps.illuminations) == ["on", "010"]


@settings(max_examples=80, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 1000), st.lists(st.sampled_from([*"[]{}:,-&*!?~|'\"% \n", "a", "1e999", "<<"]), max_size=5))
def test_any_damage_gives_a_rig_or_a_message(tmp_path, place, pieces):
    text = re.sub(r" *#.*", "", GRBL)
    place %= len(text)
    (tmp_path / "rig.yaml").write_text(text[:place] + "".join(pieces) + text[place + 2 :])
    try:
        assert load_rig(tmp_path / "rig.yaml").file.table.speed > 0
    except RigFileError as error:
        assert "rig.yaml" in str(error)


PLUG_IN = """
import numpy as np
from drivers.controller import MotorFacts
from viewsphere_core.frame import Frame
from drivers.settings import CameraSettings, ControllerSettings

class Stage:
    at = 0.0
    def connect(self): pass
    def close(self): pass
    def motor(self, axis): return MotorFacts(step=1.0)
    def position(self, axis): return self.at
    def move(self, axis, target, speed, watch): self.at = round(target)

class StageSettings(ControllerSettings):
    def open(self, clock): return Stage()

class FlatSettings(CameraSettings):
    grey: int
    def open(self, clock): return self
    def capture(self): return Frame(np.full((4, 4, 3), self.grey, np.uint8), 0.0)
    def close(self): pass
"""


def test_another_package_adds_drivers(tmp_path, monkeypatch, rig_file):
    (tmp_path / "acme_drivers.py").write_text(PLUG_IN)
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[viewsphere.controllers]\nstage = acme_drivers:StageSettings\n"
        "[viewsphere.cameras]\nflat = acme_drivers:FlatSettings\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    camera = {"driver": "flat", "grey": 7, "source": None}
    with open_rig(
        rig_file("webcam", controllers={"a": {"driver": "stage"}}, table={"controller": "a"}, camera=camera)
    ) as rig:
        assert rig.table.move_to(10.3) == 10
        assert rig.camera.capture().image.max() == 7
    del sys.modules["acme_drivers"]
