"""Moments of weighted particles."""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats
from bayestrack.particle_filter._model import States


def moments_of(particles: States, weights: Floats, out: Floats, t: int) -> None:
    """Write each component's mean, then each standard deviation, into the flat array `out`."""
    if math.isnan(_moments(np.asarray(particles, np.float64).ravel(), weights, out)):
        raise ValueError(
            f"a particle holds NaN or an infinite value at step {t}; "
            "expected finite states from the model"
        )


@fast_kernel
def _moments(values: Floats, weights: Floats, out: Floats) -> float:
    n, size = len(weights), len(out) // 2
    check = 0.0
    for k in range(size):
        mean = variance = 0.0
        # A particle of weight zero may hold anything. One component needs no stride: it is faster.
        if size == 1:
            for i in range(n):
                mean += weights[i] * values[i] if weights[i] > 0 else 0.0
            for i in range(n):
                variance += weights[i] * (values[i] - mean) ** 2 if weights[i] > 0 else 0.0
        else:
            column = values[k::size]
            for i in range(n):
                mean += weights[i] * column[i] if weights[i] > 0 else 0.0
            for i in range(n):
                variance += weights[i] * (column[i] - mean) ** 2 if weights[i] > 0 else 0.0
        out[k], out[size + k] = mean, math.sqrt(variance)
        check += variance
    return check
