"""Box sums and peaks of 2D score maps."""

import numpy as np

from bayestrack._compile import inline_kernel, kernel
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


@inline_kernel
def _interpolate(table: Floats, x: float, y: float) -> float:
    j, i = min(max(int(x), 0), table.shape[1] - 2), min(max(int(y), 0), table.shape[0] - 2)
    upper = table[i, j] + (x - j) * (table[i, j + 1] - table[i, j])
    lower = table[i + 1, j] + (x - j) * (table[i + 1, j + 1] - table[i + 1, j])
    return float(upper + (y - i) * (lower - upper))


@kernel
def area_sum(table: Floats, left: float, top: float, right: float, bottom: float) -> float:
    """From a `summed_area` table. A cell that an edge cuts counts in part."""
    lower = _interpolate(table, right, bottom) - _interpolate(table, left, bottom)
    return lower - _interpolate(table, right, top) + _interpolate(table, left, top)


@kernel
def window_contrasts(values: Floats, height: int, width: int) -> Floats:
    """The mean in each window that fits, less half the mean with a rim; by its top-left cell."""
    table = summed_area(values)
    rows, columns = values.shape
    rim_y, rim_x = (height + 1) // 2, (width + 1) // 2
    contrasts = np.empty((rows - height + 1, columns - width + 1))
    for i in range(contrasts.shape[0]):
        top, bottom = max(i - rim_y, 0), min(i + height + rim_y, rows)
        for j in range(contrasts.shape[1]):
            left, right = max(j - rim_x, 0), min(j + width + rim_x, columns)
            inner = (
                table[i + height, j + width]
                - table[i + height, j]
                - table[i, j + width]
                + table[i, j]
            )
            outer = (
                table[bottom, right] - table[bottom, left] - table[top, right] + table[top, left]
            )
            contrasts[i, j] = inner / (height * width) - 0.5 * outer / (
                (bottom - top) * (right - left)
            )
    return contrasts


@inline_kernel
def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    curvature = before - 2 * peak + after
    return 0.5 * (before - after) / curvature if -np.inf < curvature < 0 else 0.0


@kernel
def take_peaks(scores: Floats, count: int, reach_rows: int, reach_columns: int) -> Floats:
    """Up to `count` rows of (column, row, score), best first. It blanks the map around each."""
    rows, columns = scores.shape
    peaks = np.empty((count, 3))
    row_best = np.empty(rows)
    first, last = 0, rows  # the rows that have changed
    for k in range(count):
        for i in range(first, last):
            best = -np.inf
            for j in range(columns):
                best = max(best, scores[i, j])
            row_best[i] = best
        i = int(np.argmax(row_best))
        if row_best[i] == -np.inf:
            return peaks[:k]
        j = int(np.argmax(scores[i]))
        peaks[k, 0], peaks[k, 1], peaks[k, 2] = j, i, scores[i, j]
        if 0 < j < columns - 1:
            peaks[k, 0] += _vertex(scores[i, j - 1], scores[i, j], scores[i, j + 1])
        if 0 < i < rows - 1:
            peaks[k, 1] += _vertex(scores[i - 1, j], scores[i, j], scores[i + 1, j])
        first, last = max(i - reach_rows, 0), min(i + reach_rows + 1, rows)
        scores[first:last, max(j - reach_columns, 0) : j + reach_columns + 1] = -np.inf
    return peaks
