"""Simulated rooms and fitted estimators, made once for all the tests."""

from functools import cache

import numpy as np

from bayestrack.occupancy import OccupancyEstimator
from bayestrack.simulation import simulate_room

DAY = 1440


@cache
def room():
    """Eleven days to learn from, and three weekdays to estimate."""
    log = simulate_room(17, rng=1)
    return log.iloc[3 * DAY : 14 * DAY], log.iloc[14 * DAY :]


@cache
def fitted(causal=True):
    past = room()[0]
    return OccupancyEstimator(causal, n_trees=48, random_state=0).fit(past, past["count"])


def quick(causal=True, **options):
    return OccupancyEstimator(causal, n_trees=16, random_state=0, **options)


def rmse(estimates, counts):
    return float(np.sqrt(np.mean((np.asarray(estimates) - np.asarray(counts)) ** 2)))
