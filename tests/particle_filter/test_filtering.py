"""Particle filters, smoothing and PMMH against the exact answers of Kalman's."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayestrack import kalman
from bayestrack import particle_filter as pf
from tests.kalman.dense import observe, plain, random_model


class Walk:
    """The same as plain(). It overwrites its argument, as users' models do."""

    def sample_initial(self, n, rng):
        return rng.standard_normal(n)

    def sample_transition(self, x, t, rng):
        x += rng.standard_normal(len(x))
        return x

    def log_likelihood(self, x, y, t):
        return -0.5 * ((y - x) ** 2 + np.log(2 * np.pi))

    def log_transition(self, x_next, x, t):
        return -0.5 * (x_next - x) ** 2


def walk_with(**methods):
    return type("Odd", (Walk,), {name: staticmethod(f) for name, f in methods.items()})()


def assert_unbiased(runs, expected):
    runs = np.asarray(runs)
    error = runs.std(axis=0, ddof=1) / np.sqrt(len(runs))
    assert (abs(runs.mean(axis=0) - expected) <= 4.5 * error + 1e-12).all()


Y = np.array([0.5, 2, np.nan, 1, -1])


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *[(Walk(), {"resampling": name}) for name in ("stratified", "residual", "multinomial")],
        *[(Walk(), {"ess_threshold": share}) for share in (0, 0.5, 1)],
        (Walk(), {"method": "auxiliary", "ess_threshold": 0.9}),
        (walk_with(log_lookahead=lambda x, y, t: -abs(y - x)), {"method": "auxiliary"}),
        (plain(), {"method": "guided"}),
        (plain(), {"method": "auxiliary", "ess_threshold": 1}),
    ],
)
def test_the_likelihood_is_unbiased_with_few_particles(model, options):
    rng = np.random.default_rng(0)
    runs = [pf.filter(model, Y, 12, rng=rng, **options).log_likelihood for _ in range(600)]
    assert_unbiased(np.exp(np.array(runs) - kalman.log_likelihood(plain(), Y)), 1)


@pytest.mark.parametrize("method", ["bootstrap", "guided", "auxiliary"])
def test_a_linear_gaussian_model_gives_the_kalman_answer(method):
    rng = np.random.default_rng(1)
    model = random_model(rng, 2, 2, 6)
    y = observe(model, 6, rng)
    exact = kalman.filter(model, y)
    runs = [
        pf.filter(model, y, 2000, method=method, quantiles=[0.1, 0.9], rng=rng) for _ in range(20)
    ]
    assert_unbiased([run.mean for run in runs], exact.mean)
    assert_unbiased([run.std for run in runs], exact.std)
    assert_unbiased([run.interval(0.8) for run in runs], exact.interval(0.8))


def test_looking_at_the_observation_pays_with_a_sharp_sensor():
    model = plain(observation_cov=1e-3)
    y = observe(model, 20, np.random.default_rng(0), missing=0)
    spread = {
        method: np.std(
            [pf.filter(model, y, 100, method=method, rng=s).log_likelihood for s in range(15)]
        )
        for method in ("bootstrap", "guided", "auxiliary")
    }
    assert max(spread["guided"], spread["auxiliary"]) < spread["bootstrap"] / 20


@pytest.mark.kernel
@pytest.mark.parametrize(
    "y",
    [
        np.array([np.nan, np.nan, 1]),
        [None, None, 1],
        [[None], (np.nan,), [1]],
        [pd.NA, np.ma.masked, np.float32(1)],
        np.ma.masked_equal([9, 9, 1], 9),
        pd.Series([None, None, 1], dtype="Int64"),
    ],
)
def test_gaps_add_nothing(y):
    result = pf.filter(Walk(), y, 50, rng=0)
    assert list(result.log_likelihoods[:2]) == [0, 0]
    assert list(result.ess[:2]) == [50, 50]
    assert (
        result.log_likelihood == pf.filter(Walk(), [np.nan, np.nan, 1.0], 50, rng=0).log_likelihood
    )


def test_resampling_follows_the_effective_sample_size():
    result = pf.filter(Walk(), np.tile(Y, 8), 200, ess_threshold=0.4, rng=0)
    assert_array_equal(result.resampled[1:], result.ess[:-1] < 80)
    assert 0 < result.resampled.sum() < 39


