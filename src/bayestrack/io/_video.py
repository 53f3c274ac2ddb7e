"""Frames from video files and folders of images."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from bayestrack._types import FilePath, Image
from bayestrack.io._image_folder import list_images, read_image

__all__ = ["Video", "VideoFrame", "read_video"]

DEFAULT_RATE = 30.0
# Other containers only estimate their length, so an early end proves nothing there.
_FORMATS_WITH_LENGTH = {"mov", "matroska", "avi"}
# Before version 19, which needs Python 3.12, PyAV refuses a file whose title is not UTF-8.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


class VideoFrame(NamedTuple):
    """An upright `(height, width, 3)` RGB `uint8` image, and its time in seconds."""

    image: Image
    time: float


class Video:
    """The frames of a file or folder, decoded one at a time on each pass. See `read_video`.

    Attributes
    ----------
    rate : float
        Mean frames a second.
    n_frames : int or None
        The number of frames, if the source declares it.
    """

    def __init__(self, path: FilePath, rate: float | None = None) -> None:
        if rate is not None and not 0 < rate < np.inf:
            raise ValueError(f"the frame rate must be a positive number, not {rate}")
        self.path = Path(path)
        self._images = list_images(self.path) if self.path.is_dir() else []
        self._use_timestamps = rate is None
        self.rate = rate or DEFAULT_RATE
        self.n_frames: int | None = len(self._images)
        if not self._images:
            with self._open() as container:
                stream = container.streams.video[0]
                self.rate = float(rate or stream.average_rate or stream.guessed_rate or self.rate)
                self.n_frames = stream.frames or None

    def __iter__(self) -> Iterator[VideoFrame]:
        if not self._images:
            return self._decode()
        return (
            VideoFrame(read_image(path), index / self.rate)
            for index, path in enumerate(self._images)
        )

    def count_frames(self) -> int:
        """Count the frames that are really there, without decoding them."""
        if self._images:
            return len(self._images)
        with self._open() as container:
            return sum(bool(p.size) and not p.is_discard for p in container.demux(video=0))

    def _open(self) -> InputContainer:
        if not self.path.exists():
            raise FileNotFoundError(f"{self.path} does not exist: give a video or an image folder")
        try:
            # An absolute path, because FFmpeg would read "12:30.mp4" as a protocol.
            container: InputContainer = av.open(str(self.path.absolute()), **_ANY_METADATA)
        except av.FFmpegError as error:
            raise ValueError(
                f"cannot read {self.path} as a video ({error.strerror}): check that it plays"
            ) from None
        # FFmpeg would play a text file as terminal art.
        if not container.streams.video or container.format.name == "tty":
            container.close()
            raise ValueError(f"{self.path} holds no video: give a video or an image folder")
        return container

    def _decode(self) -> Iterator[VideoFrame]:
        count = 0
        converter = VideoReformatter()
        with self._open() as container:
            try:
                for frame in _decode_all(container):
                    if count == 0:
                        matrix = frame.side_data.get("DISPLAYMATRIX")
                        display = None if matrix is None else np.frombuffer(bytes(matrix), np.int32)
                    rgb = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                    stamp = frame.time if self._use_timestamps else None
                    time = count / self.rate if stamp is None else stamp
                    yield VideoFrame(_upright(np.asarray(rgb, np.uint8), display), time)
                    count += 1
            except (av.FFmpegError, EOFError) as error:
                reason = error.strerror if isinstance(error, av.FFmpegError) else error
                raise ValueError(
                    f"{self.path} breaks off after {count} frames ({reason}): export it again"
                ) from None
        if count == 0:
            raise ValueError(f"{self.path} has no frame that can be decoded: check that it plays")


def read_video(path: FilePath, rate: float | None = None) -> Video:
    """Open any file that PyAV opens, or a folder of images in natural order.

    Iterating raises `ValueError` where a file breaks off, after the frames before the break.

    Parameters
    ----------
    rate
        Frames a second. By default, times are the file's timestamps, and a folder runs at 30.
    """
    return Video(path, rate)


def _decode_all(container: InputContainer) -> Iterator[av.VideoFrame]:
    stream = container.streams.video[0]
    stream.codec_context.thread_type = "AUTO"
    reached, cut = 0.0, False
    # Every stream is read, because the declared length is that of the longest.
    for packet in container.demux():
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None and packet.time_base:
            reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            cut = packet.is_corrupt if packet.size else cut
            yield from stream.decode(packet)
    name = container.format.name.split(",")[0]
    declared = (container.duration or 0) / av.time_base
    if name == "avi" and stream.time_base:
        declared = float(stream.frames * stream.time_base)  # FFmpeg shortens a cut file's duration
    slack = 3 / float(stream.average_rate or DEFAULT_RATE)
    if name in _FORMATS_WITH_LENGTH and (cut or reached < declared - slack):
        raise EOFError(f"it should last {declared:.1f} s")


def _upright(image: Image, display: np.ndarray | None) -> Image:
    """Apply the quarter turns and mirrorings of FFmpeg's 3x3 display matrix."""
    if display is None:
        return image
    across, down = display[0], display[4]
    if abs(display[1]) > abs(display[0]):
        image, across, down = image.transpose(1, 0, 2), display[3], display[1]
    return np.ascontiguousarray(image[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])
