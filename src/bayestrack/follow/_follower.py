"""The slow half of the loop: from frames to the target's direction."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bayestrack import _signals
from bayestrack._frames import as_box, as_rgb
from bayestrack._types import Image, Seed
from bayestrack.devices.protocols import Camera, CameraFrame, Gyro, PanTiltUnit
from bayestrack.follow._axis import Axis
from bayestrack.follow._clock import Clock, WallClock
from bayestrack.follow._geometry import Lens, check_field_of_view
from bayestrack.follow._log import Journal, Log, Step
from bayestrack.follow._schedule import GainSchedule
from bayestrack.follow._steering import Steering
from bayestrack.follow._trackers import BoxTracker, MakeTracker, warm_up
from bayestrack.pid import PID, Gains
from bayestrack.tracking import ColorTracker, Estimate, ParticleTracker, Tracker

_START_UP = 5.0  # extra seconds for the first frame: a stream may wait for a key frame
_READ_SLICE = 0.1  # a wait for the camera is cut up, so that a stop or a fault is noticed
_FIELD_OF_VIEW, _MAX_SPEED = math.radians(42), math.radians(720)


class Follower:
    """Keep a target centred: camera, tracker, PID and gyro, driving a pan-tilt unit.

    Parameters
    ----------
    camera, ptu, gyro
        Open devices, or those of a `simulation.PanTiltRig`. The gyro is optional.
    field_of_view
        The camera's whole horizontal angle, in radians.
    aim
        Where to hold the target, in radians to the right of the camera's axis and above it: the
        direction in which a second, narrower camera looks. It may be set during a run.
    tracker
        A class or function, called as `tracker(frame, box, rng=rng)`, whose result has
        `update(frame, camera_motion)`. A subclass of `tracking.ParticleTracker` is given to
        `warm_up` at once. Do the same for any other that is slow at first.
    gains
        `(kp, ki, kd)` of both axes, from radians of error to rad/s. By default they adapt: they
        fall when the camera swings to and fro, and rise while it trails the target.
    gyro_gain
        The paper's :math:`K_\\omega`. At 1 the gyro's rates are cancelled in full.
    latency
        How many seconds before its time stamp a frame was really taken.
    max_speed
        A cap on the commands, in rad/s, beside the unit's own.
    timeout
        The seconds that the camera may be silent, or the tracker hang, before the run ends with a
        `TimeoutError`. The motors stop much sooner, after about half a second.
    keep_log
        Whether to keep `log`. It waits in a temporary file, at 136 bytes a frame.
    rng
        The tracker's seed.

    Examples
    --------
    >>> from bayestrack.simulation import PanTiltRig
    >>> rig = PanTiltRig(target=(10.0, 2.0, 0.0), rng=0)
    >>> log = Follower(rig.camera, rig.ptu, rig.gyro, rng=0).run(rig.box, duration=3.0)
    >>> print(np.degrees(log["pan_error"][[0, -1]]).round().astype(int))
    [11  0]
    """

    def __init__(
        self,
        camera: Camera,
        ptu: PanTiltUnit,
        gyro: Gyro | None = None,
        *,
        field_of_view: float = _FIELD_OF_VIEW,
        aim: tuple[float, float] = (0.0, 0.0),
        tracker: MakeTracker = Tracker,
        gains: Gains | tuple[float, float, float] | None = None,
        gyro_gain: float = 1.0,
        latency: float = 0.0,
        max_speed: float = _MAX_SPEED,
        timeout: float = 5.0,
        keep_log: bool = True,
        rng: Seed = None,
    ) -> None:
        roles = ("camera", camera, Camera), ("ptu", ptu, PanTiltUnit), ("gyro", gyro, Gyro)
        for name, device, role in roles[: 2 if gyro is None else 3]:
            if not isinstance(device, role):
                raise TypeError(
                    f"{name} must be an open {role.__name__}, not {type(device).__name__}: "
                    f"use `with devices.open_{name}(url) as {name}`"
                )
        if not callable(tracker):
            raise TypeError("tracker must be a class such as ColorTracker, not an instance of it")
        check_field_of_view(field_of_view)
        self._gains = None if gains is None else PID(*gains).gains
        if self._gains and (self._gains.kp <= 0 or min(self._gains) < 0):
            raise ValueError(f"kp must be above 0, and ki and kd 0 or more, not {self._gains}")
        if not (0 <= latency <= 2 and 0 <= gyro_gain <= 2):
            raise ValueError("latency (in seconds) and gyro_gain must be from 0 to 2")
        if not (0 < max_speed < math.inf and 0 < timeout <= 3600):
            raise ValueError("max_speed must be above 0, and timeout from 0 to 3600 seconds")
        self._camera, self._ptu, self._gyro = camera, ptu, gyro
        self._clock: Clock = getattr(camera, "clock", None) or WallClock()
        self._field_of_view, self._make_tracker, self._rng = field_of_view, tracker, rng
        self._gyro_gain, self._latency, self._max_speed = gyro_gain, latency, max_speed
        self._timeout, self._keep_log = timeout, keep_log
        self.aim = aim
        self._journal, self._stopping = Journal(), False
        if isinstance(tracker, type) and issubclass(tracker, ParticleTracker):
            warm_up(self._make_tracker)  # now, so that the first frame does not grow old meanwhile

    @property
    def aim(self) -> tuple[float, float]:
        """Where the target is held: radians to the right of the camera's axis, and above it."""
        return self._aim

    @aim.setter
    def aim(self, angles: tuple[float, float]) -> None:
        if np.shape(angles) != (2,) or not np.all(np.abs(angles) < self._field_of_view / 2):
            raise ValueError(
                f"aim must be two angles in radians, right and up, inside the view, not {angles}"
            )
        self._aim = float(angles[0]), float(angles[1])

    @property
    def log(self) -> Log:
        """The latest run so far. It is there after an error too."""
        return self._journal.read()

    def stop(self) -> None:
        """End the run after the present frame. Any thread, or `on_frame`, may call this."""
        self._stopping = True

    def run(
        self,
        box: ArrayLike,
        *,
        duration: float | None = None,
        on_frame: Callable[[Step], object] | None = None,
        first_frame: CameraFrame | None = None,
    ) -> Log:
        """Follow the target until `duration` has passed, the video ends or `stop` is called.

        However the run ends, the motors are stopped and `log` is kept.

        Parameters
        ----------
        box
            The target's `(x, y, width, height)` in the first frame.
        duration
            Seconds from the start of the loop.
        on_frame
            Gets each `Step`, in the calling thread. The next frame waits for it; the gyro does not.
        first_frame
            The frame that `box` was chosen in. By default, the camera's next.
        """
        if duration is not None and not duration > 0:
            raise ValueError(f"duration must be a positive number of seconds, not {duration}")
        self._journal, self._stopping = Journal(), False
        first = first_frame or self._first_frame()
        image = as_rgb(first.image)
        estimate = Estimate(tuple(as_box(box, image.shape).tolist()), 1.0, True)
        lens = Lens(image.shape, self._field_of_view)
        tracker = self._make_tracker(image, box, rng=self._rng)
        # A function may have a state, so it is not tried out; the class that it made is.
        for method in (Tracker, ColorTracker):
            if isinstance(tracker, method):
                warm_up(method)
        pan, tilt = (
            Axis(self._gains or GainSchedule(self._field_of_view / 2), limits, self._max_speed)
            for limits in self._ptu.limits
        )
        steering = Steering(self._ptu, self._gyro, self._clock, (pan, tilt), self._gyro_gain)
        end = self._clock.now() + (duration or math.inf)
        frame: CameraFrame | None = first
        with _signals.guard(), steering.running():
            for index in itertools.count():
                if frame is None:
                    break
                pointing, turn = steering.turn_to(frame.time - self._latency)
                if index:
                    image = as_rgb(frame.image, image.shape)
                    estimate = self._track(tracker, image, lens.homography(*turn))
                error = self._error(lens, estimate)
                status = steering.aim(pointing, error)
                step = Step(
                    index,
                    frame.time - first.time,
                    image,
                    estimate,
                    error or (math.nan, math.nan),
                    *status,
                )
                if self._keep_log:
                    self._journal.add(step)
                if on_frame is not None:
                    on_frame(step)
                frame = self._next_frame(steering, end)
        return self.log

    def _track(self, tracker: BoxTracker, image: Image, camera_motion: ArrayLike) -> Estimate:
        try:
            return self._clock.call(partial(tracker.update, image, camera_motion), self._timeout)
        except TimeoutError:
            raise TimeoutError(f"the tracker hung on a frame for {self._timeout:g} s") from None

    def _error(self, lens: Lens, estimate: Estimate) -> tuple[float, float] | None:
        x, y, width, height = estimate.box
        if not (estimate.visible and math.isfinite(x + y + width + height)):
            return None
        right, up = lens.angles(x + width / 2, y + height / 2)
        return right - self._aim[0], up - self._aim[1]

    def _first_frame(self) -> CameraFrame:
        try:
            return self._camera.read(self._timeout + _START_UP)
        except EOFError:
            raise ValueError("the camera's video has ended: open it again") from None

    def _next_frame(self, steering: Steering, end: float) -> CameraFrame | None:
        deadline = self._clock.now() + self._timeout
        while True:
            steering.check()
            if self._stopping or self._clock.now() >= end:
                return None
            try:
                return self._camera.read(_READ_SLICE)
            except EOFError:
                return None
            except TimeoutError:
                if self._clock.now() >= deadline:
                    raise TimeoutError(
                        f"the camera sent no frame for {self._timeout:g} s: check its link"
                    ) from None
