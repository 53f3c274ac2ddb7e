from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayestrack import kalman
from tests.kalman.dense import observe, random_model

both_kinds = pytest.mark.parametrize("kind", [kalman.Extended, kalman.Unscented])


def swing(x):
    return np.array([x[0] + 0.1 * x[1], x[1] - 0.98 * np.sin(x[0])])


def swing_slope(x):
    return np.array([[1, 0.1], [-0.98 * np.cos(x[0]), 1]])


PENDULUM = {
    "transition": swing,
    "transition_cov": np.diag([1e-3, 1e-2]),
    "observation": lambda x: np.sin(x[0]),
    "observation_cov": 0.1,
    "initial_mean": [1.0, 0.0],
    "initial_cov": np.diag([0.2, 0.3]),
}


def textbook(transform, y):
    """The covariance form of the filter and the smoother, for any way to carry moments."""
    mean, cov = np.array(PENDULUM["initial_mean"]), PENDULUM["initial_cov"]
    filtered, predicted = [], []
    for t, value in enumerate(y):
        if t:
            mean, cov, cross = transform(swing, mean, cov)
            cov = cov + PENDULUM["transition_cov"]
            predicted.append((mean, cov, cross))
        reading, spread, cross = transform(lambda x: np.sin(x[:1]), mean, cov)
        gain = cross / (spread + 0.1)
        mean, cov = mean + gain @ (value - reading), cov - gain @ cross.T
        filtered.append((mean, cov))
    smoothed = [filtered[-1]]
    for (mean, cov), (ahead, spread, cross) in zip(filtered[-2::-1], predicted[::-1], strict=True):
        gain, (later, later_cov) = cross @ np.linalg.inv(spread), smoothed[-1]
        smoothed.append((mean + gain @ (later - ahead), cov + gain @ (later_cov - spread) @ gain.T))
    return filtered, smoothed[::-1]


def tangent(function, mean, cov):
    slope = swing_slope(mean) if function is swing else np.array([[np.cos(mean[0]), 0]])
    return function(mean), slope @ cov @ slope.T, cov @ slope.T


def sigma_points(alpha, beta, kappa):
    def transform(function, mean, cov):
        scale = alpha**2 * (2 + kappa)
        offsets = np.linalg.cholesky(scale * cov).T
        offsets = np.vstack([np.zeros(2), offsets, -offsets])
        values = np.array([function(mean + offset) for offset in offsets])
        weights = np.array([1 - 2 / scale, *[0.5 / scale] * 4])
        centre = weights @ values
        weights[0] += 1 - alpha**2 + beta
        weighted = weights[:, None] * (values - centre)
        return centre, (values - centre).T @ weighted, offsets.T @ weighted

    return transform


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("model", "transform"),
    [
        (kalman.Extended(**PENDULUM), tangent),
        (
            kalman.Extended(
                **PENDULUM,
                transition_jacobian=swing_slope,
                observation_jacobian=lambda x: [np.cos(x[0]), 0],
            ),
            tangent,
        ),
        (kalman.Unscented(**PENDULUM), sigma_points(1, 2, 0)),
        (kalman.Unscented(**PENDULUM, alpha=0.01, kappa=1), sigma_points(0.01, 2, 1)),
    ],
)
def test_equals_the_textbook(model, transform):
    y = kalman.simulate(model, 20, rng=0).observations
    filtered, smoothed = textbook(transform, y)
    for run, expected in (kalman.filter, filtered), (kalman.smooth, smoothed):
        assert_allclose(run(model, y).mean, [mean for mean, _ in expected], atol=1e-8)
        assert_allclose(run(model, y).cov, [cov for _, cov in expected], atol=1e-8)
    live = kalman.KalmanFilter(model, lag=19)
    assert_allclose([live.step(row).mean for row in y], [mean for mean, _ in filtered], atol=1e-8)
    assert_allclose(live.smoothed().mean, [mean for mean, _ in smoothed], atol=1e-8)
    assert_allclose(live.forecast(3).observation_cov, kalman.forecast(model, y, 3).observation_cov)


