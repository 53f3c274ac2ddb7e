"""What is usual at each time of day, on weekdays and at weekends."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bayestrack._types import Floats, Ints
from bayestrack.occupancy._readings import MINUTES_A_DAY

_SLOT_MINUTES = 10
_SLOTS = MINUTES_A_DAY // _SLOT_MINUTES
_BLUR_MINUTES = 40


def weekday(clock: Floats) -> Ints:
    """Monday is 0."""
    return ((clock // MINUTES_A_DAY + 3) % 7).astype(np.int64)


def _slot(clock: Floats) -> Ints:
    within_day = (clock % MINUTES_A_DAY // _SLOT_MINUTES).astype(np.int64)
    return np.asarray(within_day + _SLOTS * (weekday(clock) >= 5))


@dataclass(frozen=True)
class Profile:
    """The mean and the standard deviation of a signal, by the clock."""

    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, clock: Floats, values: Floats) -> Self:
        known = np.isfinite(values)
        slots = _slot(clock[known])
        sums = np.array([np.bincount(slots, values[known] ** k, 2 * _SLOTS) for k in range(3)])
        sums = gaussian_filter1d(
            sums.reshape(3, 2, _SLOTS), _BLUR_MINUTES / _SLOT_MINUTES, mode="wrap"
        )
        # A kind of day that was hardly seen borrows from the other; an hour, from all hours.
        sums += 0.02 * sums.sum(axis=1, keepdims=True) + 1e-4 * sums.mean((1, 2), keepdims=True)
        means, squares = (sums[1:] / sums[0]).reshape(2, -1)
        return cls(means, np.sqrt((squares - means**2).clip(0.0)))

    def mean(self, clock: Floats) -> Floats:
        return self.means[_slot(clock)]

    def deviation(self, clock: Floats) -> Floats:
        return self.deviations[_slot(clock)]
