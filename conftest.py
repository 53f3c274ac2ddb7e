"""Settings and fixtures for the tests, the doctests and the benchmarks."""

import os

# Before NumPy loads: one thread, so that parallel test workers and timings do not compete.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["MPLBACKEND"] = "Agg"

from pathlib import Path  # noqa: E402
from types import SimpleNamespace  # noqa: E402

import hypothesis  # noqa: E402
import numpy as np  # noqa: E402
import pytest  # noqa: E402

# Looking for doctests would import it, and it refuses to load without its extra.
collect_ignore = ["src/bayestrack/occupancy/spark.py"]

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real videos, pose sequences and building logs."""
    if not os.environ.get("BAYESTRACK_DATA"):
        pytest.skip("set BAYESTRACK_DATA to the folder of real data")
    return Path(os.environ["BAYESTRACK_DATA"])


@pytest.fixture
def cli(capsys):
    """Run `bayestrack` in this process: cli("track", path) has .code, .out and .err."""
    from bayestrack.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(autouse=True)
def _numpy_in_doctests(doctest_namespace):
    doctest_namespace["np"] = np


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    # .ci/run installs all that the tests need, so there a skip hides a fault.
    if report.skipped and os.environ.get("BAYESTRACK_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, but BAYESTRACK_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return (yield from pytest_runtest_makereport())
