"""The dataset store: pose-labelled views in an SQLite index and picture files. Also the one reader of pictures."""

from acquisition.store.dataset import Dataset
from acquisition.store.durable import atomic_write
from acquisition.store.errors import DatasetError, OwnershipError, PictureError
from acquisition.store.files import picture_digest
from acquisition.store.frames import frames_of
from acquisition.store.ownership import OwnedFolder, checksum, contents, sole_writer
from acquisition.store.parallel import parallel_map
from acquisition.store.pictures import decode_picture, list_pictures, read_picture
from acquisition.store.placements import earlier_import, rearrange
from acquisition.store.records import (
    SYMMETRIES,
    Damage,
    MaskOrigin,
    NewView,
    Progress,
    Removal,
    Symmetry,
    View,
    object_name,
    object_numbers,
)
from acquisition.store.review import Gap, Suspect, find_gaps, find_suspects, missing_sides
from acquisition.store.thumbnails import Thumbnails, thumbnail

__all__ = [
    "SYMMETRIES",
    "Damage",
    "Dataset",
    "DatasetError",
    "Gap",
    "MaskOrigin",
    "NewView",
    "OwnedFolder",
    "OwnershipError",
    "PictureError",
    "Progress",
    "Removal",
    "Suspect",
    "Symmetry",
    "Thumbnails",
    "View",
    "atomic_write",
    "checksum",
    "contents",
    "decode_picture",
    "earlier_import",
    "find_gaps",
    "find_suspects",
    "frames_of",
    "list_pictures",
    "missing_sides",
    "object_name",
    "object_numbers",
    "parallel_map",
    "picture_digest",
    "read_picture",
    "rearrange",
    "sole_writer",
    "thumbnail",
]
