"""Outlines of a mesh from all sides, to match against a map of the object's colors."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32
from bayestrack.pose._camera import PinholeCamera
from bayestrack.pose._mesh import Mesh
from bayestrack.pose._rigid import moved
from bayestrack.pose._viewpoint import INSIDE, Viewpoint, look_at_origin

_N_DIRECTIONS, _N_ROLLS, _N_POINTS = 200, 24, 64
_DISTANCE = 8.0  # in radii


class Guess(NamedTuple):
    pose: Floats
    viewpoint: Viewpoint | None = None


class _Atlas(NamedTuple):
    rotations: Floats
    viewpoints: list[Viewpoint]
    outlines: Floats  # [view, point, (x, y, outward normal, thickness)]


_ATLASES: WeakKeyDictionary[Mesh, _Atlas] = WeakKeyDictionary()


def guesses_in_box(
    mesh: Mesh,
    camera: PinholeCamera,
    votes: Floats32,
    stride: int,
    box: Floats,
    count: int,
    toward: Floats | None = None,
) -> list[Guess]:
    """The poses whose outlines fill the box and best part the votes, which are `stride` apart.

    Among those that fit alike, rotations near that of the pose `toward` come first.
    """
    atlas = _atlas(mesh)
    cells = np.array([*(box[:2] + box[2:] / 2 - 0.5), *box[2:]]) / stride
    matches = _match_outlines(atlas.outlines, votes, cells)
    if toward is not None:
        turns = toward[:3, :3] @ atlas.rotations.mT
        angles = np.arange(_N_ROLLS) * 2 * math.pi / _N_ROLLS
        traces = np.outer(turns[:, 0, 0] + turns[:, 1, 1], np.cos(angles)) + turns[:, 2, 2:]
        traces += np.outer(turns[:, 1, 0] - turns[:, 0, 1], np.sin(angles))
        matches[:, 0] += 0.03 * traces.ravel()
    best = np.argsort(-matches[:, 0], kind="stable")[:count]
    focal = math.sqrt(camera.matrix[0, 0] * camera.matrix[1, 1])
    guesses = []
    for index, ray in zip(best, camera.rays(matches[best, 1:3] * stride), strict=True):
        view, roll = divmod(index, _N_ROLLS)
        pose = np.eye(4)
        pose[:3, :3] = atlas.rotations[view]
        pose = moved(pose, np.array([0, 0, 0, 0, 0, roll * 2 * math.pi / _N_ROLLS]))
        # An object off the optical axis is seen along its ray.
        aside = math.hypot(ray[0], ray[1]) + 1e-12
        turn = np.array([-ray[1], ray[0], 0]) * math.atan(aside) / aside
        depth = focal / (matches[index, 3] * stride)
        guesses.append(Guess(moved(pose, np.append(ray * depth, turn)), atlas.viewpoints[view]))
    return guesses


def _atlas(mesh: Mesh) -> _Atlas:
    if mesh not in _ATLASES:
        eyes = _DISTANCE * _directions(mesh.spin_axes)
        seen = [(look_at_origin(eye), mesh._seen_from(*eye)) for eye in eyes]
        seen = [(rotation, view) for rotation, view in seen if len(view.contour)]
        outlines = np.empty((len(seen), _N_POINTS, 5))
        for outline, (rotation, view) in zip(outlines, seen, strict=True):
            points = np.resize(view.contour, (_N_POINTS, 8))
            placed, tangents = points[:, :3] @ rotation.T, points[:, 3:6] @ rotation.T
            outline[:, :2] = placed[:, :2] / (1 + placed[:, 2:] / _DISTANCE)
            outline[:, 2:] = np.column_stack([tangents[:, 1], -tangents[:, 0], points[:, INSIDE]])
        rotations, views = zip(*seen, strict=True)
        _ATLASES[mesh] = _Atlas(np.array(rotations), list(views), outlines)
    return _ATLASES[mesh]


def _directions(spin_axes: Floats) -> Floats:
    if len(spin_axes):  # only the angle from the axis matters
        angles = np.linspace(0.05, np.pi - 0.05, 25)
        aside, _, axis = look_at_origin(spin_axes[0])
        return np.asarray(np.cos(angles)[:, None] * axis + np.sin(angles)[:, None] * aside)
    z = 1 - (2 * np.arange(_N_DIRECTIONS) + 1) / _N_DIRECTIONS
    bearing = np.arange(_N_DIRECTIONS) * np.pi * (3 - math.sqrt(5))
    across = np.sqrt(1 - z * z)
    return np.column_stack([across * np.cos(bearing), across * np.sin(bearing), z])


@fast_kernel
def _match_outlines(outlines: Floats, votes: Floats32, box: Floats) -> Floats:
    """For each view and roll: a score, the centre's place, and the cells in a radius."""
    matches = np.empty((len(outlines) * _N_ROLLS, 4))
    rows, columns = votes.shape
    for index in range(len(matches)):
        view, angle = index // _N_ROLLS, index % _N_ROLLS * 2 * math.pi / _N_ROLLS
        cos, sin = math.cos(angle), math.sin(angle)
        left = top = 9.0
        right = bottom = -9.0
        for i in range(_N_POINTS):
            x, y = outlines[view, i, 0], outlines[view, i, 1]
            x, y = cos * x - sin * y, sin * x + cos * y
            left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
        scale = (box[2] + box[3]) / (right - left + bottom - top + 1e-9)
        u, v = box[0] - scale * (left + right) / 2, box[1] - scale * (top + bottom) / 2
        score = 0.0
        for i in range(_N_POINTS):
            depth = min(outlines[view, i, 4] / 2, 0.2)
            for along, sign in ((-depth, 1), (-0.35 * depth, 1), (0.07, -1), (0.2, -1)):
                x = outlines[view, i, 0] + along * outlines[view, i, 2]
                y = outlines[view, i, 1] + along * outlines[view, i, 3]
                x, y = u + 0.5 + scale * (cos * x - sin * y), v + 0.5 + scale * (sin * x + cos * y)
                if 0 <= x < columns and 0 <= y < rows:
                    score += sign * votes[int(y), int(x)]
        misfit = abs(scale * (right - left) - box[2]) / (box[2] + box[3])
        matches[index, 0] = score / (4 * _N_POINTS) - misfit
        matches[index, 1], matches[index, 2], matches[index, 3] = u, v, scale
    return matches
