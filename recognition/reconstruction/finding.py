"""Placing photographs: several readings of the matches are reconstructed in turn, until the outlines bear one out."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from acquisition.store import Progress, parallel_map
from recognition.outlines.finding import outline_in_box
from recognition.reconstruction.checking import Verdict
from recognition.reconstruction.features import Features, find_features
from recognition.reconstruction.mapping import Lens, Scene, reconstruct
from recognition.reconstruction.matching import Matches, Pair, backdrop_share, in_sequence, lingering, match_pictures
from viewsphere_core.frame import Image, Mask

FOCAL_GUESSES = (1.0, 4.0)  # a phone's or a webcam's, and a long lens's
ENOUGH = 0.9  # of the outlined pictures
LINGERING = 25  # keypoints, from which a backdrop is taken to stand still
TELLING = 0.1  # the share of matches, from which the backdrop makes a difference
ALIKE = 0.6  # of the matches that a picture usually has with its best partner
STRONGEST = 3


def place_pictures(
    pictures: Sequence[Image], masks: Sequence[Mask | None], focals: Sequence[float | None], progress: Progress
) -> Verdict:
    """The best reconstruction. `focals` are as in `Lens`, and the pictures in the order of their taking, if known."""
    lenses = [Lens((each.shape[1], each.shape[0]), focal) for each, focal in zip(pictures, focals, strict=True)]
    features, best = [], Verdict(Scene({}, {}, {}), masks)
    for found in parallel_map(lambda each: find_features(*each), zip(pictures, masks, strict=True), chunk=1):
        features.append(found)
        progress(len(features) // 3, len(pictures))
    for chosen, matches in _moving_with_the_object(features, max(lenses[0].size)):
        for verdict in _readings(lenses, chosen, matches, masks):
            best = max(best, verdict, key=lambda each: (each.worth, len(each.scene.poses)))
            progress((len(pictures) + 2 * len(best.sound)) // 3, len(pictures))
            # Where the backdrop holds the poses, what disagrees is mostly the outline.
            placed = len(best.scene.poses if best.sound and best.scene.wide else best.sound)
            if best.sound and placed >= ENOUGH * sum(mask is not None for mask in masks):
                return best
    return best


def outlined_again(pictures: Sequence[Image], verdict: Verdict) -> Verdict:
    """A picture that the backdrop has placed gets a second outline, from where the others put the object."""
    if not (verdict.sound and verdict.scene.wide):
        return verdict
    boxes, masks = verdict.expected_boxes(), list(verdict.masks)
    found = parallel_map(lambda index: outline_in_box(pictures[index], boxes[index]), boxes, chunk=1)
    for index, mask in zip(boxes, found, strict=True):
        if mask is not None and mask.any():
            masks[index] = mask
    return max(verdict, Verdict(verdict.scene, masks), key=lambda each: len(each.sound))


def _moving_with_the_object(
    features: list[Features], side: int
) -> Iterator[tuple[list[Features], dict[Pair, Matches]]]:
    """If the camera goes round, the backdrop helps. If the object turns, only its turntable may."""
    own, (still, usual) = [each.only(each.on_object) for each in features], lingering(features, side)
    if usual < LINGERING:
        if np.median([np.count_nonzero(~each.on_object) for each in features]) > LINGERING:
            matches = match_pictures(features)
            if backdrop_share(features, matches) > TELLING:
                yield features, matches
        yield own, match_pictures(own)
    else:
        yield own, match_pictures(own)
        turning = [each.only(~stays) for each, stays in zip(features, still, strict=True)]
        if backdrop_share(turning, matches := match_pictures(turning)) > TELLING:
            yield turning, matches


def _readings(
    lenses: list[Lens], features: list[Features], matches: dict[Pair, Matches], masks: Sequence[Mask | None]
) -> Iterator[Verdict]:
    """One that holds up in part is made again, from all the pairs that it allows, which closes loops."""
    most = [
        max((len(rows) for pair, rows in matches.items() if index in pair), default=0) for index in range(len(masks))
    ]
    alike = {pair: rows for pair, rows in matches.items() if len(rows) >= ALIKE * np.median(most)}

    @cache
    def read(pairs: frozenset[Pair], guess: float) -> Verdict:
        return Verdict(
            reconstruct(lenses, features, {pair: matches[pair] for pair in sorted(pairs)}, guess, alike), masks
        )

    guesses = FOCAL_GUESSES[: 1 if all(lens.focal for lens in lenses) else None]
    for pairs in _likely_pairs(matches, len(features)):
        for guess in guesses:
            first = read(frozenset(pairs), guess)
            second = read(frozenset(filter(first.allows, matches)), guess) if first.agreeing else first
            yield (better := max(second, first, key=lambda each: each.worth))
            if len(better.sound) > 0.75 * len(features):
                guesses = (guess,)
                break


def _likely_pairs(matches: dict[Pair, Matches], count: int) -> Iterator[set[Pair]]:
    """Only the order of taking tells an object's back from a front that looks the same, so that comes first."""
    if np.mean([(index, index + 1) in matches for index in range(count - 1)]) > 0.8:
        yield in_sequence(count) & matches.keys()
    ranked = sorted(matches, key=lambda pair: -len(matches[pair]))
    yield set(ranked)
    yield {pair for index in range(count) for pair in [each for each in ranked if index in each][:STRONGEST]}
