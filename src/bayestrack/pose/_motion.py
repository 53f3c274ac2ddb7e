"""A Kalman filter on the pose and its velocity, which learns how unsteady the motion is."""

from typing import NamedTuple

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats
from bayestrack.kalman._update import condition
from bayestrack.pose._rigid import moved
from bayestrack.pose._solve import cholesky, inverse, solve_lower

# Variances over one frame, in radii and radians: across, down, away, and three turns.
_CALMEST = np.array([0.003, 0.003, 0.003, 0.001, 0.001, 0.001]) ** 2
_USUAL = np.array([0.1, 0.1, 0.05, 0.02, 0.02, 0.02]) ** 2
_SURPRISE = np.diag([0.5, 0.5, 0.15, 0.04, 0.04, 0.04]) ** 2
GUESS = np.diag([1.0, 1.0, 1.0, 0.2, 0.2, 0.2]) ** 2
LOOSE = np.linalg.inv(GUESS)

# Averages over the components that share a level of unrest.
_POOL = np.zeros((6, 6))
_POOL[:2, :2], _POOL[2, 2], _POOL[3:, 3:] = 1 / 2, 1, 1 / 3
_ORIGIN, _UNIT_NOISE = np.zeros((1, 12)), np.eye(6)


class Motion(NamedTuple):
    pose: Floats
    velocity: Floats
    cov: Floats  # of both
    unrest: Floats  # the variance of the change in velocity

    @classmethod
    def at(cls, pose: Floats, velocity: Floats | None = None) -> "Motion":
        velocity = np.zeros(6) if velocity is None else velocity
        return cls(pose, velocity, np.diag(np.tile(_USUAL, 2)), _USUAL)

    def expected(self) -> Floats:
        return moved(self.pose, self.velocity)

    def prior(self) -> Floats:
        """A precision for the fit, loose enough to allow a sudden move."""
        return inverse(self.cov[:6, :6] + _SURPRISE)

    def updated(self, offset: Floats, information: Floats, spin: Floats) -> "Motion":
        """After a fit under `prior` that ended `offset` from the `expected` pose."""
        prior = self.prior()
        beyond_noise = np.maximum(offset**2 - 4 * inverse(information + prior).diagonal(), 0)
        # A jolt raises the unrest at once, so that it is never more than three deviations.
        unrest = np.maximum(self.unrest, _POOL @ beyond_noise / 9)
        # The frame's own evidence, with the fit's prior taken out, as six unit-noise readings.
        root = cholesky(information + 1e-4 * LOOSE)
        readings = solve_lower(root, (information + prior) @ offset)
        observation = np.zeros((6, 12))
        observation[:, :6] = root.T
        factor = cholesky(_predict(self.cov, unrest, spin))
        result = condition(_ORIGIN, factor, readings, observation, _UNIT_NOISE)[1]
        change = result.mean.reshape(12)
        velocity = self.velocity + change[6:]
        velocity[3:] -= spin @ velocity[3:]
        unrest = np.maximum(0.85 * unrest + 0.22 * (_POOL @ change[6:] ** 2), _CALMEST)
        return Motion(moved(self.expected(), change[:6]), velocity, result.cov[0, 0], unrest)


@fast_kernel
def _predict(cov: Floats, unrest: Floats, spin: Floats) -> Floats:
    """Constant velocity. A spin that cannot be seen is kept from gathering variance."""
    transition, carried, result = np.zeros((12, 12)), np.zeros((12, 12)), np.zeros((12, 12))
    for i in range(6):
        for j in range(6):
            kept = (i == j) - (spin[i - 3, j - 3] if min(i, j) >= 3 else 0.0)
            transition[i, j] = transition[i, j + 6] = transition[i + 6, j + 6] = kept
        result[i, i] = 2 * unrest[i]
        result[i, i + 6] = result[i + 6, i] = result[i + 6, i + 6] = unrest[i]
    for i in range(12):
        for j in range(12):
            for k in range(12):
                carried[i, k] += transition[i, j] * cov[j, k]
    for i in range(12):
        for j in range(12):
            for k in range(12):
                result[i, j] += carried[i, k] * transition[j, k]
    return result
