"""The fast half of the loop: it reads the gyro and drives the motors, beside the tracker."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from bayestrack.devices.protocols import DeviceError, Gyro, PanTiltUnit
from bayestrack.follow._axis import Axis
from bayestrack.follow._body_rates import AT_REST, BodyRates
from bayestrack.follow._clock import Clock
from bayestrack.follow._geometry import secant
from bayestrack.follow._odometry import Odometry, Pointing

_logger = logging.getLogger("bayestrack.follow")

_COMMAND_PAUSE = 0.02  # the longest between two commands; each gyro sample brings one sooner
_POSITION_PAUSE = 0.25
_GYRO_SILENCE = 0.5
_STALL = 0.5  # the motors stop after this long without a tracked frame, if frames were quick
_UNIT_FAULTS = 3


class Status(NamedTuple):
    position: tuple[float, float]
    rate: tuple[float, float]
    feedforward: tuple[float, float]
    gyro: bool


class Steering:
    """Owns the unit and the gyro. The lock guards the state, and is never held over a device."""

    def __init__(
        self,
        ptu: PanTiltUnit,
        gyro: Gyro | None,
        clock: Clock,
        axes: tuple[Axis, Axis],
        gyro_gain: float,
    ) -> None:
        self._ptu, self._gyro, self._clock = ptu, gyro, clock
        self._axes, self._gyro_gain, self._stabilized = axes, gyro_gain, ptu.stabilized
        position, now = self._read_position(), clock.now()
        self._odometry = Odometry(now, position, self._stabilized)
        self._lock, self._news = threading.Lock(), threading.Event()
        self._command = self._feedforward = 0.0, 0.0
        self._body = BodyRates(now)
        self._command_time, self._frame_time, self._position_due = now, now, now + _POSITION_PAUSE
        self._frame_interval, self._link_delay = 0.1, 0.0
        self._gyro_alive, self._stalled, self._ended = gyro is not None, False, False
        self._faults, self._retrying, self._busy_since = 0, False, math.inf
        self._failure: BaseException | None = None
        self._last_frame: Pointing | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Drive the motors while the block lasts, and stop them however it ends."""
        with ExitStack() as stack:
            # Again at the very end: a command may have been on its way at the first stop.
            stack.callback(self._final_stop)
            if self._gyro is not None:
                sense = self._guarded(self._sense)
                stack.enter_context(self._clock.repeat(sense, 0.001, threading.Event()))
            watch, drive = self._guarded(self._watch), self._guarded(self._drive)
            stack.enter_context(self._clock.repeat(watch, _STALL / 5, threading.Event()))
            stack.enter_context(self._clock.repeat(drive, _COMMAND_PAUSE, self._news))
            stack.callback(self._end)
            yield

    def check(self) -> None:
        """Raise what ended the steering, if anything has."""
        if self._failure is not None:
            raise self._failure

    def turn_to(self, taken: float) -> tuple[Pointing, tuple[float, float, float]]:
        """The pointing in a new frame, and the turn since the last: right, up and roll."""
        with self._lock:
            self._advance()
            after = self._odometry.at(taken)
        before, self._last_frame = self._last_frame or after, after
        right = (after.world_pan - before.world_pan) * math.cos((before.tilt + after.tilt) / 2)
        return after, (right, after.world_tilt - before.world_tilt, after.roll - before.roll)

    def aim(self, pointing: Pointing, error: tuple[float, float] | None) -> Status:
        """Steer by a frame in which the target was this far right and up, or was not seen."""
        with self._lock:
            now = self._advance()
            self._frame_interval += 0.2 * (min(now - self._frame_time, 0.6) - self._frame_interval)
            self._frame_time = now
            pan, tilt = self._axes
            if error is None:
                pan.miss(now)
                tilt.miss(now)
            else:
                pan.see(pointing.world_pan, error[0] * secant(pointing.tilt), pointing.time, now)
                tilt.see(pointing.world_tilt, error[1], pointing.time, now)
            self._news.set()
            return Status(
                (pointing.pan, pointing.tilt), self._command, self._feedforward, self._gyro_alive
            )

    def _guarded(self, task: Callable[[], None]) -> Callable[[], None]:
        def guarded() -> None:
            try:
                if not self._ended:
                    task()
            except Exception as error:
                self._failure = error
                self._end()

        return guarded

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            with suppress(OSError):
                self._ptu.stop()

    def _final_stop(self) -> None:
        self._ended = True
        try:
            self._ptu.stop()
        except OSError as error:
            raise DeviceError(
                f"the unit did not confirm its stop, so cut its power if it still moves: {error}"
            ) from error

    def _advance(self) -> float:
        now = self._clock.now()
        if now > self._body.expiry:
            self._odometry.advance(self._body.expiry)
            self._odometry.body_rates = AT_REST
        self._odometry.advance(now)
        return now

    def _sense(self) -> None:
        assert self._gyro is not None
        try:
            p, q, r = self._gyro.read(0.05).rates.tolist()
            if not math.isfinite(p + q + r):
                raise DeviceError("its rates are not finite")
        except (OSError, EOFError) as error:
            if self._gyro_alive and self._clock.now() > self._body.time + _GYRO_SILENCE:
                self._gyro_alive = False
                cause = "" if isinstance(error, TimeoutError) else f" ({error})"
                _logger.warning("The gyro is silent%s: following by vision alone.", cause)
            return
        with self._lock:
            now = self._advance()
            gain = self._gyro_gain
            self._body.add(now, gain * p, gain * q, gain * r)
            self._odometry.body_rates = self._body.expected(now, self._body.interval / 2)
        if not all(self._stabilized):
            self._news.set()
        if not self._gyro_alive:
            self._gyro_alive = True
            _logger.warning("The gyro is back.")

    def _watch(self) -> None:
        """While `_drive` waits for a unit that does not answer, its last command still runs."""
        if self._clock.now() > self._busy_since + _STALL and not self._retrying:
            self._busy_since = math.inf
            with suppress(OSError):
                self._halt()

    def _drive(self) -> None:
        self._busy_since = self._clock.now()
        try:
            if self._frames_stalled():
                return
            if self._retrying:  # nothing moves again until the unit answers
                self._update_position()
                self._retrying = False
            self._send(self._next_command())
            if self._clock.now() >= self._position_due and not self._ended:
                self._update_position()
                self._faults = 0
        except OSError as error:
            self._faults += 1
            if self._faults >= _UNIT_FAULTS:
                raise
            if not self._retrying:
                self._retrying = True
                _logger.warning("The pan-tilt unit failed, and is tried again: %s", error)
                with suppress(OSError):
                    self._halt()
        finally:
            self._busy_since = math.inf

    def _frames_stalled(self) -> bool:
        stalled = self._clock.now() > self._frame_time + max(_STALL, 2.5 * self._frame_interval)
        if stalled and not self._stalled:
            self._halt()
            _logger.warning("Frames are not being tracked: the motors are stopped.")
        elif self._stalled and not stalled:
            _logger.warning("Frames are being tracked again.")
        self._stalled = stalled
        return stalled

    def _next_command(self) -> tuple[float, float]:
        with self._lock:
            now = self._advance()
            dt, self._command_time = min(now - self._command_time, 0.1), now
            # The command acts once it has crossed the link, and then holds until the next.
            lead = self._link_delay + max(self._link_delay, self._body.interval) / 2
            at = self._odometry.now
            counter = self._odometry.counter_rates(self._body.expected(now, lead))
            pan = 0.0 if self._stabilized[0] else counter[0]
            tilt = 0.0 if self._stabilized[1] else counter[1]
            self._feedforward = pan, tilt
            return (
                self._axes[0].command(now, dt, at.pan, at.world_pan, pan),
                self._axes[1].command(now, dt, at.tilt, at.world_tilt, tilt),
            )

    def _send(self, command: tuple[float, float]) -> None:
        self._ptu.set_velocity(*command)
        self._link_delay += 0.2 * (self._clock.now() - self._command_time - self._link_delay)
        self._record(command)

    def _halt(self) -> None:
        with self._lock:
            self._axes[0].hold(self._odometry.now.world_pan)
            self._axes[1].hold(self._odometry.now.world_tilt)
        self._record((0.0, 0.0))
        self._ptu.stop()

    def _record(self, command: tuple[float, float]) -> None:
        with self._lock:
            self._advance()
            self._command = command
            pan, tilt = self._axes
            self._odometry.velocity = pan.response(command[0]), tilt.response(command[1])

    def _update_position(self) -> None:
        asked, position = self._clock.now(), self._read_position()
        with self._lock:
            now = self._advance()
            self._odometry.correct((asked + now) / 2, position)
        # A read holds up the commands, so a slow line gives it only a twentieth of its time.
        self._position_due = now + min(max(_POSITION_PAUSE, 20 * (now - asked)), 1.0)

    def _read_position(self) -> tuple[float, float]:
        pan, tilt = self._ptu.position()
        if not math.isfinite(pan + tilt):
            raise DeviceError(f"the pan-tilt unit gave its position as ({pan}, {tilt})")
        return pan, tilt
