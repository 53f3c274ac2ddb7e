import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayestrack import kalman, particle_filter, plot

Y = np.array([0, 1, np.nan, 2.5, 4])
MODEL = kalman.constant_velocity(1.0, 1.0, initial_cov=np.eye(2)).discretize(1)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "run",
    [
        kalman.smooth,
        lambda model, y: kalman.forecast(model, y, 5),
        lambda model, y: particle_filter.filter(model, y, rng=0),
        lambda model, y: particle_filter.smooth(model, y, rng=0),
    ],
)
def test_draws_the_mean_in_its_band(run):
    result = run(MODEL, Y)
    ax = plot.estimate(result, "velocity", observations=Y, truth=np.ones(5), coverage=0.8)
    assert_allclose(ax.lines[-1].get_ydata(), result.mean[:, 1])
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(heights) == set(np.array(result.interval(0.8))[..., 1].ravel())
    assert ax.get_ylabel() == "velocity"
    assert len(ax.get_legend().get_texts()) == 3


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-01-01", periods=5, tz="Asia/Tokyo"),
        pd.period_range("2024", periods=5, freq="Y"),
        pd.timedelta_range(0, periods=5, freq="s"),
    ],
)
def test_times_and_a_diffuse_start(index):
    ax = plot.estimate(kalman.filter(kalman.constant_velocity(1, 1), pd.Series(Y, index)), 1)
    ax.figure.canvas.draw()
    assert list(np.isnan(ax.lines[0].get_ydata())) == [True] + [False] * 4
    assert ax.get_xlabel().startswith("Time")


def test_a_batch_and_refusals():
    one, batch = kalman.filter(MODEL, Y), kalman.filter(MODEL, np.stack([-Y, Y])[..., None])
    assert_allclose(plot.estimate(batch, series=1).lines[0].get_ydata(), one.mean[:, 0])
    for result, options, message in [
        (batch, {}, "series is None"),
        (one, {"series": 0}, "not of a batch"),
        (one, {"component": "speed"}, "component is 'speed'"),
        (one, {"truth": [1, 2]}, "truth has shape"),
        (one, {"times": [1, 2]}, "times has shape"),
        (Y, {}, "whole series"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            plot.estimate(result, **options)
