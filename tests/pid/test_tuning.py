import math
from collections import deque

import numpy as np
import pytest
from scipy.optimize import brentq

from bayestrack.pid import PID, relay_experiment, ziegler_nichols, ziegler_nichols_step


def lags(count, dt, *, gain=1.0, delay=0.0, noise=0.0):
    """`count` first-order lags of 1 s in a row, after a delay."""
    states, rng = [0.0] * count, np.random.default_rng(0)
    waiting = deque([0.0] * round(delay / dt))

    def plant(command):
        waiting.append(gain * command)
        value = waiting.popleft()
        for index in range(count):
            value = states[index] = states[index] + (value - states[index]) * -math.expm1(-dt)
        return value + noise * rng.normal()

    return plant


@pytest.mark.parametrize(
    ("rule", "kp", "ki", "kd"),
    [("P", 0.5, 0, 0), ("PI", 0.45, 0.54, 0), ("PD", 0.8, 0, 0.1), ("PID", 0.6, 1.2, 0.075)],
)
def test_the_rules_give_the_published_parallel_gains(rule, kp, ki, kd):
    assert tuple(ziegler_nichols(7, 3, rule)) == pytest.approx((kp * 7, ki * 7 / 3, kd * 7 * 3))


def test_the_step_rule():
    assert tuple(ziegler_nichols_step(0.25, 2, "pi")) == pytest.approx((1.8, 0.27, 0))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_relay_finds_the_closed_form_of_three_lags(sign):
    result = relay_experiment(lags(3, 0.002, gain=sign), 0.002, sign, cycles=2)
    assert result.ultimate_gain == pytest.approx(8 * sign, rel=0.04)
    assert result.ultimate_period == pytest.approx(2 * math.pi / math.sqrt(3), rel=0.02)


def test_the_relay_with_delay_noise_and_an_operating_point():
    frequency = brentq(lambda w: w + math.atan(w) - math.pi, 0, 4)
    plant = lags(1, 0.01, delay=1.0, noise=0.005)
    result = relay_experiment(plant, 0.01, setpoint=3.0, bias=3.0, hysteresis=0.02)
    assert result.ultimate_gain == pytest.approx(math.hypot(1, frequency), rel=0.05)
    assert result.ultimate_period == pytest.approx(2 * math.pi / frequency, rel=0.05)
    assert set(result.to_frame().command) == {2.0, 4.0}


def test_the_tuned_loop_settles():
    plant = lags(3, 0.02)
    gaps = iter([math.nan, 0, 0, math.nan])
    result = relay_experiment(lambda command: plant(command) + next(gaps, 0), 0.02)
    pid, value = PID(*result.gains(), setpoint=1.0), 0.0
    for _ in range(2000):
        value = plant(pid.step(value, 0.02))
    assert value == pytest.approx(1.0, abs=1e-3)


def test_a_failed_experiment_says_why_and_leaves_the_plant_at_rest():
    commands = []
    with pytest.raises(ValueError, match="sign and size"):
        relay_experiment(lambda command: commands.append(command) or -1.0, 0.1, max_steps=50)
    assert commands == [1.0] * 50 + [0.0]
    growing = iter([(-1.1) ** step for step in range(200)])
    with pytest.raises(ValueError, match="did not settle"):
        relay_experiment(lambda _: next(growing), 0.1, max_steps=100)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ziegler_nichols(0, 1),
        lambda: ziegler_nichols(1, -1),
        lambda: ziegler_nichols(1, 1, "fast"),
        lambda: ziegler_nichols_step(1, 0),
        lambda: relay_experiment(abs, 0),
        lambda: relay_experiment(abs, 1, 0),
        lambda: relay_experiment(abs, 1, hysteresis=-1),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(ValueError, match=r"must|choose"):
        call()
