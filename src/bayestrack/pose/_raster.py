"""A depth buffer for triangles, which prepares viewpoints and renders simulated frames."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Ints


def rasterize(
    points: ArrayLike, faces: ArrayLike, size: tuple[int, int]
) -> tuple[Floats32, NDArray[np.int32]]:
    """The nearest face at each pixel of an image, whichever way it is wound.

    Parameters
    ----------
    points : (n, 3) array
        Points in the camera's axes, multiplied by the camera matrix: (u z, v z, z).
    faces : (m, 3) array
    size : (width, height)

    Returns
    -------
    nearness, face : (height, width) arrays
        1 / z and the face's index; 0 and -1 where there is none.

    Examples
    --------
    >>> rasterize([[-1, -1, 1], [2.5, -1, 1], [-1, 2.5, 1]], [[0, 1, 2]], (2, 2))[1].tolist()
    [[0, 0], [0, -1]]
    """
    placed, corners = np.array(points, np.float64, order="C"), np.array(faces, np.int64, order="C")
    if placed.shape[1:] != (3,) or corners.shape[1:] != (3,):
        raise ValueError("points and faces must both have three columns")
    if corners.size and not 0 <= corners.min() <= corners.max() < len(placed):
        raise ValueError(f"faces must index the {len(placed)} points, from 0")
    nearness, face_at = np.zeros(size[::-1], np.float32), np.full(size[::-1], -1, np.int32)
    _draw(placed, corners, nearness, face_at)
    return nearness, face_at


@fast_kernel
def _draw(points: Floats, faces: Ints, nearness: Floats32, face_at: NDArray[np.int32]) -> None:
    """The edge functions are homogeneous, so a face behind the camera needs no clipping."""
    height, width = nearness.shape
    pixels = np.empty((len(points), 2))
    for i in range(len(points)):
        pixels[i, 0] = points[i, 0] / points[i, 2]
        pixels[i, 1] = points[i, 1] / points[i, 2]
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        az, bz, cz = points[a, 2], points[b, 2], points[c, 2]
        left, right, top, bottom = 0.0, width - 1.0, 0.0, height - 1.0
        if min(az, bz, cz) > 0:
            left = max(left, np.ceil(min(pixels[a, 0], pixels[b, 0], pixels[c, 0])))
            right = min(right, np.floor(max(pixels[a, 0], pixels[b, 0], pixels[c, 0])))
            top = max(top, np.ceil(min(pixels[a, 1], pixels[b, 1], pixels[c, 1])))
            bottom = min(bottom, np.floor(max(pixels[a, 1], pixels[b, 1], pixels[c, 1])))
        if left > right or top > bottom or max(az, bz, cz) <= 0:
            continue
        ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
        cx, cy = points[c, 0], points[c, 1]
        x0, y0, k0 = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
        x1, y1, k1 = cy * az - cz * ay, cz * ax - cx * az, cx * ay - cy * ax
        x2, y2, k2 = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
        scale = 1 / (ax * x0 + ay * y0 + az * k0)
        if not math.isfinite(scale):
            continue
        slope = (x0 + x1 + x2) * scale
        for y in range(int(top), int(bottom) + 1):
            low, high, level = left, right, 0.0
            for step, start in ((x0, y0 * y + k0), (x1, y1 * y + k1), (x2, y2 * y + k2)):
                level += start * scale
                # The margin keeps rounding from opening a crack between two faces.
                if step * scale > 0:
                    low = max(low, -start / step - 1e-7)
                elif step * scale < 0:
                    high = min(high, -start / step + 1e-7)
                elif start * scale < 0:
                    high = -1.0
            if low <= high:
                for x in range(int(np.ceil(low)), int(high) + 1):
                    value = np.float32(level + slope * x)
                    if value > nearness[y, x]:
                        nearness[y, x] = value
                        face_at[y, x] = face
