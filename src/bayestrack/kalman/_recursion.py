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

Arrays are flat and unchecked here; `_engine` is the only caller. Functions that call each other
stay in this file because Numba's cache watches one file only.
"""

import math
from collections.abc import Callable
from functools import cache

from bayestrack._compile import kernel
from bayestrack._types import Floats
from bayestrack.kalman._simd import (
    BLOCK,
    Pointer,
    add,
    aligned,
    at,
    copy,
    divide,
    inlined,
    keep_loops_rolled,
    load,
    multiply_add,
    outlined,
    prefetch,
    start_of,
    store,
    zero_below,
    zeros,
)

# A diffuse source has this deviation. Terms in its inverse are far below rounding, so the limit
# is exact, provided that the rounding errors of such sources are cleared (see `_clear_rounding`).
DIFFUSE = 2.0**400
UNKNOWN = 1e40  # a deviation above this comes from a diffuse source

_DIFFUSE_ROUNDING = 1e-11
_EXACT_ROUNDING = 2e-13
_SETTLED = 1e-14
_SMALLEST_VARIANCE = 1e-300
_LOG_DIFFUSE = math.log(DIFFUSE)
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


@inlined
def _padded(lanes: int) -> int:
    return (lanes + BLOCK - 1) & -BLOCK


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
    return (7 * n + 3 * m + 8) * _padded(m + 2 * n)


@inlined
def _combine(
    target: Pointer, rows: Pointer, width: int, count: int, weights: Pointer, stride: int,
    lane: int, end: int,
) -> None:  # fmt: skip
    """target = the sum over j of weights[j * stride] * rows[j], in the blocks of these lanes."""
    keep_loops_rolled()
    lane &= -BLOCK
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
        store(at(target, lane), add(add(a, b), add(c, d)) if count > 3 else a)
        lane += BLOCK


@inlined
def _add_row(target: Pointer, weight: float, row: Pointer, width: int) -> None:
    keep_loops_rolled()
    lane = 0
    while lane < width:
        store(at(target, lane), multiply_add(weight, load(at(row, lane)), load(at(target, lane))))
        lane += BLOCK


@inlined
def _fill(target: Pointer, value: float, count: int) -> None:
    keep_loops_rolled()
    for i in range(count):
        target[i] = value


@inlined
def _eliminate(target: Pointer, sources: Pointer, width: int, count: int, pivot: int) -> float:
    """Move into `target` all that is correlated with lane `pivot`. Returns its deviation."""
    keep_loops_rolled()
    first = pivot & -BLOCK  # earlier blocks are done with
    _combine(target, sources, width, count, at(sources, pivot), width, first, width)
    variance = target[pivot]
    deviation = math.sqrt(variance)
    if variance < _SMALLEST_VARIANCE:
        variance, deviation = math.inf, 0.0
    lane = width
    while lane > first:  # downward, because the pivot's own block holds the multipliers
        lane -= BLOCK
        slope = divide(load(at(target, lane)), variance)
        store(at(target, lane), multiply_add(deviation, slope, zeros()))
        for j in range(count):
            block = at(sources, j * width + lane)
            store(block, multiply_add(-sources[j * width + pivot], slope, load(block)))
    return deviation


@inlined
def _gram(cov: Pointer, rows: Pointer, width: int, n: int, lane: int, scratch: Pointer) -> None:
    """The covariance of n lanes. Both triangles take the same sums, so it is symmetric."""
    keep_loops_rolled()
    for i in range(n):
        _combine(scratch, rows, width, n, at(rows, lane + i), width, lane, lane + n)
        copy(at(cov, i * n), at(scratch, lane), n)


@inlined
def _keep(factor: Pointer, pitch: int, rows: Pointer, width: int, n: int) -> bool:
    """Copy triangular rows into `factor`. Returns whether only rounding has changed it."""
    keep_loops_rolled()
    same = True
    i = 0
    while same and i < n:
        allowed = _SETTLED * rows[i * width + i]
        j = 0
        while same and j <= i:
            same = abs(rows[j * width + i] - factor[j * pitch + i]) <= allowed
            j += 1
        i += 1
    for j in range(n):
        copy(at(factor, j * pitch), at(rows, j * width), min(pitch, width))
    return same


@outlined
def _set_floor(
    floor: Pointer,
    diffuse: bool,
    is_diffuse: Pointer,
    n: int,
    m: int,
    factor: Pointer,
    moves: bool,
    transition: Pointer,
    noise: Pointer,
    observation: Pointer,
    sensor: Pointer,
) -> None:
    """For each lane, the size below which a source of one kind holds only rounding error.

    It is a share of the terms that went into the lane, taken before they could cancel.
    """
    keep_loops_rolled()
    share = _DIFFUSE_ROUNDING if diffuse else _EXACT_ROUNDING
    for i in range(m + n):
        floor[i] = 1.0 if diffuse else 0.0
    for k in range(n):
        size = 0.0
        for j in range(n):
            if (is_diffuse[j] > 0) == diffuse:
                size += abs(factor[j * n + k])
        for i in range(n):
            if moves:
                floor[m + i] += share * (abs(transition[i * n + k]) * size + abs(noise[i * n + k]))
            elif i == k:
                floor[m + i] += share * size
    for i in range(m):
        for k in range(n):
            floor[i] += abs(observation[i * n + k]) * floor[m + k]
        for k in range(i + 1):
            floor[i] += share * abs(sensor[i * m + k])


@outlined
def _clear_rounding(
    sources: Pointer, width: int, count: int, floors: Pointer, is_diffuse: Pointer, left: int
) -> None:
    """Make exact the zeros that cancellation should have left.

    Otherwise the rounding error of a diffuse source would pass for knowledge still lacking, and
    a second noiseless look at a known quantity would divide one rounding error by another.
    """
    keep_loops_rolled()
    for j in range(count):
        diffuse = is_diffuse[j] > 0
        floor = at(floors, width if diffuse else 0)
        lane = 0
        while lane < width:
            block = at(sources, j * width + lane)
            spent = diffuse and left <= 0
            store(block, zeros() if spent else zero_below(load(block), load(at(floor, lane))))
            lane += BLOCK


@outlined
def _contradicts(error: float, y: float, observation: Pointer, state: Pointer, n: int) -> bool:
    """Whether a value that was known exactly differs from `y` by more than rounding."""
    keep_loops_rolled()
    size = abs(y)
    for k in range(n):
        size += abs(observation[k] * state[k])
    return abs(error) > 1e-8 * size


@inlined
def _forward(
    n: int,
    m: int,
    smooths: bool,
    n_steps: int,
    moves_first: bool,
    transitions: Pointer,
    transition_stride: int,
    noises: Pointer,
    noise_stride: int,
    drifts: Pointer,
    drift_stride: int,
    observations: Pointer,
    observation_stride: int,
    sensors: Pointer,
    sensor_stride: int,
    ys: Pointer,
    state: Pointer,
    means: Pointer,
    covs: Pointer,
    checks: Pointer,
    work: Pointer,
    tape: Pointer,
) -> float:
    """Filter one series from `state`, which ends as the last step's. Returns the log-likelihood."""
    keep_loops_rolled()
    width = _padded(m + 2 * n if smooths else m + n)
    n_sources = 2 * n + m
    lifted = work  # row k: the lanes that a unit of new state k gives
    moved = at(lifted, n * width)  # row k: the lanes that a unit of old state k gives
    blank = at(moved, n * width)  # the sources as each step starts; first those of the old state
    fresh = at(blank, n * width)  # the sources of process noise, then of sensor noise
    sources = at(fresh, (n + m) * width)
    gains = at(sources, n_sources * width)
    new_factor = at(gains, m * width)
    expected = at(new_factor, n * width)
    pushed = at(expected, width)
    scratch = at(pushed, width)
    floors = at(scratch, width)
    was_seen = at(floors, 2 * width)
    is_diffuse = at(was_seen, width)
    _fill(work, 0.0, (7 * n + 3 * m + 8) * width)
    for k in range(n):
        lifted[k * width + m + k] = 1.0
        if smooths:
            blank[k * width + m + n + k] = 1.0
            floors[width + m + n + k] = _DIFFUSE_ROUNDING

    factor = at(state, n)
    n_diffuse = int(state[n + n * n])
    varies = transition_stride + noise_stride + observation_stride + sensor_stride > 0
    records = at(tape, n_steps * (n + 1) if smooths else 0)
    n_records = 0
    settled = exact = False
    total = log_scale = 0.0

    for t in range(n_steps):
        moves = moves_first or t > 0
        move = t if moves_first else max(t - 1, 0)
        y = at(ys, t * m)
        observation = at(observations, t * observation_stride)
        for i in range(m):
            seen = 0.0 if math.isnan(y[i]) else 1.0
            settled &= seen == was_seen[i]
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
                        lifted[k * width + i] = observation[i * n + k]
                    for k in range(i + 1):
                        fresh[(n + k) * width + i] = sensor[i * m + k]
            if not moves:
                copy(moved, lifted, n * width)
            elif t < 2 or varies:
                for k in range(n):
                    _combine(at(moved, k * width), lifted, width, n, at(transition, k), n, 0, m + n)
                    _combine(at(fresh, k * width), lifted, width, n, at(noise, k), n, 0, m + n)
            copy(sources, blank, n_sources * width)
            for j in range(n):
                row = at(sources, j * width)
                _combine(row, moved, width, n, at(factor, j * n), 1, 0, m + n)
                if smooths and m + n + j < _padded(m + n):
                    row[m + n + j] = 1.0

            careful = exact or n_diffuse > 0
            left = n_diffuse
            if careful:
                for j in range(n):
                    is_diffuse[j] = 1.0 if left > 0 and factor[j * n + j] > UNKNOWN else 0.0
                _fill(floors, 0.0, m + n)
                for kind in range(0 if exact else 1, 2 if left else 1):
                    _set_floor(
                        at(floors, kind * width), kind == 1, is_diffuse, n, m, factor, moves,
                        transition, noise, observation, sensor,
                    )  # fmt: skip
                _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
            log_scale = 0.0
            for i in range(m):
                if was_seen[i]:
                    # The sensor's factor is triangular, so its later sources are not in lane i.
                    deviation = _eliminate(at(gains, i * width), sources, width, 2 * n + i + 1, i)
                    if deviation > 0:
                        log_scale += math.log(deviation) + _LOG_ROOT_TAU
                    if careful:
                        if left > 0 and deviation > UNKNOWN:
                            left -= 1
                            log_scale -= _LOG_DIFFUSE
                            if exact:  # the gain has carried this lane's finite terms into others
                                for k in range(i + 1, m + n):
                                    floors[k] += abs(gains[i * width + k]) / deviation * floors[i]
                        _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
            still_diffuse = left
            for i in range(n):
                deviation = _eliminate(at(new_factor, i * width), sources, width, n_sources, m + i)
                if left > 0:
                    left -= deviation > UNKNOWN
                    _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
            same = _keep(factor, n, at(new_factor, m), width, n)
            settled = same and moves and not varies and n_diffuse == 0
            n_diffuse = still_diffuse - left

            if smooths:
                record = at(records, n_records * record_size(n, m))
                n_records += 1
                copy(record, factor, n * n)
                for j in range(n):
                    copy(at(record, (n + j) * n), at(new_factor, j * width + m + n), n)
                for j in range(n_sources):
                    copy(at(record, (2 * n + j) * n), at(sources, j * width + m + n), n)
            else:
                _gram(at(covs, t * n * n), new_factor, width, n, m, scratch)
        elif not smooths:
            copy(at(covs, t * n * n), at(covs, (t - 1) * n * n), n * n)

        _combine(expected, moved, width, n, state, 1, 0, width)
        if moves:
            if t < 2 or drift_stride + observation_stride > 0:
                _combine(pushed, lifted, width, n, at(drifts, move * drift_stride), 1, 0, m + n)
            _add_row(expected, 1.0, pushed, width)
        check = at(checks, t * (2 * m + 2))  # innovations, standardised ones, NIS, log-likelihood
        for i in range(m):
            check[i] = y[i] - expected[i]
        squares = penalty = 0.0
        informed = False
        for i in range(m):
            standardized = math.nan
            if was_seen[i]:
                error = y[i] - expected[i]
                deviation = gains[i * width + i]
                penalty += 0.0 * error  # NaN tells the caller of an infinite value
                if deviation != 0:
                    surprise = error / deviation
                    _add_row(expected, surprise, at(gains, i * width), width)
                    squares += surprise * surprise
                    if deviation < UNKNOWN:
                        standardized, informed = surprise, True
                elif _contradicts(error, y[i], at(observation, i * n), at(expected, m), n):
                    penalty += math.inf
            check[m + i] = standardized
        log_likelihood = 0.0 - log_scale - 0.5 * squares - penalty
        check[2 * m] = squares if informed else math.nan
        check[2 * m + 1] = log_likelihood
        total += log_likelihood
        copy(state, at(expected, m), n)
        copy(at(means, t * n), at(expected, m), n)
        if smooths:
            tape[t * (n + 1)] = n_records - 1
            copy(at(tape, t * (n + 1) + 1), at(expected, m + n), n)

    state[n + n * n] = n_diffuse
    for k in range(n):
        total += 0.0 * (state[k] + factor[k * n + k])  # and of an overflow
    return total


