"""The two filters with which Chiţu et al. clean a CO₂ signal."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import kernel
from bayestrack._series import as_floats
from bayestrack._types import Floats
from bayestrack.kalman._engine import pack_state, run


def scalar_filter(values: ArrayLike, *, q: float = 1.0, r: float = 50.0, p0: float = 0.1) -> Floats:
    """A causal Kalman filter for one slowly changing signal: the paper's Algorithm 1.

    It includes eq. 9, p ← (1 - k) p, which the printed algorithm omits. The gain settles at
    0.132 for the defaults, which are the paper's.

    Parameters
    ----------
    values : array_like, shape (T,)
        A gap (NaN) keeps the last estimate. Before the first reading the result is NaN.
    q, r : float
        The variances of the signal's step and of the sensor.
    p0 : float
        The variance of the start, whose mean is the first reading.

    Examples
    --------
    >>> scalar_filter([400, 400, 500]).round(1)
    array([400., 400., 404.])
    """
    signal = _read_signal(values, q=q, r=r, p0=p0)
    seen = ~np.isnan(signal)
    if seen.any():
        first = seen.argmax()
        start = pack_state(signal[first : first + 1], np.full((1, 1), float(p0)), "p0")
        move = np.ones(1), np.array([math.sqrt(q)]), np.zeros(1)
        look = np.ones(1), np.array([math.sqrt(r)]), None
        short = len(signal) < 200_000  # a few milliseconds; not worth compiling for
        y = signal[None, first:, None]
        signal[first:] = run(start, move, look, y, any_size=short, with_covs=False)[1].mean.ravel()
    return signal


def penalized_smooth(values: ArrayLike, penalty: float) -> Floats:
    r"""The signal that minimises the paper's eq. 1, in linear time.

    .. math:: \|c - s\|^2 + \lambda \|D s\|^2
        \quad\Rightarrow\quad s = (I + \lambda D^\top D)^{-1} c

    D is the first difference, so the system is tridiagonal. For its uncertainty, `smooth` a
    `random_walk` whose sensor has λ times the variance of its step: the mean is the same.

    Parameters
    ----------
    values : array_like, shape (T,)
        Gaps (NaN) drop out of the first term, and so are filled along a straight line.
    penalty : float
        λ, zero or more.

    Examples
    --------
    >>> penalized_smooth([400, 400, 480], 1.0).round(9)
    array([410., 420., 450.])
    """
    signal = _read_signal(values, penalty=penalty)
    if len(signal):
        # Zero stands for the limit, which this penalty reaches far below rounding.
        _solve_penalized(signal, max(float(penalty), 1e-100), np.empty(len(signal)))
    return signal


@kernel
def _solve_penalized(signal: Floats, penalty: float, pulls: Floats) -> None:
    """Tridiagonal elimination in place. It carries each pivot less λ, so no digits cancel.

    A banded solver forms 1 + 2λ, and loses as many digits as λ has.
    """
    weight = total = 0.0
    t, last = 0, len(signal) - 1
    while t <= last:
        before, seen = weight, not math.isnan(signal[t])
        if seen:
            weight, total = weight + 1.0, total + signal[t]
        share = 1.0 / (weight + (penalty if t < last else 0.0))
        pull = penalty * share
        signal[t], pulls[t] = total * share, pull
        weight, total, t = weight * pull, total * pull, t + 1
        # Once the pivot repeats, the division can wait until the next gap.
        while seen and weight == before and t < last and not math.isnan(signal[t]):
            total += signal[t]
            signal[t], pulls[t] = total * share, pull
            total, t = total * pull, t + 1
    value = 0.0
    for t in range(last, -1, -1):
        value = signal[t] = signal[t] + pulls[t] * value


def _read_signal(values: ArrayLike, **variances: float) -> Floats:
    for name, variance in variances.items():
        if not 0 <= variance < math.inf:
            raise ValueError(f"{name} is {variance}; expected a finite number, zero or more")
    signal = as_floats(values, "values")
    if signal.ndim != 1:
        raise ValueError(f"values has shape {signal.shape}; expected (T,)")
    if np.isinf(signal).any():
        raise ValueError("values holds an infinite value; expected finite numbers, or NaN for gaps")
    return signal
