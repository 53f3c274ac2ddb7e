"""The camera's motion: as the user tells it, or by phase correlation of thumbnails."""

from functools import cache

import numpy as np
from numpy import float32
from numpy.typing import ArrayLike

from bayestrack._compile import kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.tracking._correlation_filter import Spectrum
from bayestrack.tracking._cue import Frame
from bayestrack.tracking._maps import take_peaks

_CLEAR_PEAK = 6.0  # standard deviations; under it the frames have too little in common
_DRIFT_RATE, _MEMORY = 0.5, 0.9
_FIRST_SHARE, _FIRST_WEIGHT = 0.7, 0.01


class PictureShift:
    """How far the camera's motion carries the target from one frame to the next.

    A steady drift of the picture is taken whole. A jolt carries the target along if the camera
    shakes, but not if the camera is following it, or if the jolt is an error of measuring. So the
    share of a jolt to take is fitted to what the target has done.
    """

    def __init__(self, frame: Frame) -> None:
        self._spectrum: Spectrum | None = frame.shared(_thumbnail_spectrum)
        self._drift, self._jolt = np.zeros(2), np.zeros(2)
        self._products, self._squares, self._share = 0.0, 0.0, _FIRST_SHARE

    def measure(self, frame: Frame, lost: bool) -> tuple[Floats, Floats]:
        """The `(x, y)` shifts of the picture and of the target."""
        before, self._spectrum = self._spectrum, frame.shared(_thumbnail_spectrum)
        shift = np.zeros(2) if before is None else _shift(before, self._spectrum, frame.image.shape)
        self._jolt = shift - self._drift
        carried = shift if lost else self._drift + self._share * self._jolt
        self._drift = self._drift + _DRIFT_RATE * self._jolt
        return shift, carried

    def skip(self) -> None:
        """Pass over a frame whose motion is known."""
        self._spectrum, self._drift, self._jolt = None, np.zeros(2), np.zeros(2)

    def learn(self, miss: Floats, area: float) -> None:
        """The target, of this area, was `miss` pixels from where it was expected."""
        square = float(self._jolt @ self._jolt)
        weight = 1 / (area + square)  # no one jolt decides
        moved = float(miss @ self._jolt) + self._share * square
        self._products = _MEMORY * self._products + weight * moved
        self._squares = _MEMORY * self._squares + weight * square
        fitted = (self._products + _FIRST_WEIGHT * _FIRST_SHARE) / (self._squares + _FIRST_WEIGHT)
        self._share = min(max(fitted, 0.0), 1.0)


def as_homography(camera_motion: ArrayLike | None) -> Floats | None:
    if camera_motion is None:
        return None
    matrix = np.array(camera_motion, dtype=np.float64, order="C")
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or not np.linalg.det(matrix):
        raise ValueError("camera_motion must be a finite, invertible 3x3 homography")
    return np.asarray(matrix / np.cbrt(np.linalg.det(matrix)))


def _thumbnail_spectrum(image: Image) -> Spectrum:
    shape = (64, 128) if image.shape[1] > 1.5 * image.shape[0] else (96, 96)
    return np.asarray(np.fft.rfft2(_thumbnail(image, _windows(*shape)[0]), norm="ortho"))


def _shift(before: Spectrum, after: Spectrum, frame_shape: tuple[int, ...]) -> Floats:
    """`(x, y)` in pixels, or zero if it cannot be told."""
    rows, columns = len(after), 2 * after.shape[1] - 2
    cross = after * before.conj()
    cross *= _windows(rows, columns)[1] / (np.abs(cross) + float32(1e-6))
    surface = np.fft.irfft2(cross).astype(np.float64)
    noise = np.sqrt(np.vdot(surface, surface) / surface.size)
    x, y, height = take_peaks(surface, 1, 0, 0)[0].tolist()
    if height <= _CLEAR_PEAK * noise:
        return np.zeros(2)
    return np.array([(x / columns - 0.5) * frame_shape[1], (y / rows - 0.5) * frame_shape[0]])


@cache
def _windows(rows: int, columns: int) -> tuple[Floats32, Floats32]:
    """A fade for the edges; and a low-pass against aliasing, with signs that centre the peak."""
    fade = np.sqrt(np.outer(np.hanning(rows), np.hanning(columns)))
    squares = np.add.outer(np.fft.fftfreq(rows) ** 2, np.fft.rfftfreq(columns) ** 2)
    signs = (-1.0) ** np.indices(squares.shape).sum(axis=0)
    return fade.astype(float32), (signs * np.exp(-14 * squares)).astype(float32)


@kernel
def _thumbnail(image: Image, fade: Floats32) -> Floats32:
    """From 2x2 samples of green in each cell, so the cost does not grow with the frame."""
    rows, columns = fade.shape
    offsets = np.empty(2 * columns, np.uint32)
    for j in range(len(offsets)):
        offsets[j] = 3 * int((j + 0.5) * image.shape[1] / len(offsets)) + 1
    lines = image.reshape(image.shape[0], 3 * image.shape[1])
    thumbnail, total = np.empty((rows, columns), float32), 0
    for i in range(rows):
        upper = lines[int((i + 0.25) * image.shape[0] / rows)]
        lower = lines[int((i + 0.75) * image.shape[0] / rows)]
        for j in range(columns):
            left, right = offsets[2 * j], offsets[2 * j + 1]
            value = int(upper[left]) + int(upper[right]) + int(lower[left]) + int(lower[right])
            thumbnail[i, j] = value
            total += value
    mean = float32(total / fade.size)
    for i in range(rows):
        for j in range(columns):
            thumbnail[i, j] = (thumbnail[i, j] - mean) * fade[i, j]
    return thumbnail
