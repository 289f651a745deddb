"""The programs that benchmarks/referee.py compares, each run as a process of its own. Linux only."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

VIEWSPHERE = ("-m", "viewsphere")
SUITES = {
    "scans": ("scans", "--step", "9"),
    "scans45": ("scans", "--step", "4.5"),
    "coil": ("coil",),
    "desk": ("desk",),
}


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Answers:
    figures: dict[str, float]  # by the referee's score.py
    ms: dict[str, float]  # by picture
    run: Run

    def speed_over(self, other: "Answers") -> float:
        """The ratio of median times, on the pictures that both answered."""
        shared = self.ms.keys() & other.ms.keys()
        return statistics.median(other.ms[name] for name in shared) / statistics.median(
            self.ms[name] for name in shared
        )


def python(*arguments: object, one_core: bool = False) -> Run:
    command = [sys.executable, *map(str, arguments)]
    print("+", *command[1:], file=sys.stderr, flush=True)
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] if one_core else []
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(pinned + command, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Run(output.read().decode(), seconds, usage.ru_maxrss / 1024)


class Bench:
    """Suites and datasets are kept between runs. Models and answers are made anew, once each."""

    def __init__(self, referee: Path, work: Path, suites: Path, limit: int | None, peer_limit: int | None) -> None:
        self.referee, self.work, self._suites = referee.resolve(), work.resolve(), suites.resolve()
        self.limit, self._peer_limit = limit, min(filter(None, (limit, peer_limit)), default=None)
        self._made: dict[Path, Run] = {}
        self._answers: dict[object, Answers] = {}
        self._datasets: set[str] = set()
        for scratch in ("models", "peers", "tests"):
            shutil.rmtree(self.work / f"run-{scratch}", ignore_errors=True)

    def suite(self, name: str) -> Path:
        folder = self._suites / name
        if not any(folder.glob("*/truth.json")):
            kind, *options = SUITES[name]
            python("-B", self.referee / "build.py", kind, folder, *options)
        return folder

    def dataset(self, name: str) -> Path:
        folder = self.work / "datasets" / name
        if name in SUITES and name not in self._datasets:
            python(*VIEWSPHERE, "import", self.suite(name) / "train", folder)
            self._datasets.add(name)
        return folder

    def model(self, dataset: str, *options: str) -> Path:
        path = self.work / "run-models" / "".join((dataset, *options))
        if path not in self._made:
            self._made[path] = python(*VIEWSPHERE, "train", self.dataset(dataset), path, *options)
        return path

    def timed_training(self, dataset: str, *options: str, one_core: bool) -> tuple[Run, int]:
        """A training from nothing, with compiled kernels, and the number of its views."""
        self.model("coil", *options)
        path = self.work / "run-models" / "timed"
        shutil.rmtree(path, ignore_errors=True)
        run = python(*VIEWSPHERE, "train", self.dataset(dataset), path, *options, one_core=one_core)
        return run, int(re.findall(r"(\d+) views", run.output)[-1])

    def ours(self, model: Path, test: Path, *options: str) -> Answers:
        if (key := (model, test, options)) not in self._answers:
            folder = self._sample(test, self.limit, self.work / "run-tests" / test.parent.name)
            run = python(*VIEWSPHERE, "recognize", model, folder, "--json", "--threads", 1, *options, one_core=True)
            results = folder.with_suffix(".jsonl")
            results.write_text(run.output)
            self._answers[key] = self._scored(folder, results, run)
        return self._answers[key]

    def peer(self, peer: str, test: Path, *options: str) -> Answers:
        if (key := (peer, test, options)) not in self._answers:
            suite = self.work / "run-peers" / test.parent.name  # the peers write into the suite, so they get a copy
            folder = self._sample(test, self._peer_limit, suite, within=self.limit)
            if not (suite / "train").exists():
                (suite / "train").symlink_to(test.parent / "train")
            run = python("-B", self.referee / "peers.py", peer, suite, test.name, *options, one_core=True)
            self._answers[key] = self._scored(folder, suite / f"{peer}.{test.name}.jsonl", run)
        return self._answers[key]

    def _scored(self, folder: Path, results: Path, run: Run) -> Answers:
        figures = json.loads(python("-B", self.referee / "score.py", folder, results).output)
        rows = map(json.loads, results.read_text().splitlines())
        return Answers(figures, {Path(row["image"]).name: row["ms"] for row in rows}, run)

    def _sample(self, test: Path, limit: int | None, parent: Path, within: int | None = None) -> Path:
        """A test folder of links to `limit` pictures from all over the test, so that rates on it are fair too."""
        folder = parent / test.name
        if not folder.exists():
            truth = json.loads((test / "truth.json").read_text())
            names = _spread(_spread(list(truth), within), limit)
            folder.mkdir(parents=True)
            for name in names:
                (folder / name).symlink_to(test / name)
            (folder / "truth.json").write_text(json.dumps({name: truth[name] for name in names}))
        return folder


def _spread(names: Sequence[str], limit: int | None) -> list[str]:
    count = min(limit or len(names), len(names))
    return [names[index * len(names) // count] for index in range(count)]