@pytest.mark.kernel
@both_kinds
@given(seed=st.integers(0, 10**6), singular=st.booleans())
def test_a_linear_model_gives_the_kalman_answer(kind, seed, singular):
    rng = np.random.default_rng(seed)
    linear = random_model(
        rng, 3, 2, singular=singular, control=np.ones((3, 1)), observation_cov=np.eye(2)
    )
    model = kind(
        transition=lambda x, control: linear.transition @ x + linear.transition_offset + control,
        transition_cov=linear.transition_cov,
        observation=lambda x: linear.observation @ x + linear.observation_offset,
        observation_cov=linear.observation_cov,
        initial_mean=linear.initial_mean,
        initial_cov=linear.initial_cov,
    )
    controls = rng.normal(size=(2, 5, 1))
    y = np.stack([observe(linear, 6, rng, controls=pushes) for pushes in controls])
    ours, exact = (kalman.smooth(each, y, controls=controls) for each in (model, linear))
    for name in "mean", "cov", "log_likelihood":
        assert_allclose(getattr(ours, name), getattr(exact, name), rtol=1e-8, atol=1e-8)


@both_kinds
def test_angles_wrap_and_time_is_passed_on(kind):
    def turn(x, dt):
        x += 2 * dt  # a function may overwrite its argument
        return x

    noise = {"transition_cov": 0.01, "observation_cov": 0.01, "initial_cov": 0.1}
    model = kind(
        transition=turn,
        observation=lambda x, t: np.angle(np.exp(1j * (x + t))),
        initial_mean=np.pi,
        angles=[0],
        **noise,
    )
    times = np.random.default_rng(0).random(30).cumsum()
    drawn = kalman.simulate(model, 30, times=times, rng=0)
    assert abs(drawn.observations).max() <= np.pi
    known = 2 * (times - times[0]) + np.pi
    rest = np.angle(np.exp(1j * (drawn.observations[:, 0] - known - np.arange(30))))
    expected = kalman.smooth(kalman.random_walk(**noise), rest, times=times)
    result = kalman.smooth(model, drawn.observations, times=times)
    assert_allclose(result.mean[:, 0], expected.mean[:, 0] + known)


@both_kinds
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transition": np.eye(2)}, "expected a function"),
        ({"transition": lambda x, u: x}, "takes an argument 'u'"),
        ({"transition": lambda x: x[:, None]}, r"transition returned shape \(2, 1\) at step 1"),
        ({"observation": lambda x: None}, "observation returned"),
        ({"observation": lambda x, t: np.nan if t else 0}, "NaN or an infinite value at step 1"),
        ({"angles": [1]}, "angles is"),
    ],
)
def test_bad_functions(kind, changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kalman.filter(kind(**PENDULUM | changes), [0.0, 1.0])


def test_fit_agrees_with_the_linear_model():
    start = {"transition_cov": 1.0, "observation_cov": 1.0, "initial_mean": 0, "initial_cov": 1.0}
    linear = kalman.LinearGaussian(transition=1, observation=1, **start)
    model = kalman.Unscented(transition=np.copy, observation=np.copy, **start)
    y = kalman.simulate(linear, 25, rng=0).observations
    ours, exact = (kalman.fit(each, y, estimate="observation_cov") for each in (model, linear))
    assert_allclose(ours.model.observation_cov, exact.model.observation_cov, rtol=1e-5)


def test_other_refusals():
    model = kalman.Unscented(**PENDULUM)
    with pytest.raises(ValueError, match="alpha, beta and kappa"):
        replace(model, beta=0, kappa=-1)
    with pytest.raises(ValueError, match=r"y\[1, 0\] is infinite"):
        kalman.filter(model, [0, np.inf])
    with pytest.raises(ValueError, match="only in a linear model"):
        kalman.KalmanFilter(model).predict(transition=np.eye(2))
