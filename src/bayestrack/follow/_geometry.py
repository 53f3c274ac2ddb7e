"""Between pixels, the unit's angles and the vehicle's rates."""

import math
from collections.abc import Sequence

import numpy as np

from bayestrack._types import Floats

# Within 10 degrees of straight up or down, panning hardly moves the view, so it fades out.
_POLE = math.sin(math.radians(10)) ** 2


def pan_tilt_rates(
    body_rates: Sequence[float] | Floats, pan: float, tilt: float
) -> tuple[float, float]:
    r"""The pan and tilt rates that keep the line of sight still while the vehicle turns.

    .. math::

        \dot\psi = -r - (p \cos\psi + q \sin\psi) \tan\theta, \qquad
        \dot\theta = p \sin\psi - q \cos\psi

    Here :math:`p, q, r` are the body rates about x forward, y right and z down, :math:`\psi` is
    pan and :math:`\theta` is tilt. Within 10° of straight up or down, where the tangent has no
    bound, its term fades to 0.

    Examples
    --------
    Looking to the right, a roll to the right must be met by tilting up:

    >>> np.round(pan_tilt_rates((0.5, 0.0, 0.2), pan=np.pi / 2, tilt=0.0), 3)
    array([-0.2,  0.5])
    """
    p, q, r = body_rates
    cos, sin = math.cos(pan), math.sin(pan)
    return -r - (p * cos + q * sin) * math.sin(tilt) * secant(tilt), p * sin - q * cos


def secant(tilt: float) -> float:
    """The pan that turns the view by one radian."""
    cos = math.cos(tilt)
    return cos / max(cos * cos, _POLE)


def check_field_of_view(angle: float) -> None:
    if not 0 < angle < math.pi:
        raise ValueError(
            f"field_of_view must be in radians, between 0 and pi, not {angle}: use math.radians"
        )


class Lens:
    """A pinhole camera with square pixels, whose axis meets the middle of the frame."""

    def __init__(self, shape: tuple[int, ...], field_of_view: float) -> None:
        self._x, self._y = shape[1] / 2, shape[0] / 2
        self._focal = self._x / math.tan(field_of_view / 2)
        self.matrix = np.array([[self._focal, 0, self._x], [0, self._focal, self._y], [0, 0, 1]])
        self._inverse = np.linalg.inv(self.matrix)

    def angles(self, x: float, y: float) -> tuple[float, float]:
        """How far a pixel is to the right of the axis, and above it."""
        right, up = x - self._x, self._y - y
        return math.atan2(right, math.hypot(up, self._focal)), math.atan2(up, self._focal)

    def homography(self, right: float, up: float, roll: float) -> Floats:
        """How pixels move when the camera turns by this rotation vector, in its own axes."""
        angle = math.hypot(right, up, roll) or 1e-12
        # Rodrigues's formula, with x to the right, y down and z forward.
        cross = np.array([[0, -roll, right], [roll, 0, -up], [-right, up, 0]]) / angle
        turn = np.eye(3) - math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
        return np.asarray(self.matrix @ turn @ self._inverse)
