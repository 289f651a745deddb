"""All of a model's objects, as the tables that the dense kernels index."""

from collections.abc import Mapping

import numpy as np

from recognition.errors import ModelError
from recognition.kernels.records import BLOCKS, FIELDS, OBJECT, VIEW
from recognition.kernels.simd import WIDTH
from recognition.learned import Arrays
from recognition.modelling.grey import grey_points
from recognition.networks.perceptron import Network

PREFIX, GREY = "dense.", "grey_"


class Library:
    def __init__(self, objects: Mapping[str, Arrays], grey: bool = False) -> None:
        self.grey = grey
        self.names = list(objects)
        # Kept for as long as `views` holds the addresses of their points.
        self.arrays = [
            {name.removeprefix(PREFIX): array for name, array in arrays.items() if name.startswith(PREFIX)}
            for arrays in objects.values()
        ]
        for arrays in self.arrays if grey else ():
            arrays.update({name: arrays[GREY + name] for name in ("templates", "typical_embeddings")})
            arrays["points"] = grey_points(arrays["points"])
        self.colourless = all(arrays["colourless"][0] for arrays in self.arrays)
        # Templates are good only with the embedding network they were made for, so a model carries its own.
        self.embedding = Network(*(self.arrays[0][f"embedding_{layer}"] for layer in ("first", "bias", "second")))
        ends = np.cumsum([len(arrays["rotations"]) for arrays in self.arrays])
        self.objects, self.views = np.zeros(len(ends), OBJECT), np.zeros(ends[-1], VIEW)
        for index, (arrays, end) in enumerate(zip(self.arrays, ends, strict=True)):
            points, heights = arrays["points"], -arrays["rotations"][:, 2, 2]
            if points.shape != (len(heights), BLOCKS, FIELDS, WIDTH) or points.dtype != np.int16:
                raise ModelError(f"The points of {self.names[index]!r} are damaged. Train the model again.")
            first = end - len(points)
            self.objects[index] = (
                first,
                end,
                arrays["unit"][0],
                arrays["inverse_depth"][0],
                arrays["bulk"],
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
            views["points"] = points.ctypes.data + points[0].nbytes * np.arange(len(points))
        self.template_blocks = np.cumsum([0] + [len(arrays["templates"]) for arrays in self.arrays])
        self.template_views = np.full(self.template_blocks[-1] * WIDTH, -1)  # -1 fills an object's last block
        for arrays, block, known in zip(self.arrays, self.template_blocks, self.objects, strict=False):
            views = known["first_view"] + arrays["template_views"]
            self.template_views[block * WIDTH :][: len(views)] = views
        self.view_ids = np.concatenate([arrays["view_ids"] for arrays in self.arrays])
