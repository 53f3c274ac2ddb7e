"""Promises that hold for the library as a whole."""

import ast
import graphlib
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

import bayestrack
from bayestrack import clauses, kalman, particle_filter, tracking
from bayestrack.simulation import BoxScene

SOURCE = Path(bayestrack.__file__).parent
FLOORS = [
    ["color_histogram", "integral_histogram", "particle_filter", "kalman", "pid"],
    ["tracking", "pose", "clauses", "occupancy"],
    ["io", "devices"],
    ["follow", "scene"],
    ["simulation", "plot", "cli"],
]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "bayestrack":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and str(node.module).startswith("bayestrack."):
            yield node.module.split(".")[1]


def test_imports_point_down_without_circles():
    floor = {part: level for level, parts in enumerate(FLOORS) for part in parts}
    needs = {}
    for path in SOURCE.rglob("*.py"):
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        if part != "__main__":
            needs.setdefault(part, set()).update(set(imported_parts(path)) - {part})
    upward = [(a, b) for a in needs for b in needs[a] if floor.get(b, -1) > floor.get(a, -1)]
    assert not upward
    assert set(graphlib.TopologicalSorter(needs).static_order()) >= set(floor)


def python(code, **settings):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, check=True, capture_output=True, text=True, **settings).stdout


def test_the_command_line_and_the_trackers_import_little():
    heavy = "print(sorted({'numba', 'pandas', 'matplotlib', 'sklearn', 'av'} & set(sys.modules)))"
    code = f"import sys, bayestrack.cli as c; c._build_app(); {heavy}\n"
    code += f"import bayestrack.tracking; {heavy}"
    assert python(code).splitlines() == ["[]", "['numba']"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # A file where a folder should be refuses even root, as permissions would not.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    source = "from bayestrack._compile import kernel\n@kernel\ndef double(x): return 2 * x"
    (tmp_path / "locked.py").write_text(source)
    settings = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    code = "import locked; print(locked.double(21))"
    assert python(code, cwd=tmp_path, env=os.environ | settings) == "42\n"


def work(seed):
    """A little of each compiled part."""
    scene = BoxScene(4, (96, 72), rng=seed)
    tracker = tracking.Tracker(scene.frame(0), scene.boxes[0], rng=seed)
    boxes = np.array([tracker.update(frame).box for frame in scene])
    model = kalman.LinearGaussian(
        transition=[[1]],
        transition_cov=[[1]],
        observation=[[1]],
        observation_cov=[[1]],
        initial_mean=[boxes[0, 0]],
        initial_cov=[[1]],
    )
    return [
        *kalman.smooth(model, boxes[:, 0]).mean.ravel(),
        particle_filter.filter(model, boxes[:, 0], n_particles=50, rng=seed).log_likelihood,
        clauses.parse("x ~ gaussian(0,1).")
        .probability("x ~= X, X > 0", n_samples=99, rng=seed)
        .value,
    ]


def test_threads_give_the_same_results():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, range(4))) == list(map(work, range(4)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_processes_give_the_same_results():
    expected = list(map(work, range(2)))
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert list(pool.map(work, range(2))) == expected


def test_a_tracker_goes_on_in_a_joblib_worker():
    scene = BoxScene(2, (96, 72), rng=0)
    tracker = tracking.Tracker(scene.frame(0), scene.boxes[0], rng=0)
    expected = pickle.loads(pickle.dumps(tracker)).update(scene.frame(1))
    # max_nbytes=0 hands every array over as a read-only map, as joblib does with large ones.
    jobs = [joblib.delayed(tracker.update)(scene.frame(1))]
    assert joblib.Parallel(2, max_nbytes=0)(jobs) == [expected]


def test_a_second_process_compiles_nothing():
    work(0)
    code = """
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    from tests.test_library import work
    work(1)
print(len(compiled.buffer))
"""
    assert python(code, cwd=Path(__file__).parents[1]) == "0\n"
