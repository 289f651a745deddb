"""Finding the masks that a dataset's views lack, and keeping them there."""

import os
import threading
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.store import Dataset, Progress, View, parallel_map
from recognition.errors import NoOutline
from recognition.modelling.views import WORKING_SIDE, ObjectViews, group_by_pose
from recognition.outlines.agreement import disagreeing, same_outline
from recognition.outlines.finding import SURVEY_VIEWS, evenly, segmented
from recognition.outlines.plain import is_plain, plain_area
from recognition.outlines.sighting import box_round
from viewsphere_core.frame import Image, Mask
from viewsphere_core.shrinking import shrunk

Way = Literal["plain", "network"]
NOTE = "outlines"  # {"mark": [file, places], "left_out": [file, ...]}; a picture's file outlasts a merge, its id not
SIDE = 768  # pictures are outlined with their shorter side shrunk to this
NAMED_VIEWS = 10
UNSOUND = 0.03  # the share of plain outlines that may contradict the rest; dark parts before black are lost in more

_one_at_a_time = threading.Lock()  # an object's views take all cores


class Outlines:
    """A dataset as training reads it for one object. Masks that it cannot store, being read-only, are held here."""

    def __init__(self, dataset: Dataset, name: str) -> None:
        self._dataset, self._name = dataset, name
        self._note = dataset.note(name, NOTE) or {}
        self._held: dict[int, NDArray | None] = {}  # by view id, as PNG files

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dataset, name)

    def read_mask(self, view: View) -> Mask | None:
        if view.id not in self._held:
            return self._dataset.read_mask(view)
        return None if (file := self._held[view.id]) is None else np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE))

    def left_out(self, views: Iterable[View]) -> list[View]:
        files = set(self._note.get("left_out", ()))
        return [view for view in views if view.file in files and view.mask_origin != "given" and not self._has(view)]

    def lacking(self, views: Sequence[View]) -> list[View]:
        """Those that have no mask, and have not been tried."""
        tried = set(self.left_out(views))
        return [view for view in views if not self._has(view) and view not in tried]

    def are_plain(self, views: Sequence[View]) -> bool:
        """Whether training may take their outlines from the backdrop's colour as it goes."""
        poses = group_by_pose(views)
        chosen = [poses[index][0] for index in evenly(len(poses), SURVEY_VIEWS)]
        seen = ((self.read(view, min_side=WORKING_SIDE), self.read_backdrop(view)) for view in chosen)
        return "mark" not in self._note and is_plain(seen)

    def forget(self, mark: tuple[View, NDArray] | None) -> None:
        """Start anew, perhaps from a user's point or box. The dataset changes only once `find` has succeeded."""
        self._held = {view.id: None for view in self._dataset.views(self._name) if view.mask_origin != "given"}
        self._note = {"mark": [mark[0].file, mark[1].tolist()]} if mark else {}

    def find(self, views: Sequence[View], way: Way | None, progress: Progress) -> None:
        """Give each of these views a mask or leave it out; or refuse the object, and store nothing.

        With no `way`, the backdrop's colour is used where it is plain, and the outlines from it agree.
        """
        every, poses = self._dataset.proven_views(self._name), same_outline(views)
        if way or not self.are_plain(views):
            self._hold(poses, every, way or "network", progress)
        elif self._hold(poses, every, "plain", progress) > max(UNSOUND * len(poses), 2):
            self._held |= dict.fromkeys(view.id for view in views)
            self._hold(poses, every, "network", progress)
        failed = [view for view in views if not self._has(view)]
        if len(failed) > (len(failed) + sum(map(self._has, every))) / 2:
            raise NoOutline(
                f"Nothing stands out as the object in the views of {self._name!r}: {len(failed)} of {len(views)} have "
                "no sound outline. If it is there, draw a box round it in one view, with `viewsphere outline DATASET "
                f"--view {views[0].id} --box LEFT TOP WIDTH HEIGHT`; `--draw FOLDER` writes the pictures. Or "
                "photograph it larger, in the middle, before a backdrop of another colour."
            )
        self._note["left_out"] = sorted({*self._note.get("left_out", ()), *(view.file for view in failed)})
        self._store()

    def _hold(self, poses: list[list[View]], every: list[View], way: Way, progress: Progress) -> int:
        """Outline these poses. Returns how many of them disagree with the rest, and so get no mask."""
        with _one_at_a_time:
            progress(0, len(poses))
            for done, (lamps, mask) in enumerate(zip(poses, self._masks(poses, every, way), strict=True), 1):
                file = cv2.imencode(".png", mask)[1] if mask is not None and mask.any() else None
                self._held |= dict.fromkeys((view.id for view in lamps), file)
                progress(done, len(poses))
        disagreeing = self._disagreeing([view for view in every if self._has(view)])
        odd = [lamps for lamps in poses if any(view.id in disagreeing for view in lamps)]
        self._held |= dict.fromkeys(view.id for lamps in odd for view in lamps)
        return len(odd)

    def _has(self, view: View) -> bool:
        return self._held.get(view.id, view.mask_file) is not None

    def _picture(self, view: View) -> Image:
        return shrunk(self.read(view, min_side=SIDE), shorter=SIDE)

    def _masks(self, poses: list[list[View]], every: list[View], way: Way) -> Iterable[Mask | None]:
        views = [lamps[0] for lamps in poses]
        if way == "plain":
            return parallel_map(lambda view: plain_area(self._picture(view), self.read_backdrop(view)), views, chunk=1)
        marks = self._marks(every)
        views += [view for view in marks if view not in views]
        return segmented(
            len(poses),
            lambda index: self._picture(views[index]),
            {views.index(view): places for view, places in marks.items()},
            hints=lambda index: _origin(views[index]),
            empty_table=lambda index: self.read_backdrop(views[index]),
        )

    def _marks(self, views: list[View]) -> dict[View, NDArray]:
        """What is known of which thing is meant: the user's mark, and boxes round masks that other views have."""
        masked = [view for view in views if self._has(view)]
        masks = {masked[index]: self.read_mask(masked[index]) for index in evenly(len(masked), SURVEY_VIEWS // 2)}
        marks = {view: box_round(mask > 0) for view, mask in masks.items() if mask is not None and mask.any()}
        file, places = self._note.get("mark", (None, None))
        return marks | {view: np.array(places) for view in [view for view in views if view.file == file][:1]}

    def _disagreeing(self, views: list[View]) -> set[int]:
        if not views:
            return set()
        framed = ObjectViews(self, self._name, views)
        masks = {lamps[0]: framed.picture(lamps[0]).mask for lamps in same_outline(framed.views)}
        return {view.id for view in disagreeing(framed, masks)}

    def _store(self) -> None:
        if not all(os.access(path, os.W_OK) for path in (self._dataset.path, self._dataset.index.path)):
            return
        ids = list(self._held)
        self._dataset.set_note(self._name, NOTE, self._note)
        for first in range(0, len(ids), 64):
            masks = {id: self.read_mask(self._dataset.view(id)) for id in ids[first : first + 64]}
            self._dataset.set_masks(masks, origin="found")
        self._held.clear()


def named(views: Sequence[View]) -> str:
    listed = [f"{view.id} (azimuth {view.azimuth:.0f}, elevation {view.elevation:.0f})" for view in views]
    more = f" and {len(listed) - NAMED_VIEWS} more" if len(listed) > NAMED_VIEWS else ""
    return f"view{'s' * (len(views) > 1)} {', '.join(listed[:NAMED_VIEWS])}{more}"


def _origin(view: View) -> NDArray | None:
    """Where a view's own pose says that the object is."""
    return (view.pose.project(np.zeros((1, 3))) + 0.5) / (view.width, view.height) if view.pose else None
