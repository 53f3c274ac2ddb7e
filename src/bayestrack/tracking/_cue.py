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
    """

    image: Image
    index: int
    _results: dict[object, Any] = field(default_factory=dict, repr=False)

    def shared(self, function: Callable[[Image], Result]) -> Result:
        """`function(image)`, computed once however many cues and targets ask for it."""
        if function not in self._results:
            self._results[function] = function(self.image)
        result: Result = self._results[function]
        return result


class Cue:
    """One source of evidence about one target. Only `log_likelihood` has to be written.

    For each frame the tracker calls `propose`, `log_likelihood` and `evidence`, and then `learn`
    if the target is visible. Boxes are `(x, y, width, height)`.
    """

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        """Take the target's appearance from the first frame."""

    def propose(self, frame: Frame, expected: Floats, lost: int) -> Floats:
        """`(k, 4)` boxes near which to draw importance samples.

        `expected` is the predicted box, and `lost` the number of frames since the target was seen.
        """
        return np.empty((0, 4))

    def log_likelihood(self, frame: Frame, boxes: Floats) -> Floats:
        """For `(n, 4)` boxes, the log of how much better each fits target than background."""
        raise NotImplementedError(f"{type(self).__name__} must define log_likelihood(frame, boxes)")

    def evidence(self, frame: Frame, box: Floats) -> float:
        """The log-odds that the estimate shows the target. The sum over cues is its confidence."""
        return float(self.log_likelihood(frame, box[np.newaxis])[0])

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        """Follow a change in the target's appearance."""
