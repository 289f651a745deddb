"""Where an object's views leave gaps, and which of them look wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store.errors import DatasetError
from acquisition.store.parallel import parallel_map
from acquisition.store.reader import SAME_RING_DEG, DatasetReader
from acquisition.store.records import Progress, View
from viewsphere_core.geometry import Floats, rotation, separation, wrap

_THUMBNAIL = 32
_DETAIL_SIDE = 128
_NEIGHBOURS = 4
_COMPARABLE_DEG = 21  # further apart, a box seen edge-on is rightly unlike its neighbours
_TAUGHT_DEG = 21  # a hole lies 1.2 spacings from any view, and beyond 25° poses go wrong

_BRIDGED_DEG = 45  # from a side's own direction, within which a view shows it
_SIDES = {"front": (0, 0), "left": (90, 0), "back": (180, 0), "right": (270, 0), "top": (0, 90), "underside": (0, -90)}


@dataclass(frozen=True)
class Suspect:
    view: View
    reason: str


@dataclass(frozen=True)
class Gap:
    """A pose at which the object's other views suggest that one is missing."""

    azimuth: float
    elevation: float
    illumination: str


def find_gaps(views: Sequence[View]) -> list[Gap]:
    """The holes in each lamp's rings of views or, if the views are scattered, in the part of the sphere they span.

    Views with poses of their own follow no plan, so between them a hole is only what no view bridges.
    """
    gaps = []
    for lamp, lit in _by_lamp(views).items():
        rings = [ring for ring in rings_of(lit) if len(ring) >= 4]
        in_rings = sum(map(len, rings)) >= 0.8 * len(lit) and np.ptp([view.elevation for view in rings[0]]) < 1
        if any(view.pose for view in lit):
            poses = _sphere_gaps(lit, _TAUGHT_DEG)
        else:
            poses = [pose for ring in rings for pose in _ring_gaps(ring)] if in_rings else _sphere_gaps(lit, 3)
        gaps += [Gap(round(azimuth, 2), round(elevation, 2), lamp) for azimuth, elevation in poses]
    return gaps


def missing_sides(views: Sequence[View | Gap]) -> list[str]:
    """Those that no view shows. The front is what azimuth 0 shows, and left and right are as seen from there."""
    seen = rotation([view.azimuth for view in views], [view.elevation for view in views])[:, 2]
    return [side for side, at in _SIDES.items() if (seen @ rotation(*at)[2]).max() < np.cos(np.radians(_BRIDGED_DEG))]


def find_suspects(dataset: DatasetReader, object: str, progress: Progress | None = None) -> list[Suspect]:
    """Views that are damaged, blank, frozen, blurred, of another size, or unlike those around them."""
    views = dataset.views(dataset.require_object(object))
    sizes = Counter((view.width, view.height) for view in views if not view.pose).most_common(1)
    frozen = _repeated(views) if dataset.symmetry(object) == "none" else set()
    emptied = {lamp for lamp, _, _ in dataset.backdrops(object)}
    reasons, looks = {}, {}
    for done, (view, look) in enumerate(zip(views, parallel_map(partial(_look, dataset), views), strict=True), 1):
        if look is None:
            reasons[view.id] = "its file is damaged or missing"
        elif not view.pose and (view.width, view.height) != sizes[0][0]:
            reasons[view.id] = "its size is not that of the other views"
        elif np.ptp(look.thumbnail.reshape(-1, 3), axis=0).max() < 4:
            reasons[view.id] = "it is blank"
        elif view.id in frozen:
            reasons[view.id] = "the same picture is stored at another pose"
        elif view.illumination in emptied and not view.mask_file and not _has_backdrop(dataset, view):
            reasons[view.id] = "its backdrop is not that of the empty table, which training therefore passes over"
        else:
            looks[view.id] = look
        if progress:
            progress(done, len(views))
    for lit in _by_lamp([view for view in views if view.id in looks]).values():
        reasons.update(_outliers(lit, [looks[view.id] for view in lit]))
    return [Suspect(view, reasons[view.id]) for view in views if view.id in reasons]


@dataclass(frozen=True)
class _Look:
    thumbnail: NDArray[np.uint8]
    sharpness: float


