import math
import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress

import cv2
import numpy as np
import pytest
from filelock import FileLock

from acquisition.check.pictures import judge_locks
from drivers.cameras.genicam import GenicamSettings
from drivers.cameras.gphoto2 import GphotoSettings, gphoto2
from drivers.cameras.opencv import OpenCvSettings
from drivers.clock import WallClock
from drivers.errors import DeviceError, DeviceTimeout, FrozenPicture
from simulators.clock import FastClock
from simulators.video_stream import VideoStream
from viewsphere.live.sources import open_source

LINUX_AUTOMATIC = {cv2.CAP_PROP_AUTO_EXPOSURE: 3, cv2.CAP_PROP_AUTO_WB: 1}
MJPG = cv2.VideoWriter.fourcc(*"MJPG")

FAKE_GPHOTO = """
import os, sys
arguments = dict(argument.partition("=")[::2] for argument in sys.argv[1:])
if "--auto-detect" in arguments:
    print("Model  Port\\n-----\\n" + os.environ.get("CAMERAS", "Canon EOS  usb:001,004"))
elif "--get-config" in arguments:
    value = arguments["--set-config-value"].partition("=")[2]
    print(f"Label: ISO\\nCurrent: {value if value in ('100', '200') else 100}\\nChoice: 0 100\\nChoice: 1 200\\nEND")
elif os.path.exists(os.environ["PHOTO"]):
    os.replace(os.environ["PHOTO"], arguments["--filename"].replace("%C", "JPG"))
else:
    sys.exit("*** Error ***\\nError (-53: 'Could not claim the USB device')")
"""


class FakeWebcam:
    """As Video4Linux behaves: it clamps values yet says yes, has no focus, and queues four frames."""

    platform = "linux"

    def __init__(self, clock):
        self.clock, self.scene, self.queue, self.count, self.plugged = clock, 0, [], 0, True
        self.values = LINUX_AUTOMATIC | {cv2.CAP_PROP_EXPOSURE: 156, cv2.CAP_PROP_WB_TEMPERATURE: 4600}
        self.values |= {cv2.CAP_PROP_FPS: 30, cv2.CAP_PROP_FRAME_WIDTH: 64, cv2.CAP_PROP_FRAME_HEIGHT: 48}

    def isOpened(self):
        return self.plugged

    def get(self, key):
        return self.values.get(key, -1)

    def set(self, key, value):
        if key in self.values:
            self.values[key] = min(value, {cv2.CAP_PROP_EXPOSURE: 2000, cv2.CAP_PROP_FRAME_WIDTH: 64}.get(key, value))
        return key in self.values

    def grab(self):
        if not self.queue:
            self.clock.sleep(1 / 30)
        self.grabbed, self.count = self.queue.pop() if self.queue else self.scene, self.count + 1
        return self.plugged

    def retrieve(self):
        return True, np.full((48, 64, 3), self.grabbed + self.count % 2, np.uint8)

    def read(self):
        return self.retrieve() if self.grab() else (False, None)

    def release(self):
        pass

    def show(self, grey):
        self.queue, self.scene = [self.scene] * 4, grey

    def open(self, **wanted):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "platform", self.platform)
            return OpenCvSettings(driver="opencv", **wanted).open(self.clock, lambda *_: self)


class FakeDirectShow(FakeWebcam):
    """As OpenCV's backend behaves on Windows. Its white balance settles from 4000 to 5200 over 20 frames."""

    platform = "win32"
    BLUE = cv2.CAP_PROP_WHITE_BALANCE_BLUE_U

    def __init__(self, clock):
        super().__init__(clock)
        del self.values[cv2.CAP_PROP_WB_TEMPERATURE]
        self.values |= {cv2.CAP_PROP_AUTO_EXPOSURE: 1, cv2.CAP_PROP_EXPOSURE: -6, self.BLUE: 4000}
        self.values[cv2.CAP_PROP_FOURCC], self.empty_grabs = 0, 0

    def get(self, key):
        return -1 if key == cv2.CAP_PROP_AUTO_EXPOSURE else super().get(key)

    def set(self, key, value):
        reset = {cv2.CAP_PROP_FRAME_HEIGHT: {cv2.CAP_PROP_FOURCC: 0}, cv2.CAP_PROP_AUTO_WB: {self.BLUE: 4000}}
        self.values |= reset.get(key, {})
        return super().set(key, value)

    def grab(self):
        self.empty_grabs += 1
        return self.plugged

    def retrieve(self):
        del self.queue[1:]
        super().grab()
        if self.values[cv2.CAP_PROP_AUTO_WB]:
            self.values[self.BLUE] = min(self.values[self.BLUE] + 60, 5200)
        return super().retrieve()


