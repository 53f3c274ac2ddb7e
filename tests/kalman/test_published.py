"""Against published numbers, statsmodels, and the results of R's KFAS that statsmodels ships."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestrack import kalman
from tests.kalman.dense import observe, plain, random_model

statsmodels = pytest.importorskip("statsmodels")

from statsmodels.datasets import macrodata, nile  # noqa: E402
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother  # noqa: E402

KFAS = Path(statsmodels.__file__).parent / "tsa/statespace/tests/results"


@pytest.fixture(scope="module")
def flow():
    return nile.load_pandas().data.set_index("year")["volume"]


def test_nile(flow):
    model = plain(transition_cov=1469.1, observation_cov=15099, initial_cov=1e7)
    filtered, smoothed = kalman.filter(model, flow), kalman.smooth(model, flow)
    assert kalman.log_likelihood(model, flow) == pytest.approx(-641.585578, abs=5e-7)
    for result, year, mean, variance in [
        (filtered, 1871, 1118.311462, 15076.236391),
        (smoothed, 1871, 1111.220258, 4030.532767),
        (smoothed, 1920, 834.763259, 2326.756870),
        (filtered, 1970, 798.370293, 4032.157942),
        (smoothed, 1970, 798.370293, 4032.157942),
    ]:
        row = result.to_frame().loc[year]
        assert (row.x0, row.x0_std**2) == pytest.approx((mean, variance), abs=5e-7)


@pytest.mark.parametrize("guess", [(1, 1), (1e-6, 1e9), (1e10, 1e-3)])
def test_nile_maximum_likelihood(flow, guess):
    found = kalman.fit(kalman.random_walk(*guess), flow)
    assert found.converged
    assert found.model.observation_cov.item() == pytest.approx(15098.5, abs=0.05)
    assert found.model.transition_cov.item() == pytest.approx(1469.2, abs=0.05)


def test_nile_by_em(flow):
    found = kalman.em(plain(diffuse=True), flow, tolerance=1e-14)
    assert found.model.observation_cov.item() == pytest.approx(15098.5, abs=0.1)
    assert found.model.transition_cov.item() == pytest.approx(1469.2, abs=0.1)


def test_kfas_with_partly_missing_rows():
    y = macrodata.load_pandas().data[["realgdp", "realcons", "realinv"]].diff().iloc[1:]
    y.iloc[0:50, 0] = y.iloc[19:70, 1] = y.iloc[39:90, 2] = y.iloc[119:130, [0, 2]] = np.nan
    kfas = pd.read_csv(KFAS / "results_smoothing_R.csv")
    result = kalman.smooth(plain(3, initial_cov=1e6 * np.eye(3)), y)
    assert_allclose(result.mean, kfas[["alphahat1", "alphahat2", "alphahat3"]], rtol=1e-8)
    assert_allclose(result.innovation, kfas[["v1", "v2", "v3"]], rtol=1e-8)
    # In the first 50 rows KFAS subtracts variances of 1e6, and keeps fewer digits.
    assert_allclose(np.linalg.det(result.cov)[50:], kfas.detV[50:], rtol=1e-8)
    assert_allclose(np.linalg.det(result.cov), kfas.detV, rtol=1e-5)
    assert result.log_likelihood == pytest.approx(-205310.9767, abs=5e-5)


TREND = {
    "transition": [[1, 1], [0, 1]],
    "transition_cov": np.diag([8.253, 2.334]),
    "observation": [[1, 0]],
    "observation_cov": 1.993,
}


@pytest.mark.parametrize(
    ("name", "arguments", "first_rows"),
    [
        ("local_level", {"transition_cov": 8.253, "observation_cov": 1.993}, [[10.2394]]),
        ("local_linear_trend", TREND, [[10.2394], [4.2039], [6.123123]]),
        ("local_linear_trend_missing", TREND, [[10.2394], [np.nan], [6.123123]]),
        (
            "common_level",
            {"n": 2, "transition_cov": np.diag([3.2324, 0]), "observation": [[1, 0], [0.1111, 1]]},
            [[10.2394, 8.2304]],
        ),
    ],
)
def test_kfas_with_a_diffuse_start(name, arguments, first_rows):
    kfas = pd.read_csv(KFAS / f"results_exact_initial_{name}_R.csv").iloc[:10]
    y = np.ones((10, len(first_rows[0])))
    y[: len(first_rows)] = first_rows
    model = plain(**arguments, diffuse=True, initial_cov=None)
    result = kalman.smooth(model, y)
    assert_allclose(result.mean, kfas.filter(like="alphahat"), rtol=1e-8)
    assert_allclose(result.cov.sum(axis=(1, 2)), kfas.sumV, rtol=1e-8)
    # KFAS leaves out the 2π of each observation that the diffuse start uses up.
    constant = model.n_states * np.log(2 * np.pi) / 2
    assert result.log_likelihood + constant == pytest.approx(kfas.llf[0], rel=1e-8)


@pytest.mark.parametrize(("n", "m", "diffuse"), [(1, 1, False), (4, 2, True), (12, 5, False)])
def test_statsmodels(n, m, diffuse):
    rng = np.random.default_rng(n)
    rotation = 0.97 * np.linalg.qr(rng.normal(size=(n, n)))[0]
    model = replace(random_model(rng, n, m), transition=rotation, diffuse=diffuse)
    y = observe(model, 500, rng, missing=0.05)
    peer = KalmanSmoother(m, n, tolerance=0)
    peer.bind(y)
    peer["transition"], peer["state_cov"] = model.transition, model.transition_cov
    peer["design"], peer["obs_cov"] = model.observation, model.observation_cov
    peer["state_intercept"], peer["selection"] = model.transition_offset, np.eye(n)
    peer["obs_intercept"] = model.observation_offset
    if diffuse:
        peer.initialize_diffuse()
    else:
        peer.initialize_known(model.initial_mean, model.initial_cov)
    theirs, filtered, smoothed = peer.smooth(), kalman.filter(model, y), kalman.smooth(model, y)
    known = slice(theirs.nobs_diffuse, None)
    for ours, expected in [
        (filtered.mean[known], theirs.filtered_state.T[known]),
        (filtered.cov[known], theirs.filtered_state_cov.T[known]),
        (smoothed.mean, theirs.smoothed_state.T),
        (smoothed.cov[known], theirs.smoothed_state_cov.T[known]),
        (filtered.log_likelihoods, theirs.llf_obs),
    ]:
        assert_allclose(ours, expected, rtol=1e-8, atol=1e-10)
