"""Generated meshes, in metres. Each stands on z = 0, with z up."""

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats, Ints
from bayestrack.pose import Mesh

__all__ = ["bowl_mesh", "box_mesh", "cup_mesh", "flute_mesh", "glass_mesh", "revolved_mesh"]


def box_mesh(size: ArrayLike = 0.06, *, open_top: bool = False) -> Mesh:
    """A box with sides `size`: one length, or one for each of x, y and z."""
    corners = np.array([[x, y, z] for z in (0, 1) for y in (-0.5, 0.5) for x in (-0.5, 0.5)])
    sides = [[0, 2, 3, 1], [0, 1, 5, 4], [1, 3, 7, 5], [3, 2, 6, 7], [2, 0, 4, 6], [4, 5, 7, 6]]
    quads = np.array(sides[:5] if open_top else sides)
    return Mesh(corners * np.asarray(size), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))


def revolved_mesh(profile: ArrayLike, segments: int = 64) -> Mesh:
    """The surface that a profile of (radius, height) points sweeps about the z axis."""
    radius, height = np.asarray(profile, dtype=np.float64).T[..., None]
    angles = np.arange(segments) * (2 * np.pi / segments)
    rings = np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), height)
    return Mesh(*_tube(np.stack(rings, axis=-1)))


def glass_mesh(segments: int = 64) -> Mesh:
    """A tapered tumbler, 12 cm tall."""
    profile = [(0, 0), (29, 0), (39, 120), (36.5, 120), (27, 10), (0, 10)]
    return revolved_mesh(np.divide(profile, 1000), segments)


def flute_mesh(segments: int = 64) -> Mesh:
    """A champagne flute, 21 cm tall, on a stem 8 mm thick."""
    foot = [(0, 0), (33, 0), (33, 2), (10, 6), (4, 14), (4, 80)]
    outside = [(10, 90), (19, 106), (25, 128), (28, 155), (27.5, 185), (25, 210)]
    inside = [(radius - 1.5, height) for radius, height in reversed(outside)]
    return revolved_mesh(np.divide([*foot, *outside, *inside, (0, 88)], 1000), segments)


def bowl_mesh(segments: int = 64) -> Mesh:
    """A bowl, 16 cm across."""
    outside = [(38, 0), (54, 10), (67, 25), (76, 42), (80, 58)]
    inside = [(radius - 3, max(height, 4)) for radius, height in reversed(outside)]
    return revolved_mesh(np.divide([(0, 0), *outside, *inside, (0, 4)], 1000), segments)


def cup_mesh(segments: int = 64) -> Mesh:
    """A cup, 7 cm tall, with a handle toward +x."""
    outside = [(24, 0), (32, 10), (38, 30), (41, 70)]
    inside = [(radius - 3, max(height, 5)) for radius, height in reversed(outside)]
    body = revolved_mesh(np.divide([(0, 0), *outside, *inside, (0, 5)], 1000), segments)
    along = np.linspace(-1.85, 1.65, 17)[:, None]
    around = np.arange(12) * (np.pi / 6)
    reach = 20 + 4 * np.cos(around)
    x, y, z = 41 + reach * np.cos(along), 5 * np.sin(around), 39 + reach * np.sin(along)
    vertices, faces = _tube(np.stack(np.broadcast_arrays(x, y, z), axis=-1) / 1000)
    return Mesh(
        np.vstack([body.vertices, vertices]), np.vstack([body.faces, faces + len(body.vertices)])
    )


def _tube(rings: Floats) -> tuple[Floats, Ints]:
    """Join each closed ring of vertices to the next."""
    index = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    turned = np.roll(index, -1, axis=1)
    corners = [index[:-1], turned[:-1], turned[1:], index[:-1], turned[1:], index[1:]]
    return rings.reshape(-1, 3), np.stack(corners, axis=-1).reshape(-1, 3)
