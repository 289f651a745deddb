"""Importing photographs, or a video's frames, whose poses must be found."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from acquisition.charuco import CharucoBoard
from acquisition.formats import ImportReport
from acquisition.formats.empty_table import empty_table_of, unused_note
from acquisition.formats.photographs import Photograph, listed, read_photographs
from acquisition.store import Dataset, DatasetError, NewView, Progress, parallel_map
from acquisition.store.files import enlarged
from recognition.errors import NoPoses
from recognition.outlines import Prompt, find_outlines
from recognition.outlines.finding import evenly, outline_in_box
from recognition.outlines.plain import is_plain, plain_area
from recognition.placements import add_placement
from recognition.reconstruction import FEWEST_VIEWS, Marks, Verdict, in_own_axes, place_pictures
from viewsphere_core.frame import Image, Mask
from viewsphere_core.framing import CameraPose

LEAST_PLACED = 0.5  # of the outlined pictures; fewer would leave most sides untaught
ADVICE = (
    "Take 30 or more sharp pictures, at most 15° apart, with the object large and in the middle. Stand a plain, shiny "
    "or symmetric object on a newspaper, leave it there, and walk round it. If other things are as prominent, mark "
    "it with --point or --box."
)


@dataclass(frozen=True)
class Wishes:
    """What the user has said of the photographs."""

    name: str
    length: float | None = None
    point: Sequence[float] | None = None
    box: Sequence[float] | None = None
    marked: str | None = None  # the name of the picture that those are in; by default the first
    empty_tables: Mapping[Path, Image] = field(default_factory=dict)

    @property
    def need_poses(self) -> bool:
        """Whether angles alone would not meet them."""
        return any(each is not None for each in (self.length, self.point, self.box))


class Stages:
    """One progress for several stages, each with its usual share of the time."""

    def __init__(self, progress: Progress | None) -> None:
        self._progress, self._done = progress, 0

    def next(self, percent: int) -> Progress:
        start, self._done = self._done, self._done + percent

        def report(done: int, total: int) -> None:
            if self._progress:
                self._progress(start + percent * done // max(total, 1), 100)

        return report


@contextmanager
def tidying(dataset: Dataset) -> Iterator[None]:
    """Delete the files that the block writes, unless a view has come to name them."""
    with dataset.files.noting() as written:
        try:
            yield
        finally:
            with dataset.index.transaction():
                dataset.files.delete(map(dataset.files.path, written - dataset.named_files()))


def import_folder(folder: Path, dataset: Dataset, wishes: Wishes, stages: Stages) -> ImportReport:
    with tidying(dataset):
        photographs, notes = read_photographs(folder, dataset, stages.next(10))
        report = import_photographs(photographs, dataset, wishes, stages)
    empties = [empty_table_of(each.picture, list(wishes.empty_tables.values())) for each in photographs]
    unused = [path for path, image in wishes.empty_tables.items() if not any(image is each for each in empties)]
    return replace(report, notes=(*notes, *unused_note(unused), *report.notes))


def import_photographs(
    photographs: list[Photograph],
    dataset: Dataset,
    wishes: Wishes,
    stages: Stages,
    *,
    source: str = "",
    thinned: Callable[[dict[int, CameraPose]], dict[int, CameraPose]] = dict,
) -> ImportReport:
    """`source` identifies a video, and `thinned` chooses among the poses of its frames."""
    if len(photographs) < FEWEST_VIEWS:
        raise NoPoses(f"{len(photographs)} different pictures are too few to find their poses. {ADVICE}")
    pictures = [each.picture for each in photographs]
    masks = outlines_in(pictures, wishes.empty_tables, _prompt(photographs, wishes), stages.next(50))
    verdict = place_pictures(pictures, masks, [each.exif.focal for each in photographs], stages.next(35))
    if verdict.sound and verdict.scene.wide:
        masks, verdict = _outlined_again(pictures, masks, verdict)
    notes = list(_left_out(photographs, masks, verdict))
    outlined = sum(mask is not None for mask in masks)
    if len(verdict.sound) < max(LEAST_PLACED * outlined, 1):
        raise NoPoses(
            f"The poses of {wishes.name!r} could not be found: it is outlined in {outlined} of {len(pictures)} "
            f"pictures, and {len(verdict.sound)} fit together for certain. Nothing was stored. {ADVICE}"
        )
    marks = {} if wishes.length else _board_marks(pictures, verdict.sound)
    poses, length = in_own_axes(verdict, wishes.length, marks)

    def view(index: int) -> NewView:
        file, size, mask = photographs[index].file, photographs[index].size, masks[index]
        mask_file = None if mask is None else dataset.put_mask(enlarged(mask, *size), *size)
        return NewView(wishes.name, 0, 0, "", *size, file, mask_file, mask_origin="found", pose=poses[index])

    arriving, finish = list(parallel_map(view, thinned(poses), chunk=1)), stages.next(5)
    joined = add_placement(dataset, arriving, source=source)
    finish(1, 1)
    if not wishes.length and poses[verdict.sound[0]].metric:
        notes.append(f"By the printed board, {wishes.name!r} is {length:.0f} mm long.")
    elif marks:
        notes.append("The printed board gives no size: it must lie flat, and keep its place beside the object.")
    if not dataset.info()["objects"][wishes.name]["calibrated"]:
        notes.append("Its size is unknown. For poses in millimetres, import it again with --length.")
    notes += joined.notes
    already = len(arriving) - joined.added
    return ImportReport("photographs", (wishes.name,), joined.added, already, tuple(notes), joined.replaced)


def outlines_in(
    pictures: list[Image],
    empty_tables: Mapping[Path, Image],
    prompt: Prompt | None = None,
    progress: Progress | None = None,
) -> list[Mask | None]:
    empties = [empty_table_of(picture, list(empty_tables.values())) for picture in pictures]
    if prompt or all(each is None for each in empties):
        return find_outlines(pictures, prompt=prompt, progress=progress)
    areas = list(parallel_map(lambda pair: plain_area(*pair), zip(pictures, empties, strict=True), chunk=1))
    if is_plain((pictures[index], empties[index]) for index in evenly(len(pictures), 8)):
        return [area if area.any() else None for area in areas]
    return find_outlines(
        pictures, hints=[np.argwhere(area[::16, ::16])[:, ::-1] * 16 for area in areas], progress=progress
    )


def _outlined_again(
    pictures: list[Image], masks: list[Mask | None], verdict: Verdict
) -> tuple[list[Mask | None], Verdict]:
    """A picture that the backdrop has placed gets a second outline, from where the others put the object."""
    boxes = verdict.expected_boxes()
    found = dict(
        zip(
            boxes,
            parallel_map(lambda index: outline_in_box(pictures[index], boxes[index]), boxes, chunk=1),
            strict=True,
        )
    )
    again = [new if (new := found.get(index)) is not None and new.any() else mask for index, mask in enumerate(masks)]
    return max((masks, verdict), (again, Verdict(verdict.scene, again)), key=lambda each: len(each[1].sound))


def _prompt(photographs: list[Photograph], wishes: Wishes) -> Prompt | None:
    if wishes.point is None and wishes.box is None:
        return None
    names = [each.name for each in photographs]
    if (marked := wishes.marked and Path(wishes.marked).name) and marked not in names:
        raise DatasetError(f"There is no picture {wishes.marked!r} to mark. Name one such as {names[0]!r}.")
    index = names.index(marked) if marked else 0
    given = Prompt(index, *(each and tuple(each) for each in (wishes.point, wishes.box)))  # type: ignore[arg-type]
    places = given.shares(*photographs[index].size) * photographs[index].picture.shape[1::-1]
    return (
        Prompt(index, box=(*places[0], *places[1] - places[0])) if given.box else Prompt(index, tuple(places[0] - 0.5))
    )


def _board_marks(pictures: list[Image], placed: list[int]) -> dict[int, Marks]:
    board, chosen = CharucoBoard(), [placed[index] for index in evenly(len(placed), 16)]
    found = {index: board.find(pictures[index]) for index in chosen}
    return {index: Marks(*(each.astype(float) for each in corners)) for index, corners in found.items() if corners}


def _left_out(photographs: list[Photograph], masks: list[Mask | None], verdict: Verdict) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for index in sorted(set(range(len(masks))) - set(verdict.sound)):
        if masks[index] is None:
            reason = "the object was not found in them"
        elif index in verdict.scene.poses:
            reason = "their outlines or poses disagree with the rest"
        else:
            reason = "they have too little in common with the rest"
        reasons.setdefault(reason, []).append(photographs[index].name)
    return (f"Left out, as {reason}: {listed(names)}." for reason, names in reasons.items())
