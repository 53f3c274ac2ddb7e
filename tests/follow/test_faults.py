"""The motors stop on every way out, and the log so far is kept."""

import math
import signal
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from bayestrack.devices import AxisLimits, CameraFrame, DeviceError, GyroSample
from bayestrack.follow import Follower
from bayestrack.simulation import PanTiltRig
from bayestrack.tracking import ColorTracker, Estimate
from tests.devices.emulators.base import wait_until
from tests.follow import scenarios
from tests.follow.scenarios import true_tracker


@pytest.fixture
def rig():
    return scenarios.yawing(60, size=(80, 60))


def follower_of(rig, **settings):
    return Follower(rig.camera, rig.ptu, rig.gyro, **({"tracker": true_tracker(rig)} | settings))


def at_frame(number, action):
    return lambda step: action() if step.frame == number else None


def raiser(error):
    def fail(*_):
        raise error

    return fail


def test_the_end(rig):
    log = follower_of(rig).run(rig.box, duration=1.25)
    assert abs(log["pan_rate"][-1]) > 0.5
    assert rig.ptu.command == (0, 0)


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (raiser(ZeroDivisionError), ZeroDivisionError),
        (lambda: signal.default_int_handler(signal.SIGINT, None), KeyboardInterrupt),
        (lambda: signal.raise_signal(signal.SIGTERM), SystemExit),
        (lambda: signal.raise_signal(signal.SIGTSTP), SystemExit),
    ],
)
def test_exceptions_and_signals(rig, action, error):
    follower, handler = follower_of(rig), signal.getsignal(signal.SIGTERM)
    with pytest.raises(error):
        follower.run(rig.box, on_frame=at_frame(4, action))
    assert rig.ptu.command == (0, 0)
    assert len(follower.log) == 5
    assert signal.getsignal(signal.SIGTERM) is handler


def test_a_silent_camera_stops_the_motors_soon_and_ends_the_run_later(rig, caplog):
    times, send = [], rig.ptu.set_velocity
    rig.ptu.set_velocity = lambda *rates: times.append(rig.clock.now()) or send(*rates)
    follower = follower_of(rig)
    with pytest.raises(TimeoutError, match="camera sent no frame for 5 s"):
        follower.run(rig.box, on_frame=at_frame(15, lambda: setattr(rig.camera, "silent", True)))
    assert times[-1] == pytest.approx(1.5, abs=0.02)
    assert (rig.ptu.command, len(follower.log)) == ((0, 0), 16)
    assert "motors are stopped" in caplog.text


def test_after_a_hiccup_the_run_goes_on(rig, caplog):
    commands = []

    def hiccup():
        rig.clock.sleep(1.0)
        commands.append(rig.ptu.command)

    log = follower_of(rig).run(rig.box, duration=5, on_frame=at_frame(15, hiccup))
    assert commands == [(0, 0)]
    assert abs(log["pan_error"][-1]) < 0.02
    assert "tracked again" in caplog.text


def test_a_silent_gyro_falls_back_to_vision_and_says_so(caplog):
    rig = PanTiltRig(attitude=lambda t: (0, 0, 0.2 * t), size=(80, 60), rng=0)
    run = scenarios.fly(
        rig,
        8,
        tracker=true_tracker(rig),
        each=lambda step: setattr(rig.gyro, "silent", 1 < step.time < 5),
    )
    silent = (run.time > 1.7) & (run.time < 5)
    assert not run.log["gyro"][silent].any()
    assert not run.log["pan_feedforward"][silent].any()
    assert run.log["gyro"][-1]
    assert run.off.max() < 5
    assert caplog.messages == [
        "The gyro is silent: following by vision alone.",
        "The gyro is back.",
    ]


@pytest.mark.parametrize(
    "read", [raiser(DeviceError("unplugged")), lambda _: GyroSample(np.full(3, math.nan), 0.0)]
)
def test_a_broken_gyro_falls_back_too(read, caplog):
    rig = PanTiltRig((10, 2, 0), size=(80, 60), rng=0)
    rig.gyro.read = read
    assert abs(follower_of(rig).run(rig.box, duration=4)["pan_error"][-1]) < 0.01
    assert "vision alone" in caplog.text


def test_a_box_of_nan_counts_as_lost(rig):
    tracker = SimpleNamespace(update=lambda *_: Estimate((math.nan, 0, 5, 5), 1.0, True))
    log = follower_of(rig, tracker=lambda *_, rng: tracker).run(rig.box, duration=1)
    assert np.isfinite(log["pan_rate"]).all()


