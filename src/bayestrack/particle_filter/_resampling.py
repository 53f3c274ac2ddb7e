"""Four unbiased ways to draw particles in proportion to their weights."""

import math
import operator

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import fast_kernel, kernel
from bayestrack._types import Floats, Ints, Seed
from bayestrack.particle_filter._weights import check_weights, per_particle

METHODS = ("systematic", "stratified", "residual", "multinomial")


def resample(
    weights: ArrayLike, method: str = "systematic", *, n: int | None = None, rng: Seed = None
) -> Ints:
    """Indices of the particles that survive, in ascending order.

    Particle i is drawn ``n * weights[i] / sum(weights)`` times on average, and never if its
    weight is zero. Time is linear in the number of particles.

    Parameters
    ----------
    weights : array_like, shape (m,)
        Not negative. They need not sum to one.
    method : {"systematic", "stratified", "residual", "multinomial"}
    n : int, optional
        How many to draw. By default, as many as there are weights.
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> resample([0.5, 0.0, 0.25, 0.25], "residual", rng=0)
    array([0, 0, 2, 3])
    """
    check_method(method)
    weights = per_particle(weights, "weights")
    n = len(weights) if n is None else operator.index(n)
    if n < 0:
        raise ValueError(f"n is {n}; expected zero or more")
    total = _total(weights)
    if not 1e-290 < total < math.inf:
        check_weights(weights)
        return resample(weights / weights.max(), method, n=n, rng=rng)
    return draw(weights, total, method, n, np.random.default_rng(rng))


def check_method(method: str) -> None:
    if method not in METHODS:
        raise ValueError(f"the resampling method is {method!r}; expected one of {METHODS}")


def draw(weights: Floats, total: float, method: str, n: int, rng: np.random.Generator) -> Ints:
    """`resample`, for arguments that are already checked."""
    indices = np.zeros(n + 1, np.int64)  # the last slot takes particles that come too late
    if method == "systematic":
        _one_per_stratum(weights, n / total, rng.random(1), indices)
    elif method == "stratified":
        _one_per_stratum(weights, n / total, rng.random(n + 1), indices)
    elif method == "multinomial":
        _independent(weights, total, rng.standard_exponential(n + 1), indices)
    else:
        expected = weights * (n / total)
        # Rounding must not turn one sure copy into 0.999... of a chance.
        copies = (expected * (1 + 1e-13)).astype(np.int64)
        if left := n - int(copies.sum()):
            rest = np.maximum(expected - copies, 0.0)
            extra = draw(rest, rest.sum(), "multinomial", left, rng)
            copies += np.bincount(extra, minlength=len(weights))
        return np.repeat(np.arange(len(weights)), copies)
    return indices[:n]


@fast_kernel
def _total(weights: Floats) -> float:
    """The sum, or NaN if a weight is negative."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] if weights[i] >= 0 else math.nan
    return total


@kernel
def _last_positive(weights: Floats) -> int:
    last = len(weights) - 1
    while weights[last] == 0:
        last -= 1
    return last


@kernel
def _one_per_stratum(weights: Floats, scale: float, offsets: Floats, indices: Ints) -> None:
    """Point k lies at k + offsets[k]; a single offset serves every point.

    Each particle marks the first point that is not before it, and the marks are then carried
    forward. Unlike a search, this has no branch that depends on the weights.
    """
    n = len(indices) - 1
    cumulative = 0.0
    for i in range(_last_positive(weights)):
        cumulative += weights[i]
        edge = cumulative * scale
        whole = int(edge)
        first = whole + int(offsets[np.uint64(min(whole, len(offsets) - 1))] < edge - whole)
        indices[np.uint64(min(first, n))] = i + 1
    owner = 0
    for k in range(n):
        owner = max(owner, indices[k])
        indices[k] = owner


@kernel
def _independent(weights: Floats, total: float, spacings: Floats, indices: Ints) -> None:
    """Running sums of exponential spacings are sorted uniform draws, with no sort."""
    span = 0.0
    for spacing in spacings:
        span += spacing
    scale = total / span
    last = _last_positive(weights)
    i, edge, point = 0, weights[0], 0.0
    for k in range(len(indices) - 1):
        point += spacings[k]
        while i < last and edge <= point * scale:
            i += 1
            edge += weights[i]
        indices[k] = i
