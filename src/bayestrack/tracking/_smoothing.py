"""Offline smoothing of a finished track."""

from collections.abc import Sequence

import numpy as np

from bayestrack._types import Floats
from bayestrack.tracking._particle_tracker import Estimate

_HINT = 0.1  # a box with this confidence is mostly nearer the target than a bridge would be


def smooth_track(estimates: Sequence[Estimate], stiffness: float = 0.2) -> Floats:
    """`(n, 4)` boxes that use the later frames too, by a Kalman smoother of constant velocity.

    Frames in which the target was lost are bridged from both sides. Those after it was last seen
    have no other side, and keep the tracker's guess.

    Parameters
    ----------
    estimates
        One for each frame.
    stiffness
        The variance of a box's error over that of its acceleration. More is smoother.
    """
    from bayestrack import kalman

    if not 0 < stiffness < np.inf:
        raise ValueError(f"stiffness must be a positive number, not {stiffness!r}")
    boxes = np.array([estimate.box for estimate in estimates], dtype=np.float64).reshape(-1, 4)
    seen = np.array([estimate.confidence > _HINT for estimate in estimates], dtype=bool)
    if seen.sum() < 3:
        return boxes
    known = slice(seen.argmax(), len(seen) - seen[::-1].argmax())
    states = np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(boxes[:, 2:])])
    states[~seen] = np.nan
    model = kalman.constant_velocity(1.0, stiffness).discretize(1.0)
    smoothed = kalman.smooth(model, states[known].T[..., np.newaxis]).mean[..., 0].T
    sizes = np.exp(smoothed[:, 2:])
    boxes[known] = np.hstack([smoothed[:, :2] - sizes / 2, sizes])
    return boxes
