"""Four unbiased ways to draw particles in proportion to their weights."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import fast_kernel, kernel
from bayestrack._series import as_count
from bayestrack._types import Floats, Ints, Seed
from bayestrack.particle_filter._weights import per_particle, summable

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
    n = len(weights) if n is None else as_count(n, "n", 0)
    weights, total = summable(weights)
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
        copies, rest = np.empty(len(weights), np.int64), np.empty(len(weights))
        n_sure, rest_total = _split(weights, n / total, copies, rest)
        extra = draw(rest, rest_total, "multinomial", n - n_sure, rng) if n > n_sure else copies[:0]
        _repeat(copies, extra, indices)
    return indices[:n]


@kernel
def _last_positive(weights: Floats) -> int:
    last = len(weights) - 1
    while weights[last] == 0:
        last -= 1
    return last


@kernel
def _one_per_stratum(weights: Floats, scale: float, offsets: Floats, indices: Ints) -> None:
    """Point k lies at k + offsets[k]; a single offset serves every point.

    Each particle marks the first point that is past it, and a point's index is then the number of
    marks up to it. Unlike a search, this has no branch that depends on the weights.
    """
    n = len(indices) - 1
    cumulative = 0.0
    for i in range(_last_positive(weights)):
        cumulative += weights[i]
        edge = cumulative * scale
        whole = int(edge)
        first = whole + int(offsets[np.uint64(min(whole, len(offsets) - 1))] < edge - whole)
        indices[np.uint64(min(first, n))] += 1
    _accumulate(indices)


@kernel
def _accumulate(marks: Ints) -> None:
    count = 0
    for k in range(len(marks)):
        count += marks[k]
        marks[k] = count


@kernel
def _independent(weights: Floats, total: float, points: Floats, indices: Ints) -> None:
    """Running sums of exponential spacings are sorted uniform draws, with no sort.

    Particles mark points as in `_one_per_stratum`. A table tells nearly where each edge falls.
    """
    n = len(indices) - 1
    span = 0.0
    for k in range(n + 1):
        span += points[k]
        points[k] = span
    points[n] = math.inf
    scale = n / span
    before = np.zeros(n + 2, np.int64)  # how many points lie below each whole number
    for k in range(n):
        points[k] *= scale
        before[np.uint64(points[k]) + np.uint64(1)] += 1
    _accumulate(before)
    cumulative, scale = 0.0, n / total
    for i in range(_last_positive(weights)):
        cumulative += weights[i]
        edge = cumulative * scale
        first = before[np.uint64(edge)]
        for _ in range(3):
            first += points[np.uint64(first)] < edge
        while points[np.uint64(first)] < edge:
            first += 1
        indices[np.uint64(first)] += 1
    _accumulate(indices)


@fast_kernel
def _split(weights: Floats, scale: float, copies: Ints, rest: Floats) -> tuple[int, float]:
    """Each particle's sure copies and its chance of one more. Returns the sum of each."""
    n_sure, rest_total = 0, 0.0
    for i in range(len(weights)):
        expected = weights[i] * scale
        sure = int(expected * (1 + 1e-13))  # rounding must not turn a sure copy into a chance
        chance = max(expected - sure, 0.0)
        copies[i], rest[i] = sure, chance
        n_sure += sure
        rest_total += chance
    return n_sure, rest_total


@kernel
def _repeat(copies: Ints, extra: Ints, indices: Ints) -> None:
    for i in extra:
        copies[i] += 1
    first = 0
    for i in range(len(copies)):
        first += copies[i]
        indices[np.uint64(first)] += 1
    _accumulate(indices)
