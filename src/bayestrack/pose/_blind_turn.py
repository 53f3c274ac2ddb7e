"""Dead reckoning for the turn of a nearly round object, such as a mug whose handle is hidden."""

import math
from collections import deque
from statistics import median

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._fit import Fit
from bayestrack.pose._mesh import Mesh
from bayestrack.pose._motion import LOOSE, Motion
from bayestrack.pose._rigid import eye_of, moved
from bayestrack.pose._solve import inverse
from bayestrack.pose._viewpoint import look_at_origin

_BLIND = 0.06  # radii that the lines move for a radian; less is the roughness of the mesh
_TEXTURED = 0.2
_SIGHTINGS = 12  # frames with the turn in view, before their rate is trusted
_MEMORY = 48  # frames
_STILL = 0.001  # radians a frame


class BlindTurn:
    """While the turn cannot be seen, the camera's bearing from the object goes on as it did.

    The motion filter would follow noise, and would carry on the camera's pans, which leave the
    bearing unchanged.
    """

    def __init__(self, mesh: Mesh, pose: Floats) -> None:
        axis = mesh._round_axis
        self._axes = None if axis is None else look_at_origin(-axis[3:])
        self._bearings: deque[float] = deque(maxlen=_MEMORY)
        self._sightings = 0
        if self._axes is not None:
            x, y, _ = self._axes @ eye_of(pose)
            self._bearings.append(math.atan2(y, x))

    def corrected(self, motion: Motion, fit: Fit) -> Motion:
        if self._axes is None:
            return motion
        x, y, z = self._axes @ eye_of(motion.pose)
        last, axis = self._bearings[-1], motion.pose[:3, :3] @ self._axes[2]
        change = math.remainder(math.atan2(y, x) - last, math.tau)
        grip = _grip(fit.information, axis)
        blind = grip < _BLIND
        if self._sightings >= _SIGHTINGS and grip < _TEXTURED:  # faint marks are worse than a rate
            blind = _grip(fit.anchored, axis) < _BLIND
        self._sightings += not blind
        if blind and math.hypot(x, y) > abs(z) / 2:
            wanted = self._extrapolated() - last
            step = np.append(np.zeros(3), (change - wanted) * axis)
            motion = motion._replace(
                pose=moved(motion.pose, step), velocity=motion.velocity + step / 4
            )
            change = wanted
        self._bearings.append(last + change)
        return motion

    def _extrapolated(self) -> float:
        """By medians, since the last sightings of a vanishing handle lag behind it."""
        bearings = list(self._bearings)
        span = len(bearings) // 3
        if not span:
            return bearings[-1]
        rate = median(b - a for a, b in zip(bearings, bearings[span:], strict=False)) / span
        if abs(rate) < _STILL:
            return bearings[-1]
        return median(b + rate * age for age, b in enumerate(bearings[: -2 * span - 1 : -1], 1))


def _grip(information: Floats, axis: Floats) -> float:
    variance = axis @ inverse(information + LOOSE)[3:, 3:] @ axis
    return float((variance * (information[0, 0] + information[1, 1]) + 1e-12) ** -0.5)
