from ._base import LiveOccupancy, Occupancy
from ._baselines import AlwaysZero, TimeOfDay
from ._elm import ELMClassifier, ELMRegressor
from ._estimator import OccupancyEstimator
from ._evaluation import Evaluation, Score, evaluate, held_out_days
from ._paper import CO2KalmanFilter, CO2Smoother, paper_forest
from ._unlabelled import MassBalanceEstimator

__all__ = [
    "AlwaysZero",
    "CO2KalmanFilter",
    "CO2Smoother",
    "ELMClassifier",
    "ELMRegressor",
    "Evaluation",
    "LiveOccupancy",
    "MassBalanceEstimator",
    "Occupancy",
    "OccupancyEstimator",
    "Score",
    "TimeOfDay",
    "evaluate",
    "held_out_days",
    "paper_forest",
]
