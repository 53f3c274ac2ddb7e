"""From a URL, ``scheme:address?setting=value``, to an open device."""

import importlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from bayestrack._types import FilePath
from bayestrack.devices._settings import declared, read_settings
from bayestrack.devices.camera._driver import CameraDriver
from bayestrack.devices.gyro._driver import GyroDriver
from bayestrack.devices.ptu._driver import PanTiltDriver

_DRIVERS = {
    "pan-tilt unit": {
        "flir": "ptu._flir.Flir",
        "visca": "ptu._visca.Visca",
        "pelco-d": "ptu._pelco_d.PelcoD",
        "mavlink": "ptu._mavlink.MavlinkGimbal",
    },
    "gyro": {
        "xsens": "gyro._xsens.Xsens",
        "mpu6050": "gyro._mpu6050.Mpu6050",
        "iio": "gyro._iio.Iio",
        "mavlink": "gyro._mavlink.MavlinkRates",
    },
    "camera": {
        "v4l2": "camera._streams.V4l2",
        "rtsp": "camera._streams.Rtsp",
        "iidc": "camera._iidc.Iidc",
        "genicam": "camera._genicam.Genicam",
        "file": "camera._file.PlayedFile",
    },
}
_ALIASES = {
    "pelcod": "pelco-d",
    "pelco": "pelco-d",
    "viscaip": "visca",
    "v4l": "v4l2",
    "rtsps": "rtsp",
    "dc1394": "iidc",
}
_SETTING_ALIASES = {"baudrate": "baud", "baud_rate": "baud", "fps": "rate", "framerate": "rate"}


def open_ptu(url: str, **settings: object) -> PanTiltDriver:
    """Open a pan-tilt unit, and halt it.

    Parameters
    ----------
    url
        ``scheme:address?setting=value&...``, where the scheme is ``flir``, ``visca``, ``pelco-d``
        or ``mavlink``.
    **settings
        More settings, which replace those of the URL.

    Returns
    -------
    PanTiltDriver
        A :class:`PanTiltUnit` and a context manager. Leaving it stops the motors.
    """
    wire, address, (own, common) = _resolve("pan-tilt unit", url, settings, PanTiltDriver)
    return PanTiltDriver(wire(address, **own), **common)


def open_gyro(url: str, **settings: object) -> GyroDriver:
    """Open a gyro, and wait for its first sample.

    Parameters
    ----------
    url
        ``scheme:address?setting=value&...``, where the scheme is ``xsens``, ``mpu6050``, ``iio``
        or ``mavlink``.
    **settings
        More settings, which replace those of the URL.

    Returns
    -------
    GyroDriver
        A :class:`Gyro` and a context manager.
    """
    source, address, (own, common) = _resolve("gyro", url, settings, GyroDriver)
    return GyroDriver(source(address, **own), **common)


def open_camera(url: FilePath, **settings: object) -> CameraDriver:
    """Open a camera, and wait for its first frame.

    Parameters
    ----------
    url
        ``scheme:address?setting=value&...``, where the scheme is ``v4l2``, ``rtsp``, ``iidc``,
        ``genicam`` or ``file``. A bare path is a V4L2 device or a file to play in real time.
    **settings
        More settings, which replace those of the URL.

    Returns
    -------
    CameraDriver
        A :class:`Camera` and a context manager.
    """
    source, address, (own, common) = _resolve("camera", url, settings, CameraDriver)
    return CameraDriver(source(address, **own), **common)


def roles_of(url: FilePath) -> list[str]:
    """What a URL can name, by its scheme alone. Nothing is opened.

    Examples
    --------
    >>> roles_of("mavlink:/dev/ttyACM0"), roles_of("/dev/video0")
    (['pan-tilt unit', 'gyro'], ['camera'])
    """
    scheme = _split(url).scheme
    roles = [role for role, drivers in _DRIVERS.items() if scheme in drivers]
    if not roles:
        known = dict.fromkeys(scheme for drivers in _DRIVERS.values() for scheme in drivers)
        raise ValueError(f"unknown device {scheme!r}; start the URL with one of {', '.join(known)}")
    return roles


@dataclass(frozen=True)
class _Url:
    scheme: str
    address: str
    query: list[str]


def _split(url: FilePath) -> _Url:
    text = str(url).strip()
    # os.path.exists, unlike Path.exists, answers False for a URL too long to be a file name.
    whole_path = os.path.exists(text.removeprefix("file:"))  # noqa: PTH110
    text, _, query = (text, "", "") if whole_path else text.partition("?")
    items = [item for item in query.split("&") if item]
    if any(text.lower() in drivers for drivers in _DRIVERS.values()) and not whole_path:
        text += ":"
    named = re.fullmatch(r"([a-zA-Z][\w-]+)(?:\+(\w+))?:(.*)", text, re.DOTALL)
    if named is None or (whole_path and named[1] != "file"):
        if re.fullmatch(r"\d+|/dev/(video\d+|v4l/.*)", text):
            return _Url("v4l2", text, items)
        if re.match(r"/dev/(tty|cu\.|pts/|serial/)|COM\d+$", text):
            raise ValueError(f"start the URL with the kind of device, as in flir:{text}")
        return _Url("file", text, items)
    written, transport, address = named.groups()
    scheme = re.sub("[-_]", "", written.lower())
    if scheme == "rtsps":
        address = text
    elif scheme == "file" and address.startswith("//") and not Path(address).exists():
        address = unquote(address[2:])
    elif transport:
        address = f"{transport}:{address}"
    return _Url(_ALIASES.get(scheme, scheme), address.strip(), items)


def _resolve(
    role: str, url: FilePath, keywords: dict[str, object], driver: type
) -> tuple[Any, str, list[dict[str, Any]]]:
    """The vendor's class, the address, and the settings for that class and for the driver."""
    parts = _split(url)
    if parts.scheme not in _DRIVERS[role]:
        schemes = ", ".join(_DRIVERS[role])
        raise ValueError(f"a {role}'s URL is SCHEME:ADDRESS, with one of {schemes}")
    module, name = _DRIVERS[role][parts.scheme].rsplit(".", 1)
    vendor = getattr(importlib.import_module(f"{__package__}.{module}"), name)

    texts, foreign = {}, []
    for item in parts.query:
        key, _, value = item.partition("=")
        key = key.strip().lower().replace("-", "_")
        key = _SETTING_ALIASES.get(key, key)
        if parts.scheme == "rtsp" and key not in declared(vendor, driver):
            foreign.append(item)  # such as channel=1, which is meant for the camera
        else:
            texts[key] = unquote(value)
    for key, given in keywords.items():
        texts[key] = ",".join(map(str, np.ravel(np.array(given, dtype=object))))
    address = "?".join([parts.address, "&".join(foreign)]) if foreign else parts.address
    return vendor, address, read_settings(texts, vendor, driver)
