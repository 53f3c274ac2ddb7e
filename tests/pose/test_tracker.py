import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bayestrack import simulation
from bayestrack.pose import Mesh, PinholeCamera, PoseTracker
from tests.pose import stress
from tests.pose.scenes import (
    PAPER,
    VGA,
    K,
    backdrop,
    bracket,
    circled,
    errors,
    film,
    image_box,
    picture,
    placed,
    recording,
    table_1_errors,
    track,
    wander,
)

MESH = bracket()
POSES = wander(MESH)


@pytest.fixture(scope="module")
def frames():
    return film(MESH, POSES)


def start(frames, **options):
    return PoseTracker(frames[0], POSES[0], mesh=MESH, camera_matrix=K, rng=0, **options)


def assert_follows(estimates, poses, mesh=MESH, metres=0.005, degrees=2.0, symmetric=False):
    error = errors(estimates, poses, mesh, symmetric)
    assert all(estimate.visible for estimate in estimates)
    assert error.distance.max() < metres
    assert error.degrees.max() < degrees


def normalized_squares(estimates, poses):
    """Their mean is 1 if the covariances are right."""
    squares = []
    for estimate, pose in zip(estimates, poses, strict=True):
        turn = Rotation.from_matrix(pose[:3, :3] @ estimate.pose[:3, :3].T).as_rotvec()
        error = np.append(pose[:3, 3] - estimate.pose[:3, 3], turn)
        squares.append(error @ np.linalg.solve(estimate.covariance, error) / 6)
    return squares


def test_castle(data):
    castle = recording(data, "castle")
    estimates = track(castle.frames, castle.poses[0], castle.mesh, castle.matrix)
    error = errors(estimates, castle.poses[1:], castle.mesh)
    assert error.success.all()
    assert np.median(error.distance) <= 0.002
    assert np.median(error.degrees) <= 1.3


def test_real_cube_at_full_and_quarter_rate(data):
    cube = recording(data, "cube")
    for step, share in ((1, 0.95), (4, 0.85)):
        estimates = track(cube.frames[::step], cube.poses[0], cube.mesh, cube.matrix)
        assert errors(estimates, cube.poses[step::step], cube.mesh).success.mean() >= share


def test_the_covariance_fits_the_errors_on_real_frames(data):
    cube = recording(data, "cube")
    estimates = track(cube.frames, cube.poses[0], cube.mesh, cube.matrix)
    assert 0.3 < np.mean(normalized_squares(estimates, cube.poses[1:])) < 2


@pytest.mark.parametrize("name", ["cube", "castle"])
def test_clutter_is_not_taken_for_a_covered_object(data, name):
    clip = recording(data, name)
    frames, covered = [frame[..., 1].copy() for frame in clip.frames[:36]], range(16, 26)
    for i in covered:
        x, y, width, height = image_box(clip.mesh, clip.poses[i], clip.matrix, 0.1).astype(int)
        patch = np.s_[y : y + height, x : x + width]
        frames[i][patch] = frames[i][::-1, ::-1][patch]
    estimates = track(frames, clip.poses[0], clip.mesh, clip.matrix)
    assert not any(estimates[i - 1].visible for i in covered)
    assert errors(estimates, clip.poses[1:36], clip.mesh).success[-5:].all()


def test_a_rough_start_on_real_frames_is_corrected(data):
    cube = recording(data, "cube")
    rough = cube.poses[0] @ placed((0.012, -0.012, 0.01), (0.05, 0.06, -0.04))
    estimates = track(cube.frames[:10], rough, cube.mesh, cube.matrix)
    assert errors(estimates, cube.poses[1:10], cube.mesh).success.all()


@pytest.mark.parametrize("name", ["bowl", "glass", "flute", "cup"])
def test_half_the_errors_of_table_1(name):
    mesh = getattr(simulation, f"{name}_mesh")()
    frames, poses = zip(*simulation.orbit(mesh, VGA, n_frames=40, degrees=40, rng=1), strict=True)
    assert not (table_1_errors(name, mesh, frames, poses) > np.divide(PAPER[name], 2)).any()


