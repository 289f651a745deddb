"""A detection's pose carried into the frames that users work in: the object's own, its grasp points', a robot's."""

from dataclasses import replace

import numpy as np

from recognition.detection import Detection, Located
from viewsphere_core.geometry import covariance_about
from viewsphere_core.transform import ObjectFrames, Transform


def framed(found: Detection, frames: ObjectFrames, camera_pose: Transform | None) -> Detection:
    """`found` has its pose in the frame of the object's views. Its alternatives are framed already."""
    if (views := found.pose) is None:
        return found
    own = _moved(found, views @ frames.origin)
    grasps = {}
    for name, grasp in frames.grasps.items():
        # An error of rotation, and a rival pose, move a point the more the farther out it lies.
        rivals = tuple(_moved(each, each.grasps[name]) for each in found.alternatives if each.object == found.object)
        pose = views @ grasp
        grasps[name] = Located(**vars(pose), uncertainty=_moved(replace(found, alternatives=rivals), pose).uncertainty)
    whole = Located(**vars(views @ frames.origin), grasps=grasps, uncertainty=own.uncertainty)
    return replace(own, grasps=grasps, base=_carried(whole, camera_pose) if camera_pose else None)


def unframed(found: Detection, frames: ObjectFrames) -> Detection:
    """With its pose and covariance back in the frame of the object's views."""
    return _moved(found, found.pose @ frames.origin.inverse) if found.pose else found


def _moved(found: Detection, pose: Transform) -> Detection:
    """With another frame of the same rigid body as its pose."""
    if found.covariance and found.translation_mm:
        moved = covariance_about(np.array(found.covariance), np.subtract(pose.translation_mm, found.translation_mm))
        found = replace(found, covariance=tuple(map(tuple, moved.tolist())))
    return replace(found, rotation=pose.rotation, translation_mm=pose.translation_mm)


def _carried(inner: Located, outer: Transform) -> Located:
    grasps = {name: _carried(each, outer) for name, each in inner.grasps.items()}
    return replace(inner, **vars(outer @ inner), grasps=grasps)
