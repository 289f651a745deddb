"""Seeded captures under faults, with every stored label held against the simulator's truth.

    python benchmarks/fault_runs.py [--runs 200] [--first 0]

Each run has a server process, with a real driver on its firmware's emulator, a client process, and between them a
loopback relay that stands for the cable. As a user would, it gives the command again until the capture is complete.
Needs a POSIX system.
"""

import argparse
import json
import logging
import math
import multiprocessing
import random
import resource
import select
import socket
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cv2

from acquisition.protocol.server import RigServer
from acquisition.store import Dataset, View
from drivers.devices import Camera
from simulators.faults import FRAME_FAULTS, MOVE_FAULTS
from simulators.settings import WorldSettings
from simulators.world import World
from viewsphere.capture import acquire
from viewsphere.rigs import SimulatedRig
from viewsphere_core.errors import ViewsphereError
from viewsphere_core.frame import Frame

RIGS = ("grbl", "grblhal", "marlin", "ciclop")
OBJECTS = ("mug", "cereal", "can", "bottle", "duck", "teapot", "camera", "hammer", "drill", "rocket")
INTERRUPTIONS = ("kill client", "kill server", "full disk", "pull cable", "none")
HIDDEN = ("none", "none", "object turns", "object slides", "table slips", "arm sinks", "gear ratio", "camera lags")
FAILURES = ("wrong", "lost", "doubled", "damaged", "unfinished")
TOLERANCE = 1.0  # degrees
LEASE_S = 1.0
MOST_COMMANDS = 25

_processes = multiprocessing.get_context("fork")


@dataclass(frozen=True)
class Scenario:
    seed: int
    rig: str
    object: str
    step: float
    faults: dict[str, float]  # those that the firmware emulators and the camera know
    hidden: str  # one that no controller can see
    amount: float
    hidden_at: int  # frames
    interruption: str
    interrupted_at: int  # acknowledged views

    @classmethod
    def drawn(cls, seed: int) -> "Scenario":
        rng = random.Random(seed)
        rig, hidden = RIGS[seed % len(RIGS)], rng.choice(HIDDEN)
        faults = dict.fromkeys(rng.sample(MOVE_FAULTS, 3), 0.003) | dict.fromkeys(FRAME_FAULTS, 0.001)
        faults |= {"stale_frames": rng.randrange(8), "backlash": rng.uniform(0, 2), "sag": rng.choice((0, 10))}
        amounts = {"gear ratio": (0.5, 0.98, 1.03, 1.25, 2), "camera lags": (1, 2, 4), "arm sinks": (2, 5, 15)}
        amount = rng.choice(amounts.get(hidden, (-40, -6, 3, 12, 90)))
        if rig == "ciclop":  # one ring and one lamp
            hidden, step, views = hidden.replace("arm sinks", "none"), 15, 24
        else:
            step, views = 36, 60
        interruption = INTERRUPTIONS[seed % len(INTERRUPTIONS)]
        when = rng.randrange(2, views), interruption, rng.randrange(1, views)
        return cls(seed, rig, rng.choice(OBJECTS), step, faults, hidden, amount, *when)


class Meddler:
    """A camera that brings about the hidden fault. `state` outlives a killed server, as the bench would."""

    FRAMES, AZIMUTH, TURN, SLIDE, MENDED, STRUCK = range(6)

    def __init__(self, simulated: SimulatedRig, scenario: Scenario, state: Any) -> None:
        self._simulated, self._scenario, self._state = simulated, scenario, state
        self._queue: list[Frame] = []
        self._struck_before = state[self.STRUCK]
        self.camera: Camera
        simulated.world.azimuth = state[self.AZIMUTH]
        self._place()

    def capture(self) -> Frame:
        state, scenario = self._state, self._scenario
        state[self.FRAMES] += 1
        if state[self.FRAMES] == scenario.hidden_at:
            self._strike()
        frame = self.camera.capture()
        state[self.AZIMUTH] = truth = float(frame.settings["true_azimuth"])
        state[self.STRUCK] = self._struck_before + self._simulated.faults.struck.total()
        settings = {**frame.settings, "true_azimuth": truth + state[self.TURN], "true_slide": state[self.SLIDE]}
        lag = int(scenario.amount) if scenario.hidden == "camera lags" and not state[self.MENDED] else 0
        self._queue = [*self._queue, replace(frame, settings=settings)][-1 - lag :]
        return replace(self._queue[0], time=frame.time)

    def close(self) -> None:
        self.camera.close()

    def _strike(self) -> None:
        world, hidden, amount = self._simulated.world, self._scenario.hidden, self._scenario.amount
        if hidden == "table slips":
            world.azimuth += amount
        elif hidden == "arm sinks":
            world.elevation -= amount
        elif hidden in ("object turns", "object slides"):
            self._state[self.TURN if hidden == "object turns" else self.SLIDE] = amount
            self._place()

    def _place(self) -> None:
        slide = (math.copysign(6, self._state[self.SLIDE]) if self._state[self.SLIDE] else 0, 0)
        self._simulated.world.place(self._scenario.object, turn=self._state[self.TURN], shift_mm=slide)


