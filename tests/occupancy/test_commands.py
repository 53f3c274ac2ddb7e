import pandas as pd
import pytest

from bayestrack.plot import occupancy_log
from tests.occupancy.rooms import rmse, room


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    past, new = (part.iloc[::10] for part in room())
    past.to_csv("past.csv")
    new.drop(columns="count").to_csv("new.csv")
    return past, new


def test_evaluate_prints_and_writes_every_estimator(cli, logs, tmp_path):
    result = cli(
        "occupancy", "evaluate", "past.csv", "--blocks", 2, "-o", "s.csv", "--plot", "s.png"
    )
    assert result.code == 0
    scores = pd.read_csv("s.csv", index_col=0)
    assert len(scores) == 5
    assert all(name in result.out for name in scores.index)
    assert scores["rmse"].idxmin() == "default, whole log"
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "options",
    [
        "--train past.csv --input temperature --causal",
        "--volume 400 --airflow 2400",
        "--train bare.csv",
    ],
)
def test_estimate_writes_a_row_for_each_row(cli, logs, options):
    past, new = logs
    past.drop(columns="damper").to_csv("bare.csv")
    assert cli("occupancy", "estimate", "new.csv", "-o", "n.csv", *options.split()).code == 0
    counts = pd.read_csv("n.csv", index_col="time", parse_dates=True)
    assert list(counts) == ["count", "low", "high"]
    assert counts.index.equals(new.index)
    assert rmse(counts["count"], new["count"]) < 0.5 * rmse(0, new["count"])


def test_estimate_says_when_it_doubts_the_airflow(cli, logs):
    result = cli(
        "occupancy", "estimate", "past.csv", "--volume", 400, "--airflow", 9000, "-o", "n.csv"
    )
    assert "--trust-airflow" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("estimate new.csv -o n.csv", "either --train"),
        ("estimate new.csv -o n.csv --volume 400", "either --train"),
        ("estimate new.csv -o n.csv --train past.csv --volume 4 --airflow 4", "either --train"),
        ("estimate new.csv -o n.csv --volume 4 --airflow 4 --input x", "goes with --train"),
        ("estimate new.csv -o past.csv --train past.csv --overwrite", "also an input"),
        ("estimate new.csv -o past.csv --volume 4 --airflow 4", "past.csv exists"),
        ("estimate new.csv -o n.csv --train past.csv --plot n.txt", "--plot takes"),
        ("evaluate new.csv", "new.csv: no column is a head count"),
        ("evaluate day.csv", "day.csv: too few days"),
        ("evaluate past.csv --coverage 1", "between 0 and 1"),
        ("estimate new.csv -o n.csv --volume 400 --airflow 0.6", "check the units"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(cli, logs, tmp_path, arguments, message):
    logs[0].iloc[:144].to_csv("day.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("occupancy", *arguments.split())
    assert result.code == 1
    assert message in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_demo(cli, tmp_path):
    result = cli("demo", "occupancy", "-o", tmp_path)
    assert result.code == 0
    assert "always zero" in result.out
    assert {path.name for path in tmp_path.iterdir()} == {"room.csv", "counts.csv", "occupancy.png"}


def test_the_plot_draws_no_line_across_a_gap():
    log = room()[1].drop(room()[1].index[1000:2000])[["co2", "count"]]
    figure = occupancy_log(log[["co2"]], log.assign(low=0.0, high=9.0))
    assert [pd.isna(axes.lines[0].get_ydata()).sum() for axes in figure.axes] == [1, 1]


def test_no_log_in_a_folder_is_replaced(cli, logs, tmp_path):
    (tmp_path / "new.csv").unlink()
    result = cli("occupancy", "evaluate", ".", "-o", "past.csv", "--overwrite")
    assert "also an input" in result.err
