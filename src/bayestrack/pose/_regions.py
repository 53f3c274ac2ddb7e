"""The color cue: where foreground gives way to background along each normal of the contour."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Floats32, Image
from bayestrack.color_histogram import ColorModel
from bayestrack.pose._lines import (
    BEARING,
    NU,
    NV,
    OFFSET,
    SCALE,
    STRENGTH,
    VARIANCE,
    Pixels,
    U,
    V,
)
from bayestrack.pose._viewpoint import INSIDE, OUTSIDE

Bins = NDArray[np.uint16]

# Histograms are indexed [side, sector, bin]. The last sector is the whole contour.
N_SECTORS = 12
FOREGROUND, BACKGROUND = 0, 1

_MODEL = ColorModel(hue_bins=18, saturation_bins=3, luminance_bins=20, min_chroma=0.07)
_SHADES = 5
_PER_HUE = _MODEL.saturation_bins * _SHADES
_N_COLORED = _MODEL.hue_bins * _PER_HUE
N_BINS = _N_COLORED + _MODEL.luminance_bins

_REACH = 7  # places for the contour on each side of the projected one, in segments
_WINDOW = 4  # segments on each side of a place that vote on it
_SEGMENTS = 2 * (_REACH + _WINDOW)
_CERTAINTY = 0.8  # of one segment's vote; the rest allows for pixels of the wrong color
_PLACES = np.arange(-_REACH, _REACH + 2)  # one spare, to fill whole vector registers
_PRIOR = (np.exp(-0.5 * (_PLACES / 4) ** 2) * (_PLACES <= _REACH)).astype(np.float32)
_PRIOR_VARIANCE = float(_PRIOR @ _PLACES**2 / _PRIOR.sum())


@cache
def bin_table() -> Bins:
    """The bin of each color, at five bits a channel.

    These are the library's bins, with the colored ones split by brightness: at a contour, two
    shades of one hue are often all that tells the sides apart.
    """
    colors = np.moveaxis(np.mgrid[4:256:8, 4:256:8, 4:256:8], 0, -1).reshape(-1, 32, 3)
    bins = _MODEL.bins(colors.astype(np.uint8)).ravel().astype(np.int64)
    n_colored = _N_COLORED // _SHADES
    shades = colors.max(axis=2).ravel() * _SHADES // 256
    split = np.where(bins < n_colored, bins * _SHADES + shades, bins + n_colored * (_SHADES - 1))
    return split.astype(np.uint16)


def bins_of(colors: Image) -> Bins:
    """The bins of colors (..., 3), or of grays (..., 1)."""
    keys = np.broadcast_to(colors >> 3, (*colors.shape[:-1], 3)) @ [1 << 10, 1 << 5, 1]
    return np.asarray(bin_table()[keys])


def without_shades(histogram: Floats32) -> Floats32:
    """Pooled over the brightness of each color, which changes as an object turns."""
    colored = histogram[:_N_COLORED].reshape(-1, _SHADES).sum(axis=1)
    return np.append(colored, histogram[_N_COLORED:].reshape(-1, 2).sum(axis=1))


@fast_kernel
def color_key(data: Image, at: int, channel: int) -> np.uint64:
    red, green, blue = (
        data[np.uint64(at)],
        data[np.uint64(at + channel)],
        data[np.uint64(at + 2 * channel)],
    )
    return np.uint64((int(red) >> 3 << 10) | (int(green) >> 3 << 5) | (int(blue) >> 3))


@fast_kernel
def measure_regions(
    lines: Floats, points: Floats32, frame: Pixels, table: Bins, votes: Floats32, step: float
) -> None:
    """The mean and variance of the contour's place on each line, from segments `step` long."""
    data, width, height, stride, channel = frame
    samples = 1 if step < 1.5 else 2
    n, half, one = samples * _SEGMENTS, np.float32(0.5), np.float32(1)
    at, vote = np.empty(n, np.int32), np.zeros(_SEGMENTS + 1, np.float32)
    chances = np.empty(len(_PRIOR), np.float32)
    for i in range(len(lines)):
        # A thin part, or a narrow gap, has fewer segments to vote with.
        inside = min(int(points[i, INSIDE] * lines[i, SCALE] / step + 0.5), _WINDOW)
        outside = min(int(points[i, OUTSIDE] * lines[i, SCALE] / step + 0.5), _WINDOW)
        if inside < 1 or outside < 1:
            continue
        sector = np.uint64(lines[i, BEARING] * N_SECTORS)
        du, dv = (
            np.float32(lines[i, NU] * step / samples),
            np.float32(lines[i, NV] * step / samples),
        )
        u = np.float32(lines[i, U] - (n - 1) / 2 * du) + half
        v = np.float32(lines[i, V] - (n - 1) / 2 * dv) + half
        for k in range(n):  # past the border, its pixels repeat
            x = min(max(np.int32(u + np.float32(k) * du), np.int32(0)), np.int32(width - 1))
            y = min(max(np.int32(v + np.float32(k) * dv), np.int32(0)), np.int32(height - 1))
            at[k] = (y * width + x) * stride
        for k in range(_SEGMENTS):
            total = votes[sector, table[color_key(data, at[np.uint64(samples * k)], channel)]]
            if samples == 2:
                total = half * (
                    total + votes[sector, table[color_key(data, at[2 * k + 1], channel)]]
                )
            vote[k] = total * np.float32(_CERTAINTY)
        for place in range(len(_PRIOR)):
            chance = _PRIOR[place]
            for k in range(_WINDOW):
                chance *= one + vote[place + _WINDOW - 1 - k] * np.float32(k < inside)
                chance *= one - vote[place + _WINDOW + k] * np.float32(k < outside)
            chances[place] = chance
        mass = mean = square = peak = 0.0
        best = 0
        for place in range(2 * _REACH + 1):
            mass += chances[place]
            mean += chances[place] * (place - _REACH)
            square += chances[place] * (place - _REACH) ** 2
            best = place if chances[place] > peak else best
            peak = max(peak, chances[place])
        mean /= mass
        variance = square / mass - mean * mean
        within = beyond = 0.0
        for k in range(_WINDOW):
            within += vote[best + _WINDOW - 1 - k] * (k < inside)
            beyond -= vote[best + _WINDOW + k] * (k < outside)
        contrast = (within / inside + beyond / outside) / (2 * _CERTAINTY)
        lines[i, OFFSET] = mean * step
        lines[i, VARIANCE] = (variance + 0.3) * step * step
        lines[i, STRENGTH] = max(contrast, 0.0) * max(1 - variance / _PRIOR_VARIANCE, 0.0)


