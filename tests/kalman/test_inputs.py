"""Times, tables, forecasts, simulation, and what is refused."""

import pickle
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

from bayestrack import kalman, particle_filter
from tests.kalman.dense import joint, plain, random_model

SECONDS = np.array([0, 0.5, 0.5, 2, 5.25])
Y = np.array([0, 1, 1.5, np.nan, 9])
STAMPS = pd.Timestamp("2024-03-31 00:59:59", tz="UTC") + pd.to_timedelta(SECONDS, "s")
MOVING = kalman.constant_velocity(1.0, 0.5)
ONE_SENSOR = {"observation": np.ones((1, 300)), "observation_cov": 1}


@pytest.mark.parametrize(
    ("order", "make"),
    list(enumerate([kalman.random_walk, kalman.constant_velocity, kalman.constant_acceleration])),
)
def test_ready_models_equal_van_loans_discretisation(order, make):
    intensity, n, dt = np.array([[2.0, 0.5], [0.5, 1.0]]), 2 * order + 2, 0.7
    drift, noise = np.eye(n, k=2), np.zeros((n, n))
    noise[-2:, -2:] = intensity
    blocks = expm(np.block([[-drift, noise], [np.zeros((n, n)), drift.T]]) * dt)
    model = make(intensity, 3.0).discretize(dt)
    assert_allclose(model.transition, blocks[n:, n:].T, atol=1e-14)
    assert_allclose(model.transition_cov, blocks[n:, n:].T @ blocks[:n, n:], atol=1e-14)
    assert_array_equal(model.observation_cov, 3 * np.eye(2))


@pytest.mark.parametrize(
    ("y", "timing"),
    [
        (Y, {"dt": np.diff(SECONDS)}),
        (Y, {"times": SECONDS + 1e3}),
        (Y, {"times": STAMPS}),
        (Y, {"times": pd.Series(STAMPS)}),
        (Y, {"times": [datetime(2024, 1, 1) + timedelta(seconds=s) for s in SECONDS]}),
        (Y, {"dt": STAMPS[1:] - STAMPS[:-1]}),
        (pd.Series(Y, SECONDS), {}),
        (pd.Series(Y, STAMPS.tz_convert("Europe/Berlin")), {}),  # across a change of the clocks
        (pd.Series(Y, STAMPS.as_unit("ms"), dtype="Float64"), {}),
        (pd.DataFrame({"x": Y}, STAMPS - STAMPS[0]), {}),
        (np.ma.masked_equal([0, 1, 1.5, -99, 9], -99), {"times": SECONDS}),
        ([0, 1, 1.5, None, 9], {"times": list(SECONDS)}),
    ],
)
def test_every_spelling_of_times_and_gaps(y, timing):
    expected = kalman.smooth(MOVING.discretize(np.diff(SECONDS)), Y)
    assert_allclose(kalman.smooth(MOVING, y, **timing).mean, expected.mean)


def test_tables_keep_the_index():
    result = kalman.smooth(MOVING, pd.Series(Y, STAMPS))
    table = result.to_frame()
    assert table.index.equals(STAMPS)
    assert list(table) == ["position", "velocity", "position_std", "velocity_std", "nis"]
    assert_allclose(result.interval(0.95)[1][:, 1], table.velocity + 1.959964 * table.velocity_std)
    batch = kalman.smooth(MOVING, np.stack([-Y, Y])[..., None], times=SECONDS).to_frame()
    assert_allclose(batch.loc[1], table)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(1990, 1997),
        pd.Index(np.arange(7) * 0.1),
        pd.period_range("2020-01", periods=7, freq="M"),
        pd.DatetimeIndex(list(pd.date_range("2020-01-01", periods=7, freq="MS"))),
        pd.timedelta_range(0, periods=7, freq="5min"),
    ],
)
def test_a_forecast_continues_the_index(index):
    ahead = kalman.forecast(MOVING, pd.Series(Y, index[:5]), 2)
    padded = kalman.filter(MOVING, pd.Series([*Y, np.nan, np.nan], index))
    found = ahead.to_frame().index
    assert found.equals(index[5:]) or np.allclose(found, index[5:])
    assert_allclose(ahead.mean, padded.mean[5:])
    assert_allclose(ahead.to_frame().y0_std ** 2, padded.cov[5:, 0, 0] + 0.5)