def _look(dataset: DatasetReader, view: View) -> _Look | None:
    try:
        picture = dataset.read(view, min_side=_DETAIL_SIDE)
    except DatasetError:
        return None
    small = cv2.resize(picture, (_DETAIL_SIDE, _DETAIL_SIDE), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
    detail = cv2.norm(cv2.Laplacian(grey, cv2.CV_16S)) / (cv2.meanStdDev(grey)[1].item() + 1)
    thumbnail = cv2.resize(small, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    return _Look(np.asarray(thumbnail, np.uint8).ravel(), detail)


def _has_backdrop(dataset: DatasetReader, view: View) -> bool:
    try:
        return dataset.backdrop_file(view) is not None
    except DatasetError:  # a damaged file, which is another view's finding or `verify`'s
        return True


def _outliers(views: list[View], looks: list[_Look]) -> Iterator[tuple[int, str]]:
    if len(views) < 2 * _NEIGHBOURS:
        return
    poses = rotation([view.azimuth for view in views], [view.elevation for view in views])
    around = _nearest(poses.reshape(-1, 9), poses.reshape(-1, 9), _NEIGHBOURS + 1)[:, 1:]
    difference = np.array(
        [
            min(cv2.norm(look.thumbnail, looks[other].thumbnail, cv2.NORM_L1) for other in others)
            for look, others in zip(looks, around, strict=True)
        ]
    )
    # Some sides of an object change faster than others, so a view is judged by its neighbours too.
    usual = np.maximum(np.median(difference[around], axis=1), np.median(difference)) + 0.1 * looks[0].thumbnail.size
    sharpness = np.array([look.sharpness for look in looks])
    comparable = separation(poses[:, None], poses[around]).min(axis=1) < _COMPARABLE_DEG
    comparable &= [not view.pose for view in views]  # a hand-held camera frames each picture its own way
    for number in np.flatnonzero(comparable & (difference > 2.5 * usual)):
        yield views[number].id, "it is unlike the views around it"
    for number in np.flatnonzero(sharpness < 0.5 * sharpness[around].min(axis=1)):
        yield views[number].id, "it is blurred"


def _repeated(views: Sequence[View]) -> set[int]:
    poses = defaultdict(set)
    for view in views:
        poses[view.file].add((view.azimuth, view.elevation))
    return {view.id for view in views if len(poses[view.file]) > 1}


def _by_lamp(views: Sequence[View]) -> dict[str, list[View]]:
    groups = defaultdict(list)
    for view in views:
        groups[view.illumination].append(view)
    return groups


def rings_of(views: Sequence[View]) -> list[list[View]]:
    rings: list[list[View]] = []
    for view in sorted(views, key=lambda view: view.elevation):
        if not rings or view.elevation - rings[-1][-1].elevation > SAME_RING_DEG:
            rings.append([])
        rings[-1].append(view)
    return rings


def _ring_gaps(ring: list[View]) -> Iterator[tuple[float, float]]:
    azimuths = np.unique([round(view.azimuth, 1) % 360 for view in ring])
    steps = np.diff(azimuths, append=azimuths[0] + 360)
    usual = np.quantile(steps, 0.5, method="lower")
    for azimuth, step in zip(azimuths, steps, strict=True):
        parts = int(step / usual + 0.4)
        for part in range(1, parts):
            yield wrap(azimuth + step * part / parts), ring[0].elevation


def _sphere_gaps(views: list[View], least_spacing: float) -> list[tuple[float, float]]:
    if len(views) < 2 * _NEIGHBOURS:
        return []
    elevations = [view.elevation for view in views]
    held = rotation([view.azimuth for view in views], elevations)[:, 2]
    spacing = np.quantile(np.linalg.norm(held - held[_nearest(held, held, 2)[:, 1]], axis=1), 0.9)
    spacing = max(spacing, np.radians(least_spacing))
    azimuth, elevation = (grid.ravel() for grid in np.mgrid[0:360:2, min(elevations) : max(elevations) + 1e-6 : 2])
    probes = rotation(azimuth, elevation)[:, 2]
    distance = np.linalg.norm(probes - held[_nearest(probes, held, 1)[:, 0]], axis=1)
    gaps = []
    while distance[farthest := distance.argmax()] > 1.2 * spacing:
        gaps.append((float(azimuth[farthest]), float(elevation[farthest])))
        distance = np.minimum(distance, np.linalg.norm(probes - probes[farthest], axis=1))
    return gaps


def _nearest(queries: Floats, points: Floats, count: int) -> NDArray[np.int32]:
    """The indices of each query's nearest points, nearest first."""
    index = cv2.flann.Index(points.astype(np.float32), {"algorithm": 4})  # one exact k-d tree
    return np.asarray(index.knnSearch(queries.astype(np.float32), count, params={"checks": -1})[0], np.int32)
