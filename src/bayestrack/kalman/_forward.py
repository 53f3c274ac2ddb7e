"""The one Kalman filter, in square-root form. `_rows` explains lanes and sources.

The lanes of a step are

    [ the observation (m) | the new state (n) | z, the old state's own sources (n, to smooth) ]

and its sources are those of the old state, of the process noise and of the sensor noise.
`eliminate` is one step of modified Gram-Schmidt: it moves all that is correlated with one lane
into a single new row. For an observed lane that row is the gain, and a missing one is passed
over. For the state's lanes the new rows are the Cholesky factor of the new covariance.
"""

import math

from bayestrack.kalman._rows import add_row, clear, combine, copy_rows, eliminate, unchanged
from bayestrack.kalman._simd import (
    BLOCK,
    Number,
    Pointer,
    any_of,
    at,
    copy,
    inlined,
    keep_loops_rolled,
    load,
    log,
    magnitude,
    numbers_per_block,
    store,
    where,
)
from bayestrack.kalman._tiles import eliminate_lanes, gram, product

# A diffuse source has this deviation. Terms in its inverse are far below rounding, so the limit
# is exact, provided that the rounding errors of such sources are cleared (see `_clear_rounding`).
DIFFUSE = 2.0**400
UNKNOWN = 1e40  # a deviation above this comes from a diffuse source

DIFFUSE_ROUNDING = 1e-11
_EXACT_ROUNDING = 2e-13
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
def _set_floor(
    floor: Pointer, diffuse: float, is_diffuse: Pointer, n: int, m: int, factor: Pointer,
    moves: bool, transition: Pointer, noise: Pointer, observation: Pointer, sensor: Pointer,
) -> None:  # fmt: skip
    """For each lane, the size below which a source of one kind holds only rounding error.

    It is a share of the terms that went into the lane, taken before they could cancel.
    """
    keep_loops_rolled()
    share = DIFFUSE_ROUNDING if diffuse else _EXACT_ROUNDING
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
            add_row(expected, surprise, at(gains, i * width), width)
            squares = squares + surprise * surprise
            informative = (deviation > 0.0) & (deviation < UNKNOWN)
            check[m + i] = where(informative, surprise, math.nan)
            nis = where(informative, squares, nis)
    check[2 * m] = nis
    check[2 * m + 1] = 0.0 - log_scale - 0.5 * squares - penalty


@inlined
def forward(
    n: int, m: int, smooths: bool, writes_covs: bool, n_steps: int, moves_first: bool,
    transitions: Pointer, transition_stride: int, noises: Pointer, noise_stride: int,
    drifts: Pointer, drift_stride: int, observations: Pointer, observation_stride: int,
    sensors: Pointer, sensor_stride: int, ys: Pointer,
    state: Pointer, means: Pointer, covs: Pointer, checks: Pointer, work: Pointer, tape: Pointer,
    tiles: Pointer | None,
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
    clear(work, (5 * n + 2 * m + 8) * width)
    for k in range(n):
        lifted[k * width + x0 + k] = 1.0
        if smooths:
            blank[k * width + z0 + k] = 1.0
            floors[width + z0 + k] = DIFFUSE_ROUNDING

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
                product(moved, lifted, width, n, transition, n, 1, z0, False, tiles)
                product(fresh, lifted, width, n, noise, n, 1, z0, False, tiles)
            copy(sources, blank, n_sources * width)
            product(sources, moved, width, n, factor, 1, n, z0, True, tiles)
            for j in range(n):
                if smooths and z0 + j < (z0 + block - 1) & -block:
                    sources[j * width + z0 + j] = (
                        1.0  # it shares a block with the lanes just written
                    )

            left = n_diffuse
            diffuse = any_of(left > 0.0)
            if exact or diffuse:
                for j in range(n):
                    is_diffuse[j] = where((left > 0.0) & (factor[j * n + j] > UNKNOWN), 1.0, 0.0)
                clear(floors, z0)
                for kind in range(0 if exact else 1, 2 if diffuse else 1):
                    _set_floor(
                        at(floors, kind * width + y0), float(kind), is_diffuse, n, m, factor,
                        moves, transition, noise, observation, sensor,
                    )  # fmt: skip
            log_scale = 0.0 * left
            # Lanes go one by one where rounding must be cleared between them.
            done = not (exact or diffuse) and eliminate_lanes(
                gains, sources, width, n_sources, y0, z0, was_seen, m, tiles
            )
            for i in range(m):
                if exact or diffuse:
                    _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
                if any_of(was_seen[i] > 0.0):
                    gain = at(gains, i * width)
                    # The sensor's factor is triangular, so its later sources are not in lane i.
                    count = 2 * n + i + 1
                    if not done:
                        eliminate(gain, sources, width, count, y0 + i, was_seen[i] > 0.0)
                    scale = gain[y0 + i]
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
            for i in range(0 if done else n):
                if diffuse or (exact and i == 0):
                    _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
                if not diffuse and eliminate_lanes(
                    new_factor, sources, width, n_sources, x0, z0, was_seen, 0, tiles
                ):
                    break
                scale = eliminate(
                    at(new_factor, i * width), sources, width, n_sources, x0 + i, True
                )
                if diffuse:
                    left = left - where((left > 0.0) & (scale > UNKNOWN), 1.0, 0.0)
            if diffuse:
                _clear_rounding(sources, width, n_sources, floors, is_diffuse, left)
                n_diffuse = n_diffuse - left
            elif moves and not varies:
                settled = unchanged(factor, n, at(new_factor, x0), width, n)
            copy_rows(factor, n, at(new_factor, x0), width, n, n)

            if smooths:
                record = at(records, n_records * record_size(n, m))
                n_records += 1
                copy_rows(record, n, at(new_factor, x0), width, n, n)
                copy_rows(at(record, n * n), n, at(new_factor, z0), width, n, n)
                copy_rows(at(record, 2 * n * n), n, at(sources, z0), width, n, n_sources)
            elif writes_covs:
                gram(at(covs, t * n * n), new_factor, width, n, x0, scratch, tiles)
        elif writes_covs and not smooths:
            copy(at(covs, t * n * n), at(covs, (t - 1) * n * n), n * n)

        combine(expected, moved, width, n, state, 1, 0, width)
        if moves:
            if t < 2 or drift_stride + observation_stride > 0:
                combine(pushed, lifted, width, n, at(drifts, move * drift_stride), 1, 0, z0)
            add_row(expected, 1.0, pushed, width)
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
