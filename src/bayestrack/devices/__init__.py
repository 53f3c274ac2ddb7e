"""Pan-tilt units, gyros and cameras behind three protocols, in radians and seconds.

:func:`open_ptu`, :func:`open_gyro` and :func:`open_camera` take a URL,
``scheme:address?setting=value``, and return a context manager that follows the protocol.
"""

from bayestrack.devices._open import open_camera, open_gyro, open_ptu, roles_of
from bayestrack.devices.camera._driver import CameraDriver
from bayestrack.devices.gyro._driver import GyroDriver
from bayestrack.devices.protocols import (
    AxisLimits,
    Camera,
    CameraFrame,
    DeviceError,
    Gyro,
    GyroSample,
    PanTiltUnit,
)
from bayestrack.devices.ptu._driver import PanTiltDriver

__all__ = [
    "AxisLimits",
    "Camera",
    "CameraDriver",
    "CameraFrame",
    "DeviceError",
    "Gyro",
    "GyroDriver",
    "GyroSample",
    "PanTiltDriver",
    "PanTiltUnit",
    "open_camera",
    "open_gyro",
    "open_ptu",
    "roles_of",
]
