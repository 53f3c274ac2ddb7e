"""Smoothing by backward sampling (Godsill, Doucet and West, 2004)."""

from typing import Any

import numpy as np

from bayestrack._series import as_count, check_memory
from bayestrack._types import Floats, Ints, Seed
from bayestrack.particle_filter._filtering import filter
from bayestrack.particle_filter._model import Model, States, checked_logs, require
from bayestrack.particle_filter._resampling import draw
from bayestrack.particle_filter._results import Smoothed
from bayestrack.particle_filter._weights import weigh


def smooth(
    model: Model,
    y: Any,
    n_particles: int = 1000,
    *,
    n_paths: int | None = None,
    moves: int | None = 3,
    method: str = "bootstrap",
    resampling: str = "systematic",
    ess_threshold: float = 0.5,
    rng: Seed = None,
) -> Smoothed:
    r"""Draw whole paths of the state given every observation.

    After filtering, each path goes backward and picks particle i at step t with probability
    proportional to :math:`w_t^i \, p(x_{t+1} \mid x_t^i)`. The model needs `log_transition`.

    Parameters
    ----------
    n_paths : int, optional
        By default, as many as there are particles.
    moves : int or None
        A pick starts at the particle's own parent and makes this many Metropolis moves (Bunch and
        Godsill, 2013), so time is linear in the particles. None weighs every particle for every
        path. 0 only traces parents: it needs no `log_transition`, but paths soon merge.
    model, y, n_particles, method, resampling, ess_threshold, rng
        As in `filter`.
    """
    if moves is None or as_count(moves, "moves", 0):
        require(model, "log_transition", "backward sampling")
    n_particles = as_count(n_particles, "n_particles", 1)
    n_paths = n_particles if n_paths is None else as_count(n_paths, "n_paths", 1)
    rng = np.random.default_rng(rng)
    filtered = filter(
        model, y, n_particles, method=method, resampling=resampling, ess_threshold=ess_threshold,
        keep_history=True, rng=rng,
    )  # fmt: skip
    history = filtered.history
    assert history is not None

    check_memory(n_paths * filtered.mean.size, f"n_paths={n_paths:,}", "draw fewer")
    paths = np.empty((n_paths, *filtered.mean.shape), history.particles.dtype)
    picks = rng.permutation(draw(history.weights[-1], 1.0, resampling, n_paths, rng))
    paths[:, -1] = history.particles[-1, picks]
    for t in range(len(history.weights) - 1, 0, -1):
        later = history.particles[t, picks]
        particles, weights = history.particles[t - 1], history.weights[t - 1]
        picks = history.ancestors[t, picks]
        if moves is None:
            picks = _pick_among_all(model, later, particles, weights, t, rng)
        elif moves:
            _move_picks(model, later, particles, weights, t, rng, picks, moves)
        paths[:, t - 1] = particles[picks]
    return Smoothed(
        paths.mean(axis=0),
        paths.std(axis=0),
        filtered.log_likelihood,
        filtered.index,
        filtered.state_names,
        paths,
    )


def _log_transition(model: Any, later: States, earlier: States, t: int) -> Floats:
    values = checked_logs(model.log_transition(later, earlier, t), "log_transition", t, len(later))
    if not values.max() < np.inf:
        raise ValueError(
            f"log_transition returned {values.max()} at step {t}; expected finite numbers or -inf"
        )
    return values


def _move_picks(
    model: Model,
    later: States,
    particles: States,
    weights: Floats,
    t: int,
    rng: np.random.Generator,
    picks: Ints,
    moves: int,
) -> None:
    n = len(picks)
    fit = _log_transition(model, later, particles[picks], t)
    for _ in range(moves):
        offers = rng.permutation(draw(weights, 1.0, "systematic", n, rng))
        offered_fit = _log_transition(model, later, particles[offers], t)
        accepted = offered_fit + rng.standard_exponential(n) > fit
        np.copyto(picks, offers, where=accepted)
        fit = np.where(accepted, offered_fit, fit)


def _pick_among_all(
    model: Model,
    later: States,
    particles: States,
    weights: Floats,
    t: int,
    rng: np.random.Generator,
) -> Ints:
    alive = np.flatnonzero(weights)
    particles, log_weights = particles[alive], np.log(weights[alive])
    picks = np.empty(len(later), np.int64)
    for i, state in enumerate(later):
        fit = _log_transition(model, np.repeat(state[None], len(alive), axis=0), particles, t)
        picks[i] = draw(weigh(log_weights, fit, t)[1], 1.0, "systematic", 1, rng)[0]
    return alive[picks]
