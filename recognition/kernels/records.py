"""The records that the dense kernels share. Lengths are in an object's unit, which is about its radius."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Record = np.void

HYPOTHESIS = np.dtype(
    [
        ("rotation", "f8", (3, 3)),  # from the object's axes to those that face it
        ("x", "f8"),  # where the object's origin is seen, in query pixels
        ("y", "f8"),
        ("zoom", "f8"),  # query pixels per unit
        ("inverse_depth", "f8"),  # one unit over the camera's distance
        ("projection", "f8", (3, 3)),  # see `kernels.projection`
        ("centre", "f8", (2,)),  # the circle round the object, in query pixels
        ("radius", "f8"),
        ("score", "f8"),  # of the last stage passed; from the first alignment on, log odds that the pose is right
        ("presence", "f8"),  # log odds that the object is there, in whatever pose
        ("merit", "f8"),  # orders the poses of one object at one place
        ("evidence", "f8", (3,)),  # the same three, from the pixels alone
        ("verdict", "f8", (3,)),  # the comparator's log odds
        ("inside", "f8"),  # the share of the object that is in the picture
        ("support", "f8"),  # by keypoints: their log odds, above those of chance
        ("light", "f8", (3,)),  # the query's gain and cast against the view, as the last stage found them
        ("object", "i8"),
        ("view", "i8"),  # the nearest key view
    ]
)
MERIT = 2  # in `evidence`

VIEW = np.dtype(
    [
        ("rotation", "f8", (3, 3)),
        ("centre", "f8", (3,)),  # of the circle round the object, in the view's camera axes from the pivot
        ("radius", "f8"),
        ("fill", "f8"),  # the share of that circle that the object covers
        ("level", "f8"),  # its mean brightness
        ("nearest_from", "f8"),  # the cosine from which no other view can be nearer to a direction
        ("grey", "i8"),  # 1 where it is matched with a picture without colour
        ("points", "i8"),  # the address of its points
        ("patch", "i8"),  # and of its patch
    ]
)

OBJECT = np.dtype(
    [
        ("first_view", "i8"),
        ("end_view", "i8"),
        ("unit", "f8"),  # in captured pixels
        ("inverse_depth", "f8"),
        ("bulk", "f8", (3,)),  # the middle of its body, in its own axes
        ("axes", "f8", (3, 3)),  # its principal axes, the longest first
        ("length", "f8"),  # of its unit: millimetres, or captured pixels unless all objects are calibrated
        ("lowest", "f8"),  # the sines of the trained elevations
        ("highest", "f8"),
        ("printed", "i8"),  # 1 if much of it lies on inner edges
    ]
)

MAX_INVERSE_DEPTH = 0.45

# A view's points come in blocks of sixteen, one int16 row for each of these fields.
X, Y, Z, NORMAL_X, NORMAL_Y, COLOUR, GRADIENT, FIELDS = 0, 1, 2, 3, 4, 5, 8, 11
FIXED_POINT = 4096
COLOUR_POINT = 64


class Stage(NamedTuple):
    """One resolution of the points. Its blocks are those on the contour, then on inner edges, then on the surface."""

    radius: int  # of the object, in the pixels that it is sampled at
    contour: int  # the first block of each kind
    edges: int
    surface: int
    end: int
    rounds: int  # of alignment
    reach: int  # how far its first round looks, in those pixels


STAGES = (Stage(14, 0, 2, 4, 8, 2, 3), Stage(28, 8, 12, 16, 24, 3, 4), Stage(56, 24, 32, 40, 64, 3, 3))
BLOCKS = STAGES[-1].end


# A view's patch is uint8 planes of blue, green, red, coverage and depth, centred on the circle round the object.
PATCH_SIDE, PATCH_RADIUS, PATCH_PLANES = 64, 26, 5
COVERAGE, DEPTH = 3, 4
DEPTH_POINT, DEPTH_ZERO = 80, 128  # levels to the view's radius, and the level of its centre
CELL = 4  # patch pixels across a cell of the flow
CELLS = PATCH_SIDE // CELL


def joined(*parts: NDArray) -> NDArray:
    """NumPy joins records field by field, which takes longer than a stage."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
