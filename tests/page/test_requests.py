import json
from unittest.mock import Mock
from urllib.parse import urlencode

import pytest

from acquisition.protocol.server import RigServer
from drivers.errors import MoveRefused
from viewsphere.capture import acquire
from viewsphere.rigs import SimulatedRig
from viewsphere.ui.wire import LIMITS

SLOW = {"simulation": {"realtime": True}, "arm": {"speed": 300}}


def test_stop_brakes_a_move_and_turns_the_lamps_off(visit):
    page = visit(table={"speed": 0.5}, **SLOW)
    page.post("rig/jog", azimuth=170)
    page.until(lambda state: state["rig"]["status"]["azimuth"] is None)
    assert "under way" in page.post("rig/jog", azimuth=1)["error"]
    page.post("rig/stop")
    state = page.idle()
    assert state["jobs"]["move"]["cancelled"]
    assert state["rig"]["status"]["illumination"] is None
    assert state["rig"]["status"]["azimuth"] < 100
    page.post("rig/jog", elevation=5)
    assert page.idle()["rig"]["status"]["elevation"] == pytest.approx(30, abs=0.1)


def test_stop_ends_the_check_and_nothing_homes_until_asked(visit):
    page = visit(table={"speed": 0.01}, **SLOW)
    page.post("rig/check")
    page.until(lambda state: any(found["topic"] == "lamps" for found in state["jobs"]["check"]["findings"]))
    page.post("rig/stop")
    rig = page.idle()["rig"]
    assert rig["info"] is None
    assert "stopped" in rig["error"]
    page.post("rig/connect")
    assert page.idle()["rig"]["error"] is None


def test_a_cancelled_capture_goes_on_where_it_was(visit, capture_may_begin):
    page = visit()
    page.post("capture/start", object="mug", spacing=40)
    page.post("capture/pause")
    capture_may_begin.set()
    page.until(lambda state: state["jobs"]["capture"]["total"])
    assert "capturing" in page.post("dataset/remove-object", object="mug")["error"].lower()
    page.post("capture/cancel")
    assert page.idle()["jobs"]["capture"]["error"] is None
    plan = page.get("capture/plan", object="mug", spacing=40)
    assert plan["missing"] > 0 < plan["seconds"]
    page.post("capture/start", object="mug", spacing=40)
    assert page.idle()["jobs"]["capture"]["error"] is None
    assert page.get("dataset")["objects"]["mug"]["views"] == plan["views"]


def test_a_retake_that_is_stopped_halfway_changes_nothing(visit, tmp_path, monkeypatch):
    page = visit()
    dataset = page.lab.dataset
    acquire(tmp_path / "rig.yaml", dataset, object="cereal", step=40, elevations=[20])
    before, add_view = dataset.views("cereal"), dataset.add_view
    monkeypatch.setattr(dataset, "add_view", lambda *given, **named: page.lab.bench.stop() or add_view(*given, **named))
    page.post("capture/mend", object="cereal", views=[view.id for view in before[2:8]])
    assert page.idle()["jobs"]["capture"]["cancelled"]
    assert (dataset.views("cereal"), dataset.unproven("cereal"), dataset.removals()) == (before, 0, [])


def test_a_refused_capture_changes_nothing(visit, tmp_path, monkeypatch):
    page = visit()
    dataset = page.lab.dataset
    acquire(tmp_path / "rig.yaml", dataset, object="cereal", step=40, elevations=[20], illuminations=["left"])
    dataset.rename_object("cereal", "duck")  # so the simulator puts another object on the table
    before = page.get("dataset/views", object="duck")
    assert "already" in page.post("capture/start", object="duck")["error"]
    page.post("capture/start", object="duck", mode="rest", spacing=30, symmetry="round")
    error = page.idle()["jobs"]["capture"]["error"]
    assert "no longer looks" in error and "choose “Replace its views”" in error and "command" not in error
    monkeypatch.setattr(page.lab.bench.client, "photograph", Mock(side_effect=MoveRefused("No.")))
    page.post("capture/start", object="duck", mode="replace")
    assert page.idle()["jobs"]["capture"]["error"] == "No."
    assert (page.get("dataset/views", object="duck"), dataset.symmetry("duck")) == (before, "none")