class FakeAvFoundation(FakeWebcam):
    platform = "darwin"

    def get(self, key):
        return 30 if key == cv2.CAP_PROP_FPS else 0

    def set(self, key, value):
        return False


@pytest.fixture
def webcam():
    return FakeWebcam(FastClock())


@pytest.fixture
def fake_gphoto(tmp_path, monkeypatch):
    if os.name != "posix":
        pytest.skip("the stand-in for gphoto2 is a script")
    (tmp_path / "gphoto2").write_text(f"#!{sys.executable} -S\n{FAKE_GPHOTO}")
    (tmp_path / "gphoto2").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PHOTO", str(tmp_path / "next.jpg"))
    return lambda grey: cv2.imwrite(str(tmp_path / "next.jpg"), np.full((48, 64, 3), grey, np.uint8))


@pytest.fixture(scope="module")
def aravis_camera(tmp_path_factory):
    """Aravis's own fake camera, on loopback. It has a fixed port, so only one can run."""
    pytest.importorskip("gi", reason="the extra `genicam` is not installed")
    if not shutil.which("arv-fake-gv-camera-0.8"):
        pytest.skip("Aravis's fake camera (Debian: aravis-tools) is not installed")
    with FileLock(tmp_path_factory.getbasetemp().parent / "aravis.lock"):
        process = subprocess.Popen(["arv-fake-gv-camera-0.8", "-i", "127.0.0.1"], stdout=subprocess.DEVNULL)
        try:
            for _ in range(20):
                with suppress(DeviceError):
                    open_genicam().close()
                    break
            yield
        finally:
            process.kill()
            process.wait()


def open_genicam(**wanted):
    return GenicamSettings(driver="genicam", address="127.0.0.1", **{"size": (128, 96)} | wanted).open(WallClock())


@pytest.fixture(params=["simulated", "webcam", "directshow", "stream", "gphoto2", "genicam"])
def camera_and_scene(request, simulated_rig):
    """A camera, its clock, and a way to make what it sees darker or brighter."""
    if request.param in ("webcam", "directshow"):
        webcam = (FakeWebcam if request.param == "webcam" else FakeDirectShow)(FastClock())
        yield webcam.open(), webcam.clock, lambda bright: webcam.show(200 * bright)
    elif request.param == "gphoto2":
        show, clock = request.getfixturevalue("fake_gphoto"), WallClock()
        yield GphotoSettings(driver="gphoto2").open(clock), clock, lambda bright: show(200 * bright)
    elif request.param == "genicam":
        request.getfixturevalue("aravis_camera")
        with closing(open_genicam(pixel_format="Mono8")) as camera:  # its test pattern is as bright as it is exposed
            yield camera, camera._clock, lambda bright: camera._camera.set_exposure_time(10_000 if bright else 100)
    else:
        sim = simulated_rig(size=64, backdrop=200, realtime=request.param == "stream")

        def light(bright):
            sim.world.lamp_levels["left"] = float(bright)

        if request.param == "simulated":
            yield sim.open().camera, sim.world.clock, light
            return
        with closing(VideoStream(sim.hardware.bench)) as stream:
            wanted = OpenCvSettings(driver="opencv", source=stream.address, latency=0.3)
            with closing(wanted.open(sim.world.clock)) as camera:
                yield camera, sim.world.clock, light


