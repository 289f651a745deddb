"""Who may ask, and how often."""

import threading
import time
from collections.abc import Callable

from flask import Flask, Response, abort, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from viewsphere.web import is_addressed_locally, is_from_another_site, is_token

RATE = 500.0  # requests a second, and at once; more than the fastest search answers


class RateLimit:
    """A token bucket."""

    def __init__(self, rate: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._clock, self._lock = rate, clock, threading.Lock()
        self._left, self._filled = rate, clock()

    def take(self) -> None:
        with self._lock:
            now = self._clock()
            self._left, self._filled = min(self._left + (now - self._filled) * self._rate, self._rate), now
            if self._left < 1:
                raise TooManyRequests(f"More than {self._rate:g} requests came in a second. Ask less often.", None, 1)
            self._left -= 1


def guard(app: Flask, token: str | None) -> None:
    admitted, strangers = RateLimit(RATE), RateLimit(RATE)  # apart, so that strangers cannot starve the robot

    @app.before_request
    def admit() -> None:
        if is_from_another_site():
            abort(403, "Pages of other sites may not use this service. Ask from a program, such as curl.")
        if token is None and not is_addressed_locally():
            abort(403, "Without a token, this service answers only as 127.0.0.1 or localhost. Use that address.")
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if token is not None and not (scheme.lower() == "bearer" and is_token(given.strip(), token)):
            strangers.take()
            message = "The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
            raise Unauthorized(message, www_authenticate=WWWAuthenticate("Bearer"))
        admitted.take()

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers["Cache-Control"] = "no-store"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response
