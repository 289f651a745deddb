"""Where the edges of a rendering lie in a picture, to a fraction of a pixel, and how surely."""

import math

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.simd import LANE, WIDTH, Vector, bilinear, inlined, kernel, load, store, total
from recognition.metric.rendering import COVERAGE, DEPTH, Planes
from viewsphere_core.geometry import Floats

X, Y, Z, NORMAL_X, NORMAL_Y, ON_CONTOUR, OFFSET, VARIANCE, LIKENESS, FIELDS = range(10)
HALF = 3  # steps of a profile either side of its middle
REACH = 2  # steps by which it is moved, in halves
LEAST_SLOPE = 2.0  # grey levels a pixel
NOISE = 4.0  # in squared grey levels
WORST_MISFIT = 0.7  # the share of a profile's variance that a match may leave
_LENGTH, _SHIFTS = 2 * HALF + 1, 4 * REACH + 1
# A profile's values lie in every other lane, so that a shift by half a step is a shift by one lane.
_WINDOW = np.zeros(WIDTH, np.float32)
_WINDOW[: 2 * _LENGTH : 2] = np.cos(np.arange(-HALF, HALF + 1) * np.pi / (2 * HALF + 2))
_WINDOW /= _WINDOW.sum()


@kernel
def choose_edges(planes: Planes, expected: Planes, cell: int, inner: bool) -> Floats:
    """Rows of FIELDS: in each square cell, the pixel on the contour or else on the strongest `inner` edge."""
    side, margin = len(planes), HALF + 1
    edges, count = np.zeros(((side // cell + 1) ** 2, FIELDS)), 0
    for top in range(margin, side - margin - cell + 1, cell):
        for left in range(margin, side - margin - cell + 1, cell):
            best, x, y, contour = 3 * (2 * LEAST_SLOPE) ** 2, 0, 0, False
            for row in range(top, top + cell):
                for column in range(left, left + cell):
                    if not planes[row, column, COVERAGE]:
                        continue
                    coverage, strength = expected[row, column, 3], 0.0
                    if coverage < 0.75:
                        strength = 1e9 * (1 - abs(coverage - 0.5))
                    elif inner and coverage > 0.999:
                        for k in range(3):
                            strength += (expected[row, column + 1, k] - expected[row, column - 1, k]) ** 2
                            strength += (expected[row + 1, column, k] - expected[row - 1, column, k]) ** 2
                    if strength > best:
                        best, x, y, contour = strength, column, row, coverage < 0.75
            if not x:
                continue
            edge = edges[count]
            edge[X], edge[Y], edge[Z], edge[ON_CONTOUR] = x, y, planes[y, x, DEPTH], contour
            doubled = 0j  # the structure tensor's direction, at twice its angle
            outward = 0j
            for row in range(y - 1, y + 2):
                for column in range(x - 1, x + 2):
                    for k in range(3, 4) if contour else range(3):
                        slope = complex(
                            expected[row, column - 1, k] - expected[row, column + 1, k],
                            expected[row - 1, column, k] - expected[row + 1, column, k],
                        )
                        doubled, outward = doubled + slope * slope, outward + slope
            normal = outward if contour else np.sqrt(doubled)
            if abs(normal) > 1e-3:
                edge[NORMAL_X], edge[NORMAL_Y] = normal.real / abs(normal), normal.imag / abs(normal)
                count += 1
    return edges[:count]


@inlined
def _profile(pixels: NDArray, side: int, edge: NDArray, places: Vector) -> tuple[Vector, Vector, Vector]:
    """Colours at these places along the normal, averaged over three lines side by side."""
    x, y = edge[X] + places * edge[NORMAL_X], edge[Y] + places * edge[NORMAL_Y]
    a = bilinear(pixels, 0, side, side, x, y)
    b = bilinear(pixels, 0, side, side, x + edge[NORMAL_Y], y - edge[NORMAL_X])
    c = bilinear(pixels, 0, side, side, x - edge[NORMAL_Y], y + edge[NORMAL_X])
    return (a[0] + b[0] + c[0]) * (1 / 3), (a[1] + b[1] + c[1]) * (1 / 3), (a[2] + b[2] + c[2]) * (1 / 3)


@inlined
def _mean(values: Vector) -> float:
    return total(values * load(_WINDOW, 0))


@kernel
def match_edges(edges: Floats, colours: NDArray, coverage: NDArray, picture: NDArray, step: float) -> None:
    """Fill in each edge's offset along its normal, that offset's variance, and the likeness of the colours there.

    The three are square BGRA pictures. At each shift, least squares explains the picture's profile by any two colours
    either side of the contour, plus a multiple of the rendered colours. An edge with no match keeps a likeness of 0.
    """
    side, lanes = int(math.sqrt(len(picture)) + 0.5), load(LANE, 0)
    seen, own = np.zeros((3, 2 * WIDTH), np.float32), np.empty((4, WIDTH), np.float32)
    misfits, likenesses, expected = np.empty(_SHIFTS), np.empty(_SHIFTS), np.empty(3)
    for edge in edges:
        places = (lanes * 0.5 - HALF) * step
        alpha, rendered = _profile(coverage, side, edge, places)[0] * (1 / 255), _profile(colours, side, edge, places)
        store(own[3], 0, alpha)
        if not edge[ON_CONTOUR] and min(own[3, 0], own[3, 4 * HALF]) < 0.98:
            continue
        alpha -= _mean(alpha)
        spread, print_spread = _mean(alpha * alpha) + 1e-4, 0.0
        for k in range(3):
            store(own[k], 0, rendered[k])
            expected[k] = (own[k, 0] + own[k, 2]) / (own[3, 0] + own[3, 2] + 1e-3) + 15
            rest = rendered[k] - _mean(rendered[k])
            rest -= alpha * (_mean(rest * alpha) / spread)
            store(own[k], 0, rest)
            print_spread += _mean(rest * rest)
        for first in (0, WIDTH):
            colour = _profile(picture, side, edge, places + (first / 2 - REACH) * step)
            for k in range(3):
                store(seen[k], first, colour[k])
        for shift in range(_SHIFTS):
            whole = explained = shared = bright = squares = 0.0
            for k in range(3):
                values = load(seen[k], shift)
                values -= _mean(values)
                whole += _mean(values * values)
                explained += _mean(values * alpha) ** 2 / spread
                shared += _mean(values * load(own[k], 0))
                inside = (seen[k, shift] + seen[k, shift + 2]) / 2 + 15
                contrast = (inside - expected[k]) / (inside + expected[k])
                bright, squares = bright + contrast / 3, squares + contrast * contrast
            gain = min(max((shared + 3) / (print_spread + 3), 0.3), 2.5)
            misfits[shift] = (whole - explained - 2 * gain * shared + gain * gain * print_spread + NOISE) / (
                whole + NOISE
            )
            likenesses[shift] = 1 / (1 + 3.5 * bright * bright + 50 * (squares - 3 * bright * bright))
        best, best_rank = 0, -np.inf
        for shift in range(1, _SHIFTS - 1):
            rank = (1 - misfits[shift]) * likenesses[shift] / (1 + 0.1 * (shift / 2 - REACH) ** 2)
            if rank > best_rank and misfits[shift] <= min(misfits[shift - 1], misfits[shift + 1], WORST_MISFIT):
                best, best_rank = shift, rank
        if best:
            bend = max(misfits[best - 1] + misfits[best + 1] - 2 * misfits[best], 1e-6)
            edge[OFFSET] = ((best + 0.5 * (misfits[best - 1] - misfits[best + 1]) / bend) / 2 - REACH) * step
            edge[VARIANCE], edge[LIKENESS] = max(misfits[best], 0) / (6 * bend) * step * step, likenesses[best]
