"""Other rotations that may be the true one: left by a search, or by a face-on view."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._alternatives import mirrors, reversed_in_depth
from bayestrack.pose._fit import Fit, Fitter, Look
from bayestrack.pose._lead import lead
from bayestrack.pose._lines import Pixels
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._portrait import examined
from bayestrack.pose._rigid import step_between, turned_by

_MOST = 3
_REFUTED, _PROVEN = -0.06, 0.03  # leads over the track
_FORK = 0.22  # radians
_LONGEST_WAIT = 16  # frames


class _Doubt(NamedTuple):
    turn: Floats  # from the track's rotation, in the object's axes
    lead: float
    spread: Floats  # in the same axes

    @classmethod
    def between(cls, pose: Floats, other: Floats, lead: float) -> "_Doubt":
        vector = step_between(pose, other)[3:] @ pose[:3, :3]
        spread = np.outer(vector, vector) + 0.02 * (vector @ vector) * np.eye(3)
        weight = min(1.1 - lead / _REFUTED, 1.0) / 2
        return cls(pose[:3, :3].T @ other[:3, :3], lead, weight * spread)


class Doubts:
    """Each is fitted again now and then, until the frames decide. Till then it is in the spread."""

    def __init__(self, fitter: Fitter, chosen: Fit, others: Sequence[Fit]) -> None:
        """The fits have been examined, and the best of the `others` come first."""
        self._fitter, self._open = fitter, deque[_Doubt](maxlen=_MOST)
        self._checks = self._wait = self._frames = 0
        self._fork = math.inf  # the angle from its reverse at which the track is next doubted
        self._watch_fork(chosen.pose)
        for other in others:
            if len(self._open) < _MOST:
                self._keep(chosen, other, lead(other, chosen))

    def widen(self, cov: Floats, pose: Floats) -> None:
        """Add them to the covariance of a pose, in place."""
        for doubt in self._open:
            cov[3:, 3:] += pose[:3, :3] @ doubt.spread @ pose[:3, :3].T

    def challenge(self, frame: Pixels, look: Look, track: Fit) -> Fit | None:
        """A fit that has proved better than the track, if there is one."""
        self._wait, self._frames = self._wait - 1, self._frames + 1
        if self._frames % 2:
            self._watch_fork(track.pose)
        if not self._open or self._wait > 0:
            return None
        self._checks += 1
        self._wait = min(self._checks // 2, _LONGEST_WAIT)
        fitter, doubt = self._fitter, self._open.popleft()
        other = fitter.settle(frame, look.unmarked(), turned_by(track.pose, doubt.turn), LOOSE)
        other, track = examined(fitter, frame, other), examined(fitter, frame, track)
        ahead = (doubt.lead + lead(other, track)) / 2
        self._keep(track, other, ahead)
        return other if ahead > _PROVEN else None

    def _watch_fork(self, pose: Floats) -> None:
        """Face-on, a pose and its reverse in depth are one; the track may leave as either."""
        mirror = mirrors(self._fitter.mesh, pose)[0]
        cosine = abs(pose[:3, 3] @ pose[:3, :3] @ mirror) / math.hypot(*pose[:3, 3])
        apart = 2 * math.acos(min(cosine, 1.0))
        if apart < _FORK:
            self._fork = _FORK
        elif apart > self._fork:
            self._fork = 1.7 * apart if apart < 2 * _FORK else math.inf
            self._open.appendleft(_Doubt.between(pose, reversed_in_depth(pose, mirror), 0.0))
            self._checks = self._wait = 0

    def _keep(self, track: Fit, other: Fit, ahead: float) -> None:
        if ahead > _REFUTED:
            doubt, same_shape = (
                _Doubt.between(track.pose, other.pose, ahead),
                self._fitter.mesh._same_shape,
            )
            known = [np.eye(3), *(kept.turn for kept in self._open)]
            if not any(same_shape(turn.T @ doubt.turn) for turn in known):
                self._open.append(doubt)
