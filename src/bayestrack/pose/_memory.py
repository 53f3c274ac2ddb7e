"""A recent clear sight of the object, against which a find somewhere else is checked."""

from functools import cached_property

import numpy as np

from bayestrack._types import Floats
from bayestrack.color_histogram import bhattacharyya_distance
from bayestrack.pose._color_map import against_frame, bin_map
from bayestrack.pose._fit import COARSE, FINE, Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._portrait import Portrait
from bayestrack.pose._recover import search_frame
from bayestrack.pose._regions import FOREGROUND, without_shades
from bayestrack.pose._rigid import inverted

_MOST_BYSTANDERS = 4
_MARKS, _BLOTCHY = 20, 0.08  # what a textured object has at least
_ALIKE = 0.75  # of the object's own evidence


class Memory:
    def __init__(
        self,
        fitter: Fitter,
        frame: Pixels,
        look: Look,
        fit: Fit,
        rng: np.random.Generator,
        quality: float = 0.0,
    ) -> None:
        """`quality` is that of the last memory. It sinks slowly, or an occluder would lower it."""
        self._fitter, self.look, self._fit, self._rng = fitter, look, fit, rng
        self._frame: Pixels = (frame[0].copy(), *frame[1:])
        self.quality = max(fit.quality(), 0.95 * quality)
        self._since = np.eye(4)  # the camera now, from the camera then

    @property
    def distance(self) -> float:
        """Of the place where the object was, from the camera now."""
        return max(float((self._since @ self._fit.pose)[2, 3]), 1.0)

    def move_camera(self, change: Floats) -> None:
        self._since = change @ self._since

    def bystanders(self, frame: Pixels) -> list[Floats]:
        """The boxes, in this frame, of look-alikes that were in sight together with the object."""
        for i, (pose, look) in enumerate(self._bystanders):
            if found := self._followed(frame, self._since @ pose, look):
                self._bystanders[i] = inverted(self._since) @ found[0].pose, found[1]
        return [self._fitter.box(self._since @ pose) for pose, _ in self._bystanders]

    def objects_to(self, frame: Pixels, look: Look, found: Fit) -> bool:
        """Whether something that has the object's outline is, even so, not the object."""
        if found.in_view < min(0.85, self._fit.in_view - 0.1):
            return True
        box = self._fitter.box(found.pose)
        return (
            self.looks_unlike(frame, found)
            or self._has_other_colors(frame, found)
            or any(overlap(box, other) for other in self.bystanders(frame))
            or self._was_there(look, found)
        )

    def looks_unlike(self, frame: Pixels, found: Fit, whole: bool = True) -> bool:
        """Whether the object's colors run on past the outline, or the surface is too blotchy.

        The second is asked only of a find that should be `whole`, with nothing before it.
        """
        if found.quality() > 0.92 * self.quality:  # then a new side or neighbour is showing
            return False
        now = Portrait.of(self._fitter, frame, found.pose)
        if whole and now.blotches > 1.45 * self._portrait.blotches + 0.005:
            return True
        return now.overflow(self._colors_in(frame)) > self._overflow + 0.1

    def _colors_in(self, frame: Pixels) -> Look:
        return against_frame(self.look, bin_map(frame, max(frame[1] // 80, 1)))

    def _has_other_colors(self, frame: Pixels, found: Fit) -> bool:
        """Whether it has neither the marks nor the colors of a textured object."""
        fitter = self._fitter
        if len(self.look.marks) < _MARKS or self._portrait.blotches < _BLOTCHY:
            return False
        if fitter.fit(frame, self.look, found.pose, LOOSE, FINE).support[3] > 0.45:
            return False
        counts = fitter.colors(frame, found.pose)[FOREGROUND, -1]
        known = fitter.colors(self._frame, self._fit.pose)[FOREGROUND, -1]
        same_side = np.vdot((self._since @ self._fit.pose)[:3, :3], found.pose[:3, :3]) > 2.9
        distance = bhattacharyya_distance(without_shades(counts), without_shades(known))
        return bool(distance > (0.3 if same_side else 0.45))

    @cached_property
    def _portrait(self) -> Portrait:
        return Portrait.of(self._fitter, self._frame, self._fit.pose)

    @cached_property
    def _overflow(self) -> float:
        return self._portrait.overflow(self._colors_in(self._frame))

    @cached_property
    def _bystanders(self) -> list[tuple[Floats, Look]]:
        """Their latest poses, in the earlier camera's axes. At first, those in that frame."""
        fitter, own = self._fitter, self._fit.pose
        found: list[tuple[Floats, Look]] = []
        for _ in range(_MOST_BYSTANDERS):
            taken = [fitter.box(pose) for pose in (own, *(pose for pose, _ in found))]
            pair = search_frame(fitter, self._frame, self.look, own, None, taken, self._rng)
            if pair is None or not self._is_alike(pair[0]):
                break
            found.append((pair[0].pose, pair[1]))
        return found

    def _followed(self, frame: Pixels, pose: Floats, look: Look) -> tuple[Fit, Look] | None:
        fitter = self._fitter
        fit = fitter.fit(frame, look.unmarked(), pose, LOOSE, COARSE + FINE)
        if self._is_alike(fit):
            return fit, look.blended(fitter.colors(frame, fit.pose), 0.0, 0.3)
        found = search_frame(fitter, frame, look, pose, pose[None, :3, 3], (), self._rng)
        return found if found and self._is_alike(found[0]) else None

    def _is_alike(self, fit: Fit) -> bool:
        return fit.unmarked().evidence() > _ALIKE * self._fit.unmarked().evidence()

    def _was_there(self, look: Look, found: Fit) -> bool:
        """Whether the earlier frame shows much the same near this place, clear of the object."""
        fitter, pose = self._fitter, inverted(self._since) @ found.pose
        own = fitter.box(self._fit.pose)
        then = search_frame(
            fitter, self._frame, look.unmarked(), pose, pose[None, :3, 3], [own], self._rng
        )
        if then is None or then[0].evidence() < 0.8 * found.unmarked().evidence():
            return False
        if overlap(fitter.box(then[0].pose), own):
            return False
        self._bystanders[:] = [*self._bystanders, (pose, look)][-_MOST_BYSTANDERS:]
        return True


def overlap(box: Floats, other: Floats) -> bool:
    gap = np.abs(box[:2] + box[2:] / 2 - other[:2] - other[2:] / 2)
    return bool((gap < 0.4 * (box[2:] + other[2:])).all())
