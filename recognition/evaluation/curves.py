"""Rates against the view step, for several configurations and tests: as a table and as curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from recognition.evaluation.tables import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RATES = ("classified", "localized")
LINE_STYLES = {"fused": "-", "dense": "--", "sparse": ":"}
MARKERS = "osD^v"


@dataclass(frozen=True)
class Measurement:
    """One configuration, trained at one view step, on one test."""

    method: str
    config: str
    step: float
    test: str
    views: int  # trained on
    images: int
    classified: float  # percent
    localized: float
    median_degrees: float | None
    median_ms: float

    @property
    def name(self) -> str:
        return f"{self.method}:{self.config}"


def table(measurements: Sequence[Measurement]) -> Table:
    """Laid out like the published table: each cell holds the tests' figures side by side."""
    rows = []
    for name in _distinct(measurements, lambda each: each.name):
        for step in sorted({each.step for each in measurements if each.name == name}):
            row = [each for each in measurements if (each.name, each.step) == (name, step)]
            cells = (" / ".join(f"{getattr(each, figure):5.1f}" for each in row) for figure in (*RATES, "median_ms"))
            rows.append((name, f"{step:g}°", str(row[0].views), *cells))
    tests = " / ".join(_distinct(measurements, lambda each: each.test))
    return Table(("configuration", "step", "views", f"classified % ({tests})", "localized %", "median ms"), rows)


def curves(measurements: Sequence[Measurement]) -> "Figure":
    from matplotlib.figure import Figure

    tests, names = _distinct(measurements, lambda each: each.test), _distinct(measurements, lambda each: each.name)
    figure = Figure((3.6 * len(tests) + 2.8, 6.5), layout="constrained")
    grid = figure.subplots(len(RATES), len(tests), sharex=True, sharey=True, squeeze=False)
    for rate, row in zip(RATES, grid, strict=True):
        for test, axes in zip(tests, row, strict=True):
            for number, name in enumerate(names):
                line = [each for each in measurements if (each.name, each.test) == (name, test)]
                steps, percents = zip(*sorted((each.step, getattr(each, rate)) for each in line), strict=True)
                style = MARKERS[number // 10 % len(MARKERS)] + LINE_STYLES[line[0].method]
                axes.plot(steps, percents, style, color=f"C{number}", label=name, markersize=4)
            axes.set(xticks=sorted({each.step for each in measurements}), ylim=(0, 102))
            axes.grid(alpha=0.3)
        row[0].set_ylabel(f"{rate} (%)")
    for test, top, bottom in zip(tests, grid[0], grid[-1], strict=True):
        top.set_title(test, parse_math=False)
        bottom.set_xlabel("view step (°)")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def _distinct(measurements: Sequence[Measurement], key: Callable[[Measurement], str]) -> list[str]:
    return list(dict.fromkeys(map(key, measurements)))
