"""A detection's pose carried into the frames that users work in: the object's own, its grasp points', a robot's."""

from dataclasses import replace

import numpy as np

from recognition.detection import Detection, Located
from viewsphere_core.geometry import covariance_about
from viewsphere_core.transform import ObjectFrames, Transform


def framed(found: Detection, frames: ObjectFrames, camera_pose: Transform | None) -> Detection:
    """`found` has its pose in the frame of the object's views. Its alternatives are left as they are."""
    if (views := found.pose) is None:
        return found
    own = views @ frames.origin
    grasps = {name: views @ grasp for name, grasp in frames.grasps.items()}
    base = camera_pose and Located(**vars(camera_pose @ own), grasps={k: camera_pose @ v for k, v in grasps.items()})
    if found.covariance:
        moved = covariance_about(np.array(found.covariance), np.subtract(own.translation_mm, views.translation_mm))
        found = replace(found, covariance=tuple(map(tuple, moved.tolist())))
    return replace(found, rotation=own.rotation, translation_mm=own.translation_mm, grasps=grasps, base=base)
