"""`bayestrack follow` against the emulators, over their transports."""

import contextlib
import math
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayestrack import io, plot
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.mavlink import MavlinkEmulator
from tests.devices.emulators.pelco_d import PelcoEmulator
from tests.devices.emulators.rtsp import RtspEmulator
from tests.devices.emulators.visca import ViscaEmulator
from tests.devices.emulators.xsens import XsensEmulator

FOCAL = 160 / math.tan(math.radians(21))
BOX = "200,70,40,40"
BEARING = math.atan(60 / FOCAL), math.atan(30 / FOCAL)
WALL = np.random.default_rng(0).integers(70, 140, (30, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
PATIENCE = 120  # the first run compiles


def view(pan=0.0, tilt=0.0):
    """A red and yellow target, from a camera that points this way."""
    x = round(140 + FOCAL * math.tan(BEARING[0] - pan))
    y = round(100 - FOCAL * math.tan(BEARING[1] - tilt))
    image = np.roll(WALL, (y, x), (0, 1))
    image[max(y, 0) : max(y + 40, 0), max(x, 0) : max(x + 40, 0)] = 210, 30, 30
    image[max(y + 12, 0) : max(y + 22, 0), max(x + 8, 0) : max(x + 30, 0)] = 240, 210, 40
    return image


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    with io.write_video(path, 15) as write:
        for _ in range(15):
            write(view())
    return path


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def process(*arguments):
    command = [sys.executable, "-m", "bayestrack", "follow", "--box", BOX, *map(str, arguments)]
    # Background jobs ignore Ctrl-C, nohup ignores hang-ups, and children would inherit that.
    before = {
        n: signal.signal(n, signal.default_int_handler)
        for n in (signal.SIGINT, signal.SIGHUP, signal.SIGTSTP)
    }
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        for number, handler in before.items():
            signal.signal(number, handler)
        try:
            yield child
        finally:
            child.kill()


def test_the_closed_loop_then_a_silent_gyro_then_a_silent_camera(tmp_path):
    turn = {"since": math.inf, "until": math.inf}

    def yaw():
        return 0.1 * max(min(time.monotonic(), turn["until"]) - turn["since"], 0)

    def centred():
        pan, tilt = unit.position
        return math.hypot(pan + yaw() - BEARING[0], tilt - BEARING[1]) < 0.02

    def log():
        return pd.read_csv("follow.csv")

    with (
        FlirEmulator("pty", baud=9600) as unit,
        XsensEmulator() as gyro,
        RtspEmulator(lambda _: view(unit.position[0] + yaw(), unit.position[1]), 15) as camera,
        process("--camera", camera.url, "--ptu", unit.url, "--gyro", gyro.url) as child,
    ):
        assert wait_until(centred, PATIENCE)
        turn["since"], gyro.rates = time.monotonic(), (0, 0, 0.1)
        assert wait_until(lambda: yaw() > 0.1 and centred(), 20)
        assert log().pan_feedforward.min() < -0.09
        gyro.silent = True
        assert wait_until(lambda: not log().gyro.iloc[-1] and centred() and unit.moving, 20)
        camera.silent = True
        errors = child.communicate(timeout=60)[1]
        assert not unit.moving
    assert child.returncode == 1
    assert "gyro is silent" in errors
    assert "motors are stopped" in errors
    assert "error: " in errors.splitlines()[-1]
    assert unit.faults == gyro.faults == []


@pytest.mark.parametrize(
    ("make_unit", "number"),
    [
        (lambda: ViscaEmulator("udp"), signal.SIGINT),
        (lambda: PelcoEmulator(replies=False), signal.SIGTERM),
        (MavlinkEmulator, signal.SIGHUP),
        (FlirEmulator, signal.SIGTSTP),
    ],
    ids=["visca", "pelco-d", "mavlink", "flir"],
)
def test_a_signal_stops_the_motors_and_keeps_the_outputs(film, make_unit, number):
    log = Path("follow.csv")
    with make_unit() as unit:
        options = ["--gyro", unit.url] if make_unit is MavlinkEmulator else []
        options += ["--camera", f"{film}?loop=true", "--ptu", unit.url, "--video", "run.mp4"]
        with process(*options) as child:
            assert wait_until(lambda: unit.moving and min(unit.position) > 0.02, PATIENCE)
            assert wait_until(lambda: log.exists() and log.read_text().count("\n") > 3)
            child.send_signal(number)
            errors = child.communicate(timeout=60)[1]
        assert wait_until(lambda: not unit.moving)
    assert (child.returncode, unit.faults) == (128 + number, [])
    assert "Traceback" not in errors
    assert abs(len(list(io.read_video("run.mp4"))) - len(pd.read_csv("follow.csv"))) <= 1


def test_a_played_file_ends_the_run_and_no_log_is_replaced(film, cli, tmp_path):
    (tmp_path / "follow.csv").write_text("mine")
    with FlirEmulator("tcp") as unit:
        result = cli(
            *("follow", "--camera", film, "--ptu", unit.url, "--box", BOX, "--method", "color"),
            *("--aim", "2,-1", "--gains", "2,0,0", "--max-speed", 10, "--plot", "run.png"),
        )
        assert not unit.moving
    assert result.code == 0, result.err
    log = pd.read_csv("follow-2.csv")
    assert np.degrees(log.pan_error[0]) == pytest.approx(math.degrees(BEARING[0]) - 2, abs=0.1)
    assert log.pan_rate.max() <= math.radians(10) + 1e-6
    assert (tmp_path / "follow.csv").read_text() == "mine"
    assert (tmp_path / "run.png").stat().st_size > 10_000


def test_without_a_box_the_user_drags_one(film, cli, monkeypatch):
    def drag(image, refresh):
        assert refresh().shape == image.shape
        return 200.0, 70.0, 40.0, 40.0

    monkeypatch.setattr(plot, "select_box", drag)
    with FlirEmulator("tcp") as unit:
        result = cli("follow", "--camera", film, "--ptu", unit.url, "--duration", 0.2)
    assert result.code == 0, result.err
    assert f"--box {BOX}" in result.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "--box"),
        (["--box", "900,0,10,10", "--video", "run.mp4"], "outside"),
        (["--box", BOX, "--aim", "30,0"], "inside the view"),
        (["--box", BOX, "--gains", "1,2"], "KP,KI,KD"),
        (["--box", BOX, "--gains", "a,b,c"], "KP,KI,KD"),
        (["--box", BOX, "--video", "run.txt"], ".mp4"),
        (["--box", BOX, "--plot", "run.txt"], ".png"),
        (["--box", BOX, "-o", "nowhere/log.csv"], "does not exist"),
        (["--box", BOX, "--video", "FILM", "--overwrite"], "also an input"),
    ],
)
def test_a_mistake_moves_nothing_and_leaves_nothing(film, cli, tmp_path, options, words):
    options = [film if option == "FILM" else option for option in options]
    with FlirEmulator("tcp") as unit:
        result = cli("follow", "--camera", film, "--ptu", unit.url, *options)
        assert unit.position == (0, 0)
    assert result.code == 1
    assert words in result.err
    assert not list(tmp_path.iterdir())


def test_the_demo(cli, tmp_path):
    result = cli("demo", "follow", "-o", "demo")
    with_gyro, without = (
        float(line.split()[3]) for line in result.out.splitlines() if line.endswith("(RMS)")
    )
    assert with_gyro < 3 < without
    assert {path.suffix for path in (tmp_path / "demo").iterdir()} == {".csv", ".mp4", ".png"}
