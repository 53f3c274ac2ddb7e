"""The cue that sets the box's size: a correlation filter along one axis of size, as in DSST."""

from typing import Literal

import numpy as np
from numpy import float32

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.tracking._cue import Cue, Frame
from bayestrack.tracking._features import CELL, N_CHANNELS, cell_features
from bayestrack.tracking._patches import sample_patch

_CELLS = 36
_CONTEXT = 1.1
_RATE = 0.012
_RIDGE = 0.01
_FINE = 16  # points of the response between two rungs
# The direction in (log width, log height), the number of rungs, their spacing, the share of the
# measured change that is applied, and the pull back to the first box.
_AXES = {"scale": ((1, 1), 11, 0.04, 1.0, 0.0), "aspect": ((1, -1), 5, 0.06, 0.5, 0.02)}


class SizeCue(Cue):
    """Measures a change of `"scale"` or of `"aspect"` ratio, once the position is known.

    It takes features from a ladder of boxes around the estimate, and learns a filter whose
    response along the ladder peaks at the right box.
    """

    def __init__(self, axis: Literal["scale", "aspect"] = "scale") -> None:
        if axis not in _AXES:
            raise ValueError(f"axis must be 'scale' or 'aspect', not {axis!r}")
        direction, count, self._spacing, self._gain, self._pull = _AXES[axis]
        self._direction, self._rungs = np.array(direction), np.arange(count) - count // 2
        self._factors = _CONTEXT * np.exp(np.outer(self._rungs * self._spacing, direction))
        self._fine = np.arange(self._rungs[0] * _FINE, self._rungs[-1] * _FINE + 1) / _FINE
        # So short a transform is quickest as a matrix, with the centring and the fade folded in.
        frequencies = 2j * np.pi * np.arange(count // 2 + 1) / count
        self._transform = np.exp(-np.outer(frequencies, self._rungs))
        faded = self._transform * np.hanning(count + 2)[1:-1] @ (np.eye(count) - 1 / count)
        self._analysis = np.stack([faded.real, faded.imag]).astype(float32)
        self._synthesis = (
            np.exp(np.outer(self._fine, frequencies)) * np.where(frequencies, 2, 1) / count
        )

    def start(self, frame: Frame, box: Floats, rng: np.random.Generator) -> None:
        stretch = np.clip((box[2] / box[3]) ** 0.35, 1 / 3, 3)
        self._shape = round(_CELLS**0.5 / stretch), round(_CELLS**0.5 * stretch)
        self._first_size = box[2:]
        self._sample, self._found, self._count = self._look(frame, box), 0.0, 0
        self._numerator = np.zeros_like(self._sample)
        self._denominator = np.zeros(len(self._sample))
        self.learn(frame, box, 1.0)

    def resize(self, frame: Frame, box: Floats) -> Floats:
        self._sample = self._look(frame, box)
        ridge = _RIDGE * self._denominator.mean() + 1e-6
        spectrum = np.vecdot(self._numerator, self._sample) / (self._denominator + ridge)
        response = (self._synthesis @ spectrum).real - 1e-6 * self._fine**2  # ties keep the size
        self._found = self._fine[response.argmax()]
        drift = np.log(box[2:] / self._first_size) @ self._direction / 2
        change = self._gain * self._found * self._spacing - self._pull * drift
        return np.asarray(box[2:] * np.exp(self._direction * change))

    def learn(self, frame: Frame, box: Floats, confidence: float) -> None:
        rate = max(_RATE, 1 / (self._count + 3)) if self._count else 1.0
        peak = self._transform @ np.exp(-0.5 * (self._rungs - self._found) ** 2)
        gains = (rate * peak.conj()).astype(np.complex64)[:, np.newaxis]
        self._numerator = float32(1 - rate) * self._numerator + gains * self._sample
        energy = np.vecdot(self._sample, self._sample).real
        self._denominator = self._denominator + rate * (energy - self._denominator)
        self._count += 1

    def _look(self, frame: Frame, box: Floats) -> np.ndarray:
        real, imaginary = self._analysis @ _ladder(frame.image, box, self._factors, *self._shape)
        return np.asarray(real + np.complex64(1j) * imaginary)


@fast_kernel
def _ladder(image: Image, box: Floats, factors: Floats, rows: int, columns: int) -> Floats32:
    ladder = np.empty((len(factors), rows * columns * N_CHANNELS), float32)
    rung = np.empty(4)
    for i in range(len(factors)):
        for axis in range(2):
            rung[2 + axis] = box[2 + axis] * factors[i, axis]
            rung[axis] = box[axis] + (box[2 + axis] - rung[2 + axis]) / 2
        features = cell_features(sample_patch(image, rung, CELL * rows, CELL * columns))
        flat = features.reshape(features.size)
        for k in range(len(flat)):
            # Color would pull the box toward any evenly colored part.
            ladder[i, k] = flat[k] * (float32(1) if k % N_CHANNELS < 29 else float32(0.33))
    return ladder
