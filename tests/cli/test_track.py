import signal
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest

from bayestrack import io, plot, tracking
from bayestrack.simulation import BoxScene

SCENE = BoxScene(20, (160, 120), rng=0)
BOX = ",".join(map(str, SCENE.boxes[0]))


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("frames").mkdir()
    with io.write_video("clip.mp4", 10) as write:
        for index, frame in enumerate(SCENE):
            write(frame)
            PIL.Image.fromarray(frame).save(f"frames/{index}.bmp")
    np.savetxt("truth.txt", SCENE.boxes + np.array([1, 1, 0, 0]), delimiter=",")


@pytest.mark.parametrize("method", ["default", "color"])
def test_table_video_and_score(cli, method):
    result = cli(
        "track", "clip.mp4", "--truth", "truth.txt", "--video", "o.mp4", "--method", method
    )
    table = pd.read_csv("track.csv")
    assert ",".join(table) == "frame,time,x,y,width,height,confidence,visible"
    assert table.frame.tolist() == list(range(20))
    np.testing.assert_allclose(table.time, np.arange(20) / 10)
    assert table.iloc[0, 2:].tolist() == [*SCENE.boxes[0], 1, 1]
    auc = tracking.score(table.iloc[:, 2:6], SCENE.boxes).auc
    assert auc > 0.7
    assert f"AUC {auc:.3f}, precision 1.000" in result.out
    assert io.read_video("o.mp4").count_frames() == 20


def test_the_seed_is_fixed_and_can_be_set(cli):
    for name, options in [("a.csv", []), ("b.csv", []), ("c.csv", ["--seed", 1])]:
        assert cli("track", "frames", "--box", BOX, "-o", name, *options).code == 0
    assert Path("a.csv").read_text() == Path("b.csv").read_text() != Path("c.csv").read_text()


def test_several_targets_smoothed(cli):
    cli(
        "track",
        "frames",
        "--box",
        BOX,
        "--box",
        "5,5,30,30",
        "--smooth",
        "--fps",
        5,
        "--video",
        "o.mp4",
    )
    table = pd.read_csv("track.csv")
    assert table.target.tolist() == [0, 1] * 20
    assert table.time.iloc[-1] == 3.8
    assert tracking.score(table[table.target == 0].iloc[:, 2:6], SCENE.boxes).auc > 0.7


def test_without_a_box_the_user_drags_one(cli, monkeypatch):
    monkeypatch.setattr(plot, "select_box", lambda image: (10.0, 12.0, 30.0, 20.0))
    cli("track", "frames")
    assert pd.read_csv("track.csv").iloc[0, 2:6].tolist() == [10, 12, 30, 20]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.mp4 --box 1,1,9,9", "does not exist"),
        ("truth.txt --box 1,1,9,9", "video"),
        ("clip.mp4 --box 500,1,9,9 --video o.mp4", "outside"),
        ("clip.mp4 --box 1,1,0,9", "no area"),
        ("clip.mp4 --box 1,1,9", "four numbers"),
        ("clip.mp4", "--box"),
        ("clip.mp4 --truth short.txt", "2 boxes but clip.mp4 has 20 frames"),
        ("clip.mp4 --truth absent.txt", "first frame"),
        ("clip.mp4 --truth truth.txt --box 1,1,9,9 --box 2,2,9,9", "one target"),
        ("clip.mp4 --box 1,1,9,9 -o truth.txt", "--overwrite"),
        ("clip.mp4 --box 1,1,9,9 --video clip.mp4 --overwrite", "also an input"),
        ("clip.mp4 --box 1,1,9,9 -o frames --overwrite", "folder"),
        ("clip.mp4 --box 1,1,9,9 -o nowhere/t.csv", "create it"),
        ("clip.mp4 --box 1,1,9,9 --video o.gif", ".mp4"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(cli, arguments, message):
    Path("short.txt").write_text("1,1,9,9\n" * 2)
    Path("absent.txt").write_text("NaN,NaN,NaN,NaN\n" + "1,1,9,9\n" * 19)
    before = {path: path.stat().st_mtime_ns for path in Path().iterdir()}
    result = cli("track", *arguments.split())
    assert result.code == 1
    assert message in result.err
    assert result.err.count("\n") == 1
    assert {path: path.stat().st_mtime_ns for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "spoil", [Path.touch, lambda path: PIL.Image.new("RGB", (9, 9)).save(path)]
)
def test_a_break_keeps_the_rows_so_far(cli, spoil):
    Path("frames/12.bmp").unlink()
    spoil(Path("frames/12.bmp"))
    result = cli("track", "frames", "--box", BOX, "--video", "o.mp4")
    assert result.code == 1
    assert "first 12 frames are kept" in result.err
    assert len(pd.read_csv("track.csv")) == io.read_video("o.mp4").count_frames() == 12


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_rows_so_far(cli, monkeypatch, number):
    def interrupt_at_frame_6(self, frame, box, confidence):
        if frame.index == 6:
            signal.raise_signal(number)

    monkeypatch.setattr(tracking.HistogramCue, "learn", interrupt_at_frame_6)
    result = cli("track", "clip.mp4", "--box", BOX, "--method", "color")
    assert result.code == 128 + number
    assert "interrupted" in result.err
    assert len(pd.read_csv("track.csv")) == 7


def test_a_second_interrupt_gives_up_only_the_smoothing(cli, monkeypatch):
    def interrupt(*_):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(tracking.HistogramCue, "learn", interrupt)
    monkeypatch.setattr(tracking, "smooth_track", interrupt)
    result = cli("track", "clip.mp4", "--box", BOX, "--method", "color", "--smooth")
    assert result.code == 128 + signal.SIGINT
    assert "not smoothed" in result.err
    assert len(pd.read_csv("track.csv")) == 2


def test_the_demo_writes_to_a_new_folder(cli):
    Path("bayestrack-demo-track").mkdir()
    result = cli("demo")
    folder = Path("bayestrack-demo-track-2").resolve()
    assert f"Wrote {folder / 'track.png'}" in result.out
    assert io.read_video(folder / "track.mp4").count_frames() == 300
    assert float(result.out.split("AUC ")[1][:5]) > 0.8
    assert "lost in 50 of the 50" in result.out
    assert "not an empty folder" in cli("demo", "-o", folder).err
    assert "choose one of" in cli("demo", "nothing").err


def test_version(cli):
    assert cli("--version").out.startswith("bayestrack 0.")
