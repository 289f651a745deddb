"""What can go wrong in the live loop."""

from viewsphere_core.errors import ViewsphereError


class LiveError(ViewsphereError):
    """A source of frames, or a place for results, cannot be used."""
