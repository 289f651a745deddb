"""Choosing and describing the points by which a key view is aligned and verified."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.kernels.records import BLOCKS, COLOUR, COLOUR_POINT, FIELDS, FIXED_POINT, GRADIENT, STAGES, Stage, Z
from recognition.kernels.sampling import between, colour_at, contrast, dot
from recognition.kernels.simd import LANE, WIDTH, kernel, load, part, store
from recognition.modelling.keyviews import RADIUS, SIDE, KeyView
from viewsphere_core.geometry import Floats

ON_CONTOUR = np.concatenate([np.arange(stage.contour, stage.end).repeat(WIDTH) < stage.edges for stage in STAGES])
_SCALES = np.array([FIXED_POINT] * 5 + [COLOUR_POINT] * 3 + [FIXED_POINT] * 3, np.float32)[:, None]
_CLEAR_OF_CONTOUR = np.ones((3, 3), np.uint8)


def choose_points(key: KeyView) -> NDArray[np.float32]:
    """All stages' points, shape (FIELDS, BLOCKS * 16), with x and y in working pixels and no depth yet."""
    fields = np.zeros((FIELDS, BLOCKS * WIDTH), np.float32)
    image: NDArray = cv2.cvtColor(key.cutout.image, cv2.COLOR_BGR2BGRA)
    coverage: NDArray = key.cutout.coverage
    for stage in reversed(STAGES):
        side = SIDE * stage.radius // RADIUS
        if side != len(image):
            image, coverage = (cv2.resize(p, (side, side), interpolation=cv2.INTER_AREA) for p in (image, coverage))
        pitch, middle = key.radius / stage.radius, (side - 1) / 2
        points = np.zeros((FIELDS, (stage.end - stage.contour) * WIDTH), np.float32)
        count = (stage.edges - stage.contour) * WIDTH
        places, normals = _contour(key.outlines, count, 1.5 * pitch)
        points[:2, :count], points[3:5, :count] = ((places - key.centre) / pitch + middle).T, normals.T
        depth = cv2.blur(coverage, (3, 3))
        inner = cv2.erode(depth, _CLEAR_OF_CONTOUR) > 0.6
        if np.count_nonzero(inner) < 0.25 * coverage.sum():  # a thin object is all contour
            inner = depth >= 0.6 * depth.max()
        _choose_inner(image.view(np.uint32).ravel(), inner, stage, points)
        points[:2] = (points[:2] - middle) * pitch + key.centre[:, None]
        fields[:, stage.contour * WIDTH : stage.end * WIDTH] = points
    return fields


def packed(fields: NDArray[np.float32], places: Floats) -> NDArray[np.int16]:
    """Points with their 3-D `places` (N, 3), in the stored form (BLOCKS, FIELDS, 16)."""
    values = np.vstack([places.T, fields[Z + 1 :]]) * _SCALES
    return np.clip(values.round(), -32767, 32767).astype(np.int16).reshape(FIELDS, BLOCKS, WIDTH).transpose(1, 0, 2)


