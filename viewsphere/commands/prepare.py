"""`viewsphere prepare`"""

import argparse


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "prepare",
        help="compile and download ahead of time, as for a machine that will be offline",
        description="Compile the kernels, and download the network that finds outlines (156 MB). Other commands do "
        "either when they first need it. Run this as the user who will work, on the machine that will.",
    )
    parser.add_argument("--no-download", action="store_true", help="only compile; recognition needs no download")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from viewsphere.preparing import prepare

    prepare(download=not options.no_download)
    print("The kernels are compiled." if options.no_download else "Ready. Nothing more will be compiled or downloaded.")
