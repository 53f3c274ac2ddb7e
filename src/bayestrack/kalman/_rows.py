"""Operations on the rows of a square root, from which both passes are made.

A Gaussian vector is held as a sum of independent unit *sources*, one a row: row j says how much
of source j each component, or *lane*, contains. The covariance is then rows.T @ rows, which
rounding cannot make indefinite.

A number here may be eight, one for each of eight series (see `_simd`), so choices that depend on
the data are made with `where`. Arrays are flat and unchecked.
"""

import math

from bayestrack.kalman._simd import (
    Mask,
    Number,
    Pointer,
    any_of,
    at,
    copy,
    inlined,
    keep_loops_rolled,
    load,
    magnitude,
    multiply_add,
    numbers_per_block,
    sqrt,
    store,
    where,
    zeros,
)

_SETTLED = 1e-14
_UNDERFLOW = 1e-300  # added to a divisor, it turns 0 / 0 into 0 and changes nothing above 1e-284


@inlined
def combine(
    target: Pointer, rows: Pointer, width: int, count: int, weights: Pointer, stride: int,
    lane: int, end: int,
) -> None:  # fmt: skip
    """target = the sum over j of weights[j * stride] * rows[j], in the blocks of these lanes."""
    keep_loops_rolled()
    block = numbers_per_block(rows)
    lane &= -block
    while lane < end:
        a = b = c = d = zeros()  # four sums, so that none waits for another
        weight, row, left = weights, at(rows, lane), count
        while left > 3:
            a = multiply_add(weight[0], load(row), a)
            b = multiply_add(weight[stride], load(at(row, width)), b)
            c = multiply_add(weight[2 * stride], load(at(row, 2 * width)), c)
            d = multiply_add(weight[3 * stride], load(at(row, 3 * width)), d)
            weight, row, left = at(weight, 4 * stride), at(row, 4 * width), left - 4
        while left:
            a = multiply_add(weight[0], load(row), a)
            weight, row, left = at(weight, stride), at(row, width), left - 1
        store(at(target, lane), a + ((b + c) + d) if count > 3 else a)
        lane += block


@inlined
def add_row(target: Pointer, weight: Number, row: Pointer, width: int) -> None:
    keep_loops_rolled()
    lane = 0
    while lane < width:
        store(at(target, lane), multiply_add(weight, load(at(row, lane)), load(at(target, lane))))
        lane += numbers_per_block(row)


@inlined
def clear(target: Pointer, count: int) -> None:
    keep_loops_rolled()
    for i in range(count):
        target[i] = 0.0


@inlined
def copy_rows(target: Pointer, pitch: int, rows: Pointer, width: int, n: int, count: int) -> None:
    keep_loops_rolled()
    for j in range(count):
        copy(at(target, j * pitch), at(rows, j * width), n)


@inlined
def spread_of(squares: Number, wanted: Mask) -> tuple[Number, Number]:
    """A pivot's variance, as a divisor, and its deviation. One that is not wanted moves nothing."""
    variance = where(wanted, squares + _UNDERFLOW, math.inf)
    return variance, where(wanted, where(variance < 1e20 * _UNDERFLOW, 0.0, sqrt(variance)), 0.0)


@inlined
def eliminate(
    target: Pointer, sources: Pointer, width: int, count: int, pivot: int, wanted: Mask
) -> Number:
    """Move into `target` all that is correlated with lane `pivot`. Returns its deviation."""
    keep_loops_rolled()
    block = numbers_per_block(sources)
    combine(target, sources, width, count, at(sources, pivot), width, pivot, width)
    variance, deviation = spread_of(target[pivot], wanted)
    lane = width
    while lane > pivot:  # downward, because the pivot's own block holds the multipliers
        lane -= block
        slope = load(at(target, lane)) / variance
        store(at(target, lane), deviation * slope)
        slope = -1.0 * slope
        for j in range(count):
            part = at(sources, j * width + lane)
            store(part, multiply_add(sources[j * width + pivot], slope, load(part)))
    return deviation


@inlined
def unchanged(old: Pointer, pitch: int, rows: Pointer, width: int, n: int) -> bool:
    """Whether triangular rows differ from the old ones by rounding alone."""
    keep_loops_rolled()
    i = j = 0
    while i < n:
        change = magnitude(rows[j * width + i] - old[j * pitch + i])
        if any_of(change > _SETTLED * rows[i * width + i]):
            return False
        i, j = (i + 1, 0) if j == i else (i, j + 1)
    return True