@pytest.mark.parametrize("method", ["combined", "edges"])
def test_follows_a_non_convex_object(frames, method):
    assert_follows(track(frames, POSES[0], MESH, method=method), POSES[1:])


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[..., 0],
        lambda frame: frame[..., :1].copy(),
        lambda frame: np.dstack([frame, frame[..., 0]]),
        lambda frame: np.broadcast_to(frame, frame.shape),
    ],
    ids=["gray", "one channel", "rgba", "read-only"],
)
def test_kinds_of_frame(frames, convert):
    assert_follows(track([convert(frame) for frame in frames], POSES[0], MESH), POSES[1:])


def test_units_origin_and_winding_do_not_matter(frames):
    shift = np.eye(4)
    shift[:3, 3] = [300, -2000, 50]
    faces = MESH.faces.copy()
    faces[::2] = faces[::2, ::-1]
    corners = (1000 * MESH.vertices + shift[:3, 3])[faces].reshape(-1, 3)  # as in an STL file
    mesh = Mesh(corners, np.arange(len(corners)).reshape(-1, 3))
    scale = np.diag([1000, 1000, 1000, 1])
    poses = [scale @ pose @ np.linalg.inv(shift @ scale) for pose in POSES]
    assert_follows(track(frames, poses[0], mesh), poses[1:], mesh, metres=5)


@pytest.mark.parametrize(
    "mesh",
    [
        simulation.box_mesh((0.1, 0.07, 0.05), open_top=True),
        Mesh([[0, 0, 0], [0.12, 0, 0], [0.1, 0, 0.08], [0, 0, 0.1]], [[0, 1, 2], [0, 2, 3]]),
    ],
    ids=["open box", "flat plate"],
)
def test_open_meshes(mesh):
    poses = wander(mesh)
    assert_follows(track(film(mesh, poses), poses[0], mesh), poses[1:], mesh, degrees=3)


def test_a_hundred_thousand_faces():
    heights = np.linspace(0, 0.12, 201)
    vase = simulation.revolved_mesh(
        np.column_stack([0.03 + 0.01 * np.sin(50 * heights), heights]), 250
    )
    dense = Mesh(vase.vertices * [1.4, 1, 1], vase.faces)
    poses = wander(dense, 8)
    assert len(dense.faces) == 100_000
    assert_follows(track(film(dense, poses), poses[0], dense), poses[1:], dense, degrees=3)


@pytest.mark.parametrize("method", ["combined", "edges"])
def test_lens_distortion(method):
    cv2 = pytest.importorskip("cv2")
    distortion = np.array([-0.9, 0.8, 0.01, -0.01, 0.0])
    poses = [pose + placed((0.08, 0.04, 0), (0, 0, 0)) - np.eye(4) for pose in POSES[:8]]
    grid = np.mgrid[:240, :320][::-1].reshape(2, -1).T.astype(float)
    source = cv2.undistortPoints(grid[:, None], K, distortion, P=K).reshape(240, 320, 2)
    bent = [cv2.remap(f, source.astype("f4"), None, cv2.INTER_LINEAR) for f in film(MESH, poses)]
    assert_follows(track(bent, poses[0], MESH, distortion=distortion, method=method), poses[1:])
    assert errors(track(bent, poses[0], MESH), poses[1:], MESH).distance.max() > 0.01


def sphere():
    angles = np.linspace(0, np.pi, 25)
    return simulation.revolved_mesh(0.05 * np.column_stack([np.sin(angles), np.cos(angles)]), 48)


@pytest.mark.parametrize("mesh", [simulation.glass_mesh(), sphere()], ids=["glass", "sphere"])
def test_symmetric_objects_do_not_spin(mesh):
    poses = [placed((0.04 * np.sin(t / 6), 0, 0.5), about=mesh.centre) for t in range(40)]
    estimates = track(film(mesh, poses), poses[0], mesh)
    assert_follows(estimates, poses[1:], mesh, degrees=5)
    axis = estimates[-1].pose[:3, 2]
    assert axis @ estimates[-1].covariance[3:, 3:] @ axis > 3


