"""Kalman filters beside statsmodels, simdkalman and filterpy."""

import os
import subprocess
import sys

import filterpy.kalman
import numpy as np
import pytest
import scipy.linalg
import simdkalman
from filterpy.common import Q_continuous_white_noise
from statsmodels.datasets import nile
from statsmodels.tsa.statespace import kalman_smoother
from statsmodels.tsa.statespace.structural import UnobservedComponents

from bayestrack import kalman
from tests.kalman.dense import condition, observe


def dense_model(n, m, varying_over=0):
    rng = np.random.default_rng(n)
    noise, sensor = rng.normal(size=(n, n)), rng.normal(size=(m, m))
    scale = rng.uniform(0.9, 1, (varying_over - 1, 1, 1)) if varying_over else 1
    return kalman.LinearGaussian(
        transition=0.95 * scale * np.linalg.qr(rng.normal(size=(n, n)))[0],
        transition_cov=scale * (noise @ noise.T / n + 0.1 * np.eye(n)),
        observation=rng.normal(size=(m, n)),
        observation_cov=sensor @ sensor.T / m + np.eye(m),
        initial_cov=np.eye(n),
    )


def in_statsmodels(model, y):
    peer = kalman_smoother.KalmanSmoother(model.n_observed, model.n_states)
    peer.bind(y)
    for theirs, ours in ("transition", model.transition), ("state_cov", model.transition_cov):
        peer[theirs] = np.moveaxis([*ours, ours[-1]], 0, -1) if ours.ndim == 3 else ours
    peer["design"], peer["obs_cov"] = model.observation, model.observation_cov
    peer["selection"] = np.eye(model.n_states)
    peer.initialize_known(model.initial_mean.copy(), model.initial_cov.copy())
    peer.smoother_output = kalman_smoother.SMOOTHER_STATE | kalman_smoother.SMOOTHER_STATE_COV
    return peer


def in_filterpy(model):
    peer = filterpy.kalman.KalmanFilter(model.n_states, model.n_observed)
    peer.F, peer.Q = model.transition, model.transition_cov
    peer.H, peer.R = model.observation, model.observation_cov
    return peer


def test_answers(figure):
    def worst(*pairs):
        return max(abs(ours - exact).max() / abs(exact).max() for ours, exact in pairs)

    model, rng = dense_model(4, 2, 20), np.random.default_rng(0)
    y = observe(model, 20, rng)
    ours, exact = kalman.smooth(model, y), condition(model, y)
    errors = {
        "dense conditioning in 200 digits, 20 steps": worst(
            (ours.mean, exact.mean[-1]), (ours.cov, exact.cov[-1])
        )
    }
    model = dense_model(4, 2, 2000)
    y = observe(model, 2000, rng)
    ours, theirs = kalman.smooth(model, y), in_statsmodels(model, y).smooth()
    errors["statsmodels, 2,000 steps"] = worst(
        (ours.mean, theirs.smoothed_state.T), (ours.cov, theirs.smoothed_state_cov.T)
    )
    for name, error in errors.items():
        what = f"Largest relative difference of smoothed moments from {name}; F and Q vary, gaps"
        figure(what, f"{error:.0e}", "at most 1e-8", error <= 1e-8)


@pytest.mark.parametrize("job", ["filter", "smooth"])
@pytest.mark.parametrize(
    ("n", "m", "n_steps", "missing", "varies", "target"),
    [
        *[
            (n, m, 20_000, missing, varies, 5 if n <= 4 else 2)
            for n, m in [(1, 1), (4, 2), (12, 4)]
            for missing, varies in [(0, False), (0.05, False), (0, True)]
        ],
        (4, 1, 20_000, 0.05, False, 5),
        (12, 1, 20_000, 0.05, False, 2),
        (4, 2, 100, 0.05, False, None),
        (4, 2, 200_000, 0.05, False, None),
        (40, 10, 1000, 0.05, False, None),
        (100, 20, 100, 0.05, False, None),
        (3, 40, 1000, 0.05, False, None),
    ],
)
def test_series(race, job, n, m, n_steps, missing, varies, target):
    model = dense_model(n, m, n_steps * varies)
    y = kalman.simulate(model, n_steps, rng=0).observations
    y[np.random.default_rng(0).random(y.shape) < missing] = np.nan
    race(
        f"`kalman.{job}`, a step of {n_steps:,}; n = {n}, m = {m}, dense"
        + (f", {missing:.0%} missing" if missing else "")
        + (", F and Q vary" if varies else ""),
        lambda: getattr(kalman, job)(model, y),
        getattr(in_statsmodels(model, y), job),
        "statsmodels",
        at_least=target,
        per=n_steps,
        rounds=2 if n_steps > 20_000 else 5,
    )


