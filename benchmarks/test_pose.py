"""The speed of pose tracking, beside OpenCV's `rapid`."""

import copy
import subprocess
import sys
import time

import numpy as np
import pytest

from bayestrack import plot, simulation
from bayestrack.pose import Mesh, PoseTracker, trimmed_icp
from tests.pose.scenes import VGA, image_box, placed, recording

cv2 = pytest.importorskip("cv2")
RAPID = "OpenCV's `rapid` with 100 lines of length 20 and 5 iterations"


def rapid(frames, poses, mesh, matrix):
    """It loses these objects, so each frame starts from the last true pose, and is a full job."""
    vertices, faces = mesh.vertices.astype("f4")[:, None], mesh.faces.astype("i4")[:, None]
    starts = [(cv2.Rodrigues(pose[:3, :3])[0], pose[:3, 3:].copy()) for pose in poses[:-1]]

    def run():
        for frame, (turn, shift) in zip(frames[1:], starts, strict=True):
            turn, shift = turn.copy(), shift.copy()
            for _ in range(5):
                _, turn, shift, _ = cv2.rapid.rapid(
                    frame, 100, 20, vertices, faces, matrix, turn, shift
                )

    return run


def ours(frames, poses, mesh, matrix, **options):
    """Each round starts with no viewpoints worked out, as a user's one pass does."""
    first = PoseTracker(frames[0], poses[0], mesh=mesh, camera_matrix=matrix, rng=0, **options)

    def run():
        tracker = copy.deepcopy(first)
        for frame in frames[1:]:
            tracker.update(frame)

    return run


def vase(n_faces):
    side = round((n_faces / 2) ** 0.5)
    heights = np.linspace(0, 0.15, side + 1)
    profile = np.column_stack([0.035 + 0.01 * np.sin(50 * heights), heights])
    mesh = simulation.revolved_mesh(profile, side)
    return mesh.vertices * [1.4, 1, 1], mesh.faces


def filmed(mesh, n_frames=30, scale=1):
    matrix, size = np.diag([scale, scale, 1]) @ VGA, (640 * scale, 480 * scale)
    clip = simulation.orbit(mesh, matrix, n_frames=n_frames, degrees=n_frames, size=size, rng=0)
    return *zip(*clip, strict=True), mesh, matrix


@pytest.mark.parametrize("name", ["cube", "castle"])
def test_recorded_frame(race, data, name):
    clip = recording(data, name)
    job = clip.frames, clip.poses, clip.mesh, clip.matrix
    what = f"Pose in a 640x480 frame, mean over ViSP's {name} sequence"
    race(what, ours(*job), rapid(*job), RAPID, at_least=2, per=len(clip.frames) - 1)


@pytest.mark.parametrize("name", ["cup", "vase"])
def test_rendered_frame(race, name):
    job = filmed(
        simulation.cup_mesh() if name == "cup" else Mesh(*vase(100_000)),
        30 if name == "cup" else 10,
    )
    what = f"Pose in a 640x480 frame, a rendered {name} of {len(job[2].faces):,} faces"
    race(what, ours(*job), rapid(*job), "`rapid`", at_least=2, per=len(job[0]) - 1, rounds=2)


def test_large_frame(race):
    job = filmed(simulation.cup_mesh(), 12, scale=3)
    race("Pose in a 1920x1440 frame, the rendered cup", ours(*job), per=11)


def test_edges_alone(race):
    job = filmed(simulation.cup_mesh(), 12)
    what = 'Pose in a 640x480 frame with `method="edges"`, the rendered cup'
    race(what, ours(*job, method="edges"), per=11, rounds=3)


def test_lost_frame(race, data):
    cube = recording(data, "cube")
    tracker = PoseTracker(
        cube.frames[0], cube.poses[0], mesh=cube.mesh, camera_matrix=cube.matrix, rng=0
    )
    empty = cube.frames[0].copy()
    empty[230:380, 180:350] = empty[230:380, :170]
    what = "Searching a whole 640x480 frame for the lost cube"
    race(what, lambda: [tracker.update(empty) for _ in range(10)], per=10, rounds=3)
    assert not tracker.estimate.visible


def test_start_from_a_box(race):
    (frame,), (pose,), cup, _ = filmed(simulation.cup_mesh(), 1)
    shape = {"vertices": cup.vertices, "faces": cup.faces, "camera_matrix": VGA}
    box = image_box(cup, pose, VGA, 0.05)
    race(
        "First pose from a box, the rendered cup",
        lambda: PoseTracker(frame, box=box, **shape),
        rounds=2,
    )


@pytest.mark.parametrize("n_faces", [10_000, 100_000, 1_000_000])
def test_preparing_a_mesh(figure, n_faces):
    vertices, faces = vase(n_faces)
    start = time.perf_counter()
    mesh = Mesh(vertices, faces)
    assert not len(mesh.spin_axes)
    ready = time.perf_counter() - start
    mesh.prepare(0.7)
    whole = time.perf_counter() - start
    figure(
        f"Preparing a mesh of {len(faces):,} faces: until ready; with all 2,402 viewpoints",
        f"{ready:.2f} s; {whole:.1f} s",
        "under 10 s",
        whole < 10,
    )


@pytest.mark.parametrize("n", [1000, 10_000])
def test_trimmed_icp(race, n):
    source, pose = (
        np.random.default_rng(0).uniform(-1, 1, (n, 3)),
        placed((0.02, 0, 0), (0, 0.03, 0)),
    )
    target = source @ pose[:3, :3].T + pose[:3, 3]
    race(f"`trimmed_icp` on {n:,} points in 3D", lambda: trimmed_icp(source, target), rounds=2)


def test_render(race):
    bodies, view = simulation.table_clutter(0), simulation.look_at((0.6, 0, 0.5), (0, 0, 0))
    race(
        "Rendering a cluttered table at 640x480, with noise",
        lambda: simulation.render(bodies, VGA, view, noise=3),
    )


def test_overlay(race):
    (frame,), (pose,), cup, _ = filmed(simulation.cup_mesh(), 1)
    tracker = PoseTracker(frame, pose, mesh=cup, camera_matrix=VGA)
    race(
        "`draw_pose` at 640x480",
        lambda: plot.draw_pose(frame, tracker.estimate, cup, tracker.camera),
    )


def test_command(race, data, tmp_path):
    folder = data / "pose" / "cube"
    command = [sys.executable, "-m", "bayestrack", "pose", folder / "frames", "--overwrite"]
    for option, name in (
        ("--mesh", "model.obj"),
        ("--camera", "camera.txt"),
        ("--start", "poses.txt"),
    ):
        command += [option, folder / name]
    race(
        "`bayestrack pose` in a new process, on the cube's 99 PNG files",
        lambda: subprocess.run(
            [*command, "-o", tmp_path / "poses.csv"], check=True, capture_output=True
        ),
        rounds=2,
    )
