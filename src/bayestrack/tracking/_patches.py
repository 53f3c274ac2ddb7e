"""A box of the frame, resampled to a fixed size."""

import numpy as np
from numpy import float32, uint32

from bayestrack._compile import fast_kernel, inline_kernel
from bayestrack._types import Floats, Floats32, Image


@inline_kernel
def _taps(position: float, step: float, length: int) -> tuple[int, int, float32]:
    """Two pixels and the weight of the second: interpolation, or an average when shrinking."""
    if step > 2:
        first, second = np.floor(position - step / 4), np.floor(position + step / 4)
        weight = 0.5
    else:
        first = np.floor(position - 0.5)
        second, weight = first + 1, position - 0.5 - first
        if step > 1.4:
            weight = 0.25 + 0.5 * weight
    last = length - 1.0
    return int(min(max(first, 0.0), last)), int(min(max(second, 0.0), last)), float32(weight)


@fast_kernel
def sample_patch(image: Image, box: Floats, rows: int, columns: int) -> Floats32:
    """`(3, rows, columns)` RGB values. Past the border, the edge pixels repeat."""
    step_x, step_y = box[2] / columns, box[3] / rows
    lefts, rights = np.empty(columns, uint32), np.empty(columns, uint32)
    weights = np.empty(columns, float32)
    start = stop = 0
    for j in range(columns):
        left, right, weights[j] = _taps(box[0] + (j + 0.5) * step_x, step_x, image.shape[1])
        start, stop = start if j else 3 * left, 3 * right + 3
        lefts[j], rights[j] = 3 * left - start, 3 * right - start

    lines = image.reshape(image.shape[0], 3 * image.shape[1])
    line = np.empty(stop - start, float32)
    patch = np.empty((3, rows, columns), float32)
    for i in range(rows):
        above, below, weight = _taps(box[1] + (i + 0.5) * step_y, step_y, image.shape[0])
        upper, lower = lines[above, start:stop], lines[below, start:stop]
        for k in range(len(line)):
            line[k] = float32(upper[k]) + weight * (float32(lower[k]) - float32(upper[k]))
        for j in range(columns):
            for channel in range(3):
                value = line[lefts[j] + uint32(channel)]
                patch[channel, i, j] = value + weights[j] * (
                    line[rights[j] + uint32(channel)] - value
                )
    return patch
