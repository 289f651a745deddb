"""`viewsphere experiment`"""

import argparse
import json
import sys
from pathlib import Path

from viewsphere.options import add_threads, count, limit_threads, positive
from viewsphere.progress import progress_bar

TESTS_PER_OBJECT = 50


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "experiment",
        help="compare methods and configurations over view steps, as the papers do",
        description="Compare methods and configurations over view steps, upright and with a closed set, as the papers "
        "do. Writes results.json, table.txt and curves.png. Run again, it does only what is missing.",
    )
    parser.add_argument("out", type=Path, metavar="OUT", help="the folder to work and write in")
    parser.add_argument("--dataset", type=Path, help="the training views (default: the simulator's)")
    parser.add_argument(
        "--tests", type=Path, nargs="+", metavar="FOLDER", help="labelled test folders, such as one for each background"
    )
    parser.add_argument(
        "--configs", nargs="+", default=[], metavar="METHOD[:CONFIG]", help="* is a wildcard (default: all but SURF)"
    )
    parser.add_argument("--list", action="store_true", help="only print the configurations that would run")
    parser.add_argument("--steps", type=positive, nargs="+", metavar="DEG", help="default: 4.5 to 27, by 4.5")
    parser.add_argument("--limit", type=count, metavar="N", help="test only N pictures of each folder")
    parser.add_argument("--objects", type=count, default=10, metavar="N", help="of the simulator's (default: 10)")
    add_threads(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.set_defaults(run=run, usage_error=parser.error)


def run(options: argparse.Namespace) -> None:
    if (options.dataset is None) != (options.tests is None):
        options.usage_error("give --dataset and --tests together, or neither to use the simulator")
    if options.dataset is None and min(options.steps or [1]) < 1:
        options.usage_error("the simulator renders views at least 1 degree apart")
    threads = limit_threads(options.threads)
    from acquisition.store import Dataset
    from recognition.evaluation.curves import table
    from viewsphere import experiment

    configs, steps = experiment.choose_configs(options.configs), options.steps or experiment.PUBLISHED_STEPS
    if options.list:
        print("\n".join(map(":".join, configs)))
        return
    dataset_path, tests = (options.dataset, options.tests) if options.dataset else simulate(options, min(steps))
    with Dataset.open(dataset_path) as dataset, progress_bar("Training and testing", "models") as progress:
        measurements = experiment.run_experiment(
            dataset,
            tests,
            options.out,
            configs=configs,
            steps=steps,
            limit=options.limit,
            threads=threads,
            progress=progress,
        )
    print(json.dumps(experiment.as_json(measurements)) if options.json else table(measurements))
    if missing := ", ".join(f"{step:g}°" for step in sorted(set(steps) - {each.step for each in measurements})):
        print(f"The views do not thin to {missing}, so the results bear the steps reached.", file=sys.stderr)
    print(f"Wrote results.json, table.txt and curves.png to {options.out}", file=sys.stderr)


def simulate(options: argparse.Namespace, step: float) -> tuple[Path, list[Path]]:
    from acquisition.store import Dataset
    from viewsphere.simulated_suite import render_tests, render_views, simulated_objects

    objects, pictures = simulated_objects(options.objects), options.limit or TESTS_PER_OBJECT * options.objects
    folder = options.out / f"simulated-{options.objects}-objects"
    with Dataset.create(folder / f"views-{step:g}") as dataset, progress_bar("Rendering", "objects") as progress:
        render_views(dataset, objects, step, progress)
    return dataset.path, render_tests(folder / f"tests-{pictures}", objects, pictures)
