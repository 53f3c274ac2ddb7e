"""Gains for a rig whose lag nobody has measured."""

import math

from bayestrack.pid import Gains

_FULL = Gains(7.0, 18.0)
_FULL_AGE = 0.3  # the full gains suit frames that are at most this old when the next one comes
_FIRST, _LEAST = 0.55, 0.2  # shares of the full speed
_BAND = 0.04  # errors under this share of half the view are noise
_CUT = 0.6  # for each swing that comes back more than half as far as the last one went
_GROWTH = 7.0  # a second, for an error of half the view


class GainSchedule:
    """A PI rule whose speed falls when the error rings, and rises while it stays on one side.

    A stream's latency, a slow motor and a zoomed lens all make fixed gains oscillate, and no
    device reports them. Scaling kp by s and ki by s² slows the loop and keeps its damping.
    """

    def __init__(self, half_view: float) -> None:
        self._half_view = half_view
        self._speed, self._age = _FIRST, 0.0
        self.restart()

    def restart(self) -> None:
        """The target was lost, so the next error continues no swing."""
        self._peak = self._last_peak = 0.0
        self._began = self._taken = math.nan

    def update(self, error: float, taken: float, now: float) -> Gains:
        """The gains after a frame from the time `taken`, in which the target was `error` off."""
        dt = 0.0
        if not math.isnan(self._taken):
            dt = min(max(taken - self._taken, 0.0), 1.0)
            self._age += 0.3 * (min(now - self._taken, 2.0) - self._age)
        self._taken = taken
        size, speed = abs(error) / self._half_view, self._speed
        if size > _BAND:
            half_period = math.pi / (_FULL.kp * speed)  # of the loop's own oscillation
            if error * self._peak <= 0:
                # A swing that lasted much longer was the target's doing.
                own = now - self._began < 2.5 * half_period
                self._last_peak = abs(self._peak) if own else 0.0
                self._peak, self._began = error, now
            self._peak = max(self._peak, error, key=abs)
            if now - self._began > half_period:
                speed *= math.exp(_GROWTH * size * dt)
            elif 2 * abs(error) > self._last_peak > 0:
                speed, self._last_peak = speed * _CUT, 0.0
        self._speed = min(max(speed, _LEAST), _FULL_AGE / max(self._age, _FULL_AGE))
        return Gains(_FULL.kp * self._speed, _FULL.ki * self._speed**2)
