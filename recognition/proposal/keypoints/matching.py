"""Matches between a query's keypoints and the views', and the Hough vote that groups them."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.features import UNIT, Keypoints
from recognition.proposal.keypoints.index import Neighbours
from recognition.proposal.keypoints.library import KeypointLibrary, as_complex

BINS = 10  # for each of x, y, scale and rotation
VOTES = 16
UNRELATED = 0.35 * UNIT**2  # unrelated keypoints come this near by chance, so no rival counts as farther
SIZE_SLACK = 1.35  # one keypoint tells size and roll only roughly
ROLL_SLACK = np.radians(30)
_STRIDES = BINS ** np.arange(1, 4)
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3))) @ _STRIDES


class Matches(NamedTuple):
    """Points are complex. A match predicts that its view's point p lies at `seen + similarity * (p - known)`."""

    views: NDArray
    known: NDArray
    seen: NDArray
    similarities: NDArray
    weights: NDArray  # how clearly it beat its rival

    def select(self, chosen: NDArray) -> "Matches":
        return Matches(*(column[chosen] for column in self))


class Limits(NamedTuple):
    """What a search allows."""

    sizes: NDArray  # (objects, 2): the smallest and largest extent in the query's pixels
    roll: float  # radians either way

    def allow(self, library: KeypointLibrary, views: NDArray, similarities: NDArray) -> NDArray[np.bool_]:
        smallest, largest = self.sizes[library.object_of_view[views]].T
        # From above, a roll is the same as a turn of the table.
        excess = (np.abs(np.angle(similarities)) - self.roll) * -library.rotations[views, 1, 2]
        size = np.abs(similarities)
        return (size > smallest / SIZE_SLACK) & (size < largest * SIZE_SLACK) & (excess < ROLL_SLACK)


def ratio_test(library: KeypointLibrary, query: Keypoints, neighbours: Neighbours, ratio: float) -> Matches:
    """The neighbours that lie within `ratio` times the distance of their rival.

    A rival is in the same view or on another object, because neighbouring views hold near copies of a keypoint.
    """
    rows, distances = neighbours.rows, neighbours.distances
    views = library.view_of_keypoint[rows]
    objects = library.object_of_view[views]
    same_view = (views[:, :, None] == views[:, None]) & ~np.eye(rows.shape[1], dtype=bool)
    rivals = np.where(objects == objects[:, :1], neighbours.other_object[:, None], distances[:, :1])
    rivals = np.minimum(rivals, np.where(same_view, distances[:, None], UNRELATED).min(axis=2))
    ratios = np.sqrt(distances / np.maximum(rivals, 1))
    keypoint, rank = np.nonzero(ratios <= ratio)
    known, seen = library.all.frames[rows[keypoint, rank]], query.frames[keypoint]
    similarities = seen[:, 2] / known[:, 2] * np.exp(np.complex128(1j) * (seen[:, 3] - known[:, 3]))
    weights = ratio - ratios[keypoint, rank] + 0.05
    return Matches(views[keypoint, rank], as_complex(known), as_complex(seen), similarities, weights)


def hough_bins(
    library: KeypointLibrary, matches: Matches, shape: tuple[int, ...], least_votes: int, *, weighted: bool
) -> Iterator[Matches]:
    """Each view's groups of matches that agree on x, y, scale and rotation, fullest first.

    A match votes into the 16 nearest bins, so most bins hold a part of a fuller one; those are left out.
    """
    middles = matches.seen + matches.similarities * (library.middles[matches.views] - matches.known)
    sizes = np.log2(np.abs(matches.similarities) / min(shape[:2]))
    turns = np.angle(matches.similarities) / (2 * np.pi) % 1
    places = BINS * np.column_stack([middles.real / shape[1], middles.imag / shape[0], (sizes + 4) / 5, turns])
    below = np.floor(places - 0.5).astype(np.int64)
    keys = (below[:, :3].clip(0, BINS - 2) @ _STRIDES + matches.views * np.int64(BINS**4))[:, None, None] + _CORNERS
    keys = (keys + ((below[:, 3, None, None] + [[0], [1]]) % BINS)).ravel()

    packed = np.sort(keys << 24 | np.arange(len(keys)))  # far quicker than argsort
    order, opens = packed & (2**24 - 1), np.diff(packed >> 24, prepend=-1) != 0
    starts = np.append(np.flatnonzero(opens), len(keys))
    bin_of_vote = np.empty_like(order)
    bin_of_vote[order] = opens.cumsum() - 1
    votes = np.diff(starts)
    fullness = np.bincount(bin_of_vote, np.repeat(matches.weights, VOTES)) if weighted else votes
    choices = bin_of_vote.reshape(-1, VOTES)
    kept = np.unique(choices[np.arange(len(choices)), fullness[choices].argmax(axis=1)])
    kept = kept[votes[kept] >= least_votes]
    for chosen in kept[np.argsort(-fullness[kept], kind="stable")]:
        yield matches.select(order[starts[chosen] : starts[chosen + 1]] // VOTES)
