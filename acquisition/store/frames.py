"""An object's frames and grasp points, kept as its notes. They are no part of what is learned from its views."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np

from acquisition.store.errors import DatasetError
from acquisition.store.reader import DatasetReader
from acquisition.store.records import object_name
from acquisition.store.writer import DatasetWriter
from viewsphere_core.transform import ObjectFrames, Transform

OWN_NOTE, MESH_NOTE = "frames", "mesh_frames"
MOST_GRASPS = 100


def frames_of(dataset: DatasetReader, object: str) -> ObjectFrames:
    mesh, kept = _mesh_frame(dataset, object)
    own, taught = own_frames(dataset, object), mesh if kept else Transform()
    return ObjectFrames(taught @ own.origin, {name: taught @ each for name, each in own.grasps.items()}, mesh)


def own_frames(dataset: DatasetReader, object: str) -> ObjectFrames:
    """What the user has set, in the frame that the object was taught in: its mesh's if that was kept."""
    return ObjectFrames.from_json(dataset.note(object, OWN_NOTE) or {})


def set_frame(
    dataset: DatasetWriter,
    object: str,
    origin: Transform | None = None,
    grasps: Mapping[str, Transform] | None = None,
    remove: Iterable[str] = (),
) -> None:
    """Set the frame that results are given in, and set or remove grasp points. Training takes them to the model.

    `origin` lies in the frame that the object was taught in, and `grasps` in the object's frame, after `origin`.
    Grasp points that were set before stay where they are on the object.
    """
    with dataset.index.transaction():
        name = dataset.require_object(object)
        if not dataset.info()["objects"][name]["calibrated"]:
            raise DatasetError(
                f"The size of {name!r} is unknown, so it can have no frame in millimetres. Run `viewsphere dataset "
                "calibrate` first, or import its mesh with --unit."
            )
        held = own_frames(dataset, name)
        origin, points = origin or held.origin, dict(held.grasps)
        for grasp in remove:
            if points.pop(object_name(grasp), None) is None:
                raise DatasetError(
                    f"{name!r} has no grasp point {grasp!r}. It has: {', '.join(held.grasps) or 'none'}."
                )
        points |= {object_name(grasp): origin @ pose for grasp, pose in (grasps or {}).items()}
        if len(points) > MOST_GRASPS:
            raise DatasetError(f"An object may have {MOST_GRASPS} grasp points. Remove some.")
        dataset.set_note(name, OWN_NOTE, asdict(ObjectFrames(origin, points)))


@dataclass(frozen=True)
class StoredFrames:
    """All of an object's frames, as an export keeps them."""

    own: ObjectFrames  # as `own_frames` gives them, but with the mesh's
    mesh_kept: bool = False

    def __post_init__(self) -> None:
        turns = [np.array(each.rotation) for each in (self.own.origin, self.own.mesh, *self.own.grasps.values())]
        if not all(len(turn) == 3 and np.allclose(turn @ turn.T, np.eye(3), atol=1e-4) for turn in turns):
            raise ValueError("a frame's rotation is no rotation matrix")

    @classmethod
    def of(cls, dataset: DatasetReader, object: str) -> "StoredFrames | None":
        mesh, kept = _mesh_frame(dataset, object)
        own = replace(own_frames(dataset, object), mesh=mesh)
        return cls(own, kept) if own != ObjectFrames() else None

    def restore(self, dataset: DatasetWriter, object: str) -> None:
        """Frames that the object has already are newer than the export's, and stay."""
        if not dataset.note(object, OWN_NOTE):
            dataset.set_note(object, OWN_NOTE, asdict(ObjectFrames(self.own.origin, self.own.grasps)))
        if not dataset.note(object, MESH_NOTE):
            note_mesh_frame(dataset, object, self.own.mesh, kept=self.mesh_kept)


def note_mesh_frame(dataset: DatasetWriter, object: str, mesh: Transform, *, kept: bool) -> None:
    """Each import's is noted under its camera's distance, so that undoing it brings the earlier frame back too."""
    with dataset.index.transaction():
        if calibration := dataset.calibration(object):
            notes = [each for each in dataset.note(object, MESH_NOTE) or [] if each[0] != calibration.distance_mm]
            dataset.set_note(object, MESH_NOTE, [*notes, [calibration.distance_mm, kept, asdict(mesh)]])


def _mesh_frame(dataset: DatasetReader, object: str) -> tuple[Transform, bool]:
    notes, calibration = dataset.note(object, MESH_NOTE), dataset.calibration(object)
    if not (notes and calibration):
        return Transform(), False
    distance, kept, mesh = next((each for each in notes if each[0] == calibration.distance_mm), notes[-1])
    return Transform.of(mesh["rotation"], np.multiply(mesh["translation_mm"], calibration.distance_mm / distance)), kept
