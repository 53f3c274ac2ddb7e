"""A filter's or smoother's estimate over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_floats, is_pandas
from bayestrack._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayestrack import kalman, particle_filter

    Result = (
        kalman.Estimates | kalman.Forecast | particle_filter.Estimates | particle_filter.Smoothed
    )

__all__ = ["estimate"]


def estimate(
    result: "Result",
    component: int | str = 0,
    *,
    observations: ArrayLike | None = None,
    truth: ArrayLike | None = None,
    times: ArrayLike | None = None,
    coverage: float = 0.95,
    series: int | None = None,
    label: str = "Estimate",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw one component of the state with its uncertainty band.

    Parameters
    ----------
    result
        From `filter` or `smooth` of either package, or from `kalman.forecast`.
    component : int or str
        Its position in the state, or its name.
    observations, truth : array_like, shape (T,), optional
        Drawn as dots, and as a dashed line.
    times : array_like, shape (T,), optional
        By default the result's index, or the numbers of the steps.
    coverage : float
        The probability within the band. There is no band where a diffuse state is still unknown.
    series : int, optional
        Which one to draw, of a batch.
    label : str
    ax : matplotlib.axes.Axes, optional
        Pass the same one again to compare results.
    """
    import matplotlib.pyplot as plt
    from matplotlib.dates import ConciseDateFormatter

    if not hasattr(result, "interval"):
        raise TypeError(f"result is a {type(result).__name__}; expected that of a whole series")
    column = _find(component, result.state_names)
    curves = np.array([result.mean, *result.interval(coverage)])
    if hasattr(result, "cov") and result.mean.ndim == 3:
        if series not in range(len(result.mean)):
            raise ValueError(f"series is {series}; expected one of the batch's {len(result.mean)}")
        curves = curves[:, series]
    elif series is not None:
        raise ValueError("series was given, but the result is not of a batch")
    mean, low, high = curves.reshape(3, curves.shape[1], -1)[..., column]
    x: Any = result.index if times is None else times
    x = np.arange(len(mean)) if x is None else x
    x = x.to_timestamp() if is_pandas(x, "PeriodIndex") else x
    if np.shape(x) != mean.shape:
        raise ValueError(f"times has shape {np.shape(x)}; expected {mean.shape}")
    x_label = getattr(x, "name", None) or ("Step" if times is result.index is None else "Time")
    if is_pandas(x, "TimedeltaIndex"):
        x, x_label = x.total_seconds(), "Time (s)"
    dots, dashes = _curve(observations, "observations", mean), _curve(truth, "truth", mean)

    if ax is None:
        ax = plt.subplots(figsize=(8, 3.5), layout="constrained")[1]
    if dots is not None:
        ax.plot(x, dots, ".", color="0.45", markersize=4, label="Observations")
    if dashes is not None:
        ax.plot(x, dashes, "--", color="black", linewidth=1, label="Truth")
    known = np.isfinite(high)
    mean, low, high = np.where(known, [mean, low, high], np.nan)
    (line,) = ax.plot(x, mean, label=f"{label}, {100 * coverage:g}% band")
    ax.fill_between(x, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
    if is_pandas(x, "DatetimeIndex") or np.asarray(x).dtype.kind == "M":
        zone = getattr(x, "tz", None)
        dates = ConciseDateFormatter(ax.xaxis.get_major_locator(), zone)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(dates)
    ax.set(xlabel=x_label, ylabel=result.state_names[column])
    ax.legend()
    return ax


def _find(component: int | str, names: Sequence[str]) -> int:
    if isinstance(component, str) and component in names:
        return names.index(component)
    if not isinstance(component, str) and component in range(-len(names), len(names)):
        return component
    raise ValueError(f"component is {component!r}; expected one of {names}, or its position")


def _curve(values: ArrayLike | None, name: str, mean: Floats) -> Floats | None:
    if values is None:
        return None
    curve = as_floats(values, name)
    if curve.shape not in (mean.shape, (len(mean), 1)):
        raise ValueError(f"{name} has shape {curve.shape}; expected {mean.shape}")
    return curve.ravel()
