"""A correlation filter along one axis of a box's shape, as in Danelljan et al.'s DSST."""

import numpy as np
from numpy import float32

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.tracking._cue import Frame
from bayestrack.tracking._features import CELL, N_CHANNELS, cell_features
from bayestrack.tracking._patches import sample_patch

_CELLS = 36
_CONTEXT = 1.1
_RATE = 0.012
_RIDGE = 0.01
_FINE = 16  # points of the response between two rungs
_FADE = 0.8  # toward the box's corners, which mostly show background


class Ladder:
    """Takes features from a row of boxes, and learns a filter that peaks at the right one.

    From one rung to the next, (log width, log height, turn) changes by `step`. `peak` is the
    height of the latest response.
    """

    def __init__(self, frame: Frame, box: Floats, step: Floats, count: int) -> None:
        stretch = np.clip((box[2] / box[3]) ** 0.35, 1 / 3, 3)
        shape = round(_CELLS**0.5 / stretch), round(_CELLS**0.5 * stretch)
        down, across = ((2 * np.arange(cells) + 1) / cells - 1 for cells in shape)
        # Color would pull the box toward any evenly colored part.
        channels = np.where(np.arange(N_CHANNELS) < 29, 1, 0.33)
        fade = np.exp(-_FADE * np.add.outer(down**2, across**2))
        self._weights = np.multiply.outer(fade, channels).astype(float32)

        self._rungs = np.arange(count) - count // 2
        self._steps = np.outer(self._rungs, step)
        self._fine = np.arange(self._rungs[0] * _FINE, self._rungs[-1] * _FINE + 1) / _FINE
        # So short a transform is quickest as a matrix, with the centring and the fade folded in.
        frequencies = 2j * np.pi * np.arange(count // 2 + 1) / count
        self._transform = np.exp(-np.outer(frequencies, self._rungs))
        faded = self._transform * np.hanning(count + 2)[1:-1] @ (np.eye(count) - 1 / count)
        self._analysis = np.stack([faded.real, faded.imag], axis=1).astype(float32)
        self._synthesis = np.exp(np.outer(self._fine, frequencies)) * np.where(frequencies, 2, 1)

        self._numerator = np.zeros((len(frequencies), 2, self._weights.size), float32)
        self._denominator, self._count = np.zeros(len(frequencies)), 0
        self.measure(frame, box)
        self.learn()

    def measure(self, frame: Frame, box: Floats) -> float:
        """By how many rungs the target differs from the box."""
        self._sample = self._analysis @ _features(
            frame.image, box, frame.turn, self._steps, self._weights
        )
        response = (
            self._synthesis @ _respond(self._sample, self._numerator, self._denominator)
        ).real
        self._found = float(self._fine[response.argmax()]) if response.any() else 0.0
        self.peak = float(response.max())
        return self._found

    def learn(self) -> None:
        """Learn from what was last measured."""
        rate = max(_RATE, 1 / (self._count + 3)) if self._count else 1.0
        peak = self._transform @ np.exp(-0.5 * (self._rungs - self._found) ** 2)
        self._numerator, self._denominator = _blend(
            self._sample, peak, rate, self._numerator, self._denominator
        )
        self._count += 1


@fast_kernel
def _features(image: Image, box: Floats, turn: float, steps: Floats, weights: Floats32) -> Floats32:
    ladder, flat_weights = np.empty((len(steps), weights.size), float32), weights.ravel()
    shape = CELL * weights.shape[0], CELL * weights.shape[1]
    for i in range(len(steps)):
        zoom = _CONTEXT * np.exp(steps[i, 0]), _CONTEXT * np.exp(steps[i, 1])
        features = cell_features(sample_patch(image, box, zoom, shape, turn + steps[i, 2])).ravel()
        for k in range(len(features)):
            ladder[i, k] = features[k] * flat_weights[k]
    return ladder


@fast_kernel
def _respond(sample: Floats32, numerator: Floats32, denominator: Floats) -> np.ndarray:
    """Spectra are (frequency, real or imaginary, feature), as complex loops do not vectorise."""
    response, ridge = np.empty(len(sample), np.complex128), 1e-6
    for energy in denominator:
        ridge += _RIDGE * energy / len(denominator)
    for f in range(len(sample)):
        real = imaginary = float32(0)
        for k in range(sample.shape[2]):
            real += numerator[f, 0, k] * sample[f, 0, k] + numerator[f, 1, k] * sample[f, 1, k]
            imaginary += numerator[f, 0, k] * sample[f, 1, k] - numerator[f, 1, k] * sample[f, 0, k]
        response[f] = complex(real, imaginary) / (denominator[f] + ridge)
    return response


@fast_kernel
def _blend(
    sample: Floats32, peak: np.ndarray, rate: float, numerator: Floats32, denominator: Floats
) -> tuple[Floats32, Floats]:
    keep, new, energies = float32(1 - rate), np.empty_like(numerator), np.empty(len(sample))
    for f in range(len(sample)):
        cos, sin, energy = float32(rate * peak[f].real), float32(rate * peak[f].imag), float32(0)
        for k in range(sample.shape[2]):
            real, imaginary = sample[f, 0, k], sample[f, 1, k]
            new[f, 0, k] = keep * numerator[f, 0, k] + cos * real + sin * imaginary
            new[f, 1, k] = keep * numerator[f, 1, k] + cos * imaginary - sin * real
            energy += real * real + imaginary * imaginary
        energies[f] = denominator[f] + rate * (energy - denominator[f])
    return new, energies
