"""What a vendor's pan-tilt protocol has to supply, and the pieces that the vendors share."""

import bisect
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from bayestrack.devices.protocols import AxisLimits


class Cancelled(Exception):
    """stop() overtook a command."""


class Wire(ABC):
    """Talks to one unit. Values arrive finite and within the limits, one call at a time."""

    limits: tuple[AxisLimits, AxisLimits]
    stabilized = (False, False)
    measures_position = True
    motion_expires = False
    """Whether the unit gives a velocity up unless it hears it again."""
    is_cancelled: Callable[[], bool] = staticmethod(lambda: False)

    @abstractmethod
    def drive(self, pan: float, tilt: float) -> None: ...

    @abstractmethod
    def move_to(self, pan: float, tilt: float) -> None: ...

    @abstractmethod
    def position(self) -> tuple[float, float]: ...

    @abstractmethod
    def halt(self) -> None:
        """Stop, and make as sure of it as the protocol allows."""

    @abstractmethod
    def halt_now(self) -> None:
        """Only write the stop command. This one may be called during any other call."""

    @abstractmethod
    def close(self) -> None: ...

    def check_cancelled(self) -> None:
        """Call this before each write that can start a motor."""
        if self.is_cancelled():
            raise Cancelled


class LastSent:
    """Spares a slow line from repeats, but not for so long that a lost command matters."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._command: object = None
        self._expires = 0.0

    def remember(self, command: object) -> None:
        self._command, self._expires = command, time.monotonic() + 0.5

    def is_repeat(self, command: object) -> bool:
        return command == self._command and time.monotonic() < self._expires


class SpeedCodes:
    """The few speeds of an axis that takes a code, not a number. Codes count from 0."""

    def __init__(
        self,
        degrees: Sequence[float],
        count: int,
        spacing: Callable[[float, float, int], Sequence[float] | np.ndarray] = np.linspace,
    ) -> None:
        table = spacing(degrees[0], degrees[1], count) if len(degrees) == 2 else degrees[:count]
        self.speeds = [math.radians(speed) for speed in table]
        slower = [0.0, *self.speeds]
        self._halfway = [(a + b) / 2 for a, b in zip(slower, self.speeds, strict=False)]

    def nearest(self, velocity: float) -> int | None:
        """None if standing still is nearest."""
        code = bisect.bisect(self._halfway, abs(velocity)) - 1
        return code if code >= 0 else None

    def limits(self, range_deg: tuple[float, float]) -> AxisLimits:
        low, high = map(math.radians, range_deg)
        return AxisLimits(low, high, self.speeds[-1], self.speeds[0])


def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def wrap(angle: float) -> float:
    """The same direction, between -pi and pi."""
    return math.remainder(angle, math.tau)
