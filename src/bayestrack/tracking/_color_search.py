"""Where a whole frame is richest in some colors."""

import math
from collections.abc import Callable

import numpy as np

from bayestrack._types import Floats, Image
from bayestrack.color_histogram import ColorModel, sample_bins
from bayestrack.tracking._boxes import around
from bayestrack.tracking._maps import take_peaks, window_contrasts


def search_colors(
    image: Image,
    colors: ColorModel,
    worth: Callable[[Floats], Floats],
    size: Floats,
    count: int,
    budget: int,
    rng: np.random.Generator,
) -> Floats:
    """The best `count` boxes of this size, from about `budget` pixels.

    `worth` turns the frame's histogram into the worth of a pixel in each bin.
    """
    rows, columns = image.shape[:2]
    size = np.minimum(size, (columns, rows))
    step = size / 4 * max(1.0, math.sqrt(16 * rows * columns / (size[0] * size[1] * budget)))
    # The grid shifts from frame to frame, so that no small target stays between its points.
    corner = step * rng.uniform(-0.5, 0.5, 2)
    shape = math.ceil(rows / step[1]), math.ceil(columns / step[0])
    bins = sample_bins(image, colors.parameters, tuple(corner), tuple(step), shape)
    values = worth(np.bincount(bins.ravel(), minlength=colors.n_bins) / bins.size).take(bins)
    across, down = max(round(size[0] / step[0]), 1), max(round(size[1] / step[1]), 1)
    peaks = take_peaks(window_contrasts(values, down, across), count, down, across)
    return around(corner + (peaks[:, :2] + (across / 2, down / 2)) * step, size)
