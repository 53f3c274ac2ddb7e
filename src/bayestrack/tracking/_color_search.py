"""Where a whole frame is richest in some colors."""

import math
from collections.abc import Callable

import numpy as np

from bayestrack._types import Floats, Image
from bayestrack.color_histogram import ColorModel, sample_bins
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
    width, height = min(float(size[0]), columns), min(float(size[1]), rows)
    share = max(0.25, math.sqrt(rows * columns / (width * height * budget)))
    step_x, step_y = share * width, share * height
    # The grid shifts from frame to frame, so that no small target stays between its points.
    left, top = step_x * (rng.random() - 0.5), step_y * (rng.random() - 0.5)
    shape = math.ceil(rows / step_y), math.ceil(columns / step_x)
    bins = sample_bins(image, colors.parameters, (left, top), (step_x, step_y), shape)
    values = worth(np.bincount(bins.ravel(), minlength=colors.n_bins) / bins.size).take(bins)
    side = max(round(1 / share), 1)
    peaks = take_peaks(window_contrasts(values, side, side), count, side, side)
    x, y = left + (side * step_x - width) / 2, top + (side * step_y - height) / 2
    return np.array([(x + j * step_x, y + i * step_y, width, height) for j, i, _ in peaks.tolist()])
