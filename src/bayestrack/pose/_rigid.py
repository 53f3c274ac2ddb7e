"""Rigid motions. A step is six numbers in the camera's axes: a shift, then a rotation vector."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats
from bayestrack.pose._numbers import as_numbers


def as_pose(values: ArrayLike, name: str = "the pose") -> Floats:
    """A checked copy of a rigid 4x4 matrix. Errors call it by `name`.

    A rotation that was rounded, even to two decimals, is made exact again.
    """
    pose = as_numbers(values, name)
    if pose.shape != (4, 4):
        raise ValueError(f"{name} must be a 4x4 matrix [[R, t], [0, 1]], not of shape {pose.shape}")
    if np.abs(pose[3] - [0, 0, 0, 1]).max() > 1e-6:
        hint = ": transpose it" if np.allclose(pose[:, 3], [0, 0, 0, 1]) else ""
        raise ValueError(f"{name} is not rigid: its last row must be 0 0 0 1, not {pose[3]}{hint}")
    left, scales, right = np.linalg.svd(pose[:3, :3])
    if np.abs(scales - 1).max() > 0.015:
        raise ValueError(
            f"{name} is not rigid: its top-left 3x3 block is no rotation, but scales by "
            f"{scales.round(3)}; apply any scale to the mesh instead"
        )
    if np.linalg.det(pose[:3, :3]) < 0:
        raise ValueError(f"{name} is a reflection, not a rotation: change the sign of one axis")
    pose[:3, :3], pose[3] = left @ right, (0, 0, 0, 1)
    return pose


@fast_kernel
def moved(pose: Floats, step: Floats) -> Floats:
    """The pose after a step, which turns the object about its own origin."""
    x, y, z = step[3], step[4], step[5]
    angle = math.sqrt(x * x + y * y + z * z) + 1e-30
    sine, versine = math.sin(angle) / angle, 2 * (math.sin(angle / 2) / angle) ** 2
    result = np.empty((4, 4))
    for k in range(3):
        a, b, c = pose[0, k], pose[1, k], pose[2, k]
        p, q, r = y * c - z * b, z * a - x * c, x * b - y * a
        result[0, k] = a + sine * p + versine * (y * r - z * q)
        result[1, k] = b + sine * q + versine * (z * p - x * r)
        result[2, k] = c + sine * r + versine * (x * q - y * p)
        result[k, 3], result[3, k] = pose[k, 3] + step[k], 0.0
    result[3, 3] = 1.0
    return result


def turned_by(pose: Floats, turn: Floats) -> Floats:
    """The pose after a rotation (3, 3) in the object's own axes."""
    result = pose.copy()
    result[:3, :3] = pose[:3, :3] @ turn
    return result


def reflection(normal: Floats) -> Floats:
    return np.asarray(np.eye(3) - 2 * np.outer(normal, normal) / (normal @ normal))


def screwed(pose: Floats, step: Floats) -> Floats:
    """A large step as a turn about a fixed axis: a mug's own misses the centroid of its mesh."""
    pivot = np.cross(step[3:], step[:3]) / (step[3:] @ step[3:] + 1e-12)
    pivot /= max(float(np.linalg.norm(pivot)), 1.0)  # a far one holds only for small turns
    result = moved(pose, np.append(np.zeros(3), step[3:]))
    result[:3, 3] += pivot - result[:3, :3] @ pose[:3, :3].T @ pivot
    return result


def inverted(pose: Floats) -> Floats:
    return np.asarray(np.linalg.inv(pose), np.float64)


def step_between(start: Floats, end: Floats) -> Floats:
    """The step that `moved` takes from `start` to `end`."""
    from scipy.spatial.transform import Rotation

    turn = Rotation.from_matrix(end[:3, :3] @ start[:3, :3].T).as_rotvec()
    return np.concatenate([end[:3, 3] - start[:3, 3], turn])


def eye_of(pose: Floats) -> list[float]:
    """Where the camera is, in the object's axes."""
    (a, b, c, x), (d, e, f, y), (g, h, i, z), _ = pose.tolist()
    return [-a * x - d * y - g * z, -b * x - e * y - h * z, -c * x - f * y - i * z]


def cross_matrix(vector: ArrayLike) -> Floats:
    x, y, z = np.asarray(vector).tolist()
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
