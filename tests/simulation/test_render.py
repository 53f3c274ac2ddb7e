import numpy as np
import pytest
import trimesh

from bayestrack import simulation
from bayestrack.pose import Mesh
from bayestrack.simulation import Body, look_at, render

K = np.array([[40, 0, 15.5], [0, 40, 11.5], [0, 0, 1]])
SMALL = {"size": (32, 24), "background": (0, 0, 0), "light": (0, 0, -1)}


def square(half, z):
    corners = [[-half, -half, z], [half, -half, z], [half, half, z], [-half, half, z]]
    return Mesh(corners, [[0, 1, 2], [0, 3, 2]])


@pytest.mark.kernel
def test_squares_cover_their_projections_and_the_nearer_wins():
    bodies = [
        Body(square(0.1, 1), (200, 0, 0)),
        Body(square(0.425, 2), (0, 200, 0)),
        Body(square(1, -1)),
    ]
    expected = np.zeros((24, 32, 3))
    expected[3:21, 7:25, 1] = 200 * np.outer(*[[0.5, *[1] * 16, 0.5]] * 2)
    expected[8:16, 12:20] = 200, 0, 0
    np.testing.assert_array_equal(render(bodies, K, **SMALL), expected)


@pytest.mark.kernel
def test_a_floor_that_passes_behind_the_camera_ends_at_the_horizon():
    edge_on = Body(Mesh([[0, 1, 0], [0, 2, 0], [0, 2, 2]], [[0, 1, 2]]))
    image = render([Body(square(1000, 0)), edge_on], K, look_at([0, 0, 1], [0, 5, 1]), **SMALL)
    assert not image[:12].any()
    assert (image[12:] == 60).all()  # lit from below


def test_noise_has_its_deviation_and_its_seed():
    first, second = (render([], K, noise=5, rng=3) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert first[..., 0].std() == pytest.approx(5, abs=0.05)


def test_a_level_camera_cannot_look_down():
    with pytest.raises(ValueError, match="straight up or down"):
        look_at([0, 0, 1], [0, 0, 0])


@pytest.mark.parametrize("name", ["box", "glass", "flute", "bowl"])
def test_generated_meshes_are_closed_and_stand_on_the_ground(name):
    mesh = getattr(simulation, f"{name}_mesh")()
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces, validate=True)
    assert solid.is_watertight
    assert solid.bounds[0, 2] == 0


def test_the_orbit_keeps_its_distance_and_shows_the_object_at_its_pose():
    mesh, matrix = simulation.cup_mesh(), np.diag([4, 4, 1]) @ K
    bearings = []
    for frame, pose in simulation.orbit(
        mesh, matrix, n_frames=9, size=(128, 96), color=(255, 0, 0), noise=0, rng=0
    ):
        centre = pose[:3, :3] @ mesh.centre + pose[:3, 3]
        u, v, _ = np.rint(matrix @ centre / centre[2]).astype(int)
        assert 0.59 < np.linalg.norm(centre) < 1.01
        assert not frame[v, u, 1:].any()
        bearings.append(np.arctan2(*np.linalg.inv(pose)[1::-1, 3]))
    assert np.degrees(np.ptp(np.unwrap(bearings))) > 180