@inlined
def _unpack(rows: Pointer, width: int, packed: Pointer, n: int, count: int) -> None:
    keep_loops_rolled()
    for j in range(count):
        copy(at(rows, j * width), at(packed, j * n), n)


@inlined
def _backward(
    n: int, m: int, n_steps: int, lag: int, means: Pointer, covs: Pointer, work: Pointer,
    tape: Pointer,
) -> None:  # fmt: skip
    """Turn the filtered means into those given `lag` later steps, and write their covariances."""
    keep_loops_rolled()
    width = _padded(n)
    n_sources = 3 * n + m
    carry = work
    factor = at(carry, n * width)
    z_factor = at(factor, n * width)
    new_factor = at(z_factor, n * width)
    sources = at(new_factor, n * width)
    z_mean = at(sources, n_sources * width)
    scratch = at(z_mean, width)
    _fill(work, 0.0, (7 * n + m + 2) * width)
    records = at(tape, n_steps * (n + 1))

    for end in range(lag, n_steps):
        _fill(z_mean, 0.0, width)
        _fill(z_factor, 0.0, n * width)
        for j in range(n):
            z_factor[j * width + j] = 1.0
        settled = False
        carried = written = -1
        for back in range(lag + 1):
            t = end - back
            if back:
                note = at(tape, (t + 1) * (n + 1))
                if int(note[0]) != carried or not settled:
                    carried, written = int(note[0]), -1
                    record = at(records, carried * record_size(n, m))
                    earlier = at(records, max(carried - 2, 0) * record_size(n, m))
                    _unpack(carry, width, at(record, n * n), n, n)
                    _unpack(at(sources, n * width), width, at(record, 2 * n * n), n, 2 * n + m)
                    for j in range(n):
                        row = at(sources, j * width)
                        _combine(row, carry, width, n, at(z_factor, j * width), 1, 0, n)
                    for i in range(n):
                        for j in range(0, 4 * n + m, BLOCK):
                            prefetch(at(earlier, i * (4 * n + m) + j))
                        _eliminate(at(new_factor, i * width), sources, width, n_sources, i)
                    settled = _keep(z_factor, width, new_factor, width, n)
                _combine(scratch, carry, width, n, z_mean, 1, 0, n)
                for i in range(n):
                    z_mean[i] = scratch[i] + note[1 + i]
            if back < lag and end < n_steps - 1:
                continue
            if int(tape[t * (n + 1)]) != written:
                written = int(tape[t * (n + 1)])
                _unpack(factor, width, at(records, written * record_size(n, m)), n, n)
                for j in range(n):
                    row = at(sources, j * width)
                    _combine(row, factor, width, n, at(z_factor, j * width), 1, 0, n)
                _gram(at(covs, t * n * n), sources, width, n, 0, scratch)
            else:
                copy(at(covs, t * n * n), at(covs, (t + 1) * n * n), n * n)
            _combine(scratch, factor, width, n, z_mean, 1, 0, n)
            for i in range(n):
                means[t * n + i] += scratch[i]


