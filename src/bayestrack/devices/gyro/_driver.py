"""The part of a gyro driver that is the same for every vendor: mounting and bias."""

import math
import time
from typing import Annotated

import numpy as np

from bayestrack._types import Floats
from bayestrack.devices._feed import Feed, Source
from bayestrack.devices._lifetime import undo_on_failure
from bayestrack.devices._settings import Amount, Triple
from bayestrack.devices.gyro._mount import read_mount
from bayestrack.devices.protocols import DeviceError, GyroSample

_MOST_SPREAD_AT_REST = math.radians(1.0)
_MOST_BIAS = math.radians(25.0)  # an MPU-6050 may be 20 deg/s off


def sample(rates: "Floats | tuple[float, ...]", arrived: float | None = None) -> GyroSample | None:
    """A reading in the sensor's own axes; None if it is not a number."""
    if not all(map(math.isfinite, rates)):
        return None
    return GyroSample(np.array(rates, np.float64), time.monotonic() if arrived is None else arrived)


class GyroDriver(Feed[GyroSample]):
    """An open :class:`Gyro`, as :func:`open_gyro` returns it.

    It reports ``mount @ sensor_rates - bias``.

    Attributes
    ----------
    mount : ndarray, shape (3, 3)
        The rotation from the sensor's axes to the vehicle's.
    bias : ndarray, shape (3,)
        The reading at rest, in rad/s about the vehicle's axes.
    """

    def __init__(
        self,
        source: Source[GyroSample],
        *,
        mount: Annotated[Floats | None, read_mount] = None,
        bias: Triple = (0.0, 0.0, 0.0),
        calibrate: Amount = 0.0,
    ) -> None:
        self.mount: Floats = np.eye(3) if mount is None else mount
        self.bias: Floats = np.array(bias)
        super().__init__(source)
        if calibrate:
            with undo_on_failure(self.close):
                self.calibrate(calibrate)

    def read(self, timeout: float = 1.0) -> GyroSample:
        """The newest sample that has not been read yet, waiting up to `timeout` for one."""
        raw = self._take(timeout)
        return GyroSample(self.mount @ raw.rates - self.bias, raw.time)

    def calibrate(self, seconds: float = 2.0) -> Floats:
        """Measure the bias while the vehicle is at rest, and take it off from now on.

        Returns the bias. If the readings show motion it raises :class:`DeviceError`, and the
        old bias stays. A slow, steady turn cannot be told from a bias.
        """
        if not 0 < seconds < math.inf:
            raise ValueError(f"seconds must be above 0, not {seconds}")
        end = time.monotonic() + seconds
        self._take(self._source.timeout)  # this one may be from before the vehicle came to rest
        readings: list[Floats] = []
        while time.monotonic() < end or len(readings) < 5:
            readings.append(self.mount @ self._take(self._source.timeout).rates)
        bias: Floats = np.mean(readings, axis=0)
        spread, size = np.std(readings, axis=0).max(), np.abs(bias).max()
        if spread > _MOST_SPREAD_AT_REST or size > _MOST_BIAS:
            raise DeviceError(
                f"the gyro is not at rest: it reads {math.degrees(size):.1f} ± "
                f"{math.degrees(spread):.1f} deg/s; keep it still and calibrate again"
            )
        self.bias = bias
        return bias.copy()
