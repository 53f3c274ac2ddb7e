"""Trimmed ICP on Mahalanobis distances, with Levenberg-Marquardt steps (Nitti et al., eq. 1-2)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._types import Floats, Ints
from bayestrack.pose._numbers import as_numbers
from bayestrack.pose._rigid import as_pose, cross_matrix, moved

_NEIGHBOURS = 6

# From points (n, 3) to what is observed of them (n, d), and its derivatives (n, d, 3).
Observe = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Alignment:
    """The result of `trimmed_icp`.

    Attributes
    ----------
    transform : (d + 1, d + 1) array
        The rigid motion that takes the source onto the target.
    error : float
        The root mean square Mahalanobis distance of the pairs that were kept.
    pairs : (k, 2) array
        Their indices in the source and in the target.
    """

    transform: Floats
    error: float
    pairs: Ints


class Pairs(NamedTuple):
    source: Ints
    target: Ints
    whiten: Floats  # takes the difference of a pair to unit covariance
    error: float


class Target:
    """Points with covariances, indexed for nearest-neighbour search."""

    def __init__(self, points: Floats, cov: Floats) -> None:
        from scipy.spatial import KDTree

        self.points, self.cov, self._tree = points, cov, KDTree(points)

    def match(self, points: Floats, cov: Floats, overlap: float) -> Pairs:
        """Pair each point with the best of its nearest neighbours by eq. 1, and trim the worst."""
        near = np.asarray(
            self._tree.query(points, np.arange(min(_NEIGHBOURS, len(self.points))) + 1)[1]
        )
        gaps, total = points[:, None] - self.points[near], cov[:, None] + self.cov[near]
        squares = np.vecdot(gaps, np.linalg.solve(total, gaps[..., None])[..., 0])
        kept = np.argsort(squares.min(axis=1), kind="stable")[
            : max(round(overlap * len(points)), 3)
        ]
        best = kept, squares[kept].argmin(axis=1)
        whiten = np.linalg.inv(np.linalg.cholesky(total[best]))
        return Pairs(kept, near[best], whiten, float(np.sqrt(squares[best].mean())))


def linearize(
    step: Floats, pose: Floats, points: Floats, seen: Floats, whiten: Floats, observe: Observe
) -> tuple[Floats, Floats]:
    """The whitened residuals of eq. 2 after a step, and their analytic Jacobian."""
    pose = moved(pose, step)
    arms = points @ pose[:3, :3].T
    expected, slopes = observe(arms + pose[:3, 3])
    angle, cross = float(np.linalg.norm(step[3:])) + 1e-6, cross_matrix(step[3:])
    # How a change in a rotation vector turns the rotation that it stands for.
    turn = np.eye(3) + 2 * (np.sin(angle / 2) / angle) ** 2 * cross
    turn += (angle - np.sin(angle)) / angle**3 * cross @ cross
    jacobian = whiten @ np.concatenate([slopes, np.cross(arms[:, None], slopes) @ turn], axis=2)
    residuals = (whiten @ (expected - seen)[..., None]).ravel()
    return np.nan_to_num(residuals, nan=1e3), np.nan_to_num(jacobian.reshape(-1, 6))


def levenberg_marquardt(
    pose: Floats,
    points: Floats,
    seen: Floats,
    whiten: Floats,
    observe: Observe,
    free: Floats,
    damping: float = 0.0,
) -> Floats:
    """The step that minimises eq. 2, among combinations of the columns of `free` (6, k)."""
    from scipy.optimize import leastsq

    last: dict[bytes, tuple[Floats, Floats]] = {}

    def both(x: Floats) -> tuple[Floats, Floats]:
        if x.tobytes() not in last:
            residuals, jacobian = linearize(free @ x, pose, points, seen, whiten, observe)
            last[x.tobytes()] = (
                np.append(residuals, damping * x),
                np.vstack([jacobian @ free, damping * np.eye(len(x))]),
            )
        return last[x.tobytes()]

    def residuals(x: Floats) -> Floats:
        return both(x)[0]

    def jacobian(x: Floats) -> Floats:
        return both(x)[1]

    start = np.zeros(free.shape[1])
    solution = leastsq(residuals, start, Dfun=jacobian, ftol=1e-4, full_output=True)[0]
    return np.asarray(free @ solution)


def trimmed_icp(
    source: ArrayLike,
    target: ArrayLike,
    *,
    overlap: float = 0.7,
    source_cov: ArrayLike = 0.5,
    target_cov: ArrayLike = 0.5,
    initial: ArrayLike | None = None,
    max_iterations: int = 100,
) -> Alignment:
    r"""Rigidly align two sets of 2D or 3D points that overlap in part and hold outliers.

    Each source point :math:`m_i` is paired with the target point :math:`p_j`, among its six
    nearest, that has the least

    .. math:: d_{ij}^2 = (m_i - p_j)^T (S_{m_i} + S_{p_j})^{-1} (m_i - p_j).

    The best `overlap` of the pairs are kept, their sum is minimised, and this is repeated. It
    finds the minimum nearest to `initial`.

    Parameters
    ----------
    source, target : (n, d) and (m, d) arrays
    overlap : float
        The share of the source that has a counterpart in the target, or a little less.
    source_cov, target_cov : float, (d, d) or (points, d, d) array
        Each in its own set's axes. The defaults make the distance Euclidean.
    initial : (d + 1, d + 1) array, optional
    max_iterations : int

    Examples
    --------
    >>> corners = np.array([[0, 0], [4, 0], [4, 3], [0, 6], [50, 50]])
    >>> trimmed_icp(corners, corners[:4] + [0.5, 1], overlap=0.8).transform[:2, 2].round(6)
    array([0.5, 1. ])
    """
    moving, fixed = as_numbers(source, "source"), as_numbers(target, "target")
    if moving.shape[1:] not in ((2,), (3,)) or fixed.shape[1:] != moving.shape[1:]:
        raise ValueError(
            "source and target must both have shape (n, 2) or (n, 3), "
            f"not {moving.shape} and {fixed.shape}"
        )
    if min(len(moving), len(fixed)) < 3 or not 0 < overlap <= 1:
        raise ValueError("trimmed ICP needs three points in each set, and an overlap in (0, 1]")
    d = moving.shape[1]
    block = np.ix_([*range(d), 3], [*range(d), 3])
    pose = np.eye(4)
    if initial is not None:
        if np.shape(initial) != (d + 1, d + 1):
            raise ValueError(f"initial must be {d + 1}x{d + 1}, not of shape {np.shape(initial)}")
        pose[block] = initial
    points = np.pad(moving, ((0, 0), (0, 3 - d)))
    centring = np.eye(4)  # turning about the centroid keeps the problem well conditioned
    centring[:3, 3] = points.mean(axis=0)
    pose, points = as_pose(pose, "initial") @ centring, points - centring[:3, 3]
    cov = _covariances(source_cov, moving, "source_cov")
    index = Target(fixed, _covariances(target_cov, fixed, "target_cov"))
    free = np.eye(6) if d == 3 else np.eye(6)[:, [0, 1, 5]]

    def observe(placed: Floats) -> tuple[Floats, Floats]:
        return placed[:, :d], np.broadcast_to(np.eye(d, 3), (len(placed), d, 3))

    def match() -> Pairs:
        placed = points @ pose[:d, :3].T + pose[:d, 3]
        return index.match(placed, pose[:d, :d] @ cov @ pose[:d, :d].T, overlap)

    pairs = match()
    for _ in range(max_iterations):
        step = levenberg_marquardt(
            pose, points[pairs.source], fixed[pairs.target], pairs.whiten, observe, free
        )
        pose, before = moved(pose, step), pairs.error
        pairs = match()
        if pairs.error >= before * (1 - 1e-6):
            break
    transform = (pose @ np.linalg.inv(centring))[block]
    return Alignment(transform, pairs.error, np.column_stack([pairs.source, pairs.target]))


def _covariances(values: ArrayLike, points: Floats, name: str) -> Floats:
    n, d = points.shape
    cov = as_numbers(values, name)
    cov = cov * np.eye(d) if cov.ndim == 0 else cov
    if cov.shape not in ((d, d), (n, d, d)):
        raise ValueError(
            f"{name} must be a number or have shape {(d, d)} or {(n, d, d)}, not {cov.shape}"
        )
    if not np.allclose(cov, cov.mT) or np.linalg.eigvalsh(cov).min() <= 0:
        raise ValueError(f"{name} must be symmetric and positive definite")
    return np.broadcast_to(cov, (n, d, d))
