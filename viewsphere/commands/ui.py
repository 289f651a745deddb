"""`viewsphere ui`"""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path

from acquisition.protocol.client_keys import client_keys
from viewsphere.commands._signals import interrupted_by_signals
from viewsphere.options import limit_threads, port


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "ui",
        help="do the whole job in a browser",
        description="Serve the lab's web page on this machine: rig, capture, dataset, training and recognition.",
    )
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("viewsphere-lab"),
        metavar="FOLDER",
        help="where `dataset` and `model` are kept (default: %(default)s)",
    )
    parser.add_argument("--rig", default="simulated", help="a rig file or a served rig's address (default: simulated)")
    parser.add_argument("--keys", type=Path, metavar="FOLDER", help="the keys for a rig on another machine")
    parser.add_argument("--dataset", type=Path, help="in place of FOLDER/dataset")
    parser.add_argument("--model", type=Path, help="in place of FOLDER/model")
    parser.add_argument("--source", help="a stream's address or a video file, to offer for live recognition")
    parser.add_argument("--port", type=port, default=0, help="on 127.0.0.1 (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    limit_threads(None)
    import webbrowser

    from viewsphere.live.outputs import has_screen
    from viewsphere.ui import open_page

    dataset, model = options.dataset or options.folder / "dataset", options.model or options.folder / "model"
    settings = {"rig": options.rig, "keys": client_keys(options.keys), "source": options.source, "port": options.port}
    with interrupted_by_signals(), open_page(dataset, model, **settings) as page, suppress(KeyboardInterrupt):
        print(page.address, flush=True)
        print(f"Open that address in a browser. Views go to {dataset}. Ctrl-C stops the page.", file=sys.stderr)
        if has_screen() and not options.no_browser:
            webbrowser.open(page.address)
        while True:
            time.sleep(3600)
