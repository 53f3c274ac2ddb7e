"""A shape that is round but for a handle or a spout, and where in a frame that sticks out."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayestrack._types import Bools, Floats, Floats32
from bayestrack.pose._camera import PinholeCamera
from bayestrack.pose._lines import Pixels
from bayestrack.pose._regions import bins_of
from bayestrack.pose._rigid import cross_matrix, eye_of, moved
from bayestrack.pose._viewpoint import look_at_origin

ANGLES = np.linspace(-np.pi, np.pi, 36, endpoint=False)

_N_POINTS = 32
_MARGIN = 0.05  # radii by which a point must clear the body's outline
_COMPASS = np.exp(2j * np.pi * np.arange(20) / 20).view(np.float64).reshape(-1, 2)


class Handle(NamedTuple):
    """In radii, about the mesh's centre."""

    axis: Floats
    pivot: Floats  # the point of the axis that is nearest to the centre
    ends: tuple[float, float]  # of the shape, along the axis
    body: Floats  # points on the round part
    swept: Floats  # points on the rest, turned by each of `ANGLES`

    @classmethod
    def about(
        cls, step: Floats, points: Floats, on_surface: Callable[[Floats], Bools]
    ) -> "Handle | None":
        """`step` is the turn that leaves most of the surface `points` on the surface.

        None if too much leaves it, as of a flat box. Parts on several sides make no handle.
        """
        axis = step[3:] / np.linalg.norm(step[3:])
        heights = points @ axis
        whole = cls(axis, np.cross(axis, step[:3]), (heights.min(), heights.max()), points, points)
        turns = np.array([whole.turned(np.eye(4), angle)[:3] for angle in ANGLES])
        swept = points @ turns[:, :, :3].mT + turns[:, None, :, 3]
        is_round = np.sum([on_surface(turned) for turned in swept[::9]], axis=0) > 2
        body, rest = points[is_round], swept[:, ~is_round][:, :_N_POINTS]
        arms = rest[0] - whole.pivot - np.outer(rest[0] @ axis, axis)
        one_sided = np.linalg.norm(arms.sum(axis=0)) > 0.7 * np.linalg.norm(arms, axis=1).sum()
        if is_round.mean() < (0.65 if one_sided else 0.8):
            return None
        extremes = np.unique((body @ (body[:400] - body.mean(axis=0)).T).argmax(axis=0))
        return whole._replace(body=body[extremes], swept=rest.copy() if one_sided else rest[:, :0])

    @property
    def step(self) -> Floats:
        """The shift and the rotation vector (2, 3) of a small turn, for each radian."""
        return np.array([cross_matrix(self.pivot) @ self.axis, self.axis])

    def turned(self, pose: Floats, angle: float) -> Floats:
        result = moved(pose, np.append(np.zeros(3), angle * pose[:3, :3] @ self.axis))
        result[:3, 3] += (pose[:3, :3] - result[:3, :3]) @ self.pivot
        return result

    def is_hidden(self, pose: Floats) -> bool:
        """Whether it is behind the body, but for a sliver at most."""
        points, eye = self.swept[len(ANGLES) // 2], np.array(eye_of(pose))
        if not len(points) or (points.sum(axis=0) / len(points) - self.pivot) @ eye > 0:
            return False
        return bool(self._beside_body(points, eye).sum() < 0.15 * len(points))

    def scan(self, frame: Pixels, camera: PinholeCamera, votes: Floats32, pose: Floats) -> Floats:
        """For each of `ANGLES`, the mean color vote where the handle would show beside the body."""
        data, width, height, channels, _ = frame
        points, count = self.swept.reshape(-1, 3), max(self.swept.shape[1], 1)
        shown = np.flatnonzero(self._beside_body(points, np.array(eye_of(pose))))
        u, v = camera.project(points[shown] @ pose[:3, :3].T + pose[:3, 3]).T + 0.5
        inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
        at = v[inside].astype(int) * width + u[inside].astype(int)
        found = votes[bins_of(data.reshape(-1, channels)[at, :3])]
        return np.bincount(shown[inside] // count, found, len(ANGLES)) / count

    def _beside_body(self, points: Floats, eye: Floats) -> Bools:
        """Which points are seen outside the convex hull of the body."""
        axes, first = look_at_origin(eye), len(self.body)
        seen = axes @ (np.concatenate([self.body, points]) - eye).T
        reach = _COMPASS @ (seen[:2] / seen[2])
        limits = reach[:, :first].max(axis=1, keepdims=True) + _MARGIN / math.hypot(*eye)
        return np.asarray((reach[:, first:] > limits).any(axis=0))
