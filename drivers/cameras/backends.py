"""How each system's OpenCV backend names and treats a webcam's controls."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass

import cv2

CONTROLS = ("exposure", "white_balance", "focus")


@dataclass(frozen=True)
class Control:
    value: int  # the property that holds it
    mode: int  # the property that makes it automatic
    manual: int = 0  # what is written to `mode`
    automatic: int = 1
    reads_automatic: tuple[int, ...] = (1,)  # what `mode` reads back while it is automatic


@dataclass(frozen=True)
class Backend:
    api: int
    controls: Mapping[str, Control]
    format_last: bool = False  # setting the size forgets the pixel format
    grab_waits: bool = True  # or `grab` returns at once, and only `read` waits for a frame


_FOCUS = Control(cv2.CAP_PROP_FOCUS, cv2.CAP_PROP_AUTOFOCUS)
_BACKENDS = {
    "linux": Backend(
        cv2.CAP_V4L2,
        {
            "exposure": Control(cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_AUTO_EXPOSURE, 1, 3, reads_automatic=(0, 2, 3)),
            "white_balance": Control(cv2.CAP_PROP_WB_TEMPERATURE, cv2.CAP_PROP_AUTO_WB),
            "focus": _FOCUS,
        },
    ),
    "win32": Backend(
        cv2.CAP_DSHOW,
        {
            "exposure": Control(cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_AUTO_EXPOSURE),
            "white_balance": Control(cv2.CAP_PROP_WHITE_BALANCE_BLUE_U, cv2.CAP_PROP_AUTO_WB),
            "focus": _FOCUS,
        },
        format_last=True,
        grab_waits=False,
    ),
}


def this_systems() -> Backend:
    """macOS's AVFoundation backend has no controls at all."""
    return _BACKENDS.get(sys.platform, Backend(cv2.CAP_ANY, {}))
