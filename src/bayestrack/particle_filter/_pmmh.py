"""Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein, 2010)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_count, as_floats, numbered
from bayestrack._types import Floats, Seed
from bayestrack.particle_filter._model import Model
from bayestrack.particle_filter._observations import read_series
from bayestrack.particle_filter._sampler import Sampler
from bayestrack.particle_filter._weights import VanishedWeightsError

if TYPE_CHECKING:
    import pandas as pd

_TUNING_INTERVAL = 25


@dataclass(frozen=True, eq=False)
class Chain:
    """Draws of the parameters from their posterior, without the warm-up.

    Attributes
    ----------
    samples : ndarray, shape (n_samples, p)
    log_likelihoods : ndarray, shape (n_samples,)
        The filter's estimate for each.
    acceptance_rate : float
        Below about 0.05, use more particles.
    """

    samples: Floats = field(repr=False)
    log_likelihoods: Floats = field(repr=False)
    acceptance_rate: float

    def to_frame(self, names: Sequence[str] | None = None) -> "pd.DataFrame":
        """A row for each draw, and a column for each parameter."""
        import pandas as pd

        columns = numbered("theta", self.samples.shape[1]) if names is None else names
        table = pd.DataFrame(self.samples, columns=list(columns))
        return table.assign(log_likelihood=self.log_likelihoods)


def pmmh(
    build: Callable[[Floats], Model],
    y: Any,
    start: ArrayLike,
    *,
    log_prior: Callable[[Floats], float],
    n_samples: int = 1000,
    n_warmup: int = 500,
    step_size: ArrayLike = 0.1,
    n_particles: int = 200,
    method: str = "bootstrap",
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    rng: Seed = None,
) -> Chain:
    """Sample a model's parameters by a random walk, with the filter's likelihood in its ratio.

    That estimate is unbiased, so the chain has the exact posterior for any number of particles.
    It mixes well when the log-likelihood has a standard deviation of about 1.

    Parameters
    ----------
    build : callable
        From an array of parameters to a model. It is called only where the prior is positive.
    start : array_like, shape (p,)
    log_prior : callable
        From the parameters to their log-density, up to a constant; -inf rules them out.
    n_samples, n_warmup : int
        The walk learns its covariance in the warm-up, and keeps it fixed afterwards.
    step_size : float or array_like of shape (p,)
        The standard deviation of its first steps.
    y, n_particles, method, resampling, ess_threshold, rng
        As in `filter`.
    """
    observations, _ = read_series(y)
    n_samples, n_warmup = as_count(n_samples, "n_samples", 1), as_count(n_warmup, "n_warmup", 0)
    here, sizes = np.atleast_1d(as_floats(start, "start")), as_floats(step_size, "step_size")
    if here.ndim != 1 or not here.size or not np.isfinite(here).all():
        raise ValueError(f"start is {start!r}; expected a list of finite numbers")
    if sizes.shape not in ((), here.shape) or not ((sizes > 0) & (sizes < math.inf)).all():
        raise ValueError(f"step_size is {step_size!r}; expected a positive number, or {len(here)}")
    generator = np.random.default_rng(rng)

    def evaluate(parameters: Floats) -> tuple[float, float]:
        prior = float(np.sum(log_prior(parameters.copy())))
        if not prior < math.inf:
            raise ValueError(f"log_prior is {prior} at {parameters}; expected a number or -inf")
        if prior == -math.inf:
            return prior, prior
        model = build(parameters.copy())
        sampler = Sampler(model, n_particles, method, resampling, ess_threshold, generator)
        cloud, total = None, 0.0
        for t, observation in enumerate(observations):
            cloud = sampler.advance(cloud, observation, t)
            total += cloud.log_likelihood
        return prior + total, total

    posterior, likelihood = evaluate(here)
    if posterior == -math.inf:
        raise ValueError("log_prior is -inf at start; expected a start that the prior allows")
    stride = np.diag(sizes * np.ones(len(here)))
    samples = np.empty((n_warmup + n_samples, len(here)))
    likelihoods, moved = np.empty(len(samples)), np.zeros(len(samples), bool)
    for i in range(len(samples)):
        if 0 < i <= n_warmup and i % _TUNING_INTERVAL == 0:
            stride = _tune(stride, samples[i // 2 : i], moved[i // 2 : i])
        offer = here + stride @ generator.standard_normal(len(here))
        try:
            offered_posterior, offered_likelihood = evaluate(offer)
        except VanishedWeightsError:
            offered_posterior = offered_likelihood = -math.inf
        if offered_posterior + generator.standard_exponential() > posterior:
            here, posterior, likelihood = offer, offered_posterior, offered_likelihood
            moved[i] = True
        samples[i], likelihoods[i] = here, likelihood
    return Chain(samples[n_warmup:], likelihoods[n_warmup:], float(moved[n_warmup:].mean()))


def _tune(stride: Floats, recent: Floats, moved: np.ndarray) -> Floats:
    """A square root of the next steps' covariance (Haario, Saksman and Tamminen, 2001)."""
    p = len(stride)
    if moved.sum() < p + 3:  # too few moves to show a shape; the steps may be too long
        return stride / 2 if moved.mean() < 0.1 else stride
    cov = np.atleast_2d(np.cov(recent.T))
    # A little of the diagonal keeps open the directions that the chain has not yet tried.
    return np.linalg.cholesky(cov + np.diag(cov.diagonal()) / moved.sum()) * (2.38 / math.sqrt(p))
