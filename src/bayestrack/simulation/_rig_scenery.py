"""What the simulated rig sees: a far shore all around, and a windsurfer."""

import math

import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import NDArray

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats, Image

_COLUMNS, _ROWS = 2048, 768  # of the panorama: even steps in azimuth, and in the sine of elevation
_SPRITE = 64, 96
TARGET_SIZE = 1.2, 1.8  # metres
_GRAIN = 4096  # the sensor's noise is a window at a random place in a longer table


class Scenery:
    """Renders the view along a rotation. The world's axes are north, east and down."""

    def __init__(self, size: tuple[int, int], field_of_view: float, rng: np.random.Generator):
        width, height = self._size = size
        focal = width / 2 / math.tan(field_of_view / 2)
        # From the camera's axes (forward, right, down) to pixels.
        self._lens = np.array([[width / 2, focal, 0], [height / 2, 0, focal], [1, 0, 0]])
        self._rays = np.linalg.inv(self._lens)
        self._rng, self._panorama, self._sprite = rng, _panorama(rng), _windsurfer()
        self._noise = rng.normal(0, 3, 3 * width * height + _GRAIN).round().astype(np.int16)

    def box(self, camera: Floats, target: Floats) -> tuple[float, float, float, float]:
        """The box around the whole target; NaN if it is behind the camera."""
        return self._box(self._to_pixels(camera, target))

    def render(self, camera: Floats, target: Floats, hidden: float) -> Image:
        """The picture, with this share of the target sunk out of sight from its foot."""
        width, height = self._size
        image = np.empty((height, width, 3), np.uint8)
        _paint_panorama(image, camera @ self._rays, self._panorama)
        to_pixels = self._to_pixels(camera, target)
        x, y, wide, high = self._box(to_pixels)
        if hidden < 1 and math.isfinite(x):
            region = np.array([x, y, x + wide + 1, y + high + 1]).clip(0, self._size * 2)
            shown = (1.0 - hidden) * _SPRITE[1]
            to_sprite = np.asarray(np.linalg.inv(to_pixels), np.float64)
            _paint_sprite(image, to_sprite, self._sprite, region, shown)
        _add_noise(image.reshape(-1), self._noise[self._rng.integers(_GRAIN) :])
        return image

    def _to_pixels(self, camera: Floats, target: Floats) -> Floats:
        """The homography from the sprite's pixels. It stands square to the line of sight."""
        north, east, down = target.tolist()
        azimuth, dip = math.atan2(east, north), math.atan2(down, math.hypot(north, east))
        cos, sin, step = math.cos(azimuth), math.sin(azimuth), TARGET_SIZE[0] / _SPRITE[0]
        right = step * np.array([-sin, cos, 0.0])
        below = step * np.array([-cos * math.sin(dip), -sin * math.sin(dip), math.cos(dip)])
        corner = target - right * (_SPRITE[0] / 2) - below * (_SPRITE[1] / 2)
        return np.asarray(self._lens @ camera.T @ np.array([right, below, corner]).T)

    @staticmethod
    def _box(to_pixels: Floats) -> tuple[float, float, float, float]:
        width, height = _SPRITE
        u, v, depth = (to_pixels @ [[0, width] * 2, [0, 0, height, height], [1] * 4]).tolist()
        if min(depth) <= 0:
            return (math.nan,) * 4
        xs, ys = ([value / z for value, z in zip(row, depth, strict=True)] for row in (u, v))
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _panorama(rng: np.random.Generator) -> NDArray[np.uint32]:
    def mottle(columns: int, rows: int) -> Floats:
        coarse = PIL.Image.fromarray(rng.standard_normal((rows, columns), dtype=np.float32))
        return np.asarray(coarse.resize((_COLUMNS, _ROWS), PIL.Image.Resampling.BILINEAR))

    horizon = _ROWS // 2
    clouds = (mottle(48, 48) + 0.4 * mottle(160, 128))[:horizon, :, None].clip(0, 1.5) / 1.5
    waves = (0.6 * mottle(64, 64) + mottle(256, 384))[horizon:, :, None]
    sky = clouds * (115, 72, 15) + (120, 165, 225)
    water = 13 * waves + (45, 100, 125)
    picture = PIL.Image.fromarray(np.concatenate([sky, water]).clip(0, 255).astype(np.uint8))
    draw = PIL.ImageDraw.Draw(picture)
    for x, size, shade in rng.uniform((0, 5, 0.6), (_COLUMNS, 22, 1.4), (400, 3)):
        green = tuple(int(shade * value) for value in (55, 95, 45))
        draw.ellipse((x - size, horizon - 1.5 * size, x + size, horizon + 2), green)
    # Huts and buoys of every color, the target's among them.
    for count, depth, largest in ((60, 1, 14), (120, 200, 5)):
        for x, y, size in rng.uniform((0, 0, 2), (_COLUMNS, depth, largest), (count, 3)):
            color = tuple(rng.integers(30, 240, 3).tolist())
            draw.rectangle((x - size, horizon + y - size, x + size, horizon + y + 2), color)
    return np.array(picture.convert("RGBA")).view(np.uint32).reshape(-1)


