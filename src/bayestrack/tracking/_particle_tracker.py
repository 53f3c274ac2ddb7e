"""The particle filter behind every box tracker (figs. 5 and 6 of Woelk et al.)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._frames import as_box, as_rgb
from bayestrack._types import Floats, Seed
from bayestrack.particle_filter import resample, reweight
from bayestrack.tracking._cue import Cue, Frame
from bayestrack.tracking._dynamics import Dynamics, main_mode, to_boxes, warp

MAX_PARTICLES = 1_000_000
_STILL = np.eye(3)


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
        self._shape, self._index, self._lost = image.shape, 0, 0
        self._mode = np.r_[first[:2] + first[2:] / 2, np.log(first[2:]), 0, 0][np.newaxis]
        self._states = np.repeat(self._mode, n_particles, axis=0)
        self.particles = to_boxes(self._states)
        self.weights = np.full(n_particles, 1 / n_particles)
        self.estimate = Estimate(tuple(first.tolist()), 1.0, True)
        start = Frame(image, 0)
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
        return self._step(self._next_frame(frame), _as_homography(camera_motion))

    def _next_frame(self, frame: ArrayLike) -> Frame:
        return Frame(as_rgb(frame, self._shape), self._index + 1)

    def _step(self, frame: Frame, camera_motion: Floats | None) -> Estimate:
        motion = _STILL if camera_motion is None else camera_motion
        rows, columns = self._shape[:2]
        ahead = warp(self._mode, motion, rows, columns)
        ahead[:, :2] += ahead[:, 4:]
        expected = to_boxes(ahead)[0]
        proposals = np.concatenate([self._proposals(cue, frame, expected) for cue in self.cues])

        parents = warp(self._states[resample(self.weights, rng=self._rng)], motion, rows, columns)
        states, log_weights = self.dynamics.sample(parents, proposals, self._lost > 0, self._rng)
        boxes = to_boxes(states)
        for cue in self.cues:
            scores = np.asarray(cue.log_likelihood(frame, boxes), dtype=np.float64)
            if scores.shape != log_weights.shape:
                raise ValueError(
                    f"{type(cue).__name__}.log_likelihood must give one value for each of the "
                    f"{len(boxes)} boxes, not shape {scores.shape}"
                )
            log_weights += scores
        weights = reweight(None, log_weights, step=frame.index).weights

        mode = main_mode(states, weights)
        box = to_boxes(mode)[0]
        log_odds = sum(cue.evidence(frame, box) for cue in self.cues)
        in_frame = 0 <= mode[0, 0] <= columns and 0 <= mode[0, 1] <= rows
        confidence = 0.5 + 0.5 * math.tanh(log_odds / 2) if in_frame else 0.0
        visible = confidence >= 0.5
        if visible:
            for cue in self.cues:
                cue.learn(frame, box, confidence)

        self._states, self._mode, self.particles, self.weights = states, mode, boxes, weights
        self._index, self._lost = frame.index, 0 if visible else self._lost + 1
        self.estimate = Estimate(tuple(box.tolist()), confidence, visible)
        return self.estimate

    def _proposals(self, cue: Cue, frame: Frame, expected: Floats) -> Floats:
        boxes = np.asarray(cue.propose(frame, expected, self._lost), dtype=np.float64)
        if (boxes.size and boxes.shape[1:] != (4,)) or not np.isfinite(boxes).all():
            raise ValueError(f"{type(cue).__name__}.propose must give finite boxes, shape (k, 4)")
        return boxes.reshape(-1, 4)


def _as_homography(camera_motion: ArrayLike | None) -> Floats | None:
    if camera_motion is None:
        return None
    matrix = np.array(camera_motion, dtype=np.float64, order="C")
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or not np.linalg.det(matrix):
        raise ValueError("camera_motion must be a finite, invertible 3x3 homography")
    return np.asarray(matrix / np.cbrt(np.linalg.det(matrix)))
