"""A box estimate drawn on its frame."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont
from numpy.typing import ArrayLike

from bayestrack._frames import as_rgb
from bayestrack._types import Image
from bayestrack.tracking import Estimate

__all__ = ["draw_estimate"]

_SEEN, _LOST, _PARTICLE = (0, 255, 90), (255, 60, 60), (255, 230, 0)
_font = cache(PIL.ImageFont.load_default)


def draw_estimate(
    frame: ArrayLike, estimate: Estimate | Sequence[Estimate], particles: ArrayLike | None = None
) -> Image:
    """A copy of the frame with each box, the particles' centres and confidence bars (fig. 11).

    A box and its bar are green while the target is visible, and red while it is lost. Several
    targets are numbered from 0.
    """
    picture = PIL.Image.fromarray(as_rgb(frame))
    draw = PIL.ImageDraw.Draw(picture)
    pen, rows = max(picture.height // 240, 1), picture.height
    if particles is not None:
        boxes = np.asarray(particles, dtype=np.float64)
        draw.point((boxes[:, :2] + boxes[:, 2:] / 2).ravel().tolist(), fill=_PARTICLE)
    estimates = [estimate] if isinstance(estimate, Estimate) else estimate
    for index, each in enumerate(estimates):
        color = _SEEN if each.visible else _LOST
        x, y, width, height = each.box
        draw.rectangle((x, y, x + width, y + height), outline=color, width=2 * pen)
        left = 6 * pen * index
        draw.rectangle((left, 0, left + 4 * pen, rows), fill="black")
        draw.rectangle((left, rows * (1 - each.confidence), left + 4 * pen, rows), fill=color)
        label = f"#{index} " if len(estimates) > 1 else ""
        label += f"{each.confidence:.2f}" + ("" if each.visible else " lost")
        draw.text((x, y - 13 * pen), label, color, _font(11 * pen), stroke_width=1, stroke_fill=0)
    return np.array(picture)
