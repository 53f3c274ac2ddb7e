"""The speed of the PID and of the pan-tilt loop."""

import subprocess
import sys
import time

import numpy as np
import pytest
import simple_pid

from bayestrack import io
from bayestrack.follow import Follower
from bayestrack.pid import PID, relay_experiment
from bayestrack.simulation import PanTiltRig
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.flir import FlirEmulator
from tests.follow import scenarios
from tests.follow.test_command import process, view

VALUES = np.random.default_rng(0).normal(size=20_000)


@pytest.mark.parametrize(
    ("what", "limit", "values"),
    [
        ("inside its limits", 1e6, VALUES.tolist()),
        ("mostly saturated", 0.1, VALUES.tolist()),
        ("on NumPy scalars", 1e6, list(VALUES)),
    ],
    ids=["free", "saturated", "numpy"],
)
def test_pid_step(race, what, limit, values):
    ours = PID(1.0, 0.5, 0.1, limits=(-limit, limit))
    peer = simple_pid.PID(1.0, 0.5, 0.1, sample_time=None, output_limits=(-limit, limit))

    def step_ours():
        for value in values:
            ours.step(value, 0.01)

    def step_peer():
        for value in values:
            peer(value, 0.01)

    race(f"`PID.step`, {what}", step_ours, step_peer, "simple-pid", at_least=1, per=len(values))


def test_relay_experiment(race):
    def experiment():
        states = [0.0] * 3

        def plant(value):
            for index in range(3):
                value = states[index] = states[index] + 0.001 * (value - states[index])
            return value

        return relay_experiment(plant, 0.001)

    steps = len(experiment().time)
    race(f"`relay_experiment` on three lags at 1 kHz ({steps:,} steps)", experiment)


@pytest.mark.parametrize("size", [(320, 240), (1280, 720)], ids=str)
def test_rig(race, size):
    rig = PanTiltRig(size=size, rng=0)

    def read():
        for _ in range(30):
            rig.camera.read()

    race(f"`PanTiltRig`: one {size[0]}x{size[1]} frame", read, per=30)


@pytest.mark.parametrize("size", [(320, 240), (1280, 720)], ids=str)
def test_loop(race, size):
    rig = scenarios.yawing(100, size=size)
    follower = Follower(rig.camera, rig.ptu, rig.gyro, rng=0)
    race(
        f"`Follower.run` on the rig at {size[0]}x{size[1]}: one frame, with its rendering, "
        "`Tracker` and 13 gyro samples and commands",
        lambda: follower.run(rig.truth.box, duration=4),
        per=60,
        rounds=3,
    )


def test_command(figure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with io.write_video("film.mp4", 15) as write:
        for _ in range(15):
            write(view())
    starts, stops = [], []
    for _ in range(3):
        with FlirEmulator("pty", baud=9600) as unit:
            start = time.perf_counter()
            with process("--camera", "film.mp4?loop=true", "--ptu", unit.url) as child:
                assert wait_until(lambda: unit.moving, 120)
                starts.append(time.perf_counter() - start)
                time.sleep(0.3)
                start = time.perf_counter()
                child.terminate()
                assert wait_until(lambda: not unit.moving)
                stops.append(time.perf_counter() - start)
    where = "`bayestrack follow` with a FLIR emulator at 9600 baud"
    figure(f"{where}: from launch to motion, once compiled; best of 3", f"{min(starts):.1f} s")
    figure(f"{where}: from SIGTERM to standstill; worst of 3", f"{1000 * max(stops):.0f} ms")


def test_demo(race, tmp_path):
    command = [sys.executable, "-m", "bayestrack", "demo", "follow"]
    race(
        "`bayestrack demo follow` in a new process, once compiled",
        lambda: subprocess.run(command, cwd=tmp_path, check=True, capture_output=True),
        rounds=1,
    )
