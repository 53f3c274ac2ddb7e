"""What the default tracker adds to the paper's."""

import cv2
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


def spinning(turn, middle):
    """A patterned ellipse of 60x24 pixels on the ground, and its bounds."""
    to_frame = cv2.getRotationMatrix2D((29.5, 11.5), -np.degrees(turn), 1)
    to_frame[:, 2] += np.subtract(middle, (30, 12))
    shape = cv2.ellipse(np.zeros((24, 60), np.uint8), ((29.5, 11.5), (60, 24), 0), 1, -1)
    inside = cv2.warpAffine(shape, to_frame, (240, 180)) > 0
    frame = landscape((180, 240), 3) // 2
    frame[inside] = cv2.warpAffine(landscape((24, 60), 4), to_frame, (240, 180))[inside]
    return frame, cv2.boundingRect(inside.view(np.uint8))


@pytest.mark.parametrize("rate", [0.08, -0.13])
def test_a_spinning_target_is_followed_and_all_cues_get_their_own_kind_of_box(rate):
    frames, truth = zip(*(spinning(rate * i, (70 + i, 90)) for i in range(80)), strict=True)
    shown = []

    class Upright(tracking.Cue):
        def learn(self, frame, box, confidence):
            shown.append(box)

    tracker = tracking.Tracker(frames[0], truth[0], extra_cues=[Upright()], rng=0)
    estimates = [tracker.update(frame) for frame in frames[1:]]
    assert all(estimate.visible for estimate in estimates)
    assert tracking.overlap(boxes_of(estimates), truth[1:]).mean() > 0.8
    assert tracking.overlap(shown, truth[1:]).mean() > 0.7
    assert tracker.turn == pytest.approx(79 * rate, rel=0.1)


def test_a_large_target_that_returns_changed_is_taken_back():
    # It is too large for any place to be a leap away, and gives less evidence than before.
    ground, box = landscape((120, 160), 5) // 2, (40, 30, 70, 60)
    seen, changed = ground.copy(), ground.copy()
    seen[30:90, 40:110] = changed[40:100, 70:140] = landscape((60, 70), 6)
    changed[75:100, 70:140] = 128
    last = follow(tracking.Tracker, [seen] * 10 + [ground] * 40 + [changed] * 5, box)[-1]
    assert last.visible
    assert tracking.overlap(last.box, (70, 40, 70, 60)) > 0.5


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


@pytest.mark.parametrize("step", [0, 2, 15], ids=["still", "steady", "shaken"])
def test_smoothing_keeps_an_exact_path(step):
    speeds = np.random.default_rng(0).normal(0, step, (60, 2)).cumsum(0) if step > 2 else step
    truth = np.hstack([np.broadcast_to(speeds, (60, 2)).cumsum(0), np.full((60, 2), 20)])
    smoothed = tracking.smooth_track([tracking.Estimate(tuple(box), 1, True) for box in truth])
    np.testing.assert_allclose(smoothed, truth, atol=0.2 * step + 1e-6)


@pytest.mark.parametrize("stiffness", [None, 30])
def test_smoothing_bridges_a_gap_and_lessens_jitter(stiffness):
    truth = np.array([(3.0 * i, 50 - i, 20, 30) for i in range(60)])
    noisy = truth + np.random.default_rng(0).normal(0, 1, truth.shape) * (1, 1, 0, 0)
    noisy[20:25, :2] = noisy[55:, :2] = 0
    estimates = [tracking.Estimate(tuple(box), float(box[0] != 0), bool(box[0])) for box in noisy]
    smoothed = tracking.smooth_track(estimates, stiffness)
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


@pytest.mark.parametrize(
    ("first", "familiarity", "visible"), [(4, 0.0, True), (4, 1.5, False), (1, 1.5, True)]
)
def test_evidence_that_sinks_to_what_a_cue_gives_to_anything(first, familiarity, visible):
    class Lukewarm(tracking.Cue):
        def evidence(self, frame, box):
            return first if frame.index < 8 else 1.0

    cue = Lukewarm()
    cue.familiarity = familiarity
    tracker = tracking.ParticleTracker(WALL, (60, 40, 20, 20), [cue], rng=0)
    assert [tracker.update(WALL).visible for _ in range(60)][50:] == [visible] * 10


def test_a_twin_that_travels_with_the_camera_is_not_seized():
    ground, frames = landscape((400, 480), 0), []
    patch = np.random.default_rng(1).integers(0, 256, (4, 4, 3)).repeat(4, 0).repeat(4, 1)
    corners = np.random.default_rng(0).integers(0, 40, (40, 2))
    for index, (x, y) in enumerate(corners):
        frames.append(ground[y : y + 240, x : x + 320].copy())
        frames[-1][180:196, 40:56] = patch
        if index < 20:
            frames[-1][100 - y : 116 - y, 250 - x : 266 - x] = patch
    estimates = follow(tracking.Tracker, frames, (*(250, 100) - corners[0], 16, 16))
    assert [estimate.visible for estimate in estimates] == [True] * 20 + [False] * 20


def test_a_constant_factor_in_a_cues_likelihood_changes_nothing():
    class Constant(tracking.Cue):
        def log_likelihood(self, frame, boxes):
            boxes += 50  # nor does scribbling on the boxes
            return np.full(len(boxes), -5.0)

    scene = BoxScene(20, hidden=range(8, 12), rng=0)
    trackers = [
        tracking.Tracker(scene.frame(0), scene.boxes[0], extra_cues=cues, rng=0)
        for cues in ((), Constant())
    ]
    for frame in scene:
        plain, shifted = (tracker.update(frame) for tracker in trackers)
        assert shifted.box == pytest.approx(plain.box)
        assert shifted.confidence == pytest.approx(plain.confidence)


def test_estimates_and_boxes_are_not_mixed_up():
    estimates = [tracking.Estimate((1, 1, 5, 5), 1.0, True)]
    with pytest.raises(TypeError, match=r"estimate's \.box"):
        tracking.score(estimates, [(1, 1, 5, 5)])
    with pytest.raises(TypeError, match="one Estimate for each frame"):
        tracking.smooth_track([estimates])
