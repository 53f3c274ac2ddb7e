import colorsys
import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bayestrack.color_histogram import ColorModel, bhattacharyya_distance, normalize

pytestmark = pytest.mark.kernel
MODELS = [ColorModel(), ColorModel(13, 3, 5, 0.25, 0.0, 4), ColorModel(1, 1, 1, 0.0, 0.0)]


def colorsys_bins(pixel, model):
    """The bins that the standard library's HLS allows, given rounding at a bin's edge."""
    hue, light, saturation = colorsys.rgb_to_hls(*(value / 255 for value in pixel))
    chroma, allowed = (max(pixel) - min(pixel)) / 255, set()
    n_colored = model.hue_bins * model.saturation_bins * model.shade_bins
    for nudge in (-1e-6, 1e-6):
        above = (saturation + nudge - model.min_saturation) / (1 - model.min_saturation)
        if above < 0 or chroma == 0 or chroma < model.min_chroma:
            allowed.add(n_colored + part(light, model.luminance_bins))
        else:
            index = part(hue, model.hue_bins) * model.saturation_bins
            index += part(above, model.saturation_bins)
            allowed.add(index * model.shade_bins + part(light, model.shade_bins))
    return allowed


def part(value, count):
    return min(int(value * count + 1e-9), count - 1)


@pytest.mark.parametrize("model", MODELS)
def test_bins_agree_with_colorsys(model):
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * 255
    pixels = np.vstack([np.random.default_rng(0).integers(0, 256, (3000, 3)), corners])
    bins = model.bins(pixels[np.newaxis].astype(np.uint8))[0]
    for pixel, index in zip(pixels.tolist(), bins, strict=True):
        assert index in colorsys_bins(pixel, model), pixel


def test_gray_rgba_and_read_only_frames():
    gray = np.arange(256, dtype=np.uint8).reshape(16, 16)
    expected = 32 + np.minimum(gray.astype(int) * 8 // 255, 7)
    rgba = np.stack([gray] * 4, axis=-1)
    rgba.flags.writeable = False
    for frame in (gray, gray[..., np.newaxis], rgba, rgba[..., :3]):
        np.testing.assert_array_equal(ColorModel().bins(frame), expected)


def test_histogram_of_a_box_counts_the_pixels_in_the_frame():
    frame = np.zeros((10, 10, 3), np.uint8)
    frame[:, :2, 0] = 255
    histogram = ColorModel().histogram(frame, (-3, 0, 11, 4))
    assert (histogram[3], histogram[32]) == (0.25, 0.75)
    assert ColorModel().histogram(frame)[3] == 0.2


@given(arrays(np.float32, (2, 12), elements=st.integers(1, 500)))
def test_distance_agrees_with_opencv(pair):
    expected = cv2.compareHist(pair[0], pair[1], cv2.HISTCMP_BHATTACHARYYA)
    assert bhattacharyya_distance(*pair) == pytest.approx(expected, abs=1e-3)
    assert bhattacharyya_distance(pair[0], pair)[0] == pytest.approx(0, abs=1e-7)


def test_an_empty_histogram_matches_nothing():
    assert bhattacharyya_distance([0, 0], [1, 1]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ColorModel(hue_bins=0), "hue_bins"),
        (lambda: ColorModel(luminance_bins=2.5), "luminance_bins"),
        (lambda: ColorModel(min_saturation=1), "min_saturation"),
        (lambda: ColorModel(100, 100), "limit"),
        (lambda: normalize([1, -1]), "negative"),
        (lambda: normalize([math.nan]), "finite"),
        (lambda: bhattacharyya_distance([1, 2], [1, 2, 3]), "2 and 3 bins"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
