"""One measurement update, for many means at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_floats
from bayestrack._types import Floats
from bayestrack.kalman._engine import Output, run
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
    means, values = np.atleast_1d(as_floats(mean, "mean"), as_floats(y, "y"))
    many = means.ndim == 2 and len(means) > 0
    means = as_shaped(means, "mean", (len(means), n) if many else (n,))
    if values.shape not in ((m,), (*means.shape[:-1], m)):
        raise ValueError(f"y has shape {values.shape}; expected ({m},), or a row for each mean")
    gaps = np.isnan(values).reshape(-1, m)
    if (gaps != gaps[0]).any():
        raise ValueError("the rows of y miss different components; expected one pattern of NaN")
    factor, output = condition(
        means.reshape(-1, n),
        square_root(as_shaped(cov, "cov", (n, n)), "cov"),
        values,
        as_shaped(observation, "observation", (m, n)),
        square_root(as_shaped(observation_cov, "observation_cov", (m, m)), "observation_cov"),
    )
    gained = output.log_likelihoods[0]
    return Update(
        output.mean.reshape(means.shape),
        factor.dot(factor.T),
        factor,
        gained.copy() if many else float(gained[0]),
    )


def condition(
    means: Floats, factor: Floats, y: Floats, observation: Floats, sensor: Floats
) -> tuple[Floats, Output]:
    """`update` on checked arrays and factors. Returns the new factor and the rest.

    The means are run as a series whose state forgets the past and is drawn anew around each. Its
    covariance settles at once, and the gain is then reused.
    """
    count, n = means.shape
    rows = np.empty((1, count, y.shape[-1]))
    rows[0] = y
    state, output = run(
        np.zeros(n + n * n + 1),
        (np.zeros(n * n), factor.flatten(), means.flatten()),
        (observation.flatten(), sensor.flatten(), None),
        rows,
        moves_first=True,
        any_size=True,
        with_covs=False,
    )
    return state[n:-1].reshape(n, n).T, output
