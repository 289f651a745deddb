"""The `dataset frame` command. Nothing heavy is imported until it runs."""

import argparse
import json
from typing import TYPE_CHECKING

from viewsphere.options import assignment

if TYPE_CHECKING:
    from acquisition.store import Dataset
    from viewsphere_core.transform import Transform


def add_frame_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A POSE is x,y,z in millimetres, perhaps followed by roll,pitch,yaw in degrees about the fixed x, y and z. "
        "Another format is named at its end, as in 0,0,0.04,1,0,0,0,ros."
    )
    parser.add_argument("object", metavar="OBJECT")
    parser.add_argument("--origin", metavar="POSE", help="the object's frame, in the one that it was taught in")
    parser.add_argument(
        "--grasp",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=POSE",
        help="a grasp point, in the object's frame; may be repeated",
    )
    parser.add_argument("--remove", action="append", default=[], metavar="NAME", help="remove this grasp point")


def frame(dataset: "Dataset", options: argparse.Namespace) -> None:
    """Show or set an object's frame and its named grasp points."""
    from acquisition.store.frames import own_frames, set_frame

    name = dataset.require_object(options.object)
    if changed := options.origin or options.grasp or options.remove:
        grasps = {grasp: _pose(text) for grasp, text in options.grasp}
        set_frame(dataset, name, options.origin and _pose(options.origin), grasps, options.remove)
    held = own_frames(dataset, name)
    grasps = {grasp: held.origin.inverse @ pose for grasp, pose in held.grasps.items()}
    if options.json:
        print(json.dumps({"origin": held.origin.as_json(), "grasps": {k: v.as_json() for k, v in grasps.items()}}))
        return
    print(f"origin: {held.origin}", *(f"grasp {grasp}: {pose}" for grasp, pose in grasps.items()), sep="\n")
    if changed:
        print("Train again to take this to the model; nothing is learned anew.")


def _pose(text: str) -> "Transform":
    from acquisition.cell.pose_formats import read_pose

    return read_pose(text, turn_optional=True)
