"""One step of the bootstrap, guided or auxiliary filter."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayestrack._series import as_count, check_memory
from bayestrack._types import Floats, Ints, Seed
from bayestrack.particle_filter._model import States, checked_logs, checked_states, require
from bayestrack.particle_filter._resampling import check_method, draw
from bayestrack.particle_filter._weights import VanishedWeightsError, weigh

METHODS = ("bootstrap", "guided", "auxiliary")


class Cloud(NamedTuple):
    """The weighted particles at one step."""

    particles: States
    log_weights: Floats | None  # None while they are equal
    weights: Floats
    ess: float
    log_likelihood: float
    ancestors: Ints | None  # None if each particle descends from the one in its own place


class Sampler:
    """A model and the settings of a filter. Only its generator changes as it runs."""

    def __init__(
        self,
        model: Any,
        n_particles: int,
        method: str,
        resampling: str,
        ess_threshold: float,
        rng: Seed,
    ) -> None:
        for name in ("sample_initial", "sample_transition", "log_likelihood"):
            require(model, name, "a particle filter")
        if method not in METHODS:
            raise ValueError(f"method is {method!r}; expected one of {METHODS}")
        if method == "guided":
            require(model, "propose", "the guided filter")
        check_method(resampling)
        if not 0 <= ess_threshold <= 1:
            raise ValueError(
                f"ess_threshold is {ess_threshold}; expected a share of the particles, from 0 to 1"
            )
        self.model = model
        self.n = as_count(n_particles, "n_particles", 1)
        # Old and new states, weights, their logarithms, parents and the model's own arrays.
        check_memory(8 * self.n, f"n_particles={self.n:,}", "use fewer")
        self.resampling = resampling
        self.least_ess = math.inf if ess_threshold == 1 else ess_threshold * self.n
        self.looks_ahead = method == "auxiliary"
        self.proposes = method != "bootstrap" and hasattr(model, "propose")
        self.rng = np.random.default_rng(rng)

    def advance(self, cloud: Cloud | None, y: Any, t: int, protect: bool = False) -> Cloud:
        """The cloud at step t. A model may overwrite the old particles, unless protected."""
        model, n, rng = self.model, self.n, self.rng
        guided = self.proposes and y is not None
        held = ancestors = gained = None
        if cloud is None:
            before = None
            if guided and hasattr(model, "propose_initial"):
                source = "propose_initial"
                x, gained = _pair(model.propose_initial(n, y, rng), source)
            else:
                source, x = "sample_initial", model.sample_initial(n, rng)
            x = np.array(x)  # it may be the model's own array, or a read-only broadcast
        else:
            before, held, weights, ess, _, _ = cloud
            if self.looks_ahead and y is not None:
                ancestors, held = self._select_ahead(cloud, y, t)
            elif ess < self.least_ess:
                ancestors, held = draw(weights, 1.0, self.resampling, n, rng), None
            if ancestors is not None:
                before = before.take(ancestors, 0)
            elif protect:
                before = before.copy()
            if guided:
                source = "propose"
                x, gained = _pair(model.propose(before, y, t, rng), source)
            else:
                source, x = "sample_transition", model.sample_transition(before, t, rng)
        x = checked_states(x, source, t, n, before)

        if y is None:
            if cloud is None or ancestors is not None:
                return Cloud(x, None, np.full(n, 1 / n), float(n), 0.0, ancestors)
            return Cloud(x, held, cloud.weights, cloud.ess, 0.0, None)
        if gained is None:
            source, gained = "log_likelihood", model.log_likelihood(x, y, t)
        return Cloud(x, *weigh(held, checked_logs(gained, source, t, n), t), ancestors)

    def _select_ahead(self, cloud: Cloud, y: Any, t: int) -> tuple[Ints | None, Floats | None]:
        """Resample in favour of particles that look promising, and weigh that favour back out."""
        promise = self._promise(cloud, y, t)
        _, weights, ess, log_total = weigh(cloud.log_weights, promise, t)
        if ess >= self.least_ess:
            return None, cloud.log_weights
        ancestors = draw(weights, 1.0, self.resampling, self.n, self.rng)
        return ancestors, log_total - math.log(self.n) - promise[ancestors]

    def _promise(self, cloud: Cloud, y: Any, t: int) -> Floats:
        model, n, x = self.model, self.n, cloud.particles
        if hasattr(model, "log_lookahead"):
            return checked_logs(model.log_lookahead(x, y, t), "log_lookahead", t, n)
        trial = model.sample_transition(x.copy(), t, self.rng)
        trial = checked_states(trial, "sample_transition", t, n, x)
        fit = checked_logs(model.log_likelihood(trial, y, t), "log_likelihood", t, n)
        try:
            average = weigh(cloud.log_weights, fit, t)[3]
        except VanishedWeightsError:
            return np.zeros(n)
        # One trial is a noisy guess. Mixed with the average, it can at most double a weight.
        promise: Floats = np.logaddexp(fit, average)
        return promise


def _pair(proposed: Any, method: str) -> tuple[Any, Any]:
    if not isinstance(proposed, tuple) or len(proposed) != 2:
        raise TypeError(f"{method} must return a tuple: the states and their log-weights")
    return proposed
