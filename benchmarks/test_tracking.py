"""Speed of the histograms, the box trackers and `bayestrack track`."""

import itertools
import subprocess
import sys
import time
import timeit

import av
import cv2
import numpy as np
import pytest

from bayestrack import io, tracking
from bayestrack.color_histogram import ColorModel
from bayestrack.integral_histogram import IntegralHistogram
from bayestrack.simulation import BoxScene
from benchmarks import sequences

SMALL, LARGE = (320, 240), (1920, 1080)


def best(function, number=1):
    return min(timeit.repeat(function, number=number, repeat=7)) / number


def replay(make, size, count=20):
    """A tracker, and a function that takes it through `count` frames and back."""
    scene = BoxScene(count // 2, size, rng=0)
    frames = list(scene)
    tracker = make(frames[0], scene.boxes[0], rng=0)
    frames += frames[::-1]
    return tracker, frames, lambda: list(map(tracker.update, frames))


def opencv_distances(bins, boxes, template):
    for x, y, width, height in np.maximum(boxes, 0).astype(int).tolist():
        histogram = cv2.calcHist([bins[y : y + height, x : x + width]], [0], None, [40], [0, 40])
        cv2.compareHist(template, histogram, cv2.HISTCMP_BHATTACHARYYA)


def test_color_tracker(race, figure):
    tracker, frames, run = replay(tracking.ColorTracker, SMALL)
    images = [ColorModel().bins(frame).astype(np.uint8) for frame in frames]
    template = cv2.calcHist([images[0]], [0], None, [40], [0, 40])
    race(
        "`ColorTracker.update`, 320x240, 800 particles; the peer is given the bin image",
        run,
        lambda: [opencv_distances(bins, tracker.particles, template) for bins in images],
        "`cv2.calcHist` + `compareHist`",
        at_least=10,
        per=len(frames),
    )
    ratio = best(replay(tracking.ColorTracker, LARGE)[2]) / best(run)
    figure("The same at 1920x1080", f"{ratio:.2f}x the time", "at most 4x", ratio <= 4)


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_integral_histogram(race, size):
    bins = ColorModel().bins(BoxScene(1, size, rng=0).frame(0)).astype(np.uint8)

    def ten(build):
        return lambda: sum(build() is not None for _ in range(10))

    race(
        f"`IntegralHistogram`, {size[0]}x{size[1]}, 40 bins, ten frames in a row",
        ten(lambda: IntegralHistogram(bins, 40)),
        ten(lambda: [cv2.integral((bins == index).view(np.uint8)) for index in range(40)]),
        "one `cv2.integral` for each bin",
        at_least=2,
        per=10,
    )


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_color_histogram(race, size):
    frame, colors = BoxScene(1, size, rng=0).frame(0), ColorModel()

    def opencv():
        hls = cv2.cvtColor(frame, cv2.COLOR_RGB2HLS)
        colored = cv2.inRange(hls, (0, 0, 26), (255, 255, 255))
        cv2.calcHist([hls], [0, 2], colored, [8, 4], [0, 180, 26, 256])
        cv2.calcHist([hls], [1], ~colored, [8], [0, 256])

    what = f"`ColorModel.histogram`, {size[0]}x{size[1]}"
    race(what, lambda: colors.histogram(frame), opencv, "`cv2.cvtColor` + `calcHist`")


def test_time_against_box_size(row):
    """Fig. 12."""
    bins = ColorModel().bins(BoxScene(1, SMALL, rng=0).frame(0)).astype(np.uint8)
    template = cv2.calcHist([bins], [0], None, [40], [0, 40])
    header = ["Fig. 12: side of 800 boxes in 320x240", "With the integral histogram", "Without"]
    for side in (10, 20, 40, 80, 160):
        corners = np.random.default_rng(0).uniform(0, np.subtract(SMALL, side), (800, 2))
        boxes = np.hstack([corners, np.full((800, 2), side)])
        integral = best(lambda boxes=boxes: IntegralHistogram(bins, 40).histograms(boxes))
        direct = best(lambda boxes=boxes: opencv_distances(bins, boxes, template))
        row(header, [f"{side} px", f"{1e3 * integral:.2f} ms", f"{1e3 * direct:.2f} ms"])
    assert integral < direct


def start_csrt(frame, box):
    csrt = cv2.TrackerCSRT.create()
    csrt.init(frame, [round(value) for value in box])
    return csrt


def test_tracker_on_real_video(data, figure):
    replay(tracking.Tracker, SMALL)[2]()
    ours = theirs = count = 0
    for sequence in sequences.load(data):
        frames = (frame.image for frame in sequence.video)
        first = next(frames)
        tracker = tracking.Tracker(first, sequence.truth[0], rng=0)
        csrt = start_csrt(first[..., ::-1].copy(), sequence.truth[0])
        while chunk := list(itertools.islice(frames, 60)):
            blue_first = [cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) for frame in chunk]
            start = time.perf_counter()
            list(map(tracker.update, chunk))
            middle = time.perf_counter()
            list(map(csrt.update, blue_first))
            ours, theirs = ours + middle - start, theirs + time.perf_counter() - middle
            count += len(chunk)
    figure(
        "`Tracker.update`, every frame of the 26 real sequences, already decoded",
        f"{count / ours:.0f} a second, {theirs / ours:.1f}x the speed of CSRT "
        f"({count / theirs:.0f})",
        "at least 10x",
        theirs >= 10 * ours,
    )


