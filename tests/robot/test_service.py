import http.client
import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import cv2
import numpy as np
import pytest
from openapi_core import OpenAPI
from openapi_core.testing import MockRequest, MockResponse
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import TooManyRequests

import viewsphere
from viewsphere.camera_file import Camera, Mounting
from viewsphere.service import cameras, guard, open_service
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame

TOKEN = "0123456789abcdef"
WRIST = Mounting(mount="wrist", pose_format="ur", translation_mm=(0, 0, 50), quaternion_xyzw=(0, 0, 0, 1))


def ask(address, path, body=None, headers=None, method=None):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=120)) as connection:
        method = method or ("POST" if path.startswith(("/recognize", "/capture")) else "GET")
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read(), response.headers.get_content_type()


def closed(schema):
    """The description lets later releases add keys; this release must have none that it does not describe."""
    if not isinstance(schema, dict):
        return schema
    return {key: closed(value) for key, value in schema.items()} | (
        {"additionalProperties": False} if "properties" in schema else {}
    )


@pytest.fixture(scope="module")
def service(part):
    image = viewsphere.read_picture(part.picture)

    def camera():
        time.sleep(0.01)
        return Frame(image, time.time())

    with open_service(part.model, camera=Camera(part.lens, WRIST), source=camera) as address:
        yield address


@pytest.fixture(scope="module")
def checked(service):
    """Asks, and validates the answer against the served description; and the request, if that was accepted."""
    description = OpenAPI.from_dict(closed(json.loads(ask(service, "/openapi.json")[1])))

    def answer(path, body=None, headers=None):
        status, content, kind = ask(service, path, body, headers)
        url = urlsplit(path)
        method = "post" if url.path in ("/recognize", "/capture") else "get"
        request = MockRequest(
            service, method, url.path, args=MultiDict(parse_qs(url.query)), data=body, content_type="image/png"
        )
        description.validate_response(request, MockResponse(content, status, content_type=kind))
        if status == 200:
            description.validate_request(request)
        return status, json.loads(content)

    return answer


def test_answers_are_as_described_and_equal_the_apis(part, checked):
    query = "?robot_pose=0.4,0,0.5,3.1,0,0&outline=true&expect=obj_000009=1&max_objects=2&region=100,0,540,480"
    options = {"expect": {"obj_000009": 1}, "max_objects": 2, "region": (100, 0, 540, 480)}
    search = Camera(part.lens, WRIST).search([0.4, 0, 0.5, 3.1, 0, 0], **options)
    (found,) = viewsphere.Model.load(part.model).recognize(viewsphere.read_picture(part.picture), search)
    for path, body in (("/recognize", part.picture.read_bytes()), ("/capture", None)):
        (answer,) = checked(path + query, body)[1]["detections"]
        assert len(answer.pop("outline")) > 20 and answer == found.as_json() and "head" in answer["base"]["grasps"]
    assert "base" not in checked("/capture")[1]["detections"][0]
    assert checked("/model")[1] == {"objects": {"obj_000009": {"symmetry": "none", "grasps": ["head"]}}}


@pytest.mark.parametrize(
    ("path", "body", "complaint"),
    [
        ("/recognize", None, "one picture"),
        ("/recognize", b"no picture", "not a picture"),
        ("/recognize", cv2.imencode(".png", np.zeros((40, 40), np.uint8))[1].tobytes(), "another size"),
        ("/capture?robotpose=1", None, "robotpose"),
        ("/capture?robot_pose=400,0,500,180,0,0", None, "too far"),
        ("/capture?expect=cup", None, "no object 'cup'"),
        ("/capture?expect=obj_000009=0", None, "NAME=N"),
        ("/capture?min_score=nan", None, "min_score"),
        ("/capture?region=1,2", None, "region"),
        ("/capture?max_objects=1&max_objects=2", None, "twice"),
        ("/capture", b'{"robot_pose": [0, 0, 0, 0, 0, 0]}', "no body"),
    ],
)
def test_bad_requests_are_explained(checked, path, body, complaint):
    status, answer = checked(path, body)
    assert status == 400 and complaint in answer["error"]


