from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayestrack import kalman
from tests.kalman.dense import observe, plain, random_model

EVERYTHING = [
    "transition",
    "transition_cov",
    "observation",
    "observation_cov",
    "initial_mean",
    "initial_cov",
]


@pytest.fixture(scope="module")
def truth():
    return plain(
        2,
        transition=[[0.9, 0.1], [-0.2, 0.8]],
        transition_cov=[[1, 0.3], [0.3, 0.5]],
        observation_cov=[[0.6, -0.3], [-0.3, 0.8]],
        transition_offset=[0.5, -0.5],
        observation_offset=[3, 0],
    )


@pytest.fixture(scope="module")
def y(truth):
    rng = np.random.default_rng(0)
    return np.stack([observe(truth, 60, rng) for _ in range(6)])


def slopes(model, y, name):
    """Of the log-likelihood, in each entry of one argument."""
    value = getattr(model, name)
    for entry in np.ndindex(value.shape):
        nudge = np.zeros(value.shape)
        nudge[entry] = 1e-5
        nudge = (nudge + nudge.T) / 2 if name.endswith("cov") else nudge
        up, down = (replace(model, **{name: value + sign * nudge}) for sign in (1, -1))
        yield (kalman.log_likelihood(up, y) - kalman.log_likelihood(down, y)).sum() / 2e-5


@pytest.mark.parametrize("name", EVERYTHING)
def test_em_ends_where_the_likelihood_is_flat(truth, y, name):
    guess = replace(truth, initial_mean=[3, -3]) if name == "initial_cov" else truth
    found = kalman.em(guess, y, estimate=name, tolerance=1e-13)
    assert max(map(abs, slopes(guess, y, name))) > 0.1
    assert max(map(abs, slopes(found.model, y, name))) < 5e-3


def test_em_never_loses_likelihood(y):
    found = kalman.em(plain(2), y, estimate=EVERYTHING, max_iterations=25)
    assert not found.converged
    assert len(found.history) == 26
    assert (np.diff(found.history) > 0).all()
    assert found.log_likelihood == pytest.approx(kalman.log_likelihood(found.model, y).sum())


def test_em_with_controls_a_noiseless_state_and_matrices_that_vary():
    rng = np.random.default_rng(0)
    model = plain(
        2,
        transition=rng.normal(size=(149, 2, 2)) / 2,
        transition_cov=np.diag([2.0, 0]),
        observation=rng.normal(size=(150, 2, 2)),
        control=[[1], [2]],
    )
    controls = rng.normal(size=149)
    y = observe(model, 150, rng, controls=controls)
    inputs = {"controls": controls, "estimate": "transition_cov"}
    by_em, direct = kalman.em(model, y, tolerance=1e-13, **inputs), kalman.fit(model, y, **inputs)
    assert_allclose(by_em.model.transition_cov, direct.model.transition_cov, rtol=1e-4)


def test_fit_recovers_noise_at_irregular_times():
    rng = np.random.default_rng(0)
    times = rng.exponential(0.1, 1500).cumsum()
    y = observe(kalman.constant_velocity(300.0, 1e-3), 1500, rng, missing=0.05, times=times)
    found = kalman.fit(kalman.constant_velocity(1.0, 1.0), y, times=times)
    # Each variance rests on at least a quarter of the readings.
    error = 4 * np.sqrt(2 / 375)
    assert found.model.transition_cov.item() == pytest.approx(300, rel=error)
    assert found.model.observation_cov.item() == pytest.approx(1e-3, rel=error)


def test_fit_parameters_finds_the_least_squares_autoregression():
    def build(parameters):
        return plain(
            transition=parameters[0], transition_cov=parameters[1], observation_cov=0, initial_cov=1
        )

    y = observe(build([0.7, 0.01]), 300, np.random.default_rng(0), missing=0)[:, 0]
    slope = y[1:] @ y[:-1] / (y[:-1] @ y[:-1])
    expected = [slope, np.mean((y[1:] - slope * y[:-1]) ** 2)]
    for bounds in None, [(-1, 1), (1e-6, None)]:
        found = kalman.fit_parameters(build, y, [0, 0.5], bounds=bounds)
        assert_allclose(found.parameters, expected, rtol=1e-4)


@pytest.mark.parametrize("limits", [(None, 0.5), (0.9, 1), (0.3, 0.3), (0.3, 0.3 + 1e-7)])
def test_fit_parameters_never_leaves_its_bounds(limits):
    low, high = limits[0] or -np.inf, limits[1]

    def build(parameters):
        assert low <= parameters[0] <= high
        return plain(transition=parameters[0], transition_cov=parameters[1], observation_cov=0)

    truth = plain(transition=0.7, observation_cov=0)
    y = observe(truth, 300, np.random.default_rng(0), missing=0)[:, 0]
    slope = np.clip(y[1:] @ y[:-1] / (y[:-1] @ y[:-1]), low, high)
    found = kalman.fit_parameters(build, y, [high, 0.5], bounds=[limits, (1e-6, None)])
    assert found.converged
    assert_allclose(found.parameters, [slope, np.mean((y[1:] - slope * y[:-1]) ** 2)], rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kalman.fit(plain(), [1, 2], estimate="noise"), "estimate is"),
        (lambda: kalman.fit(plain(), [np.nan] * 3), "only NaN"),
        (lambda: kalman.fit(plain(transition_cov=0, observation_cov=0), [1]), "only zeros"),
        (lambda: kalman.em(plain(transition_cov=0, observation_cov=0), [1, 2]), "rules y out"),
        (lambda: kalman.em(kalman.random_walk(1, 1), [1, 2]), "expects a LinearGaussian"),
        (lambda: kalman.em(plain(transition_cov=[[[1]]]), [1, 2]), "varies with time"),
        (lambda: kalman.em(plain(diffuse=True), [1, 2], estimate="initial_cov"), "diffuse"),
        (lambda: kalman.em(plain(2, diffuse=True), [[1, np.nan]] * 2), "unknown"),
        (lambda: kalman.em(plain(), [1]), "one step"),
        (lambda: kalman.fit_parameters(random_model, [1], [0], bounds=[]), "bounds has 0"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
