import errno
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from acquisition.capture.control import CaptureControl
from acquisition.capture.errors import CaptureError
from acquisition.protocol.errors import RigBusy
from drivers.errors import DeviceError, PositionLost
from viewsphere.capture import acquire, connect, estimate, plan_for

TWO_RINGS = {"object": "duck", "step": 30, "elevations": [0, 45], "illuminations": ["left"], "backdrops": False}


class Meddled:
    """A camera that lets a test change each frame, or the world just before it."""

    def __init__(self, camera, meddle):
        self._camera, self._meddle, self.frames = camera, meddle, []

    def capture(self):
        instead = self._meddle(self.frames)
        self.frames.append(self._camera.capture())
        return replace(instead, time=self.frames[-1].time) if instead else self.frames[-1]


def meddled(rig, at, action):
    return replace(rig, camera=Meddled(rig.camera, lambda frames: action(frames) if len(frames) in at else None))


def worst_error(dataset, object="duck"):
    return max(
        max(
            abs(math.remainder(view.settings["true_azimuth"] - view.azimuth, 360)),
            abs(view.settings["true_elevation"] - view.elevation),
        )
        for view in dataset.views(object)
    )


def cancelled_after(count, rig, dataset, **options):
    control = CaptureControl()

    def progress(done, total):
        if done == count:
            control.cancel()

    report = acquire(rig, dataset, control=control, progress=progress, **TWO_RINGS | options)
    assert not report.complete
    assert count <= report.stored < report.planned
    return dataset.views("duck")


def test_a_capture_stores_true_labels_backdrops_and_the_calibration(simulate, dataset):
    simulated, seen, steps = simulate(), [], []
    rig = simulated.open()
    report = acquire(rig, dataset, object="duck", step=50, on_view=seen.append, progress=lambda *n: steps.append(n))
    views = dataset.views("duck")
    assert (report.complete, report.added, report.withdrawn, report.backdrops) == (True, 32, 0, True)
    assert (seen, steps) == (views, [(done, 32) for done in range(33)])
    assert worst_error(dataset) < 1e-4
    assert all(view.illumination == view.settings["true_lamps"] and view.time for view in views)
    assert dataset.calibration("duck") == simulated.world.calibration
    assert dataset.read_backdrop(views[-1]).max() < 60 < dataset.read(views[-1]).max()
    assert simulated.world.mesh.name == "duck"
    assert not any(simulated.world.lamp_levels.values())


def test_running_again_takes_only_what_is_missing_by_the_same_plan(simulate, dataset):
    rig = simulate().open()
    before = cancelled_after(15, rig, dataset)
    with connect(rig) as client:
        assert estimate(client, plan_for(client, dataset, "duck"), dataset, object="duck").missing == 24 - len(before)
    assert acquire(rig, dataset, object="duck").added == 24 - len(before)
    assert dataset.views("duck")[: len(before)] == before
    dataset.remove_views([before[0].id, before[14].id])
    assert acquire(rig, dataset, object="duck").added == 2
    assert worst_error(dataset) < 1e-4
    counted = meddled(rig, (), None)
    assert acquire(counted, dataset, object="duck").complete
    assert counted.camera.frames == []


def test_a_pause_holds_the_rig_with_its_lamps_off(simulate, dataset, eventually):
    simulated, control = simulate(), CaptureControl()
    with connect(meddled(simulated.open(), [5], lambda _: control.pause())) as rig, ThreadPoolExecutor() as threads:
        capture = threads.submit(acquire, rig, dataset, control=control, **TWO_RINGS)
        try:
            eventually(lambda: len(dataset.views("duck")) == 6 and rig.status().illumination is None)
            with pytest.raises(RigBusy):
                rig.jog(azimuth=10)
            with pytest.raises(CaptureError, match="already"):
                acquire(simulate().open(), dataset, **TWO_RINGS)
            assert len(dataset.views("duck")) == 6
        finally:
            control.resume()
        assert capture.result().stored == 24


def test_cancel_cuts_a_move_short(serve, dataset):
    server, control = serve(), CaptureControl()
    server.table.hold = True
    with ThreadPoolExecutor() as threads:
        capture = threads.submit(acquire, server.address, dataset, control=control, **TWO_RINGS)
        assert server.table.moving.wait(60)
        control.cancel()
        assert not capture.result().complete
    assert len(server.table.moves) == 1


