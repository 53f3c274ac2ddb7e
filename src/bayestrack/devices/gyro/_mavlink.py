"""The body rates of a MAVLink autopilot."""

import contextlib
import time

from bayestrack.devices._feed import Source
from bayestrack.devices._mavlink import Vehicle
from bayestrack.devices._settings import Count, MaybeIds, Positive, Text, choose
from bayestrack.devices.gyro._driver import sample
from bayestrack.devices.protocols import GyroSample

_FIELDS = {
    "attitude": ("rollspeed", "pitchspeed", "yawspeed"),
    "highres_imu": ("xgyro", "ygyro", "zgyro"),
}


class MavlinkRates(Source[GyroSample]):
    def __init__(
        self,
        address: str,
        *,
        baud: Count = 57600,
        rate: Positive = 100.0,
        message: Text = "attitude",
        target: MaybeIds = None,
        source: MaybeIds = None,
        timeout: Positive = 2.0,
    ) -> None:
        self._fields = choose("message", message, _FIELDS)
        self._kind, self._rate = message.upper(), rate
        self.name = f"the {self._kind} messages of the vehicle at {address}"
        self.timeout = timeout
        self._connection = (address, baud, target, source)
        self._stack = contextlib.ExitStack()

    def open(self) -> None:
        self._last = time.monotonic()
        self._vehicle = Vehicle.connect(*self._connection)
        self._stack.callback(self._vehicle.release)
        self._vehicle.stream(self._kind, self._rate)
        if not self._vehicle.has_spoken():
            raise self._vehicle.link.silence("MAVLink vehicle")

    def fetch(self) -> GyroSample | None:
        found = self._vehicle.newest(self._kind, self._last, 0.05)
        if found is None:
            return None
        message, self._last = found
        return sample(tuple(getattr(message, name) for name in self._fields), self._last)

    def close(self) -> None:
        self._stack.close()
