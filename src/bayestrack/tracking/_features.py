"""Gradient and color features on cells of 4x4 pixels, after Felzenszwalb et al.'s HOG."""

import numpy as np
from numpy import float32, uint32

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats32

CELL = 4
N_CHANNELS = 32
_DIRECTIONS = 18
_FLAT = float32(60.0)  # gradients that sum to less than this in a block are mostly noise
_CLIP = float32(0.25)


def _to_harmonics() -> Floats32:
    """Halves the channels: the directions' slowest waves hold all that a filter has a use for."""
    angles, columns = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS, np.zeros((16, N_CHANNELS))
    waves = [(0, np.cos)] + [
        (order, wave) for order in (1, 2, 3, 4, 6) for wave in (np.cos, np.sin)
    ]
    for column, (order, wave) in zip(columns, waves, strict=False):
        column[:_DIRECTIONS] = wave(order * angles)
        column[_DIRECTIONS:27] = column[:9] * (order % 2 == 0)
        column[27] = _DIRECTIONS**0.5 * (order == 0)
        column /= np.linalg.norm(column)
    columns[-4:, -4:] = np.eye(4)  # one column stays empty, as 16 vectorise well
    return columns.T.astype(float32, order="C")


TO_HARMONICS = _to_harmonics()


@fast_kernel
def cell_features(patch: Floats32) -> Floats32:
    """For each cell: 18 directions, 9 orientations, edge strength, brightness and 3 of color."""
    votes = _vote(patch)
    rows, columns = votes.shape[0] - 2, votes.shape[1] - 2
    energy = np.empty((rows + 2, columns + 2), float32)
    for y in range(rows + 2):
        for x in range(columns + 2):
            votes[y, x, 0] += votes[y, x, _DIRECTIONS]
            total = float32(0)
            for k in range(9):
                total += (votes[y, x, k] + votes[y, x, k + 9]) ** 2
            energy[y, x] = total

    features = np.empty((rows, columns, N_CHANNELS), float32)
    for y in range(rows):
        for x in range(columns):
            sides = (
                energy[y, x + 1] + energy[y + 2, x + 1] + energy[y + 1, x] + energy[y + 1, x + 2]
            )
            corners = energy[y, x] + energy[y + 2, x] + energy[y, x + 2] + energy[y + 2, x + 2]
            block = energy[y + 1, x + 1] + float32(0.5) * sides + float32(0.25) * corners
            scale, strength = float32(1) / np.sqrt(block + _FLAT * _FLAT), float32(0)
            for k in range(_DIRECTIONS):
                features[y, x, k] = min(votes[y + 1, x + 1, k] * scale, _CLIP)
                strength += features[y, x, k]
            for k in range(9):
                both_ways = votes[y + 1, x + 1, k] + votes[y + 1, x + 1, k + 9]
                features[y, x, 18 + k] = min(both_ways * scale, _CLIP)
            features[y, x, 27] = strength * float32(_DIRECTIONS**-0.5)

            red = green = blue = float32(0)
            for i in range(CELL):
                for j in range(CELL):
                    red += patch[0, CELL * y + i, CELL * x + j]
                    green += patch[1, CELL * y + i, CELL * x + j]
                    blue += patch[2, CELL * y + i, CELL * x + j]
            light = red + green + blue
            # The offset keeps the noise of dark cells from passing for color.
            gain = float32(3) / (light + float32(150 * CELL**2))
            red_green = (red - green) * gain
            yellow_blue = (red + green - blue - blue) * gain * float32(3**-0.5)
            features[y, x, 28] = np.sqrt(light * float32(1 / (765 * CELL**2)))
            features[y, x, 29], features[y, x, 30] = red_green, yellow_blue
            features[y, x, 31] = np.sqrt(red_green**2 + yellow_blue**2)
    return features


@fast_kernel
def _vote(patch: Floats32) -> Floats32:
    """Share each gradient between two directions and four cells. There is a rim of spare cells."""
    _, rows, columns = patch.shape
    shape = rows // CELL + 2, columns // CELL + 2, _DIRECTIONS + 2
    votes = np.zeros(shape, float32)
    row_votes = np.empty((shape[1], shape[2]), float32)
    flat, flat_row = votes.reshape(shape[0], row_votes.size), row_votes.reshape(row_votes.size)
    magnitudes, directions = np.zeros(columns, float32), np.zeros(columns, float32)
    for i in range(rows):
        above, below = max(i - 1, 0), min(i + 1, rows - 1)
        for j in range(columns - 2):
            dx = dy = best = float32(0)
            for channel in range(3):
                across = patch[channel, i, j + 2] - patch[channel, i, j]
                down = patch[channel, below, j + 1] - patch[channel, above, j + 1]
                square = across * across + down * down
                dx, dy = across if square > best else dx, down if square > best else dy
                best = max(square, best)
            # The arctangent in steps of 20 degrees, by a parabola that is good to 0.3 degrees.
            ratio = min(abs(dx), abs(dy)) / (max(abs(dx), abs(dy)) + float32(1e-6))
            angle = ratio * (float32(2.25) + float32(0.782) * (float32(1) - ratio))
            angle = float32(4.5) - angle if abs(dy) > abs(dx) else angle
            angle = float32(9) - angle if dx < 0 else angle
            directions[j + 1] = float32(18) - angle if dy < 0 else angle
            magnitudes[j + 1] = np.sqrt(best)

        row_votes[:] = 0
        for j in range(columns):
            k, x, one = uint32(directions[j]), uint32((j + 2) >> 2), uint32(1)
            high = magnitudes[j] * (directions[j] - float32(k))
            low, right = magnitudes[j] - high, float32(((j + 2) & 3) + 0.5) / float32(CELL)
            row_votes[x, k] += low - low * right
            row_votes[x, k + one] += high - high * right
            row_votes[x + one, k] += low * right
            row_votes[x + one, k + one] += high * right
        lower_share = float32(((i + 2) & 3) + 0.5) / float32(CELL)
        for offset in range(2):
            cells = flat[((i + 2) >> 2) + offset]
            share = lower_share if offset else float32(1) - lower_share
            for n in range(len(cells)):
                cells[n] += flat_row[n] * share
    return votes
