"""What the default tracker adds to the paper's."""

import numpy as np
import pytest
from scipy import ndimage

from bayestrack import io, tracking
from bayestrack.simulation import BoxScene
from benchmarks.hiding import hide
from tests.tracking.test_trackers import WALL, boxes_of, follow, wall_with


def landscape(shape, seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(*shape, 3)), (3, 3, 0))
    return np.clip(120 + 350 * noise, 0, 255).astype(np.uint8)


def test_a_shaking_camera_is_taken_out():
    # The target is a small piece of ground like any other, and jumps by many times its size.
    ground, corners = landscape((400, 480), 0), np.random.default_rng(0).integers(0, 70, (15, 2))
    frames = [ground[y : y + 240, x : x + 320] for x, y in corners]
    truth = np.array([(180 - x, 150 - y, 12, 12) for x, y in corners])
    steady = follow(tracking.Tracker, frames, truth[0])
    assert tracking.center_error(boxes_of(steady), truth).max() < 2
    shaken = follow(tracking.Tracker, frames, truth[0], moving_camera=False)
    assert tracking.center_error(boxes_of(shaken), truth).max() > 10


def test_the_aspect_ratio_follows():
    truth = np.array([(65 - i / 4, 45 + i / 10, 30 + i / 2, 30 - i / 5) for i in range(40)])
    *_, width, height = follow(tracking.Tracker, map(wall_with, truth), truth[0])[-1].box
    assert width / height > 1.6


def test_a_twin_is_not_seized_while_the_target_is_hidden():
    target, back = (20, 20, 16, 20), (20, 85, 16, 20)
    twins = [(130 - i // 2, 30 + i // 2, 16, 20) for i in range(80)]
    frames = [wall_with(twin, target) for twin in twins[:20]]
    frames += [wall_with(twin) for twin in twins[20:70]]
    frames += [wall_with(twin, back) for twin in twins[70:]]
    estimates = follow(tracking.Tracker, frames, target)
    assert not any(estimate.visible for estimate in estimates[20:70])
    assert estimates[-1].visible
    assert tracking.overlap(estimates[-1].box, back) > 0.7


def test_a_target_that_returns_at_another_size_is_found():
    small, large = (20, 20, 14, 18), (100, 60, 26, 34)
    frames = [wall_with(small)] * 10 + [WALL] * 20 + [wall_with(large)] * 10
    last = follow(tracking.Tracker, frames, small)[-1]
    assert last.visible
    assert tracking.overlap(last.box, large) > 0.7


def test_several_targets_keep_their_own():
    first = [(10 + 2 * i, 20, 16, 16) for i in range(30)]
    second = [(130 - 2 * i, 80, 16, 16) for i in range(30)]
    targets = tracking.MultiTracker(
        wall_with(first[0], second[0]), [first[0], second[0]], tracker=tracking.ColorTracker, rng=0
    )
    for index, (one, two) in enumerate(zip(first, second, strict=True)):
        hidden = index >= 15
        estimates = targets.update(wall_with(two) if hidden else wall_with(one, two))
        assert [estimate.visible for estimate in estimates] == [not hidden, True]
        assert tracking.overlap(estimates[1].box, two) > 0.5


def test_work_on_a_frame_is_shared_between_targets():
    calls = []

    class Counting(tracking.Cue):
        def evidence(self, frame, box):
            frame.shared(calls.append)
            return 0.0

    def make(frame, box, rng):
        return tracking.Tracker(frame, box, extra_cues=[Counting()], rng=rng)

    boxes = [(10, 10, 20, 20), (90, 60, 20, 20)]
    tracking.MultiTracker(wall_with(*boxes), boxes, tracker=make, rng=0).update(wall_with(*boxes))
    assert len(calls) == 1


def test_a_users_cue_finds_what_the_frames_do_not_show():
    class Beacon(tracking.Cue):
        def propose(self, frame, prediction):
            return [(120, 90, 10, 10)]

        def log_likelihood(self, frame, boxes):
            return np.maximum(20 - 5 * np.hypot(boxes[:, 0] - 120, boxes[:, 1] - 90), -5)

    tracker = tracking.ParticleTracker(WALL, (10, 10, 10, 10), [Beacon()], rng=0)
    assert tracking.overlap(tracker.update(WALL).box, (120, 90, 10, 10)) > 0.8


@pytest.mark.parametrize("scores", [lambda n: np.zeros((n, 1)), lambda n: np.full(n, np.nan)])
def test_a_faulty_cue_is_named(scores):
    class Faulty(tracking.Cue):
        def log_likelihood(self, frame, boxes):
            return scores(len(boxes))

    with pytest.raises(ValueError, match=r"Faulty\.log_likelihood"):
        tracking.Tracker(WALL, (1, 1, 9, 9), extra_cues=[Faulty()]).update(WALL)


def test_smoothing_bridges_a_gap_and_lessens_jitter():
    truth = np.array([(3.0 * i, 50 - i, 20, 30) for i in range(60)])
    noisy = truth + np.random.default_rng(0).normal(0, 1, truth.shape) * (1, 1, 0, 0)
    noisy[20:25, :2] = noisy[55:, :2] = 0
    estimates = [tracking.Estimate(tuple(box), float(box[0] != 0), bool(box[0])) for box in noisy]
    smoothed = tracking.smooth_track(estimates, stiffness=30)
    errors = tracking.center_error(smoothed, truth)
    assert errors[20:25].max() < 3
    assert errors[:20].mean() < 0.7 * tracking.center_error(noisy, truth)[:20].mean()
    np.testing.assert_array_equal(smoothed[55:], noisy[55:])
    np.testing.assert_array_equal(tracking.smooth_track(estimates[:1]), noisy[:1])
    with pytest.raises(ValueError, match="stiffness"):
        tracking.smooth_track(estimates, 0)


def test_a_scene_needs_room():
    with pytest.raises(ValueError, match="32 pixels"):
        BoxScene(size=(10, 10))


def test_a_real_target_that_disappears_is_found_again(data):
    truth = io.read_boxes(data / "video/group3_2/group3_2.txt")
    frames = (frame.image for frame in io.read_video(data / "video/group3_2/video.mp4"))
    estimates = follow(tracking.Tracker, frames, truth[0])
    overlaps = tracking.overlap(boxes_of(estimates), truth)
    visible = np.array([estimate.visible for estimate in estimates])
    absent = np.isnan(overlaps)
    assert visible[absent].mean() <= 0.2
    assert visible[overlaps > 0.5].mean() >= 0.95
    assert (overlaps[np.flatnonzero(absent)[-1] :] > 0.5).mean() > 0.5


def test_a_real_target_that_is_painted_out_is_found_elsewhere(data):
    truth = io.read_boxes(data / "video/car/groundtruth.txt")
    frames = [frame.image for frame in io.read_video(data / "video/car/video.mp4")]
    frames, truth = zip(*hide(frames, truth, 10), strict=True)
    estimates = follow(tracking.Tracker, frames, truth[0])
    assert np.mean([estimate.visible for estimate in estimates[10:60]]) <= 0.2
    assert estimates[-1].visible
    assert tracking.overlap(estimates[-1].box, truth[-1]) > 0.5
