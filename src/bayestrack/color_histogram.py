r"""The HSL color histogram of Woelk et al. (section II-A), the library's one color model.

Hue and saturation change little with the light, so a colored pixel is counted in a 2D histogram
of the two. A gray pixel has no meaningful hue, and is counted by its luminance. The histogram is
one vector: bin ``hue * saturation_bins + saturation`` for colored pixels, then the gray bins.
"""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayestrack._compile import inline_kernel, kernel
from bayestrack._frames import as_box, as_rgb
from bayestrack._types import Floats, Image

__all__ = ["ColorModel", "bhattacharyya_distance", "normalize"]

MAX_BINS = 4096
ColorParameters: TypeAlias = tuple[int, int, int, float, float, int]


@dataclass(frozen=True)
class ColorModel:
    """How colors are sorted into bins.

    Parameters
    ----------
    hue_bins, saturation_bins, luminance_bins
        The histogram has ``hue_bins * saturation_bins + luminance_bins`` bins, at most 4,096.
    min_saturation
        A pixel with less HSL saturation (0 to 1) is gray. The saturation bins divide the rest.
    min_chroma
        So is a pixel whose channels differ by less than this (0 to 1). Near black and white,
        one level of sensor noise would otherwise count as a fully saturated color.
    shade_bins
        Splits each colored bin by luminance, which tells dark blue from light blue at the cost
        of depending on the light.

    Examples
    --------
    >>> red_and_white = np.array([[[255, 0, 0], [255, 255, 255]]], dtype=np.uint8)
    >>> ColorModel().bins(red_and_white).tolist()
    [[3, 39]]
    """

    hue_bins: int = 8
    saturation_bins: int = 4
    luminance_bins: int = 8
    min_saturation: float = 0.1
    min_chroma: float = 0.04
    shade_bins: int = 1

    def __post_init__(self) -> None:
        for name in ("hue_bins", "saturation_bins", "luminance_bins", "shade_bins"):
            count = getattr(self, name)
            if not isinstance(count, Integral) or int(count) < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")
        for name in ("min_saturation", "min_chroma"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be from 0 to below 1, not {getattr(self, name)!r}")
        if self.n_bins > MAX_BINS:
            raise ValueError(f"{self.n_bins} bins are over the limit of {MAX_BINS}: use fewer")

    @property
    def n_bins(self) -> int:
        """The length of a histogram."""
        return self.hue_bins * self.saturation_bins * self.shade_bins + self.luminance_bins

    @cached_property
    def parameters(self) -> ColorParameters:
        """The model in the form that compiled code takes."""
        counts = int(self.hue_bins), int(self.saturation_bins), int(self.luminance_bins)
        return *counts, float(self.min_saturation), 255.0 * self.min_chroma, int(self.shade_bins)

    def bins(self, frame: ArrayLike) -> NDArray[np.uint16]:
        """The bin of each pixel, as a `(height, width)` array."""
        image = as_rgb(frame)
        bins = np.empty(image.shape[:2], dtype=np.uint16)
        _fill_bins(image.reshape(-1), self.parameters, bins.reshape(-1))
        return bins

    def histogram(self, frame: ArrayLike, box: ArrayLike | None = None) -> Floats:
        """The normalised histogram of the pixels whose centres are in `box`, or of all."""
        image = as_rgb(frame)
        if box is not None:
            x, y, width, height = as_box(box, image.shape)
            left, top, right, bottom = (
                max(int(np.ceil(edge - 0.5)), 0) for edge in (x, y, x + width, y + height)
            )
            image = image[top : max(bottom, top + 1), left : max(right, left + 1)]
        return normalize(_count_bins(np.ravel(image), self.parameters, self.n_bins).sum(axis=0))


def normalize(histograms: ArrayLike) -> Floats:
    """Scale each histogram (the last axis) to sum to 1, as in eq. 4. An empty one stays zero.

    Examples
    --------
    >>> normalize([[1, 3], [0, 0]]).tolist()
    [[0.25, 0.75], [0.0, 0.0]]
    """
    counts = np.asarray(histograms, dtype=np.float64)
    if counts.ndim == 0 or not (np.isfinite(counts) & (counts >= 0)).all():
        raise ValueError("a histogram must be an array of finite counts, none of them negative")
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(counts / np.where(totals > 0, totals, 1.0))


def bhattacharyya_distance(first: ArrayLike, second: ArrayLike) -> Floats:
    r"""The distance of eq. 3: 0 for equal histograms, and 1 for those that share no bin.

    .. math:: D = \sqrt{1 - \sum_i \sqrt{p_i q_i}}

    The histograms (the last axis) are normalised first. Either argument may hold many.

    Examples
    --------
    >>> bhattacharyya_distance([2, 0], [[5, 0], [0, 5]]).tolist()
    [0.0, 1.0]
    """
    p, q = normalize(first), normalize(second)
    if p.shape[-1] != q.shape[-1]:
        raise ValueError(
            f"the histograms have {p.shape[-1]} and {q.shape[-1]} bins: use one color model"
        )
    distance: Floats = np.sqrt(np.maximum(1.0 - np.vecdot(np.sqrt(p), np.sqrt(q)), 0.0))
    return distance


@inline_kernel
def pixel_bin(r: int, g: int, b: int, parameters: ColorParameters) -> int:
    """The bin of one pixel. It has no branch, so loops over it vectorise."""
    hue_bins, saturation_bins, luminance_bins, min_saturation, min_chroma, shade_bins = parameters
    red, green, blue = np.float32(r), np.float32(g), np.float32(b)
    high, low = max(red, max(green, blue)), min(red, min(green, blue))
    chroma, twice_luminance = high - low, high + low
    one, hues, saturations = np.float32(1), np.float32(hue_bins), np.float32(saturation_bins)

    # The hue in sixths of a turn, times the chroma: a whole number, so bin edges are exact.
    from_red = green - blue + (np.float32(6) * chroma if green < blue else np.float32(0))
    from_green = blue - red + np.float32(2) * chroma
    from_blue = red - green + np.float32(4) * chroma
    sixths = from_red if high == red else from_green if high == green else from_blue
    hue = np.floor(sixths * hues / (np.float32(6) * max(chroma, one)))

    saturation = chroma / max(min(twice_luminance, np.float32(510) - twice_luminance), one)
    above_gray = (saturation - np.float32(min_saturation)) * np.float32(1 / (1 - min_saturation))
    colored = hue * saturations + min(np.floor(above_gray * saturations), saturations - one)
    grays, shades = np.float32(luminance_bins), np.float32(shade_bins)
    level = min(np.floor(twice_luminance * grays / np.float32(510)), grays - one)
    shade = min(np.floor(twice_luminance * shades / np.float32(510)), shades - one)
    colored, gray = colored * shades + shade, hues * saturations * shades + level
    is_gray = (above_gray < 0) | (chroma < max(np.float32(min_chroma), one))
    return np.int32(gray if is_gray else colored)  # type: ignore[return-value]


@kernel
def _fill_bins(pixels: Image, parameters: ColorParameters, bins: NDArray[np.uint16]) -> None:
    for i in range(len(bins)):
        bins[i] = pixel_bin(pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2], parameters)


