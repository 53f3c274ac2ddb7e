"""Observations, times and controls of a whole series, checked and in one form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_floats, in_seconds, index_of, is_pandas
from bayestrack._types import Floats
from bayestrack.kalman._matrices import as_shaped


@dataclass(frozen=True, eq=False)
class Inputs:
    y: Floats  # (B, T, m)
    is_batch: bool
    index: Any
    dt: Floats | None  # () or (T - 1,)
    controls: Floats | None  # (1 or B, T - 1, k)

    @property
    def n_steps(self) -> int:
        return int(self.y.shape[1])


def read_observations(y: ArrayLike, m: int) -> tuple[Floats, bool, Any]:
    """`y` as a batch, whether it came as one, and its pandas index."""
    index = index_of(y)
    values = as_floats(y, "y")
    if values.ndim == 1 and m == 1:
        values = values[:, None]
    if values.ndim not in (2, 3) or values.shape[-1] != m:
        single = "(T,) or (T, 1)" if m == 1 else f"(T, {m})"
        mend = ""
        if m == 1 and values.ndim == 2:
            mend = (
                "; if each row is a series, pass y[..., None], and if each column is an axis, "
                "give a ready model n_axes"
            )
        raise ValueError(
            f"y has shape {values.shape}; expected {single}, or (B, T, {m}) for a batch{mend}"
        )
    if not values.size:
        raise ValueError(f"y has shape {values.shape}; expected at least one step")
    return (values, True, index) if values.ndim == 3 else (values[None], False, index)


def read_steps(dt: Any, times: Any, n_steps: int, times_name: str = "times") -> Floats:
    """The time from each step to the next: one number if it never changes."""
    if dt is not None and times is not None:
        raise ValueError("both dt and times were given; expected one of them")
    if times is None:
        steps = as_shaped(in_seconds(dt), "dt", (), "T - 1")
        if steps.ndim and len(steps) != n_steps - 1:
            raise ValueError(f"dt has {len(steps)} entries; expected T - 1 = {n_steps - 1}")
    else:
        if np.shape(times) != (n_steps,):
            raise ValueError(f"{times_name} has shape {np.shape(times)}; expected ({n_steps},)")
        steps = as_shaped(in_seconds(_differences(times, times_name)), times_name, (), "T")
    if (steps < 0).any():
        if times is None:
            raise ValueError(f"dt holds {steps.min()}; expected zero or more")
        raise ValueError(
            f"{times_name} runs backward at entry {np.argmax(steps < 0) + 1}; "
            "expected times in order"
        )
    return np.array(steps.flat[0]) if steps.size and steps.min() == steps.max() else steps


def _differences(times: Any, name: str) -> Any:
    # Taken before any conversion to floats, which would round nanoseconds since 1970.
    if is_pandas(times, "PeriodIndex"):
        times = times.to_timestamp()
    if is_pandas(times, "Series", "Index") and times.dtype.kind == "M":
        return np.asarray(times.array[1:] - times.array[:-1])
    values = np.asarray(times)
    try:
        return np.diff(values.astype(np.int64) if values.dtype.kind == "u" else values)
    except TypeError:
        raise TypeError(
            f"{name} holds {values[:1].tolist()[0]!r}; expected numbers or timestamps "
            "(pandas.to_datetime reads text)"
        ) from None


def read_controls(controls: ArrayLike, n_series: int, n_steps: int, k: int | None) -> Floats:
    """`k` is the length of one control, if the model fixes it."""
    values = as_floats(controls, "controls")
    given = values.shape
    if values.ndim == 1:
        values = values[:, None]
    row = (n_steps - 1, k or (values.shape[-1] if values.ndim else 1))
    if values.shape not in (row, (n_series, *row)):
        raise ValueError(
            f"controls has shape {given}; expected (T - 1, k) = {row}, where row t acts between "
            "steps t and t + 1, or one such array for each series of a batch"
        )
    values = as_shaped(values, "controls", row, "B")
    return values if values.ndim == 3 else values[None]
