"""A camera on a pan-tilt unit on a turning vehicle, in simulated time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayestrack._frames import MAX_FRAME_SIDE
from bayestrack._types import Floats, Image, Seed
from bayestrack.devices.protocols import AxisLimits
from bayestrack.simulation._rig_clock import SimulatedClock
from bayestrack.simulation._rig_devices import (
    Motor,
    SimulatedCamera,
    SimulatedGyro,
    SimulatedUnit,
    Triple,
)
from bayestrack.simulation._rig_scenery import Scenery

__all__ = ["PanTiltRig", "RigTruth"]

Path = Sequence[float] | Callable[[float], Sequence[float]]

_DEGREE = math.pi / 180
_LIMITS = (
    AxisLimits(max_speed=600 * _DEGREE),
    AxisLimits(-100 * _DEGREE, 100 * _DEGREE, 600 * _DEGREE),
)


@dataclass(frozen=True)
class RigTruth:
    """Where the target really was in one frame.

    Attributes
    ----------
    time : float
        When the frame was taken.
    box : tuple of float
        `(x, y, width, height)` of the whole target; NaN if it was behind the camera.
    error : tuple of float
        Radians from the camera's axis to the target's centre: right, and up.
    in_view : bool
        Whether the whole box was inside the frame.
    hidden : float
        The share of the target that was hidden, from 0 to 1.
    """

    time: float
    box: tuple[float, float, float, float]
    error: tuple[float, float]
    in_view: bool
    hidden: float


class PanTiltRig:
    """A simulated camera, unit and gyro, to give to `follow.Follower` in place of real ones.

    The camera sees a windsurfer, 1.8 m tall, before a far shore. Time starts at 0, before which
    nothing moves, and passes only while a device is waited for. Angles are radians.

    Parameters
    ----------
    target
        Metres north, east and down from the camera: three numbers, or a function of time.
    attitude
        The vehicle's roll, pitch and yaw, likewise. At 0 it is level and heads north.
    hidden
        A function of time: whether the target is hidden, or the share of it that is.
    position
        The unit's first pan and tilt.
    size, field_of_view, frame_rate
        The camera's `(width, height)`, whole horizontal angle and frames a second.
    frame_delay
        Frames from an exposure to its arrival.
    limits, acceleration, stabilized
        The unit's limits for pan and tilt, its rad/s², and the axes that it holds by itself.
    link_delay
        Seconds that a command takes; a position read takes half as long again.
    gyro_rate, gyro_noise, gyro_bias
        Samples a second, the standard deviation of a sample, and that of each axis's fixed bias.
    rng
        Draws the scenery, the noise and the bias.

    Attributes
    ----------
    camera, ptu, gyro
        The devices. Set `camera.silent` or `gyro.silent` to break one. `ptu.command` is the last
        velocity that the unit was given.
    clock
        `clock.now()` is the simulated time, and `clock.sleep(seconds)` lets it pass.
    box : tuple of float
        The target in the first frame.
    truth : RigTruth
        Of the frame that was read last.

    Examples
    --------
    >>> rig = PanTiltRig(rng=0)
    >>> rig.ptu.set_velocity(0.1, 0.0)
    >>> frames = [rig.camera.read() for _ in range(17)]
    >>> frames[-1].image.shape, round(frames[-1].time, 3), round(rig.truth.error[0], 3)
    ((240, 320, 3), 1.0, -0.1)
    """

    def __init__(
        self,
        target: Path = (10.0, 0.0, 0.0),
        attitude: Path = (0.0, 0.0, 0.0),
        hidden: Callable[[float], float] | None = None,
        *,
        position: tuple[float, float] = (0.0, 0.0),
        size: tuple[int, int] = (320, 240),
        field_of_view: float = 42 * _DEGREE,
        frame_rate: float = 15.0,
        frame_delay: float = 1.0,
        limits: tuple[AxisLimits, AxisLimits] = _LIMITS,
        acceleration: float = 6000 * _DEGREE,
        stabilized: tuple[bool, bool] = (False, False),
        link_delay: float = 0.0,
        gyro_rate: float = 200.0,
        gyro_noise: float = 0.5 * _DEGREE,
        gyro_bias: float = 0.5 * _DEGREE,
        rng: Seed = None,
    ) -> None:
        if not 0 < field_of_view < math.pi:
            raise ValueError(f"field_of_view must be in radians, below pi, not {field_of_view}")
        if not all(0 < value < math.inf for value in (frame_rate, acceleration, gyro_rate)):
            raise ValueError("frame_rate, acceleration and gyro_rate must be positive and finite")
        if not all(0 <= x < math.inf for x in (frame_delay, link_delay, gyro_noise, gyro_bias)):
            raise ValueError("frame_delay, link_delay, gyro_noise and gyro_bias must be 0 or more")
        if len(size) != 2 or not all(1 <= side <= MAX_FRAME_SIDE for side in size):
            raise ValueError(f"size must be (width, height), up to {MAX_FRAME_SIDE}, not {size}")
        self._target = partial(_follow_path, "target", target)
        self._attitude = partial(_follow_path, "attitude", attitude)
        self._hidden, self._size = hidden, (int(size[0]), int(size[1]))
        scenery_rng, gyro_rng = np.random.default_rng(rng).spawn(2)
        self._scenery = Scenery(self._size, field_of_view, scenery_rng)
        self.clock = SimulatedClock(1 / gyro_rate, self._move_world)
        pan, tilt = (Motor(limits[axis], acceleration, position[axis]) for axis in (0, 1))
        self.ptu = SimulatedUnit(self.clock, (pan, tilt), stabilized, link_delay, self._attitude)
        pan.angle += self._attitude(0.0)[2] if stabilized[0] else 0.0
        self.gyro = SimulatedGyro(self.clock, self._attitude, gyro_noise, gyro_bias, gyro_rng)
        self.camera = SimulatedCamera(self.clock, 1 / frame_rate, frame_delay / frame_rate)
        self._time = 0.0
        self._develop(self.camera.next_exposure, pan.angle, tilt.angle)
        self.box = self.truth.box
        self._move_world(0.0)

    def _move_world(self, time: float) -> None:
        pan, tilt = self.ptu.motors
        while (exposure := self.camera.next_exposure) <= time + 1e-9:
            self._run_motors(exposure)
            self.camera.expose(partial(self._develop, exposure, pan.angle, tilt.angle))
        self._run_motors(time)

    def _run_motors(self, time: float) -> None:
        if time > self._time:
            for motor in self.ptu.motors:
                motor.advance(time - self._time)
            self._time = time

    def _develop(self, time: float, pan: float, tilt: float) -> Image:
        roll, pitch, yaw = self._attitude(time)
        if self.ptu.stabilized[0]:
            pan -= yaw
        if self.ptu.stabilized[1]:
            roll = pitch = 0.0
        camera = _rotation(roll, pitch, yaw) @ _rotation(0.0, tilt, pan)
        target = np.array(self._target(time))
        forward, right, down = (target @ camera).tolist()
        error = math.atan2(right, math.hypot(forward, down)), math.atan2(-down, forward)
        x, y, width, height = box = self._scenery.box(camera, target)
        in_view = 0 <= x <= self._size[0] - width and 0 <= y <= self._size[1] - height
        hidden = min(max(float(self._hidden(max(time, 0.0))), 0.0), 1.0) if self._hidden else 0.0
        self.truth = RigTruth(time, box, error, in_view, hidden)
        return self._scenery.render(camera, target, hidden)


def _follow_path(name: str, path: Path, time: float) -> Triple:
    values = path(max(time, 0.0)) if callable(path) else path
    try:
        a, b, c = map(float, values)
    except (TypeError, ValueError):
        a = b = c = math.nan
    if not math.isfinite(a + b + c):
        raise ValueError(f"{name} must give three finite numbers, not {values!r} at {time:g} s")
    return a, b, c


def _rotation(roll: float, pitch: float, yaw: float) -> Floats:
    """Yaw about z, then pitch about y, then roll about x."""
    cr, cp, cy = math.cos(roll), math.cos(pitch), math.cos(yaw)
    sr, sp, sy = math.sin(roll), math.sin(pitch), math.sin(yaw)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )
