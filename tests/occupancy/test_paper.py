import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from bayestrack.occupancy import CO2KalmanFilter, CO2Smoother, paper_forest
from tests.occupancy.rooms import room

CO2 = np.random.default_rng(0).normal(600, 50, 60)


def test_the_smoother_solves_equation_1_for_the_co2_column_alone():
    X = pd.DataFrame({"damper": np.arange(60.0), "CO2": CO2})
    D = np.diff(np.eye(60), axis=0)
    result = CO2Smoother().set_output(transform="pandas").fit_transform(X)
    np.testing.assert_allclose(result["CO2"], np.linalg.solve(np.eye(60) + 0.5 * D.T @ D, CO2))
    assert result["damper"].equals(X["damper"])
    assert (X["CO2"] == CO2).all()


def test_the_kalman_filter_settles_at_the_right_gain():
    step = np.append(np.full(200, 400.0), 1400.0)[:, None]
    assert round(CO2KalmanFilter().fit_transform(step)[-1, 0] - 400) == 132


def test_the_papers_pipeline_learns_a_room_with_gaps():
    past, new = (part.iloc[::5] for part in room())
    X = past[["co2", "damper"]].copy()
    X.iloc[[0, 50], 0] = np.nan
    pipeline = make_pipeline(CO2Smoother(), paper_forest()).fit(X, past["count"])
    assert pipeline.score(new[["co2", "damper"]], new["count"]) > 0.6
