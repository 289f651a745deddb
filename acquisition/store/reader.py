"""Everything that reads a dataset."""

import difflib
import json
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2

from acquisition.store.errors import DatasetError
from acquisition.store.files import PICTURES_NAME, PictureFiles, digest_of
from acquisition.store.index import Index
from acquisition.store.looks import shares_backdrop
from acquisition.store.records import Symmetry, View, calibration_from_text, object_name, pose_from_json
from viewsphere_core.camera import Calibration
from viewsphere_core.frame import Image, Mask

OBJECT_ID = "(SELECT id FROM objects WHERE name = ? AND removal IS NULL)"
_CACHED_BACKDROPS = 4  # views come ring by ring, so one for each lamp is enough
SAME_RING_DEG = 0.5


class DatasetReader:
    """The reading part of `Dataset`. An object that is not there has no views, calibration or notes."""

    def __init__(self, path: Path, index: Index) -> None:
        self.path = path
        self.index = index
        self.files = PictureFiles(path / PICTURES_NAME)
        self._decode_backdrop = lru_cache(_CACHED_BACKDROPS)(self.files.decode)
        self._shares_backdrop = lru_cache(1024)(self._files_share_backdrop)

    def objects(self) -> list[str]:
        """The names of the objects that have views, sorted."""
        rows = self.index.rows(
            "SELECT name FROM objects WHERE EXISTS (SELECT 1 FROM views WHERE object = objects.id AND removal IS NULL)"
        )
        return sorted(name for (name,) in rows)

    def require_object(self, object: str) -> str:
        """The object's stored name; an error if it has no views."""
        if not self.view_count(name := object_name(object)):
            close = difflib.get_close_matches(name, self.objects(), 1)
            remedy = f"Did you mean {close[0]!r}?" if close else "`viewsphere dataset info` lists its objects."
            raise DatasetError(f"{self.path} has no object {name!r}. {remedy}")
        return name

    def views(self, object: str) -> list[View]:
        """An object's views, in the order they were added."""
        return self._select_views(f"object = {OBJECT_ID}", [object_name(object)])

    def view_count(self, object: str | None = None) -> int:
        """Of one object, or of all."""
        query = "SELECT count(*) FROM views WHERE removal IS NULL"
        if object is None:
            return self.index.value(query)
        return self.index.value(f"{query} AND object = {OBJECT_ID}", [object_name(object)])

    def view(self, id: int) -> View:
        views = self._select_views("views.id = ?", [int(id)]) if abs(id) < 2**63 else []
        if not views:
            raise DatasetError(f"{self.path} has no view {id}. `viewsphere dataset views` lists an object's views.")
        return views[0]

    def read(self, view: View, *, min_side: int | None = None) -> Image:
        """A view's picture. With `min_side` it may come at 1/2, 1/4 or 1/8 size, but with no side shorter than that."""
        return self.files.decode_reduced(view.file, (view.width, view.height), min_side or math.inf)

    def read_mask(self, view: View) -> Mask | None:
        return self.files.decode(view.mask_file, cv2.IMREAD_GRAYSCALE) if view.mask_file else None

    def read_backdrop(self, view: View) -> Image | None:
        """The empty table under the view's lamp, at the nearest elevation, unless that shows another backdrop."""
        file = self.backdrop_file(view)
        return self._decode_backdrop(file, cv2.IMREAD_COLOR).copy() if file else None

    def backdrop_file(self, view: View) -> str | None:
        file = self.index.value(
            f"SELECT file FROM backdrops WHERE object = {OBJECT_ID} AND illumination = ? "
            "ORDER BY abs(elevation - ?) LIMIT 1",
            [view.object, view.illumination, view.elevation],
        )
        if not file:
            return None
        first = self.first_of_ring(view.object, view.elevation, view.illumination, imported=view.time is None)
        return file if self._shares_backdrop(first or view.file, file) else None

    def first_of_ring(self, object: str, elevation: float, illumination: str, *, imported: bool) -> str | None:
        """The file of the view that stands for those taken with it, so that one comparison serves them all."""
        return self.index.value(
            f"SELECT file FROM views WHERE object = {OBJECT_ID} AND removal IS NULL AND elevation BETWEEN ? AND ? "
            "AND illumination = ? AND (time IS NULL) = ? "
            f"AND {self.index.column('placement')} = 0 ORDER BY elevation, azimuth LIMIT 1",
            [object_name(object), elevation - SAME_RING_DEG, elevation + SAME_RING_DEG, illumination, imported],
        )

    def _files_share_backdrop(self, view: str, empty_table: str) -> bool:
        pictures = self.files.decode(view, cv2.IMREAD_COLOR), self._decode_backdrop(empty_table, cv2.IMREAD_COLOR)
        return shares_backdrop(*pictures)

    def backdrops(self, object: str) -> list[tuple[str, float, str]]:
        """Lamp, elevation and file of each picture of the empty table."""
        return self.index.rows(
            f"SELECT illumination, elevation, file FROM backdrops WHERE object = {OBJECT_ID} ORDER BY 1, 2",
            [object_name(object)],
        )

    def calibration(self, object: str) -> Calibration | None:
        text = self._property(object, "calibration")
        return calibration_from_text(text) if text and self.index.parsed(text) else None

    def symmetry(self, object: str) -> Symmetry:
        return self._property(object, "symmetry") or "none"

    def note(self, object: str, name: str) -> Any:
        """The JSON value that `set_note` stored, or None."""
        query = f"SELECT value FROM notes WHERE object = {OBJECT_ID} AND name = ?"
        return self.index.parsed(self.index.value(query, [object_name(object), name]) or "null")

    def proven_views(self, object: str) -> list[View]:
        """Its views, less those that `unproven` counts: their labels may be wrong."""
        keys = set(self._unproven_keys(object))
        return [view for view in self.views(object) if view.key not in keys]

    def _unproven_keys(self, object: str) -> list[str]:
        return (self.note(object, "capture") or {}).get("unconfirmed", [])

    def unproven(self, object: str) -> int:
        """How many views a capture that was cut short has not yet checked by their pictures."""
        keys = json.dumps(self._unproven_keys(object))
        return self.index.value(
            f"SELECT count(*) FROM views WHERE object = {OBJECT_ID} AND removal IS NULL "
            "AND key IN (SELECT value FROM json_each(?))",
            [object_name(object), keys],
        )

    def warnings(self, objects: Sequence[str]) -> list[str]:
        """What whoever uses these objects' views should know."""
        return [
            f"The capture of {name!r} was cut short, so {count} of its labels are unchecked. Run `acquire` again."
            for name in objects
            if (count := self.unproven(name))
        ]

    def fingerprint(self, object: str) -> str:
        """Changes when the object's views, poses, masks, backdrops or calibration do, but not its name or symmetry."""
        views = self.index.rows(
            "SELECT printf('%s %s %.6f %.6f %Q %s %d', file, mask_file, azimuth, elevation, illumination, "
            f"{self.index.column('pose')}, {self.index.column('placement')}) "
            f"FROM views WHERE object = {OBJECT_ID} AND removal IS NULL",
            [object_name(object)],
        )
        labels = sorted(label for (label,) in views)
        return digest_of(json.dumps([labels, self.backdrops(object), self._property(object, "calibration")]).encode())

    def info(self) -> dict[str, Any]:
        """What `viewsphere dataset info --json` prints."""
        pose, placement = self.index.column("pose"), self.index.column("placement")
        rows = self.index.rows(
            "SELECT name, count(*), count(mask_file), min(elevation), max(elevation), "
            "json_group_array(DISTINCT illumination), max(width), max(height), symmetry, "
            f"min(coalesce(json_extract({pose}, '$.metric'), calibration IS NOT NULL)), count({pose}), "
            f"count(DISTINCT {placement}) "
            "FROM views NOT INDEXED JOIN objects ON objects.id = object WHERE views.removal IS NULL GROUP BY object"
        )
        objects = {
            name: {
                "views": views,
                "masks": masks,
                "empty_table": len(self.backdrops(name)),
                "unproven": self.unproven(name),
                "elevations": [lowest, highest],
                "illuminations": sorted(json.loads(lamps)),
                "size": size,
                "calibrated": bool(calibrated),
                "symmetry": symmetry,
                "own_poses": posed,
                "placements": placements,
            }
            for name, views, masks, lowest, highest, lamps, *size, symmetry, calibrated, posed, placements in sorted(
                rows
            )
        }
        return {
            "format": self.index.format,
            "views": sum(entry["views"] for entry in objects.values()),
            "removed_views": self.index.value("SELECT count(*) FROM views WHERE removal IS NOT NULL"),
            "objects": objects,
        }

    def has_had(self, object: str) -> bool:
        """Whether the name is an object's, or was before a removal or a renaming."""
        return bool(self.index.value("SELECT 1 FROM objects WHERE name = ?", [object]))

    def named_files(self, *, removed: bool = True) -> set[str]:
        """The files that the index names, with or without those that only removed rows do."""
        rows = self.index.each(
            "SELECT file, mask_file FROM views WHERE ?1 OR removal IS NULL UNION ALL SELECT file, NULL FROM backdrops "
            "WHERE ?1 OR object IN (SELECT id FROM objects WHERE removal IS NULL)",
            [removed],
        )
        return {file for row in rows for file in row if file}

    def removed_files(self, object: str) -> set[str]:
        """The pictures of the object's removed views."""
        query = f"SELECT file FROM views WHERE object = {OBJECT_ID} AND removal IS NOT NULL"
        return {file for (file,) in self.index.rows(query, [object_name(object)])}

    def vacated(self, object: str) -> list[View]:
        """One removed view for each pose that a rig took, and that no view fills now."""
        filled = {view.key for view in self.views(object)}
        removed = self._select_views(f"object = {OBJECT_ID} AND time IS NOT NULL", [object_name(object)], removed=True)
        return list({view.key: view for view in removed if view.key and view.key not in filled}.values())

    def _property(self, object: str, column: str) -> Any:
        return self.index.value(f"SELECT {column} FROM objects WHERE id = {OBJECT_ID}", [object_name(object)])

    def _select_views(self, condition: str, values: Sequence[object], *, removed: bool = False) -> list[View]:
        origin, pose, placement = map(self.index.column, ("mask_origin", "pose", "placement"))
        rows = self.index.rows(
            "SELECT views.id, name, azimuth, elevation, illumination, time, settings, width, height, key, file, "
            f"mask_file, iif(mask_file IS NULL, NULL, coalesce({origin}, 'given')), {pose}, {placement} "
            "FROM views JOIN objects ON objects.id = object "
            f"WHERE views.removal IS {'NOT ' * removed}NULL AND {condition} ORDER BY views.id",
            values,
        )
        settings = {text: self.index.parsed(text) for text in {row[6] for row in rows}}
        poses = {text: text and pose_from_json(self.index.parsed(text)) for text in {row[13] for row in rows}}
        return [View(*row[:6], settings[row[6]], *row[7:13], poses[row[13]], row[14]) for row in rows]  # type: ignore[call-arg]
