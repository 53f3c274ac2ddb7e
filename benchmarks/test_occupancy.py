"""How fast the occupancy estimators are. Spark's timings are in test_occupancy_spark.py."""

import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

from bayestrack import occupancy
from bayestrack.io import read_building_log
from bayestrack.simulation import simulate_room

SENSORS = ["co2", "damper"]


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@pytest.fixture(scope="module")
def fortnight():
    return simulate_room(14, rng=0)


@pytest.fixture(scope="module")
def year():
    return simulate_room(365, drift=0.2, rng=0)


@pytest.fixture(scope="module")
def fitted(fortnight):
    return occupancy.OccupancyEstimator(random_state=0).fit(fortnight, fortnight["count"])


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        (occupancy.ELMClassifier, "raw"),
        (occupancy.ELMClassifier, "smoothed"),
        (occupancy.ELMRegressor, "smoothed"),
    ],
)
def test_elm_beside_hpelm(data, race, figure, kind, inputs):
    hpelm = pytest.importorskip("hpelm")
    log = read_building_log(data / "occupancy/sdu2017/room1.csv")
    X, y = log[SENSORS].to_numpy(), log["count"].to_numpy()
    X = occupancy.CO2Smoother().fit_transform(X) if inputs == "smoothed" else X
    train, test = slice(12 * 1440), slice(12 * 1440, None)
    ours = kind(2000, random_state=0).fit(X[train], y[train])
    scaled = (X - X[train].mean(0)) / X[train].std(0)
    classes = ours.classes_ if is_classifier(ours) else None
    targets = y[:, None] if classes is None else np.where(y[:, None] == classes, 1.0, -1.0)

    def peer():
        peer.model = hpelm.ELM(2, targets.shape[1], norm=1 / ours.C)
        peer.model.add_neurons(2000, "tanh", ours.input_weights_, ours.biases_)
        peer.model.train(scaled[train], targets[train], "r")

    what = f"`{kind.__name__}.fit`, 2,000 tanh neurons, 12 days of SDU 2017 room 1, {inputs} CO₂"
    race(what, lambda: ours.fit(X[train], y[train]), peer, "hpelm", at_least=2, rounds=3)
    outputs = peer.model.predict(scaled[test])
    theirs = outputs[:, 0] if classes is None else classes[outputs.argmax(1)]
    same = np.isclose(ours.predict(X[test]), theirs, atol=1e-4).mean()
    figure(
        "Its held-out answers that equal hpelm's, with the same neurons",
        f"{same:.1%}",
        "all",
        same > 0.999,
    )


def test_elm_with_another_activation(fortnight, race, figure):
    X = occupancy.CO2Smoother().fit_transform(fortnight[SENSORS])
    elm = occupancy.ELMRegressor(activation="abs", random_state=0)
    what = "`ELMRegressor.fit`, 2,000 abs neurons (hpelm has none), 20,160 simulated rows"
    race(what, lambda: elm.fit(X, fortnight["count"]), rounds=1)
    figure("Its `predict` on those rows", f"{seconds(lambda: elm.predict(X)):.2f} s")


def test_elm_memory(year, figure):
    X, y, peaks = np.array(year[SENSORS]), year["count"].to_numpy(), []
    for n in (50_000, 500_000):
        tracemalloc.start()
        occupancy.ELMRegressor(random_state=0).fit(X[:n], y[:n])
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    what = "Peak memory of `ELMRegressor.fit`, 2,000 neurons, 50,000 and 500,000 rows"
    figure(what, "{:.0f} MB and {:.0f} MB".format(*peaks), "no growth", peaks[1] < 1.1 * peaks[0])


@pytest.mark.parametrize("causal", [True, False])
def test_the_default(fortnight, year, figure, causal):
    estimator = occupancy.OccupancyEstimator(causal, random_state=0)
    estimator.fit(fortnight, fortnight["count"])
    name = f"`OccupancyEstimator(causal={causal})`"
    fit = seconds(lambda: estimator.fit(fortnight, fortnight["count"]))
    estimate = seconds(lambda: estimator.estimate(fortnight))
    figure(f"{name}, 14 simulated days of minutes: fit, estimate", f"{fit:.2f} s, {estimate:.2f} s")
    fit = seconds(lambda: estimator.fit(year, year["count"]))
    figure(f"{name}, a year of minutes: fit", f"{fit:.1f} s", "under 60 s", fit < 60)
    figure(
        f"{name}, a year of minutes: estimate", f"{seconds(lambda: estimator.estimate(year)):.1f} s"
    )


def test_a_live_sample(fitted, fortnight, figure):
    live = fitted.live()
    samples = fortnight[SENSORS].iloc[400:900].itertuples()
    times = [seconds(lambda x=x: live.step(x.Index, x.co2, damper=x.damper)) for x in samples]
    median = 1e3 * np.median(times)
    figure(
        "A live sample with its interval, median of 500",
        f"{median:.2f} ms",
        "under 5 ms",
        median < 5,
    )


@pytest.mark.parametrize("days", [14, 365])
@pytest.mark.parametrize("kind", [occupancy.CO2Smoother, occupancy.CO2KalmanFilter])
def test_the_papers_filters(year, race, kind, days):
    X = year[SENSORS].iloc[: 1440 * days]
    race(f"`{kind.__name__}`, {days} days of minutes", lambda: kind().fit_transform(X), rounds=3)


def test_the_papers_forest(fortnight, race):
    forest, X = occupancy.paper_forest(), fortnight[SENSORS]
    what = "`paper_forest().fit`, 14 simulated days of minutes"
    race(what, lambda: forest.fit(X, fortnight["count"]), rounds=1)


def test_elm_day_by_day(year, race):
    days = [year.iloc[1440 * day :][:1440] for day in range(60)]

    def learn():
        elm = occupancy.ELMRegressor(random_state=0)
        for day in days:
            elm.partial_fit(day[SENSORS], day["count"])
        return elm.output_weights_

    race("`ELMRegressor.partial_fit`, 2,000 neurons, 60 batches of a day", learn, rounds=1)


def test_without_head_counts(year, race):
    estimator = occupancy.MassBalanceEstimator(400, 2400, causal=False)
    what = "`MassBalanceEstimator(causal=False)`, a year of minutes: fit and estimate"
    race(what, lambda: estimator.fit(year).estimate(year), rounds=1)


@pytest.mark.parametrize("days", [36, 365])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M"])
def test_reading_a_log(year, tmp_path, figure, days, spelling):
    path = tmp_path / "log.csv"
    year.iloc[: 1440 * days].to_csv(path, date_format=spelling)
    example = pd.Timestamp("2025-03-31 14:05").strftime(spelling)
    taken = seconds(lambda: read_building_log(path))
    figure(f"`read_building_log`, {days} days of minutes, times like {example}", f"{taken:.2f} s")


@pytest.mark.parametrize(
    "arguments",
    [
        "estimate log.csv --volume 400 --airflow 2400 -o n.csv",
        "estimate log.csv --train log.csv -o n.csv",
        "evaluate log.csv",
    ],
)
def test_commands(fortnight, tmp_path, figure, arguments):
    fortnight.to_csv(tmp_path / "log.csv")
    command = [sys.executable, "-m", "bayestrack", "occupancy", *arguments.split()]
    taken = seconds(lambda: subprocess.run(command, cwd=tmp_path, check=True, capture_output=True))
    figure(
        f"`bayestrack occupancy {arguments}`, 14 days of minutes, a new process", f"{taken:.1f} s"
    )
