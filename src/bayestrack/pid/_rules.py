"""Ziegler and Nichols's rules for the gains."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, isfinite

# kp, the integral time and the derivative time, in units of the gain and time that were measured.
_Rules = dict[str, tuple[float, float, float]]
_FROM_OSCILLATION: _Rules = {
    "p": (0.5, inf, 0.0),
    "pi": (0.45, 1 / 1.2, 0.0),
    "pd": (0.8, inf, 1 / 8),
    "pid": (0.6, 1 / 2, 1 / 8),
    "some-overshoot": (1 / 3, 1 / 2, 1 / 3),
    "no-overshoot": (0.2, 1 / 2, 1 / 3),
}
_FROM_STEP: _Rules = {"p": (1.0, inf, 0.0), "pi": (0.9, 1 / 0.3, 0.0), "pid": (1.2, 2.0, 0.5)}


@dataclass(frozen=True)
class Gains:
    """Proportional, integral and derivative gain. They unpack, as in `PID(*gains)`."""

    kp: float
    ki: float = 0.0
    kd: float = 0.0

    def __iter__(self) -> Iterator[float]:
        return iter((self.kp, self.ki, self.kd))


def ziegler_nichols(ultimate_gain: float, ultimate_period: float, rule: str = "pid") -> Gains:
    """Gains from the steady oscillation of a loop at the edge of stability.

    Parameters
    ----------
    ultimate_gain, ultimate_period
        The proportional gain at which the loop oscillates, and the period in seconds.
        `relay_experiment` measures both.
    rule
        "p", "pi", "pd" or "pid", or the gentler "some-overshoot" or "no-overshoot".

    Examples
    --------
    >>> ziegler_nichols(10.0, 2.0)
    Gains(kp=6.0, ki=6.0, kd=1.5)
    """
    _check("ultimate_gain", ultimate_gain, "ultimate_period", ultimate_period)
    return _apply(_FROM_OSCILLATION, rule, ultimate_gain, ultimate_period)


def ziegler_nichols_step(slope: float, delay: float, rule: str = "pid") -> Gains:
    """Gains from the response of the open loop to a step.

    Parameters
    ----------
    slope
        The steepest rate of the response, for a step of 1. For a first-order plant it is the
        static gain over the time constant.
    delay
        Seconds from the step to where the steepest tangent leaves the starting level.
    rule
        "p", "pi" or "pid".

    Examples
    --------
    >>> ziegler_nichols_step(0.5, 2.0)
    Gains(kp=1.2, ki=0.3, kd=1.2)
    """
    _check("slope", slope, "delay", delay)
    return _apply(_FROM_STEP, rule, 1 / (slope * delay), delay)


def _check(gain_name: str, gain: float, time_name: str, time: float) -> None:
    if not isfinite(gain) or gain == 0:
        raise ValueError(f"{gain_name} must be finite and not 0, got {gain}")
    if not 0 < time < inf:
        raise ValueError(f"{time_name} must be a positive number of seconds, got {time}")


def _apply(rules: _Rules, rule: str, gain: float, time: float) -> Gains:
    name = rule.lower().replace("_", "-").replace(" ", "-")
    if name not in rules:
        raise ValueError(f"there is no rule {rule!r}: choose one of {', '.join(rules)}")
    share, integral_time, derivative_time = rules[name]
    kp = share * gain
    return Gains(kp, kp / (integral_time * time), kp * derivative_time * time)