@cache
def compiled(smooths: bool, fixed_n: int = 0, fixed_m: int = 0) -> Callable[..., float]:
    """The kernel for any size or, faster, for one size, whose loops LLVM can unroll."""

    def run(
        n: int, m: int, n_series: int, n_steps: int, moves_first: bool, lag: int,
        transition: Floats, noise: Floats, drift: Floats, observation: Floats, sensor: Floats,
        y: Floats, start: Floats, out: Floats, work: Floats,
    ) -> float:  # fmt: skip
        if fixed_n:
            n, m = fixed_n, fixed_m
        else:
            keep_loops_rolled()
        n_rows = n_series * n_steps
        n_drifts = n * (n_steps if moves_first else n_steps - 1)
        state = start_of(out)
        means = at(state, state_size(n))
        covs = at(means, n_rows * n)
        checks = at(covs, n_rows * n * n)
        room = aligned(start_of(work))
        tape = at(room, work_size(n, m))
        total = 0.0
        for series in range(n_series):
            row = series * n_steps
            copy(state, start_of(start), state_size(n))
            total += _forward(
                n, m, smooths, n_steps, moves_first,
                start_of(transition), n * n if len(transition) > n * n else 0,
                start_of(noise), n * n if len(noise) > n * n else 0,
                at(start_of(drift), series * n_drifts if len(drift) > n_drifts else 0),
                n if len(drift) > n else 0,
                start_of(observation), m * n if len(observation) > m * n else 0,
                start_of(sensor), m * m if len(sensor) > m * m else 0,
                at(start_of(y), row * m), state, at(means, row * n), at(covs, row * n * n),
                at(checks, row * (2 * m + 2)), room, tape,
            )  # fmt: skip
            if smooths:
                _backward(
                    n, m, n_steps, lag, at(means, row * n), at(covs, row * n * n),
                    room, tape,
                )  # fmt: skip
        return total

    # A name of its own gives each variant its own cache file and its own symbol.
    run.__qualname__ = f"{'smooth' if smooths else 'filter'}_{fixed_n}_{fixed_m}"
    return kernel(run)
