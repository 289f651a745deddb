import http.server
import itertools
import json
import socket
import threading
import time
from contextlib import closing, nullcontext

import cv2
import pytest
import zmq

from acquisition.protocol.server import RigServer
from drivers.cameras import newest
from recognition.model.training import train
from viewsphere.live import LiveError, LiveResult, loop, watch
from viewsphere.live.outputs import Feed, VideoRecorder
from viewsphere.rigs import open_rig
from viewsphere_core.frame import Frame

SIZE = (160, 96)


@pytest.fixture
def video(tmp_path, paint):
    writer = cv2.VideoWriter(str(tmp_path / "in.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, SIZE)
    for number in range(20):
        writer.write(paint(("red", 30 + 3 * number, 48, 5 * number), size=SIZE))
    writer.release()
    return tmp_path / "in.avi"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(newest, "RETRY_S", 0.01)
    monkeypatch.setattr(loop, "RELOAD_CHECK_S", 0.0)


def for_a_minute():
    deadline = time.monotonic() + 60
    return lambda: time.monotonic() < deadline


def names(result):
    return [track.detection.object for track in result.tracks]


def frame_count(path):
    capture = cv2.VideoCapture(str(path))
    return sum(1 for _ in iter(capture.grab, False))


def test_every_frame_of_a_file_is_answered_and_drawn(run, model, video, tmp_path):
    status, out, _ = run("live", model, "--source", video, "--json", "--no-window", "--video", tmp_path / "out.mp4")
    rows = [json.loads(line) for line in out.splitlines()]
    assert status == 0 and [(row["frame"], row["time"]) for row in rows] == [
        (n, pytest.approx(n / 25)) for n in range(20)
    ]
    assert [[(each["id"], each["object"]) for each in row["detections"]] for row in rows] == [[(1, "red")]] * 20
    assert rows[-1]["detections"][0]["x"] == pytest.approx(87, abs=1.5) and frame_count(tmp_path / "out.mp4") == 20
    assert run("live", model, "--source", video, "--json", "--no-window", "--frames", 3)[1].count("\n") == 3
    assert run("live", model, "--source", video, "--no-window")[1].startswith("frame 0: red #1")


def test_the_source_is_not_overwritten(run, model, video):
    before = video.read_bytes()
    status, _, err = run("live", model, "--source", video, "--no-window", "--video", video)
    assert (status, "exists already" in err, video.read_bytes()) == (1, True, before)


def test_bad_sources_get_one_message(run, model, tmp_path):
    (tmp_path / "broken.mp4").write_text("not a video")
    for name, cause in (("gone.mp4", "no video file"), ("broken.mp4", "damaged"), ("gone.yaml", "gone.yaml")):
        status, out, err = run("live", model, "--source", tmp_path / name, "--no-window")
        assert (status, out, err.count("\n")) == (1, "", 1) and cause in err


def test_a_slow_consumer_gets_the_newest_frame():
    numbers, allowed, waiting = itertools.count(), threading.Semaphore(1), threading.Semaphore(0)

    def read():
        waiting.release()
        allowed.acquire(timeout=60)
        return Frame(None, next(numbers))

    with closing(newest.newest_frames(lambda: nullcontext(read), for_a_minute())) as frames:
        assert next(frames)[0] == 0
        allowed.release(5)
        assert all(waiting.acquire(timeout=60) for _ in range(7))
        assert next(frames)[0] == 5
        allowed.release(10**6)


def test_a_stream_that_drops_out_is_opened_again(model, paint, caplog):
    picture, visits = cv2.imencode(".jpg", paint(("red", 40, 48, 0)))[1].tobytes(), []

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            visits.append(self.path)
            if len(visits) == 2:
                return self.send_error(503)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(picture), picture)
            return self.wfile.write(part * 10)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        address = f"http://user:secret@127.0.0.1:{server.server_port}/video"
        with closing(watch(model, address, keep_going=for_a_minute())) as results:
            after = next(result for result in results if result.frame > 10)
        server.shutdown()
    assert names(after) == ["red"] and after.tracks[0].id == 1 and len(visits) >= 3
    assert "Waiting for it to come back" in caplog.text and "is back" in caplog.text and "secret" not in caplog.text


def test_a_drop_out_gives_one_result_without_the_last_poses(model, paint):
    plugged = threading.Event()

    def read():
        time.sleep(0.005)
        if not plugged.is_set():
            raise LiveError("Unplugged.")
        return Frame(paint(("red", 40, 48, 0)), time.time())

    plugged.set()
    with closing(watch(model, read, keep_going=for_a_minute())) as results:
        before = next(results)
        plugged.clear()
        lost = next(result for result in results if not result.tracks)
        threading.Timer(0.1, plugged.set).start()
        after = next(results)
    assert (lost.as_json()["source_lost"], lost.as_json()["detections"], lost.image.any()) == (True, [], False)
    assert names(before) == names(after) == ["red"] and "source_lost" not in after.as_json()
    assert before.frame < lost.frame < after.frame and before.time < lost.time < after.time


def test_a_source_that_never_worked_is_an_error(model):
    def read():
        raise LiveError("Unplugged.")

    with pytest.raises(LiveError, match="Unplugged"):
        next(watch(model, read))


def test_a_rig_file_and_a_served_rig(run, model):
    def frames(source):
        status, out, err = run("live", model, "--source", source, "--json", "--no-window", "--frames", 2)
        return status, err, len({json.loads(line)["time"] for line in out.splitlines()})

    assert frames("simulated") == (0, "", 2)
    with open_rig("simulated") as rig, RigServer(rig, "tcp://127.0.0.1:0") as server:
        assert frames(server.address) == (0, "", 2)


def test_a_retrained_model_is_picked_up_and_a_damaged_one_is_not(model, dataset, teach, paint, caplog):
    picture = paint(("red", 30, 48, 0), ("blue", 110, 48, 0), size=SIZE)
    results = watch(model, itertools.repeat(picture), keep_going=for_a_minute())
    assert names(next(results)) == ["red"]
    (model / "model.json").write_text("{")
    assert names(next(result for result in results if "damaged" in caplog.text)) == ["red"]
    teach(dataset, "blue")
    train(dataset, model)
    both = next(result for result in results if len(result.tracks) == 2)
    assert {track.detection.object: track.id for track in both.tracks} == {"red": 1, "blue": 2}
    results.close()


def test_the_feed_is_one_json_frame_on_loopback():
    with closing(Feed(0)) as feed, zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.conflate = True
        subscriber.subscribe("")
        subscriber.connect(feed.address)
        waiting = for_a_minute()
        while waiting() and not subscriber.poll(20):
            feed.write(LiveResult(7, 1234.5, 1.0, None, []))
        message = subscriber.recv_json(zmq.NOBLOCK)
    assert feed.address.startswith("tcp://127.0.0.1:")
    assert message == {"version": 1, "image": "frame 7", "frame": 7, "time": 1234.5, "ms": 1.0, "detections": []}


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(LiveError, match="another port"):
        Feed(taken.getsockname()[1])


def test_a_live_recording_plays_in_real_time(tmp_path, paint):
    with closing(VideoRecorder(tmp_path / "out.avi", 30, real_time=True)) as recorder:
        for seconds in (100, 100.005, 100.5, 101, 4000):
            recorder.write(LiveResult(0, seconds, 1.0, paint(), []))
    assert frame_count(tmp_path / "out.avi") == 1 + 30 + 60
