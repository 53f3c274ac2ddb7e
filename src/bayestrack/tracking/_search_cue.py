"""The cue that searches the whole frame, and knows what is not the target."""

import math
from collections.abc import Iterable

import numpy as np

from bayestrack._types import Bools, Floats
from bayestrack.tracking._boxes import NO_BOXES, center
from bayestrack.tracking._cue import Cue, Frame, Prediction
from bayestrack.tracking._keep_out import KeepOut, near
from bayestrack.tracking._look_alikes import MAX_LOOK_ALIKES, SAME_PLACE, LookAlikes
from bayestrack.tracking._template import Template
from bayestrack.tracking._views import Views

_RATE = 0.05
_BAND_CELLS, _BUDGET = 40_000, 80_000  # a tiny target's search takes several frames
_SCALES = 1.0, 1.35, 0.74, 1.0, 1.8, 0.55, 1.0, 2.4
_SMALLEST = 9.0  # pixels; no smaller size is searched for
_PROPOSALS = 4
_REST = 8  # frames before a place is proposed again
_SURVEY_EVERY = 8
_ALIKE = 0.6  # of the target's own usual match
_SURE = 0.8
_VETO = 8.0


class SearchCue(Cue):
    """A small color picture of the target, matched against the whole frame at several sizes.

    While the target is lost, the best matches are proposed. While it is visible, good matches
    elsewhere cannot be the target: the best are followed and ruled out, and all are remembered.
    Its evidence is how much nearer a box is to a past view of the target than to one of those.
    """

    familiarity = 1.5  # the latest views are of the box itself, wherever it has slid

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        self._template, self._views, self._rng = Template(frame.image, box), Views(frame, box), rng
        self._look_alikes, self._keep_out = LookAlikes(), KeepOut(SAME_PLACE, _VETO)
        self._size, self._usual = box[2:], 0.85
        self._prediction = Prediction(box, False, np.zeros(2), NO_BOXES)
        self._sweep, self._band = 0, 0
        self._tried: list[Floats] = []
        self._survey(frame, box, range(self._count_bands(frame, box[2:])))

    @property
    def look_alikes(self) -> Floats:
        """The `(k, 4)` boxes of the look-alikes that are being followed."""
        return self._look_alikes.boxes

    def propose(self, frame: Frame, prediction: Prediction) -> Floats:
        self._prediction = prediction
        self._look_alikes.follow(frame, prediction.camera_shift)
        self._keep_out.others = self.look_alikes
        self._keep_out.propose(frame, prediction)
        if not prediction.searching:
            self._sweep, self._band, self._tried = 0, 0, []
            return NO_BOXES
        boxes, shift = self._search(frame), np.array([*prediction.camera_shift, 0, 0])
        self._tried = [tried + shift for tried in self._tried[-_REST:]]
        stale = _same(boxes, np.concatenate([NO_BOXES, *self._tried])) | self._keep_out.bars(boxes)
        self._tried.append(boxes[~stale][:_PROPOSALS])
        self._views.reject(frame, _away(self._tried[-1], prediction.box), surely=False)
        return self._tried[-1]

    def log_likelihood(self, frame: Frame, boxes: Floats) -> Floats:
        return self._keep_out.log_likelihood(frame, boxes)

    def evidence(self, frame: Frame, box: Floats) -> float:
        if self._prediction.searching:
            self._views.reject(frame, _away(box[np.newaxis], self._prediction.box), surely=False)
        return self._views.log_odds(frame, box) + self._keep_out.evidence(frame, box)

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        self._size = box[2:]
        self._usual += _RATE * (self._template.learn(frame.image, box, _RATE) - self._usual)
        self._views.accept(frame, box)
        self._look_alikes.drop_at(box)
        if frame.index % _SURVEY_EVERY == 0 and confidence > _SURE:
            self._survey(frame, box, [frame.index // _SURVEY_EVERY])

    def _survey(self, frame: Frame, target: Floats, bands: Iterable[int]) -> None:
        count = MAX_LOOK_ALIKES + 2
        matches = [self._scan(frame, target[2:], band, count)[0] for band in bands]
        boxes = _away(_best_first(matches)[:count], target)
        self._views.reject(frame, boxes, surely=True)
        self._look_alikes.add(frame, self._template, boxes, _ALIKE * self._usual)

    def _search(self, frame: Frame) -> Floats:
        """Go on through the scales and the bands of the frame. The boxes come best first."""
        least = min(_SMALLEST / math.sqrt(self._size.prod()), 1)
        scales = [scale for scale in _SCALES if scale >= least]
        found, spent, last = [], 0, self._sweep + len(scales)
        while spent < _BUDGET and self._sweep < last:
            size = self._size * scales[self._sweep % len(scales)]
            matches, cells = self._scan(frame, size, self._band, 6)
            found.append(matches)
            spent += cells
            self._band = (self._band + 1) % self._count_bands(frame, size)
            self._sweep += self._band == 0
        return _best_first(found)

    def _count_bands(self, frame: Frame, size: Floats) -> int:
        width, height = self._template.cell_size(size)
        return math.ceil(math.prod(frame.image.shape[:2]) / (width * height * _BAND_CELLS))

    def _scan(self, frame: Frame, size: Floats, band: int, count: int) -> tuple[Floats, int]:
        """The best matches in one band of the frame, and the number of cells in it."""
        rows, columns = frame.image.shape[:2]
        width, height = self._template.cell_size(size)
        bands = self._count_bands(frame, size)
        down = math.ceil(rows / bands / height) + self._template.shape[0]
        across = math.ceil(columns / width) + self._template.shape[1]
        # The grid shifts from sweep to sweep, so that each place is soon well aligned.
        x, y = self._rng.uniform(-0.5, 0.5, 2) * (width, height)
        x, y = x + columns / 2, y + (band % bands + 0.5) * rows / bands
        cell = np.array([x - width / 2, y - height / 2, width, height])
        return self._template.find(frame.image, cell, (down, across), count), down * across


def _best_first(found: list[Floats]) -> Floats:
    matches = np.concatenate(found)
    return matches[np.argsort(-matches[:, 4]), :4]


def _away(boxes: Floats, box: Floats) -> Floats:
    boxes = np.ascontiguousarray(boxes)
    return np.asarray(boxes[~near(boxes, box[np.newaxis], 1.0)])


def _same(boxes: Floats, others: Floats) -> Bools:
    """Whether each box has about the place and the size of one of the others."""
    apart = np.abs(center(boxes)[:, np.newaxis] - center(others)) / others[:, 2:]
    zoom = np.abs(np.log(boxes[:, 2:3] / others[:, 2]))
    return np.asarray(((apart.max(axis=2) < 0.5) & (zoom < 0.15)).any(axis=1))
