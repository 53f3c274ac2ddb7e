"""Calls to the compiled recursion: its buffers, their layout, and its errors."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, NoReturn, TypeAlias, cast

import numba
import numpy as np

from bayestrack._series import check_memory
from bayestrack._types import Bools, Floats
from bayestrack.kalman._forward import DIFFUSE, UNKNOWN, record_size, state_size
from bayestrack.kalman._kernels import compiled, step_room
from bayestrack.kalman._matrices import square_root
from bayestrack.kalman._simd import BLOCK

# A kernel for one size is up to twice as fast, but must be compiled. Short jobs do not repay it.
_LONG_JOB = 2000
_LARGEST_FIXED = 16
_LARGEST_ABREAST = 8  # above this, eight series no longer fit in the nearest cache
_MOST_ROOM_ABREAST = 2**24  # floats; longer series run one by one, in an eighth of the memory

NO_COVS = np.empty(0)

# Flat arrays with one entry, or one for each step. Noise comes as a lower triangular factor.
Move: TypeAlias = tuple[Floats, Floats, Floats]  # transition, noise, offset
Look: TypeAlias = tuple[Floats, Floats, Floats | None]  # observation, noise, offset


class Output(NamedTuple):
    """What the kernel writes. Each array has series and time as its first axes."""

    mean: Floats
    cov: Floats
    innovation: Floats
    standardized_innovation: Floats
    nis: Floats
    log_likelihoods: Floats


def pack_state(mean: Floats, cov: Floats, name: str, diffuse: Bools | None = None) -> Floats:
    """A Gaussian as the kernel takes it and leaves it."""
    n, n_diffuse = len(mean), 0 if diffuse is None else np.count_nonzero(diffuse)
    state = np.zeros(state_size(n))
    state[:n], state[-1] = mean, n_diffuse
    rows = state[n:-1].reshape(n, n)
    if diffuse is None or not n_diffuse:
        rows[:] = square_root(cov, name).T
        return state
    state[n : -1 : n + 1][diffuse] = DIFFUSE
    if n_diffuse < n:
        known = np.ix_(~diffuse, ~diffuse)
        rows[known] = square_root(cov[known], name).T
    return state


def unpack_state(state: Floats, n: int) -> tuple[Floats, Floats]:
    """The mean and the lower triangular factor."""
    return state[:n], state[n : n + n * n].reshape(n, n).T


def covariance(state: Floats, n: int) -> Floats:
    """Of a packed state, with infinity where it is still diffuse."""
    rows = state[n : n + n * n].reshape(n, n)
    cov: Floats = rows.T.dot(rows)
    return mark_unknown(cov) if state[n + n * n] else cov


def stay(n: int) -> Move:
    return np.eye(n).ravel(), np.zeros(n * n), np.zeros(n)


def _choose_kernel(n: int, m: int, smooths: bool, long_job: bool) -> Callable[..., float]:
    if n > _LARGEST_FIXED:
        return compiled(smooths, tiled=True)
    fixed = long_job and max(n, m) <= _LARGEST_FIXED
    return compiled(smooths, n, m) if fixed else compiled(smooths, 0, 0)


@cache
def stepping_kernel(n: int, m: int, fixed: bool) -> Callable[..., float]:
    """The filter's kernel without Numba's check of types, which would cost a tenth of a step.

    Its arrays must be flat, contiguous floats.
    """
    kernel: Any = _choose_kernel(n, m, False, fixed)
    if numba.config.DISABLE_JIT:
        return cast(Callable[..., float], kernel)
    whole, flag, array = numba.int64, numba.boolean, numba.float64[::1]
    return cast(Callable[..., float], kernel.compile((*[whole] * 4, flag, whole, *[array] * 10)))


def output_size(n: int, m: int, n_rows: int) -> int:
    return state_size(n) + n_rows * (n + 2 * m + 2)


def check_job(n: int, m: int, n_rows: int, with_covs: bool = True, room: int = 0) -> None:
    """Refuse a job whose observations, results and working room could not be held."""
    check_memory(
        output_size(n, m, n_rows) + n_rows * (m + n * n * with_covs) + room,
        f"{n_rows:,} steps of a model with {n} states",
        "split the batch or the series, or feed a KalmanFilter step by step",
    )


def new_work(n: int, m: int) -> Floats:
    return np.empty(BLOCK + step_room(n, m))


def run(
    start: Floats,
    move: Move,
    look: Look,
    y: Floats,
    *,
    lag: int = 0,
    moves_first: bool = False,
    any_size: bool = False,
    with_covs: bool = True,
) -> tuple[Floats, Output]:
    """Filter, or smooth with a lag, a batch `y` of shape (B, T, m) whose sizes are checked.

    Returns the last filtered state too. Unknown components still have huge finite variances.
    """
    n = math.isqrt(len(start) - 1)
    out, cov = _launch(start, move, look, y, lag, moves_first, any_size, with_covs)
    return out[: state_size(n)], split(out, cov, n, y.shape[2], y.shape[:2])


def log_likelihoods(start: Floats, move: Move, look: Look, y: Floats) -> Floats:
    """That field of `run`'s output alone, flat. A search asks for it often."""
    out, _ = _launch(start, move, look, y, 0, False, False, False)
    n_series, n_steps, m = y.shape
    return out[2 * m + 1 - n_series * n_steps * (2 * m + 2) :: 2 * m + 2]


