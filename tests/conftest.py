import os

import pytest
from hypothesis import HealthCheck, settings

from viewsphere.cli import main

# As the commands do: our matrices are small, and a BLAS pool would only spin against the other test workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The same examples on every run, and no failure for being slow on a busy machine.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--prepared", action="store_true", help="fail a test that compiles what `prepare` should have")


@pytest.fixture(scope="session", autouse=True)
def compilations(request):
    """With --prepared, numba's events since the last test, and so those of shared fixtures too."""
    if not request.config.getoption("prepared"):
        yield []
        return
    from numba.core import event

    with event.install_recorder("numba:compile") as recorder:
        yield recorder.buffer


@pytest.fixture(autouse=True)
def compiles_nothing(request, compilations):
    """Tests of single kernels may call them in ways of their own, and `fit` is not prepared for."""
    yield
    calls = [(each.data["dispatcher"].__name__, each.data["args"]) for _, each in compilations if each.is_start]
    compilations.clear()
    if calls and not request.path.name.endswith(("kernels.py", "fitting.py")):
        pytest.fail(f"Compiled {calls[0]}. Give it the same types everywhere, or call it in viewsphere/preparing.py.")


@pytest.fixture
def run(capsys):
    """Runs a command, and gives its status, standard output and standard error."""

    def command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command
