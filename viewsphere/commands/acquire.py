"""`viewsphere acquire`"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from acquisition.protocol.client_keys import KEYS_VARIABLE
from viewsphere.commands._signals import interrupted_by_signals
from viewsphere.options import positive

if TYPE_CHECKING:
    from acquisition.capture.estimate import Estimate
    from acquisition.protocol.client import RigClient


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("acquire", help="capture one object; run again, it resumes")
    parser.add_argument("rig", metavar="RIG", help="a rig file, or a served rig's address (tcp://HOST:PORT)")
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="the dataset's folder; made if it is new")
    parser.add_argument("--object", required=True, metavar="NAME", help="what is on the table")
    plan = parser.add_argument_group(
        "which views (default: the object's last plan, or an even spread under every lamp)"
    )
    apart = plan.add_mutually_exclusive_group()
    apart.add_argument("--step", type=positive, metavar="DEG", help="the classic grid: both angles in this step")
    apart.add_argument("--spacing", type=positive, metavar="DEG", help="the even spread, with views this far apart")
    plan.add_argument(
        "--elevation", dest="elevations", type=float, nargs="+", action="extend", metavar="DEG", help="only these rings"
    )
    plan.add_argument(
        "--lamp", dest="illuminations", action="append", metavar="NAME", help="only this illumination; may be repeated"
    )
    parser.add_argument("--symmetry", choices=("none", "half-turn", "round"), help="declare the object's symmetry")
    parser.add_argument("--restart", action="store_true", help="remove the object's earlier views first (undoable)")
    parser.add_argument("--another-side", action="store_true", help="it now lies another way: add that to its views")
    parser.add_argument("--no-backdrop", action="store_true", help="take no pictures of the empty table")
    parser.add_argument("--dry-run", action="store_true", help="show views, time and disk, and store nothing")
    parser.add_argument("--keys", metavar="FOLDER", help=f"this client's keys (default: ${KEYS_VARIABLE})")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    from acquisition.store import object_name
    from viewsphere.capture import connect, estimate, plan_for

    name = object_name(options.object)
    views = {choice: getattr(options, choice) for choice in ("step", "spacing", "elevations", "illuminations")}
    with interrupted_by_signals(), connect(options.rig, keys=options.keys, object_name=name) as rig:
        if options.dry_run:
            earlier = None if options.restart or options.another_side else options.dataset
            _show(estimate(rig, plan_for(rig, earlier, name, **views), earlier, object=name))
            return 0
        while (complete := _capture(rig, name, views, options)) and _offer_another_side(rig, name, options.dataset):
            options.another_side, options.restart, options.symmetry = True, False, None
    return 0 if complete else 1


def _capture(rig: "RigClient", name: str, views: dict, options: argparse.Namespace) -> bool:
    from viewsphere.capture import acquire
    from viewsphere.progress import progress_bar

    with progress_bar(name) as progress:
        report = acquire(
            rig,
            options.dataset,
            object=name,
            symmetry=options.symmetry,
            restart=options.restart,
            another_side=options.another_side,
            backdrops=not options.no_backdrop,
            clear_table=_ask_to_clear_table if _has_terminal() else None,
            progress=progress,
            on_notice=lambda text: print(f"\n{text}", file=sys.stderr),
            **views,
        )
    print(f"{name}: {report.stored} of {report.planned} views are in {options.dataset} ({report.added} new).")
    if not report.complete:
        print("viewsphere: the rig was stopped. Run the command again to take the rest.", file=sys.stderr)
    elif not report.backdrops and not options.no_backdrop and not options.another_side:
        print(
            "There are no pictures of the empty table yet, so training may take the table for part of the object. "
            "To add them, run this command again in a terminal, and take the object off when it asks.",
            file=sys.stderr,
        )
    return report.complete


def _offer_another_side(rig: "RigClient", name: str, path: Path) -> bool:
    from acquisition.store import Dataset, missing_sides

    with Dataset.open(path) as dataset:
        sides = missing_sides(dataset.views(name))
    if not sides or rig.info.simulated:
        return False
    unseen = f"Not yet seen of {name!r}: the {', '.join(sides)}."
    if not _has_terminal():
        print(f"{unseen} To add that, lay it another way, and run this again with --another-side.", file=sys.stderr)
        return False
    return _answer(f"{unseen} To add that, lay it on its side on the table and type y. Enter ends: ").startswith("y")


def _ask_to_clear_table() -> bool:
    answer = _answer(
        "\nAll views are stored. Pictures of the empty table give cleaner masks.\n"
        "Take the object off and press Enter, or type n to do without: "
    )
    return bool(answer) and not answer.startswith("n")


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _answer(question: str) -> str:
    """Empty only if the input has ended."""
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().lstrip(" \t").lower()


def _show(estimate: "Estimate") -> None:
    plan = estimate.plan
    for ring in plan.rings:
        print(f"elevation {ring.elevation:5.1f}°: {len(ring.azimuths):3} poses")
    minutes, seconds = divmod(round(estimate.seconds), 60)
    print(f"lamps: {', '.join(plan.illuminations) or 'none'}")
    print(f"views: {len(plan)}, of which {estimate.missing} are still to be taken")
    print(f"time:  about {minutes} min {seconds} s")
    print(f"disk:  about {estimate.bytes / 1e6:,.1f} MB")
