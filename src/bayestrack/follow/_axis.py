"""The control law of one axis."""

import math

from bayestrack.devices.protocols import AxisLimits
from bayestrack.follow._schedule import GainSchedule
from bayestrack.pid import PID, Gains

_COAST = 0.25  # seconds for which a target that drops out is taken to keep its speed
_BRAKING = 0.2  # the axis never runs so fast that it would reach a stop sooner than this


class Axis:
    """A PID on the angle between the line of sight and the target, as it should be by now.

    A frame is old when it arrives. So the target is kept as a direction in the world, which moves
    on at the rate that the integral has learned, and the camera's own turning since is taken off.
    """

    def __init__(self, gains: Gains | GainSchedule, limits: AxisLimits, max_speed: float) -> None:
        self._gains, self._limits = gains, limits
        self._top = min(limits.max_speed, max_speed)
        self._pid = PID(0.0)
        self._goal = self._taken = 0.0
        self._coast_until = math.inf
        self._holding = True

    def see(self, world: float, error: float, taken: float, now: float) -> None:
        """The axis pointed at `world` at the time `taken`, and the target was `error` beyond."""
        self._goal, self._taken, self._coast_until = world + error, taken, math.inf
        gains = self._gains
        if isinstance(gains, GainSchedule):
            gains = gains.update(error, taken, now)
        if self._holding:
            self._holding, self._pid = False, PID(*gains)
        elif gains != self._pid.gains:
            self._pid.set_gains(gains, bumpless=False)

    def miss(self, now: float) -> None:
        """A frame did not show the target."""
        self._coast_until = min(self._coast_until, now + _COAST)

    def hold(self, goal: float) -> None:
        """Keep this direction in the world until the target is seen."""
        self._goal, self._holding, self._pid = goal, True, PID(self._pid.kp)
        if isinstance(self._gains, GainSchedule):
            self._gains.restart()

    def command(
        self, now: float, dt: float, joint: float, world: float, feedforward: float
    ) -> float:
        """The rate for an axis that is at `joint`, and points at `world`."""
        goal = self._goal + self._pid.integral * (now - self._taken)
        if now >= self._coast_until and not self._holding:
            self.hold(goal)
        limits = self._limits
        self._pid.limits = (
            max(-self._top, min(0.0, (limits.low - joint) / _BRAKING)),
            min(self._top, max(0.0, (limits.high - joint) / _BRAKING)),
        )
        return self._pid.step(math.remainder(world - goal, math.tau), dt, feedforward)

    def response(self, command: float) -> float:
        """The rate that the unit makes of a command, given its dead band."""
        slowest = self._limits.min_speed
        if abs(command) >= slowest:
            return command
        return math.copysign(slowest, command) if abs(command) >= slowest / 2 else 0.0
