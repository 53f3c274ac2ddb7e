"""The integral histogram of Woelk et al. (eqs. 1 and 2): any box's histogram in constant time.

Each position holds the histogram of all that is above and to the left of it, so a box takes the
four at its corners. Building is bound by memory writes, so counts are 16 bits wide, four to a
machine word. They restart in each band of rows, before they could overflow, and a small table
of 32-bit totals carries them from band to band.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayestrack._compile import inline_kernel, kernel
from bayestrack._frames import MAX_FRAME_SIDE
from bayestrack._types import Floats

__all__ = ["IntegralHistogram"]

MAX_BYTES = 8 * 2**30
_MAX_COUNT = 2**16 - 1
Tables: TypeAlias = tuple[NDArray[np.uint16], NDArray[np.int32], int]


class IntegralHistogram:
    """The histograms of all boxes in one image.

    Parameters
    ----------
    bins
        A 2D array of bin indices, such as `ColorModel.bins` gives.
    n_bins
        The length of a histogram. The table takes 2 bytes for each pixel and bin, up to 8 GiB.

    Examples
    --------
    >>> integral = IntegralHistogram([[0, 1, 1], [2, 2, 1]], n_bins=3)
    >>> integral.histograms([[1, 0, 2, 2], [-5, -5, 6, 9]]).tolist()
    [[0, 3, 1], [1, 0, 1]]
    """

    def __init__(self, bins: ArrayLike, n_bins: int) -> None:
        image = np.asarray(bins)
        if image.dtype.kind not in "iub":
            raise TypeError(f"bins must hold whole numbers, not {image.dtype}")
        if image.ndim != 2 or not image.size or max(image.shape) > MAX_FRAME_SIDE:
            raise ValueError(
                f"bins must be a 2D array of 1 to {MAX_FRAME_SIDE} a side, not {image.shape}"
            )
        if not isinstance(n_bins, int | np.integer) or not 1 <= n_bins <= _MAX_COUNT:
            raise ValueError(f"n_bins must be a whole number, 1 to {_MAX_COUNT}, not {n_bins!r}")
        self.n_bins = int(n_bins)
        if image.min() < 0 or int(image.max()) >= n_bins:
            raise ValueError(
                f"bins holds {image.min()} to {image.max()}, "
                f"but n_bins={n_bins} allows only 0 to {n_bins - 1}"
            )
        if 2 * image.size * self.n_bins > MAX_BYTES:
            raise ValueError("the table would be over 8 GiB: use fewer bins or a smaller image")
        # NumPy asks for huge pages, which halves the time of a large table.
        counts = np.empty(table_shape(image.shape, self.n_bins), dtype=np.uint16)
        self._tables = integrate(np.require(image, np.uint16, ("C", "W")), counts)

    def histograms(self, boxes: ArrayLike) -> NDArray[np.int32]:
        """Count the pixels whose centres are in each `(x, y, width, height)` box.

        Boxes are clipped at the borders. Shape `(..., 4)` gives `(..., n_bins)`.
        """
        corners = np.array(boxes, dtype=np.float64, order="C")
        if corners.shape[-1:] != (4,) or not np.isfinite(corners).all():
            raise ValueError("each box must be four finite numbers: x, y, width, height")
        if (corners[..., 2:] < 0).any():
            raise ValueError("a box has a negative width or height: give x, y, width, height")
        counts = np.empty((corners.size // 4, self.n_bins), dtype=np.int32)
        _count_boxes(self._tables, corners.reshape(-1, 4), counts)
        return counts.reshape(*corners.shape[:-1], self.n_bins)


@inline_kernel
def table_shape(shape: tuple[int, ...], n_bins: int) -> tuple[int, int, int]:
    return shape[0] + 1, shape[1] + 1, 8 * ((n_bins + 7) // 8)


@kernel
def integrate(bins: NDArray[np.uint16], counts: NDArray[np.uint16]) -> Tables:
    """Eq. 2 as sums down and then across, into `counts`, an empty array of `table_shape`."""
    rows, columns = bins.shape
    band = _MAX_COUNT // columns
    totals = np.zeros((rows // band + 1, columns + 1, counts.shape[2]), dtype=np.int32)
    words = counts.view(np.uint64).reshape(rows + 1, counts[0].size // 4)
    stride, one = np.uint64(counts.shape[2] // 4), np.uint64(1)
    in_column = np.zeros(counts[0].size, dtype=np.uint16)
    column_words = in_column.view(np.uint64)
    words[0] = 0
    for y in range(rows):
        for x in range(columns):
            in_column[np.uint64((x + 1) * counts.shape[2]) + np.uint64(bins[y, x])] += 1
        row = words[y + 1]
        # Eight bins at a time, so that the running sums stay in two registers.
        for first in range(0, counts.shape[2] // 4, 2):
            at, low, high = np.uint64(first), np.uint64(0), np.uint64(0)
            for _ in range(columns + 1):
                low += column_words[at]
                high += column_words[at + one]
                row[at], row[at + one] = low, high
                at += stride
        if (y + 1) % band == 0:
            for x in range(columns + 1):
                for k in range(counts.shape[2]):
                    totals[y // band + 1, x, k] = totals[y // band, x, k] + counts[y + 1, x, k]
            row[:] = 0
            in_column[:] = 0
    return counts, totals, band


@inline_kernel
def count_box(
    tables: Tables, x: float, y: float, width: float, height: float, out: NDArray[np.int32]
) -> None:
    """Eq. 1."""
    counts, totals, band = tables
    rows, columns = counts.shape[0] - 1.0, counts.shape[1] - 1.0
    left = int(min(max(np.ceil(x - 0.5), 0.0), columns))
    right = int(min(max(np.ceil(x + width - 0.5), 0.0), columns))
    top = int(min(max(np.ceil(y - 0.5), 0.0), rows))
    bottom = int(min(max(np.ceil(y + height - 0.5), 0.0), rows))
    for k in range(len(out)):
        inner = np.int32(counts[bottom, right, k]) - np.int32(counts[bottom, left, k])
        out[k] = inner - np.int32(counts[top, right, k]) + np.int32(counts[top, left, k])
    if bottom >= band:
        upper, lower = top // band, bottom // band
        for k in range(len(out)):
            out[k] += totals[lower, right, k] - totals[lower, left, k]
            out[k] -= totals[upper, right, k] - totals[upper, left, k]


@kernel
def _count_boxes(tables: Tables, boxes: Floats, out: NDArray[np.int32]) -> None:
    for i in range(len(boxes)):
        count_box(tables, boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3], out[i])
