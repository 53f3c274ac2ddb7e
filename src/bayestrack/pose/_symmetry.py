"""The turns that leave the outline of a surface as it was. The surface fits the unit sphere."""

from collections.abc import Callable

import numpy as np

from bayestrack._types import Bools, Floats, Ints
from bayestrack.pose._rigid import reflection
from bayestrack.pose._viewpoint import Viewpoint, look_at_origin

_TOLERANCE = 0.04  # of the radius: above the roughness of a scan, below the size of a handle
_DISTANCE = 20.0
_CELLS = 60  # across the grid of a skin


class Skin:
    """Points spread evenly over a surface, and the cells of a grid that are near it."""

    def __init__(self, corners: Floats) -> None:
        from scipy import ndimage

        rng, areas = np.random.default_rng(0), _normals(corners)[1]
        chosen = corners[rng.choice(len(corners), 20_000, p=areas / areas.sum())]
        points = (rng.dirichlet(np.ones(3), (len(chosen), 1)) @ chosen)[:, 0]
        hit = np.zeros((_CELLS,) * 3, bool)
        hit[_cells(points)] = True
        self.points, self._near = points[:1500].copy(), ndimage.maximum_filter(hit, 3)

    def holds(self, points: Floats) -> Bools:
        return np.asarray(self._near[_cells(points)])


def _cells(points: Floats) -> tuple[Ints, ...]:
    return tuple(((points.T + 1.2) * (_CELLS / 2.4)).astype(np.int64).clip(0, _CELLS - 1))


def _normals(corners: Floats) -> tuple[Floats, Floats]:
    """The unit normals of the faces, and twice their areas."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1) + 1e-300
    return normals / areas[:, None], areas


def _second_moments(corners: Floats) -> tuple[Floats, Floats]:
    r"""Over the surface, the means of :math:`x x^T` and of :math:`m m^T`, with m = x × n."""
    normals, areas = _normals(corners)
    # The middles of a triangle's sides integrate a quadratic exactly.
    points = (corners + np.roll(corners, 1, axis=1)) / 2
    points *= np.sqrt(areas / (3 * areas.sum()))[:, None, None]
    moments = np.cross(points, normals[:, None]).reshape(-1, 3)
    return points.reshape(-1, 3).T @ points.reshape(-1, 3), moments.T @ moments


def find_spin_axes(corners: Floats, seen_from: Callable[[Floats], Viewpoint]) -> Floats:
    r"""The axes through the origin that it may spin about.

    A turn about :math:`a` moves a surface point along its normal by :math:`a \cdot m`, so the axes
    that move the surface least are tried.
    """
    motion, axes = np.linalg.eigh(_second_moments(corners)[1])
    kept = [axis for axis in axes.T[motion < 0.12**2] if _looks_alike(axis, seen_from)]
    return np.eye(3) if len(kept) > 1 else np.reshape(kept, (-1, 3))


def find_mirrors(corners: Floats, skin: Skin) -> Floats:
    """The normals of three planes at right angles, in which it is most nearly symmetric."""
    normals, areas = _normals(corners)
    principal = np.linalg.eigh(_second_moments(corners)[0])[1].T
    # Those of a cube are arbitrary, so the axes of its largest faces are tried too.
    first = normals[areas.argmax()]
    second = normals[np.argmax(areas * (np.abs(normals @ first) < 0.1))]
    of_faces = np.linalg.qr(np.column_stack([first, second]), "complete")[0].T

    def likeness(axes: Floats) -> float:
        return float(np.mean([skin.holds(skin.points @ reflection(axis)) for axis in axes]))

    return np.asarray(max(principal, of_faces, key=likeness))


def find_round_axis(corners: Floats) -> Floats | None:
    """The turn, as a step, about the axis of a shape that is round but for a handle or a spout."""
    spread, motion = _second_moments(corners)
    if np.linalg.eigvalsh(motion)[0] > 0.33**2:
        return None
    normals, areas = _normals(corners)
    rows = np.hstack([normals, np.cross(corners.mean(axis=1), normals)])

    def refined(axis: Floats) -> Floats:
        step = np.append(np.zeros(3), axis)
        for scale in (0.15, 0.1, 0.06, 0.04, 0.04):  # the faces that it moves count less and less
            weights = areas / (1 + (rows @ step / scale) ** 2) ** 2
            cov = np.linalg.inv((rows.T * weights) @ rows / weights.sum() + 1e-6 * np.eye(6))
            variances, axes = np.linalg.eigh(cov[3:, 3:])
            step = cov[:, 3:] @ axes[:, -1] / variances[-1]
        return np.asarray(step)

    def kept(step: Floats) -> float:
        return float(areas @ np.exp(-((rows @ step / 0.07) ** 2)) / areas.sum())

    # A handle tilts the principal axes of a squat cup, but not the normal of its base.
    guesses = [*np.linalg.eigh(spread)[1].T, *np.linalg.eigh((normals.T * areas) @ normals)[1].T]
    best = max(map(refined, guesses), key=kept)
    return best if kept(best) > 0.5 else None


def _looks_alike(axis: Floats, seen_from: Callable[[Floats], Viewpoint]) -> bool:
    """Whether the contour stays put as the eye goes around the axis, high and low."""
    first, second, _ = look_at_origin(-axis)
    for height in (-0.5, 0.8):
        outlines = []
        for bearing in (0.3, 1.0, 2.1, 2.9, 4.4, 5.5):
            outward = np.cos(bearing) * first + np.sin(bearing) * second
            toward = np.cos(height) * outward + np.sin(height) * axis
            right = np.cross(axis, outward)
            contour = seen_from(_DISTANCE * toward).contour
            outlines.append(
                contour[:, :6].reshape(-1, 2, 3) @ np.array([right, np.cross(toward, right)]).T
            )
        for one, other in zip(outlines, outlines[1:] + outlines[:1], strict=True):
            gaps = one[:, None, 0] - other[None, :, 0]
            across = gaps[..., 0] * other[:, 1, 1] - gaps[..., 1] * other[:, 1, 0]
            near = (np.abs(across) < _TOLERANCE) & (np.linalg.norm(gaps, axis=2) < 3 * _TOLERANCE)
            if (~near.any(axis=1)).sum() > 2:
                return False
    return True
