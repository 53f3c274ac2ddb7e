r"""Kalman filters and smoothers.

A hidden state :math:`x_t` moves by a known rule with Gaussian noise, and each observation
:math:`y_t` is a noisy view of it. What is known of the state is then Gaussian too. Each step
*predicts* it, which widens it, and *updates* it, which weighs the prediction against the
observation by their precisions. A smoother also brings in the observations that came later.

A model is kept apart from the algorithms, and each algorithm takes every model: `LinearGaussian`,
the ready ones such as `constant_velocity`, and `Extended` and `Unscented` for your own functions.
"""

from bayestrack.kalman._co2 import penalized_smooth, scalar_filter
from bayestrack.kalman._em import em
from bayestrack.kalman._fitting import Fit, fit, fit_parameters
from bayestrack.kalman._kinematic import (
    Kinematic,
    constant_acceleration,
    constant_velocity,
    random_walk,
)
from bayestrack.kalman._linear import LinearGaussian
from bayestrack.kalman._model import Model
from bayestrack.kalman._nonlinear import Extended, Unscented
from bayestrack.kalman._results import Estimates, Forecast, Simulation, Step
from bayestrack.kalman._stepwise import KalmanFilter
from bayestrack.kalman._update import Update, square_root_update, update
from bayestrack.kalman._whole_series import filter, forecast, log_likelihood, simulate, smooth

__all__ = [
    "Estimates",
    "Extended",
    "Fit",
    "Forecast",
    "KalmanFilter",
    "Kinematic",
    "LinearGaussian",
    "Model",
    "Simulation",
    "Step",
    "Unscented",
    "Update",
    "constant_acceleration",
    "constant_velocity",
    "em",
    "filter",
    "fit",
    "fit_parameters",
    "forecast",
    "log_likelihood",
    "penalized_smooth",
    "random_walk",
    "scalar_filter",
    "simulate",
    "smooth",
    "square_root_update",
    "update",
]