@pytest.mark.parametrize("size", [SMALL, LARGE, (3840, 2160)])
def test_tracker(race, size):
    tracker, frames, run = replay(tracking.Tracker, size)
    csrt = start_csrt(frames[0], tracker.estimate.box)
    what = f"`Tracker.update`, generated {size[0]}x{size[1]}"
    race(what, run, lambda: list(map(csrt.update, frames)), "CSRT", rounds=3, per=len(frames))


def test_several_targets(race):
    frames = list(BoxScene(10, LARGE, rng=0))
    boxes = [(200 + 200 * index, 400, 90, 120) for index in range(8)]
    together = tracking.MultiTracker(frames[0], boxes, rng=0)
    apart = [tracking.Tracker(frames[0], box, rng=0) for box in boxes]
    race(
        "`MultiTracker.update`, 8 targets, 1920x1080",
        lambda: list(map(together.update, frames)),
        lambda: [tracker.update(frame) for frame in frames for tracker in apart],
        "8 separate trackers",
        per=len(frames),
    )


@pytest.mark.parametrize("count", [1_000, 100_000])
def test_smoothing(race, count):
    estimates = [tracking.Estimate((i, i, 9, 9), 1, i % 9 > 0) for i in range(count)]
    race(f"`smooth_track`, {count:,} frames", lambda: tracking.smooth_track(estimates))


DECODE = """
import av, sys
with av.open(sys.argv[1]) as container:
    for frame in container.decode(video=0):
        frame.to_ndarray(format="rgb24")
"""


@pytest.mark.parametrize("seconds", [10, 60])
def test_command_on_1080p(data, tmp_path, race, figure, seconds):
    clip, part = tmp_path / "clip.mp4", tmp_path / "part.mp4"
    frames = [
        frame.image for frame in itertools.islice(io.read_video(data / "video/car10/video.mp4"), 75)
    ]
    with av.open(str(part), "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "veryfast", "bf": "0"})
        stream.codec_context.width, stream.codec_context.height = LARGE
        for image in frames + frames[::-1]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(image, LARGE))))
        container.mux(stream.encode())
    with av.open(str(clip), "w") as container:
        for lap in range(seconds // 5):
            with av.open(str(part)) as source:
                stream = (
                    stream if lap else container.add_stream_from_template(source.streams.video[0])
                )
                for packet in (packet for packet in source.demux() if packet.size):
                    packet.pts = packet.dts = packet.pts + int(5 * lap / packet.time_base)
                    packet.stream = stream
                    container.mux(packet)

    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    options = ["--box", "953,416,69,57", "-o", tmp_path / "track.csv", "--overwrite"]
    ours, decoding = race(
        f"`bayestrack track`, {seconds} s of 1080p H.264, as a process",
        python("-m", "bayestrack", "track", clip, *options),
        python("-c", DECODE, clip),
        "only decoding to RGB with PyAV",
        rounds=2,
    )
    ratio = ours / decoding
    figure(
        "The same, as a share of the decoding time", f"{ratio:.2f}x", "at most 1.5x", ratio <= 1.5
    )
