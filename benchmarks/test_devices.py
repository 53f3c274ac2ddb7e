"""Command and read latency, and the age of frames, against the emulators."""

import itertools
import socket
import subprocess
import sys
import time

import av
import cv2
import numpy as np
import pytest

from bayestrack import devices, io
from benchmarks.conftest import duration
from tests.devices.emulators.flir import FlirEmulator
from tests.devices.emulators.mavlink import MavlinkEmulator
from tests.devices.emulators.pelco_d import PelcoEmulator
from tests.devices.emulators.rtsp import RtspEmulator, number_of, numbered_picture
from tests.devices.emulators.visca import ViscaEmulator
from tests.devices.emulators.xsens import XsensEmulator

LINE = "emulated 9600 baud line"


def mean_time(call, count):
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def changing(send, first, second):
    """Alternates two commands, because an unchanged one is not sent again."""
    commands = itertools.cycle([first, second])
    return lambda: send(*next(commands))


@pytest.mark.parametrize("what", ["position", "velocity"])
def test_flir_beside_flirptu(what, race):
    from flirptu.ptu import PTU

    with FlirEmulator() as ours, FlirEmulator() as theirs, devices.open_ptu(ours.url) as ptu:
        peer = PTU(theirs.address)
        peer.controlMode, peer.echo = "vel", False
        ours.baud = theirs.baud = 9600
        if what == "position":
            race(f"FLIR `position`, {LINE}", ptu.position, peer.getPosition, "flirptu", at_least=2)
        else:
            race(
                f"FLIR `set_velocity`, {LINE}; both send the same bytes",
                changing(ptu.set_velocity, (-0.1, 0.05), (-0.2, 0.1)),
                changing(peer.setSpeed, (111, 111), (223, 223)),
                "flirptu",
            )
        del peer


def test_pelco_d_beside_pyptzcontroller(race):
    from ptz_control_lib import PtzControl

    with PelcoEmulator(baud=9600) as ours, PelcoEmulator(baud=9600) as theirs:
        peer = PtzControl(theirs.address)
        peer.connect()
        with devices.open_ptu(ours.url) as ptu:
            what = f"Pelco-D `position`, {LINE}"
            race(what, ptu.position, peer.get_position, "pyptzcontroller", at_least=2)
        peer.disconnect()


def test_visca_beside_pyvisca(race):
    from pyvisca.visca import PTZ

    with ViscaEmulator(baud=9600) as ours, ViscaEmulator(baud=9600) as theirs:
        peer = PTZ(theirs.address)
        with devices.open_ptu(ours.url) as ptu:
            what = f"VISCA `position`, {LINE}"
            race(what, ptu.position, lambda: (peer.get_pan(), peer.get_tilt()), "pyvisca")
        peer.close()


def test_visca_beside_visca_over_ip(race, monkeypatch):
    from visca_over_ip import Camera

    class Loopback(socket.socket):
        def bind(self, address):
            super().bind(("127.0.0.1", 0))

    with ViscaEmulator("udp") as ours, ViscaEmulator("udp") as theirs:
        with monkeypatch.context() as patch:
            patch.setattr(socket, "socket", Loopback)
            peer = Camera("127.0.0.1", theirs.port)
        with devices.open_ptu(ours.url) as ptu:
            race(
                "VISCA `position`, UDP on loopback, to a camera that answers at once",
                lambda: mean_time(ptu.position, 200),
                lambda: mean_time(peer.get_pantilt_position, 200),
                "visca-over-ip",
                per=200,
            )
        peer.close_connection()


UNITS = {
    f"FLIR, {LINE}": lambda: FlirEmulator(baud=9600),
    "FLIR, TCP on loopback": lambda: FlirEmulator("tcp"),
    f"VISCA, {LINE}": lambda: ViscaEmulator(baud=9600),
    "VISCA, UDP on loopback": lambda: ViscaEmulator("udp"),
    f"Pelco-D, {LINE}": lambda: PelcoEmulator(baud=9600),
    "MAVLink, UDP on loopback": MavlinkEmulator,
}


