"""Any gyro that has a driver in Linux's Industrial I/O subsystem."""

import errno
import re
from pathlib import Path

import numpy as np

from bayestrack.devices._feed import Metronome, Source
from bayestrack.devices._settings import Positive, numbers
from bayestrack.devices.gyro._driver import sample
from bayestrack.devices.protocols import DeviceError, GyroSample

_DEVICES = Path("/sys/bus/iio/devices")
_MATRIX_FILES = ("in_anglvel_mount_matrix", "in_mount_matrix", "mount_matrix")


def _is_gyro(folder: Path) -> bool:
    return all((folder / f"in_anglvel_{axis}_raw").exists() for axis in "xyz")


def _first(folder: Path, *names: str) -> str | None:
    for name in names:
        if (folder / name).exists():
            return (folder / name).read_text(encoding="ascii").strip()
    return None


def _find(address: str) -> Path:
    """A folder, a device number, a chip's name, or the only gyro."""
    address = address.removeprefix("//")
    number = re.fullmatch(r"(?:/dev/)?(?:iio:)?(?:device)?(\d+)", address)
    root, wanted = _DEVICES, address
    if number:
        root, wanted = _DEVICES / f"iio:device{number[1]}", ""
    elif "/" in address:
        root, wanted = Path(address), ""
    if _is_gyro(root):
        return root
    # A chip may appear as several devices, of which one has the gyro's channels.
    gyros = {path: _first(path, "name") or "" for path in sorted(root.glob("*")) if _is_gyro(path)}
    exact = [path for path, name in gyros.items() if name == wanted]
    matches = exact or [path for path, name in gyros.items() if name.startswith(wanted)]
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(f"iio:{path} ({name})" for path, name in gyros.items())
    if not gyros:
        raise DeviceError(f"no gyro in {root}: nothing there has in_anglvel_x_raw, _y_ and _z_")
    raise DeviceError(f"iio:{address} does not name one gyro; choose from {listed}")


class Iio(Source[GyroSample]):
    timeout = 1.0

    def __init__(self, address: str, *, rate: Positive = 200.0) -> None:
        self._address = address
        self._metronome = Metronome(rate)

    def open(self) -> None:
        folder = _find(self._address)
        self.name = f"the gyro at {folder}"
        self._channels = [folder / f"in_anglvel_{axis}_raw" for axis in "xyz"]

        def each_axis(what: str, default: float) -> list[float]:
            texts = (_first(folder, f"in_anglvel_{a}_{what}", f"in_anglvel_{what}") for a in "xyz")
            return [float(text) if text else default for text in texts]

        self._offset = np.array(each_axis("offset", 0.0))
        scale = np.array(each_axis("scale", np.nan))
        if np.isnan(scale).any():
            raise DeviceError(f"{self.name} has no in_anglvel_scale, so its unit is unknown")
        matrix = _first(folder, *_MATRIX_FILES)
        self._to_rates = (np.reshape(numbers(matrix), (3, 3)) if matrix else np.eye(3)) * scale

    def fetch(self) -> GyroSample | None:
        self._metronome.wait()
        try:
            raw = [float(channel.read_bytes()) for channel in self._channels]
        except ValueError:
            raise DeviceError("a channel holds no number") from None
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            raise DeviceError("it is busy; stop the program that enabled its buffer") from error
        return sample(self._to_rates @ (raw + self._offset))

    def close(self) -> None:
        pass
