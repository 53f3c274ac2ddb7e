"""How far a round body has turned, from a pattern on it that is too faint to give marks.

Dents, speckles and facets are each lost in the noise, but a thousand pixels of them are not.
"""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32
from bayestrack.pose._camera import project_point
from bayestrack.pose._lines import Pixels, interpolate, locate, peak_offset, rotate

_LENGTH = 13  # cells in an arc
_REACH = 3  # cells each way
_CELL = 1.9  # pixels, at one radius from the axis
_SIDEWAYS = 0.7  # the sine of the bearing past which an arc would leave the body
_BERTH = 0.2  # radii
_SPAN = 2  # cells each way, over which the curvature is taken
_CLEAR, _HALF_SURE = 3.0, 5.0  # correlations, in deviations of those that noise has
_FADING = 0.85  # of the pattern, in a frame
_TILT, _ZOOM = 0.15, 0.4  # changes of the view after which other arcs are taken


class Grain:
    """Short arcs about the axis, and the mean of what the last frames showed along them."""

    def __init__(self) -> None:
        self._arcs, self._pattern = np.empty((0, 3)), np.empty((0, _LENGTH), np.float32)
        self._view, self._cell = (math.inf, 1.0), 1.0
        self._shift = self._clarity = 0.0  # the first in cells, from the pattern to the camera

    def turn(
        self,
        frame: Pixels,
        lens: Floats,
        upright: Floats,
        surface: Floats,
        handle: Floats,
        expected: float,
    ) -> float | None:
        """The change of the camera's bearing since the last call, if the pattern shows it.

        `upright` is the camera from axes whose z is the body's axis, and whose x points to the
        camera's side. `surface` holds visible points in those axes, and `handle` points on it.
        """
        shift = self._shift + expected / self._cell
        now = _sample(frame, lens, upright, self._arcs, handle, self._cell, shift)
        likeness, error = _match(self._pattern, now)
        clarity = likeness * math.sqrt(now.size)
        self._clarity += 0.3 * (min(clarity, 4 * _CLEAR) - self._clarity)
        error *= clarity**2 / (clarity**2 + _HALF_SURE**2)
        turn, shift = expected + error * self._cell, shift + error
        distance = math.hypot(*upright[:3, 3])
        tilt = math.asin(upright[:3, 2] @ upright[:3, 3] / (distance + 1e-9))
        if abs(tilt - self._view[0]) > _TILT or abs(math.log(distance / self._view[1])) > _ZOOM:
            aside = np.abs(surface[:, 1]) < _SIDEWAYS * np.hypot(surface[:, 0], surface[:, 1])
            self._arcs, self._view, shift = surface[aside], (tilt, distance), 0.0
            self._cell = min(max(_CELL * distance / lens[0], 0.015), 0.06)
            self._pattern = np.zeros((len(self._arcs), _LENGTH), np.float32)
        # The pattern is moved by whole cells, which does not blur it.
        self._shift = shift - round(shift)
        now = _sample(frame, lens, upright, self._arcs, handle, self._cell, self._shift)
        self._pattern = _blended(self._pattern, now, round(shift))
        return turn if self._clarity > _CLEAR else None


@fast_kernel
def _sample(
    frame: Pixels,
    lens: Floats,
    upright: Floats,
    arcs: Floats,
    handle: Floats,
    cell: float,
    shift: float,
) -> Floats32:
    """The curvature of the brightness along each arc, which leaves out the smooth shading."""
    data, width, height, stride, channel = frame
    result, gray = np.zeros((len(arcs), _LENGTH), np.float32), np.empty(_LENGTH + 2 * _SPAN)
    cosines, sines = np.empty(len(gray)), np.empty(len(gray))
    for k in range(len(gray)):
        angle = (k - len(gray) // 2 - shift) * cell
        cosines[k], sines[k] = math.cos(angle), math.sin(angle)
    # A handle on the near side crosses the arcs faster than the body turns, so it is left out.
    left, right = np.inf, -np.inf
    for i in range(len(handle)):
        if handle[i, 0] > 0:
            left, right = min(left, handle[i, 1] - _BERTH), max(right, handle[i, 1] + _BERTH)
    for i in range(len(arcs)):
        if arcs[i, 0] > 0 and left < arcs[i, 1] < right:
            continue
        for k in range(len(gray)):
            a = cosines[k] * arcs[i, 0] - sines[k] * arcs[i, 1]
            b = sines[k] * arcs[i, 0] + cosines[k] * arcs[i, 1]
            x, y, z = rotate(upright, a, b, arcs[i, 2])
            u, v = project_point(lens, x + upright[0, 3], y + upright[1, 3], z + upright[2, 3])[:2]
            gray[k] = 0.0
            if 0 < u < width and 0 < v < height:
                pixel, a, b = locate(width, height, u, v)
                at, down = pixel * stride, stride * width
                gray[k] = (
                    interpolate(data, at, stride, down, a, b)
                    + interpolate(data, at + channel, stride, down, a, b)
                    + interpolate(data, at + 2 * channel, stride, down, a, b)
                ) / 3
        mean = 0.0
        for k in range(_LENGTH):
            bend = gray[k + _SPAN] - (gray[k] + gray[k + 2 * _SPAN]) / 2
            result[i, k] = bend / math.sqrt(bend * bend + 4)  # a highlight counts as a dent does
            mean += result[i, k] / _LENGTH
        for k in range(_LENGTH):
            result[i, k] -= mean
    return result


@fast_kernel
def _blended(pattern: Floats32, now: Floats32, shift: int) -> Floats32:
    result = now.copy()
    for i in range(len(now)):
        for k in range(max(-shift, 0), min(_LENGTH - shift, _LENGTH)):
            result[i, k] += _FADING * pattern[i, k + shift]
    return result


@fast_kernel
def _match(pattern: Floats32, now: Floats32) -> tuple[float, float]:
    """The correlation at the likeliest peak, and its shift."""
    sums, first, second = np.zeros(2 * _REACH + 1), 1e-9, 1e-9
    for i in range(len(now)):
        for k in range(_LENGTH):
            first, second = first + pattern[i, k] ** 2, second + now[i, k] ** 2
            for j in range(max(k - _REACH, 0), min(k + _REACH + 1, _LENGTH)):
                sums[j - k + _REACH] += now[i, k] * pattern[i, j]
    for j in range(len(sums)):
        sums[j] /= math.sqrt(first * second) * (1 - abs(j - _REACH) / _LENGTH)
    best = likeness = shift = 0.0
    for j in range(1, len(sums) - 1):
        if sums[j] >= max(sums[j - 1], sums[j + 1]):
            peak = j - _REACH + peak_offset(sums[j - 1], sums[j], sums[j + 1])
            score = sums[j] / (1 + peak**2)  # facets repeat
            if score > best and abs(peak) < 1.5:
                best, likeness, shift = score, sums[j], peak
    return likeness, shift
