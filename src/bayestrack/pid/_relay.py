"""Åström and Hägglund's relay experiment."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import copysign, inf, isfinite, pi
from typing import TYPE_CHECKING

import numpy as np

from bayestrack._types import Floats
from bayestrack.pid._rules import Gains, ziegler_nichols

if TYPE_CHECKING:
    import pandas as pd

_STEADY = 0.03  # how much period and swing may change from one set of cycles to the next


@dataclass(frozen=True, eq=False)
class RelayResult:
    """The ultimate gain and period, and the record from which they were found."""

    ultimate_gain: float
    ultimate_period: float
    time: Floats = field(repr=False)
    command: Floats = field(repr=False)
    measurement: Floats = field(repr=False)

    def gains(self, rule: str = "pid") -> Gains:
        """The gains that a rule of `ziegler_nichols` gives."""
        return ziegler_nichols(self.ultimate_gain, self.ultimate_period, rule)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step: its end time, its command and the measurement at its end."""
        import pandas as pd

        return pd.DataFrame(
            {"time": self.time, "command": self.command, "measurement": self.measurement}
        )


def relay_experiment(
    plant: Callable[[float], float],
    dt: float,
    amplitude: float = 1.0,
    *,
    setpoint: float = 0.0,
    bias: float = 0.0,
    hysteresis: float = 0.0,
    cycles: int = 4,
    max_steps: int = 100_000,
) -> RelayResult:
    r"""Find the ultimate gain and period by switching the command at each crossing.

    The relay makes the loop oscillate near the frequency at which the plant lags by half a turn.
    The gain is the ratio of the first harmonics, :math:`K_u = |U_1| / |Y_1|`, which unlike the
    usual :math:`4d / \pi a` does not assume that the measurement is a sine.

    Parameters
    ----------
    plant
        Applies a command for `dt` seconds and returns the measurement, or NaN if there is none.
        However the experiment ends, the last call has the command `bias`.
    dt
        The seconds that one call stands for.
    amplitude
        The command is `bias` plus or minus this. Make it negative if a higher command lowers
        the measurement.
    setpoint
        The level about which the measurement oscillates.
    bias
        The command that roughly holds the plant at the setpoint.
    hysteresis
        How far past the setpoint the relay switches. Set it just above the noise; it lengthens
        the period, so keep it small beside the oscillation.
    cycles
        The experiment ends when two sets of this many cycles agree.
    max_steps
        The most calls before it gives up with a `ValueError`.

    Examples
    --------
    An integrator with a delay of :math:`L` = 0.5 s has :math:`K_u = \pi / 2L` and a period of
    :math:`4L`.

    >>> commands = [0.0] * 500
    >>> def plant(command):
    ...     commands.append(command)
    ...     return 0.001 * sum(commands[:-500])
    >>> result = relay_experiment(plant, dt=0.001, cycles=1)
    >>> round(result.ultimate_gain, 1), round(result.ultimate_period, 1)
    (3.1, 2.0)
    """
    if not 0 < dt < inf:
        raise ValueError(f"dt must be a positive number of seconds, got {dt}")
    if not isfinite(amplitude + setpoint + bias) or amplitude == 0:
        raise ValueError("amplitude, setpoint and bias must be finite, and amplitude not 0")
    if not (0 <= hysteresis < inf and cycles >= 1):
        raise ValueError("hysteresis must be 0 or more, and cycles at least 1")
    commands: list[float] = []
    measurements: list[float] = []
    starts: list[int] = []  # the steps at which the relay went high
    high = True
    try:
        for step in range(max_steps):
            commands.append(bias + amplitude if high else bias - amplitude)
            value = float(plant(commands[-1]))
            if not isfinite(value):
                value = measurements[-1] if measurements else setpoint
            measurements.append(value)
            if high and value > setpoint + hysteresis:
                high = False
            elif not high and value < setpoint - hysteresis:
                high = True
                starts.append(step + 1)
                if len(starts) <= 2 * cycles:
                    continue
                first, middle, last = starts[-2 * cycles - 1 :: cycles]
                before = _ratio(commands[first:middle], measurements[first:middle], cycles)
                gain = _ratio(commands[middle:last], measurements[middle:last], cycles)
                same_period = abs(last - 2 * middle + first) <= _STEADY * (last - middle) + 1
                if same_period and abs(gain - before) <= _STEADY * gain:
                    return RelayResult(
                        copysign(gain, amplitude),
                        (last - middle) * dt / cycles,
                        dt * np.arange(1.0, last + 1),
                        np.array(commands, dtype=float),
                        np.array(measurements),
                    )
    finally:
        plant(bias)
    if len(starts) > 2 * cycles:
        raise ValueError(
            f"the oscillation did not settle in {max_steps} steps: if the measurement is noisy, "
            "set hysteresis above the noise and raise amplitude"
        )
    raise ValueError(
        f"the measurement crossed the setpoint in only {len(starts)} cycles of {max_steps} steps: "
        "check the sign and size of amplitude, and bias, or raise max_steps"
    )


def _ratio(commands: list[float], measurements: list[float], cycles: int) -> float:
    """Size of the command's first harmonic over the measurement's, in whole cycles."""
    wave = np.exp(2j * pi * cycles / len(commands) * np.arange(len(commands)))
    return float(abs(wave @ np.array(commands)) / abs(wave @ np.array(measurements)))
