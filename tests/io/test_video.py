import av
import cv2
import numpy as np
import PIL.Image
import pytest

from bayestrack import io

CORNER = np.zeros((32, 48, 3), np.uint8)
CORNER[:16, :16] = 250, 20, 20


def encode(path, frames, *, codec="libx264", options=None, prepare=None):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=10)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if prepare:
            prepare(stream)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return path


def noise(count):
    return list(np.random.default_rng(0).integers(0, 255, (count, 48, 64, 3), np.uint8))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_times_come_from_the_file(tmp_path, suffix):
    times = [0, 0.1, 0.15, 0.9, 1.0]
    with io.write_video(tmp_path / f"12:30 {suffix}", 10) as write:
        for time in times:
            write(CORNER[:31, :47], time)
    video = io.read_video(tmp_path / f"12:30 {suffix}")
    assert [frame.time for frame in video] == pytest.approx(times)
    assert video.count_frames() == 5
    assert np.abs(next(iter(video)).image.astype(int) - CORNER).mean() < 4
    assert [frame.time for frame in io.read_video(video.path, rate=2)] == [0, 0.5, 1, 1.5, 2]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotated_video_is_upright_as_in_opencv(tmp_path, degrees):
    path = encode(
        tmp_path / "v.mp4", [CORNER] * 2, prepare=lambda s: s.set_display_rotation(degrees)
    )
    expected = cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    for frame in io.read_video(path):
        assert np.abs(frame.image.astype(int) - expected).mean() < 2
        assert frame.image[0, 0, 0] < 100


def test_mirrored_video_is_not_turned(tmp_path):
    path = encode(
        tmp_path / "v.mp4", [CORNER], prepare=lambda s: s.set_display_rotation(0, hflip=True)
    )
    assert next(iter(io.read_video(path))).image[0, -1, 0] > 200


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("v.mp4", {"options": {"movflags": "faststart"}}),
        ("v.mkv", {}),
        ("v.avi", {"codec": "mpeg4"}),
    ],
)
def test_a_cut_file_gives_its_frames_and_then_says_so(tmp_path, name, settings):
    path = encode(tmp_path / name, noise(60), **settings)
    assert len(list(io.read_video(path))) == 60
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    frames = []
    with pytest.raises(ValueError, match="breaks off"):
        frames.extend(io.read_video(path))
    assert 10 < len(frames) < 60


def test_a_title_in_another_encoding(tmp_path):
    path = encode(
        tmp_path / "v.mp4", noise(3), prepare=lambda s: s.container.metadata.update(title="cafX")
    )
    path.write_bytes(path.read_bytes().replace(b"cafX", "café".encode("latin-1")))
    assert len(list(io.read_video(path))) == 3


def test_a_raw_stream_without_timestamps(tmp_path):
    video = io.read_video(encode(tmp_path / "v.h264", noise(3)))
    assert np.diff([frame.time for frame in video]) == pytest.approx([1 / video.rate] * 2)


def test_a_folder_is_read_in_natural_order(tmp_path):
    for number, name in [(10, "frame10.png"), (2, "Frame2.PNG"), (1, "frame1.bmp")]:
        PIL.Image.fromarray(np.full((4, 4), number, np.uint8)).save(tmp_path / name)
    for name in ("notes.txt", "._frame1.png", "Thumbs.db"):
        (tmp_path / name).write_text("other")
    video = io.read_video(tmp_path, rate=10)
    assert [(f.image[0, 0, 0], f.time) for f in video] == [(1, 0), (2, 0.1), (10, 0.2)]
    assert video.n_frames == video.count_frames() == 3


def test_photos_are_upright_and_deep_gray_is_scaled(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(CORNER).save(tmp_path / "1.jpg", exif=exif)
    PIL.Image.fromarray(np.full((4, 4), 0x4000, np.uint16)).save(tmp_path / "2.png")
    photo, deep = (frame.image for frame in io.read_video(tmp_path))
    assert photo.shape == (48, 32, 3)
    assert photo[0, -1, 0] > 200
    assert (deep == 0x40).all()


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("1,2,3,4\n" * 999)
    (tmp_path / "junk.mp4").write_bytes(b"junk" * 99)
    (tmp_path / "empty").mkdir()
    (tmp_path / "img").mkdir()
    (tmp_path / "img" / "1.png").write_bytes(b"junk")
    for name, message in [
        ("missing.mp4", "does not exist"),
        ("notes.txt", "video"),
        ("junk.mp4", "cannot read"),
        ("empty", "no images"),
        ("", "did you mean"),
        ("img", "cannot read the image"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            list(io.read_video(tmp_path / name))
    with pytest.raises(ValueError, match="rate"):
        io.read_video(tmp_path / "img", rate=0)


def test_a_video_is_written_whole_or_not_at_all(tmp_path):
    path = tmp_path / "out.mp4"
    path.write_text("precious")
    with pytest.raises(FileExistsError), io.write_video(path, 30):
        pass
    with (
        pytest.raises(ValueError, match="one size"),
        io.write_video(path, 30, overwrite=True) as write,
    ):
        [write(frame) for frame in (CORNER, CORNER[:10])]
    for name, rate, message in [
        ("a.mp4", 30, "one frame"),
        ("a.gif", 30, "mp4"),
        ("a.mp4", 0, "rate"),
    ]:
        with pytest.raises(ValueError, match=message), io.write_video(tmp_path / name, rate):
            pass
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_a_written_video_names_its_colors_and_needs_real_times(tmp_path):
    with io.write_video(tmp_path / "red.mp4", np.float32(15)) as write:
        with pytest.raises(ValueError, match="number of seconds"):
            write(CORNER, np.nan)
        write(CORNER)
    with av.open(tmp_path / "red.mp4") as container:
        assert container.streams.video[0].codec_context.colorspace == 6  # BT.601
    (frame,) = io.read_video(tmp_path / "red.mp4")
    np.testing.assert_allclose(frame.image[4, 4], CORNER[4, 4], atol=5)
