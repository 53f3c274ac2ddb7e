"""What a method believes after a frame."""

from typing import NamedTuple

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._confidence import LOST
from bayestrack.pose._motion import GUESS, LOOSE
from bayestrack.pose._solve import inverse

# Where a mesh fits badly, it or the calibration is off, and all lines err together.
_BIAS = np.diag([0.09, 0.09, 0.09, 0.03, 0.03, 0.03]) ** 2


class Belief(NamedTuple):
    """A pose and its covariance, in radii about the mesh's centre."""

    pose: Floats
    cov: Floats
    confidence: float
    visible: bool

    @classmethod
    def seen(cls, pose: Floats, information: Floats, quality: float, confidence: float) -> "Belief":
        # Most of the error is the same from frame to frame, so filtering does not shrink it.
        cov = inverse(information / 3 + LOOSE) + (1 - quality) ** 4 * _BIAS
        return cls(pose, cov, confidence, confidence >= LOST)

    def lost(self, confidence: float) -> "Belief":
        return Belief(self.pose, self.cov + GUESS, LOST * min(confidence, 0.9), False)
