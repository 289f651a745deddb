"""Everything that adds to a dataset. Files are made durable before the index names them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import cv2
import numpy as np

from acquisition.store.errors import DatasetError
from acquisition.store.files import encode_png, enlarged
from acquisition.store.looks import shares_backdrop
from acquisition.store.parallel import parallel_map
from acquisition.store.reader import OBJECT_ID, DatasetReader
from acquisition.store.records import (
    SYMMETRIES,
    MaskOrigin,
    NewView,
    Successor,
    Symmetry,
    View,
    calibration_to_text,
    checked_pose,
    object_name,
    pose_to_text,
)
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image, Mask


class DatasetWriter(DatasetReader):
    """The adding part of `Dataset`. Every change is durable when its call returns."""

    def add_view(
        self,
        object: str,
        image: Image,
        *,
        azimuth: float,
        elevation: float,
        illumination: str = "",
        time: float | None = None,
        settings: Mapping[str, float | str] | None = None,
        mask: Mask | None = None,
        key: str | None = None,
    ) -> View:
        """Store a view. If the object has one with this `key`, that one is returned and nothing is added."""
        name, pose = object_name(object), checked_pose(azimuth, elevation)
        if held := self._select_views(f"object = {OBJECT_ID} AND key = ?", [name, key]):
            return held[0]
        file, mask_file = self.put_picture(image, mask)
        height, width = image.shape[:2]
        view = NewView(name, *pose, illumination, width, height, file, mask_file, time, settings or {}, key)
        self.files.sync(filter(None, (file, mask_file)))
        with self.index.transaction():
            return self.view(self._insert(self._object_id(name), view)[0])

    def add_views(self, views: Sequence[NewView]) -> int:
        """Store many views, whose files are in `files`, with one commit. Returns how many were not there before."""
        self.files.sync(file for view in views for file in (view.file, view.mask_file) if file)
        return len(self.insert_views(views))

    def insert_views(self, views: Sequence[NewView]) -> list[int]:
        """`add_views` for files that are durable already. Returns the ids of the new views, in order."""
        with self.index.transaction():
            ids = {name: self._object_id(name) for name in dict.fromkeys(view.object for view in views)}
            return [id for id, is_new in (self._insert(ids[view.object], view) for view in views) if is_new]

    def put_picture(self, image: Image, mask: Mask | None = None) -> tuple[str, str | None]:
        """Write the files of a `NewView`, and return their names."""
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            raise DatasetError(f"A picture must be height x width x 3 of uint8, not {image.shape} of {image.dtype}.")
        mask_file = None if mask is None else self.put_mask(mask, image.shape[1], image.shape[0])
        return self.files.put(encode_png(image)), mask_file

    def put_mask(self, mask: Mask, width: int, height: int) -> str:
        if mask.shape != (height, width):
            raise DatasetError(
                f"A mask of shape {mask.shape} does not fit its {width}x{height} picture. Make it again."
            )
        return self.files.put(encode_png((mask > 0) * np.uint8(255)))

    def set_masks(self, masks: Mapping[int, Mask | None], *, origin: MaskOrigin) -> None:
        """Give views these masks, by their ids, or none. A mask may be of the picture shrunk.

        What viewsphere has found never takes the place of a mask that the user gave.
        """

        def write(view: View) -> str | None:
            mask = masks[view.id]
            return (
                None
                if mask is None
                else self.put_mask(enlarged(mask, view.width, view.height), view.width, view.height)
            )

        views = [view for view in map(self.view, masks) if origin == "given" or view.mask_origin != "given"]
        files = list(parallel_map(write, views, chunk=1))
        self.files.sync(filter(None, files))
        with self.index.transaction() as connection:
            self._require_files(*files)
            rows = [(file, file and origin, view.id) for view, file in zip(views, files, strict=True)]
            connection.executemany("UPDATE views SET mask_file = ?, mask_origin = ? WHERE id = ?", rows)

    def add_backdrop(self, object: str, image: Image, *, elevation: float, illumination: str = "") -> None:
        """Store a picture of the empty table, in place of an earlier one for that elevation and lamp."""
        first = self.first_of_ring(object, elevation, illumination, imported=False)
        if first and not shares_backdrop(self.files.decode(first, cv2.IMREAD_COLOR), image):
            raise DatasetError(
                f"The empty table does not look as it does behind {object!r}: the backdrop, the light or the camera "
                "has changed since its views were taken. They are kept, and train as they are. Put things back and "
                "run the command again, or give --no-backdrop."
            )
        self.link_backdrop(object, illumination, checked_pose(0, elevation)[1], self.put_picture(image)[0])

    def link_backdrop(self, object: str, illumination: str, elevation: float, file: str) -> None:
        self.files.sync([file])
        with self.index.transaction() as connection:
            self._require_files(file)
            row = (self._object_id(object), illumination, elevation, file)
            connection.execute("INSERT OR REPLACE INTO backdrops VALUES (?, ?, ?, ?)", row)

    def set_calibration(self, object: str, calibration: Calibration | None) -> None:
        self._set_property(object, "calibration", calibration_to_text(calibration) if calibration else None)

    def adopt_calibration(self, object: str, calibration: Calibration | None) -> None:
        """Prepare for views from elsewhere. One calibration describes all of an object's views, so they must agree."""
        name, held = object_name(object), self.calibration(object)
        if not self.view_count(name):
            self.set_calibration(name, calibration)
        elif not (held.agrees_with(calibration) if held and calibration else held == calibration):
            raise DatasetError(
                f"{self.path} already has views of {name!r} with another calibration. Rename one of the two objects "
                "with `viewsphere dataset rename`, or use a new dataset."
            )

    def set_symmetry(self, object: str, symmetry: Symmetry) -> None:
        if symmetry not in SYMMETRIES:
            raise DatasetError(f"{symmetry!r} is not a symmetry. Use one of: {', '.join(SYMMETRIES)}.")
        self._set_property(object, "symmetry", symmetry)

    def set_note(self, object: str, name: str, value: object) -> None:
        """Keep a JSON value with an object. It follows a rename, and goes when the object is removed."""
        with self.index.transaction() as connection:
            row = (self._object_id(object), name, json.dumps(value))
            connection.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", row)

    def _set_property(self, object: str, column: str, value: str | None) -> None:
        with self.index.transaction() as connection:
            connection.execute(f"UPDATE objects SET {column} = ? WHERE id = ?", (value, self._object_id(object)))

    def _object_id(self, object: str) -> int:
        """Makes the object if it is new, so it is called inside a transaction."""
        name = object_name(object)
        if id := self.index.value(f"SELECT {OBJECT_ID}", [name]):
            return id
        id = self.index.value("INSERT INTO objects (name) VALUES (?) RETURNING id", [name])
        for (removal,) in self.index.rows("SELECT removal FROM objects WHERE name = ? AND removal > 0", [name]):
            self.note_successor(removal, Successor(object=id))
        return id

    def note_successor(self, removal: int, successor: Successor) -> None:
        self.index.rows("INSERT INTO successions VALUES (?, ?)", (removal, json.dumps(asdict(successor))))

    def _insert(self, object_id: int, view: NewView) -> tuple[int, bool]:
        """The view's id, and whether it is new. A view without a key is known by its picture, pose and lamp."""
        label = (*checked_pose(view.azimuth, view.elevation), view.illumination)
        same = "key = ?" if view.key is not None else "azimuth = ? AND elevation = ? AND illumination = ? AND file = ?"
        values = (view.key,) if view.key is not None else (*label, view.file)
        query = f"SELECT id FROM views WHERE object = ? AND removal IS NULL AND {same}"
        if held := self.index.value(query, (object_id, *values)):
            return held, False
        self._require_files(view.file, view.mask_file)
        settings = json.dumps(dict(view.settings), default=float)
        row = (object_id, *label, view.time, settings, view.width, view.height, view.key, view.file, view.mask_file)
        own = (view.mask_origin, view.pose and pose_to_text(view.pose), view.placement)
        query = f"INSERT INTO views VALUES (NULL, {'?, ' * len(row)}NULL, ?, ?, ?) RETURNING id"
        return self.index.value(query, (*row, *own)), True

    def _require_files(self, *files: str | None) -> None:
        # A purge deletes files that no row names, and holds the write lock while it does: so does this check.
        if not all(self.files.has(file) for file in files if file):
            raise DatasetError(f"{self.path} was purged while views were being added. Run the command again.")
