"""Photographs and videos that come without angles."""

from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import pytest

from acquisition.charuco import CharucoBoard
from acquisition.store import Dataset, DatasetError, read_picture
from acquisition.store.pictures import exif_of
from recognition.errors import ModelError, NoPoses
from recognition.outlines.sighting import Sighting, on_grid, overlap
from recognition.outlines.subject import clicked
from recognition.reconstruction import Marks, Verdict, goes_round, in_own_axes, place_pictures
from recognition.reconstruction.features import Features
from recognition.reconstruction.mapping import Lens, Scene, reconstruct
from recognition.reconstruction.matching import in_sequence
from simulators.objects import load_object
from simulators.render import Mesh
from viewsphere.importing import import_views
from viewsphere_core.geometry import roll_matrix, rotation, separation

CEREAL, DUCK = load_object("cereal"), load_object("duck")
ROUND = [(azimuth, 30 + 8 * np.sin(azimuth)) for azimuth in range(0, 360, 18)]


def save(path, image, second=0, sideways=False):
    exif, picture = PIL.Image.Exif(), PIL.Image.fromarray(image[..., ::-1])
    exif.get_ifd(0x8769).update({0xA405: 37, 0x9003: f"2026:01:01 10:00:{second:02}"})
    if sideways:
        picture, exif[0x0112] = picture.transpose(PIL.Image.Transpose.ROTATE_90), 6
    picture.save(path, quality=95, exif=exif)


def test_a_phones_folder_is_placed_measured_and_named(tmp_path, by_hand, photograph):
    folder, poses = tmp_path / "photos", by_hand(ROUND[:10]) + by_hand(ROUND[10:], size=(360, 480))
    folder.mkdir()
    for number, pose in enumerate(poses):
        save(folder / f"{number * 7 % 20}.jpg", photograph(pose, CEREAL)[0], number, sideways=number > 15)
    cv2.imwrite(folder / "stray.jpg", photograph(poses[3], DUCK)[0])
    (folder / "copy.jpg").write_bytes((folder / "0.jpg").read_bytes())
    (folder / "cut.jpg").write_bytes((folder / "0.jpg").read_bytes()[:2000])
    with pytest.raises(ModelError, match=r"marks nothing in 0\.jpg"):
        import_views(folder, tmp_path / "dataset", object="cereal", point=(900, 0))
    report = import_views(folder, tmp_path / "dataset", object="cereal", length=np.ptp(CEREAL.vertices, axis=0).max())
    assert all(word in " ".join(report.notes) for word in ("stray.jpg", "copy.jpg", "cut.jpg", "underside"))
    with Dataset.open(tmp_path / "dataset") as dataset:
        views = dataset.views("cereal")
        assert {path.name for path in dataset.files.on_disk()} == dataset.named_files()
        assert dataset.files.get(views[0].file) == (folder / "0.jpg").read_bytes()
        assert dataset.info()["objects"]["cereal"]["calibrated"]
    assert max(separation(view.pose.turn, pose.turn) for view, pose in zip(views, poses, strict=True)) < 3
    assert [view.pose.distance for view in views] == pytest.approx([pose.distance for pose in poses], rel=0.04)


def test_what_cannot_be_placed_is_refused_and_leaves_nothing(tmp_path, by_hand, photograph):
    for number, pose in enumerate(by_hand(ROUND[::2], size=(160, 120), focal=170)):
        save(tmp_path / f"{number}.jpg", photograph(pose, load_object("vase"))[0])
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(NoPoses, match=r"newspaper.*empty\.jpg"):
        import_views(tmp_path, tmp_path / "dataset", object="vase")
    with Dataset.open(tmp_path / "dataset") as dataset:
        assert (dataset.objects(), list(dataset.files.on_disk())) == ([], [])
    with pytest.raises(DatasetError, match="--object"):
        import_views(tmp_path, tmp_path / "dataset")
    with pytest.raises(DatasetError, match=r"Leave out these options: period\.$"):
        import_views(tmp_path, tmp_path / "dataset", object="vase", period=3)
    with pytest.raises(DatasetError, match="Nothing is marked"):
        import_views(tmp_path, tmp_path / "dataset", object="vase", picture="1.jpg")


def test_a_backdrop_that_stands_still_does_not_count(by_hand, photograph):
    room = cv2.resize(np.random.default_rng(0).integers(0, 256, (45, 60, 3), np.uint8), (480, 360))
    first = by_hand([(0, 30)])[0]
    poses = [first.in_frame(roll_matrix(azimuth), np.zeros(3)) for azimuth in range(0, 220, 20)]
    pictures, masks = zip(*(photograph(pose, CEREAL, backdrop=room) for pose in poses), strict=True)
    found, _ = in_own_axes(place_pictures(pictures, masks, [None] * len(poses), lambda *_: None), None, {})
    assert max(separation(found[index].turn, pose.turn) for index, pose in enumerate(poses)) < 3
    assert not found[0].metric


@pytest.fixture(scope="module")
def duck(by_hand, photograph):
    """True poses, their masks, and a function that judges poses by those."""
    poses = by_hand(ROUND)
    masks = [photograph(pose, DUCK)[1] for pose in poses]

    def judge(given):
        return Verdict(Scene(dict(enumerate(given)), dict.fromkeys(range(20), 0.1), [np.empty((0, 3))] * 20), masks)

    return poses, masks, judge


