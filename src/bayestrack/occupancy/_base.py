"""What the two estimators share: estimates for a whole log, or sample by sample."""

import datetime
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from bayestrack._plausible import checked_co2
from bayestrack._types import Floats
from bayestrack.occupancy._intervals import check_coverage
from bayestrack.occupancy._mass_balance import Belief
from bayestrack.occupancy._memory import Memory
from bayestrack.occupancy._readings import Readings, Sensors, in_rows


@dataclass
class History:
    """What a model keeps of the rows so far."""

    memory: Memory = field(default_factory=Memory)
    belief: Belief = field(default_factory=Belief)


class Model(Protocol):
    @property
    def causal(self) -> bool: ...

    def estimate(self, readings: Readings, history: History, coverage: float) -> Floats: ...


@dataclass(frozen=True)
class Occupancy:
    """The number of people at one time, and its interval."""

    count: float
    low: float
    high: float


class LiveOccupancy:
    """Estimates sample by sample, equal to those of ``predict`` on the same samples.

    An estimator's ``live`` makes one. It keeps no rows, so it can run for ever.
    """

    def __init__(self, sensors: Sensors, model: Model, coverage: float) -> None:
        self._sensors, self._model, self._coverage = sensors, model, coverage
        self._history = History()
        self._heard = False

    def step(
        self,
        time: datetime.datetime | np.datetime64 | str,
        co2: float | None,
        **others: float | None,
    ) -> Occupancy:
        """Take in one sample. `others` are the damper and the further inputs, by name.

        None or NaN means that a sensor has nothing new.
        """
        given = {"co2": co2, **others}
        missing = [name for name in self._sensors.columns if name not in given]
        if missing:
            raise ValueError(
                f"the estimator needs {missing[0]!r}: give it, or None if it is silent"
            )
        if isinstance(time, int | float) or pd.isna(time):
            raise TypeError(f"time must be a date and time, not {time!r}")
        values = np.array([[given[name] for name in self._sensors.columns]], dtype=np.float64)
        values[~np.isfinite(values)] = np.nan
        readings = self._sensors.from_values(pd.DatetimeIndex([time]), values)
        if readings.minutes[0] < self._history.memory.last_minute:
            raise ValueError(
                f"{time} is before the last sample: give samples in order, with a time zone "
                "if the clocks change"
            )
        if not self._heard and np.isfinite(values[0, 0]):  # later, a wild value is only a glitch
            checked_co2(values[:, 0], "co2")
            self._heard = True
        return Occupancy(
            *self._model.estimate(readings, self._history, self._coverage)[:, 0].tolist()
        )


class RoomEstimator(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator whose rows are one room's log, and depend on each other."""

    _sensors: Sensors
    _model: Model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def estimate(self, X: pd.DataFrame, coverage: float = 0.9) -> pd.DataFrame:
        """The columns ``count``, ``low`` and ``high``, for each row of `X`."""
        check_is_fitted(self)
        check_coverage(coverage)
        readings, order = self._sensors.read(X)
        estimates = in_rows(self._model.estimate(readings, History(), coverage).T, order)
        return pd.DataFrame(estimates, index=X.index, columns=["count", "low", "high"])

    def predict(self, X: pd.DataFrame) -> Floats:
        """The number of people at each row of `X`: never negative, and not rounded."""
        return self.estimate(X)["count"].to_numpy(copy=True)

    def predict_interval(self, X: pd.DataFrame, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """The low and high ends of an interval for each row. Both ends are inside it."""
        estimates = self.estimate(X, coverage)
        return estimates["low"].to_numpy(copy=True), estimates["high"].to_numpy(copy=True)

    def live(self, coverage: float = 0.9) -> LiveOccupancy:
        """Start estimating sample by sample."""
        check_is_fitted(self)
        check_coverage(coverage)
        if not self._model.causal:
            raise ValueError("live estimates cannot see the future: fit with causal=True")
        return LiveOccupancy(self._sensors, self._model, coverage)
