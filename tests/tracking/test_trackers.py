"""What every box tracker must do."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest

from bayestrack import io, tracking
from bayestrack.simulation import BoxScene
from tests.tracking.recovery import hide_and_return

WALL = np.random.default_rng(0).integers(70, 110, (120, 160, 3), np.uint8)


@pytest.fixture(params=[tracking.ColorTracker, tracking.Tracker], ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


def wall_with(*boxes, color=(230, 40, 30)):
    frame = WALL.copy()
    for x, y, width, height in np.rint(boxes).astype(int):
        frame[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)] = color
    return frame


def follow(kind, frames, box, **settings):
    frames = iter(frames)
    tracker = kind(next(frames), box, rng=0, **settings)
    return [tracker.estimate, *map(tracker.update, frames)]


def boxes_of(estimates):
    return np.array([estimate.box for estimate in estimates])


def test_follows_a_target_that_changes_size(kind):
    scene = BoxScene(120, rng=2)
    estimates = follow(kind, scene, scene.boxes[0])
    assert np.ptp(scene.boxes[:, 2]) > 7
    assert tracking.score(boxes_of(estimates), scene.boxes).auc > 0.75
    assert all(estimate.visible for estimate in estimates)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_reports_a_hidden_target_and_finds_it_elsewhere(kind, seed):
    assert hide_and_return(kind, seed) == (0, True)


@pytest.mark.kernel
def test_a_short_life_with_a_loss(kind):
    here, there = (10, 10, 14, 14), (40, 24, 14, 14)
    frames = [
        frame[:48, :64] for frame in (wall_with(here), wall_with(here), WALL, wall_with(there))
    ]
    estimates = follow(kind, frames, here, n_particles=600)
    assert [estimate.visible for estimate in estimates] == [True, True, False, True]
    assert tracking.overlap(estimates[-1].box, there) > 0.5


@pytest.mark.parametrize(
    "box",
    [
        (50, 30, 1, 30),
        (50, 30, 1, 1),
        (50.4, 30.7, 20.2, 19.6),
        (-8, 30, 24, 24),
        (-20, -5, 34, 25),
    ],
)
def test_awkward_boxes_are_tracked(kind, box):
    estimates = follow(kind, [wall_with(box)] * 8, box)
    assert estimates[0].box == box
    x, y, width, height = estimates[-1].box
    assert estimates[-1].visible
    assert box[0] - 2 < x + width / 2 < box[0] + box[2] + 2
    assert box[1] - 2 < y + height / 2 < box[1] + box[3] + 2


@pytest.mark.parametrize("box", [(0, 0, 160, 120), (-500, -500, 2000, 2000), (60, 40, 20, 20)])
def test_a_blank_video_gives_finite_answers(kind, box):
    estimates = follow(kind, [np.zeros((120, 160), np.uint8)] * 20, box)
    assert np.isfinite(boxes_of(estimates)).all()
    assert all(0 <= estimate.confidence <= 1 for estimate in estimates)


def test_gray_frames_are_tracked_on_luminance(kind):
    truth = [(20 + 3 * i, 40, 20, 24) for i in range(25)]
    frames = [wall_with(box)[..., 0] for box in truth]
    estimates = follow(kind, frames, truth[0])
    assert tracking.overlap(boxes_of(estimates), truth).min() > 0.6
    assert estimates[-1].visible


def test_a_target_that_leaves_the_frame_is_lost(kind):
    truth = [(100 + 4 * i, 40, 20, 20) for i in range(80)]
    estimates = follow(kind, map(wall_with, truth), truth[0])
    assert estimates[8].visible
    assert not any(estimate.visible for estimate in estimates[16:])
    assert np.isfinite(boxes_of(estimates)).all()


def test_known_camera_motion_tells_twins_apart(kind):
    target = (20, 40, 20, 20)
    tracker = kind(wall_with(target), target, rng=0)
    pan = np.array([[1, 0, 80], [0, 1, 0], [0, 0, 1]])
    after = wall_with((100, 40, 20, 20), target)  # a twin has come to where the target was
    assert tracking.overlap(tracker.update(after, -2 * pan).box, (100, 40, 20, 20)) > 0.7


def test_one_seed_gives_one_result_even_through_pickle(kind):
    scene = BoxScene(12, rng=0)
    frames = list(scene)
    tracker = kind(frames[0], scene.boxes[0], rng=0)
    first = [tracker.estimate, *map(tracker.update, frames[1:6])]
    copy = pickle.loads(pickle.dumps(tracker))
    assert first + [copy.update(f) for f in frames[6:]] == follow(kind, frames, scene.boxes[0])


def test_particles_and_their_largest_weight_are_exposed():
    tracker = tracking.ColorTracker(wall_with((50, 30, 20, 20)), (50, 30, 20, 20), rng=0)
    tracker.update(wall_with((53, 30, 20, 20)))
    assert tracker.particles.shape == (800, 4)
    assert tracker.weights.sum() == pytest.approx(1)
    assert 1 / 800 < tracker.max_weight == tracker.weights.max()
    np.testing.assert_allclose(tracker.particles[:, 2], tracker.particles[:, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((WALL[:100],), "160x100 but the first was 160x120"),
        ((WALL / 255,), "uint8"),
        ((None,), "frame is None"),
        ((WALL[..., :2],), "shape"),
        ((np.zeros((1, 20_000), np.uint8),), "limit"),
        ((WALL, np.zeros((3, 3))), "homography"),
        ((WALL, (1, 2)), "homography"),
    ],
)
def test_a_refused_frame_leaves_the_tracker_as_it_was(kind, arguments, message):
    box = (50, 30, 20, 20)
    tracker = kind(wall_with(box), box, rng=0)
    with pytest.raises((ValueError, TypeError), match=message):
        tracker.update(*arguments)
    assert tracker.update(wall_with(box)) == follow(kind, [wall_with(box)] * 2, box)[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tracking.Tracker(WALL, (200, 10, 20, 20)), "outside the 160x120 frame"),
        (lambda: tracking.Tracker(WALL, (10, 10, 0, 20)), "no area"),
        (lambda: tracking.Tracker(WALL, (10, 10, -5, 20)), "no area"),
        (lambda: tracking.Tracker(WALL, (10, 10, np.nan, 20)), "four finite"),
        (lambda: tracking.Tracker(WALL, "10,10,5,5"), "four finite"),
        (lambda: tracking.Tracker(WALL, (1, 1, 9, 9), n_particles=0), "n_particles"),
        (lambda: tracking.ParticleTracker(WALL, (1, 1, 9, 9), []), "cues"),
        (lambda: tracking.MultiTracker(WALL, []), "empty"),
        (lambda: tracking.HistogramCue(sigma=0), "sigma"),
        (lambda: tracking.HistogramCue(contrast=2), "contrast"),
        (lambda: tracking.SizeCue("depth"), "axis"),
        (lambda: tracking.Dynamics(restart=2), "restart"),
        (lambda: tracking.Dynamics(position_noise=0), "above 0"),
        (lambda: tracking.Dynamics(importance_share=1), "below 1"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_memory_is_flat(kind):
    frames = [wall_with((50, 30, 20, 20))] * 20 + [WALL] * 10
    tracker, used = kind(frames[0], (50, 30, 20, 20), rng=0), []
    for lap in range(6):
        if lap == 1:
            tracemalloc.start()
        for frame in frames:
            tracker.update(frame)
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] - used[2] < 200_000


def test_real_video(kind, data):
    truth = io.read_boxes(data / "video/Jogging/groundtruth_rect.1.txt")
    frames = (frame.image for frame in io.read_video(data / "video/Jogging/img"))
    auc = tracking.score(boxes_of(follow(kind, frames, truth[0])), truth).auc
    assert auc > (0.532 + 0.1 if kind is tracking.Tracker else 0.33)  # CSRT scores 0.532