def test_other_sites_pages_are_refused(checked):
    for headers in ({"Origin": "http://other.example"}, {"Sec-Fetch-Site": "cross-site"}, {"Host": "other.example"}):
        assert checked("/capture", headers=headers)[0] == checked("/model", headers=headers)[0] == 403


def test_too_large_a_body_is_refused_before_it_is_sent(service):
    assert ask(service, "/recognize", headers={"Content-Length": str(65 << 20)})[0] == 413


def test_the_rate_is_limited_and_recovers():
    now = [0.0]
    limit = guard.RateLimit(2, lambda: now[0])
    for now[0] in (0, 100):
        limit.take(), limit.take()
        with pytest.raises(TooManyRequests):
            limit.take()


def test_a_token_is_needed_beyond_loopback_and_then_for_everything(part, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("a port was opened"))
    for settings, complaint in [({"host": "0.0.0.0"}, "needs a token"), ({"token": "secret"}, "guessed")]:
        with pytest.raises(ViewsphereError, match=complaint), open_service(part.model, **settings):
            pass
    monkeypatch.undo()
    monkeypatch.setattr("viewsphere.service.guard.RateLimit", lambda _, real=guard.RateLimit: real(8, lambda: 0))
    with open_service(part.model, token=TOKEN) as address:
        wrong = [{}, {"Authorization": f"Bearer {TOKEN}0"}, {"Authorization": "Bearer é"}]
        statuses = [
            ask(address, path, None, each)[0] for path in ("/model", "/capture", "/openapi.json") for each in wrong
        ]
        assert statuses == [401] * 8 + [429]
        assert ask(address, "/capture", None, {"Authorization": f"Bearer {TOKEN}", "Host": "cell-pc"})[0] == 409


def test_a_picture_is_exposed_after_its_request_and_a_dead_camera_gives_no_old_one(monkeypatch):
    scene, exposed, alive = [0], [0, 0], threading.Event()

    def read():  # a frame arrives two periods after it was exposed
        time.sleep(0.002)
        if not alive.is_set():
            raise ViewsphereError("unplugged")
        exposed.append(scene[0])
        return Frame(exposed[-3], 0.0)

    alive.set()
    with cameras.open_camera(read, (), keys=None, latency=None) as take:
        for scene[0] in range(1, 20):
            assert take().image == scene[0]
        alive.clear()
        monkeypatch.setattr(cameras, "PATIENCE_S", 0.1)
        with pytest.raises(ViewsphereError, match="stopped sending"):
            take()


def test_new_grasp_points_arrive_without_a_restart(part, tmp_path, run):
    dataset, model = (shutil.copytree(each, tmp_path / each.name) for each in (part.dataset, part.model))
    with open_service(model) as address:
        run("dataset", "frame", dataset, "obj_000009", "--grasp", "tail=0,0,0")
        viewsphere.train(dataset, model)
        deadline = time.monotonic() + 120
        while b"tail" not in ask(address, "/model")[1]:
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("curl"), reason="needs POSIX signals and curl")
def test_the_command_answers_the_docs_curl_lines(part, tmp_path, request):
    page = (request.config.rootpath / "docs/service.md").read_text("utf-8")
    lines = [line for line in page.splitlines() if line.startswith("curl ") and "127.0.0.1:5579" in line]
    shutil.copy(part.picture, tmp_path / "photo.jpg")
    command = [sys.executable, "-m", "viewsphere", "serve", part.model, "--port", "0", "--source", "simulated"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:") and len(lines) > 2
            for line in lines:
                line = (
                    line.replace("http://127.0.0.1:5579", address)
                    .replace("curl", "curl --noproxy '*'")
                    .replace("mug", "obj_000009")
                )
                answer = json.loads(subprocess.check_output(line, shell=True, cwd=tmp_path, stderr=subprocess.DEVNULL))
                assert "error" not in answer and ("/recognize" not in line or answer["detections"]), line
        finally:
            process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 0
