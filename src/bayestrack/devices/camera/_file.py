"""A video file or a folder of pictures, played in real time as if it were a camera."""

import threading
import time
from collections.abc import Generator
from pathlib import Path

from bayestrack import io
from bayestrack._types import Image
from bayestrack.devices._feed import Source
from bayestrack.devices._settings import Positive, Switch
from bayestrack.devices.camera._driver import Exposure


class PlayedFile(Source[Exposure]):
    """The film waits at its first frame until that is read, so a box drawn on that frame fits."""

    timeout = 10.0

    def __init__(self, path: str, *, speed: Positive = 1.0, loop: Switch = False) -> None:
        self.name, self._speed, self._loop = path, speed, loop
        self._playing = threading.Event()
        self._start = 0.0
        self._film = self._frames()
        self._next: tuple[Image, float] | None = None
        self._has_begun = False

    def open(self) -> None:
        self._next = next(self._film, None)  # here, so that a bad file raises its own error

    def on_read(self, item: Exposure) -> Exposure:
        if self._playing.is_set():
            return item
        self._start = time.monotonic()
        self._playing.set()
        return Exposure(item.develop, self._start)

    def fetch(self) -> Exposure | None:
        self._next = self._next or next(self._film, None)
        if self._next is None:
            raise EOFError(f"{self.name} has ended")
        image, offset = self._next
        if self._has_begun:
            if not self._playing.wait(0.05):
                return None
            wait = self._start + offset - time.monotonic()
            time.sleep(min(max(wait, 0.0), 0.05))
            if wait > 0.05:
                return None
        self._next, self._has_begun = None, True
        return Exposure(lambda: image, self._start + offset)

    def close(self) -> None:
        self._film.close()

    def _frames(self) -> Generator[tuple[Image, float]]:
        lap = 0.0
        while True:
            video = io.read_video(Path(self.name).expanduser())
            first = last = None
            for frame in video:
                first, last = frame.time if first is None else first, frame.time
                yield frame.image, (lap + frame.time - first) / self._speed
            if not self._loop or first is None or last is None:
                return
            lap += last - first + 1 / video.rate
