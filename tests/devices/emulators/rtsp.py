"""An IP camera: mediamtx on loopback, fed with H.264 by PyAV."""

import contextlib
import json
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from tests.devices.emulators.base import wait_until


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def numbered_picture(number, width=320, height=240):
    """Orange, under sixteen stripes that spell the number in binary."""
    image = np.full((height, width, 3), (220, 120, 30), np.uint8)
    bits = (number >> np.arange(16)) & 1
    image[: height // 4] = np.repeat(255 * bits, width // 16)[:, None]
    return image


def number_of(image):
    stripe = image.shape[1] // 16
    return int((image[image.shape[0] // 8, stripe // 2 :: stripe, 1] > 127) @ (1 << np.arange(16)))


class RtspEmulator:
    """A context manager with a `url`. It skips the test if mediamtx is not on PATH.

    picture     gives frame number n as an RGB array
    sent        when each frame went to the encoder
    silent      set it, and no more frames are sent
    """

    def __init__(self, picture=numbered_picture, rate=30, codec="libx264"):
        self.picture, self.rate, self.codec = picture, rate, codec
        self.sent, self.silent = [], False
        self.port = free_port()
        self.url = f"rtsp://127.0.0.1:{self.port}/camera"

    def __enter__(self):
        if shutil.which("mediamtx") is None:
            pytest.skip("needs mediamtx on PATH")
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
                "rtspAddress": f"127.0.0.1:{self.port}",
                "rtspTransports": ["tcp"],
                "readTimeout": "60s",
                "paths": {"camera": {}},
            }
            (folder / "server.yml").write_text(json.dumps(settings))
            server = stack.enter_context(
                subprocess.Popen(["mediamtx", "server.yml"], cwd=folder, stdout=subprocess.DEVNULL)
            )
            stack.callback(server.kill)
            assert wait_until(self._is_listening, 30), "mediamtx did not start"
            self._done, first = threading.Event(), len(self.sent)
            publisher = threading.Thread(target=self._publish, daemon=True)
            publisher.start()
            stack.callback(publisher.join)
            stack.callback(self._done.set)
            assert wait_until(lambda: len(self.sent) > first + 2, 30), "nothing was published"
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _publish(self):
        with av.open(self.url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as output:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}
            if self.codec == "libx265":
                options["x265-params"] = "log-level=none"
            stream = output.add_stream(self.codec, self.rate, options)
            stream.height, stream.width = self.picture(0).shape[:2]
            stream.codec_context.thread_count = 1
            due = time.monotonic()
            while not self._done.wait(max(due - time.monotonic(), 0)):
                due = max(due + 1 / self.rate, time.monotonic())
                if not self.silent:
                    frame = av.VideoFrame.from_ndarray(self.picture(len(self.sent)))
                    frame = frame.reformat(format="yuv420p", threads=1)
                    frame.pts, frame.time_base = len(self.sent), Fraction(1, self.rate)
                    self.sent.append(time.monotonic())
                    output.mux(stream.encode(frame))