def test_one_lost_reply_is_survived(rig, caplog):
    send = rig.ptu.set_velocity

    def fail_once(*_):
        rig.ptu.set_velocity = send
        raise TimeoutError("no reply")

    breaking = at_frame(5, lambda: setattr(rig.ptu, "set_velocity", fail_once))
    assert abs(follower_of(rig).run(rig.box, duration=4, on_frame=breaking)["pan_error"][-1]) < 0.02
    assert "no reply" in caplog.text


@pytest.mark.parametrize(
    ("name", "broken", "error"),
    [
        ("set_velocity", raiser(DeviceError("refused")), DeviceError),
        ("set_velocity", raiser(RuntimeError()), RuntimeError),
        ("position", lambda: (math.nan, 0.0), DeviceError),
    ],
)
def test_a_broken_unit_ends_the_run(rig, name, broken, error):
    follower = follower_of(rig)
    with pytest.raises(error):
        follower.run(rig.box, on_frame=at_frame(5, lambda: setattr(rig.ptu, name, broken)))
    assert rig.ptu.command == (0, 0)
    assert 5 < len(follower.log) < 15


def test_a_unit_that_stops_answering_is_halted_before_its_time_out_and_stays_so(rig):
    commands = []

    def wait_in_vain():
        rig.clock.sleep(0.7)
        commands.append(rig.ptu.command)
        raise TimeoutError("no reply")

    with pytest.raises(TimeoutError, match="no reply"):
        follower_of(rig).run(
            rig.box, on_frame=at_frame(2, lambda: setattr(rig.ptu, "position", wait_in_vain))
        )
    assert commands == [(0, 0)] * 3


def test_a_stop_that_fails_is_reported(rig):
    rig.ptu.stop = raiser(TimeoutError("no reply"))
    with pytest.raises(DeviceError, match="cut its power"):
        follower_of(rig).run(rig.box, duration=0.2)


class Bench:
    """A camera and a unit in real time, with the target always to the right."""

    limits, stabilized, measures_position = (AxisLimits(),) * 2, (False, False), True
    box = (50, 20, 20, 20)

    def __init__(self):
        self.command, self.frames, self.ended = (0, 0), 0, False

    def read(self, timeout):
        if self.ended:
            raise EOFError
        time.sleep(0.01)
        return CameraFrame(np.zeros((60, 80, 3), np.uint8), time.monotonic())

    def set_velocity(self, pan, tilt):
        self.command = pan, tilt

    move_to = set_velocity

    def position(self):
        return 0.0, 0.0

    def stop(self):
        self.command = 0, 0

    def follower(self, once_moving, **settings):
        def update(*_):
            if self.command[0] > 0:
                once_moving()
            return Estimate(self.box, 1.0, True)

        tracker = SimpleNamespace(update=update)
        return Follower(self, self, tracker=lambda *_, rng: tracker, **settings)


def test_a_tracker_that_hangs_in_real_time():
    bench, release, stopped = Bench(), threading.Event(), threading.Event()

    def hang():
        if wait_until(lambda: bench.command == (0, 0)):
            stopped.set()
        release.wait()

    follower = bench.follower(hang, timeout=1.5)
    try:
        with pytest.raises(TimeoutError, match="tracker hung"):
            follower.run(bench.box)
        assert stopped.wait(10)
    finally:
        release.set()
    assert len(follower.log) >= 1


def test_a_tracker_that_raises_in_real_time():
    bench = Bench()
    with pytest.raises(ZeroDivisionError):
        bench.follower(raiser(ZeroDivisionError)).run(bench.box)
    assert bench.command == (0, 0)


def test_a_video_that_ends_in_another_thread():
    bench = Bench()
    follower = bench.follower(lambda: setattr(bench, "ended", True))
    thread = threading.Thread(target=follower.run, args=[bench.box])
    thread.start()
    thread.join(30)
    assert (bench.command, thread.is_alive()) == ((0, 0), False)
    assert len(follower.log) > 1
    with pytest.raises(ValueError, match="has ended"):
        follower.run(bench.box)


def test_a_subclass_is_warmed_up_before_a_frame_is_read(rig):
    updates = []

    class Own(ColorTracker):
        def update(self, *arguments):
            updates.append(rig.clock.now())
            return super().update(*arguments)

    follower_of(rig, tracker=Own)
    assert len(updates) > 10
    assert set(updates) == {0}


def test_the_log_can_be_read_during_a_run_or_left_out(rig):
    follower, lengths = follower_of(rig), []
    log = follower.run(rig.box, duration=10, on_frame=lambda _: lengths.append(len(follower.log)))
    assert lengths == (log["frame"] + 1).tolist() == list(range(1, len(log) + 1))
    assert len(follower_of(rig, keep_log=False).run(rig.truth.box, duration=0.2)) == 0
