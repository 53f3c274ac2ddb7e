import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

from bayestrack.occupancy import MassBalanceEstimator
from bayestrack.occupancy._mass_balance import Physics, _discretise
from bayestrack.occupancy._memory import Memory
from bayestrack.simulation import simulate_room
from tests.occupancy.rooms import rmse


@pytest.mark.kernel
def test_a_step_agrees_with_the_differential_equation():
    physics = Physics(g=0.7, a=0.01, b=0.08, sensor_lag=6.0, stay=1e9)

    def change(_, state):
        room, sensor = state
        return [0.7 * 20 - (0.01 + 0.08 * 0.5) * room, (room - sensor) / 6.0]

    exact = solve_ivp(change, (0, 2), [150.0, 100.0], rtol=1e-10).y[:, -1]
    transition, noise = _discretise(np.array(physics), *np.array([[2.0], [0.5], [100.0]]), 5.0)
    room, sensor = (transition[0] @ [150.0, 100.0, 20.0, 0.0])[:2]
    assert room == pytest.approx(exact[0])
    assert sensor == pytest.approx(exact[1], abs=0.05)
    assert np.linalg.eigvalsh(noise[0]).min() > -1e-12


@pytest.mark.kernel
def test_running_summaries_equal_their_definitions_in_any_pieces():
    minutes = np.array([0.0, 1, 3, 3, 10, 1450, 1451])
    x = np.array([np.nan, 5, 9, np.nan, 2, 500, 1])
    filled = pd.Series(x).ffill().to_numpy()
    memory, pieces = Memory(), []
    for rows in np.split(np.arange(7), [1, 4]):
        memory.advance(minutes[rows])
        held = memory.held(x[rows])
        summaries = [memory.mean(held, 4), memory.peak(held, 4), memory.trough(held, 0.1)]
        pieces.append([held, memory.age(x[rows]), *summaries, memory.floor(held, 5.0)])
    held, age, mean, peak, trough, floor = np.hstack(pieces)
    np.testing.assert_array_equal(held, filled)
    np.testing.assert_array_equal(age, [np.inf, 0, 0, 0, 0, 0, 0])
    for t in range(1, 7):
        ages, past = minutes[t] - minutes[1 : t + 1], filled[1 : t + 1]
        assert peak[t] == pytest.approx((past * np.exp(-ages / 4)).max())
        assert trough[t] == pytest.approx((past + 0.1 * ages).min())
        assert mean[t] == pytest.approx(np.diff(np.exp(-ages / 4), prepend=0) @ past)
    np.testing.assert_allclose(floor[4:], [2, 32, 1])


@pytest.mark.parametrize(
    ("volume", "airflow", "seats", "damper"),
    [(400, 2400, 40, True), (60, 40, 6, False), (3000, 9000, 250, False)],
)
def test_a_room_is_counted_from_its_volume_and_airflow(volume, airflow, seats, damper):
    log = simulate_room(5, volume=volume, airflow=airflow, seats=seats, damper=damper, rng=2)
    estimator = MassBalanceEstimator(volume, airflow, causal=False).fit(log)
    estimates = estimator.estimate(log)
    assert estimator.airflow_ == airflow
    assert rmse(estimates["count"], log["count"]) < 0.3 * rmse(0, log["count"])
    assert log["count"].between(estimates["low"], estimates["high"]).mean() > 0.85


def test_a_steady_state_gives_the_textbook_count():
    """20 people at 18 l/h in 900 m³/h add 400 ppm."""
    times = pd.date_range("2025-03-03", periods=96, freq="5min")
    log = pd.DataFrame({"co2": np.where(np.arange(96) < 60, 420.0, 820.0)}, times)
    live = MassBalanceEstimator(300, 900).fit(log).live()
    counts = [live.step(time, co2).count for time, co2 in log["co2"].items()]
    assert counts[59] == pytest.approx(0, abs=0.01)
    assert counts[-1] == pytest.approx(20, rel=0.05)


def test_the_dampers_unit_does_not_matter():
    log = simulate_room(2, rng=0).iloc[::5]
    expected = MassBalanceEstimator(400, 2400).fit(log).predict(log)
    for scale, options in [(0.01, {}), (2.55, {}), (0.2, {"damper_open": 20})]:
        other = log.assign(damper=log["damper"] * scale)
        estimator = MassBalanceEstimator(400, 2400, **options).fit(other)
        np.testing.assert_allclose(estimator.predict(other), expected, atol=1e-8)


def test_an_overrated_airflow_is_reduced_unless_it_is_trusted():
    log = simulate_room(10, airflow=1500, rng=0).iloc[::5]
    assert 1500 < MassBalanceEstimator(400, 4500).fit(log).airflow_ < 3000
    assert MassBalanceEstimator(400, 4500, check_airflow=False).fit(log).airflow_ == 4500


@pytest.mark.parametrize("volume", [0, -3, np.nan, "400", None])
def test_the_volume_must_be_a_positive_number(volume):
    with pytest.raises(ValueError, match="volume must be a positive"):
        MassBalanceEstimator(volume, 100).fit(simulate_room(1, rng=0))


def test_the_simulation_is_seeded_and_checks_its_arguments():
    assert simulate_room(2, rng=3).equals(simulate_room(2, rng=3))
    with pytest.raises(ValueError, match="days"):
        simulate_room(0)
