"""The speed of files, overlays, figures and generated data."""

import io as bytes_io

import cv2
import matplotlib.pyplot as plt
import numpy as np
import PIL.Image
import pytest

from bayestrack import io, plot
from bayestrack.simulation import BoxScene, simulate_room
from bayestrack.tracking import Estimate

N_FRAMES = 30


@pytest.fixture(scope="module", params=[(320, 240), (1920, 1080)], ids=str)
def film(request):
    """Its size in words, and its frames."""
    return "{}x{}".format(*request.param), list(BoxScene(N_FRAMES, request.param, rng=0))


def save(path, frames):
    with io.write_video(path, 30, overwrite=True) as write:
        for frame in frames:
            write(frame)


def read_all(path):
    for _ in io.read_video(path):
        pass


def test_writing_a_video(race, film, tmp_path):
    size, frames = film

    def peer():
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(tmp_path / "peer.mp4"), codec, 30, frames[0].shape[1::-1])
        for frame in frames:
            writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        writer.release()

    what = f"`write_video`, an RGB frame of {size} as H.264; OpenCV's wheel writes MPEG-4"
    race(what, lambda: save(tmp_path / "ours.mp4", frames), peer, "OpenCV", per=N_FRAMES, rounds=3)


def test_reading_a_video(race, film, tmp_path):
    (size, frames), path = film, tmp_path / "film.mp4"
    save(path, frames)

    def peer():
        capture = cv2.VideoCapture(str(path))
        while (frame := capture.read()[1]) is not None:
            cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    what = f"`read_video`, an H.264 frame of {size} as RGB; both decode with FFmpeg"
    race(what, lambda: read_all(path), peer, "OpenCV", per=N_FRAMES, rounds=3)


def test_reading_a_folder(race, film, tmp_path):
    size, frames = film
    for index, frame in enumerate(frames):
        PIL.Image.fromarray(frame).save(tmp_path / f"{index}.jpg")

    def peer():
        for path in tmp_path.iterdir():
            cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)

    what = f"`read_video`, a JPEG of {size} from a folder as RGB"
    race(what, lambda: read_all(tmp_path), peer, "OpenCV", per=N_FRAMES, rounds=3)


@pytest.mark.parametrize("rows", [1000, 100_000])
def test_reading_boxes(race, tmp_path, rows):
    path = tmp_path / "truth.txt"
    np.savetxt(path, np.random.default_rng(0).integers(1, 999, (rows, 4)), "%d", ",")
    race(f"`read_boxes`, {rows:,} rows", lambda: io.read_boxes(path), rounds=2)


def test_drawing_an_estimate(race, film):
    size, frames = film
    estimate, particles = Estimate((90, 60, 40, 50), 0.9, True), np.full((300, 4), 50.0)
    what = f"`draw_estimate`, {size}, with 300 particles"
    race(what, lambda: plot.draw_estimate(frames[0], estimate, particles))


@pytest.mark.parametrize("size", [(320, 240), (1920, 1080)], ids=str)
def test_a_box_scene(race, size):
    scene = BoxScene(2, size, rng=0)
    race("`BoxScene.frame`, {}x{}".format(*size), lambda: scene.frame(1))


@pytest.mark.parametrize("days", [14, 365])
def test_a_simulated_room(race, days):
    race(f"`simulate_room`, {days} days", lambda: simulate_room(days, rng=0), rounds=1)


@pytest.mark.parametrize("days", [14, 365])
def test_plotting_a_room(race, days):
    room = simulate_room(days, rng=0)
    estimates = room.assign(low=0.8 * room["count"], high=1.2 * room["count"])

    def draw():
        plot.occupancy_log(room, estimates).savefig(bytes_io.BytesIO())
        plt.close()

    race(f"`occupancy_log` to PNG, {days} days of minutes", draw, rounds=1)
