"""Serving the page on loopback."""

import mimetypes
import secrets
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from flask import Flask, Response

from acquisition.store import Dataset
from viewsphere.ui import routes
from viewsphere.ui.errors import PageError
from viewsphere.ui.guard import guard
from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import LARGEST_REQUEST, LIMITS
from viewsphere.ui.wording import reworded
from viewsphere.web import explain_errors, running
from viewsphere_core.errors import ViewsphereError

_KINDS = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_LARGEST_BODY = LIMITS["file"] + LARGEST_REQUEST
_THREADS = 16  # more than two browsers' connections, so that Stop never waits for one


@dataclass(frozen=True)
class Page:
    address: str  # with its token
    lab: Lab


def create_app(lab: Lab, token: str) -> Flask:
    for suffix, kind in _KINDS.items():  # Windows takes them from its registry, where they may be anything
        mimetypes.add_type(kind, suffix)
    app = Flask(__package__)
    guard(app, token)
    explain_errors(app)
    app.register_error_handler(ViewsphereError, lambda error: ({"error": reworded(str(error))}, 400))
    app.register_blueprint(routes.blueprint(lab))

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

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
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise PageError(f"The page cannot use port {port}: {error.strerror}. Choose another with --port.") from None
    with (
        listener,
        Dataset.create(dataset) as store,
        closing(Lab(store, Path(model), str(rig), keys, source)) as lab,
        running(create_app(lab, token), listener, threads=_THREADS, max_request_body_size=_LARGEST_BODY),
    ):
        try:
            lab.bench.connect()
            yield Page(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}", lab)
        finally:
            lab.bench.shut_down()