@kernel
def _count_bins(pixels: Image, parameters: ColorParameters, n_bins: int) -> NDArray[np.uint32]:
    """Four histograms in turn, so that a run of one color does not wait on one counter."""
    counts, bins = np.zeros((4, n_bins), np.uint32), np.empty(2048, np.uint16)
    for start in range(0, len(pixels), 3 * len(bins)):
        some = bins[: min(len(bins), (len(pixels) - start) // 3)]
        _fill_bins(pixels[start:], parameters, some)
        for i in range(len(some)):
            counts[i & 3, some[i]] += np.uint32(1)
    return counts


@kernel
def sample_bins(
    image: Image,
    parameters: ColorParameters,
    corner: tuple[float, float],
    step: tuple[float, float],
    shape: tuple[int, int],
) -> NDArray[np.uint16]:
    """The bins at the centres of a grid's cells. Past the border, the edge pixels repeat."""
    rows, columns = shape
    offsets = np.empty(columns, dtype=np.uint64)
    for j in range(columns):
        offsets[j] = 3 * min(max(int(corner[0] + (j + 0.5) * step[0]), 0), image.shape[1] - 1)
    lines = image.reshape(image.shape[0], 3 * image.shape[1])
    pixels = np.empty((rows, 3 * columns), dtype=np.uint8)
    for i in range(rows):
        line = lines[min(max(int(corner[1] + (i + 0.5) * step[1]), 0), image.shape[0] - 1)]
        for j in range(columns):
            for channel in range(3):
                pixels[i, 3 * j + channel] = line[offsets[j] + np.uint64(channel)]
    bins = np.empty(shape, dtype=np.uint16)
    _fill_bins(pixels.reshape(pixels.size), parameters, bins.reshape(bins.size))
    return bins
