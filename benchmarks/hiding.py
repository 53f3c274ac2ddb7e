"""Hide the target of a real sequence, and bring it back elsewhere."""

import cv2
import numpy as np

HIDDEN, PATIENCE = 50, 10


def hide(frames, truth, start, how="paste", pause=False):
    """Yield (frame, true box) with the target painted out for 50 frames from `start`.

    Then "paste" copies it to the far side of the frame, and "roll" shifts the whole picture.
    """
    back = start + HIDDEN
    for index in range(back + PATIENCE):
        source = min(index, max(start, index - HIDDEN)) if pause else index
        frame, box = frames[source], truth[source]
        if index < start or np.isnan(box).any():
            yield frame, box
            continue
        size = np.array(frame.shape[1::-1])
        painted, (left, top, right, bottom) = _paint_out(frame, box)
        if index < back:
            yield painted, np.full(4, np.nan)
            continue
        if index == back:
            was = (box[:2] + box[2:] / 2) / size
        shift = (np.where(was < 0.5, 1, -1) * (0.35, 0.2) * size).astype(int)
        shift = np.clip(shift, (-left, -top), size - (right, bottom))
        if how == "roll":
            painted = np.roll(frame, shift[::-1], axis=(0, 1))
        else:
            x, y = shift
            painted[top + y : bottom + y, left + x : right + x] = frame[top:bottom, left:right]
        yield painted, box + np.r_[shift, 0, 0]


def _paint_out(frame, box):
    size, margin = frame.shape[1::-1], 0.1 * box[2:] + 2
    left, top = np.clip(box[:2] - margin, 0, size).astype(int)
    right, bottom = np.clip(box[:2] + box[2:] + margin, 0, size).astype(int)
    painted = frame.copy()
    x, y = max(left - 6, 0), max(top - 6, 0)
    crop = painted[y : bottom + 6, x : right + 6]
    mask = np.zeros(crop.shape[:2], np.uint8)
    mask[top - y : bottom - y, left - x : right - x] = 1
    crop[:] = cv2.inpaint(np.ascontiguousarray(crop), mask, 2, cv2.INPAINT_NS)
    return painted, (left, top, right, bottom)
