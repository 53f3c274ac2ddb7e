"""Where the camera points, reckoned from commands and the gyro between slow position reads."""

import math
from bisect import bisect_left
from collections import deque
from typing import NamedTuple

from bayestrack.follow._body_rates import AT_REST, Triple
from bayestrack.follow._geometry import pan_tilt_rates

_MEMORY = 4.0  # seconds: more than any frame is late
# A position read may be stale, so it reaches the fast loop only over this many seconds.
_BLEND = 1.0
_LEAST_MOTION = 0.2  # the share of the commanded motion that reads must show, to be believed


class Pointing(NamedTuple):
    """The camera at one time. Only differences of the last three mean anything."""

    time: float
    pan: float  # the unit's own angles
    tilt: float
    world_pan: float  # the same, less what went into cancelling the vehicle's rotation
    world_tilt: float
    roll: float  # about the line of sight


class Odometry:
    """Integrates `velocity` and `body_rates`, which hold from one `advance` to the next."""

    def __init__(
        self, time: float, position: tuple[float, float], stabilized: tuple[bool, bool]
    ) -> None:
        self.velocity = 0.0, 0.0
        self.body_rates = AT_REST
        self.now = Pointing(time, *position, 0.0, 0.0, 0.0)
        self._stabilized = stabilized
        self._history = deque([self.now])
        self._last_read, self._unblended, self._trust = position, [0.0, 0.0], [0.0, 0.0]

    def counter_rates(self, body_rates: Triple) -> tuple[float, float]:
        """The rates of the two joints that cancel the vehicle's rotation."""
        if self._stabilized[1]:  # a unit that holds its tilt is level, and only yaw reaches it
            return -body_rates[2], 0.0
        return pan_tilt_rates(body_rates, self.now.pan, self.now.tilt)

    def advance(self, time: float) -> None:
        then, pan, tilt, world_pan, world_tilt, roll = self.now
        dt = time - then
        if dt <= 0:
            return
        counter = self.counter_rates(self.body_rates)
        pan_rate, world_pan_rate = self._rates(0, dt, counter[0])
        tilt_rate, world_tilt_rate = self._rates(1, dt, counter[1])
        p, q, r = self.body_rates
        bank = 0.0 if self._stabilized[1] else p * math.cos(pan) + q * math.sin(pan)
        self.now = Pointing(
            time,
            pan + pan_rate * dt,
            tilt + tilt_rate * dt,
            world_pan + world_pan_rate * dt,
            world_tilt + world_tilt_rate * dt,
            roll + (bank * math.cos(tilt) - (r + pan_rate) * math.sin(tilt)) * dt,
        )
        self._history.append(self.now)
        while self._history[0].time < time - _MEMORY:
            self._history.popleft()

    def _rates(self, axis: int, dt: float, counter: float) -> tuple[float, float]:
        """The rate of a joint, and of the line of sight in the world."""
        velocity = self.velocity[axis]
        if self._stabilized[axis]:
            return velocity + counter, velocity
        blend = self._unblended[axis] / max(_BLEND, dt)
        self._unblended[axis] -= blend * dt
        return velocity, velocity - counter + blend

    def correct(self, time: float, position: tuple[float, float]) -> None:
        """Take in the unit's own angles, as they were at `time`."""
        then = self.at(time)
        pan, tilt = position[0] - then.pan, position[1] - then.tilt
        for axis, surprise in enumerate((pan, tilt)):
            expected = position[axis] - surprise - self._last_read[axis]
            self._blend(axis, expected, math.remainder(surprise, math.tau))
        self._last_read = position
        self.now = self.now._replace(pan=self.now.pan + pan, tilt=self.now.tilt + tilt)
        self._history[-1] = self.now

    def _blend(self, axis: int, expected: float, surprise: float) -> None:
        # Reads that stand still or run against the commands would make a held axis run away.
        moved = expected + surprise
        self._trust[axis] = 0.8 * self._trust[axis] + expected * (moved - _LEAST_MOTION * expected)
        if self._trust[axis] >= 0:
            self._unblended[axis] += surprise

    def at(self, time: float) -> Pointing:
        """The pointing at a past time, or the nearest that is on record."""
        index = bisect_left(self._history, (time,))
        if index in (0, len(self._history)):
            return self._history[0] if index == 0 else self.now
        before, after = self._history[index - 1], self._history[index]
        share = (time - before.time) / (after.time - before.time)
        return Pointing(*(a + share * (b - a) for a, b in zip(before, after, strict=True)))
