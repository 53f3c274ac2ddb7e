"""The statistical members of the default estimator: a rectified regression and extra trees."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.ensemble import ExtraTreesRegressor

from bayestrack._types import Floats, Floats32, Ints
from bayestrack.occupancy._calendar import Profile
from bayestrack.occupancy._features import calendar_features
from bayestrack.occupancy._readings import MINUTES_A_DAY

_RIDGE = 0.2
_ROWS_A_TREE = 8000
_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class Rows:
    """What the learners know of each row."""

    features: Floats32
    clock: Floats
    baseline: Floats
    has_inputs: bool

    def __getitem__(self, rows: slice | Ints) -> "Rows":
        return Rows(self.features[rows], self.clock[rows], self.baseline[rows], self.has_inputs)


@dataclass(frozen=True)
class Regression:
    """Ridge regression through a softplus: like the mass balance, it is linear and extrapolates."""

    scale: Floats
    spread: float
    mean: Floats
    weights: Floats
    intercept: float

    @classmethod
    def of(cls, rows: Rows, usual: Floats, counts: Floats, spread: float) -> Self:
        scale = _deviation(rows.features.astype(np.float64))
        terms = cls._terms(rows, usual, scale, spread)
        mean, deviation = terms.mean(axis=0), _deviation(terms)
        design = np.column_stack([(terms - mean) / deviation, np.ones(len(terms))])
        penalty = np.diag(np.append(np.full(len(mean), _RIDGE), 1e-6)) * len(counts)
        weights = np.zeros(len(penalty))
        for _ in range(6):  # Gauss-Newton
            linear = design @ weights
            jacobian = design * expit(3 * linear)[:, None]
            gradient = jacobian.T @ (counts / spread - _softplus(linear)) - penalty @ weights
            weights += np.linalg.solve(jacobian.T @ jacobian + penalty, gradient)
        return cls(scale, spread, mean, weights[:-1] / deviation, weights[-1])

    def predict(self, rows: Rows, usual: Floats) -> Floats:
        terms = self._terms(rows, usual, self.scale, self.spread)
        return self.spread * _softplus((terms - self.mean) @ self.weights + self.intercept)

    @staticmethod
    def _terms(rows: Rows, usual: Floats, scale: Floats, spread: float) -> Floats:
        angles = rows.clock[:, None] * (2 * np.pi / MINUTES_A_DAY) * np.array([1, 2, 3, 24, 48])
        signals = np.arcsinh(rows.features / (2 * scale))  # so that a spike cannot dominate
        return np.column_stack(
            [
                signals,
                usual,
                np.sqrt(usual),
                np.log(usual + 0.05 * spread),
                np.sin(angles),
                np.cos(angles),
            ]
        )


@dataclass(frozen=True)
class Learners:
    """The members that learn from rows alone, whatever their order."""

    profile: Profile
    regression: Regression
    loose: ExtraTreesRegressor
    greedy: ExtraTreesRegressor

    @classmethod
    def of(
        cls, rows: Rows, counts: Floats, spread: float, n_trees: int, seed: int, *, causal: bool
    ) -> Self:
        profile = Profile.of(rows.clock, counts)
        usual = profile.mean(rows.clock)
        # Neighbouring minutes say the same, so each learner sees one row in about four minutes.
        n_distinct = len(np.unique(rows.clock // 4))
        thinned = slice(None, None, max(1, len(counts) // min(n_distinct, 2 * _ROWS_A_TREE)))
        regression = Regression.of(rows[thinned], usual[thinned], counts[thinned], spread)
        table = _tree_table(rows, usual)

        def forest(n: int, features: float, leaf: int) -> ExtraTreesRegressor:
            return ExtraTreesRegressor(
                n,
                max_features=features,
                min_samples_leaf=leaf,
                bootstrap=True,
                max_samples=min(n_distinct, _ROWS_A_TREE),
                random_state=seed,
            ).fit(table, counts)

        # A few weeks hold few busy days, and nearly random splits overfit them least. The greedy
        # trees are for rooms where one input, such as the light, says almost everything.
        loose = forest(n_trees, 2, 1 if causal else 4)
        few = 1 + n_trees // 16
        greedy = forest(few + 6, 1.0, 2) if rows.has_inputs else forest(few, 0.3, 4)
        return cls(profile, regression, loose, greedy)

    def predict(self, rows: Rows) -> Floats:
        """(4, rows): by the calendar, the regression, the loose trees and the greedy trees."""
        starts = range(0, len(rows.clock), _BLOCK_ROWS)
        return np.hstack([self._predict(rows[start : start + _BLOCK_ROWS]) for start in starts])

    def _predict(self, rows: Rows) -> Floats:
        usual = self.profile.mean(rows.clock)
        table = _tree_table(rows, usual)
        forests = [_mean_vote(forest, table) for forest in (self.loose, self.greedy)]
        return np.array([usual, self.regression.predict(rows, usual), *forests])


def _tree_table(rows: Rows, usual: Floats) -> Floats32:
    # The date and the baseline let trees tell a season, or a counter's bad day, from the rest.
    period = [rows.clock / MINUTES_A_DAY - 19_000, np.nan_to_num(rows.baseline)]
    table = np.column_stack((rows.features, calendar_features(rows.clock), usual, *period, *period))
    return np.ascontiguousarray(table, dtype=np.float32)


def _mean_vote(forest: ExtraTreesRegressor, table: Floats32) -> Floats:
    # Straight to the trees: the forest's own `predict` spends milliseconds on checks.
    votes = np.array([tree.tree_.predict(table) for tree in forest.estimators_])
    return np.asarray(votes.mean(axis=0)[:, 0])


def _softplus(x: Floats) -> Floats:
    return np.logaddexp(0.0, 3 * x) / 3


def _deviation(columns: Floats) -> Floats:
    """Infinite for a constant column, which then has no effect."""
    deviation = columns.std(axis=0)
    return np.where(deviation > 1e-6, deviation, np.inf)
