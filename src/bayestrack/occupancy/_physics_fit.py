"""Tuning the mass balance, so that its filter gives the counts that were seen."""

import numpy as np
from scipy.optimize import least_squares

from bayestrack._types import Floats, Ints
from bayestrack.occupancy._air import Air
from bayestrack.occupancy._mass_balance import Belief, Physics, count_people
from bayestrack.occupancy._readings import Readings

_MOST_DAYS = 40  # ten numbers need no more
_STEP_MINUTES = 5.0
_PULL = 0.03  # toward the first guess, for each e-fold


def fit_physics(
    readings: Readings, air: Air, counts: Floats, groups: Ints, spread: float, *, causal: bool
) -> tuple[Physics, Floats]:
    """The best physics, and each row's count by physics that did not learn from its group."""
    days = np.unique(readings.days[np.isfinite(counts)])
    days = days[np.linspace(0, len(days) - 1, min(len(days), _MOST_DAYS)).round().astype(int)]
    chosen = np.isin(readings.days, days) & np.isfinite(air.excess)
    _, firsts, steps = np.unique(
        readings.minutes[chosen] // _STEP_MINUTES, return_index=True, return_inverse=True
    )

    def averaged(values: Floats) -> Floats:
        known = np.isfinite(values[chosen])
        n = np.bincount(steps, known)
        return np.bincount(steps, np.where(known, values[chosen], 0.0)) / np.where(n, n, np.nan)

    minutes, target = averaged(readings.minutes), averaged(counts)
    coarse = Air(
        np.diff(minutes, prepend=minutes[0] - _STEP_MINUTES),
        averaged(air.co2),
        averaged(air.excess),
        averaged(air.damper),
        np.minimum.reduceat(air.age[chosen], firsts),
    )
    labelled = np.isfinite(target)
    guess = np.array(_first_guess(coarse, target))

    def physics(folds: Floats) -> Physics:
        return Physics(*(guess * np.exp(folds.clip(-8.0, 8.0))).tolist())

    def residuals(folds: Floats) -> Floats:
        people = count_people(physics(folds), coarse, spread, Belief(), causal=causal)[0]
        errors = (people.clip(0.0) - target)[labelled]
        return np.append(errors / (spread * np.sqrt(len(errors))), _PULL * folds)

    best = least_squares(residuals, np.zeros(len(guess)), max_nfev=8, ftol=5e-3)
    held_out = np.zeros(len(counts))
    for group in np.unique(groups):
        # One Gauss-Newton step without the group stands in for a whole fit without it.
        others = np.append(groups[chosen][firsts][labelled] != group, np.ones(len(guess), bool))
        step = np.linalg.lstsq(np.asarray(best.jac)[others], best.fun[others])[0].clip(-1.0, 1.0)
        people = count_people(physics(best.x - step), air, spread, Belief(), causal=causal)[0]
        held_out[groups == group] = people[groups == group].clip(0.0)
    return physics(best.x), held_out


def _first_guess(air: Air, counts: Floats) -> Physics:
    """A full room in its steady state, at 3.6 air changes an hour."""
    rate = 0.06
    excess = max(float(np.quantile(air.excess, 0.98)), 10.0)
    people = max(float(np.nanquantile(counts, 0.98)), 0.5)
    return Physics(g=rate * excess / people, a=0.015 if air.damper.any() else 0.04, b=rate)
