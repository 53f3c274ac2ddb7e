"""Estimates for a room that has no head counts, from its volume and its ventilation."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayestrack._types import Floats
from bayestrack.occupancy._air import Baseline
from bayestrack.occupancy._base import History, RoomEstimator
from bayestrack.occupancy._decay import delivered_share
from bayestrack.occupancy._mass_balance import Physics, count_people
from bayestrack.occupancy._memory import Memory
from bayestrack.occupancy._readings import Readings, Sensors

_LEAKS_AN_HOUR = 0.2  # air changes, while the damper is closed
_FEWEST_CHANGES, _MOST_CHANGES = 0.05, 200.0  # an hour: below any leak, above any ventilation
_DAMPER_SCALES = (1.0, 10.0, 100.0, 255.0)  # a fraction, volts, percent, a byte
_HIGHEST_BASELINE = 550.0  # a log that never falls to this is of a room that never airs out
_SCALE_ERROR = 0.4  # of the log of the count: real airflows and people differ from the nominal


@dataclass(frozen=True)
class _NominalRoom:
    causal: bool
    baseline: Baseline
    physics: Physics
    spread: float

    def estimate(self, readings: Readings, history: History, coverage: float) -> Floats:
        air = self.baseline.air(readings, history.memory, causal=self.causal)
        mean, variance = count_people(
            self.physics, air, self.spread, history.belief, causal=self.causal
        )
        count, z = mean.clip(0.0), ndtri(0.5 + coverage / 2)
        below, above = (
            np.sqrt(z**2 * variance + (count * np.expm1(side * z * _SCALE_ERROR)) ** 2)
            for side in (-1, 1)
        )
        return np.array([count, (count - below).clip(0.0), count + above])


class MassBalanceEstimator(RoomEstimator):
    """Head counts from the CO2 mass balance alone, for a room with none to learn from.

    `X` is as for `OccupancyEstimator`. The counts are about in proportion to `airflow`, so they
    are as right as it is.

    Parameters
    ----------
    volume : float
        The room's, in m³.
    airflow : float
        Fresh air in m³/h. If `X` has a damper, this is the flow when it is fully open.
    causal : bool
        Use only the past of each row.
    damper_open : float, optional
        The damper's reading when fully open. By default the least of 1, 10, 100 and 255 that
        the log does not exceed, or else its largest reading.
    co2_per_person : float
        In litres an hour. The default is for seated adults.
    check_airflow : bool
        Dampers often pass less than their rating. If the CO2 never falls nearly as fast as
        `airflow` implies, use less, down to half. A room without a damper is not checked.

    Attributes
    ----------
    airflow_ : float
        The airflow that is used.
    damper_open_ : float or None
        The reading that was taken as fully open; None without a damper.
    """

    def __init__(
        self,
        volume: float,
        airflow: float,
        *,
        causal: bool = True,
        damper_open: float | None = None,
        co2_per_person: float = 18.0,
        check_airflow: bool = True,
    ) -> None:
        self.volume = volume
        self.airflow = airflow
        self.causal = causal
        self.damper_open = damper_open
        self.co2_per_person = co2_per_person
        self.check_airflow = check_airflow

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        """Find the sensor's usual baseline, the damper's scale and its flow. `y` is ignored."""
        for name in ("volume", "airflow", "co2_per_person", "damper_open"):
            value = getattr(self, name)
            if name == "damper_open" and value is None:
                continue
            if not isinstance(value, Real) or not 0 < float(value) < np.inf:
                raise ValueError(f"{name} must be a positive number, not {value!r}")
        if not _FEWEST_CHANGES <= self.airflow / self.volume <= _MOST_CHANGES:
            raise ValueError(
                f"an airflow of {self.airflow:g} m3/h changes the air of {self.volume:g} m3 "
                f"{self.airflow / self.volume:.2g} times an hour, which no room does: check the "
                "units (1 m3/s is 3,600 m3/h, 1 l/s is 3.6, and 1 air change an hour is the volume)"
            )
        sensors = Sensors.of(X)
        if "damper" in X and X["damper"].notna().any():
            largest = sensors.damper_open or 0.0
            scale = next((x for x in _DAMPER_SCALES if largest <= 1.02 * x), largest)
            sensors = replace(sensors, damper_open=self.damper_open or scale)
        readings, has_damper = sensors.read(X)[0], sensors.damper_open is not None
        baseline = Baseline(min(float(np.nanquantile(readings.co2, 0.02)), _HIGHEST_BASELINE))
        airflow = float(self.airflow)
        if has_damper and self.check_airflow:
            air = baseline.air(readings, Memory(), causal=False)
            airflow *= delivered_share(readings.minutes, air, self._physics(airflow, has_damper))
        # A room has a seat for about every 30 m³/h or 6 m³, and large ones are seldom full.
        spread = max(0.6 * max(airflow / 30, self.volume / 6) ** 0.75, 2.0)
        physics = self._physics(airflow, has_damper)
        self._model = _NominalRoom(bool(self.causal), baseline, physics, spread)
        self._sensors, self.damper_open_, self.airflow_ = sensors, sensors.damper_open, airflow
        return self

    def _physics(self, airflow: float, has_damper: bool) -> Physics:
        rate = airflow / self.volume / 60
        return Physics(
            g=self.co2_per_person * 1000 / self.volume / 60,
            a=min(_LEAKS_AN_HOUR / 60, rate) if has_damper else rate,
            b=max(rate - _LEAKS_AN_HOUR / 60, 0.0) if has_damper else 0.0,
            sensor_lag=4.0,
            stay=1000.0,
            air_noise=2.0,
            draught=0.005,
            drift=0.001,
            plumes=0.02,
        )
