"""The tracker against a scripted model, whose "pictures" are the lists of what can be found in them."""

import math
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from recognition.detection import Detection, Search
from recognition.labelling import Labelling
from recognition.tracking.watcher import Watcher
from viewsphere_core.camera import Intrinsics
from viewsphere_core.geometry import rotation
from viewsphere_core.transform import ObjectFrames

CAMERA, RIG = Intrinsics(800, 800, 100, 100), np.array([1.0, 0, 0, 0, 0, 1])


def thing(name="mug", x=100.0, azimuth=40.0, score=0.99, y=100.0):
    return Detection(name, score, x, y, azimuth % 360, 30, 0, 1, (round(x) - 50, round(y) - 50, 100, 100))


class Scripted:
    def __init__(self, symmetry="none", labelling=None):
        self.objects, self.searches = ["mug", "cup"], 0
        self.symmetry, self.labelling = lambda name: symmetry, lambda name: labelling or Labelling()
        self.frames = lambda name: ObjectFrames()

    def recognize(self, picture, search):
        self.searches += 1
        return list(
            {(each.object, round(each.x / 30)): each for each in sorted(picture, key=lambda each: each.score)}.values()
        )

    def follow(self, picture, detections, search):
        def near(before):
            close = [each for each in picture if each.object == before.object and abs(each.x - before.x) < 12]
            return min(close, key=lambda each: -math.cos(math.radians(each.azimuth - before.azimuth)), default=None)

        return [near(before) for before in detections]


def play(pictures, model=None, **search):
    watcher = Watcher(model or Scripted(), Search(**search), aside=False)
    return [watcher.answer(picture, number / 30) for number, picture in enumerate(pictures)]


def ids(frames):
    return [sorted(track.id for track in tracks) for tracks in frames]


def test_repeats_keep_their_ids_and_few_frames_are_searched():
    model = Scripted()
    frames = play([[thing(x=100 + 5 * n), thing(x=500 - 5 * n, y=300)] for n in range(30)], model)
    assert ids(frames) == [[1, 2]] * 30 and model.searches == 5
    assert {track.id: round(track.detection.x / 5) for track in frames[-1]} == {1: 49, 2: 71}


def test_a_new_object_appears_soon_and_one_that_left_goes_at_once():
    seen = ids(play([[thing()]] * 7 + [[thing(), thing("cup", 300)]] * 15 + [[thing("cup", 300)]]))
    assert seen[7 + 6] == [1, 2] and seen[-1] == [2]


def test_a_hidden_object_gets_its_id_back_but_not_for_ever():
    seen = ids(play([[thing()]] * 3 + [[]] * 30 + [[thing(x=300)]] * 9 + [[]] * 200 + [[thing(x=300)]] * 9))
    assert (seen[10], seen[41], seen[-1]) == ([], [1], [2])


def test_noise_is_damped_but_motion_is_not_delayed():
    rng = np.random.default_rng(0)
    still = play([[thing(x=100 + rng.normal(0, 0.3), azimuth=rng.normal(0, 1))] for _ in range(100)])
    poses = np.array([(tracks[0].detection.x, (tracks[0].detection.azimuth + 180) % 360) for tracks in still[20:]])
    assert (np.diff(poses, axis=0).std(axis=0) < (0.3 * 0.5, 1 * 0.5)).all()  # unsmoothed: 1.4 times the noise
    last = play([[thing(x=100 + 3 * n, azimuth=350 + 2 * n)] for n in range(40)])[-1][0].detection
    assert last.x == pytest.approx(217, abs=1) and last.azimuth == pytest.approx(68, abs=3.5)


def test_searches_that_waver_between_like_poses_cause_no_flip():
    def twins(better):
        return [thing(azimuth=turn, score=0.9999 if turn == better else 0.99) for turn in (40, 220)]

    pictures = [twins(better) for better in (40, 220, 220) * 4 for _ in range(6)]
    assert {round(track.detection.azimuth) for tracks in play(pictures) for track in tracks} == {40}


@pytest.mark.parametrize("turn", [25, 160])
@pytest.mark.parametrize("absence", [0, 15])
def test_the_pose_does_not_stay_at_odds_with_the_searches(turn, absence):
    both = [thing(score=0.99), thing(azimuth=40 + turn, score=0.991)]
    frames = play([[thing()]] * 6 + [[]] * absence + [both] * 20)
    assert frames[-1][0].id == 1 and frames[-1][0].detection.azimuth == pytest.approx(40 + turn)


@pytest.mark.parametrize(("lead", "azimuth"), [(1, 40), (5, 130)])
def test_searches_replace_only_a_pose_that_they_rule_out(lead, azimuth):
    own, other = replace(thing(), merit=10), replace(thing(azimuth=130, score=0.991), merit=10 + lead)
    assert play([[own]] + [[own, other]] * 30)[-1][0].detection.azimuth == pytest.approx(azimuth)