def test_a_forecast_at_irregular_times_and_of_a_batch():
    with pytest.raises(ValueError, match="give times for all 7 steps"):
        kalman.forecast(MOVING, pd.Series(Y, SECONDS), 2)
    times = [*SECONDS, 6, 10]
    ahead = kalman.forecast(MOVING, np.stack([Y, 2 * Y])[..., None], 2, times=times)
    last = kalman.filter(MOVING, Y, times=SECONDS).mean[-1]
    assert_allclose(ahead.observation_mean[:, 1, 0], np.array([1, 2]) * (last @ [1, 4.75]))
    assert list(ahead.index) == [6, 10]


def test_simulation_has_the_joint_moments():
    rng, count = np.random.default_rng(0), 1500
    model = random_model(rng, 2, 1, 3)
    draws = np.array([kalman.simulate(model, 3, rng=rng) for _ in range(count)])
    flat = np.array([np.hstack([draw.states, draw.observations]).ravel() for draw in draws])
    mean, cov = (np.array(moment, float) for moment in joint(model, 3, None))
    white = np.linalg.solve(np.linalg.cholesky(cov), (flat - mean).T)
    assert_allclose(white.mean(axis=1), 0, atol=4 / np.sqrt(count))
    assert_allclose(np.cov(white), np.eye(9), atol=4 * np.sqrt(2 / count))
    first, second = (kalman.simulate(MOVING, 4, dt=1, rng=1).to_frame() for _ in range(2))
    assert first.equals(second)
    assert list(first.iloc[0, :2]) == [0, 0]


def test_a_model_is_its_own_copy_and_cannot_change():
    noise = np.eye(1)
    model = plain(transition_cov=noise)
    noise[0, 0] = 7
    for version in model, pickle.loads(pickle.dumps(model)):
        assert version.transition_cov == 1
        with pytest.raises(ValueError, match="read-only"):
            version.transition[0, 0] = 2
        with pytest.raises(AttributeError):
            version.transition = 2


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transition": np.ones((2, 3))}, r"transition has shape \(2, 3\); expected \(2, 2\)"),
        ({"transition": [1, 1]}, r"transition has shape \(2,\)"),
        ({"transition": [[1, np.inf], [0, 1]]}, "transition holds NaN or an infinite"),
        ({"transition": [[1, 1], [0]]}, "transition must be an array of real numbers"),
        ({"transition": 1j * np.eye(2)}, "transition must be an array of real numbers"),
        ({"observation": np.ones((2, 3))}, r"observation has shape \(2, 3\)"),
        ({"transition_cov": 1.0}, r"transition_cov has shape \(\); expected \(2, 2\)"),
        ({"transition_cov": [1.0, 1.0]}, r"transition_cov has shape \(2,\)"),
        ({"transition_cov": np.diag([1e8, -1e-8])}, "transition_cov has a negative variance"),
        ({"transition_cov": [np.eye(2), -np.eye(2)]}, r"transition_cov\[1\] has a negative"),
        ({"observation_cov": [[1, 0.5], [0, 1]]}, "observation_cov is not symmetric"),
        ({"initial_cov": [[1, 2], [2, 1]]}, "initial_cov has a correlation above one"),
        ({"initial_cov": [[0, 1e-9], [1e-9, 1]]}, "initial_cov has a correlation above one"),
        ({"n": 3, "initial_cov": 1.9 * np.eye(3) - 0.9}, "initial_cov has a negative eigenvalue"),
        ({"initial_cov": np.diag([np.inf, 1])}, "initial_cov holds an infinite.*diffuse=True"),
        ({"initial_cov": None}, "initial_cov is missing"),
        ({"diffuse": [0, 1]}, "diffuse is"),
        ({"state_names": "ab"}, "state_names is"),
        ({"transition": [np.eye(2)] * 3, "observation": [np.eye(2)] * 3}, "expected T - 1 for"),
    ],
)
def test_bad_models(changes, message):
    with pytest.raises(ValueError, match=message):
        plain(**{"n": 2} | changes)


