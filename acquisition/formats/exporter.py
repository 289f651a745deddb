"""Writing a dataset's views and poses for other tools."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from acquisition.formats.cameras import ASSUMED_FIELD_DEG, Orbit, write_colmap, write_nerfstudio
from acquisition.formats.labels import Label, coco_files, splits, yolo_files
from acquisition.formats.paths import folder_names
from acquisition.formats.poses import POSES_NAME, write_poses
from acquisition.formats.sense import runs_clockwise
from acquisition.store import Dataset, DatasetError, OwnedFolder, Progress, View, contents, object_numbers, sole_writer
from acquisition.store.files import encode_png
from acquisition.store.frames import StoredFrames
from acquisition.store.parallel import parallel_map
from viewsphere_core.camera import Intrinsics, Maps
from viewsphere_core.frame import Image, Mask
from viewsphere_core.framing import ASSUMED_DISTANCE

FORMATS = ("folder", "bop", "colmap", "nerfstudio", "coco", "yolo")
_RECORD, _LOCK = ".viewsphere-export", ".viewsphere-export.lock"
Result = TypeVar("Result")

FindArea = Callable[[Image, Image | None], Mask]
"""The object's mask, from a picture of it and one of the empty table."""


@dataclass(frozen=True)
class ExportReport:
    objects: tuple[str, ...]
    views: int
    notes: tuple[str, ...] = ()  # what was assumed, or is in doubt


def export_views(
    dataset: str | Path | Dataset,
    out: str | Path,
    format: str = "folder",
    *,
    objects: Sequence[str] = (),
    find_area: FindArea | None = None,
    progress: Progress | None = None,
) -> ExportReport:
    """Write all objects, or those named, into a new or empty folder. A failed export takes its files back."""
    if not isinstance(dataset, Dataset):
        with Dataset.open(dataset) as opened:
            return export_views(opened, out, format, objects=objects, find_area=find_area, progress=progress)
    if format not in FORMATS:
        raise DatasetError(f"{format!r} is not a format. Use one of: {', '.join(FORMATS)}.")
    names, out = sorted({dataset.require_object(name) for name in objects}) or dataset.objects(), Path(out)
    if not names:
        raise DatasetError(f"{dataset.path} has no views to export. Capture or import some first.")
    warnings = tuple(f"{doubt} Until then they are left out." for doubt in dataset.warnings(names))
    if not (names := [name for name in names if dataset.unproven(name) < dataset.view_count(name)]):
        raise DatasetError(" ".join(["No view is left to export.", *warnings]))
    assumed = [] if format in ("folder", "coco", "yolo") else list(_assumptions(dataset, names))
    with _claimed(out) as owned:
        export = _Export(dataset, names, owned, find_area, progress)
        if assumed:
            owned.write(out / "ASSUMED_CAMERA.txt", "".join(f"{note}\n" for note in assumed).encode())
        layouts = {"folder": export.folder, "bop": export.bop}
        layouts.get(format, partial(export.labels if format in ("coco", "yolo") else export.scenes, format))()
    return ExportReport(tuple(names), export.done, (*assumed, *warnings, *export.notes))


def _assumptions(dataset: Dataset, names: list[str]) -> Iterator[str]:
    held = dataset.info()["objects"]
    unscaled = [name for name in names if not held[name]["calibrated"] and held[name]["own_poses"]]
    if assumed := [name for name in names if not held[name]["calibrated"] and name not in unscaled]:
        yield (
            f"There is no calibration for {'these objects' if assumed == names else ', '.join(assumed)}. The rotations "
            f"are the views' own, but the camera is assumed: {ASSUMED_FIELD_DEG:g} degrees across, "
            f"{ASSUMED_DISTANCE:g} mm away. For true geometry, run `viewsphere dataset calibrate` and export again."
        )
    if unscaled:
        yield f"No length is known of {', '.join(unscaled)}, so the translations are not millimetres."


@contextmanager
def _claimed(out: Path) -> Iterator[OwnedFolder]:
    """The folder, empty and for this export alone."""
    in_use = DatasetError(f"{out} is in use, and nothing is overwritten. Choose a new or empty folder.")
    owned = OwnedFolder(out, record=_RECORD)
    if out.is_file():
        raise in_use
    out.mkdir(parents=True, exist_ok=True)
    with sole_writer(out / _LOCK, in_use):
        try:
            owned.clear()  # what an export that was killed has left
            if contents(out):
                raise in_use
            yield owned
            owned.hand_over()
        finally:
            owned.clear()
            with suppress(OSError):  # Windows does that when the lock is let go
                (out / _LOCK).unlink()


