"""The CO2 filters and the forest of Chitu et al., as scikit-learn parts."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from bayestrack import kalman
from bayestrack._types import Floats


class _Filter(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Filters the column called co2, or else the first, down the rows. The rest pass through."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Note the columns; there is nothing to learn."""
        validate_data(self, X, ensure_all_finite="allow-nan")
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """`X` with its CO2 filtered. The rows must be in time order, at even intervals."""
        check_is_fitted(self)
        table: Floats = validate_data(
            self, X, dtype=np.float64, ensure_all_finite="allow-nan", copy=True, reset=False
        )
        names = [name.lower() for name in getattr(self, "feature_names_in_", [])]
        co2 = names.index("co2") if "co2" in names else 0
        table[:, co2] = self._filter(table[:, co2])
        return table

    def _filter(self, co2: Floats) -> Floats:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class CO2Smoother(_Filter):
    r"""The paper's "smooth" filter: :math:`(I + \lambda D^T D)^{-1} c`, for the first difference D.

    It filters the column called ``co2``, or else the first, and uses later rows too.

    Parameters
    ----------
    penalty : float
        λ, at least 0.

    Examples
    --------
    >>> CO2Smoother(penalty=0.5).fit_transform([[400.0, 20.0], [800.0, 30.0]]).round()
    array([[500.,  20.],
           [700.,  30.]])
    """

    def __init__(self, penalty: float = 0.5) -> None:
        self.penalty = penalty

    def _filter(self, co2: Floats) -> Floats:
        return kalman.penalized_smooth(co2, self.penalty)


class CO2KalmanFilter(_Filter):
    """The paper's "kalman" filter: a random walk that starts at the first reading.

    It filters the column called ``co2``, or else the first, and uses only earlier rows.

    Parameters
    ----------
    q, r, p0 : float
        The variances of a step, of a reading, and of the start.
    """

    def __init__(self, q: float = 1.0, r: float = 50.0, p0: float = 0.1) -> None:
        self.q = q
        self.r = r
        self.p0 = p0

    def _filter(self, co2: Floats) -> Floats:
        return kalman.scalar_filter(co2, q=self.q, r=self.r, p0=self.p0)


def paper_forest(random_state: int | None = 42) -> RandomForestClassifier:
    """The paper's forest: 100 trees, split by Gini impurity, with each head count a class."""
    return RandomForestClassifier(100, criterion="gini", random_state=random_state)
