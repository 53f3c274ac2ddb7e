"""Intervals from the errors on held-out days.

Most minutes are empty and easy, so an interval can cover 90% of all minutes and few of the busy
ones. These are calibrated on both.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bayestrack._types import Floats

BUSY = 5  # people
_MOST_ROWS = 4000
# Misses allowed on held-out rows, as multiples of 1 - coverage.
_MISSES, _BUSY_MISSES = 0.9, 1.15
_TAILS = np.array([0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.1, 0.12])


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage}")


def error_scales(
    count: Floats, usual: Floats, varies: Floats, evidence: Floats, spread: float
) -> Floats:
    """(scales, rows): what the error may be in proportion to."""
    people = count / spread
    doubt = np.sqrt(evidence * varies) / spread
    return np.array(
        [np.full(len(count), 0.3), np.sqrt(people), people, np.sqrt(usual / spread), doubt]
    )


@dataclass(frozen=True)
class Intervals:
    """A reach below and above the count, stretched by a quantile of the held-out errors."""

    below: Floats  # a weight for each scale, and a constant
    above: Floats
    errors: Floats  # in reaches, sorted
    busy_errors: Floats
    whole: bool  # whether the counts are whole numbers

    @classmethod
    def of(cls, estimates: Floats, scales: Floats, counts: Floats) -> Self:
        """Choose the reaches that give the narrowest 90% intervals on these held-out rows."""
        whole = bool((counts % 1 == 0).all())
        busy = counts >= (BUSY if (counts >= BUSY).mean() > 0.005 else np.quantile(counts, 0.995))
        some = np.union1d(_thin(np.arange(len(counts))), np.argmax(busy))
        (lows, low_scores), (highs, high_scores) = (
            _candidates(side, estimates[some], scales[:, some], counts[some], busy[some], whole)
            for side in (-1, 1)
        )
        width, misses, busy_misses = low_scores[:, :, None] + high_scores[:, None, :]
        excess = (misses - 0.1 * _MISSES).clip(0) + (busy_misses - 0.1 * _BUSY_MISSES).clip(0)
        low, high = np.unravel_index((width + 1e6 * excess).argmin(), width.shape)
        below, above = lows[low], highs[high]
        errors = np.maximum(
            (estimates - counts) / _reach(below, scales),
            (counts - estimates) / _reach(above, scales),
        )
        return cls(below, above, np.sort(errors), np.sort(errors[busy]), whole)

    def around(self, count: Floats, scales: Floats, coverage: float) -> tuple[Floats, Floats]:
        stretch = max(
            errors[min(max(int((1 - misses * (1 - coverage)) * len(errors)), 0), len(errors) - 1)]
            for errors, misses in ((self.errors, _MISSES), (self.busy_errors, _BUSY_MISSES))
        )
        return (
            _bound(-1, count, stretch * _reach(self.below, scales), self.whole),
            _bound(1, count, stretch * _reach(self.above, scales), self.whole),
        )


def _thin(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return rows[:: 1 + len(rows) // _MOST_ROWS]


def _reach(weights: Floats, scales: Floats) -> Floats:
    return np.asarray(weights[..., :-1] @ scales + weights[..., -1:])


def _bound(side: int, count: Floats, reach: Floats, whole: bool) -> Floats:
    bound = count + side * (reach + 1e-6)
    if whole:  # the fraction of a person at each end covers nothing
        bound = np.floor(bound) if side > 0 else np.ceil(bound)
    return np.maximum(bound, count) if side > 0 else np.minimum(bound.clip(0.0), count) + 0.0


def _candidates(
    side: int,
    estimates: Floats,
    scales: Floats,
    counts: Floats,
    busy: NDArray[np.bool_],
    whole: bool,
) -> tuple[Floats, Floats]:
    """Reaches made of one scale or two, and the width, misses and busy misses of each."""
    choices = itertools.product((0.0, 1.0), repeat=len(scales))
    candidates, scores = [], []
    for shape in (np.array([*choice, 0.02]) for choice in choices if 0 < sum(choice) < 3):
        errors = side * (counts - estimates) / _reach(shape, scales)
        sizes = np.append(np.quantile(errors, 1 - _TAILS), np.quantile(errors[busy], 1 - _TAILS))
        weights = sizes.clip(0.01)[:, None] * shape
        bounds = _bound(side, estimates, _reach(weights, scales), whole)
        missed = side * (counts - bounds) > 0
        candidates.append(weights)
        scores.append([np.abs(bounds - estimates).mean(1), missed.mean(1), missed[:, busy].mean(1)])
    return np.vstack(candidates), np.hstack(scores)
