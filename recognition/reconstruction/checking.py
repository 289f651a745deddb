"""Which of a reconstruction's poses to believe. Keypoints can agree on a wrong one; outlines then do not."""

from collections.abc import Sequence

import numpy as np

from recognition.modelling.silhouettes import Silhouette, bounding_sphere, carve, disagreements, frontier_points
from recognition.reconstruction.mapping import Scene
from recognition.reconstruction.matching import Pair
from viewsphere_core.frame import Mask
from viewsphere_core.geometry import Floats, separation

FEWEST_VIEWS = 8
MOST_DOUBT = 0.6  # degrees; true errors are some five times what the bundle adjustment expects
AGREEING = 0.75  # the share of the other outlines that a sound one agrees with
# The mean disagreement, at most. A small patch of keypoints can be bent, or fooled by a pattern that repeats.
# An open round has only the outlines to show that it is stretched or squeezed.
MISFIT_OPEN, MISFIT_CLOSED, MISFIT_WITH_BACKDROP = 0.25, 0.33, 0.55
# Degrees between the farthest views. Nearer ones hardly test each other, and on a round object may all be squeezed.
ARC_ALONE, ARC_WITH_BACKDROP = 135.0, 60.0
CLOSED = 150.0  # degrees from every view to some other, in a round without a wide gap
UNANIMOUS = 0.9  # of the placed pictures, that must agree in any other round
OVERLAP = 65.0  # degrees within which two views can share keypoints
MOST_STRAIN = 5.0  # degrees by which the two ends of a round may miss each other
GROSS = 4.0  # a disagreement that no drift explains


class Verdict:
    def __init__(self, scene: Scene, masks: Sequence[Mask | None]) -> None:
        self.scene, self.masks = scene, masks
        self.silhouettes = {
            index: Silhouette(pose, mask) for index, pose in scene.poses.items() if (mask := masks[index]) is not None
        }
        self._rows = {index: row for row, index in enumerate(self.silhouettes)}
        self.agreeing: list[int] = []  # with each other's outlines
        self.sound: list[int] = []  # those, if nothing speaks against the whole
        self.misfit = 1.0
        if len(views := list(self.silhouettes.values())) < 3:
            return
        self._errors = disagreements(views, views, *bounding_sphere(views))
        self.agreeing = kept = self._agreeing(
            [index for index in self.silhouettes if scene.doubts[index] <= MOST_DOUBT]
        )
        enough = len(kept) >= FEWEST_VIEWS and self._farthest(kept).max() > (
            ARC_WITH_BACKDROP if scene.wide else ARC_ALONE
        )
        if enough and not self._is_inside_out(kept) and not self._is_bent(kept):
            self.misfit = float(np.nanmean(self._among(kept).clip(max=1)))
            alone = MISFIT_CLOSED if self._is_closed(kept) else MISFIT_OPEN
            self.sound = kept if self.misfit < (MISFIT_WITH_BACKDROP if scene.wide else alone) else []

    @property
    def worth(self) -> float:
        return len(self.sound) * (1 - 0.2 * self.misfit)

    def expected_boxes(self) -> dict[int, Floats]:
        """For the placed pictures that are not sound, two corners round where the sound ones put the object."""
        views = [self.silhouettes[index] for index in self.sound[:: len(self.sound) // 32 + 1]]
        points = carve(views, frontier_points(views, 150), 0.02 * bounding_sphere(views)[1])
        others = {index: pose for index, pose in self.scene.poses.items() if index not in self.sound and len(points)}
        return {index: np.quantile(pose.project(points), [0, 1], axis=0) for index, pose in others.items()}

    def allows(self, pair: Pair) -> bool:
        """Whether these two pictures can show the same parts. A logo on two faces of a box matches too."""
        if not all(index in self._rows for index in pair):
            return True
        first, second = (self.silhouettes[index].axis for index in pair)
        return bool(first @ second > np.cos(np.radians(OVERLAP)) and not self._among(pair)[0, 1] > GROSS)

    def _among(self, indices: Sequence[int]) -> np.ndarray:
        rows = [self._rows[index] for index in indices]
        return self._errors[np.ix_(rows, rows)]

    def _agreeing(self, indices: list[int]) -> list[int]:
        """What is left when the worst is dropped, again and again, until all agree."""
        while indices:
            errors = self._among(indices)
            shares = (errors < 1).sum(axis=1) / np.isfinite(errors).sum(axis=1).clip(3)
            if shares.min() >= AGREEING:
                break
            del indices[shares.argmin()]
        return indices

    def _farthest(self, indices: list[int]) -> Floats:
        """For each of these views, the degrees to the one most turned from it."""
        turns = np.array([self.silhouettes[index].pose.turn for index in indices])
        return separation(turns[:, None], turns).max(axis=1)

    def _is_closed(self, indices: list[int]) -> bool:
        return bool(self._farthest(indices).min() > CLOSED)

    def _is_bent(self, indices: list[int]) -> bool:
        """Whether a round may be squeezed, or folded onto a pattern: like pictures miss each other, or many dissent.

        If the round is closed, like pictures that lie far apart only show that a box has one print on two faces.
        """
        if self.scene.wide:
            return False
        axes = {index: self.silhouettes[index].axis for index in indices}
        strains = {pair: strain for pair, strain in self.scene.strains.items() if axes.keys() >= set(pair)}
        near = [pair for pair in strains if axes[pair[0]] @ axes[pair[1]] > np.cos(np.radians(OVERLAP))]
        if any(strains[pair] > MOST_STRAIN for pair in near):
            return True
        if self._is_closed(indices):
            return False
        return len(indices) < UNANIMOUS * len(self.silhouettes) or len(strains) - len(near) >= 2

    def _is_inside_out(self, indices: list[int]) -> bool:
        """Through a long lens, the mirror image in depth fits too (Necker). Its cameras look up, at its far side."""
        views = [self.silhouettes[index] for index in indices]
        middle, _ = bounding_sphere(views)
        depths = [(self.scene.sighted[index] - middle) @ view.axis for index, view in zip(indices, views, strict=True)]
        up = -np.mean([view.pose.turn[1] for view in views], axis=0)
        return bool(np.mean([view.axis @ up for view in views]) > 0 and np.sign(np.concatenate(depths)).sum() > 0)
