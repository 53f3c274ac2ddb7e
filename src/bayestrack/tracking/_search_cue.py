"""The cue that searches the whole frame, and keeps an eye on look-alikes."""

import math
from dataclasses import dataclass

import numpy as np

from bayestrack._compile import kernel
from bayestrack._types import Bools, Floats, Ints
from bayestrack.tracking._boxes import NO_BOXES, around, center, separation
from bayestrack.tracking._cue import Cue, Frame, Prediction
from bayestrack.tracking._template import Template

_RATE = 0.05
_BAND_CELLS, _BUDGET = 40_000, 80_000  # a tiny target's search takes several frames
_SCALES = 1.0, 1.35, 0.74, 1.0, 1.8, 0.55, 1.0, 2.4
_SMALLEST = 9.0  # pixels; no smaller size is searched for
_PROPOSALS = 4
_REST = 8  # frames before a place is proposed again
_SURVEY_EVERY = 8
_MAX_LOOK_ALIKES = 4
_ALIKE = 0.6  # of the target's own usual match
_STILL_ITSELF = 0.6
_REACH = 5  # cells that a look-alike may move in a frame
_VETO = 8.0


@dataclass
class _LookAlike:
    box: Floats
    template: Template
    likeness: float


class SearchCue(Cue):
    """A small color picture of the target, matched against the whole frame at several sizes.

    While the target is lost, the best matches are proposed. While it is visible, good matches
    elsewhere cannot be the target: they are followed, and ruled out when it is lost.
    """

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        self._template, self._rng = Template(frame.image, box), rng
        self._size, self._usual, self._barred = box[2:], 0.85, NO_BOXES
        self._sweep, self._band = 0, 0
        self._tried: list[Floats] = []
        self._others: list[_LookAlike] = []
        self._survey(frame, box)

    @property
    def look_alikes(self) -> Floats:
        """The `(k, 4)` boxes of the look-alikes that are being followed."""
        return np.array([other.box for other in self._others]).reshape(-1, 4)

    def propose(self, frame: Frame, prediction: Prediction) -> Floats:
        shift = np.array([*prediction.camera_shift, 0, 0])
        self._others = [other for other in self._others if _follow(other, frame, shift)]
        self._barred = self.look_alikes
        if not prediction.searching and self._others:  # a target in sight may cross one
            self._barred = self._barred[separation(self._barred, prediction.box) > 1]
        if not prediction.searching:
            self._sweep, self._band, self._tried = 0, 0, []
            return NO_BOXES
        boxes = self._search(frame)
        self._tried = [tried + shift for tried in self._tried[-_REST:]]
        stale = _same(boxes, np.concatenate([NO_BOXES, *self._tried])) | _near(boxes, self._barred)
        self._tried.append(boxes[~stale][:_PROPOSALS])
        return self._tried[-1]

    def log_likelihood(self, frame: Frame, boxes: Floats) -> Floats:
        return np.where(_near(boxes, self._barred), -_VETO, 0.0)

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        self._size = box[2:]
        self._usual += _RATE * (self._template.learn(frame.image, box, _RATE) - self._usual)
        self._others = [other for other in self._others if separation(other.box, box) > 0.7]
        if frame.index % _SURVEY_EVERY == 0 and confidence > 0.9:
            self._survey(frame, box)

    def _survey(self, frame: Frame, target: Floats) -> None:
        bands = self._bands(frame, target[2:])
        band = bands[frame.index // _SURVEY_EVERY % len(bands)]
        boxes, matches = self._template.find(frame.image, *band, _MAX_LOOK_ALIKES + 2)
        for other in self._others:
            other.likeness = max(
                self._template.match(frame.image, other.box), 0.95 * other.likeness
            )
        new = (
            (matches > _ALIKE * self._usual)
            & (separation(boxes, target) > 1)
            & ~_near(boxes, self.look_alikes)
        )
        for box, match in zip(boxes[new], matches[new], strict=True):
            self._others.append(
                _LookAlike(box, Template(frame.image, box, self._template.cells), match)
            )
        alike = [other for other in self._others if other.likeness > _ALIKE * self._usual]
        self._others = sorted(alike, key=lambda other: -other.likeness)[:_MAX_LOOK_ALIKES]

    def _search(self, frame: Frame) -> Floats:
        """Go on through the scales and the bands of the frame. The boxes come best first."""
        least = min(_SMALLEST / math.sqrt(self._size.prod()), 1)
        scales = [scale for scale in _SCALES if scale >= least]
        found, spent, last = [], 0, self._sweep + len(scales)
        while spent < _BUDGET and self._sweep < last:
            bands = self._bands(frame, self._size * scales[self._sweep % len(scales)])
            region, cells = bands[self._band % len(bands)]
            found.append(self._template.find(frame.image, region, cells, 6))
            spent += cells.prod()
            self._band = (self._band + 1) % len(bands)
            self._sweep += self._band == 0
        boxes, matches = map(np.concatenate, zip(*found, strict=True))
        return np.asarray(boxes[np.argsort(-matches)])

    def _bands(self, frame: Frame, size: Floats) -> list[tuple[Floats, Ints]]:
        rows, columns = frame.image.shape[:2]
        cell = np.maximum(self._template.cell_size(size), 1.0)
        count = math.ceil(rows * columns / cell.prod() / _BAND_CELLS)
        cells = np.ceil((columns, rows / count) / cell).astype(np.int64) + self._template.cells
        # The grid shifts from sweep to sweep, so that each place is soon well aligned.
        x, y = cell * self._rng.uniform(-0.5, 0.5, 2)
        middles = [(x + columns / 2, y + (band + 0.5) * rows / count) for band in range(count)]
        return [(region, cells) for region in around(np.array(middles), cells * cell)]


def _follow(other: _LookAlike, frame: Frame, camera_shift: Floats) -> bool:
    other.box, match = other.template.find_near(frame.image, other.box + camera_shift, _REACH)
    if frame.index % 3 == 0:
        other.template.learn(frame.image, other.box, 0.3)
    x, y = center(other.box)
    return bool(
        match > _STILL_ITSELF and 0 < x < frame.image.shape[1] and 0 < y < frame.image.shape[0]
    )


@kernel
def _near(boxes: Floats, others: Floats) -> Bools:
    near = np.zeros(len(boxes), dtype=np.bool_)
    for k in range(len(others)):
        x, y, width, height = others[k]
        for i in range(len(boxes)):
            across = abs(boxes[i, 0] - x + (boxes[i, 2] - width) / 2) / width
            down = abs(boxes[i, 1] - y + (boxes[i, 3] - height) / 2) / height
            near[i] |= max(across, down) < 0.6
    return near


def _same(boxes: Floats, others: Floats) -> Bools:
    """Whether each box has about the place and the size of one of the others."""
    apart = np.abs(center(boxes)[:, np.newaxis] - center(others)) / others[:, 2:]
    zoom = np.abs(np.log(boxes[:, 2:3] / others[:, 2]))
    return np.asarray(((apart.max(axis=2) < 0.5) & (zoom < 0.15)).any(axis=1))
