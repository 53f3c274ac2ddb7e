r"""A linear filter over cell features that peaks on the target, learned in the Fourier domain.

Each sample x moves the filter f as little as will make it respond with the peak y:

.. math:: \min_f \; \lVert x \star f - y \rVert^2 + \mu \lVert f - f_\text{old} \rVert^2

That is the temporal regularisation of STRCF, and has a closed form at each frequency. The filter
is then cut back to the target's own cells, the spatial regularisation of BACF and CSR-DCF, so
the rest of the window serves as real background to reject.
"""

from typing import TypeAlias

import numpy as np
from numpy import complex64, float32
from numpy.typing import NDArray

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32

Spectrum: TypeAlias = NDArray[complex64]

SIDE = 32  # cells
_PEAK_WIDTH = 0.11  # of the target's size
_STIFFNESS = 13.0  # μ, in units of the first sample's mean energy at a frequency
_FIRST_PENALTIES = [0.01, 0.03, 0.1] + [0.2] * 8
_OFFSETS = np.arange(SIDE) - SIDE // 2
_TURNS = -2j * np.pi * np.fft.fftfreq(SIDE)
_EDGE_FADE = np.sqrt(np.outer(*2 * [np.hanning(SIDE + 2)[1:-1]])).astype(float32)


def to_spectrum(features: Floats32) -> Spectrum:
    """The transform of `(SIDE, SIDE, channels)` features, centred and faded at the edges."""
    _fade(features, _EDGE_FADE)
    return _forward(features)


class CorrelationFilter:
    def __init__(self, sample: Spectrum, target_cells: Floats) -> None:
        self._across, self._down = (_Support(cells) for cells in target_cells)
        bump = np.exp(-0.5 * _OFFSETS**2 / (_PEAK_WIDTH**2 * target_cells.prod()))
        self._peak = _forward(np.outer(bump, bump).astype(float32))
        self._energy = max(float(np.vdot(sample, sample).real) / self._peak.size, 1e-6)
        # With no earlier filter to stay near, ADMM solves the constrained problem outright.
        self._filter, dual = np.zeros_like(sample), np.zeros_like(sample)
        for penalty in _FIRST_PENALTIES:
            free = _nearest_fit(sample, self._peak, self._filter - dual, penalty * self._energy)
            self._filter = self._cut(free + dual)
            dual += free - self._filter

    def respond(self, sample: Spectrum) -> Floats32:
        """The response at each shift. No shift is at `[SIDE // 2, SIDE // 2]`."""
        return np.asarray(np.fft.irfft2(_correlate(sample, self._filter), norm="ortho"), float32)

    def learn(self, sample: Spectrum, shift: Floats) -> None:
        """Learn from a sample whose target is `shift` (x, y) cells from the centre."""
        across, down = np.exp(np.outer(shift, _TURNS)).astype(complex64)
        peak = self._peak * np.outer(down, across[: SIDE // 2 + 1])
        self._filter = self._cut(
            _nearest_fit(sample, peak, self._filter, _STIFFNESS * self._energy)
        )

    def _cut(self, spectrum: Spectrum) -> Spectrum:
        """Keep the target's cells. They are few, so matrices beat a pair of whole transforms."""
        # One small product for each row or column: BLAS would start threads for a large one.
        cells = self._across.half_inverse @ (self._down.inverse @ spectrum.swapaxes(0, 1)).swapaxes(
            0, 1
        )
        cells.imag = 0
        rows = self._across.forward[: spectrum.shape[1]] @ cells
        cut = np.empty(spectrum.shape, complex64)
        np.matmul(self._down.forward, rows.swapaxes(0, 1), out=cut.swapaxes(0, 1))
        return cut


class _Support:
    """Along one axis, the Fourier transforms to and from the cells that a filter may use."""

    def __init__(self, target_cells: float) -> None:
        shares = np.clip(0.55 * target_cells - np.abs(_OFFSETS + 0.5) + 0.5, 0, 1)
        # The filter wraps around the origin, so that responses come out centred.
        waves = np.exp(-2j * np.pi * np.outer(np.arange(SIDE), _OFFSETS[shares > 0]) / SIDE)
        self.forward = waves.astype(complex64)
        self.inverse = (waves.conj() * shares[shares > 0] / SIDE).T.astype(complex64, order="C")
        # A real signal's spectrum is kept by half, so all but its two ends count twice.
        twice = np.array([1] + [2] * (SIDE // 2 - 1) + [1], dtype=float32)
        self.half_inverse = self.inverse[:, : len(twice)] * twice


def _forward(cells: Floats32) -> Spectrum:
    # Without a norm, NumPy would work in double precision.
    return np.asarray(np.fft.rfft2(cells, axes=(0, 1), norm="ortho"), complex64)


@fast_kernel
def _fade(features: Floats32, fade: Floats32) -> None:
    rows, columns, channels = features.shape
    mean, total = np.zeros(channels, float32), float32(0)
    for i in range(rows):
        for j in range(columns):
            total += fade[i, j]
            for k in range(channels):
                mean[k] += features[i, j, k] * fade[i, j]
    for i in range(rows):
        for j in range(columns):
            for k in range(channels):
                features[i, j, k] = (features[i, j, k] - mean[k] / total) * fade[i, j]


@fast_kernel
def _correlate(sample: Spectrum, weights: Spectrum) -> Spectrum:
    response = np.empty(sample.shape[:2], complex64)
    for i in range(sample.shape[0]):
        for j in range(sample.shape[1]):
            total = complex64(0)
            for k in range(sample.shape[2]):
                total += sample[i, j, k] * weights[i, j, k].conjugate()
            response[i, j] = total
    return response


@fast_kernel
def _nearest_fit(sample: Spectrum, peak: Spectrum, old: Spectrum, stiffness: float) -> Spectrum:
    """The minimum above, by the Sherman-Morrison formula."""
    response, new = _correlate(sample, old), np.empty_like(old)
    for i in range(sample.shape[0]):
        for j in range(sample.shape[1]):
            energy = float32(stiffness)
            for k in range(sample.shape[2]):
                energy += sample[i, j, k].real ** 2 + sample[i, j, k].imag ** 2
            gain = complex64((peak[i, j] - response[i, j]).conjugate() * (float32(1) / energy))
            for k in range(sample.shape[2]):
                new[i, j, k] = old[i, j, k] + sample[i, j, k] * gain
    return new
