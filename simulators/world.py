"""The one scene that every simulated device moves or pictures, so that a wrong pose label shows."""

import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from drivers.clock import WallClock
from drivers.devices import Clock
from simulators.clock import FastClock
from simulators.objects import load_object
from simulators.render import (
    DISTANCE_MM,
    Light,
    Mesh,
    Viewpoint,
    expose,
    filled,
    lamp,
    render,
    shadow,
    studio_intrinsics,
)
from simulators.render.mesh import Singles
from simulators.settings import WorldSettings
from simulators.surroundings import disc, hand, scenery, wooden_disc
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image
from viewsphere_core.geometry import rotation

_ROOM_LIGHT = Light((0, -1, -1), diffuse=0.1, ambient=0.15)  # all there is while the lamps are off
_DISC_GREY = 60.0  # before scenery; before a plain backdrop it is of nearly that colour


class World:
    """`azimuth` and `elevation` are the true angles, whatever a device believes. Lamp levels run from 0 to 1."""

    def __init__(self, settings: WorldSettings | None = None) -> None:
        self.settings = settings = settings or WorldSettings()
        self.clock: Clock = WallClock() if settings.realtime else FastClock()
        self.azimuth = 0.0
        self.elevation = 0.0
        self.lamp_names = settings.lamps
        self.lamp_levels = {name: float(name == settings.lamps[0]) for name in settings.lamps}
        self.size = settings.width_and_height
        self.calibration = Calibration(studio_intrinsics(self.size), (*settings.pivot_offset_mm, DISTANCE_MM))
        self.mesh: Mesh | None = None
        self.table_height_mm = -60.0  # of its top, above the pivot
        self._rng = np.random.default_rng(settings.seed)
        self._lock = threading.Lock()
        self._empty_scene = lru_cache(maxsize=4)(self._draw_empty_scene)
        self.place(settings.object)

    def place(
        self, object: Mesh | str | Path | None, *, turn: float = 0.0, shift_mm: tuple[float, float] = (0.0, 0.0)
    ) -> None:
        """Put an object on the table, turned and shifted there, or clear the table.

        The table is raised until the object's origin is level with the pivot, and stays there when it is cleared.
        """
        mesh = load_object(object) if isinstance(object, str | Path) else object
        with self._lock:
            self.mesh = mesh and mesh.moved((*shift_mm, 0), (0, 0, turn))
            self.table_height_mm = mesh.base if mesh else self.table_height_mm

    def lay(self, sheet: Mesh, *, turn: float = 0.0, shift_mm: tuple[float, float] = (0.0, 0.0)) -> None:
        """Like `place`, but the table keeps its height: for a calibration board from `Mesh.from_picture`."""
        self.place(sheet.moved((0, 0, self.table_height_mm - sheet.base)), turn=turn, shift_mm=shift_mm)

    def picture(self) -> Image:
        """What the camera sees now."""
        with self._lock:
            viewpoint, lights = self._viewpoint(self.azimuth, self.elevation), self._lights()
            scene = self._empty_scene(self.elevation, self.table_height_mm, lights).copy()
            top = (0, 0, self.table_height_mm)
            if self.settings.table == "wood":
                render(wooden_disc().moved(top), viewpoint, lights).lay_over(scene)
            if self.mesh:
                if self.settings.shadow:
                    darkness, softness_mm = (0.7, 1.0) if self.settings.shadow == "hard" else (0.4, 5.0)
                    shadow(self.mesh, viewpoint, _brightest(lights), darkness, softness_mm).lay_over(scene)
                if self.settings.hand and self._rng.random() < 2 / 3:
                    render(hand(self._rng).moved(top), self._viewpoint(0.0, self.elevation), lights).lay_over(scene)
                render(self.mesh, viewpoint, lights).lay_over(scene)
            return expose(scene, self._rng, self.settings.noise)

    def coverage(self) -> Singles:
        """The share of each pixel that the object covers now: the truth for masks."""
        if self.mesh is None:
            return np.zeros(self.size[::-1], np.float32)
        return render(self.mesh, self._viewpoint(self.azimuth, self.elevation), []).full_coverage(self.size)

    def _viewpoint(self, azimuth: float, elevation: float) -> Viewpoint:
        camera = self.calibration
        return Viewpoint(rotation(azimuth, elevation), camera.pivot_mm, camera.intrinsics, self.size)

    def _lights(self) -> tuple[Light, ...]:
        levels = [(lamp(number), self.lamp_levels.get(name, 0.0)) for number, name in enumerate(self.lamp_names)]
        lit = tuple(replace(light, colour=(level, level, level)) for light, level in levels if level > 0)
        return lit or (_ROOM_LIGHT,)

    def _draw_empty_scene(self, elevation: float, table_height_mm: float, lights: tuple[Light, ...]) -> Singles:
        backdrop, viewpoint = self.settings.backdrop, self._viewpoint(0.0, elevation)
        if isinstance(backdrop, str):
            scene = scenery(backdrop, viewpoint, table_height_mm, _brightest(lights), self.settings.seed)
            disc_colour = np.full(3, _DISC_GREY)
        else:
            colour = np.full(3, backdrop, np.float64)[::-1]
            brightness = sum((0.8 * light.diffuse + light.ambient) * light.colour[1] for light in lights)
            scene, disc_colour = filled(self.size, colour * brightness), 0.85 * colour + 14
        if self.settings.table is True:
            render(disc(disc_colour).moved((0, 0, table_height_mm)), viewpoint, lights).lay_over(scene)
        return scene


def _brightest(lights: tuple[Light, ...]) -> Light:
    return max(lights, key=lambda light: light.diffuse)
