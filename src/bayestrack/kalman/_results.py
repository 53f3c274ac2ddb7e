"""What the Kalman algorithms return."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bayestrack._series import gaussian_interval, mean_and_std, numbered, table_of
from bayestrack._types import Floats
from bayestrack.kalman._engine import NO_COVS, Output, covariance, split

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class _Gaussians:
    mean: Floats
    cov: Floats
    index: Any = field(repr=False)
    state_names: tuple[str, ...]

    @property
    def std(self) -> Floats:
        """The standard deviation of each component, in the shape of `mean`."""
        return _deviations(self.cov)

    def interval(self, coverage: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper ends of each component's central interval."""
        return gaussian_interval(self.mean, self.std, coverage)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step, under the index of a pandas input."""
        return table_of(self._columns(), self.mean.shape[:-1], self.index)

    def _columns(self) -> dict[str, Floats]:
        return mean_and_std(self.state_names, self.mean, self.std)


@dataclass(frozen=True, eq=False)
class Estimates(_Gaussians):
    """The state at each step. A batch puts one more axis before each array.

    Attributes
    ----------
    mean : ndarray, shape (T, n)
    cov : ndarray, shape (T, n, n)
        A component that a diffuse start still leaves unknown has infinite variance.
    log_likelihood : float, or ndarray of shape (B,)
        log p(y), with every term and every 2π.
    log_likelihoods : ndarray, shape (T,)
        Its terms, log p(y[t] | y[:t]).
    innovation : ndarray, shape (T, m)
        Each observation minus its prediction from earlier ones.
    standardized_innovation : ndarray, shape (T, m)
        Independent N(0, 1) values if the model is right. NaN where the observation is missing,
        known in advance, or spent on a diffuse start.
    nis : ndarray, shape (T,)
        The normalised innovation squared: the sum of their squares, which is chi-squared.
    index : pandas.Index or None
    state_names : tuple of str
    """

    log_likelihood: float | Floats
    log_likelihoods: Floats = field(repr=False)
    innovation: Floats = field(repr=False)
    standardized_innovation: Floats = field(repr=False)
    nis: Floats = field(repr=False)

    def _columns(self) -> dict[str, Floats]:
        return super()._columns() | {"nis": self.nis.ravel()}


@dataclass(frozen=True, eq=False)
class Forecast(_Gaussians):
    """The state and the observation at each future step.

    Attributes
    ----------
    mean : ndarray, shape (steps, n)
    cov : ndarray, shape (steps, n, n)
    observation_mean : ndarray, shape (steps, m)
    observation_cov : ndarray, shape (steps, m, m)
        It includes the sensor's noise.
    index : pandas.Index, ndarray or None
        The future times if they are known, or else the numbers of the steps.
    state_names : tuple of str
    """

    observation_mean: Floats
    observation_cov: Floats

    def _columns(self) -> dict[str, Floats]:
        names = numbered("y", self.observation_mean.shape[-1])
        std = _deviations(self.observation_cov)
        return super()._columns() | mean_and_std(names, self.observation_mean, std)


@dataclass(frozen=True, eq=False)
class Simulation:
    """One draw from a model.

    Attributes
    ----------
    states : ndarray, shape (T, n)
    observations : ndarray, shape (T, m)
    state_names : tuple of str
    """

    states: Floats
    observations: Floats
    state_names: tuple[str, ...]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step."""
        names = self.state_names + numbered("y", self.observations.shape[1])
        columns = dict(zip(names, [*self.states.T, *self.observations.T], strict=True))
        return table_of(columns, self.states.shape[:1], None)


class Step:
    """The state after one observation, and how that fitted. It never changes.

    Its attributes are those of one row of `Estimates`. Each is made when it is read.
    """

    __slots__ = ("_m", "_n", "_out")

    def __init__(self, out: Floats, n: int, m: int) -> None:
        self._out, self._n, self._m = out, n, m

    @property
    def mean(self) -> Floats:
        """Shape (n,)."""
        return self._out[: self._n].copy()

    @property
    def cov(self) -> Floats:
        """Shape (n, n)."""
        return covariance(self._out, self._n)

    @property
    def innovation(self) -> Floats:
        """The observation minus its prediction, shape (m,)."""
        return self._parts().innovation.copy()

    @property
    def standardized_innovation(self) -> Floats:
        """Shape (m,)."""
        return self._parts().standardized_innovation.copy()

    @property
    def nis(self) -> float:
        """The normalised innovation squared."""
        return self._out.item(-2)

    @property
    def log_likelihood(self) -> float:
        """log p(this observation | earlier ones)."""
        return self._out.item(-1)

    def _parts(self) -> Output:
        return split(self._out, NO_COVS, self._n, self._m, ())

    def __repr__(self) -> str:
        return f"Step(mean={self.mean!r}, cov={self.cov!r}, nis={self.nis!r})"


def _deviations(cov: Floats) -> Floats:
    return np.sqrt(np.diagonal(cov, axis1=-2, axis2=-1))
