"""A gimbal behind a MAVLink gimbal manager (protocol v2), such as ArduPilot or PX4."""

import contextlib
import logging
import math
import time
from typing import Any

from bayestrack.devices._lifetime import undo_on_failure
from bayestrack.devices._mavlink import Vehicle
from bayestrack.devices._settings import Count, MaybeIds, Positive, Switch, Whole
from bayestrack.devices.protocols import AxisLimits, DeviceError
from bayestrack.devices.ptu._wire import Wire, wrap

_log = logging.getLogger("bayestrack.devices")

_ROLL_LOCK, _PITCH_LOCK, _YAW_LOCK, _YAW_FROM_HEADING, _YAW_FROM_NORTH = 4, 8, 16, 32, 64
_KEEP, _RELEASE = -1, -3
_CONFIGURE = "DO_GIMBAL_MANAGER_CONFIGURE"
_STATUS = "GIMBAL_DEVICE_ATTITUDE_STATUS"
_STATUS_RATE = 25.0
_UNUSED = math.nan  # the protocol's mark for a field to ignore


class MavlinkGimbal(Wire):
    motion_expires = True

    def __init__(
        self,
        address: str,
        *,
        baud: Count = 57600,
        timeout: Positive = 1.5,
        target: MaybeIds = None,
        source: MaybeIds = None,
        gimbal: Whole = 0,
        yaw_lock: Switch = False,
        max_speed_deg: Positive = 180.0,
    ) -> None:
        if gimbal > 255:
            raise ValueError(f"a gimbal's id is from 0 to 255, not {gimbal}")
        self._gimbal, self._timeout, self._yaw_lock = gimbal, timeout, yaw_lock
        self._which = f"/{gimbal}" if gimbal else ""
        self.stabilized = (yaw_lock, True)
        self._vehicle = Vehicle.connect(address, baud, target, source)
        self._manager = target or self._vehicle.target
        self._stack = contextlib.ExitStack()
        self._stack.callback(self._vehicle.release)
        with undo_on_failure(self.close):
            self._take_control()
            self._stack.callback(self._give_up_control)
            self.halt()
            self.limits = self._ask_limits(math.radians(max_speed_deg))
            self._vehicle.stream(_STATUS, _STATUS_RATE)

    def drive(self, pan: float, tilt: float) -> None:
        self.check_cancelled()
        self._send_rates(pan, tilt)

    def move_to(self, pan: float, tilt: float) -> None:
        yaw = pan + self._heading() if self._yaw_lock else pan
        cy, sy = math.cos(yaw / 2), math.sin(yaw / 2)
        cp, sp = math.cos(tilt / 2), math.sin(tilt / 2)
        self.check_cancelled()
        self._send([cy * cp, -sy * sp, cy * sp, sy * cp], [_UNUSED] * 3)

    def position(self) -> tuple[float, float]:
        status = self._recent(_STATUS + self._which, self._timeout)
        if status is None:
            raise self._vehicle.link.silence("MAVLink gimbal")
        w, x, y, z = status.q
        if not 0.5 < math.hypot(w, x, y, z) < 1.5:
            raise DeviceError(f"the gimbal does not know its attitude: it reports {status.q}")
        north, east = w * w + x * x - y * y - z * z, 2 * (w * z + x * y)
        level = math.hypot(north, east)
        pitch = math.atan2(2 * (w * y - x * z), level)
        # Straight down, the view has no bearing; the picture's right-hand edge still has one.
        yaw = math.atan2(east, north) if level > 1e-3 else 2 * math.atan2(z, w)
        if not status.flags & _YAW_FROM_HEADING and status.flags & (_YAW_FROM_NORTH | _YAW_LOCK):
            yaw -= self._heading(status)
        return wrap(yaw), pitch

    def halt(self) -> None:
        for _ in range(3):  # nothing confirms it, and radios drop packets
            self.halt_now()

    def halt_now(self) -> None:
        self._send_rates(0.0, 0.0)

    def close(self) -> None:
        self._stack.close()

    def _give_up_control(self) -> None:
        with contextlib.suppress(OSError):
            self._vehicle.post(self._manager, _CONFIGURE, *self._control(_RELEASE, _RELEASE))

    def _control(self, system: int, component: int) -> tuple[int, ...]:
        return system, component, _KEEP, _KEEP, 0, 0, self._gimbal

    def _take_control(self) -> None:
        vehicle = self._vehicle
        result = vehicle.command(self._manager, _CONFIGURE, *self._control(*vehicle.source))
        if result is None and not vehicle.has_spoken():
            raise vehicle.link.silence("MAVLink vehicle")
        if result is None:
            _log.warning("The vehicle did not confirm that we control its gimbal.")
        elif result not in ("ACCEPTED", "IN_PROGRESS"):
            raise DeviceError(
                f"the vehicle at {vehicle.link.name} answered {result} when asked for its gimbal; "
                "check that it has one, and that nobody else is in control"
            )

    def _ask_limits(self, top: float) -> tuple[AxisLimits, AxisLimits]:
        vehicle, kind = self._vehicle, "GIMBAL_MANAGER_INFORMATION"
        info = None
        for _ in range(2):
            message_id = getattr(vehicle.dialect, f"MAVLINK_MSG_ID_{kind}")
            vehicle.post(self._manager, "REQUEST_MESSAGE", message_id)
            if found := vehicle.newest(kind + self._which, -math.inf, 0.5):
                info = found[0]
                break
        pan, tilt = (-math.inf, math.inf), (-math.pi / 2, math.pi / 2)
        # NaN, or zeros, stand for limits that it does not know.
        if info is not None and info.yaw_min < info.yaw_max:
            pan = (info.yaw_min, info.yaw_max)
        if info is not None and info.pitch_min < info.pitch_max:
            tilt = (info.pitch_min, info.pitch_max)
        return AxisLimits(*pan, top), AxisLimits(*tilt, top)

    def _recent(self, kind: str, wait: float) -> Any:
        found = self._vehicle.newest(kind, time.monotonic() - self._timeout, wait)
        return found[0] if found else None

    def _heading(self, status: Any = None) -> float:
        # delta_yaw is the heading too, but a sender that leaves it out sends 0.
        if status is not None and math.isfinite(status.delta_yaw) and status.delta_yaw != 0:
            return float(status.delta_yaw)
        self._vehicle.stream("ATTITUDE", _STATUS_RATE)
        attitude = self._recent("ATTITUDE", self._timeout)
        if attitude is None or not math.isfinite(attitude.yaw):
            raise TimeoutError("the gimbal's yaw is from north, and the vehicle sends no heading")
        return float(attitude.yaw)

    def _send_rates(self, pan: float, tilt: float) -> None:
        self._send([_UNUSED] * 4, [0.0, tilt, pan])  # ArduPilot needs all three rates

    def _send(self, attitude: list[float], rates: list[float]) -> None:
        flags = _ROLL_LOCK | _PITCH_LOCK | (_YAW_LOCK if self._yaw_lock else 0)
        # Not GIMBAL_MANAGER_SET_PITCHYAW, which PX4 may ignore.
        self._vehicle.send(
            "gimbal_manager_set_attitude", *self._manager, flags, self._gimbal, attitude, *rates
        )
