"""Small geometry of `(x, y, width, height)` boxes."""

import numpy as np

from bayestrack._compile import kernel
from bayestrack._types import Floats, Ints

NO_BOXES: Floats = np.empty((0, 4))


def center(boxes: Floats) -> Floats:
    return boxes[..., :2] + boxes[..., 2:] / 2


def around(centers: Floats, size: Floats) -> Floats:
    """Boxes of one size."""
    boxes = np.empty((*centers.shape[:-1], 4))
    boxes[..., :2], boxes[..., 2:] = centers - size / 2, size
    return boxes


def resize_box(box: Floats, size: Floats | tuple[float, float]) -> Floats:
    """One box with the same centre. Plain floats are several times quicker than arrays here."""
    (x, y, width, height), new_width, new_height = box.tolist(), float(size[0]), float(size[1])
    return np.array(
        [x + (width - new_width) / 2, y + (height - new_height) / 2, new_width, new_height]
    )


def separation(boxes: Floats, box: Floats) -> Floats:
    """How far each centre is from that of `box`, in its widths or heights, whichever is more."""
    return np.asarray((np.abs(center(boxes) - center(box)) / box[2:]).max(axis=-1))


@kernel
def group(boxes: Floats, margin: float) -> tuple[Ints, Ints, Floats]:
    """Gather nearby boxes of like size, so that each group can share one summed table.

    Returns the boxes' indices by group, where each group ends among them, and each group's
    bounds (left, top, right, bottom) with a margin of that share of a box.
    """
    order, ends = np.arange(len(boxes)), np.empty(len(boxes), dtype=np.int64)
    bounds = np.empty((len(boxes), 4))
    done = count = 0
    while done < len(boxes):
        start, lead = done, boxes[order[done]]
        left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
        for k in range(start, len(boxes)):
            i = order[k]
            x, y, width, height = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
            if k == start or (
                abs(x - lead[0]) <= 1.5 * lead[2]
                and abs(y - lead[1]) <= 1.5 * lead[3]
                and 0.5 * lead[2] <= width <= 2 * lead[2]
                and 0.5 * lead[3] <= height <= 2 * lead[3]
            ):
                left, right = min(left, x - margin * width), max(right, x + (1 + margin) * width)
                top, bottom = min(top, y - margin * height), max(bottom, y + (1 + margin) * height)
                order[k], order[done] = order[done], i
                done += 1
        ends[count] = done
        bounds[count, 0], bounds[count, 1], bounds[count, 2], bounds[count, 3] = (
            left,
            top,
            right,
            bottom,
        )
        count += 1
    return order, ends[:count], bounds[:count]
