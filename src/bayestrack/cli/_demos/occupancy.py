"""Learn a simulated room from two weeks, and estimate the days after."""

from pathlib import Path
from typing import Any

import numpy as np

from bayestrack import occupancy, plot
from bayestrack.cli._common import save_plot
from bayestrack.simulation import simulate_room


def run(folder: Path, seed: int) -> None:
    volume, airflow = 400.0, 2400.0
    room = simulate_room(17, volume=volume, airflow=airflow, rng=seed)
    past, new = room.iloc[: 14 * 1440], room.iloc[14 * 1440 :]
    default = occupancy.OccupancyEstimator(random_state=seed)
    estimators: dict[str, Any] = {
        "default, from the past alone": default,
        "default, from the whole log": occupancy.OccupancyEstimator(False, random_state=seed),
        "no head counts, only volume and airflow": occupancy.MassBalanceEstimator(volume, airflow),
        "time of day": occupancy.TimeOfDay(),
        "always zero": occupancy.AlwaysZero(),
    }
    print("A simulated room: 14 days to learn from, then 3 to estimate. RMSE in people:")
    for name, estimator in estimators.items():
        errors = estimator.fit(past, past["count"]).predict(new) - new["count"]
        print(f"{np.sqrt(np.mean(errors**2)):6.2f}  {name}")
    estimates = default.estimate(new)
    room.to_csv(folder / "room.csv")
    estimates.round(2).to_csv(folder / "counts.csv")
    save_plot(plot.occupancy_log(new, estimates), folder / "occupancy.png")
