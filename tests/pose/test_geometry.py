import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bayestrack import simulation
from bayestrack.io import read_mesh
from bayestrack.pose import Mesh, PinholeCamera, rasterize
from bayestrack.pose._atlas import _N_ROLLS, _match_outlines
from bayestrack.pose._grain import Grain
from bayestrack.pose._ground import Ground
from bayestrack.pose._lines import as_pixels
from bayestrack.pose._rigid import moved, step_between
from bayestrack.pose._solve import inverse
from bayestrack.pose._viewpoint import sample_viewpoint
from tests.pose.scenes import K, bracket, placed

seeds = st.integers(0, 2**32 - 1)


@pytest.mark.kernel
@given(seeds, st.sampled_from([0, 4, 5, 8]))
def test_projection_agrees_with_opencv(seed, n_terms):
    cv2 = pytest.importorskip("cv2")
    rng = np.random.default_rng(seed)
    distortion, points = (
        rng.normal(0, 0.03, n_terms),
        rng.uniform(-0.4, 0.4, (5, 3)) + np.eye(3)[2] * 1.5,
    )
    camera = PinholeCamera(K, distortion)
    pixels, slopes = cv2.projectPoints(
        points, np.zeros(3), np.zeros(3), K, distortion if n_terms else None
    )
    np.testing.assert_allclose(camera.project(points), pixels[:, 0], atol=1e-8)
    np.testing.assert_allclose(camera._project(points)[1].reshape(-1, 3), slopes[:, 3:6], atol=1e-7)
    np.testing.assert_allclose(camera.rays(pixels), points / points[:, 2:], atol=1e-9)


@pytest.mark.kernel
def test_points_behind_the_camera_or_past_the_fold_of_the_lens_have_no_pixel():
    assert np.isnan(PinholeCamera(K, [-0.3, 0, 0, 0]).project([[0, 0, -1], [1.8, 0, 1]])).all()
    with pytest.raises(ValueError, match="shape"):
        PinholeCamera(K).project([[1, 2]])


@given(seeds)
def test_steps_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    pose, step = placed(rng.normal(size=3), rng.normal(size=3)), rng.uniform(-1.5, 1.5, 6)
    expected = Rotation.from_rotvec(step[3:]).as_matrix() @ pose[:3, :3]
    np.testing.assert_allclose(moved(pose, step)[:3, :3], expected, atol=1e-12)
    np.testing.assert_allclose(step_between(pose, moved(pose, step)), step, atol=1e-9)
    root = rng.normal(size=(6, 9))
    np.testing.assert_allclose(inverse(root @ root.T) @ root @ root.T, np.eye(6), atol=1e-8)


def hits(mesh, eye, points):
    """A naive ray caster: the nearest hit on each ray, where 1 is the point itself."""
    a, b, c = ((mesh.vertices - mesh.centre) / mesh.radius)[mesh.faces[mesh._solid].T]
    nearest = []
    for point in points:
        system = np.stack([np.broadcast_to(point - eye, a.shape), a - b, a - c], axis=2)
        along, s, t = np.linalg.solve(system, (a - eye)[..., None])[..., 0].T
        nearest.append(along[(s >= 0) & (t >= 0) & (s + t <= 1)].min(initial=np.inf))
    return np.array(nearest)


@pytest.mark.parametrize("mesh", [bracket(), simulation.cup_mesh(12)], ids=["bracket", "cup"])
@pytest.mark.parametrize("eye", [(3.0, 4.1, 2.2), (-1.1, 0.3, -0.9)])
def test_viewpoints_agree_with_a_ray_caster(mesh, eye):
    eye = np.array(eye)
    view = sample_viewpoint(*mesh._surface, eye)
    place, tangent = view.contour[:, :3], view.contour[:, 3:6]
    outward = np.cross(tangent, place - eye)
    outward *= 3e-4 / np.linalg.norm(outward, axis=1, keepdims=True)
    assert np.isinf(hits(mesh, eye, place + outward)).mean() > 0.98
    assert np.isfinite(hits(mesh, eye, place - outward)).all()
    assert (hits(mesh, eye, view.inner[:, :3]) > 0.99).mean() > 0.95
    np.testing.assert_allclose(hits(mesh, eye, view.surface[:, :3]), 1, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "n_axes"), [("glass", 1), ("flute", 1), ("bowl", 1), ("cup", 0), ("box", 0)]
)
def test_axes_of_symmetry_are_found_at_any_tilt(name, n_axes):
    upright, pose = getattr(simulation, f"{name}_mesh")(), placed()
    mesh = Mesh(upright.vertices @ pose[:3, :3].T + pose[:3, 3], upright.faces)
    np.testing.assert_allclose(np.abs(mesh.spin_axes @ pose[:3, 2]), np.ones(n_axes), atol=1e-6)


def test_scans_are_symmetric_despite_their_roughness(data):
    for name, n_axes in {"bowl": 1, "a_cups": 1, "mug": 0, "cracker_box": 0}.items():
        assert len(read_mesh(data / "pose/meshes" / name / "textured.obj").spin_axes) == n_axes


