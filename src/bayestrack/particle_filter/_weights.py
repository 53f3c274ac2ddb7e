"""Importance weights, kept as logarithms so that they cannot underflow together."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats


class VanishedWeightsError(ValueError):
    """No particle can explain an observation."""


@dataclass(frozen=True, eq=False)
class Reweighted:
    """The weights after one observation.

    Attributes
    ----------
    log_weights : ndarray, shape (n,)
    weights : ndarray, shape (n,)
        Both normalised: the weights sum to one.
    ess : float
        Their effective sample size.
    log_likelihood : float
        The estimate of log p(this observation | earlier ones).
    """

    log_weights: Floats
    weights: Floats
    ess: float
    log_likelihood: float


def reweight(
    log_weights: ArrayLike | None, log_likelihoods: ArrayLike, *, step: int | None = None
) -> Reweighted:
    r"""Weigh particles by one observation. The arguments are left as they were.

    .. math:: w_i' = w_i g_i / L, \qquad L = \sum_i w_i g_i

    Parameters
    ----------
    log_weights : array_like, shape (n,), or None
        The normalised log-weights so far. None means equal weights, as after resampling.
    log_likelihoods : array_like, shape (n,)
        :math:`\log g_i`. Minus infinity rules a particle out.
    step : int, optional
        Named in errors.

    Raises
    ------
    VanishedWeightsError
        If every new weight is zero.

    Examples
    --------
    >>> new = reweight(None, np.log([0.1, 0.3]))
    >>> new.weights, round(float(np.exp(new.log_likelihood)), 9)
    (array([0.25, 0.75]), 0.2)
    """
    gained = per_particle(log_likelihoods, "log_likelihoods")
    if log_weights is None:
        return Reweighted(*weigh(None, gained, step))
    held = per_particle(log_weights, "log_weights")
    if len(held) != len(gained):
        raise ValueError(
            f"log_likelihoods has {len(gained)} values; expected {len(held)}, one a particle"
        )
    return Reweighted(*weigh(held, gained, step))


def normalize(log_weights: ArrayLike) -> Floats:
    """Weights that sum to one, from their logarithms up to a constant.

    Examples
    --------
    >>> normalize([-1000, -1001]).round(3)
    array([0.731, 0.269])
    """
    return weigh(None, per_particle(log_weights, "log_weights"), None)[1]


def effective_sample_size(log_weights: ArrayLike) -> float:
    r"""Number of equally weighted particles that these weights are worth.

    .. math:: \mathrm{ESS} = 1 / \sum_i w_i^2

    Examples
    --------
    >>> effective_sample_size([0.0, 0.0, -np.inf])
    2.0
    """
    return weigh(None, per_particle(log_weights, "log_weights"), None)[2]


def per_particle(values: ArrayLike, name: str) -> Floats:
    """`values` as the kernels take them: one contiguous float a particle."""
    array = np.asarray(values, np.float64, order="C")
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} has shape {array.shape}; expected (n,), one value a particle")
    return array


@fast_kernel
def _total(weights: Floats) -> float:
    """The sum, or NaN if a weight is negative."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] if weights[i] >= 0 else math.nan
    return total


def summable(weights: Floats) -> tuple[Floats, float]:
    """Checked weights and their sum, rescaled if that would overflow or nearly underflow."""
    total = _total(weights)
    if 1e-290 < total < math.inf:
        return weights, total
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "weights must be finite, not negative and not all zero; "
            "normalize() turns log-weights into weights"
        )
    return summable(weights / weights.max())


def weigh(
    held: Floats | None, gained: Floats, step: int | None
) -> tuple[Floats, Floats, float, float]:
    """The fields of `Reweighted`, from arrays that are already checked."""
    joint = gained if held is None else held + gained
    peak = joint[joint.argmax()]  # argmax finds a NaN first, and is quicker than max
    if not math.isfinite(peak):
        where = "" if step is None else f" at step {step}"
        if peak < 0:
            raise VanishedWeightsError(
                f"every particle has weight zero{where}: none can explain the observation. "
                "Use more particles, more process noise or a likelihood with wider tails"
            )
        raise ValueError(
            f"a log-weight or log-likelihood is {peak}{where}; expected a finite number, "
            "or -inf to rule a particle out"
        )
    log_weights = np.subtract(joint, peak, None if held is None else joint)
    weights = np.exp(log_weights)  # NumPy's exp is vectorised; Numba's is not
    log_total, ess = _scale_to_one(log_weights, weights, peak)
    if held is None:
        log_total -= math.log(len(gained))
    return log_weights, weights, ess, log_total


@fast_kernel
def _scale_to_one(log_weights: Floats, weights: Floats, peak: float) -> tuple[float, float]:
    total = squares = 0.0
    for i in range(len(weights)):
        total += weights[i]
        squares += weights[i] * weights[i]
    log_total = math.log(total)
    for i in range(len(weights)):
        weights[i] /= total
        log_weights[i] -= log_total
    return peak + log_total, total * total / squares
