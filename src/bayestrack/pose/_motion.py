"""A Kalman filter on the pose and its velocity, which learns how unsteady the motion is."""

from typing import NamedTuple

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats
from bayestrack.kalman import square_root_update
from bayestrack.pose._rigid import moved
from bayestrack.pose._solve import cholesky, inverse, solve_lower

# Variances over one frame, in radii and radians: across, down, away, and three turns.
_CALMEST = np.array([0.003, 0.003, 0.003, 0.001, 0.001, 0.001]) ** 2
_USUAL = np.array([0.1, 0.1, 0.05, 0.02, 0.02, 0.02]) ** 2
_SURPRISE = np.diag([0.5, 0.5, 0.15, 0.04, 0.04, 0.04]) ** 2
GUESS = np.diag([1.0, 1.0, 1.0, 0.2, 0.2, 0.2]) ** 2
LOOSE = np.linalg.inv(GUESS)

_ORIGIN, _UNIT_NOISE = np.zeros(12), np.eye(6)


class Motion(NamedTuple):
    pose: Floats
    velocity: Floats
    cov: Floats  # of both
    unrest: Floats  # the variance of the change in velocity

    @classmethod
    def at(cls, pose: Floats, velocity: Floats | None = None) -> "Motion":
        velocity = np.zeros(6) if velocity is None else velocity
        return cls(pose, velocity, np.diag(np.tile(_USUAL, 2)), _USUAL)

    def carried(self, change: Floats) -> "Motion":
        """As seen after the camera has moved; `change` is the new camera from the old."""
        velocity = (self.velocity.reshape(2, 3) @ change[:3, :3].T).ravel()
        return self._replace(pose=change @ self.pose, velocity=velocity)

    def expected(self) -> Floats:
        return moved(self.pose, self.velocity)

    def prior(self) -> Floats:
        """A precision for the fit, loose enough to allow a sudden move."""
        return inverse(self.cov[:6, :6] + _SURPRISE)

    def updated(self, offset: Floats, information: Floats, spin: Floats) -> "Motion":
        """After a fit under `prior` that ended `offset` from the `expected` pose."""
        factor, readings, observation, unrest = _prepare(
            self.cov, self.unrest, offset, information, spin
        )
        result = square_root_update(
            _ORIGIN, factor, readings, observation=observation, observation_factor=_UNIT_NOISE
        )
        velocity = _adapt(self.velocity, unrest, result.mean, spin)
        return Motion(moved(self.expected(), result.mean[:6]), velocity, result.cov, unrest)


@fast_kernel
def _prepare(
    cov: Floats, unrest: Floats, offset: Floats, information: Floats, spin: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The predicted covariance's factor; the frame as six unit-noise readings; and the unrest."""
    loose, total, floored = np.empty((6, 6)), np.empty((6, 6)), np.empty((6, 6))
    for i in range(6):
        for j in range(6):
            loose[i, j] = cov[i, j] + _SURPRISE[i, j]
    prior, pull, jolt = inverse(loose), np.zeros(6), np.empty(6)
    for i in range(6):
        for j in range(6):
            total[i, j] = information[i, j] + prior[i, j]
            floored[i, j] = information[i, j] + 1e-4 * LOOSE[i, j]
            pull[i] += total[i, j] * offset[j]  # this takes the fit's prior out again
    noise, root, observation = inverse(total), cholesky(floored), np.zeros((6, 12))
    for i in range(6):
        jolt[i] = max(offset[i] ** 2 - 4 * noise[i, i], 0.0)
        for j in range(6):
            observation[i, j] = root[j, i]
    # A jolt raises the unrest at once, so that it is never more than three deviations.
    raised = _pooled(jolt)
    for i in range(6):
        raised[i] = max(raised[i] / 9, unrest[i])
    return cholesky(_predict(cov, raised, spin)), solve_lower(root, pull), observation, raised


@fast_kernel
def _adapt(velocity: Floats, unrest: Floats, change: Floats, spin: Floats) -> Floats:
    """The new velocity, less any spin. `unrest` moves, in place, toward the size of its change."""
    result, squares = np.empty(6), np.empty(6)
    for i in range(6):
        result[i], squares[i] = velocity[i] + change[6 + i], change[6 + i] ** 2
    squares, x, y, z = _pooled(squares), result[3], result[4], result[5]
    for i in range(6):
        unrest[i] = max(0.85 * unrest[i] + 0.22 * squares[i], _CALMEST[i])
    for i in range(3):
        result[3 + i] -= spin[i, 0] * x + spin[i, 1] * y + spin[i, 2] * z
    return result


@fast_kernel
def _pooled(values: Floats) -> Floats:
    """Averaged, in place, over the two sideways shifts and over the three turns."""
    values[0] = values[1] = (values[0] + values[1]) / 2
    values[3] = values[4] = values[5] = (values[3] + values[4] + values[5]) / 3
    return values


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
