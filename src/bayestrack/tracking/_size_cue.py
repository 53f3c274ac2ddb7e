"""The cue that sets the box's size."""

import math
from typing import Literal

import numpy as np

from bayestrack._types import Floats
from bayestrack.tracking._cue import Cue, Frame
from bayestrack.tracking._ladder import Ladder

# The height's sign in a step, the number of rungs, their spacing, the gain on the measured
# change, and the pull back to the first box.
_AXES = {"scale": (1, 9, 0.045, 1.2, 0.0), "aspect": (-1, 5, 0.06, 0.6, 0.02)}


class SizeCue(Cue):
    """Measures a change of `"scale"` or of `"aspect"` ratio, once the position is known.

    It takes features from a ladder of boxes around the estimate, and learns a filter whose
    response along the ladder peaks at the right box.
    """

    turns = True

    def __init__(self, axis: Literal["scale", "aspect"] = "scale") -> None:
        if axis not in _AXES:
            raise ValueError(f"axis must be 'scale' or 'aspect', not {axis!r}")
        self._sign, self._count, self._spacing, self._gain, self._pull = _AXES[axis]

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        step = self._spacing * np.array([1, self._sign, 0])
        self._ladder, self._first = Ladder(frame, box, step, self._count), self._along(box)

    def resize(self, frame: Frame, box: Floats) -> Floats:
        change = self._gain * self._spacing * self._ladder.measure(frame, box)
        factor = math.exp(change - self._pull * (self._along(box) - self._first))
        return np.array([box[2] * factor, box[3] * factor**self._sign])

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        self._ladder.learn()

    def _along(self, box: Floats) -> float:
        return (math.log(box[2]) + self._sign * math.log(box[3])) / 2
