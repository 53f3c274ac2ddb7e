import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayestrack import kalman

CO2 = 400 + np.random.default_rng(0).normal(0, 10, 150).cumsum()


def test_scalar_filter_is_algorithm_1_with_equation_9():
    x, p, expected = CO2[0], 0.1, []
    for reading in CO2:
        k = p / (p + 50)
        x += k * (reading - x)
        p = (1 - k) * p + 1
        expected.append(x)
    assert_allclose(kalman.scalar_filter(CO2), expected, rtol=1e-12)


def test_its_gain_settles_at_0_132():
    assert kalman.scalar_filter([0] * 200 + [1])[-1] == pytest.approx(0.132, abs=5e-4)


def test_it_never_looks_ahead():
    assert_allclose(kalman.scalar_filter([np.nan, 500, np.nan]), [np.nan, 500, 500])


@pytest.mark.parametrize("penalty", [1e-6, 0.5, 50, 1e5])
def test_penalized_smooth_solves_equation_1(penalty):
    values = CO2.copy()
    values[[0, 1, 70, 149]] = np.nan
    difference = np.diff(np.eye(150), axis=0)
    for signal in CO2, values:
        system = np.diag(~np.isnan(signal)) + penalty * difference.T @ difference
        expected = np.linalg.solve(system, np.nan_to_num(signal))
        assert_allclose(kalman.penalized_smooth(signal, penalty), expected, rtol=1e-9)


def test_edge_cases():
    assert_allclose(kalman.penalized_smooth([1, np.nan, 5], 0), [1, 3, 5])
    assert_allclose(kalman.penalized_smooth([7], 3), [7])
    assert np.isnan(kalman.penalized_smooth([np.nan], 1)).all()
    assert kalman.scalar_filter([]).shape == (0,)
    with pytest.raises(ValueError, match=r"penalty is -0\.5"):
        kalman.penalized_smooth(CO2, -0.5)
    with pytest.raises(ValueError, match="values has shape"):
        kalman.scalar_filter(np.ones((3, 2)))
    with pytest.raises(ValueError, match="values holds an infinite"):
        kalman.scalar_filter([np.inf])


@pytest.mark.kernel
@pytest.mark.parametrize("penalty", [0, 1e-9, 50, 1e18])
def test_penalized_smooth_is_the_smoother_of_a_random_walk(penalty):
    values = CO2[:12].copy()
    values[[0, 4, 5, 11]] = np.nan
    expected = kalman.smooth(kalman.random_walk(1, penalty), values, dt=1).mean[:, 0]
    assert_allclose(kalman.penalized_smooth(values, penalty), expected, rtol=1e-12)
    assert np.isnan(values).sum() == 4
