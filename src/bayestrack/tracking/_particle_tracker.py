"""The particle filter behind every box tracker (figs. 5 and 6 of Woelk et al.)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._frames import as_box, as_rgb
from bayestrack._types import Bools, Floats, Seed
from bayestrack.particle_filter import resample, reweight
from bayestrack.tracking._boxes import NO_BOXES, around, center, separation
from bayestrack.tracking._camera_motion import picture_shift, thumbnail_spectrum
from bayestrack.tracking._cue import Cue, Frame, Prediction
from bayestrack.tracking._dynamics import Dynamics, main_mode, to_boxes, warp
from bayestrack.tracking._visibility import Visibility

MAX_PARTICLES = 1_000_000
_LEAP_SIZES = 1.5  # a move of more box sizes than this is a leap
_TAKEN_REACH, _TAKEN_COST = 0.8, 30.0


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
    """

    def __init__(
        self,
        frame: ArrayLike,
        box: ArrayLike,
        cues: Sequence[Cue],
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
        self.cues = tuple(cues)
        if not self.cues or not all(isinstance(cue, Cue) for cue in self.cues):
            raise TypeError("cues must hold one or more instances of subclasses of tracking.Cue")
        self.dynamics = dynamics or Dynamics()
        self._rng = np.random.default_rng(rng)
        self._shape, self._index, self._visibility = image.shape, 0, Visibility()
        self.estimate = Estimate(tuple(first.tolist()), 1.0, True)
        first = _trackable_part(first, image.shape)
        self._mode = np.r_[center(first), np.log(first[2:]), 0, 0][np.newaxis]
        self._states = np.repeat(self._mode, n_particles, axis=0)
        self.particles = to_boxes(self._states)
        self.weights = np.full(n_particles, 1 / n_particles)
        start = Frame(image, 0)
        self._thumbnail = thumbnail_spectrum(image) if moving_camera else None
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

    def _step(
        self, frame: Frame, camera_motion: Floats | None, taken: Floats = NO_BOXES
    ) -> Estimate:
        """`taken` holds the boxes of other targets, which a lost tracker must leave alone."""
        thumbnail = None if self._thumbnail is None else frame.shared(thumbnail_spectrum)
        if camera_motion is None:
            camera_motion = np.eye(3)
            if thumbnail is not None and self._thumbnail is not None:
                camera_motion[:2, 2] = picture_shift(self._thumbnail, thumbnail, self._shape)
        prediction = self._predict(frame, camera_motion)

        parents = self._states.take(resample(self.weights, rng=self._rng), axis=0)
        parents = warp(parents, camera_motion, *self._shape[:2])
        states, log_weights = self.dynamics.sample(
            parents, prediction.proposals, prediction.searching, self._rng
        )
        boxes = to_boxes(states)
        for cue in self.cues:
            log_weights += _checked(
                cue.log_likelihood(frame, boxes), cue, "log_likelihood", len(boxes)
            )
        if len(taken) and not prediction.searching:  # targets in sight may cross
            taken = taken[separation(taken, prediction.box) > 1]
        for other in taken:
            log_weights -= _TAKEN_COST * (separation(boxes, other) < _TAKEN_REACH)
        weights = reweight(None, log_weights, step=frame.index).weights
        mode, box, evidence = self._assess(frame, states, weights, taken)
        leap, refused = bool(_leaps(box, prediction)), -math.inf
        if leap and self._visibility.log_odds(evidence, leap) < 0:
            stay = log_weights + np.where(_leaps(boxes, prediction), -np.inf, 0.0)
            if stay.max() > -np.inf:
                leap, refused = False, evidence
                weights = reweight(None, stay, step=frame.index).weights
                mode, box, evidence = self._assess(frame, states, weights, taken)

        visibility = self._visibility.after(evidence, leap, refused)
        log_odds = self._visibility.log_odds(evidence, leap) - visibility.caution
        confidence = 0.5 + 0.5 * math.tanh(log_odds / 2)
        if not visibility.searching:
            for cue in self.cues:
                cue.learn(frame, box, confidence)
        if not visibility.lost:
            growth = np.log(box[2:]) - mode[0, 2:4]
            states[:, 2] += growth[0]  # by column, as NumPy is slow on so narrow a block
            states[:, 3] += growth[1]
            mode[0, 2:4] += growth
        else:  # a poor match says nothing about the size
            states[:, 2:4] = mode[:, 2:4] = self._mode[:, 2:4]

        self._states, self._mode, self.particles, self.weights = states, mode, boxes, weights
        self._index, self._thumbnail = frame.index, thumbnail
        self._visibility = visibility
        self.estimate = Estimate(tuple(to_boxes(mode)[0].tolist()), confidence, confidence >= 0.5)
        return self.estimate

    def _predict(self, frame: Frame, camera_motion: Floats) -> Prediction:
        ahead = warp(self._mode, camera_motion, *self._shape[:2])
        camera_shift = ahead[0, :2] - self._mode[0, :2]
        ahead[:, :2] += ahead[:, 4:]
        prediction = Prediction(
            to_boxes(ahead)[0], self._visibility.searching, camera_shift, NO_BOXES
        )
        for cue in self.cues:
            boxes = np.asarray(cue.propose(frame, prediction), dtype=np.float64)
            if boxes.size:
                boxes = _checked(boxes, cue, "propose", len(boxes), 4)
                proposals = np.concatenate([prediction.proposals, boxes])
                prediction = replace(prediction, proposals=proposals)
        return prediction

    def _assess(
        self, frame: Frame, states: Floats, weights: Floats, taken: Floats
    ) -> tuple[Floats, Floats, float]:
        """The main mode, its box as the cues resize it, and the log-odds that it is the target."""
        mode = main_mode(states, weights)
        box = to_boxes(mode)[0]
        in_frame = 0 <= mode[0, 0] <= self._shape[1] and 0 <= mode[0, 1] <= self._shape[0]
        if not in_frame or any(separation(box, other) < _TAKEN_REACH for other in taken):
            return mode, box, -math.inf
        for cue in self.cues:
            size = _checked(cue.resize(frame, box), cue, "resize", 2)
            if size[0] != box[2] or size[1] != box[3]:
                box = around(mode[0, :2], np.maximum(size, 1.0))
        evidence = sum(_checked(cue.evidence(frame, box), cue, "evidence") for cue in self.cues)
        return mode, box, float(evidence)


def _trackable_part(box: Floats, frame_shape: tuple[int, ...]) -> Floats:
    """The box, or its part in the frame if that is under half: the rest has no appearance."""
    corner = np.maximum(box[:2], 0)
    size = np.minimum(box[:2] + box[2:], frame_shape[1::-1]) - corner
    return box if size.prod() > 0.5 * box[2:].prod() else np.r_[corner, np.maximum(size, 1)]


def _leaps(boxes: Floats, prediction: Prediction) -> Bools:
    size = max(math.sqrt(prediction.box[2] * prediction.box[3]), 16.0)
    distance = np.abs(center(boxes) - center(prediction.box)).max(axis=-1)
    return np.asarray(distance > _LEAP_SIZES * size)


def _checked(result: ArrayLike, cue: Cue, method: str, *shape: int) -> Floats:
    values = np.asarray(result, dtype=np.float64)
    # A likelihood may be zero; nothing else may be infinite.
    valid = values < np.inf if method in ("log_likelihood", "evidence") else np.isfinite(values)
    if values.shape != shape or not valid.all():
        raise ValueError(
            f"{type(cue).__name__}.{method} must give finite numbers of shape {shape}, "
            f"but gave {'NaN or infinity' if values.shape == shape else f'shape {values.shape}'}"
        )
    return values


def as_homography(camera_motion: ArrayLike | None) -> Floats | None:
    if camera_motion is None:
        return None
    matrix = np.array(camera_motion, dtype=np.float64, order="C")
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or not np.linalg.det(matrix):
        raise ValueError("camera_motion must be a finite, invertible 3x3 homography")
    return np.asarray(matrix / np.cbrt(np.linalg.det(matrix)))
