from dataclasses import replace

import cv2
import numpy as np
import pytest

from acquisition.store import Dataset, DatasetError
from simulators.objects import load_object
from simulators.objects.lookalikes import mirrored
from simulators.objects.prints import Brand
from simulators.objects.shapes import box, combine
from simulators.render import training_view
from viewsphere import import_views


def carton(word):
    brand = Brand(np.random.default_rng(4), word, [(40, 200, 250), (40, 40, 200), (30, 130, 240)])
    return combine(box((125, 48, 170), brand.carton(125, 48, 170))).fitted(210.0)


def with_an_olive_nose(rocket):
    nose = rocket.vertices[:, 2] > 0.6 * rocket.vertices[:, 2].max()
    return replace(rocket, colours=np.where(nose[:, None], (40.0, 180.0, 40.0), rocket.colours))


def ring(folder, mesh, *, first=0, lamp=0, elevation=30):
    folder.mkdir()
    azimuths = range(first, 360, 90)
    for azimuth in azimuths:
        cv2.imwrite(str(folder / f"{azimuth}.png"), training_view(mesh, azimuth, elevation, lamp, size=160)[0])
    rows = [f"{azimuth}.png,thing,{azimuth},{elevation}" for azimuth in azimuths]
    (folder / "poses.csv").write_text("\n".join(["file,object,azimuth,elevation", *rows]), encoding="utf-8")
    return folder


@pytest.mark.parametrize(
    "pair",
    [
        lambda: (load_object("can"), mirrored(load_object("can"))),
        lambda: (carton("CRUNCH"), carton("MUESLI")),
        lambda: (load_object("rocket"), with_an_olive_nose(load_object("rocket"))),
    ],
    ids=["mirror image", "other lettering", "a part in another colour"],
)
def test_a_look_alike_is_refused_and_the_object_itself_is_not(tmp_path, pair):
    mesh, look_alike = pair()
    with Dataset.create(tmp_path / "dataset") as dataset:
        import_views(ring(tmp_path / "first", mesh), dataset)
        with pytest.raises(DatasetError, match="do not look like them"):
            import_views(ring(tmp_path / "alike", look_alike, lamp=1), dataset)
        for first in (0, 5):
            assert import_views(ring(tmp_path / f"at {first}", mesh, first=first, lamp=1), dataset).added == 4


def test_views_that_are_too_far_to_compare_get_a_note(tmp_path):
    import_views(ring(tmp_path / "level", load_object("mug"), elevation=0), tmp_path / "dataset")
    report = import_views(ring(tmp_path / "above", load_object("can"), elevation=80), tmp_path / "dataset")
    assert "too far from the others of 'thing'" in report.notes[0]
