"""Photo cameras through the program gphoto2. Every picture is taken on request, so none is stale."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field, StringConstraints

from drivers.devices import Camera, Clock
from drivers.errors import DeviceError, DeviceTimeout
from drivers.settings import CameraSettings, Name
from viewsphere_core.frame import Frame

TIMEOUT_S = 90.0
_REMEDIES = {
    "Could not claim": "The desktop has mounted it: unmount it (on Linux, gio mount -s gphoto2)",
    "detect any camera": "Switch it on, check its cable, and turn its sleep timer off",
    "not found in configuration": "List this model's names with gphoto2 --list-config, and correct camera.config",
    "focus": "Set the lens to manual focus",
}


class GphotoSettings(CameraSettings):
    port: str | None = Field(default=None, pattern=r"^[a-z]+:[ -~]{0,200}$")
    config: dict[Annotated[str, StringConstraints(pattern=r"^[\w/][\w/.-]{0,99}$")], Name] = Field(default_factory=dict)

    @property
    def capture_s(self) -> float:
        return 3.0

    def open(self, clock: Clock) -> Camera:
        return GphotoCamera(self, clock)


def gphoto2(*arguments: str, folder: str | None = None) -> str:
    try:
        done = subprocess.run(
            ["gphoto2", *arguments],
            cwd=folder,
            env=os.environ | {"LC_ALL": "C.UTF-8", "LANGUAGE": "C"},  # its words are parsed
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_S,
        )
    except FileNotFoundError as error:
        raise DeviceError("The program gphoto2 is missing. Install it (on Debian: apt install gphoto2).") from error
    except subprocess.TimeoutExpired as error:
        raise DeviceTimeout(f"gphoto2 hung for {TIMEOUT_S:.0f} s. Switch the camera off and on again.") from error
    if done.returncode:
        said = " ".join(done.stderr.partition("For debugging")[0].replace("*", "").split())[:300]
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in said), _REMEDIES["detect any camera"])
        raise DeviceError(f"gphoto2 failed: {said}. {remedy}.")
    return done.stdout


def detected_cameras() -> list[str]:
    """Model and port of each. With none, gphoto2 still succeeds, and prints its two header lines."""
    return [" ".join(line.split()) for line in gphoto2("--auto-detect").splitlines()[2:] if line.strip()]


class GphotoCamera:
    def __init__(self, settings: GphotoSettings, clock: Clock) -> None:
        self._clock = clock
        self._port = [f"--port={settings.port}"] if settings.port else []
        self._last = b""
        if not settings.port and len(found := detected_cameras()) != 1:
            raise DeviceError(
                f"gphoto2 finds several cameras: {'; '.join(found)}. Set camera.port to the one that is meant."
                if found
                else f"gphoto2 finds no camera. {_REMEDIES['detect any camera']}."
            )
        self._settings = {name: self._set(name, value) for name, value in settings.config.items()}

    def capture(self) -> Frame:
        began = self._clock.now()
        with tempfile.TemporaryDirectory(prefix="viewsphere-") as folder:
            shot = ("--capture-image-and-download", "--filename=shot.%C", "--force-overwrite")
            gphoto2(*self._port, *shot, folder=folder)  # in the folder, since a % in its path would be a pattern
            photos = [path.read_bytes() for path in Path(folder).iterdir() if path.suffix.lower() in (".jpg", ".jpeg")]
        # The tilt sensor must not turn the picture as the arm rises.
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        image = cv2.imdecode(np.frombuffer(photos[0], np.uint8), flags) if photos and photos[0] else None
        if image is None:
            raise DeviceError("The camera delivered no whole JPEG picture. Set it to JPEG, and to manual focus.")
        if photos[0] == self._last:
            raise DeviceError("The camera delivered its last picture again. Switch it off and on again.")
        self._last = photos[0]
        return Frame(np.asarray(image, np.uint8), began, self._settings)

    def close(self) -> None:
        pass

    def _set(self, name: str, value: str) -> str:
        answer = gphoto2(*self._port, f"--set-config-value={name}={value}", f"--get-config={name}")
        current = re.search(r"^Current: (.*)$", answer, re.MULTILINE)
        if not current or current[1].strip() != value:
            choices = ", ".join(re.findall(r"^Choice: \d+ (.*)$", answer, re.MULTILINE))
            raise DeviceError(
                f"The camera was told {name} {value!r}, but reads back {current[1] if current else None!r}. Turn its "
                f"dial to manual, and set camera.config.{name} to one of its choices ({choices or 'none listed'})."
            )
        return value