def _launch(
    start: Floats, move: Move, look: Look, y: Floats,
    lag: int, moves_first: bool, any_size: bool, with_covs: bool,
) -> tuple[Floats, Floats]:  # fmt: skip
    n_series, n_steps, m = y.shape
    n = math.isqrt(len(start) - 1)
    n_rows = n_series * n_steps
    lag = min(lag, n_steps - 1)
    observation, sensor, offset = look
    centred = y if offset is None else y - offset.reshape(-1, m)
    with_covs = with_covs or lag > 0
    room = step_room(n, m) + (n_steps * (n + 1 + record_size(n, m)) if lag else 0)
    if n_rows * (n + m) ** 2 > 10**6:  # a small job surely fits, and must stay quick
        check_job(n, m, n_rows, with_covs, room)
    out = np.empty(output_size(n, m, n_rows))
    cov = np.empty((n_series, n_steps, n, n) if with_covs else (n_series, n_steps, 0, 0))
    long_job = n_rows >= _LONG_JOB and not any_size
    kernel = _choose_kernel(n, m, lag > 0, long_job)
    if long_job and n_series >= BLOCK and max(n, m) <= _LARGEST_ABREAST:
        room_abreast = BLOCK * (room + output_size(n, m, n_steps) + n_steps * (m + n + n * n))
        if room_abreast <= _MOST_ROOM_ABREAST:
            kernel, room = compiled(lag > 0, n, m, True), room_abreast
    total = kernel(
        n, m, n_series, n_steps, moves_first, lag, *move, observation, sensor,
        centred.ravel(), start, out, cov.ravel(), np.empty(BLOCK + room),
    )  # fmt: skip
    if math.isnan(total):
        refuse(y[0] if n_series == 1 else y)
    return out, cov


def split(out: Floats, cov: Floats, n: int, m: int, shape: tuple[int, ...]) -> Output:
    means = state_size(n)
    end = means + math.prod(shape) * n
    checks = out[end:].reshape(*shape, 2 * m + 2)
    return Output(
        out[means:end].reshape(*shape, n),
        cov,
        checks[..., :m],
        checks[..., m : 2 * m],
        checks[..., -2],
        checks[..., -1],
    )


def refuse(y: Floats) -> NoReturn:
    """Say why the kernel gave NaN."""
    if np.isinf(y).any():
        where = ", ".join(map(str, np.argwhere(np.isinf(y))[0]))
        raise ValueError(f"y[{where}] is infinite; expected a finite number, or NaN for a gap")
    raise ValueError(
        "the state overflowed or is NaN: a matrix is not finite, or transition makes the state "
        "grow faster than the observations can hold it"
    )


def mark_unknown(cov: Floats) -> Floats:
    """Turn, in place, what diffuse sources add to covariances into infinity."""
    unknown = np.diagonal(cov, axis1=-2, axis2=-1) > UNKNOWN**2
    if unknown.any():
        steps = unknown.any(axis=-1)
        part, lanes = cov[steps], unknown[steps]
        std = np.sqrt(np.diagonal(part, axis1=-2, axis2=-1))
        rows, columns = lanes[..., :, None], lanes[..., None, :]
        linked = rows & columns & (abs(part) > 1e-10 * std[..., :, None] * std[..., None, :])
        cov[steps] = np.where(linked, np.copysign(np.inf, part), np.where(rows | columns, 0, part))
    return cov