@fast_kernel
def trust_within(contour: Floats, trust: Floats, surface: Floats) -> Floats:
    """For each surface line, the mean trust of the contour in its sector."""
    total, count, result = np.zeros(N_SECTORS), np.zeros(N_SECTORS), np.zeros(len(surface))
    for i in range(len(contour)):
        sector = int(contour[i, BEARING] * N_SECTORS)
        total[sector] += trust[i] * (contour[i, SCALE] > 0)
        count[sector] += contour[i, SCALE] > 0
    for i in range(len(surface)):
        sector = int(surface[i, BEARING] * N_SECTORS)
        if surface[i, SCALE] > 0 and count[sector]:
            result[i] = total[sector] / count[sector]
    return result


@fast_kernel
def count_colors(
    lines: Floats,
    points: Floats32,
    trust: Floats,
    surface: Floats,
    frame: Pixels,
    table: Bins,
    votes: Floats32,
    reach: float,
) -> Floats32:
    """Histograms of both sides of the contour, with the inside of each line weighed by `trust`.

    The surface counts too, since a turn will bring its colors to the contour. Outside, colors
    that `votes` gives to the object count little: they may be a side that is coming into view.
    """
    data, width, height, stride, channel = frame
    counts = np.zeros((2, N_SECTORS + 1, N_BINS), np.float32)
    within = trust_within(lines, trust, surface)
    for i in range(len(surface)):
        at = (int(surface[i, V] + 0.5) * width + int(surface[i, U] + 0.5)) * stride
        counts[FOREGROUND, N_SECTORS, table[color_key(data, at, channel)]] += 4 * within[i] ** 2
    for i in range(len(lines)):
        if lines[i, SCALE] == 0:
            continue
        sector = int(lines[i, BEARING] * N_SECTORS)
        for side in range(2):
            length = min(points[i, INSIDE + side] * lines[i, SCALE] - 1, reach)
            for k in range(min(int(length), 10)):
                along = (2 * side - 1) * (1 + k * max(length / 10, 1.0))
                u = lines[i, U] + 0.5 + along * lines[i, NU]
                v = lines[i, V] + 0.5 + along * lines[i, NV]
                if (u >= 0) & (u < width) & (v >= 0) & (v < height):
                    color = table[color_key(data, (int(v) * width + int(u)) * stride, channel)]
                    weight = 1 - 0.9 * max(votes[color], 0) ** 2 if side == BACKGROUND else trust[i]
                    counts[side, sector, color] += weight
                    counts[side, N_SECTORS, color] += weight
    return counts


