"""The page moves motors, so only the browser that was given its address may use it."""

import secrets

from flask import Flask, Response, abort, request

_OWN_FILES_ONLY = (
    "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def guard(app: Flask, token: str) -> None:
    """The token travels in the address and not in a cookie, which every other port of this machine would get."""

    @app.before_request
    def admit() -> None:
        # A name that an outsider has pointed at 127.0.0.1 shows in Host. Any port will do, for a tunnel's sake.
        if request.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
            abort(
                403, "This page answers only as 127.0.0.1 or localhost. Open the address that `viewsphere ui` printed."
            )
        own_origin = f"http://{request.headers['Host']}"
        foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.endpoint != "index"
        if foreign or request.headers.get("Origin", own_origin) != own_origin:
            abort(403, "Other sites may not use this page. Open the address that `viewsphere ui` printed.")
        given = request.args.get("token", "").encode(errors="replace")
        if request.endpoint != "static" and not secrets.compare_digest(given, token.encode()):
            abort(403, "The token is missing or from an earlier run. Open the address that `viewsphere ui` printed.")

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.setdefault("Content-Security-Policy", _OWN_FILES_ONLY)
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        return response
