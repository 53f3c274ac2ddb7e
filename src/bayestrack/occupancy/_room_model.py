"""All that the default estimator has learned of a room."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from bayestrack._types import Floats, Ints
from bayestrack.occupancy._air import Air, Baseline
from bayestrack.occupancy._base import History
from bayestrack.occupancy._blend import Blend, Members
from bayestrack.occupancy._features import sensor_features
from bayestrack.occupancy._intervals import Intervals, error_scales
from bayestrack.occupancy._learners import Learners, Rows
from bayestrack.occupancy._mass_balance import Physics, count_people
from bayestrack.occupancy._memory import Memory
from bayestrack.occupancy._physics_fit import fit_physics
from bayestrack.occupancy._readings import Readings

_FEWEST_ROWS, _MOST_ROWS = 20, 100_000
_GROUPS = 4
_HELD_OUT_TREES = 16
_FRESH_MINUTES, _STALE_MINUTES = 60.0, 120.0


@dataclass(frozen=True)
class RoomModel:
    causal: bool
    spread: float  # of the counts
    baseline: Baseline
    usual_inputs: Floats
    physics: Physics
    learners: Learners
    blend: Blend
    intervals: Intervals

    @classmethod
    def of(
        cls, readings: Readings, counts: Floats, n_trees: int, seed: int, *, causal: bool
    ) -> Self:
        baseline, usual_inputs = Baseline.of(readings), np.nanmedian(readings.inputs, axis=0)
        air, rows = _describe(readings, Memory(), baseline, usual_inputs, causal=causal)
        counts = np.where(air.age < _FRESH_MINUTES, counts, np.nan)
        counts[np.isnan(air.excess)] = np.nan
        used = np.flatnonzero(np.isfinite(counts))
        if len(np.unique(readings.minutes[used] // 5)) < _FEWEST_ROWS:
            raise ValueError(
                f"too little to learn from: {len(used)} rows have both CO2 and a head count. "
                f"Give at least {_FEWEST_ROWS}, five minutes apart, and if you can, two weeks"
            )
        groups = _groups(readings.days, used)
        spread = max(float(counts[used].std()), 0.05)
        physics, by_physics = fit_physics(readings, air, counts, groups, spread, causal=causal)

        used = used[:: 1 + len(used) // _MOST_ROWS]
        rows, counts, groups, readings = rows[used], counts[used], groups[used], readings[used]
        by_learners = np.empty((4, len(used)))
        for group in np.unique(groups):
            inside, outside = np.flatnonzero(groups == group), np.flatnonzero(groups != group)
            others = Learners.of(
                rows[outside], counts[outside], spread, _HELD_OUT_TREES, seed, causal=causal
            )
            by_learners[:, inside] = others.predict(rows[inside])
        held_out = Members._make([*by_learners, by_physics[used]])
        blend = Blend.of(held_out, readings.minutes, counts, readings.days, groups, causal=causal)
        learners = Learners.of(rows, counts, spread, n_trees, seed, causal=causal)
        estimates = blend.count(held_out, readings.minutes)
        varies = learners.profile.deviation(readings.clock)
        scales = error_scales(
            estimates, held_out.calendar, varies, blend.evidence(held_out), spread
        )
        intervals = Intervals.of(estimates, scales, counts)
        return cls(causal, spread, baseline, usual_inputs, physics, learners, blend, intervals)

    def estimate(self, readings: Readings, history: History, coverage: float) -> Floats:
        """(3, rows): the count, and the low and high ends of its interval."""
        air, rows = _describe(
            readings, history.memory, self.baseline, self.usual_inputs, causal=self.causal
        )
        people = count_people(self.physics, air, self.spread, history.belief, causal=self.causal)[0]
        members = Members._make([*self.learners.predict(rows), people.clip(0.0)])
        count, usual = self.blend.count(members, readings.minutes), members.calendar
        varies = self.learners.profile.deviation(readings.clock)
        scales = error_scales(count, usual, varies, self.blend.evidence(members), self.spread)
        heard = np.array([count, *self.intervals.around(count, scales, coverage)])
        # Held-out days say nothing of a crowd at an unheard-of hour, so leave room for it.
        crowd = self.blend.trust * self.blend.surprise(members)
        heard[2] = np.maximum(heard[2], np.floor(crowd * (1.0 + coverage / 2)))
        # While the CO2 sensor is silent, only the calendar is left.
        reach = ndtri(0.5 + coverage / 2) * varies
        unheard = np.array([usual, (usual - reach).clip(0.0), usual + reach])
        silence = np.interp(air.age, [_FRESH_MINUTES, _STALE_MINUTES], [0.0, 1.0])
        silence[np.isnan(air.excess)] = 1.0
        return np.asarray((1.0 - silence) * heard + silence * unheard)


def _describe(
    readings: Readings, past: Memory, baseline: Baseline, usual_inputs: Floats, *, causal: bool
) -> tuple[Air, Rows]:
    air = baseline.air(readings, past, causal=causal)
    features = sensor_features(readings, air, past, usual_inputs, causal=causal)
    return air, Rows(features, readings.clock, air.co2 - air.excess, len(usual_inputs) > 0)


def _groups(days: Ints, used: Ints) -> Ints:
    """Runs of whole days, to hold out in turn. A shorter log is cut wherever it must be."""
    labelled = np.unique(days[used])
    units, known = (days, labelled) if len(labelled) >= _GROUPS else (np.arange(len(days)), used)
    return np.asarray(
        np.searchsorted(known, units).clip(max=len(known) - 1) * _GROUPS // len(known)
    )
