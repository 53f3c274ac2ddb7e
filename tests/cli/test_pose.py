import numpy as np
import pandas as pd
import PIL.Image
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from bayestrack import io
from tests.pose.scenes import K, bracket, film, image_box, wander

MESH = bracket()
POSES = wander(MESH, 6)
COMMAND = ["pose", "frames", "--mesh", "part.stl", "--camera", "camera.txt", "-o", "poses.csv"]
START = ["--start", "start.txt"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frames").mkdir()
    for i, frame in enumerate(film(MESH, [*POSES, None])):
        PIL.Image.fromarray(frame).save(f"frames/{i}.png", compress_level=0)
    trimesh.Trimesh(MESH.vertices, MESH.faces).export("part.stl")
    np.savetxt("camera.txt", K)
    np.savetxt("start.txt", POSES[0])
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        START,
        [*START, "--method", "edges"],
        ["--box", ",".join(map(str, image_box(MESH, POSES[0])))],
    ],
)
def test_writes_a_row_for_every_frame(cli, options):
    result = cli(*COMMAND, *options)
    assert result.code == 0, result.err
    assert "6 of 7 frames" in result.err
    table, truth = pd.read_csv("poses.csv"), np.array(POSES)
    assert ",".join(table) == "frame,time,x,y,z,qx,qy,qz,qw,confidence,visible"
    assert table.visible.tolist() == [1] * 6 + [0]
    np.testing.assert_allclose(table.loc[:5, "x":"z"], truth[:, :3, 3], atol=0.005)
    turns = Rotation.from_quat(table.loc[:5, "qx":"qw"].to_numpy(copy=True)).as_matrix()
    np.testing.assert_allclose(turns, truth[:, :3, :3], atol=0.03)


def test_the_overlay_is_green_then_red(cli):
    assert cli(*COMMAND, *START, "--video", "out.mp4").code == 0
    frames = np.array([frame.image for frame in io.read_video("out.mp4")], int)
    green = (frames[..., 1] - frames[..., 0] > 140).sum(axis=(1, 2))
    assert len(frames) == 7
    assert green[:6].min() > 100 > green[6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--start"),
        ([*START, "--box", "1,2,30,40"], "not both"),
        (["--start", "camera.txt"], "4x4"),
        ([*START, "--camera", "start.txt"], "three rows of three"),
        ([*START, "--mesh", "none.obj"], "none.obj"),
        ([*START, "-o", "start.txt", "--overwrite"], "also an input"),
    ],
)
def test_mistakes_leave_no_output(cli, folder, options, message):
    result = cli(*COMMAND, *options)
    assert result.code == 1
    assert message in result.err
    assert not list(folder.glob("poses*"))


def test_an_existing_output_is_kept_unless_asked(cli, folder):
    (folder / "poses.csv").write_text("mine")
    assert cli(*COMMAND, *START).code == 1
    assert (folder / "poses.csv").read_text() == "mine"
    assert cli(*COMMAND, *START, "--overwrite").code == 0
