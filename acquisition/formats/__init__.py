"""Other tools' layouts, in and out of a dataset."""

from acquisition.formats.poses import read_poses

__all__ = ["read_poses"]
