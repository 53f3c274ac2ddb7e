"""The cue that follows a target as it turns in the plane of the picture."""

import math

import numpy as np

from bayestrack._types import Floats
from bayestrack.tracking._cue import Cue, Frame
from bayestrack.tracking._ladder import Ladder

_RUNGS, _SPACING = 5, 0.2  # radians
_RATE = 0.03
_PULL = 0.02  # back to upright, or the errors of measuring would add up


class TurnCue(Cue):
    """Measures how far the target has turned, with a ladder of boxes as `SizeCue` does."""

    turns = True

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        self._ladder = Ladder(frame, box, np.array([0, 0, _SPACING]), _RUNGS)
        self._usual_peak, self._count = 0.0, 0

    def turn(self, frame: Frame, box: Floats) -> float:
        turn, peak = _SPACING * self._ladder.measure(frame, box), max(self._ladder.peak, 0)
        if peak < self._usual_peak:  # a target that changes its shape would spin the box
            turn *= (peak / self._usual_peak) ** 2
        return turn - _PULL * math.sin(frame.turn)

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        self._ladder.learn()
        self._count += 1
        self._usual_peak += max(_RATE, 1 / self._count) * (self._ladder.peak - self._usual_peak)
