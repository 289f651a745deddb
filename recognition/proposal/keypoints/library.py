"""Every object's views and keypoints, numbered through."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recognition.proposal.keypoints.features import HUES, LENGTH
from recognition.proposal.keypoints.index import DescriptorIndex
from recognition.proposal.keypoints.learning import ObjectKeypoints
from viewsphere_core.geometry import rotation

LUMA = (0.114, 0.587, 0.299)


class KeypointLibrary:
    def __init__(self, objects: Sequence[ObjectKeypoints], *, drop_hues: bool = False) -> None:
        descriptors = [each.descriptors for each in objects]
        rest = [each._replace(descriptors=each.descriptors[:0]) for each in objects]  # the index holds the one copy
        self.all = ObjectKeypoints(*map(np.concatenate, zip(*rest, strict=True)))
        if drop_hues:
            descriptors = [each * (np.arange(LENGTH) < LENGTH - HUES) for each in descriptors]
            self.all.colours[:] = (self.all.colours @ LUMA)[..., None]
        view_counts = [len(each.counts) for each in objects]
        self.first_view = np.cumsum([0, *view_counts])
        self.first_keypoint = np.concatenate([[0], self.all.counts.cumsum()])
        self.object_of_view = np.repeat(np.arange(len(objects), dtype=np.int32), view_counts)
        self.view_of_keypoint = np.repeat(np.arange(len(self.all.counts), dtype=np.int32), self.all.counts)
        self.rotations = rotation(*self.all.angles.T)
        self.middles = as_complex(self.all.samples.mean(axis=1))
        self.index = DescriptorIndex(descriptors)


def as_complex(points: NDArray) -> NDArray[np.complex128]:
    """x + iy, in which a turn and a change of size are one product."""
    return points[..., 0] + np.complex128(1j) * points[..., 1]
