import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayestrack import kalman
from tests.kalman.dense import observe, plain, random_model


@pytest.mark.kernel
@pytest.mark.parametrize("n_steps", [None, 9])
@pytest.mark.parametrize("diffuse", [False, True])
def test_equals_the_whole_series(n_steps, diffuse):
    rng = np.random.default_rng(2)
    model = random_model(rng, 2, 2, n_steps, control=rng.normal(size=(2, 1)), diffuse=diffuse)
    controls = rng.normal(size=(8, 1))
    y = observe(model, 9, rng, missing=0.3, controls=controls)
    whole = kalman.filter(model, y, controls=controls)
    lagged = kalman.smooth(model, y, controls=controls, lag=3)
    live = kalman.KalmanFilter(model, lag=3)
    for t, row in enumerate(y):
        step = live.step(row, control=controls[t - 1])
        for name in "mean", "cov", "innovation", "standardized_innovation", "nis":
            assert_allclose(getattr(step, name), getattr(whole, name)[t], rtol=1e-10)
        assert_allclose(live.mean, step.mean)
        assert_allclose(live.cov, step.cov)
        assert step.log_likelihood == pytest.approx(whole.log_likelihoods[t])
        window = live.smoothed()
        assert list(window.index) == list(range(max(t - 3, 0), t + 1))
        if t >= 3:
            assert_allclose(window.mean[0], lagged.mean[t - 3])
            assert_allclose(window.cov[0], lagged.cov[t - 3])
    assert live.log_likelihood == pytest.approx(whole.log_likelihood)
    assert "mean=" in repr(step)


def test_two_sensors_and_steps_with_no_reading():
    rng = np.random.default_rng(0)
    model = random_model(rng, 2, 2, observation_offset=None, observation_cov=np.diag([1.0, 2.0]))
    y = observe(model, 5, rng, missing=0)
    y[[0, 2, 4]] = np.nan
    live = kalman.KalmanFilter(model, lag=4)
    assert_allclose(live.smoothed().mean[0], model.initial_mean)
    for t, row in enumerate(y):
        if t:
            live.predict()
        if t % 2:
            live.update(row[0], observation=model.observation[:1], observation_cov=1)
            live.update([None, row[1]])
    assert_allclose(live.mean, kalman.filter(model, y).mean[-1])
    assert_allclose(live.smoothed().cov, kalman.smooth(model, y).cov)
    assert_allclose(live.smoothed().mean, kalman.smooth(model, y).mean)


def test_matrices_given_for_one_step():
    rng = np.random.default_rng(0)
    moves, looks = rng.normal(size=(3, 2, 2)), rng.normal(size=(4, 2, 2))
    noises = rng.random((7, 1, 1)) * np.eye(2)
    model = plain(
        2,
        transition=moves,
        transition_cov=noises[:3],
        observation=looks,
        observation_cov=noises[3:],
    )
    y, live = observe(model, 4, rng), kalman.KalmanFilter(plain(2))
    for t, row in enumerate(y):
        if t:
            live.predict(transition=moves[t - 1], transition_cov=noises[t - 1])
        live.update(row, observation=looks[t], observation_cov=noises[3 + t])
    assert_allclose(live.cov, kalman.filter(model, y).cov[-1])
    assert_allclose(live.mean, kalman.filter(model, y).mean[-1])


@pytest.mark.parametrize("order", [0, 1, 2])
def test_two_short_predictions_equal_one_long(order):
    n = order + 1
    model = kalman.Kinematic(order, 2.0, 1.0, initial_mean=np.arange(n), initial_cov=np.eye(n))
    twice, once = kalman.KalmanFilter(model), kalman.KalmanFilter(model)
    twice.predict(0.3)
    twice.predict(timedelta(seconds=0.7))
    once.predict(1)
    assert_allclose(twice.mean, once.mean)
    assert_allclose(twice.cov, once.cov)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda live: live.step([1.0, 2.0], dt=1.0), r"y has shape \(2,\)"),
        (lambda live: live.step(np.inf, dt=1.0), "infinite"),
        (lambda live: live.step("high", dt=1.0), "y must be"),
        (lambda live: live.step(1.0, dt=-1.0), "dt holds -1"),
        (lambda live: live.step(1.0, dt=np.nan), "dt holds NaN"),
        (lambda live: live.step(1.0, dt=[1.0, 2.0]), "dt has 2 entries"),
        (lambda live: live.step(1.0), "give dt"),
        (lambda live: live.step(1.0, dt=1.0, control=[1.0]), "no `control`"),
        (lambda live: live.update(1.0, observation_cov=-1), "observation_cov has a negative"),
        (lambda live: live.predict(1.0, transition=np.eye(3)), "transition has shape"),
    ],
)
@pytest.mark.parametrize("waiting", [False, True])
def test_a_refused_call_changes_nothing(call, message, waiting):
    live = kalman.KalmanFilter(kalman.constant_velocity(1.0, 1.0), lag=2)
    for y in 0.0, 1.0, 3.0:
        live.step(y, dt=0.5)
    if waiting:
        live.predict(0.5)
    twin = copy.deepcopy(live)
    with pytest.raises(ValueError, match=message):
        call(live)
    assert_array_equal(live.smoothed().mean, twin.smoothed().mean)
    assert_array_equal(live.step(4.0, dt=0.5).cov, twin.step(4.0, dt=0.5).cov)
    assert (live.t, live.log_likelihood) == (twin.t, twin.log_likelihood)


