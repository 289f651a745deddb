"""A fine visual hull, as a grid of distances that are positive inside."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from recognition.modelling.voxels import Distances, uncarved
from recognition.shape.cameras import PosedView
from recognition.shape.meshing import surface_nets
from viewsphere_core.geometry import Floats
from viewsphere_core.raster import Faces, rasterise

PITCH = 1 / 44  # of the object's unit: about a pixel of its cut-outs
COARSE_PITCH, REACH = 1 / 10, 1.5
MOST_GROWTH = 1.0  # pitches; the grid keeps no distances from farther outside
BAND = 2.5  # pitches from the surface within which distances are kept
SURVEYED_VIEWS = 8
CLEAN = 0.6  # pixels of erosion; with more, masks or poses err, and it takes two views to carve a voxel away


class Volume(NamedTuple):
    distances: NDArray[np.float32]  # in pitches; the last axis is a whole number of vectors long
    corner: Floats  # the place of the first voxel
    pitch: float

    def surface(self) -> tuple[Floats, Faces]:
        vertices, faces = surface_nets(self.distances)
        return self.corner + self.pitch * vertices, faces

    def voxel_matrix(self, matrix: Floats) -> Floats:
        """A camera matrix that takes voxel indices."""
        return np.column_stack([matrix[:, :3] * self.pitch, matrix @ (*self.corner, 1)])


def _erosion(volume: Volume, views: list[PosedView]) -> float:
    """The pixels by which a hull usually lies inside the outlines: every error of a mask or a pose carves some off."""
    (vertices, faces), gaps = volume.surface(), []
    for view in views[:SURVEYED_VIEWS]:
        x, y, depth = view.matrix[:, :3] @ vertices.T + view.matrix[:, 3:]
        nearest = np.full(view.key.silhouette.shape, -1, np.int32)
        rasterise(np.column_stack([x / depth, y / depth, 1 / depth]), faces, nearest, np.zeros(nearest.shape, "f4"))
        length = sum(cv2.arcLength(each.astype(np.int32), True) for each in view.key.outlines)
        gaps.append((cv2.countNonZero(_mask(view)) - np.count_nonzero(nearest >= 0)) / (length + 1))
    return float(np.median(gaps))


def carve(views: list[PosedView], unit: float) -> Volume:
    """`unit` is in pixels. A coarse grid finds the box that the fine one must fill."""
    pictures = [Distances.of(_mask(view), cv2.BORDER_REPLICATE) for view in views]
    _, coarse = _carved(views, pictures, unit, np.full(3, -REACH), np.full(3, REACH), COARSE_PITCH)
    near = np.argwhere(coarse.distances >= min(-0.8, coarse.distances.max())) * COARSE_PITCH + coarse.corner
    for hull in _carved(views, pictures, unit, near.min(axis=0) - COARSE_PITCH, near.max(axis=0) + COARSE_PITCH, PITCH):
        if (lost := _erosion(hull, views)) < CLEAN:
            break
    return hull._replace(distances=hull.distances + np.float32(np.clip(lost / (unit * PITCH), 0, MOST_GROWTH)))


def _mask(view: PosedView) -> NDArray:
    """With the holes that its silhouette lacks."""
    outlines = [each.astype(np.int32) for each in view.key.outlines]
    return cv2.drawContours(np.zeros_like(view.key.silhouette), outlines, -1, 255, cv2.FILLED)


def _carved(
    views: list[PosedView], pictures: list[Distances], unit: float, low: Floats, high: Floats, pitch: float
) -> tuple[Volume, Volume]:
    """The space inside all outlines, and that inside all but one."""
    both = uncarved(np.ceil((high - low) / pitch).astype(int) + 1, BAND)
    strict, tolerant = (Volume(each, low, pitch) for each in both)
    for view, picture in zip(views, pictures, strict=True):
        picture.carve(both, strict.voxel_matrix(view.matrix), 1 / (unit * pitch), -MOST_GROWTH - 1)
    for axis in (1, 2, 3):  # few views leave a hull open
        np.moveaxis(both, axis, 0)[[0, -1]] = -BAND
    return strict, tolerant
