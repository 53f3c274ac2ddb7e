"""The room's air: CO2 above the sensor's drifting baseline, and the damper, with gaps bridged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayestrack._types import Floats
from bayestrack.occupancy._calendar import Profile
from bayestrack.occupancy._memory import Memory
from bayestrack.occupancy._readings import Readings

_SMOOTHING_MINUTES = 20.0


@dataclass(frozen=True)
class Air:
    """One entry for each row. `co2` and `excess` are NaN only before the first reading."""

    dt: Floats  # minutes since the row before
    co2: Floats
    excess: Floats
    damper: Floats
    age: Floats  # minutes to the nearest usable CO2 reading


@dataclass(frozen=True)
class Baseline:
    """What a room's sensor reads in fresh air. It is followed anew in every log."""

    usual: float
    excess: Profile | None = None

    @classmethod
    def of(cls, readings: Readings) -> Self:
        usual = float(np.nanquantile(readings.co2, 0.05))
        air = cls(usual).air(readings, Memory(), causal=False)
        return cls(usual, Profile.of(readings.clock, air.excess))

    def air(self, readings: Readings, past: Memory, *, causal: bool) -> Air:
        past.advance(readings.minutes)
        co2, age = past.held(readings.co2), past.age(readings.co2)
        damper = past.held(readings.damper, start=0.0)
        known = np.isfinite(readings.co2)
        if not causal and known.any():
            co2 = np.interp(readings.minutes, readings.minutes[known], readings.co2[known])
        floor = self._floor(past, co2, readings.clock)
        if not causal:
            future = looking_back(readings.minutes)
            age = np.minimum(age, future.age(readings.co2[::-1])[::-1])
            floor = np.minimum(floor, self._floor(future, co2[::-1], readings.clock[::-1])[::-1])
        return Air(past.dt, co2, co2 - floor, damper, age)

    def _floor(self, memory: Memory, co2: Floats, clock: Floats) -> Floats:
        # A log that begins high has people in it by day, but a shifted sensor by night.
        first = np.argmax(np.isfinite(co2), keepdims=True)
        start = co2[first].clip(max=self.usual)
        if self.excess is not None:
            most = self.excess.mean(clock[first]) + 2 * self.excess.deviation(clock[first])
            start = np.maximum(start, co2[first] - most)
        return memory.floor(memory.mean(co2, _SMOOTHING_MINUTES), float(start[0]))


def looking_back(minutes: Floats) -> Memory:
    """A memory for signals in reverse order, whose past is their future."""
    memory = Memory()
    memory.advance(-minutes[::-1])
    return memory