def test_a_column_is_not_broadcast_against_a_control():
    with pytest.raises(ValueError, match=r"initial_mean has shape \(2, 1\); expected \(2,\)"):
        plain(2, initial_mean=np.zeros((2, 1)), control=np.eye(2))
    live = kalman.KalmanFilter(plain(2, control=np.eye(2)))
    with pytest.raises(ValueError, match=r"control has shape \(2, 1\)"):
        live.predict(control=np.ones((2, 1)))
    with pytest.raises(ValueError, match=r"control has shape \(2, 1\)"):
        live.step([0, 0], control=np.ones((2, 1)))
    with pytest.raises(ValueError, match=r"y has shape \(2, 1\)"):
        live.update(np.ones((2, 1)))
    with pytest.raises(ValueError, match="lag=1 or more"):
        live.smoothed()


def test_matrices_run_out():
    live = kalman.KalmanFilter(plain(transition=[[[1.0]]]))
    live.step(1.0)
    live.step(None)
    with pytest.raises(
        ValueError, match="transition varies with time, and has no entry for step 2"
    ):
        live.step(1.0)


def test_forecast_leaves_the_filter_alone():
    rng = np.random.default_rng(0)
    model, controls = random_model(rng, 2, 2, control=np.eye(2)), rng.normal(size=(6, 2))
    y, live = rng.normal(size=(4, 2)), kalman.KalmanFilter(model)
    for t, row in enumerate(y):
        live.step(row, control=controls[t - 1])
    ahead = live.forecast(3, controls=controls[3:])
    expected = kalman.forecast(model, y, 3, controls=controls)
    for name in "mean", "cov", "observation_mean", "observation_cov", "index":
        assert_allclose(getattr(ahead, name), getattr(expected, name))
    assert live.t == 3


def test_pickles_and_runs_in_threads():
    y = np.random.default_rng(0).normal(size=300)
    live = kalman.KalmanFilter(kalman.constant_velocity(1.0, 1.0))
    live.step(0.0)
    live.predict(0.1)
    twin = pickle.loads(pickle.dumps(live))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda f: [f.step(v, dt=0.1).mean for v in y], [live, twin])
    assert_array_equal(first, second)
    assert_allclose(twin.forecast(2, dt=[1, 2]).mean[1, 0], twin.mean @ [1, 3])


@pytest.mark.parametrize("name", ["R", "x", "observation_cov", "model", "lag", "mean"])
def test_an_assignment_that_would_be_ignored_is_refused(name):
    with pytest.raises(AttributeError, match=name):
        setattr(kalman.KalmanFilter(plain()), name, 1)


def test_a_copy_keeps_what_a_subclass_adds():
    class Named(kalman.KalmanFilter):
        pass

    live = Named(plain(), lag=1)
    live.name = "left"
    live.step(2)
    twin = copy.deepcopy(live)
    assert (twin.name, twin.lag, twin.mean[0]) == ("left", 1, live.mean[0])


def test_the_square_root_update_is_the_textbook_one():
    rng = np.random.default_rng(0)
    factor, H, means = rng.normal(size=(3, 3)), rng.normal(size=(2, 3)), rng.normal(size=(4, 3))
    sensor, y = np.array([[1.0, 0], [0.5, 2]]), rng.normal(size=2)
    P = factor @ factor.T
    gain = P @ H.T @ np.linalg.inv(H @ P @ H.T + sensor @ sensor.T)
    found = kalman.square_root_update(means, factor, y, observation=H, observation_factor=sensor)
    assert found.mean == pytest.approx(means + (y - means @ H.T) @ gain.T)
    assert found.cov == pytest.approx(P - gain @ H @ P)
    with pytest.raises(ValueError, match=r"have shapes \(4, 3\), \(2, 2\)"):
        kalman.square_root_update(means, sensor, y, observation=H, observation_factor=sensor)
    with pytest.raises(ValueError, match="a matrix is not finite"):
        kalman.square_root_update(means, P * np.nan, y, observation=H, observation_factor=sensor)
