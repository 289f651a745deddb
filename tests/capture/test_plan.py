import numpy as np
import pytest

from acquisition.plan import DEFAULT_SPACING, PlanError, make_plan
from acquisition.protocol.messages import AxisInfo, RigInfo
from viewsphere_core.geometry import rotation


def rig(table=None, arm=(0, 90), lamps=("left", "right")):
    return RigInfo(
        table=AxisInfo(limits=table, travel=[(0, 0)]),
        arm=arm and AxisInfo(limits=arm, travel=[(0, 0)]),
        fixed_elevation=60,
        illuminations=lamps,
        settle_s=0,
        exposure_s=0,
        by_hand=False,
        simulated=False,
        calibration=None,
    )


def test_the_classic_grid_has_the_papers_3360_views():
    plan = make_plan(rig(), step=4.5)
    assert len(plan) == len({shot.key for shot in plan}) == 3360
    assert (plan.rings[-1].elevation, plan.rings[0].azimuths[-1]) == (90, 355.5)


def test_a_grid_stays_within_the_limits():
    plan = make_plan(rig(table=(-90, 100), arm=(10, 80)), step=30)
    assert [ring.elevation for ring in plan.rings] == [30, 60]
    assert plan.rings[0].azimuths == (270, 300, 330, 0, 30, 60, 90)


@pytest.mark.parametrize("spacing", [None, 7, 33])
def test_an_even_plan_leaves_no_gap_and_no_crowd(spacing):
    shots = list(make_plan(rig(lamps=()), spacing=spacing))
    views = rotation([shot.azimuth for shot in shots], [shot.elevation for shot in shots])[:, 2]
    rng = np.random.default_rng(0)
    anywhere = rotation(rng.uniform(0, 360, 3000), rng.uniform(0, 90, 3000))[:, 2]
    widest_gap = np.degrees(np.arccos((anywhere @ views.T).max(axis=1).min()))
    closest_pair = np.degrees(np.arccos(np.triu(views @ views.T, 1).max()))
    assert widest_gap < 0.8 * (spacing or DEFAULT_SPACING) < closest_pair


def test_a_rig_without_an_arm_gets_one_full_ring():
    (ring,) = make_plan(rig(arm=None), spacing=20).rings
    assert (ring.elevation, len(ring.azimuths)) == (60, 18)


def test_the_lamp_is_switched_once_for_each_pose():
    lamps = [shot.illumination for shot in make_plan(rig(), step=120, elevations=[0])]
    assert lamps == ["left", "right", "right", "left", "left", "right"]


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"step": 0}, "apart"),
        ({"step": float("nan")}, "apart"),
        ({"step": 10, "spacing": 10}, "only one"),
        ({"elevations": [95]}, "0° to 90°"),
        ({"illuminations": ["top"]}, "left, right"),
    ],
)
def test_impossible_plans_are_refused(choices, message):
    with pytest.raises(PlanError, match=message):
        make_plan(rig(), **choices)
