"""Which of two fits explains a frame better."""

import math

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._fit import Fit
from bayestrack.pose._lines import NU, NV, SCALE, SUPPORT, U, V

SHADING = 0.3  # its worth beside the lines

_WORTH = np.array([0.5, 0.4, 0.2])  # of color, contour edges and inner edges
_NOISE = 0.05


def lead(fit: Fit, other: Fit) -> float:
    """How much better one fit explains the frame than another, in lengths of the contour.

    Each samples its own points, so a small difference over the edges that they share is noise.
    """
    overall = float((fit.exact - other.exact)[:3] @ _WORTH)
    even = np.maximum(other.support[:3] * [0.5, 0.5, 0.6], 0.2)
    own = _own_edges(fit, other, even) - _own_edges(other, fit, even)
    lit = _beyond(fit.shading - other.shading, 0.02)
    return _beyond(overall, _NOISE) + own / max(other.viewpoint.lengths[0], 1.0) + SHADING * lit


def _beyond(difference: float, noise: float) -> float:
    return math.copysign(max(abs(difference) - noise, 0.0), difference)


def _own_edges(fit: Fit, other: Fit, even: Floats) -> float:
    """Over the edges that only `fit` predicts, the length times the support above `even`."""
    total = 0.0
    for length, cues in zip(fit.viewpoint.lengths, ((0, 1), (2,)), strict=True):
        lines, others = fit.cues[cues[0]], other.cues[cues[0]]
        du, dv = lines[:, U, None] - others[:, U], lines[:, V, None] - others[:, V]
        size = lines[:, SCALE].max(initial=0)
        on_line = np.abs(du * others[:, NU] + dv * others[:, NV]) < max(1.2, size / 50)
        shared = (on_line & (du * du + dv * dv < (0.15 * size) ** 2)).any(axis=1)
        own = ~shared & (lines[:, SCALE] > 0)
        for cue in cues:
            gain = (fit.cues[cue][own, SUPPORT] - even[cue]).sum() / max(len(lines), 1)
            total += _WORTH[cue] * length * gain
    return total
