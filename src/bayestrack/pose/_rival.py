"""A second hypothesis for the rotation, kept beside the track while it explains the frames better.

An outline hardly changes when a shape is reversed in depth, or turned while its handle is hidden.
A track can slip into such a pose and still fit well, so these are tried from time to time.
"""

import math

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._alternatives import WEAK, loose_turns, mirrors, reversed_in_depth
from bayestrack.pose._confidence import SURE
from bayestrack.pose._fit import FINE, Fit, Fitter, Look
from bayestrack.pose._lead import lead
from bayestrack.pose._lines import Pixels
from bayestrack.pose._mesh import Mesh
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._portrait import examined
from bayestrack.pose._rigid import screwed, turned_by

_HANDICAP = 0.008  # on each frame's lead, so that equal fits never swap
_DECISIVE = 0.04
_HOPELESS = -0.1  # a lead of the lines that no shading makes up for
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Rival:
    def __init__(self, fitter: Fitter, rng: np.random.Generator) -> None:
        self._fitter, self._rng = fitter, rng
        self._turn: Floats | None = None  # from the track's rotation, in the object's axes
        self._lead, self._wait, self._tries = 0.0, 4, 1

    def challenge(self, frame: Pixels, look: Look, track: Fit, confidence: float) -> Fit | None:
        """A fit that has beaten the track decisively, if there is one."""
        fitter = self._fitter
        if self._turn is None:
            self._wait -= 1 if confidence > 0.93 else 2 if confidence > SURE else 4
            if self._wait > 0:
                return None
            fit = fitter.settle(frame, look.unmarked(), self._propose(track), LOOSE)
        else:
            fit = fitter.fit(frame, look.unmarked(), turned_by(track.pose, self._turn), LOOSE, FINE)
        self._turn = track.pose[:3, :3].T @ fit.pose[:3, :3]
        angle = math.acos(min(max((np.trace(self._turn) - 1) / 2, -1.0), 1.0))
        if angle < 0.035 or lead(fit, track) < _HOPELESS or _hide_alike(fitter.mesh, fit, track):
            self._lead = 0.0
        else:
            fit = examined(fitter, frame, fit)
            self._lead += lead(fit, examined(fitter, frame, track))
            self._lead -= _HANDICAP * min(max(2 * angle - 1, 1.0), 2.5)
        if 0 < self._lead < _DECISIVE:
            return None
        won, self._turn, self._lead = self._lead > 0, None, 0.0
        return fit if won else None

    def _propose(self, track: Fit) -> Floats:
        mesh, (turns, grip) = self._fitter.mesh, loose_turns(self._fitter, track)
        self._wait, self._tries = 8 if grip < WEAK else 24, self._tries + 1
        if self._tries % (2 if len(mesh.spin_axes) else 3) == 0:
            near, far, *_ = mirrors(mesh, track.pose)
            return reversed_in_depth(track.pose, far if self._tries % 4 == 0 else near)
        if mesh._handle and grip < WEAK:
            return mesh._handle.turned(track.pose, self._tries * _GOLDEN_ANGLE)
        axis = self._rng.normal(size=3) @ turns
        side = (-1) ** (self._tries % 3) * np.sign(axis[3:] @ turns[-1, 3:])
        angle = math.exp(min(self._rng.normal(-1.2, 0.7), 1.0))
        return screwed(track.pose, axis * side * angle / (np.linalg.norm(axis[3:]) + 1e-12))


def _hide_alike(mesh: Mesh, fit: Fit, other: Fit) -> bool:
    """Whether two fits differ only in where a handle hides."""
    if not mesh._handle or not mesh._same_shape(other.pose[:3, :3].T @ fit.pose[:3, :3]):
        return False
    return mesh._handle.is_hidden(fit.pose) and mesh._handle.is_hidden(other.pose)
