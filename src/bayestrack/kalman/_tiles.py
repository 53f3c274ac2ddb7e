"""Operations on whole matrices, which for large models work on eight rows at a time.

Row by row, each multiplication waits for memory. Here a block that has been loaded serves eight
rows. That needs eight states or more, and `room` of `room_size` floats. A kernel for small models
passes None for it, and the tiled code is then not compiled.
"""

import math

from bayestrack.kalman._rows import combine, copy_rows, spread_of
from bayestrack.kalman._simd import (
    BLOCK,
    Pointer,
    at,
    copy,
    inlined,
    keep_loops_rolled,
    load,
    multiply_add,
    pruned,
    store,
    where,
    zeros,
)


@inlined
def room_size(n: int, m: int) -> int:
    return BLOCK * (5 * n + 2 * m + 3 * BLOCK)


@inlined
def _tile(
    target: Pointer, rows: Pointer, width: int, count: int, weights: Pointer, stride: int,
    pitch: int,
) -> None:  # fmt: skip
    """`combine` in one block, for eight targets whose weights lie `pitch` apart."""
    keep_loops_rolled()
    a = b = c = d = e = f = g = h = zeros()
    while count:
        block = load(rows)
        a = multiply_add(weights[0], block, a)
        b = multiply_add(weights[pitch], block, b)
        c = multiply_add(weights[2 * pitch], block, c)
        d = multiply_add(weights[3 * pitch], block, d)
        e = multiply_add(weights[4 * pitch], block, e)
        f = multiply_add(weights[5 * pitch], block, f)
        g = multiply_add(weights[6 * pitch], block, g)
        h = multiply_add(weights[7 * pitch], block, h)
        rows, weights, count = at(rows, width), at(weights, stride), count - 1
    store(target, a)
    store(at(target, width), b)
    store(at(target, 2 * width), c)
    store(at(target, 3 * width), d)
    store(at(target, 4 * width), e)
    store(at(target, 5 * width), f)
    store(at(target, 6 * width), g)
    store(at(target, 7 * width), h)


@inlined
def _add_eight(targets: Pointer, width: int, count: int, weights: Pointer, rows: Pointer) -> None:
    """In one block, add to each target the eight rows, each times one of its eight weights."""
    keep_loops_rolled()
    a, b = load(rows), load(at(rows, width))
    c, d = load(at(rows, 2 * width)), load(at(rows, 3 * width))
    e, f = load(at(rows, 4 * width)), load(at(rows, 5 * width))
    g, h = load(at(rows, 6 * width)), load(at(rows, 7 * width))
    while count:
        block = multiply_add(weights[1], b, multiply_add(weights[0], a, load(targets)))
        block = multiply_add(weights[3], d, multiply_add(weights[2], c, block))
        block = multiply_add(weights[5], f, multiply_add(weights[4], e, block))
        store(targets, multiply_add(weights[7], h, multiply_add(weights[6], g, block)))
        targets, weights, count = at(targets, width), at(weights, BLOCK), count - 1


@pruned
def product(
    targets: Pointer, rows: Pointer, width: int, n: int, weights: Pointer, stride: int, pitch: int,
    end: int, triangular: bool, room: Pointer | None,
) -> None:  # fmt: skip
    """`combine` for n targets. If `triangular`, target i has no weight for the rows before i."""
    keep_loops_rolled()
    if room is None:
        for i in range(n):
            combine(at(targets, i * width), rows, width, n, at(weights, i * pitch), stride, 0, end)
    else:
        i = 0
        while i < n:
            i = min(i, n - BLOCK)  # the last tile overlaps the one before it
            skipped, lane = i if triangular else 0, 0
            while lane < end:
                _tile(
                    at(targets, i * width + lane), at(rows, skipped * width + lane), width,
                    n - skipped, at(weights, i * pitch + skipped * stride), stride, pitch,
                )  # fmt: skip
                lane += BLOCK
            i += BLOCK


