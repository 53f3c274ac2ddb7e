"""MH3DOT, the edge-only method of Nitti et al. (section 2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayestrack._types import Floats
from bayestrack.pose._belief import Belief
from bayestrack.pose._confidence import LOST
from bayestrack.pose._fit import Fit, Fitter
from bayestrack.pose._icp import Target, levenberg_marquardt, linearize
from bayestrack.pose._lines import NU, NV, SCALE, Pixels, U, V, project_lines
from bayestrack.pose._rigid import moved, step_between

# The share of pairs kept in each iteration. Trimmed at once, the parts that moved most would go.
_OVERLAPS = (1.0, 0.95, 0.95, 0.9, 0.9, 0.85, 0.85, 0.8)
_THRESHOLD = 1.2  # of the trimmed error, above which rotation hypotheses are tried
_TURNS = (-0.2, 0.2, np.pi / 4, np.pi / 2, 3 * np.pi / 4)
_FAINTEST = 2.5  # gray levels a pixel
_DAMPING = 5.0
_CHANCE = 0.25  # the share of points that clutter alone would match
_FOUND = 0.8


class _Result(NamedTuple):
    error: float
    pose: Floats
    information: Floats = np.zeros((6, 6))
    matched: float = 0.0  # the share of model points on an image edge of their own direction


class EdgeFollower:
    def __init__(
        self,
        fitter: Fitter,
        frame: Pixels,
        pose: Floats,
        found: Sequence[Fit],
        rng: np.random.Generator,
    ) -> None:
        self._fitter, self._rng, self._velocity = fitter, rng, np.zeros(6)
        first = self._fit(frame, pose)
        self._usual = min(max(first.matched, 0.6), 0.8)
        self.belief = Belief.seen(pose, first.information, first.matched, self._confidence(first))

    def step(self, frame: Pixels, positions: Floats | None, taken: Sequence[Floats]) -> Belief:
        last = self.belief
        start = moved(last.pose, self._velocity)
        if positions is not None and not last.visible:
            start[:3, 3] = positions[self._rng.integers(len(positions))]
        best = self._fit(frame, start)
        confidence = self._confidence(best)
        if confidence < (LOST if last.visible else _FOUND):
            self.belief = last.lost(confidence)
        else:
            self.belief = Belief.seen(best.pose, best.information, best.matched, confidence)
        change = step_between(last.pose, self.belief.pose).clip(-0.3, 0.3)
        self._velocity = 0.6 * self._velocity + 0.35 * change * last.visible
        return self.belief

    def move_camera(self, change: Floats) -> None:
        self.belief = self.belief._replace(pose=change @ self.belief.pose)

    def let_go(self) -> None:
        self.belief = self.belief.lost(0.0)

    def _confidence(self, result: _Result) -> float:
        return float(np.clip((result.matched - _CHANCE) / (self._usual - _CHANCE), 0, 1))

    def _fit(self, frame: Pixels, pose: Floats) -> _Result:
        box, margin = self._fitter.box(pose), 10 + self._fitter.size(pose) / 2
        points, normals = edge_points(frame, box[:2] - margin, box[:2] + box[2:] + margin)
        if len(points) < 10:
            return _Result(np.inf, pose)
        target = Target(*_features(points, normals))
        best = self._align(frame, target, pose, _OVERLAPS)
        if best.error <= _THRESHOLD:
            return best
        turns = np.multiply.outer(_TURNS, pose[:3, :3].T).reshape(-1, 3)
        starts = (moved(pose, np.append(np.zeros(3), turn)) for turn in turns)
        rough = [self._align(frame, target, start, _OVERLAPS[1::3]) for start in starts]
        other = self._align(
            frame, target, min(rough, key=lambda one: one.error).pose, _OVERLAPS[3:]
        )
        return other if other.error < 0.7 * best.error else best

    def _align(
        self, frame: Pixels, target: Target, pose: Floats, overlaps: Sequence[float]
    ) -> _Result:
        camera, view = self._fitter.camera, self._fitter.viewpoint(pose)
        model = np.vstack([view.contour, view.inner])
        free = np.eye(6)
        free[3:, 3:] -= self._fitter.spin(pose)
        for done, overlap in enumerate((*overlaps, overlaps[-1])):
            lines = project_lines(model, pose, camera._lens, frame)
            seen = np.flatnonzero(lines[:, SCALE])
            if len(seen) < max(0.3 * len(model), 6):
                return _Result(np.inf, pose)
            features, cov = _features(lines[seen][:, [U, V]], lines[seen][:, [NU, NV]])
            pairs = target.match(features, cov, overlap)
            points, found = model[seen[pairs.source], :3].astype(float), target.points[pairs.target]
            problem = pose, points, found[:, :2], pairs.whiten[:, :2, :2], camera._project
            if done < len(overlaps):
                pose = moved(pose, levenberg_marquardt(*problem, free, _DAMPING))
        jacobian = linearize(np.zeros(6), *problem)[1] @ free
        near = np.linalg.norm(features[pairs.source] - found, axis=1) < 2.5
        return _Result(pairs.error, pose, 0.15 * jacobian.T @ jacobian, near.sum() / len(seen))


def _features(points: Floats, normals: Floats) -> tuple[Floats, Floats]:
    """Edge points and their covariances: 0.7 pixels across the edge, and 5 along it.

    Two more coordinates hold the edge's direction, so that edges that cross are not paired.
    """
    x, y = normals.T
    cov = np.tile(np.diag([25.0, 25.0, 2.0, 2.0]), (len(points), 1, 1))
    cov[:, :2, :2] -= 24.5 * normals[:, :, None] * normals[:, None, :]
    return np.column_stack([points, 4 * (x * x - y * y), 8 * x * y]), cov


def edge_points(frame: Pixels, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The crests of the color gradient between two corners, and their unit normals."""
    from scipy import ndimage

    data, width, height, channels, _ = frame
    (left, top), (right, bottom) = np.clip([low, high], 0, 1e6).astype(int)
    patch = data.reshape(height, width, channels)[top:bottom, left:right, :3].astype(np.float32)
    if min(patch.shape[:2]) < 5:
        return np.empty((0, 2)), np.empty((0, 2))
    planes = ndimage.gaussian_filter(patch.transpose(2, 0, 1).copy(), (0, 0.7, 0.7))
    slopes = np.array(np.gradient(planes, axis=(1, 2)))
    steepness = np.sqrt(slopes[0] ** 2 + slopes[1] ** 2)
    steepest = steepness.max(axis=0)
    rows, columns = np.nonzero(steepest > _FAINTEST)
    peak, places = steepest[rows, columns], np.array([rows, columns])
    normals = slopes[:, steepness[:, rows, columns].argmax(axis=0), rows, columns] / peak
    before, after = (
        ndimage.map_coordinates(steepest, places + side * normals, order=1, mode="nearest")
        for side in (-1, 1)
    )
    crest = (peak > before) & (peak >= after)
    points = places + normals * 0.5 * (after - before) / np.maximum(2 * peak - before - after, 1e-6)
    return points[::-1, crest].T + np.array([left, top]), normals[::-1, crest].T.astype(np.float64)