def serve(scenario: Scenario, state: Any, life: int, pipe: Connection) -> None:
    faults = scenario.faults | {"seed": 100 * scenario.seed + life}
    if scenario.hidden == "gear ratio" and not state[Meddler.MENDED]:
        faults["gear_ratio"] = scenario.amount
    with SimulatedRig(scenario.rig, size=128, object=scenario.object, seed=life, faults=faults) as simulated:
        meddler = Meddler(simulated, scenario, state)
        rig = simulated.open()
        meddler.camera = rig.camera
        with RigServer(replace(rig, camera=meddler), "tcp://127.0.0.1:0", lease_s=LEASE_S) as server:
            pipe.send(int(server.address.rpartition(":")[2]))
            if parent := multiprocessing.parent_process():
                parent.join()


def capture(scenario: Scenario, port: int, folder: Path, restart: bool, disk_fills_at: int, pipe: Connection) -> None:
    acknowledged: list[View] = []

    def on_view(view: View) -> None:
        acknowledged.append(view)
        pipe.send(view)
        if len(acknowledged) == disk_fills_at:  # small enough to cut a picture short, or only the index's log
            resource.setrlimit(resource.RLIMIT_FSIZE, (random.Random(scenario.seed).choice((5_000, 60_000)),) * 2)

    try:
        address = f"tcp://127.0.0.1:{port}"
        report = acquire(address, folder, object=scenario.object, step=scenario.step, restart=restart, on_view=on_view)
        pipe.send("complete" if report.complete else "stopped")
    except (ViewsphereError, OSError) as error:
        pipe.send(f"{type(error).__name__}: {error}")


