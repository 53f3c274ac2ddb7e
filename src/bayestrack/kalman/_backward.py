"""The smoother, which goes backward through what the filter recorded.

What the filter's new rows hold in the z lanes, and what is left in its sources, gives the old z
in terms of the new: z = shift + carry.T @ z_new + rest.T @ noise. Each such map is a contraction
and nothing is inverted, so singular covariances need no special care.
"""

from bayestrack.kalman._forward import DIFFUSE_ROUNDING, UNKNOWN, record_size
from bayestrack.kalman._rows import clear, combine, copy_rows, eliminate, unchanged
from bayestrack.kalman._simd import (
    BLOCK,
    Pointer,
    any_of,
    at,
    copy,
    first_of,
    inlined,
    keep_loops_rolled,
    load,
    magnitude,
    numbers_per_block,
    prefetch,
    store,
    where,
)
from bayestrack.kalman._tiles import eliminate_lanes, gram, product


@inlined
def _clear_between(rows: Pointer, width: int, count: int, bounds: Pointer) -> None:
    """Zero what lies between the two rows of `bounds`: the rounding error of diffuse sources.

    Going backward, it would turn the variance of a determined component into infinity.
    """
    keep_loops_rolled()
    lane = 0
    while lane < width:
        low, high = load(at(bounds, lane)), load(at(bounds, width + lane))
        for j in range(count):
            part = at(rows, j * width + lane)
            size = magnitude(load(part))
            store(part, where((size > low) & (size < high), 0.0, load(part)))
        lane += numbers_per_block(rows)


@inlined
def _set_bounds(z_bounds: Pointer, x_bounds: Pointer, width: int, factor: Pointer, n: int) -> bool:
    """Whether `factor` is diffuse and, if so, the bounds for `_clear_between`, in z and in x."""
    keep_loops_rolled()
    diffuse = False
    for i in range(n):
        diffuse |= any_of(factor[i * n + i] > UNKNOWN)
    for i in range(n if diffuse else 0):
        size = factor[i * n + i]
        z_bounds[i] = UNKNOWN / where(size > UNKNOWN, size, 1.0)
        z_bounds[width + i] = DIFFUSE_ROUNDING
        for j in range(i):
            size = size + magnitude(factor[j * n + i])
        x_bounds[i], x_bounds[width + i] = UNKNOWN, DIFFUSE_ROUNDING * size
    return diffuse


@inlined
def backward(
    n: int, m: int, n_steps: int, lag: int, means: Pointer, covs: Pointer, work: Pointer,
    tape: Pointer, tiles: Pointer | None,
) -> None:  # fmt: skip
    """Turn the filtered means into those given `lag` later steps, and write their covariances."""
    keep_loops_rolled()
    block = numbers_per_block(work)
    width = (n + block - 1) & -block
    z0 = width - n
    n_sources = 3 * n + m
    carry = work
    factor = at(carry, n * width)
    new_factor = at(factor, n * width)
    sources = at(new_factor, n * width)
    scratch = at(sources, n_sources * width)
    z_bounds = at(scratch, width)
    x_bounds = at(z_bounds, 2 * width)
    z_mean = at(x_bounds, 2 * width)
    z_factor = at(z_mean, width)
    clear(work, (6 * n + m + 5) * width)
    records = at(tape, n_steps * (n + 1))

    for end in range(lag, n_steps):
        clear(z_mean, (n + 1) * width)
        for j in range(n):
            z_factor[j * width + z0 + j] = 1.0
        settled = False
        carried = written = -1  # the records that `carry` and the last covariance came from
        for back in range(lag + 1):
            t = end - back
            own = int(first_of(tape[t * (n + 1)]))
            own_factor = at(records, own * record_size(n, m))
            diffuse = own != written and _set_bounds(
                at(z_bounds, z0), at(x_bounds, z0), width, own_factor, n
            )
            if back:
                note = at(tape, (t + 1) * (n + 1))
                if int(first_of(note[0])) != carried or not settled:
                    carried, written = int(first_of(note[0])), -1
                    record = at(records, carried * record_size(n, m))
                    soon = at(records, max(carried - 2, 0) * record_size(n, m))
                    copy_rows(at(carry, z0), width, at(record, n * n), n, n, n)
                    copy_rows(
                        at(sources, n * width + z0), width, at(record, 2 * n * n), n, n, 2 * n + m
                    )
                    product(
                        sources, carry, width, n, at(z_factor, z0), 1, width, width, True, tiles
                    )
                    done = not diffuse and eliminate_lanes(
                        new_factor, sources, width, n_sources, z0, width, work, 0, tiles
                    )
                    for i in range(0 if done else n):
                        for j in range((4 * n + m + BLOCK - 1) // BLOCK):
                            prefetch(at(soon, i * (4 * n + m) + j * BLOCK))
                        if diffuse:
                            _clear_between(sources, width, n_sources, z_bounds)
                        row = at(new_factor, i * width)
                        eliminate(row, sources, width, n_sources, z0 + i, True)
                    settled = unchanged(at(z_factor, z0), width, at(new_factor, z0), width, n)
                    copy(z_factor, new_factor, n * width)
                combine(scratch, carry, width, n, at(z_mean, z0), 1, 0, width)
                for i in range(n):
                    z_mean[z0 + i] = scratch[z0 + i] + note[1 + i]
            if back < lag and end < n_steps - 1:
                continue
            if own != written:
                written = own
                copy_rows(at(factor, z0), width, own_factor, n, n, n)
                product(sources, factor, width, n, at(z_factor, z0), 1, width, width, True, tiles)
                if diffuse:
                    _clear_between(sources, width, n, x_bounds)
                gram(at(covs, t * n * n), sources, width, n, z0, scratch, tiles)
            else:
                copy(at(covs, t * n * n), at(covs, (t + 1) * n * n), n * n)
            combine(scratch, factor, width, n, at(z_mean, z0), 1, 0, width)
            for i in range(n):
                means[t * n + i] = means[t * n + i] + scratch[z0 + i]
