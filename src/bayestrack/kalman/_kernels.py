"""The two passes, compiled together for a kind of job. `_engine` is the only caller.

Numba's cache watches this file alone: touch it after a change to what it imports.
"""

from collections.abc import Callable
from functools import cache

from bayestrack._compile import kernel
from bayestrack._types import Floats
from bayestrack.kalman._backward import backward
from bayestrack.kalman._forward import forward, state_size, work_size
from bayestrack.kalman._simd import (
    BLOCK,
    Pointer,
    aligned,
    as_blocks,
    at,
    copy,
    inlined,
    keep_loops_rolled,
    start_of,
    store,
    unblocked,
)
from bayestrack.kalman._tiles import room_size


@inlined
def step_room(n: int, m: int) -> int:
    """The floats that `work` must hold for one series, beside the smoother's tape."""
    return work_size(n, m) + room_size(n, m)


@inlined
def _interleave(blocks: Pointer, series: Pointer, stride: int, count: int, last: int) -> None:
    """Lay series side by side. Past the `last` one, that is repeated."""
    keep_loops_rolled()
    for k in range(BLOCK):
        target, source = at(unblocked(blocks), k), at(series, min(k, last) * stride)
        for i in range(count):
            target[i * BLOCK] = source[i]


@inlined
def _separate(series: Pointer, blocks: Pointer, count: int, last: int) -> None:
    keep_loops_rolled()
    for first in range(0, count, 256):  # a stretch of blocks stays in the nearest cache
        for k in range(min(last + 1, BLOCK)):
            target, source = at(series, k * count), at(unblocked(blocks), k)
            for i in range(first, min(first + 256, count)):
                target[i] = source[i * BLOCK]


@cache
def compiled(
    smooths: bool, fixed_n: int = 0, fixed_m: int = 0, abreast: bool = False, tiled: bool = False
) -> Callable[..., float]:
    """The kernel for any size or, faster, for one size, whose loops have known lengths.

    `out` takes the last state, the means and the checks. To filter, `all_covs` may be empty.
    `abreast` runs eight series at once, in a copy of their inputs and outputs within `work`.
    `tiled` is for one series of a large model.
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
            tiles = at(room, work_size(n, m)) if tiled else None
            tape = at(room, step_room(n, m))
            gained = forward(
                n, m, smooths, n_covs > 0, n_steps, moves_first,
                start_of(transition), n * n if len(transition) > n * n else 0,
                start_of(noise), n * n if len(noise) > n * n else 0,
                drifts, n if len(drift) > n else 0,
                start_of(observation), m * n if len(observation) > m * n else 0,
                start_of(sensor), m * m if len(sensor) > m * m else 0,
                ys, state, means, covs, checks, room, tape, tiles,
            )  # fmt: skip
            if smooths:
                backward(n, m, n_steps, lag, means, covs, room, tape, tiles)
            if abreast:
                _separate(own_means, means, n_means, last)
                _separate(own_covs, covs, n_covs, last)
                _separate(own_checks, checks, n_checks, last)
                store(room, gained)
                for k in range(min(last + 1, BLOCK)):
                    total += unblocked(room)[k]
                series += BLOCK
            else:
                total += gained
                series += 1
        return total

    # A name of its own gives each variant its own cache file and its own symbol.
    run.__qualname__ = (
        f"{'smooth' if smooths else 'filter'}_{fixed_n}_{fixed_m}_{abreast:d}{tiled:d}"
    )
    return kernel(run)
