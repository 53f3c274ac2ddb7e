"""Look-alikes that were in sight at the same time as the object, and so cannot be it."""

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._fit import Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._motion import LOOSE

_MOST = 4
_EVERY = 16  # frames between copies


class Bystanders:
    """Keeps an earlier frame with the object's pose in it, to check later finds against."""

    def __init__(self, fitter: Fitter, frame: Pixels, pose: Floats) -> None:
        self._fitter, self._age = fitter, _EVERY
        self.remember(frame, pose)

    def remember(self, frame: Pixels, pose: Floats) -> None:
        self._age += 1
        if self._age >= _EVERY:
            self._frame: Pixels = (frame[0].copy(), *frame[1:])
            self._box, self._age = self._fitter.box(pose), 0
            self._since = np.eye(4)  # the camera now, from the camera then
            self._poses: list[Floats] = []  # in that frame

    def move_camera(self, change: Floats) -> None:
        self._since = change @ self._since

    def boxes(self) -> list[Floats]:
        return [self._fitter.box(self._since @ pose) for pose in self._poses]

    def is_one(self, found: Fit, look: Look) -> bool:
        """Whether the earlier frame shows much the same at this place, clear of the object."""
        pose = np.linalg.solve(self._since, found.pose)
        then = self._fitter.settle(self._frame, look.unmarked(), pose, LOOSE)
        box, own = self._fitter.box(then.pose), self._box
        gap = np.abs(box[:2] + box[2:] / 2 - own[:2] - own[2:] / 2)
        if then.evidence() < 0.8 * found.evidence() or (gap < (box[2:] + own[2:]) / 2).all():
            return False
        self._poses = [*self._poses, pose][-_MOST:]
        return True
