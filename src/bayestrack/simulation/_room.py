"""A teaching room with known head counts."""

import math

import numpy as np
import pandas as pd

from bayestrack._types import Floats, Seed

__all__ = ["simulate_room"]

_OUTDOOR_PPM = 420.0
_LEAKS_AN_HOUR = 0.2
_DAMPER_STEPS = ((480.0, 0.2), (600.0, 0.45), (750.0, 0.7), (900.0, 1.0))  # ppm, opening


def simulate_room(
    days: int = 14,
    *,
    volume: float = 400.0,
    airflow: float = 2400.0,
    seats: int = 40,
    damper: bool = True,
    drift: float = 3.0,
    start: str | pd.Timestamp = "2025-03-03",
    rng: Seed = None,
) -> pd.DataFrame:
    """A log with a row a minute: ``co2``, ``damper`` (percent), ``temperature`` and ``count``.

    Lessons of random size fall on weekdays. The people of each breathe out 18 litres of CO2 an
    hour, give or take a tenth. The sensor lags, is noisy and drifts.

    Parameters
    ----------
    days : int
    volume, airflow : float
        In m³, and in m³/h with the damper fully open.
    seats : int
    damper : bool
        Whether a damper opens in steps as the CO2 rises. Without one the airflow is constant.
    drift : float
        Of the sensor's baseline, in ppm a day.
    start : str or Timestamp
        The first day.
    rng : int or Generator

    Examples
    --------
    >>> simulate_room(2, rng=0).shape
    (2880, 4)
    """
    if not 1 <= days <= 3660 or min(volume, airflow, seats) <= 0:
        raise ValueError("days must be from 1 to 3,660, and volume, airflow and seats positive")
    random = np.random.default_rng(rng)
    times = pd.date_range(pd.Timestamp(start).normalize(), periods=days * 1440, freq="min")
    lessons = [_day(seats, day.day_of_week < 5, random) for day in times[720::1440]]
    count, litres = np.hstack(lessons)
    co2, opening = _ventilate(litres * 1000 / volume / 60, airflow / volume / 60, damper)
    noise = random.normal(size=(2, len(times)))
    warmth = pd.Series(count / seats).ewm(halflife=30).mean().to_numpy()
    log = {
        "co2": (co2 + drift * np.arange(len(times)) / 1440 + 0.012 * co2 * noise[0]).round(),
        "damper": (100 * opening).round(),
        "temperature": (20.5 + 3 * warmth + 0.05 * noise[1]).round(2),
        "count": count,
    }
    return pd.DataFrame(log, times.rename("time")).drop(columns=[] if damper else "damper")


def _day(seats: int, is_weekday: bool, random: np.random.Generator) -> Floats:
    """(2, minutes): the people, and the litres of CO2 an hour that they breathe out."""
    day = np.zeros((2, 1440))
    for hour in (8, 10, 13, 15):
        if is_weekday and random.random() < 0.7:
            size = random.integers(1 + seats // 8, seats + 1)
            begins = 60 * hour + random.choice([0, 15, 30])
            ends = begins + random.choice([45, 90, 105])
            come, go = random.normal([[begins], [ends]], 4, (2, size))
            minutes = np.arange(1440)[:, None]
            present = ((come <= minutes) & (minutes < go)).sum(axis=1)
            day += [present, present * random.normal(18.0, 1.8)]
    return day


def _ventilate(sources: Floats, full_rate: float, has_damper: bool) -> tuple[Floats, Floats]:
    """The CO2 at the sensor and the damper's opening, from the ppm that each minute adds."""
    room = sensor = _OUTDOOR_PPM
    opening, leaks = float(not has_damper), min(_LEAKS_AN_HOUR / 60, full_rate)
    rows = []
    for minute, source in enumerate(sources.tolist()):
        if has_damper and minute % 10 == 0:
            opening = max((step for ppm, step in _DAMPER_STEPS if sensor > ppm), default=0.0)
        rows.append((sensor, opening))
        rate = leaks + (full_rate - leaks) * opening
        steady = _OUTDOOR_PPM + source / rate
        room = steady + (room - steady) * math.exp(-rate)
        sensor += 0.25 * (room - sensor)
    co2, openings = np.array(rows).T
    return co2, openings
