import json
import mimetypes
import re
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

import viewsphere.ui
from viewsphere.ui import open_page
from viewsphere.ui.errors import PageError
from viewsphere.ui.server import create_app

JOG = json.dumps({"azimuth": 30}).encode()


def test_every_request_but_those_for_the_pages_own_code_needs_the_token(visit):
    page = visit()
    rules = [rule for rule in create_app(page.lab, "any").url_map.iter_rules() if rule.endpoint != "static"]
    assert len(rules) > 25
    for rule in rules:
        for query in ("", "?token=", "?token=wrong", "?token=%C3%A9"):
            assert page.send(rule.rule + query, JOG if "POST" in rule.methods else None)[0] == 403, rule
    assert page.send(f"/?token={page.token}")[0] == 200


def test_other_hosts_and_origins_move_nothing_even_with_the_token(visit):
    page = visit()
    foreign = [
        {"Host": "rig.example"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ]
    assert {page.send(f"/api/rig/jog?token={page.token}", JOG, headers)[0] for headers in foreign} == {403}
    assert page.idle()["rig"]["status"]["azimuth"] == 0
    assert page.send(f"/api/rig/jog?token={page.token}", JOG, {"Origin": page.origin})[0] == 200
    assert page.idle()["rig"]["status"]["azimuth"] == pytest.approx(30, abs=0.1)


def test_the_scripts_name_no_other_site_and_never_write_markup():
    files = [path for path in (Path(viewsphere.ui.__file__).parent / "static").iterdir() if path.suffix != ".svg"]
    assert len(files) > 5
    for path in files:
        assert not re.search(r"https?://|innerHTML|outerHTML|insertAdjacentHTML", path.read_text("utf-8")), path


def test_scripts_are_served_as_such_whatever_the_system_calls_them(visit):
    mimetypes.add_type("text/plain", ".js")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"{visit().origin}/static/main.js"
    ) as script:
        assert script.headers.get_content_type() == "text/javascript"


def test_a_port_in_use_is_explained(visit, tmp_path):
    port = int(visit().origin.rpartition(":")[2])
    with pytest.raises(PageError, match="--port"), open_page(tmp_path / "other", tmp_path / "model", port=port):
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="ends the command with a POSIX signal")
def test_the_command_prints_a_loopback_address_and_ends_cleanly(tmp_path):
    command = [sys.executable, "-m", "viewsphere", "ui", str(tmp_path), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", address)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
                assert "default-src 'self'" in response.headers["Content-Security-Policy"]
        finally:
            process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 0
