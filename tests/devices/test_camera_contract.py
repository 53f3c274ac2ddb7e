"""One contract for every camera driver, and what is particular to each."""

import contextlib
import ctypes.util
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bayestrack import devices, io
from bayestrack.devices.camera._genicam import _to_rgb
from tests.devices.emulators.base import wait_until
from tests.devices.emulators.rtsp import RtspEmulator, free_port, number_of, numbered_picture
from tests.devices.fakes import FakeDc1394, FakeV4l2

ORANGE = (220, 120, 30)


def film(path, count=30):
    with io.write_video(path, 30) as write:
        for number in range(count):
            write(numbered_picture(number))
    return path


def producer():
    """The simulated cameras that come with the GenICam reference implementation."""
    return Path(pytest.importorskip("genicam").__file__).with_name("viky.cti")


@pytest.fixture(params=["file", "rtsp", "v4l2", "iidc", "genicam"])
def url(request, monkeypatch, tmp_path):
    with contextlib.ExitStack() as stack:
        yield {
            "file": lambda: f"file:{film(tmp_path / 'clip.mp4')}?loop=true",
            "rtsp": lambda: stack.enter_context(RtspEmulator()).url,
            "v4l2": lambda: FakeV4l2(monkeypatch).url,
            "iidc": lambda: FakeDc1394(monkeypatch).url,
            "genicam": lambda: f"genicam:{producer()}",
        }[request.param]()


def test_frames_are_rgb_new_and_ours_to_keep(url):
    before = time.monotonic()
    with devices.open_camera(url) as camera:
        assert isinstance(camera, devices.Camera)
        frames = [camera.read(10) for _ in range(4)]
        image = frames[0].image
        assert image.dtype == np.uint8 and image.flags.c_contiguous and image.flags.writeable
        if url.startswith("genicam"):
            assert image.shape == (400, 400, 3)
        else:
            assert image.shape == (240, 320, 3)
            assert image[200, 100] == pytest.approx(np.array(ORANGE), abs=4)
        assert not any(np.shares_memory(image, frame.image) for frame in frames[1:])
        assert np.all(
            np.diff([before - 1, *(frame.time for frame in frames), time.monotonic()]) > 0
        )

        def nothing_queues():
            time.sleep(0.3)
            return time.monotonic() - camera.read(10).time < 0.15

        assert wait_until(nothing_queues, 20)
    with pytest.raises(devices.DeviceError, match="closed"):
        camera.read()


def test_a_slow_reader_of_rtsp_gets_the_newest_frame_and_outlasts_a_restart():
    server = RtspEmulator()
    with contextlib.ExitStack() as stack:
        with server:
            camera = stack.enter_context(devices.open_camera(f"{server.url}?channel=1&rotate=0"))

            def is_current():
                time.sleep(0.4)
                return len(server.sent) - number_of(camera.read(10).image) <= 4

            assert wait_until(is_current, 20)
            server.silent = True
            with pytest.raises(TimeoutError, match="nothing from rtsp://127"):
                wait_until(lambda: not camera.read(0.2))
        server.silent, sent = False, len(server.sent)
        with server:
            assert wait_until(lambda: number_of(camera.read(20).image) >= sent)


def test_rtsp_waits_for_a_key_frame():
    with RtspEmulator(codec="mpeg4") as server, devices.open_camera(server.url) as camera:
        assert camera.read().image[200, 100] == pytest.approx(np.array(ORANGE), abs=4)


def test_an_error_keeps_the_password_to_itself():
    with pytest.raises(devices.DeviceError, match="cannot open rtsp://127") as error:
        devices.open_camera(f"RTSP://admin:secret@127.0.0.1:{free_port()}/live?key=secret")
    assert "secret" not in str(error.value)


def test_a_file_waits_at_its_first_frame_then_plays_in_real_time(tmp_path):
    with devices.open_camera(film(tmp_path / "what? a:b.mp4", 15), speed=2) as camera:
        time.sleep(0.1)
        frames = []
        with pytest.raises(EOFError):
            while True:
                frames.append(camera.read(10))
                assert frames[-1].time <= time.monotonic()
        with pytest.raises(EOFError):
            camera.read()
    numbers = np.array([number_of(frame.image) for frame in frames])
    assert (numbers[0], numbers[-1]) == (0, 14)
    assert [f.time - frames[0].time for f in frames] == pytest.approx(numbers / 60, abs=1e-3)


def test_spellings_of_a_file_and_a_turned_camera(tmp_path):
    path = film(tmp_path / "my clip.mp4", 2)
    with devices.open_camera(path) as camera:
        upright = camera.read().image
    with devices.open_camera(f"{path.as_uri()}?rotate=90") as camera:
        assert np.array_equal(camera.read().image[0, -1], upright[0, 0])  # clockwise
    with pytest.raises(FileNotFoundError):
        devices.open_camera(tmp_path / "missing.mp4")


