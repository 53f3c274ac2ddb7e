"""The log of a pan-tilt run."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from bayestrack.follow import Log

__all__ = ["follow_log"]


def follow_log(log: "Log | pd.DataFrame") -> "Figure":
    """The error, the unit's angles, its commands and the tracker's confidence, over time.

    `log` is a `follow.Log`, or the table that `bayestrack follow` wrote. The times in which the
    target was lost are shaded.
    """
    import matplotlib.pyplot as plt

    time, lost = np.asarray(log["time"]), np.asarray(log["visible"]) == 0
    figure, axes = plt.subplots(
        4, sharex=True, figsize=(8, 6.5), height_ratios=(3, 3, 3, 2), layout="constrained"
    )
    for axis, color in (("pan", "C0"), ("tilt", "C1")):
        for ax, column in zip(axes, (f"{axis}_error", axis, f"{axis}_rate"), strict=False):
            ax.plot(time, np.degrees(np.asarray(log[column])), color, linewidth=1.2, label=axis)
        if np.any(feedforward := np.degrees(np.asarray(log[f"{axis}_feedforward"]))):
            axes[2].plot(time, feedforward, color, linestyle=":", label=f"{axis}, gyro's part")
    axes[3].plot(time, np.asarray(log["confidence"]), "k", linewidth=1.2)
    labels = "Error (deg)", "Angle (deg)", "Command (deg/s)", "Confidence"
    for ax, label in zip(axes, labels, strict=True):
        ax.set_ylabel(label)
        ax.grid(alpha=0.3)
        if lost.any():
            span = ax.get_xaxis_transform()
            ax.fill_between(
                time, 0, 1, lost, step="mid", color="0.88", transform=span, label="lost"
            )
    axes[3].set(xlabel="Time (s)", ylim=(-0.05, 1.05))
    handles, names = axes[2].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside upper center", ncols=5, frameon=False)
    return figure
