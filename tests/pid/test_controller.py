import math
import pickle

import numpy as np
import pytest
import simple_pid
from hypothesis import given
from hypothesis import strategies as st

from bayestrack.pid import PID, Gains

NAN = math.nan


def test_agrees_with_simple_pid_away_from_the_limits():
    rng = np.random.default_rng(0)
    ours = PID(1.5, 0.7, 0.2, setpoint=1.0, derivative_filter=0)
    peer = simple_pid.PID(1.5, 0.7, 0.2, setpoint=1.0, sample_time=None)
    for value, dt in zip(rng.normal(size=200), rng.uniform(0.01, 0.2, 200), strict=True):
        assert ours.step(value, dt) == pytest.approx(peer(value, dt))


def test_the_derivative_is_a_first_order_filter_of_the_measurement():
    pid = PID(0.0, 0.0, 2.0, derivative_filter=0.1)
    outputs = [pid.step(3.0 * t, 1e-4) for t in np.arange(0, 0.1, 1e-4)]
    assert outputs[-1] == pytest.approx(-6.0 * (1 - math.exp(-1)), rel=2e-3)


def test_by_default_the_derivative_amplifies_a_jump_ten_times_more_than_kp():
    pid = PID(2.0, 0.0, 1.0)
    pid.step(0.0, 0.1)
    assert pid.step(1.0, 1e-12) == pytest.approx(-22.0)


def test_a_new_setpoint_gives_no_kick():
    pid = PID(1.0, 0.0, 100.0)
    pid.step(0.0, 0.01)
    pid.setpoint = 2.0
    assert pid.step(0.0, 0.01) == 2.0


@pytest.mark.parametrize("sign", [1, -1])
def test_the_integral_does_not_grow_while_saturated(sign):
    pid = PID(1.0, 1.0, 0.0, setpoint=10.0 * sign, limits=sorted((0, sign)))
    assert {pid.step(0.0, 0.1) for _ in range(100)} == {sign}
    assert pid.integral == 0.0
    assert pid.step(10.1 * sign, 0.1) == 0.0


@pytest.mark.parametrize("sign", [1, -1])
def test_the_integral_grows_up_to_the_limit_and_counts_the_feedforward(sign):
    pid = PID(0.0, 1.0, setpoint=sign, limits=(-1, 1))
    for _ in range(10):
        pid.step(0.0, 0.3, feedforward=0.25 * sign)
    assert (pid.output, pid.integral) == (sign, 0.75 * sign)
    pid.step(2.0 * sign, 0.25, feedforward=5.0 * sign)  # saturated, but it may unwind
    assert pid.integral == 0.5 * sign


def test_a_step_of_no_time_harms_nothing():
    pid, twin = PID(1.0, 1.0, 1.0), PID(1.0, 1.0, 1.0)
    assert pid.step(1.0, 0.0) == -1.0
    assert pid.step(1.0, 0.1) == twin.step(1.0, 0.1)
    assert pid.step(2.0, 0.0) == pytest.approx(twin.output - 1.0)
    assert pid.step(1.5, 0.1) == twin.step(1.5, 0.1)


@pytest.mark.parametrize("missing", [NAN, math.inf])
def test_a_missing_measurement_holds_the_feedback(missing):
    pid = PID(1.0, 0.0, 1.0, derivative_filter=0)
    assert pid.step(missing, 0.1, feedforward=0.5) == 0.5
    pid.step(0.0, 0.1)
    before = pid.step(0.1, 0.1)
    assert pid.step(missing, 0.1) == before
    assert pid.step(missing, 0.1, feedforward=2.0) == before + 2.0
    assert pid.step(0.4, 0.1) == pytest.approx(-0.4 - 1.0)  # the ramp's slope, over the gap


def test_a_missing_feedforward_counts_as_zero():
    assert PID(2.0).step(1.0, 0.1, feedforward=NAN) == -2.0


