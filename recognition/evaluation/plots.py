"""The plots of an evaluation. They use no pyplot, so they need no screen and are safe on any thread."""

import io
import warnings

import numpy as np
from matplotlib.figure import Figure

from recognition.evaluation.scoring import POSE_TOLERANCE
from recognition.evaluation.summary import Evaluation
from recognition.evaluation.tables import NOTHING, SAMPLE_TITLES

GOOD, BAD = "#2a6fb0", "#d1452b"
MOST_LABELS = 40  # more names than this cannot be read along an axis
MOST_COUNTS = 20
LONGEST_LABEL = 24


def as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables beside the plot spell such a name out
        figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()


def confusion_matrix(evaluation: Evaluation) -> Figure:
    labels, counts = evaluation.confusion_matrix()
    matrix = np.array(counts)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    figure = Figure((7, 6.4), layout="constrained")
    axes = figure.subplots()
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)  # the root lets rare mistakes show
    axes.set(title="Confusion matrix", xlabel="taken for", ylabel="truth")
    if len(labels) <= MOST_LABELS:
        names = [(label or NOTHING)[:LONGEST_LABEL] for label in labels]
        axes.set_xticks(range(len(names)), names, rotation=50, ha="right", rotation_mode="anchor", parse_math=False)
        axes.set_yticks(range(len(names)), names, parse_math=False)
    if len(labels) <= MOST_COUNTS:
        for row, column in np.argwhere(matrix):
            ink = "white" if shares[row, column] > 0.4 else "black"
            axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=ink, fontsize=9)
    return figure


def distributions(evaluation: Evaluation) -> Figure:
    """The share of objects, or of pictures, below each error and each time."""
    figure = Figure((11, 3.2), layout="constrained")
    samples = {kind: values for kind, values in evaluation.samples.items() if values and not kind.startswith("stated")}
    for column, (kind, values) in enumerate(samples.items(), 1):
        axes = figure.add_subplot(1, len(samples), column)
        axes.step([0, *sorted(values)], np.linspace(0, 100, len(values) + 1), where="post", color=GOOD)
        if kind == "degrees":
            axes.axvline(POSE_TOLERANCE, color=BAD, linestyle=":")
            axes.set_xlim(0, 2 * POSE_TOLERANCE)
        axes.set(xlabel=SAMPLE_TITLES[kind], ylabel="% below", ylim=(0, 101))
        axes.set_xlim(left=0)
        axes.grid(alpha=0.3)
    return figure


def view_sphere(evaluation: Evaluation) -> Figure:
    """Where on the view sphere the failures lie: a cluster asks for more training views there."""
    figure = Figure((11, 3.2), layout="constrained")
    axes = figure.subplots()
    kinds = {
        (True, True): ("localized", GOOD, "."),
        (True, False): ("named rightly, wrong pose", "#e09a1b", "o"),
        (False, False): ("missed or misnamed", BAD, "x"),
    }
    for state, (label, colour, marker) in kinds.items():
        truths = [verdict.truth for verdict in evaluation.verdicts if (verdict.classified, verdict.localized) == state]
        azimuths, elevations = [truth.azimuth % 360 for truth in truths], [truth.elevation for truth in truths]
        axes.plot(azimuths, elevations, marker, color=colour, label=label, markersize=4, clip_on=False)
    axes.set(xlabel="true azimuth (°)", ylabel="true elevation (°)", xlim=(0, 360), xticks=range(0, 361, 45))
    figure.legend(loc="outside upper center", ncols=len(kinds), frameon=False)
    return figure