def test_every_camera_gives_a_frame_exposed_after_the_call(camera_and_scene):
    camera, clock, light = camera_and_scene
    for bright in (True, False, True):
        clock.sleep(0.2)
        light(bright)
        before = clock.now()
        frame = camera.capture()
        assert frame.image.dtype == np.uint8 and frame.image.shape[2] == 3
        assert (frame.image.mean() > 70) == bright
        assert before <= frame.time <= clock.now()
    camera.close()
    camera.close()


@pytest.mark.parametrize("queue", [0, 4, 30])
def test_a_queue_of_any_length_is_passed_over(simulated_rig, queue):
    rig = simulated_rig(size=32, faults={"stale_frames": queue}).open()
    for azimuth in (0, 40, 80):
        rig.table.move_to(azimuth)
        shown = rig.camera.capture().settings["true_azimuth"]
        assert math.remainder(shown - azimuth, 360) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("fault", "error"), [("frozen_frames", FrozenPicture), ("dropped_frames", DeviceTimeout)])
def test_a_short_spell_is_outwaited_and_a_long_one_reported(simulated_rig, fault, error):
    sim = simulated_rig(size=32)
    rig = sim.open()
    sim.faults.spell = lambda: 1.0
    sim.faults.inject(fault)
    assert rig.table.move_to(40) == pytest.approx(rig.camera.capture().settings["true_azimuth"])
    sim.faults.spell = lambda: 600.0
    sim.faults.inject(fault)
    rig.table.move_to(80)
    with pytest.raises(error):
        rig.camera.capture()
    assert rig.camera.capture().settings["true_azimuth"] == pytest.approx(80)


def test_a_webcam_is_locked_and_read_back(webcam):
    settings = webcam.open(exposure=300).capture().settings
    assert settings == {"exposure": 300, "white_balance": 4600, "focus": "not adjustable"}
    assert all(webcam.values[key] != automatic for key, automatic in LINUX_AUTOMATIC.items())


@pytest.mark.parametrize("found", [{}, {cv2.CAP_PROP_AUTO_EXPOSURE: 1, cv2.CAP_PROP_EXPOSURE: 40}])
def test_closing_a_webcam_leaves_its_controls_as_they_were_found(webcam, found):
    webcam.values |= found
    webcam.open(exposure=300).close()
    assert webcam.values.items() >= (LINUX_AUTOMATIC | found).items()


def test_live_frees_the_controls_that_a_killed_capture_left_locked(webcam, monkeypatch):
    webcam.open(exposure=300)  # and never closed
    monkeypatch.setattr(sys, "platform", webcam.platform)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: webcam)
    with closing(open_source(0).frames) as frames:
        next(frames)
    assert webcam.values.items() >= LINUX_AUTOMATIC.items()


def test_on_windows_a_webcam_settles_before_it_is_locked_and_keeps_its_format():
    webcam = FakeDirectShow(FastClock())
    camera = webcam.open(size=(64, 48))
    webcam.empty_grabs, began = 0, webcam.count
    assert camera.capture().settings == {"exposure": -6, "white_balance": 5200, "focus": "not adjustable"}
    assert webcam.empty_grabs <= webcam.count - began < 10
    assert (webcam.values[cv2.CAP_PROP_FOURCC], webcam.values[cv2.CAP_PROP_AUTO_WB]) == (MJPG, 0)
    camera.close()
    assert (webcam.values[cv2.CAP_PROP_AUTO_EXPOSURE], webcam.values[cv2.CAP_PROP_AUTO_WB]) == (1, 1)


def test_on_macos_the_check_says_that_nothing_is_locked():
    webcam = FakeAvFoundation(FastClock())
    assert "exposure and white balance and focus" in judge_locks(webcam.open().capture().settings).message
    with pytest.raises(DeviceError, match=r"Remove camera\.exposure"):
        webcam.open(exposure=300)