def test_outlines_give_a_wrong_pose_away(duck):
    poses, masks, judge = duck
    wrong = [pose.in_frame(roll_matrix(25 * (index in (4, 11))), np.zeros(3)) for index, pose in enumerate(poses)]
    assert set(range(20)) - set(judge(wrong).sound) == {4, 11}
    squeezed = [pose.in_frame(roll_matrix(-9 * index), np.zeros(3)) for index, pose in enumerate(poses)]
    assert judge(squeezed).sound == []
    (verdict := judge(poses)).sound.remove(7)
    (left, top), (right, bottom) = verdict.expected_boxes()[7]
    assert (left, top, right - left, bottom - top) == pytest.approx(cv2.boundingRect(masks[7]), abs=8)


def test_an_open_round_is_not_believed_if_many_of_its_pictures_dissent(duck):
    poses, _, judge = duck
    wrong = [pose.in_frame(roll_matrix(25 * (index in (4, 8))), np.zeros(3)) for index, pose in enumerate(poses)]
    assert (len(judge(poses[:13]).sound), judge(wrong[:13]).sound) == (13, [])
    assert goes_round(poses) and not goes_round(poses[:17])


def test_a_round_whose_ends_miss_each_other_is_not_believed(duck):
    poses, masks, _ = duck
    points = np.random.default_rng(0).normal(0, 30, (200, 3))
    same, numbers = np.column_stack([np.arange(200)] * 2), np.arange(400)
    # The last picture matches the first too, but as it would from 12 degrees farther on.
    seen = [np.vstack([pose.project(points), pose.project(points @ roll_matrix(12))]) for pose in poses]
    features = [Features(places, numbers, numbers, numbers >= 0, numbers) for places in seen]
    chain, lenses = dict.fromkeys(in_sequence(20), same), [Lens((480, 360), 520 / 480)] * 20
    scene = reconstruct(lenses, features, chain, 1.0, {(3, 4): same, (0, 19): np.add(same, (0, 200))})
    assert scene.strains[3, 4] < 0.5 and 6 < scene.strains[0, 19] < 14
    given = Scene(dict(enumerate(poses)), dict.fromkeys(range(20), 0.1), [np.empty((0, 3))] * 20)
    assert Verdict(given, masks).sound and not Verdict(given._replace(strains=scene.strains), masks).sound


def test_a_printed_board_gives_millimetres(duck, photograph):
    poses, _, judge = duck
    board = CharucoBoard()
    sheet = Mesh.from_picture(board.picture(), board.side_mm, board.side_mm)
    seen = (board.markers(photograph(pose, sheet.moved((0, 0, DUCK.base)), DUCK)[0]) for pose in poses)
    marks = {index: Marks(*found) for index, found in enumerate(seen) if found}
    anyhow = [replace(pose.in_frame(rotation(40, 70, 10), (3, 1, 2), 0.013), metric=False) for pose in poses]
    found, _ = in_own_axes(judge(anyhow), None, marks)
    apart = [np.linalg.norm(each[0].centre - each[10].centre) for each in (found, poses)]
    assert found[0].metric and apart[0] == pytest.approx(apart[1], rel=0.01)
    assert separation(found[5].turn, poses[5].turn) < 4
    fixed = dict.fromkeys(range(20), next(iter(marks.values())))  # it lies beside a turntable
    assert not in_own_axes(judge(anyhow), None, fixed)[0][0].metric


def test_a_click_means_the_object_and_not_the_board_under_it(by_hand, photograph):
    board = CharucoBoard()
    sheet = Mesh.from_picture(board.picture(), board.side_mm, board.side_mm).moved((0, 0, CEREAL.base))
    for pose in by_hand([(20, 35), (130, 35)]):
        picture, truth = photograph(pose, sheet, CEREAL, backdrop=110)
        region = clicked(Sighting(picture), (pose.project(np.zeros((1, 3)))[0] + 0.5) / pose.camera.size)
        assert overlap(region.cells, on_grid(truth) > 127) > 0.9


def test_the_focal_length_is_the_same_either_way_up(tmp_path):
    for name, shape in (("wide.jpg", (30, 40, 3)), ("tall.jpg", (40, 30, 3))):
        save(tmp_path / name, np.zeros(shape, np.uint8))
        assert exif_of((tmp_path / name).read_bytes(), name).focal == pytest.approx(37 / 34.6, abs=0.002)


def test_the_empty_table_goes_to_the_views_that_it_fits(tmp_path, by_hand, photograph):
    (tmp_path / "views").mkdir()
    pose = by_hand([(0, 30)])[0]
    for name, level in (("low", 40), ("high", 150)):
        cv2.imwrite(tmp_path / f"views/{name}.png", photograph(pose, DUCK, backdrop=level)[0])
    for level in (150, 40, 240):
        cv2.imwrite(tmp_path / f"{level}.png", np.full((360, 480, 3), level, np.uint8))
    (tmp_path / "views/poses.csv").write_text("file,object,azimuth,elevation\nlow.png,duck,0,10\nhigh.png,duck,0,50\n")
    report = import_views(tmp_path / "views", tmp_path / "dataset", empty_table=[tmp_path])
    assert report.notes[-1].endswith(": 240.png.")
    with Dataset.open(tmp_path / "dataset") as dataset:
        for view, level in zip(dataset.views("duck"), (40, 150), strict=True):
            assert (dataset.read_backdrop(view) == read_picture(tmp_path / f"{level}.png")).all()
