"""Each numerical part of the trackers against a plain twin."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayestrack import tracking
from bayestrack.color_histogram import ColorModel, bhattacharyya_distance
from bayestrack.tracking import _camera_motion, _correlation_filter, _features, _maps, _template
from bayestrack.tracking._boxes import resize_box
from bayestrack.tracking._ladder import Ladder
from bayestrack.tracking._patches import sample_patch
from bayestrack.tracking._upright import upright
from bayestrack.tracking._views import Views
from tests.tracking.test_default_tracker import landscape

IMAGE = landscape((90, 120), 1)


def test_importance_weights_restore_the_prior():
    """Whatever is proposed, the weighted samples have the moments of dynamics plus restarts."""
    n, restart = 200_000, 0.1
    dynamics = tracking.Dynamics(position_noise=0.1, importance_share=0.5, restart=restart)
    parents = np.tile([0, 0, np.log(20), np.log(20), 1, 0], (n, 1))
    states, log_weights = dynamics.sample(
        parents, np.array([[-4.0, -10, 20, 20]]), False, np.random.default_rng(0)
    )
    weights, u = np.exp(log_weights), states[:, 0]
    step_variance = 2**2 * (0.8 + 0.2 * 3**2)
    expected = (1, 0.9 * 1 + restart * 6, 0.9 * (1 + step_variance) + restart * (6**2 + 3**2))
    for power, moment in enumerate(expected):
        terms = weights * u**power
        assert terms.mean() == pytest.approx(moment, abs=4 * terms.std() / np.sqrt(n))


def test_the_papers_likelihood_is_that_of_the_bhattacharyya_distance():
    cue, colors, frame = tracking.HistogramCue(contrast=0), ColorModel(), tracking.Frame(IMAGE, 0)
    boxes = np.array([(30, 30, 11, 12), (33, 31, 11, 12), (80, 60, 12, 10), (5, 70, 12, 12.0)])
    cue.start(frame, boxes[0], np.random.default_rng(0))
    distances = bhattacharyya_distance(cue.template, [colors.histogram(IMAGE, b) for b in boxes])
    scores = cue.log_likelihood(frame, boxes)
    np.testing.assert_allclose(scores - scores[0], -(distances**2) / (2 * 0.1**2), atol=1e-3)


@pytest.mark.kernel
@pytest.mark.parametrize("degrees", [0, 30, -100])
def test_patches_are_bilinear(degrees):
    box = np.array([2.0, 70, 12, 30])
    patch = sample_patch(IMAGE, box, (2.0, 1.0), (40, 32), np.radians(degrees))
    to_source = cv2.getRotationMatrix2D((15.5, 19.5), -degrees, 0.75)
    to_source[:, 2] += (8 - 16, 85 - 20)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(
        IMAGE, to_source, (32, 40), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    np.testing.assert_allclose(patch.transpose(1, 2, 0), expected, atol=1)


@pytest.mark.kernel
@pytest.mark.parametrize("direction", range(18))
def test_a_ramp_votes_for_its_direction(direction):
    y, x = np.indices((12, 12))
    angle = np.radians(20 * direction)
    ramp = (128 + 5 * (x * np.cos(angle) + y * np.sin(angle))).astype(np.float32)
    cell = _features.cell_features(np.stack([ramp] * 3))[1, 1]
    assert (cell[:18].argmax(), cell[18:27].argmax()) == (direction, direction % 9)
    assert np.sort(cell[:18])[-2] < 0.02


@pytest.mark.kernel
def test_the_filter_is_a_spatial_correlation_within_its_support():
    features = np.random.default_rng(0).normal(size=(32, 32, 3)).astype(np.float32)
    sample = _correlation_filter.to_spectrum(features)
    learner = _correlation_filter.CorrelationFilter(sample, np.array([8.0, 6.0]))
    weights = np.fft.irfft2(learner._filter, axes=(0, 1))
    assert (np.abs(weights).sum(axis=2) > 1e-6).sum() == 10 * 8
    expected = [
        [(np.roll(features, (-i, -j), (0, 1)) * weights).sum() for j in range(32)]
        for i in range(32)
    ]
    response = learner.respond(sample)
    np.testing.assert_allclose(response, expected, atol=1e-5)
    assert np.unravel_index(response.argmax(), response.shape) == (16, 16)


@pytest.mark.kernel
def test_template_matching_equals_its_formula():
    picture = np.random.default_rng(0).uniform(0, 100, (3, 7, 9)).astype(np.float32)
    template = picture[:, 2:6, 3:8].copy()
    windows = np.lib.stride_tricks.sliding_window_view(picture, (3, 4, 5))[0].reshape(4, 5, 3, -1)
    flat = template.reshape(3, -1)
    covariance = ((flat - flat.mean(1, keepdims=True)) * windows).mean(3).sum(2)
    spread = (flat.var(1) + windows.var(3) + 0.3 * (windows.mean(3) - flat.mean(1)) ** 2).sum(2)
    expected = 2 * covariance / (spread + 10)
    np.testing.assert_allclose(_template._match(picture, template), expected, atol=1e-4)


@pytest.mark.kernel
def test_peaks_are_found_between_cells_and_apart():
    y, x = np.indices((9, 12))
    scores = np.maximum(5 - (x - 2.3) ** 2 - (y - 4.4) ** 2, 4 - (x - 9) ** 2 - (y - 3) ** 2)
    peaks = _maps.take_peaks(scores, 9, 9, 4)
    np.testing.assert_allclose(peaks[:, :2], [(2.3, 4.4), (9, 3)], atol=1e-9)


@given(st.integers(-40, 40), st.integers(-30, 30))
def test_the_pictures_shift_is_measured(x, y):
    ground = GROUND[40:280, 50:370], GROUND[40 - y : 280 - y, 50 - x : 370 - x]
    before, after = (tracking.Frame(view.copy(), index) for index, view in enumerate(ground))
    shift, _ = _camera_motion.PictureShift(before).measure(after, lost=False)
    np.testing.assert_allclose(shift, (x, y), atol=0.7)


@pytest.mark.parametrize("carried", [0, 1], ids=["following camera", "shaking camera"])
def test_the_share_of_a_jolt_is_learned(carried):
    corners = np.cumsum(np.random.default_rng(0).integers(-8, 9, (12, 2)), axis=0) + 40
    frames = [tracking.Frame(GROUND[y : y + 240, x : x + 320].copy(), 0) for x, y in corners]
    camera = _camera_motion.PictureShift(frames[0])
    for frame in frames[1:]:
        shift, expected = camera.measure(frame, lost=False)
        jolt, drift = camera._jolt, shift - camera._jolt
        camera.learn(drift + carried * jolt - expected, area=100)
    np.testing.assert_allclose(expected, drift + carried * jolt, atol=0.2)


@pytest.mark.kernel
@given(st.floats(-7, 7))
def test_an_upright_box_bounds_the_turned_ellipse(turn):
    angles = np.linspace(0, 2 * np.pi, 2000)
    rim = (20 + 30j) + np.exp(1j * turn) * (10 * np.cos(angles) + 4j * np.sin(angles))
    expected = rim.real.min(), rim.imag.min(), np.ptp(rim.real), np.ptp(rim.imag)
    np.testing.assert_allclose(upright(np.array([10.0, 26, 20, 8]), turn), expected, atol=1e-3)


@pytest.mark.kernel
def test_a_ladder_leads_to_what_opencv_warped():
    box, warp = np.array([40.0, 25, 40, 40]), cv2.getRotationMatrix2D((59.5, 44.5), -15, 1.08)
    scale = Ladder(tracking.Frame(IMAGE, 0), box, np.array([0.045, 0.045, 0]), 7)
    turning = Ladder(tracking.Frame(IMAGE, 0), box, np.array([0, 0, 0.2]), 5)
    changed, turn = cv2.warpAffine(IMAGE, warp, (120, 90)), 0.0
    for _ in range(4):
        turn += 0.2 * turning.measure(tracking.Frame(changed, 1, turn), box)
        rungs = scale.measure(tracking.Frame(changed, 1, turn), box)
        box = resize_box(box, box[2:] * np.exp(0.045 * rungs))
    assert (np.degrees(turn), box[2]) == pytest.approx((15, 40 * 1.08), abs=1)


@pytest.mark.kernel
def test_a_rejected_view_counts_against_a_box_after_a_while():
    target, other = np.array([10.0, 10, 20, 20]), np.array([70.0, 50, 20, 20])
    views = Views(tracking.Frame(IMAGE, 0), target)
    views.reject(tracking.Frame(IMAGE, 1), other[np.newaxis], surely=False)
    assert views.log_odds(tracking.Frame(IMAGE, 2), other) > 0
    assert views.log_odds(tracking.Frame(IMAGE, 20), other) < 0
    assert views.log_odds(tracking.Frame(IMAGE, 20), target) > 0


GROUND = landscape((320, 420), 2)


def test_scores_by_hand():
    truth = [(0, 0, 10, 10), (0, 0, 10, 10), (np.nan,) * 4, (0, 0, 10, 10), (0, 0, 10, 10)]
    boxes = [(0, 0, 10, 10), (0, 0, 10, 5.2), (9, 9, 9, 9), (30, 40, 10, 10), (np.nan,) * 4]
    score = tracking.score(boxes, truth)
    assert score.auc == pytest.approx((20 + 11 + 0 + 0) / 4 / 21)
    assert score.precision == 0.5
    assert tracking.center_error(boxes, truth)[3] == 50
    with pytest.raises(ValueError, match="shape"):
        tracking.score(boxes[1:], truth)
    with pytest.raises(ValueError, match="absent"):
        tracking.score(boxes[2:3], truth[2:3])
