"""The default estimator, which learns a room from its head counts."""

from collections.abc import Sequence
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from bayestrack.occupancy._base import RoomEstimator
from bayestrack.occupancy._readings import Sensors, counts_of
from bayestrack.occupancy._room_model import RoomModel


class OccupancyEstimator(RoomEstimator):
    """Head counts from CO2: a Kalman filter on the mass balance, blended with extra trees.

    `X` is a DataFrame with a DatetimeIndex, a ``co2`` column in ppm and, if there is one,
    ``damper`` in any unit. Rows may come at any times and in any order, and NaN means missing.

    Parameters
    ----------
    causal : bool
        Use only the past of each row, as a live system must. False uses the whole log, and is
        more accurate.
    inputs : sequence of str
        Further columns to learn from, such as a temperature. All other columns are ignored.
    n_trees : int
        Fewer are quicker, and a little less accurate.
    random_state : int, RandomState or None

    Attributes
    ----------
    trust_ : float
        How far the sensors improved on the calendar on held-out days. At 0 they did not, and the
        estimates are little more than the room's usual day.
    """

    def __init__(
        self,
        causal: bool = True,
        *,
        inputs: Sequence[str] = (),
        n_trees: int = 200,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.causal = causal
        self.inputs = inputs
        self.n_trees = n_trees
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        """Learn the room from `y`, the head count at each row, or NaN where there is none."""
        check_scalar(self.n_trees, "n_trees", Integral, min_val=1)
        sensors = Sensors.of(X, self.inputs)
        readings, order = sensors.read(X)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        counts = counts_of(X, y)[order]
        model = RoomModel.of(readings, counts, self.n_trees, seed, causal=bool(self.causal))
        self._sensors, self._model, self.trust_ = sensors, model, model.blend.trust
        return self
