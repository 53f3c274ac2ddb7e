"""What a user waits for before any work is done."""

import os
import subprocess
import sys
import time

import pytest

from bayestrack.cli.demo import NAMES


def python(*arguments, **settings):
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    result = subprocess.run(command, check=True, capture_output=True, text=True, **settings)
    return time.perf_counter() - start, result.stderr


def test_import(race):
    race(
        "`import bayestrack.tracking` in a new process",
        lambda: python("-c", "import bayestrack.tracking"),
        lambda: python("-c", "import numba"),
        "`import numba`",
        at_least=0.5,
    )


def test_help(figure):
    seconds = min(python("-m", "bayestrack", "--help")[0] for _ in range(5))
    figure("`bayestrack --help`", f"{seconds:.2f} s", "under 0.5 s", seconds < 0.5)


@pytest.mark.parametrize("name", NAMES)
def test_demo(name, figure, tmp_path):
    settings = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    first, said = python("-m", "bayestrack", "demo", name, **settings)
    second, said_again = python("-m", "bayestrack", "demo", name, **settings)
    figure(
        f"`bayestrack demo {name}` with nothing compiled, and then again",
        f"{first:.0f} s, then {second:.1f} s",
        "under 60 s; the second compiles nothing",
        first < 60 and "Compiling" in said and "Compiling" not in said_again,
    )
