"""Filtering, smoothing, forecasting and simulation over a whole series."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_count, is_pandas
from bayestrack._types import Floats, Seed
from bayestrack.kalman._engine import Look, Output, check_job, log_likelihoods, mark_unknown, run
from bayestrack.kalman._inputs import Inputs, read_observations, read_steps
from bayestrack.kalman._model import Model, check_model, observe
from bayestrack.kalman._results import Estimates, Forecast, Simulation


def filter(
    model: Model,
    y: ArrayLike,
    *,
    dt: Any = None,
    times: Any = None,
    controls: ArrayLike | None = None,
) -> Estimates:
    """The state at each step, given the observations up to that step.

    Parameters
    ----------
    model : LinearGaussian, Kinematic, Extended or Unscented
    y : array_like, shape (T, m), or (B, T, m) for a batch
        NaN is missing; the rest of its row still counts. If m is 1, shape (T,) serves too.
    dt : float, duration, or array_like of T - 1 of those, optional
    times : array_like of T numbers or timestamps, optional
        For a model driven by `dt`. With neither, the index of a pandas `y` gives the times.
    controls : array_like, shape (T - 1, k) or (B, T - 1, k), optional
        Row t acts between steps t and t + 1.

    Examples
    --------
    >>> from bayestrack import kalman
    >>> model = kalman.random_walk(1.0, 1.0)
    >>> kalman.filter(model, [1.0, np.nan, 5.0], dt=1).mean.ravel().round(9)
    array([1., 1., 4.])
    """
    check_model(model)
    return _estimate(model, model._read(y, dt, times, controls), 0)


def smooth(
    model: Model,
    y: ArrayLike,
    *,
    lag: int | None = None,
    dt: Any = None,
    times: Any = None,
    controls: ArrayLike | None = None,
) -> Estimates:
    """The state at each step, given all observations (Rauch, Tung and Striebel).

    With `lag`, step t is given only those up to ``t + lag``. The other arguments, the
    log-likelihood and the innovations are those of `filter`.

    Examples
    --------
    >>> from bayestrack import kalman
    >>> model = kalman.random_walk(1.0, 1.0)
    >>> kalman.smooth(model, [1.0, np.nan, 5.0], dt=1).mean.ravel().round(9)
    array([2., 3., 4.])
    """
    check_model(model)
    inputs = model._read(y, dt, times, controls)
    return _estimate(model, inputs, inputs.n_steps if lag is None else as_count(lag, "lag", 0))


def log_likelihood(
    model: Model,
    y: ArrayLike,
    *,
    dt: Any = None,
    times: Any = None,
    controls: ArrayLike | None = None,
) -> float | Floats:
    """log p(y), or one for each series of a batch. The arguments are those of `filter`.

    Every observation counts, with its 2π. With a diffuse start this is the diffuse likelihood:
    the limit as the prior variance κ grows, with ½ log κ added for each component that the
    data determine. Data that a noiseless model rules out give minus infinity.
    """
    check_model(model)
    inputs = model._read(y, dt, times, controls)
    parts = [log_likelihoods(model._start, *part) for part in model._linearize(inputs)]
    totals: Floats = np.concatenate(parts).reshape(-1, inputs.n_steps).sum(axis=1)
    return totals if inputs.is_batch else float(totals[0])


def _estimate(model: Model, inputs: Inputs, lag: int) -> Estimates:
    parts = [run(model._start, *part, lag=lag)[1] for part in model._linearize(inputs)]
    output = parts[0] if len(parts) == 1 else Output(*map(np.concatenate, zip(*parts, strict=True)))
    if model._start[-1]:
        mark_unknown(output.cov)
    totals = output.log_likelihoods.sum(axis=1)
    if not inputs.is_batch:
        output = Output(*[values[0] for values in output])
    return Estimates(
        **output._asdict(),
        log_likelihood=totals if inputs.is_batch else float(totals[0]),
        index=inputs.index,
        state_names=model.state_names,
    )


def forecast(
    model: Model,
    y: ArrayLike,
    steps: int,
    *,
    dt: Any = None,
    times: Any = None,
    controls: ArrayLike | None = None,
) -> Forecast:
    """The state and the observation at each of `steps` steps after the end of `y`.

    The other arguments are those of `filter`, but whatever varies with time must cover the
    future as well: T is ``len(y) + steps``. An evenly spaced pandas index is continued.

    Examples
    --------
    >>> from bayestrack import kalman
    >>> model = kalman.constant_velocity(1.0, 1.0)
    >>> kalman.forecast(model, [1.0, 2.0, 3.0], 2, dt=1).observation_mean.ravel().round(9)
    array([4., 5.])
    """
    check_model(model)
    steps = as_count(steps, "steps", 1)
    seen, is_batch, index = read_observations(y, model.n_observed)
    n_seen = seen.shape[1]
    check_job(model.n_states, model.n_observed, len(seen) * (n_seen + steps))
    future = None if index is None else _continue(index, steps)
    if model._takes_dt and dt is None and times is None and index is not None:
        if future is None:
            raise ValueError(
                f"y's index is not evenly spaced; give times for all {n_seen + steps} steps, "
                "the future ones included"
            )
        dt = read_steps(None, index.append(future), n_seen + steps, "y's index")
    padded = np.pad(seen, ((0, 0), (0, steps), (0, 0)), constant_values=np.nan)
    inputs = replace(model._read(padded, dt, times, controls), is_batch=is_batch)
    if times is not None:
        future = (times if is_pandas(times, "Index") else np.asarray(times))[n_seen:]
    parts = []
    for move, look, values in model._linearize(inputs):
        output = run(model._start, move, look, values)[1]
        parts.append(predict_ahead(look, output.mean, output.cov, model.n_observed, steps))
    mean, cov, readings, spread = (
        np.concatenate(part) if is_batch else part[0][0] for part in zip(*parts, strict=True)
    )
    if future is None:
        future = np.arange(n_seen, n_seen + steps)
    return Forecast(mean, cov, future, model.state_names, readings, spread)


def predict_ahead(
    look: Look, mean: Floats, cov: Floats, m: int, steps: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Moments of the state and of the observation at the last `steps` steps of a batch."""
    mean, cov = mean[:, -steps:].copy(), cov[:, -steps:].copy()
    observation = look[0].reshape(-1, m, mean.shape[-1])[-steps:]
    sensor = look[1].reshape(-1, m, m)[-steps:]
    offset = None if look[2] is None else look[2].reshape(-1, m)[-steps:]
    spread = observation @ cov @ observation.swapaxes(-1, -2) + sensor @ sensor.swapaxes(-1, -2)
    spread = (spread + spread.swapaxes(-1, -2)) / 2
    readings = observe((observation, sensor, offset), mean, m)
    return mean, mark_unknown(cov), readings, mark_unknown(spread)


