"""Moments and quantiles of weighted particles."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import fast_kernel
from bayestrack._series import as_floats
from bayestrack._types import Floats
from bayestrack.particle_filter._model import States
from bayestrack.particle_filter._weights import check_weights, per_particle


def weighted_quantile(particles: ArrayLike, weights: ArrayLike, q: ArrayLike) -> Floats:
    """For each component, the smallest value with at least a share `q` of the weight up to it.

    The result has the shape of `q`, then that of one particle.

    Examples
    --------
    >>> weighted_quantile([3.0, 1.0, 2.0], [0.2, 0.7, 0.1], [0.5, 0.9])
    array([1., 3.])
    """
    values, weights = as_floats(particles, "particles"), per_particle(weights, "weights")
    if values.shape[:1] != weights.shape:
        raise ValueError(f"particles has shape {values.shape}; expected ({len(weights)}, ...)")
    check_weights(weights)
    return quantiles_of(values, weights, read_levels(q, "q"))


def read_levels(q: ArrayLike, name: str) -> Floats:
    levels = as_floats(q, name)
    if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"{name} is {q!r}; expected numbers from 0 to 1")
    return levels


def quantiles_of(particles: States, weights: Floats, levels: Floats) -> Floats:
    # numpy.quantile takes weights too, but costs more than a whole step of the filter.
    columns = particles.reshape(len(weights), -1).T
    found = np.empty((*levels.shape, len(columns)))
    for i, column in enumerate(columns):
        order = column.argsort()
        cumulative = weights[order].cumsum()
        wanted = np.maximum(levels * cumulative[-1], 5e-324)  # level 0 skips weights of zero
        found[..., i] = column[order[cumulative.searchsorted(wanted)]]
    return found.reshape(levels.shape + particles.shape[1:])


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