def test_a_full_disk_ends_the_capture_safely(simulate, dataset, monkeypatch):
    simulated, add_view = simulate(), dataset.add_view

    def until_full(*arguments, **labels):
        if len(dataset.views("duck")) == 7:
            raise OSError(errno.ENOSPC, "No space left on device")
        return add_view(*arguments, **labels)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="space"):
        patch.setattr(dataset, "add_view", until_full)
        acquire(simulated.open(), dataset, **TWO_RINGS)
    assert not any(simulated.world.lamp_levels.values())
    assert acquire(simulated.open(), dataset, **TWO_RINGS).added == 17


@pytest.mark.parametrize("fault", ["reboot", "silence", "unplug"])
def test_a_controller_that_fails_is_homed_and_costs_no_view(simulate, dataset, fault):
    simulated, notices = simulate("grbl", faults={"sag": 10}), []
    rig = meddled(simulated.open(), [17], lambda _: simulated.faults.inject(fault))
    report = acquire(rig, dataset, on_notice=notices.append, **TWO_RINGS)
    assert (report.stored, report.withdrawn) == (24, 0)
    assert "Homing" in notices[0]
    assert worst_error(dataset) < 0.1


def test_a_table_without_a_switch_stops_and_later_finds_its_zero_in_the_pictures(simulate, dataset):
    simulated, notices = simulate("ciclop"), []
    rig = meddled(simulated.open(), [7], lambda _: simulated.faults.inject("reboot"))
    with pytest.raises(PositionLost, match="homing"):
        acquire(rig, dataset, object="duck", step=30)
    report = acquire(simulated.open(), dataset, object="duck", on_notice=notices.append)
    assert (report.added, report.stored, report.withdrawn) == (4, 12, 0)
    assert "zero has turned" in " ".join(notices)
    assert worst_error(dataset) < 0.5


def test_a_fault_during_the_search_for_the_zero_leaves_no_guess_behind(simulate, dataset):
    simulated, failed = simulate(), []
    cancelled_after(3, simulated.open(), dataset)
    rig = simulated.open()
    simulated.world.place("duck", turn=90)

    def fail_close_to_the_zero(_):
        if not failed and 0.3 < abs(math.remainder(simulated.world.azimuth + 90, 360)) < 0.6:
            failed.append(True)
            raise DeviceError("The camera has stopped sending frames.")

    rig = replace(rig, camera=Meddled(rig.camera, fail_close_to_the_zero), place=None)
    assert acquire(rig, dataset, **TWO_RINGS).complete
    assert failed
    last = dataset.views("duck")[-1]
    assert abs(math.remainder(last.settings["true_azimuth"] + 90 - last.azimuth, 360)) < 0.3


@pytest.mark.parametrize("frame", [4, 14, 20], ids=["in the first ring", "between rings", "in the last ring"])
@pytest.mark.parametrize("angle", ["azimuth", "elevation"])
def test_a_slip_that_no_controller_sees_leaves_no_wrong_label(simulate, dataset, angle, frame):
    simulated, withdrawn = simulate(), []
    rig = meddled(simulated.open(), [frame], lambda _: setattr(world, angle, getattr(world, angle) - 3))
    world = simulated.world
    report = acquire(rig, dataset, on_withdrawn=withdrawn.extend, **TWO_RINGS)
    assert report.stored == 24
    assert 0 < report.withdrawn == len(withdrawn) <= 12
    assert worst_error(dataset) < 0.1


@pytest.mark.parametrize(
    ("ratio", "message"),
    [(1.01, "gear ratio"), (0.5, "gear ratio"), (-1, "wrong way"), (2, "rig check"), (3, "rig check"), (0, "turns")],
)
def test_a_wrong_gear_ratio_leaves_no_view(simulate, dataset, ratio, message):
    with pytest.raises(CaptureError, match=message):
        acquire(simulate(faults={"gear_ratio": ratio}).open(), dataset, **TWO_RINGS)
    assert dataset.views("duck") == []


def test_backlash_that_the_rig_file_does_not_know_is_taken_up(simulate, dataset):
    rig = simulate(faults={"backlash": 3}).open()
    cancelled_after(18, rig, dataset)
    assert acquire(rig, dataset, **TWO_RINGS).withdrawn == 0
    assert worst_error(dataset) < 0.1


def test_stale_frames_are_taken_again(simulate, dataset):
    rig = meddled(simulate().open(), [3, 8, 9, 20], lambda frames: frames[-2])
    assert acquire(rig, dataset, **TWO_RINGS).withdrawn == 0
    assert worst_error(dataset) < 0.1


