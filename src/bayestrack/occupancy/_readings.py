"""A room's sensor readings, checked and in time order."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bayestrack._plausible import checked_co2, checked_counts, plausible_co2
from bayestrack._types import Floats, Ints

MINUTES_A_DAY = 1440


@dataclass(frozen=True)
class Readings:
    """One entry for each row. NaN means missing."""

    minutes: Floats  # since 1970, in UTC
    clock: Floats  # the same, as the room's clocks show it
    co2: Floats
    damper: Floats  # 0 is closed and 1 is open
    inputs: Floats  # (rows, further inputs)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | Ints) -> "Readings":
        return Readings(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def days(self) -> Ints:
        return (self.clock // MINUTES_A_DAY).astype(np.int64)


@dataclass(frozen=True)
class Sensors:
    """Which columns a room has, and how to read them."""

    damper_open: float | None  # None if there is no damper
    inputs: tuple[str, ...]
    zone: datetime.tzinfo | None

    @classmethod
    def of(cls, X: pd.DataFrame, inputs: Sequence[str] = ()) -> Self:
        """Check a log to learn from. Its largest damper reading counts as open."""
        zone = times_of(X).tz
        names = (inputs,) if isinstance(inputs, str) else tuple(inputs)
        checked_co2(column(X, "co2"), "column 'co2'")
        for name in names:
            if np.isnan(column(X, name)).all():
                raise ValueError(f"column {name!r} has no readings: leave it out of inputs")
        damper = column(X, "damper") if "damper" in X else np.empty(0)
        largest = float(np.nanmax(damper, initial=0.0))
        return cls(largest or None, names, zone)

    @property
    def columns(self) -> list[str]:
        return ["co2", *(["damper"] if self.damper_open else []), *self.inputs]

    def read(self, X: pd.DataFrame) -> tuple[Readings, Ints]:
        """The readings in time order, and the row of `X` that each came from."""
        times = times_of(X)
        values = np.column_stack([column(X, name) for name in self.columns])
        if np.isfinite(values[:, 0]).any():
            checked_co2(values[:, 0], "column 'co2'")
        readings = self.from_values(times, values)
        order = np.argsort(readings.minutes, kind="stable")
        return readings[order], order

    def from_values(self, times: pd.DatetimeIndex, values: Floats) -> Readings:
        """`values` holds `columns`."""
        damper = values[:, 1] / self.damper_open if self.damper_open else np.zeros(len(times))
        return Readings(
            _minutes(times),
            _minutes(self._on_room_clock(times)),
            plausible_co2(values[:, 0]),
            damper.clip(0.0, 2.0),
            values[:, values.shape[1] - len(self.inputs) :],
        )

    def _on_room_clock(self, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
        if times.tz is not None and self.zone is not None:
            # A fixed offset such as +01:00 holds for one season: a later log's own is better.
            seasonal = bool(self.zone.utcoffset(None))
            if not seasonal or str(times.tz) == "UTC":
                times = times.tz_convert(self.zone)
        return times.tz_localize(None)


def times_of(X: pd.DataFrame) -> pd.DatetimeIndex:
    if not isinstance(X, pd.DataFrame) or not isinstance(X.index, pd.DatetimeIndex):
        raise TypeError(
            "X must be a DataFrame with a DatetimeIndex and a co2 column: "
            "see bayestrack.io.read_building_log, or use X.set_index on its times"
        )
    if not len(X):
        raise ValueError("X has no rows")
    if X.index.hasnans:
        raise ValueError("X has rows with no time: drop them with X[X.index.notna()]")
    return X.index


def column(X: pd.DataFrame, name: str) -> Floats:
    if list(X.columns).count(name) != 1:
        raise ValueError(f"X needs one column called {name!r}, but has {list(X.columns)}")
    try:
        values = X[name].to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name!r} must hold numbers: {error}") from None
    return np.where(np.isfinite(values), values, np.nan)


def counts_of(X: pd.DataFrame, y: ArrayLike) -> Floats:
    """The head count of each row of `X`, or NaN."""
    if y is None:
        raise ValueError("head counts are needed: for a room with none, use MassBalanceEstimator")
    counts = np.asarray(y, dtype=np.float64)
    if counts.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"y needs a count for each of X's {len(X)} rows, not shape {counts.shape}")
    index = y.index if isinstance(y, pd.Series | pd.DataFrame) else None
    if isinstance(index, pd.DatetimeIndex) and (_minutes(index) != _minutes(times_of(X))).any():
        raise ValueError("X and y have different times: align them with y.reindex(X.index)")
    counts = checked_counts(counts.ravel(), "y")
    if np.isnan(counts).all():
        raise ValueError("y has no head counts: for a room with none, use MassBalanceEstimator")
    return counts


def in_rows(values: Floats, order: Ints) -> Floats:
    """Undo the sorting of `Sensors.read`."""
    restored = np.empty_like(values)
    restored[order] = values
    return restored


def _minutes(times: pd.DatetimeIndex) -> Floats:
    plain = times if times.tz is None else times.tz_convert(None)
    return plain.to_numpy().astype("datetime64[ms]").astype(np.int64) / 60_000.0
