"""The texture cue: marks on the surface, remembered from a recent frame and found again.

A mark is a row: its position; the direction along it; the length of a sample, in radii; the
channel in which it is clearest; and its profile, with zero mean and unit norm.
"""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32
from bayestrack.pose._camera import project_point
from bayestrack.pose._lines import (
    NU,
    NV,
    OFFSET,
    SCALE,
    STRENGTH,
    VARIANCE,
    Pixels,
    U,
    V,
    interpolate,
    locate,
    peak_offset,
    project_lines,
)

_LENGTH, _CHANNEL, _PROFILE = 6, 7, 8
_SAMPLES = 8
_REACH = 5
_MAX_MARKS = 64
_FAINTEST = 20  # gray levels across two samples
NO_MARKS = np.empty((0, _PROFILE + _SAMPLES), np.float32)


@fast_kernel
def find_marks(
    surface: Floats32, pose: Floats, lens: Floats, frame: Pixels, step: float
) -> Floats32:
    """The steepest change of color beside each surface point, where it is steep enough."""
    data, width, height, stride, channel = frame
    marks = np.zeros((_MAX_MARKS, _PROFILE + _SAMPLES), np.float32)
    point, normal, slopes = np.empty(3), np.empty(3), np.empty((2, 3))
    n, gap = 0, int(step + 0.5)
    for i in range(len(surface)):
        for row in range(3):
            point[row] = pose[row, 3]
            for k in range(3):
                point[row] += pose[row, k] * surface[i, k]
        u, v, ux, uy, uz, vx, vy, vz = project_point(lens, point[0], point[1], point[2])
        if not (4 * gap < u < width - 4 * gap - 1 and 4 * gap < v < height - 4 * gap - 1):
            continue
        steepest, du, dv, gu, gv = float(_FAINTEST**2), 0.0, 0.0, 0.0, 0.0
        for y in range(int(v + 0.5) - 2 * gap, int(v + 0.5) + 3 * gap, 2 * gap):
            for x in range(int(u + 0.5) - 2 * gap, int(u + 0.5) + 3 * gap, 2 * gap):
                for c in range(1 + 2 * channel):
                    at, right, down = (
                        (y * width + x) * stride + c,
                        gap * stride,
                        gap * stride * width,
                    )
                    a = float(data[at + right]) - float(data[at - right])
                    b = float(data[at + down]) - float(data[at - down])
                    if a * a + b * b > steepest:
                        steepest, du, dv, gu, gv = a * a + b * b, x - u, y - v, a, b
                        marks[n, _CHANNEL] = c
        for k in range(3):
            normal[k] = surface[i, 3 + k]
            slopes[0, k] = ux * pose[0, k] + uy * pose[1, k] + uz * pose[2, k]
            slopes[1, k] = vx * pose[0, k] + vy * pose[1, k] + vz * pose[2, k]
        # The moves in the tangent plane that shift the point by one pixel across, and one down.
        area = 0.0
        for k in range(3):
            p, q = (k + 1) % 3, (k + 2) % 3
            area += slopes[0, k] * (slopes[1, p] * normal[q] - slopes[1, q] * normal[p])
        steep = math.sqrt(gu * gu + gv * gv)
        if steep == 0 or abs(area) < 0.3 * ux * vy:
            continue
        for k in range(3):
            p, q = (k + 1) % 3, (k + 2) % 3
            across = (slopes[1, p] * normal[q] - slopes[1, q] * normal[p]) / area
            downward = (normal[p] * slopes[0, q] - normal[q] * slopes[0, p]) / area
            marks[n, k] = surface[i, k] + du * across + dv * downward
            marks[n, 3 + k] = (gu * downward - gv * across) / steep
        n += 1
        if n == _MAX_MARKS:
            break
    marks = marks[:n]
    lines, profile = project_lines(marks, pose, lens, frame), np.empty(_SAMPLES)
    for i in range(n):
        _sample(lines, i, frame, int(marks[i, _CHANNEL]), step, profile)
        mean = square = 0.0
        for value in profile:
            mean, square = mean + value / _SAMPLES, square + value * value
        norm = math.sqrt(max(square - _SAMPLES * mean * mean, 1e-6))
        for k in range(_SAMPLES):
            marks[i, _PROFILE + k] = (profile[k] - mean) / norm
        marks[i, _LENGTH] = step / max(lines[i, SCALE], 1.0)
    return marks


@fast_kernel
def measure_marks(lines: Floats, marks: Floats32, frame: Pixels) -> None:
    """The shift along each line that correlates best with the mark's profile."""
    run, match = np.empty(_SAMPLES + 2 * _REACH), np.empty(2 * _REACH + 1)
    for i in range(len(lines)):
        if lines[i, SCALE] == 0:
            continue
        step = marks[i, _LENGTH] * lines[i, SCALE]
        _sample(lines, i, frame, int(marks[i, _CHANNEL]), step, run)
        for shift in range(len(match)):
            total = square = product = 0.0
            for k in range(_SAMPLES):
                value = run[shift + k]
                total, square = total + value, square + value * value
                product += value * marks[i, _PROFILE + k]
            match[shift] = product / math.sqrt(square - total * total / _SAMPLES + 40)
        best = 0.0
        for shift in range(1, len(match) - 1):
            if match[shift] > max(match[shift - 1], match[shift + 1], 0.6):
                offset = (
                    shift - _REACH + peak_offset(match[shift - 1], match[shift], match[shift + 1])
                )
                clear = min((match[shift] - 0.6) / 0.3, 1.0)
                if clear / (1 + (offset / _REACH) ** 2) > best:
                    best = clear / (1 + (offset / _REACH) ** 2)
                    lines[i, OFFSET], lines[i, STRENGTH] = offset * step, clear
                    lines[i, VARIANCE] = (0.25 * step) ** 2 / clear


@fast_kernel
def _sample(lines: Floats, i: int, frame: Pixels, channel: int, step: float, out: Floats) -> None:
    data, width, height, stride, spacing = frame
    for k in range(len(out)):
        along = (k - (len(out) - 1) / 2) * step
        u, v = lines[i, U] + along * lines[i, NU], lines[i, V] + along * lines[i, NV]
        pixel, a, b = locate(width, height, u, v)
        out[k] = interpolate(data, pixel * stride + channel * spacing, stride, stride * width, a, b)