def _continue(index: Any, steps: int) -> Any:
    """The next entries of a pandas index, or None if it follows no plain rule."""
    import pandas as pd

    if isinstance(index, pd.PeriodIndex):
        return pd.period_range(index[-1] + 1, periods=steps, name=index.name)
    if isinstance(index, pd.DatetimeIndex) and (
        rule := index.freq or pd.DatetimeIndex(index, freq="infer").freq
    ):
        return pd.date_range(index[-1], periods=steps + 1, freq=rule, name=index.name)[1:]
    if len(index) < 2 or index.dtype.kind not in "iufmM":
        return None
    gaps = index[1:] - index[:-1]
    if abs(gaps - gaps[0]).max() > abs(gaps[0]) * 1e-6:
        return None
    return pd.Index([index[-1] + gaps[0] * ahead for ahead in range(1, steps + 1)], name=index.name)


def simulate(
    model: Model,
    n_steps: int,
    *,
    dt: Any = None,
    times: Any = None,
    controls: ArrayLike | None = None,
    rng: Seed = None,
) -> Simulation:
    """Draw states and observations. A diffuse component starts at its `initial_mean`.

    `dt`, `times` and `controls` are those of `filter`.
    """
    check_model(model)
    n_steps = as_count(n_steps, "n_steps", 1)
    check_job(model.n_states, model.n_observed, n_steps, with_covs=False)
    blank = np.full((n_steps, model.n_observed), np.nan)
    inputs = model._read(blank, dt, times, controls)
    return Simulation(*model._simulate(inputs, np.random.default_rng(rng)), model.state_names)
