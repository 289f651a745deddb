"""Drivers by name: the built-in ones, and those that other packages add through entry points."""

from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

from drivers.settings import CameraSettings, ControllerSettings, Section

CONTROLLERS = "viewsphere.controllers"
CAMERAS = "viewsphere.cameras"

_BUILT_IN = {
    CONTROLLERS: {
        "ciclop": "drivers.controllers.ciclop:CiclopSettings",
        "grbl": "drivers.controllers.grbl:GrblSettings",
        "grblhal": "drivers.controllers.grbl:GrblSettings",
        "marlin": "drivers.controllers.marlin:MarlinSettings",
        "simulated": "drivers.settings:ControllerSettings",
        "zaber": "drivers.controllers.zaber:ZaberSettings",
    },
    CAMERAS: {
        "genicam": "drivers.cameras.genicam:GenicamSettings",
        "gphoto2": "drivers.cameras.gphoto2:GphotoSettings",
        "opencv": "drivers.cameras.opencv:OpenCvSettings",
        "simulated": "drivers.settings:CameraSettings",
    },
}

Settings = TypeVar("Settings", bound=Section)


def controller_settings(driver: object) -> type[ControllerSettings]:
    return _find(CONTROLLERS, driver, ControllerSettings)


def camera_settings(driver: object) -> type[CameraSettings]:
    return _find(CAMERAS, driver, CameraSettings)


def _find(group: str, driver: object, base: type[Settings]) -> type[Settings]:
    """Raises ValueError, which the rig file's checks put under the right key."""
    points = {name: EntryPoint(name, target, group) for name, target in _BUILT_IN[group].items()}
    name = driver.lower() if isinstance(driver, str) else None
    if name not in points:  # reading every package's metadata is slow, so only now
        points = {point.name.lower(): point for point in entry_points(group=group)} | points
    if name not in points:
        problem = "`driver` is missing" if driver is None else f"there is no driver {driver!r:.60}"
        raise ValueError(f"{problem}; choose from {', '.join(sorted(points))}")
    try:
        found = points[name].load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"the driver {name!r} cannot be loaded ({error}); install its package again") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"the driver {name!r} is not a subclass of {base.__name__}; tell its author")
    return found
