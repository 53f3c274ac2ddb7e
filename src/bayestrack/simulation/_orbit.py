"""A camera that circles an object on a cluttered table, as in Table 1 of Nitti et al."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats, Image, Seed
from bayestrack.pose import Mesh
from bayestrack.simulation._meshes import box_mesh
from bayestrack.simulation._render import Body, look_at, render

__all__ = ["orbit", "table_clutter"]


def scraps(count: int, reach: tuple[float, float], height: float, rng: np.random.Generator) -> Body:
    """Colored triangles about the z axis, in the 2 mm below `height`."""
    corners = rng.uniform(-1, 1, (count, 1, 3)) * [*reach, 0] + rng.normal(0, 0.04, (count, 3, 3))
    corners[..., 2] = height + np.linspace(-2e-3, -1e-4, count)[:, None]
    mesh = Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    return Body(mesh, rng.uniform(30, 240, (count, 3)))


def table_clutter(rng: Seed = None) -> list[Body]:
    """A table at z = 0 under 250 colored scraps, with 16 boxes 25 to 45 cm from its middle."""
    rng = np.random.default_rng(rng)
    top = box_mesh((1.8, 1.8, 0.03))
    bodies = [
        Body(Mesh(top.vertices - [0, 0, 0.033], top.faces), (170, 140, 105)),
        scraps(250, (0.7, 0.7), 0.0, rng),
    ]
    for _ in range(16):
        bearing, turn = rng.uniform(0, 2 * np.pi, 2)
        pose = np.eye(4)
        pose[:2, :2] = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
        pose[:2, 3] = rng.uniform(0.25, 0.45) * np.array([np.cos(bearing), np.sin(bearing)])
        bodies.append(Body(box_mesh(rng.uniform(0.03, 0.09, 3)), rng.uniform(30, 240, 3), pose))
    return bodies


def orbit(
    mesh: Mesh,
    camera_matrix: ArrayLike,
    *,
    n_frames: int = 200,
    start: float | None = None,
    degrees: float = 200.0,
    color: ArrayLike = (200, 60, 50),
    size: tuple[int, int] = (640, 480),
    noise: float = 3.0,
    rng: Seed = None,
) -> Iterator[tuple[Image, Floats]]:
    """Yield frames and true poses of a mesh that stands in `table_clutter`.

    The mesh is in metres, with z up. The camera starts `start` degrees from the x axis, or at
    random, and goes `degrees` around. Its distance swings between 0.6 and 1 m, its elevation
    between 25 and 45 degrees, and its aim by 4 cm.
    """
    rng = np.random.default_rng(rng)
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    standing = np.eye(4)
    standing[:3, 3] = -np.append((low + high)[:2] / 2, low[2])
    bodies = [Body(mesh, color, standing), *table_clutter(rng)]
    middle = np.array([0, 0, (high - low)[2] / 2])
    phases = rng.uniform(0, 2 * np.pi, 6)
    phases[0] = phases[0] if start is None else np.radians(start)
    for angle in np.radians(np.linspace(0, degrees, n_frames)):
        swings = np.sin(phases[1:] + angle * np.array([1.8, 2.3, 3.1, 3.7, 4.3]))
        bearing, elevation = phases[0] + angle, np.radians(35 + 10 * swings[1])
        away = np.array([np.cos(bearing), np.sin(bearing), np.tan(elevation)]) * np.cos(elevation)
        camera = look_at(middle + (0.8 + 0.2 * swings[0]) * away, middle + 0.04 * swings[2:])
        frame = render(bodies, camera_matrix, camera, size=size, noise=noise, rng=rng)
        yield frame, camera @ standing
