"""A second hypothesis for the rotation, kept beside the track while it explains the frames better.

An outline hardly changes when a shape is reversed in depth, or turned while its handle is hidden.
A track can slip into such a pose and still fit well, so these are tried from time to time.
"""

import math

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._fit import FINE, Fit, Fitter, Look
from bayestrack.pose._lines import NU, NV, SCALE, SUPPORT, Pixels, U, V
from bayestrack.pose._motion import LOOSE
from bayestrack.pose._rigid import screwed
from bayestrack.pose._solve import inverse

_HANDICAP = 0.008  # on each frame's lead, so that equal fits never swap
_DECISIVE = 0.04
_NOISE = 0.05
_WORTH = np.array([0.5, 0.4, 0.2])  # of color, contour edges and inner edges
_WEAK, _BLIND = 0.15, 0.07  # grips below which a turn is hard, then all but impossible, to see


class Rival:
    def __init__(self, fitter: Fitter, rng: np.random.Generator) -> None:
        self._fitter, self._rng = fitter, rng
        self._turn: Floats | None = None  # from the track's rotation, in the object's axes
        self._lead, self._wait, self._tries = 0.0, 4, 1

    def challenge(self, frame: Pixels, look: Look, track: Fit, confidence: float) -> Fit | None:
        """A fit that has beaten the track decisively, if there is one."""
        if self._turn is None:
            self._wait -= 1 if confidence > 0.85 else 4
            if self._wait > 0:
                return None
            fit = self._fitter.settle(
                frame, look.unmarked(), self._propose(frame, look, track), LOOSE
            )
        else:
            pose = track.pose.copy()
            pose[:3, :3] = pose[:3, :3] @ self._turn
            fit = self._fitter.fit(frame, look.unmarked(), pose, LOOSE, FINE)
        self._turn = track.pose[:3, :3].T @ fit.pose[:3, :3]
        angle = math.acos(min(max((np.trace(self._turn) - 1) / 2, -1.0), 1.0))
        handicap = _HANDICAP * min(max(2 * angle - 1, 1.0), 2.5)
        self._lead = self._lead + lead(fit, track) - handicap if angle > 0.035 else 0.0
        if 0 < self._lead < _DECISIVE:
            return None
        won, self._turn, self._lead = self._lead > 0, None, 0.0
        return fit if won else None

    def _propose(self, frame: Pixels, look: Look, track: Fit) -> Floats:
        turns, grip = _loose_turns(self._fitter, track)
        self._wait, self._tries = 4 if grip < _BLIND else 8 if grip < _WEAK else 24, self._tries + 1
        mesh = self._fitter.mesh
        if mesh._round_axis is not None and self._tries % (3 if grip < _BLIND else 6) == 1:
            angles = (np.arange(1, 13) + self._rng.uniform(-0.5, 0.5)) * 2 * np.pi / 13
            poses = (screwed(track.pose, angle * turns[-1]) for angle in angles)
            fits = (self._fitter.fit(frame, look, pose, LOOSE, FINE[:1]) for pose in poses)
            return max(fits, key=lambda fit: lead(fit, track)).pose
        if self._tries % (2 if len(mesh.spin_axes) else 3) == 0:
            return _reversed(self._fitter, track.pose)
        axis = self._rng.normal(size=3) @ turns
        axis *= (
            (-1) ** (self._tries % 3)
            * np.sign(axis[3:] @ turns[-1, 3:])
            / (np.linalg.norm(axis[3:]) + 1e-12)
        )
        return screwed(track.pose, axis * math.exp(min(self._rng.normal(-1.2, 0.7), 1.0)))


def lead(fit: Fit, other: Fit) -> float:
    """How much better one fit explains the frame than another, in lengths of the contour.

    Each samples its own points, so a small difference over the edges that they share is noise.
    """
    overall = float((fit.exact - other.exact)[:3] @ _WORTH)
    even = np.maximum(other.support[:3] * [0.5, 0.5, 0.6], 0.2)
    own = _own_edges(fit, other, even) - _own_edges(other, fit, even)
    beyond_noise = math.copysign(max(abs(overall) - _NOISE, 0.0), overall)
    return beyond_noise + own / max(other.viewpoint.lengths[0], 1.0)


def _own_edges(fit: Fit, other: Fit, even: Floats) -> float:
    """Over the edges that only `fit` predicts, the length times the support above `even`."""
    total = 0.0
    for length, cues in zip(fit.viewpoint.lengths, ((0, 1), (2,)), strict=True):
        lines, others = fit.cues[cues[0]], other.cues[cues[0]]
        du, dv = lines[:, U, None] - others[:, U], lines[:, V, None] - others[:, V]
        size = lines[:, SCALE].max(initial=0)
        on_line = np.abs(du * others[:, NU] + dv * others[:, NV]) < max(1.2, size / 50)
        shared = (on_line & (du * du + dv * dv < (0.15 * size) ** 2)).any(axis=1)
        own = ~shared & (lines[:, SCALE] > 0)
        for cue in cues:
            gain = (fit.cues[cue][own, SUPPORT] - even[cue]).sum() / max(len(lines), 1)
            total += _WORTH[cue] * length * gain
    return total


def best_lookalike(fitter: Fitter, frame: Pixels, look: Look, fit: Fit) -> Fit:
    """Try them all at once, for a pose that has no history to lean on."""
    turns, grip = _loose_turns(fitter, fit)
    angles = np.arange(1, 16 * (grip < _WEAK)) * np.pi / 8
    poses = [
        _reversed(fitter, fit.pose),
        *(screwed(fit.pose, angle * turns[-1]) for angle in angles),
    ]
    fits = (fitter.settle(frame, look.unmarked(), pose, LOOSE) for pose in poses)
    best = max(fits, key=lambda other: lead(other, fit))
    return best if lead(best, fit) > 2 * _HANDICAP else fit


def _loose_turns(fitter: Fitter, fit: Fit) -> tuple[Floats, float]:
    """Three steps that turn, and how far the last moves the lines, in radii.

    That one is the least fixed, and a radian long. The others shrink with their variances.
    """
    fixed = np.eye(3) - fitter.spin(fit.pose)
    cov = inverse(fit.anchored + LOOSE)
    variances, axes = np.linalg.eigh(fixed @ cov[3:, 3:] @ fixed)
    grip = (variances[-1] * np.trace(fit.anchored[:2, :2]) + 1e-12) ** -0.5
    turns = (cov[:, 3:] @ fixed @ axes).T / max(variances[-1], 1e-12)
    if fitter.mesh._round_axis is not None:
        exact = (fitter.mesh._round_axis.reshape(2, 3) @ fit.pose[:3, :3].T).ravel()
        turns[-1] = exact if abs(exact[3:] @ turns[-1, 3:]) > 0.7 else turns[-1]
    return turns, float(grip)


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
