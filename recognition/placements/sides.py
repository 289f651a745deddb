"""From which sides an object has not been seen."""

from collections.abc import Sequence

import numpy as np

from acquisition.store import View
from viewsphere_core.geometry import rotation

BRIDGED = 40.0  # degrees from a side's own direction, within which a view shows it
SIDES = {"front": (0, 0), "left": (90, 0), "back": (180, 0), "right": (270, 0), "top": (0, 90), "underside": (0, -90)}


def sides_note(name: str, views: Sequence[View]) -> list[str]:
    if not (sides := missing_sides(views)):
        return []
    remedy = "lay it on its side, and take another round" if "underside" in sides else "take pictures from there too"
    return [f"Not yet seen of {name!r}: the {', '.join(sides)}. To recognise it from there, {remedy}."]


def missing_sides(views: Sequence[View]) -> list[str]:
    """The front is what azimuth 0 shows, and left and right are as seen from there."""
    seen = rotation([view.azimuth for view in views], [view.elevation for view in views])[:, 2]
    return [side for side, at in SIDES.items() if (seen @ rotation(*at)[2]).max() < np.cos(np.radians(BRIDGED))]
