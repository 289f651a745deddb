"""`viewsphere serve`"""

import argparse
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from viewsphere.commands._signals import interrupted_by_signals
from viewsphere.options import add_search, add_threads, camera_from, limit_threads, port, search_from

PORT = 5579


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "serve",
        help="answer requests for poses over HTTP",
        description="Answer a picture posted to /recognize, or take one on a post to /capture. See /openapi.json.",
    )
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="where to listen (default: %(default)s); any other needs a token in the variable VIEWSPHERE_TOKEN",
    )
    parser.add_argument("--port", type=port, default=PORT, help="default: %(default)s; 0 takes a free one")
    group = parser.add_argument_group("a camera, for /capture")
    group.add_argument("--source", help="a camera's number, a stream's address, a rig file or a served rig's address")
    group.add_argument(
        "--latency", type=seconds, metavar="SECONDS", help="by which its frames come late (default: 0; a stream 0.5)"
    )
    group.add_argument("--keys", type=Path, metavar="FOLDER", help="the client's keys, for a rig on another machine")
    add_search(parser)
    add_threads(parser)
    parser.set_defaults(run=run)


def seconds(text: str) -> float:
    if not 0 <= float(text) <= 60:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time from 0 to 60 seconds")
    return float(text)


def run(options: argparse.Namespace) -> None:
    limit_threads(options.threads)
    from viewsphere.service import open_service

    settings = {name: getattr(options, name) for name in ("source", "latency", "keys", "host", "port")}
    settings |= {"camera": camera_from(options), "token": os.environ.get("VIEWSPHERE_TOKEN") or None}
    with (
        interrupted_by_signals(),
        open_service(options.model, search_from(options), **settings) as address,
        suppress(KeyboardInterrupt),
    ):
        print(address, flush=True)
        print(f"Ready. Try: curl -F picture=@photo.jpg {address}/recognize\nCtrl-C stops it.", file=sys.stderr)
        while True:
            time.sleep(3600)
