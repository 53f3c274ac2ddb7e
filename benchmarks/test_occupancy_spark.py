"""Occupancy on a Spark cluster of two one-core executors on this machine."""

import time

import pandas as pd
import pytest

from bayestrack.occupancy import ELMRegressor
from bayestrack.simulation import simulate_room
from tests.occupancy.cluster import session

pytestmark = pytest.mark.xdist_group("spark")


def test_the_fleet_takes_time_in_proportion_to_its_rooms(figure):
    spark = session()
    from bayestrack.occupancy.spark import estimate_fleet

    def seconds(n_rooms):
        logs = {room: simulate_room(7, rng=room).iloc[::10] for room in range(n_rooms)}
        rows = spark.createDataFrame(pd.concat(logs, names=["room"]).reset_index())
        start = time.perf_counter()
        estimated = estimate_fleet(rows).where("estimate is not null").count()
        assert estimated == n_rooms * 7 * 144
        return time.perf_counter() - start

    seconds(8)  # starts the executors' Python processes
    few, many = seconds(10), seconds(100)
    figure(
        "`estimate_fleet` on 10 and 100 simulated rooms, each a week at 10 minutes, two executors",
        f"{few:.1f} s and {many:.1f} s: {many / few:.1f}x",
        "linear: at most 12x",
        many < 12 * few,
    )


def test_the_papers_learners(figure):
    rows = session().createDataFrame(simulate_room(15, rng=0)).repartition(2).cache()
    from bayestrack.occupancy.spark import fit_elm, fit_forest

    assert rows.count() == 21_600
    for what, fit in {
        "`fit_forest`, 100 trees of depth 10": lambda: fit_forest(rows),
        "`fit_elm`, 2,000 neurons": lambda: fit_elm(ELMRegressor(random_state=0), rows),
    }.items():
        start = time.perf_counter()
        fit()
        figure(
            f"{what}, 21,600 simulated rows, two executors", f"{time.perf_counter() - start:.1f} s"
        )
