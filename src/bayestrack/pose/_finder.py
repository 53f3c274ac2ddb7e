"""The search for a lost object, and the proof that a find must give before it is believed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._alternatives import with_alternatives
from bayestrack.pose._confidence import RESUMED, Confidence
from bayestrack.pose._fit import Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._memory import Memory, overlap
from bayestrack.pose._recover import adapted, search_frame
from bayestrack.pose._rigid import moved, step_between

CLUTTER = 0.26  # the quality that a fit may have where there is no object

# Shares of the quality that the object last had. Part of it, or a wrong turn, fits less well.
_STRICTEST, _LOOSEST, _EASING = 0.92, 0.7, 0.03
_PARTLY = 0.64  # enough where it was
_FASTEST_TURN, _FASTEST_ZOOM = 0.35, 0.04  # in a frame: radians, and a share of the distance


class Find(NamedTuple):
    fits: list[Fit]  # the best first
    look: Look
    in_place: bool


class Finder:
    """For one spell of being lost."""

    def __init__(
        self, fitter: Fitter, memory: Memory, velocity: Floats, rng: np.random.Generator
    ) -> None:
        self._fitter, self.memory, self._velocity, self._rng = fitter, memory, velocity, rng
        self.frames, self._eased = 0, 0.0
        self._candidate: Floats | None = None  # a pose that has fallen just short

    def doubts(self, fit: Fit) -> bool:
        """Whether a fit would be believed only once the bar has sunk."""
        return fit.quality() < _STRICTEST * self.memory.quality

    def search(
        self,
        frame: Pixels,
        look: Look,
        last: Floats,
        positions: Floats | None,
        taken: Sequence[Floats],
        confidence: Confidence,
        trusted: bool,
    ) -> Find | None:
        """`last` is the last pose; unless it is `trusted`, a find there is like any other."""
        fitter, taken = self._fitter, [*taken, *self.memory.bystanders(frame)]
        hunches = [self._hunch(last), *([] if self._candidate is None else [self._candidate])]
        found = search_frame(fitter, frame, look, last, positions, taken, self._rng, hunches)
        if found is None:
            return None
        # Marks favour the right pose, but may have turned out of sight.
        fit, look, jump = found[0].unmarked(), found[1], step_between(last, found[0].pose)
        turn = float(np.linalg.norm(jump[3:] - fitter.spin(last) @ jump[3:]))
        if confidence.of(fit, tracking=False) < RESUMED:
            return None
        near = np.linalg.norm(jump[:3]) < 1 and turn < 0.3
        if self.memory.quality < CLUTTER:  # it was never seen, so only the start pose is known
            return Find([fit], look, False) if near and fit.quality() > 2 * CLUTTER else None
        if trusted and near and fit.quality() > _PARTLY * self.memory.quality:
            unlike = self.memory.looks_unlike(frame, fit, whole=False)
            return None if unlike else Find([fit], look, True)
        # The part of an object that still shows can look like the whole, seen from another side.
        speed = max(turn / _FASTEST_TURN, abs(jump[2]) / last[2, 3] / _FASTEST_ZOOM)
        if speed > self.frames + 1 and overlap(fitter.box(fit.pose), fitter.box(last)):
            return None
        fit, look = adapted(fitter, frame, fit, look)
        if self.memory.objects_to(frame, look, fit):
            return None
        fits = with_alternatives(fitter, frame, look, [fit])
        # From far enough away, a part of the object, or a patch on it, passes for the whole.
        farther = math.log(fit.pose[2, 3] / self.memory.distance) - 0.15 if positions is None else 0
        convincing = self._convinces(fits[0], max(farther, 0.0), math.hypot(*jump[:2]))
        return Find(fits, look, False) if convincing else None

    def _convinces(self, fit: Fit, farther: float, aside: float) -> bool:
        """Before another background the object may never look as well, so the bar sinks.

        It does so for a pose that stays, unlike one that is made of the part beside a passing
        occluder; and less far from the last place, where clutter is likelier.
        """
        if self._candidate is not None and _stays(self._fitter, self._candidate, fit.pose):
            self._eased += _EASING
        self._candidate = fit.pose
        lowest = _LOOSEST + 0.14 * min(aside / 5, 1.0) + 0.3 * farther
        bar = max(_STRICTEST + 0.6 * farther - self._eased, lowest)
        return fit.quality() >= bar * self.memory.quality

    def _hunch(self, last: Floats) -> Floats:
        """The object may have gone on turning, and coming or going."""
        travel = self.frames * self._velocity * self._rng.uniform(0, 1.3)
        turn = self._rng.normal(travel[3:], min(0.02 * self.frames, 0.4))
        pose = moved(last, np.append(np.zeros(3), turn))
        pose[:3, 3] *= np.exp(np.clip(self._rng.normal(travel[2] / last[2, 3], 0.1), -0.4, 0.4))
        return pose


def _stays(fitter: Fitter, before: Floats, now: Floats) -> bool:
    step, turn = step_between(before, now), before[:3, :3].T @ now[:3, :3]
    alike = np.linalg.norm(step[3:]) < 0.3 or fitter.mesh._same_shape(turn)
    return bool(alike and abs(step[2]) < 0.05 * now[2, 3])
