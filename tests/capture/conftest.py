import threading
import time
from contextlib import ExitStack
from dataclasses import replace

import pytest

from acquisition.protocol.server import RigServer
from acquisition.store import Dataset
from drivers.errors import Stopped
from viewsphere.rigs import SimulatedRig


class GatedTable:
    """A table whose moves last until it is stopped, once `hold` is set. It notes every move that it is asked for."""

    def __init__(self, table):
        self._table = table
        self.hold, self.moving, self._braked = False, threading.Event(), threading.Event()
        self.moves = []

    def move_to(self, degrees):
        self.moves.append(degrees)
        if self.hold:
            self._braked.clear()
            self.moving.set()
            self._braked.wait(60)
            self.moving.clear()
            raise Stopped("The table was stopped.")
        return self._table.move_to(degrees)

    def stop(self):
        self._braked.set()
        self._table.stop()

    def __getattr__(self, name):
        return getattr(self._table, name)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def simulate(cleanup):
    return lambda rig="simulated", **settings: cleanup.enter_context(SimulatedRig(rig, **{"size": 96} | settings))


@pytest.fixture
def dataset(tmp_path):
    with Dataset.create(tmp_path / "dataset") as dataset:
        yield dataset


@pytest.fixture
def serve(simulate, cleanup):
    """A simulated rig on a free loopback port: the server, with its `table` and `world` at hand."""

    def serve(**options):
        simulated = simulate()
        rig = simulated.open()
        table = GatedTable(rig.table)
        server = cleanup.enter_context(RigServer(replace(rig, table=table), "tcp://127.0.0.1:0", **options))
        server.table, server.world = table, simulated.world
        return server

    return serve


@pytest.fixture
def eventually():
    def eventually(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return eventually
