"""The CO2 mass balance as a linear Gaussian model. Time is in minutes and CO2 in ppm.

The state is the room's excess CO2, that at the sensor, the number of people, and the error of
the baseline.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayestrack import kalman
from bayestrack._compile import kernel
from bayestrack._types import Floats
from bayestrack.occupancy._air import Air

_ROOM, _SENSOR, _PEOPLE, _BASELINE = range(4)
_OBSERVATION = np.array([[0.0, 1.0, 0.0, 1.0]])
_BASELINE_MINUTES = 1000.0
_READING_MINUTES = 5.0  # readings that come faster than this share their errors


class Physics(NamedTuple):
    """dC/dt = g n - (a + b damper)(C - C_out), and how far each part of it is trusted."""

    g: float
    a: float
    b: float
    sensor_lag: float = 8.0
    stay: float = 200.0  # how long the count remembers its value
    air_noise: float = 10.0  # ppm² a minute
    draught: float = 0.02  # doors and windows: noise in proportion to the excess
    drift: float = 0.3  # ppm² a minute
    sensor_noise: float = 50.0  # ppm²
    plumes: float = 0.03  # breath near the sensor: noise in proportion to the excess


@dataclass
class Belief:
    """Where the filter stands after the pieces so far. It begins an interval before the first."""

    mean: Floats = field(default_factory=lambda: np.zeros(4))
    cov: Floats | None = None
    damper: float = 0.0


def count_people(
    physics: Physics, air: Air, spread: float, belief: Belief, *, causal: bool
) -> tuple[Floats, Floats]:
    """The mean and the variance of the count at each row. `belief` moves on to the last row.

    `spread` is the standard deviation of the count when nothing is known of it.
    """
    excess = np.where(air.age == 0, air.excess, np.nan)
    level = np.fmax(air.excess, 0.0)
    damper = np.append(belief.damper, air.damper[:-1])
    transition, noise = _discretise(np.array(physics), air.dt, damper, level, spread)
    variance = physics.sensor_noise + (physics.plumes * level) ** 2
    variance *= _READING_MINUTES / air.dt.clip(1e-3, _READING_MINUTES)
    if belief.cov is None:
        belief.mean[[_ROOM, _SENSOR]] = level[0]
        belief.cov = np.diag([1e3, 1e3, spread**2, 3e2])
    model = kalman.LinearGaussian(
        transition=transition,
        transition_cov=noise,
        observation=_OBSERVATION,
        observation_cov=np.append(1.0, variance)[:, None, None],
        initial_mean=belief.mean,
        initial_cov=belief.cov,
    )
    states = (kalman.filter if causal else kalman.smooth)(model, np.append(np.nan, excess))
    belief.mean, belief.cov = states.mean[-1].copy(), states.cov[-1].copy()
    belief.damper = air.damper[-1]
    return states.mean[1:, _PEOPLE], states.cov[1:, _PEOPLE, _PEOPLE]


@kernel
def _discretise(
    physics: Floats, dt: Floats, damper: Floats, level: Floats, spread: float
) -> tuple[Floats, Floats]:
    """The step into each row. The count changes as an interval begins, and holds through it."""
    g, a, b, lag, stay, air_noise, draught, drift = physics[:8]
    transition, noise = np.zeros((len(dt), 4, 4)), np.zeros((len(dt), 4, 4))
    by_person, by_air = np.zeros(4), np.zeros(4)
    by_person[_PEOPLE] = by_air[_ROOM] = 1.0
    for t in range(len(dt)):
        step, rate = max(dt[t], 1e-6), a + b * damper[t]
        kept, remembered = math.exp(-rate * step), math.exp(-step / stay)
        stale, settled = math.exp(-step / lag), math.exp(-step / _BASELINE_MINUTES)
        follows = 1.0 - lag / step * (1.0 - stale)  # the sensor's share of a ramp in the room
        by_person[_ROOM] = g * (1.0 - kept) / rate
        by_person[_SENSOR] = follows * by_person[_ROOM]
        by_air[_SENSOR] = follows
        transition[t, _ROOM, _ROOM] = kept
        transition[t, _SENSOR, _ROOM] = 1.0 - stale - follows * (1.0 - kept)
        transition[t, _SENSOR, _SENSOR] = stale
        transition[t, _BASELINE, _BASELINE] = settled
        people = spread**2 * (1.0 - remembered**2)
        stirred = (air_noise + (draught * level[t]) ** 2) * (1.0 - kept**2) / (2.0 * rate)
        for i in range(3):
            transition[t, i, _PEOPLE] = remembered * by_person[i]
            for j in range(3):
                noise[t, i, j] = people * (by_person[i] * by_person[j]) + stirred * (
                    by_air[i] * by_air[j]
                )
        noise[t, _BASELINE, _BASELINE] = drift * _BASELINE_MINUTES / 2.0 * (1.0 - settled**2)
    return transition, noise
