import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st

from acquisition.protocol import gate
from acquisition.protocol.client import RigClient
from acquisition.protocol.errors import ProtocolError, RigBusy, RigLost
from acquisition.protocol.messages import parse_reply, parse_request, request_id
from acquisition.protocol.security import client_options, make_keys, require_safe
from acquisition.protocol.server import RigServer
from drivers.errors import DeviceError, MoveRefused, Stopped
from viewsphere.capture import connect


class Peer:
    """A client as someone would write it from docs/protocol.md, with no heartbeat."""

    def __init__(self, address):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger, self.socket.rcvtimeo = 0, 60_000
        self.socket.connect(address)
        self.seen = None

    def send(self, op, **fields):
        self.socket.send_json({"version": 1, "id": 7, "seen": self.seen, "command": {"op": op, **fields}})

    def answer(self, id=7):
        while (reply := json.loads(self.socket.recv_multipart()[0]))["id"] != id:
            pass
        self.seen = reply["clock"]
        return reply

    def ask(self, op, **fields):
        self.send(op, **fields)
        return self.answer()


@pytest.fixture
def peer(cleanup):
    def peer(server):
        cleanup.callback((peer := Peer(server.address)).socket.close)
        return peer

    return peer


def lit(server):
    return [name for name, level in server.world.lamp_levels.items() if level]


def test_a_photograph_shows_the_pose_reached(serve):
    with RigClient(serve().address) as rig:
        photo = rig.photograph(100.001, 30, "right")
        truth = photo.frame.settings
        assert (photo.azimuth, photo.elevation) == pytest.approx((truth["true_azimuth"], truth["true_elevation"]))
        assert (truth["true_lamps"], photo.frame.image.shape) == ("right", (96, 96, 3))
        assert rig.preview(max_side=48).image.shape == (48, 48, 3)
        moved = rig.jog(azimuth=-110, elevation=100)
        assert (moved.azimuth, moved.elevation) == pytest.approx((350, 90), abs=0.1)


def test_both_limits_and_the_lamp_are_checked_before_anything_moves(serve):
    server = serve()
    with RigClient(server.address) as rig:
        for wanted in ((90, 120, "left"), (90, 45, "torch")):
            with pytest.raises(MoveRefused):
                rig.photograph(*wanted)
        with pytest.raises(ProtocolError, match="azimuth"):
            rig.move(azimuth=float("nan"))
    assert (server.table.moves, server.world.elevation) == ([], 0)


def test_one_client_drives_while_another_looks_and_stops_it(serve):
    server = serve()
    with RigClient(server.address) as driver, RigClient(server.address) as other, ThreadPoolExecutor() as threads:
        driver.light("left")
        server.table.hold = True
        move = threads.submit(driver.move, 90)
        assert server.table.moving.wait(60)
        for client in (other, driver):
            with pytest.raises(RigBusy):
                client.move(10)
        assert other.preview().image.any()
        assert other.status().azimuth is None
        other.stop()
        assert isinstance(move.exception(), Stopped)
        assert lit(server) == []
        server.table.hold = False
        driver.release()
        assert other.move(10).azimuth == pytest.approx(10, abs=0.1)


def test_a_stop_between_two_moves_holds(serve):
    server = serve()
    with RigClient(server.address) as rig, rig.driving():
        rig.stop()
        with pytest.raises(Stopped):
            rig.move(10)
    assert server.table.moves == []


@pytest.mark.parametrize("lease_s", [2.0, 600.0], ids=["falls silent", "disconnects"])
def test_a_lost_client_stops_the_motors_and_frees_the_rig(serve, peer, eventually, lease_s):
    server = serve(lease_s=lease_s)
    lost = peer(server)
    lost.ask("claim")
    lost.ask("light", illumination="left")
    assert lit(server) == ["left"]
    server.table.hold = True
    lost.send("move", azimuth=90)
    eventually(lambda: server.table.moves)
    if lease_s > 60:
        lost.socket.close()
    eventually(lambda: not server.table.moving.is_set() and not lit(server))
    assert peer(server).ask("claim")["error"] is None


def test_a_late_or_unclaimed_request_moves_nothing(serve, peer):
    server = serve(lease_s=600)
    late = peer(server)
    late.ask("ping")
    assert late.ask("move", azimuth=90)["error"]["kind"] == "RigLost"
    for age in (601, -601):
        late.seen = late.ask("claim")["clock"] - age
        assert late.ask("move", azimuth=90)["error"]["kind"] == "RigLost"
    assert server.table.moves == []
    assert late.ask("move", azimuth=90)["error"] is None


def test_bad_messages_are_refused_and_the_server_goes_on(serve, peer):
    server = serve()
    client = peer(server)
    ping = b'{"version": 1, "id": 0, "command": {"op": "ping"}}'
    for parts, word in [
        ([b"\xff\x00"], "malformed"),
        ([b""], "malformed"),
        ([b"[" * 4000], "malformed"),
        ([ping.replace(b"ping", b"dance")], "malformed"),
        ([ping.replace(b'"ping"', b'"move", "azimuth": NaN')], "azimuth"),
        ([ping.replace(b"1", b"2")], "version 2"),
        ([ping, ping], "one frame"),
        ([ping + b" " * 5000], "4096 bytes"),
    ]:
        client.socket.send_multipart(parts)
        assert word in client.answer(id=0)["error"]["message"]
    client.socket.send(b" " * 1_000_000)
    assert peer(server).ask("describe")["info"]["illuminations"] == ["left", "right"]


