"""The unscented transform, written as a regression of a function on its argument."""

import math

import numpy as np

from bayestrack._compile import kernel
from bayestrack._types import Floats
from bayestrack.kalman._engine import unpack_state

_NEGLIGIBLE = 1e-13  # a source this small beside its lane does not move a sigma point


def sigma_points(mean: Floats, rows: Floats, reach: float) -> Floats:
    """The mean, then the mean plus each of the flat `rows` times `reach`, then minus each."""
    points = np.empty((2 * len(mean) + 1, len(mean)))
    _place(mean, rows, reach, points)
    return points


def regress(
    values: Floats, state: Floats, noise: Floats, reach: float, central: float
) -> tuple[Floats, Floats, Floats]:
    """The flat slope and noise factor, and the mean, from `values` at the sigma points.

    What the slope leaves unexplained adds to the noise. That is written as a sum of squares,
    although the transform's own central weight may be negative.
    """
    n, size = len(values) // 2, values.shape[1]
    slope, factor, mean = np.empty((size, n)), noise.reshape(size, size).copy(), np.empty(size)
    if _regress(values, state, reach, central, slope, factor, mean):
        return slope.ravel(), factor.ravel(), mean
    # A singular belief: least squares, in each lane's own scale, finds a slope that fits it.
    centre, sources = unpack_state(state, n)
    effects = (values[1 : n + 1] - values[n + 1 :]) / (2 * reach)
    spread = abs(sources).max(axis=1)
    scale = np.where(spread > _NEGLIGIBLE * abs(centre), spread, np.inf)
    slope = np.linalg.lstsq(sources.T / scale, effects, rcond=1e-12)[0].T / scale
    for unexplained in effects - (slope @ sources).T:
        _add_source(factor, unexplained.copy())
    return slope.ravel(), factor.ravel(), mean


@kernel
def _place(mean: Floats, rows: Floats, reach: float, points: Floats) -> None:
    n = len(mean)
    for k in range(n):
        points[0, k] = mean[k]
        for j in range(n):
            points[1 + j, k] = mean[k] + reach * rows[j * n + k]
            points[1 + n + j, k] = mean[k] - reach * rows[j * n + k]


@kernel
def _add_source(factor: Floats, source: Floats) -> None:
    """Rotate a source into a lower triangular factor, which so gains its square."""
    for i in range(len(source)):
        if source[i] != 0:
            length = math.hypot(factor[i, i], source[i])
            cos, sin = factor[i, i] / length, source[i] / length
            for k in range(i, len(source)):
                old = factor[k, i]
                factor[k, i], source[k] = cos * old + sin * source[k], cos * source[k] - sin * old


@kernel
def _regress(
    values: Floats, state: Floats, reach: float, central: float,
    slope: Floats, factor: Floats, mean: Floats,
) -> bool:  # fmt: skip
    """Returns False, with the slope still to be found, if the belief is singular."""
    size, n = slope.shape
    shift, source = np.zeros(size), np.zeros(size)
    for i in range(size):
        for j in range(2 * n):
            shift[i] += (values[1 + j, i] - values[0, i]) / (2 * reach * reach)
        mean[i] = values[0, i] + shift[i]
        source[i] = central * shift[i]
    _add_source(factor, source)
    for j in range(n):
        for i in range(size):
            bend = (values[1 + j, i] - values[0, i]) + (values[1 + n + j, i] - values[0, i])
            source[i] = bend / (2 * reach) - shift[i] * reach / n
        _add_source(factor, source)
    for j in range(n - 1, -1, -1):
        pivot, scale = state[n + j * n + j], abs(state[j])
        for k in range(j):
            scale += abs(state[n + k * n + j])
        if abs(pivot) <= _NEGLIGIBLE * scale:
            return False
        for i in range(size):
            effect = (values[1 + j, i] - values[1 + n + j, i]) / (2 * reach)
            for k in range(j + 1, n):
                effect -= slope[i, k] * state[n + j * n + k]
            slope[i, j] = effect / pivot
    return True
