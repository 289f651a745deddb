"""What can go wrong with stored data."""

from viewsphere_core.errors import ViewsphereError


class DatasetError(ViewsphereError):
    """A dataset, or data on its way in or out of one, cannot be used."""


class IndexDamaged(DatasetError):
    """A dataset's index is lost or damaged, and must be rebuilt before anything else is done."""


class DiskFull(DatasetError):
    """A dataset's index cannot be written for lack of room."""


class OwnershipError(ViewsphereError):
    """A file that viewsphere did not make is where a command would write."""


class PictureError(ViewsphereError):
    """A picture is missing, damaged, too large or of an unknown kind."""
