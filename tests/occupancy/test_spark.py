import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayestrack.occupancy import (
    ELMClassifier,
    ELMRegressor,
    MassBalanceEstimator,
    OccupancyEstimator,
    paper_forest,
)
from bayestrack.simulation import simulate_room
from tests.occupancy.cluster import session
from tests.occupancy.rooms import quick, rmse

pytestmark = pytest.mark.xdist_group("spark")
FEATURES = ["co2", "damper"]


@pytest.fixture(scope="module")
def spark():
    return session()


@pytest.fixture(scope="module")
def on_spark(spark):
    from bayestrack.occupancy import spark as module

    return module


@pytest.fixture(scope="module")
def log():
    return simulate_room(3, seats=130, rng=0).iloc[::3].reset_index()


def small_room(seed):
    """Five days over the night when the clocks go back, in the session's zone."""
    room = simulate_room(5, start="2025-10-23", rng=seed).iloc[::10]
    return room.tz_localize("UTC").tz_convert("Europe/Copenhagen")


def fleet(spark, rooms):
    rows = pd.concat(rooms, names=["room"]).reset_index()
    return spark.createDataFrame(rows.sample(frac=1, random_state=0))


def test_the_forest_does_about_as_well_as_the_local_one(spark, on_spark, log):
    assert log["count"].max() > 100  # MLlib's default limit on classes
    train, test = log.iloc[::2], log.iloc[1::2].copy()
    local = paper_forest().fit(train[FEATURES], train["count"]).predict(test[FEATURES])
    test.loc[1, "damper"] = np.nan
    model = on_spark.fit_forest(spark.createDataFrame(train), max_depth=6)
    result = model.transform(spark.createDataFrame(test)).select("count", "prediction").toPandas()
    assert model.stages[-1].getNumTrees == 100
    assert len(result) == len(test)
    assert rmse(result["prediction"], result["count"]) < 1.5 * rmse(local, test["count"])


@pytest.mark.parametrize("kind", [ELMRegressor, ELMClassifier])
def test_the_elm_equals_the_local_one(spark, on_spark, log, kind):
    elm = kind(60, C=10.0, input_bits=4, random_state=0)
    holed = log.assign(co2=log["co2"].mask(log.index == 7))
    rows = spark.createDataFrame(holed).repartition(3)
    summed = on_spark.fit_elm(elm, rows)
    complete = holed.dropna()
    local = elm.fit(complete[FEATURES], complete["count"])
    np.testing.assert_allclose(summed.output_weights_, local.output_weights_, atol=1e-6)
    predicted = on_spark.predict(summed, rows).toPandas().sort_values("time")["prediction"]
    assert predicted.isna().sum() == 1
    np.testing.assert_allclose(predicted.dropna(), local.predict(complete[FEATURES]), atol=1e-6)


def test_the_fleet_equals_the_local_results_and_reports_a_bad_room(spark, on_spark):
    rooms = {
        "plain": small_room(0).assign(damper=np.nan),
        "partly counted": small_room(1).assign(count=lambda x: x["count"].mask(x.index.day > 26)),
        "uncounted": small_room(2).assign(count=np.nan, volume=400.0, airflow=2400.0),
        "percent": small_room(3).assign(co2=0.04),
    }
    result = on_spark.estimate_fleet(fleet(spark, rooms), quick())
    table = result.selectExpr("*", "unix_seconds(time) as at").toPandas().set_index("room")
    assert "cannot be CO2 in ppm" in table.loc["percent", "error"]
    assert table["error"].notna().sum() == 1
    for name, room in list(rooms.items())[:3]:
        local = MassBalanceEstimator(400, 2400) if name == "uncounted" else quick()
        ours = table.loc[name].sort_values("at")
        np.testing.assert_array_equal(ours["at"], room.index.as_unit("s").asi8)
        expected = local.fit(room, room["count"]).estimate(room)
        np.testing.assert_allclose(ours[["estimate", "low", "high"]], expected, atol=1e-6)


def test_bad_input_names_its_cause(spark, on_spark, log):
    rows = spark.createDataFrame(log.head(20).assign(room="a", text="x", half=0.5, minus=-1))
    elm = ELMClassifier(5)
    unnamed = ELMRegressor(5).fit([[1.0], [2.0]], [1, 2])
    for call, message in [
        (lambda: on_spark.fit_elm(elm, rows, ["flow"]), "no column 'flow'"),
        (lambda: on_spark.fit_elm(elm, rows, ["text"]), "no row has numbers"),
        (lambda: on_spark.fit_elm(elm, rows, label="half"), "whole numbers"),
        (lambda: on_spark.fit_elm(quick(), rows), "must be an ELM"),
        (lambda: on_spark.fit_forest(rows, label="minus"), "counts from 0"),
        (lambda: on_spark.fit_forest(log), "Spark DataFrame"),
        (lambda: on_spark.predict(unnamed, rows), "fit it on a DataFrame"),
        (lambda: on_spark.estimate_fleet(rows, time="text"), "must hold timestamps"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="finds the executor in /proc")
def test_the_fleet_survives_a_killed_executor(spark, on_spark, tmp_path):
    mark = tmp_path / "killed"

    class Saboteur(OccupancyEstimator):
        """The first to be fitted kills the executor that started its own process."""

        def fit(self, X, y):
            pid = os.getpid()
            while b"CoarseGrainedExecutorBackend" not in Path(f"/proc/{pid}/cmdline").read_bytes():
                pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
            try:
                mark.touch(exist_ok=False)
            except FileExistsError:
                return super().fit(X, y)
            os.kill(pid, signal.SIGKILL)
            os._exit(1)

    rooms = {number: small_room(number).tz_localize(None).iloc[:400] for number in range(3)}
    rows = fleet(spark, rooms).selectExpr("room", "cast(time as timestamp_ntz)", *FEATURES, "count")
    table = on_spark.estimate_fleet(rows, Saboteur(n_trees=16, random_state=0)).toPandas()
    assert mark.exists()
    assert table["error"].isna().all()
    for number, room in rooms.items():
        ours = table[table["room"] == number].sort_values("time")
        expected = quick().fit(room, room["count"]).predict(room)
        np.testing.assert_allclose(ours["estimate"], expected, atol=1e-6)
