"""The cue of Woelk et al.: the Bhattacharyya distance to the first box's color histogram."""

import math

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.color_histogram import ColorModel, ColorParameters, normalize, sample_bins
from bayestrack.integral_histogram import count_box, integrate, table_shape
from bayestrack.tracking._boxes import group, resize_box
from bayestrack.tracking._color_search import search_colors
from bayestrack.tracking._cue import Cue, Frame, Prediction

_SAMPLES_ACROSS_BOX = 12
_MARGIN, _SURROUND_WEIGHT = 0.3, 0.6  # the surroundings reach this share of a box past each side
_NEIGHBOURS = np.array([(x, y, 0, 0) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])
# Color alone is weak evidence for a box, but other colors are strong evidence against it.
_FOR, _AGAINST = 5.0, 30.0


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
        doubled = self.colors.histogram(frame.image, resize_box(box, 2 * box[2:]))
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
        closeness = float(1 - distance / self._threshold)
        return closeness * (_FOR if closeness > 0 else _AGAINST)

    def _distances(self, frame: Frame, template: Floats, boxes: Floats) -> Floats:
        root = np.sqrt(template, dtype=np.float32)
        return _squared_distances(frame.image, self.colors.parameters, root, boxes)

    def propose(self, frame: Frame, prediction: Prediction) -> Floats:
        count, budget = (6, 30_000) if prediction.searching else (2, 1_000)
        size = prediction.box[2:]
        return search_colors(frame.image, self.colors, self._worth, size, count, budget, self._rng)

    def _worth(self, everywhere: Floats) -> Floats:
        """The derivative of the Bhattacharyya coefficient, as mean shift weighs pixels."""
        return np.sqrt(self._distinct / (everywhere + 0.02))


@fast_kernel
def _squared_distances(
    image: Image, colors: ColorParameters, root_template: Floats32, boxes: Floats
) -> Floats:
    """D² for each box, and for the box with its margin.

    Only what each group of boxes touches is integrated, at the resolution that their size needs.
    """
    distances = np.ones((len(boxes), 2))
    counts = np.empty(len(root_template), dtype=np.int32)
    order, ends, bounds = group(boxes, _MARGIN)
    for g in range(len(ends)):
        members = order[ends[g - 1] if g else 0 : ends[g]]
        left, top = max(np.floor(bounds[g, 0]), 0.0), max(np.floor(bounds[g, 1]), 0.0)
        step_x = max(boxes[members[0], 2] / _SAMPLES_ACROSS_BOX, 1.0)
        step_y = max(boxes[members[0], 3] / _SAMPLES_ACROSS_BOX, 1.0)
        rows = int((min(bounds[g, 3], image.shape[0]) - top) / step_y + 0.5)
        columns = int((min(bounds[g, 2], image.shape[1]) - left) / step_x + 0.5)
        if rows < 1 or columns < 1:
            continue
        bins = sample_bins(image, colors, (left, top), (step_x, step_y), (rows, columns))
        tables = integrate(bins, np.empty(table_shape(bins.shape, len(counts)), dtype=np.uint16))
        for i in members:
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
