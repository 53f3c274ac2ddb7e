"""Remembered views of the target, and of the things that were nearly taken for it."""

import copy
import math
from typing import Any

import numpy as np
from numpy import float32

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.tracking._cue import Frame
from bayestrack.tracking._template import picture

_SIDE, _CONTEXT = 8, 1.125
_RECENT, _OLDER, _OTHERS = 7, 24, 300
_OLDER_EVERY = 8
# Frames before a rejected view counts. A target that comes out of hiding is rejected at first.
_DELAY = 10
_NOISE = 30.0  # squared gray levels
_GAIN, _MOST = 1.5, 2.0

_BUMP = np.exp(-0.5 * (((2 * np.arange(_SIDE) + 1) / _SIDE - 1) / 0.4) ** 2)
_ROOT_BUMP = np.sqrt(_BUMP / _BUMP.sum())
# Brightness changes more than color does.
_WEIGHTS = np.einsum("c,i,j->cij", [0.3, 1, 1], _ROOT_BUMP, _ROOT_BUMP).astype(float32).ravel()


class Views:
    """A nearest-neighbour test, as in Kalal et al.'s TLD.

    What has been in the scene all along is not a target that has just come back, however much
    alike they are. So a changed target can pass where a closer look-alike does not.
    """

    def __init__(self, frame: Frame, box: Floats) -> None:
        self._own = np.tile(_view(frame.image, box, _WEIGHTS), (1 + _RECENT + _OLDER, 1))
        self._others = np.zeros((_OTHERS, _WEIGHTS.size), float32)
        self._counts_from = np.full(_OTHERS, np.inf)
        self._accepted = self._rejected = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        """These arrays change in place, and joblib may hand them over read-only."""
        vars(self).update(copy.deepcopy(state))

    def accept(self, frame: Frame, box: Floats) -> None:
        self._accepted += 1
        view = self._own[1 + self._accepted % _RECENT] = _view(frame.image, box, _WEIGHTS)
        if self._accepted % _OLDER_EVERY == 0:
            self._own[1 + _RECENT + self._accepted // _OLDER_EVERY % _OLDER] = view

    def reject(self, frame: Frame, boxes: Floats, surely: bool) -> None:
        for box in boxes:
            slot, self._rejected = self._rejected % _OTHERS, self._rejected + 1
            self._others[slot] = _view(frame.image, box, _WEIGHTS)
            self._counts_from[slot] = frame.index + (0 if surely else _DELAY)

    def log_odds(self, frame: Frame, box: Floats) -> float:
        view = _view(frame.image, box, _WEIGHTS)
        own = _distances(self._own, view).min()
        other = _distances(self._others, view).min(
            where=self._counts_from <= frame.index, initial=1e6
        )
        return min(max(_GAIN * math.log((other + _NOISE) / (own + _NOISE)), -_MOST), _MOST)


@fast_kernel
def _view(image: Image, box: Floats, weights: Floats32) -> Floats32:
    view = picture(image, box, (_CONTEXT, _CONTEXT), (_SIDE, _SIDE)).ravel()
    for k in range(len(view)):
        view[k] *= weights[k]
    return view


@fast_kernel
def _distances(views: Floats32, view: Floats32) -> Floats32:
    distances = np.empty(len(views), float32)
    for i in range(len(views)):
        total = float32(0)
        for k in range(len(view)):
            total += (views[i, k] - view[k]) * (views[i, k] - view[k])
        distances[i] = total
    return distances
