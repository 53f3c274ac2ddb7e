"""The log, the recording and the plot of a run. However it ends, they hold the steps so far."""

import csv
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bayestrack import io, plot
from bayestrack.cli._common import check_plot, save_plot, tell
from bayestrack.follow import Step

_NOMINAL_RATE = 30  # each frame of the recording has its own time


class _Table:
    """Writes a line at a time, so that even a killed process leaves whole rows."""

    def __init__(self, path: Path, overwrite: bool, files: ExitStack) -> None:
        self._path, self._mode, self._files = path, "w" if overwrite else "x", files
        self.count, self.seen, self._visible = 0, 0, True

    def add(self, step: Step) -> None:
        row, visible = step.to_row(), step.estimate.visible
        if not self.count:
            file = self._files.enter_context(self._path.open(self._mode, 1, "utf-8", newline=""))
            self._writer = csv.writer(file, lineterminator="\n")
            self._writer.writerow(row)
        self._writer.writerow("" if math.isnan(x) else round(x, 6) for x in row.values())
        self.count, self.seen = self.count + 1, self.seen + visible
        if visible != self._visible:
            self._visible = visible
            tell(f"{step.time:.1f} s: the target is {'found again' if visible else 'lost'}.")


@contextmanager
def record_steps(
    log: Path, video: Path | None, picture: Path | None, overwrite: bool
) -> Iterator[Callable[[Step], None]]:
    """Yield the callback for each step. If none comes, no file is left or replaced."""
    check_plot(picture)
    with ExitStack() as files:
        table, filmed = _Table(log, overwrite, files), False
        if video is not None:
            film = files.enter_context(io.write_video(video, _NOMINAL_RATE, overwrite=overwrite))

        def record(step: Step) -> None:
            nonlocal filmed
            table.add(step)
            if video is not None:
                film(plot.draw_estimate(step.image, step.estimate), step.time)
                filmed = True

        try:
            yield record
        finally:
            if filmed:
                files.close()  # as after a success, so that the recording is kept
            if table.count:
                tell(f"The target was seen in {table.seen} of {table.count} frames: {log}")
                if picture is not None:
                    import pandas as pd

                    save_plot(plot.follow_log(pd.read_csv(log)), picture, overwrite)
