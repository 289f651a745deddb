"""What can go wrong in training and recognition."""

from viewsphere_core.errors import ViewsphereError


class ModelError(ViewsphereError):
    """A model is missing, damaged, from a newer release, or cannot be trained from these views."""


class QueryError(ViewsphereError):
    """A picture or a search option cannot be used."""


class NoOutline(ModelError):
    """In most of an object's views, nothing is clearly the object."""


class NoPoses(ModelError):
    """Pictures do not show for certain how they lie to each other."""
