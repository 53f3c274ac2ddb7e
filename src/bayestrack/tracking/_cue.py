"""What a tracker asks of a source of evidence."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from bayestrack._types import Floats, Image

Result = TypeVar("Result")


@dataclass(frozen=True)
class Frame:
    """One frame, as cues see it.

    Attributes
    ----------
    image : ndarray
        `(height, width, 3)` RGB `uint8`. The caller may reuse it, so copy what you keep.
    index : int
        0 for the frame in which the box was given.
    turn : float
        How far the target is thought to have turned since then, in radians, clockwise.
    """

    image: Image
    index: int
    turn: float = 0.0
    _results: dict[object, Any] = field(default_factory=dict, repr=False)

    def shared(self, function: Callable[[Image], Result]) -> Result:
        """`function(image)`, computed once however many cues and targets ask for it."""
        if function not in self._results:
            self._results[function] = function(self.image)
        result: Result = self._results[function]
        return result


@dataclass(frozen=True)
class Prediction:
    """What the tracker expects of a frame before it is weighed.

    Attributes
    ----------
    box : ndarray
        Where the target should be.
    searching : bool
        Whether it is lost or in doubt, so that it is worth looking in the whole frame.
    camera_shift : ndarray
        How far, `(x, y)`, the camera's motion has carried the target since the previous frame.
    proposals : ndarray
        The `(k, 4)` boxes that earlier cues have proposed.
    """

    box: Floats
    searching: bool
    camera_shift: Floats
    proposals: Floats


class Cue:
    """One source of evidence about one target. Write the methods that yours has a use for.

    For each frame the tracker calls `propose`, `log_likelihood`, `resize` and `evidence`, and then
    `turn` unless the target is lost or in doubt, and `learn` if it is also visible. Boxes are
    `(x, y, width, height)`.

    Attributes
    ----------
    turns : bool
        Whether the cue's boxes are turned by `frame.turn` about their centres, and not upright.
    familiarity : float
        The evidence that the cue comes to give to whatever it learns from, target or not. A target
        is reported visible only while its usual evidence is above the cues' sum of this, or is
        still near that of its first frames.
    """

    turns = False
    familiarity = 0.0

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        """Take the target's appearance from the first frame."""

    def propose(self, frame: Frame, prediction: Prediction) -> Floats:
        """`(k, 4)` boxes near which to draw importance samples."""
        return np.empty((0, 4))

    def log_likelihood(self, frame: Frame, boxes: Floats) -> Floats:
        """For `(n, 4)` boxes, the log of how much better each fits target than background."""
        return np.zeros(len(boxes))

    def resize(self, frame: Frame, box: Floats) -> Floats:
        """A better `(width, height)` for the estimated box."""
        return box[2:]

    def evidence(self, frame: Frame, box: Floats) -> float:
        """The log-odds that the estimate shows the target. The sum over cues is its confidence.

        By default it is the box's `log_likelihood`, counted from its best value while that is
        negative.
        """
        return float(self.log_likelihood(frame, box[np.newaxis])[0])

    def turn(self, frame: Frame, box: Floats) -> float:
        """For a cue that `turns`: how much further the target has turned than `frame.turn`."""
        return 0.0

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        """Follow a change in the target's appearance."""
