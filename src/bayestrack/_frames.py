"""Checks of the frames and boxes that users pass in."""

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats, Image

MAX_FRAME_SIDE = 16_384


def as_rgb(frame: ArrayLike, shape: tuple[int, ...] | None = None) -> Image:
    """A contiguous RGB array from an RGB, RGBA or gray frame, of `shape` if that is given."""
    if hasattr(frame, "image"):
        raise TypeError(f"a frame must be an array, not a {type(frame).__name__}: give its .image")
    if frame is None:
        raise TypeError("the frame is None: check that the video or the camera gave one")
    image = np.asarray(frame)
    if image.dtype != np.uint8:
        raise TypeError(
            f"a frame must be a uint8 array, not {image.dtype}: "
            "scale it to 0-255 and call .astype('uint8')"
        )
    if not image.size or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(
            f"a frame must have shape (height, width) or (height, width, 3 or 4), not {image.shape}"
        )
    height, width = image.shape[:2]
    if max(height, width) > MAX_FRAME_SIDE:
        raise ValueError(
            f"the frame is {width}x{height}, and the limit is {MAX_FRAME_SIDE} pixels a side: "
            "scale it down"
        )
    if shape is not None and (height, width) != shape[:2]:
        raise ValueError(
            f"this frame is {width}x{height} but the first was {shape[1]}x{shape[0]}: "
            "give all frames one size"
        )
    if image.shape[2:] in ((), (1,)):
        gray = image.reshape(height, width)
        return np.stack((gray, gray, gray), axis=-1)
    # Numba would compile each kernel again for a read-only array.
    return np.require(image[..., :3], requirements=("C", "W"))


def as_box(box: ArrayLike, frame_shape: tuple[int, ...]) -> Floats:
    """`(x, y, width, height)` as floats, if it has an area and covers some of the frame."""
    try:
        values = np.array(box, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (4,) or not np.isfinite(values).all():
        raise ValueError(f"a box must be four finite numbers (x, y, width, height), not {box!r}")
    x, y, width, height = values
    text = ",".join(f"{value:g}" for value in values)
    if width < 1 or height < 1:
        raise ValueError(
            f"the box {text} has no area: give x,y,width,height in pixels, "
            "with a width and a height of at least 1"
        )
    rows, columns = frame_shape[:2]
    if min(x + width, columns) - max(x, 0) < 0.5 or min(y + height, rows) - max(y, 0) < 0.5:
        raise ValueError(
            f"the box {text} is outside the {columns}x{rows} frame: "
            "give x,y,width,height in pixels from the top-left corner"
        )
    return values
