"""How much longer a capture takes on the real-time simulator than its motion, settling and exposure.

    python benchmarks/capture_overhead.py [--rig simulated] [--size 256] [--step DEG]

Motion is what the axes' speeds and accelerations allow, not what the drivers took. Exposure is the time spent in
the camera. The pictures that prove the labels count as part of the capture; their share is shown apart.
"""

import argparse
import json
import math
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from acquisition.capture.estimate import route_seconds
from drivers.devices import Axis, Camera
from viewsphere.capture import acquire, connect, estimate, plan_for
from viewsphere.rigs import SimulatedRig
from viewsphere_core.frame import Frame


@dataclass
class Tally:
    motion: float = 0.0
    settling: float = 0.0
    exposure: float = 0.0
    pictures: int = 0
    moved: bool = False


class CountedAxis:
    def __init__(self, axis: Axis, tally: Tally) -> None:
        self._axis, self._tally, self._at = axis, tally, axis.position()

    def move_to(self, degrees: float) -> float:
        before, self._at = self._at, self._axis.move_to(degrees)
        travel = self._at - before if self._axis.limits else math.remainder(self._at - before, 360)
        self._tally.motion += self._axis.travel_time(travel)
        self._tally.moved = True
        return self._at

    def __getattr__(self, name: str) -> Any:
        return getattr(self._axis, name)


class CountedCamera:
    def __init__(self, camera: Camera, tally: Tally, settle_s: float) -> None:
        self._camera, self._tally, self._settle_s = camera, tally, settle_s

    def capture(self) -> Frame:
        began = time.monotonic()
        frame = self._camera.capture()
        self._tally.exposure += time.monotonic() - began
        self._tally.settling += self._settle_s * self._tally.moved
        self._tally.pictures += 1
        self._tally.moved = False
        return frame

    def close(self) -> None:
        self._camera.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rig", default="simulated", help="a rig file; its firmware is emulated behind a pty")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--step", type=float)
    options = parser.parse_args()
    tally = Tally()
    with SimulatedRig(options.rig, realtime=True, size=options.size) as simulated, tempfile.TemporaryDirectory() as tmp:
        rig = simulated.open()
        axes: dict[str, Any] = {
            part: CountedAxis(axis, tally) for part in ("table", "arm") if (axis := getattr(rig, part))
        }
        with connect(replace(rig, camera=CountedCamera(rig.camera, tally, rig.settle_s), **axes)) as client:
            client.preview()  # the renderer loads
            plan = plan_for(client, None, "mug", step=options.step)
            dry_run = estimate(client, plan)
            tally.exposure, tally.pictures, began = 0.0, 0, time.monotonic()
            acquire(client, Path(tmp) / "dataset", object="mug", step=options.step, backdrops=False)
            took = time.monotonic() - began
            one_exposure = tally.exposure / tally.pictures
            bare = route_seconds(client.info.model_copy(update={"exposure_s": one_exposure}), list(plan))
        disk = sum(file.stat().st_size for file in Path(tmp).rglob("*.png"))
    needed = tally.motion + tally.settling + tally.exposure
    figures = {
        "views": len(plan),
        "seconds": took,
        "motion": tally.motion,
        "settling": tally.settling,
        "exposure": tally.exposure,
        "overhead %": 100 * (took / needed - 1),
        "proving the labels, % of the capture": 100 * (needed - bare) / took,
        "dry run, seconds": dry_run.seconds,
        "MB": disk / 1e6,
        "dry run, MB": dry_run.bytes / 1e6,
    }
    print(json.dumps({name: round(value, 1) for name, value in figures.items()}, indent=1))


if __name__ == "__main__":
    main()
