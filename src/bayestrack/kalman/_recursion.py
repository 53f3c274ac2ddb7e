"""The one Kalman recursion, forward and backward, in square-root form.

A Gaussian vector is held as a sum of independent unit *sources*, one a row: row j says how much
of source j each component, or *lane*, contains. The covariance is then rows.T @ rows, which
rounding cannot make indefinite. The lanes of a step are

    [ the observation (m) | the new state (n) | z, the old state's own sources (n, to smooth) ]

and its sources are those of the old state, of the process noise and of the sensor noise.
`_eliminate` is one step of modified Gram-Schmidt: it moves all that is correlated with one lane
into a single new row. For an observed lane that row is the gain, and a missing one is passed
over. For the state's lanes the new rows are the Cholesky factor of the new covariance.

What those rows hold in the z lanes, and what is left in the sources, gives the old z in terms
of the new: z = shift + carry.T @ z_new + rest.T @ noise. The smoother runs that backward. Each map
in it is a contraction and nothing is inverted, so singular covariances need no special care.

A number here may be eight, one for each of eight series (see `_simd`), so choices that depend on
the data are made with `where`. Arrays are flat and unchecked; `_engine` is the only caller.
Functions that call each other stay in this file because Numba's cache watches one file only.
"""

import math
from collections.abc import Callable
from functools import cache

from bayestrack._compile import kernel
from bayestrack._types import Floats
from bayestrack.kalman._simd import (
    BLOCK,
    Mask,
    Number,
    Pointer,
    aligned,
    any_of,
    as_blocks,
    as_floats,
    at,
    copy,
    first_of,
    inlined,
    keep_loops_rolled,
    load,
    log,
    magnitude,
    multiply_add,
    numbers_per_block,
    prefetch,
    sqrt,
    start_of,
    store,
    where,
    zeros,
)

# A diffuse source has this deviation. Terms in its inverse are far below rounding, so the limit
# is exact, provided that the rounding errors of such sources are cleared (see `_clear_rounding`).
DIFFUSE = 2.0**400
UNKNOWN = 1e40  # a deviation above this comes from a diffuse source

_DIFFUSE_ROUNDING = 1e-11
_EXACT_ROUNDING = 2e-13
_SETTLED = 1e-14
_UNDERFLOW = 1e-300  # added to a divisor, it turns 0 / 0 into 0 and changes nothing above 1e-284
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


@inlined
def state_size(n: int) -> int:
    """The mean, the rows of the factor, and the number of diffuse ones among them."""
    return n + n * n + 1


@inlined
def record_size(n: int, m: int) -> int:
    """The factor, carry and rest of one step."""
    return n * (4 * n + m)


@inlined
def work_size(n: int, m: int) -> int:
    return (7 * n + 3 * m + 8) * ((m + 2 * n + BLOCK - 1) & -BLOCK)


