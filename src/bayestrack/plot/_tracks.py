"""Figures of box tracks."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bayestrack.tracking import Estimate, Score, overlap

__all__ = ["success", "track_quality"]


def success(scores: Score | Mapping[str, Score], ax: Axes | None = None) -> Axes:
    """The success plot of the OTB benchmark, for one `tracking.score` or for several by name."""
    ax = ax or plt.subplots(layout="constrained")[1]
    named = {"track": scores} if isinstance(scores, Score) else scores
    lines = [ax.plot(score.thresholds, score.success)[0] for score in named.values()]
    labels = [f"{name} (AUC {score.auc:.3f})" for name, score in named.items()]
    for text in ax.legend(lines, labels, loc="lower left").get_texts():
        text.set_parse_math(False)
    ax.set(
        xlabel="Overlap threshold", ylabel="Share of frames above it", xlim=(0, 1), ylim=(0, 1.02)
    )
    return ax


def track_quality(
    estimates: Sequence[Estimate], truth: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The confidence in each frame. With `truth`, also the overlap and the target's absences."""
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.plot([estimate.confidence for estimate in estimates], label="Confidence")
    if truth is not None:
        overlaps = overlap([estimate.box for estimate in estimates], truth)
        ax.plot(overlaps, label="Overlap with the true box")
        if (absent := np.isnan(overlaps)).any():
            frames = np.arange(len(overlaps))
            ax.fill_between(frames, 0, 1, absent.tolist(), color="0.88", label="Target hidden")
    ax.set(xlabel="Frame", ylabel="Confidence or overlap", ylim=(-0.02, 1.02))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    return ax
