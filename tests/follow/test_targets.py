"""One seed of each target, with the real tracker. benchmarks/ has twenty."""

from tests.follow import scenarios
from tests.follow.scenarios import fly


def test_the_target_stays_in_view_at_twice_the_papers_bound():
    assert fly(scenarios.yawing(412), 4).in_view.all()


def test_the_gyro_cuts_the_error_five_times():
    with_gyro, without = (fly(scenarios.yawing(100), 4, gyro=gyro).rms for gyro in (True, False))
    assert 5 * with_gyro < min(without, 11.2)  # 11.2 degrees is the yaw's own RMS


def test_a_passing_target_stays_in_the_middle_third():
    assert scenarios.in_middle_third(fly(scenarios.passing(), 4))


def test_a_hidden_target_is_found_again_each_time():
    rig, spans = scenarios.cruising(duration=60)
    times = scenarios.recovery_times(fly(rig, 60), spans)
    assert len(times) >= 3
    assert max(times) < 2


def test_memory_is_flat():
    used, log = scenarios.memory_in_use(scenarios.yawing(100, gyro_rate=50), (150, 450))
    assert used[1] - used[0] < 20_000
    assert log["frame"].tolist() == list(range(451))