@pytest.mark.parametrize("job", ["filter", "smooth"])
@pytest.mark.parametrize("n", [1, 4])
def test_batch(race, job, n):
    model, rng = dense_model(n, 1), np.random.default_rng(0)
    y = np.where(rng.random((1000, 200)) < 0.1, np.nan, rng.normal(size=(1000, 200)))
    peer = simdkalman.KalmanFilter(
        model.transition, model.transition_cov, model.observation, model.observation_cov
    )
    wanted = {"filtered": job == "filter", "smoothed": job == "smooth", "observations": False}
    race(
        f"`kalman.{job}`, 1,000 series of 200 steps, each with its own 10% missing; n = {n}, m = 1",
        lambda: getattr(kalman, job)(model, y[..., None]),
        lambda: peer.compute(y, 0, np.zeros(n), np.eye(n), **wanted),
        "simdkalman",
        at_least=5,
        rounds=3,
    )


@pytest.mark.parametrize("call", ["predict` + `update", "step"])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (4, 2), (12, 4)])
def test_one_step(race, call, n, m):
    model = dense_model(n, m)
    rows = list(kalman.simulate(model, 500, rng=0).observations)
    ours, peer = kalman.KalmanFilter(model), in_filterpy(model)

    def in_two_calls(live):
        for row in rows:
            live.predict()
            live.update(row)

    def in_one_call():
        for row in rows:
            ours.step(row)

    race(
        f"`KalmanFilter`, `{call}`; n = {n}, m = {m}",
        in_one_call if call == "step" else lambda: in_two_calls(ours),
        lambda: in_two_calls(peer),
        "filterpy",
        at_least=5,
        per=500,
        rounds=15,
    )


def test_one_step_with_matrices_that_vary(race):
    model = dense_model(4, 2, 500)
    rows = list(kalman.simulate(model, 500, rng=0).observations)
    moves, peer = list(zip(model.transition, model.transition_cov, strict=True)), in_filterpy(model)

    def ours():
        live = kalman.KalmanFilter(model)
        for row in rows:
            live.step(row)

    def theirs():
        for row, (transition, noise) in zip(rows, moves, strict=False):
            peer.predict(F=transition, Q=noise)
            peer.update(row)

    what = "`KalmanFilter`, `step`; n = 4, m = 2, F and Q vary"
    race(what, ours, theirs, "filterpy", at_least=5, per=500, rounds=15)


def test_one_step_at_irregular_times(race):
    rng = np.random.default_rng(0)
    steps = list(zip(rng.normal(size=(500, 2)), rng.random(500).tolist(), strict=True))
    model = kalman.constant_velocity(1.0, 1.0, n_axes=2)
    live, peer = kalman.KalmanFilter(model), in_filterpy(model.discretize(1))

    def ours():
        for row, dt in steps:
            live.step(row, dt=dt)

    def theirs():
        for row, dt in steps:
            noise = Q_continuous_white_noise(2, dt, block_size=2, order_by_dim=False)
            peer.predict(F=np.eye(4) + dt * np.eye(4, k=2), Q=noise)
            peer.update(row)

    what = "`KalmanFilter`, `step`; constant velocity in a plane, a new `dt` each step"
    race(what, ours, theirs, "filterpy", at_least=5, per=500)


def swing(x, dt=0.1):
    return np.array([x[0] + dt * x[1], x[1] - dt * 9.8 * np.sin(x[0])])


def swing_slope(x):
    return np.array([[1, 0.1], [-0.98 * np.cos(x[0]), 1]])


def reading(x):
    return np.sin(x[:1])


def reading_slope(x):
    return np.array([[np.cos(x[0]), 0]])


@pytest.mark.parametrize("kind", ["Extended", "Unscented"])
def test_nonlinear(race, kind):
    slopes = {"transition_jacobian": swing_slope, "observation_jacobian": reading_slope}
    model = getattr(kalman, kind)(
        transition=lambda x: swing(x),
        transition_cov=0.01 * np.eye(2),
        observation=reading,
        observation_cov=0.1,
        initial_mean=[1, 0],
        initial_cov=0.1 * np.eye(2),
        **(slopes if kind == "Extended" else {}),
    )
    y = kalman.simulate(model, 300, rng=0).observations

    def extended():
        peer = filterpy.kalman.ExtendedKalmanFilter(2, 1)
        peer.x, peer.Q, peer.R = np.array([1.0, 0]), model.transition_cov, model.observation_cov
        for row in y:
            peer.F, moved = swing_slope(peer.x), swing(peer.x)
            peer.predict()
            peer.x = moved
            peer.update(row, reading_slope, reading)

    def unscented():
        points = filterpy.kalman.MerweScaledSigmaPoints(2, 1, 2, 0)
        peer = filterpy.kalman.UnscentedKalmanFilter(2, 1, 0.1, reading, swing, points)
        peer.x, peer.Q, peer.R = np.array([1.0, 0]), model.transition_cov, model.observation_cov
        peer.batch_filter(y)

    peer = extended if kind == "Extended" else unscented
    what = f"`kalman.filter` with `{kind}`, a step; a pendulum"
    race(what, lambda: kalman.filter(model, y), peer, "filterpy", per=300)


