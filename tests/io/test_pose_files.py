import numpy as np
import pytest
import trimesh

from bayestrack.io import read_camera, read_mesh, read_pose
from tests.pose.scenes import placed

K = np.array([[600.5, 0, 320], [0, 601, 240], [0, 0, 1]])
D = [-0.25, 0.125, 0.001, -0.002, 0.0]
FLAT = K.ravel().tolist()
ROS_YAML = f"""image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: {FLAT}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: {D}
projection_matrix:
  rows: 3
  cols: 4
  data: [500, 0, 300, 0, 0, 500, 200, 0, 0, 0, 1, 0]
"""
ROS_MESSAGE = (
    "header:\n  frame_id: cam\nheight: 480\nwidth: 640\nD: {}\nK: {}\nroi:\n  width: 0\n---\n"
)
ROS_INI = """# oST version 5.0 parameters

[image]

width
640

height
480

[narrow_stereo]

camera matrix
600.5 0 320
0 601 240
0 0 1

distortion
-0.25 0.125 0.001 -0.002 0

projection
500 0 300 0
0 500 200 0
0 0 1 0
"""


@pytest.fixture
def file(tmp_path):
    def write(text, name="file.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def assert_calibrated(camera):
    np.testing.assert_array_equal(camera.matrix, K)
    np.testing.assert_array_equal(camera.distortion, [*D, 0, 0, 0])
    assert camera.size == (640, 480)


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize(
    "keys",
    [("camera_matrix", "distortion_coefficients"), ("cameraMatrix", "distCoeffs"), ("K", "D")],
)
def test_files_written_by_opencv(tmp_path, suffix, keys):
    cv2 = pytest.importorskip("cv2")
    path = tmp_path / f"camera.{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    fields = {"calibration_time": "Sat 10:12:00", "image_width": 640, "image_height": 480}
    for key, value in (fields | {keys[0]: K, keys[1]: np.array([D]).T}).items():
        storage.write(key, value)
    storage.release()
    assert_calibrated(read_camera(path))


@pytest.mark.parametrize(
    "text",
    [
        ROS_YAML,
        "%YAML:1.0\n" + ROS_YAML.replace("camera_matrix:", "camera_matrix: !!opencv-matrix"),
        ROS_MESSAGE.format(D, FLAT),
        ROS_MESSAGE.format(D, FLAT).lower(),
        ROS_INI,
        "\ufeff" + ROS_INI.replace("\n", " \r\n"),
    ],
)
def test_calibrations_as_text(file, text):
    assert_calibrated(read_camera(file(text)))


@pytest.mark.parametrize(
    "text",
    [
        str(K),
        str(K.tolist()),
        "K:\n" + str(K),
        "My camera\n\n600,5;0;320\r\n0;601;240\r\n0;0;1\r\n",
    ],
)
def test_plain_matrices(file, text):
    np.testing.assert_array_equal(read_camera(file(text)).matrix, K)


def test_a_fourth_line_is_the_distortion(file):
    np.testing.assert_array_equal(read_camera(file(f"{K}\n{D}")).distortion[:5], D)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of numbers"),
        (str(np.eye(4)), "three rows of three"),
        (str(K.T), "transpose"),
        (ROS_YAML.replace("plumb_bob", "equidistant"), "fisheye"),
        (ROS_YAML[:130], "not a whole calibration"),
        ("<opencv_storage><K>", "not a whole calibration"),
        ('{"focal": 600}', "no camera_matrix"),
        pytest.param("#" * (2**24 + 1), "limit", id="huge"),
    ],
)
def test_bad_cameras(file, text, message):
    with pytest.raises(ValueError, match=f"file.txt.*{message}"):
        read_camera(file(text))


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply", "off", "glb", "STL"])
def test_mesh_formats(tmp_path, suffix):
    trimesh.creation.box((2, 4, 4)).export(tmp_path / f"box.{suffix}")
    mesh = read_mesh(tmp_path / f"box.{suffix}")
    assert (len(mesh.faces), mesh.radius) == (12, 3)


def test_the_parts_of_a_scene_are_joined_in_place(tmp_path):
    scene = trimesh.Scene(trimesh.creation.box())
    scene.add_geometry(trimesh.creation.box(), transform=placed((4, 0, 0), (0, 0, 0)))
    scene.export(tmp_path / "two.glb")
    np.testing.assert_allclose(read_mesh(tmp_path / "two.glb").centre, [2, 0, 0], atol=1e-12)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", "", "empty"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "empty"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "degenerate"),
        ("a.ply", "hello", "cannot read"),
        ("a.blend", "hello", "cannot read"),
    ],
)
def test_bad_meshes(file, name, text, message):
    with pytest.raises(ValueError, match=message):
        read_mesh(file(text, name))


def test_a_missing_mesh(tmp_path):
    with pytest.raises(FileNotFoundError, match="check the mesh's name"):
        read_mesh(tmp_path / "none.obj")


def test_poses_in_every_layout(tmp_path):
    pose, path = placed(), tmp_path / "pose.txt"
    for rows in (
        pose,
        pose[:3],
        pose.ravel(),
        [pose[:3].ravel()],
        [pose.ravel(), np.eye(4).ravel()],
    ):
        np.savetxt(path, rows, "%.4f")
        np.testing.assert_allclose(read_pose(path), pose, atol=1e-4)
    np.savetxt(path, K)
    with pytest.raises(ValueError, match="3x3 numbers, but a pose is a 4x4"):
        read_pose(path)
