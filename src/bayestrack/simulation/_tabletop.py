"""The scene of figure 2 in Nitti et al., as frames with known truth."""

from collections.abc import Iterator

import numpy as np

from bayestrack._types import Floats, Image, Seed
from bayestrack.pose import Mesh, PinholeCamera
from bayestrack.scene import Fixture
from bayestrack.simulation._meshes import box_mesh, cup_mesh, flute_mesh, glass_mesh
from bayestrack.simulation._orbit import scraps
from bayestrack.simulation._render import Body, look_at, render

__all__ = ["Tabletop"]

_TOP, _EDGE, _GRAVITY = 0.72, 0.62, 9.81
_GREEN = (50, 200, 70)
_LOOKS = {
    "box": ("box", (175, 115, 55)),
    "cube": ("cube", _GREEN),
    "twin": ("cube", _GREEN),
    "cup": ("cup", (225, 50, 45)),
    "flute": ("flute", (60, 100, 235)),
}


class Tabletop:
    """Five seconds of a table, from a camera that sways.

    A green cube is dropped into a box at 0.5 s. The box slides 35 cm, away from the cube's twin,
    and from 4 s the cube is lifted out. At 1.5 s a flute begins to slide; it leaves the view, and
    then the table. A cup stands by. Iterating yields each frame and its camera-from-world pose.

    Attributes
    ----------
    meshes : dict
        By type, with a glass that is not in the scene.
    camera : PinholeCamera
    fixtures : list of Fixture
    dt : float
    """

    dt = 1 / 30

    def __init__(self, rng: Seed = None) -> None:
        rng = np.random.default_rng(rng)
        self.meshes = {
            "box": box_mesh((0.18, 0.16, 0.12), open_top=True),
            "cube": box_mesh(0.05),
            "cup": cup_mesh(),
            "flute": flute_mesh(),
            "glass": glass_mesh(),
        }
        self.camera = PinholeCamera(
            [[620, 0, 319.5], [0, 620, 239.5], [0.0, 0, 1]], size=(640, 480)
        )
        self.fixtures = [Fixture("table", (0, 0, _TOP - 0.02), (2 * _EDGE, 0.7, 0.04))]
        top = box_mesh(self.fixtures[0].size)
        self._furniture = [
            Body(Mesh(top.vertices + np.array([0, 0, _TOP - 0.043]), top.faces), (205, 205, 195)),
            scraps(50, (_EDGE - 0.08, 0.27), _TOP, rng),
            scraps(1500, (3.0, 4.0), 0.0, rng),
        ]
        self._turns = dict(zip(_LOOKS, rng.uniform(-1, 1, 5) * [0.15, 1, 1, 1, 1], strict=True))
        self._phase, self._noise_seed = rng.uniform(0, 2 * np.pi), int(rng.integers(2**32))

    def __len__(self) -> int:
        return 150

    def __iter__(self) -> Iterator[tuple[Image, Floats]]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> tuple[Image, Floats]:
        """One frame, and its camera-from-world pose."""
        view, poses = self._view(index), self.poses(index)
        bodies = [
            Body(self.meshes[kind], color, poses[name]) for name, (kind, color) in _LOOKS.items()
        ]
        rng = np.random.default_rng([self._noise_seed, index])
        return render(bodies + self._furniture, self.camera.matrix, view, noise=3, rng=rng), view

    def poses(self, index: int) -> dict[str, Floats]:
        """The true world-from-object poses of "box", "cube", "twin", "cup" and "flute"."""
        time = index * self.dt
        box = -0.25 + 0.35 * _ease((time - 1.3) / 2)
        cube = max(0.2 - _drop(time - 0.5), 0.002) + 0.2 * _ease((time - 3.9) / 0.8)
        slid = 0.3 * max(time - 1.5, 0)
        flute = max(-_drop((0.33 + slid - _EDGE) / 0.3), -_TOP)
        places = {
            "box": (box, 0.03, 0),
            "cube": (box, 0.02, cube),
            "twin": (-0.27, -0.17, 0),
            "cup": (0.2, -0.17, 0),
            "flute": (min(0.33 + slid, _EDGE + 0.115), 0, flute),
        }
        poses = {name: np.eye(4) for name in places}
        for name, pose in poses.items():
            cos, sin = np.cos(self._turns[name]), np.sin(self._turns[name])
            pose[:2, :2] = [[cos, -sin], [sin, cos]]
            pose[:3, 3] = np.add(places[name], (0, 0, _TOP))
        return poses

    def boxes(self, index: int = 0) -> dict[str, Floats]:
        """A loose image box around each object, as a user might draw it."""
        boxes = {}
        for name, pose in self.poses(index).items():
            placed = self._view(index) @ pose
            vertices = self.meshes[_LOOKS[name][0]].vertices
            pixels = self.camera.project(vertices @ placed[:3, :3].T + placed[:3, 3])
            size = np.ptp(pixels, axis=0)
            boxes[name] = np.rint(np.append(pixels.min(axis=0) - size * [0.09, 0.03], 1.12 * size))
        return boxes

    def _view(self, index: int) -> Floats:
        sway = np.sin(self._phase + index * self.dt * np.array([1.1, 0.7, 1.7]))
        return look_at([0, -0.85, 1.15] + sway * [0.05, 0.02, 0.02], (0, 0, _TOP + 0.08))


def _ease(progress: float) -> float:
    return float(np.sin(np.clip(progress, 0, 1) * np.pi / 2) ** 2)


def _drop(seconds: float) -> float:
    return _GRAVITY / 2 * max(seconds, 0) ** 2
