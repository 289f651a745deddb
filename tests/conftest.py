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
