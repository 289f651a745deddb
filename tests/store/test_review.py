import cv2
import numpy as np

from acquisition.store import Dataset, Gap, View, find_gaps, find_suspects
from acquisition.store.records import NewView
from simulators.objects import load_object
from simulators.render import training_view
from viewsphere_core.geometry import rotation, separation


def views_at(poses):
    return [View(0, "mug", *pose, "left", None, {}, 8, 8, None, "", None) for pose in poses]


def test_the_gaps_in_rings_are_the_missing_poses():
    grid = [(azimuth, elevation) for elevation in (0, 30) for azimuth in range(0, 360, 15)]
    missing = [(345, 0), (0, 0), (90, 30)]
    assert find_gaps(views_at(grid)) == []
    assert find_gaps(views_at(set(grid) - set(missing))) == [Gap(*pose, "left") for pose in missing]


def test_a_hole_among_scattered_views_is_found():
    spiral = [(number * 137.508 % 360, np.degrees(np.arcsin(number / 200))) for number in range(200)]
    centre = rotation(100, 30)
    assert find_gaps(views_at(spiral)) == []
    gaps = find_gaps(views_at([pose for pose in spiral if separation(rotation(*pose), centre) > 25]))
    assert gaps and all(separation(rotation(gap.azimuth, gap.elevation), centre) < 25 for gap in gaps)


def test_spoiled_views_are_suspected_and_no_others(tmp_path):
    mesh, rng = load_object("cereal"), np.random.default_rng(0)
    images = {azimuth: training_view(mesh, azimuth, 25, size=128, rng=rng)[0] for azimuth in range(0, 360, 6)}
    images[30][:] = 0
    images[90] = cv2.GaussianBlur(images[90], (0, 0), 2)
    images[150][20:110, :70] = (120, 160, 220)  # a hand
    images[216] = images[210]
    images[270] = images[270][:100]
    with Dataset.create(tmp_path) as dataset:
        dataset.add_views(
            [
                NewView("cereal", azimuth, 25, "", *image.shape[1::-1], *dataset.put_picture(image))
                for azimuth, image in images.items()
            ]
        )
        dataset.files.path(dataset.views("cereal")[55].file).unlink()
        reasons = {suspect.view.azimuth: suspect.reason for suspect in find_suspects(dataset, "cereal")}
    expected = {30: "blank", 90: "blurred", 150: "unlike", 210: "same", 216: "same", 270: "size", 330: "missing"}
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[azimuth] for azimuth, word in expected.items())
