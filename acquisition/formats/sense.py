"""Which way imported azimuths run. Recognition answers in either, but cameras made from clockwise ones are wrong."""

from collections.abc import Sequence

import cv2
import numpy as np

from acquisition.formats.spin import measure_spin
from acquisition.store import Dataset, View
from acquisition.store.records import NewView
from acquisition.store.review import rings_of

_NOTE = "clockwise"
_FEWEST_VIEWS = 36  # in a ring, for corners to be tracked from one to the next
_HIGHEST_DEG = 60
_TRACKED_SIDE = 256


def note_clockwise(dataset: Dataset, views: Sequence[NewView]) -> None:
    """One view of each object is noted with its label, so that the note lapses if the labels are corrected."""
    for name, view in {view.object: view for view in views if view.azimuth % 180}.items():
        dataset.set_note(name, _NOTE, [view.file, view.azimuth])


def runs_clockwise(dataset: Dataset, views: Sequence[View]) -> bool:
    """Whether that was noted, or the fullest ring shows it. A rig's views, and coarse rings, are taken as they are."""
    if dataset.note(views[0].object, _NOTE) in ([view.file, view.azimuth] for view in views):
        return True
    imported = [view for view in views if view.time is None and 0 <= view.elevation <= _HIGHEST_DEG]
    lit = [view for view in imported if view.illumination == imported[0].illumination]
    ring = max([[], *rings_of(lit)], key=len)
    ring.sort(key=lambda view: view.azimuth)
    if len(ring) < _FEWEST_VIEWS or np.abs(np.diff([view.azimuth for view in ring]) * len(ring) / 360 - 1).max() > 0.5:
        return False
    scale = min(1, _TRACKED_SIDE / max(ring[0].width, ring[0].height))
    size = (round(ring[0].width * scale), round(ring[0].height * scale))
    pictures = (cv2.resize(dataset.read(view, min_side=min(size)), size, interpolation=cv2.INTER_AREA) for view in ring)
    spin = measure_spin([np.asarray(cv2.cvtColor(each, cv2.COLOR_BGR2GRAY), np.uint8) for each in pictures], len(ring))
    return spin is not None and spin.direction < 0
