import math
from math import radians

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bayestrack import devices
from bayestrack.simulation import PanTiltRig


def test_the_devices_follow_the_protocols():
    rig = PanTiltRig(rng=0)
    assert isinstance(rig.camera, devices.Camera)
    assert isinstance(rig.ptu, devices.PanTiltUnit)
    assert isinstance(rig.gyro, devices.Gyro)


def test_frames_come_at_15_hz_one_frame_late_and_never_queue():
    rig = PanTiltRig(rng=0)
    for index in range(3):
        assert rig.camera.read().time == pytest.approx((index - 1) / 15)
        assert rig.clock.now() == pytest.approx(index / 15)
    rig.clock.sleep(1.01)
    assert rig.camera.read().time == pytest.approx(16 / 15)


@pytest.mark.kernel
def test_the_target_is_drawn_where_a_pinhole_puts_it():
    shown, bare = (
        PanTiltRig((10, 1, -0.5), hidden=hidden, size=(80, 60), rng=0)
        for hidden in (None, lambda t: True)
    )
    rows, columns = np.nonzero((shown.camera.read().image != bare.camera.read().image).any(axis=2))
    focal = 40 / math.tan(radians(21))
    x, y, width, height = shown.box
    assert (x + width / 2, y + height / 2) == pytest.approx(
        (40 + focal * 0.1, 30 - focal * 0.05), abs=0.3
    )
    assert height == pytest.approx(focal * 0.18, rel=0.02)
    drawn = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert drawn == pytest.approx((x, y, x + width, y + height), abs=2.5)


@pytest.mark.parametrize("heading", [0.0, 1.0, 3.14, -2.0])
def test_the_scenery_turns_with_the_camera(heading):
    first, second = (
        PanTiltRig(hidden=lambda t: True, position=(heading + turn, 0), rng=0)
        .camera.read()
        .image.astype(float)[90:150]
        for turn in (0, 0.05)
    )
    misfit = [np.abs(first[:, 130 + s : 210 + s] - second[:, 130:210]).mean() for s in range(40)]
    assert np.argmin(misfit) == pytest.approx(0.05 * 160 / math.tan(radians(21)), abs=1.5)


def test_a_target_behind_the_camera():
    rig = PanTiltRig((-10, 0, 0), rng=0)
    assert np.isnan(rig.box).all()
    assert not rig.truth.in_view


def test_the_unit_has_a_top_speed_a_finite_acceleration_and_stops():
    rig = PanTiltRig(rng=0)
    rig.ptu.set_velocity(100, -100)
    rig.clock.sleep(0.05)
    assert np.degrees(rig.ptu.position()) == pytest.approx((7.5, -7.5))
    rig.clock.sleep(0.45)
    assert np.degrees(rig.ptu.position()) == pytest.approx((270, -100))
    rig.ptu.move_to(1.0, 5.0)
    rig.clock.sleep(2)
    assert rig.ptu.position() == pytest.approx((1.0, radians(100)))
    with pytest.raises(ValueError, match="finite"):
        rig.ptu.set_velocity(math.nan, 0)


def test_the_gyro_gives_body_rates():
    def attitude(t):
        return 0.5 + t, -0.4 + 2 * t, 1 - 3 * t

    rig = PanTiltRig(attitude=attitude, gyro_noise=0, gyro_bias=0, rng=0)
    sample = rig.gyro.read()
    before, after = (Rotation.from_euler("ZYX", attitude(t)[::-1]) for t in (0, 0.005))
    assert sample.time == 0.005
    assert sample.rates == pytest.approx((before.inv() * after).as_rotvec() / 0.005, abs=1e-3)


def test_the_gyro_has_noise_and_bias_and_can_go_silent():
    rig = PanTiltRig(rng=0)
    rates = np.array([rig.gyro.read().rates for _ in range(2000)])
    assert rig.clock.now() == pytest.approx(10)
    assert rates.mean(axis=0) == pytest.approx(rig.gyro.bias, abs=4 * radians(0.5) / 2000**0.5)
    assert rates.std(axis=0) == pytest.approx([radians(0.5)] * 3, rel=4 / 4000**0.5)
    rig.gyro.silent = True
    with pytest.raises(TimeoutError):
        rig.gyro.read()


@pytest.mark.parametrize(
    "settings",
    [
        {"target": (1, 2)},
        {"attitude": lambda t: 0.5},
        {"field_of_view": 42},
        {"frame_rate": 0},
        {"link_delay": -1},
        {"size": (0, 10)},
    ],
)
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        PanTiltRig(**settings)
