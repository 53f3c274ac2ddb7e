"""The one way in which the library compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. NaN and infinity keep their meaning.
_REORDERING = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile on first call, with a cache on disk, no GIL and IEEE arithmetic."""
    return _compile(function)


def fast_kernel(function: Function) -> Function:
    """A `kernel` whose floating-point operations may be reordered."""
    return _compile(function, fastmath=_REORDERING)


def inline_kernel(function: Function) -> Function:
    """A small `kernel` that becomes part of its callers, and takes on their arithmetic."""
    return _compile(function, inline="always")


def _compile(function: Function, **options: object) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not numba.config.DISABLE_JIT:
        # Numba raises this when no folder is writable; each process then compiles for itself.
        with suppress(RuntimeError):
            compiled.enable_caching()
    return cast(Function, compiled)
