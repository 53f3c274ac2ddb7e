"""A triangle mesh, checked and prepared for tracking."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats, Floats32, Ints
from bayestrack.pose._handle import Handle
from bayestrack.pose._rigid import as_pose, eye_of
from bayestrack.pose._simplify import BUDGET, simplified
from bayestrack.pose._symmetry import Skin, find_mirrors, find_round_axis, find_spin_axes
from bayestrack.pose._viewpoint import Viewpoint, sample_viewpoint

MAX_FACES = 2_000_000

_FEW_FACES = 200
_CREASE = math.cos(math.radians(35))
_SHELL = 0.05  # step in radius/distance between the spheres that viewpoints lie on
_MAX_VIEWPOINTS = 10_000  # 10 kB each


@dataclass(frozen=True, eq=False)
class VisiblePoints:
    """Points of a mesh that a camera sees, in the camera's axes.

    Attributes
    ----------
    contour, edges, surface : (n, 3) arrays
        On its outline; on its creases and inner outlines; and on its faces, away from both.
    """

    contour: Floats
    edges: Floats
    surface: Floats


class Mesh:
    """The shape of an object. It may be open, non-convex and wound either way.

    The contour points of each viewpoint are worked out when it is first seen, and kept. Trackers
    that share a mesh share that work.

    Parameters
    ----------
    vertices : (n, 3) array
        In any unit of length. Poses are in the same unit.
    faces : (m, 3) array
        Indices into `vertices`, from 0.

    Attributes
    ----------
    vertices, faces : arrays
        As given.
    centre : (3,) array
        The centroid of the surface.
    radius : float
        The distance from `centre` to the farthest corner.

    Examples
    --------
    >>> square = Mesh([[0, 0, 0], [6, 0, 0], [6, 8, 0], [0, 8, 0]], [[0, 1, 2], [0, 2, 3]])
    >>> square.centre, square.radius
    (array([3., 4., 0.]), 5.0)
    """

    def __init__(self, vertices: ArrayLike, faces: ArrayLike) -> None:
        self.vertices, self.faces = _checked(vertices, faces)
        corners = self.vertices[self.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        areas = np.linalg.norm(normals, axis=1)
        size = np.ptp(corners.reshape(-1, 3), axis=0).max()
        if not areas.sum() > 1e-9 * size**2:
            raise ValueError(
                "the mesh is degenerate: its faces have no area, so it is a point or a line; "
                "export it again as a surface"
            )
        self.centre: Floats = areas @ corners.mean(axis=1) / areas.sum()
        solid = areas > 0
        self.radius = float(np.linalg.norm(corners[solid] - self.centre, axis=2).max())
        self._solid = solid
        self._viewpoints: dict[tuple[int, ...], Viewpoint] = {}
        # Large flat faces swing the contour quickly, and a mesh of few faces is cheap to sample.
        self._steps = 20 if len(self.faces) <= _FEW_FACES else 10

    def __repr__(self) -> str:
        return f"Mesh({len(self.vertices)} vertices, {len(self.faces)} faces)"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_viewpoints": {}}

    @cached_property
    def spin_axes(self) -> Floats:
        """Unit axes through `centre` about which a turn changes nothing: (0, 1 or 3, 3)."""
        vertices, faces, _, _ = self._surface
        return find_spin_axes(vertices[faces], partial(sample_viewpoint, *self._surface))

    @cached_property
    def _mirrors(self) -> Floats:
        vertices, faces, _, _ = self._surface
        return find_mirrors(vertices[faces], self._skin)

    @cached_property
    def _handle(self) -> Handle | None:
        vertices, faces, _, _ = self._surface
        step = None if len(self.spin_axes) else find_round_axis(vertices[faces])
        return None if step is None else Handle.about(step, self._skin.points, self._skin.holds)

    @cached_property
    def _skin(self) -> Skin:
        vertices, faces, _, _ = self._surface
        return Skin(vertices[faces])

    @cached_property
    def _symmetries(self) -> Floats:
        """Rotations that leave it as it was: spins, and those of a cube along its mirrors."""
        from scipy.spatial.transform import Rotation

        if self._handle:
            return np.eye(3)[None]
        turns = self._mirrors.T @ Rotation.create_group("O").as_matrix() @ self._mirrors
        turns = turns[[self._same_shape(turn) for turn in turns]]
        for axis in self.spin_axes[:1]:
            spins = Rotation.from_rotvec(np.outer(np.radians(np.arange(0, 360, 2)), axis))
            turns = (turns[:, None] @ spins.as_matrix()).reshape(-1, 3, 3)
        return np.asarray(turns)

    def _same_shape(self, turn: Floats) -> bool:
        """Whether a rotation is small, or a symmetry, or moves only a handle."""
        if self._handle:
            return bool(self._handle.axis @ turn @ self._handle.axis > 0.99)
        return bool(self._skin.holds(self._skin.points[:500] @ turn.T).mean() > 0.99)

    def prepare(self, distance: float) -> None:
        """Work out now every viewpoint at this distance, so that no frame has to wait for one."""
        if not distance > 0:
            raise ValueError(f"the distance must be positive, in the mesh's units, not {distance}")
        if len(self.faces) > _FEW_FACES:
            shell = self._shell(distance / self.radius)
            span = range(-self._steps, self._steps + 1)
            for cell in itertools.product(span, span, span):
                if max(map(abs, cell)) == self._steps:
                    self._viewpoint_of((*cell, shell))

    def visible_points(self, pose: ArrayLike) -> VisiblePoints:
        """What tracking sees of the mesh at a camera-from-object pose."""
        placed = as_pose(pose)
        view = self._seen_from(*(eye_of(placed) - self.centre) / self.radius)
        parts = view.contour, view.inner, view.surface
        return VisiblePoints(*(self._placed(part[:, :3], placed) for part in parts))

    def bounds(self, pose: ArrayLike) -> tuple[Floats, Floats]:
        """The lowest and highest corners of the box around the mesh, once a pose has moved it."""
        points = self._placed(self._surface[0], as_pose(pose)).T.copy()
        return points.min(axis=1), points.max(axis=1)

    def _placed(self, in_radii: Floats | Floats32, pose: Floats) -> Floats:
        return np.asarray((in_radii * self.radius + self.centre) @ pose[:3, :3].T + pose[:3, 3])

    def _seen_from(self, x: float, y: float, z: float) -> Viewpoint:
        """The viewpoint nearest to an eye, given in radii from the centre."""
        largest = max(abs(x), abs(y), abs(z), 1e-12)
        scale = self._steps * 4 / math.pi
        cell = [round(math.atan(value / largest) * scale) for value in (x, y, z)]
        return self._viewpoint_of((*cell, self._shell(math.hypot(x, y, z))))

    @staticmethod
    def _shell(distance: float) -> int:
        return int(1 / max(distance, 1.1) / _SHELL)

    def _viewpoint_of(self, key: tuple[int, ...]) -> Viewpoint:
        viewpoint = self._viewpoints.get(key)
        if viewpoint is None:
            eye = np.tan(np.array(key[:3]) * (math.pi / 4 / self._steps)) + 1e-6
            eye /= math.hypot(*eye) * (key[3] + 0.5) * _SHELL
            viewpoint = sample_viewpoint(*self._surface, eye)
            if len(self._viewpoints) >= _MAX_VIEWPOINTS:
                self._viewpoints = {}
            self._viewpoints[key] = viewpoint
        return viewpoint

    @cached_property
    def _surface(self) -> tuple[Floats, Ints, Floats, Ints]:
        """The vertices in the unit sphere, faces, normals and edges that tracking uses."""
        vertices, faces = _welded(
            (self.vertices - self.centre) / self.radius, self.faces[self._solid]
        )
        edges = _edges(vertices, faces)
        if len(faces) > BUDGET:
            # Merging leaves slivers, whose folds are no creases of the object.
            creased = np.zeros(len(vertices), bool)
            creased[edges[edges[:, 4] > 0, :2]] = True
            used, faces = np.unique(simplified(vertices, faces), return_inverse=True)
            vertices, faces = vertices[used], faces.reshape(-1, 3)
            edges = _edges(vertices, faces)
            edges[:, 4] *= creased[used][edges[:, :2]].all(axis=1)
        a, b, c = vertices[faces.T]
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
        return vertices, faces, normals, edges


def _welded(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    """Drop unused vertices, and merge those that STL files and texture seams repeat."""
    keys = np.round((vertices.clip(-1, 1) + 1) * 1e6).astype(np.int64) @ [1, 1 << 21, 1 << 42]
    _, kept, merged = np.unique(keys[faces], return_index=True, return_inverse=True)
    return vertices[faces.ravel()[kept]], merged.reshape(-1, 3)


def _edges(vertices: Floats, faces: Ints) -> Ints:
    """Rows of two ends, the far corners of two faces, and 1 for a crease or a border."""
    sides = np.concatenate([faces, faces[:, [1, 2, 0]], faces[:, [2, 0, 1]]])
    sides[:, :2].sort(axis=1)
    keys = sides[:, 0] * len(vertices) + sides[:, 1]
    order = np.lexsort((sides[:, 2], keys))
    sides, keys = sides[order], keys[order]
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    last = np.append(first[1:], len(keys)) - 1
    edges = np.column_stack([sides[first], sides[last, 2]])
    start, end, one, other = vertices[edges.T]
    one, other = np.cross(end - start, one - start), np.cross(other - start, end - start)
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    return np.column_stack([edges, np.vecdot(one, other) < _CREASE * lengths])


def _checked(vertices: ArrayLike, faces: ArrayLike) -> tuple[Floats, Ints]:
    points, corners = np.array(vertices, dtype=np.float64), np.asarray(faces)
    if not points.size or not corners.size:
        raise ValueError("the mesh is empty: it needs vertices and triangular faces")
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"the mesh's vertices must have shape (n, 3), not {points.shape}")
    if corners.ndim != 2 or corners.shape[1] != 3:
        raise ValueError(
            f"the mesh's faces must be triangles, of shape (m, 3), not {corners.shape}: split them"
        )
    if len(corners) > MAX_FACES:
        raise ValueError(
            f"the mesh has {len(corners):,} faces, and the limit is {MAX_FACES:,}: simplify it"
        )
    if not np.isfinite(points).all():
        raise ValueError("the mesh has vertices that are NaN or infinite: remove them")
    if corners.dtype.kind not in "iuf" or (corners != np.round(corners)).any():
        raise ValueError("the mesh's faces must be whole numbers: are faces and vertices swapped?")
    if corners.min() < 0 or corners.max() >= len(points):
        raise ValueError(
            f"the mesh's faces use vertices {corners.min()} to {corners.max()}, but there are "
            f"only 0 to {len(points) - 1}: count them from 0"
        )
    return np.ascontiguousarray(points), np.array(corners, dtype=np.int64, order="C")
