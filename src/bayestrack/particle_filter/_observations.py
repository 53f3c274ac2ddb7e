"""Observations may be any objects. Numeric ones are checked, and NaN or None marks a gap."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from bayestrack._series import as_floats, index_of, is_pandas


def read_series(y: Any) -> tuple[list[Any], Any]:
    """One observation a step, with None for each gap, and the index of a pandas input."""
    index = index_of(y)
    y = _plain(y)
    if isinstance(y, str | Mapping) or not np.iterable(y):
        raise TypeError(f"y is a {type(y).__name__}; expected one observation for each step")
    if isinstance(y, np.ndarray) and y.dtype.kind == "f" and np.isfinite(y).all():
        observations = list(y)
    else:
        observations = [read_one(value, t) for t, value in enumerate(y)]
    if not observations:
        raise ValueError("y is empty; expected at least one step")
    return observations, index


def _plain(y: Any) -> Any:
    """A pandas or masked array as a plain one, in which masked entries are NaN."""
    if type(y) is np.ndarray:
        return y
    if np.ma.isMaskedArray(y):
        return as_floats(y, "y") if np.ma.is_masked(y) else np.asarray(y)
    return y.to_numpy() if is_pandas(y, "Series", "DataFrame") else y


def _is_row(y: Any) -> bool:
    """Whether `y` is a sequence of Python objects, and not empty."""
    of_objects = type(y) is np.ndarray and y.dtype == object and y.ndim == 1
    return (of_objects or isinstance(y, list | tuple)) and len(y) > 0


def _is_number_or_gap(value: Any) -> bool:
    return value is None or isinstance(value, Real) or is_pandas(value, "api.typing.NAType")


def read_one(y: Any, t: int) -> Any:
    """`y`, with numbers in a sequence as an array, or None if all of it is missing."""
    if isinstance(y, float):
        if math.isfinite(y):
            return y
    elif is_pandas(y, "api.typing.NAType"):
        return None
    elif _is_row(y := _plain(y)) and all(map(_is_number_or_gap, y)):
        y = np.array(y)
        y = as_floats(y, "y") if y.dtype == object else y
    if isinstance(y, float | np.floating | np.ndarray):
        values = np.asarray(y)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            if np.isinf(values).any():
                raise ValueError(
                    f"y is infinite at step {t}; expected finite numbers, or NaN for a gap"
                )
            return None if np.isnan(values).all() else y
    return y
