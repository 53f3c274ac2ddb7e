"""Checking a stated airflow against how fast the CO2 falls."""

import numpy as np

from bayestrack._types import Floats
from bayestrack.occupancy._air import Air
from bayestrack.occupancy._mass_balance import Physics

_WINDOW_MINUTES = 20.0
_CLEAR_EXCESS = 120.0  # ppm
_FEWEST_HOURS = 12


def delivered_share(minutes: Floats, air: Air, physics: Physics) -> float:
    """The share of its rated flow that a damper seems to deliver: 1 unless clearly less.

    Once people have left, the excess decays at the ventilation rate. If even the fastest decays
    are far slower than rated, the fans were running below their rating.
    """
    rate = physics.a + physics.b * air.damper
    flushed = np.cumsum(np.append(rate[0], rate[:-1]) * air.dt)
    end = np.searchsorted(minutes, minutes + _WINDOW_MINUTES).clip(max=len(minutes) - 1)
    span, rated = minutes[end] - minutes, flushed[end] - flushed
    usable = (air.excess > _CLEAR_EXCESS) & (air.age == 0) & (air.age[end] == 0)
    usable &= (span >= _WINDOW_MINUTES) & (span < 2 * _WINDOW_MINUTES)
    usable &= rated > 0.15 * (physics.a + physics.b) * span
    if air.dt[usable].clip(max=_WINDOW_MINUTES).sum() < 60 * _FEWEST_HOURS:
        return 1.0
    seen = np.log(air.excess[usable] / air.excess[end][usable].clip(1.0))
    fastest = np.quantile(seen / rated[usable], 0.98)
    # People who leave slowly look the same, so go only part of the way.
    return float(np.interp(fastest, [0.3, 0.55, 0.8], [0.5, 0.62, 1.0]))