def test_an_object_that_only_thorough_searches_find_is_kept_and_most_searches_are_quick():
    model, kinds = Scripted(), []
    model.recognize = lambda picture, search: (
        kinds.append(search.quick) or [each for each in picture if each.score > 0.9 or not search.quick]
    )
    assert all(play([[thing(score=0.7)]] * 90, model))
    kinds.clear()
    assert all(play([[thing()]] * 90, model)) and kinds == [False, True, True, True, True] * 3


def test_a_pose_has_settled_only_while_it_stays_put():
    rng = np.random.default_rng(0)
    places = np.array([100] * 20 + [100 + 0.2 * n for n in range(30)] + [106] * 30) + rng.normal(0, 0.05, 80)
    settled = [tracks[0].detection.settled for tracks in play([[thing(x=x)] for x in places])]
    assert not any(settled[:10] + settled[27:50]) and all(settled[12:20] + settled[-10:])


def test_a_wrong_pose_is_given_up_on_clear_evidence():
    frames = play([[thing(score=0.6)]] + [[thing(score=0.6), thing(azimuth=220, score=0.9999)]] * 30)
    assert frames[-1][0].id == 1 and frames[-1][0].detection.azimuth == pytest.approx(220)


@pytest.mark.parametrize(("symmetry", "other"), [("half-turn", 220), ("round", 130)])
def test_a_declared_symmetry_never_flips(symmetry, other):
    frames = play([[thing()], [thing(azimuth=other)]] * 10, Scripted(symmetry))
    assert {round(tracks[0].detection.azimuth) for tracks in frames} == {40}


def test_a_track_that_clings_to_the_background_is_dropped():
    model = Scripted()
    model.follow = lambda picture, detections, search: [replace(each, score=0.6) for each in detections]
    assert play([[thing()]] + [[]] * 30, model)[-1] == []


def test_a_better_name_for_the_same_pixels_takes_over():
    frames = play([[thing(score=0.7)]] + [[thing(score=0.7), thing("cup")]] * 10)
    assert [track.detection.object for track in frames[-1]] == ["cup"]


def test_an_unsure_newcomer_needs_a_second_search():
    assert not any(play([[]] * 6 + [[thing(score=0.8)]] * 3 + [[]] * 12))
    seen = ids(play([[]] * 6 + [[thing(score=0.8)]] * 9))
    assert (seen[11], seen[12]) == ([], [1])


def test_a_part_of_an_object_is_not_taken_for_its_twin_but_a_twin_is():
    alone, both = [thing()], [thing(), thing(x=140)]
    assert ids(play([alone] * 6 + [both] * 3 + [alone] * 9)) == [[1]] * 18
    assert ids(play([alone] * 6 + [both] * 9))[-1] == [1, 2]


def test_a_closed_set_always_names_an_object():
    assert all(play([[thing(score=0.1)]] * 10, closed_set=True))


def test_max_objects_keeps_the_best():
    (tracks,) = play([[thing(score=0.8), thing("cup", 300)]], max_objects=1)
    assert [track.detection.object for track in tracks] == ["cup"]


@pytest.mark.parametrize("sense", [1, -1])
def test_the_matrix_is_smoothed_with_the_angles_whichever_way_the_table_turned(sense):
    model = Scripted(labelling=Labelling(sense=sense, rig=RIG))
    found = play([[thing()], [thing(azimuth=43)]], model, intrinsics=CAMERA)[-1][0].detection
    assert 40 < found.azimuth < 42
    assert np.allclose(found.rotation, rotation(sense * found.azimuth, 30))


def test_a_small_move_in_depth_is_shown_whole_once_the_part_stops():
    rng = np.random.default_rng(0)
    depths = np.array([750] * 20 + [755, 760, 765, 770] + [770] * 4) + rng.normal(0, 1, 28)
    pictures = [[replace(thing(), scale=800 / depth)] for depth in depths]
    found = play(pictures, Scripted(labelling=Labelling(rig=RIG)), intrinsics=CAMERA)[-1][0].detection
    assert found.translation_mm == pytest.approx((0, 0, 770), abs=2)


def test_frames_do_not_wait_for_a_search_and_its_answer_catches_up():
    model, release = Scripted(), threading.Event()
    with closing(Watcher(model, Search(), aside=True)) as watcher:
        watcher.answer([thing()], 0)
        model.recognize = lambda picture, search: release.wait(60) and picture
        during = [watcher.answer([thing(), thing("cup", 300 + 4 * n)], 1 + n / 30) for n in range(6)]
        release.set()
    (cup,) = (track for track in watcher.answer([thing(), thing("cup", 324)], 1.2) if track.id == 2)
    assert ids(during) == [[1]] * 6 and cup.detection.x == 324


def test_the_least_score_and_the_expected_counts_hold_between_searches():
    assert ids(play([[thing()], [thing(score=0.7)]], min_score=0.9)) == [[1], []]
    both = [thing(score=0.02), thing(x=300, score=0.01)]
    assert [[each.detection.x for each in tracks] for tracks in play([both] * 14, expect={"mug": 1})] == [[100]] * 14
