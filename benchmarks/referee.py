"""Every headline figure on the referee's suites, beside its target and beside the peers, one core each.

usage: python benchmarks/referee.py REFEREE WORK [--rows rig wild ...] [--peer-limit 100]

REFEREE holds build.py, peers.py and score.py. The exit status is 1 if a target is missed.
"""

import argparse
import json
import operator
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from referee_runs import VIEWSPHERE, Answers, Bench, python

RIG = ("--search", "rig", "--closed-set")
SCALING_STEP = 18.0
SCALING_PICTURES = 100


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    target: str = ""  # such as ">= 99.5"

    @property
    def missed(self) -> bool:
        relation, _, bound = self.target.partition(" ")
        return bool(self.target) and not {">=": operator.ge, "<=": operator.le}[relation](self.value, float(bound))

    def __str__(self) -> str:
        verdict = "MISSED" if self.missed else "met" if self.target else ""
        return f"  {self.name:<62}{self.value:>9.2f}  {self.target:<9}{verdict}".rstrip()


def rates(title: str, answers: Answers, **targets: str) -> Iterator[Figure]:
    for name in dict.fromkeys(("classified", "localized", *targets, "median_ms")):
        if name in answers.figures:
            yield Figure(f"{title}: {name.replace('_', ' ')}", answers.figures[name], targets.get(name, ""))


def race(bench: Bench, ours: Answers, peer: str, test: Path, target: str) -> Iterator[Figure]:
    theirs = bench.peer(peer, test)
    yield from rates(f"{test.parent.name} {test.name}, {peer} peer ({len(theirs.ms)} pictures)", theirs)
    yield Figure(f"{test.parent.name} {test.name}: speed over {peer}", ours.speed_over(theirs), target)


