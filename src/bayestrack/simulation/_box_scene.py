"""A generated video of one target among clutter."""

from collections.abc import Iterator

import numpy as np
import PIL.Image
import PIL.ImageDraw

from bayestrack._types import Floats, Image, Seed

__all__ = ["BoxScene"]

_TARGET_COLORS = (215, 40, 35), (245, 205, 40), (120, 20, 30)
_CLUTTER_COLORS = (50, 90, 200), (40, 160, 80), (150, 70, 180), (230, 230, 230), (200, 60, 50)
_NOISE = 5  # gray levels, either way


class BoxScene:
    """A patterned target that wanders, grows and shrinks, among still and moving clutter.

    Some of the clutter shares the target's main color. A panel covers the target in the frames
    of `hidden`, and it returns far from where it was. Iterate for the frames.

    Parameters
    ----------
    n_frames
        The length.
    size
        `(width, height)` in pixels.
    hidden
        The frames in which the target is covered, as a `range`.
    rng
        A seed or a `numpy.random.Generator`.

    Attributes
    ----------
    boxes : ndarray
        The true `(n_frames, 4)` boxes, NaN while the target is hidden.

    Examples
    --------
    >>> scene = BoxScene(30, hidden=range(10, 20), rng=0)
    >>> scene.frame(0).shape, int(np.isnan(scene.boxes[:, 0]).sum())
    ((240, 320, 3), 10)
    """

    def __init__(
        self,
        n_frames: int = 200,
        size: tuple[int, int] = (320, 240),
        *,
        hidden: range = range(0),
        rng: Seed = None,
    ) -> None:
        if n_frames < 1 or min(size) < 32:
            raise ValueError("a scene needs at least one frame, and at least 32 pixels a side")
        random = np.random.default_rng(rng)
        self._size, self._hidden = np.array(size), hidden
        self._path = self._wander(n_frames, random, jump=hidden.stop if hidden else n_frames)
        self._movers = [self._wander(n_frames, random, jump=n_frames) for _ in range(3)]
        self._background = self._paint_background(random)
        self._sprite = _paint_target()
        self._noise = random.integers(-_NOISE, _NOISE + 1, (size[1] + 16, size[0], 3), np.int16)
        self.boxes = self._path.copy()
        self.boxes[hidden.start : hidden.stop] = np.nan

    def __len__(self) -> int:
        return len(self.boxes)

    def __iter__(self) -> Iterator[Image]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> Image:
        """Render one frame."""
        picture = self._background.copy()
        draw = PIL.ImageDraw.Draw(picture)
        for mover, color in zip(self._movers, _CLUTTER_COLORS, strict=False):
            x, y, width, height = mover[index]
            draw.ellipse((x, y, x + width, y + 0.7 * height), fill=color)
        x, y, width, height = self._path[index].astype(int).tolist()
        if index in self._hidden:
            x, y, width, height = self._path[self._hidden.start].tolist()
            panel = x - 0.3 * width, y - 0.2 * height, x + 1.3 * width, y + 1.2 * height
            draw.rectangle(panel, fill=(95, 100, 110))
        else:
            sprite = self._sprite.resize((width, height))
            picture.paste(sprite, (x, y), sprite)
        noise = self._noise[7 * index % 16 :][: picture.height]
        return np.asarray(np.clip(np.asarray(picture) + noise, 0, 255), dtype=np.uint8)

    def _wander(self, n_frames: int, random: np.random.Generator, jump: int) -> Floats:
        time = np.arange(n_frames)[:, np.newaxis]
        phases = random.uniform(0, 2 * np.pi, 3) + time * random.uniform(0.02, 0.04, 3)
        if jump < n_frames:
            # Half the width away from where the target vanished, in a new direction.
            before = np.sin(phases[self._hidden.start, 0])
            phases[jump:, 0] += np.arcsin(before - np.copysign(1, before)) - phases[jump, 0]
        centres = self._size * (0.5 + 0.35 * np.sin(phases[:, :2]))
        zoom = np.exp(0.25 * np.sin(phases[:, 2:] / 2))
        sizes = self._size.min() * zoom * (0.13, 0.18)
        return np.round(np.hstack([centres - sizes / 2, sizes]))

    def _paint_background(self, random: np.random.Generator) -> PIL.Image.Image:
        patches = random.integers((60, 90, 70), (130, 150, 150), (9, 12, 3), np.uint8)
        picture = PIL.Image.fromarray(patches).resize(self._size.tolist())
        draw = PIL.ImageDraw.Draw(picture)
        for index in range(30):
            corner = random.uniform(0, 1, 2) * self._size
            far = corner + random.uniform(0.03, 0.14, 2) * self._size.min()
            shape = draw.rectangle if index % 2 else draw.ellipse
            shape((*corner, *far), fill=_CLUTTER_COLORS[index % len(_CLUTTER_COLORS)])
        return picture


def _paint_target() -> PIL.Image.Image:
    sprite = PIL.Image.new("RGBA", (96, 128))
    draw = PIL.ImageDraw.Draw(sprite)
    body, stripe, spot = _TARGET_COLORS
    draw.rounded_rectangle((0, 0, 95, 127), radius=24, fill=body)
    draw.rectangle((0, 52, 95, 84), fill=stripe)
    draw.ellipse((22, 12, 54, 44), fill=stripe)
    draw.ellipse((44, 90, 80, 122), fill=spot)
    return sprite
