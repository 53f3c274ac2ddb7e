"""Frames to an H.264 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import ArrayLike

from bayestrack._frames import as_rgb
from bayestrack._types import FilePath
from bayestrack.io._output import whole_file

__all__ = ["write_video"]

_TICK = Fraction(1, 90_000)
_BT_601 = 6
_SUFFIXES = (".mp4", ".mov", ".mkv")


class _Encoder:
    def __init__(self, container: OutputContainer, rate: float) -> None:
        self._container, self._rate = container, rate
        self._stream = container.add_stream(
            "libx264",
            rate=Fraction(float(rate)).limit_denominator(1001),
            options={"preset": "ultrafast", "crf": "23"},
        )
        self._stream.codec_context.time_base = _TICK
        # The converter's own matrix, BT.601. Unless told, players take HD video to be BT.709.
        self._stream.codec_context.colorspace = _BT_601
        self._converter = VideoReformatter()
        self._shape: tuple[int, ...] | None = None
        self._count, self._tick, self._start = 0, -1, 0.0

    def __call__(self, image: ArrayLike, time: float | None = None) -> None:
        rgb = as_rgb(image, self._shape)
        time = self._count / self._rate if time is None else time
        if not np.isfinite(time):
            raise ValueError(f"a frame's time must be a number of seconds, not {time}")
        height, width = rgb.shape[:2]
        if self._shape is None:
            self._shape, self._start = rgb.shape, time
            codec = self._stream.codec_context
            codec.height, codec.width = height + height % 2, width + width % 2
        if height % 2 or width % 2:  # players need 4:2:0, and that needs even sides
            rgb = np.pad(rgb, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        frame = self._converter.reformat(av.VideoFrame.from_ndarray(rgb), format="yuv420p")
        self._tick = max(round((time - self._start) / _TICK), self._tick + 1)
        frame.pts, frame.time_base = self._tick, _TICK
        self._container.mux(self._stream.encode(frame))
        self._count += 1

    def flush(self) -> None:
        if self._count == 0:
            raise ValueError("a video needs at least one frame, and none was written")
        self._container.mux(self._stream.encode())


@contextmanager
def write_video(path: FilePath, rate: float, *, overwrite: bool = False) -> Iterator[_Encoder]:
    """Yield `write(image, time=None)`. The file appears when the block ends without error.

    Frames without a `time` in seconds follow each other at `rate` a second. The codec is H.264,
    so an odd width or height grows by one pixel.
    """
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise ValueError(
            f"cannot write a video to {path}: end its name with {', '.join(_SUFFIXES)}"
        )
    if not 0 < rate < np.inf:
        raise ValueError(f"the frame rate must be a positive number, not {rate}")
    with whole_file(path, overwrite=overwrite) as draft, av.open(str(draft), "w") as container:
        encoder = _Encoder(container, rate)
        yield encoder
        encoder.flush()
