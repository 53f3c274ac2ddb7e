"""The cue that places the target precisely: a correlation filter on gradients and color."""

import math
from typing import NamedTuple

import numpy as np

from bayestrack._compile import fast_kernel, inline_kernel
from bayestrack._types import Floats, Floats32
from bayestrack.tracking._boxes import around, center
from bayestrack.tracking._correlation_filter import SIDE, CorrelationFilter, Spectrum, to_spectrum
from bayestrack.tracking._cue import Cue, Frame, Prediction
from bayestrack.tracking._features import CELL, TO_HARMONICS, cell_features
from bayestrack.tracking._maps import take_peaks
from bayestrack.tracking._patches import sample_patch

_WINDOW = 3.6  # box sizes
_MAX_WINDOWS = 7
_COVERED = 6.0  # cells from a window's centre within which its response can be trusted
_ZOOM = 0.25  # and the log of the sizes, likewise
_SHARPNESS = 20.0
_FLOOR = 0.15  # a response under this share of the usual one says nothing
_WEAK = 0.5
_RATE = 0.03
_GAIN, _EVEN = 10.0, 0.5


class _Window(NamedTuple):
    center: Floats
    size: Floats  # of the box that it was taken for
    to_cells: Floats  # the 2x2 matrix from an offset in pixels
    to_pixels: Floats
    sample: Spectrum
    response: Floats32


class CorrelationCue(Cue):
    """A correlation filter on gradient and color features, regularised in space and time.

    It looks in a window around the predicted box. If the target is not clearly there, it also
    looks wherever the cues before it have proposed, so put it after those.
    """

    turns = True

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        # A long target is squeezed a little, to leave room in the window at its ends.
        stretch = np.clip((box[2] / box[3]) ** 0.4, 1 / 2.5, 2.5)
        self._target_cells = np.array([stretch, 1 / stretch]) * SIDE / _WINDOW
        self._zoom = tuple((SIDE / self._target_cells).tolist())
        self._filter = CorrelationFilter(self._sample(frame, box), self._target_cells)
        self._usual = 0.6 * max(float(self._look(frame, box).response.max()), 0.1)
        self._windows: list[_Window] = []

    def propose(self, frame: Frame, prediction: Prediction) -> Floats:
        self._windows = [self._look(frame, prediction.box)]
        if prediction.searching or self._windows[0].response.max() < _WEAK * self._usual:
            for box in prediction.proposals:
                if self._nearest(box)[2] > 1 and len(self._windows) < _MAX_WINDOWS:
                    self._windows.append(self._look(frame, box))
        boxes = []
        for window in self._windows:
            peaks = take_peaks(window.response.astype(np.float64), 3, 2, 2)
            peaks = peaks[peaks[:, 2] >= min(0.6 * peaks[0, 2], peaks[0, 2])]
            centers = window.center + (peaks[:, :2] - SIDE // 2) @ window.to_pixels
            boxes.append(around(centers, window.size))
        return np.concatenate(boxes)

    def log_likelihood(self, frame: Frame, boxes: Floats) -> Floats:
        return _SHARPNESS * np.maximum(self._responses(boxes) / self._usual - _FLOOR, 0)

    def evidence(self, frame: Frame, box: Floats) -> float:
        return float(_GAIN * (self._responses(box[np.newaxis])[0] - _EVEN))

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        self._usual += _RATE * (max(self._responses(box[np.newaxis])[0], 0.05) - self._usual)
        window, shift, distance = self._nearest(box)
        if distance > 1:
            self._filter.learn(self._sample(frame, box), np.zeros(2))
        else:
            self._filter.learn(window.sample, shift)

    def _sample(self, frame: Frame, box: Floats) -> Spectrum:
        patch = sample_patch(frame.image, box, self._zoom, (CELL * SIDE, CELL * SIDE), frame.turn)
        return to_spectrum(cell_features(patch) @ TO_HARMONICS)

    def _look(self, frame: Frame, box: Floats) -> _Window:
        sample, (width, height) = self._sample(frame, box), (box[2:] / self._target_cells).tolist()
        cos, sin = math.cos(frame.turn), math.sin(frame.turn)
        to_cells = np.array([[cos / width, -sin / height], [sin / width, cos / height]])
        to_pixels = np.array([[cos * width, sin * width], [-sin * height, cos * height]])
        response = self._filter.respond(sample)
        return _Window(center(box), box[2:], to_cells, to_pixels, sample, response)

    def _nearest(self, box: Floats) -> tuple[_Window, Floats, float]:
        """The window, the box's shift in it, and a distance that is under 1 if it is covered."""
        options = []
        for window in self._windows:
            shift = (center(box) - window.center) @ window.to_cells
            zoom = math.log(box[2] / window.size[0])
            options.append((window, shift, max(np.abs(shift).max() / _COVERED, abs(zoom) / _ZOOM)))
        return min(options, key=lambda option: option[2])

    def _responses(self, boxes: Floats) -> Floats:
        best = np.zeros(len(boxes))
        for window in self._windows:
            place = window.center, window.to_cells, window.size[0]
            _raise_to_response(best, boxes, window.response, *place)
        return best


@inline_kernel
def _cubic(distance: float) -> float:
    """Keys' interpolation kernel. Linear interpolation would put every peak on a cell."""
    d = abs(distance)
    return (1.25 * d - 2.25) * d * d + 1 if d < 1 else ((-0.75 * d + 3.75) * d - 6) * d + 3


@fast_kernel
def _raise_to_response(
    best: Floats, boxes: Floats, response: Floats32, middle: Floats, to_cells: Floats, width: float
) -> None:
    for n in range(len(boxes)):
        u, v = boxes[n, 0] + boxes[n, 2] / 2 - middle[0], boxes[n, 1] + boxes[n, 3] / 2 - middle[1]
        x = u * to_cells[0, 0] + v * to_cells[1, 0] + SIDE // 2
        y = u * to_cells[0, 1] + v * to_cells[1, 1] + SIDE // 2
        if 1 <= x < SIDE - 2 and 1 <= y < SIDE - 2 and 0.72 < boxes[n, 2] / width < 1.38:
            value = 0.0
            for i in range(int(y) - 1, int(y) + 3):
                for j in range(int(x) - 1, int(x) + 3):
                    value += response[i, j] * _cubic(y - i) * _cubic(x - j)
            best[n] = max(best[n], value)
