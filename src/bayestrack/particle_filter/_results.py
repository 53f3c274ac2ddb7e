"""What the particle filters return."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import gaussian_interval, mean_and_std, numbered, table_of, tail_probability
from bayestrack._types import Bools, Floats, Ints
from bayestrack.particle_filter._model import States
from bayestrack.particle_filter._quantiles import quantiles_of, read_levels

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Step:
    """The belief after one observation.

    Attributes
    ----------
    mean : ndarray
    std : ndarray
        Each in the shape of one state.
    ess : float
    log_likelihood : float
        The estimate of log p(this observation | earlier ones).
    resampled : bool
        Whether the step began by resampling.
    particles : ndarray
    weights : ndarray
        Both are read-only, since the filter goes on from them.
    """

    mean: Floats
    std: Floats
    ess: float
    log_likelihood: float
    resampled: bool
    particles: States = field(repr=False)
    weights: Floats = field(repr=False)

    def quantile(self, q: ArrayLike) -> Floats:
        """Weighted quantiles of each component."""
        return quantiles_of(self.particles, self.weights, read_levels(q, "q"))


@dataclass(frozen=True, eq=False)
class History:
    """Every particle at every step.

    Attributes
    ----------
    particles : ndarray, shape (T, N, ...)
    weights : ndarray, shape (T, N)
    ancestors : ndarray, shape (T, N)
        The index, at the step before, of each particle's parent.
    """

    particles: States
    weights: Floats
    ancestors: Ints


@dataclass(frozen=True, eq=False)
class _Summary:
    mean: Floats
    std: Floats
    log_likelihood: float
    index: Any = field(repr=False)
    state_names: tuple[str, ...]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step, under the index of a pandas input."""
        return table_of(self._columns(), self.mean.shape[:1], self.index)

    def _columns(self) -> dict[str, Any]:
        rows = len(self.mean), -1
        return mean_and_std(self.state_names, self.mean.reshape(rows), self.std.reshape(rows))


@dataclass(frozen=True, eq=False)
class Estimates(_Summary):
    """The filtered state at each step.

    Attributes
    ----------
    mean : ndarray, shape (T, ...)
    std : ndarray, shape (T, ...)
        Both weighted, for each component of the state.
    log_likelihood : float
        Its exponential is an unbiased estimate of p(y).
    log_likelihoods : ndarray, shape (T,)
        Its terms.
    ess : ndarray, shape (T,)
        The effective sample size after each observation.
    resampled : ndarray of bool, shape (T,)
    quantiles : dict
        For each level that was asked for, an array in the shape of `mean`.
    particles : ndarray
    weights : ndarray
        Both at the last step.
    history : History or None
    index : pandas.Index or None
    state_names : tuple of str
        The model's attribute of that name, if it has one.
    """

    log_likelihoods: Floats = field(repr=False)
    ess: Floats
    resampled: Bools = field(repr=False)
    quantiles: dict[float, Floats] = field(repr=False)
    particles: States = field(repr=False)
    weights: Floats = field(repr=False)
    history: History | None = field(repr=False)

    def quantile(self, q: float) -> Floats:
        """A weighted quantile at each step. It needs the history, or to have been asked for."""
        found = self._find_quantile(float(q))
        if found is None:
            raise ValueError(
                f"the {q} quantile was not kept; filter with quantiles=[{q}] or keep_history=True"
            )
        return found

    def interval(self, coverage: float = 0.95) -> tuple[Floats, Floats]:
        """The ends of each component's central interval.

        They are weighted quantiles if those or the history were kept, and otherwise those of a
        Gaussian with the same mean and deviation.
        """
        tail = tail_probability(coverage)
        low, high = self._find_quantile(tail), self._find_quantile(1 - tail)
        if low is not None and high is not None:
            return low, high
        return gaussian_interval(self.mean, self.std, coverage)

    def _find_quantile(self, q: float) -> Floats | None:
        level = read_levels(q, "q")
        for kept, values in self.quantiles.items():
            if math.isclose(kept, q):
                return values
        if self.history is None:
            return None
        steps = zip(self.history.particles, self.history.weights, strict=True)
        return np.array([quantiles_of(particles, weights, level) for particles, weights in steps])

    def _columns(self) -> dict[str, Any]:
        quantiles = {
            f"{name}_q{level:g}": values.reshape(len(values), -1)[:, i]
            for level, values in self.quantiles.items()
            for i, name in enumerate(self.state_names)
        }
        return super()._columns() | quantiles | {"ess": self.ess}


@dataclass(frozen=True, eq=False)
class Smoothed(_Summary):
    """Whole paths of the state, drawn given every observation.

    Attributes
    ----------
    paths : ndarray, shape (n_paths, T, ...)
        Equally weighted.
    mean : ndarray, shape (T, ...)
    std : ndarray, shape (T, ...)
    log_likelihood : float
    index : pandas.Index or None
    state_names : tuple of str
    """

    paths: States = field(repr=False)

    def quantile(self, q: float) -> Floats:
        """A quantile of the paths at each step."""
        paths = np.asarray(self.paths, np.float64)
        return np.asarray(np.quantile(paths, read_levels(q, "q"), axis=0, method="inverted_cdf"))

    def interval(self, coverage: float = 0.95) -> tuple[Floats, Floats]:
        """The ends of each component's central interval."""
        tail = tail_probability(coverage)
        return self.quantile(tail), self.quantile(1 - tail)


def names_of(model: object, size: int) -> tuple[str, ...]:
    names = tuple(getattr(model, "state_names", numbered("x", size)))
    if len(names) != size:
        raise ValueError(f"the model's state_names has {len(names)} names; expected {size}")
    return names
