"""A room's log and its estimated head count."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

__all__ = ["occupancy_log"]

_MOST_POINTS = 20_000


def occupancy_log(log: pd.DataFrame, estimates: pd.DataFrame) -> Figure:
    """The estimates and their interval, above the CO2 and the damper.

    `estimates` has the columns ``count``, ``low`` and ``high``. If `log` has a ``count`` column,
    it is drawn as the truth.
    """
    log, estimates = _drawable(log), _drawable(estimates)
    figure = plt.figure(figsize=(10, 5), layout="constrained")
    people, air = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    people.fill_between(
        estimates.index,
        estimates["low"],
        estimates["high"],
        alpha=0.25,
        linewidth=0,
        label="interval",
    )
    if "count" in log and log["count"].notna().any():
        people.plot(log["count"], color="black", linewidth=0.9, label="head count")
    people.plot(estimates["count"], color="C0", linewidth=1.1, label="estimate")
    people.set(ylabel="People", ylim=(0, None))
    people.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
    air.plot(log["co2"], color="C3", linewidth=0.9)
    air.set_ylabel("CO$_2$ (ppm)", color="C3")
    if "damper" in log:
        damper = air.twinx()
        damper.plot(log["damper"], color="gray", linewidth=0.7, drawstyle="steps-post")
        damper.set_ylabel("Damper, as logged", color="gray")
    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    labels = ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    air.xaxis.set(major_locator=locator, major_formatter=labels)
    air.margins(x=0)
    return figure


def _drawable(table: pd.DataFrame) -> pd.DataFrame:
    """On the room's clock, thinned if it is long, and with an empty row to break each gap."""
    table = table.select_dtypes("number").sort_index().iloc[:: 1 + len(table) // _MOST_POINTS]
    times = pd.DatetimeIndex(table.index).tz_localize(None)
    steps = times.to_series().diff()
    gaps = times[steps > max(10 * steps.median(), pd.Timedelta(hours=3))]
    breaks = pd.DataFrame(np.nan, gaps - pd.Timedelta(seconds=1), table.columns)
    return pd.concat([table.set_axis(times), breaks]).sort_index(kind="stable")
