"""A robot cell's camera, for pictures of the board and of parts at known poses."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from simulators.render import Light, Mesh, Viewpoint, expose, render
from simulators.scenes.backgrounds import background
from viewsphere_core.camera import Intrinsics, Maps, Size
from viewsphere_core.frame import Image
from viewsphere_core.transform import Transform

_LIGHT = Light((-0.3, -0.5, -1.0), 0.45, 0.5)
_WIDEST = 2.5  # the tangent of the angle from the axis out to which a distorting lens sees anything


@dataclass(frozen=True)
class CellCamera:
    """Unlike a rig's simulated camera, it may have any lens."""

    lens: Intrinsics
    size: Size
    rng: Generator = field(default_factory=lambda: np.random.default_rng(0))

    def picture(self, mesh: Mesh, pose: Transform) -> Image:
        """The mesh at this pose in the camera, before clutter, with a lens's blur and a sensor's noise."""
        pinhole, size, maps = self._pinhole
        scene = np.asarray(cv2.resize(background((size[0] // 2, size[1] // 2), self.rng), size), np.float32)
        render(mesh, Viewpoint(np.array(pose.rotation), pose.translation_mm, pinhole, size), [_LIGHT]).lay_over(scene)
        return expose(np.asarray(cv2.remap(scene, *maps, cv2.INTER_CUBIC), np.float32), self.rng, blur=0.6)

    @cached_property
    def _pinhole(self) -> tuple[Intrinsics, Size, Maps]:
        """One that sees all that the lens does, and the maps from its picture to the lens's."""
        rays = self.lens.rays(np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T * self.size)
        reach = np.minimum(abs(rays[:, :2] / np.maximum(rays[:, 2:], 1e-3)).max(axis=0), _WIDEST)
        right, down = (self.lens.focal * reach + 3).astype(int).tolist()
        pinhole = Intrinsics(self.lens.focal, self.lens.focal, right, down)
        return pinhole, (2 * right + 1, 2 * down + 1), pinhole.maps_to(self.lens, self.size)
