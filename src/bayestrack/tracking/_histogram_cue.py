"""The cue of Woelk et al.: the Bhattacharyya distance to the first box's color histogram."""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.color_histogram import ColorModel, ColorParameters, normalize, sample_bins
from bayestrack.integral_histogram import count_box, integrate, table_shape
from bayestrack.tracking._cue import Cue, Frame
from bayestrack.tracking._maps import take_peaks, window_sums

_SAMPLES_ACROSS_BOX = 14
_MARGIN, _SURROUND_WEIGHT = 0.3, 0.6  # the surroundings reach this share of a box past each side
_GROUP_REACH = 1.5  # boxes within this many of their sizes share an integral histogram
_SEARCH_SAMPLES, _SEARCH_SAMPLES_WHEN_LOST = 2_000, 30_000
_NEIGHBOURS = np.array([(x, y, 0, 0) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


class HistogramCue(Cue):
    r"""The likelihood :math:`\exp(-D^2 / 2\sigma^2)` of the Bhattacharyya distance D.

    The template is the first box's histogram, and never changes. Importance samples go where the
    frame is richest in the template's colors.

    Parameters
    ----------
    colors
        The bins. By default 8 hues by 4 saturations, and 8 grays.
    sigma
        The smaller, the more the closest matches dominate.
    contrast
        From 0, the paper's likelihood, to 1. Any part of an evenly colored target matches as well
        as the whole, so the paper's box shrinks and wanders. With contrast, colors that also
        surround the first box count for less, and a box loses by the match of its surroundings.
    """

    def __init__(
        self, colors: ColorModel | None = None, sigma: float = 0.1, contrast: float = 1.0
    ) -> None:
        if not 0 < sigma < math.inf:
            raise ValueError(f"sigma must be a positive number, not {sigma!r}")
        if not 0 <= contrast <= 1:
            raise ValueError(f"contrast must be from 0 to 1, not {contrast!r}")
        self.colors, self.sigma, self.contrast = colors or ColorModel(), sigma, contrast

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        self._rng = rng
        self.template = self.colors.histogram(frame.image, box)
        doubled = self.colors.histogram(frame.image, np.r_[box[:2] - box[2:] / 2, 2 * box[2:]])
        around = np.maximum(4 * doubled - self.template, 0) / 3
        own_share = self.template / np.maximum(self.template + around, 1e-12)
        self._distinct = normalize(self.template * own_share**self.contrast)
        # A match must be clearly nearer to the template than the target's surroundings are.
        neighbours = box + _NEIGHBOURS * np.tile(box[2:], 2)
        apart = np.median(self._distances(frame, self.template, neighbours)[:, 0])
        self._threshold = float(np.clip(0.6 * apart, 0.05, 0.3))

    def log_likelihood(self, frame: Frame, boxes: Floats) -> Floats:
        inside, around = self._distances(frame, self._distinct, boxes).T
        cost: Floats = inside + _SURROUND_WEIGHT * self.contrast * (1 - around)
        return (self._threshold - cost) / (2 * self.sigma**2)

    def evidence(self, frame: Frame, box: Floats) -> float:
        distance = self._distances(frame, self.template, box[np.newaxis])[0, 0]
        return float(5 * (1 - distance / self._threshold))

    def _distances(self, frame: Frame, template: Floats, boxes: Floats) -> Floats:
        root = np.sqrt(template, dtype=np.float32)
        return _squared_distances(frame.image, self.colors.parameters, root, boxes)

    def propose(self, frame: Frame, expected: Floats, lost: int) -> Floats:
        rows, columns = frame.image.shape[:2]
        budget = _SEARCH_SAMPLES_WHEN_LOST if lost else _SEARCH_SAMPLES
        size = np.minimum(expected[2:], (columns, rows))
        step = size / 4 * max(1.0, math.sqrt(16 * rows * columns / (size[0] * size[1] * budget)))
        # The grid shifts from frame to frame, so that no small target stays between its points.
        corner = step * self._rng.uniform(-0.5, 0.5, 2)
        shape = math.ceil(rows / step[1]), math.ceil(columns / step[0])
        bins = sample_bins(frame.image, self.colors.parameters, tuple(corner), tuple(step), shape)
        everywhere = np.bincount(bins.ravel(), minlength=len(self.template)) / bins.size
        # The derivative of the Bhattacharyya coefficient, as mean shift weighs pixels.
        worth = np.sqrt(self._distinct / (everywhere + 0.02))
        across, down = max(round(size[0] / step[0]), 1), max(round(size[1] / step[1]), 1)
        sums = window_sums(worth.take(bins), down, across)
        peaks = take_peaks(sums, 6 if lost else 2, down, across)
        boxes = np.empty((len(peaks), 4))
        boxes[:, :2] = corner + (peaks[:, :2] + (across / 2, down / 2)) * step - size / 2
        boxes[:, 2:] = size
        return boxes


@fast_kernel
def _squared_distances(
    image: Image, colors: ColorParameters, root_template: Floats32, boxes: Floats
) -> Floats:
    """D² for each box, and for the box with its margin.

    Only what each group of boxes touches is integrated, at the resolution that their size needs.
    """
    distances = np.ones((len(boxes), 2))
    counts = np.empty(len(root_template), dtype=np.int32)
    waiting, members = np.arange(len(boxes)), np.empty(len(boxes), dtype=np.int64)
    n_waiting = len(boxes)
    while n_waiting:
        x, y, width, height = boxes[waiting[0]]
        left, top, right, bottom = x, y, x + width, y + height
        n_members, n_left = 0, 0
        for i in waiting[:n_waiting]:
            if n_members == 0 or (
                abs(boxes[i, 0] - x) <= _GROUP_REACH * width
                and abs(boxes[i, 1] - y) <= _GROUP_REACH * height
                and 0.5 * width <= boxes[i, 2] <= 2 * width
                and 0.5 * height <= boxes[i, 3] <= 2 * height
            ):
                left, right = min(left, boxes[i, 0]), max(right, boxes[i, 0] + boxes[i, 2])
                top, bottom = min(top, boxes[i, 1]), max(bottom, boxes[i, 1] + boxes[i, 3])
                members[n_members] = i
                n_members += 1
            else:
                waiting[n_left] = i
                n_left += 1
        n_waiting = n_left

        left = max(np.floor(left - 1.5 * _MARGIN * width), 0.0)
        top = max(np.floor(top - 1.5 * _MARGIN * height), 0.0)
        right, bottom = right + 1.5 * _MARGIN * width, bottom + 1.5 * _MARGIN * height
        step_x = max(width / _SAMPLES_ACROSS_BOX, 1.0)
        step_y = max(height / _SAMPLES_ACROSS_BOX, 1.0)
        rows = int((min(bottom, image.shape[0]) - top) / step_y + 0.5)
        columns = int((min(right, image.shape[1]) - left) / step_x + 0.5)
        if rows < 1 or columns < 1:
            continue
        bins = sample_bins(image, colors, (left, top), (step_x, step_y), (rows, columns))
        tables = integrate(bins, np.empty(table_shape(bins.shape, len(counts)), dtype=np.uint16))
        for i in members[:n_members]:
            for part in range(2):
                margin_x, margin_y = part * _MARGIN * boxes[i, 2], part * _MARGIN * boxes[i, 3]
                x = (boxes[i, 0] - margin_x - left) / step_x
                y = (boxes[i, 1] - margin_y - top) / step_y
                across = (boxes[i, 2] + 2 * margin_x) / step_x
                down = (boxes[i, 3] + 2 * margin_y) / step_y
                count_box(tables, x, y, across, down, counts)
                total, overlap = np.float32(0), np.float32(0)
                for k in range(len(counts)):
                    total += np.float32(counts[k])
                    overlap += np.sqrt(np.float32(counts[k])) * root_template[k]
                # A sliver at the border is too little to go by: under half inside counts as half.
                distances[i, part] = 1 - overlap / np.sqrt(max(total, 0.5 * across * down))
    return distances
