"""Addresses, and the CURVE keys without which a rig is not served beyond this machine."""

import ipaddress
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import zmq
import zmq.auth

from acquisition.protocol.errors import ProtocolError

_TCP = re.compile(r"(?:tcp://)?(?P<host>[\w.*-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]):(?P<port>[0-9]{1,5})", re.ASCII)
_CLIENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def is_address(text: str) -> bool:
    """Whether this is meant as a served rig's address and not as a file."""
    return "://" in text or _TCP.fullmatch(text) is not None


def require_safe(address: str, keys: Path | None) -> str:
    """The address as ZeroMQ spells it, if it is on this machine or there are keys."""
    if address.startswith("inproc://"):
        return address
    match = _TCP.fullmatch(address)
    if not match or int(match["port"]) > 65535:
        raise ProtocolError(f"{address!r} is not a rig's address. Write it as tcp://HOST:PORT.")
    host = "127.0.0.1" if match["host"] == "localhost" else match["host"]
    if keys is None and not _is_loopback(host):
        raise ProtocolError(
            f"{address} reaches beyond this machine, so it needs keys. Make them with `viewsphere rig keys FOLDER`, "
            "and give each side its folder with --keys."
        )
    return f"tcp://{host}:{match['port']}"


def make_keys(folder: Path, clients: Sequence[str]) -> tuple[Path, list[Path]]:
    """Make a folder for the rig and one for each client, and admit these clients. Existing keys are kept."""
    for name in clients:
        if not _CLIENT_NAME.fullmatch(name) or name.lower() == "rig":
            raise ProtocolError(f"{name!r} cannot name a client. Use letters, digits, - and _, and not 'rig'.")
    rig = folder / "rig"
    rig_public = _key_pair(rig, "rig")
    (rig / "clients").mkdir(exist_ok=True)
    for name in clients:
        (rig / "clients" / f"{name}.key").write_bytes(_key_pair(folder / name, "client"))
        (folder / name / "rig.key").write_bytes(rig_public)
    return rig, [folder / name for name in clients]


@contextmanager
def admitting_known_clients(socket: zmq.Socket, keys: Path) -> Iterator[None]:
    """Enter this before binding, and close the socket before leaving: with no authenticator anyone gets in."""
    from zmq.auth.thread import ThreadAuthenticator  # imports asyncio, which a rig without keys need not wait for

    socket.curve_publickey, socket.curve_secretkey = _secret_pair(keys / "rig.key_secret")
    socket.curve_server = True
    clients = _KnownClients(keys / "clients")
    authenticator = ThreadAuthenticator(socket.context)
    authenticator.configure_curve_callback(credentials_provider=clients)
    authenticator.start()
    try:
        yield
    finally:
        authenticator.stop()


def client_options(keys: Path) -> dict[int, bytes]:
    """Socket options that prove the client to the rig, and the rig to the client."""
    public, secret = _secret_pair(keys / "client.key_secret")
    rig_public, _ = _load(keys / "rig.key")
    return {zmq.CURVE_PUBLICKEY: public, zmq.CURVE_SECRETKEY: secret, zmq.CURVE_SERVERKEY: rig_public}


class _KnownClients:
    """Reads the folder at each connection, so that admitting a client or deleting its key needs no restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        if not self._keys():
            raise ProtocolError(f"{folder} holds no client's key. Add one with `viewsphere rig keys`.")

    def callback(self, domain: str, key: bytes) -> bool:
        try:
            return key in self._keys()
        except ProtocolError:
            return False

    def _keys(self) -> list[bytes]:
        return [_load(file)[0] for file in self._folder.glob("[!.]*.key")]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False  # a name may resolve to anything


def _key_pair(folder: Path, name: str) -> bytes:
    """The public key's file, made along with the secret one if that is not there."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)  # first, as pyzmq writes the secret readable by all
    secret = folder / f"{name}.key_secret"
    if not secret.exists():
        zmq.auth.create_certificates(folder, name)
    secret.chmod(0o600)
    return (folder / f"{name}.key").read_bytes()


def _secret_pair(file: Path) -> tuple[bytes, bytes]:
    public, secret = _load(file)
    if secret is None:
        raise _unusable(file)
    return public, secret


def _load(file: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = zmq.auth.load_certificate(file)
    except (OSError, ValueError, IndexError):
        raise _unusable(file) from None
    if any(not re.fullmatch(rb"[\w.:+=^!/*?&<>()\[\]{}@%$#-]{40}", key) for key in (public, secret or public)):
        raise _unusable(file)
    return public, secret


def _unusable(file: Path) -> ProtocolError:
    return ProtocolError(
        f"{file} is missing or is not a key. Of the folders that `viewsphere rig keys` makes, "
        "give `rig` to `rig serve`, and the client's to the other side."
    )
