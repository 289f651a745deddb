"""Simulated captures before real backdrops, with their true masks."""

import pytest

from acquisition.store import Dataset
from recognition.outlines import segmenter
from simulators.settings import WorldSettings
from simulators.world import World


@pytest.fixture
def dataset(tmp_path):
    with Dataset.create(tmp_path / "dataset") as opened:
        yield opened


@pytest.fixture(scope="session")
def turn():
    def pictures(count=8, elevation=25, **settings):
        """Azimuth, picture and true mask, for one turn of the table."""
        world, taken = World(WorldSettings(**settings)), []
        world.elevation = elevation
        for step in range(count):
            world.azimuth = 360 * step / count
            taken.append((world.azimuth, world.picture(), world.coverage() > 0.5))
        return taken

    return pictures


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """The network's folder is empty, and no session that another test loaded is used."""
    monkeypatch.setenv(segmenter.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(segmenter, "_load", segmenter._load.__wrapped__)