def test_the_covariance_covers_the_errors_within_a_factor_of_ten(frames):
    estimates = track(frames, POSES[0], MESH)
    assert min(np.linalg.eigvalsh(estimate.covariance).min() for estimate in estimates) > 0
    assert 0.01 < np.mean(normalized_squares(estimates, POSES[1:])) < 2


def test_a_rough_start_pose_is_corrected(frames):
    rough = POSES[0] @ placed((0.005, -0.004, 0.003), (0.05, -0.06, 0.04))
    assert_follows(track(frames, rough, MESH)[3:], POSES[4:])


def test_a_jump_of_most_of_its_width(frames):
    pose = POSES[0] + placed((0.1, 0.03, 0), (0, 0, 0)) - np.eye(4)
    assert_follows([start(frames).update(picture(MESH, pose))], [pose], metres=0.01, degrees=3)


def test_follows_behind_a_bar():
    bar = simulation.Body(
        simulation.box_mesh((0.012, 0.4, 0.01)), (60, 60, 220), placed((0.04, 0, 0.3), (0, 0, 0))
    )
    assert_follows(track(film(MESH, POSES, others=[bar]), POSES[0], MESH), POSES[1:], degrees=3)


@pytest.mark.parametrize("method", ["combined", "edges"])
@pytest.mark.parametrize("kind", ["background", "black", "noise"])
def test_a_vanished_object_is_lost_and_found_again(frames, kind, method):
    tracker = start(frames, method=method)
    last = tracker.update(frames[1])
    rng = np.random.default_rng(0)
    for i in range(4):
        noise = rng.integers(0, 256, frames[0].shape, np.uint8)
        lost = tracker.update(
            {"background": picture(MESH, None, seed=i), "black": 0 * noise, "noise": noise}[kind]
        )
        assert not lost.visible
        assert lost.confidence < 0.5
        assert np.trace(lost.covariance) > np.trace(last.covariance)
        np.testing.assert_array_equal(lost.pose, last.pose)
        last = lost
    assert_follows([tracker.update(frames[2])], POSES[2:3])


def test_found_again_elsewhere_and_turned(frames):
    tracker = start(frames)
    for _ in range(3):
        tracker.update(picture(MESH, None))
    pose = placed((-0.1, 0.05, 0.6), (0.4, 1.0, -1.5))
    estimates = [tracker.update(frame) for frame in film(MESH, [pose] * 9)]
    assert_follows(estimates[-1:], [pose])


def test_a_cloud_or_a_taken_box_chooses_between_twins(frames):
    left, right = placed((-0.11, 0, 0.55)), placed((0.11, 0, 0.55))
    twins = picture(MESH, left, others=[simulation.Body(MESH, (250, 120, 30), right)])
    lost = start(frames)
    for _ in range(3):
        lost.update(picture(MESH, None))
    for pose, other in ((left, right), (right, left)):
        cloud = pose[:3, 3] + np.random.default_rng(0).normal(0, 0.01, (50, 3))
        assert_follows([copy.deepcopy(lost).update(twins, positions=cloud)], [pose])
        assert_follows([copy.deepcopy(lost).update(twins, taken=[image_box(MESH, other)])], [pose])
    assert not lost.update(twins, positions=[[0, 0, -1]]).visible


def test_a_look_alike_that_was_there_all_along_is_not_taken_for_it():
    own, later = placed((-0.11, 0.06, 0.55)), placed((-0.08, -0.08, 0.6))
    twin = [simulation.Body(MESH, (250, 120, 30), placed((0.1, 0, 0.5)))]
    estimates = track(film(MESH, [own] * 2 + [None] * 8 + [later] * 3, others=twin), own, MESH)
    assert not any(estimate.visible for estimate in estimates[1:9])
    assert_follows(estimates[-1:], [later])


def test_a_handle_that_shows_corrects_a_turn_that_hid_it():
    cup = simulation.cup_mesh()
    pose = placed((0, 0, 0.5), (2.1, 0, 0))
    wrong = pose @ placed((0, 0, 0), (0, 0, np.pi / 2))
    assert_follows(track(film(cup, [pose] * 5) * 12, wrong, cup)[-1:], [pose], cup, degrees=3)


