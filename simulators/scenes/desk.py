"""A crowded desk: things of many sizes stand on one plane, hide each other and throw shadows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from simulators.patterns import Size, fractal_noise
from simulators.render import Light, Mesh, shadow
from simulators.scenes.backgrounds import background, desk_top
from simulators.scenes.stage import Placement, Stage, room_light, stranger
from viewsphere_core.geometry import Floats, angles, facing, rotation

_DESK_SIDE = 2.6  # lengths on the desk are in units of the camera's distance from its middle
_DESK_TEXELS = 1024
_KNOWN_PIXELS = (45, 180)  # diameters in a picture 480 high; the longer side seen is some nine tenths of that
_STRANGER_PIXELS = (40, 200)


@dataclass(frozen=True)
class _Thing:
    mesh: Mesh
    known: bool
    spot: Floats  # on the desk
    radius: float  # of its footprint
    pose: Placement


def crowded_desk(objects: Sequence[Mesh], size: Size, training_size: int, rng: Generator) -> Stage:
    """Each of the objects once, as far as there is room, among 14 to 39 strangers."""
    roll = rng.normal(0, 10) if rng.random() < 0.8 else rng.uniform(-180, 180)
    turn = rotation(0, rng.uniform(28, 68), roll)
    lens = np.array([[1.2 * min(size), 0, (size[0] - 1) / 2], [0, 1.2 * min(size), (size[1] - 1) / 2], [0, 0, 1]])
    desk_to_picture = lens @ np.column_stack([turn[:, :2], (0, 0, 1)])
    stage = Stage(background(size, rng), training_size)
    texel = _DESK_SIDE / _DESK_TEXELS
    texture_to_desk = np.array([[texel, 0, -_DESK_SIDE / 2], [0, -texel, _DESK_SIDE / 2], [0, 0, 1]])
    top = cv2.blur(desk_top((_DESK_TEXELS, _DESK_TEXELS), rng), (2, 2)).astype(np.float32)
    cv2.warpPerspective(top, desk_to_picture @ texture_to_desk, size, stage.picture, borderMode=cv2.BORDER_TRANSPARENT)

    things: list[_Thing] = []
    crowd = [(mesh, True) for mesh in objects] + [(stranger(rng), False) for _ in range(rng.integers(14, 40))]
    for mesh, known in crowd:
        pixels = np.exp(rng.uniform(*np.log(_KNOWN_PIXELS if known else _STRANGER_PIXELS))) * min(size) / 480
        for _ in range(30):
            foot = (0.5 + rng.uniform(-1, 1, 2) * (0.35 if known else 0.45)) * size + (0, pixels / 4)
            spot = np.linalg.solve(desk_to_picture, (*foot, 1))
            depth, spot = 1 / spot[2], spot[:2] / spot[2]
            per_mm = pixels * depth / lens[0, 0] / mesh.diameter
            radius = 0.7 * per_mm * float(np.linalg.norm(mesh.vertices[:, :2], axis=1).max())
            if 0 < depth < 2.2 and all(np.hypot(*(spot - other.spot)) > radius + other.radius for other in things):
                middle = turn @ (*spot, -mesh.base * per_mm) + (0, 0, 1)
                x, y, _ = lens @ middle / middle[2]
                _, elevation, tilt = angles(facing(middle) @ turn)
                pose = Placement(rng.uniform(0, 360), elevation, x, y, tilt, stage.scale_for(mesh, pixels))
                things.append(_Thing(mesh, known, spot, radius, pose))
                break
    _light_and_draw(stage, sorted(things, key=lambda thing: -thing.spot[1]), turn[:, 2], rng)
    return stage


def _light_and_draw(stage: Stage, things: list[_Thing], up: Floats, rng: Generator) -> None:
    key = room_light(rng, 0.35, 0.1)
    ceiling = Light(tuple(up + rng.normal(0, 0.3, 3)), rng.uniform(0.1, 0.4), 0.0)
    lights = [replace(key, diffuse=max(key.diffuse - ceiling.diffuse / 2, 0.1)), ceiling]
    darkness, softness = rng.uniform(0.1, 0.45), rng.uniform(5, 18)
    for thing in things:
        viewpoint = stage.viewpoint(thing.pose)
        shadow(thing.mesh, viewpoint, key, darkness, softness).lay_over(stage.picture)
        shadow(thing.mesh, viewpoint, ceiling, 0.35, 9.0).lay_over(stage.picture)
    for thing in things:
        # Neighbours shade each thing, and tint it with the light they throw back.
        tint = np.exp(rng.normal(-0.05, 0.1) + rng.normal(0, 0.03, 3))
        own = [replace(light, colour=tuple(tint * light.colour)) for light in lights]
        stage.add(thing.mesh, thing.pose, own, known=thing.known)
    stage.picture *= (1 + rng.uniform(0.03, 0.12) * fractal_noise(stage.size, rng, roughness=0.6))[..., None]