@fast_kernel
def blend_colors(
    histograms: Floats32, counts: Floats32, foreground_rate: float, background_rate: float
) -> tuple[Floats32, Floats32]:
    """Move the histograms toward new counts. Also gives each color's vote in each sector.

    A vote is 1 for a color seen only on the object, and -1 for one seen only beside it.
    """
    blended = np.empty(histograms.shape, np.float32)
    for side in range(2):
        for sector in range(N_SECTORS + 1):
            total = np.float32(1e-9)
            for color in range(N_BINS):
                total += counts[side, sector, color]
            rate = (background_rate if side else foreground_rate) * min(float(total) / 50, 1.0)
            kept, added = np.float32(1 - rate), np.float32(rate / total)
            for color in range(N_BINS):
                value = kept * histograms[side, sector, color] + added * counts[side, sector, color]
                # Left to decay, a share would become a subnormal number, which is slow.
                blended[side, sector, color] = value if value > 1e-9 else np.float32(0)
    # The whole contour's colors, each also lent to its other shades, which a turn may bring.
    overall = np.empty((2, N_BINS), np.float32)
    for side in range(2):
        whole = blended[side, N_SECTORS]
        for hue in range(0, _N_COLORED, _PER_HUE):
            paler = np.float32(0)  # bright light also changes the saturation, if less readily
            for color in range(hue, hue + _PER_HUE):
                paler += np.float32(0.008) * whole[color]
            for first in range(hue, hue + _PER_HUE, _SHADES):
                lent = paler
                for color in range(first, first + _SHADES):
                    lent += np.float32(0.042) * whole[color]
                for color in range(first, first + _SHADES):
                    overall[side, color] = 0.4 * whole[color] + lent
        for color in range(_N_COLORED, N_BINS):
            overall[side, color] = 0.4 * whole[color]
            for shade in range(max(color - 1, _N_COLORED), min(color + 2, N_BINS)):
                overall[side, color] += 0.05 * whole[shade]
    votes = np.empty((N_SECTORS + 1, N_BINS), np.float32)
    lean, unknown = np.float32(0.001), np.float32(0.002)
    for sector in range(N_SECTORS + 1):
        for color in range(N_BINS):
            mine = blended[FOREGROUND, sector, color] + overall[FOREGROUND, color]
            other = blended[BACKGROUND, sector, color] + overall[BACKGROUND, color]
            # A color that is new is more likely to be the background's.
            votes[sector, color] = (mine - other - lean) / (mine + other + unknown)
    return blended, votes
