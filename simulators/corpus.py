"""Generated objects, their training views, and scenes that show them: all that the shipped networks are fitted on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

import cv2
import numpy as np

from simulators.objects import Mesh, generated_object
from simulators.objects.lookalikes import main_colour, marred, scanned, slimmed, worn
from simulators.patterns import fractal_noise, paint_colour
from simulators.render import (
    DISTANCE_MM,
    EVEN_LIGHT,
    Light,
    Viewpoint,
    expose,
    filled,
    lamp,
    other_camera,
    render,
    studio_intrinsics,
)
from simulators.render.flaws import colour_change, self_shadowed, vivid_camera
from simulators.scenes import Scene
from simulators.scenes.heaps import Cast, Heap, make_heap
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image, Mask
from viewsphere_core.geometry import rotation

MEMBERS = 12  # objects that share scenes, and are sought in them together
FIRST_OF_CLUTTER = 120  # groups from here on show mostly other things, against false alarms
FIRST_OF_SCANS = 138  # and from here on, objects that were taught from poor scans, as a webcam sees them
SIDE = 160
STEPS = (15, 18, 18, 22.5, 30, 36)  # degrees between views
HEAPS = {  # for each group
    Heap((192, 192), 1, 4, None, (0, 0, 0.5)): 6,
    Heap((256, 256), 2, 6, (80, 220), (0, 0.5, 1)): 20,
    Heap((320, 256), 9, 12, (42, 160), (0.3, 0.7, 1, 1)): 44,
}
CLUTTER = {
    Heap((320, 256), 1, 0, (42, 80), (0, 0.3, 0.7)): 110,
    Heap((256, 256), 1, 7, (42, 80), (0, 0.3)): 50,
}  # in place of those


class Studio:
    """Teaches one object as a rig, a mesh from a scanner or a hand-held camera would."""

    side = SIDE
    calibration = Calibration(studio_intrinsics((SIDE, SIDE)), (0.0, 0.0, DISTANCE_MM))

    def __init__(self, mesh: Mesh, lowest: float, rng: np.random.Generator, poor_scan: bool = False) -> None:
        self.name, self._rng = mesh.name, rng
        self._kind = "scan" if poor_scan else rng.choice(["rig", "scan", "photographs"], p=[0.3, 0.45, 0.25])
        mesh = marred(mesh, rng) if poor_scan else mesh
        self._mesh = scanned(mesh, rng) if self._kind == "scan" else mesh
        unlike = rng.choice([0, 0.5]) if self._kind == "rig" else 1.0
        gains = np.exp(unlike * (rng.uniform(-0.45, 0.15) + rng.normal(0, 0.05, 3)))
        self._colours = colour_change(unlike * rng.normal(0, 4), np.exp(unlike * rng.uniform(-0.45, 0.15)), gains)
        self._blur, self._lamp = 0.1 + unlike * rng.uniform(0, 1), int(rng.integers(4))
        self._margin, self._camera = unlike * rng.uniform(-0.3, 0.3), int(rng.integers(1 << 30))
        step = rng.choice(STEPS[2:] if lowest < 0 else STEPS)
        self.poses = [
            (float(azimuth), float(elevation))
            for elevation in np.arange(-90 if lowest < 0 else rng.uniform(0, 10), 90.1, step)
            for azimuth in np.linspace(0, 360, int(360 / step * np.cos(np.radians(elevation))) + 1, endpoint=False)
        ]

    def photograph(self, azimuth: float, elevation: float) -> tuple[Image, Mask]:
        rng, size, lens = self._rng, (SIDE, SIDE), studio_intrinsics((SIDE, SIDE))
        turn, by_hand = rotation(azimuth, elevation), self._kind == "photographs"
        light = lamp(self._lamp) if self._kind == "rig" else EVEN_LIGHT
        if by_hand:  # the room's light stays where it is
            light = Light(tuple(turn @ (0.5, 0.2, 1) - (0, 0, 0.4)), 0.6, 0.5)
        layer = render(self._mesh, Viewpoint(turn, (0, 0, DISTANCE_MM), lens, size), [light])
        scene = filled(size, paint_colour(rng) if by_hand else 10)
        (self_shadowed(layer, light, lens.fx, 0.4, 0.4) if by_hand else layer).lay_over(scene)
        image = expose(np.asarray(cv2.transform(scene, self._colours)), rng, 1.5, self._blur)
        coverage = cv2.GaussianBlur(layer.full_coverage(size), (0, 0), 1.3 if by_hand else 0.5)
        if by_hand:
            image = other_camera(image, np.random.default_rng(self._camera), 0.7)
            coverage = coverage * (1 + 0.25 * fractal_noise(size, rng, roughness=0.6))
        return image, (coverage > 0.5 + self._margin * (0.3 + 0.7 * by_hand)) * np.uint8(255)


class Group:
    """The same objects and scenes for the same number."""

    def __init__(self, number: int, *, small: bool = False) -> None:
        self._number, self._members, self._scenes = number, 3 if small else MEMBERS, 2 if small else None
        self._poor_scans = number >= FIRST_OF_SCANS
        self._heaps = CLUTTER if FIRST_OF_CLUTTER <= number < FIRST_OF_SCANS else HEAPS
        self._lowest = -90.0 if number % 5 == 4 or (self._poor_scans and number % 2) else 3.0

    @cached_property
    def _meshes(self) -> list[Mesh]:
        rng, meshes = np.random.default_rng([self._number, MEMBERS + 1]), []
        for member in range(self._members):
            mesh = generated_object(self._number * MEMBERS + member)
            mesh = worn(mesh, rng) if rng.random() < 0.35 else mesh
            if (self._poor_scans or self._number % 3 == 1) and rng.random() < 0.5:
                mesh = slimmed(mesh, rng)
            meshes.append(replace(mesh, name=str(member)))
        return meshes

    def studios(self) -> Iterator[Studio]:
        for member, mesh in enumerate(self._meshes):
            yield Studio(mesh, self._lowest, np.random.default_rng([self._number, member]), self._poor_scans)

    def scenes(self) -> Iterator[tuple[bool, Scene]]:
        """Each with whether its object is upright and at the trained size."""
        rng = np.random.default_rng([self._number, MEMBERS])
        meshes = [worn(mesh, rng) if self._poor_scans and rng.random() < 0.25 else mesh for mesh in self._meshes]
        cast = Cast(meshes, [main_colour(mesh) for mesh in meshes], SIDE, self._lowest, _photographs())
        for heap, count in self._heaps.items():
            for _ in range(self._scenes or count):
                scene = make_heap(heap, cast, rng)
                if self._poor_scans and heap.pixels and rng.random() < 0.5:
                    scene = replace(scene, image=vivid_camera(scene.image, rng))
                yield heap.pixels is None, scene


@cache
def _photographs() -> list[Image]:
    """Those in scikit-image's own package that are CC0 or in the public domain."""
    from skimage import data

    names = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "rocket", "text")
    pictures = [getattr(data, name)() for name in (*names, "astronaut", "coffee")]
    return [
        np.asarray(cv2.cvtColor(each, cv2.COLOR_RGB2BGR if each.ndim == 3 else cv2.COLOR_GRAY2BGR)) for each in pictures
    ]