def rig(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """--search rig --closed-set on the scans at 9°"""
    for test in ("plain", "weak", "strong"):
        ours = bench.ours(bench.model("scans", *method), bench.suite("scans") / test, *RIG)
        error = "<= 2" if test == "strong" else ""
        yield from rates(f"scans {test}", ours, classified=">= 99.5", localized=">= 96", median_degrees=error)
    yield from race(bench, ours, "line2d", bench.suite("scans") / "strong", ">= 4")


def coil(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """--search rig --closed-set on real photographs 30° apart"""
    for test in ("plain", "weak"):
        ours = bench.ours(bench.model("coil", *method), bench.suite("coil") / test, *RIG)
        yield from rates(f"coil {test}", ours, classified=">= 99.5", localized=">= 82")


def few_views(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """--search rig --closed-set, trained with --view-step 27"""
    ours = bench.ours(bench.model("scans", *method, "--view-step", "27"), bench.suite("scans") / "strong", *RIG)
    yield from rates("scans strong", ours, classified=">= 99", localized=">= 88")


def sparse(bench: Bench, _: tuple[str, ...]) -> Iterator[Figure]:
    """--method sparse, --closed-set"""
    for test in (bench.suite("scans") / "weak", bench.suite("scans") / "strong"):
        ours = bench.ours(bench.model("scans", "--method", "sparse"), test, "--closed-set")
        yield from rates(f"scans {test.name}", ours, classified=">= 88", localized=">= 75")
        yield from race(bench, ours, "sift", test, ">= 2")


def wild(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """--closed-set at any roll and size, partly hidden"""
    ours = bench.ours(bench.model("scans", *method), bench.suite("scans") / "wild", "--closed-set")
    yield from rates("scans wild", ours, classified=">= 93", localized=">= 80")
    yield from race(bench, ours, "sift", bench.suite("scans") / "wild", ">= 2")


def open_set(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """no options: known objects among strangers, and strangers alone"""
    model, suite = bench.model("scans", *method), bench.suite("scans")
    yield from rates("scans strong", bench.ours(model, suite / "strong"), classified=">= 98", precision=">= 99")
    yield from rates("scans absent", bench.ours(model, suite / "absent"), false_alarm="<= 1")


def desk(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """no options: camera frames of a crowded desk"""
    ours = bench.ours(bench.model("desk", *method), bench.suite("desk") / "real")
    yield from rates("desk real", ours, classified=">= 80", localized=">= 75", precision=">= 95")
    yield from race(bench, ours, "sift", bench.suite("desk") / "real", ">= 1")


def fusion(bench: Bench, _: tuple[str, ...]) -> Iterator[Figure]:
    """the fused method beside its two parts"""
    for suite, test, *options in (("scans", "strong"), ("scans", "wild", "--closed-set"), ("desk", "real")):
        figures = {}
        for method in ("dense", "sparse", "fused"):
            answers = bench.ours(bench.model(suite, "--method", method), bench.suite(suite) / test, *options)
            figures[method] = answers.figures
            yield from rates(f"{suite} {test}, {method}", answers)
        for rate in ("classified", "localized"):
            lead = figures["fused"][rate] - max(figures["dense"][rate], figures["sparse"][rate])
            yield Figure(f"{suite} {test}: {rate}, fused less the better part", lead, ">= 0")


def training(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """the whole command on one core, over the views of the dataset"""
    run, views = bench.timed_training("scans", *method, one_core=True)
    report = bench.peer("line2d", bench.suite("scans") / "strong").run.output
    ours, theirs = 1000 * run.seconds / views, float(re.findall(r"([\d.]+) ms a view", report)[0])
    yield Figure(f"ms a view, of {views} views", ours)
    yield Figure("ms a view, line2d peer", theirs)
    yield Figure("time a view over line2d's", ours / theirs, "<= 0.5")


def memory(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """training on the scans at 4.5°, on all cores"""
    run, views = bench.timed_training("scans45", *method, one_core=False)
    yield Figure(f"peak MB for {views} views", run.peak_mb, "<= 1000")
    yield Figure("seconds", run.seconds)


def start_up(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """whole commands, after their first run: the median of five"""
    picture = min((bench.suite("scans") / "strong").glob("*.jpg"))
    yield Figure("--help: seconds", _seconds("--help"), "<= 0.2")
    yield Figure(
        "recognize one picture: seconds", _seconds("recognize", bench.model("scans", *method), picture), "<= 1.2"
    )


def scaling(bench: Bench, method: tuple[str, ...]) -> Iterator[Figure]:
    """10 and 100 of the simulator's objects, on the same pictures of the first 10"""
    folder = bench.work / "simulated"
    with ProcessPoolExecutor(1) as pool:  # elsewhere, since a child's peak memory starts from its parent's
        pool.submit(_render, bench.dataset("10"), bench.dataset("100"), folder).result()
    for test, *options in (("strong", *RIG), ("wild",)):
        few, many = (bench.ours(bench.model(count, *method), folder / test, *options) for count in ("10", "100"))
        title = " ".join((test, *options[:2]))
        yield from rates(f"{title}, 10 objects", few)
        yield from rates(f"{title}, 100 objects", many)
        yield Figure(f"{title}: time for 100 over time for 10", few.speed_over(many), "<= 4")
    yield Figure("100 objects: peak MB", many.run.peak_mb, "<= 1000")
    picture = min((folder / "wild").glob("*.png"))
    yield Figure(
        "100 objects: recognize one picture, seconds", _seconds("recognize", bench.model("100", *method), picture)
    )


def live(bench: Bench, _: tuple[str, ...]) -> Iterator[Figure]:
    """benchmarks/live.py on all cores, beside the upright LINE-2D peer on the desk"""
    ours = json.loads(python(Path(__file__).with_name("live.py"), bench.work / "live", "--json").output)
    theirs = bench.peer("line2d", bench.suite("desk") / "real").figures["median_ms"]
    targets = {"right_frames_percent": ">= 98", "camera_p99_lag_ms": "<= 100", "appears_within_s": "<= 0.5"}
    yield from (Figure(name.replace("_", " "), value, targets.get(name, "")) for name, value in ours.items())
    yield Figure("desk real, line2d peer: median ms", theirs)
    yield Figure("median frame: speed over line2d", theirs / ours["median_ms"], ">= 4")


def _seconds(*arguments: object) -> float:
    return statistics.median([python(*VIEWSPHERE, *arguments).seconds for _ in range(6)][1:])


def _render(few: Path, many: Path, tests: Path) -> None:
    from acquisition.store import Dataset
    from viewsphere.simulated_suite import render_tests, render_views, simulated_objects

    objects = simulated_objects(100)
    for path, count in ((few, 10), (many, 100)):
        with Dataset.create(path) as dataset:
            render_views(dataset, objects[:count], SCALING_STEP)
    render_tests(tests, objects[:10], SCALING_PICTURES, ("strong", "wild"))


ROWS: dict[str, Callable[[Bench, tuple[str, ...]], Iterator[Figure]]] = {
    row.__name__.replace("_", "-"): row
    for row in (rig, coil, few_views, sparse, wild, open_set, desk, fusion, training, memory, start_up, scaling, live)
}


def _despite_failure(row: Iterator[Figure]) -> Iterator[Figure]:
    """A command that fails ends its own row alone, since the others take long."""
    try:
        yield from row
    except subprocess.CalledProcessError:
        yield Figure("commands that failed", 1, "<= 0")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("referee", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--suites", type=Path, help="where the suites are, or are to be built (default: WORK/suites)")
    parser.add_argument("--method", default="fused", help="for the rows that do not name one")
    parser.add_argument("--limit", type=int, metavar="N", help="only N pictures of each test")
    parser.add_argument("--peer-limit", type=int, metavar="N", help="the same for the peers alone")
    options = parser.parse_args()
    suites = options.suites or options.work / "suites"
    bench = Bench(options.referee, options.work, suites, options.limit, options.peer_limit)
    bench.work.mkdir(parents=True, exist_ok=True)
    figures: dict[str, list[Figure]] = {}
    for name in options.rows:
        print(f"{name}: {ROWS[name].__doc__}", flush=True)
        figures[name] = []
        for figure in _despite_failure(ROWS[name](bench, ("--method", options.method))):
            figures[name].append(figure)
            print(figure, flush=True)
        listed = {row: [asdict(figure) for figure in figures[row]] for row in figures}
        (bench.work / "figures.json").write_text(json.dumps(listed, indent=1))
    missed = [f"{row}, {figure.name}" for row in figures for figure in figures[row] if figure.missed]
    print(f"{len(missed)} targets missed", *missed, sep="\n  ")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
