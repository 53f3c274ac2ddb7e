"""The cue that survives a change of shape: the target's colors against those around it."""

import numpy as np
from numpy.typing import NDArray

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Image
from bayestrack.color_histogram import ColorModel, ColorParameters, normalize, sample_bins
from bayestrack.tracking._boxes import NO_BOXES, group
from bayestrack.tracking._color_search import search_colors
from bayestrack.tracking._cue import Cue, Frame, Prediction
from bayestrack.tracking._maps import area_sum, summed_area

_COLORS = ColorModel(16, 6, 8, min_saturation=0.05, min_chroma=0.03, shade_bins=8)
_SAMPLES_ACROSS_BOX = 16
_SHARPNESS = 10.0
_MORE_AROUND = 3.0  # the odds that a pixel near the target is not of it
_RATE, _MEMORY_RATE = 0.03, 0.003
_SCALES = 1.0, 0.55, 1.0, 1.7
_SEARCH_SAMPLES = 40_000
_GAIN, _ENOUGH = 8.0, 0.4

_GROWTH, _SURROUND_WEIGHT = 0.35, 0.8
_BIAS_SHARE = 0.7
_SPAN, _SIDE = 2.5, 50  # a box's colors are counted in a window of so many boxes and samples


def _pixel_weights(width: float, height: float) -> Floats:
    """Of a box of this relative size, and of its surroundings. Its middle is most surely target."""
    offsets = np.abs(np.arange(_SIDE) - _SIDE / 2 + 0.5) * 2 * _SPAN / _SIDE
    across, down = np.meshgrid(offsets / width, offsets / height)
    reach = np.maximum(across, down)
    inside = (reach < 1) * np.maximum(1 - (across**2 + down**2) / 1.3, 0)
    return normalize([inside.ravel(), ((reach >= 1) & (reach < _SPAN)).ravel()]).T


_AS_IT_IS = _pixel_weights(1, 1).copy()
_RESIZED = np.hstack(
    [_pixel_weights(*size) for size in [(1.2, 1), (0.8, 1), (1, 1.2), (1, 0.8)]]
).copy()


class ContrastCue(Cue):
    """For each color, the probability that a pixel of it is target and not surroundings.

    A box scores by the mean of that probability, as in Staple and DAT. While the target is lost,
    this cue proposes places in the whole frame whose colors fit.
    """

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        self._rng, self._size = rng, box[2:]
        self._target, self._around = self._histograms(frame, box)
        self._remembered = self._target
        # The first box is right, so most of a push to resize it is a bias of these colors.
        self._bias = _BIAS_SHARE * self._growth(frame, box)

    def propose(self, frame: Frame, prediction: Prediction) -> Floats:
        if not prediction.searching:
            return NO_BOXES
        target = (self._target + self._remembered) / 2
        boxes = search_colors(
            frame.image,
            _COLORS,
            lambda everywhere: target / (target + 5 * everywhere + 1e-4),
            self._size * _SCALES[frame.index % len(_SCALES)],
            4,
            _SEARCH_SAMPLES,
            self._rng,
        )
        return boxes[[0, min(1 + frame.index % 3, len(boxes) - 1)]]

    def log_likelihood(self, frame: Frame, boxes: Floats) -> Floats:
        probability = self._target / (self._target + _MORE_AROUND * self._around + 1e-4)
        return _SHARPNESS * _box_means(frame.image, _COLORS.parameters, probability, boxes)

    def resize(self, frame: Frame, box: Floats) -> Floats:
        """A small step toward a box that holds the target's colors and leaves none outside.

        The filters only measure change, so without this their errors of size would add up.
        """
        return np.asarray(box[2:] * np.exp(self._growth(frame, box) - self._bias))

    def _growth(self, frame: Frame, box: Floats) -> Floats:
        likeness = np.sqrt(self._histograms(frame, box, _RESIZED)) @ self._root_histogram()
        wider, narrower, taller, shorter = likeness[::2] - _SURROUND_WEIGHT * likeness[1::2]
        return np.array([_GROWTH * (wider - narrower), _GROWTH * (taller - shorter)])

    def evidence(self, frame: Frame, box: Floats) -> float:
        """By how much the box's colors are more like the target's than like those around it."""
        inside, outside = np.sqrt(self._histograms(frame, box))
        return _GAIN * min(float(inside @ (self._root_histogram() - outside)), _ENOUGH)

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        self._size = box[2:]
        target, surroundings = self._histograms(frame, box)
        self._target = self._target + _RATE * (target - self._target)
        self._around = self._around + _RATE * (surroundings - self._around)
        self._remembered = self._remembered + _MEMORY_RATE * (target - self._remembered)

    def _root_histogram(self) -> Floats:
        return np.asarray((np.sqrt(self._target) + np.sqrt(self._remembered)) / 2)

    def _histograms(self, frame: Frame, box: Floats, weights: Floats = _AS_IT_IS) -> Floats:
        """One for each column of weights: by default, of the box and of its surroundings."""
        x, y, width, height = box.tolist()
        corner = x - (_SPAN - 1) / 2 * width, y - (_SPAN - 1) / 2 * height
        step = width * _SPAN / _SIDE, height * _SPAN / _SIDE
        bins = sample_bins(frame.image, _COLORS.parameters, corner, step, (_SIDE, _SIDE))
        return _weighted_counts(bins.ravel(), weights, _COLORS.n_bins).T


@fast_kernel
def _weighted_counts(bins: NDArray[np.uint16], weights: Floats, n_bins: int) -> Floats:
    counts = np.zeros((n_bins, weights.shape[1]))
    for i in range(len(bins)):
        for k in range(weights.shape[1]):
            counts[bins[i], k] += weights[i, k]
    return counts


@fast_kernel
def _box_means(image: Image, colors: ColorParameters, probability: Floats, boxes: Floats) -> Floats:
    means = np.empty(len(boxes))
    order, ends, bounds = group(boxes, 0.0)
    for g in range(len(ends)):
        members = order[ends[g - 1] if g else 0 : ends[g]]
        left, top = bounds[g, 0], bounds[g, 1]
        step_x = boxes[members[0], 2] / _SAMPLES_ACROSS_BOX
        step_y = boxes[members[0], 3] / _SAMPLES_ACROSS_BOX
        shape = int((bounds[g, 3] - top) / step_y) + 2, int((bounds[g, 2] - left) / step_x) + 2
        bins = sample_bins(image, colors, (left, top), (step_x, step_y), shape)
        values = np.empty(shape)
        for i in range(shape[0]):
            for j in range(shape[1]):
                values[i, j] = probability[bins[i, j]]
        table = summed_area(values)
        for n in members:
            x, y = (boxes[n, 0] - left) / step_x, (boxes[n, 1] - top) / step_y
            across, down = boxes[n, 2] / step_x, boxes[n, 3] / step_y
            means[n] = area_sum(table, x, y, x + across, y + down) / (across * down)
    return means
