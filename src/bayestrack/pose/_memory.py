"""A recent clear sight of the object, against which a find somewhere else is checked."""

import math
from functools import cached_property
from typing import NamedTuple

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
_AROUND = np.array([[x, y, 0.0] for x in (0, -2, 2) for y in (0, -2, 2)])  # radii


class _Bystander(NamedTuple):
    pose: Floats  # the latest, in the earlier camera's axes
    look: Look
    origin: Floats  # its box in the earlier frame
    in_sight: bool = True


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
        for i, one in enumerate(self._bystanders):
            found = self._followed(frame, self._since @ one.pose, one.look)
            if found:
                one = one._replace(pose=inverted(self._since) @ found[0].pose, look=found[1])
            self._bystanders[i] = one._replace(in_sight=found is not None)
        return [self._fitter.box(self._since @ one.pose) for one in self._bystanders]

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
    def _bystanders(self) -> list[_Bystander]:
        fitter, own = self._fitter, self._fit.pose
        found: list[_Bystander] = []
        for _ in range(_MOST_BYSTANDERS):
            taken = [fitter.box(own), *(one.origin for one in found)]
            pair = search_frame(fitter, self._frame, self.look, own, None, taken, self._rng)
            if pair is None or not self._is_alike(pair[0]):
                break
            found.append(_Bystander(pair[0].pose, pair[1], fitter.box(pair[0].pose)))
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
        """Whether the earlier frame shows much the same near here, and that is not accounted for.

        The find's own colors show a twin that those of the object's other side have missed.
        """
        fitter, pose = self._fitter, inverted(self._since) @ found.pose
        known = [one.origin for one in self._bystanders if one.in_sight]
        known.append(fitter.box(self._fit.pose))
        for far, places in enumerate((_AROUND[:1], _AROUND)):
            then = search_frame(
                fitter, self._frame, look.unmarked(), pose, pose[:3, 3] + places, known, self._rng
            )
            if then is None or then[0].evidence() < 0.8 * found.unmarked().evidence():
                continue
            origin, place = fitter.box(then[0].pose), pose[:2, 3]
            nearer = math.dist(place, then[0].pose[:2, 3]) < math.dist(place, self._fit.pose[:2, 3])
            # Farther off, it may be clutter, or the find may be the object that has come back.
            if far and not (nearer and then[0].quality() > 0.8 * found.quality()):
                continue
            if not any(overlap(origin, box) for box in known):
                self._bystanders.append(_Bystander(pose, look, origin))
                del self._bystanders[:-_MOST_BYSTANDERS]
                return True
        return False


def overlap(box: Floats, other: Floats) -> bool:
    gap = np.abs(box[:2] + box[2:] / 2 - other[:2] - other[2:] / 2)
    return bool((gap < 0.4 * (box[2:] + other[2:])).all())
