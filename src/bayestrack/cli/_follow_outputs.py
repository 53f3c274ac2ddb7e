"""The log, the recording and the plot of a run. However it ends, they hold the steps so far."""

import csv
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bayestrack import io, plot
from bayestrack.cli._common import tell
from bayestrack.follow import Step
from bayestrack.io._output import whole_file

_NOMINAL_RATE = 30  # each frame of the recording has its own time


def unused_log() -> Path:
    names = itertools.chain(["follow.csv"], (f"follow-{n}.csv" for n in itertools.count(2)))
    return next(Path(name) for name in names if not Path(name).exists())


class _Recorder:
    def __init__(self, log: Path, video: Path | None, overwrite: bool) -> None:
        self._log, self._overwrite = log, overwrite
        self.files, self.count, self.seen, self._visible = ExitStack(), 0, 0, True
        self._write_frame = video and self.files.enter_context(
            io.write_video(video, _NOMINAL_RATE, overwrite=overwrite)
        )

    def __call__(self, step: Step) -> None:
        row, visible = step.to_row(), step.estimate.visible
        if not self.count:
            # A line at a time, so that even a killed process leaves whole rows.
            file = self._log.open("w" if self._overwrite else "x", 1, "utf-8", newline="")
            self._table = csv.writer(self.files.enter_context(file), lineterminator="\n")
            self._table.writerow(row)
        if self._write_frame:
            self._write_frame(plot.draw_estimate(step.image, step.estimate), step.time)
        self._table.writerow("" if math.isnan(x) else round(x, 6) for x in row.values())
        if visible != self._visible:
            tell(f"{step.time:.1f} s: the target is {'found again' if visible else 'lost'}.")
        self.count, self.seen, self._visible = self.count + 1, self.seen + visible, visible


@contextmanager
def record_steps(
    log: Path, video: Path | None, picture: Path | None, overwrite: bool
) -> Iterator[Callable[[Step], None]]:
    """Yield the callback for each step. If none comes, no file is left or replaced."""
    if picture is not None and picture.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"cannot draw a plot in {picture}: end its name with .png, .pdf or .svg")
    recorder = _Recorder(log, video, overwrite)
    with recorder.files:
        try:
            yield recorder
        finally:
            if recorder.count:
                recorder.files.close()  # as after a success, so that the recording is kept
                tell(f"The target was seen in {recorder.seen} of {recorder.count} frames: {log}")
                if picture is not None:
                    _draw(log, picture, overwrite)


def _draw(log: Path, picture: Path, overwrite: bool) -> None:
    import matplotlib.pyplot as plt
    import pandas as pd

    figure = plot.follow_log(pd.read_csv(log))
    with whole_file(picture, overwrite=overwrite) as draft:
        figure.savefig(draft)
    plt.close(figure)
