"""Importing photographs, or a video's frames, whose poses must be found."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from numpy.typing import NDArray

from acquisition.charuco import CharucoBoard
from acquisition.formats import ImportReport
from acquisition.formats.empty_table import empty_table_of, unused_note
from acquisition.formats.photographs import Photograph, listed, read_photographs, tidying
from acquisition.store import Dataset, DatasetError, NewView, Progress, parallel_map
from acquisition.store.files import enlarged
from recognition.errors import NoPoses
from recognition.outlines import Prompt, find_outlines
from recognition.outlines.finding import evenly
from recognition.placements import add_placement
from recognition.reconstruction import FEWEST_VIEWS, Marks, Verdict, in_own_axes, outlined_again, place_pictures
from viewsphere_core.frame import Image
from viewsphere_core.framing import CameraPose

LEAST_PLACED = 0.5  # of the outlined pictures; fewer would leave most sides untaught
BOARD_VIEWS = 32
NOTES_IN_A_REFUSAL = 3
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

    def empty_tables_of(self, pictures: Iterable[Image]) -> list[Image | None]:
        return [empty_table_of(picture, list(self.empty_tables.values())) for picture in pictures]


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


def import_folder(folder: Path, dataset: Dataset, wishes: Wishes, stages: Stages) -> ImportReport:
    with tidying(dataset):
        photographs, notes = read_photographs(folder, dataset, stages.next(10))
        try:
            report = import_photographs(photographs, dataset, wishes, stages)
        except NoPoses as refusal:  # the files that could not be read may be the cause
            raise NoPoses(" ".join([str(refusal), *notes[:NOTES_IN_A_REFUSAL]])) from None
    return replace(report, notes=(*notes, *report.notes))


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
    empties, marked = wishes.empty_tables_of(pictures), _marks(photographs, wishes)
    found = find_outlines(pictures, marks=marked, empty_tables=empties, progress=stages.next(50))
    verdict = place_pictures(pictures, found, [each.exif.focal for each in photographs], stages.next(35))
    verdict = outlined_again(pictures, verdict)
    masks, notes = verdict.masks, [*unused_note(wishes.empty_tables, empties), *_left_out(photographs, verdict)]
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
    elif len(marks) >= FEWEST_VIEWS / 2:
        notes.append("The printed board gives no size: it must lie flat, and keep its place beside the object.")
    if not dataset.info()["objects"][wishes.name]["calibrated"]:
        notes.append("Its size is unknown. For poses in millimetres, import it again with --length.")
    notes += joined.notes
    already = len(arriving) - joined.added
    return ImportReport("photographs", (wishes.name,), joined.added, already, tuple(notes), joined.replaced)


def _marks(photographs: list[Photograph], wishes: Wishes) -> dict[int, NDArray]:
    if wishes.point is None and wishes.box is None:
        return {}
    names = [each.name for each in photographs]
    if (name := Path(wishes.marked or names[0]).name) not in names:
        raise DatasetError(f"There is no picture {wishes.marked!r} to mark. Name one such as {names[0]!r}.")
    index = names.index(name)
    return {index: Prompt(index, wishes.point, wishes.box).shares(*photographs[index].size, called=name)}


def _board_marks(pictures: list[Image], placed: list[int]) -> dict[int, Marks]:
    board, chosen = CharucoBoard(), [placed[index] for index in evenly(len(placed), BOARD_VIEWS)]
    return {index: Marks(*found) for index in chosen if (found := board.markers(pictures[index]))}


def _left_out(photographs: list[Photograph], verdict: Verdict) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for index in sorted(set(range(len(photographs))) - set(verdict.sound)):
        if verdict.masks[index] is None:
            reason = "the object was not found in them"
        elif index in verdict.scene.poses:
            reason = "their outlines or poses disagree with the rest"
        else:
            reason = "they have too little in common with the rest"
        reasons.setdefault(reason, []).append(photographs[index].name)
    return (f"Left out, as {reason}: {listed(names)}." for reason, names in reasons.items())
