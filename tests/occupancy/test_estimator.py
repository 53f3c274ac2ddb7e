import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from bayestrack.occupancy import OccupancyEstimator, TimeOfDay
from bayestrack.simulation import simulate_room
from tests.occupancy.rooms import DAY, fitted, quick, rmse, room


def error(estimator, log):
    return rmse(estimator.predict(log), log["count"])


def test_the_whole_log_beats_the_past_which_beats_the_time_of_day():
    past, new = room()
    usual = error(TimeOfDay().fit(past, past["count"]), new)
    assert error(fitted(False), new) < error(fitted(True), new) < 0.5 * usual
    assert fitted().trust_ == 1


@pytest.mark.parametrize("causal", [True, False])
def test_intervals_are_nested_and_cover_busy_minutes(causal):
    new = room()[1]
    count = fitted(causal).predict(new)
    (a, b), (low, high), (c, d) = (
        fitted(causal).predict_interval(new, x) for x in (0.5, 0.9, 0.99)
    )
    assert (np.diff([0 * c, c, low, a, count, b, high, d], axis=0) >= 0).all()
    covered = new["count"].between(low, high)
    assert covered.mean() >= 0.85
    assert covered[new["count"] >= 5].mean() >= 0.75  # about 8 lessons: a standard error of 0.1


@settings(max_examples=8)
@given(st.integers(0, 2**32 - 1))
def test_live_equals_batch_across_gaps_silence_and_a_pickle(seed):
    rng = np.random.default_rng(seed)
    log = room()[1].iloc[np.sort(rng.integers(400, 2400, 60))].copy()
    log[rng.random(log.shape) < 0.2] = np.nan
    live, rows = fitted().live(0.8), []
    for time, co2, damper in log[["co2", "damper"]].itertuples():
        rows.append(astuple(live.step(time, co2, damper=damper)))
        if len(rows) == 30:
            live = pickle.loads(pickle.dumps(live))
    np.testing.assert_allclose(rows, fitted().estimate(log, 0.8), atol=1e-8)


def test_a_bad_sample_leaves_the_live_estimate_usable():
    log = room()[1].iloc[500:502]
    first, second = log.index
    live = fitted().live()
    with pytest.raises(ValueError, match="cannot be CO2 in ppm"):
        live.step(first, 0.06, damper=0)
    live.step(first, log["co2"].iloc[0], damper=log["damper"].iloc[0])
    with pytest.raises(ValueError, match="before the last"):
        live.step("2020-01-01", 500, damper=0)
    with pytest.raises(ValueError, match="needs 'damper'"):
        live.step(second, 500)
    with pytest.raises(TypeError, match="date and time"):
        live.step(60.0, 500, damper=0)
    last = live.step(second, **log.iloc[1])
    assert last.count == pytest.approx(fitted().predict(log)[1])


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda log: log.iloc[::5],
        lambda log: log.sample(frac=0.3, random_state=0),
        lambda log: log.resample("15s").ffill(),
        lambda log: log.drop(log.index[700:1500]),
        lambda log: log.iloc[11 * 60 :],
        lambda log: log.assign(co2=log["co2"] + 150),
        lambda log: log.assign(co2=log["co2"] + np.linspace(0, 60, len(log))),
        lambda log: log.assign(co2=log["co2"] - np.linspace(0, 90, len(log))),
        lambda log: log.assign(co2=log["co2"].mask(np.arange(len(log)) % 50 == 0, -999)),
    ],
    ids=["5 min", "irregular", "15 s", "gap", "midday", "offset", "rising", "falling", "glitches"],
)
def test_another_kind_of_log_is_about_as_well_estimated(change, causal):
    new = room()[1]
    assert error(fitted(causal), change(new)) < error(fitted(causal), new) + 0.1 * rmse(
        0, new["count"]
    )


def test_row_order_zone_threads_and_pickling_change_nothing():
    past, new = (part.iloc[::10].tz_localize("Asia/Singapore") for part in room())
    estimator = quick().fit(past, past["count"])
    expected = estimator.predict(new)
    shuffled = past.sample(frac=1, random_state=0)
    twin = pickle.loads(pickle.dumps(clone(estimator).fit(shuffled, shuffled["count"])))
    np.testing.assert_array_equal(twin.predict(new[::-1]), expected[::-1])
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(estimator.predict, [new, new.tz_convert("UTC")]):
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("shift", ["5D", "12h"], ids=["weekend", "night"])
def test_a_crowd_at_an_unheard_of_hour_is_seen(causal, shift):
    new = room()[1].iloc[: 2 * DAY].shift(freq=shift)
    crowded = new["count"].rolling(15).min() >= 20  # CO2 needs some minutes to rise
    estimates, counts = fitted(causal).estimate(new)[crowded], new["count"][crowded]
    assert estimates["count"].mean() > 0.7 * counts.mean()
    assert (estimates["high"] >= counts).mean() > 0.8


