"""Connections over TCP, passed on to ZeroMQ no faster than whole requests come of them.

ZeroMQ limits a frame's size but not the number of frames, and holds them all until a message's last has come.
"""

import socket
import threading
import uuid
from contextlib import suppress

import zmq

from acquisition.protocol.errors import ProtocolError

MOST_CLIENTS = 50  # each takes three file descriptors, of which macOS gives 256
CREDIT = 64 * 1024  # bytes that a client may send for each request that has been read
PATIENCE_S = 2.0  # without credit


class Gate:
    """Listens in the router's place. The router dials out to each client's relay, so no other port stays open.

    Use it from the router's thread alone.
    """

    def __init__(self, router: zmq.Socket, address: str) -> None:
        host, _, port = address.removeprefix("tcp://").rpartition(":")
        family = socket.AF_INET6 if "[" in host else socket.AF_INET
        try:
            self._listener = socket.create_server(
                (host.strip("[]*"), int(port)), family=family, dualstack_ipv6=host == "[::]"
            )
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise ProtocolError(f"Cannot listen at {address}: {cause}. Choose another address with --bind.") from None
        self._listener.setblocking(False)
        host, port = self._listener.getsockname()[:2]
        self.address = f"tcp://[{host}]:{port}" if family == socket.AF_INET6 else f"tcp://{host}:{port}"
        self._router = router
        self._router.reconnect_ivl = self._router.reconnect_ivl_max = 1 << 30  # "never" would drop unread requests
        self._relays: dict[bytes, _Relay] = {}

    def fileno(self) -> int:
        return self._listener.fileno()

    def admit(self) -> None:
        """When `fileno` is readable."""
        with suppress(OSError):  # the client has gone again
            outer = self._listener.accept()[0]
            if len(self._relays) >= MOST_CLIENTS:
                outer.close()
                return
            with socket.create_server(("127.0.0.1", 0)) as door:
                door.settimeout(10)
                client = self._router.connect_routing_id = uuid.uuid4().hex.encode()
                self._router.connect(endpoint := f"tcp://127.0.0.1:{door.getsockname()[1]}")
                self._relays[client] = _Relay(outer, door.accept()[0], endpoint)

    def credit(self, client: bytes) -> None:
        """A request of this client's has been read."""
        if relay := self._relays.get(client):
            relay.credited.set()

    def sweep(self) -> None:
        """Forget the clients that have gone, once their last requests have been read: one of them may be a stop."""
        gone = [client for client, relay in self._relays.items() if not relay.is_alive()]
        if gone and not self._router.poll(0):
            for client in gone:
                with suppress(zmq.ZMQError):  # it has dropped a client that broke the rules by itself
                    self._router.disconnect(self._relays.pop(client).endpoint)

    def close(self) -> None:
        self._listener.close()
        for relay in self._relays.values():
            relay.cut()


class _Relay(threading.Thread):
    def __init__(self, outer: socket.socket, inner: socket.socket, endpoint: str) -> None:
        super().__init__(name="rig relay", daemon=True)
        self._outer, self._inner, self.endpoint = outer, inner, endpoint
        self.credited = threading.Event()
        for end in (outer, inner):
            end.setblocking(True)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.start()

    def run(self) -> None:
        with self._outer, self._inner:
            requests = threading.Thread(target=self._pass_requests, name="rig requests", daemon=True)
            requests.start()
            with suppress(OSError):
                while data := self._inner.recv(1 << 20):
                    with suppress(OSError):  # its requests are still read to their end
                        self._outer.sendall(data)
            self.cut()
            requests.join()

    def cut(self) -> None:
        with suppress(OSError):
            self._outer.shutdown(socket.SHUT_RDWR)

    def _pass_requests(self) -> None:
        left = CREDIT
        with suppress(OSError):
            while left and (data := self._outer.recv(left)):
                self._inner.sendall(data)
                left -= len(data)
                if not left and self.credited.wait(PATIENCE_S):
                    self.credited.clear()
                    left = CREDIT
        self.cut()
        with suppress(OSError):
            self._inner.shutdown(socket.SHUT_WR)