@pytest.mark.kernel
def test_any_observation_and_any_shape_of_state():
    model = walk_with(
        sample_initial=lambda n, rng: np.broadcast_to(np.arange(n)[:, None, None], (n, 2, 3)),
        sample_transition=lambda x, t, rng: np.where(x == 0, np.nan, x + 0.5),
        log_likelihood=lambda x, y, t: np.where(x[:, 0, 0] > y["above"], 0, -np.inf),
    )
    result = pf.filter(model, [{"above": 0}, {"above": 2}], 4, keep_history=True, ess_threshold=0)
    assert_allclose(result.mean, np.broadcast_to([[[2]], [[3]]], (2, 2, 3)))
    assert_allclose(result.history.particles[1, 1:, 0, 0], [1.5, 2.5, 3.5])
    assert result.to_frame().shape == (2, 13)


def test_history_and_tables():
    y = pd.Series(Y, pd.date_range("2024-01-01", periods=5))
    kept = pf.filter(Walk(), y, keep_history=True, rng=0)
    asked = pf.filter(Walk(), y, quantiles=[0.025, 0.975], rng=0)
    assert_allclose((kept.history.particles * kept.history.weights).sum(axis=1), asked.mean)
    assert_array_equal(kept.interval(), asked.interval())
    assert list(asked.to_frame()) == ["x0", "x0_std", "x0_q0.025", "x0_q0.975", "ess"]
    assert asked.to_frame().index.equals(y.index)
    assert_allclose(asked.interval(0.6827)[1], asked.mean + asked.std, atol=1e-4)
    assert kept.quantile(0.5).shape == (5,)
    with pytest.raises(ValueError, match="was not kept"):
        asked.quantile(0.5)


