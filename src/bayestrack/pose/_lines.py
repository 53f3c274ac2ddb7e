"""Search lines: short runs of pixels across a projected edge, along which each cue measures.

A line is a row of numbers, in the columns named below.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import fast_kernel, inline_kernel
from bayestrack._frames import as_rgb
from bayestrack._types import Floats, Floats32, Image
from bayestrack.pose._camera import project_point

U, V, NU, NV = 0, 1, 2, 3  # the projected point, and the outward unit normal
SCALE = 4  # pixels for each radius of the mesh; 0 if the point is out of view
BEARING = 5  # of the point from the object's centre, in turns from 0 to 1
JACOBIAN = 6  # six columns: how a step moves the point along the normal
OFFSET, VARIANCE = 12, 13  # where a cue finds the edge along the normal, in pixels
STRENGTH = 14  # how clearly, from 0 to 1
SUPPORT = 15  # the strength, if the fitted pose agrees
N_COLUMNS = 16

# The bytes; the width and height; and the bytes to the next pixel and to the next channel.
Pixels: TypeAlias = tuple[Image, int, int, int, int]


def as_pixels(frame: ArrayLike, shape: tuple[int, ...] | None = None) -> Pixels:
    """A frame as the kernels take it. Gray frames are not copied to RGB, which is slow."""
    image = np.asarray(frame)
    usual = image.dtype == np.uint8 and image.shape[2:] in ((), (1,), (3,), (4,))
    if not (usual and image.shape[:2] == shape):
        image = as_rgb(frame, shape)
    height, width = image.shape[:2]
    if not (image.flags.c_contiguous and image.flags.writeable):
        image = image.copy()
    channels = image.size // (width * height)
    return image.reshape(-1), width, height, channels, int(channels > 1)


@fast_kernel
def project_lines(points: Floats32, pose: Floats, lens: Floats, frame: Pixels) -> Floats:
    lines = np.zeros((len(points), N_COLUMNS))
    for i in range(len(points)):
        x, y, z = rotate(pose, points[i, 0], points[i, 1], points[i, 2])
        depth = z + pose[2, 3]
        u, v, ux, uy, uz, vx, vy, vz = project_point(lens, x + pose[0, 3], y + pose[1, 3], depth)
        tx, ty, tz = rotate(pose, points[i, 3], points[i, 4], points[i, 5])
        nu, nv = vx * tx + vy * ty + vz * tz, -ux * tx - uy * ty - uz * tz
        length = math.sqrt(nu * nu + nv * nv)
        if not (2 < u < frame[1] - 3 and 2 < v < frame[2] - 3 and length > 0):
            continue
        nu, nv = nu / length, nv / length
        gx, gy, gz = nu * ux + nv * vx, nu * uy + nv * vy, nu * uz + nv * vz
        across, down = ux * x + uy * y + uz * z, vx * x + vy * y + vz * z
        # Not the true angle, but it rises with it, and needs no arctangent.
        quarter = (1 - across / (abs(across) + abs(down) + 1e-9)) / 4
        lines[i, U], lines[i, V], lines[i, NU], lines[i, NV] = u, v, nu, nv
        lines[i, SCALE] = math.sqrt(gx * gx + gy * gy)
        lines[i, BEARING] = quarter if down >= 0 else 0.9999 - quarter
        lines[i, JACOBIAN], lines[i, JACOBIAN + 1], lines[i, JACOBIAN + 2] = gx, gy, gz
        lines[i, JACOBIAN + 3] = y * gz - z * gy
        lines[i, JACOBIAN + 4] = z * gx - x * gz
        lines[i, JACOBIAN + 5] = x * gy - y * gx
    return lines


@fast_kernel
def rotate(pose: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@inline_kernel
def locate(width: int, height: int, u: float, v: float) -> tuple[int, float, float]:
    """The pixel up and left of a point, and the point's place in it. The border repeats."""
    u, v = min(max(u, 0.0), width - 1.001), min(max(v, 0.0), height - 1.001)
    x, y = int(u), int(v)
    return y * width + x, u - x, v - y


@fast_kernel
def interpolate(data: Image, at: int, right: int, down: int, a: float, b: float) -> float:
    """Bilinear interpolation from the byte `at`. Unsigned indices skip the check for negatives."""
    top = (1 - a) * data[np.uint64(at)] + a * data[np.uint64(at + right)]
    bottom = (1 - a) * data[np.uint64(at + down)] + a * data[np.uint64(at + down + right)]
    return float(top + b * (bottom - top))


@inline_kernel
def peak_offset(before: float, at: float, after: float) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    return 0.5 * (after - before) / (2 * at - before - after + 1e-9)
