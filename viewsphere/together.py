"""One result from several pictures of one scene, taken by calibrated cameras."""

import time
from collections.abc import Sequence

from acquisition.cell.pose_formats import PoseError
from recognition.batch import Result
from recognition.detection import Search
from recognition.model.opened import Model
from viewsphere.camera_file import Camera, RobotPose
from viewsphere_core.errors import CameraError
from viewsphere_core.frame import Image


def recognize_scene(
    model: Model,
    name: str,
    images: Sequence[Image],
    cameras: Sequence[Camera],
    robot_poses: Sequence[RobotPose],
    search: Search,
) -> Result:
    """Each picture has its camera. Those from a wrist take the robot's poses in turn."""
    on_wrist = [camera.robot is not None and camera.robot.mount == "wrist" for camera in cameras]
    if not all(camera.robot for camera in cameras):
        raise CameraError(
            "Pictures are joined in a robot's base frame. Run `viewsphere calibrate robot` for each camera."
        )
    if sum(on_wrist) != len(robot_poses):
        raise PoseError(
            f"{sum(on_wrist)} pictures are from a wrist, with {len(robot_poses)} robot poses. Give one for each."
        )
    given = iter(robot_poses)
    searches = [
        camera.aimed(search, next(given) if moves else None) for camera, moves in zip(cameras, on_wrist, strict=True)
    ]
    poses = [each.camera_pose for each in searches if each.camera_pose]
    if len(set(poses)) < len(poses):
        raise CameraError("Two of the pictures are from one place. Give each its own camera, or its own robot pose.")
    start = time.perf_counter()
    detections = model.recognize_together(images, [camera.intrinsics for camera in cameras], poses, searches[0])
    return Result(name, 1000 * (time.perf_counter() - start), detections)
