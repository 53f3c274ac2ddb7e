"""What the learners see: slopes, levels, peaks and troughs of the signals, and the calendar."""

from collections.abc import Iterator

import numpy as np

from bayestrack._types import Floats, Floats32
from bayestrack.occupancy._air import Air, looking_back
from bayestrack.occupancy._calendar import weekday
from bayestrack.occupancy._memory import Memory
from bayestrack.occupancy._readings import MINUTES_A_DAY, Readings


def sensor_features(
    readings: Readings, air: Air, past: Memory, usual_inputs: Floats, *, causal: bool
) -> Floats32:
    """(rows, features), from the past and, unless `causal`, from the future too."""
    inputs = [past.held(x, start) for x, start in zip(readings.inputs.T, usual_inputs, strict=True)]
    signals = [air.co2, air.excess, air.damper, *inputs]
    columns = [*signals[1:], air.excess * air.damper]
    columns += (x.astype(np.float32) for x in _summaries(past, *signals))
    if not causal:
        future = _summaries(looking_back(readings.minutes), *(x[::-1] for x in signals))
        columns += (x[::-1].astype(np.float32) for x in future)
    return np.nan_to_num(np.array(columns, dtype=np.float32).T, copy=False)


def calendar_features(clock: Floats) -> Floats32:
    """The time of day and of the week, and of the hour, to which lessons and meetings keep."""
    day, angle = weekday(clock), clock % 60 * (2 * np.pi / 60)
    waves = [wave(k * angle) for k in (1, 2) for wave in (np.sin, np.cos)]
    return np.array([clock % MINUTES_A_DAY, day, day >= 5, *waves], dtype=np.float32).T


def _summaries(
    memory: Memory, co2: Floats, excess: Floats, damper: Floats, *inputs: Floats
) -> Iterator[Floats]:
    # The two terms of the mass balance, at several time scales: what builds up, what is vented.
    means = {minutes: memory.mean(co2, minutes) for minutes in (3, 8, 20, 50, 150)}
    slope = co2 - means[8]
    yield from (co2 - means[3], slope, (means[3] - means[20]) * damper)
    yield from (means[3] - means[minutes] for minutes in (20, 50, 150))
    yield from (excess + means[minutes] - co2 for minutes in (8, 50))
    for minutes in (8, 20, 150):
        yield memory.mean(excess * damper, minutes)
        yield memory.mean(damper, minutes)
    yield damper - memory.mean(damper, 30)
    yield memory.peak(damper, 300) - damper
    # Only people make CO2 rise, but a window also makes it fall.
    for minutes in (10, 40):
        yield memory.mean(np.maximum(slope, 0.0), minutes)
        yield memory.mean(np.maximum(-slope, 0.0), minutes)
    level = memory.mean(excess, 5)
    for minutes in (120, 600):
        peak = memory.peak(level, minutes)
        yield from (peak, level / (np.abs(peak) + 30.0))
    smooth = memory.mean(co2, 5)
    yield from (co2 - memory.trough(smooth, rate) for rate in (0.003, 0.2, 1.0, 3.0))
    yield -memory.trough(-smooth, 1.0) - co2
    for x in inputs:
        recent = memory.mean(x, 10)
        yield from (recent, recent - memory.mean(x, 40), recent - memory.mean(x, 600))
