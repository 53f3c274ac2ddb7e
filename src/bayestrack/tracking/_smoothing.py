"""Offline smoothing of a finished track."""

from collections.abc import Sequence

import numpy as np

from bayestrack._types import Floats
from bayestrack.tracking._particle_tracker import Estimate

_HINT = 0.1  # a box with this confidence is mostly nearer the target than a bridge would be
_SIZE_STIFFNESS = 3.0
_FIT_FROM = 8  # frames


def smooth_track(estimates: Sequence[Estimate], stiffness: float | None = None) -> Floats:
    """`(n, 4)` boxes that use the later frames too, by a Kalman smoother of constant velocity.

    Frames in which the target was lost are bridged from both sides. Those after it was last seen
    have no other side, and keep the tracker's guess.

    Parameters
    ----------
    estimates
        One for each frame.
    stiffness
        The variance of a box's error over that of its acceleration. More is smoother. By default
        it is fitted to the track, so that the jolts of a shaking camera are kept.
    """
    from bayestrack import kalman

    if stiffness is not None and not 0 < stiffness < np.inf:
        raise ValueError(f"stiffness must be a positive number, not {stiffness!r}")
    estimates = list(estimates)
    if not all(isinstance(estimate, Estimate) for estimate in estimates):
        raise TypeError(
            "smooth_track takes one Estimate for each frame, not boxes or lists: "
            "split a MultiTracker's results by target with zip(*results)"
        )
    boxes = np.array([estimate.box for estimate in estimates], dtype=np.float64).reshape(-1, 4)
    seen = np.array([estimate.confidence > _HINT for estimate in estimates], dtype=bool)
    if seen.sum() < 3:
        return boxes
    known = slice(seen.argmax(), len(seen) - seen[::-1].argmax())
    states = np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(boxes[:, 2:])])
    states[~seen] = np.nan
    centers, log_sizes = np.split(states[known].T[..., np.newaxis], 2)
    motion = kalman.constant_velocity(1.0, stiffness or 0.2).discretize(1.0)
    if stiffness is None and seen.sum() >= _FIT_FROM:
        motion = kalman.fit(motion, centers).model
    growth = kalman.random_walk(1.0, _SIZE_STIFFNESS).discretize(1.0)
    smoothed = kalman.smooth(motion, centers).mean[..., 0].T
    sizes = np.exp(kalman.smooth(growth, log_sizes).mean[..., 0].T)
    boxes[known] = np.hstack([smoothed - sizes / 2, sizes])
    return boxes
