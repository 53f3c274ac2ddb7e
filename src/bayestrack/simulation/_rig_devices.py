"""The simulated rig's unit, gyro and camera."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from bayestrack._types import Image
from bayestrack.devices.protocols import AxisLimits, CameraFrame, GyroSample
from bayestrack.simulation._rig_clock import SimulatedClock

Triple = tuple[float, float, float]


class Motor:
    """One axis, with a top speed, a dead band, a finite acceleration and hard stops."""

    def __init__(self, limits: AxisLimits, acceleration: float, angle: float) -> None:
        self.limits, self._acceleration = limits, acceleration
        self.angle, self.speed, self._wanted = angle, 0.0, 0.0
        self._goal: float | None = None

    def run_at(self, rate: float) -> None:
        speed, limits = abs(rate), self.limits
        speed = 0.0 if speed < limits.min_speed / 2 else max(speed, limits.min_speed)
        self._wanted, self._goal = math.copysign(min(speed, limits.max_speed), rate), None

    def go_to(self, angle: float) -> None:
        self._goal = min(max(angle, self.limits.low), self.limits.high)

    def advance(self, dt: float) -> None:
        if self._goal is not None:
            gap = self._goal - self.angle
            braking = math.sqrt(self._acceleration * abs(gap))
            self._wanted = math.copysign(min(braking, 50 * abs(gap), self.limits.max_speed), gap)
        change = self._wanted - self.speed
        ramp = min(abs(change) / self._acceleration, dt)
        speed = self.speed + math.copysign(self._acceleration * ramp, change)
        self.angle += (self.speed + speed) / 2 * ramp + speed * (dt - ramp)
        self.speed = speed
        if not self.limits.low <= self.angle <= self.limits.high:
            self.angle, self.speed = min(max(self.angle, self.limits.low), self.limits.high), 0.0


class SimulatedUnit:
    """A `devices.PanTiltUnit`. On a stabilised axis, the motor's angle is in the world."""

    measures_position = True

    def __init__(
        self,
        clock: SimulatedClock,
        motors: tuple[Motor, Motor],
        stabilized: tuple[bool, bool],
        link_delay: float,
        attitude: Callable[[float], Triple],
    ) -> None:
        self.motors, self.stabilized = motors, stabilized
        self.limits = motors[0].limits, motors[1].limits
        self.command = 0.0, 0.0
        self._clock, self._link_delay, self._attitude = clock, link_delay, attitude

    def set_velocity(self, pan: float, tilt: float) -> None:
        self._check(pan, tilt)
        if self._link_delay:
            self._clock.sleep(self._link_delay)
        self._run_at(pan, tilt)

    def move_to(self, pan: float, tilt: float) -> None:
        self._check(pan, tilt)
        self.motors[0].go_to(pan + self._heading())
        self.motors[1].go_to(tilt)

    def position(self) -> tuple[float, float]:
        self._clock.sleep(0.75 * self._link_delay)
        angles = self.motors[0].angle - self._heading(), self.motors[1].angle
        self._clock.sleep(0.75 * self._link_delay)
        return angles

    def stop(self) -> None:
        self._run_at(0.0, 0.0)

    def _heading(self) -> float:
        return self._attitude(self._clock.time)[2] if self.stabilized[0] else 0.0

    def _run_at(self, pan: float, tilt: float) -> None:
        self.command = pan, tilt
        self.motors[0].run_at(pan)
        self.motors[1].run_at(tilt)

    def _check(self, pan: float, tilt: float) -> None:
        if not math.isfinite(pan + tilt):
            self.stop()
            raise ValueError(f"pan and tilt must be finite, not {pan} and {tilt}")


class SimulatedGyro:
    """A `devices.Gyro` with a sample at each tick of the clock. Set `silent` to break it."""

    def __init__(
        self,
        clock: SimulatedClock,
        attitude: Callable[[float], Triple],
        noise: float,
        bias: float,
        rng: np.random.Generator,
    ) -> None:
        self.silent = False
        self.bias = rng.normal(0.0, bias, 3)
        self._clock, self._attitude, self._noise, self._rng = clock, attitude, noise, rng
        self._read = 0

    def read(self, timeout: float = 1.0) -> GyroSample:
        clock = self._clock
        if (self.silent or self._read == clock.ticks) and not clock.in_task:
            wait = math.inf if self.silent else (clock.ticks + 1) * clock.tick - clock.time
            clock.sleep(min(wait, timeout))
        if self.silent or self._read == clock.ticks:
            raise TimeoutError("the simulated gyro has no new sample")
        self._read = clock.ticks
        time, tick = clock.ticks * clock.tick, clock.tick
        # Like a real gyro, it gives the mean rate over the period that has just ended.
        before, after = self._attitude(time - tick), self._attitude(time)
        roll, pitch = (before[0] + after[0]) / 2, (before[1] + after[1]) / 2
        d_roll, d_pitch = (after[0] - before[0]) / tick, (after[1] - before[1]) / tick
        d_yaw = math.remainder(after[2] - before[2], math.tau) / tick
        rates = self._noise * self._rng.standard_normal(3) + self.bias
        rates += (
            d_roll - d_yaw * math.sin(pitch),
            d_pitch * math.cos(roll) + d_yaw * math.cos(pitch) * math.sin(roll),
            d_yaw * math.cos(pitch) * math.cos(roll) - d_pitch * math.sin(roll),
        )
        return GyroSample(rates, time)


class SimulatedCamera:
    """A `devices.Camera` whose frames arrive `delay` after they were taken.

    Set `silent` to break it.
    """

    def __init__(self, clock: SimulatedClock, period: float, delay: float) -> None:
        self.clock, self.silent = clock, False
        self._period, self._delay, self._taken = period, delay, 0
        self._in_transit: deque[tuple[float, Callable[[], Image]]] = deque(
            maxlen=math.ceil(delay / period) + 2
        )

    @property
    def next_exposure(self) -> float:
        """The first frame arrives at time 0."""
        return self._taken * self._period - self._delay

    def expose(self, develop: Callable[[], Image]) -> None:
        """Take the next frame. It is rendered only if it is read."""
        self._in_transit.append((self.next_exposure, develop))
        self._taken += 1

    def read(self, timeout: float = 5.0) -> CameraFrame:
        oldest = self._in_transit[0][0] if self._in_transit else self.next_exposure
        wait = oldest + self._delay - self.clock.time
        if self.silent or wait > timeout:
            self.clock.sleep(timeout)
            raise TimeoutError(f"the simulated camera sent no frame for {timeout:g} s")
        self.clock.sleep(max(wait, 0.0))
        time, develop = self._in_transit.popleft()
        while self._in_transit and self._in_transit[0][0] + self._delay <= self.clock.time:
            time, develop = self._in_transit.popleft()
        return CameraFrame(develop(), time)
