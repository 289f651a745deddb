"""What can go wrong with stored data."""

from viewsphere_core.errors import ViewsphereError


class DatasetError(ViewsphereError):
    """A dataset, or data on its way in or out of one, cannot be used."""


class PictureError(ViewsphereError):
    """A picture is missing, damaged, too large or of an unknown kind."""
