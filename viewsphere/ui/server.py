"""Serving the page on loopback."""

import logging
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import Flask, Response
from waitress import wasyncore
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from acquisition.store import Dataset
from viewsphere.ui import routes
from viewsphere.ui.errors import PageError
from viewsphere.ui.guard import guard
from viewsphere.ui.lab import Lab
from viewsphere_core.errors import ViewsphereError

LARGEST_PHOTOGRAPH = 256 << 20  # bytes
_THREADS = 16  # more than two browsers' connections, so that Stop never waits for one


@dataclass(frozen=True)
class Page:
    address: str  # with its token
    lab: Lab


def create_app(lab: Lab, token: str) -> Flask:
    app = Flask(__package__)
    guard(app, token)
    app.register_blueprint(routes.blueprint(lab))

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.errorhandler(ViewsphereError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[dict[str, str | None], int]:
        return {"error": error.description}, error.code or 500

    return app


@contextmanager
def open_page(
    dataset: str | Path,
    model: str | Path,
    *,
    rig: str | Path = "simulated",
    keys: Path | None = None,
    source: str | None = None,
    port: int = 0,
) -> Iterator[Page]:
    """Serve the page until the block ends, which also stops the rig. `source` is one more for live recognition."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    token, channels, leaving = secrets.token_urlsafe(24), dict[int, Any](), threading.Event()

    def serve() -> None:
        while not leaving.is_set():
            wasyncore.loop(timeout=0.1, map=channels, count=1)

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise PageError(f"The page cannot use port {port}: {error.strerror}. Choose another with --port.") from None
    with listener, Dataset.create(dataset) as store, closing(Lab(store, Path(model), str(rig), keys, source)) as lab:
        app = create_app(lab, token)
        server = create_server(
            app, channels, sockets=[listener], threads=_THREADS, max_request_body_size=LARGEST_PHOTOGRAPH
        )
        thread = threading.Thread(target=serve, name="page", daemon=True)
        thread.start()
        try:
            lab.bench.connect()
            yield Page(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}", lab)
        finally:
            lab.bench.shut_down()
            leaving.set()
            thread.join()
            server.task_dispatcher.shutdown()
            wasyncore.close_all(channels)
