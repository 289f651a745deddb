"""Importing a video: as a turn before a fixed camera where the pictures confirm that, and otherwise as photographs."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from acquisition.formats import ImportReport
from acquisition.formats.empty_table import add_empty_tables
from acquisition.formats.ingest import ingest, may_join
from acquisition.formats.photographs import stored_frame, tidying, working_picture
from acquisition.formats.source import Source
from acquisition.formats.video import Turn, Video
from acquisition.store import Dataset, DatasetError, parallel_map
from recognition.errors import NoPoses
from recognition.modelling.views import spread
from recognition.outlines import find_outlines
from recognition.outlines.finding import evenly
from recognition.placements import add_placement_from
from recognition.reconstruction import Turning, goes_round, measure_turning
from viewsphere.photographs import Stages, Wishes, import_photographs
from viewsphere_core.framing import CameraPose

TURN_STEP = 3.0
MEASURED_FRAMES, OUTLINED_FRAMES = 72, 24
PLACED_FRAMES = (60, 240)  # the usual and the largest number


def import_video(
    path: Path,
    dataset: Dataset,
    wishes: Wishes,
    stages: Stages,
    *,
    step: float | None,
    elevation: float | None,
    period: float | None,
) -> ImportReport:
    if not (0.01 <= (step or 1) <= 180 and abs(elevation or 0) <= 90 and (period is None or 0 < abs(period) < np.inf)):
        raise DatasetError("Give a step of 0.01 to 180 degrees, an elevation of -90 to 90, and a period other than 0.")
    if period and wishes.need_poses:
        raise DatasetError("A length, point or box is for angles that are measured. Leave it out, or the period.")
    video = Video(path)
    turn = video.turn_of(period) if period else video.find_turn()
    turning = None
    if turn and period:
        turning = Turning(np.zeros(len(video.times)), 5.0 * round(turn.spin.elevation / 5))
    elif turn and not wishes.need_poses:
        turning = _measured(video, turn, wishes)
    if turn and turning:
        source = _labelled(video, turn, turning, wishes.name, step or TURN_STEP, elevation)
        if period or may_join(dataset, source):
            return _stored(source, dataset, wishes, stages)
        # Its zero of azimuth is its own, so it stays apart until it has been registered.
        with tempfile.TemporaryDirectory(prefix="viewsphere-") as folder, Dataset.create(folder) as apart:
            count = _stored(source, apart, wishes, stages).added
            with tidying(dataset):
                joined = add_placement_from(dataset, apart, wishes.name, source=video.digest)
        return ImportReport("video", (wishes.name,), joined.added, count - joined.added, joined.notes, joined.replaced)
    try:
        report = _placed(video, dataset, wishes, stages, step, whole_turn=bool(turn))
    except NoPoses as refusal:
        known = f"{turn.seconds:.2f}" if turn else "SECONDS"
        raise NoPoses(
            f"{refusal} If a motor turned it steadily, give the time of a turn with --period {known} (negative if it "
            "is clockwise from above)."
        ) from None
    unused = () if elevation is None else ("The elevations were measured, so --elevation was not used.",)
    return replace(report, kind="video", notes=(*unused, *report.notes))


def _measured(video: Video, turn: Turn, wishes: Wishes) -> Turning | None:
    phases = video.phases(turn)
    last = np.flatnonzero(phases < 1 - 0.5 / MEASURED_FRAMES)[-1]
    numbers = {int(abs(phases[: last + 1] - each).argmin()) for each in np.arange(MEASURED_FRAMES) / MEASURED_FRAMES}
    frames = {number: working_picture(frame) for number, frame in video.frames(numbers)}
    pictures, own = list(frames.values()), phases[list(frames)]
    chosen = {index: pictures[index] for index in evenly(len(pictures) + 1, OUTLINED_FRAMES + 1)[:-1]}
    outlines = find_outlines(list(chosen.values()), empty_tables=wishes.empty_tables_of(chosen.values()))
    masks = {index: mask for index, mask in zip(chosen, outlines, strict=True) if mask is not None}
    if len(masks) < len(chosen) / 2:
        return None
    turning = measure_turning(pictures, own, masks, turn.spin.direction, turn.spin.elevation)
    return turning and turning._replace(lead=np.interp(phases, own, turning.lead, period=1))


def _labelled(video: Video, turn: Turn, turning: Turning, name: str, step: float, elevation: float | None) -> Source:
    sense = "counter-clockwise" if turn.seconds > 0 else "clockwise"
    notes = [f"One turn takes {abs(turn.seconds):.2f} s, {sense} from above. Azimuth 0 is where the turning starts."]
    if turning.lead.any():
        notes.append(f"Its speed wavers by up to {abs(turning.lead).max():.0f} degrees, which the labels allow for.")
    if elevation is None:
        notes.append(f"The elevation is estimated at {turning.elevation:.0f} degrees; --elevation gives the true one.")
    height = float(round(turning.elevation)) if elevation is None else elevation
    source = video.views(turn, turning.lead, name, step, height, may_join=elevation is not None)
    return replace(source, notes=tuple(notes))


def _stored(source: Source, dataset: Dataset, wishes: Wishes, stages: Stages) -> ImportReport:
    report = ingest(source, dataset, stages.next(100))
    return replace(report, notes=(*report.notes, *add_empty_tables(dataset, report.objects, wishes.empty_tables)))


def _placed(
    video: Video, dataset: Dataset, wishes: Wishes, stages: Stages, step: float | None, *, whole_turn: bool
) -> ImportReport:
    def thinned(poses: dict[int, CameraPose]) -> dict[int, CameraPose]:
        if whole_turn and not goes_round(poses.values()):
            raise NoPoses(f"The frames show a whole turn of {wishes.name!r}, but its angles could not be measured.")
        kept = list(poses.items())
        return dict(
            kept[index] for index in spread(np.array([pose.centre / pose.distance for _, pose in kept]), step or 1)
        )

    numbers, progress = video.spread(int(np.clip(450 / (step or 180), *PLACED_FRAMES))), stages.next(10)
    with tidying(dataset):
        photographs = []
        named = ((f"{video.times[number]:.2f} s", frame) for number, frame in video.frames(numbers))
        for photograph in parallel_map(lambda each: stored_frame(dataset, *each), named, chunk=1):
            photographs.append(photograph)
            progress(len(photographs), len(numbers))
        return import_photographs(photographs, dataset, wishes, stages, source=video.digest, thinned=thinned)
