"""What labels leave unsaid about a rig: which way its table turns, and how high a camera without an arm stands.

Answers are given in the user's own labels either way. The shape only needs the truth to predict the views between.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.modelling.hull import Hull, fit_projection
from recognition.modelling.keyviews import RADIUS, SIDE, KeyView
from viewsphere_core.geometry import Floats, rotation

TRIAL_VIEWS = 12
CLEARLY_BETTER = 0.98  # a plain, round object shows nothing either way, and then its labels stand
SAME_FIT = 0.001  # radii
UNLABELLED_TILTS = (0.0, 15.0, 30.0, 45.0)


class Mounting(NamedTuple):
    sense: float  # 1 if the azimuth grows counter-clockwise from above, else -1
    tilt: float  # degrees that the camera stands above its labelled elevation

    def rotations(self, keys: list[KeyView]) -> Floats:
        return rotation(
            [self.sense * key.view.azimuth for key in keys], [key.view.elevation + self.tilt for key in keys]
        )


def find_mounting(keys: list[KeyView], picture_centre: Floats) -> Mounting:
    """The mounting under which the lowest views best predict their neighbours' pictures."""
    labelled = Mounting(1.0, 0.0)
    if len(keys) < 6 or keys[0].view.pose:
        return labelled
    level = all(key.view.elevation == 0 for key in keys)
    directions, azimuths = labelled.rotations(keys)[:, 2], np.array([key.view.azimuth for key in keys])
    elevations = np.array([key.view.elevation for key in keys])
    aims = rotation(np.arange(TRIAL_VIEWS) * 360 / TRIAL_VIEWS, max(elevations.min(), min(elevations.max(), 20)))[:, 2]
    firsts = np.unique((aims @ directions.T).argmax(axis=1))
    turns = (azimuths - azimuths[firsts, None]) % 360
    seconds = (abs(turns - 20) + 3 * abs(elevations - elevations[firsts, None]) + 999 * (turns < 8)).argmin(axis=1)
    pairs = [keys[index] for index in firsts], [keys[index] for index in seconds]
    errors = {
        mounting: _prediction_error(*pairs, mounting, picture_centre)
        for mounting in (
            Mounting(sense, tilt) for sense in (1.0, -1.0) for tilt in (UNLABELLED_TILTS if level else (0.0,))
        )
    }
    best = min(errors, key=errors.__getitem__)
    if errors[best] >= CLEARLY_BETTER * errors[labelled]:
        return labelled
    outlines = [np.concatenate(key.outlines) for key in pairs[0]]
    # The pictures tell the tilt roughly; near that, the silhouettes tell it well.
    near = [best._replace(tilt=best.tilt + change) for change in ((0, -3, 3, -6, 6, -9, 9) if level else (0,))]
    fits = {each: fit_projection(outlines, each.rotations(pairs[0]), picture_centre) for each in near}
    # A pivot higher up the axis fits as well, from a lower tilt. The labels are of the picture's centre.
    good = [each for each in near if fits[each].misfit < min(fit.misfit for fit in fits.values()) + SAME_FIT]
    return min(good, key=lambda each: abs(fits[each].pivot[1] - picture_centre[1]))


def _prediction_error(
    firsts: list[KeyView], seconds: list[KeyView], mounting: Mounting, picture_centre: Floats
) -> float:
    rotations = mounting.rotations(firsts)
    projection = fit_projection([np.concatenate(key.outlines) for key in firsts], rotations, picture_centre)
    hull, error, middle = Hull([key.silhouette for key in firsts], rotations, projection), 0.0, (SIDE - 1) / 2
    for first, second, turn, next_turn in zip(firsts, seconds, rotations, mounting.rotations(seconds), strict=True):
        inside = 5 * np.argwhere(first.cutout.coverage[::5, ::5] > 0.5)[:, ::-1]
        pixels = (inside - middle) * first.radius / RADIUS + first.centre
        points = hull.lift(pixels, turn, np.zeros(len(pixels), bool)) @ turn @ next_turn.T
        seen = projection.pivot + projection.unit * points[:, :2] / (1 + projection.inverse_depth * points[:, 2:])
        there = (seen - second.centre) * RADIUS / second.radius + middle
        error += float(np.minimum(abs(_colours(first, inside) - _colours(second, there)), 40).sum())
    return error


def _colours(key: KeyView, places: NDArray) -> NDArray[np.float32]:
    columns, rows = np.clip(places.round().astype(int), 0, SIDE - 1).T
    return cv2.blur(key.cutout.image, (5, 5))[rows, columns].astype(np.float32)
