"""What the loop asks of a tracker."""

from collections.abc import Callable
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from bayestrack.tracking import Estimate


class BoxTracker(Protocol):
    def update(self, frame: ArrayLike, camera_motion: ArrayLike | None = None) -> Estimate: ...


MakeTracker = Callable[..., BoxTracker]


@cache
def warm_up(make: MakeTracker) -> None:
    """Take a tracker through a loss and a return, so that nothing compiles while motors run.

    `make` is what a `Follower` takes as `tracker`. It is called once, on made-up 160x120 frames.
    """
    empty = np.random.default_rng(0).integers(90, 130, (120, 160, 3), dtype=np.uint8)
    shown = empty.copy()
    shown[40:70, 60:85] = 200, 30, 30
    tracker = make(shown, (60, 40, 25, 30), rng=0)
    for frame in [shown] * 3 + [empty] * 8 + [np.roll(shown, 50, axis=1)] * 4:
        tracker.update(frame, np.eye(3))
