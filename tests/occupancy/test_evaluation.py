import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression

from bayestrack.io import read_building_log
from bayestrack.occupancy import OccupancyEstimator, evaluate, held_out_days
from tests.occupancy.rooms import rmse, room


def steps(days):
    """Each day has its own number of people, all day."""
    times = pd.date_range("2025-03-03", periods=24 * days, freq="h")
    return pd.DataFrame({"co2": 500.0, "count": np.arange(24 * days) // 24 * 3.0}, times)


def test_blocks_are_runs_of_whole_days():
    log = steps(15).sample(frac=1, random_state=0)
    blocks = held_out_days(log, log["count"])
    assert (np.sum(blocks, axis=0) == 1).all()
    assert [sorted(set(log.index[x].day)) for x in blocks] == np.arange(3, 18).reshape(
        5, 3
    ).tolist()


def test_a_scrap_of_a_day_joins_its_neighbour():
    log = steps(3).iloc[22:]
    assert [block.sum() for block in held_out_days(log, log["count"])] == [26, 24]
    with pytest.raises(ValueError, match="too few days"):
        held_out_days(log.iloc[:28], log["count"].iloc[:28])


def test_the_baselines_scores_by_hand():
    log = steps(3)  # 0, 3 and 6 people; the other days' means are 4.5, 3 and 1.5
    table = evaluate(log, log["count"], {}).to_frame()
    assert table.loc["always zero"][:3].tolist() == pytest.approx([15**0.5, 3, 1 / 3])
    expected = [13.5**0.5, 3, 1 / 3, 1 / 3, 0, 3.6]
    assert table.loc["time of day"][:6].tolist() == pytest.approx(expected)


def test_the_counts_never_reach_an_estimator_as_an_input():
    log = steps(3).rename(columns={"count": "people"})
    log.iloc[5, 1] = np.nan
    result = evaluate(log, log["people"], {"line": LinearRegression(), "mode": DummyClassifier()})
    assert result.scores["line"].rmse > 3
    assert len(result.counts) == len(result.estimates["mode"]) == 71


def test_the_random_split_holds_out_a_fifth():
    log = room()[1].iloc[::8]
    result = evaluate(log, log["count"], split="random")
    assert len(result.counts) == len(log) / 5
    assert result.scores["default"].rmse < result.scores["always zero"].rmse


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "weeks"}, "split must"),
        ({"n_blocks": 1}, "2 blocks"),
        ({"estimators": []}, "mapping"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate(steps(3), steps(3)["count"], **options)


def test_the_targets_on_a_real_room(data):
    log = read_building_log(data / "occupancy/sdu2017/room4.csv")
    estimators = {"whole": OccupancyEstimator(False, n_trees=64, random_state=0)}
    scores = evaluate(log, log["count"], estimators).scores
    assert scores["whole"].rmse <= 2.4
    assert scores["whole"].coverage >= 0.85
    assert scores["whole"].busy_coverage >= 0.8
    assert scores["whole"].width < scores["time of day"].width


def test_a_real_room_where_co2_says_little(data):
    log = read_building_log(data / "occupancy/robod/combined_Room3.csv")
    result = evaluate(log, log["count"], {"ours": OccupancyEstimator(n_trees=16, random_state=0)})
    assert result.scores["always zero"].rmse == pytest.approx(rmse(0, log["count"]))
    assert result.scores["ours"].rmse <= 1.05 * result.scores["time of day"].rmse
