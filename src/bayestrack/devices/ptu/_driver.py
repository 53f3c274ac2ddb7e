"""The part of a pan-tilt driver that is the same for every vendor: limits, threads and stopping."""

import contextlib
import logging
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace

from bayestrack import _signals
from bayestrack.devices._lifetime import Device
from bayestrack.devices._settings import Switch
from bayestrack.devices.protocols import AxisLimits
from bayestrack.devices.ptu._wire import Cancelled, Wire, clip

_log = logging.getLogger("bayestrack.devices")

_POLITE_WAIT = 0.1  # stop() gives a command in flight this long, then writes out of turn
_LONGEST_WAIT = 10.0
_REPEAT_EVERY = 0.6  # longer than LastSent remembers


class PanTiltDriver(Device):
    """An open :class:`PanTiltUnit`, as :func:`open_ptu` returns it.

    The motors stop when it is closed, when the interpreter exits, when a motion command fails, on
    an uncaught exception in any thread, on Ctrl-C and Ctrl-Z, and on SIGTERM, SIGHUP and SIGQUIT,
    which then raise :class:`SystemExit`. A signal that the program handles itself is left to it.
    """

    def __init__(self, wire: Wire, *, invert_pan: Switch = False, invert_tilt: Switch = False):
        self._wire = wire
        self._signs = (-1.0 if invert_pan else 1.0, -1.0 if invert_tilt else 1.0)
        # Re-entrant, because a signal handler may call stop() in the middle of a command.
        self._talking = threading.RLock()
        self._stopping = threading.RLock()
        self._stops = 0
        self._velocity: tuple[float, float] | None = None
        super().__init__()
        self._halt_on_every_way_out(self._abort)
        if wire.motion_expires:
            threading.Thread(target=self._keep_moving, name="pan-tilt", daemon=True).start()

    @property
    def limits(self) -> tuple[AxisLimits, AxisLimits]:
        """The limits of pan and of tilt."""
        pan, tilt = (
            axis if sign > 0 else replace(axis, low=-axis.high, high=-axis.low)
            for axis, sign in zip(self._wire.limits, self._signs, strict=True)
        )
        return pan, tilt

    @property
    def stabilized(self) -> tuple[bool, bool]:
        """Whether the unit itself cancels the vehicle's rotation, in pan and in tilt."""
        return self._wire.stabilized

    @property
    def measures_position(self) -> bool:
        """False while :meth:`position` is reckoned from the commands."""
        return self._wire.measures_position

    def set_velocity(self, pan: float, tilt: float) -> None:
        """Turn at these rates, in rad/s, until told otherwise. Sent before it returns."""
        pan, tilt = self._as_the_unit_sees("velocity", pan, tilt)
        pan_top, tilt_top = (axis.max_speed for axis in self._wire.limits)
        velocity = clip(pan, -pan_top, pan_top), clip(tilt, -tilt_top, tilt_top)

        def send() -> None:
            self._velocity = velocity
            self._wire.drive(*velocity)

        self._move(send)

    def move_to(self, pan: float, tilt: float) -> None:
        """Start a move to these angles, clipped to the limits, and return without waiting."""
        pan, tilt = self._as_the_unit_sees("position", pan, tilt)
        pans, tilts = self._wire.limits

        def send() -> None:
            self._velocity = None
            self._wire.move_to(clip(pan, pans.low, pans.high), clip(tilt, tilts.low, tilts.high))

        self._move(send)

    def position(self) -> tuple[float, float]:
        """Pan and tilt now, in radians."""
        with self._turn():
            pan, tilt = self._wire.position()
        return pan * self._signs[0] + 0.0, tilt * self._signs[1] + 0.0  # + 0.0 turns -0.0 to 0.0

    def stop(self) -> None:
        """Halt both axes, even while another thread waits for the unit's reply."""
        if not self._closing.is_set():
            self._halt()

    def _as_the_unit_sees(self, what: str, pan: float, tilt: float) -> tuple[float, float]:
        try:
            if math.isfinite(pan) and math.isfinite(tilt):
                return float(pan) * self._signs[0], float(tilt) * self._signs[1]
            raise ValueError(f"a {what} must be finite, not ({pan}, {tilt}); the unit is stopped")
        except (TypeError, ValueError):
            with contextlib.suppress(OSError):
                self.stop()
            raise

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._stopping:  # locks are not fair: without this a busy loop could starve stop()
            pass
        with self._talking:
            self._check_open()
            yield

    def _move(self, send: Callable[[], None]) -> None:
        _signals.update_handlers()  # a notebook takes Ctrl-C back for each cell
        stops = self._stops
        if _signals.halting:
            return
        with self._turn():
            if stops != self._stops:
                return
            self._wire.is_cancelled = lambda: stops != self._stops
            try:
                with contextlib.suppress(Cancelled):
                    send()
            except BaseException:
                self._halt_now()
                raise
            if stops != self._stops:  # a signal handler's halt may have gone out before ours
                self._velocity = None
                self._wire.halt()

    def _keep_moving(self) -> None:
        def repeat() -> None:
            if (velocity := self._velocity) is not None:
                self._wire.drive(*velocity)

        while not self._closing.wait(_REPEAT_EVERY):
            with contextlib.suppress(OSError):  # the user's next call meets the same error
                self._move(repeat)

    def _halt(self) -> None:
        self._stops += 1
        with self._hold(self._stopping), self._hold(self._talking):
            self._velocity = None
            try:
                self._wire.halt()
            except TimeoutError:
                raise
            except OSError:  # the link connects again: a dropped cable leaves motors running
                self._wire.halt()

    @contextlib.contextmanager
    def _hold(self, lock: "threading.RLock") -> Iterator[None]:
        if not lock.acquire(timeout=_POLITE_WAIT):
            self._halt_now()
            if not lock.acquire(timeout=_LONGEST_WAIT):
                raise TimeoutError("the halt was sent, but the unit is too busy to confirm it")
        try:
            yield
        finally:
            lock.release()

    def _halt_now(self) -> None:
        self._velocity = None
        with contextlib.suppress(OSError):
            self._wire.halt_now()

    def _abort(self, for_good: bool) -> None:
        if for_good:
            self._closing.set()
        self._stops += 1
        self._halt_now()

    def _shut_down(self) -> None:
        try:
            self._halt()
        except OSError as error:  # raising would hide the error that ended the `with` block
            _log.warning("The pan-tilt unit did not confirm its halt and may be moving: %s", error)
        self._wire.close()
