"""The filter and the smoothers against dense conditioning, and their numerical promises."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayestrack import kalman
from tests.kalman.dense import assert_matches, condition, observe, plain, random_model


def check(model, y, controls=None, lags=(0, 1, 99)):
    truth = condition(model, y, controls)
    for lag in lags:
        assert_matches(kalman.smooth(model, y, lag=lag, controls=controls), truth, lag)


def assert_covariances(cov):
    assert_array_equal(cov, cov.swapaxes(-1, -2))
    std = np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
    assert np.isfinite(std).all()
    scale = np.where(std > 0, std, 1)
    assert np.linalg.eigvalsh(cov / scale[..., None] / scale[..., None, :]).min() > -1e-14


each_kind = pytest.mark.parametrize(
    "kind", ["plain", "singular", "diffuse", "singular diffuse", "wide"]
)


def check_kind(kind, seed, n, m, T):
    rng = np.random.default_rng(seed)
    changes = {}
    if "diffuse" in kind:
        changes["diffuse"] = rng.random(n) < 0.7
    if kind == "wide":
        sizes = {"transition_cov": n, "observation_cov": m, "initial_cov": n}
        changes = {name: np.diag(10.0 ** rng.integers(-8, 9, size)) for name, size in sizes.items()}
    model = random_model(rng, n, m, T, singular="singular" in kind, **changes)
    check(model, observe(model, T, rng))


@pytest.mark.kernel
@each_kind
@given(seed=st.integers(0, 10**6), n=st.integers(1, 4), m=st.integers(1, 3), T=st.integers(1, 6))
def test_equals_dense_conditioning(kind, seed, n, m, T):
    check_kind(kind, seed, n, m, T)


@pytest.mark.kernel
@each_kind
@pytest.mark.parametrize(("n", "m"), [(17, 11), (21, 6), (24, 8)])
def test_large_models_equal_dense_conditioning(kind, n, m):
    check_kind(kind, n, n, m, 5)


def test_a_precise_sensor_after_a_vague_start_in_a_large_model():
    model = plain(
        transition=np.eye(18) + np.eye(18, k=9),
        transition_cov=1e-8 * np.eye(18),
        observation=np.eye(9, 18),
        observation_cov=1e-8 * np.eye(9),
        initial_cov=1e8 * np.eye(18),
    )
    check(model, observe(model, 4, np.random.default_rng(0), missing=0))


@pytest.mark.parametrize("singular", [False, True])
def test_covariances_of_a_large_model_hold(singular):
    rng = np.random.default_rng(0)
    model = random_model(rng, 27, 4, singular=singular)
    y = observe(model, 60, rng)
    for run in kalman.filter, kalman.smooth:
        assert_covariances(run(model, y).cov)


@pytest.mark.parametrize(("n", "m"), [(9, 2), (2, 11), (17, 1)])
def test_sizes_that_span_several_blocks(n, m):
    rng = np.random.default_rng(n)
    model = random_model(rng, n, m, 3)
    check(model, observe(model, 3, rng))


@pytest.mark.kernel
def test_controls_act_between_steps():
    rng = np.random.default_rng(1)
    for control in rng.normal(size=(3, 2)), rng.normal(size=(4, 3, 2)):
        model, controls = random_model(rng, 3, 2, 5, control=control), rng.normal(size=(4, 2))
        check(model, observe(model, 5, rng, controls=controls), controls)


@pytest.mark.kernel
def test_a_settled_covariance_is_taken_up_again_after_a_gap():
    model = plain(observation_cov=0.001)
    y = observe(model, 40, np.random.default_rng(0), missing=0)
    y[20] = np.nan
    check(model, y, lags=(0, 1, 12, 99))


def test_the_seen_part_of_a_row_counts():
    assert_allclose(kalman.filter(plain(2), [[1, np.nan]]).mean, [[0.5, 0]])


def test_noise_that_varies_with_time():
    model = plain(transition_cov=[[[1]], [[100]]])
    assert kalman.filter(model, [1, 2, 3]).mean[-1, 0] == pytest.approx(2.984252, abs=5e-7)


@pytest.mark.kernel
def test_no_noise_at_all():
    model = plain(2, transition_cov=np.zeros((2, 2)), observation_cov=np.zeros((2, 2)))
    for run in kalman.filter, kalman.smooth:
        result = run(model, [[1, 2]] * 3)
        assert_allclose(result.mean, [[1, 2]] * 3)
        assert not result.cov.any()
        assert result.log_likelihood == pytest.approx(-2.5 - np.log(2 * np.pi))
        ruled_out = run(model, [[1, 2], [1, 3]])
        assert ruled_out.log_likelihood == -np.inf
        assert_allclose(ruled_out.mean, [[1, 2]] * 2)


def test_singular_start():
    check(plain(2, initial_cov=np.ones((2, 2)), transition_cov=np.zeros((2, 2))), np.eye(2))


def test_a_precise_sensor_after_a_vague_start():
    """Here the covariance form, Joseph's included, loses every digit of the velocity's variance."""
    model = plain(
        transition=[[1, 1], [0, 1]],
        transition_cov=1e-8 * np.eye(2),
        observation=[[1, 0]],
        observation_cov=1e-8,
        initial_cov=1e8 * np.eye(2),
    )
    check(model, observe(model, 8, np.random.default_rng(0), missing=0))


def test_a_noiseless_moving_average_smooths_stably():
    """A smoother that inverts the predicted covariance doubles its error at every step here."""
    model = plain(
        transition=[[0.75, 1], [0, 0]],
        transition_cov=np.outer([1, 0.5], [1, 0.5]),
        observation=[[1, 0]],
        observation_cov=0,
        initial_cov=np.eye(2),
    )
    y = observe(model, 45, np.random.default_rng(0), missing=0)
    assert_allclose(kalman.smooth(model, y).mean, condition(model, y).mean[-1], atol=1e-12)


def test_covariances_hold_over_a_million_steps():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(10**6) < 0.05, np.nan, 0.0)
    for noise, sensor in ([0, 1e-8], 1e8), ([1e8, 1e-8], 1e-8), ([0, 0], 1e-8), ([0, 1], 0):
        model = kalman.LinearGaussian(
            transition=[[1, 1], [0, 1]],
            transition_cov=np.diag(noise),
            observation=[[1, 0]],
            observation_cov=sensor,
            initial_cov=np.diag([1e8, 1e-8]),
        )
        for run in kalman.filter, kalman.smooth:
            cov = run(model, y).cov
            (a, b), (c, d) = cov.transpose(1, 2, 0)
            assert (b == c).all()
            assert ((a >= 0) & (d >= 0) & (b * b <= a * d * (1 + 1e-14))).all()


@given(st.integers(0, 10**6))
def test_covariances_hold_for_any_singular_model(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, 4, 2, singular=True)
    y = observe(model, 60, rng)
    for run in kalman.filter, kalman.smooth:
        assert_covariances(run(model, y).cov)


@pytest.mark.kernel
@given(seed=st.integers(0, 10**6), rank=st.integers(1, 3))
def test_noise_that_is_singular_but_for_rounding_stays_in_its_span(seed, rank):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-6, 7, 5)
    span = np.vstack([np.eye(rank), rng.normal(size=(5 - rank, rank))])
    cov = np.outer(units, units) * (span @ span.T)
    model = plain(5, transition=np.zeros((5, 5)), transition_cov=cov, initial_cov=cov)
    states = kalman.simulate(model, 20, rng=rng).states / units
    assert_allclose(states, states[:, :rank] @ span.T, atol=1e-12)
    prior = kalman.filter(model, np.full((2, 5), np.nan)).cov
    assert_allclose(prior / np.outer(units, units), [span @ span.T] * 2, atol=1e-13)


def test_a_change_of_units_changes_nothing_else():
    rng = np.random.default_rng(3)
    model = random_model(rng, 3, 2, singular=True, transition_offset=None)
    y, units = observe(model, 30, rng), np.array([2.0**-27, 1, 2.0**27])
    scaled = replace(
        model,
        transition=model.transition * units[:, None] / units,
        transition_cov=model.transition_cov * np.outer(units, units),
        observation=model.observation / units,
        initial_mean=model.initial_mean * units,
        initial_cov=model.initial_cov * np.outer(units, units),
    )
    assert_allclose(kalman.smooth(scaled, y).mean / units, kalman.smooth(model, y).mean, atol=1e-9)


@pytest.mark.parametrize("run", [kalman.filter, kalman.smooth])
def test_a_batch_equals_the_loop(run):
    rng = np.random.default_rng(0)
    model = random_model(rng, 2, 2, control=[[1.0], [0.5]], diffuse=[True, False])
    y, controls = rng.normal(size=(1000, 200, 2)), rng.normal(size=(1000, 199, 1))
    y[rng.random(y.shape) < 0.1] = np.nan
    y[7] = np.nan
    batch = run(model, y, controls=controls)
    loop = [run(model, series, controls=pushes) for series, pushes in zip(y, controls, strict=True)]
    for name in "mean", "cov", "log_likelihood", "nis":
        assert_allclose(getattr(batch, name), [getattr(one, name) for one in loop], 1e-10, 1e-12)
    shared = run(model, y[:3], controls=controls[2])
    assert_allclose(shared.mean[2], batch.mean[2])


@pytest.mark.kernel
@pytest.mark.parametrize("run", [kalman.filter, kalman.smooth])
@pytest.mark.parametrize("seed", range(6))
def test_series_side_by_side_keep_their_own_gaps_and_ranks(run, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    model = random_model(rng, 2, 2, 6, singular=seed % 3 > 0, diffuse=seed > 2)
    y = np.stack([observe(model, 6, rng, missing=0.4) for _ in range(11)])
    loop = [run(model, series) for series in y]
    monkeypatch.setattr("bayestrack.kalman._engine._LONG_JOB", 0)
    batch = run(model, y)
    for name in "mean", "cov", "log_likelihoods", "standardized_innovation", "nis":
        assert_allclose(getattr(batch, name), [getattr(one, name) for one in loop], 1e-9, 1e-12)


def test_innovations_are_white_under_the_true_model():
    rng = np.random.default_rng(0)
    model = random_model(rng, 2, 2, transition=[[0.9, 0.2], [0, 0.7]])
    count = 1900
    result = kalman.filter(model, observe(model, count, rng, missing=0))
    white = result.standardized_innovation
    lagged = np.hstack([white[1:], white[:-1]])
    assert_allclose(lagged.T @ lagged / count, np.eye(4), atol=4 * np.sqrt(2 / count))
    assert_allclose(result.nis, (white**2).sum(axis=1))


@pytest.mark.kernel
def test_update_shares_one_gain():
    rng = np.random.default_rng(0)
    model = random_model(rng, 3, 2, observation_offset=None)
    sensor = {"observation": model.observation, "observation_cov": model.observation_cov}
    means = rng.normal(size=(4, 3))
    for y in rng.normal(size=(4, 2)), np.array([0.3, np.nan]):
        many = kalman.update(means, model.initial_cov, y, **sensor)
        assert_allclose(many.factor @ many.factor.T, many.cov)
        for i, row in enumerate(np.broadcast_to(y, (4, 2))):
            truth = condition(replace(model, initial_mean=means[i]), row)
            one = kalman.update(means[i], model.initial_cov, row, **sensor)
            assert_allclose([many.mean[i], one.mean], [truth.mean[0, 0]] * 2)
            assert_allclose(many.cov, truth.cov[0, 0])
            assert_allclose([many.log_likelihood[i], one.log_likelihood], truth.log_likelihood)


@pytest.mark.kernel
@pytest.mark.parametrize("abreast", [False, True])
def test_a_determined_state_stays_finite_beside_one_that_is_never_determined(abreast, monkeypatch):
    """Two unknown biases, of which only a sum is seen, beside a level that a late reading fixes."""
    model = plain(
        3,
        transition_cov=np.diag([0.5, 0.25, 1]),
        observation=[[1, 3, 7], [0, 1, 0]],
        observation_cov=np.eye(2),
        diffuse=True,
    )
    y = np.array([[1, np.nan], [2, np.nan], [3, 1], [np.nan, 2]])
    truth = condition(model, y)
    monkeypatch.setattr("bayestrack.kalman._engine._LONG_JOB", 0 if abreast else 99)
    for lag in 1, 99:
        batch = kalman.smooth(model, [y] * 8, lag=lag)
        last = {name: getattr(batch, name)[-1] for name in ("mean", "cov", "std", "log_likelihood")}
        assert_matches(SimpleNamespace(**last), truth, lag)
    assert_array_equal(np.isfinite(last["std"]), [[False, True, False]] * 4)


@pytest.mark.parametrize("first_seed", [0, 50, 100])
def test_sparse_sensors_that_leave_diffuse_states_open(first_seed):
    for seed in range(first_seed, first_seed + 50):
        rng = np.random.default_rng(seed)
        n, m, n_steps = rng.integers(2, 6), rng.integers(1, 3), rng.integers(2, 6)
        model = random_model(
            rng,
            n,
            m,
            transition=np.eye(n) + np.triu(rng.integers(-1, 2, (n, n)), 1),
            observation=rng.integers(-2, 3, (n_steps, m, n)) * (rng.random((n_steps, m, n)) < 0.5),
            diffuse=True,
        )
        check(model, observe(model, n_steps, rng))
