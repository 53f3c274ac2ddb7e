"""A real sequence as a shaking or a rolling camera would have seen it."""

import cv2
import numpy as np


def shake(frames, truth):
    """Jolts of about 1% of the frame's width, and one in ten four times as large."""
    rng, offset, speed = np.random.default_rng(0), np.zeros(2), np.zeros(2)
    for frame, box in zip(frames, truth, strict=False):
        yield _warped(frame, box, np.c_[np.eye(2), offset])
        rows, columns = frame.shape[:2]
        jolt = rng.normal(0, 0.012 * columns, 2) * (4 if rng.random() < 0.1 else 1)
        speed = 0.5 * speed - 0.25 * offset + jolt
        offset = np.clip(offset + speed, -0.12 * rows, 0.12 * rows)


def roll(frames, truth):
    """Three degrees a frame, about the target."""
    for index, (frame, box) in enumerate(zip(frames, truth, strict=False)):
        middle = np.nan_to_num(box[:2] + box[2:] / 2)
        yield _warped(frame, box, cv2.getRotationMatrix2D(tuple(middle), 3 * index, 1))


def _warped(frame, box, matrix):
    """The box is taken to bound an ellipse."""
    middle = matrix @ np.r_[box[:2] + box[2:] / 2, 1]
    size = np.sqrt(matrix[:, :2] ** 2 @ box[2:] ** 2)
    warped = cv2.warpAffine(frame, matrix, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    return warped, np.r_[middle - size / 2, size]
