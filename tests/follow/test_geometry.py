import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bayestrack.follow import max_angular_velocity, max_relative_speed, pan_tilt_rates


def test_the_papers_bounds():
    assert 136 <= 3.6 * max_relative_speed(0.72, 0.1, 10) + 0.5 < 137  # km/h
    assert round(math.degrees(max_angular_velocity(0.72, 0.1))) == 206


@pytest.mark.parametrize("arguments", [(42, 0.1, 10), (0.7, 0, 10), (0.7, 0.1, -1)])
def test_bad_bounds(arguments):
    with pytest.raises(ValueError, match="must be"):
        max_relative_speed(*arguments)


def sight(pan, tilt):
    return Rotation.from_euler("ZY", [pan, tilt]).apply([1, 0, 0])


@given(
    st.tuples(*[st.floats(-3, 3)] * 3),
    st.floats(-7, 7),
    st.floats(-1.39, 1.39) | st.floats(-3, -1.75),
)
def test_the_rates_keep_the_line_of_sight_still(body, pan, tilt):
    dt = 1e-6
    pan_rate, tilt_rate = pan_tilt_rates(body, pan, tilt)
    turned = Rotation.from_rotvec(np.multiply(body, dt))
    after = turned.apply(sight(pan + pan_rate * dt, tilt + tilt_rate * dt))
    assert np.linalg.norm(after - sight(pan, tilt)) / dt < 1e-2


def test_the_rates_stay_bounded_straight_down():
    assert max(abs(pan_tilt_rates((1, 0, 0), 0, t)[0]) for t in np.linspace(-2, -1, 999)) < 6
