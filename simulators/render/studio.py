"""The simulated rig's camera and lamps, which scenes share so that their truth fits its training views."""

import numpy as np
from numpy.typing import ArrayLike

from simulators.render.layers import Light, Viewpoint, render
from simulators.render.mesh import Mesh, Singles
from simulators.render.sensor import expose, filled
from viewsphere_core.camera import Intrinsics
from viewsphere_core.frame import Image
from viewsphere_core.geometry import rotation

DISTANCE_MM = 700.0
FIELD_MM = 256.0  # what the picture's shorter side spans at the pivot

EVEN_LIGHT = Light((0.0, 0.0, -1), 0.45, 0.55)
"""For teaching a mesh: from the lens, so that its shading shows the shape and favours no side and no roll."""

_LAMPS = (
    Light((-0.55, -0.6, -1), 0.68, 0.42),
    Light((0.65, -0.35, -1), 0.55, 0.36),
    Light((0.0, -1.0, -0.6), 0.65, 0.42),
    Light((0.0, 0.1, -1), 0.55, 0.4),
)


def lamp(number: int) -> Light:
    """The rig's lamps, which ride on its arm: left, right, above and beside the lens, and then again."""
    return _LAMPS[number % len(_LAMPS)]


def studio_intrinsics(size: tuple[int, int]) -> Intrinsics:
    focal = min(size) * DISTANCE_MM / FIELD_MM
    return Intrinsics(focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2, size=size)


def training_view(
    mesh: Mesh,
    azimuth: float,
    elevation: float,
    lamp_number: int | Light = 0,
    *,
    size: int = 256,
    backdrop: ArrayLike = 10,
    noise: float = 2.0,
    rng: np.random.Generator | None = None,
) -> tuple[Image, Singles]:
    """The rig's picture without table or shadow, and the share of each pixel that the object covers."""
    sides = (size, size)
    viewpoint = Viewpoint(rotation(azimuth, elevation), (0, 0, DISTANCE_MM), studio_intrinsics(sides), sides)
    light = lamp_number if isinstance(lamp_number, Light) else lamp(lamp_number)
    layer, scene = render(mesh, viewpoint, [light]), filled(sides, backdrop)
    layer.lay_over(scene)
    return expose(scene, rng or np.random.default_rng(0), noise), layer.full_coverage(sides)