def _windsurfer() -> Image:
    picture = PIL.Image.new("RGBA", _SPRITE)
    draw = PIL.ImageDraw.Draw(picture)
    draw.polygon([(24, 1), (46, 18), (62, 62), (28, 84)], (215, 35, 35))
    draw.polygon([(25, 30), (51, 32), (56, 45), (26, 43)], (250, 205, 40))
    draw.line([(24, 1), (28, 88)], (30, 30, 30), 2)
    draw.ellipse((1, 85, 62, 94), (240, 240, 235))
    draw.line([(20, 87), (14, 68), (10, 87)], (25, 25, 35), 5)
    draw.polygon([(3, 45), (17, 44), (20, 69), (8, 70)], (215, 35, 35))
    draw.line([(14, 48), (28, 52)], (225, 170, 135), 3)
    draw.ellipse((4, 33, 15, 45), (225, 170, 135))
    return np.array(picture)


@fast_kernel
def _paint_panorama(image: Image, rays: Floats, panorama: NDArray[np.uint32]) -> None:
    f = np.float32
    height, width, _ = image.shape
    texels, pixels = np.empty(width, np.uint32), image.reshape(-1)
    step_x, step_y, step_z = f(rays[0, 0]), f(rays[1, 0]), f(rays[2, 0])
    for row in range(height):
        x0 = f(0.5 * rays[0, 0] + (row + 0.5) * rays[0, 1] + rays[0, 2])
        y0 = f(0.5 * rays[1, 0] + (row + 0.5) * rays[1, 1] + rays[1, 2])
        z0 = f(0.5 * rays[2, 0] + (row + 0.5) * rays[2, 1] + rays[2, 2])
        # This loop has no look-ups and no library calls, so that it vectorises.
        for column in range(width):
            at = f(np.int32(column))
            x, y, z = x0 + at * step_x, y0 + at * step_y, z0 + at * step_z
            slope = (abs(y) - abs(x)) / (abs(y) + abs(x) + f(1e-9))
            turn = f(0.125) + slope * (f(0.1547) - f(0.0297) * slope * slope)  # a cubic for atan
            turn = f(0.5) - turn if x < 0 else turn
            turn = f(0.5) - turn if y < 0 else f(0.5) + turn
            dip = f(0.5) + f(0.5) * z / np.sqrt(x * x + y * y + z * z)
            texels[column] = np.int32(dip * f(_ROWS - 0.01)) * np.int32(_COLUMNS) + np.int32(
                turn * f(_COLUMNS - 0.01)
            )
        line = pixels[3 * width * row :]
        for column in range(width):
            color = panorama[texels[column]]
            line[3 * column] = color & 255
            line[3 * column + 1] = (color >> 8) & 255
            line[3 * column + 2] = (color >> 16) & 255


@fast_kernel
def _paint_sprite(image: Image, h: Floats, sprite: Image, region: Floats, shown: float) -> None:
    for row in range(int(region[1]), int(region[3])):
        for column in range(int(region[0]), int(region[2])):
            x, y = column + 0.5, row + 0.5
            depth = h[2, 0] * x + h[2, 1] * y + h[2, 2]
            u = (h[0, 0] * x + h[0, 1] * y + h[0, 2]) / depth
            v = (h[1, 0] * x + h[1, 1] * y + h[1, 2]) / depth
            if 0 <= u < sprite.shape[1] and 0 <= v < shown and sprite[int(v), int(u), 3]:
                for channel in range(3):
                    image[row, column, channel] = sprite[int(v), int(u), channel]


@fast_kernel
def _add_noise(values: Image, noise: NDArray[np.int16]) -> None:
    for index in range(len(values)):
        values[index] = np.minimum(np.maximum(np.int16(values[index] + noise[index]), 0), 255)
