"""Bringing views into the frame that their object has in a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from acquisition.store import Dataset, NewView, View, earlier_import, missing_sides, rearrange
from recognition.errors import ModelError, NoPoses
from recognition.learning import key_views
from recognition.modelling.hull import fit_projection
from recognition.modelling.mounting import find_mounting
from recognition.modelling.views import ObjectViews, farthest_first
from recognition.outlines import outline
from recognition.placements.registering import Similarity, by_shared_pictures, register
from viewsphere_core.camera import Calibration, Intrinsics
from viewsphere_core.framing import ASSUMED_DISTANCE, CameraPose

FITTED_VIEWS = 48
FLATTEST = 0.02  # an inverse depth; a camera that is infinitely far away has no pose
SAME_SIZE = 1e-3


@dataclass(frozen=True)
class Joined:
    added: int
    replaced: int  # earlier views of the same source
    notes: tuple[str, ...]


def next_placement(dataset: Dataset, object: str) -> str:
    """The name under which a further placement is kept until it is joined."""
    number = max(view.placement for view in dataset.views(dataset.require_object(object))) + 2
    return f"{object[:180]} (placement {number})"


def join(dataset: Dataset | str | Path, object: str, other: str) -> Joined:
    """Move the views of `other`, which shows the object lying another way, into it. `Dataset.undo` parts them again."""
    if not isinstance(dataset, Dataset):
        with Dataset.open(dataset) as opened:
            return join(opened, object, other)
    name, other = dataset.require_object(object), dataset.require_object(other)
    if name == other:
        raise ModelError(f"{name!r} cannot be joined to itself. Name the object that shows it lying another way.")
    if warnings := dataset.warnings([other]):
        raise ModelError(warnings[0])
    arriving = [NewView.like(view, object=name, key=None) for view in _posed(dataset, other)]
    try:
        return add_placement(dataset, arriving, absorbed=dataset.views(other))
    except NoPoses as refusal:
        raise NoPoses(f"{refusal} They are kept as {other!r}; `viewsphere dataset join` tries again.") from None


def add_placement_from(dataset: Dataset, other: Dataset, object: str, *, source: str) -> Joined:
    """Copy in the views that another dataset has of the object, lying another way."""
    arriving = [NewView.like(view, key=None) for view in _posed(other, object)]
    for file in {file for view in arriving for file in (view.file, view.mask_file) if file}:
        dataset.files.put(other.files.get(file), Path(file).suffix)
    return add_placement(dataset, arriving, source=source)


def add_placement(
    dataset: Dataset, arriving: Sequence[NewView], *, source: str = "", absorbed: Sequence[View] = ()
) -> Joined:
    """Store views of one object that have poses in a frame of their own, and whose files are written."""
    name, earlier = arriving[0].object, earlier_import(dataset, arriving, source)
    kept = set(dataset.views(name)) - set(earlier)
    shared = {view.file: view.pose for view in earlier if view.pose}
    again = [(shared[view.file], view.pose) for view in arriving if view.file in shared and view.pose]
    posed = _posed(dataset, name) if kept else []
    move = Similarity(np.eye(3), np.zeros(3), 1.0)
    if len(again) >= 3:
        move = by_shared_pictures(*zip(*again, strict=True))
    elif kept:
        unstored = [View(0, **{each.name: getattr(view, each.name) for each in fields(view)}) for view in arriving]
        old, new = ([view for view in views if view.mask_file] for views in (posed, unstored))
        move = register(ObjectViews(dataset, name, old), ObjectViews(dataset, name, new), dataset.symmetry(name))
    held = {view.id: view for view in dataset.views(name)}
    posed = [view for view in posed if view.id not in {each.id for each in earlier}]

    # The object keeps its unit, unless these views are the first to know millimetres.
    had, brings = any(map(_is_metric, posed)), _is_metric(arriving[0])
    metric = had or brings or (len(again) >= 3 and again[0][0].metric)
    growth = 1 / move.scale if brings and not had else 1.0
    if _is_held(arriving, earlier, metric) and abs(growth - 1) < SAME_SIZE:
        dataset.remove_views((view.id for view in absorbed), reason=f"were views of {name} already")
        return Joined(0, 0, _unseen(dataset, name))
    first = earlier[0].placement if earlier else max((view.placement + 1 for view in posed), default=0)
    move = Similarity(move.turn, growth * move.shift, growth * move.scale)
    arriving = [replace(view, pose=_moved(view, move, metric), placement=first + view.placement) for view in arriving]
    changed = [] if had else [view for view in posed if brings or not held[view.id].pose]
    grown = Similarity(np.eye(3), np.zeros(3), growth)
    copies = [NewView.like(view, pose=_moved(view, grown, metric)) for view in changed]
    rearrange(dataset, [*earlier, *changed, *absorbed], copies, arriving, source)
    done = f"{len(earlier)} earlier views were replaced" if earlier else f"This is placement {first + 1} of {name!r}"
    notes = [f"{done}. `viewsphere dataset undo {dataset.path}` takes that back."] if held else []
    return Joined(len(arriving), len(earlier), (*notes, *_unseen(dataset, name)))


def _unseen(dataset: Dataset, name: str) -> tuple[str, ...]:
    if not (sides := missing_sides(dataset.views(name))):
        return ()
    remedy = "lay it another way, and take another round" if "underside" in sides else "take pictures from there too"
    return (f"Not yet seen of {name!r}: the {', '.join(sides)}. To recognise it from there, {remedy}.",)


def _is_metric(view: View | NewView) -> bool:
    return bool(view.pose and view.pose.metric)


def _is_held(arriving: Sequence[NewView], earlier: Sequence[View], metric: bool) -> bool:
    same = {(view.file, view.mask_file) for view in arriving} == {(view.file, view.mask_file) for view in earlier}
    return same and all(view.pose and view.pose.metric == metric for view in earlier)


def _moved(view: View | NewView, move: Similarity, metric: bool) -> CameraPose | None:
    return view.pose and replace(view.pose.in_frame(*move), metric=metric)


def _posed(dataset: Dataset, name: str) -> list[View]:
    """An object's views with masks and poses. A rig without a calibration gets the camera that its outlines suggest."""
    outline(dataset, objects=[name])
    views = dataset.proven_views(name)
    if dataset.calibration(name) or any(view.pose for view in views):
        return list(map(ObjectViews(dataset, name, views).posed, views))
    framed = ObjectViews(dataset, name, [view for view in views if view.mask_file])
    (keys, _), (scale, centre, _) = key_views(framed), framed.framing
    mounting = find_mounting(keys, centre)
    keys = [keys[index] for index in farthest_first(mounting.rotations(keys)[:, 2], FITTED_VIEWS)]
    fitted = fit_projection([np.concatenate(key.outlines) for key in keys], mounting.rotations(keys), centre)
    focal = fitted.unit / scale / max(fitted.inverse_depth, FLATTEST)
    cx, cy = ((fitted.pivot - centre) / scale + (np.array(framed.size) - 1) / 2).tolist()
    rig = Calibration(Intrinsics(focal, focal, cx, cy, size=framed.size), (0, 0, ASSUMED_DISTANCE))
    angles = ((mounting.sense * view.azimuth, view.elevation + mounting.tilt) for view in views)
    return [
        view.with_pose(CameraPose.on_rig(rig, *each, metric=False)) for view, each in zip(views, angles, strict=True)
    ]
