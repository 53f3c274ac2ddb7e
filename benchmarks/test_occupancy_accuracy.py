"""The occupancy estimators on public logs. This takes about ten minutes."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from bayestrack.io import read_building_log
from bayestrack.occupancy import (
    MassBalanceEstimator,
    OccupancyEstimator,
    TimeOfDay,
    evaluate,
    held_out_days,
    paper_forest,
)

SDU = {f"SDU 2017, room {n}": f"sdu2017/room{n}.csv" for n in (1, 2, 3, 4)}
SETS = SDU | {
    "SDU 2018": "sdu2018",
    "ROBOD, room 1": "robod/combined_Room1.csv",
    "ROBOD, room 3": "robod/combined_Room3.csv",
    "Candanedo and Feldheim (presence)": "candanedo",
}
TARGETS = dict(zip(SDU, [(6.6, 4.9), (2.5, 2.2), (3.0, 2.8), (3.2, 2.4)], strict=True))
MODES = ("causal", "whole log")


def percent(share):
    return "-" if np.isnan(share) else f"{100 * share:.0f}%"


def verdict(met):
    return "yes" if met else "**no**"


def time_of_day_width(log, busy_coverage):
    """The width of the narrowest time-of-day quantiles that cover as many busy minutes."""
    counts, blocks = log["count"].to_numpy(), held_out_days(log, log["count"])
    fitted = [TimeOfDay().fit(log[~block], counts[~block]) for block in blocks]
    for coverage in (0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.999):
        ends = [x.predict_interval(log[b], coverage) for x, b in zip(fitted, blocks, strict=True)]
        low, high = np.hstack(ends)
        if ((low <= counts) & (counts <= high))[counts >= 5].mean() >= busy_coverage:
            return f"{np.mean(high - low):.2f}"
    return "never reached"


@pytest.mark.parametrize("name", SETS)
def test_held_out_days(data, row, name):
    log = read_building_log(data / "occupancy" / SETS[name])
    estimators = {mode: OccupancyEstimator(mode == "causal", random_state=0) for mode in MODES}
    scores = evaluate(log, log["count"], estimators | {"forest": paper_forest()}).scores
    usual = scores["time of day"]
    baseline = 1.05 * min(usual.rmse, scores["always zero"].rmse)
    targets = TARGETS.get(name, (baseline, baseline))
    accurate = all(scores[mode].rmse <= x for mode, x in zip(MODES, targets, strict=True))
    row(
        [
            "RMSE in people, five blocks of whole days held out in turn",
            "Causal",
            "Whole log",
            "The paper's forest",
            "Time of day",
            "Always zero",
            "Target",
            "Met",
        ],
        [
            name,
            *(f"{scores[x].rmse:.3f}" for x in (*MODES, "forest", "time of day", "always zero")),
            "{}, {}".format(*targets) if name in TARGETS else "within 5% of the better baseline",
            verdict(accurate),
        ],
    )
    for mode in MODES:
        ours = scores[mode]
        covers = ours.coverage >= 0.85 and not ours.busy_coverage < 0.8
        row(
            [
                "90% intervals on the same days",
                "Minutes covered (target 85%)",
                "With 5 or more people (80%)",
                "Mean width",
                "Time-of-day 90% quantiles: covered, busy, width",
                "Their width at our busy coverage",
                "Covers",
                "Narrower than the 90% quantiles",
            ],
            [
                f"{name}, {mode}",
                percent(ours.coverage),
                percent(ours.busy_coverage),
                f"{ours.width:.2f}",
                f"{percent(usual.coverage)}, {percent(usual.busy_coverage)}, {usual.width:.2f}",
                "" if np.isnan(ours.busy_coverage) else time_of_day_width(log, ours.busy_coverage),
                verdict(covers),
                verdict(ours.width < usual.width),
            ],
        )
        assert covers
        assert ours.rmse <= baseline


@pytest.mark.parametrize(("number", "volume", "airflow"), [(3, 400, 3000), (4, 445, 4800)])
def test_without_head_counts(data, row, number, volume, airflow):
    log = read_building_log(data / f"occupancy/sdu2017/room{number}.csv")
    variants = [{}, {"causal": False}, {"causal": False, "check_airflow": False}]
    tables = [MassBalanceEstimator(volume, airflow, **x).fit(log).estimate(log) for x in variants]
    errors = [np.sqrt(np.mean((x - log["count"]) ** 2)) for x in [*(t["count"] for t in tables), 0]]
    covered = log["count"].between(tables[1]["low"], tables[1]["high"])
    row(
        [
            "RMSE from the listed volume and airflow, with no head counts",
            "Causal",
            "Whole log",
            "Whole log, airflow unchecked",
            "Always zero",
            "Whole log: covered, busy",
        ],
        [
            f"SDU 2017, room {number}",
            *(f"{error:.2f}" for error in errors),
            f"{percent(covered.mean())}, {percent(covered[log['count'] >= 5].mean())}",
        ],
    )
    assert errors[1] < errors[3]


@pytest.mark.parametrize("split", ["random", "days"])
def test_the_papers_tables(data, row, split):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/occupancy_paper.py"))
    rooms = {name: read_building_log(data / "occupancy" / path) for name, path in SDU.items()}
    for title, table in example["tables"](rooms, split).items():
        assert np.isfinite(table).all(axis=None)
        if "seconds" in title:  # timings stand in the other table
            continue
        columns = list(SDU)[: table.shape[1]]
        for name, values in table.iterrows():
            row(
                [f"Chitu et al., {title}, {example['SPLITS'][split]}", *columns],
                [name, *map("{:.2f}".format, values)],
            )
