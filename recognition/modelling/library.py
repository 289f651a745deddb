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
from recognition.modelling.grey import grey_patches
from recognition.modelling.patches import edge_share

PRINTED = (0.25, 0.15)  # the share of an object that lies on inner edges, in colour and in grey
PREFIX, GREY = "dense.", "grey_"


def labelling_of(arrays: Arrays) -> Labelling:
    if PREFIX + "mounting" not in arrays:
        return Labelling(rig=arrays.get("rig"))
    centre = arrays[PREFIX + "picture_centre"] * arrays[PREFIX + "unit"]
    sense, tilt = arrays[PREFIX + "mounting"].tolist()
    return Labelling(tuple(centre.tolist()), sense, tilt, arrays.get("rig"))


class Library:
    def __init__(self, objects: Mapping[str, Arrays], grey: bool = False) -> None:
        self.grey, self.view_spacing = grey, cache(self._view_spacing)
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
                arrays["axes"],
                arrays["unit"][0] * pixel_lengths[index],
                heights.min(),
                heights.max(),
                arrays["edge_shares"][int(grey)] >= PRINTED[grey],
            )
            views = self.views[first:end]
            views["rotation"], views["centre"], views["radius"] = (
                arrays["rotations"],
                arrays["centres"],
                arrays["radii"],
            )
            views["fill"], views["level"], views["grey"] = arrays["fills"], arrays["levels"], grey
            views["nearest_from"] = np.sqrt((1 + arrays["neighbours"][:, 0]) / 2)
            views["points"] = points.ctypes.data + points[0].nbytes * np.arange(len(points))
            views["patch"] = patches.ctypes.data + patches[0].nbytes * np.arange(len(points))
        self.template_blocks = np.cumsum([0] + [-(-len(arrays["template_views"]) // WIDTH) for arrays in self.arrays])
        self.template_views = np.full(self.template_blocks[-1] * WIDTH, -1)  # -1 fills an object's last block
        for arrays, block, known in zip(self.arrays, self.template_blocks, self.objects, strict=False):
            views = known["first_view"] + arrays["template_views"]
            self.template_views[block * WIDTH :][: len(views)] = views
        self.view_ids = np.concatenate([arrays["view_ids"] for arrays in self.arrays])

    def _view_spacing(self, known: int) -> float:
        """Degrees within which nine views in ten have two neighbours."""
        cosines = self.arrays[known]["neighbours"][:, 1]
        return float(np.degrees(np.arccos(np.quantile(cosines, 0.1).clip(-1, 1))))

    def patches(self, hypotheses: NDArray) -> NDArray[np.uint8]:
        """Those of the hypotheses' views."""
        own = hypotheses["view"] - self.objects["first_view"][hypotheses["object"]]
        chosen = [self.arrays[known]["patches"][view] for known, view in zip(hypotheses["object"], own, strict=True)]
        patches = np.array(chosen, np.uint8).reshape(-1, PATCH_PLANES, PATCH_SIDE, PATCH_SIDE)
        return grey_patches(patches) if self.grey else patches


def summary_of(arrays: Arrays) -> dict[str, NDArray]:
    """What a `Library` needs of an object's points and patches, so that it opens without reading them."""
    rotations, sample = arrays["rotations"], arrays["patches"][arrays["template_views"][::6]]
    contours = (arrays["points"][:, 0, :3].swapaxes(1, 2) @ rotations).reshape(-1, 3)
    cosines = np.pad(rotations[:, 2] @ rotations[:, 2].T, ((0, 0), (0, 2)), constant_values=-1)
    return {
        "axes": np.linalg.eigh(np.cov(contours.T))[1].T[::-1].copy(),
        "edge_shares": np.array([edge_share(sample), edge_share(grey_patches(sample))]),
        "neighbours": np.sort(cosines)[:, [-2, -3]].clip(-1, 1),  # the cosines of each view's nearest two
    }