@pytest.mark.parametrize("steps_in_manual", [0, 5])
def test_no_jump_from_manual_to_automatic(steps_in_manual):
    pid = PID(3.0, 1.0, 0.5, setpoint=5.0, limits=(-20, 20))
    pid.set_manual(0.7)
    assert not pid.automatic
    assert [pid.step(1.0, 0.01) for _ in range(steps_in_manual)] == [0.7] * steps_in_manual
    pid.set_automatic()
    assert pid.step(NAN, 0.01) == pid.step(1.0, 0.0) == pid.step(1.0, 0.01) == 0.7
    assert pid.step(1.0, 0.01) == pytest.approx(0.7 + 4.0 * 0.01)


def test_no_jump_from_automatic_to_manual():
    pid = PID(3.0, 1.0)
    before = pid.step(1.0, 0.1)
    pid.set_manual()
    pid.kp = 5.0
    assert pid.step(9.0, 0.1) == before


@pytest.mark.parametrize("name", ["kp", "ki", "kd"])
def test_no_jump_when_a_gain_changes(name):
    pid = PID(2.0, 1.0, 0.5, derivative_filter=0.05)
    for t in np.arange(0, 1, 0.001):
        before = pid.step(t, 0.001)
    setattr(pid, name, 7.0)
    assert getattr(pid, name) == getattr(pid.gains, name) == 7.0
    assert pid.step(1.0, 0.001) == pytest.approx(before, abs=0.02)


def test_a_change_of_gain_while_saturated_winds_nothing_up():
    pid = PID(10.0, 1.0, setpoint=10.0, limits=(0, 1))
    pid.step(0.0, 0.1)
    pid.gains = Gains(1.0, 1.0)
    assert (pid.output, pid.integral) == (1.0, 0.0)


def test_narrower_limits_leave_no_windup():
    pid = PID(0.0, 1.0, setpoint=10.0)
    pid.step(0.0, 5.0)
    pid.limits = (None, 100)
    assert pid.integral == 50.0
    pid.limits = (0, 1)
    assert pid.step(10.5, 1.0) == 0.5


def test_reset_and_pickle():
    pid = PID(1.0, 2.0, 0.3, limits=(-9, 9))
    first = [pid.step(value, 0.1) for value in (1.0, 2.0)]
    assert pickle.loads(pickle.dumps(pid)).step(3.0, 0.1) == pid.step(3.0, 0.1)
    pid.reset()
    assert [pid.step(value, 0.1) for value in (1.0, 2.0)] == first
    assert repr(pid) == "PID(1.0, 2.0, 0.3, setpoint=0.0, limits=(-9.0, 9.0))"


def test_float32_input_does_not_stall_the_integral():
    pid = PID(0.0, 1.0)
    pid.step(np.float32(-1e4), np.float32(1.0))
    assert pid.step(np.float32(-1e-4), np.float32(1.0)) > 1e4


numbers = st.floats(-1e6, 1e6) | st.sampled_from([NAN, math.inf, -math.inf])


@given(st.lists(st.tuples(numbers, st.floats(0, 10), numbers), max_size=30))
def test_the_output_is_always_within_the_limits(steps):
    pid = PID(2.0, 3.0, 0.5, limits=(0.5, 2.0))
    assert all(0.5 <= pid.step(*step) <= 2.0 for step in steps)
    assert math.isfinite(pid.integral)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: PID(NAN), "kp must be finite"),
        (lambda: PID(1, "2"), "ki must be a number"),
        (lambda: PID(1, setpoint=NAN), "setpoint"),
        (lambda: PID(1, limits=(1, 0)), "low below high"),
        (lambda: PID(1, limits=(NAN, 0)), "low below high"),
        (lambda: PID(1, limits=5), "pair"),
        (lambda: PID(1, derivative_filter=-1), "derivative_filter"),
        (lambda: PID(1).step(0.0, -0.1), "dt"),
        (lambda: PID(1).step(0.0, NAN), "dt"),
        (lambda: PID(1).set_manual(NAN), "output"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def test_gains_can_change_with_the_integral_left_alone():
    pid = PID(1.0, 1.0)
    pid.step(1.0, 0.5)
    pid.set_gains((3.0, 1.0, 0.0), bumpless=False)
    assert pid.step(1.0, 0.0) == -3.5


def test_a_step_says_what_to_give_in_place_of_none():
    pid = PID(1.0, 1.0)
    with pytest.raises(TypeError, match="a missing measurement is NaN"):
        pid.step(None, 0.1)
    assert pid.step(1.0, 1.0) == -2.0
