"""The live loop: frames from a camera, a stream, a rig or a file, answered with tracked objects."""

from viewsphere.live.errors import LiveError
from viewsphere.live.loop import LiveResult, watch

__all__ = ["LiveError", "LiveResult", "watch"]
