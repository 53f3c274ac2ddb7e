"""The one-pass measures of the OTB benchmark."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats

PRECISION_RADIUS = 20.0


@dataclass(frozen=True)
class Score:
    """How well a track matches the truth, over the frames in which the target is present.

    Attributes
    ----------
    auc : float
        Success AUC, the mean of `success`.
    precision : float
        The share of frames whose centre is within 20 pixels of the true one.
    thresholds, success : ndarray
        The overlaps 0, 0.05, ... 1, and the share of frames whose overlap exceeds each.
    """

    auc: float
    precision: float
    thresholds: Floats
    success: Floats


def overlap(boxes: ArrayLike, truth: ArrayLike) -> Floats:
    """Intersection over union of each pair of boxes. NaN where either box is NaN.

    Examples
    --------
    >>> overlap([[0, 0, 4, 2]], [[1, 0, 4, 2]]).tolist()
    [0.6]
    """
    a, b = _pairs(boxes, truth)
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    common = np.maximum(far - np.maximum(a[..., :2], b[..., :2]), 0).prod(axis=-1)
    union = a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - common
    return np.asarray(np.minimum(common / np.where(union > 0, union, 1), 1))


def center_error(boxes: ArrayLike, truth: ArrayLike) -> Floats:
    """The distance in pixels between the centres of each pair of boxes."""
    a, b = _pairs(boxes, truth)
    return np.asarray(np.linalg.norm((a - b)[..., :2] + (a - b)[..., 2:] / 2, axis=-1))


def score(boxes: ArrayLike, truth: ArrayLike) -> Score:
    """Score `(n, 4)` boxes. Frames whose truth is NaN are skipped; a NaN box is a miss."""
    a, b = _pairs(boxes, truth)
    present = ~np.isnan(b).any(axis=-1)
    if not present.any():
        raise ValueError(
            "the target is absent from every frame of truth: there is nothing to score"
        )
    thresholds = np.linspace(0, 1, 21)
    success = (overlap(a[present], b[present])[:, np.newaxis] > thresholds).mean(axis=0)
    precision = (center_error(a[present], b[present]) <= PRECISION_RADIUS).mean()
    return Score(float(success.mean()), float(precision), thresholds, success)


def _pairs(boxes: ArrayLike, truth: ArrayLike) -> tuple[Floats, Floats]:
    try:
        a, b = np.asarray(boxes, dtype=np.float64), np.asarray(truth, dtype=np.float64)
    except TypeError:
        raise TypeError("boxes and truth must hold numbers: give each estimate's .box") from None
    if a.shape != b.shape or a.shape[-1:] != (4,):
        raise ValueError(
            f"boxes and truth must both have shape (n, 4), not {a.shape} and {b.shape}"
        )
    return a, b
