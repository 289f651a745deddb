"""The page moves motors, so only the browser that was given its address may use it."""

from flask import Flask, Response, abort, request

from viewsphere.web import is_addressed_locally, is_from_another_site, is_token

_OWN_FILES_ONLY = (
    "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def guard(app: Flask, token: str) -> None:
    """The token travels in the address and not in a cookie, which every other port of this machine would get."""

    @app.before_request
    def admit() -> None:
        if not is_addressed_locally():
            _refuse("This page answers only as 127.0.0.1 or localhost.")
        if is_from_another_site(links_allowed=request.endpoint == "index"):
            _refuse("Other sites may not use this page.")
        if request.endpoint != "static" and not is_token(request.args.get("token", ""), token):
            _refuse("The token is missing or from an earlier run.")

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.setdefault("Content-Security-Policy", _OWN_FILES_ONLY)
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        return response


def _refuse(cause: str) -> None:
    """In plain text for a person who opens the address, and as JSON for the page's scripts."""
    message = f"{cause} Open the whole address that viewsphere printed when it started."
    if request.endpoint == "index":
        abort(Response(message, 403, mimetype="text/plain"))
    abort(403, message)
