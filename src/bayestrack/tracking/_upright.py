"""Between the box that turns with the target, and the upright one that users see."""

import math

import numpy as np

from bayestrack._compile import kernel
from bayestrack._types import Floats


def upright(boxes: Floats, turn: float) -> Floats:
    """The bounds of the ellipse in each turned box. Those of its corners would be too wide."""
    if not turn:
        return boxes
    return _upright(boxes.reshape(-1, 4), math.sin(turn) ** 2).reshape(boxes.shape)


def resized(size: Floats, factors: Floats, turn: float) -> Floats:
    """The turned box's size, once its upright one has grown by these factors."""
    crossed = math.sin(turn) ** 2
    return np.asarray(size * factors ** (1 - crossed) * factors[::-1] ** crossed)


def shaped_like(boxes: Floats, box: Floats, turn: float) -> Floats:
    """Turned boxes in the proportions of `box`, for upright ones."""
    if not turn:
        return boxes
    sizes = np.sqrt(boxes[:, 2:3] * boxes[:, 3:] / upright(box, turn)[2:].prod()) * box[2:]
    return np.hstack([boxes[:, :2] + (boxes[:, 2:] - sizes) / 2, sizes])


@kernel
def _upright(boxes: Floats, crossed: float) -> Floats:
    result = np.empty((len(boxes), 4))
    for i in range(len(boxes)):
        for axis in range(2):
            along, across = boxes[i, 2 + axis], boxes[i, 3 - axis]
            size = np.sqrt((1 - crossed) * along**2 + crossed * across**2)
            result[i, axis], result[i, 2 + axis] = boxes[i, axis] + (along - size) / 2, size
    return result
