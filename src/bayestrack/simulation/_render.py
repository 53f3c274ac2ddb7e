"""A software renderer: flat shading, smoothed edges and sensor noise, with no display."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Image, Seed
from bayestrack.pose import Mesh, PinholeCamera, as_pose, rasterize

__all__ = ["Body", "look_at", "render"]


@dataclass(frozen=True)
class Body:
    """A mesh in the world.

    Attributes
    ----------
    mesh : Mesh
    color : (3,) or (faces, 3) array
        RGB from 0 to 255, for the whole mesh or for each face.
    pose : (4, 4) array
        World from object.
    """

    mesh: Mesh
    color: ArrayLike = (200, 200, 200)
    pose: Floats = field(default_factory=lambda: np.eye(4))


def look_at(eye: ArrayLike, target: ArrayLike) -> Floats:
    """The camera-from-world pose of a level camera at `eye`, in a world whose z is up.

    Examples
    --------
    >>> look_at([0, -2, 0], [0, 0, 0])[2, :3]  # forward
    array([0., 1., 0.])
    """
    forward = np.subtract(target, eye, dtype=np.float64)
    right = np.cross(forward, [0, 0, 1])
    if not right.any():
        raise ValueError("a level camera cannot look straight up or down: move the eye aside")
    axes = np.column_stack([right, np.cross(forward, right), forward])
    pose = np.eye(4)
    pose[:3] = np.column_stack([axes / np.linalg.norm(axes, axis=0), eye])
    return np.asarray(np.linalg.inv(pose), np.float64)


def render(
    bodies: Iterable[Body],
    camera_matrix: ArrayLike,
    camera_from_world: ArrayLike | None = None,
    *,
    size: tuple[int, int] = (640, 480),
    background: ArrayLike = (110, 115, 125),
    light: ArrayLike = (0.4, -0.5, 0.75),
    noise: float = 0.0,
    rng: Seed = None,
) -> Image:
    """Draw the bodies as a pinhole camera sees them, from four samples a pixel.

    Parameters
    ----------
    bodies : iterable of Body
    camera_matrix : (3, 3) array
    camera_from_world : (4, 4) array, optional
        Without it, the world's axes are the camera's.
    size : (width, height)
    background : (3,) or (height, width, 3) array
        A color or a picture.
    light : (3,) array
        The direction toward the light, in the world.
    noise : float
        The standard deviation of Gaussian noise, in gray levels.
    rng : seed or Generator, optional
    """
    width, height = size
    view = as_pose(
        np.eye(4) if camera_from_world is None else camera_from_world, "camera_from_world"
    )
    matrix = np.array([[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]) @ PinholeCamera(camera_matrix).matrix
    toward_light = view[:3, :3] @ np.asarray(light) / np.linalg.norm(np.asarray(light))
    points, faces, colors = [np.empty((0, 3))], [np.empty((0, 3), np.int64)], [np.empty((0, 3))]
    for body in bodies:
        pose = view @ as_pose(body.pose, "a body's pose")
        placed = body.mesh.vertices @ pose[:3, :3].T + pose[:3, 3]
        a, b, c = placed[body.mesh.faces.T]
        normals = np.cross(b - a, c - a)
        normals *= (-np.sign(np.vecdot(normals, a)) / np.linalg.norm(normals, axis=1).clip(1e-300))[
            :, None
        ]
        colors.append((0.65 + 0.35 * normals @ toward_light)[:, None] * np.asarray(body.color))
        faces.append(body.mesh.faces + sum(map(len, points)))
        points.append(placed @ matrix.T)
    face_at = rasterize(np.vstack(points), np.vstack(faces), (2 * width, 2 * height))[1]
    image = np.empty((height, width, 3), np.float32)
    image[:] = background
    _paint(face_at, np.vstack(colors).astype(np.float32), image)
    if noise:
        image += noise * np.random.default_rng(rng).standard_normal(image.shape, np.float32)
    return np.rint(image, out=image).clip(0, 255, out=image).astype(np.uint8)


@fast_kernel
def _paint(face_at: NDArray[np.int32], colors: Floats32, image: Floats32) -> None:
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            for channel in range(3):
                total = 0.0
                for sample in range(4):
                    face = face_at[2 * y + sample // 2, 2 * x + sample % 2]
                    total += image[y, x, channel] if face < 0 else colors[face, channel]
                image[y, x, channel] = total / 4
