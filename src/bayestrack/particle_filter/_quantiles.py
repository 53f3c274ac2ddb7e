"""Quantiles of weighted particles, without sorting most of them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import kernel
from bayestrack._series import as_floats
from bayestrack._types import Floats, Ints
from bayestrack.particle_filter._model import States
from bayestrack.particle_filter._weights import per_particle, summable

_ROUNDING = 2.0**-52  # the most that one term adds to the relative error of a sum
_MOST_BINS = 2048
_MOST_LEVELS = 128  # for more, a whole sort is quicker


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
    return quantiles_of(values, summable(weights)[0], read_levels(q, "q"))


def read_levels(q: ArrayLike, name: str) -> Floats:
    levels = as_floats(q, name)
    if levels.ndim > 1 or not all(0 <= level <= 1 for level in levels.ravel().tolist()):
        raise ValueError(f"{name} is {q!r}; expected numbers from 0 to 1")
    return levels


def quantiles_of(particles: States, weights: Floats, levels: Floats) -> Floats:
    # numpy.quantile takes weights too, but costs more than a whole step of the filter.
    columns = np.ascontiguousarray(particles.reshape(len(weights), -1).T, np.float64)
    flat, slack = levels.ravel(), len(weights) * _ROUNDING
    found = np.empty((len(columns), len(flat)))
    for i in range(len(columns)):
        values, shares = _shortlist(columns[i], weights, flat, slack)
        _pick(values, shares, values.argsort(), flat, slack, found[i])
    return found.T.reshape(levels.shape + particles.shape[1:])


@kernel
def _shortlist(
    values: Floats, weights: Floats, levels: Floats, slack: float
) -> tuple[Floats, Floats]:
    """Fewer particles with the same quantiles, found from a histogram.

    Bins where a level may fall are kept. One member stands for each run of the other bins.
    """
    n = len(values)
    low, high, check = math.inf, -math.inf, 0.0
    for i in range(n):
        low, high, check = min(low, values[i]), max(high, values[i]), check + 0.0 * values[i]
    n_bins = min(n // 4 + 1, _MOST_BINS)
    scale = (n_bins - 0.5) / (high - low)
    if not (check == 0 and 0 < scale < math.inf and len(levels) <= _MOST_LEVELS):
        return values.copy(), weights.copy()
    masses, members = np.zeros(n_bins), np.zeros(n_bins)
    for i in range(n):
        place = np.uint64(np.int64((values[i] - low) * scale))
        masses[place] += weights[i]
        members[place] = values[i]
    total = 0.0
    for own in range(n_bins):
        total += masses[own]

    kept, shares = np.empty(n + 1), np.empty(n + 1)
    count, below, run = 0, 0.0, False
    for own in range(n_bins):
        above, near = below + masses[own], False
        for level in levels:
            near |= below - 4 * slack * total <= level * total <= above + 4 * slack * total
        if masses[own] > 0 and not near:
            if not run:
                kept[count], shares[count] = members[own], 0.0
                count += 1
            shares[count - 1] += masses[own]
            masses[own] = 0.0
        run = not near and (run or above > below)
        below = above
    for i in range(n):
        if masses[np.uint64(np.int64((values[i] - low) * scale))] > 0:
            kept[count], shares[count] = values[i], weights[i]
            count += 1
    return kept[:count], shares[:count]


@kernel
def _pick(
    values: Floats, shares: Floats, order: Ints, levels: Floats, slack: float, found: Floats
) -> None:
    """A share that only rounding keeps short of a level, as with equal weights, reaches it."""
    cumulative, total = np.empty(len(order)), 0.0
    for i in range(len(order)):
        total += shares[order[i]]
        cumulative[i] = total
    for k, level in enumerate(levels):
        wanted = total * level * (1 - slack) if level < 1 else total
        # Level 0 skips weights of zero.
        found[k] = values[order[np.searchsorted(cumulative, max(wanted, 5e-324))]]
