"""Starting the service: safely bound, warm, and following a model that is trained again."""

import ipaddress
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import cv2
import numpy as np

from acquisition.store import decode_picture
from recognition.detection import Search
from recognition.model.opened import DEFAULT_SEARCH, Model
from viewsphere.camera_file import Camera
from viewsphere.live.loop import RELOAD_CHECK_S, Reloader, ready
from viewsphere.live.sources import SourceLike
from viewsphere.service.cameras import open_camera
from viewsphere.service.routes import create_app
from viewsphere.web import repeating, running
from viewsphere_core.errors import ViewsphereError

LARGEST_PICTURE = 64 << 20  # bytes
MOST_CONNECTIONS = 50
AT_ONCE = 4  # requests; each holds its decoded picture
IDLE_S = 600  # after which a silent connection is closed
_TOKEN = re.compile(r"[!-~]{16,200}")


class ServiceError(ViewsphereError):
    """The service cannot be started as asked."""


@contextmanager
def open_service(
    model: Model | str | os.PathLike[str],
    search: Search = DEFAULT_SEARCH,
    *,
    camera: Camera | None = None,
    source: SourceLike | None = None,
    latency: float | None = None,
    keys: Path | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
) -> Iterator[str]:
    """Answer requests until the block ends. Gives the address once the first answer would be as fast as the rest.

    `source` is the camera that takes pictures on request, and `latency` the seconds by which its frames come late.
    """
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port, token))
        model = model if isinstance(model, Model) else Model.load(model)
        usual = camera.aimed(search) if camera else search
        take = None
        if source is not None:
            take = stack.enter_context(open_camera(source, model.objects, keys=keys, latency=latency))
        reloader = stack.enter_context(closing(Reloader(ready(model, usual), usual)))
        decode_picture(cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1].tobytes())  # loads the decoders
        # A first picture of the real size builds the lens's maps, and shows now if the camera does not fit.
        if take:
            model.recognize(take().image, usual)
        elif usual.intrinsics and (size := usual.intrinsics.size):
            model.recognize(np.zeros((size[1], size[0], 3), np.uint8), usual)
        # Between requests too, or the first one after a training would get the old grasp points.
        stack.enter_context(repeating(reloader.poll, RELOAD_CHECK_S / 4))
        app = create_app(lambda: reloader.model, search, camera, take, token)
        limits = {"max_request_body_size": LARGEST_PICTURE, "max_request_header_size": 1 << 15}
        # A camera's frame stays in memory and is read in a few calls, where waitress would spool it to a file.
        buffers = {"inbuf_overflow": 8 << 20, "recv_bytes": 1 << 18}
        connections = {"threads": AT_ONCE, "connection_limit": MOST_CONNECTIONS, "channel_timeout": IDLE_S}
        stack.enter_context(running(app, listener, **limits, **buffers, **connections))
        address, port = listener.getsockname()[:2]
        yield f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def _listen(host: str, port: int, token: str | None) -> socket.socket:
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise ServiceError(f"{host!r} is no IP address. Give one of this machine's, or 0.0.0.0 for all.") from None
    if token is None and str(address) not in ("127.0.0.1", "::1"):
        raise ServiceError(
            f"At {host} the service needs a token. Put one in the environment variable VIEWSPHERE_TOKEN, such as from "
            "`openssl rand -hex 16`."
        )
    if token is not None and not _TOKEN.fullmatch(token):
        raise ServiceError("The token could be guessed, or not be sent. Use 16 to 200 ASCII characters without spaces.")
    try:
        return socket.create_server((str(address), port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ServiceError(f"The service cannot use {host}, port {port}: {error.strerror}. Choose another.") from None
