"""The check that every array from a user passes."""

from typing import Any

import numpy as np

from bayestrack._types import Floats


def as_numbers(values: Any, name: str) -> Floats:
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise TypeError(
            f"{name} must be an array of numbers, not {type(values).__name__}"
        ) from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite numbers, but has None, NaN or infinity")
    return array
