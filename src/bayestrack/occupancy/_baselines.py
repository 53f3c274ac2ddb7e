"""Estimators that ignore the sensors. One that cannot beat them has learned nothing."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from bayestrack._types import Floats
from bayestrack.occupancy._intervals import check_coverage
from bayestrack.occupancy._readings import counts_of, times_of


class AlwaysZero(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Answers that the room is empty."""

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        """Learn nothing."""
        return self

    def predict(self, X: pd.DataFrame) -> Floats:
        """Zeros."""
        return np.zeros(len(X))


class TimeOfDay(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Answers with the counts that were seen in the same half hour of other days."""

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        """Keep the counts by their half hour."""
        slots = _half_hours(X)
        self.counts_ = pd.Series(counts_of(X, y), index=slots).dropna()
        return self

    def predict(self, X: pd.DataFrame) -> Floats:
        """Their mean. A half hour that was never seen gets that of all."""
        check_is_fitted(self)
        return _look_up(self.counts_.groupby(level=0).mean(), X, self.counts_.mean())

    def predict_interval(self, X: pd.DataFrame, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Their quantiles."""
        check_is_fitted(self)
        check_coverage(coverage)
        low, high = (
            _look_up(self.counts_.groupby(level=0).quantile(q), X, float(self.counts_.quantile(q)))
            for q in (0.5 - coverage / 2, 0.5 + coverage / 2)
        )
        return low, high


def _half_hours(X: pd.DataFrame) -> pd.Index:
    times = times_of(X)
    return times.hour * 2 + times.minute // 30


def _look_up(by_slot: pd.Series, X: pd.DataFrame, otherwise: float) -> Floats:
    return by_slot.reindex(_half_hours(X), fill_value=otherwise).to_numpy(np.float64, copy=True)
