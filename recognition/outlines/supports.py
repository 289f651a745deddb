"""Telling what an object stands on, a turntable or a sheet, from the object."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.modelling.masks import SQUARE
from recognition.outlines.segmenter import GRID
from recognition.outlines.sighting import Cells, Sighting, box_round
from viewsphere_core.frame import Image

FLAT = 0.72  # a disc's height over its width up to an elevation of 45°; fruit and bowls are rounder from every side
ROUND = 1.15
ONE_COLOUR = 0.75  # the share of a bare sheet that is of one colour; the rest is in shadow


def disc_flatness(cells: Cells, aspect: float = 1.0) -> float:
    """The height over the width of the level disc that is a region's widest and lowest part; infinite if none is.

    A cell is `aspect` times as high as wide.
    """
    left, top, width, height = cv2.boundingRect(cells.view(np.uint8))
    if width < 0.45 * min(cells.shape[1], aspect * cells.shape[0]):
        return np.inf
    rows = cells[top : top + height, left : left + width]
    gaps = np.where(rows.any(axis=1), [rows.argmax(axis=1), rows[:, ::-1].argmax(axis=1)], width / 2) / width
    widest = np.flatnonzero(gaps.sum(axis=0) <= 0.04 + 1 / width)
    if not len(widest):
        return np.inf
    middle = (widest[0] + widest[-1]) // 2
    half = height - middle
    flatness = 2 * half * aspect / width
    if flatness < 0.15:  # edge on, it is a slab under something narrower
        return flatness if height > 4 * half and gaps[:, : middle - half].sum(axis=0).min() > 0.1 else np.inf
    # The near half, and as much of the far half as a thing on it leaves in sight.
    steps = np.arange(-(half // 2), half)
    ellipse = (1 - np.sqrt(1 - ((steps + 0.5) / half) ** 2)) / 2
    if middle < 0.7 * half or np.ptp(widest) > 0.65 * half + 0.05 * width / aspect:  # a crescent, or a tin's walls
        return np.inf
    return flatness if abs(gaps[:, middle + steps] - ellipse).mean() < 0.02 else np.inf


def discs(sighting: Sighting, regions: Sequence[Cells], roundest: float) -> list[Cells]:
    """Those that are turntables, bare or laden; not a lid or a cup's mouth, which has more below it."""

    def is_top_of(disc: Cells, thing: Cells) -> bool:
        lower = thing[np.flatnonzero(disc.any(axis=1))[-1] + 2 :]
        return thing[disc].mean() > 0.9 and lower.sum() > 0.1 * disc.sum()

    found = [region for region in regions if disc_flatness(region, sighting.aspect) < roundest]
    return [disc for disc in found if not any(is_top_of(disc, thing) for thing in regions)]


def sheets(sighting: Sighting, regions: Sequence[Cells], things: Sequence[Cells]) -> list[Cells]:
    """Those that are a sheet, a board or a mat under one of the `things`."""
    return [
        region
        for region in regions
        if any(_surrounds(region & ~thing, thing) and _is_sheet(sighting, region & ~thing, thing) for thing in things)
    ]


def bare(supports: Sequence[Cells], things: Sequence[Cells]) -> Cells:
    """The cells of the supports that nothing stands on."""
    found = np.zeros((GRID, GRID), bool)
    for support in supports:
        standing = [thing for thing in things if _surrounds(support & ~thing, thing)]
        found |= support & ~np.any(standing, axis=0)
    return found


def odd_part(sighting: Sighting, region: Cells) -> NDArray | None:
    """The box round the largest patch within a region that is not of its usual colour, as a thing on a sheet is."""
    odd = ~_usual(sighting.small, region, 30) & (cv2.erode(convex(region).view(np.uint8), SQUARE, iterations=2) > 0)
    count, labels, parts, _ = cv2.connectedComponentsWithStats(odd.view(np.uint8))
    return box_round(labels == 1 + parts[1:, 4].argmax()) if count > 1 else None


def convex(cells: Cells) -> Cells:
    hull = np.zeros(cells.shape, np.uint8)
    if cells.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(cells.view(np.uint8))), 1)
    return hull > 0


def _usual(picture: Image, region: Cells, levels: int) -> Cells:
    """The cells whose colour is within so many grey levels of the region's median."""
    return abs(picture - np.median(picture[region], axis=0)).max(axis=2) < levels


def _solid(cells: Cells) -> NDArray:
    return cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, SQUARE)


def _surrounds(rest: Cells, thing: Cells) -> bool:
    """Whether `rest` reaches past the thing's foot to the left, to the right and below."""
    _, top, _, height = cv2.boundingRect(thing.view(np.uint8))
    left, _, width, _ = cv2.boundingRect(thing[top + height // 2 :].view(np.uint8))
    x, y, across, down = cv2.boundingRect(_solid(rest))
    beside = min(left - x, x + across - left - width) > 0.03 * across and across > 1.15 * width
    return beside and y + down > top + height and thing.sum() > 0.02 * rest.sum()


def _is_sheet(sighting: Sighting, rest: Cells, thing: Cells) -> bool:
    """Four-cornered; and, unlike a packet round its print, bare or with the thing rising above it."""
    hull = cv2.convexHull(cv2.findNonZero(_solid(rest)))
    corners = cv2.approxPolyN(hull, 4)[0] if len(hull) >= 4 else hull
    if cv2.contourArea(hull) < 0.92 * cv2.contourArea(corners):
        return False
    sheet = cv2.fillConvexPoly(np.zeros(rest.shape, np.uint8), corners, 1) > 0
    if rest[sheet].mean() < 0.45 or (rest | thing)[sheet].mean() < 0.85:
        return False
    within = sheet[thing].mean()
    colour = np.median(sighting.small[rest], axis=0)
    plain = np.ptp(colour) < 0.2 * colour.max() and _usual(sighting.small, rest, 16)[rest].mean() > ONE_COLOUR
    return bool(0.1 < within < 0.85 or (within >= 0.85 and plain and _is_slanted(corners)))


def _is_slanted(corners: NDArray) -> bool:
    """A sheet that lies is seen in perspective. The front of a box that stands has upright sides."""
    across, down = abs(corners.reshape(-1, 2) - np.roll(corners.reshape(-1, 2), 1, axis=0)).T
    return bool(np.count_nonzero(across < 0.1 * down) < 2)
