"""A small color picture of an object, cheap enough to match against a whole frame."""

import numpy as np
from numpy import float32

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Image, Ints
from bayestrack.tracking._boxes import around, center, grown
from bayestrack.tracking._maps import take_peaks
from bayestrack.tracking._patches import sample_patch

_CELLS = 64
_MIN_CELL = 2.5  # pixels
_CONTEXT = 1.15


class Template:
    """Sizes and cell counts are `(across, down)`."""

    def __init__(self, image: Image, box: Floats, cells: Ints | None = None) -> None:
        if cells is None:
            stretch = np.clip((box[2] / box[3]) ** 0.25, 0.5, 2)
            wanted = _CELLS**0.5 * np.array([stretch, 1 / stretch])
            cells = np.rint(np.clip(box[2:] * _CONTEXT / _MIN_CELL, 4, wanted)).astype(np.int64)
        self.cells = cells
        self._picture = _picture(image, grown(box, _CONTEXT), cells)

    def cell_size(self, size: Floats) -> Floats:
        return size * _CONTEXT / self.cells

    def match(self, image: Image, box: Floats) -> float:
        return float(_match(_picture(image, grown(box, _CONTEXT), self.cells), self._picture)[0, 0])

    def learn(self, image: Image, box: Floats, rate: float) -> float:
        """Move toward the box's picture, and return how well it matched."""
        picture = _picture(image, grown(box, _CONTEXT), self.cells)
        match = float(_match(picture, self._picture)[0, 0])
        self._picture = self._picture + float32(rate) * (picture - self._picture)
        return match

    def find(self, image: Image, region: Floats, cells: Ints, count: int) -> tuple[Floats, Floats]:
        """The best boxes in a region of so many cells, and their matches."""
        matches = _match(_picture(image, region, cells), self._picture)
        peaks = take_peaks(matches, count, *(self.cells[::-1] * 3 // 4))
        cell = region[2:] / cells
        centers = region[:2] + (peaks[:, :2] + self.cells / 2) * cell
        return around(centers, cell * self.cells / _CONTEXT), peaks[:, 2]

    def find_near(self, image: Image, box: Floats, reach: int) -> tuple[Floats, float]:
        cells = self.cells + 2 * reach
        boxes, matches = self.find(
            image, around(center(box), self.cell_size(box[2:]) * cells), cells, 1
        )
        return boxes[0], float(matches[0])


def _picture(image: Image, region: Floats, cells: Ints) -> Floats32:
    picture = sample_patch(image, region, cells[1], cells[0])
    _to_opponents(*picture.reshape(3, -1))
    return picture


@fast_kernel
def _to_opponents(first: Floats32, second: Floats32, third: Floats32) -> None:
    """Brightness and two color differences. Those vary less in pictures, so they weigh more."""
    for i in range(len(first)):
        red, green, blue = first[i], second[i], third[i]
        first[i] = (red + green + blue) / float32(3)
        second[i], third[i] = red - green, float32(0.5) * (red + green) - blue


@fast_kernel
def _match(picture: Floats32, template: Floats32) -> Floats:
    """At each place, 2 cov / (var + var + a term for unlike means): 1 for a perfect match."""
    _, height, width = template.shape
    rows, columns = picture.shape[1] - height + 1, picture.shape[2] - width + 1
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
    sums, squares = np.empty(picture.shape[2], float32), np.empty(picture.shape[2], float32)
    totals = np.empty(columns, float32)
    for i in range(rows):
        products[:], spread[:] = 0, variance
        for channel in range(3):
            sums[:], squares[:], totals[:] = 0, 0, 0
            for a in range(height):
                line = picture[channel, i + a]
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
