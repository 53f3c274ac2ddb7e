"""A second hypothesis for the rotation, kept beside the track while it explains the frames better.

An outline hardly changes when a shape is reversed in depth, or turned while its handle is hidden.
A track can slip into such a pose and still fit well, so these are tried from time to time.
"""

import math

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._fit import FINE, Fit, Fitter, Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._rigid import moved
from bayestrack.pose._solve import inverse

_HANDICAP = 0.012  # on each frame's lead, so that equal fits never swap
_DECISIVE = 0.05
_WEAK = 0.15  # radii that the lines move for a radian, below which a turn is hard to see


class Rival:
    def __init__(self, fitter: Fitter, rng: np.random.Generator) -> None:
        self._fitter, self._rng = fitter, rng
        self._turn: Floats | None = None  # from the track's rotation, in the object's axes
        self._lead, self._wait, self._tries = 0.0, 0, 0

    def challenge(self, frame: Pixels, look: Look, track: Fit, confidence: float) -> Fit | None:
        """A fit that has beaten the track decisively, if there is one."""
        if self._turn is None:
            self._wait -= 1 if confidence > 0.9 else 4
            if self._wait > 0:
                return None
            fit = self._fitter.settle(frame, look.unmarked(), self._propose(track), LOOSE)
        else:
            pose = track.pose.copy()
            pose[:3, :3] = pose[:3, :3] @ self._turn
            fit = self._fitter.fit(frame, look.unmarked(), pose, LOOSE, FINE)
        self._turn = track.pose[:3, :3].T @ fit.pose[:3, :3]
        self._lead += fit.lead_over(track) - _HANDICAP
        same = np.linalg.norm(self._turn - np.eye(3)) < 0.05
        if 0 < self._lead < _DECISIVE and not same:
            return None
        won, self._turn, self._lead = self._lead > 0 and not same, None, 0.0
        return fit if won else None

    def _propose(self, track: Fit) -> Floats:
        axis, weak = _weakest_turn(self._fitter, track)
        self._wait, self._tries = 3 if weak else 8, self._tries + 1
        if self._tries % 3 == 0:
            return _reversed(self._fitter, track.pose)
        angle = (-1) ** (self._tries % 3) * math.exp(min(self._rng.normal(-1.2, 0.7), 1.0))
        return moved(track.pose, angle * axis)


def best_lookalike(fitter: Fitter, frame: Pixels, look: Look, fit: Fit) -> Fit:
    """Try them all at once, for a pose that has no history to lean on."""
    axis, weak = _weakest_turn(fitter, fit)
    angles = np.arange(1, 16 * weak) * np.pi / 8
    poses = [_reversed(fitter, fit.pose), *(moved(fit.pose, angle * axis) for angle in angles)]
    fits = (fitter.settle(frame, look.unmarked(), pose, LOOSE) for pose in poses)
    best = max(fits, key=lambda other: other.lead_over(fit))
    return best if best.lead_over(fit) > 2 * _HANDICAP else fit


def _weakest_turn(fitter: Fitter, fit: Fit) -> tuple[Floats, bool]:
    """A step of one radian about the axis that the frame fixes least, and whether barely."""
    fixed = np.eye(3) - fitter.spin(fit.pose)
    cov = inverse(fit.anchored + LOOSE)
    variances, axes = np.linalg.eigh(fixed @ cov[3:, 3:] @ fixed)
    weak = variances[-1] * np.trace(fit.anchored[:2, :2]) > _WEAK**-2
    return np.append(np.zeros(3), fixed @ axes[:, -1]), bool(weak)


def _reversed(fitter: Fitter, pose: Floats) -> Floats:
    """The pose reflected in depth, and again in the object's likeliest mirror plane."""
    mesh, ray, result = fitter.mesh, pose[:3, 3], pose.copy()
    seen = ray @ pose[:3, :3]
    mirror = mesh._principal_axes[np.abs(mesh._principal_axes @ seen).argmax()]
    for axis in mesh.spin_axes[:1]:  # every plane through it is a mirror
        mirror = seen - axis * (axis @ seen) + 1e-12
    result[:3, :3] = _reflection(ray) @ pose[:3, :3] @ _reflection(mirror)
    return result


def _reflection(normal: Floats) -> Floats:
    return np.asarray(np.eye(3) - 2 * np.outer(normal, normal) / (normal @ normal))