def contour_loops(contour: Floats) -> list[Floats]:
    """A view's contour points (N, 2), split into unbroken runs: the outline, and those of holes."""
    steps = np.hypot(*(contour[1:] - contour[:-1]).T)
    ends = ((steps > 2 * np.sort(steps)[len(steps) * 3 // 4]).nonzero()[0] + 1).tolist()
    return [contour[first:end] for first, end in zip([0, *ends], [*ends, None], strict=True)]


def _contour(outlines: list[Floats], count: int, reach: float) -> tuple[Floats, Floats]:
    """Places spread evenly over the outlines, and their outward normals, taken over `reach` pixels either way."""
    lengths = np.array([len(outline) for outline in outlines])
    ends, pixels = np.cumsum(lengths), np.concatenate(outlines)
    chosen = ((np.arange(count) + 0.5) * ends[-1] / count).astype(int)
    owner = np.searchsorted(ends, chosen, "right")
    start, length = (ends - lengths)[owner, None], lengths[owner, None]
    span = max(round(reach), 3)
    offsets = np.arange(-span, span + 1)
    around = pixels[start + (chosen[:, None] - start + offsets) % length]
    tangents = offsets @ around + 1e-6
    normals = tangents[:, ::-1] * (-1, 1) / np.linalg.norm(tangents, axis=1, keepdims=True)
    return around[:, span - 1 : span + 2].mean(axis=1) + 0.45 * normals, normals  # outline pixels lie just inside


@kernel
def _choose_inner(pixels: NDArray, inner: NDArray, stage: Stage, points: NDArray) -> None:
    """Add the edge and surface points to the contour's, and read every point's colour and contrast."""
    side = len(inner)
    level = (0, side, side)
    tensor = np.zeros((3, side, side), np.float32)
    for row in range(side):
        for column in range(0, side, WIDTH):
            x = load(LANE, 0) + column
            y = x * 0 + row
            across = contrast(colour_at(pixels, level, x + 1, y), colour_at(pixels, level, x - 1, y))
            down = contrast(colour_at(pixels, level, x, y + 1), colour_at(pixels, level, x, y - 1))
            store(tensor[0, row], column, dot(across, across) - dot(down, down))
            store(tensor[1, row], column, 2 * dot(across, down))
            store(tensor[2, row], column, dot(across, across) + dot(down, down))

    first, last = (stage.edges - stage.contour) * WIDTH, (stage.surface - stage.contour) * WIDTH
    count, attempt = last, 0
    while count < points.shape[1]:  # a low-discrepancy sequence covers any shape evenly
        attempt += 1
        column, row = int(attempt * 0.7548776662 % 1 * side), int(attempt * 0.5698402910 % 1 * side)
        if inner[row, column] or attempt > 200_000:
            points[0, count], points[1, count] = column, row
            points[3, count], points[4, count] = _direction(tensor[0, row, column], tensor[1, row, column])
            count += 1
    _strongest_edges(tensor, inner, points, first, last)

    for at in range(0, points.shape[1], WIDTH):
        x, y, normal_x, normal_y = load(points[0], at), load(points[1], at), load(points[3], at), load(points[4], at)
        behind = colour_at(pixels, level, x - normal_x, y - normal_y)
        ahead = colour_at(pixels, level, x + normal_x, y + normal_y)
        colour, gradient = behind if at < first else between(ahead, behind), contrast(ahead, behind)
        for channel in range(3):
            store(points[COLOUR + channel], at, colour[channel])
            store(points[GRADIENT + channel], at, gradient[channel])


@part
def _direction(cosine: float, sine: float) -> tuple[float, float]:
    """The unit vector at half the angle."""
    doubled = cosine / (math.sqrt(cosine * cosine + sine * sine) + 1e-12)
    return math.sqrt(max(1 + doubled, 0.0) / 2), math.copysign(math.sqrt(max(1 - doubled, 0.0) / 2), sine)


@kernel
def _strongest_edges(tensor: NDArray, inner: NDArray, points: NDArray, first: int, last: int) -> None:
    """Fill `points[:, first:last]` with ridges of contrast, strong ones first, but spread over the object."""
    side, energy = len(inner), tensor[2]
    ridges, count, area = np.zeros((5, side * side + 1), np.float32), 0, 0
    for row in range(1, side - 1):
        for column in range(1, side - 1):
            if inner[row, column]:
                area += 1
                normal_x, normal_y = _direction(tensor[0, row, column], tensor[1, row, column])
                right, down = round(normal_x * 1.3), round(normal_y * 1.3)
                here = math.sqrt(energy[row, column])
                ahead, behind = (
                    math.sqrt(energy[row + down, column + right]),
                    math.sqrt(energy[row - down, column - right]),
                )
                if here > ahead and here >= behind:
                    shift = 0.5 * (ahead - behind) / (2 * here - ahead - behind) * (right * normal_x + down * normal_y)
                    ridges[0, count], ridges[1, count] = column + shift * normal_x, row + shift * normal_y
                    ridges[2, count] = here / (here + 0.2)
                    ridges[3, count], ridges[4, count] = normal_x, normal_y
                    count += 1
    xs, ys, worth = ridges[0], ridges[1], ridges[2]
    crowding = np.float32((last - first) / (0.8 * area + 1))
    for index in range(first, last):
        best = worth[: count + 1].argmax()
        for field in (0, 1, 3, 4):
            points[field, index] = ridges[field, best] if count else points[field, index - first + last]
        x, y = xs[best], ys[best]
        for other in range(count):
            worth[other] *= min(
                np.float32(1), ((xs[other] - x) ** 2 + (ys[other] - y) ** 2) * crowding + np.float32(0.01)
            )
