"""The control on the simulated rig, with a tracker that knows the truth."""

import math
from math import radians

import numpy as np
import pytest

from bayestrack.devices import AxisLimits
from bayestrack.follow import Follower
from bayestrack.simulation import PanTiltRig
from bayestrack.tracking import ColorTracker
from tests.follow import scenarios
from tests.follow.scenarios import stamped_on_arrival, true_tracker

SMALL = {"size": (80, 60), "rng": 0}
ASIDE = (10, 2, -1)


def fly(rig, duration, **settings):
    return scenarios.fly(rig, duration, **({"tracker": true_tracker(rig)} | settings))


def tumbling(t):
    return 0.3 * math.sin(3 * t), 0.2 * math.sin(4 * t), 0.8 * (1 - math.cos(2 * t))


# A unit that holds one axis leaves the coupling between the two to vision.
@pytest.mark.parametrize(
    ("stabilized", "degrees"),
    [((False, False), 1), ((False, True), 5), ((True, False), 12), ((True, True), 1)],
)
def test_rotation_about_all_axes_is_cancelled_once(stabilized, degrees):
    pan, tilt = math.atan2(8, 6), -math.atan2(5, 10)
    rig = PanTiltRig((6, 8, 5), tumbling, position=(pan, tilt), stabilized=stabilized, **SMALL)
    run = fly(rig, 5)
    assert run.off[15:].max() < degrees
    for name, held in zip(("pan", "tilt"), stabilized, strict=True):
        assert run.log[f"{name}_feedforward"].any() != held


def test_the_tracker_is_told_how_the_camera_turned():
    rig = PanTiltRig((6, 8, 5), tumbling, position=(1.1, -0.3), rng=0)
    motions = []
    box = fly(rig, 3, tracker=true_tracker(rig, motions), aim=(0.2, 0.1)).box
    points = np.c_[box[:, :2] + box[:, 2:] / 2, np.ones(len(box))]
    moved = np.einsum("nij,nj->ni", motions, points[:-1])
    assert np.abs(np.diff(points, axis=0)).max() > 20
    assert np.abs(moved[:, :2] / moved[:, 2:] - points[1:, :2]).max() < 3


def test_while_the_target_is_lost_the_camera_holds_its_direction_in_the_world():
    run = fly(PanTiltRig((10, 0, 0), tumbling, lambda t: t > 1, gyro_bias=0, **SMALL), 8)
    assert run.off.max() < 2
    assert np.ptp(run.log["pan"][30:]) > 1.5
    assert np.isnan(run.log["pan_error"][30:]).all()


def test_a_moving_target_that_is_lost_does_not_drag_the_camera_on():
    rig = PanTiltRig(lambda t: (10, 3 * t, 0), hidden=lambda t: t > 2, gyro_bias=0, **SMALL)
    assert np.ptp(fly(rig, 8).log["pan"][60:]) < radians(0.5)


@pytest.mark.parametrize("scale", [0, -1])
def test_position_reads_that_belie_the_commands_cause_no_runaway(scale):
    rig = PanTiltRig(ASIDE, hidden=lambda t: t > 0.3, **SMALL)
    read = rig.ptu.position
    rig.ptu.position = lambda: np.multiply(scale, read())
    assert fly(rig, 20, gyro=False).off[-1] < 10


def test_position_reads_correct_a_unit_that_is_slower_than_it_says():
    rig = PanTiltRig(
        attitude=lambda t: (0, 0, 0.2 * t), hidden=lambda t: t > 0, gyro_bias=0, **SMALL
    )
    send = rig.ptu.set_velocity
    rig.ptu.set_velocity = lambda pan, tilt: send(0.7 * pan, 0.7 * tilt)
    assert fly(rig, 20).off[-1] < 10  # by the commands alone, it would be 69 degrees


def test_a_dropped_frame_does_not_cost_the_speed():
    run = fly(scenarios.passing(hidden=lambda t: 1.9 < t < 2.0, size=(80, 60)), 4)
    assert not run.log["visible"].all()
    assert run.off.max() < 7


def test_the_aim_offsets_the_target():
    run = fly(PanTiltRig(**SMALL), 5, aim=(radians(5), radians(-3)))
    assert run.error[-1] == pytest.approx((5, -3), abs=0.2)


def test_the_aim_can_move_during_a_run():
    rig = PanTiltRig(**SMALL)
    follower = Follower(rig.camera, rig.ptu, tracker=true_tracker(rig))
    follower.run(rig.box, duration=4, on_frame=lambda _: setattr(follower, "aim", (-0.1, 0)))
    assert rig.truth.error == pytest.approx(follower.aim, abs=0.005)


def test_a_target_that_passes_underneath():
    rig = PanTiltRig(lambda t: (6 - 2 * t, 0.2, 10), position=(0, -1.03), **SMALL)
    assert fly(rig, 3.5).off.max() < 5


