"""A recent clear sight of the object, against which a find somewhere else is checked."""

import numpy as np

from bayestrack._types import Floats
from bayestrack.color_histogram import bhattacharyya_distance
from bayestrack.pose._fit import FINE, Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._regions import FOREGROUND, without_shades
from bayestrack.pose._rigid import inverted

_EVERY = 16  # frames between copies
_MOST_BYSTANDERS = 4
_TEXTURED = 20  # marks


class Memory:
    def __init__(self, fitter: Fitter, frame: Pixels, look: Look, fit: Fit) -> None:
        self._fitter, self._age = fitter, _EVERY
        self.refresh(frame, look, fit)

    def refresh(self, frame: Pixels, look: Look, fit: Fit) -> None:
        self._age += 1
        if self._age >= _EVERY:
            self._frame: Pixels = (frame[0].copy(), *frame[1:])
            self._look, self._fit, self._age = look, fit, 0
            self._since = np.eye(4)  # the camera now, from the camera then
            self._bystanders: list[Floats] = []  # their poses in that frame

    def move_camera(self, change: Floats) -> None:
        self._since = change @ self._since

    def bystanders(self) -> list[Floats]:
        """The boxes of the look-alikes that have been unmasked."""
        return [self._fitter.box(self._since @ pose) for pose in self._bystanders]

    def objects_to(self, frame: Pixels, look: Look, found: Fit) -> bool:
        """Whether something that has the object's outline is, even so, not the object."""
        if len(self._look.marks) >= _TEXTURED:
            if self._fitter.fit(frame, self._look, found.pose, LOOSE, FINE).support[3] > 0.45:
                return self._is_bystander(look, found)
            counts = self._fitter.colors(frame, found.pose)[FOREGROUND, -1]
            known = self._fitter.colors(self._frame, self._fit.pose)[FOREGROUND, -1]
            same_side = np.vdot((self._since @ self._fit.pose)[:3, :3], found.pose[:3, :3]) > 2.9
            if bhattacharyya_distance(without_shades(counts), without_shades(known)) > (
                0.3 if same_side else 0.45
            ):
                return True
        return found.in_view < min(0.85, self._fit.in_view - 0.1) or self._is_bystander(look, found)

    def _is_bystander(self, look: Look, found: Fit) -> bool:
        """Whether the earlier frame shows much the same at this place, clear of the object."""
        pose = inverted(self._since) @ found.pose
        then = self._fitter.settle(self._frame, look.unmarked(), pose, LOOSE)
        box, own = self._fitter.box(then.pose), self._fitter.box(self._fit.pose)
        gap = np.abs(box[:2] + box[2:] / 2 - own[:2] - own[2:] / 2)
        if (
            then.evidence() < 0.8 * found.unmarked().evidence()
            or (gap < 0.4 * (box[2:] + own[2:])).all()
        ):
            return False
        self._bystanders = [*self._bystanders, pose][-_MOST_BYSTANDERS:]
        return True
