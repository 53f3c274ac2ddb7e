"""Stand-ins for the buses that have no transport to emulate: I2C, IIO, V4L2 and IEEE 1394."""

import ctypes
import ctypes.util
import math
import struct
import time
from types import SimpleNamespace

import av
import numpy as np
import pytest


class FakeMpu:
    """The registers of an MPU-6050, in the place of smbus2.SMBus."""

    url = "mpu6050:1"

    def __init__(self, monkeypatch, address=0x68, identity=0x68):
        self.address, self.identity = address, identity
        self.rates, self.silent, self.closed = (0.0, 0.0, 0.0), False, False
        self.power_up()
        monkeypatch.setattr("smbus2.SMBus", self.open)

    def power_up(self):
        self.registers = {0x6B: 0x40, 0x75: self.identity, 0x1B: 0, 0x1A: 0, 0x19: 0}
        self.ready_at = 0.0

    def open(self, path):
        self.path = path
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed = True

    def _select(self, address):
        if address != self.address or self.silent or time.monotonic() < self.ready_at:
            raise OSError(121, "Remote I/O error")

    def read_byte_data(self, address, register):
        self._select(address)
        return self.registers[register]

    def write_byte_data(self, address, register, value):
        self._select(address)
        self.registers[register] = value
        if (register, value) == (0x6B, 0x80):
            self.power_up()
            self.ready_at = time.monotonic() + 0.1

    def read_i2c_block_data(self, address, register, length):
        self._select(address)
        assert (register, length) == (0x43, 6)
        per_degree = (131, 65.5, 32.8, 16.4)[self.registers[0x1B] >> 3]
        awake = not self.registers[0x6B] & 0x40
        counts = [awake * round(math.degrees(rate) * per_degree) for rate in self.rates]
        return list(struct.pack(">3h", *counts))


class FakeIio:
    """A folder like /sys/bus/iio/devices/iio:device1."""

    SCALE = 0.001064724

    def __init__(self, root, number=1, name="mpu6050", **files):
        self.folder = root / f"iio:device{number}"
        self.folder.mkdir()
        self.url = f"iio:{self.folder}"
        for file, text in ({"name": name, "in_anglvel_scale": self.SCALE} | files).items():
            self.write(file, text)
        self.rates = (0.0, 0.0, 0.0)

    def write(self, name, text):
        (self.folder / "draft").write_text(f"{text}\n")
        (self.folder / "draft").replace(self.folder / name)

    def _set_rates(self, rates):
        for axis, rate in zip("xyz", rates, strict=True):
            self.write(f"in_anglvel_{axis}_raw", round(rate / self.SCALE))
        self._rates = rates

    def _set_silent(self, silent):
        if silent:
            (self.folder / "in_anglvel_x_raw").unlink()
        else:
            self.rates = self._rates

    rates = property(fset=_set_rates)
    silent = property(fset=_set_silent)


class FakeV4l2:
    """Answers av.open(format="v4l2") with FFmpeg's own generator, paced and in YUYV."""

    url = "v4l2:/dev/video2"

    def __init__(self, monkeypatch):
        real_open = av.open

        def fake_open(path, *arguments, **keywords):
            if keywords.get("format") != "v4l2":
                return real_open(path, *arguments, **keywords)
            self.call = (path, "v4l2", keywords["options"])
            graph = "color=0xDC781E:size=320x240:rate=30,format=yuyv422,realtime"
            return real_open(graph, format="lavfi")

        monkeypatch.setattr(av, "open", fake_open)


class FakeDc1394:
    """libdc1394 with one camera. Calls cross a real C boundary, and the conversion is the real one.

    Frames are laid out by the library's offsets on 64-bit machines, not by the driver's structure.
    """

    url = "iidc:"
    GUID = 0x00B09D0100A01A9A

    def __init__(self, monkeypatch):
        path = ctypes.util.find_library("dc1394")
        if path is None:
            pytest.skip("needs libdc1394")
        real = ctypes.CDLL(path)
        self.calls, self.errors, self.lent = [], {}, 0
        self.size, self.coding = (320, 240), 354
        self.pixels = bytes([68, 140, 185, 140]) * (160 * 240)  # orange, as U Y V Y
        self.due = time.time()
        self.ids = ctypes.create_string_buffer(struct.pack("<QH6x", self.GUID, 0))
        self.list = ctypes.create_string_buffer(struct.pack("<I4xQ", 1, ctypes.addressof(self.ids)))
        library = SimpleNamespace(
            dc1394_convert_to_RGB8=real.dc1394_convert_to_RGB8,
            dc1394_error_get_string=real.dc1394_error_get_string,
        )
        arities = {
            0: "new",
            1: "free camera_free_list camera_free capture_stop",
            2: "camera_enumerate camera_new video_set_iso_speed video_set_mode "
            "video_set_framerate video_set_transmission capture_enqueue",
            3: "capture_setup capture_dequeue",
        }
        for arity, names in arities.items():
            prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * arity)
            for name in names.split():
                setattr(library, f"dc1394_{name}", prototype(self._handler(name)))
        monkeypatch.setattr("bayestrack.devices.camera._iidc._load", lambda: library)

    def _handler(self, name):
        def handle(*arguments):
            if name == "capture_dequeue":
                ctypes.c_uint64.from_address(arguments[2]).value = self._next_frame()
            elif name == "capture_enqueue":
                self.lent -= 1
            elif name == "camera_enumerate":
                ctypes.c_uint64.from_address(arguments[1]).value = ctypes.addressof(self.list)
            else:
                self.calls.append((name, *(value % 2**32 for value in arguments[1:])))
            handles = {"new": 2**40, "camera_new": 2**41 * (arguments[-1:] == (self.GUID,))}
            return self.errors.get(name, handles.get(name, 0))

        return handle

    def _next_frame(self):
        behind = math.floor((time.time() - self.due) * 30)
        if behind < 0:
            return 0
        self.image = np.frombuffer(self.pixels, np.uint8)
        self.frame = ctypes.create_string_buffer(128)
        struct.pack_into("<Q2I", self.frame, 0, self.image.ctypes.data, *self.size)
        struct.pack_into("<I4xI", self.frame, 24, self.coding, 800)
        struct.pack_into("<QI", self.frame, 72, int(self.due * 1e6), behind)
        self.due += 1 / 30
        self.lent += 1
        return ctypes.addressof(self.frame)
