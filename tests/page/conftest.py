import json
import shutil
import threading
import time
import urllib.error
import urllib.request
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
import yaml

from viewsphere.capture import acquire
from viewsphere.rigs import shipped_config
from viewsphere.ui import open_page

PATIENCE_S = 300  # the first training compiles the kernels
FLAGS = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"


class Visitor:
    """Asks the page's server as its scripts do."""

    def __init__(self, page):
        self.address, self.lab = page.address, page.lab
        self.origin, _, self.token = page.address.partition("/?token=")
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(self, target, body=None, headers=None):
        request = urllib.request.Request(self.origin + target, body, headers or {})
        try:
            response = self._opener.open(request, timeout=PATIENCE_S)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            content = response.read()
        return response.status, json.loads(content) if "json" in response.headers["Content-Type"] else content

    def get(self, path, **query):
        return self.send(f"/api/{path}?{urlencode({**query, 'token': self.token})}")[1]

    def post(self, path, **body):
        return self.send(f"/api/{path}?token={self.token}", json.dumps(body).encode())[1]

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition(state := self.get("state")):
            assert time.monotonic() < deadline, state
            time.sleep(0.03)
        return state

    def idle(self):
        return self.until(lambda state: not any(job["running"] for job in state["jobs"].values()))


@pytest.fixture
def visit(tmp_path):
    """Opens the page on a shipped rig file with small simulated pictures; keywords change its sections."""
    with ExitStack() as stack:

        def opened(config="simulated", *, rig=None, wait=True, **sections):
            content = {"simulation": {}} | yaml.safe_load(shipped_config(config).read_text(encoding="utf-8"))
            content["simulation"]["size"] = 128
            for name, changes in sections.items():
                content[name] |= changes
            (tmp_path / "rig.yaml").write_text(yaml.safe_dump(content))
            page = open_page(tmp_path / "dataset", tmp_path / "model", rig=rig or tmp_path / "rig.yaml")
            visitor = Visitor(stack.enter_context(page))
            if wait:
                visitor.idle()
            return visitor

        yield opened


@pytest.fixture(scope="module")
def webcam_film(tmp_path_factory):
    """The Y4M file that the browser's webcam plays."""
    return tmp_path_factory.mktemp("webcam") / "film.y4m"


@pytest.fixture(scope="module")
def chromium(webcam_film):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
    if not shutil.which("chromium"):
        pytest.skip("needs `chromium` on PATH")
    playwright.expect.set_options(timeout=1000 * PATIENCE_S)
    flags = [*FLAGS.split(), "--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={webcam_film}"]
    with playwright.sync_playwright() as driver:
        yield (browser := driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags))
        browser.close()


@pytest.fixture
def expect(chromium):
    return pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def show(chromium):
    """Opens a step of a visited page in a new tab. No script may fail."""
    errors = []
    with chromium.new_context(viewport={"width": 1100, "height": 700}, permissions=["camera"]) as context:
        context.set_default_timeout(1000 * PATIENCE_S)
        context.on("weberror", lambda error: errors.append(str(error.error)))

        def opened(visitor, step, *, previews=False):
            tab = context.new_page()
            if not previews:  # they would take most of a test's processor time
                (session := context.new_cdp_session(tab)).send("Network.enable")
                session.send("Network.setBlockedURLs", {"urls": ["*/rig/preview*"]})
            tab.goto(f"{visitor.address}#{step}")
            return tab

        yield opened
    assert errors == []


@pytest.fixture
def drop():
    """Drops files and folders on a tab, as a file manager does."""

    def dropped(tab, *paths):
        session, data = tab.context.new_cdp_session(tab), {"items": [], "files": list(map(str, paths))}

        def send(event):
            place = {"type": event, "x": 300, "y": 300, "data": data | {"dragOperationsMask": 1}}
            session.send("Input.dispatchDragEvent", place)

        deadline = time.monotonic() + PATIENCE_S
        while not tab.locator("body.dragging").count():  # a tab that has not been painted yet hears nothing
            assert time.monotonic() < deadline
            send("dragEnter")
            send("dragOver")
        send("dragOver")
        send("drop")

    return dropped


@pytest.fixture
def capture_may_begin(monkeypatch):
    """A simulated capture could end before a test has paused it, so it waits until this is set."""
    released = threading.Event()

    def held(*arguments, **keywords):
        released.wait(PATIENCE_S)
        return acquire(*arguments, **keywords)

    monkeypatch.setattr("viewsphere.ui.routes.capture.acquire", held)
    return released