def test_flicker_and_noise_raise_no_false_alarm(simulate, dataset):
    rig, rng = simulate(noise=8, backdrop=200).open(), np.random.default_rng(0)

    class Flickering:
        def capture(self):
            frame = rig.camera.capture()
            return replace(frame, image=(frame.image * rng.uniform(0.88, 1, 3)).astype(np.uint8))

    assert acquire(replace(rig, camera=Flickering()), dataset, **TWO_RINGS).withdrawn == 0


def test_resuming_after_the_object_has_been_moved_is_refused(simulate, dataset):
    simulated = simulate()
    before = cancelled_after(15, simulated.open(), dataset)
    simulated.world.place("duck", shift_mm=(5, 0))
    with pytest.raises(CaptureError, match="--restart"):
        acquire(simulated.open(), dataset, **TWO_RINGS)
    assert dataset.views("duck") == before[:12]  # the ring that had closed
    assert acquire(simulated.open(), dataset, restart=True, **TWO_RINGS).added == 24


@pytest.mark.parametrize("name", ["vase", "brick"])
def test_a_symmetric_object_is_captured_once_it_is_declared(simulate, dataset, name):
    rig, plan = replace(simulate(object=name).open(), place=None), TWO_RINGS | {"elevations": [0]}
    with pytest.raises(CaptureError, match="--symmetry"):
        acquire(rig, dataset, **plan)
    assert acquire(rig, dataset, symmetry={"vase": "round", "brick": "half-turn"}[name], **plan).stored == 12
    assert acquire(simulate().open(), dataset, **plan | {"object": name}).stored == 12  # the simulator knows


def test_a_real_rig_asks_for_the_empty_table_and_checks_it(simulate, dataset):
    simulated = simulate(object="duck")
    rig, plan = replace(simulated.open(), place=None), TWO_RINGS | {"backdrops": True}
    assert not acquire(rig, dataset, clear_table=lambda: False, **plan).backdrops
    with pytest.raises(CaptureError, match="still on the table"):
        acquire(rig, dataset, clear_table=lambda: True, **plan)
    assert acquire(rig, dataset, clear_table=lambda: simulated.world.place(None) or True, **plan).backdrops
    assert (len(dataset.views("duck")), simulated.truth()[1]) == (24, pytest.approx(0))


@pytest.mark.parametrize("sense", [1, -1])
def test_a_person_may_be_a_little_off_but_must_turn_the_right_way(simulate, dataset, sense):
    simulated, asked, rng = simulate("webcam", size=160), [], np.random.default_rng(1)

    def set_angle(part, degrees):
        asked.append(degrees)
        simulated.world.azimuth = sense * degrees + rng.uniform(-1.5, 1.5)

    simulated.hardware.operator.set_angle = set_angle
    if sense > 0:
        assert acquire(simulated.open(), dataset, object="duck", spacing=20, backdrops=False).stored == 18
        assert asked == [*range(0, 360, 20), 0]
    else:
        with pytest.raises(CaptureError, match="wrong way"):
            acquire(simulated.open(), dataset, object="duck", spacing=20)
        assert dataset.views("duck") == []


def test_a_ring_that_a_fault_splits_is_checked_across_the_split(simulate, dataset):
    simulated, control = simulate(), CaptureControl()

    def meddle(frames):
        if len(frames) == 4:
            simulated.world.elevation -= 5
        else:
            frames.append(frames[-1])
            raise DeviceError("The camera dropped out.")

    def on_view(view):
        if view.elevation:  # before the closing look at the first ring, which would find it too
            control.cancel()

    rig = meddled(simulated.open(), [4, 8], meddle)
    assert not acquire(rig, dataset, control=control, on_view=on_view, **TWO_RINGS).complete
    assert worst_error(dataset) < 0.1


def test_a_slip_just_after_resuming_costs_only_that_ring(simulate, dataset):
    simulated = simulate()
    cancelled_after(3, simulated.open(), dataset)
    world = simulated.world
    rig = meddled(simulated.open(), [2], lambda _: setattr(world, "azimuth", world.azimuth + 10))  # after two looks
    report = acquire(rig, dataset, **TWO_RINGS)
    assert (report.stored, report.withdrawn) == (24, 11)
    assert worst_error(dataset) < 0.1
