"""Tables II to V and figures 1 to 3 of Chitu et al., under their split and on held-out days.

    python occupancy_paper.py [ROOM1.csv ROOM2.csv ...]

The paper's rooms are those of Arendt et al. (2018). With no files, small simulated ones stand in.
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd

from bayestrack import occupancy
from bayestrack.io import read_building_log
from bayestrack.simulation import simulate_room

SPLITS = {"random": "the paper's random split", "days": "held-out days"}


def filtered(room):
    """The paper's three data sets. As there, the whole log is filtered before it is split."""
    sensors = room[["co2", "damper"]].ffill().bfill()
    filters = {"smooth": occupancy.CO2Smoother(penalty=0.5), "kalman": occupancy.CO2KalmanFilter()}
    return {"initial": sensors} | {
        name: step.set_output(transform="pandas").fit_transform(sensors)
        for name, step in filters.items()
    }


def scores(room, estimators, split, n_blocks, data_sets):
    """A row for each estimator and data set, and one for each baseline."""
    rows, inputs = {}, filtered(room)
    for data_set in data_sets:
        table = occupancy.evaluate(
            inputs[data_set],
            room["count"],
            estimators,
            split=split,
            n_blocks=n_blocks,
            random_state=42,
        ).to_frame()
        rows |= {f"{name}, {data_set}": table.loc[name] for name in estimators}
    return pd.concat([pd.DataFrame(rows).T, table.drop(list(estimators))])


def tables(rooms, split, n_blocks=5):
    forest, data_sets = {"forest": occupancy.paper_forest()}, ["initial", "smooth", "kalman"]
    forests = pd.concat(
        {name: scores(room, forest, split, n_blocks, data_sets) for name, room in rooms.items()},
        axis=1,
    )
    networks = {
        name: occupancy.ELMClassifier(2000, activation=name, C=0.1, input_bits=4, random_state=42)
        for name in ("tanh", "abs")
    }
    elms = scores(next(iter(rooms.values())), networks, split, n_blocks, data_sets[1:])
    return {
        "Table II, RMSE": forests.xs("rmse", axis=1, level=1),
        "Table III, seconds to fit": forests.xs("fit_seconds", axis=1, level=1),
        "Table IV, ELM accuracy in %": 100 * elms[["accuracy"]],
        "Table V, ELM seconds to fit": elms[["fit_seconds"]],
    }


def draw_filters(room):
    figure, ax = plt.subplots(layout="constrained")
    for name, sensors in filtered(room).items():
        ax.plot(sensors["co2"].to_numpy()[:100], label=name)
    ax.set(xlabel="Sample", ylabel="CO$_2$ (ppm)")
    ax.legend()
    return figure


def draw_counts(rooms):
    figure, axes = plt.subplots(len(rooms), squeeze=False, figsize=(9, 7), layout="constrained")
    for ax, (name, room) in zip(axes[:, 0], rooms.items(), strict=True):
        ax.plot((room.index - room.index[0]) / pd.Timedelta(days=1), room["count"], linewidth=0.8)
        ax.set(ylabel=f"People in {name}")
    ax.set(xlabel="Days")
    return figure


def draw_forest(room, n_blocks):
    """The paper shows the first five hours. These are the five around the room's fullest minute."""
    figure, ax = plt.subplots(figsize=(9, 4), layout="constrained")
    start = room["count"].idxmax() - pd.Timedelta(hours=2.5)

    def draw(counts, *style, **options):
        counts = counts[start : start + pd.Timedelta(hours=5)]
        ax.plot((counts.index - start) / pd.Timedelta(hours=1), counts, *style, **options)

    draw(room["count"], "k", label="head count")
    for (split, label), style in zip(SPLITS.items(), "o-", strict=True):
        result = occupancy.evaluate(
            filtered(room)["initial"],
            room["count"],
            {"forest": occupancy.paper_forest()},
            split=split,
            n_blocks=n_blocks,
            random_state=42,
        )
        draw(result.estimates["forest"]["count"], style, markersize=4, label=f"forest, {label}")
    ax.set(xlabel=f"Hours from {start:%d %b %H:%M}", ylabel="People")
    ax.legend()
    return figure


def main(paths):
    logs = [read_building_log(path) for path in paths]
    logs = logs or [simulate_room(2, seats=seats, rng=seats).iloc[::10] for seats in (67, 28)]
    rooms = {f"R{number}": log for number, log in enumerate(logs, 1)}
    n_blocks = 5 if paths else 2
    for split, label in SPLITS.items():
        for title, table in tables(rooms, split, n_blocks).items():
            print(f"{title}, {label}\n{table.round(2)}\n")
    figures = [draw_filters(rooms["R1"]), draw_counts(rooms), draw_forest(rooms["R1"], n_blocks)]
    for number, figure in enumerate(figures, 1):
        figure.savefig(f"occupancy_figure_{number}.png")
        plt.close(figure)


if __name__ == "__main__":
    main(sys.argv[1:])
