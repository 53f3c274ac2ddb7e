"""Maximum likelihood by direct search."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_floats
from bayestrack._types import Floats
from bayestrack.kalman._engine import log_likelihoods
from bayestrack.kalman._inputs import Inputs
from bayestrack.kalman._matrices import as_shaped
from bayestrack.kalman._model import Model, check_model

M = TypeVar("M", bound=Model)

NOISE = ("transition_cov", "observation_cov")
_DECADE = math.log(10)
_STRIDES = _DECADE * np.array([-16, -8, -4, -2, -1, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 20])
_WIDEST = 40 * _DECADE  # how far a variance may move from its first guess
_STEP = math.cbrt(math.ulp(1.0))  # of a central difference


@dataclass(frozen=True, eq=False)
class Fit(Generic[M]):
    """A fitted model.

    Attributes
    ----------
    model
        Of the same kind as the one given.
    log_likelihood : float
        Of the data under it, summed over a batch.
    converged : bool
    history : ndarray
        The log-likelihood at the start and after each iteration.
    parameters : ndarray or None
        From `fit_parameters`, the best ones.
    """

    model: M
    log_likelihood: float
    converged: bool
    history: Floats
    parameters: Floats | None = None


def fit(
    model: M,
    y: ArrayLike,
    *,
    estimate: str | Sequence[str] = NOISE,
    dt: Any = None,
    times: Any = None,
    controls: ArrayLike | None = None,
) -> Fit[M]:
    """Find the noise levels that make `y` most likely.

    Each variance on the diagonal gets a factor of its own. Zeros, correlations and any
    variation with time stay as they are. The model's values are the first guess, which may be
    off by many powers of ten.

    Parameters
    ----------
    model, y, dt, times, controls
        As in `filter`. The series of a batch share one fit.
    estimate : str or sequence of str
        "transition_cov", "observation_cov" or both.

    Examples
    --------
    >>> from bayestrack import kalman
    >>> y = kalman.simulate(kalman.random_walk(4.0, 9.0), 1500, dt=1, rng=0).observations
    >>> kalman.fit(kalman.random_walk(1.0, 1.0), y, dt=1).model.observation_cov.round()
    array([[9.]])
    """
    check_model(model)
    inputs = model._read(y, dt, times, controls)
    names = chosen(estimate, NOISE)
    covs: dict[str, Floats] = {name: getattr(model, name) for name in NOISE}
    free = np.concatenate(
        [
            np.atleast_2d(np.diagonal(cov, axis1=-2, axis2=-1)).any(axis=0) & (name in names)
            for name, cov in covs.items()
        ]
    )
    count = int(free.sum())
    if not count:
        raise ValueError(f"{' and '.join(names)} hold only zeros; expected a positive first guess")
    # From the logarithms of the free variances' factors to those of every deviation's.
    halves = np.eye(len(free))[:, free] / 2

    def build(log_factors: Floats) -> M:
        scales = np.split(np.exp(halves @ log_factors), [-model.n_observed])
        scaled: dict[str, Any] = {
            name: cov * np.outer(scale, scale)
            for (name, cov), scale in zip(covs.items(), scales, strict=True)
        }
        return replace(model, **scaled)

    if model._is_linear:
        rescaled = _rescaling(model, inputs)
        search = _Search(lambda logs: rescaled(np.exp(halves.dot(logs))), inputs, np.zeros(count))
    else:
        search = _Search(lambda logs: _score(build(logs), inputs), inputs, np.zeros(count))
    # In its logarithm, a variance that is far too small has no slope to follow. Strides of whole
    # decades find the right region, and are tried again on whatever the search ends with.
    search.stride()
    for _ in range(5):
        converged = search.descend([(-_WIDEST, _WIDEST)] * count)
        if not search.stride():
            break
    return Fit(build(search.best), search.history[-1], converged, np.array(search.history))


def _score(model: Model, inputs: Inputs) -> float:
    parts = model._linearize(inputs)
    return float(sum(log_likelihoods(model._start, *part).sum() for part in parts))


def _rescaling(model: Model, inputs: Inputs) -> Callable[[Floats], float]:
    """The log-likelihood with the noise of each axis, then of each sensor, scaled.

    It spares building a new model.
    """
    (transition, noise, drift), (observation, sensor, offset), y = next(model._linearize(inputs))
    m, axes = model.n_observed, model.transition_cov.shape[-1]
    noise, sensor = noise.reshape(-1, axes, model.n_states), sensor.reshape(-1, m, m)

    def score(scales: Floats) -> float:
        move = transition, (noise * scales[:axes, None]).ravel(), drift
        look = observation, (sensor * scales[axes:, None]).ravel(), offset
        return float(log_likelihoods(model._start, move, look, y).sum())

    return score


def fit_parameters(
    build: Callable[[Floats], M],
    y: ArrayLike,
    start: ArrayLike,
    *,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
    dt: Any = None,
    times: Any = None,
    controls: ArrayLike | None = None,
) -> Fit[M]:
    """Find the parameters for which ``build(parameters)`` makes `y` most likely.

    Parameters
    ----------
    build : callable
        From an array of parameters to a model. Where it raises ValueError, the search turns back.
    start : array_like, shape (p,)
        The search is local, and works best when parameters are of about the same size: give it
        the logarithm of a variance.
    bounds : sequence of (low, high), optional
        None leaves an end open.
    y, dt, times, controls
        As in `filter`.
    """
    first = np.atleast_1d(as_floats(start, "start"))
    first = as_shaped(first, "start", (first.size,))
    if bounds is not None and len(bounds) != len(first):
        raise ValueError(f"bounds has {len(bounds)} pairs; expected {len(first)}, as start has")
    model = build(first.copy())
    check_model(model)
    inputs = model._read(y, dt, times, controls)
    search = _Search(lambda parameters: _score(build(parameters.copy()), inputs), inputs, first)
    converged = search.descend(bounds)
    best, history = search.best, search.history
    return Fit(build(best.copy()), history[-1], converged, np.array(history), best)


def chosen(names: str | Sequence[str], allowed: Sequence[str]) -> list[str]:
    wanted = [names] if isinstance(names, str) else list(names)
    if not wanted or not set(wanted) <= set(allowed):
        raise ValueError(f"estimate is {names!r}; expected some of {allowed}")
    return [name for name in allowed if name in wanted]


def check_fittable(inputs: Inputs, log_likelihood: float) -> None:
    if np.isnan(inputs.y).all():
        raise ValueError("y holds only NaN; expected some observations to fit")
    if not math.isfinite(log_likelihood):
        raise ValueError("the first guess rules y out; expected a model with more noise")


def _limits(bounds: Any, count: int) -> tuple[list[float], list[float]]:
    pairs = [(None, None)] * count if bounds is None else bounds
    lows = [-math.inf if low is None else low for low, _ in pairs]
    return lows, [math.inf if high is None else high for _, high in pairs]


def _slope(cost: Callable[[float], float], x: float, here: float, low: float, high: float) -> float:
    """A difference of second order, from values within the limits. `here` is the cost at x."""
    step = _STEP * max(1.0, abs(x))
    if low <= x - step and x + step <= high:
        return (cost(x + step) - cost(x - step)) / (2 * step)
    step = min(step, (high - x) / 2) if high - x >= x - low else max(-step, (low - x) / 2)
    return (4 * cost(x + step) - cost(x + 2 * step) - 3 * here) / (2 * step) if step else 0.0


class _Search:
    """The best parameters so far, and two ways to improve them."""

    def __init__(
        self, log_likelihood: Callable[[Floats], float], inputs: Inputs, start: Floats
    ) -> None:
        self.log_likelihood, self.inputs, self.best = log_likelihood, inputs, start
        self.history = [log_likelihood(start)]
        check_fittable(inputs, self.history[0])

    def _score(self, parameters: Floats) -> float:
        try:
            return self.log_likelihood(parameters)
        except ValueError:
            return -math.inf

    def _offer(self, parameters: Floats, score: float, margin: float = 0.0) -> bool:
        better = score > self.history[-1] + margin
        if better:
            self.best = parameters.copy()
            self.history.append(score)
        return better

    def stride(self) -> bool:
        """Try whole decades on all parameters together, then on each. Returns whether it helped."""
        improved = False
        for direction in [np.ones(len(self.best)), *np.eye(len(self.best))]:
            for trial in (self.best + np.outer(_STRIDES, direction)).clip(-_WIDEST, _WIDEST):
                improved |= self._offer(trial, self._score(trial), 1e-5)
        return improved

    def descend(self, bounds: Any) -> bool:
        """Quasi-Newton steps. Returns whether they came to rest."""
        from scipy.optimize import OptimizeResult, minimize

        n_seen = int(np.isfinite(self.inputs.y).sum())
        # The line search needs a finite value to turn back from.
        wall = (abs(self.history[-1]) - self.history[-1]) / n_seen + 1

        def cost(parameters: Floats) -> float:
            score = self._score(parameters)
            return -score / n_seen if math.isfinite(score) else wall

        lows, highs = _limits(bounds, len(self.best))

        # SciPy's differences would cost more than the filter of a short series.
        def with_slopes(parameters: Floats) -> tuple[float, Floats]:
            here, slopes = cost(parameters), np.zeros(len(parameters))

            def moved(i: int, value: float) -> float:
                trial = parameters.copy()
                trial[i] = min(max(value, lows[i]), highs[i])
                return cost(trial)

            for i, value in enumerate(parameters.tolist()):
                slopes[i] = _slope(partial(moved, i), value, here, lows[i], highs[i])
            return here, slopes

        def keep(intermediate_result: OptimizeResult) -> None:
            self._offer(intermediate_result.x, -intermediate_result.fun * n_seen)

        found = minimize(
            with_slopes,
            self.best,
            method="L-BFGS-B",
            jac=True,
            bounds=bounds,
            callback=keep,
            options={"ftol": 1e-13, "gtol": 1e-8, "maxiter": 500, "maxfun": 10**6},
        )
        # The line search also stops when rounding is all that is left.
        return bool(found.success or abs(found.jac).max() < 1e-5)
