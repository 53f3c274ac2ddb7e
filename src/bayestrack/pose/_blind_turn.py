"""The turn of a nearly round object, such as a mug, while its handle is hidden."""

import math
from collections import deque
from statistics import median

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._fit import Fit, Fitter, Look
from bayestrack.pose._grain import Grain
from bayestrack.pose._ground import Ground
from bayestrack.pose._handle import ANGLES, Handle
from bayestrack.pose._lines import Pixels
from bayestrack.pose._motion import LOOSE, Motion
from bayestrack.pose._rigid import eye_of
from bayestrack.pose._solve import inverse
from bayestrack.pose._viewpoint import look_at_origin

UNKNOWN = math.pi / math.sqrt(3)  # the deviation of a uniform angle

_BLIND = 0.06  # radii that the lines move for a radian; less is the roughness of the mesh
_IN_FRONT = 0.035  # enough of a handle that is known to be in view
_PLAIN = 0.1
_TEXTURED = 0.2
_SHOWING = 0.08  # the share of the handle that has to stick out
_SIGHTINGS = 12  # frames with the turn in view, before their rate is trusted
_MEMORY = 48  # frames
_HEARING, _RETRIAL = 8, 48  # frames: a ground that disagrees is read for so many in so many
_STILL, _SLOW = 0.001, 0.006  # radians a frame
_DRIFT = 0.03  # radians a frame, by which a turn that nothing shows may differ from its rate
# A large turn does not move the pose along a straight line.
_BEND = np.diag([0.03, 0.03, 0.03, 0.04, 0.04, 0.04]) ** 2


class _Record:
    """Fading sums of the turns that a witness reports, and of those that the handle showed."""

    def __init__(self) -> None:
        self._rate = self._told = self._shown = 0.0

    @property
    def pace(self) -> float:
        return abs(self._rate)

    @property
    def agrees(self) -> bool:
        return abs(self._told - self._shown) < 0.04 + 0.3 * abs(self._shown)

    def believes(self, told: float | None, shown: float | None) -> bool:
        believed = self.agrees and told is not None
        self._rate += 0.2 * ((told or 0.0) - self._rate)
        if told is not None and shown is not None:
            self._told, self._shown = 0.95 * self._told + told, 0.95 * self._shown + shown
        return believed