@pytest.mark.parametrize(
    "trouble",
    [
        {"frame_delay": 3},
        {"frame_delay": 4},
        {"frame_delay": 2, "link_delay": 0.03},
        {"frame_rate": 5},
        {"acceleration": radians(100), "link_delay": 0.02},
        {"limits": (AxisLimits(max_speed=1, min_speed=radians(4)),) * 2},
        {"field_of_view": radians(11), "target": (40, 2, -1)},
        {"field_of_view": radians(90)},
    ],
    ids=str,
)
def test_the_default_gains_settle_on_rigs_that_are_not_as_described(trouble):
    rig = stamped_on_arrival(PanTiltRig(**({"target": ASIDE} | SMALL | trouble)))
    run = fly(rig, 12)
    assert run.log["visible"].all()
    assert run.off[-30:].max() < 1.5


def test_a_known_latency_is_compensated():
    rig = stamped_on_arrival(PanTiltRig(ASIDE, frame_delay=7.5, **SMALL))
    run = fly(rig, 12, latency=0.5)
    assert run.log["visible"].all()
    assert run.off[-30:].max() < 1.5


def test_a_slow_serial_line_still_holds_the_target_at_full_yaw():
    assert fly(scenarios.yawing(412, link_delay=0.02, size=(80, 60)), 5).in_view.all()


def test_fixed_gains_give_the_lag_of_the_closed_form():
    rig = PanTiltRig(lambda t: (10 * math.cos(t / 5), 10 * math.sin(t / 5), 0), **SMALL)
    lag = fly(rig, 4, gains=(2, 0, 0), gyro=False).error[-1, 0]
    assert radians(lag) == pytest.approx(0.2 / 2 + 0.2 * 0.1, rel=0.03)  # rate / kp + rate * age


def test_the_gyro_gain_scales_the_feedforward():
    full, half = (
        fly(scenarios.yawing(30, size=(80, 60)), 1, gyro_gain=gain).log["pan_feedforward"]
        for gain in (1.0, 0.5)
    )
    assert half == pytest.approx(full / 2, abs=1e-3)


def test_no_command_passes_a_limit_and_a_stop_winds_nothing_up():
    limits = AxisLimits(-0.3, 0.3, 0.5), AxisLimits(-0.02, 0.02, 0.1)
    rig = PanTiltRig(lambda t: (10, 6 * math.sin(t / 2) ** 2, -1), limits=limits, **SMALL)
    sent, send = [], rig.ptu.set_velocity

    def spy(pan, tilt):
        sent.append((pan, tilt, *rig.ptu.position()))
        send(pan, tilt)

    rig.ptu.set_velocity = spy
    run = fly(rig, 7, max_speed=0.3)
    pan_rate, tilt_rate, pan, _ = np.abs(sent).T
    assert (pan_rate.max(), tilt_rate.max()) <= (0.3, 0.1)
    assert 0.29 < pan.max() < 0.3
    assert abs(run.error[-1, 0]) < 3


def test_the_log_and_the_steps_agree():
    rig, steps = PanTiltRig(ASIDE, **SMALL), []
    log = fly(rig, 1, each=steps.append).log
    table = log.to_frame()
    assert len(log) == len(steps) == 16
    assert table.iloc[5].to_dict() == steps[5].to_row()
    assert list(table.time) == pytest.approx(np.arange(16) / 15)
    assert table.visible.dtype == bool
    assert steps[0].error == pytest.approx((0.196, 0.0997), abs=0.01)
    with pytest.raises(KeyError, match="choose from"):
        log["error"]


def test_one_seed_gives_one_run():
    first, second = (scenarios.fly(scenarios.yawing(100), 1, tracker=ColorTracker) for _ in "ab")
    assert np.array_equal(first.log.values, second.log.values)


def test_the_callback_can_stop_the_run():
    rig = PanTiltRig(ASIDE, **SMALL)
    follower = Follower(rig.camera, rig.ptu, tracker=true_tracker(rig))
    assert (
        len(follower.run(rig.box, on_frame=lambda step: step.frame == 3 and follower.stop())) == 4
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"field_of_view": 42}, "radians"),
        ({"aim": (5, 0)}, "aim"),
        ({"aim": 0.1}, "aim"),
        ({"gains": (-1, 0, 0)}, "kp"),
        ({"gains": (math.nan, 0, 0)}, "kp"),
        ({"latency": 200}, "seconds"),
        ({"max_speed": 0}, "max_speed"),
        ({"ptu": "flir:/dev/ttyUSB0"}, "open_ptu"),
        ({"tracker": "color"}, "class"),
    ],
)
def test_bad_settings(settings, words):
    rig = PanTiltRig(**SMALL)
    with pytest.raises((ValueError, TypeError), match=words):
        Follower(**({"camera": rig.camera, "ptu": rig.ptu} | settings))


def test_a_bad_box_or_duration_moves_nothing():
    rig = PanTiltRig(**SMALL)
    follower = Follower(rig.camera, rig.ptu)
    with pytest.raises(ValueError, match="outside"):
        follower.run((500, 0, 10, 10))
    with pytest.raises(ValueError, match="duration"):
        follower.run(rig.box, duration=0)
    assert rig.ptu.position() == (0, 0)
