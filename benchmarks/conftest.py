"""Timing beside a peer, and the manual's tables.

`pytest benchmarks --write-manual` rewrites docs/figures/NAME.md for each benchmarks/test_NAME.py
that ran, so give it whole files.
"""

import datetime
import platform
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
HEADER = ("What", "Measured", "Target", "Met")
TABLES = defaultdict(lambda: defaultdict(list))  # file -> header -> rows


def pytest_addoption(parser):
    parser.addoption("--write-manual", action="store_true", help="rewrite docs/figures")


def pytest_configure():
    try:
        import cv2
    except ImportError:
        return
    cv2.setNumThreads(1)


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= scale or unit == "ns":
            return f"{seconds / scale:.3g} {unit}"
    return None


@pytest.fixture
def row(request):
    """row(header, cells) adds a row to the table that has this header."""
    tables = TABLES[request.path.stem.removeprefix("test_")]
    return lambda header, cells: tables[tuple(header)].append([str(cell) for cell in cells])


@pytest.fixture
def figure(row):
    """figure(what, measured, target, met) records a result. A miss is recorded, then fails."""
    missed = []

    def record(what, measured, target="", met=None):
        row(HEADER, [what, measured, target, "" if met is None else "yes" if met else "**no**"])
        if met is not None and not met:
            missed.append(f"{what}: {measured}, against {target}")

    yield record
    assert not missed


@pytest.fixture
def race(benchmark, figure):
    """Time `ours` and `peer` in turns, after a warm-up, and compare the best round of each.

    `per` is the number of steps that one call makes. Returns both times for a step.
    """

    def run(what, ours, peer=None, peer_name="", *, at_least=None, rounds=7, per=1):
        peer_times = []

        def time_peer():
            start = time.perf_counter()
            if peer is not None:
                peer()
            peer_times.append(time.perf_counter() - start)

        benchmark.pedantic(ours, setup=time_peer, rounds=rounds, warmup_rounds=1)
        mine, theirs = benchmark.stats.stats.min / per, min(peer_times) / per
        if peer is None:
            figure(what, duration(mine))
            return mine, None
        ratio = benchmark.extra_info["speedup"] = theirs / mine
        figure(
            what,
            f"{duration(mine)}, {ratio:.2f}x the speed of {peer_name} ({duration(theirs)})",
            f"at least {at_least:.3g}x" if at_least else "",
            ratio >= at_least if at_least else None,
        )
        return mine, theirs

    return run


def markdown(tables):
    return "\n".join(
        "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])
        for header, rows in tables.items()
    )


def hardware():
    from pytest_benchmark.plugin import get_cpu_info

    cpu = get_cpu_info()
    return (
        f"{cpu.get('brand_raw', platform.machine())}, {cpu.get('count')} cores, "
        f"{platform.system()}, Python {sys.version.split()[0]}, {datetime.date.today()}"
    )


def pytest_terminal_summary(terminalreporter, config):
    for name, tables in TABLES.items():
        terminalreporter.write(f"\n{name}\n\n{markdown(tables)}")
        if tables and config.getoption("--write-manual"):
            text = f"{markdown(tables)}\n`benchmarks/test_{name}.py` on {hardware()}.\n"
            (FIGURES / f"{name}.md").write_text(text, encoding="utf-8")
