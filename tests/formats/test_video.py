import cv2
import numpy as np
import pytest

from acquisition.formats.video import Video
from acquisition.store import DatasetError, find_gaps
from recognition.errors import NoPoses
from simulators.objects import load_object
from simulators.render import training_view
from viewsphere.importing import import_views
from viewsphere.photographs import Wishes
from viewsphere.videos import _measured


def film(path, name, azimuths, elevation=25, size=160, cropped=False):
    video, rng = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 25, (size, size)), np.random.default_rng(0)
    for azimuth in azimuths:
        frame, coverage = training_view(load_object(name), azimuth, elevation, size=size, rng=rng)
        if cropped:  # each to its object, as in COIL
            left, top, width, height = cv2.boundingRect(np.uint8(coverage > 0.5))
            square = cv2.getRectSubPix(frame, (max(width, height) + 4,) * 2, (left + width / 2, top + height / 2))
            frame = cv2.resize(square, (size, size))
        video.write(frame)
    video.release()
    return path


def label_errors(dataset, name, path, azimuths):
    """Each view's label less the true azimuth of the frame that it is."""
    video = cv2.VideoCapture(str(path))
    truth = {video.read()[1].tobytes(): azimuth - azimuths[0] for azimuth in azimuths}
    return [(view.azimuth - truth[dataset.read(view).tobytes()] + 180) % 360 - 180 for view in dataset.views(name)]


@pytest.mark.parametrize(
    ("name", "azimuths"),
    [
        ("mug", np.arange(0, 360, 4)),
        ("cereal", 70 - np.arange(0, 440, 4.7)),
        ("camera", np.arange(0, 800, 5.3)),
        ("brick", np.arange(10, 420, 4.1)),
        ("duck", np.clip(np.arange(-60, 470, 4.4), 0, 410)),
    ],
    ids=["exactly one turn", "clockwise", "over two turns", "half-turn symmetric", "still at both ends"],
)
def test_the_period_and_direction_are_found(tmp_path, dataset, name, azimuths):
    path = film(tmp_path / f"{name}.avi", name, azimuths)
    per_frame = abs(np.median(np.diff(azimuths)))
    assert import_views(path, dataset, step=2 * per_frame).added == pytest.approx(180 / per_frame, abs=1)
    assert find_gaps(dataset.views(name)) == []
    assert np.abs(label_errors(dataset, name, path, azimuths)).max() < 1.5


@pytest.mark.parametrize(("name", "elevation"), [("mug", 0), ("cereal", 30), ("cereal", 60)])
def test_the_elevation_is_estimated(tmp_path, dataset, name, elevation):
    import_views(film(tmp_path / "turn.avi", name, np.arange(0, 400, 5), elevation), dataset, step=90)
    assert abs(dataset.view(1).elevation - elevation) <= 7


@pytest.mark.parametrize(
    ("name", "speeds"),
    [("mug", 4 + 0.6 * np.cos(np.arange(115) * np.pi / 45)), ("duck", 4 + 1.5 * np.sin(np.arange(115) * np.pi / 22.5))],
    ids=["once a turn", "twice a turn"],
)
def test_a_wavering_speed_is_measured(tmp_path, dataset, name, speeds):
    path = film(tmp_path / "turn.avi", name, np.cumsum(speeds))
    assert "wavers" in import_views(path, dataset, object=name, step=12).notes[1]
    assert np.abs(label_errors(dataset, name, path, np.cumsum(speeds))).max() < 2.5


def test_frames_that_shift_and_zoom_can_show_a_turn_steady_and_no_other(tmp_path, dataset):
    steady = np.arange(0, 420, 5)
    path = film(tmp_path / "steady.avi", "cereal", steady, cropped=True)
    assert import_views(path, dataset).notes[0].startswith("One turn takes 2.88 s")
    assert np.abs(label_errors(dataset, "steady", path, steady)).max() < 1
    video = Video(film(tmp_path / "wavering.avi", "cereal", steady + 8 * np.sin(np.radians(steady)), cropped=True))
    assert _measured(video, video.find_turn(), Wishes("cereal")) is None


def test_a_video_without_a_turn_is_refused(tmp_path, dataset):
    with pytest.raises(NoPoses, match="--period"):
        import_views(film(tmp_path / "turn.avi", "mug", np.zeros(14)), dataset)
    assert (dataset.objects(), list(dataset.files.on_disk())) == ([], [])


def test_part_of_a_turn_with_a_pause_is_placed_frame_by_frame(tmp_path, dataset):
    azimuths = np.r_[0:100:10, [100] * 6, 100:230:14]
    path = film(tmp_path / "turn.avi", "cereal", azimuths, size=256)
    assert import_views(path, dataset).added >= 18
    assert np.abs(label_errors(dataset, "turn", path, azimuths)).max() < 3


def test_given_labels_are_used_and_never_doubled(tmp_path, dataset):
    azimuths = -np.arange(0, 200, 10)
    path = film(tmp_path / "turn.avi", "mug", azimuths)
    given = {"object": "mug", "period": -36 / 25, "step": 20}
    assert [import_views(path, dataset, elevation=25, **given).added for _ in range(2)] == [10, 0]
    assert label_errors(dataset, "mug", path, azimuths) == pytest.approx([0] * 10, abs=0.01)
    assert import_views(path, dataset, elevation=30, **given | {"step": 30}).replaced == 10
    assert {view.elevation for view in dataset.views("mug")} == {30}
    dataset.undo()
    assert [view.elevation for view in dataset.views("mug")] == [25] * 10
    higher = film(tmp_path / "higher.avi", "mug", azimuths, 50)
    with pytest.raises(DatasetError, match="needs --elevation"):
        import_views(higher, dataset, **given)
    assert import_views(higher, dataset, elevation=50, **given).added == 10


def test_a_damaged_video_gets_a_message(tmp_path, dataset):
    (tmp_path / "turn.mp4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(500))
    with pytest.raises(DatasetError, match="truncated"):
        import_views(tmp_path / "turn.mp4", dataset)