class Cable:
    """Relays one connection to a port on this machine. Once pulled it falls silent, and closes nothing."""

    def __init__(self, port: int) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.pulled, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._relay, args=(port,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._listener.close()

    def _relay(self, port: int) -> None:
        while not select.select([self._listener], [], [], 0.05)[0]:
            if self._closed.is_set():
                return
        with (
            suppress(OSError),
            self._listener.accept()[0] as near,
            socket.create_connection(("127.0.0.1", port)) as far,
        ):
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.pulled.is_set() and not self._closed.is_set():
                for end in select.select([near, far], [], [], 0.05)[0]:
                    if not (data := end.recv(1 << 20)):
                        return
                    (far if end is near else near).sendall(data)
            self._closed.wait()


def wrong_labels(views: list[View]) -> int:
    """The first view sets the object's zero, as it does on a real table."""

    def errors(view: View) -> tuple[float, float, float]:
        truth = [float(view.settings[f"true_{name}"]) for name in ("azimuth", "elevation", "slide")]
        return truth[0] - view.azimuth, truth[1] - view.elevation, truth[2]

    def is_wrong(view: View) -> bool:
        (turn, tilt, slide), (zero, _, first_slide) = errors(view), errors(views[0])
        lamps = {other.settings["true_lamps"] for other in views if other.illumination == view.illumination}
        off = max(abs(math.remainder(turn - zero, 360)), abs(tilt)) > TOLERANCE
        return off or slide != first_slide or len(lamps) > 1 or (view.illumination != "" and lamps == {""})

    return sum(map(is_wrong, views))


class Run:
    def __init__(self, scenario: Scenario, folder: Path, processes: ExitStack) -> None:
        self._scenario, self._folder, self._cleanup = scenario, folder, processes
        self._state = _processes.RawArray("d", 6)
        self._acknowledged: list[View] = []
        self.counts: Counter[str] = Counter()
        self.outcomes: list[str] = []

    def go(self) -> None:
        self._start_server()
        restart = False
        while self.outcomes[-1:] != ["complete"] and len(self.outcomes) < MOST_COMMANDS:
            outcome, interrupted = self._command(restart)
            self.outcomes.append(outcome)
            refused = outcome.startswith(("CaptureError", "Mismatch"))
            self._inspect(settled=refused or outcome == "complete")
            restart = "--restart" in outcome and self._scenario.hidden == "object slides"
            self._state[Meddler.MENDED] += refused
            if outcome != "complete" and (not interrupted or self._scenario.interruption == "kill server"):
                self._server.kill()
                self._start_server()
        self.counts.update(runs=1, commands=len(self.outcomes), unfinished=self.outcomes[-1] != "complete")
        self.counts["device faults"] = int(self._state[Meddler.STRUCK])

    def _start(self, target: Any, *arguments: Any) -> tuple[Any, Connection]:
        ours, theirs = _processes.Pipe()
        process = _processes.Process(target=target, args=(self._scenario, *arguments, theirs), daemon=True)
        process.start()
        theirs.close()
        for undo in (ours.close, process.join, process.kill):
            self._cleanup.callback(undo)
        return process, ours

    def _start_server(self) -> None:
        self._server, pipe = self._start(serve, self._state, len(self.outcomes))
        self._port = pipe.recv()

    def _command(self, restart: bool) -> tuple[str, bool]:
        scenario, cable = self._scenario, Cable(self._port)
        due = scenario.interrupted_at - len(self._acknowledged) if scenario.interruption != "none" else 0
        fills_at = due if scenario.interruption == "full disk" else 0
        client, pipe = self._start(capture, cable.port, self._folder, restart, fills_at)
        acts = {"kill client": client.kill, "kill server": self._server.kill, "pull cable": cable.pulled.set}
        message: View | str = "killed"
        with suppress(EOFError):
            while isinstance(message := pipe.recv(), View):
                self._acknowledged.append(message)
                if len(self._acknowledged) == scenario.interrupted_at and scenario.interruption in acts:
                    time.sleep(random.Random(scenario.seed).uniform(0, 0.01))
                    acts[scenario.interruption]()
        client.join()
        cable.close()
        interrupted = due > 0 and len(self._acknowledged) >= scenario.interrupted_at
        self.counts[scenario.interruption] += interrupted
        return message if isinstance(message, str) else f"exit {client.exitcode}", interrupted

    def _inspect(self, *, settled: bool) -> None:
        """A capture that was cut short has had no chance to check its newest views; they are counted apart."""
        with Dataset.create(self._folder) as dataset:
            views = dataset.views(self._scenario.object)
            removed = {id for (id,) in dataset.index.rows("SELECT id FROM views WHERE removal IS NOT NULL")}
            self.counts["damaged"] += len(dataset.verify())
        kept = [view for view in self._acknowledged if view.id not in removed]
        poses = {(round(view.azimuth) % 360, round(view.elevation), view.illumination) for view in views}
        self.counts["lost"] += len(set(kept) - set(views))
        self.counts["doubled"] += len(views) - len(poses) + len(kept) - len({view.key for view in kept})
        if settled:
            self.counts["wrong"] += wrong_labels(views)
        else:
            self.counts["runs with wrong labels until resumed"] |= wrong_labels(views) > 0
        self.counts["views"] = len(views)
        self.counts["withdrawn" if self._scenario.hidden != "none" else "withdrawn with no hidden fault"] = len(removed)


def run(scenario: Scenario) -> Run:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as processes:
        (result := Run(scenario, Path(folder) / "dataset", processes)).go()
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # each lost client would be announced
    cv2.setNumThreads(0)  # a pool of threads does not survive a fork
    World(WorldSettings(object="mug", size=32)).picture()  # so that no process has to load the renderer again
    totals: Counter[str] = Counter()
    for scenario in map(Scenario.drawn, range(options.first, options.first + options.runs)):
        result = run(scenario)
        totals.update(result.counts)
        totals[f"hidden: {scenario.hidden}"] += 1
        if any(result.counts[name] for name in (*FAILURES, "withdrawn with no hidden fault")):
            print(scenario, dict(+result.counts), *result.outcomes, sep="\n  ", flush=True)
    print(json.dumps(totals, indent=1, sort_keys=True))
    return int(any(totals[name] for name in FAILURES))


if __name__ == "__main__":
    raise SystemExit(main())
