"""Running summaries of signals that arrive at any times, and in any number of pieces."""

import math
from collections.abc import Callable

import numpy as np

from bayestrack._compile import kernel
from bayestrack._types import Floats


class Memory:
    """The past of some signals. Every piece must ask for the same summaries in the same order.

    Each summary keeps its own state, so one sample at a time gives what a whole log gives.
    """

    def __init__(self) -> None:
        self.last_minute = np.nan
        self.dt = np.empty(0)
        self._states: list[Floats] = []
        self._asked = 0

    def advance(self, minutes: Floats) -> None:
        """Begin the next piece."""
        self.dt = np.diff(minutes, prepend=self.last_minute)
        if np.isnan(self.last_minute):
            self.dt[0] = 5.0
        self.last_minute = minutes[-1]
        self._asked = 0

    def held(self, x: Floats, start: float = np.nan) -> Floats:
        """The latest value that is not missing."""
        return self._run(_held, x, start, 0.0)

    def age(self, x: Floats) -> Floats:
        """Minutes since the latest value that is not missing."""
        return self._run(_age, x, np.inf, 0.0)

    def mean(self, x: Floats, minutes: float) -> Floats:
        """The exponential mean with this time constant."""
        return self._run(_mean, x, np.nan, minutes)

    def peak(self, x: Floats, minutes: float) -> Floats:
        """The highest value, fading with this time constant."""
        return self._run(_peak, x, np.nan, minutes)

    def trough(self, x: Floats, rate: float) -> Floats:
        """The lowest value, rising by `rate` a minute."""
        return self._run(_trough, x, np.nan, rate)

    def floor(self, x: Floats, start: float) -> Floats:
        """The lowest value of about the last day, which begins at `start`."""
        return self._run(_floor, x, start, 0.0)

    def _run(
        self,
        summary: Callable[[Floats, Floats, Floats, float], Floats],
        x: Floats,
        start: float,
        setting: float,
    ) -> Floats:
        if self._asked == len(self._states):
            self._states.append(np.array([np.nan, 0.0]))
        state = self._states[self._asked]
        self._asked += 1
        if math.isnan(state[0]):
            state[0] = start
        return summary(np.require(x, requirements=["C", "W"]), self.dt, state, float(setting))


@kernel
def _held(x: Floats, dt: Floats, state: Floats, _: float) -> Floats:
    out = np.empty(len(x))
    for t in range(len(x)):
        if not math.isnan(x[t]):
            state[0] = x[t]
        out[t] = state[0]
    return out


@kernel
def _age(x: Floats, dt: Floats, state: Floats, _: float) -> Floats:
    out = np.empty(len(x))
    for t in range(len(x)):
        out[t] = state[0] = state[0] + dt[t] if math.isnan(x[t]) else 0.0
    return out


@kernel
def _mean(x: Floats, dt: Floats, state: Floats, minutes: float) -> Floats:
    out = np.empty(len(x))
    for t in range(len(x)):
        behind = 0.0 if math.isnan(state[0]) else state[0] - x[t]
        out[t] = state[0] = x[t] + behind * math.exp(-dt[t] / minutes)
    return out


@kernel
def _peak(x: Floats, dt: Floats, state: Floats, minutes: float) -> Floats:
    out = np.empty(len(x))
    for t in range(len(x)):
        faded = state[0] * math.exp(-dt[t] / minutes)
        out[t] = state[0] = faded if faded > x[t] else x[t]
    return out


@kernel
def _trough(x: Floats, dt: Floats, state: Floats, rate: float) -> Floats:
    out = np.empty(len(x))
    for t in range(len(x)):
        risen = state[0] + rate * dt[t]
        out[t] = state[0] = risen if risen < x[t] else x[t]
    return out


@kernel
def _floor(x: Floats, dt: Floats, state: Floats, _: float) -> Floats:
    # The lowest value is let go slowly at first, so that a busy day stands above it, and then
    # quickly, so that a recalibration fades: 30 ppm after one day, 144 after two.
    out = np.empty(len(x))
    for t in range(len(x)):
        if math.isnan(x[t]):
            out[t] = np.nan
            continue
        state[1] += dt[t]
        days = state[1] / 1440.0
        out[t] = state[0] + 24.0 * days + 6.0 * days**4
        if x[t] < out[t]:
            out[t] = state[0] = x[t]
            state[1] = 0.0
    return out
