"""What needs no network: trusting a plain backdrop, checking its outlines, and the geometry round the segmenter."""

import cv2
import numpy as np
import pytest

from recognition.errors import ModelError
from recognition.model.opened import Model
from recognition.model.training import train
from recognition.outlines import Prompt, find_outlines, outline, stored
from recognition.outlines.edges import _matted
from recognition.outlines.plain import is_plain
from recognition.outlines.supports import disc_flatness
from simulators.settings import WorldSettings
from simulators.world import World
from viewsphere import cli, export_views


@pytest.mark.parametrize(
    ("settings", "alone", "with_empty_table"),
    [
        ({"table": False}, True, True),
        ({"table": False, "backdrop": (40, 160, 70)}, True, True),
        ({}, False, True),
        ({"backdrop": "cloth", "table": False}, False, True),
        ({"backdrop": "desk", "table": False}, False, True),
        ({"backdrop": "room"}, False, True),
        ({"table": "wood"}, False, False),
        ({"backdrop": 190, "table": False, "shadow": "hard"}, False, False),
        ({"table": False, "hand": True}, False, False),
    ],
)
def test_a_backdrop_is_trusted_only_where_its_difference_is_the_object(turn, settings, alone, with_empty_table):
    pictures = [picture for _, picture, _ in turn(object="drill", **settings)]
    world = World(WorldSettings(object="drill", **settings))
    world.elevation, world.mesh = 25, None
    empty_table = world.picture()
    assert is_plain((picture, None) for picture in pictures) == alone
    assert is_plain((picture, empty_table) for picture in pictures) == with_empty_table


@pytest.mark.parametrize("fault", ["arm", "half hidden"])
def test_one_bad_view_before_a_plain_backdrop_is_left_out_and_named(dataset, turn, offline, tmp_path, fault):
    for azimuth, picture, _ in turn(18, object="cereal", table=False):
        if azimuth == 100 and fault == "arm":
            cv2.line(picture, (128, 128), (255, 200), (125, 155, 210), 30)
        elif azimuth == 100:
            picture[:110] = 10
        dataset.add_view("cereal", picture, azimuth=azimuth, elevation=25)
    report, bad = train(dataset, tmp_path / "model"), dataset.views("cereal")[5]
    assert report.views == 17 and f"view {bad.id} (azimuth 100, elevation 25)" in report.warnings[0]
    assert not Model.load(tmp_path / "model").trained_on(bad.digest)
    assert not any(view.mask_file for view in dataset.views("cereal"))
    assert outline(dataset)[0].left_out == [bad]
    export_views(dataset, tmp_path / "exported", "colmap")
    assert len(list(tmp_path.glob("exported/**/masks/*.png"))) == 17


def test_plain_outlines_that_contradict_each_other_are_found_again_by_the_network(dataset, turn, monkeypatch):
    taken = turn(24, object="cereal", table=False)
    for azimuth, picture, _ in taken:
        picture[: 110 if azimuth in (30, 120, 255) else 0] = 10  # as dark as the backdrop
        dataset.add_view("cereal", picture, azimuth=azimuth, elevation=25)
    monkeypatch.setattr(stored, "segmented", lambda *_, **__: (truth * np.uint8(255) for _, _, truth in taken))
    assert len(outline(dataset, method="plain")[0].left_out) == 3
    assert outline(dataset, again=True)[0].left_out == []
    assert ((dataset.read_mask(dataset.views("cereal")[2]) > 0) == taken[2][2]).all()


def test_without_the_network_a_room_is_refused_with_the_remedy(dataset, turn, offline, tmp_path):
    for azimuth, picture, _ in turn(2, object="mug", backdrop="room"):
        dataset.add_view("mug", picture, azimuth=azimuth, elevation=25)
    with pytest.raises(ModelError, match=r"sam2\.1-hiera-tiny.*internet once.*VIEWSPHERE_SAM2"):
        train(dataset, tmp_path / "model")


def test_plain_pictures_are_outlined_at_their_own_size_without_the_network(turn, offline):
    taken = turn(3, object="mug", table=False, size=(800, 600))
    for mask, (_, _, truth) in zip(find_outlines([picture for _, picture, _ in taken]), taken, strict=True):
        assert np.count_nonzero((mask > 0) != truth) < 0.02 * truth.sum()


def test_the_command_stores_and_draws_but_keeps_given_masks_and_others_files(dataset, turn, offline, tmp_path, capsys):
    for azimuth, picture, truth in turn(3, object="duck", table=False):
        dataset.add_view(
            "duck", picture, azimuth=azimuth, elevation=25, mask=None if azimuth else truth * np.uint8(255)
        )
    given, command = dataset.views("duck")[0], ["outline", str(dataset.path), "--draw", str(tmp_path / "drawn")]
    assert cli.main(command) == cli.main(command) == cli.main([*command, "--again"]) == 0
    assert [line[-9:] for line in capsys.readouterr().out.splitlines()[::2]] == [" 2 newly.", " 0 newly.", " 2 newly."]
    views = dataset.views("duck")
    assert (views[0], [view.mask_origin for view in views]) == (given, ["given", "found", "found"])
    assert cv2.imread(tmp_path / "drawn" / f"view-{views[2].id:04}.jpg").shape == (256, 256, 3)
    (mine := tmp_path / "drawn" / f"view-{given.id:04}.jpg").write_text("mine")
    assert (cli.main(command), mine.read_text()) == (1, "mine")


@pytest.mark.parametrize(
    "mark",
    [{}, {"point": (300, 5)}, {"point": (np.nan, 5)}, {"box": (9, 9, -5, 50)}, {"point": (5, 5), "box": (1, 1, 9, 9)}],
)
def test_a_mark_that_means_nothing_is_refused(dataset, mark):
    view = dataset.add_view("a", np.zeros((256, 256, 3), np.uint8), azimuth=0, elevation=0)
    with pytest.raises(ModelError, match=r"left, top, width"):
        outline(dataset, prompt=Prompt(view.id, **mark))


@pytest.mark.parametrize("error", [-2, 2])
@pytest.mark.parametrize(("inside", "outside"), [((230, 230, 230), (20, 20, 20)), ((30, 40, 160), (170, 190, 180))])
def test_an_edge_that_is_off_is_drawn_to_where_a_blurred_pictures_lies(error, inside, outside):
    radii = np.hypot(*np.indices((160, 160)) - 79.5)
    picture = cv2.GaussianBlur(np.where(radii[..., None] < 50, inside, outside).astype(np.uint8), (0, 0), 1.0)
    mask = _matted(picture, (radii < 50 + error) * np.uint8(255), cell=3.0)
    assert np.sqrt(np.count_nonzero(mask) / np.pi) == pytest.approx(50, abs=0.6)


def test_a_turntable_is_known_under_its_object_and_a_tin_is_none():
    disc = cv2.ellipse(np.zeros((112, 112), np.uint8), (56, 80), (48, 20), 0, 0, 360, 1, -1)
    laden = cv2.rectangle(disc.copy(), (40, 15), (70, 80), 1, -1)
    tin = cv2.rectangle(disc.copy(), (8, 30), (104, 80), 1, -1)
    flatness = [disc_flatness(each > 0) for each in (disc, laden, tin)]
    assert flatness == pytest.approx([20 / 48, 20 / 48, np.inf], abs=0.03)
