"""How far the camera has gone around a standing object, from the ground about its foot."""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32
from bayestrack.pose._camera import project_point
from bayestrack.pose._lines import Pixels, peak_offset
from bayestrack.pose._rigid import cross_matrix

_BEARINGS = 192
_CELL = 2 * np.pi / _BEARINGS
_RINGS = np.geomspace(0.9, 7.0, 18)  # in radii
_DIRECTIONS = np.exp(1j * _CELL * np.arange(_BEARINGS)).view(np.float64).reshape(-1, 2)
_REACH = 5  # cells each way
_ALIKE, _FADED = 0.4, 0.6  # correlations: the least that is believed, and too low to keep a ring


class Ground:
    """Rings on the ground, sampled at bearings from the camera's, so that an orbit shifts them."""

    def __init__(self) -> None:
        self._rings: Floats32 | None = None
        self._shift = self._rate = 0.0  # in cells: since the rings were taken, and in a frame

    def turn(self, frame: Pixels, lens: Floats, foot: Floats, up: Floats) -> float | None:
        """The change of bearing since the last call, if the ground has kept its look.

        The ground passes through `foot`, with the normal `up`: both in the camera's axes.
        """
        toward, right = (foot @ up) * up - foot, cross_matrix(foot) @ up
        plane = np.array([foot, toward, right])
        plane[1:] /= math.hypot(*right) + 1e-12
        rings, last = _unroll(frame, lens, plane), self._shift
        likeness, self._shift = (
            (0.0, 0.0) if self._rings is None else _match(self._rings, rings, last + self._rate)
        )
        self._rate = (self._shift - last) * (likeness > _ALIKE)
        if likeness < _FADED or abs(self._shift) > 8:
            self._rings, self._shift = rings, 0.0
        return self._rate * _CELL if likeness > _ALIKE else None


@fast_kernel
def _unroll(frame: Pixels, lens: Floats, plane: Floats) -> Floats32:
    """The slope of the brightness around each ring; 0 behind the object and past the border.

    `plane` holds the rings' centre, the direction toward the camera, and that to the side.
    """
    data, width, height, stride, channel = frame
    slopes, gray = np.zeros((len(_RINGS), _BEARINGS), np.float32), np.empty(_BEARINGS)
    for ring in range(len(_RINGS)):
        for k in range(_BEARINGS):
            a, b = _RINGS[ring] * _DIRECTIONS[k, 0], _RINGS[ring] * _DIRECTIONS[k, 1]
            x = plane[0, 0] + a * plane[1, 0] + b * plane[2, 0]
            y = plane[0, 1] + a * plane[1, 1] + b * plane[2, 1]
            z = plane[0, 2] + a * plane[1, 2] + b * plane[2, 2]
            u, v = project_point(lens, x, y, z)[:2]
            gray[k] = np.nan
            if 0 < u < width - 1 and 0 < v < height - 1 and (a > 0 or abs(b) > 0.9):
                at = np.uint64((int(v + 0.5) * width + int(u + 0.5)) * stride)
                gray[k] = float(data[at]) + float(data[at + np.uint64(channel)])
        for k in range(_BEARINGS):
            slope = gray[k] - gray[k - 2]
            # Noise counts for little, and no edge for more than another.
            slopes[ring, k] = slope * abs(slope) / (slope * slope + 400) if slope == slope else 0
    return slopes


@fast_kernel
def _match(then: Floats32, now: Floats32, expected: float) -> tuple[float, float]:
    """The best correlation near an expected shift, and that shift."""
    sums, first = np.zeros(2 * _REACH + 1), round(expected) - _REACH
    energy = 1.0
    for ring in range(len(now)):
        for k in range(_BEARINGS):
            energy += (then[ring, k] ** 2 + now[ring, k] ** 2) / 2
        for i in range(len(sums)):
            shift, total = np.uint64((first + i) % _BEARINGS), np.float32(0)
            rest = np.uint64(_BEARINGS) - shift
            for k in range(rest):
                total += now[ring, k] * then[ring, k + shift]
            for k in range(shift):
                total += now[ring, k + rest] * then[ring, k]
            sums[i] += total
    best = 1
    for i in range(2, len(sums) - 1):
        best = i if sums[i] > sums[best] else best
    offset = peak_offset(sums[best - 1], sums[best], sums[best + 1])
    return sums[best] / energy, first + best + min(max(offset, -1.0), 1.0)