def test_undo_passes_over_views_that_a_capture_took_again_and_is_not_done_twice(visit):
    page = visit()
    dataset, picture = page.lab.dataset, page.lab.bench.client.preview().image
    views = [dataset.add_view("mug", picture, azimuth=turn, elevation=0, key=str(turn)) for turn in range(3)]
    for view in views:
        dataset.remove_views([view.id])
    dataset.add_view("mug", picture, azimuth=2, elevation=0, key="2")
    revision, offer = page.get("state")["revision"], page.get("dataset/undo")
    assert (offer["back"], offer["out"], dataset.view_count(), page.get("state")["revision"]) == (1, 0, 1, revision)
    assert page.post("dataset/undo", removal=offer["removal"]["id"]) == offer
    assert "meanwhile" in page.post("dataset/undo", removal=offer["removal"]["id"])["error"]
    assert [view.azimuth for view in dataset.views("mug")] == [1, 2]


def test_a_hand_turned_rig_takes_each_answer_once(visit):
    page = visit("webcam")
    page.post("rig/jog", azimuth=45)
    first = page.until(lambda state: state["question"])["question"]
    assert page.post("rig/answer", id=first["id"]) == {}
    second = page.until(lambda state: state["question"])["question"]
    assert "45°" in second["text"]
    assert "already" in page.post("rig/answer", id=first["id"])["error"]
    page.post("rig/stop")
    state = page.idle()
    assert (state["question"], state["rig"]["status"]["azimuth"]) == (None, None)


def test_a_served_rig_is_driven_but_not_checked(visit):
    with SimulatedRig(size=64) as simulated, RigServer(simulated.open(), "tcp://127.0.0.1:0") as server:
        page = visit(rig=server.address)
        page.post("rig/jog", azimuth=-20)
        page.idle()
        assert simulated.truth() == pytest.approx((340, 0), abs=0.1)
        assert "rig check" in page.post("rig/check")["error"]
        page.lab.close()


def test_the_page_opens_on_a_bad_rig_file_and_says_what_is_wrong(visit):
    page = visit(table={"sped": 3})
    assert "sped" in page.get("state")["rig"]["error"]
    assert "sped" in page.post("rig/jog", azimuth=1)["error"]
    assert page.get("dataset")["objects"] == {}


def test_bad_requests_are_explained(visit):
    page = visit()
    assert "azimuth" in page.post("rig/jog", azimuth=float("nan"))["error"]
    assert "cannot name" in page.post("capture/start", object=" ")["error"]
    for blank in ("\u200b", "\u3164", "mug\u2800"):
        assert "invisible" in page.post("capture/start", object=blank)["error"]
    assert "apart" in page.get("capture/plan", object="", spacing=0.01)["error"]
    assert "no view" in page.get("dataset/picture", view=10**30)["error"]
    assert "source" in page.post("live/start", source="film.mp4")["error"]
    assert "no model" in page.post("evaluate")["error"]
    assert "larger than" in page.post("dataset/remove-views", views=[1] * 400_000)["error"]
    page.post("train")
    assert "no views" in page.idle()["jobs"]["train"]["error"]


def test_uploads_stay_in_their_folder_and_within_their_limits(visit, monkeypatch, tmp_path):
    page = visit()
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    monkeypatch.setitem(LIMITS, "batch", 10)
    scratch.mkdir()

    def upload(name, content=b"text", batch="first"):
        return sent(json.dumps([[name, len(content)]]).encode() + b"\n" + content, batch)

    def sent(parcel, batch="first"):
        return page.send(f"/api/upload?{urlencode({'batch': batch, 'token': page.token})}", parcel)[1].get("error")

    for parcel in (b"", b"text", b'[["a", 5]]\ntext', b'[["a", 3]]\ntext', b'[["a", -1], ["b", 5]]\ntext', b"[" * 9999):
        assert "did not arrive whole" in sent(parcel)
    assert sent(b'[["a", 2], ["b", 0], ["c", 3]]\n\n\nxyz', "several") is None
    assert {file.name: file.read_bytes() for file in scratch.glob("*/*")} == {"a": b"\n\n", "b": b"", "c": b"xyz"}
    for name in ("../a.jpg", str(tmp_path / "a.jpg"), "a\\..\\b", "C:a", "a\0", "a/" * 9 + "a", "é" * 200, ""):
        assert "cannot be taken" in upload(name)
    assert [upload("a.mp4"), upload("a.mp4")[:3], upload("b", bytes(7))[:11]] == [None, "Two", "The most is"]
    assert upload("10:22 b.mp4", batch="second") is None
    assert [file.name for file in scratch.rglob("*.*")] == ["10:22 b.mp4"]
    assert "Not all" in page.post("import", object="mug", batch="first", files=1)["error"]
    page.post("import", object="mug", batch="second", files=1)
    error = page.idle()["jobs"]["import"]["error"]
    assert "b.mp4" in error and "scratch" not in error and list(scratch.iterdir()) == []
    assert "letters" in page.post("cameras", name="../a", batch="second", files=1)["error"]
