"""What the page itself refuses."""

from viewsphere_core.errors import ViewsphereError


class PageError(ViewsphereError):
    """The page cannot be served, or cannot do this now."""