def test_a_file_that_breaks_off_says_so(tmp_path):
    from PIL import Image

    Image.fromarray(numbered_picture(0)).save(tmp_path / "0.png")
    (tmp_path / "1.png").write_bytes(b"not a picture")
    with devices.open_camera(tmp_path) as camera:
        camera.read()
        with pytest.raises(devices.DeviceError, match=r"1\.png"):
            camera.read()


@pytest.mark.parametrize("address", ["v4l2:2", "/dev/video2", "2", "v4l2:///dev/video2"])
def test_v4l2_settings(address, monkeypatch):
    fake = FakeV4l2(monkeypatch)
    devices.open_camera(f"{address}?size=320x240&fps=15&format=mjpeg").close()
    path, kind, options = fake.call
    assert (path, kind) == ("/dev/video2", "v4l2")
    assert options.items() >= {"video_size": "320x240", "framerate": "15"}.items()
    assert options["input_format"] == "mjpeg"


def test_real_v4l2_names_a_missing_device(tmp_path):
    with pytest.raises(devices.DeviceError, match="No such file"):
        devices.open_camera(f"v4l2:{tmp_path}/video0")


def test_iidc_calls_in_order_and_converts_at_full_range(monkeypatch):
    fake = FakeDc1394(monkeypatch)
    fake.size, fake.coding, fake.pixels = (4, 1), 353, bytes([90, 100, 110, 200, 120, 130])
    fake.due -= 0.5  # a backlog
    with devices.open_camera(f"iidc:0x{fake.GUID:X}?mode=640x480_YUV411&rate=30") as camera:
        frame = camera.read()
    assert frame.image.tolist() == [[[200, 62, 32], [210, 72, 42], [220, 82, 52], [230, 92, 62]]]
    assert wait_until(lambda: fake.calls[-1] == ("free",))
    assert fake.lent == 0
    assert fake.calls[3:] == [
        ("video_set_iso_speed", 2),
        ("video_set_mode", 66),
        ("video_set_framerate", 36),
        ("capture_setup", 4, 4),
        ("video_set_transmission", 1),
        ("video_set_transmission", 0),
        ("capture_stop",),
        ("camera_free",),
        ("free",),
    ]


@pytest.mark.parametrize(
    ("address", "errors", "message"),
    [
        ("", {"new": 0}, "no IEEE 1394 bus"),
        ("1", {}, "iidc:00b09d0100a01a9a"),
        ("", {"camera_new": 0}, "access"),
        ("", {"video_set_mode": -1}, "another mode"),
    ],
)
def test_iidc_errors_leave_nothing_open(address, errors, message, monkeypatch):
    fake = FakeDc1394(monkeypatch)
    fake.errors = errors
    with pytest.raises(devices.DeviceError, match=message):
        devices.open_camera(f"iidc:{address}")
    assert fake.calls[-1] == (("new",) if "new" in errors else ("free",))


def test_the_real_libdc1394_has_every_function(monkeypatch):
    if ctypes.util.find_library("dc1394") is None:
        pytest.skip("needs libdc1394")
    with pytest.raises(devices.DeviceError, match="bus"):
        devices.open_camera("iidc:ffffffffffffffff")
    monkeypatch.setattr(ctypes.util, "find_library", lambda _: None)
    with pytest.raises(ImportError, match="apt install"):
        devices.open_camera("iidc")


def test_genicam_settings(monkeypatch):
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(producer().parent))
    for serial, channel in (("0", 0), ("2", 2)):  # a red ball and a blue one
        with devices.open_camera(f"genicam:?serial={serial}") as camera:
            assert camera.read().image.mean(axis=(0, 1)).argmax() == channel
    with devices.open_camera("genicam:?index=1&format=mono8&rate=30") as camera:
        assert np.ptp(camera.read().image, axis=2).max() == 0


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("?serial=9", "0, 1, 2"),
        ("?index=3", "not found"),
        ("?format=Mono12", "RGBa8, Mono8"),
        ("?size=99999x7", "Width"),
        ("x", "no GenTL producer"),
    ],
)
def test_genicam_errors(query, message):
    with pytest.raises(devices.DeviceError, match=message):
        devices.open_camera(f"genicam:{producer()}{query}")


@pytest.mark.parametrize("order", ["RG", "BG", "GR", "GB"])
def test_bayer_mosaics_with_padded_rows(order):
    tile = {"RG": "RGGB", "BG": "BGGR", "GR": "GRBG", "GB": "GBRG"}[order]
    levels = SimpleNamespace(R=220, G=120, B=30)
    rows = np.tile(np.uint8([getattr(levels, name) for name in tile]).reshape(2, 2), (8, 10))
    image = _to_rgb(rows, 16, f"Bayer{order}8")
    assert image.shape == (16, 16, 3)
    assert tuple(image[8, 8]) == ORANGE