def test_a_prepared_mesh_has_nothing_left_to_work_out():
    mesh = simulation.glass_mesh(24)
    mesh.prepare(0.6)
    count = len(mesh._viewpoints)
    for eye in np.random.default_rng(0).normal(size=(500, 3)):
        mesh._seen_from(*eye / np.linalg.norm(eye) * 0.6 / mesh.radius)
    assert len(mesh._viewpoints) == count
    with pytest.raises(ValueError, match="positive"):
        mesh.prepare(0)


@pytest.mark.kernel
def test_an_outline_matches_at_its_own_roll():
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    ellipse = np.column_stack([circle * [1, 0.4], circle, np.ones(64)])
    y, x = np.mgrid[-20:21, -20:21]
    votes = np.where((x / 8) ** 2 + (y / 20) ** 2 < 1, 1, -1).astype(np.float32)
    matches = _match_outlines(ellipse[None], votes, np.array([20.0, 20, 16, 40]))
    best = matches[:, 0].argmax()
    assert best * 360 / _N_ROLLS % 180 == 90
    np.testing.assert_allclose(matches[best, 1:], 20)


@pytest.mark.kernel
def test_the_ground_measures_an_orbit():
    bodies, ground, turns = simulation.table_clutter(0)[:2], Ground(), []
    camera = PinholeCamera([[200, 0, 79.5], [0, 200, 59.5], [0, 0, 1]])
    for bearing in (0.0, 0.1):
        view = simulation.look_at([0.6 * np.cos(bearing), 0.6 * np.sin(bearing), 0.6], (0, 0, 0))
        frame = as_pixels(simulation.render(bodies, camera.matrix, view, size=(160, 120)))
        turns.append(ground.turn(frame, camera._lens, view[:3, 3] / 0.07, view[:3, 2]))
    assert turns == [None, pytest.approx(0.1, abs=0.01)]


@pytest.mark.kernel
def test_the_grain_measures_a_turn():
    rng, camera = np.random.default_rng(0), PinholeCamera([[200, 0, 40], [0, 200, 40], [0, 0, 1]])
    upright = simulation.look_at((6, 0, 0), (0, 0, 0))
    rays = camera.rays(np.mgrid[:80, :80][::-1].reshape(2, -1).T)[:, 0].clip(-0.165, 0.165)
    bearings = (np.arcsin(6 * np.sin(np.arctan(rays))) - np.arctan(rays)).reshape(80, 80, 1)
    waves, phases = rng.uniform(8, 25, (2, 80, 1, 4))  # on a cylinder, and other in each row
    surface = np.column_stack([np.ones(16), np.zeros(16), np.linspace(-0.8, 0.8, 16)])
    grain, turns = Grain(), []
    for bearing in 0.02 * np.arange(6):
        gray = 128 + 3 * np.sin(waves * (bearings + bearing) + phases).sum(axis=2)
        frame = as_pixels(gray.astype(np.uint8))
        turns.append(grain.turn(frame, camera._lens, upright, surface, np.empty((0, 3)), 0.015))
    assert turns[0] is None
    assert sum(turns[1:]) == pytest.approx(0.1, abs=0.01)


def test_what_a_camera_sees_of_a_cube():
    cube, pose = simulation.box_mesh(0.1), placed((0, 0, 1), (0.5, 0.6, 0))
    seen, corners = cube.visible_points(pose), cube.vertices @ pose[:3, :3].T + pose[:3, 3]
    np.testing.assert_allclose(cube.bounds(pose), [corners.min(axis=0), corners.max(axis=0)])
    for points, faces in ((seen.contour, 2), (seen.edges, 2), (seen.surface, 1)):
        own = (points - pose[:3, 3]) @ pose[:3, :3] - cube.centre
        assert np.median(np.isclose(np.abs(own), 0.05, atol=1e-4).sum(axis=1)) == faces
    assert seen.surface[:, 2].mean() < corners[:, 2].mean()


def test_rasterize_refuses_faces_that_miss_the_points():
    for faces, message in (([[0, 1, 3]], "index the 3 points"), ([[0, 1]], "three columns")):
        with pytest.raises(ValueError, match=message):
            rasterize(np.eye(3), faces, (4, 4))


@pytest.mark.parametrize("profile", [[(0, 0), (30, 0), (40, 80)], [(0, 0), (22, 0), (42, 60)]])
def test_the_axis_of_a_squat_cup_is_found_despite_its_handle(profile):
    body, cup = simulation.revolved_mesh(np.divide(profile, 1000), 32), simulation.cup_mesh()
    handle = cup.faces[-16 * 12 * 2 :] + len(body.vertices)
    mesh = Mesh(np.vstack([body.vertices, cup.vertices]), np.vstack([body.faces, handle]))
    assert abs(mesh._handle.axis[2]) > 0.999
    assert np.abs((mesh.centre + mesh.radius * mesh._handle.pivot)[:2]).max() < 0.001


def test_a_flat_box_has_no_handle():
    assert simulation.box_mesh((0.14, 0.12, 0.005))._handle is None
