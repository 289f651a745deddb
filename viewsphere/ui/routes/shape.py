"""An object's shape, and its frame and grasp points."""

from flask import Blueprint

from acquisition.cell.pose_formats import read_pose
from acquisition.store.frames import frames_of, own_frames, set_frame
from recognition.model.training import outdated
from viewsphere.ui.errors import PageError
from viewsphere.ui.lab import Lab
from viewsphere.ui.wire import Named, new_name
from viewsphere_core.transform import Transform

Pose = tuple[float, float, float, float, float, float]  # millimetres and roll, pitch, yaw, in the object's frame


class Origin(Named):
    pose: Pose | None = None  # None for the frame that the object was taught in


class Grasp(Named):
    name: str
    pose: Pose | None = None  # None removes it


def add_routes(api: Blueprint, lab: Lab) -> None:
    dataset = lab.dataset

    @api.get("/shape")
    def shape() -> dict:
        """In the dataset's frame, which may have been set since the training."""
        name, model = dataset.require_object(Named.read().object), lab.model()
        if name not in model.objects or outdated(dataset, lab.model_path, [name]).get(name) == "views":
            raise PageError(f"The model has no shape of {name!r} as it is now. Train again.")
        (vertices, faces, colours), frames = model.shape(name), frames_of(dataset, name)
        to_own = frames.origin.inverse
        return {
            "vertices": (to_own @ model.frames(name).origin).points(vertices).round(3).ravel().tolist(),
            "faces": faces.ravel().tolist(),
            "colours": colours[:, ::-1].ravel().tolist(),
            "metric": model.labelling(name).rig is not None,
            "moved": own_frames(dataset, name).origin != Transform(),
            "grasps": [(grasp, (to_own @ pose).as_json()) for grasp, pose in frames.grasps.items()],
        }

    @api.post("/shape/origin")
    def set_origin() -> dict:
        lab.require_free()
        asked = Origin.read()
        held = own_frames(dataset, asked.object).origin
        set_frame(dataset, asked.object, held @ read_pose(asked.pose, "mm,rpy") if asked.pose else Transform())
        return {}

    @api.post("/shape/grasp")
    def set_grasp() -> dict:
        lab.require_free()
        asked = Grasp.read()
        if asked.pose:
            set_frame(dataset, asked.object, grasps={new_name(asked.name): read_pose(asked.pose, "mm,rpy")})
        else:
            set_frame(dataset, asked.object, remove=[asked.name])
        return {}
