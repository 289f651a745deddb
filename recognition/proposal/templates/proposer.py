"""The first pass over one query, which can be run again with other budgets and priors."""

import numpy as np
from numpy.typing import NDArray

from recognition.kernels.pyramid import STEP, Pyramid
from recognition.networks.perceptron import network
from recognition.proposal.templates.priors import Expectations
from recognition.proposal.templates.scan import Scanner
from recognition.proposal.templates.windows import open_windows, window_radii
from recognition.scoring.scene_priors import SupportPlane
from viewsphere_core.geometry import Floats


class Proposer:
    def __init__(
        self,
        scanner: Scanner,
        expectations: Expectations,
        pyramid: Pyramid,
        radii: tuple[float, float],
        upright: bool,
        max_roll: float,
    ) -> None:
        self._scanner, self._expectations, self._upright, self._max_roll = scanner, expectations, upright, max_roll
        (low, high), own = radii, window_radii(pyramid)
        levels = np.flatnonzero((own * STEP**0.5 > low) & (own / STEP**0.5 < high)).tolist()
        self._windows = open_windows(
            pyramid, levels or [int(abs(np.log(own / low)).argmin())], len(scanner.library.names)
        )
        self._embeddings = self._windows.embeddings(network("embedding"))
        self._anywhere = expectations.anywhere(self._windows, upright, max_roll)
        self._rough = scanner.rough_scores(self._windows, self._embeddings, self._anywhere)

    def propose(
        self, windows: int, views: int, plane: SupportPlane | None = None, odds: Floats | None = None
    ) -> NDArray:
        """The best `views` in about so many pairs of window and object: of all poses, or of those on a `plane`.

        `odds` are added to each object's; BARRED leaves it out.
        """
        priors = self._expectations.on_plane(plane, self._windows, self._max_roll) if plane else self._anywhere
        if odds is not None:
            priors = self._expectations.favouring(priors, odds)
        pairs = self._scanner.best_pairs(self._windows, self._rough, priors, windows)
        return self._scanner.scan(pairs, views, self._windows, self._embeddings, priors, self._upright)
