"""One measurement update, for many means at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_floats
from bayestrack._types import Floats
from bayestrack.kalman._engine import run, unpack_state
from bayestrack.kalman._forward import state_size
from bayestrack.kalman._matrices import as_shaped, matrix_size, square_root


@dataclass(frozen=True, eq=False)
class Update:
    """A Gaussian after one observation.

    Attributes
    ----------
    mean : ndarray, shape (n,) or (N, n)
    cov : ndarray, shape (n, n)
    factor : ndarray, shape (n, n)
        Lower triangular, with ``factor @ factor.T == cov`` even if that is singular:
        ``mean + rng.standard_normal(mean.shape) @ factor.T`` draws from the result.
    log_likelihood : float or ndarray of shape (N,)
    """

    mean: Floats
    cov: Floats
    factor: Floats
    log_likelihood: float | Floats


def update(
    mean: ArrayLike,
    cov: ArrayLike,
    y: ArrayLike,
    *,
    observation: ArrayLike,
    observation_cov: ArrayLike,
) -> Update:
    """Condition N(mean, cov) on ``y = observation @ x + noise``.

    Many means may share one covariance, and so one gain, as the particles of an optimal
    proposal do.

    Parameters
    ----------
    mean : array_like, shape (n,) or (N, n)
    cov : array_like, shape (n, n)
    y : array_like, shape (m,), or (N, m) with as many means
        NaN is missing. Every row must miss the same components.
    observation : array_like, shape (m, n)
    observation_cov : array_like, shape (m, m)

    Examples
    --------
    >>> eye = np.eye(2)
    >>> update([0, 0], eye, [1, np.nan], observation=eye, observation_cov=eye).mean.round(9)
    array([0.5, 0. ])
    """
    n, m = matrix_size(cov, "cov", -1), matrix_size(observation, "observation", -2)
    means = np.atleast_1d(as_floats(mean, "mean"))
    many = means.ndim == 2 and len(means) > 0
    return square_root_update(
        as_shaped(means, "mean", (len(means), n) if many else (n,)),
        square_root(as_shaped(cov, "cov", (n, n)), "cov"),
        np.atleast_1d(as_floats(y, "y")),
        observation=as_shaped(observation, "observation", (m, n)),
        observation_factor=square_root(
            as_shaped(observation_cov, "observation_cov", (m, m)), "observation_cov"
        ),
    )


def square_root_update(
    mean: ArrayLike,
    factor: ArrayLike,
    y: ArrayLike,
    *,
    observation: ArrayLike,
    observation_factor: ArrayLike,
) -> Update:
    """`update` for an inner loop that holds square roots of its covariances, and so skips them.

    Parameters
    ----------
    factor : array_like, shape (n, n)
        Any matrix with ``factor @ factor.T == cov``, such as `Update.factor`.
    observation_factor : array_like, shape (m, m)
        The Cholesky factor of `observation_cov`. Only its lower triangle is read.
    mean, y, observation
        As in `update`, but a number does not stand for an array.

    Examples
    --------
    >>> square_root_update([0], [[2]], [5], observation=[[1]], observation_factor=[[1]]).mean
    array([4.])
    """
    means, factor, y = as_floats(mean, "mean"), as_floats(factor, "factor"), as_floats(y, "y")
    matrix = as_floats(observation, "observation")
    sensor = as_floats(observation_factor, "observation_factor")
    m, n = matrix.shape if matrix.ndim == 2 else (-1, -1)
    fits = (means.shape[-1:], factor.shape, sensor.shape) == ((n,), (n, n), (m, m))
    if not (fits and means.ndim <= 2 and means.size and m):
        raise ValueError(
            f"mean, factor, observation and observation_factor have shapes {means.shape}, "
            f"{factor.shape}, {matrix.shape} and {sensor.shape}; expected (n,) or (N, n), (n, n), "
            "(m, n) and (m, m)"
        )
    if y.shape != (m,):
        if y.shape != (*means.shape[:-1], m):
            raise ValueError(f"y has shape {y.shape}; expected ({m},), or a row for each mean")
        if (np.isnan(y) != np.isnan(y[:1])).any():
            raise ValueError("the rows of y miss different components; expected one pattern of NaN")
    rows = np.empty((1, means.size // n, m))
    rows[0] = y
    # The means are run as a series whose state forgets the past and is drawn anew around each.
    # Its covariance settles at once, and the gain is then reused.
    state, output = run(
        np.zeros(state_size(n)),
        (np.zeros(n * n), factor.ravel(), means.ravel()),
        (matrix.ravel(), sensor.ravel(), None),
        rows,
        moves_first=True,
        any_size=True,
        with_covs=False,
    )
    factor, gained = unpack_state(state, n)[1], output.log_likelihoods[0]
    return Update(
        output.mean.reshape(means.shape),
        factor.dot(factor.T),
        factor,
        gained.copy() if means.ndim == 2 else gained.item(),
    )
