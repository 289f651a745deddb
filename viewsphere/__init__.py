"""Teach objects on a turntable, then recognise them and their pose from any camera.

Each name is imported when it is first used, so that `import viewsphere` and the command line start at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acquisition.capture.control import CaptureControl as CaptureControl
    from acquisition.cell.pose_formats import read_pose as read_pose
    from acquisition.intrinsics import read_intrinsics as read_intrinsics
    from acquisition.store import Dataset as Dataset
    from acquisition.store import View as View
    from acquisition.store import read_picture as read_picture
    from acquisition.store.frames import set_frame as set_frame
    from drivers.controller import Controller as Controller
    from drivers.errors import DeviceError as DeviceError
    from drivers.errors import PositionLost as PositionLost
    from drivers.settings import CameraSettings as CameraSettings
    from drivers.settings import ControllerSettings as ControllerSettings
    from recognition.detection import Detection as Detection
    from recognition.detection import Search as Search
    from recognition.drawing import draw as draw
    from recognition.evaluation.page import as_html as as_html
    from recognition.model.opened import Model as Model
    from recognition.model.training import train as train
    from recognition.outlines import Prompt as Prompt
    from recognition.outlines import outline as outline
    from recognition.placements import join as join
    from simulators.objects import generated_object as generated_object
    from simulators.objects import load_object as load_object
    from simulators.render import training_view as training_view
    from simulators.scenes import Actor as Actor
    from simulators.scenes import make_scenes as make_scenes
    from simulators.scenes import video as video
    from simulators.scenes import write_scenes as write_scenes
    from viewsphere.calibrating import calibrate_camera as calibrate_camera
    from viewsphere.calibrating import calibrate_robot as calibrate_robot
    from viewsphere.calibrating import calibrate_table as calibrate_table
    from viewsphere.camera_file import Camera as Camera
    from viewsphere.camera_file import read_camera as read_camera
    from viewsphere.capture import acquire as acquire
    from viewsphere.capture import connect as connect
    from viewsphere.evaluation import evaluate as evaluate
    from viewsphere.exporting import export_meshes as export_meshes
    from viewsphere.exporting import export_views as export_views
    from viewsphere.importing import import_views as import_views
    from viewsphere.live import watch as watch
    from viewsphere.preparing import prepare as prepare
    from viewsphere.rig_setup import calibrate_rig as calibrate_rig
    from viewsphere.rig_setup import check_rig as check_rig
    from viewsphere.rigs import SimulatedRig as SimulatedRig
    from viewsphere.rigs import open_rig as open_rig
    from viewsphere.service import open_service as open_service
    from viewsphere_core.camera import Calibration as Calibration
    from viewsphere_core.camera import Intrinsics as Intrinsics
    from viewsphere_core.errors import ViewsphereError as ViewsphereError
    from viewsphere_core.frame import Frame as Frame
    from viewsphere_core.geometry import rotation as rotation
    from viewsphere_core.transform import Transform as Transform

__version__ = "0.2.0"

_EXPORTS = {
    "acquisition.capture.control": ["CaptureControl"],
    "acquisition.cell.pose_formats": ["read_pose"],
    "acquisition.intrinsics": ["read_intrinsics"],
    "acquisition.store": ["Dataset", "View", "read_picture"],
    "acquisition.store.frames": ["set_frame"],
    "drivers.controller": ["Controller"],
    "drivers.errors": ["DeviceError", "PositionLost"],
    "drivers.settings": ["CameraSettings", "ControllerSettings"],
    "recognition.detection": ["Detection", "Search"],
    "recognition.drawing": ["draw"],
    "recognition.evaluation.page": ["as_html"],
    "recognition.model.opened": ["Model"],
    "recognition.model.training": ["train"],
    "recognition.outlines": ["Prompt", "outline"],
    "recognition.placements": ["join"],
    "simulators.objects": ["generated_object", "load_object"],
    "simulators.render": ["training_view"],
    "simulators.scenes": ["Actor", "make_scenes", "video", "write_scenes"],
    "viewsphere.calibrating": ["calibrate_camera", "calibrate_robot", "calibrate_table"],
    "viewsphere.camera_file": ["Camera", "read_camera"],
    "viewsphere.capture": ["acquire", "connect"],
    "viewsphere.evaluation": ["evaluate"],
    "viewsphere.exporting": ["export_meshes", "export_views"],
    "viewsphere.importing": ["import_views"],
    "viewsphere.live": ["watch"],
    "viewsphere.preparing": ["prepare"],
    "viewsphere.rig_setup": ["calibrate_rig", "check_rig"],
    "viewsphere.rigs": ["SimulatedRig", "open_rig"],
    "viewsphere.service": ["open_service"],
    "viewsphere_core.camera": ["Calibration", "Intrinsics"],
    "viewsphere_core.errors": ["ViewsphereError"],
    "viewsphere_core.frame": ["Frame"],
    "viewsphere_core.geometry": ["rotation"],
    "viewsphere_core.transform": ["Transform"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'viewsphere' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "__version__"])
