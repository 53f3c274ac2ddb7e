"""A small color picture of an object, cheap enough to match against a whole frame."""

import numpy as np
from numpy import float32

from bayestrack._compile import fast_kernel, kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.tracking._boxes import resize_box
from bayestrack.tracking._maps import take_peaks
from bayestrack.tracking._patches import sample_patch

_CELLS = 64
_MIN_CELL = 2.5  # pixels
_CONTEXT = 1.15


class Template:
    """Its `shape` is `(rows, columns)` of cells."""

    def __init__(self, image: Image, box: Floats, shape: tuple[int, int] | None = None) -> None:
        if shape is None:
            stretch = np.clip((box[2] / box[3]) ** 0.25, 0.5, 2)
            wanted = _CELLS**0.5 * np.array([stretch, 1 / stretch])
            columns, rows = np.clip(box[2:] * _CONTEXT / _MIN_CELL, 4, wanted).tolist()
            shape = round(rows), round(columns)
        self.shape = shape
        self._picture = self._look(image, box)

    def cell_size(self, size: Floats) -> tuple[float, float]:
        """`(width, height)` for a box of this size, but no less than a pixel."""
        rows, columns = self.shape
        return max(size[0] * _CONTEXT / columns, 1.0), max(size[1] * _CONTEXT / rows, 1.0)

    def match(self, image: Image, box: Floats) -> float:
        return float(_match(self._look(image, box), self._picture)[0, 0])

    def learn(self, image: Image, box: Floats, rate: float) -> float:
        """Move toward the box's picture, and return how well it matched."""
        seen = self._look(image, box)
        match = float(_match(seen, self._picture)[0, 0])
        self._picture = self._picture + float32(rate) * (seen - self._picture)
        return match

    def find(self, image: Image, cell: Floats, shape: tuple[int, int], count: int) -> Floats:
        """The best rows of (box, match) in a grid of this shape around one of its cells."""
        # Inside another kernel, `_match` would round differently once it came from the cache.
        region = picture(image, cell, (float(shape[1]), float(shape[0])), shape)
        return _best_boxes(_match(region, self._picture), self.shape, cell, count)

    def find_near(self, image: Image, box: Floats, reach: int) -> tuple[Floats, float]:
        shape = self.shape[0] + 2 * reach, self.shape[1] + 2 * reach
        best = self.find(image, resize_box(box, self.cell_size(box[2:])), shape, 1)[0]
        return best[:4], float(best[4])

    def _look(self, image: Image, box: Floats) -> Floats32:
        return picture(image, box, (_CONTEXT, _CONTEXT), self.shape)


@fast_kernel
def picture(
    image: Image, box: Floats, zoom: tuple[float, float], shape: tuple[int, int]
) -> Floats32:
    """Brightness and two color differences. Those vary less in pictures, so they weigh more."""
    patch = sample_patch(image, box, zoom, shape, 0.0)
    first, second, third = patch[0].ravel(), patch[1].ravel(), patch[2].ravel()
    for i in range(len(first)):
        red, green, blue = first[i], second[i], third[i]
        first[i] = (red + green + blue) / float32(3)
        second[i], third[i] = red - green, float32(0.5) * (red + green) - blue
    return patch


@kernel
def _best_boxes(matches: Floats, shape: tuple[int, int], cell: Floats, count: int) -> Floats:
    height, width = shape
    rows, columns = matches.shape[0] + height - 1, matches.shape[1] + width - 1
    peaks = take_peaks(matches, count, 3 * height // 4, 3 * width // 4)
    found = np.empty((len(peaks), 5))
    for k in range(len(peaks)):
        for axis, cells, span in ((0, width, columns), (1, height, rows)):
            step = cell[2 + axis]
            middle = cell[axis] + (peaks[k, axis] + (1 + cells - span) / 2) * step
            found[k, 2 + axis] = step * cells / _CONTEXT
            found[k, axis] = middle - found[k, 2 + axis] / 2
        found[k, 4] = peaks[k, 2]
    return found


@fast_kernel
def _match(region: Floats32, template: Floats32) -> Floats:
    """At each place, 2 cov / (var + var + a term for unlike means): 1 for a perfect match."""
    _, height, width = template.shape
    rows, columns = region.shape[1] - height + 1, region.shape[2] - width + 1
    area = float32(height * width)
    means, variance = np.zeros(3, float32), float32(10)  # the floor is sensor noise
    for channel in range(3):
        for a in range(height):
            for b in range(width):
                means[channel] += template[channel, a, b] / area
                variance += template[channel, a, b] ** 2 / area
        variance -= means[channel] ** 2

    matches = np.empty((rows, columns))
    products, spread = np.empty(columns, float32), np.empty(columns, float32)
    sums, squares = np.empty(region.shape[2], float32), np.empty(region.shape[2], float32)
    totals = np.empty(columns, float32)
    for i in range(rows):
        products[:], spread[:] = 0, variance
        for channel in range(3):
            sums[:], squares[:], totals[:] = 0, 0, 0
            for a in range(height):
                line = region[channel, i + a]
                for j in range(len(line)):
                    sums[j] += line[j] / area
                    squares[j] += line[j] * line[j] / area
                for b in range(width):
                    weight, shifted = (template[channel, a, b] - means[channel]) / area, line[b:]
                    for j in range(columns):
                        products[j] += weight * shifted[j]
            for b in range(width):
                shifted_sums, shifted_squares = sums[b:], squares[b:]
                for j in range(columns):
                    totals[j] += shifted_sums[j]
                    spread[j] += shifted_squares[j]
            for j in range(columns):
                spread[j] += float32(0.3) * (totals[j] - means[channel]) ** 2 - totals[j] ** 2
        for j in range(columns):
            matches[i, j] = 2 * products[j] / spread[j]
    return matches
