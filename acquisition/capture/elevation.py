"""A ring that closes, but was not taken from the elevation that it is labelled with."""

import math

from acquisition.capture.errors import CaptureError
from acquisition.capture.ledger import Ledger
from acquisition.capture.photographer import Photographer
from acquisition.capture.turning import wrong_way
from acquisition.epipolar import BEST_TURN, SWEEP, Elevation, measure_elevation, working_copy
from acquisition.plan import Plan, Ring, Shot

TOLERANCE, BY_EYE = 1.0, 4.0  # degrees, beyond the measurement's own error; the second for what no motor sets
LOWEST_TELLING = 25.0  # lower down, a wrong gear ratio has moved the arm too little to show
LEVEL = 15.0  # below it, only an object's near side shows
MOST_RINGS_MEASURED = 3
CLOSE_ENOUGH = 9.0  # degrees of error; after a rougher measurement, another is tried
SMALLEST_SWEPT = 192  # pixels: smaller pictures seldom have points enough


class ElevationMeter:
    """One ring that agrees vouches for a motor. What a person sets is measured in every ring."""

    def __init__(self, photographer: Photographer, ledger: Ledger, plan: Plan) -> None:
        self._photographer, self._ledger, self._plan = photographer, ledger, plan
        self._info = photographer.rig.info
        self._lowest = min(LOWEST_TELLING, max(abs(ring.elevation) for ring in plan.rings))
        self._rings_left = MOST_RINGS_MEASURED
        self._swept = False
        self._errors: dict[float, float] = {}  # of each ring that was tried, in degrees

    @property
    def tried(self) -> bool:
        return self._rings_left < MOST_RINGS_MEASURED

    def measure(self, ring: Ring) -> None:
        """Once all of the ring's views are stored."""
        if not self._info.by_hand and (self._rings_left <= 0 or abs(ring.elevation) < self._lowest):
            # From higher up, an arm that goes down hides a table that runs backwards.
            if abs(ring.elevation) < LEVEL and (found := self._from_views(ring)):
                self._judge_sense(ring, found)
            return
        self._rings_left -= 1
        self._errors[ring.elevation] = math.inf
        for source in (self._from_views, self._from_sweep):
            if found := source(ring):
                self._judge(ring, found)
                self._errors[ring.elevation] = min(found.error, self._errors[ring.elevation])
                if found.error <= CLOSE_ENOUGH:
                    self._rings_left = 0
                    return

    def unchecked(self, *, sense_proven: bool) -> str | None:
        """What the user must be told, where the pictures could not vouch for the labels."""
        rough = [elevation for elevation, error in self._errors.items() if error > CLOSE_ENOUGH]
        each_set_by_hand = self._info.by_hand and self._info.arm
        if not rough or (len(rough) < len(self._errors) and not each_set_by_hand):
            return None
        what = (
            f"the elevation of the rings at {', '.join(f'{each:g}°' for each in rough)}"
            if each_set_by_hand
            else "the elevation"
        )
        if not sense_proven and min(self._errors.values()) == math.inf:
            what += ", nor the sense of the turn"
        return (
            f"The pictures could not prove {what}: that needs print or corners, and views at most 40° apart. The "
            "labels are as the rig gave them. `viewsphere rig check` with a printed object proves the rig."
        )

    def _judge_sense(self, ring: Ring, found: Elevation) -> None:
        if abs(ring.elevation) < LEVEL and found.leftwards > 0.85:
            raise wrong_way(by_hand=self._info.by_hand)

    def _judge(self, ring: Ring, found: Elevation) -> None:
        self._judge_sense(ring, found)
        if found.differs_from(ring.elevation, TOLERANCE if self._info.arm and not self._info.by_hand else BY_EYE):
            cause = "the arm's zero or gear ratio" if self._info.arm else "`elevation` in the rig file"
            raise CaptureError(
                f"The ring at elevation {ring.elevation:g}° looks as if taken from {found.degrees:.0f}°, so {cause} is "
                "wrong, or the table turns by other angles than asked. `viewsphere rig check` finds the setting."
            )

    def _from_views(self, ring: Ring) -> Elevation | None:
        stride = max(math.floor(BEST_TURN * len(ring.azimuths) / 360 + 0.01), 1)
        shots = [Shot(azimuth, ring.elevation, self._plan.illuminations[0]) for azimuth in ring.azimuths[::stride]]
        sweep = [(view.azimuth, working_copy(self._ledger.dataset.read(view))) for view in self._ledger.views_of(shots)]
        return measure_elevation(sweep + sweep[:1])

    def _from_sweep(self, ring: Ring) -> Elevation | None:
        """Where the ring's own views are too far apart, one more turn is taken for the purpose, once."""
        view = self._ledger.views()[-1]
        coarse = 360 / len(ring.azimuths) > 1.3 * BEST_TURN and min(view.width, view.height) >= SMALLEST_SWEPT
        if self._swept or not (coarse and self._photographer.turns_freely and self._photographer.period):
            return None
        self._swept = True
        shots = [Shot(view.azimuth + turn, ring.elevation, self._plan.illuminations[0]) for turn in SWEEP]
        photos = map(self._photographer.take, shots)
        return measure_elevation([(photo.azimuth, working_copy(photo.frame.image)) for photo in photos])