def test_a_silent_sensor_leaves_the_usual_day():
    new = room()[1].iloc[:DAY].copy()
    new.iloc[300:, 0] = np.nan
    estimates = fitted().estimate(new)
    assert estimates["count"].iloc[11 * 60] > 5
    assert estimates["count"].iloc[-1] < 0.5
    assert estimates["high"].iloc[11 * 60] > 20


def test_without_a_damper_every_quarter_hour_with_half_the_counts():
    log = simulate_room(17, damper=False, airflow=1000, rng=4).iloc[::15]
    past, new = log.iloc[: 14 * 96], log.iloc[14 * 96 :]
    estimator = quick(False).fit(past, past["count"].mask(np.arange(len(past)) % 2 == 0))
    assert error(estimator, new) < 0.4 * rmse(0, new["count"])


def test_a_telling_input_is_used():
    past, new = (part.iloc[::5].assign(wifi=lambda x: 3 + 1.4 * x["count"]) for part in room())
    estimator = quick(inputs=["wifi"]).fit(past, past["count"])
    assert error(estimator, new) < 0.6 * error(fitted(), new)


def test_where_co2_says_nothing_the_calendar_decides():
    past = room()[0].iloc[::10]
    counts = np.where((past.index.hour >= 18) & (past.index.hour < 22), 4.0, 0.0)
    noise = pd.Series(np.random.default_rng(0).normal(size=len(past))).ewm(span=30).mean()
    X = past.assign(co2=600 + 300 * noise.to_numpy(), damper=0.0)
    counts *= np.random.default_rng(1).integers(0, 3, len(counts))
    usual = rmse(TimeOfDay().fit(X, counts).predict(X), counts)
    other = X.assign(co2=X["co2"].to_numpy()[::-1])
    assert rmse(quick().fit(X, counts).predict(other), counts) < 1.15 * usual


@pytest.mark.parametrize("count", [0.0, 2.5])
def test_a_short_log_with_a_constant_count(count):
    log = room()[1].iloc[:300:5].assign(co2=500.0)
    estimates = quick().fit(log, np.full(len(log), count)).estimate(log)
    np.testing.assert_allclose(estimates, count, atol=0.1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.to_numpy(), y), "DatetimeIndex"),
        (lambda X, y: (X.iloc[:0], y), "no rows"),
        (lambda X, y: (X.set_axis(X.index.where(X["co2"] > 500)), y), "no time"),
        (lambda X, y: (X.drop(columns="co2"), y), "called 'co2'"),
        (lambda X, y: (X.assign(co2="high"), y), "must hold numbers"),
        (lambda X, y: (X.assign(co2=X["co2"] / 1e4), y), "cannot be CO2 in ppm"),
        (lambda X, y: (X.assign(co2=np.nan), y), "'co2' has no readings"),
        (lambda X, y: (X.assign(temperature=np.nan), y), "'temperature' has no readings"),
        (lambda X, y: (X, y - 1), "negative counts"),
        (lambda X, y: (X, y[1:]), "a count for each"),
        (lambda X, y: (X, y[::-1]), "different times"),
        (lambda X, y: (X, y * np.nan), "MassBalanceEstimator"),
        (lambda X, y: (X, None), "MassBalanceEstimator"),
        (lambda X, y: (X.iloc[:30], y.iloc[:30]), "too little"),
    ],
)
def test_bad_input_names_its_cause(spoil, message):
    new = room()[1]
    with pytest.raises((ValueError, TypeError), match=message):
        quick(inputs=["temperature"]).fit(*spoil(new, new["count"]))


def test_misuse_names_its_cause():
    new = room()[1]
    with pytest.raises(NotFittedError):
        OccupancyEstimator().predict(new)
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted().predict_interval(new, 90)
    with pytest.raises(ValueError, match="called 'damper'"):
        fitted().predict(new[["co2"]])
    with pytest.raises(ValueError, match="causal=True"):
        fitted(False).live()