@pytest.mark.parametrize("keyed", [False, True])
def test_a_message_of_endless_frames_is_cut_off_unread(serve, peer, tmp_path, monkeypatch, cleanup, keyed):
    monkeypatch.setattr(gate, "PATIENCE_S", 0.1)
    rig_keys, (keys,) = make_keys(tmp_path, ["desk"]) if keyed else (None, [None])
    server = serve(keys=rig_keys)
    sender = cleanup.enter_context(zmq.Context.instance().socket(zmq.DEALER))
    for option, value in (client_options(keys) if keyed else {}).items():
        sender.set(option, value)
    sender.linger, sender.reconnect_ivl = 0, 60_000
    events = cleanup.enter_context(sender.get_monitor_socket(zmq.EVENT_DISCONNECTED))
    cleanup.callback(sender.disable_monitor)
    sender.connect(server.address)
    sender.send_multipart([bytes(100)] * 5000)
    assert events.poll(30_000) and not sender.poll(0)
    with RigClient(server.address, keys=keys, timeout=60) as rig:
        assert rig.move(30).azimuth == pytest.approx(30, abs=0.1)


def test_a_client_is_served_however_much_it_asks_in_all(serve, peer):
    client = peer(serve())
    for _ in range(100):
        client.socket.send(b'{"version": 1, "id": 7, "command": {"op": "ping"}}'.ljust(4000))
        assert client.answer()["error"] is None


def test_a_stop_counts_though_its_sender_leaves_at_once(serve, peer, eventually, monkeypatch):
    monkeypatch.setattr(gate, "MOST_CLIENTS", 4)  # so that those who have left must be forgotten
    server = serve()
    with RigClient(server.address) as driver:
        for _ in range(10):
            driver.light("left")
            passer = peer(server)
            passer.send("stop")
            passer.socket.close(linger=60_000)
            eventually(lambda: not lit(server))


_json = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["move", "light", "ping", "\ud800"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["op", "azimuth", "illumination"]), inner),
    max_leaves=5,
)
_headers = st.fixed_dictionaries({"version": st.just(1) | _json, "id": st.just(1) | _json, "command": _json})


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.binary(max_size=40) | _headers.map(lambda header: json.dumps(header).encode()))
def test_any_header_is_parsed_or_refused(header):
    assert isinstance(request_id(header), int)
    with suppress(ProtocolError):
        request = parse_request([header])
        assert parse_request([request.model_dump_json().encode()]) == request
    with pytest.raises(ProtocolError):
        parse_reply(header)


def test_a_failing_driver_turns_the_lamps_off_and_leaves_the_server_up(simulate):
    class Broken:
        def capture(self):
            raise KeyError("oops")

    simulated = simulate()
    with connect(replace(simulated.open(), camera=Broken())) as rig:
        with pytest.raises(DeviceError, match="oops"):
            rig.photograph(10, 10, "left")
        assert not any(simulated.world.lamp_levels.values())
        assert rig.move(20).azimuth == pytest.approx(20, abs=0.1)


def test_a_client_outlives_its_server(simulate, eventually):
    devices = simulate().open()
    with RigServer(devices, "tcp://127.0.0.1:0", lease_s=1) as server:
        rig = RigClient(server.address, timeout=60)
    with rig:
        with pytest.raises(RigLost, match="No answer"):
            rig.move(90)
        with RigServer(devices, server.address):

            def answers_unmoved():
                with suppress(RigLost):
                    return rig.status().azimuth == 0  # the move that timed out was not delivered

            eventually(answers_unmoved)


def test_a_port_that_is_taken_or_silent_is_explained(simulate):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(RigLost, match="rig serve"):
            RigClient(address, timeout=0.1)
        with pytest.raises(ProtocolError, match="--bind"), RigServer(simulate().open(), address):
            pass


@pytest.mark.parametrize("host", ["0.0.0.0", "*", "[::]", "192.0.2.1", "rig.invalid", "127.0.0.1.invalid"])
def test_an_address_beyond_loopback_needs_keys(host, tmp_path):
    """Only the text is judged here: no socket is opened."""
    with pytest.raises(ProtocolError, match="rig keys"):
        require_safe(f"tcp://{host}:1", None)
    assert require_safe(f"{host}:1", tmp_path) == f"tcp://{host}:1"


@pytest.mark.parametrize("address", ["tcp://127.0.0.1", "tcp://127.0.0.1:70000", "ipc://x", "127.0.0.1:1;x:2"])
def test_other_addresses_are_refused(address):
    with pytest.raises(ProtocolError, match="HOST:PORT"):
        require_safe(address, None)


def test_only_known_clients_are_admitted(serve, tmp_path):
    rig_keys, (known, dismissed) = make_keys(tmp_path, ["known", "dismissed"])
    server = serve(keys=rig_keys)
    (rig_keys / "clients" / "dismissed.key").unlink()
    for keys in (dismissed, None):
        with pytest.raises(RigLost, match="keys"):
            RigClient(server.address, keys=keys, timeout=0.5)
    _, (later,) = make_keys(tmp_path, ["later"])
    for keys in (known, later):
        with RigClient(server.address, keys=keys, timeout=60) as rig:
            assert rig.move(30).azimuth == pytest.approx(30, abs=0.1)


def test_keys_are_private_and_mistakes_with_them_are_explained(serve, tmp_path):
    rig_keys, (client,) = make_keys(tmp_path, ["desk"])
    if os.name == "posix":
        assert [file.stat().st_mode & 0o077 for file in tmp_path.rglob("*.key_secret")] == [0, 0]
    with pytest.raises(ProtocolError, match="cannot name a client"):
        make_keys(tmp_path, ["../desk"])
    with pytest.raises(ProtocolError, match=r"rig\.key_secret"):
        serve(keys=client)
    with pytest.raises(ProtocolError, match=r"client\.key_secret"):
        RigClient(serve(keys=rig_keys).address, keys=rig_keys)
