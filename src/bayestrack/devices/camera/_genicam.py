"""GigE Vision and USB3 Vision cameras, through harvesters and the vendor's GenTL producer."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from bayestrack._types import Image
from bayestrack.devices._extras import import_extra
from bayestrack.devices._feed import Source
from bayestrack.devices._settings import MaybePositive, MaybeSize, Positive, Text, Whole
from bayestrack.devices.camera._driver import Exposure
from bayestrack.devices.protocols import DeviceError

# GenICam's name, the best first -> FFmpeg's name and the bytes of a pixel
_FORMATS = {
    "RGB8": ("rgb24", 3),
    "RGB8Packed": ("rgb24", 3),
    "BGR8": ("bgr24", 3),
    "BGR8Packed": ("bgr24", 3),
    "RGBa8": ("rgba", 4),
    "BGRa8": ("bgra", 4),
    "BayerRG8": ("bayer_rggb8", 1),
    "BayerBG8": ("bayer_bggr8", 1),
    "BayerGR8": ("bayer_grbg8", 1),
    "BayerGB8": ("bayer_gbrg8", 1),
    "Mono8": ("gray", 1),
}


def _producers(address: str) -> list[Path]:
    places = address or os.environ.get("GENICAM_GENTL64_PATH", "")
    paths = [Path(place).expanduser() for place in places.split(os.pathsep) if place]
    files = [file for path in paths for file in (path.glob("*.cti") if path.is_dir() else [path])]
    if not files or not all(file.is_file() for file in files):
        raise DeviceError(
            f"no GenTL producer at {places!r}; install the camera maker's, and write "
            "genicam:PATH.cti or set GENICAM_GENTL64_PATH"
        )
    return sorted(files)


def _to_rgb(rows: Image, width: int, pixel_format: str) -> Image:
    name, depth = _FORMATS[pixel_format]
    pixels = np.ascontiguousarray(rows[:, : width * depth])  # rows may be padded
    pixels = pixels.reshape(len(rows), width, depth) if depth > 1 else pixels
    frame = av.VideoFrame.from_ndarray(pixels, format=name)
    return np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)


class Genicam(Source[Exposure]):
    def __init__(
        self,
        address: str,
        *,
        index: Whole = 0,
        serial: Text = "",
        size: MaybeSize = None,
        rate: MaybePositive = None,
        format: Text = "",
        timeout: Positive = 5.0,
    ) -> None:
        self._address, self._index, self._serial = address.removeprefix("//"), index, serial
        self._size, self._rate, self._format = size, rate, format
        self.name, self.timeout = f"the GenICam camera {serial or index}", timeout
        self._stack = contextlib.ExitStack()

    def open(self) -> None:
        harvesters = import_extra("harvesters.core", "harvesters", "genicam")
        with self._translated():
            harvester = harvesters.Harvester()
            self._stack.callback(harvester.reset)
            for producer in _producers(self._address):
                harvester.add_file(str(producer))
            harvester.update()
            serials = [device.serial_number for device in harvester.device_info_list]
            if self._serial not in serials if self._serial else self._index >= len(serials):
                listed = ", ".join(serials) or "none"
                raise DeviceError(f"{self.name} was not found; serial numbers found: {listed}")
            self._camera = harvester.create(
                serials.index(self._serial) if self._serial else self._index
            )
            self._stack.callback(self._camera.destroy)
            self._configure(self._camera.remote_device.node_map)
            self._camera.start()
            self._stack.callback(self._camera.stop)

    def fetch(self) -> Exposure | None:
        with self._translated():
            buffer = self._camera.try_fetch(timeout=0.1)
            if buffer is None:
                return None
            with buffer:  # leaving hands the memory back to the camera
                part = buffer.payload.components[0]
                rows = np.array(part.data, np.uint8).reshape(part.height, -1)
                width, pixel_format = part.width, part.data_format
        return Exposure(lambda: _to_rgb(rows, width, pixel_format), time.monotonic())

    def close(self) -> None:
        with contextlib.suppress(DeviceError), self._translated():
            self._stack.close()

    def _configure(self, nodes: Any) -> None:
        usable = [name for name in _FORMATS if name in nodes.PixelFormat.symbolics]
        current = nodes.PixelFormat.value
        if self._format:
            chosen = [name for name in usable if name.lower() == self._format.lower()]
        else:  # many color cameras start in Mono8
            chosen = [current] if current in usable and current != "Mono8" else usable
        if not chosen:
            listed = ", ".join(usable) or "none, as it has no 8-bit format"
            raise DeviceError(
                f"{self.name} cannot send {self._format or current}; usable: {listed}"
            )
        nodes.PixelFormat.value = chosen[0]
        # A camera keeps the trigger that its last user set, and would wait for it.
        for name, value in (("AcquisitionMode", "Continuous"), ("TriggerMode", "Off")):
            if hasattr(nodes, name) and getattr(nodes, name).value != value:
                getattr(nodes, name).value = value
        if self._size:
            nodes.Width.value, nodes.Height.value = self._size
        if self._rate:
            if hasattr(nodes, "AcquisitionFrameRateEnable"):
                nodes.AcquisitionFrameRateEnable.value = True
            nodes.AcquisitionFrameRate.value = self._rate

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not type(error).__module__.lstrip("_").startswith(("gen", "harvesters")):
                raise
            raise DeviceError(f"{self.name}: {error}") from error