@pruned
def gram(
    cov: Pointer, rows: Pointer, width: int, n: int, lane: int, scratch: Pointer,
    room: Pointer | None,
) -> None:  # fmt: skip
    """The covariance of n triangular rows. Both halves take the same sums, so it is symmetric."""
    keep_loops_rolled()
    if room is None:
        for i in range(n):
            combine(scratch, rows, width, n, at(rows, lane + i), width, lane, lane + n)
            copy(at(cov, i * n), at(scratch, lane), n)
    else:
        i = 0
        while i < n:
            i, own = min(i, n - BLOCK), lane & -BLOCK
            while own < lane + n:
                count = min(i, own - lane) + BLOCK
                _tile(at(room, own), at(rows, own), width, count, at(rows, lane + i), width, 1)
                own += BLOCK
            for k in range(BLOCK):
                copy(at(cov, (i + k) * n), at(room, k * width + lane), n)
            i += BLOCK


@pruned
def eliminate_lanes(
    targets: Pointer, sources: Pointer, width: int, n_sources: int, first: int, end: int,
    seen: Pointer, m: int, room: Pointer | None,
) -> bool:  # fmt: skip
    """`eliminate` the lanes from `first` to `end`, each into a row of `targets`, given `room`.

    The first m lanes are observed: each counts only if `seen`, and brings in one of the last m
    sources. The pivots of one block, the *panel*, are eliminated among themselves, and then from
    all later lanes at once. Rounding leaves them not quite orthogonal. Allowing for their
    `overlaps` keeps the accuracy of modified Gram-Schmidt.
    """
    if room is None:
        return False
    keep_loops_rolled()
    places = room
    variances = at(places, BLOCK)
    deviations = at(variances, BLOCK)
    overlaps = at(deviations, BLOCK)
    slopes = at(overlaps, BLOCK * BLOCK)
    panel = at(slopes, BLOCK * width)
    for k in range(BLOCK):
        places[k] = k
    own = first & -BLOCK
    while own < end:
        later = own + BLOCK
        count = n_sources - max(first + m - later, 0)
        copy_rows(panel, BLOCK, at(sources, own), width, BLOCK, count)
        for k in range(BLOCK):
            i, overlap = own + k - first, at(overlaps, k * BLOCK)
            if i < 0 or own + k >= end or (i < m and seen[i] == 0):
                variances[k] = math.inf
                store(overlap, zeros())
                continue
            combine(overlap, panel, BLOCK, count, at(panel, k), BLOCK, 0, BLOCK)
            variances[k], deviations[k] = spread_of(overlap[k], True)
            slope = load(overlap) / variances[k]
            row = where(load(places) < places[k], 0.0, deviations[k] * slope)
            store(at(targets, i * width + own), row)
            slope = where(load(places) > places[k], -1.0 * slope, 0.0)  # the pivots stay
            for j in range(count):
                part = at(panel, j * BLOCK)
                store(part, multiply_add(part[k], slope, load(part)))
        if later > end:
            copy_rows(at(sources, own), width, panel, BLOCK, BLOCK, count)

        for lane in range(later, width, BLOCK):
            _tile(at(slopes, lane), at(sources, lane), width, count, panel, BLOCK, 1)
        for k in range(BLOCK):
            overlap, row = at(overlaps, k * BLOCK), at(slopes, k * width)
            overlap[k] = 1.0
            combine(row, slopes, width, k + 1, overlap, 1, later, width)
            for lane in range(later, width, BLOCK):
                slope = load(at(row, lane)) / variances[k]
                store(at(row, lane), -1.0 * slope)
                if variances[k] < math.inf:
                    store(at(targets, (own + k - first) * width + lane), deviations[k] * slope)
        for lane in range(later, width, BLOCK):
            _add_eight(at(sources, lane), width, count, panel, at(slopes, lane))
        own = later
    return True