@pytest.mark.parametrize("repeats", [1, 100])
def test_fit(race, repeats):
    flow = np.tile(nile.load_pandas().data["volume"].to_numpy(), repeats)
    race(
        f"`kalman.fit`, both variances of the Nile's level from a guess of 1, {len(flow):,} steps",
        lambda: kalman.fit(kalman.random_walk(1.0, 1.0), flow, dt=1),
        lambda: UnobservedComponents(flow, "llevel", use_exact_diffuse=True).fit(disp=False),
        "statsmodels",
    )


def test_fit_parameters(race):
    flow = nile.load_pandas().data["volume"].to_numpy()
    race(
        "`kalman.fit_parameters`, the logarithms of those variances from 7 and 10, 100 steps",
        lambda: kalman.fit_parameters(
            lambda p: kalman.random_walk(*np.exp(p)), flow, [7, 10], dt=1
        ),
        lambda: UnobservedComponents(flow, "llevel", use_exact_diffuse=True).fit(disp=False),
        "statsmodels",
    )


@pytest.mark.parametrize("name", ["update", "square_root_update"])
def test_one_update(race, name):
    model, rows = dense_model(12, 4), np.random.default_rng(0).normal(size=(200, 4))
    mean, cov, matrix, noise = np.zeros(12), np.eye(12), model.observation, model.observation_cov
    ours = getattr(kalman, name)
    sensor = {"observation_cov": noise}
    if name != "update":
        sensor = {"observation_factor": np.linalg.cholesky(noise)}
    race(
        f"`kalman.{name}`, one mean, with its likelihood; n = 12, m = 4",
        lambda: [ours(mean, cov, y, observation=matrix, **sensor) for y in rows],
        lambda: [filterpy.kalman.update(mean, cov, y, noise, matrix, True) for y in rows],
        "filterpy",
        per=len(rows),
    )


def test_em(race):
    model = dense_model(2, 1)
    y = kalman.simulate(model, 1000, rng=0).observations
    peer = simdkalman.KalmanFilter(
        model.transition, model.transition_cov, model.observation, model.observation_cov
    )
    race(
        "`kalman.em`, an iteration on 1,000 steps; n = 2, m = 1",
        lambda: kalman.em(model, y, max_iterations=5, tolerance=-1),
        lambda: peer.em(y.T, n_iter=5),
        "simdkalman",
        per=5,
        rounds=2,
    )


def test_penalized_smooth(race):
    values = np.random.default_rng(0).normal(size=10**6)

    def banded():
        bands = np.full((2, len(values)), [[-50.0], [101.0]])
        bands[1, [0, -1]] = 51
        return scipy.linalg.solveh_banded(bands, values)

    what = "`kalman.penalized_smooth`, a sample of 1,000,000"
    race(
        what, lambda: kalman.penalized_smooth(values, 50), banded, "SciPy's banded solver", per=1e6
    )


@pytest.mark.parametrize(
    "job", ["lag", "forecast", "simulate", "scalar_filter", "update", "likelihood"]
)
def test_other_features(race, job):
    model = dense_model(4, 2)
    states, y, _ = vars(kalman.simulate(model, 10_000, rng=0)).values()
    sensor = {"observation": model.observation, "observation_cov": model.observation_cov}
    what, call = {
        "lag": ("smooth` with `lag=10", lambda: kalman.smooth(model, y, lag=10)),
        "forecast": ("forecast", lambda: kalman.forecast(model, y[:1], 10_000)),
        "likelihood": ("log_likelihood", lambda: kalman.log_likelihood(model, y)),
        "simulate": ("simulate", lambda: kalman.simulate(model, 10_000, rng=0)),
        "scalar_filter": ("scalar_filter", lambda: kalman.scalar_filter(y[:, 0])),
        "update": ("update", lambda: kalman.update(states, np.eye(4), y[0], **sensor)),
    }[job]
    size = "" if job == "scalar_filter" else "; n = 4, m = 2"
    race(f"`kalman.{what}`, a row of 10,000{size}", call, per=10_000)


FIRST_CALL = """
import sys, time
import numpy as np
from bayestrack import kalman
m = int(sys.argv[1])
start = time.perf_counter()
kalman.smooth(kalman.constant_acceleration(1.0, 1.0, n_axes=m), np.zeros((5000, m)), dt=1)
print(time.perf_counter() - start)
"""


@pytest.mark.parametrize("m", [4, 12])
def test_first_call(figure, tmp_path, m):
    def seconds():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", FIRST_CALL, str(m)]
        return float(subprocess.check_output(command, env=environment))

    cold = seconds()
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}
    warm = seconds()
    unchanged = written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}
    what = f"First `kalman.smooth` with an empty cache; n = {3 * m}, m = {m}, 5,000 steps"
    figure(what, f"{cold:.1f} s", "at most 5 s", cold <= 5)
    figure("The same in a second process", f"{warm:.2f} s", "compiles nothing", unchanged)