class _Export:
    """Each layout writes its list of poses last, so an export that was killed is not mistaken for a whole one."""

    def __init__(
        self,
        dataset: Dataset,
        names: list[str],
        out: OwnedFolder,
        find_area: FindArea | None,
        progress: Progress | None,
    ) -> None:
        self._find_area = find_area
        self._dataset, self._names, self._out, self._progress = dataset, names, out.path, progress
        self._write, self._staged = out.write_all, out.staged
        self._total = sum(dataset.view_count(name) - dataset.unproven(name) for name in names)
        self.done = 0
        self.notes: list[str] = []

    def folder(self) -> None:
        """All that training reads is kept, so that the import of this folder trains to the same model."""
        from acquisition.formats.sidecar import EmptyTable, ObjectFacts, ViewFacts, write_sidecar

        dataset, facts = self._dataset, {}

        def empty_table(name: str, folder: str) -> Iterator[EmptyTable]:
            for number, (lamp, elevation, stored) in enumerate(dataset.backdrops(name)):
                file = f"{folder}/empty-table/{number:03}{Path(stored).suffix}"
                self._write({file: dataset.files.get(stored)})
                yield EmptyTable(file=file, elevation=elevation, illumination=lamp)

        def rows() -> Iterator[tuple[str, str, float, float, str, str]]:
            for name, folder in folder_names(self._names).items():
                views = dataset.proven_views(name)
                masks = f"{folder}/masks" if any(view.mask_file for view in views) else None
                own = {}
                for view, file in zip(views, self._copy(views, folder, masks), strict=True):
                    mask = f"{folder}/masks/{file}.png" if view.mask_file else ""
                    yield f"{folder}/{file}", name, view.azimuth, view.elevation, view.illumination, mask
                    if view.pose or view.placement or view.mask_origin == "found":
                        own[f"{folder}/{file}"] = ViewFacts(
                            mask_origin=view.mask_origin, pose=view.pose, placement=view.placement
                        )
                labelled = next((view for view in reversed(views) if not view.pose), None)
                facts[name] = ObjectFacts(
                    symmetry=dataset.symmetry(name),
                    calibration=dataset.calibration(name),
                    size=(labelled.width, labelled.height) if labelled else None,
                    empty_table=list(empty_table(name, folder)),
                    frames=StoredFrames.of(dataset, name),
                    views=own,
                )

        held = dataset.info()["objects"]
        with self._staged(self._out) as scratch:
            write_poses(scratch / POSES_NAME, rows(), masks=any(held[name]["masks"] for name in self._names))
            write_sidecar(scratch, facts)

    def scenes(self, format: str) -> None:
        """COLMAP and nerfstudio describe one rigid scene, so each object gets a folder."""
        for name, folder in folder_names(self._names).items():
            orbit = self._orbit(name)
            masks = self._all_masked(orbit.views)
            files = self._copy(orbit.views, f"{folder}/images", f"{folder}/masks" if masks else None)
            with self._staged(self._out / folder) as scratch:
                if format == "colmap":
                    write_colmap(orbit, scratch, files)
                else:
                    write_nerfstudio(orbit, scratch, files, masks=masks)

    def labels(self, format: str) -> None:
        views = {name: self._outlined(name) for name in self._names}
        if bare := [name for name in self._names if not self._all_masked(views[name])]:
            raise DatasetError(
                f"Some views of {bare[0]!r} have no mask and no picture of the empty table, so their labels would be "
                "guesses. Run `viewsphere outline`, or export other objects with --object."
            )

        def label(files: list[str], number: int, view: View) -> Label:
            file = files[number] + Path(view.file).suffix
            self._write({file: self._dataset.files.get(view.file)})
            mask = cv2.imdecode(np.frombuffer(self._mask(view) or b"", np.uint8), cv2.IMREAD_GRAYSCALE)
            return Label.of(file, view.object, np.asarray(mask, np.uint8))

        labels = []
        for name, stem in folder_names(self._names).items():
            files = [f"images/{split}/{stem}-{number:06}" for number, split in enumerate(splits(views[name]))]
            labels += self._each(partial(label, files), views[name])
        for file, text in (coco_files if format == "coco" else yolo_files)(labels, self._names):
            self._write({file: text.encode()})

    def bop(self) -> None:
        from acquisition.formats.bop_files import OWN_FILE, OwnObject

        numbers, own = object_numbers(self._dataset.objects()), {}
        for name in self._names:
            orbit, number = self._orbit(name), numbers[name]
            self._bop_scene(orbit, number, f"train/{number:06}")
            symmetry = self._dataset.symmetry(name)
            own[number] = OwnObject(name=name, symmetry=symmetry, calibrated=orbit.poses[0].metric).model_dump()
        self._write({OWN_FILE: json.dumps(own, indent=1).encode()})

    def _bop_scene(self, orbit: Orbit, number: int, scene: str) -> None:
        masks = self._all_masked(orbit.views)

        @cache
        def straightening(lens: Intrinsics) -> Maps | None:
            """BOP's camera has no distortion."""
            straight = Intrinsics(lens.fx, lens.fy, lens.cx, lens.cy)
            return lens.maps_to(straight, lens.size) if lens.distorts and lens.size else None

        def as_png(data: bytes, image: int, flags: int, sampling: int) -> bytes:
            straighten = straightening(orbit.poses[image].camera)
            if data.startswith(b"\x89PNG") and not straighten:
                return data
            pixels = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), flags), np.uint8)
            return encode_png(np.asarray(cv2.remap(pixels, *straighten, sampling), np.uint8) if straighten else pixels)

        def write(image: int, view: View) -> dict[str, object]:
            picture = as_png(self._dataset.files.get(view.file), image, cv2.IMREAD_COLOR, cv2.INTER_LINEAR)
            self._write({f"{scene}/rgb/{image:06}.png": picture})
            if not (masks and (found := self._mask(view))):
                return {}
            mask = as_png(found, image, cv2.IMREAD_GRAYSCALE, cv2.INTER_NEAREST)
            self._write({f"{scene}/{folder}/{image:06}_000000.png": mask for folder in ("mask", "mask_visib")})
            pixels = np.asarray(cv2.imdecode(np.frombuffer(mask, np.uint8), cv2.IMREAD_GRAYSCALE))
            box, area = cv2.boundingRect(pixels), cv2.countNonZero(pixels)
            areas = dict.fromkeys(("px_count_all", "px_count_valid", "px_count_visib"), area)
            return {"bbox_obj": box, "bbox_visib": box, **areas, "visib_fract": 1.0}

        def write_by_id(name: str, entries: Iterable[object]) -> None:
            self._write({f"{scene}/{name}": json.dumps(dict(enumerate(entries))).encode()})

        visibilities = self._each(write, orbit.views)
        if masks:
            write_by_id("scene_gt_info.json", ([entry] for entry in visibilities))
        cameras = (
            {"cam_K": pose.camera.matrix.ravel().tolist(), "depth_scale": 1.0, "illumination": view.illumination}
            for view, pose in zip(orbit.views, orbit.poses, strict=True)
        )
        write_by_id("scene_camera.json", cameras)
        poses = ({"cam_t_m2c": pose.translation, "cam_R_m2c": pose.turn.ravel().tolist()} for pose in orbit.poses)
        write_by_id("scene_gt.json", ([{"obj_id": number} | pose] for pose in poses))

    def _copy(self, views: list[View], folder: str, masks: str | None) -> list[str]:
        """Copy the pictures as they are stored, and return their names."""

        def copy(number: int, view: View) -> str:
            name = f"{number:06}.{view.file.rpartition('.')[2]}"
            self._write({f"{folder}/{name}": self._dataset.files.get(view.file)})
            if masks and (mask := self._mask(view)):
                self._write({f"{masks}/{name}.png": mask})
            return name

        return self._each(copy, views)

    def _outlined(self, name: str) -> list[View]:
        """Without the views that outlining left out, which would otherwise cost all the others their masks."""
        files = set((self._dataset.note(name, "outlines") or {}).get("left_out", ()))
        views = self._dataset.proven_views(name)
        kept = [view for view in views if view.mask_file or view.file not in files]
        if len(kept) < len(views):
            self.notes.append(f"{len(views) - len(kept)} views of {name!r} have no sound outline, and were left out.")
        return kept

    def _all_masked(self, views: list[View]) -> bool:
        """Without a picture of the empty table a mask would be a guess, and other tools take masks on trust."""
        return all(view.mask_file or (self._find_area and self._dataset.backdrop_file(view)) for view in views)

    def _orbit(self, name: str) -> Orbit:
        views = self._outlined(name)
        if not any(view.pose for view in views) and runs_clockwise(self._dataset, views):
            self.notes.append(f"The azimuths of {name!r} run clockwise, so its cameras are made from their negatives.")
            views = [replace(view, azimuth=-view.azimuth) for view in views]
        return Orbit.of(self._dataset, views)

    def _mask(self, view: View) -> bytes | None:
        if view.mask_file:
            return self._dataset.files.get(view.mask_file)
        if self._find_area is None or (empty_table := self._dataset.read_backdrop(view)) is None:
            return None
        return encode_png(self._find_area(self._dataset.read(view), empty_table))

    def _each(self, work: Callable[[int, View], Result], views: list[View]) -> list[Result]:
        results = []
        for result in parallel_map(lambda numbered: work(*numbered), enumerate(views)):
            results.append(result)
            self.done += 1
            if self._progress:
                self._progress(self.done, self._total)
        return results
