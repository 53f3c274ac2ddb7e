"""One count from the members' counts."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from bayestrack._types import Floats, Ints
from bayestrack.occupancy._air import looking_back
from bayestrack.occupancy._memory import Memory

_SLOW_MINUTES = 110.0


class Members(NamedTuple):
    """Each member's count for each row."""

    calendar: Floats
    regression: Floats
    loose_trees: Floats
    greedy_trees: Floats
    physics: Floats


@dataclass(frozen=True)
class Blend:
    """A fixed average, unless held-out days clearly show that the room needs another.

    Weights that are fitted freely to a few weeks of counts do worse than fixed ones.
    """

    causal: bool
    trust: float  # in the sensors; at 0 the calendar alone decides
    weights: Floats  # of the average, and then of each member
    spread: float  # of the counts
    reliance: float  # on the physics alone, for a crowd at an hour that never had one
    quiet: float = 0.0  # counts well below this are noise, and are pressed toward zero

    @classmethod
    def of(
        cls,
        held_out: Members,
        minutes: Floats,
        counts: Floats,
        days: Ints,
        groups: Ints,
        *,
        causal: bool,
    ) -> Self:
        departure = _average(held_out, minutes, causal=causal) - held_out.calendar
        borne_out = departure @ (counts - held_out.calendar) / (departure @ departure + 1e-12)
        trust = float(np.interp(borne_out, [0.35, 0.6], [0.0, 1.0]))
        options = np.column_stack([held_out.calendar + trust * departure, *held_out])
        share = _case_for_refitting(options, counts, days, groups)
        weights = share * _weights(options, counts)
        weights[0] += 1.0 - share
        spread = float(counts.std()) + 1e-6
        alone, blended = (
            np.sqrt(np.mean((x - counts) ** 2)) for x in (held_out.physics, options @ weights)
        )
        explains = np.interp(alone / spread, [0.42, 0.52], [1.0, 0.0])
        outdone = np.interp(alone / (blended + 1e-12), [1.5, 2.0], [0.0, 1.0])
        reliance = trust * float(explains * (1.0 - outdone))
        blend = cls(causal, trust, weights, spread, reliance)
        raw = blend.count(held_out, minutes)
        levels = counts.std() * np.array([0.0, 0.04, 0.08, 0.15])
        quiet = min(levels, key=lambda level: np.sum((_hushed(raw, level) - counts) ** 2))
        return replace(blend, quiet=float(quiet))

    def count(self, members: Members, minutes: Floats) -> Floats:
        departure = _average(members, minutes, causal=self.causal) - members.calendar
        options = np.array([members.calendar + self.trust * departure, *members])
        count = _hushed((self.weights @ options).clip(0.0), self.quiet)
        return np.maximum(count, self.reliance * self.surprise(members))

    def surprise(self, members: Members) -> Floats:
        """The physics' count where it is far above all that the hour has seen, and else 0."""
        above = (members.physics - _ceiling(members)) / self.spread
        return np.asarray(np.interp(above, [1.0, 2.0], [0.0, 1.0]) * members.physics)

    def evidence(self, members: Members) -> Floats:
        """The most people that the sensors speak for, whatever the hour."""
        most = np.maximum(members.physics, members.regression)
        return self.trust * most + (1.0 - self.trust) * members.calendar


def _ceiling(members: Members) -> Floats:
    """A little CO2 at an hour when the room is never used has mostly come from elsewhere."""
    return 8.0 * members.calendar + 1.0


def _average(members: Members, minutes: Floats, *, causal: bool) -> Floats:
    ceiling = _ceiling(members)
    trees, regression, physics = (
        np.minimum(x, ceiling + 0.15 * (x - ceiling))
        for x in (members.loose_trees, members.regression, members.physics)
    )
    if causal:
        return np.asarray(0.72 * trees + 0.28 * physics)
    # The trees know the level of a day better; the smoother knows when people came and went.
    difference, past = physics - trees, Memory()
    past.advance(minutes)
    slow = past.mean(difference, _SLOW_MINUTES)
    slow += looking_back(minutes).mean(difference[::-1], _SLOW_MINUTES)[::-1]
    level = 0.48 * trees + 0.28 * regression + 0.24 * physics
    return np.asarray((level + 0.43 * (difference - slow / 2)).clip(0.0))


def _case_for_refitting(options: Floats, counts: Floats, days: Ints, groups: Ints) -> float:
    """From 0 to 1: whether free weights beat the first option day after day, or by far."""
    refitted = np.zeros(len(counts))
    for group in np.unique(groups):
        inside = groups == group
        refitted[inside] = options[inside] @ _weights(options[~inside], counts[~inside])
    loss = (options[:, 0] - counts) ** 2
    gains = np.bincount(np.unique(days, return_inverse=True)[1], loss - (refitted - counts) ** 2)
    steadily = gains.mean() * np.sqrt(len(gains) - 1) / (gains.std() + 1e-12)  # Student's t
    by_far = gains.sum() / (loss.sum() + 1e-12)
    return float(
        max(np.interp(steadily, [1.5, 3.0], [0, 1]), np.interp(by_far, [0.3, 0.5], [0, 1]))
    )


def _hushed(count: Floats, level: float) -> Floats:
    return count**3 / (count**2 + level**2) if level else count


def _weights(options: Floats, counts: Floats) -> Floats:
    # The small ridge keeps equal columns from making the problem singular.
    n = options.shape[1]
    ridge = 1e-3 * (np.linalg.norm(counts) + 1.0) * np.eye(n)
    return np.asarray(nnls(np.vstack([options, ridge]), np.append(counts, np.zeros(n)))[0])
