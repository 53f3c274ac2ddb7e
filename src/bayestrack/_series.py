"""What the filters share in reading a series and in reporting on it."""

import math
import numbers
import operator
import sys
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from bayestrack._types import Floats

if TYPE_CHECKING:
    import pandas as pd

_MOST_GIGABYTES = 64


def is_pandas(value: object, *kinds: str) -> bool:
    """Like isinstance, but pandas is not imported for those who do not use it."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(
        value, tuple(operator.attrgetter(kind)(pandas) for kind in kinds)
    )


def index_of(y: Any) -> Any:
    """The index of a pandas input, or None. One of times must not run backward."""
    if not is_pandas(y, "Series", "DataFrame"):
        return None
    timed = is_pandas(y.index, "DatetimeIndex", "TimedeltaIndex", "PeriodIndex")
    if timed and not y.index.is_monotonic_increasing:
        raise ValueError(
            "the times in y's index run backward or are missing; expected them in order, "
            "as y.sort_index() gives"
        )
    return y.index


def as_floats(value: Any, name: str) -> Floats:
    """A new C-ordered array, with NaN for whatever marks a gap: None, a mask or pandas.NA."""
    if type(value) is np.ndarray and value.dtype.char == "d":
        return value.astype(np.float64, "C")
    try:
        if is_pandas(value, "Series", "DataFrame"):
            value = value.to_numpy()
        array = np.asanyarray(value)
        if array.ndim > 1 and isinstance(value, list | tuple) and _has_masked_rows(value):
            array = np.ma.stack(value)
        if array.dtype.kind == "O" and (pandas := sys.modules.get("pandas")):
            array = array.copy()
            array[pandas.isna(array)] = np.nan
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        floats = np.array(array, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        floats[np.ma.getmaskarray(array)] = np.nan
    return floats


def _has_masked_rows(rows: Sequence[Any]) -> bool:
    """NumPy drops the masks of rows in a list, and would read the values that they hide."""
    return any(
        hasattr(kind, "mask") and issubclass(kind, np.ndarray) for kind in {*map(type, rows)}
    )


def as_count(value: Any, name: str, least: int, most: float = math.inf) -> int:
    """A whole number, which may be written as 1e5."""
    if type(value) is not int:
        if not isinstance(value, numbers.Real) or isinstance(value, bool):
            raise TypeError(f"{name} is {value!r}; expected a whole number")
        if float(value) % 1 != 0:
            raise ValueError(f"{name} is {value}; expected a whole number")
    if not least <= value <= most:
        end = "or more" if most == math.inf else f"to {most:,}"
        raise ValueError(f"{name} is {value}; expected {least} {end}")
    return int(value)


def in_seconds(dt: Any) -> Any:
    """Durations as seconds. Plain numbers keep their own unit."""
    values = np.asarray(dt)
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if values.size and hasattr(values.flat[0], "total_seconds"):
        return np.reshape([value.total_seconds() for value in values.flat], values.shape)
    return dt


def check_memory(n_floats: int, job: str, mend: str) -> None:
    """Refuse before allocating: a system that overcommits would end the process much later."""
    gigabytes = 8 * n_floats / 1e9
    if gigabytes > _MOST_GIGABYTES:
        raise ValueError(
            f"{job} would take {gigabytes:,.0f} GB, above the limit of {_MOST_GIGABYTES} GB; {mend}"
        )


def tail_probability(coverage: float) -> float:
    """What lies on each side of a central interval."""
    if not 0 < coverage < 1:
        raise ValueError(f"coverage is {coverage}; expected a number between 0 and 1, such as 0.95")
    return (1 - coverage) / 2


def gaussian_interval(mean: Floats, std: Floats, coverage: float) -> tuple[Floats, Floats]:
    reach = -NormalDist().inv_cdf(tail_probability(coverage)) * std
    return mean - reach, mean + reach


def numbered(letter: str, count: int) -> tuple[str, ...]:
    return tuple(f"{letter}{i}" for i in range(count))


def mean_and_std(names: Sequence[str], mean: Floats, std: Floats) -> dict[str, Floats]:
    """Columns of a table: the mean of each component, then each standard deviation."""
    return {
        f"{name}{suffix}": values[..., i].ravel()
        for suffix, values in (("", mean), ("_std", std))
        for i, name in enumerate(names)
    }


def table_of(columns: dict[str, Any], shape: tuple[int, ...], index: Any) -> "pd.DataFrame":
    """A row for each step of a series, shape (T,), or of a batch, shape (B, T)."""
    import pandas as pd

    if index is None:
        index = pd.RangeIndex(shape[-1], name="step")
    if len(shape) == 2:
        index = pd.MultiIndex.from_product([range(shape[0]), index], names=["series", "step"])
    return pd.DataFrame(columns, index=index)
