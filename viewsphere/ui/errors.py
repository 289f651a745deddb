"""What the page itself refuses."""

from drivers.errors import ViewsphereError


class PageError(ViewsphereError):
    """The page cannot be served, or cannot do this now."""
