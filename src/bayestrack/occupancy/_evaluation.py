"""Scores on days that the estimators have not seen."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.model_selection import train_test_split

from bayestrack._types import Bools, Floats
from bayestrack.occupancy._base import RoomEstimator
from bayestrack.occupancy._baselines import AlwaysZero, TimeOfDay
from bayestrack.occupancy._estimator import OccupancyEstimator
from bayestrack.occupancy._intervals import BUSY, check_coverage
from bayestrack.occupancy._readings import counts_of, times_of

_SHORTEST_DAY = pd.Timedelta(hours=6)


@dataclass(frozen=True)
class Score:
    """How one estimator did on the held-out rows. What does not apply is NaN."""

    rmse: float
    mae: float
    accuracy: float  #: The share of rows where the rounded count is exactly right.
    coverage: float  #: The share of rows whose interval holds the count.
    busy_coverage: float  #: The same, among rows with five people or more.
    width: float  #: The intervals' mean width.
    fit_seconds: float  #: The mean time of one fit.


@dataclass(frozen=True)
class Evaluation:
    """The scores and the held-out estimates, by the estimator's name."""

    scores: dict[str, Score]
    estimates: dict[str, pd.DataFrame]  #: With the columns count, low and high.
    counts: pd.Series  #: The truth at the same rows.

    def to_frame(self) -> pd.DataFrame:
        """The scores, a row for each estimator."""
        rows = {name: asdict(score) for name, score in self.scores.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("estimator")


def evaluate(
    X: pd.DataFrame,
    y: ArrayLike,
    estimators: Mapping[str, Any] | None = None,
    *,
    split: Literal["days", "random"] = "days",
    n_blocks: int = 5,
    coverage: float = 0.9,
    random_state: int | None = 0,
) -> Evaluation:
    """Score estimators on held-out days, beside "always zero" and "time of day".

    Parameters
    ----------
    X : DataFrame
        One room's log, with a DatetimeIndex. A column that holds `y` is left out.
    y : array_like
        The head counts. Rows with NaN are not scored.
    estimators : mapping of name to scikit-learn estimator
        By default, a causal `OccupancyEstimator`. They are cloned, not changed.
    split : {"days", "random"}
        "days" holds out each of `n_blocks` runs of whole days in turn. "random" holds out a fifth
        of the rows, as Chitu et al. do. It flatters, since neighbouring minutes are nearly equal.
    n_blocks : int
        A log with fewer days has one block a day.
    coverage : float
        That of the intervals.
    random_state : int or None
        For the random split and the default estimator.
    """
    check_coverage(coverage)
    order = np.argsort(times_of(X), kind="stable")
    counts = counts_of(X, y)[order]
    X = X.iloc[order].drop(columns=["count", getattr(y, "name", None)], errors="ignore")
    if split == "days":
        blocks = held_out_days(X, counts, n_blocks)
    elif split == "random":
        rows = np.arange(len(X))
        blocks = [
            np.isin(rows, train_test_split(rows, test_size=0.2, random_state=random_state)[1])
        ]
    else:
        raise ValueError(f'split must be "days" or "random", not {split!r}')
    if estimators is None:
        estimators = {"default": OccupancyEstimator(random_state=random_state)}
    if not isinstance(estimators, Mapping):
        raise TypeError('estimators must be a mapping, such as {"mine": estimator}')
    scored = np.any(blocks, axis=0) & np.isfinite(counts)
    scores, estimates = {}, {}
    for name, estimator in {
        **estimators,
        "always zero": AlwaysZero(),
        "time of day": TimeOfDay(),
    }.items():
        table, seconds = np.full((len(X), 3), np.nan), []
        for block in blocks:
            start = time.perf_counter()
            fitted = _fit(clone(estimator), X[~block], counts[~block])
            seconds.append(time.perf_counter() - start)
            table[block] = _estimate(fitted, X[block], coverage)
        scores[name] = _score(table[scored], counts[scored], float(np.mean(seconds)))
        estimates[name] = pd.DataFrame(table[scored], X.index[scored], ["count", "low", "high"])
    return Evaluation(scores, estimates, pd.Series(counts[scored], X.index[scored], name="count"))


def held_out_days(X: pd.DataFrame, y: ArrayLike, n_blocks: int = 5) -> list[Bools]:
    """Masks of the rows of `X`, one for each run of whole days. Each row is in one.

    Only days with six hours of head counts are counted. The others join a neighbour.
    """
    if n_blocks < 2:
        raise ValueError(f"there must be at least 2 blocks, not {n_blocks}")
    clock = times_of(X).tz_localize(None)
    labelled = clock[np.isfinite(counts_of(X, y))]
    by_day = labelled.to_series().groupby(labelled.normalize())
    spans = by_day.max() - by_day.min()
    days = spans.index[spans >= _SHORTEST_DAY]
    if len(days) < 2:
        raise ValueError(
            f"too few days to hold any out: {len(days)} with six hours of head counts. "
            "Give at least 2, and if you can, two weeks"
        )
    starts = [run[0] for run in np.array_split(days.to_numpy(), min(n_blocks, len(days)))]
    block = np.searchsorted(starts[1:], clock.to_numpy(), side="right")
    return [block == number for number in range(len(starts))]


def _fit(estimator: Any, X: pd.DataFrame, counts: Floats) -> Any:
    if isinstance(estimator, RoomEstimator):  # rows with no count still tell it the history
        return estimator.fit(X, counts)
    known = np.isfinite(counts)
    labels = counts[known].round().astype(int) if is_classifier(estimator) else counts[known]
    return estimator.fit(X[known], labels)


def _estimate(estimator: Any, X: pd.DataFrame, coverage: float) -> Floats:
    if isinstance(estimator, RoomEstimator):
        return estimator.estimate(X, coverage).to_numpy()
    has_intervals = hasattr(estimator, "predict_interval")
    ends = (
        estimator.predict_interval(X, coverage) if has_intervals else np.full((2, len(X)), np.nan)
    )
    return np.column_stack([estimator.predict(X), *ends])


def _score(table: Floats, counts: Floats, seconds: float) -> Score:
    count, low, high = table.T
    covered = np.where(np.isnan(low), np.nan, (low <= counts) & (counts <= high))
    busy = covered[counts >= BUSY]
    return Score(
        rmse=float(np.sqrt(np.mean((count - counts) ** 2))),
        mae=float(np.mean(np.abs(count - counts))),
        accuracy=float(np.mean(count.round() == counts.round())),
        coverage=float(covered.mean()),
        busy_coverage=float(busy.mean()) if busy.size else np.nan,
        width=float(np.mean(high - low)),
        fit_seconds=seconds,
    )
