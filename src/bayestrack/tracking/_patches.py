"""A box of the frame, resampled to a fixed size."""

import numpy as np
from numpy import float32, int32, uint32, uint64

from bayestrack._compile import fast_kernel, inline_kernel
from bayestrack._types import Floats, Floats32, Image


@inline_kernel
def _taps(at: float32, spread: float32, slope: float32, last: float32) -> tuple[int, int, float32]:
    """Two pixels and the weight of the second."""
    first = np.floor(at - spread)
    second = max(np.floor(at + spread), first + float32(1))
    return (  # type: ignore[return-value]
        uint32(int32(min(max(first, float32(0)), last))),
        uint32(int32(min(max(second, float32(0)), last))),
        float32(0.5) + slope * (at - float32(1) - first),
    )


@inline_kernel
def _channel(packed: uint32, channel: int) -> float32:
    return float32(int32((packed >> uint32(8 * channel)) & uint32(255)))


@fast_kernel
def sample_patch(
    image: Image, box: Floats, zoom: tuple[float, float], shape: tuple[int, int], turn: float
) -> Floats32:
    """`(3, *shape)` RGB values of the box, grown by `zoom` and turned clockwise about its centre.

    Past the border, the edge pixels repeat.
    """
    rows, columns = shape
    step_x, step_y = box[2] * zoom[0] / columns, box[3] * zoom[1] / rows
    step, cos, sin = np.sqrt(step_x * step_y), np.cos(turn), np.sin(turn)
    # Four pixels are interpolated, or spread out and averaged when the picture shrinks.
    spread = float32(max(step / 4, 0.5))
    slope = float32(0.0 if step > 2 else 0.5 if step > 1.4 else 1.0)
    along_x, along_y = float32(cos * step_x), float32(sin * step_x)
    last_x, last_y = float32(image.shape[1] - 1), float32(image.shape[0] - 1)
    pixels, width = image.reshape(image.size), uint32(image.shape[1])

    patch = np.empty((3, rows, columns), float32)
    corners, weights = np.empty((4, columns), uint32), np.empty((2, columns), float32)
    flat = corners.reshape(corners.size)
    for i in range(rows):  # three passes, so that only the fetching is left unvectorised
        u, v = (0.5 - columns / 2) * step_x, (i + 0.5 - rows / 2) * step_y
        x = float32(box[0] + box[2] / 2 + cos * u - sin * v)
        y = float32(box[1] + box[3] / 2 + sin * u + cos * v)
        for j in range(columns):
            count = float32(int32(j))
            left, right, weights[0, j] = _taps(x + count * along_x, spread, slope, last_x)
            top, bottom, weights[1, j] = _taps(y + count * along_y, spread, slope, last_y)
            corners[0, j], corners[1, j] = top * width + left, top * width + right
            corners[2, j], corners[3, j] = bottom * width + left, bottom * width + right
        for n in range(len(flat)):
            red = uint64(3) * uint64(flat[n])
            green, blue = uint32(pixels[red + uint64(1)]), uint32(pixels[red + uint64(2)])
            flat[n] = uint32(pixels[red]) | green << 8 | blue << 16
        for channel in range(3):
            line = patch[channel, i]
            for j in range(columns):
                upper, lower = _channel(corners[0, j], channel), _channel(corners[2, j], channel)
                upper += weights[0, j] * (_channel(corners[1, j], channel) - upper)
                lower += weights[0, j] * (_channel(corners[3, j], channel) - lower)
                line[j] = upper + weights[1, j] * (lower - upper)
    return patch
