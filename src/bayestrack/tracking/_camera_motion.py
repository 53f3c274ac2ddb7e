"""The shift of the whole picture between two frames, by phase correlation of thumbnails."""

from functools import cache

import numpy as np
import scipy.fft
from numpy import float32

from bayestrack._compile import kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.tracking._correlation_filter import Spectrum
from bayestrack.tracking._maps import take_peaks

_CLEAR_PEAK = 6.0  # standard deviations; under it the frames have too little in common


def thumbnail_spectrum(image: Image) -> Spectrum:
    shape = (64, 128) if image.shape[1] > 1.5 * image.shape[0] else (96, 96)
    thumbnail = _thumbnail(image, *shape)
    thumbnail -= thumbnail.mean()
    return np.asarray(scipy.fft.rfft2(thumbnail * _windows(*shape)[0]), np.complex64)


def picture_shift(before: Spectrum, after: Spectrum, frame_shape: tuple[int, ...]) -> Floats:
    """`(x, y)` in pixels, or zero if it cannot be told."""
    rows, columns = len(after), 2 * after.shape[1] - 2
    cross = after * before.conj()
    cross *= _windows(rows, columns)[1] / (np.abs(cross) + float32(1e-3))
    surface = scipy.fft.irfft2(cross).astype(np.float64)
    noise = np.sqrt(np.vdot(surface, surface) / surface.size)
    x, y, height = take_peaks(surface, 1, 0, 0)[0]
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
def _thumbnail(image: Image, rows: int, columns: int) -> Floats32:
    """The sum of 3x3 samples of green in each cell, so the cost does not grow with the frame."""
    offsets = np.empty(3 * columns, np.uint32)
    for j in range(len(offsets)):
        offsets[j] = 3 * int((j + 0.5) * image.shape[1] / len(offsets)) + 1
    lines = image.reshape(image.shape[0], 3 * image.shape[1])
    thumbnail = np.zeros((rows, columns), float32)
    for i in range(3 * rows):
        line, sums = lines[int((i + 0.5) * image.shape[0] / (3 * rows))], thumbnail[i // 3]
        for j in range(columns):
            left, middle, right = offsets[3 * j], offsets[3 * j + 1], offsets[3 * j + 2]
            sums[j] += float32(line[left]) + float32(line[middle]) + float32(line[right])
    return thumbnail
