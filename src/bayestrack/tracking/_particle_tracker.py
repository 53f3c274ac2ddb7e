"""The particle filter behind every box tracker (figs. 5 and 6 of Woelk et al.)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._frames import as_box, as_rgb
from bayestrack._types import Bools, Floats, Seed
from bayestrack.particle_filter import resample, reweight
from bayestrack.tracking import _panel
from bayestrack.tracking._boxes import NO_BOXES, center
from bayestrack.tracking._camera_motion import PictureShift, as_homography
from bayestrack.tracking._cue import Cue, Frame, Prediction
from bayestrack.tracking._dynamics import Dynamics, main_mode, to_boxes, warp
from bayestrack.tracking._upright import upright
from bayestrack.tracking._visibility import Visibility

MAX_PARTICLES = 1_000_000
_LEAP_SIZES = 1.5  # a move of more box sizes than this is a leap
_BRAKE = 0.8  # on the velocity of a lost target, for each frame


@dataclass(frozen=True)
class Estimate:
    """Where a tracker puts its target in one frame.

    Attributes
    ----------
    box : tuple of float
        `(x, y, width, height)`. While the target is lost, the best guess.
    confidence : float
        From 0 to 1, that the box shows the target.
    visible : bool
        Whether the confidence is at least 0.5.
    """

    box: tuple[float, float, float, float]
    confidence: float
    visible: bool


class ParticleTracker:
    """A particle filter over one box, weighted by the cues that it is given.

    Parameters
    ----------
    frame, box
        The first frame, and the target's `(x, y, width, height)` in it.
    cues
        `Cue` objects. They hold the target's appearance, so each tracker needs its own.
    dynamics
        How the box moves.
    moving_camera
        Whether to measure the camera's motion from the frames, where `update` is not told it.
    n_particles
        Up to 1,000,000.
    rng
        A seed or a `numpy.random.Generator`.

    Attributes
    ----------
    estimate : Estimate
        The latest; at first, the given box.
    particles : ndarray
        `(n_particles, 4)` boxes, as they were weighted in the latest frame.
    weights : ndarray
        Their weights, which sum to 1.
    turn : float
        How far the target has turned since the first frame, in radians, clockwise. It stays 0
        without a `TurnCue`.
    """

    def __init__(
        self,
        frame: ArrayLike,
        box: ArrayLike,
        cues: Cue | Sequence[Cue],
        *,
        dynamics: Dynamics | None = None,
        moving_camera: bool = False,
        n_particles: int = 800,
        rng: Seed = None,
    ) -> None:
        image = as_rgb(frame)
        first = as_box(box, image.shape)
        if not isinstance(n_particles, int | np.integer) or not 1 <= n_particles <= MAX_PARTICLES:
            raise ValueError(f"n_particles must be 1 to {MAX_PARTICLES:,}, not {n_particles!r}")
        self.cues = (cues,) if isinstance(cues, Cue) else tuple(cues)
        if not self.cues or not all(isinstance(cue, Cue) for cue in self.cues):
            raise TypeError("cues must hold one or more instances of subclasses of tracking.Cue")
        if not isinstance(dynamics, Dynamics | None):
            raise TypeError(f"dynamics must be a tracking.Dynamics, not {dynamics!r}")
        self.dynamics = dynamics or Dynamics()
        self._best_evidence: dict[int, float] = {}
        self._rng = np.random.default_rng(rng)
        self._shape, self._index, self._visibility = image.shape, 0, Visibility()
        self.estimate = Estimate(tuple(first.tolist()), 1.0, True)
        first = _trackable_part(first, image.shape)
        self._mode = np.r_[center(first), np.log(first[2:]), 0, 0][np.newaxis]
        self._states = np.repeat(self._mode, n_particles, axis=0)
        self.particles = to_boxes(self._states)
        self.weights = np.full(n_particles, 1 / n_particles)
        start = Frame(image, 0)
        self.turn = 0.0
        self._camera = PictureShift(start) if moving_camera else None
        for cue in self.cues:
            cue.start(start, first.copy(), self._rng)

    @property
    def max_weight(self) -> float:
        """The largest particle weight in the latest frame, as in fig. 10."""
        return float(self.weights.max())

    def update(self, frame: ArrayLike, camera_motion: ArrayLike | None = None) -> Estimate:
        """Find the target in the next frame. A refused frame leaves the tracker as it was.

        Parameters
        ----------
        camera_motion
            The 3x3 homography from the previous frame's pixels to this one's, if it is known.
        """
        return self._step(self._next_frame(frame), as_homography(camera_motion))

    def _next_frame(self, frame: ArrayLike) -> Frame:
        return Frame(as_rgb(frame, self._shape), self._index + 1)

    def _step(self, frame: Frame, camera_motion: Floats | None) -> Estimate:
        frame = replace(frame, turn=self.turn)
        camera_motion, prediction = self._predict(frame, camera_motion)
        parents = self._states.take(resample(self.weights, rng=self._rng), axis=0)
        parents = warp(parents, camera_motion, *self._shape[:2])
        states, log_weights = self.dynamics.sample(
            parents, prediction.proposals, prediction.searching, self._rng
        )
        boxes = to_boxes(states)
        log_weights += _panel.log_likelihood(self.cues, frame, boxes)

        weights, mode, box, evidence = self._assess(frame, states, log_weights)
        leap, refused = bool(_leaps(box, prediction)), -math.inf
        if leap and self._visibility.margin(evidence, leap) < 0:
            stay = log_weights + np.where(_leaps(boxes, prediction), -np.inf, 0.0)
            if stay.max() > -np.inf:
                leap, refused = False, evidence
                weights, mode, box, evidence = self._assess(frame, states, stay)
        visibility = self._visibility.after(evidence, leap, refused)
        margin = self._visibility.margin(evidence, leap)
        familiarity = sum(cue.familiarity for cue in self.cues)
        confidence = visibility.confidence(evidence, margin, familiarity)
        visible = confidence >= 0.5

        if not visibility.searching:
            self.turn += _panel.turn(self.cues, frame, box)
            if visible:
                _panel.learn(self.cues, frame, box, confidence)
            if self._camera and not prediction.searching and not leap:
                self._camera.learn(mode[0, :2] - center(prediction.box), box[2] * box[3])
        if visibility.lost:
            self._coast(states)
            self._coast(mode)
        else:
            growth = np.log(box[2:]) - mode[0, 2:4]
            states[:, 2] += growth[0]  # by column, as NumPy is slow on so narrow a block
            states[:, 3] += growth[1]
            mode[0, 2:4] += growth

        self._states, self._mode, self.weights = states, mode, weights
        self._index, self._visibility = frame.index, visibility
        self.particles = upright(boxes, frame.turn)
        shown = upright(to_boxes(mode)[0], self.turn)
        self.estimate = Estimate(tuple(shown.tolist()), confidence, visible)
        return self.estimate

    def _predict(self, frame: Frame, camera_motion: Floats | None) -> tuple[Floats, Prediction]:
        """The homography that carries the target, and what the cues expect and propose."""
        shift = None
        if camera_motion is None:
            camera_motion = np.eye(3)
            if self._camera:
                shift, camera_motion[:2, 2] = self._camera.measure(frame, self._visibility.lost > 2)
        elif self._camera:
            self._camera.skip()
        ahead = warp(self._mode, camera_motion, *self._shape[:2])
        if shift is None:
            shift = ahead[0, :2] - self._mode[0, :2]
        ahead[:, :2] += ahead[:, 4:]
        searching = self._visibility.searching or not self.estimate.visible
        prediction = Prediction(to_boxes(ahead)[0], searching, shift, NO_BOXES)
        return camera_motion, _panel.propose(self.cues, frame, prediction)

    def _assess(
        self, frame: Frame, states: Floats, log_weights: Floats
    ) -> tuple[Floats, Floats, Floats, float]:
        """The weights, their main mode, its resized box, and the log-odds that it is the target."""
        weights = reweight(None, log_weights, step=frame.index).weights
        mode = main_mode(states, weights)
        box = to_boxes(mode)[0]
        if not (0 <= mode[0, 0] <= self._shape[1] and 0 <= mode[0, 1] <= self._shape[0]):
            return weights, mode, box, -math.inf
        box = _panel.resize(self.cues, frame, box)
        return weights, mode, box, _panel.evidence(self.cues, frame, box, self._best_evidence)

    def _coast(self, states: Floats) -> None:
        """A poor match says nothing about the size, and the target will be back in the frame."""
        states[:, :2] = np.clip(states[:, :2], 0, self._shape[1::-1])
        states[:, 2:4] = self._mode[:, 2:4]
        states[:, 4:] *= _BRAKE


def _trackable_part(box: Floats, frame_shape: tuple[int, ...]) -> Floats:
    """The box, or its part in the frame if that is under half: the rest has no appearance."""
    corner = np.maximum(box[:2], 0)
    size = np.minimum(box[:2] + box[2:], frame_shape[1::-1]) - corner
    return box if size.prod() > 0.5 * box[2:].prod() else np.r_[corner, np.maximum(size, 1)]


def _leaps(boxes: Floats, prediction: Prediction) -> Bools:
    size = max(math.sqrt(prediction.box[2] * prediction.box[3]), 16.0)
    distance = np.abs(center(boxes) - center(prediction.box)).max(axis=-1)
    return np.asarray(distance > _LEAP_SIZES * size)