EYES = {"observation": np.eye(2), "observation_cov": np.eye(2)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kalman.filter(plain(2), Y), r"y has shape \(5,\); expected \(T, 2\)"),
        (lambda: kalman.filter(plain(), np.ones((5, 2))), r"y\[..., None\]"),
        (lambda: kalman.filter(plain(), []), "at least one step"),
        (lambda: kalman.smooth(plain(), [1, -np.inf]), r"y\[1, 0\] is infinite"),
        (lambda: kalman.filter(plain(), ["1", "2"]), "y must be"),
        (lambda: kalman.filter(plain(), pd.Series(Y, STAMPS[::-1])), "index run backward"),
        (lambda: kalman.filter(plain(transition=np.ones((5, 1, 1))), Y), "T - 1 = 4"),
        (lambda: kalman.filter(plain(), Y, dt=1), "step is fixed"),
        (lambda: kalman.filter(plain(control=1), Y), "no control input"),
        (lambda: kalman.filter(plain(control=1), Y, controls=np.ones(5)), "controls has shape"),
        (lambda: kalman.filter(plain(transition=1e9), [np.nan] * 99), "overflowed"),
        (lambda: kalman.filter(Y, plain()), "expected a kalman model"),
        (lambda: kalman.filter(MOVING, Y), "give dt"),
        (lambda: kalman.filter(MOVING, Y, dt=1, times=SECONDS), "both dt and times"),
        (lambda: kalman.filter(MOVING, Y, dt=SECONDS), "dt has 5 entries"),
        (lambda: kalman.filter(MOVING, Y, times=[0, 1]), "times has shape"),
        (lambda: kalman.filter(MOVING, Y, times=np.uint8([0, 1, 3, 2, 4])), "backward at entry 3"),
        (lambda: kalman.filter(MOVING, pd.Series(Y, list("abcde"))), "to_datetime"),
        (lambda: kalman.smooth(plain(), Y, lag=-1), "lag is -1"),
        (lambda: kalman.forecast(plain(), Y, 1.5), "steps is 1.5"),
        (lambda: kalman.filter(plain(), Y).interval(95), "coverage is 95"),
        (lambda: kalman.Kinematic(3, 1, 1), "order is 3"),
        (lambda: kalman.random_walk(np.eye(2), np.eye(3)), "transition_cov has shape"),
        (lambda: kalman.update([0, 0], np.eye(2), [1], **EYES), "y has shape"),
        (lambda: kalman.update(np.eye(2), np.eye(2), np.diag([np.nan] * 2), **EYES), "pattern"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plain(observation=np.ones((2001, 1))), r"observation of shape.*at most 2,000"),
        (lambda: kalman.constant_velocity(1, 1, n_axes=10**6), r"n_axes=1000000.*at most 2,000"),
        (lambda: kalman.smooth(plain(300, **ONE_SENSOR), np.zeros(20_000)), "limit of 64 GB"),
        (lambda: kalman.filter(plain(300, **ONE_SENSOR), np.zeros(100_000)), "limit of 64 GB"),
        (lambda: kalman.forecast(plain(), [1], 10**10), "limit of 64 GB"),
        (lambda: kalman.KalmanFilter(plain()).forecast(10**10), "limit of 64 GB"),
        (lambda: kalman.simulate(plain(), 10**10), "limit of 64 GB"),
    ],
)
def test_a_size_past_the_limits_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


NULLABLE = pd.DataFrame({"a": [1, None, 3], "b": [None, None, 2]}, dtype="Int64")
MASKED = np.ma.masked_equal([[1, 99], [99, 99], [3, 2]], 99)


@pytest.mark.parametrize(
    "y", [NULLABLE, NULLABLE.to_numpy(), NULLABLE.to_numpy().tolist(), MASKED, list(MASKED)]
)
def test_gaps_survive_in_lists_and_object_arrays(y):
    model, clean = plain(2), [[1, np.nan], [np.nan, np.nan], [3, 2]]
    expected = kalman.filter(model, clean).mean
    assert_array_equal(kalman.filter(model, y).mean, expected)
    live = kalman.KalmanFilter(model)
    assert_allclose([live.step(row).mean for row in getattr(y, "values", y)], expected)
    assert_array_equal(*[particle_filter.filter(model, z, 20, rng=0).mean for z in (y, clean)])
