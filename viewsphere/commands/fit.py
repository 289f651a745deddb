"""`viewsphere fit`"""

import argparse
import os
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from viewsphere_core.errors import ViewsphereError


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "fit",
        help="for developers: remake the networks that ship with viewsphere",
        description="Remake the networks that all objects share, from simulated scenes. It takes about four hours, "
        "and goes on where it stopped. To teach objects, use `viewsphere train` instead.",
    )
    parser.add_argument("work", type=Path, metavar="WORK", help="for 9 GB of scenes; the networks go to WORK/weights")
    parser.add_argument("--smoke", action="store_true", help="run every step briefly, which gives useless networks")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    if missing := [name for name in ("torch", "onnx", "skimage") if find_spec(name) is None]:
        raise ViewsphereError(f"Fitting needs {', '.join(missing)}. Run `pip install torch '.[fit]'` in a checkout.")
    weights = os.environ["VIEWSPHERE_WEIGHTS"] = str(options.work / "weights")
    from recognition.fitting import recipe
    from simulators.corpus import Group

    recipe.fit(options.work, partial(Group, small=options.smoke), recipe.SMOKE if options.smoke else recipe.FULL)
    print(f"The networks are in {weights}. To ship them, copy them to recognition/networks/weights.")
