"""The cue that bars the places where something else is known to be."""

import numpy as np

from bayestrack._compile import kernel
from bayestrack._types import Bools, Floats
from bayestrack.tracking._boxes import NO_BOXES, separation
from bayestrack.tracking._cue import Cue, Frame, Prediction


class KeepOut(Cue):
    """A box within `reach` sizes of one of `others` loses `cost` in log-odds."""

    def __init__(self, reach: float, cost: float) -> None:
        self._reach, self._cost = reach, cost
        self.others = self._barred = NO_BOXES

    def propose(self, frame: Frame, prediction: Prediction) -> Floats:
        self._barred = self.others
        if len(self.others) and not prediction.searching:  # a target in sight may cross them
            self._barred = self.others[separation(self.others, prediction.box) > 1]
        return NO_BOXES

    def bars(self, boxes: Floats) -> Bools:
        return near(boxes, self._barred, self._reach)

    def log_likelihood(self, frame: Frame, boxes: Floats) -> Floats:
        return np.where(self.bars(boxes), -self._cost, 0.0)


@kernel
def near(boxes: Floats, others: Floats, reach: float) -> Bools:
    """Whether each box's centre is within `reach` widths and heights of one of the others."""
    result = np.zeros(len(boxes), dtype=np.bool_)
    for k in range(len(others)):
        x, y, width, height = others[k]
        for i in range(len(boxes)):
            across = abs(boxes[i, 0] - x + (boxes[i, 2] - width) / 2) / width
            down = abs(boxes[i, 1] - y + (boxes[i, 3] - height) / 2) / height
            result[i] |= max(across, down) < reach
    return result
