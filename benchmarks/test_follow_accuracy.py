"""The pan-tilt loop on the simulated rig, with the real tracker. This takes about ten minutes."""

import math
from math import radians

import numpy as np
import pytest

from bayestrack.devices import AxisLimits
from bayestrack.simulation import PanTiltRig
from bayestrack.tracking import ColorTracker
from tests.follow import scenarios
from tests.follow.scenarios import fly

SEEDS = range(20)


def test_fast_yaw(figure):
    runs = [fly(scenarios.yawing(412, seed), 10, seed=seed) for seed in SEEDS]
    kept = sum(run.in_view.all() for run in runs)
    figure(
        "Yaw rate a 1 Hz sine that peaks at 412 deg/s, 10 s: seeds with the whole target in "
        "every frame",
        f"{kept} of 20; largest error {max(run.off.max() for run in runs):.1f}°",
        "20",
        kept == 20,
    )


def test_gyro_against_none(figure):
    ours, blind = (
        np.array([fly(scenarios.yawing(100, s), 10, gyro=gyro, seed=s).rms for s in SEEDS])
        for gyro in (True, False)
    )
    figure(
        "The same at 100 deg/s: RMS pointing error with the gyro and without, mean of 20 seeds",
        f"{ours.mean():.2f}° and {blind.mean():.1f}°; {min(blind / ours):.0f}x in the worst seed",
        "at least 5x",
        min(blind / ours) >= 5,
    )
    # Vision alone amplifies a 1 Hz swing, so this is the harder baseline.
    still = 100 / math.tau / math.sqrt(2)
    figure(
        "The same, against a camera that is fixed to the vehicle and centred on the swing",
        f"{still:.1f}°; {still / ours.max():.0f}x in the worst seed",
    )


def test_passing(figure):
    runs = [fly(scenarios.passing(seed), 4, seed=seed) for seed in SEEDS]
    kept = sum(map(scenarios.in_middle_third, runs))
    figure(
        "A target at 11 m/s, 10 m away, from 22 m before to 22 m after: seeds with its centre "
        "always in the middle third (7.3° to each side)",
        f"{kept} of 20; largest error {max(run.off.max() for run in runs):.1f}°",
        "20",
        kept == 20,
    )


def test_ten_minutes(figure):
    times = []
    for seed in SEEDS:
        rig, spans = scenarios.cruising(seed)
        times += scenarios.recovery_times(fly(rig, 600, seed=seed), spans)
    found = int(np.sum(np.array(times) < 2))
    figure(
        "Ten minutes on a rocking, turning vehicle, 20 seeds; the target wanders 8 to 20 m away "
        "and hides for 1 to 4 s every 10 to 20 s: returns found within 2 s",
        f"{found} of {len(times)}; median {np.median(times):.2f} s, longest {max(times):.2f} s",
        "all",
        found == len(times),
    )


def test_memory(figure):
    used = np.divide(scenarios.memory_in_use(scenarios.cruising()[0], (900, 9000))[0], 1e6)
    figure(
        "The same, one seed: traced memory after 1 and after 10 minutes",
        f"{used[0]:.2f} and {used[1]:.2f} MB",
        "flat",
        used[1] < used[0] + 0.2,
    )


RIGS = {
    "As in the targets": ({}, {}),
    "The paper's `ColorTracker`": ({}, {"tracker": ColorTracker}),
    "Serial line, 20 ms a command": ({"link_delay": 0.02}, {}),
    "Dead band of 2 deg/s": (
        {"limits": (AxisLimits(max_speed=radians(600), min_speed=radians(4)),) * 2},
        {},
    ),
    "Gyro at 50 Hz": ({"gyro_rate": 50}, {}),
    "Both axes stabilised by the unit": ({"stabilized": (True, True)}, {}),
    "Frames 0.2 s older than their stamps": ({"frame_delay": 3}, {}),
    "The same, with `latency=0.2`": ({"frame_delay": 3}, {"latency": 0.2}),
    "5 frames a second": ({"frame_rate": 5}, {}),
    "Acceleration of 100 deg/s²": ({"acceleration": radians(100)}, {}),
}
HEADER = (
    "Rig; largest error over 5 seeds",
    "4 to 8 s after an 11° step",
    "Yaw at 100 deg/s",
    "Passing at 11 m/s",
)


@pytest.mark.parametrize("name", RIGS)
def test_other_rigs(row, name):
    hardware, settings = RIGS[name]
    cells = []
    for make, duration, start in (
        (lambda seed: PanTiltRig((10, 2, 0), rng=seed, **hardware), 8, 4),
        (lambda seed: scenarios.yawing(100, seed, **hardware), 5, 0),
        (lambda seed: scenarios.passing(seed, **hardware), 4, 0),
    ):
        wrap = scenarios.stamped_on_arrival if "frame_delay" in hardware else lambda rig: rig
        runs = [fly(wrap(make(seed)), duration, seed=seed, **settings) for seed in range(5)]
        worst = max(run.off[run.time >= start].max() for run in runs)
        cells.append(f"{worst:.1f}°" if worst < 21 else "leaves the view")
    row(HEADER, [name, *cells])
