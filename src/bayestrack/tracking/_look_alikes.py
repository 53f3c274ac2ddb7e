"""Things that resemble the target, followed so that they are never taken for it."""

from dataclasses import dataclass

import numpy as np

from bayestrack._types import Floats
from bayestrack.tracking._boxes import NO_BOXES
from bayestrack.tracking._cue import Frame
from bayestrack.tracking._keep_out import near
from bayestrack.tracking._template import Template

MAX_LOOK_ALIKES = 4
SAME_PLACE = 0.6  # box sizes
_STILL_ITSELF, _SURELY_ITSELF = 0.6, 0.8  # matches
_REACH = 5  # cells that a look-alike may move in a frame


@dataclass
class _LookAlike:
    box: Floats
    template: Template
    likeness: float


class LookAlikes:
    def __init__(self) -> None:
        self._keep([])

    def follow(self, frame: Frame, camera_shift: Floats) -> None:
        shift, (rows, columns) = np.array([*camera_shift, 0, 0]), frame.image.shape[:2]
        held = []
        for other in self._all:
            box, match = other.template.find_near(frame.image, other.box + shift, _REACH)
            if match < _SURELY_ITSELF and (np.abs(camera_shift) > 0.3 * box[2:]).any():
                # It may be travelling with the camera.
                carried = other.template.find_near(frame.image, other.box, _REACH)
                box, match = carried if carried[1] > match else (box, match)
            other.box = box
            if frame.index % 3 == 0:
                other.template.learn(frame.image, other.box, 0.3)
            x, y, width, height = other.box.tolist()
            if match > _STILL_ITSELF and 0 < x + width / 2 < columns and 0 < y + height / 2 < rows:
                held.append(other)
        self._keep(held)

    def drop_at(self, target: Floats) -> None:
        """Once they have merged, there is no telling which of the two is being followed."""
        merged = near(self.boxes, target[np.newaxis], 0.7)
        if merged.any():
            self._keep([other for other, gone in zip(self._all, merged, strict=True) if not gone])

    def add(self, frame: Frame, target: Template, boxes: Floats, least: float) -> None:
        """Of those held and these boxes, keep the few that match the target best."""
        for other in self._all:
            other.likeness = max(target.match(frame.image, other.box), 0.95 * other.likeness)
        new = [
            _LookAlike(box, Template(frame.image, box, target.shape), match)
            for box in boxes[~near(boxes, self.boxes, SAME_PLACE)]
            if (match := target.match(frame.image, box)) > least
        ]
        alike = [other for other in self._all if other.likeness > least] + new
        self._keep(sorted(alike, key=lambda other: -other.likeness)[:MAX_LOOK_ALIKES])

    def _keep(self, others: list[_LookAlike]) -> None:
        self._all = others
        self.boxes = np.array([other.box for other in others]) if others else NO_BOXES
