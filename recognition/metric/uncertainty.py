"""How far a pose may be off, as a covariance."""

import numpy as np

from recognition.detection import EVEN_ODDS
from recognition.metric.alignment import SWELLING, UNKNOWNS, Evidence
from viewsphere_core.geometry import Floats

# The errors of a search's pose that the last alignment starts from: across the line of sight in the object's radii,
# along it in its distance, and in radians.
ACROSS, ALONG, TURN = 0.04, 0.02, 0.05
UNALIGNED = 4.0  # times those variances, for a pose that no picture improves on
INDEPENDENT_EDGES = 60  # neighbours err together, so more count for no more than so many
LEAST_SCATTER = 0.2
# A picture unlike the model, through a hidden part or a poor scan, errs in ways that its edges' scatter does not show.
UNLIKE_ALONG, UNLIKE_TURN = 0.02, 0.075
HALF_UNLIKE = 3.8  # the log odds of the cues at which half of that applies
MISTAKEN_ALONG, MISTAKEN_TURN = 0.25, 1.5  # the errors of a pose that is simply wrong; across, a radius


def _along_the_sight(place: Floats, across: float, along: float, turn: float) -> Floats:
    """From deviations in millimetres, in the distance of `place`, and in radians."""
    covariance = np.diag([across**2] * 3 + [turn**2] * 3)
    covariance[:3, :3] += np.outer(place, place) * along**2
    return covariance


def searched(place: Floats, radius: float) -> Floats:
    return _along_the_sight(place, ACROSS * radius, ALONG, TURN)


def unlike(place: Floats, cue_odds: float) -> Floats:
    return _along_the_sight(place, 0.0, UNLIKE_ALONG, UNLIKE_TURN) / (1 + np.exp(min(cue_odds - HALF_UNLIKE, 30))) ** 2


def mistaken(place: Floats, radius: float, score: float) -> Floats:
    """Under even odds, where only a user's word or a track keeps a detection, it may be another pose or thing."""
    return _along_the_sight(place, radius, MISTAKEN_ALONG, MISTAKEN_TURN) * max(1 - score / EVEN_ODDS, 0) ** 4


def aligned(start: Floats, evidence: Evidence) -> Floats:
    """The inverse of the normal equations, widened as the edges scatter and as less of the contour is found."""
    slopes, offsets, variances, likenesses, on_contour = evidence
    scatter = max(np.minimum(offsets**2 / variances, 25) @ likenesses / (likenesses.sum() + 1e-9), LEAST_SCATTER)
    found = (likenesses / (1 + offsets**2)) @ on_contour / (on_contour.sum() + 1e-9)
    trust = found**2 / (scatter * max(likenesses.sum() / INDEPENDENT_EDGES, 1))
    information = np.zeros((UNKNOWNS, UNKNOWNS))
    information[:6, :6], information[6, 6] = np.linalg.inv(start) * 0.1, 1 / (2 * scatter * SWELLING**2)
    information += trust * (slopes.T * (likenesses / (variances + (offsets / 3) ** 2))) @ slopes
    return np.linalg.inv(information)[:6, :6].astype(np.float64)