@pytest.mark.parametrize("name", UNITS)
def test_pan_tilt_latency(name, row):
    with UNITS[name]() as unit:
        start = time.perf_counter()
        with devices.open_ptu(unit.url) as ptu:
            opening = time.perf_counter() - start
            command = mean_time(changing(ptu.set_velocity, (0.1, 0.05), (-0.1, -0.05)), 20)
            time.sleep(0.1)
            reading = mean_time(ptu.position, 20)
            stops = []
            for _ in range(5):
                ptu.set_velocity(0.1, 0.0)
                time.sleep(0.05)
                start = time.monotonic()
                ptu.stop()
                time.sleep(0.05)
                stops.append(unit.pan.halted_at - start)
    row(
        ["Pan-tilt unit (means)", "Open", "`set_velocity`", "`position`", "`stop` to standstill"],
        [name, *map(duration, (opening, command, reading, np.mean(stops)))],
    )


@pytest.mark.parametrize("kind", [XsensEmulator, MavlinkEmulator])
def test_gyro_latency(kind, figure):
    with kind() as sensor:
        start = time.monotonic()
        sensor.rates = lambda: (time.monotonic() - start, 0.0, 0.0)  # each sample tells its time
        with devices.open_gyro(sensor.url, rate=200) as gyro:
            ages = [-gyro.read().rates[0] + time.monotonic() - start for _ in range(300)]
    name = "Xsens, pty" if kind is XsensEmulator else "MAVLink, UDP on loopback"
    figure(f"Gyro at 200 Hz, {name}: median time from sending to `read`", duration(np.median(ages)))


def median_age(server, read, pause, count):
    ages = []
    for _ in range(count):
        image = read()
        ages.append(time.monotonic() - server.sent[number_of(image)])
        time.sleep(pause)
    return np.median(ages[-10:])


@pytest.mark.parametrize(
    ("width", "height", "pause"), [(320, 240, 1 / 12), (320, 240, 0), (1920, 1080, 1 / 12)]
)
def test_frame_age(width, height, pause, figure, monkeypatch):
    monkeypatch.setenv("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_transport;tcp|fflags;nobuffer")
    count = 20 if pause else 45
    with RtspEmulator(lambda number: numbered_picture(number, width, height)) as server:
        with devices.open_camera(server.url) as camera:
            ours = median_age(server, lambda: camera.read().image, pause, count)
        with av.open(server.url, options={"rtsp_transport": "tcp", "fflags": "nobuffer"}) as source:
            frames = (frame.to_ndarray(format="rgb24") for frame in source.decode(video=0))
            pyav = median_age(server, frames.__next__, pause, count)
        capture = cv2.VideoCapture(server.url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        opencv = median_age(server, lambda: capture.read()[1], pause, count)
        capture.release()
    reader = "12 Hz reader" if pause else "reader that keeps up"
    figure(
        f"Age of a frame from before encoding, RTSP H.264 {width}x{height} at 30 Hz through "
        f"mediamtx, {reader}, median of reads {count - 9}-{count}",
        f"{duration(ours)}; PyAV {duration(pyav)}, OpenCV {duration(opencv)}",
        "at most half of either" if pause else "",
        2 * ours <= min(pyav, opencv) if pause else None,
    )


def test_played_file(tmp_path, figure):
    with io.write_video(tmp_path / "clip.mp4", 30) as write:
        for number in range(40):
            write(numbered_picture(number, 1280, 720))
    with devices.open_camera(tmp_path / "clip.mp4") as camera:
        late = [-camera.read().time + time.monotonic() for _ in range(30)]
    figure("Played 1280x720 file: median time from due to `read`", duration(np.median(late)))


def test_command_line(race):
    with FlirEmulator(baud=9600) as unit:
        command = [sys.executable, "-m", "bayestrack", "devices", "check", unit.url]
        race(
            f"`bayestrack devices check` in a new process, FLIR, {LINE}",
            lambda: subprocess.run(command, check=True, capture_output=True),
            rounds=2,
        )
