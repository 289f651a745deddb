"""What the web page and the service share: a server on a thread, errors as JSON, and defence against other sites."""

import logging
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask, request
from waitress import wasyncore
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from viewsphere_core.errors import ViewsphereError


@contextmanager
def running(app: Flask, listener: socket.socket, **settings: Any) -> Iterator[None]:
    """Answer requests until the block ends. `settings` are waitress's."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    channels = dict[int, Any]()
    server = create_server(app, channels, sockets=[listener], **settings)
    try:
        with repeating(lambda: wasyncore.loop(timeout=0.1, map=channels, count=1)):
            yield
    finally:
        server.task_dispatcher.shutdown()
        wasyncore.close_all(channels)


@contextmanager
def repeating(step: Callable[[], object], pause_s: float = 0.0) -> Iterator[None]:
    """On a thread of its own, until the block ends."""
    leaving = threading.Event()

    def repeat() -> None:
        while not leaving.wait(pause_s):
            step()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        leaving.set()
        thread.join()


def explain_errors(app: Flask) -> None:
    @app.errorhandler(ViewsphereError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[dict[str, str | None], int, list[tuple[str, str]]]:
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        return {"error": error.description}, error.code or 500, headers


def is_addressed_locally() -> bool:
    """A name that an outsider has pointed at 127.0.0.1 shows in Host. Any port will do, for a tunnel's sake."""
    host = request.headers.get("Host", "")
    return host.partition(":")[0] in ("127.0.0.1", "localhost") or host.partition("]")[0] == "[::1"


def is_from_another_site(*, links_allowed: bool = False) -> bool:
    """By the headers that browsers add, and that a page's script cannot change."""
    own_origin = f"http://{request.headers.get('Host')}"
    foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not links_allowed
    return foreign or request.headers.get("Origin", own_origin) != own_origin


def is_token(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), token.encode())
