"""Fixtures for users' own tests. pytest loads this at every start, so it imports nothing else until one is used."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from viewsphere.rigs import SimulatedRig


@pytest.fixture
def simulated_rig() -> Iterator[Callable[..., "SimulatedRig"]]:
    """Puts any rig file on simulated hardware: `simulated_rig("grbl", faults={"reboot": 0.1}).open()`."""
    from viewsphere.rigs import SimulatedRig

    with ExitStack() as stack:

        def simulate(path: str | Path = "simulated", **simulation: Any) -> SimulatedRig:
            return stack.enter_context(SimulatedRig(path, **simulation))

        yield simulate
