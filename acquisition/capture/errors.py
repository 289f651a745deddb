"""Failures of a capture that no device reported."""

from viewsphere_core.errors import ViewsphereError


class CaptureError(ViewsphereError):
    """The capture cannot go on. Views that could not be vouched for have been withdrawn."""


class Mismatch(CaptureError):
    """The rig came back to a pose, and the picture was not the same."""
