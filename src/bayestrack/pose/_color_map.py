"""Coarse maps of where the object's colors are in a frame."""

import numpy as np

from bayestrack._compile import fast_kernel
from bayestrack._types import Bools, Floats, Floats32, Ints
from bayestrack.color_histogram import bhattacharyya_distance
from bayestrack.pose._fit import Look
from bayestrack.pose._lines import Pixels
from bayestrack.pose._regions import BACKGROUND, N_BINS, N_SECTORS, Bins, bin_table, color_key


def bin_map(frame: Pixels, stride: int) -> Bins:
    """The color bin of every `stride`-th pixel."""
    return _bin_map(frame, bin_table(), stride)


@fast_kernel
def _bin_map(frame: Pixels, table: Bins, stride: int) -> Bins:
    data, width, height, size, channel = frame
    bins = np.empty(((height - 1) // stride + 1, (width - 1) // stride + 1), np.uint16)
    for y in range(bins.shape[0]):
        for x in range(bins.shape[1]):
            bins[y, x] = table[color_key(data, (y * width + x) * stride * size, channel)]
    return bins


def _histogram(bins: Bins) -> Floats:
    return np.bincount(bins.ravel(), minlength=N_BINS).astype(np.float64)


def against_frame(look: Look, bins: Bins) -> Look:
    """The object's colors against those of a whole frame, for when it may be anywhere."""
    counts = np.zeros((2, N_SECTORS + 1, N_BINS), np.float32)
    counts[BACKGROUND] = _histogram(bins)
    return look.blended(counts, 0.0, 0.8)


def _crop(bins: Bins, stride: int, box: Floats, scale: float) -> Bins:
    """The cells of a box that is scaled about its centre."""
    middle = box[:2] + box[2:] / 2
    corners = np.array([middle - scale * box[2:] / 2, middle + scale * box[2:] / 2]) / stride
    (left, top), (right, bottom) = np.ceil(corners).clip(0).astype(int)
    return bins[top:bottom, left:right]


def box_colors(bins: Bins, stride: int, box: Floats) -> Floats32:
    """Counts for an object known only by its box: the middle of it, against a ring around it."""
    core, middle, whole, wide = (
        _histogram(_crop(bins, stride, box, s)) for s in (0.5, 0.8, 1.1, 1.6)
    )
    inside, outside = core + middle, wide - whole
    # Most boxes hold some background, so colors that are common around them are discounted.
    inside *= inside / (inside + outside * inside.sum() / max(outside.sum(), 1) + 1e-9)
    return np.repeat(np.array([inside, outside], np.float32)[:, None], N_SECTORS + 1, axis=1)


@fast_kernel
def correlate(votes: Floats32, shifts: Ints, signs: Floats) -> Floats32:
    """At each cell, the signed sum of the votes at these shifts (x, y) from it."""
    rows, columns = votes.shape
    total = np.zeros((rows, columns), np.float32)
    for i in range(len(shifts)):
        dx, dy, sign = shifts[i, 0], shifts[i, 1], np.float32(signs[i])
        for y in range(max(0, -dy), min(rows, rows - dy)):
            for x in range(max(0, -dx), min(columns, columns - dx)):
                total[y, np.uint64(x)] += sign * votes[y + dy, np.uint64(x + dx)]
    return total


def peaks(scores: Floats32, count: int, apart: int, least: float) -> list[tuple[int, int]]:
    """The (x, y) of the highest cells that are `apart` from each other."""
    scores, found = scores.copy(), []
    for _ in range(count):
        y, x = divmod(int(scores.argmax()), scores.shape[1])
        if scores[y, x] < least:
            break
        found.append((x, y))
        scores[max(y - apart, 0) : y + apart + 1, max(x - apart, 0) : x + apart + 1] = -np.inf
    return found


def blobs(
    votes: Floats32, stride: int, allowed: Bools, count: int, bridge: int = 0
) -> list[Floats]:
    """The boxes of the largest patches of the object's colors that touch the allowed cells.

    A positive `bridge` joins patches across gaps of twice as many cells, such as a thin stem
    leaves. A negative one cuts off what is as thin, such as clutter of the same color.
    """
    from scipy import ndimage

    own = ndimage.uniform_filter(votes, 3) > -0.2
    size = 2 * abs(bridge) + 1
    labels, n = ndimage.label(
        ndimage.maximum_filter(ndimage.minimum_filter(own, size) if bridge < 0 else own, size)
    )
    labels *= own
    masses = np.bincount(labels.ravel(), (votes.clip(0) * allowed).ravel(), n + 1)[1:]
    spans = ndimage.find_objects(labels)
    boxes = []
    for label in np.argsort(-masses, kind="stable")[:count]:
        if masses[label] >= 8:
            rows, columns = spans[label]
            cells = [
                columns.start - 0.5,
                rows.start - 0.5,
                columns.stop - columns.start,
                rows.stop - rows.start,
            ]
            boxes.append(np.array(cells) * stride)
    return boxes


def salient_boxes(frame: Pixels, squares: Floats) -> list[Floats]:
    """Boxes that may hold an object of unknown color, given squares that would enclose it.

    The squares whose middles differ most from their surroundings each give a box of the usual
    size, and the box of the patch that has the middle's colors.
    """
    stride = max(1, round(float(np.median(squares[:, 2])) / 40))
    bins = bin_map(frame, stride)
    core, whole, wide = (
        np.array([_histogram(_crop(bins, stride, square, scale)) for square in squares])
        for scale in (0.35, 1.0, 1.6)
    )
    around = wide - whole
    salience = bhattacharyya_distance(core, around)
    boxes: list[Floats] = []
    while len(boxes) < 10 and salience.max() >= 0:
        i = salience.argmax()
        square = squares[i]
        salience[np.abs(squares - square)[:, :2].max(axis=1) < 0.25 * square[2]] = -1
        boxes.append(square + square[2] * np.array([0.125, 0.125, -0.25, -0.25]))
        mine, other = core[i] / max(core[i].sum(), 1), around[i] / max(around[i].sum(), 1)
        votes = ((mine - 2 * other - 0.002) / (mine + 2 * other + 0.002)).astype(np.float32)
        middle = np.zeros(bins.shape, np.uint16)
        _crop(middle, stride, square, 0.35)[:] = 1
        boxes += blobs(votes[bins], stride, middle > 0, 1)
    return boxes
