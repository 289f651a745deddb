"""The `rig serve` and `rig keys` commands. Nothing heavy is imported until one of them runs."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from viewsphere.commands._signals import interrupted_by_signals

DEFAULT_ADDRESS = "tcp://127.0.0.1:5577"


def add_serve(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("serve", help="serve a rig's devices over ZeroMQ")
    parser.add_argument("rig", metavar="RIG.yaml", help="the rig file")
    parser.add_argument(
        "--bind",
        default=DEFAULT_ADDRESS,
        metavar="ADDRESS",
        help="where to listen (default: %(default)s; port 0 takes a free one). Beyond loopback, --keys is needed",
    )
    parser.add_argument("--keys", type=Path, metavar="FOLDER", help="the `rig` folder that `rig keys` made")
    parser.set_defaults(run=_serve)


def add_keys(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("keys", help="make the keys for a rig on another machine")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where to put them; existing keys are kept")
    parser.add_argument(
        "--client", action="append", metavar="NAME", help="a machine to admit; may be repeated (default: client)"
    )
    parser.set_defaults(run=_make_keys)


def _serve(options: argparse.Namespace) -> None:
    from acquisition.protocol.security import require_safe
    from acquisition.protocol.server import RigServer
    from viewsphere.rigs import open_rig

    address = require_safe(options.bind, options.keys)  # refused before any device is opened
    with (
        interrupted_by_signals(),
        open_rig(options.rig) as rig,
        RigServer(rig, address, keys=options.keys) as server,
        suppress(KeyboardInterrupt),
    ):
        print(server.address, flush=True)
        print(f"Serving {options.rig} at {server.address}. Ctrl-C stops it.", file=sys.stderr)
        server.wait()


def _make_keys(options: argparse.Namespace) -> None:
    from acquisition.protocol.security import make_keys

    rig, clients = make_keys(options.folder, options.client or ["client"])
    port = DEFAULT_ADDRESS.rpartition(":")[2]
    print(f"Keep {rig} on the rig's machine, and run there:")
    print(f"  viewsphere rig serve RIG.yaml --bind tcp://0.0.0.0:{port} --keys {rig}")
    for client in clients:
        print(f"Move {client} to the machine that will drive it, and run there:")
        print(f"  viewsphere acquire tcp://RIG-MACHINE:{port} DATASET --object NAME --keys {client}")