@inlined
def _combine(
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
def _add_row(target: Pointer, weight: Number, row: Pointer, width: int) -> None:
    keep_loops_rolled()
    lane = 0
    while lane < width:
        store(at(target, lane), multiply_add(weight, load(at(row, lane)), load(at(target, lane))))
        lane += numbers_per_block(row)


@inlined
def _clear(target: Pointer, count: int) -> None:
    keep_loops_rolled()
    for i in range(count):
        target[i] = 0.0


@inlined
def _copy_rows(target: Pointer, pitch: int, rows: Pointer, width: int, n: int, count: int) -> None:
    keep_loops_rolled()
    for j in range(count):
        copy(at(target, j * pitch), at(rows, j * width), n)


@inlined
def _eliminate(
    target: Pointer, sources: Pointer, width: int, count: int, pivot: int, wanted: Mask
) -> Number:
    """Move into `target` all that is correlated with lane `pivot`. Returns its deviation."""
    keep_loops_rolled()
    block = numbers_per_block(sources)
    _combine(target, sources, width, count, at(sources, pivot), width, pivot, width)
    variance = where(wanted, target[pivot] + _UNDERFLOW, math.inf)
    deviation = where(wanted, where(variance < 1e20 * _UNDERFLOW, 0.0, sqrt(variance)), 0.0)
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
def _gram(cov: Pointer, rows: Pointer, width: int, n: int, lane: int, scratch: Pointer) -> None:
    """The covariance of n lanes. Both triangles take the same sums, so it is symmetric."""
    keep_loops_rolled()
    for i in range(n):
        _combine(scratch, rows, width, n, at(rows, lane + i), width, lane, lane + n)
        copy(at(cov, i * n), at(scratch, lane), n)


@inlined
def _unchanged(old: Pointer, pitch: int, rows: Pointer, width: int, n: int) -> bool:
    """Whether triangular rows differ from the old ones by rounding alone."""
    keep_loops_rolled()
    i = j = 0
    while i < n:
        change = magnitude(rows[j * width + i] - old[j * pitch + i])
        if any_of(change > _SETTLED * rows[i * width + i]):
            return False
        i, j = (i + 1, 0) if j == i else (i, j + 1)
    return True


@inlined
def _set_floor(
    floor: Pointer, diffuse: float, is_diffuse: Pointer, n: int, m: int, factor: Pointer,
    moves: bool, transition: Pointer, noise: Pointer, observation: Pointer, sensor: Pointer,
) -> None:  # fmt: skip
    """For each lane, the size below which a source of one kind holds only rounding error.

    It is a share of the terms that went into the lane, taken before they could cancel.
    """
    keep_loops_rolled()
    share = _DIFFUSE_ROUNDING if diffuse else _EXACT_ROUNDING
    for i in range(m + n):
        floor[i] = diffuse
    for k in range(n):
        size = 0.0 * is_diffuse[0]
        for j in range(n):
            size = size + where(is_diffuse[j] == diffuse, magnitude(factor[j * n + k]), 0.0)
        for i in range(n):
            spread = magnitude(transition[i * n + k]) if moves else where(i == k, 1.0, 0.0)
            added = magnitude(noise[i * n + k]) if moves else 0.0
            floor[m + i] = floor[m + i] + share * (spread * size + added)
    for i in range(m):
        for k in range(n):
            floor[i] = floor[i] + magnitude(observation[i * n + k]) * floor[m + k]
        for k in range(i + 1):
            floor[i] = floor[i] + share * magnitude(sensor[i * m + k])


@inlined
def _clear_rounding(
    sources: Pointer, width: int, count: int, floors: Pointer, is_diffuse: Pointer, left: Number
) -> None:
    """Make exact the zeros that cancellation should have left.

    Otherwise the rounding error of a diffuse source would pass for knowledge still lacking, and
    a second noiseless look at a known quantity would divide one rounding error by another.
    """
    keep_loops_rolled()
    lane = 0
    while lane < width:
        finite_floor = load(at(floors, lane))
        diffuse_floor = where(left > 0.0, load(at(floors, width + lane)), math.inf)
        for j in range(count):
            part = at(sources, j * width + lane)
            floor = where(is_diffuse[j] > 0.0, diffuse_floor, finite_floor)
            store(part, where(magnitude(load(part)) < floor, 0.0, load(part)))
        lane += numbers_per_block(sources)


@inlined
def _absorb(
    n: int, m: int, width: int, y0: int, y: Pointer, expected: Pointer, gains: Pointer, exact: bool,
    observation: Pointer, log_scale: Number, check: Pointer,
) -> None:  # fmt: skip
    """Move the `expected` value of each lane by the gains, and say in `check` how y fitted.

    That is the innovations, the standardised ones, their sum of squares and the log-likelihood.
    """
    keep_loops_rolled()
    for i in range(m):
        check[i] = y[i] - expected[y0 + i]
    squares = penalty = 0.0 * log_scale
    nis = squares + math.nan
    for i in range(m):
        check[m + i] = math.nan
        seen = y[i] == y[i]
        if any_of(seen):
            error = where(seen, y[i] - expected[y0 + i], 0.0)
            deviation = gains[i * width + y0 + i]
            surprise = error / where(deviation == 0.0, math.inf, deviation)
            penalty = penalty + 0.0 * error  # NaN tells the caller of an infinite value
            if exact:
                size = magnitude(y[i])
                for k in range(n):
                    size = size + magnitude(observation[i * n + k] * expected[y0 + m + k])
                ruled_out = (deviation == 0.0) & (magnitude(error) > 1e-8 * size)
                penalty = penalty + where(ruled_out, math.inf, 0.0)
            _add_row(expected, surprise, at(gains, i * width), width)
            squares = squares + surprise * surprise
            informative = (deviation > 0.0) & (deviation < UNKNOWN)
            check[m + i] = where(informative, surprise, math.nan)
            nis = where(informative, squares, nis)
    check[2 * m] = nis
    check[2 * m + 1] = 0.0 - log_scale - 0.5 * squares - penalty


@inlined
def _forward(
    n: int, m: int, smooths: bool, writes_covs: bool, n_steps: int, moves_first: bool,
    transitions: Pointer, transition_stride: int, noises: Pointer, noise_stride: int,
    drifts: Pointer, drift_stride: int, observations: Pointer, observation_stride: int,
    sensors: Pointer, sensor_stride: int, ys: Pointer,
    state: Pointer, means: Pointer, covs: Pointer, checks: Pointer, work: Pointer, tape: Pointer,
) -> Number:  # fmt: skip
    """Filter from `state`, which ends as the last step's. Returns the log-likelihood."""
    keep_loops_rolled()
    block = numbers_per_block(work)
    n_lanes = m + 2 * n if smooths else m + n
    width = (n_lanes + block - 1) & -block
    y0 = width - n_lanes  # padding comes first, where elimination soon leaves it behind
    x0 = y0 + m
    z0 = x0 + n
    n_sources = 2 * n + m
    lifted = work  # row k: the lanes that a unit of new state k gives
    moved = at(lifted, n * width)  # row k: the lanes that a unit of old state k gives
    blank = at(moved, n * width)  # the sources as each step starts; first those of the old state
    fresh = at(blank, n * width)  # then those of process noise, then of sensor noise
    gains = at(fresh, (n + m) * width)
    new_factor = at(gains, m * width)
    expected = at(new_factor, n * width)
    pushed = at(expected, width)
    scratch = at(pushed, width)
    floors = at(scratch, width)
    was_seen = at(floors, 2 * width)
    is_diffuse = at(was_seen, width)
    sources = at(is_diffuse, 2 * width)
    _clear(work, (5 * n + 2 * m + 8) * width)
    for k in range(n):
        lifted[k * width + x0 + k] = 1.0
        if smooths:
            blank[k * width + z0 + k] = 1.0
            floors[width + z0 + k] = _DIFFUSE_ROUNDING

    factor = at(state, n)
    n_diffuse = state[n + n * n]
    varies = transition_stride + noise_stride + observation_stride + sensor_stride > 0
    records = at(tape, n_steps * (n + 1) if smooths else 0)
    n_records = 0
    settled = exact = False
    total = log_scale = 0.0 * n_diffuse

    for t in range(n_steps):
        moves = moves_first or t > 0
        move = t if moves_first else max(t - 1, 0)
        y = at(ys, t * m)
        observation = at(observations, t * observation_stride)
        for i in range(m):
            seen = where(y[i] == y[i], 1.0, 0.0)
            settled &= not any_of(magnitude(seen - was_seen[i]) > 0.0)
            was_seen[i] = seen

        if not settled:
            transition = at(transitions, move * transition_stride)
            noise = at(noises, move * noise_stride)
            sensor = at(sensors, t * sensor_stride)
            if t == 0 or observation_stride + sensor_stride > 0:
                exact = False
                for i in range(m):
                    exact |= sensor[i * m + i] == 0
                    for k in range(n):
                        lifted[k * width + y0 + i] = observation[i * n + k]
                    for k in range(i + 1):
                        fresh[(n + k) * width + y0 + i] = sensor[i * m + k]
            if not moves:
                copy(moved, lifted, n * width)
            elif t < 2 or varies:
                for k in range(n):
                    _combine(at(moved, k * width), lifted, width, n, at(transition, k), n, 0, z0)
                    _combine(at(fresh, k * width), lifted, width, n, at(noise, k), n, 0, z0)
            copy(sources, blank, n_sources * width)
            for j in range(n):
                row = at(sources, j * width)
                _combine(row, moved, width, n, at(factor, j * n), 1, 0, z0)
                if smooths and z0 + j < (z0 + block - 1) & -block:
                    row[z0 + j] = 1.0  # it shares a block with the lanes just written

            left = n_diffuse
            diffuse = any_of(left > 0.0)
            if exact or diffuse:
                for j in range(n):
                    is_diffuse[j] = where((left > 0.0) & (factor[j * n + j] > UNKNOWN), 1.0, 0.0)
                _clear(floors, z0)
                for kind in range(0 if exact else 1, 2 if diffuse else 1):
                    _set_floor(
                        at(floors, kind * width + y0), float(kind), is_diffuse, n, m, factor,
                        moves, transition, noise, observation, sensor,
                    )  # fmt: skip
            log_scale = 0.0 * left
            for i in range(m):
                if exact or diffuse:
                    _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
                if any_of(was_seen[i] > 0.0):
                    gain = at(gains, i * width)
                    # The sensor's factor is triangular, so its later sources are not in lane i.
                    count = 2 * n + i + 1
                    scale = _eliminate(gain, sources, width, count, y0 + i, was_seen[i] > 0.0)
                    if diffuse:
                        spent = (left > 0.0) & (scale > UNKNOWN)
                        left = left - where(spent, 1.0, 0.0)
                        # The gain has carried this lane's finite terms into the others.
                        for k in range(y0 + i + 1, z0):
                            carried = magnitude(gain[k]) / where(spent, scale, math.inf)
                            floors[k] = floors[k] + carried * floors[y0 + i]
                        scale = where(spent, scale / DIFFUSE, scale)
                    counts = scale > 0.0
                    term = log(where(counts, scale, 1.0)) + where(counts, _LOG_ROOT_TAU, 0.0)
                    log_scale = log_scale + term
            n_diffuse = left
            for i in range(n):
                if diffuse or (exact and i == 0):
                    _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
                scale = _eliminate(
                    at(new_factor, i * width), sources, width, n_sources, x0 + i, True
                )
                if diffuse:
                    left = left - where((left > 0.0) & (scale > UNKNOWN), 1.0, 0.0)
            if diffuse:
                _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
                n_diffuse = n_diffuse - left
            elif moves and not varies:
                settled = _unchanged(factor, n, at(new_factor, x0), width, n)
            _copy_rows(factor, n, at(new_factor, x0), width, n, n)

            if smooths:
                record = at(records, n_records * record_size(n, m))
                n_records += 1
                _copy_rows(record, n, at(new_factor, x0), width, n, n)
                _copy_rows(at(record, n * n), n, at(new_factor, z0), width, n, n)
                _copy_rows(at(record, 2 * n * n), n, at(sources, z0), width, n, n_sources)
            elif writes_covs:
                _gram(at(covs, t * n * n), new_factor, width, n, x0, scratch)
        elif writes_covs and not smooths:
            copy(at(covs, t * n * n), at(covs, (t - 1) * n * n), n * n)

        _combine(expected, moved, width, n, state, 1, 0, width)
        if moves:
            if t < 2 or drift_stride + observation_stride > 0:
                _combine(pushed, lifted, width, n, at(drifts, move * drift_stride), 1, 0, z0)
            _add_row(expected, 1.0, pushed, width)
        check = at(checks, t * (2 * m + 2))
        _absorb(n, m, width, y0, y, expected, gains, exact, observation, log_scale, check)
        total = total + check[2 * m + 1]
        copy(state, at(expected, x0), n)
        copy(at(means, t * n), at(expected, x0), n)
        if smooths:
            tape[t * (n + 1)] = float(n_records - 1)
            copy(at(tape, t * (n + 1) + 1), at(expected, z0), n)

    state[n + n * n] = n_diffuse
    for k in range(n):
        total = total + 0.0 * (state[k] + factor[k * n + k])  # NaN tells of an overflow
    return total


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
        z_bounds[width + i] = _DIFFUSE_ROUNDING
        for j in range(i):
            size = size + magnitude(factor[j * n + i])
        x_bounds[i], x_bounds[width + i] = UNKNOWN, _DIFFUSE_ROUNDING * size
    return diffuse


@inlined
def _backward(
    n: int, m: int, n_steps: int, lag: int, means: Pointer, covs: Pointer, work: Pointer,
    tape: Pointer,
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
    _clear(work, (6 * n + m + 5) * width)
    records = at(tape, n_steps * (n + 1))

    for end in range(lag, n_steps):
        _clear(z_mean, (n + 1) * width)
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
                    _copy_rows(at(carry, z0), width, at(record, n * n), n, n, n)
                    _copy_rows(
                        at(sources, n * width + z0), width, at(record, 2 * n * n), n, n, 2 * n + m
                    )
                    for j in range(n):
                        row = at(sources, j * width)
                        _combine(row, carry, width, n, at(z_factor, j * width + z0), 1, 0, width)
                    for i in range(n):
                        for j in range((4 * n + m + BLOCK - 1) // BLOCK):
                            prefetch(at(soon, i * (4 * n + m) + j * BLOCK))
                        if diffuse:
                            _clear_between(sources, width, n_sources, z_bounds)
                        row = at(new_factor, i * width)
                        _eliminate(row, sources, width, n_sources, z0 + i, True)
                    settled = _unchanged(at(z_factor, z0), width, at(new_factor, z0), width, n)
                    copy(z_factor, new_factor, n * width)
                _combine(scratch, carry, width, n, at(z_mean, z0), 1, 0, width)
                for i in range(n):
                    z_mean[z0 + i] = scratch[z0 + i] + note[1 + i]
            if back < lag and end < n_steps - 1:
                continue
            if own != written:
                written = own
                _copy_rows(at(factor, z0), width, own_factor, n, n, n)
                for j in range(n):
                    row = at(sources, j * width)
                    _combine(row, factor, width, n, at(z_factor, j * width + z0), 1, 0, width)
                if diffuse:
                    _clear_between(sources, width, n, x_bounds)
                _gram(at(covs, t * n * n), sources, width, n, z0, scratch)
            else:
                copy(at(covs, t * n * n), at(covs, (t + 1) * n * n), n * n)
            _combine(scratch, factor, width, n, at(z_mean, z0), 1, 0, width)
            for i in range(n):
                means[t * n + i] = means[t * n + i] + scratch[z0 + i]


@inlined
def _interleave(blocks: Pointer, series: Pointer, stride: int, count: int, last: int) -> None:
    """Lay series side by side. Past the `last` one, that is repeated."""
    keep_loops_rolled()
    for k in range(BLOCK):
        target, source = at(as_floats(blocks), k), at(series, min(k, last) * stride)
        for i in range(count):
            target[i * BLOCK] = source[i]


@inlined
def _separate(series: Pointer, blocks: Pointer, count: int, last: int) -> None:
    keep_loops_rolled()
    for first in range(0, count, 256):  # a stretch of blocks stays in the nearest cache
        for k in range(min(last + 1, BLOCK)):
            target, source = at(series, k * count), at(as_floats(blocks), k)
            for i in range(first, min(first + 256, count)):
                target[i] = source[i * BLOCK]


@cache
def compiled(
    smooths: bool, fixed_n: int = 0, fixed_m: int = 0, abreast: bool = False
) -> Callable[..., float]:
    """The kernel for any size or, faster, for one size, whose loops have known lengths.

    `out` takes the last state, the means and the checks. To filter, `all_covs` may be empty.
    `abreast` runs eight series at once, in a copy of their inputs and outputs within `work`.
    """
    # Unrolling a larger kernel takes seconds, and makes it no faster.
    rolled = not 0 < max(fixed_n, fixed_m) <= (4 if abreast else 8)

    def run(
        n: int, m: int, n_series: int, n_steps: int, moves_first: bool, lag: int,
        transition: Floats, noise: Floats, drift: Floats, observation: Floats, sensor: Floats,
        y: Floats, start: Floats, out: Floats, all_covs: Floats, work: Floats,
    ) -> float:  # fmt: skip
        if fixed_n:
            n, m = fixed_n, fixed_m
        if rolled:
            keep_loops_rolled()
        n_means, n_checks = n_steps * n, n_steps * (2 * m + 2)
        n_covs = n_steps * n * n if len(all_covs) else 0
        n_drifts = n_means if moves_first else n_means - n
        drift_stride = n_drifts if len(drift) > n_drifts else 0
        all_means = at(start_of(out), state_size(n))
        all_checks = at(all_means, n_series * n_means)
        total, series = 0.0, 0
        while series < n_series:
            own_y = at(start_of(y), series * n_steps * m)
            own_drifts = at(start_of(drift), series * drift_stride)
            own_means = at(all_means, series * n_means)
            own_covs = at(start_of(all_covs), series * n_covs)
            own_checks = at(all_checks, series * n_checks)
            last = n_series - 1 - series
            if abreast:
                state = as_blocks(aligned(start_of(work)))
                means = at(state, state_size(n))
                covs = at(means, n_means)
                checks = at(covs, n_covs)
                ys = at(checks, n_checks)
                drifts = at(ys, n_steps * m)
                room = at(drifts, n_means)
                _interleave(state, start_of(start), 0, state_size(n), last)
                _interleave(ys, own_y, n_steps * m, n_steps * m, last)
                _interleave(drifts, own_drifts, drift_stride, min(len(drift), n_drifts), last)
            else:
                state, room = start_of(out), aligned(start_of(work))
                ys, drifts, means, covs, checks = own_y, own_drifts, own_means, own_covs, own_checks
                copy(state, start_of(start), state_size(n))
            tape = at(room, work_size(n, m))
            gained = _forward(
                n, m, smooths, n_covs > 0, n_steps, moves_first,
                start_of(transition), n * n if len(transition) > n * n else 0,
                start_of(noise), n * n if len(noise) > n * n else 0,
                drifts, n if len(drift) > n else 0,
                start_of(observation), m * n if len(observation) > m * n else 0,
                start_of(sensor), m * m if len(sensor) > m * m else 0,
                ys, state, means, covs, checks, room, tape,
            )  # fmt: skip
            if smooths:
                _backward(n, m, n_steps, lag, means, covs, room, tape)
            if abreast:
                _separate(own_means, means, n_means, last)
                _separate(own_covs, covs, n_covs, last)
                _separate(own_checks, checks, n_checks, last)
                store(room, gained)
                for k in range(min(last + 1, BLOCK)):
                    total += as_floats(room)[k]
                series += BLOCK
            else:
                total += gained
                series += 1
        return total

    # A name of its own gives each variant its own cache file and its own symbol.
    run.__qualname__ = f"{'smooth' if smooths else 'filter'}_{fixed_n}_{fixed_m}_{abreast:d}"
    return kernel(run)