def test_the_ground_shows_the_turn_while_the_handle_is_hidden():
    cup = simulation.cup_mesh()
    clip = simulation.orbit(cup, VGA, n_frames=25, start=160, degrees=36, rng=2)
    frames, poses = zip(*clip, strict=True)
    assert_follows(track(frames, poses[0], cup, VGA), poses[1:], cup, metres=0.01, degrees=3)


def test_faint_speckles_show_the_turn_while_the_handle_is_hidden():
    cup, rng = simulation.cup_mesh(), np.random.default_rng(0)
    speckled = rng.normal(1, 0.03, (len(cup.faces), 1)) * [200, 60, 50]
    there_and_back = 180 + 20 * np.sin(np.arange(45) / 12)
    frames, poses = circled(cup, there_and_back, backdrop((640, 480)), speckled, rng)
    assert_follows(track(frames, poses[0], cup, VGA), poses[1:], cup, metres=0.015, degrees=4)


def test_a_turn_that_nothing_shows_is_unknown_until_the_handle_comes_out():
    cup = simulation.cup_mesh()
    behind = placed((0, 0, 0.5), (2.0, 0, 0)) @ placed((0, 0, 0), (0, 0, 1.0))
    poses = [behind @ placed((0, 0, 0), (0, 0, 0.04 * t)) for t in range(50)]
    estimates = track(film(cup, poses), poses[0], cup)
    off = np.radians(errors(estimates, poses[1:], cup).degrees)
    deviations = np.sqrt([e.pose[:3, 2] @ e.covariance[3:, 3:] @ e.pose[:3, 2] for e in estimates])
    assert off.max() > 0.5
    assert (off < 3 * deviations).all()
    assert off[-5:].max() < 0.05
    assert deviations[-1] < 0.1


def test_a_start_that_cannot_tell_two_rotations_apart_says_so():
    tray = simulation.box_mesh((0.12, 0.08, 0.05), open_top=True)
    side_on = placed((0, 0, 0.5), (np.pi / 2, 0, 0), (0, 0, 0.025)) @ placed((0, 0, 0), (0, 0, 0.6))
    for pose, known in ((side_on, False), (placed(turn=(2.3, 0.5, 0.3)), True)):
        box = image_box(tray, pose, margin=0.05)
        start = PoseTracker(picture(tray, pose), box=box, mesh=tray, camera_matrix=K).estimate
        assert start.visible
        assert (np.trace(start.covariance[3:, 3:]) < 0.01) == known


def test_a_box_is_searched_again_until_the_object_is_in_it(frames):
    box = image_box(MESH, POSES[0], margin=0.05)
    tracker = PoseTracker(picture(MESH, None), box=box, mesh=MESH, camera_matrix=K, rng=0)
    assert not tracker.estimate.visible
    tracker = pickle.loads(pickle.dumps(tracker))
    assert_follows([tracker.update(frame) for frame in frames[:3]], POSES[:3])


def test_a_track_does_not_slip_after_a_face_on_view(data):
    assert set(stress.play(stress.rendered(data, "tumbles", 9))) <= {"right", "admitted"}


def test_a_near_copy_is_left_when_the_object_returns(data):
    assert stress.play(stress.rendered(data, "look-alike", 43))[-15:] == ["right"] * 15


@pytest.mark.parametrize(
    ("kind", "seed"),
    [("covered", 17), ("twin", 0), ("twin", 52), ("look-alike", 1)],
)
def test_no_confident_wrong_pose(data, kind, seed):
    verdicts = stress.play(stress.rendered(data, kind, seed))
    assert "wrong" not in verdicts
    assert verdicts[25] == "lost"
    assert verdicts[-1] != "lost"


def test_an_object_that_leaves_the_frame_is_lost():
    poses = [placed((0.012 * t, 0, 0.5)) for t in range(28)]
    estimates = track(film(MESH, poses), poses[0], MESH)
    seen = np.array([estimate.visible for estimate in estimates])
    assert seen[:14].all()
    assert not seen[-4:].any()
    assert errors(estimates, poses[1:], MESH).success[seen].all()


