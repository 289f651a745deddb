import os

from hypothesis import HealthCheck, settings

# As the commands do: our matrices are small, and a BLAS pool would only spin against the other test workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The same examples on every run, and no failure for being slow on a busy machine.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")
