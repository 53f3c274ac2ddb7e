"""Pan-tilt units, gyros and cameras behind three protocols, in radians and seconds."""

from bayestrack.devices.protocols import (
    AxisLimits,
    Camera,
    CameraFrame,
    DeviceError,
    Gyro,
    GyroSample,
    PanTiltUnit,
)

__all__ = [
    "AxisLimits",
    "Camera",
    "CameraFrame",
    "DeviceError",
    "Gyro",
    "GyroSample",
    "PanTiltUnit",
]
