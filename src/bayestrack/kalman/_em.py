"""Expectation-maximisation (Shumway and Stoffer, 1982), with partly missing rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_count
from bayestrack._types import Floats
from bayestrack.kalman._engine import Output, run
from bayestrack.kalman._fitting import NOISE, Fit, check_fittable, chosen
from bayestrack.kalman._forward import UNKNOWN
from bayestrack.kalman._inputs import Inputs
from bayestrack.kalman._linear import LinearGaussian

_ESTIMABLE = (*NOISE, "transition", "observation", "initial_mean", "initial_cov")


def em(
    model: LinearGaussian,
    y: ArrayLike,
    *,
    estimate: str | Sequence[str] = NOISE,
    max_iterations: int = 1000,
    tolerance: float = 1e-8,
    controls: ArrayLike | None = None,
) -> Fit[LinearGaussian]:
    """Fit whole matrices by expectation-maximisation. No iteration lowers the likelihood.

    Parameters
    ----------
    model, y, controls
        As in `filter`. The model is the first guess, and the series of a batch share one fit.
    estimate : str or sequence of str
        Any of "transition_cov", "observation_cov", "transition", "observation", "initial_mean"
        and "initial_cov". These must not vary with time; the others may.
    max_iterations : int
    tolerance : float
        Stop when an iteration gains less log-likelihood than this for each observed value.
    """
    if not isinstance(model, LinearGaussian):
        raise TypeError(
            f"model is a {type(model).__name__}; em expects a LinearGaussian, such as a ready "
            "model's discretize(dt), and fit takes any"
        )
    names = chosen(estimate, _ESTIMABLE)
    for name in names:
        for needed in {name, f"{name}_cov"} & model._stacks.keys():
            raise ValueError(f"em cannot estimate {name} while {needed} varies with time; use fit")
        if name.startswith("initial") and model.diffuse.any():
            raise ValueError(f"em cannot estimate {name} of a diffuse start")
    max_iterations = as_count(max_iterations, "max_iterations", 1)
    inputs = model._read(y, None, None, controls)
    if inputs.n_steps < 2:
        raise ValueError("y has one step; em expects two or more")
    least_gain = tolerance * np.isfinite(inputs.y).sum()

    history: list[float] = []
    while True:
        pairs, drift = _smooth_pairs(model, inputs)
        history.append(float(pairs.log_likelihoods.sum()))
        check_fittable(inputs, history[0])
        converged = len(history) > 1 and bool(history[-1] - history[-2] < least_gain)
        if converged or len(history) > max_iterations:
            return Fit(model, history[-1], converged, np.array(history))
        if pairs.cov[:, [0, -1]].max() > UNKNOWN**2:
            raise ValueError("y leaves a diffuse state unknown; em expects initial_cov for it")
        model = replace(model, **_maximize(model, names, inputs.y, pairs, drift))


def _smooth_pairs(model: LinearGaussian, inputs: Inputs) -> tuple[Output, Floats]:
    """Smooth the state (x[t], x[t - 1]). Also returns what is added to x at each transition."""
    n, m = model.n_states, model.n_observed
    (transition, noise, drift), (observation, sensor, offset), y = next(model._linearize(inputs))

    def widen(flat: Floats, rows: int, more_rows: int) -> Floats:
        narrow = flat.reshape(-1, rows, n)
        wide = np.zeros((len(narrow), rows + more_rows, 2 * n))
        wide[:, :rows, :n] = narrow
        return wide

    transition = widen(transition, n, n)
    transition[:, n:, :n] = np.eye(n)
    mean, rows, n_diffuse = np.split(model._start, [n, -1])
    start = np.concatenate([widen(mean, 1, 0).ravel(), widen(rows, n, n).ravel(), n_diffuse])
    move = transition.ravel(), widen(noise, n, n).ravel(), widen(drift, 1, 0).ravel()
    look = widen(observation, m, 0).ravel(), sensor, offset
    steps = 1 if len(drift) == n else inputs.n_steps - 1
    return run(start, move, look, y, lag=inputs.n_steps)[1], drift.reshape(-1, steps, n)


def _maximize(
    model: LinearGaussian, names: list[str], y: Floats, pairs: Output, drift: Floats
) -> dict[str, Any]:
    n = model.n_states
    mean, cov = pairs.mean[..., :n], pairs.cov[..., :n, :n]
    new: dict[str, Any] = {}
    if "transition" in names or "transition_cov" in names:
        joint = pairs.mean[:, 1:].copy()
        joint[..., :n] -= drift
        new["transition"], new["transition_cov"] = _regress(
            joint, pairs.cov[:, 1:], model.transition, "transition" in names
        )
    if "observation" in names or "observation_cov" in names:
        new["observation"], new["observation_cov"] = _regress(
            *_complete(model, y, mean, cov), model.observation, "observation" in names
        )
    new["initial_mean"] = mean[:, 0].mean(axis=0) if "initial_mean" in names else model.initial_mean
    away = mean[:, 0] - new["initial_mean"]
    new["initial_cov"] = cov[:, 0].mean(axis=0) + away.T @ away / len(away)
    for name in set(names) & set(NOISE):
        # EM keeps a variance of zero at zero, but for rounding.
        noisy = np.diagonal(getattr(model, name)) > 0
        new[name] = _nearest_covariance(new[name] * np.outer(noisy, noisy))
    return {name: new[name] for name in names}


def _regress(mean: Floats, cov: Floats, slope: Floats, refit: bool) -> tuple[Floats, Floats]:
    """The slope of a on b, and the covariance of a - slope @ b, from moments of (a, b)."""
    rows = slope.shape[-2]
    count = mean.shape[0] * mean.shape[1]
    total = cov.sum(axis=(0, 1))
    if refit:
        flat = mean.reshape(count, -1)
        second = total + flat.T @ flat
        # Solving for the change leaves alone whatever the data say nothing about.
        lacking = second[:rows, rows:] - slope @ second[rows:, rows:]
        slope = slope + lacking @ _inverse(second[rows:, rows:])
    contrast = np.concatenate(
        [np.broadcast_to(np.eye(rows), (*slope.shape[:-1], rows)), -slope], -1
    )
    if slope.ndim == 2:
        errors = mean.reshape(count, -1) @ contrast.T
        spread = contrast @ total @ contrast.T
    else:
        errors = (contrast @ mean[..., None]).reshape(count, rows)
        spread = (contrast @ cov.sum(axis=0) @ contrast.swapaxes(1, 2)).sum(axis=0)
    return slope, (spread + errors.T @ errors) / count


def _complete(model: LinearGaussian, y: Floats, mean: Floats, cov: Floats) -> tuple[Floats, Floats]:
    """The moments of (y, x), in which the missing parts of y are random too."""
    n, m, noise = model.n_states, model.n_observed, model.observation_cov
    if model.observation_offset is not None:
        y = y - model.observation_offset
    joint_mean = np.concatenate([y, mean], axis=-1)
    joint_cov = np.zeros((*y.shape[:2], m + n, m + n))
    joint_cov[..., m:, m:] = cov
    series, steps = np.nonzero(np.isnan(y).any(axis=-1))
    patterns, groups = np.unique(np.isnan(y[series, steps]), axis=0, return_inverse=True)
    for group, missing in enumerate(patterns):
        at = series[groups == group], steps[groups == group]
        seen = ~missing
        spill = np.zeros((m, m))  # the expected sensor noise, given its seen components
        spill[:, seen] = noise[:, seen] @ _inverse(noise[np.ix_(seen, seen)])
        spill[seen] = np.eye(m)[seen]
        observation = np.broadcast_to(model.observation, (y.shape[1], m, n))[at[1]]
        slope = observation - spill @ observation
        both = np.concatenate([slope, np.broadcast_to(np.eye(n), (len(slope), n, n))], axis=1)
        joint_mean[*at, :m] = np.nan_to_num(y[at]) @ spill.T + (slope @ mean[at][..., None])[..., 0]
        joint_cov[at] = both @ cov[at] @ both.swapaxes(1, 2)
        joint_cov[*at, :m, :m] += noise - spill @ noise
    return joint_mean, joint_cov


def _correlation(cov: Floats) -> tuple[Floats, Floats]:
    std = np.sqrt(np.maximum(np.diagonal(cov), 0.0))
    scale = np.outer(std, std)
    return cov / np.where(scale > 0, scale, np.inf), scale


def _inverse(cov: Floats) -> Floats:
    """A generalised inverse that does not depend on the units of the components."""
    correlation, scale = _correlation(cov)
    inverse: Floats = np.linalg.pinv(correlation, hermitian=True) / np.where(scale > 0, scale, 1.0)
    return inverse


def _nearest_covariance(cov: Floats) -> Floats:
    """Remove the negative eigenvalues that rounding leaves in a difference of moments."""
    correlation, scale = _correlation(cov)
    values, vectors = np.linalg.eigh(correlation)
    factor = vectors * np.sqrt(np.maximum(values, 0.0))
    nearest: Floats = factor @ factor.T * scale
    return nearest
