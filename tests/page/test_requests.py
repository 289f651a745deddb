import pytest

from acquisition.protocol.server import RigServer
from simulators.devices import Person
from viewsphere.capture import acquire
from viewsphere.rigs import SimulatedRig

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
    assert "capture" in page.post("dataset/undo")["error"]
    page.post("capture/cancel")
    assert page.idle()["jobs"]["capture"]["error"] is None
    plan = page.get("capture/plan", object="mug", spacing=40)
    assert plan["missing"] > 0 < plan["seconds"]
    page.post("capture/start", object="mug", spacing=40)
    assert page.idle()["jobs"]["capture"]["result"]["added"] == plan["missing"]
    assert page.get("dataset")["objects"]["mug"]["views"] == plan["views"]


def test_a_view_captured_by_the_command_is_retaken_at_its_pose_and_no_other_is_added(visit, tmp_path):
    page = visit()
    acquire(tmp_path / "rig.yaml", page.lab.dataset, object="can", step=40, elevations=[20], illuminations=["right"])
    before = page.get("dataset/views", object="can")["views"]
    page.post("capture/retake", object="can", views=[before[3]["id"]])
    assert page.idle()["jobs"]["capture"]["error"] is None
    *kept, again = page.get("dataset/views", object="can")["views"]
    assert kept == before[:3] + before[4:]
    assert again | {"id": 0} == before[3] | {"id": 0}


def test_an_imported_view_is_kept_since_it_cannot_be_retaken(visit):
    page = visit()
    view = page.lab.dataset.add_view("mug", page.lab.bench.client.preview().image, azimuth=0, elevation=0)
    for views in ([view.id], []):
        assert "cannot be taken again" in page.post("capture/retake", object="mug", views=views)["error"]
    assert page.lab.dataset.views("mug") == [view]


def test_a_hand_turned_rig_asks_in_the_page_and_takes_each_answer_once(visit, monkeypatch):
    page = visit("webcam")
    monkeypatch.setattr(Person, "set_angle", lambda _, *asked: page.lab.bench.questions.set_angle(*asked))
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
    assert "apart" in page.get("capture/plan", object="", spacing=0.01)["error"]
    assert "no view" in page.get("dataset/picture", view=10**30)["error"]
    assert "source" in page.post("live/start", source="film.mp4")["error"]
    assert "no model" in page.post("evaluate")["error"]
    assert "larger than" in page.post("dataset/remove-views", views=[1] * 400_000)["error"]
    page.post("train")
    assert "no views" in page.idle()["jobs"]["train"]["error"]
