"""V4L2 devices and RTSP streams, through FFmpeg."""

import contextlib
import re
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from bayestrack._types import Image
from bayestrack.devices._feed import Source
from bayestrack.devices._settings import MaybePositive, MaybeSize, Positive, Text, choose
from bayestrack.devices.camera._driver import Exposure
from bayestrack.devices.protocols import DeviceError

_RETRY_PAUSE = 0.25


class _Stream(Source[Exposure]):
    """Decodes every packet as it comes, and connects again when the stream breaks."""

    def __init__(self, name: str, timeout: float) -> None:
        self.name, self.timeout = name, timeout
        self._stack = contextlib.ExitStack()
        self._converter, self._converting = VideoReformatter(), threading.Lock()
        self._packets: Iterator[av.Packet[Any]] | None = None

    @abstractmethod
    def _connect(self) -> av.container.InputContainer: ...

    @abstractmethod
    def _expose(self, frame: av.VideoFrame) -> Exposure: ...

    def open(self) -> None:
        try:
            container = self._stack.enter_context(self._connect())
        except av.FFmpegError as error:  # its own text would show a URL's password
            raise DeviceError(f"cannot open {self.name}: {error.strerror}") from None
        if not container.streams.video:
            self.close()
            raise DeviceError(f"{self.name} carries no video")
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "SLICE"  # each frame thread would hold one frame back
        self._packets, self._codec = container.demux(stream), stream.codec_context.name
        self._arrivals = (time.monotonic(), time.monotonic())
        # Other decoders paint on gray until one comes. An H.264 stream may do without.
        self._has_key_frame = self._codec == "h264"

    def fetch(self) -> Exposure | None:
        if self._packets is None:
            time.sleep(_RETRY_PAUSE)
            self.open()
            return None
        try:
            packet = next(self._packets)
        except (av.FFmpegError, StopIteration):
            self.close()
            raise DeviceError("the stream broke off") from None
        self._arrivals = (self._arrivals[1], time.monotonic())
        try:
            frames = packet.decode()
        except av.FFmpegError:  # damaged, or from before the first key frame
            return None
        self._has_key_frame |= any(frame.key_frame for frame in frames)
        if not frames or not self._has_key_frame:
            return None
        return self._expose(frames[-1])

    def _to_rgb(self, frame: av.VideoFrame) -> Image:
        with self._converting:
            pixels = self._converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
        # An RGB frame is not converted, so its pixels are still the device's or the decoder's.
        return np.array(pixels, np.uint8, copy=True if frame.format.name == "rgb24" else None)

    def close(self) -> None:
        self._packets = None
        self._stack.close()


class Rtsp(_Stream):
    def __init__(self, address: str, *, transport: Text = "tcp", timeout: Positive = 15.0) -> None:
        has_scheme = re.match("rtsps?://", address, re.IGNORECASE)
        self._url = address if has_scheme else f"rtsp://{address.removeprefix('//')}"
        self._url = re.sub("^[a-zA-Z]+", lambda scheme: scheme[0].lower(), self._url)
        self._transport = choose("transport", transport, {"tcp": "tcp", "udp": "udp"})
        super().__init__(re.sub("//.*@", "//", self._url.partition("?")[0]), timeout)

    def _connect(self) -> av.container.InputContainer:
        # What FFmpeg reads while it studies a stream would come out late, so it studies little.
        options = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}
        options |= {"rtsp_transport": self._transport, "allowed_media_types": "video"}
        wait = min(self.timeout, 5.0)
        return av.open(self._url, options=options, timeout=(wait, wait))

    def _expose(self, frame: av.VideoFrame) -> Exposure:
        # FFmpeg sees that an H.264 or H.265 frame is whole only when the next one begins.
        arrived = self._arrivals[0 if self._codec in ("h264", "hevc") else 1]
        return Exposure(lambda: self._to_rgb(frame), arrived)


class V4l2(_Stream):
    def __init__(
        self,
        address: str,
        *,
        size: MaybeSize = None,
        rate: MaybePositive = None,
        format: Text = "",
        timeout: Positive = 5.0,
    ) -> None:
        number = re.fullmatch(r"/*(?:video)?(\d*)", address)
        path = f"/dev/video{number[1] or 0}" if number else re.sub("^/+", "/", address)
        super().__init__(path, timeout)
        options = {
            "video_size": size and f"{size[0]}x{size[1]}",
            "framerate": rate and f"{rate:g}",
            "input_format": format,
        }
        self._options = {name: str(value) for name, value in options.items() if value}

    def _connect(self) -> av.container.InputContainer:
        return av.open(self.name, format="v4l2", options={"fflags": "nobuffer", **self._options})

    def _expose(self, frame: av.VideoFrame) -> Exposure:
        image = self._to_rgb(frame)  # at once: the kernel's buffer is gone if the camera is
        arrived = self._arrivals[1]
        # Most kernel drivers stamp the exposure on the monotonic clock.
        stamp = arrived if frame.time is None else frame.time
        return Exposure(lambda: image, stamp if 0 <= arrived - stamp < 1 else arrived)
