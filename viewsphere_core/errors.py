"""The root of the errors that a user can mend. Every message names the cause and the remedy."""


class ViewsphereError(Exception):
    """The command line prints these as one message, without a traceback."""


class CameraError(ViewsphereError, ValueError):
    """Intrinsics cannot be read, are not those of a camera, or do not fit a picture."""
