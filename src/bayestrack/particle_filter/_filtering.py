"""Particle filtering, over a series or one step at a time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayestrack._series import check_memory
from bayestrack._types import Seed
from bayestrack.particle_filter._model import Model
from bayestrack.particle_filter._observations import read_one, read_series
from bayestrack.particle_filter._quantiles import quantiles_of, read_levels
from bayestrack.particle_filter._results import Estimates, History, Step, names_of
from bayestrack.particle_filter._sampler import Cloud, Sampler
from bayestrack.particle_filter._summaries import moments_of


def filter(
    model: Model,
    y: Any,
    n_particles: int = 1000,
    *,
    method: str = "bootstrap",
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    quantiles: ArrayLike = (),
    keep_history: bool = False,
    rng: Seed = None,
) -> Estimates:
    """The state at each step, given the observations up to that step.

    Parameters
    ----------
    model : Model
    y : sequence
        One observation a step, of any kind that the model reads. One that is None or all NaN is
        missing, and adds nothing. The model is handed rows that are partly NaN.
    n_particles : int
    method : {"bootstrap", "guided", "auxiliary"}
    resampling : {"systematic", "stratified", "residual", "multinomial"}
    ess_threshold : float
        Resample when the effective sample size is below this share of the particles: 0 is never
        and 1 is always.
    quantiles : sequence of float
        Levels at which to keep each step's weighted quantiles.
    keep_history : bool
        Keep every particle of every step. Otherwise memory grows with the particles plus the
        steps, not with their product.
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> class Walk:
    ...     def sample_initial(self, n, rng):
    ...         return rng.normal(size=n)
    ...     def sample_transition(self, x, t, rng):
    ...         return x + rng.normal(size=len(x))
    ...     def log_likelihood(self, x, y, t):
    ...         return -0.5 * (y - x) ** 2
    >>> filter(Walk(), [1.0, 2.0], n_particles=20_000, rng=0).mean.round(1)
    array([0.5, 1.4])
    """
    sampler = Sampler(model, n_particles, method, resampling, ess_threshold, rng)
    observations, index = read_series(y)
    levels = np.atleast_1d(read_levels(quantiles, "quantiles"))
    n_steps = len(observations)

    cloud = sampler.advance(None, observations[0], 0)
    shape, size = cloud.particles.shape[1:], cloud.particles[0].size
    names = names_of(model, size)
    moments = np.empty((n_steps, 2 * size))
    kept = np.empty((len(levels), n_steps, *shape))
    ess, gained, resampled = np.empty(n_steps), np.empty(n_steps), np.empty(n_steps, bool)
    history = _new_history(cloud, n_steps) if keep_history else None
    for t, observation in enumerate(observations):
        if t:
            cloud = sampler.advance(cloud, observation, t)
        particles, _, weights, ess[t], gained[t], ancestors = cloud
        resampled[t] = ancestors is not None
        moments_of(particles, weights, moments[t], t)
        if len(levels):
            kept[:, t] = quantiles_of(particles, weights, levels)
        if history is not None:
            history = _record(history, cloud, t)
    return Estimates(
        mean=moments[:, :size].reshape(n_steps, *shape).copy(),
        std=moments[:, size:].reshape(n_steps, *shape).copy(),
        log_likelihood=float(gained.sum()),
        index=index,
        state_names=names,
        log_likelihoods=gained,
        ess=ess,
        resampled=resampled,
        quantiles=dict(zip(levels.tolist(), kept, strict=True)),
        particles=cloud.particles,
        weights=cloud.weights,
        history=history,
    )


def _new_history(first: Cloud, n_steps: int) -> History:
    n = len(first.weights)
    check_memory(
        n_steps * (first.particles.size + 2 * n),
        f"the history of {n:,} particles over {n_steps:,} steps",
        "use fewer particles or a shorter series, or filter without keep_history",
    )
    particles = np.empty((n_steps, *first.particles.shape), first.particles.dtype)
    return History(particles, np.empty((n_steps, n)), np.tile(np.arange(n), (n_steps, 1)))


def _record(history: History, cloud: Cloud, t: int) -> History:
    # A model may start from whole numbers and go on in floats.
    kind = np.promote_types(history.particles.dtype, cloud.particles.dtype)
    if kind != history.particles.dtype:
        particles = np.empty(history.particles.shape, kind)
        particles[:t] = history.particles[:t]
        history = History(particles, history.weights, history.ancestors)
    history.particles[t], history.weights[t] = cloud.particles, cloud.weights
    if cloud.ancestors is not None:
        history.ancestors[t] = cloud.ancestors
    return history


class ParticleFilter:
    """Filter observations as they arrive, with the same results as `filter` for one seed.

    The parameters are those of `filter`. A step that fails changes nothing, not even the state
    of the random generator.

    Attributes
    ----------
    n_steps : int
        How many observations it has taken.
    log_likelihood : float
        Of them all.
    """

    def __init__(
        self,
        model: Model,
        n_particles: int = 1000,
        *,
        method: str = "bootstrap",
        resampling: str = "systematic",
        ess_threshold: float = 0.5,
        rng: Seed = None,
    ) -> None:
        self._sampler = Sampler(model, n_particles, method, resampling, ess_threshold, rng)
        self._cloud: Cloud | None = None
        self.n_steps = 0
        self.log_likelihood = 0.0

    def step(self, y: Any) -> Step:
        """Move the particles to the next step and weigh them by `y`, which may be missing."""
        t, bits = self.n_steps, self._sampler.rng.bit_generator
        bits_before = bits.state
        try:
            cloud = self._sampler.advance(self._cloud, read_one(y, t), t, protect=True)
            particles, _, weights, ess, gained, ancestors = cloud
            moments = np.empty((2, *particles.shape[1:]))
            moments_of(particles, weights, moments.ravel(), t)
        except BaseException:
            bits.state = bits_before
            raise
        self._cloud = cloud
        self.n_steps += 1
        self.log_likelihood += gained
        return Step(
            moments[0], moments[1], ess, gained, ancestors is not None,
            _read_only(particles), _read_only(weights),
        )  # fmt: skip


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.setflags(write=False)
    return view
