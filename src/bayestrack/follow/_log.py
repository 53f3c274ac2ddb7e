"""What the loop did in each frame."""

import os
import threading
import weakref
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from bayestrack._types import Floats, Image
from bayestrack.tracking import Estimate

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("frame", "time", "x", "y", "width", "height", "confidence", "visible"),
    *("pan_error", "tilt_error", "pan", "tilt", "pan_rate", "tilt_rate"),
    *("pan_feedforward", "tilt_feedforward", "gyro"),
)


@dataclass(frozen=True)
class Step:
    """One frame of a run. The pairs are `(pan, tilt)`, in radians and rad/s.

    Attributes
    ----------
    frame : int
        Counts the tracked frames from 0.
    time : float
        Seconds since the first frame was taken.
    image : ndarray
        The picture.
    estimate : bayestrack.tracking.Estimate
        The tracker's box, confidence and visibility.
    error : tuple of float
        How far the target is to the right of the aim and above it; NaN while it is lost.
    position : tuple of float
        The unit's angles when the frame was taken.
    rate : tuple of float
        The latest command.
    feedforward : tuple of float
        The gyro's part of it.
    gyro : bool
        Whether there is a gyro, and it is not silent.
    """

    frame: int
    time: float
    image: Image = field(repr=False)
    estimate: Estimate
    error: tuple[float, float]
    position: tuple[float, float]
    rate: tuple[float, float]
    feedforward: tuple[float, float]
    gyro: bool

    def to_row(self) -> dict[str, float]:
        """The step's row of the log, by column."""
        estimate = self.estimate
        values = (
            *(self.frame, self.time, *estimate.box, estimate.confidence, int(estimate.visible)),
            *(*self.error, *self.position, *self.rate, *self.feedforward, int(self.gyro)),
        )
        return dict(zip(COLUMNS, values, strict=True))


@dataclass(frozen=True)
class Log:
    """The `Step.to_row` of each frame. `log["pan_error"]` is one column, as an array."""

    values: Floats = field(repr=False)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, column: str) -> Floats:
        if column not in COLUMNS:
            raise KeyError(f"the log has no column {column!r}: choose from {', '.join(COLUMNS)}")
        return np.asarray(self.values[:, COLUMNS.index(column)])

    def to_frame(self) -> "pd.DataFrame":
        """The table that `bayestrack follow` writes."""
        import pandas as pd

        table = pd.DataFrame(self.values, columns=list(COLUMNS))
        return table.astype({"frame": int, "visible": bool, "gyro": bool})


class Journal:
    """The rows of a run. All but a few wait in a temporary file, so that memory stays flat."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(2**14)  # noqa: SIM115
        self._lock = threading.RLock()  # any thread may read the log
        weakref.finalize(self, self._file.close)

    def add(self, step: Step) -> None:
        with self._lock:
            self._file.seek(0, os.SEEK_END)
            self._file.write(np.fromiter(step.to_row().values(), np.float64).tobytes())

    def read(self) -> Log:
        with self._lock:
            self._file.seek(0)
            return Log(np.frombuffer(bytearray(self._file.read())).reshape(-1, len(COLUMNS)))
