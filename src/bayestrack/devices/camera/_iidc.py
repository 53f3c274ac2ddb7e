"""IEEE 1394 (FireWire) cameras, through libdc1394."""

import contextlib
import ctypes
import ctypes.util
import time
from ctypes import POINTER, c_char_p, c_int, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

from bayestrack.devices._feed import Source
from bayestrack.devices._settings import Count, Positive, Text, choose
from bayestrack.devices.camera._driver import Exposure
from bayestrack.devices.protocols import DeviceError

_MODES = {
    "160x120_yuv444": 64, "320x240_yuv422": 65, "640x480_yuv411": 66, "640x480_yuv422": 67,
    "640x480_rgb8": 68, "640x480_mono8": 69, "800x600_yuv422": 71, "800x600_rgb8": 72,
    "800x600_mono8": 73, "1024x768_yuv422": 74, "1024x768_rgb8": 75, "1024x768_mono8": 76,
    "1280x960_yuv422": 79, "1280x960_rgb8": 80, "1280x960_mono8": 81, "1600x1200_yuv422": 82,
    "1600x1200_rgb8": 83, "1600x1200_mono8": 84,
}  # fmt: skip
_RATES = {1.875: 32, 3.75: 33, 7.5: 34, 15: 35, 30: 36, 60: 37, 120: 38, 240: 39}
_BUS_SPEEDS = {100: 0, 200: 1, 400: 2}
_BUFFERS, _DEFAULT_FLAGS, _POLL = 4, 4, 673


class _Id(ctypes.Structure):
    _fields_ = (("guid", c_uint64), ("unit", c_uint16))


class _List(ctypes.Structure):
    _fields_ = (("count", c_uint32), ("ids", POINTER(_Id)))


class _Frame(ctypes.Structure):
    """The start of dc1394video_frame_t."""

    _fields_ = (
        ("image", c_void_p),
        ("size", c_uint32 * 2),
        ("position", c_uint32 * 2),
        ("coding", c_int),
        ("filter", c_int),
        ("byte_order", c_uint32),
        ("depth", c_uint32),
        ("stride", c_uint32),
        ("mode", c_int),
        ("total_bytes", c_uint64),
        ("packets", c_uint32 * 4),
        ("timestamp", c_uint64),
        ("frames_behind", c_uint32),
    )


# Each function's result, then its arguments. A c_int result is an error code.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "new": (c_void_p,),
    "free": (None, c_void_p),
    "error_get_string": (c_char_p, c_int),
    "camera_enumerate": (c_int, c_void_p, POINTER(POINTER(_List))),
    "camera_free_list": (None, POINTER(_List)),
    "camera_new": (c_void_p, c_void_p, c_uint64),
    "camera_free": (None, c_void_p),
    "video_set_iso_speed": (c_int, c_void_p, c_int),
    "video_set_mode": (c_int, c_void_p, c_int),
    "video_set_framerate": (c_int, c_void_p, c_int),
    "video_set_transmission": (c_int, c_void_p, c_int),
    "capture_setup": (c_int, c_void_p, c_uint32, c_uint32),
    "capture_stop": (c_int, c_void_p),
    "capture_dequeue": (c_int, c_void_p, c_int, POINTER(POINTER(_Frame))),
    "capture_enqueue": (c_int, c_void_p, POINTER(_Frame)),
    "convert_to_RGB8": (c_int, c_void_p, c_void_p, c_uint32, c_uint32, c_uint32, c_int, c_uint32),
}


def _load() -> ctypes.CDLL:
    path = ctypes.util.find_library("dc1394")
    if path is None:
        raise ImportError(
            "this camera needs libdc1394: apt install libdc1394-25, or brew install libdc1394"
        )
    return ctypes.CDLL(path)


class Iidc(Source[Exposure]):
    def __init__(
        self,
        address: str,
        *,
        mode: Text = "320x240_yuv422",
        rate: Positive = 15.0,
        bus_speed: Count = 400,
        timeout: Positive = 5.0,
    ) -> None:
        self._which = address.removeprefix("//") or "0"
        self.name, self.timeout = f"the IEEE 1394 camera {self._which}", timeout
        self._setup = {
            "video_set_iso_speed": choose("bus_speed", bus_speed, _BUS_SPEEDS),
            "video_set_mode": choose("mode", mode, _MODES),
            "video_set_framerate": choose("rate", rate, _RATES),
        }
        self._stack = contextlib.ExitStack()

    def open(self) -> None:
        self._library = _load()
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(self._library, f"dc1394_{name}")
            function.restype, function.argtypes = result, arguments
        context = self._call("new")
        if not context:
            raise DeviceError("no IEEE 1394 bus; check the adapter, and your access to /dev/fw*")
        self._stack.callback(self._call, "free", context)
        self._camera = self._call("camera_new", context, self._find_guid(context))
        if not self._camera:
            raise DeviceError(f"cannot open {self.name}; check your access to /dev/fw*")
        self._stack.callback(self._call, "camera_free", self._camera)
        for name, value in self._setup.items():
            self._call(name, self._camera, value)
        self._call("capture_setup", self._camera, _BUFFERS, _DEFAULT_FLAGS)
        self._stack.callback(self._call, "capture_stop", self._camera)
        self._call("video_set_transmission", self._camera, 1)
        self._stack.callback(self._call, "video_set_transmission", self._camera, 0)

    def fetch(self) -> Exposure | None:
        # Polling, because nothing could wake a wait on a camera that has been unplugged.
        pointer = POINTER(_Frame)()
        self._call("capture_dequeue", self._camera, _POLL, ctypes.byref(pointer))
        if not pointer:
            time.sleep(0.002)
            return None
        try:
            frame = pointer.contents
            if frame.frames_behind:
                return None
            width, height = frame.size
            image = np.empty((height, width, 3), np.uint8)
            layout = (width, height, frame.byte_order, frame.coding, 8)
            self._call("convert_to_RGB8", frame.image, image.ctypes.data, *layout)
            age = time.time() - frame.timestamp / 1e6
        finally:
            self._call("capture_enqueue", self._camera, pointer)
        return Exposure(lambda: image, time.monotonic() - (age if 0 <= age < 1 else 0.0))

    def close(self) -> None:
        with contextlib.suppress(DeviceError):
            self._stack.close()

    def _find_guid(self, context: int) -> int:
        found = POINTER(_List)()
        self._call("camera_enumerate", context, ctypes.byref(found))
        guids = [int(entry.guid) for entry in found.contents.ids[: found.contents.count]]
        self._call("camera_free_list", found)
        for index, guid in enumerate(guids):
            if self._which.lower().removeprefix("0x") in (str(index), f"{guid:x}", f"{guid:016x}"):
                return guid
        listed = ", ".join(f"iidc:{guid:016x}" for guid in guids) or "none"
        raise DeviceError(f"{self.name} is not on the bus; the cameras there: {listed}")

    def _call(self, name: str, *arguments: object) -> Any:
        result = getattr(self._library, f"dc1394_{name}")(*arguments)
        if _SIGNATURES[name][0] is c_int and result != 0:
            reason = self._call("error_get_string", result).decode()
            hint = "; try another mode, rate or bus_speed" if "set" in name else ""
            raise DeviceError(f"{self.name} failed in {name}: {reason}{hint}")
        return result
