"""All of a model's objects, as the tables that the dense kernels index."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from recognition.errors import ModelError
from recognition.kernels.records import BLOCKS, FIELDS, OBJECT, PATCH_PLANES, PATCH_SIDE, VIEW
from recognition.kernels.simd import WIDTH
from recognition.labelling import Labelling
from recognition.learned import Arrays
from recognition.modelling.grey import grey_patches, grey_points
from recognition.modelling.patches import edge_share

PRINTED = 0.25  # the share of an object that lies on inner edges
PREFIX, GREY = "dense.", "grey_"


def labelling_of(arrays: Arrays) -> Labelling:
    if PREFIX + "mounting" not in arrays:
        return Labelling(rig=arrays.get("rig"))
    centre = arrays[PREFIX + "picture_centre"] * arrays[PREFIX + "unit"]
    sense, tilt = arrays[PREFIX + "mounting"].tolist()
    return Labelling(tuple(centre.tolist()), sense, tilt, arrays.get("rig"))


class Library:
    def __init__(self, objects: Mapping[str, Arrays], grey: bool = False) -> None:
        self.grey, self.is_printed, self.view_spacing = grey, cache(self._is_printed), cache(self._view_spacing)
        self.names = list(objects)
        self.labellings = [labelling_of(arrays) for arrays in objects.values()]
        self.periods = np.array([arrays.get("period", [360.0])[0] for arrays in objects.values()])  # of a symmetry
        # Kept for as long as `views` holds the addresses of their points and patches.
        self.arrays = [
            {
                name.removeprefix(PREFIX): np.ascontiguousarray(array)
                for name, array in arrays.items()
                if name.startswith(PREFIX)
            }
            for arrays in objects.values()
        ]
        for arrays in self.arrays if grey else ():
            arrays["points"], arrays["patches"] = grey_points(arrays["points"]), grey_patches(arrays["patches"])
        self.colourless = all(arrays["colourless"][0] for arrays in self.arrays)
        calibrated = all("rig" in arrays for arrays in objects.values())
        pixel_lengths = [arrays["rig"][0] if calibrated else 1.0 for arrays in objects.values()]
        ends = np.cumsum([len(arrays["rotations"]) for arrays in self.arrays])
        self.objects, self.views = np.zeros(len(ends), OBJECT), np.zeros(ends[-1], VIEW)
        for index, (arrays, end) in enumerate(zip(self.arrays, ends, strict=True)):
            points, heights = arrays["points"], -arrays["rotations"][:, 2, 2]
            patches = arrays["patches"]
            if (points.shape, points.dtype, patches.shape, patches.dtype) != (
                (len(heights), BLOCKS, FIELDS, WIDTH),
                np.int16,
                (len(heights), PATCH_PLANES, PATCH_SIDE, PATCH_SIDE),
                np.uint8,
            ):
                raise ModelError(f"The views of {self.names[index]!r} are damaged. Train the model again.")
            first = end - len(points)
            self.objects[index] = (
                first,
                end,
                arrays["unit"][0],
                arrays["inverse_depth"][0],
                arrays["bulk"],
                _principal_axes(points, arrays["rotations"]),
                arrays["unit"][0] * pixel_lengths[index],
                heights.min(),
                heights.max(),
            )
            views = self.views[first:end]
            views["rotation"], views["centre"], views["radius"] = (
                arrays["rotations"],
                arrays["centres"],
                arrays["radii"],
            )
            views["fill"], views["level"] = arrays["fills"], arrays["levels"]
            views["nearest_from"] = np.sqrt((1 + _neighbour_cosines(arrays["rotations"]).max(axis=1)) / 2)
            views["points"] = points.ctypes.data + points[0].nbytes * np.arange(len(points))
            views["patch"] = patches.ctypes.data + patches[0].nbytes * np.arange(len(points))
        self.template_blocks = np.cumsum([0] + [-(-len(arrays["template_views"]) // WIDTH) for arrays in self.arrays])
        self.template_views = np.full(self.template_blocks[-1] * WIDTH, -1)  # -1 fills an object's last block
        for arrays, block, known in zip(self.arrays, self.template_blocks, self.objects, strict=False):
            views = known["first_view"] + arrays["template_views"]
            self.template_views[block * WIDTH :][: len(views)] = views
        self.view_ids = np.concatenate([arrays["view_ids"] for arrays in self.arrays])

    def _is_printed(self, known: int) -> bool:
        arrays = self.arrays[known]
        return edge_share(arrays["patches"][arrays["template_views"][::6]]) >= PRINTED

    def _view_spacing(self, known: int) -> float:
        """Degrees within which nine views in ten have two neighbours."""
        cosines = np.sort(_neighbour_cosines(self.arrays[known]["rotations"]))[:, -2:].min(axis=1)
        return float(np.degrees(np.arccos(np.quantile(cosines, 0.1).clip(-1, 1))))

    def patches(self, hypotheses: NDArray) -> NDArray[np.uint8]:
        """Those of the hypotheses' views."""
        own = hypotheses["view"] - self.objects["first_view"][hypotheses["object"]]
        chosen = [self.arrays[known]["patches"][view] for known, view in zip(hypotheses["object"], own, strict=True)]
        return np.array(chosen, np.uint8).reshape(-1, PATCH_PLANES, PATCH_SIDE, PATCH_SIDE)


def _neighbour_cosines(rotations: NDArray) -> NDArray[np.float32]:
    """Between each two views' lines of sight, and -1 for a view with itself."""
    directions = rotations[:, 2].astype(np.float32)
    cosines = directions @ directions.T.copy()
    np.fill_diagonal(cosines, -1)
    return cosines


def _principal_axes(points: NDArray, rotations: NDArray) -> NDArray:
    """From the first block of contour points in every view."""
    own = (points[:, 0, :3].swapaxes(1, 2) @ rotations).reshape(-1, 3)
    return np.linalg.eigh(np.cov(own.T))[1].T[::-1]
