import numpy as np
import pytest

from recognition.kernels.records import HYPOTHESIS
from recognition.modelling.library import Library
from recognition.scoring.scene_priors import COMPANY_ODDS, Lens, find_company
from viewsphere_core.geometry import facing, rotation

LENS = Lens(np.array([320.0, 240.0]), 600.0)


@pytest.fixture
def library(model):
    return Library(model._arrays)


@pytest.fixture
def standing(library):
    """Three objects on one table, each as its own ray sees it."""
    found = np.zeros(3, HYPOTHESIS)
    found["object"], found["centre"], found["radius"] = range(3), [(60, 80), (330, 400), (600, 100)], 40
    found["zoom"], found["presence"] = 0.5 * library.objects["unit"], 2
    for each, azimuth in zip(found, (10, 130, 290), strict=True):
        each["rotation"] = facing(np.append(each["centre"] - LENS.centre, LENS.focal)) @ rotation(azimuth, 40, 15)
    return found


def test_objects_on_one_surface_vouch_for_each_other(library, standing):
    company = find_company(library, standing, LENS)
    assert company.up == pytest.approx(rotation(0, 40, 15)[:, 2])
    assert company.odds(library, standing, proven=True) == pytest.approx(COMPANY_ODDS)


def test_a_doubtful_member_vouches_less_for_the_others(library, standing):
    standing["presence"][2] = -6
    assert find_company(library, standing, LENS).odds(library, standing, proven=True) - COMPANY_ODDS == pytest.approx(
        [-4, -4, 0]
    )


@pytest.mark.parametrize(
    ("field", "value"), [("rotation", rotation(0, 10, 170)), ("zoom", 400), ("object", 0), ("centre", (65, 80))]
)
def test_two_that_agree_are_no_company(library, standing, field, value):
    standing[field][2], standing["presence"][2] = value, 1
    assert find_company(library, standing, LENS) is None
