import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayestrack.integral_histogram import IntegralHistogram


def count(bins, n_bins, box):
    x, y, width, height = box
    down, across = (np.arange(length) + 0.5 for length in bins.shape)
    inside = bins[(y <= down) & (down < y + height)][:, (x <= across) & (across < x + width)]
    return np.bincount(inside.ravel(), minlength=n_bins)


@pytest.mark.kernel
@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 9), st.integers(0, 1000))
def test_equals_counting(rows, columns, n_bins, seed):
    rng = np.random.default_rng(seed)
    bins = rng.integers(n_bins, size=(rows, columns))
    boxes = np.hstack([rng.integers(-20, 50, (20, 2)), rng.integers(0, 60, (20, 2))]) / 4
    expected = [count(bins, n_bins, box) for box in boxes]
    np.testing.assert_array_equal(IntegralHistogram(bins, n_bins).histograms(boxes), expected)


@pytest.mark.parametrize(
    "shape", [(2160, 3840), pytest.param((9, 16384), marks=pytest.mark.kernel)]
)
def test_counts_do_not_overflow(shape):
    rng = np.random.default_rng(0)
    bins = (rng.random(shape, np.float32) < 0.01).astype(np.uint8)
    boxes = np.vstack([rng.random((8, 4)) * np.tile(shape[::-1], 2), [-1e300, 0, 2e300, 1e9]])
    expected = [count(bins, 2, box) for box in boxes]
    assert expected[-1][0] > 2**16
    np.testing.assert_array_equal(IntegralHistogram(bins, 2).histograms(boxes), expected)


def test_shapes_follow_the_boxes():
    integral = IntegralHistogram([[0, 1]], 3)
    assert integral.histograms((0, 0, 2, 1)).tolist() == [1, 1, 0]
    assert integral.histograms(np.empty((0, 4))).shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: IntegralHistogram([[0.5]], 2), "whole numbers"),
        (lambda: IntegralHistogram([0, 1], 2), "2D"),
        (lambda: IntegralHistogram([[0]], 0), "n_bins"),
        (lambda: IntegralHistogram([[2]], 2), "allows only 0 to 1"),
        (lambda: IntegralHistogram([[-1]], 2), "allows only"),
        (lambda: IntegralHistogram(np.zeros((1000, 1000), np.uint8), 60_000), "8 GiB"),
        (lambda: IntegralHistogram([[0]], 1).histograms([0, 0, np.nan, 1]), "finite"),
        (lambda: IntegralHistogram([[0]], 1).histograms([0, 0, -1, 1]), "negative"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