def test_a_webcam_is_metered_under_the_brightest_lamp_whichever_is_lit_first(simulated_rig, rig_file):
    sim = simulated_rig(rig_file("grbl", lamps={"illuminations": {"left": {"spindle": 0.4}}}), size=32)
    opened_under, camera = [], sim.hardware.camera
    sim.hardware.camera = lambda settings: opened_under.append(dict(sim.world.lamp_levels)) or camera(settings)
    rig = sim.open()
    rig.camera.capture()
    rig.lamps.switch("left")
    assert [rig.camera.capture().settings["true_lamps"] for _ in range(2)] == ["spindle"] * 2
    assert opened_under[1:] == [{"spindle": 0, "coolant": 1}]


@pytest.mark.parametrize("wanted", [{"exposure": 5000}, {"focus": 10}, {"size": (1280, 48)}])
def test_a_setting_that_the_webcam_ignores_is_an_error(webcam, wanted):
    with pytest.raises(DeviceError, match=f"camera.{next(iter(wanted))}"):
        webcam.open(**wanted)
    assert webcam.values.items() >= LINUX_AUTOMATIC.items()


def test_a_replugged_webcam_gets_its_settings_back(webcam):
    camera = webcam.open()
    webcam.plugged = False
    with pytest.raises(DeviceTimeout):
        camera.capture()
    webcam.plugged, webcam.values[cv2.CAP_PROP_EXPOSURE] = True, 20
    assert camera.capture().settings["exposure"] == 156


def test_a_streams_password_stays_out_of_messages(webcam):
    webcam.plugged = False
    with pytest.raises(DeviceError, match=r"rtsp://127\.0\.0\.1/live cannot"):
        webcam.open(source="rtsp://admin:p@ss@127.0.0.1/live?token=1")


def test_gphoto_settings_are_read_back(fake_gphoto):
    fake_gphoto(50)
    assert GphotoSettings(driver="gphoto2", config={"iso": 200}).open(WallClock()).capture().settings == {"iso": "200"}
    with pytest.raises(DeviceError, match=r"camera\.config\.iso .*100, 200"):
        GphotoSettings(driver="gphoto2", config={"iso": 150}).open(WallClock())


def test_gphoto_failures_name_their_remedy(fake_gphoto, monkeypatch):
    camera = GphotoSettings(driver="gphoto2").open(WallClock())
    with pytest.raises(DeviceError, match="unmount"):
        camera.capture()
    fake_gphoto(50)
    camera.capture()
    fake_gphoto(50)
    with pytest.raises(DeviceError, match="last picture again"):
        camera.capture()
    for cameras, remedy in (("", "Switch it on"), ("A usb:1\nB usb:2", r"camera\.port")):
        monkeypatch.setenv("CAMERAS", cameras)
        with pytest.raises(DeviceError, match=remedy):
            GphotoSettings(driver="gphoto2").open(WallClock())


@pytest.mark.skipif(not shutil.which("gphoto2"), reason="gphoto2 is not installed")
def test_the_real_gphoto_takes_the_options_and_its_failure_is_passed_on(tmp_path):
    assert "gphoto2" in gphoto2("--version")
    camera = GphotoSettings(driver="gphoto2", port=f"disk:{tmp_path}").open(WallClock())
    with pytest.raises(DeviceError) as failure:
        camera.capture()
    assert "Usage" not in str(failure.value) and "debugging" not in str(failure.value)


def test_genicam_sends_whole_colour_frames_and_reads_back(aravis_camera):
    with closing(open_genicam(size=(512, 512), exposure_us=5000, gain=0)) as camera:
        first, second = camera.capture(), camera.capture()
    assert first.image.shape == (512, 512, 3) and not np.array_equal(first.image, second.image)
    assert first.settings == {"pixel_format": "RGB8", "exposure_us": 5000, "gain": 0}
    with pytest.raises(DeviceError, match=r"camera\.pixel_format"):
        open_genicam(pixel_format="BGR8")


def test_a_slow_first_picture_is_no_fault_of_the_camera(simulated_rig, monkeypatch):
    simulated = simulated_rig("simulated", size=64)
    rig, render = simulated.open(), simulated.world.picture
    monkeypatch.setattr(simulated.world, "picture", lambda: rig.clock.sleep(60) or render())
    assert rig.camera.capture().image.shape == (64, 64, 3)