def test_a_start_where_there_is_no_object_is_not_confident():
    for frame in (picture(MESH, None), np.zeros((240, 320), np.uint8)):
        assert not any(estimate.visible for estimate in track([frame] * 4, POSES[0], MESH))
        assert (
            not PoseTracker(frame, box=(90, 90, 60, 60), mesh=MESH, camera_matrix=K)
            .update(0 * frame)
            .visible
        )


def test_a_pose_reversed_in_depth_is_put_right():
    flute = simulation.flute_mesh()
    pose = placed((0, 0, 0.6), (np.pi / 2 + 0.3, 0, 0), flute.centre)
    wrong = placed((0, 0, 0.6), (np.pi / 2 - 0.3, 0, 0), flute.centre)
    estimates = track(film(flute, [pose] * 30), wrong, flute)
    assert_follows(estimates[-1:], [pose], flute, symmetric=True)


def test_texture_shows_the_spin_of_a_symmetric_object():
    can = simulation.revolved_mesh([(0.04, height) for height in np.linspace(0, 0.12, 13)], 48)
    shades = ndimage.zoom(np.random.default_rng(0).uniform(0.4, 1, (6, 24)), (2, 4), order=0)
    poses = [
        placed(turn=(2, 0, 0), about=can.centre) @ placed((0, 0, 0), (0, 0, 0.02 * t))
        for t in range(20)
    ]
    frames = film(can, poses, color=np.outer(shades.ravel(), (250, 220, 60)))
    assert_follows(track(frames, poses[0], can), poses[1:], can, degrees=5)


@pytest.mark.parametrize("turn", [(2.0, 0.5, 0.3), (-0.7, 1.1, 2.0), (0.3, -2.2, 0.6)])
def test_start_from_a_rough_box_or_a_cloud(turn):
    pose = placed((0.06, -0.03, 0.5), turn)
    frame = picture(MESH, pose)
    box = image_box(MESH, pose, margin=0.08) + np.array([3, -4, 0, 0])
    cloud = pose[:3, 3] + np.random.default_rng(0).normal(0.01, 0.03, (200, 3))
    for hint in ({"box": box}, {"positions": cloud}):
        tracker = PoseTracker(frame, mesh=MESH, camera_matrix=K, **hint)
        assert_follows([tracker.estimate], [pose])
        np.testing.assert_allclose(tracker.box, image_box(MESH, pose), atol=3)


def test_edges_alone_try_rotation_hypotheses():
    pose = POSES[0] @ placed(MESH.centre, (0, 0, np.pi / 2), MESH.centre)
    tracker = start([picture(MESH, POSES[0])], method="edges")
    assert_follows([tracker.update(picture(MESH, pose))], [pose])


@pytest.mark.parametrize("method", ["combined", "edges"])
def test_pickled_and_threaded_copies_give_the_same_results(frames, method):
    clip = [*frames[2:5], *[picture(MESH, None)] * 2, *frames[5:9]]
    tracker = start(frames, method=method)
    tracker.update(frames[1])

    def finish(tracker):
        return [tracker.update(frame).pose for frame in clip]

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(finish, [pickle.loads(pickle.dumps(tracker)), tracker])
    np.testing.assert_array_equal(first, second)


