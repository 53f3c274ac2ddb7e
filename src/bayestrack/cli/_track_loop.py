"""The pass over a video that `track` and `pose` share. An early end keeps the work so far."""

import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import typer

from bayestrack._frames import as_rgb
from bayestrack.cli._common import progress, tell
from bayestrack.io import Video, VideoFrame


@contextmanager
def each_frame(video: Video, label: str = "Tracking") -> Iterator[Iterator[VideoFrame]]:
    """Yield the frames, with a progress bar. Open the outputs inside this block.

    On Ctrl-C, SIGTERM or a break in the video, the frames just end, so the outputs close whole.
    Leaving the block then tells the user, and exits with a status other than 0.
    """
    done, status, reason = 0, 0, ""

    def interrupt(number: int, _: object) -> None:
        nonlocal status, reason
        if status:  # asked twice: something hangs
            raise KeyboardInterrupt
        status, reason = 128 + number, "interrupted"

    def frames() -> Iterator[VideoFrame]:
        nonlocal done, status, reason
        source, shape = iter(video), None
        coming = decoder.submit(next, source, None)
        while not (status and done):
            try:
                if (frame := coming.result()) is None:
                    return
                image = as_rgb(frame.image, shape)
            except ValueError as error:
                if not done:
                    raise
                status, reason = 1, f"error: {error}"
                return
            coming = decoder.submit(next, source, None)  # decodes while the caller tracks
            shape = image.shape
            yield VideoFrame(image, frame.time)
            done += 1

    with ExitStack() as stack:
        decoder = stack.enter_context(ThreadPoolExecutor(max_workers=1))
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield stack.enter_context(closing(progress(frames(), label, video.n_frames)))
    if status:
        tell(f"{reason}; the results of the first {done} frames are kept")
        raise typer.Exit(status)
