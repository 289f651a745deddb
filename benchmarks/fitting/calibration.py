"""What a score of one half is to mean, set on objects that the stages were not fitted to."""

import numpy as np

from benchmarks.fitting.corpus import Group, desks
from benchmarks.fitting.stages import labels, recogniser_for
from recognition.detection import Search
from recognition.kernels.records import HYPOTHESIS
from recognition.modelling.grey import is_grey
from recognition.networks.perceptron import network
from recognition.reporting import survivors
from recognition.scoring.cues import GREY_CUE
from recognition.scoring.scene_priors import COMPANY_ODDS

FALSE_ALARMS = 0.005  # of pictures full of strangers and look-alikes
DESK_PRECISION = 0.9  # on desks as full of them
REACH = 4.0  # log odds either way
DESKS = 24  # for each group


def calibrate(groups: list[Group]) -> None:
    """Shift the last stage, so that even odds give FALSE_ALARMS on objects that the stages were not fitted to."""
    highest: tuple[list[float], list[float]] = [], []  # in colour and in grey
    for group in groups:
        recogniser = recogniser_for(group)
        for _, image, truths in group.scenes:
            if len(truths) == 1:
                found = recogniser.find(recogniser.prepare(image, Search()))
                found = np.array(survivors(recogniser.library, found, -10, keep_best=True), HYPOTHESIS)
                wrong = ~labels(recogniser.library, found, truths, 2).any(axis=1)
                highest[is_grey(image)].append(found["presence"][wrong].max(initial=-30))
    (colour, grey), last = (np.quantile(each, 1 - FALSE_ALARMS) for each in highest), network("stage2")
    print(f"The last stage's odds fall by {colour:.2f} in colour and by {grey:.2f} in grey.")
    last.bias[-2] -= colour
    last.first[GREY_CUE, -2] -= grey - colour
    last.save("stage2")


def measure_company(groups: list[Group]) -> None:
    """Print the COMPANY_ODDS that gives DESK_PRECISION."""
    rows = []
    for group in groups:
        recogniser = recogniser_for(group)
        for image, truths in desks(group.number, 0 if is_grey(group.scenes[0][1]) else DESKS):
            found = recogniser.find(recogniser.prepare(image, Search()))
            found = np.array(survivors(recogniser.library, found, -REACH), HYPOTHESIS)
            vouched = found["presence"] > found["evidence"][:, 1] + 1  # more than being upright brings
            rows.append([found["presence"], vouched, labels(recogniser.library, found, truths, 2)[:, 1] != 0])
    odds, vouched, right = np.hstack(rows)
    changes = np.arange(-REACH, REACH, 0.1)
    precisions = np.array([right[odds + change * vouched >= 0].mean() for change in changes])
    best = abs(precisions - DESK_PRECISION).argmin()
    print(f"COMPANY_ODDS of {COMPANY_ODDS + changes[best]:.1f} gives a precision of {precisions[best]:.1%}.")