def test_a_refused_frame_or_an_edited_result_leaves_the_track_alone(frames):
    tracker = start(frames)
    tracker.estimate.pose[:] = 0
    with pytest.raises(ValueError, match="one size"):
        tracker.update(frames[1][:100])
    with pytest.raises(TypeError, match="uint8"):
        tracker.update(frames[1] / 255)
    with pytest.raises(ValueError, match="positions must have shape"):
        tracker.update(frames[1], positions=[1, 2])
    np.testing.assert_array_equal(
        tracker.update(frames[1]).pose, start(frames).update(frames[1]).pose
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vertices": [], "faces": []}, "mesh is empty"),
        ({"vertices": np.zeros((24, 3))}, "degenerate"),
        ({"vertices": np.outer(np.arange(24), [1, 2, 3])}, "degenerate"),
        ({"vertices": MESH.vertices * np.nan}, "NaN"),
        ({"vertices": MESH.vertices.T}, r"shape \(n, 3\)"),
        ({"faces": MESH.faces + 1}, "count them from 0"),
        ({"faces": [[0, 1, 2, 3]]}, "triangles"),
        ({"faces": MESH.vertices, "vertices": MESH.faces}, "swapped"),
        ({"faces": np.broadcast_to([0, 1, 2], (2_000_001, 3))}, "limit"),
        ({"vertices": 1000 * MESH.vertices}, "units may differ"),
        ({"vertices": 100 * (MESH.vertices + 1)}, "units may differ"),
        ({"vertices": MESH.vertices / 1000}, "units may differ"),
        ({"pose": placed((0, 0, 500))}, "units may differ"),
        ({"pose": placed((0, 0, -0.5))}, "behind the camera"),
        ({"pose": placed((1, 0, 0.5))}, "out of view"),
        ({"pose": np.eye(3)}, "4x4"),
        ({"pose": POSES[0].T}, "transpose"),
        ({"pose": POSES[0] @ np.diag([2, 2, 2, 1])}, "no rotation"),
        ({"pose": POSES[0] @ np.diag([-1, 1, 1, 1])}, "reflection"),
        ({"pose": POSES[0] * np.nan}, "finite"),
        ({"pose": "start.txt"}, "array of numbers"),
        ({"pose": None}, "exactly one"),
        ({"box": (1, 1, 50, 50)}, "exactly one"),
        ({"pose": None, "box": (900, 1, 50, 50)}, "outside"),
        ({"pose": None, "box": (9, 9, 3, 3)}, "too small"),
        ({"pose": None, "positions": [[0, 0, -1]]}, "none of the positions"),
        ({"camera_matrix": K.T}, "transpose"),
        ({"camera_matrix": np.eye(4)}, "3x3"),
        ({"camera_matrix": np.eye(3)}, "in pixels"),
        ({"camera_matrix": K * [-1, 1, 1]}, "positive focal"),
        ({"distortion": [0.1, 0.2, 0.3]}, "k1, k2, p1, p2"),
        (
            {"camera_matrix": None, "camera": PinholeCamera(K, size=(640, 480))},
            "calibrated at 640x480",
        ),
        ({"camera_matrix": None}, "camera_matrix="),
        ({"mesh": MESH}, "either vertices"),
        ({"method": "color"}, "'combined' or 'edges'"),
    ],
)
def test_bad_input(frames, change, message):
    good = {"pose": POSES[0], "vertices": MESH.vertices, "faces": MESH.faces, "camera_matrix": K}
    with pytest.raises((ValueError, TypeError), match=message):
        PoseTracker(frames[0], **good | change)


@pytest.mark.kernel
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # uncompiled, empty pixels divide by zero
def test_every_cue_and_the_search_on_a_few_frames():
    box = simulation.box_mesh(1.0)
    cells = np.mgrid[:4, :3, :1].reshape(3, -1).T
    vertices = (box.vertices + cells[:, None]).reshape(-1, 3) * 0.025
    slab = Mesh(vertices, (box.faces + 8 * np.arange(12)[:, None, None]).reshape(-1, 3))
    colors = np.outer(np.repeat([1, 0.5] * 6, 12), (255, 230, 40))
    poses = [placed((x, 0, 0.5), (0.5, 0.4, 0), slab.centre) for x in (0, 0.003, 0.09)]
    plain = simulation.box_mesh((0.1, 0.075, 0.025))
    mesh = Mesh(plain.vertices + np.array([0.0375, 0.025, 0]), plain.faces)
    matrix = K * [[0.5], [0.5], [1]]
    options = {"size": (160, 120), "light": (0, -0.5, -1)}
    frames = [
        simulation.render([simulation.Body(slab, colors, pose)], matrix, **options)
        for pose in poses
    ]
    estimates = track(frames, poses[0], mesh, matrix, distortion=[1e-6, 0, 0, 0])
    assert_follows(estimates, poses[1:], mesh, metres=0.02, degrees=6)