def test_memory_does_not_grow_with_particles_times_steps():
    pf.filter(Walk(), Y)
    tracemalloc.start()
    result = pf.filter(Walk(), np.zeros(500), 5000, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.history is None
    assert peak < 25 * 5000 * 8


@pytest.mark.parametrize("method", ["bootstrap", "auxiliary"])
def test_stepwise_survives_refusals_and_pickling(method):
    whole = pf.filter(Walk(), Y, 100, method=method, quantiles=0.5, rng=0)
    live, steps = pf.ParticleFilter(Walk(), 100, method=method, rng=0), []
    for y in Y:
        for bad in np.inf, 1e200, np.ones((3, 100)):
            with pytest.raises(ValueError, match=f"step {len(steps)}"), np.errstate(over="ignore"):
                live.step(bad)
        live = pickle.loads(pickle.dumps(live))
        steps.append(live.step(y))
    assert_array_equal([step.mean for step in steps], whole.mean)
    assert_array_equal([step.quantile(0.5) for step in steps], whole.quantile(0.5))
    assert live.log_likelihood == pytest.approx(whole.log_likelihood)
    assert not steps[-1].particles.flags.writeable


@pytest.mark.parametrize(
    ("model", "moves"), [(Walk(), 3), (Walk(), None), (Walk(), 0), (plain(), 2)]
)
def test_smoothing_gives_the_kalman_answer(model, moves):
    exact = kalman.smooth(plain(), Y)
    runs = [pf.smooth(model, Y, 1000, n_paths=150, moves=moves, rng=seed) for seed in range(16)]
    assert_unbiased([run.mean.ravel() for run in runs], exact.mean.ravel())
    assert_unbiased([run.std.ravel() for run in runs], exact.std.ravel())
    assert_unbiased([run.interval(0.5)[0].ravel() for run in runs], exact.interval(0.5)[0].ravel())


def test_backward_sampling_keeps_early_paths_apart():
    y = observe(plain(), 200, np.random.default_rng(0))[:, 0]
    traced, sampled = (pf.smooth(Walk(), y, 200, moves=moves, rng=0) for moves in (0, 3))
    assert len(set(traced.paths[:, 0])) < 10 < 50 < len(set(sampled.paths[:, 0]))


def test_pmmh_samples_the_exact_posterior():
    """The unknown is the sensor's offset, on a prior that is cut off at zero."""

    def build(parameters):
        assert parameters[0] > 0
        return walk_with(log_likelihood=lambda x, y, t: -0.5 * (y - parameters[0] - x) ** 2)

    def log_prior(parameters):
        return -0.5 * parameters[0] ** 2 if parameters[0] > 0 else -np.inf

    grid = np.linspace(0.005, 5.995, 600)
    weights = pf.normalize(
        kalman.log_likelihood(plain(), (Y - grid[:, None])[..., None]) - grid**2 / 2
    )
    chain = pf.pmmh(
        build, Y, 3.0, log_prior=log_prior, n_samples=4000, step_size=50, n_particles=15, rng=0
    )
    blocks = chain.samples.reshape(20, -1)
    assert_unbiased(blocks.mean(axis=1), weights @ grid)
    assert_unbiased((blocks**2).mean(axis=1), weights @ grid**2)
    assert 0.1 < chain.acceptance_rate < 0.6
    assert list(chain.to_frame(["offset"])) == ["offset", "log_likelihood"]


def test_pmmh_rejects_parameters_that_rule_the_data_out():
    def build(parameters):
        return walk_with(log_likelihood=lambda x, y, t: x * 0 - (np.inf if parameters > 1 else 0))

    chain = pf.pmmh(build, [0.0], 0.9, log_prior=lambda p: -(p**2), n_warmup=0, n_samples=99, rng=0)
    assert chain.samples.max() <= 1


def impossible_at_3(x, y, t):
    return np.full(len(x), -np.inf if t == 3 else 0)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (walk_with(log_likelihood=impossible_at_3), {}, "weight zero at step 3"),
        (walk_with(log_likelihood=impossible_at_3), {"method": "auxiliary"}, "zero at step 3"),
        (walk_with(log_likelihood=lambda x, y, t: x[:, None]), {}, r"shape \(9, 1\) at step 0"),
        (walk_with(log_likelihood=lambda x, y, t: 0.0), {}, r"log_likelihood returned shape \(\)"),
        (walk_with(log_likelihood=lambda x, y, t: x * np.nan), {}, "is nan at step 0"),
        (walk_with(sample_initial=lambda n, rng: np.ones((2, n))), {}, "on the first axis"),
        (walk_with(sample_initial=lambda n, rng: ["a"] * n), {}, "expected real numbers"),
        (walk_with(sample_transition=lambda x, t, rng: x + x[:, None]), {}, r"\(9, 9\) at step 1"),
        (
            walk_with(sample_transition=lambda x, t, rng: x + (np.nan if t == 2 else 0)),
            {},
            "step 2",
        ),
        (walk_with(propose=lambda x, y, t, rng: x), {"method": "guided"}, "must return a tuple"),
        (walk_with(log_transition=lambda a, b, t: a * np.nan), {}, "log_transition returned nan"),
        (Walk, {}, "expected an instance"),
        (object(), {"moves": 0}, "no method sample_initial"),
        (object(), {}, "no method log_transition"),
        (Walk(), {"method": "guided"}, "no method propose"),
        (Walk(), {"method": "best"}, "method is 'best'"),
        (Walk(), {"ess_threshold": 50}, "ess_threshold is 50"),
        (Walk(), {"n_particles": 10.5}, "expected a whole number"),
        (Walk(), {"y": []}, "y is empty"),
        (Walk(), {"y": 1.0}, "one observation for each step"),
        (Walk(), {"y": [0, np.inf]}, "infinite at step 1"),
        (plain(diffuse=True), {}, "diffuse start"),
        (plain(control=1), {}, "transition_offset"),
        (plain(2), {}, "y has shape"),
        (replace(plain(), transition=[[[1]]]), {}, "no entry for step 2"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pf.smooth(model, **{"y": Y, "n_particles": 9, "rng": 0} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": [np.nan]}, "start is"),
        ({"step_size": 0}, "step_size is"),
        ({"log_prior": lambda p: -np.inf}, "-inf at start"),
        ({"log_prior": lambda p: np.nan}, "log_prior is nan"),
    ],
)
def test_pmmh_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        pf.pmmh(lambda p: Walk(), Y, **{"start": [0], "log_prior": lambda p: 0} | options)


def test_a_size_past_the_limit_is_refused():
    with pytest.raises(ValueError, match=r"n_particles=10,000,000,000 .* limit of 64 GB"):
        pf.ParticleFilter(Walk(), 10**10)
    with pytest.raises(ValueError, match=r"history of 100,000 particles .* limit of 64 GB"):
        pf.filter(Walk(), np.zeros(10**5), 10**5, keep_history=True)
    with pytest.raises(ValueError, match=r"n_paths=10,000,000,000 .* limit of 64 GB"):
        pf.smooth(Walk(), [1, 2], n_paths=10**10, moves=0)


def test_labels_in_pandas_reach_the_model_as_they_are():
    class Weather:
        def sample_initial(self, n, rng):
            return np.arange(n) % 2

        def sample_transition(self, x, t, rng):
            return x

        def log_likelihood(self, x, y, t):
            return np.log(np.where(x == {"sun": 0, "rain": 1}[np.ravel(y)[0]], 0.8, 0.2))

    seen = pd.Series(["rain", None, "rain"])
    table = pd.DataFrame({"sky": ["rain"], "wind": [3.0]})
    result = pf.filter(Weather(), seen, 1e2, ess_threshold=0)
    assert result.mean == pytest.approx([0.8, 0.8, 16 / 17])
    assert pf.filter(Weather(), table, 100).mean == pytest.approx([0.8])
    live = pf.ParticleFilter(Weather(), 100)
    assert live.step(table.iloc[0]).mean == pytest.approx(0.8)
