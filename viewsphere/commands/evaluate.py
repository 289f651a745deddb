"""`viewsphere evaluate`"""

import argparse
import json
import sys
from pathlib import Path

from viewsphere.options import add_bop_ids, add_search, add_threads, assignment, count, limit_threads, search_from
from viewsphere.progress import progress_bar


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "evaluate",
        help="measure a model's rates, confusions and pose errors",
        description="Measure a model's rates, confusions and pose errors, never on a view that it was trained on.",
    )
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument(
        "tests",
        type=Path,
        metavar="TESTS",
        help="a folder with a truth.json or a poses.csv, BOP scenes, or a dataset, from which views are held out",
    )
    parser.add_argument(
        "--symmetry",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=KIND",
        help="half-turn or round: such turns of this object are no error (may be repeated)",
    )
    parser.add_argument("--limit", type=count, metavar="N", help="test only N pictures, spread over all")
    parser.add_argument(
        "--answers", type=Path, metavar="FILE", help="judge these JSON lines in place of running the model"
    )
    add_bop_ids(parser)
    add_search(parser)
    add_threads(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON in place of tables")
    output.add_argument("--html", type=Path, metavar="FILE", help="write a page with plots and the worst failures")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    threads = limit_threads(options.threads)
    from acquisition.store import OwnedFolder
    from recognition.evaluation.tables import as_text
    from recognition.model.opened import Model
    from viewsphere.evaluation import evaluate

    if options.html:
        OwnedFolder(options.html.parent).require_replaceable(options.html)
    with progress_bar("Evaluating", "pictures") as progress:
        evaluation = evaluate(
            Model.load(options.model, threads=1),
            options.tests,
            search_from(options),
            symmetries=dict(options.symmetry),
            answers=options.answers,
            bop_ids=dict(options.bop_ids),
            limit=options.limit,
            threads=threads,
            progress=progress,
        )
    print(json.dumps(evaluation.as_json()) if options.json else as_text(evaluation), flush=True)
    if options.html:
        from recognition.evaluation.page import as_html

        page = as_html(evaluation, f"{options.model} on {options.tests}")
        OwnedFolder(options.html.parent).write(options.html, page.encode(errors="replace"))
    if not options.json:
        print(f"\nPlots and worst failures: {options.html or 'add --html FILE'}")
    for error in evaluation.errors:
        print(f"viewsphere: not tested: {error}", file=sys.stderr)
    return int(bool(evaluation.errors))
