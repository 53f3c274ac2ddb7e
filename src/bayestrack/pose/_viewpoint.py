"""What a mesh shows from one viewpoint: points on its contour, its inner edges and its surface.

The mesh fits the unit sphere. A point is a row of eight numbers: its position; a direction (the
edge's tangent, or the surface's normal); and how far the object, then the background, go on
unbroken from it across the contour.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Ints
from bayestrack.pose._raster import rasterize

INSIDE, OUTSIDE = 6, 7
N_CONTOUR, N_INNER, N_SURFACE = 128, 64, 128

_SIDE = 96  # of the square image, in pixels
_CELL = 1.5  # side of the cells that index the probes
_CELLS = int(_SIDE / _CELL)
_MAX_PROBES = 1500
_GOLDEN = 0.6180339887498949
_HIDDEN, _CONTOUR, _INNER = 0, 1, 2


class Viewpoint(NamedTuple):
    """Any leading part of each array is spread evenly over the whole."""

    contour: Floats32
    inner: Floats32
    surface: Floats32
    lengths: tuple[float, float]  # of the contour and of the inner edges


def look_at_origin(eye: Floats) -> Floats:
    """The rotation from object to camera axes for a camera at `eye`, with any roll."""
    x, y, z = (-eye / math.hypot(*eye)).tolist()
    sign = math.copysign(1.0, z)
    a = -1 / (sign + z)
    b = x * y * a
    return np.array(
        [[1 + sign * x * x * a, sign * b, -sign * x], [b, sign + y * y * a, -y], [x, y, z]]
    )


def sample_viewpoint(
    vertices: Floats, faces: Ints, normals: Floats, edges: Ints, eye: Floats
) -> Viewpoint:
    """`edges` holds two ends, the far corner of each of two faces, and whether it is a crease."""
    distance = math.hypot(*eye)
    focal, middle = (_SIDE / 2 - 2) * math.sqrt(distance**2 - 1), (_SIDE - 1) / 2
    rotation, shift = look_at_origin(eye), -middle / focal
    matrix = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]]) @ rotation
    back = rotation.T @ np.array([[1 / focal, 0, shift], [0, 1 / focal, shift], [0, 0, 1]])
    points = (vertices - eye) @ matrix.T
    nearness, face_at = rasterize(points, faces, (_SIDE, _SIDE))
    pixels = points[:, :2] / points[:, 2:]
    probes, spacing = _place_probes(points, pixels, edges, nearness)
    kinds, order = _classify_probes(probes, points, pixels, faces)
    contour, inner = order[kinds[order] == _CONTOUR], order[kinds[order] == _INNER]
    return Viewpoint(
        _edge_points(probes, contour, N_CONTOUR, nearness, back, eye),
        _edge_points(probes, inner, N_INNER, nearness, back, eye),
        _surface_points(nearness, face_at, normals, back, eye),
        (len(contour) * spacing, len(inner) * spacing),
    )


@fast_kernel
def _place_probes(
    points: Floats, pixels: Floats, edges: Ints, nearness: Floats32
) -> tuple[Floats, float]:
    """Rows (u, v, z, outward normal, crease) along edges that fold or turn away; their spacing."""
    chosen = np.empty((len(edges), 2), np.int64)
    count, total = 0, 0.0
    for edge in range(len(edges)):
        a, b, c, d = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        u, v = pixels[a, 0], pixels[a, 1]
        du, dv = pixels[b, 0] - u, pixels[b, 1] - v
        first = dv * (pixels[c, 0] - u) - du * (pixels[c, 1] - v)
        second = dv * (pixels[d, 0] - u) - du * (pixels[d, 1] - v)
        # Both faces on one side make an outline, however they are wound.
        if first * second >= 0 or edges[edge, 4]:
            chosen[count, 0], chosen[count, 1] = edge, -1 if first + second > 0 else 1
            total += math.sqrt(du * du + dv * dv)
            count += 1
    spacing = max(1.0, total / _MAX_PROBES)
    probes = np.empty((int(total / spacing) + 2, 6))
    n, along = 0, spacing / 2
    for i in range(count):
        edge, sign = chosen[i, 0], chosen[i, 1]
        a, b = edges[edge, 0], edges[edge, 1]
        du, dv = pixels[b, 0] - pixels[a, 0], pixels[b, 1] - pixels[a, 1]
        length = math.sqrt(du * du + dv * dv)
        while along < length:
            share = along / length
            probes[n, 0], probes[n, 1] = pixels[a, 0] + share * du, pixels[a, 1] + share * dv
            probes[n, 2] = 1 / ((1 - share) / points[a, 2] + share / points[b, 2])
            probes[n, 3], probes[n, 4] = sign * dv / length, -sign * du / length
            probes[n, 5] = edges[edge, 4]
            x, y = int(probes[n, 0]), int(probes[n, 1])
            around = min(
                nearness[y, x], nearness[y, x + 1], nearness[y + 1, x], nearness[y + 1, x + 1]
            )
            if around * (probes[n, 2] - 0.02) < 1:  # else plainly hidden
                n += 1
            along += spacing
        along -= length
    return probes[:n], spacing


@fast_kernel
def _classify_probes(
    probes: Floats, points: Floats, pixels: Floats, faces: Ints
) -> tuple[Ints, Ints]:
    """What each probe is, and an order that runs across the image.

    The depth just outside a probe comes from the faces themselves. A depth buffer would mistake
    a hidden edge within a pixel of the contour for the contour, and so shrink the object.
    """
    n = len(probes)
    first = np.empty(_CELLS * _CELLS, np.int64)
    following, kinds, order = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    beside = np.empty((n, 3))
    for cell in range(len(first)):
        first[cell] = -1
    for i in range(n):
        u, v = probes[i, 0] + 0.01 * probes[i, 3], probes[i, 1] + 0.01 * probes[i, 4]
        beside[i, 0], beside[i, 1], beside[i, 2] = u, v, np.inf
        cell = int(v / _CELL) * _CELLS + int(u / _CELL)
        following[i], first[cell] = first[cell], i
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        au, av, bu, bv = pixels[a, 0], pixels[a, 1], pixels[b, 0], pixels[b, 1]
        cu, cv = pixels[c, 0], pixels[c, 1]
        scale = 1 / ((bu - au) * (cv - av) - (bv - av) * (cu - au))
        for row in range(int(min(av, bv, cv) / _CELL), int(max(av, bv, cv) / _CELL) + 1):
            for column in range(int(min(au, bu, cu) / _CELL), int(max(au, bu, cu) / _CELL) + 1):
                i = first[row * _CELLS + column]
                while i >= 0:
                    u, v = beside[i, 0] - au, beside[i, 1] - av
                    s = (u * (cv - av) - v * (cu - au)) * scale
                    t = (v * (bu - au) - u * (bv - av)) * scale
                    if (s >= -1e-9) & (t >= -1e-9) & (s + t <= 1 + 1e-9):
                        near = (1 - s - t) / points[a, 2] + s / points[b, 2] + t / points[c, 2]
                        beside[i, 2] = min(beside[i, 2], 1 / near)
                    i = following[i]
    count = 0
    for cell in range(len(first)):
        i = first[cell]
        while i >= 0:
            drop = beside[i, 2] - probes[i, 2]
            inner = drop > 0.06 or (probes[i, 5] > 0 and drop > -0.004)
            kinds[i] = _CONTOUR if drop == np.inf else _INNER if inner else _HIDDEN
            order[count] = i
            count += 1
            i = following[i]
    return kinds, order


@fast_kernel
def _edge_points(
    probes: Floats, chosen: Ints, most: int, nearness: Floats32, back: Floats, eye: Floats
) -> Floats32:
    result = np.empty((min(most, len(chosen)), 8), np.float32)
    focal = 1 / math.sqrt(back[0, 0] ** 2 + back[1, 0] ** 2 + back[2, 0] ** 2)
    for k in range(len(result)):
        i = chosen[int(k * _GOLDEN % 1 * len(chosen))]
        u, v, z, nu, nv = probes[i, 0], probes[i, 1], probes[i, 2], probes[i, 3], probes[i, 4]
        for axis in range(3):
            result[k, axis] = eye[axis] + z * (
                back[axis, 0] * u + back[axis, 1] * v + back[axis, 2]
            )
            result[k, 3 + axis] = focal * (back[axis, 1] * nu - back[axis, 0] * nv)
        for column, sign in ((INSIDE, -1), (OUTSIDE, 1)):
            reach = 1
            while reach < _SIDE // 4:
                x, y = int(u + sign * reach * nu + 0.5), int(v + sign * reach * nv + 0.5)
                filled = 0 <= x < _SIDE and 0 <= y < _SIDE and nearness[y, x] > 0
                if filled == (sign > 0):
                    break
                reach += 1
            result[k, column] = (reach - 0.5) * z / focal
    return result


@fast_kernel
def _surface_points(
    nearness: Floats32, face_at: NDArray[np.int32], normals: Floats, back: Floats, eye: Floats
) -> Floats32:
    """Points away from the contour and from steps in depth, with normals that face the eye."""
    result = np.empty((N_SURFACE, 8), np.float32)
    n = 0
    for k in range(8 * N_SURFACE):
        # The plastic number's sequence covers a square evenly at every length.
        x = 3 + int(k * 0.7548776662466927 % 1 * (_SIDE - 6))
        y = 3 + int(k * 0.5698402909980532 % 1 * (_SIDE - 6))
        z = 1 / np.float64(nearness[y, x])
        across = 1 / nearness[y, x - 3] + 1 / nearness[y, x + 3] - 2 * z
        down = 1 / nearness[y - 3, x] + 1 / nearness[y + 3, x] - 2 * z
        if not abs(across) + abs(down) < 0.06:
            continue
        facing = 0.0
        for axis in range(3):
            ray = back[axis, 0] * x + back[axis, 1] * y + back[axis, 2]
            result[n, axis] = eye[axis] + z * ray
            facing -= ray * normals[face_at[y, x], axis]
        for axis in range(3):
            result[n, 3 + axis] = math.copysign(1.0, facing) * normals[face_at[y, x], axis]
        result[n, INSIDE] = result[n, OUTSIDE] = 0
        n += 1
        if n == N_SURFACE:
            break
    return result[:n]