class BlindTurn:
    """Carries on the camera's bearing from the object, while the object does not show it.

    The bearing changes as the ground around the object or the grain of its surface says, unless
    they have disagreed with the handle; else as it did before. The motion filter would follow
    noise, and would carry on the camera's pans, which leave the bearing unchanged.
    """

    def __init__(self, fitter: Fitter, handle: Handle, pose: Floats, deviation: float) -> None:
        self._fitter, self._handle = fitter, handle
        self._axes, self._ground = look_at_origin(-handle.axis), Ground()
        self._grain, self._of_ground, self._of_grain = Grain(), _Record(), _Record()
        self._rate, self._disbelief = 0.0, 0
        self.restart(pose, deviation)

    def restart(self, pose: Floats, deviation: float) -> None:
        x, y, _ = self._eye(pose)
        self._bearings = deque([math.atan2(y, x)], maxlen=_MEMORY)
        self._sightings, self._wait, self._deviation = 0, 0, deviation

    def widen(self, cov: Floats, pose: Floats) -> None:
        """Add the unseen turn to the covariance of a pose, in place."""
        if self._deviation > 0.003:
            step = self._deviation * (self._handle.step @ pose[:3, :3].T).ravel()
            cov += np.outer(step, step) + self._deviation**2 * _BEND

    def look_for_handle(self, frame: Pixels, look: Look, pose: Floats) -> Floats | None:
        """The pose at another turn, if the colors beside the body say that the handle is there.

        If they say that it is where it should be, the turn is known from then on.
        """
        self._wait -= 1
        if self._wait > 0:
            return None
        self._wait = 2 if self._deviation > 0.05 else 8
        scores = self._handle.scan(frame, self._fitter.camera, look.votes[-1], pose)
        scores -= 0.02 * np.abs(ANGLES)
        best, now = int(scores.argmax()), len(ANGLES) // 2
        if scores[best] > scores[now] + _SHOWING:
            return self._handle.turned(pose, ANGLES[best])
        if scores[now] > _SHOWING + max(scores[np.abs(ANGLES) > 1].max(), 0):
            self._deviation = min(self._deviation, 0.1)
        return None

    def corrected(self, frame: Pixels, motion: Motion, fit: Fit) -> Motion:
        x, y, z = self._eye(motion.pose)
        last, axis = self._bearings[-1], motion.pose[:3, :3] @ self._handle.axis
        change = math.remainder(math.atan2(y, x) - last, math.tau)
        by_ground = self._ground_turn(frame, motion.pose, axis, z)
        by_grain = None
        if not (by_ground and self._of_ground.agrees and self._of_ground.pace > _SLOW):
            by_grain = self._grain_turn(frame, motion.pose, fit, math.atan2(y, x))
        grip, own = _grip(fit.information, axis), _grip(fit.anchored, axis)
        hidden = self._handle.is_hidden(motion.pose)
        if hidden:  # the lines of a sliver would hold to the body
            grip, own = math.sqrt(max(grip**2 - own**2, 0.0)), 0.0
        if grip < _TEXTURED and (self._sightings >= _SIGHTINGS or by_ground or by_grain):
            grip = own  # faint marks are worse than a rate
        shown = grip >= (_BLIND if hidden or not self._handle.swept.size else _IN_FRONT)
        self._sightings += shown
        told = self._witnessed(by_ground, by_grain, change if shown else None)
        wanted = self._extrapolated() - last if told is None else told
        # A ground or a highlight that stands still says nothing of an object that spins.
        moving = told is not None and max(self._of_ground.pace, self._of_grain.pace) > _SLOW
        blind = not shown or (moving and grip < _PLAIN)
        drift = 0.2 * abs(wanted) + _DRIFT * (not moving)
        # Until the handle has been seen, its lines may hold to something else.
        held = own > _PLAIN and (self._deviation < 0.3 or not self._handle.swept.size)
        self._deviation = self._deviation / 2 if held else min(self._deviation + drift, UNKNOWN)
        if blind and math.hypot(x, y) > abs(z) / 2:
            pose, step = self._handle.turned(motion.pose, change - wanted), (change - wanted) * axis
            velocity = motion.velocity + np.append(np.zeros(3), step / 4)
            motion, change = motion._replace(pose=pose, velocity=velocity), wanted
        self._bearings.append(last + change)
        self._rate += max(0.12, 1 / (len(self._bearings) - 1)) * (change - self._rate)
        return motion

    def _witnessed(
        self, by_ground: float | None, by_grain: float | None, shown: float | None
    ) -> float | None:
        """The ground's word is the more exact, unless it stands still while the grain moves."""
        ground = self._of_ground.believes(by_ground, shown)
        grain = self._of_grain.believes(by_grain, shown)
        moves = self._of_grain.pace > 2 * self._of_ground.pace
        return by_grain if grain and (moves or not ground) else by_ground if ground else None

    def _grain_turn(self, frame: Pixels, pose: Floats, fit: Fit, bearing: float) -> float | None:
        cos, sin = math.cos(bearing), math.sin(bearing)
        axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ self._axes
        upright, pivot = pose.copy(), self._handle.pivot
        upright[:3, :3], upright[:3, 3] = pose[:3, :3] @ axes.T, pose[:3, :3] @ pivot + pose[:3, 3]
        surface = (fit.viewpoint.surface[:, :3] - pivot) @ axes.T
        handle = (self._handle.swept[len(ANGLES) // 2] - pivot) @ axes.T
        lens = self._fitter.camera._lens
        return self._grain.turn(frame, lens, upright, surface, handle, self._rate)

    def _eye(self, pose: Floats) -> list[float]:
        eye: list[float] = (self._axes @ (eye_of(pose) - self._handle.pivot)).tolist()
        return eye

    def _ground_turn(self, frame: Pixels, pose: Floats, axis: Floats, eye: float) -> float | None:
        """An object that stands does so on the end that is away from the camera."""
        self._disbelief = 0 if self._of_ground.agrees else self._disbelief + 1
        if self._disbelief % _RETRIAL > _HEARING:
            self._ground = Ground()
            return None
        pivot, height = self._handle.pivot, self._handle.ends[eye < 0]
        foot = pose[:3, :3] @ pivot + pose[:3, 3] + height * axis
        return self._ground.turn(frame, self._fitter.camera._lens, foot, axis)

    def _extrapolated(self) -> float:
        """By medians, since the last sightings of a vanishing handle lag behind it."""
        bearings = list(self._bearings)
        span = len(bearings) // 3
        if not span:
            return bearings[-1]
        rate = median(b - a for a, b in zip(bearings, bearings[span:], strict=False)) / span
        if abs(rate) < _STILL:
            return bearings[-1]
        return median(b + rate * age for age, b in enumerate(bearings[: -2 * span - 1 : -1], 1))


def _grip(information: Floats, axis: Floats) -> float:
    variance = axis @ inverse(information + LOOSE)[3:, 3:] @ axis
    return float((variance * (information[0, 0] + information[1, 1]) + 1e-12) ** -0.5)
