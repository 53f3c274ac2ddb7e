"""The boxes of OTB, UAV123 and VOT annotation files."""

import re

import numpy as np

from bayestrack._types import FilePath, Floats
from bayestrack.io._numbers import parse_table, read_text

__all__ = ["read_boxes"]

_COLUMNS = [("x", "left"), ("y", "top"), ("w", "width"), ("h", "height")]
_MASK = re.compile(r"^m(-?\d+),(-?\d+),(\d+),(\d+),.*$", re.MULTILINE)


def read_boxes(path: FilePath) -> Floats:
    """Read one 0-based `(x, y, width, height)` box for each frame, NaN where the target is absent.

    Four numbers are a 1-based box. Six or more are a 0-based polygon, and a row that starts with
    `m` is a VOT mask; both give their enclosing box. NaN, or a box without area, means absent.
    A header that names x, y, width and height chooses those columns.
    """
    header, rows = parse_table(_MASK.sub(_mask_corners, read_text(path)), path)
    order = _column_order(header, len(next(iter(rows.values()))), path)
    boxes = np.full((len(rows), 4), np.nan)
    for box, (line, row) in zip(boxes, rows.items(), strict=True):
        if np.isnan(row).any():
            continue
        if len(row) == (len(header) if order else 4):
            box[:] = np.take(row, order or range(4)) - (1, 1, 0, 0)
        elif not order and len(row) >= 6 and len(row) % 2 == 0:
            points = np.reshape(row, (-1, 2))
            box[:] = *points.min(axis=0), *np.ptp(points, axis=0)
        if not np.isfinite(box).all():
            raise ValueError(
                f"{path}, line {line}: expected x,y,width,height or a polygon's corners, "
                f"not these {len(row)} numbers: {row[:8]}"
            )
    boxes[(boxes[:, 2:] <= 0).any(axis=1)] = np.nan
    return boxes


def _mask_corners(mask: re.Match[str]) -> str:
    x, y, width, height = map(int, mask.groups())
    return f"{x},{y},{x + width},{y},{x + width},{y + height},{x},{y + height}"


def _column_order(header: list[str], width: int, path: FilePath) -> list[int]:
    """The box's columns, if the header names them. One that names other things is refused."""
    if len(header) != width:
        return []
    if {"frame", "time", "xmax", "right", "cx"} & set(header):
        raise ValueError(f"{path} has the columns {', '.join(header)}: keep only x,y,width,height")
    if width == 4 and "x2" in header:
        raise ValueError(f"{path} gives two corners for each box: convert them to x,y,width,height")
    order = [i for names in _COLUMNS for i, name in enumerate(header) if name in names]
    return order if len(order) == 4 else []
