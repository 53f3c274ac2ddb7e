"""A box estimate drawn on its frame."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import ArrayLike

from bayestrack._frames import as_rgb
from bayestrack._types import Image
from bayestrack.tracking import Estimate

__all__ = ["draw_estimate"]

_SEEN, _LOST, _PARTICLE = (0, 255, 90), (255, 60, 60), (255, 230, 0)


def draw_estimate(
    frame: ArrayLike, estimate: Estimate, particles: ArrayLike | None = None
) -> Image:
    """A copy of the frame with the box, the particles' centres and a confidence bar (fig. 11).

    The box and the bar are green while the target is visible, and red while it is lost.
    """
    picture = PIL.Image.fromarray(as_rgb(frame))
    draw = PIL.ImageDraw.Draw(picture)
    pen, rows = max(picture.height // 240, 1), picture.height
    if particles is not None:
        boxes = np.asarray(particles, dtype=np.float64)
        draw.point((boxes[:, :2] + boxes[:, 2:] / 2).ravel().tolist(), fill=_PARTICLE)
    color = _SEEN if estimate.visible else _LOST
    x, y, width, height = estimate.box
    draw.rectangle((x, y, x + width, y + height), outline=color, width=2 * pen)
    draw.rectangle((0, 0, 5 * pen, rows), fill="black")
    draw.rectangle((0, rows * (1 - estimate.confidence), 5 * pen, rows), fill=color)
    label = f"{estimate.confidence:.2f}" + ("" if estimate.visible else " lost")
    draw.text((9 * pen, 2 * pen), label, color, font_size=12 * pen, stroke_width=1, stroke_fill=0)
    return np.array(picture)
