"""Box sums and peaks of 2D score maps."""

import numpy as np

from bayestrack._compile import kernel
from bayestrack._types import Floats


@kernel
def summed_area(values: Floats) -> Floats:
    rows, columns = values.shape
    table = np.zeros((rows + 1, columns + 1))
    for i in range(rows):
        in_row = 0.0
        for j in range(columns):
            in_row += values[i, j]
            table[i + 1, j + 1] = table[i, j + 1] + in_row
    return table


@kernel
def window_sums(values: Floats, height: int, width: int) -> Floats:
    """The sum in each window that fits, indexed by its top-left cell."""
    table = summed_area(values)
    sums = np.empty((values.shape[0] - height + 1, values.shape[1] - width + 1))
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            lower = table[i + height, j + width] - table[i + height, j]
            sums[i, j] = lower - table[i, j + width] + table[i, j]
    return sums


@kernel
def take_peaks(scores: Floats, count: int, reach_rows: int, reach_columns: int) -> Floats:
    """Up to `count` rows of (column, row, score), best first. It blanks the map around each."""
    peaks = np.empty((count, 3))
    for k in range(count):
        row, column, best = 0, 0, -np.inf
        for i in range(scores.shape[0]):
            for j in range(scores.shape[1]):
                if scores[i, j] > best:
                    row, column, best = i, j, scores[i, j]
        if best == -np.inf:
            return peaks[:k]
        peaks[k, 0], peaks[k, 1], peaks[k, 2] = column, row, best
        for i in range(max(row - reach_rows, 0), min(row + reach_rows + 1, scores.shape[0])):
            for j in range(
                max(column - reach_columns, 0), min(column + reach_columns + 1, scores.shape[1])
            ):
                scores[i, j] = -np.inf
    return peaks
