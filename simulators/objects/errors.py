"""What can go wrong with an object for the simulator."""

from viewsphere_core.errors import ViewsphereError


class MeshError(ViewsphereError):
    """An object for the simulator cannot be loaded."""
