"""The edge cue: the nearest clear step in color along each line, to a fraction of a pixel."""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats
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
)

_FAINT = 10.0  # gray levels: a step of this height counts half


@fast_kernel
def measure_edges(lines: Floats, frame: Pixels, step: float, reach: int) -> None:
    """Search `reach` steps each way, on two rails, whose difference gives an edge's slant."""
    data, width, height, stride, channel = frame
    n, channels, down = 2 * reach + 5, 1 + 2 * channel, stride * width
    rails, slope, slant = np.empty((n, 2, 3)), np.zeros(n), np.empty(n)
    for i in range(len(lines)):
        if lines[i, SCALE] == 0:
            continue
        du, dv = lines[i, NU] * step, lines[i, NV] * step
        for k in range(n):
            for rail in range(2):
                along, aside = k - reach - 2, 1.5 * rail - 0.75
                u, v = lines[i, U] + along * du - aside * dv, lines[i, V] + along * dv + aside * du
                pixel, a, b = locate(width, height, u, v)
                rails[k, rail, 0] = interpolate(data, pixel * stride, stride, down, a, b)
                if channel:
                    rails[k, rail, 1] = interpolate(data, pixel * stride + 1, stride, down, a, b)
                    rails[k, rail, 2] = interpolate(data, pixel * stride + 2, stride, down, a, b)
        for k in range(1, n - 1):
            across = sideways = 0.0
            for c in range(channels):
                rise = (
                    rails[k + 1, 0, c]
                    + rails[k + 1, 1, c]
                    - rails[k - 1, 0, c]
                    - rails[k - 1, 1, c]
                )
                across += rise * rise
                sideways += (rails[k, 1, c] - rails[k, 0, c]) ** 2
            slope[k] = math.sqrt(across / channels) / 2
            slant[k] = sideways * 7 / (across + 1e-9)  # the squared tangent of the angle
        best, total = 0.0, 1e-9
        for k in range(2, n - 2):
            if slope[k] > slope[k - 1] and slope[k] >= slope[k + 1]:
                clear = slope[k] ** 2 / (slope[k] ** 2 + _FAINT**2) / (1 + 4 * slant[k])
                offset = k - reach - 2 + peak_offset(slope[k - 1], slope[k], slope[k + 1])
                score = clear / (1 + (2 * offset / reach) ** 2)
                total += score
                if score > best:
                    best = score
                    lines[i, OFFSET], lines[i, STRENGTH] = offset * step, clear
        lines[i, STRENGTH] *= best / total
        lines[i, VARIANCE] = (0.1 * step) ** 2 / (lines[i, STRENGTH] + 0.01)
