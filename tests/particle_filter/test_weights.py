import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from bayestrack import particle_filter as pf

each_method = pytest.mark.parametrize(
    "method", ["systematic", "stratified", "residual", "multinomial"]
)
some_weights = st.lists(st.just(0.0) | st.floats(0, 1e308), min_size=1, max_size=30).filter(any)


class Extreme(np.random.Generator):
    """Every uniform point is 0, or the largest number below 1."""

    def __init__(self, high):
        super().__init__(np.random.PCG64(0))
        self.high = high

    def random(self, size):
        return np.full(size, np.nextafter(1, 0) if self.high else 0.0)

    def standard_exponential(self, size):
        return np.eye(size)[0 if self.high else -1]


@each_method
@pytest.mark.parametrize("n", [4, 7])
def test_resampling_is_unbiased(method, n):
    rng, weights, runs = np.random.default_rng(0), np.array([0.1, 0.2, 0.3, 0.4]), 4000
    copies = [np.bincount(pf.resample(weights, method, n=n, rng=rng), None, 4) for _ in range(runs)]
    multinomial = n * weights * (1 - weights)
    assert (abs(np.mean(copies, axis=0) - n * weights) < 4 * np.sqrt(multinomial / runs)).all()
    share = np.var(copies, axis=0).sum() / multinomial.sum()
    assert abs(share - 1) < 4 * np.sqrt(2 / runs) if method == "multinomial" else share < 0.6


@pytest.mark.kernel
@each_method
@given(weights=some_weights, n=st.integers(0, 50), seed=st.integers(0, 99))
def test_weight_zero_is_never_drawn(method, weights, n, seed):
    weights = np.array(weights)
    for rng in seed, Extreme(True), Extreme(False):
        indices = pf.resample(weights, method, n=n, rng=rng)
        assert len(indices) == n
        assert (weights[indices] > 0).all()
        assert (np.diff(indices) >= 0).all()


@each_method
def test_a_draw_just_under_one_stays_in_range(method):
    assert pf.resample([0.1] * 10, method, rng=Extreme(True)).max() == 9
    assert pf.resample([0.1] * 10 + [0], method, rng=Extreme(True)).max() == 9


@given(weights=st.lists(st.floats(1e-3, 1), min_size=1, max_size=30), seed=st.integers(0, 99))
def test_copies_stay_near_their_expectation(weights, seed):
    n = len(weights)
    expected = n * np.array(weights) / sum(weights)
    for method, below, above in ("systematic", 1, 1), ("stratified", 2, 2), ("residual", 1, n):
        excess = np.bincount(pf.resample(weights, method, rng=seed), None, n) - expected
        assert -below - 1e-9 < excess.min() <= excess.max() < above + 1e-9


@pytest.mark.parametrize("n", [10, 49, 1000])
def test_residual_resampling_keeps_equal_particles(n):
    assert list(pf.resample(np.full(n, 1 / n), "residual", rng=0)) == list(range(n))


@pytest.mark.kernel
def test_tiny_weights_do_not_underflow():
    assert_allclose(pf.normalize([-1000, -1001]), [0.731, 0.269], atol=5e-4)
    assert pf.effective_sample_size([-1e300] * 3) == pytest.approx(3)


@given(st.lists(st.tuples(st.floats(-50, 0), st.floats(-1e4, 1e4)), min_size=1, max_size=40))
def test_reweighting_is_bayes_rule(pairs):
    held, gained = np.array(pairs).T
    held = held - logsumexp(held)
    new = pf.reweight(held, gained)
    assert new.log_likelihood == pytest.approx(logsumexp(held + gained), abs=1e-9)
    assert_allclose(new.log_weights, held + gained - new.log_likelihood, atol=1e-9)
    assert_allclose(new.weights, np.exp(new.log_weights), atol=1e-12)
    assert new.ess == pytest.approx(1 / np.sum(new.weights**2))


@pytest.mark.kernel
@given(st.integers(0, 999))
def test_weighted_quantiles_equal_numpys(seed):
    rng = np.random.default_rng(seed)
    particles, weights = rng.normal(size=(20, 3)), np.maximum(rng.normal(0.5, size=20), 0)
    levels = [0, 0.1, 0.5, 1]
    expected = np.quantile(particles, levels, axis=0, weights=weights, method="inverted_cdf")
    assert_allclose(pf.weighted_quantile(particles, weights, levels), expected)


@pytest.mark.parametrize("n", [1, 7, 300, 20_000])
@pytest.mark.parametrize("n_levels", [3, 21, 201])
def test_weighted_quantiles_of_awkward_clouds(n, n_levels):
    rng = np.random.default_rng(n)
    x = rng.normal(size=n)
    heavy, tied, narrow = np.exp(60 * x), x.round(), 1 + 1e-15 * x
    huge, endless = np.sign(x) * 1e308, np.where(x > 1, np.inf, x)
    particles = np.column_stack([x, heavy, tied, narrow, huge, endless, np.ones(n)])
    weights = rng.random(n) * (x >= np.median(x))
    levels = np.linspace(0, 1, n_levels)
    expected = np.quantile(particles, levels, axis=0, weights=weights, method="inverted_cdf")
    for scale in 1, 1e308:
        assert (pf.weighted_quantile(particles, weights * scale, levels) == expected).all()


@pytest.mark.parametrize("n", [20, 1000, 100_000])
def test_equal_weights_reach_a_level_despite_rounding(n):
    particles = np.random.default_rng(0).permutation(n) + 1
    found = pf.weighted_quantile(particles, np.full(n, 1 / n), [0.05, 0.5, 0.95])
    assert list(found) == [n // 20, n // 2, n - n // 20]


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pf.reweight(None, [-np.inf] * 3, step=7), "weight zero at step 7"),
        (lambda: pf.reweight([0, -np.inf], [-np.inf, 0]), "every particle has weight zero"),
        (lambda: pf.reweight([0], [0, 0]), "expected 1"),
        (lambda: pf.normalize([0, np.nan, 5]), "is nan"),
        (lambda: pf.normalize([0, np.inf]), "is inf"),
        (lambda: pf.normalize([[0, 1]]), "log_weights has shape"),
        (lambda: pf.resample([]), "weights has shape"),
        (lambda: pf.resample([2, -1]), "not negative"),
        (lambda: pf.resample([0, 0]), "not all zero"),
        (lambda: pf.resample([1, np.nan]), "finite"),
        (lambda: pf.resample([1], "wheel"), "'wheel'"),
        (lambda: pf.resample([1], n=-1), "n is -1"),
        (lambda: pf.weighted_quantile([1, 2], [1], 0.5), "particles has shape"),
        (lambda: pf.weighted_quantile([1], [1], 50), "q is 50"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_import_is_light():
    script = (
        "import sys, numba; before = set(sys.modules); import bayestrack.particle_filter;"
        "print(*set(sys.modules) - before)"
    )
    added = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "bayestrack.particle_filter" in added
    assert not [name for name in added if name.startswith(("pandas", "scipy", "bayestrack.kalman"))]
