"""What a control loop may ask of a pan-tilt unit, a gyro and a camera.

Angles are radians and times are seconds. Pan is positive to the right and tilt upward. Body rates
are about x forward, y right and z down. The drivers stamp samples with :func:`time.monotonic`.

A device that stays silent raises :class:`TimeoutError`, and one that refuses a command or breaks
raises :class:`DeviceError`. Both are :class:`OSError`; the device may be tried again.
"""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from bayestrack._types import Floats, Image


class DeviceError(OSError):
    """A device refused a command, sent nonsense or was disconnected."""


@dataclass(frozen=True)
class AxisLimits:
    """What one axis of a pan-tilt unit can do."""

    low: float = -math.inf
    """The least angle; ``-inf`` if the axis turns without end or its stop is not known."""
    high: float = math.inf
    """The greatest angle."""
    max_speed: float = math.inf
    """The top speed, in rad/s."""
    min_speed: float = 0.0
    """The slowest motion. A command of less than half of this stands still."""


@dataclass(frozen=True)
class GyroSample:
    """One reading of a gyro."""

    rates: Floats
    """Roll, pitch and yaw rates of the vehicle in rad/s, shape (3,), always finite."""
    time: float
    """When the reading arrived."""


@dataclass(frozen=True)
class CameraFrame:
    """One picture from a camera."""

    image: Image
    """RGB pixels, shape (height, width, 3). The array is the caller's to keep."""
    time: float
    """When the picture was taken if the camera tells, and otherwise when it arrived."""


@runtime_checkable
class PanTiltUnit(Protocol):
    """A motorised head. Every method may be called from any thread."""

    @property
    def limits(self) -> tuple[AxisLimits, AxisLimits]:
        """The limits of pan and of tilt."""

    @property
    def stabilized(self) -> tuple[bool, bool]:
        """Whether the unit itself cancels the vehicle's rotation, in pan and in tilt.

        On such an axis a velocity is relative to the world, and a gyro must not be added to it.
        """

    @property
    def measures_position(self) -> bool:
        """False while :meth:`position` is reckoned from the commands: the unit does not reply."""

    def set_velocity(self, pan: float, tilt: float) -> None:
        """Turn at these rates, in rad/s, until told otherwise. Sent before it returns.

        Rates are clipped to the limits and rounded to what the unit can do. A rate that is not
        finite stops the unit and raises :class:`ValueError`.
        """

    def move_to(self, pan: float, tilt: float) -> None:
        """Start a move to these angles, clipped to the limits, and return without waiting."""

    def position(self) -> tuple[float, float]:
        """Pan and tilt now. On a serial line this can take 30 ms or more."""

    def stop(self) -> None:
        """Halt both axes, even while another thread waits for the unit's reply.

        A command that was under way or waiting when this was called cannot restart the motors.
        """


@runtime_checkable
class Gyro(Protocol):
    """A three-axis rate gyro that is fixed to the vehicle."""

    def read(self, timeout: float = 1.0) -> GyroSample:
        """The newest sample that has not been read yet, waiting up to `timeout` for one.

        Older unread samples are dropped. The mounting rotation and the bias are already applied.
        """


@runtime_checkable
class Camera(Protocol):
    """A source of live pictures."""

    def read(self, timeout: float = 5.0) -> CameraFrame:
        """The newest frame that has not been read yet, waiting up to `timeout` for one.

        Older unread frames are dropped. Raises :class:`EOFError` when a played file has ended.
        """
