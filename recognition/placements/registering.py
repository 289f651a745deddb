"""How one placement lies to another. A model of the old one recognises the new views, and outlines make that exact."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.detection import Search
from recognition.errors import NoPoses
from recognition.fused import FusedRecogniser
from recognition.methods import find_method
from recognition.modelling.library import labelling_of
from recognition.modelling.silhouettes import Silhouette, bounding_sphere, disagreements, tangency_errors
from recognition.modelling.views import ObjectViews, farthest_first
from viewsphere_core.framing import CameraPose
from viewsphere_core.geometry import (
    PERIODS,
    Floats,
    from_rotation_vectors,
    nearest_equivalent,
    nearest_rotation,
    rotation,
    separation,
)

QUERIES, OUTLINES = 60, 32
SAME_TURN = 12.0  # degrees
FAMILIAR = 15.0  # degrees from an old view, within which a new one must be recognised
FEWEST_VOTES = 3
AGREEING = 0.5  # the share of the outlines that must agree with a reading
CONVINCING = 1.35  # that share, plus the share of the familiar views that vote for it
READINGS = 4
OUTVOTED = 1 / 3  # of the best reading's share of the votes; a rival with more must be ruled out by its looks
CLEAR_LEAD = 2.5  # standard errors of the mean lead in log odds, over the familiar views
VOTE_ERROR = np.radians(2.5)
OTHER_SIZE = 1.12  # the ratio of two known sizes, from which they are of two objects


class Similarity(NamedTuple):
    """The new placement's point X is the old one's `scale * turn @ X + shift`."""

    turn: Floats
    shift: Floats
    scale: float


class _Reading(NamedTuple):
    move: Similarity
    backers: NDArray[np.bool_]  # for each view that was shown to the old model
    familiar: NDArray[np.bool_]
    agreeing: float


class _Shown:
    """Some new views, as a model of the old placement recognises them."""

    def __init__(self, old: ObjectViews, new: ObjectViews) -> None:
        method = find_method("fused")
        arrays = method.train_object(old, method.config).arrays
        self._recogniser, self._labelling = FusedRecogniser({old.name: arrays}, method.config), labelling_of(arrays)
        turns = rotation([view.azimuth for view in new.views], [view.elevation for view in new.views])
        chosen = farthest_first(turns[:, 2], min(QUERIES, len(new.poses())))
        self.turns, self._images = turns[chosen], [new.image(new.views[index]) for index in chosen]
        side = len(self._images[0])
        self._search = Search(max_objects=1, sizes=(0.3 * side, side))
        self._found = [self._recogniser.detect(image, self._search) for image in self._images]
        self.votes = np.array(  # for the turn between the placements
            [
                self._labelling.pose(found[0]).rotation.T @ turn if found else np.full((3, 3), np.nan)
                for found, turn in zip(self._found, self.turns, strict=True)
            ]
        )

    def prefers(self, one: _Reading, other: _Reading) -> bool:
        """Whether the familiar views look clearly more as one reading has them. Most may hide the telling mark."""
        views = np.flatnonzero(one.familiar & other.familiar & np.isfinite(self.votes[:, 0, 0])).tolist()
        leads = np.array([self._odds(view, one.move.turn) - self._odds(view, other.move.turn) for view in views])
        return len(leads) > FEWEST_VOTES and bool(leads.mean() > CLEAR_LEAD * leads.std(ddof=1) / np.sqrt(len(leads)))

    def _odds(self, view: int, turn: Floats) -> float:
        found = self._found[view][0]
        pose = replace(self._labelling.pose(found), rotation=self.turns[view] @ turn.T)
        start = replace(found, **self._labelling.labels(pose))
        (followed,) = self._recogniser.follow(self._images[view], [start], self._search)
        score = np.clip(followed.score if followed else 0, 0.01, 1 - 1e-9)
        return float(np.log(score / (1 - score)))


def register(old: ObjectViews, new: ObjectViews, symmetry: str) -> Similarity:
    """For views with masks and poses of their own. An error gives advice unless there is just one answer."""
    shown = _Shown(old, new)
    turns, votes = shown.turns, shown.votes
    known = rotation([view.azimuth for view in old.views], [view.elevation for view in old.views])[:, 2]
    outlines, period = (_silhouettes(old), _silhouettes(new)), np.array(PERIODS[symmetry])

    def beside(turn: Floats) -> Floats:
        """The votes, each as its equivalent that is nearest to this turn."""
        return nearest_equivalent(votes.swapaxes(1, 2), period, turn.T).swapaxes(1, 2)

    readings: list[_Reading] = []
    free = np.isfinite(votes).all(axis=(1, 2))
    while free.sum() >= 2 and len(readings) < READINGS:
        seed = max(votes[free], key=lambda vote: np.count_nonzero(free & (separation(beside(vote), vote) < SAME_TURN)))
        backers = free & (separation(beside(seed), seed) < SAME_TURN)
        move, agreeing = _refined(*outlines, nearest_rotation(beside(seed)[backers].sum(axis=0)))
        agree = separation(beside(move.turn), move.turn) < SAME_TURN
        familiar = (turns[:, 2] @ move.turn.T @ known.T).max(axis=1) > np.cos(np.radians(FAMILIAR))
        familiar |= agree & (familiar.sum() < FEWEST_VOTES)
        free &= ~backers & ~agree
        if not any(separation(move.turn, each.move.turn) < SAME_TURN for each in readings):
            readings.append(_Reading(move, agree, familiar, agreeing))
    move = _only_answer(readings, shown, old.name)
    if old.calibration and new.calibration and abs(np.log(move.scale)) > np.log(OTHER_SIZE):
        raise NoPoses(
            f"These views show a thing {1 / move.scale:.2f} times the size of {old.name!r}. If it is the same, check "
            "the lengths or calibrations that were given; if not, give it another name."
        )
    return move


def _only_answer(readings: list[_Reading], shown: _Shown, name: str) -> Similarity:
    # A view that is taken for a near twin of its side, which the outlines rule out, says nothing against the rest.
    misled = np.any([each.backers for each in readings if each.agreeing < AGREEING], axis=0)
    fitting = [each for each in readings if each.agreeing >= AGREEING and each.backers.sum() >= 2]
    shares = np.array(
        [(each.backers & each.familiar).sum() / max((each.familiar & ~misled).sum(), 1) for each in fitting]
    )
    agreeing = np.array([each.agreeing for each in fitting])
    best = int(np.argmax(shares + agreeing)) if fitting else None
    if best is not None and not all(
        index == best
        or agreeing[index] < agreeing[best] - 0.2
        # Over a round object the votes scatter, so that none has half, though the outlines allow them all.
        or shares[index] <= (shares[best] >= 0.5) * OUTVOTED * shares[best]
        or shown.prefers(fitting[best], rival)
        for index, rival in enumerate(fitting)
    ):
        raise NoPoses(
            f"These views fit {name!r} in more than one way, as it looks alike from several sides. Declare its "
            "symmetry with `viewsphere dataset symmetry`, or put a mark on it that both placements show."
        )
    if best is None or shares[best] < CONVINCING - agreeing[best] or fitting[best].backers.sum() < FEWEST_VOTES:
        raise NoPoses(
            f"These views do not show {name!r} from a side that it is known from: it is another object, or they "
            "have too little in common. Lay it on its side before you turn it upside down, and photograph each "
            "placement from low down and from above. Another object needs another name."
        )
    return fitting[best].move


def _silhouettes(views: ObjectViews) -> list[Silhouette]:
    poses = [view.pose for view in views.views if view.pose]
    chosen = farthest_first(np.array([pose.centre / pose.distance for pose in poses]), OUTLINES)
    masks = ((poses[index], views.source.read_mask(views.views[index])) for index in chosen)
    return [Silhouette(pose, mask) for pose, mask in masks if mask is not None and mask.any()]


def _refined(old: Sequence[Silhouette], new: Sequence[Silhouette], voted: Floats) -> tuple[Similarity, float]:
    """Gauss-Newton on the epipolar tangencies between the placements, and the share of them that agree in the end.

    The vote holds what outlines leave free, such as a tin's turn about its axis.
    """
    (middle, radius), (own_middle, own_radius) = bounding_sphere(old), bounding_sphere(new)

    def move(values: Floats) -> Similarity:
        turn, scale = from_rotation_vectors(values[:3]) @ voted, radius / own_radius * np.exp(values[6])
        return Similarity(turn, middle + radius * values[3:6] - scale * turn @ own_middle, float(scale))

    def errors(values: Floats) -> Floats:
        moved = move(values)
        return tangency_errors(old, [each.moved(*moved) for each in new], middle, radius).ravel()

    values, stiffness = np.zeros(7), np.diag([VOTE_ERROR**-2] * 3 + [4.0] * 4)
    for _ in range(10):
        here = errors(values)
        slopes = np.stack([(errors(values + step) - here) / 1e-4 for step in 1e-4 * np.eye(7)], axis=1)
        known = np.isfinite(slopes).all(axis=1)
        here, slopes = here[known], slopes[known]
        # Pairs share views, so they count as no more than the views do.
        weights = len(new) / max(len(here), 1) / (np.square(1.5 * np.median(abs(here)) + 2e-3) + here**2 / 4)
        normal = slopes.T @ (weights[:, None] * slopes) + stiffness
        values -= np.linalg.solve(normal, slopes.T @ (weights * here) + stiffness @ values)
    left = disagreements(old, [each.moved(*move(values)) for each in new], middle, radius)
    return move(values), np.count_nonzero(left < 1) / max(np.isfinite(left).sum(), 1)


def by_shared_pictures(old: Sequence[CameraPose], new: Sequence[CameraPose]) -> Similarity:
    """From two reconstructions' poses of the same pictures."""
    turn = nearest_rotation(np.sum([one.turn.T @ other.turn for one, other in zip(old, new, strict=True)], axis=0))
    there, here = np.array([pose.centre for pose in old]), np.array([pose.centre for pose in new]) @ turn.T
    scale = float(np.sqrt(there.var(axis=0).sum() / here.var(axis=0).sum()))
    return Similarity(turn, there.mean(axis=0) - scale * here.mean(axis=0), scale)
