"""The pinhole camera, with OpenCV's model of lens distortion."""

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import fast_kernel
from bayestrack._types import Floats
from bayestrack.pose._numbers import as_numbers


class PinholeCamera:
    """A calibrated camera. The centre of the top-left pixel is (0, 0), as in OpenCV.

    Parameters
    ----------
    matrix : (3, 3) array
        ``[[fx, s, cx], [0, fy, cy], [0, 0, 1]]``, in pixels.
    distortion : array, optional
        ``k1, k2, p1, p2[, k3[, k4, k5, k6]]``.
    size : (width, height), optional
        Of the frames that it was calibrated on. Frames of another size are then refused.

    Examples
    --------
    >>> PinholeCamera([[500, 0, 320], [0, 500, 240], [0, 0, 1]]).project([[0.1, 0, 1]])
    array([[370., 240.]])
    """

    def __init__(
        self,
        matrix: ArrayLike,
        distortion: ArrayLike | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        self.matrix = _checked_matrix(matrix)
        self.distortion = _checked_distortion(distortion)
        self.size = size
        (fx, skew, cx), (_, fy, cy) = self.matrix[:2]
        self._lens = np.array([fx, fy, cx, cy, skew, _field(self.distortion), *self.distortion])

    def __repr__(self) -> str:
        return f"PinholeCamera({self.matrix.tolist()}, {self.distortion.tolist()}, {self.size})"

    def project(self, points: ArrayLike) -> Floats:
        """Pixels (n, 2) of points (n, 3) in the camera's axes; NaN for those it cannot see."""
        return self._project(points)[0]

    def rays(self, pixels: ArrayLike) -> Floats:
        """The points (n, 3) at z = 1 that project to these pixels (n, 2)."""
        wanted = np.asarray(pixels, dtype=np.float64).reshape(-1, 2)
        points = np.tile([0.0, 0.0, 1.0], (len(wanted), 1))
        for _ in range(8 if self.distortion.any() else 1):  # Newton's method
            found, slopes = self._project(points)
            step = np.linalg.solve(slopes[:, :, :2], (wanted - found)[..., None])[..., 0]
            points[:, :2] += step
            reach = np.hypot(points[:, 0], points[:, 1]).clip(1e-12)
            points[:, :2] *= np.minimum(1, 0.99 * np.sqrt(abs(self._lens[5])) / reach)[:, None]
        return points

    def _project(self, points: ArrayLike) -> tuple[Floats, Floats]:
        """Pixels, and their derivatives (n, 2, 3) by the points."""
        points = np.array(points, dtype=np.float64, order="C", ndmin=2)
        if points.ndim != 2 or points.shape[1] != 3:
            raise ValueError(f"points must have shape (n, 3), not {points.shape}")
        result = _project_all(self._lens, points)
        return result[:, :2], result[:, 2:].reshape(-1, 2, 3)

    def check_frame(self, shape: tuple[int, ...]) -> None:
        """Raise a ValueError if frames of this (height, width) cannot come from this camera."""
        height, width = shape[:2]
        if self.size is not None and tuple(self.size) != (width, height):
            raise ValueError(
                f"the camera was calibrated at {self.size[0]}x{self.size[1]} but the frame is "
                f"{width}x{height}: calibrate at this size, or scale the camera matrix"
            )
        if min(self.matrix[0, 0], self.matrix[1, 1]) < 0.05 * max(width, height):
            raise ValueError(
                f"the camera's focal length, {self.matrix[0, 0]:g}, is too short for a "
                f"{width}x{height} frame: give the camera matrix in pixels"
            )


@fast_kernel
def project_point(
    lens: Floats, x: float, y: float, z: float
) -> tuple[float, float, float, float, float, float, float, float]:
    """(u, v), then the derivatives of u and of v by x, y and z."""
    inverse = 1 / z
    a, b = x * inverse, y * inverse
    r2 = a * a + b * b
    if not (z > 0 and r2 < abs(lens[5])):
        inverse = a = b = np.nan
    bent_a, bent_b, aa, ab, bb = a, b, 1.0, 0.0, 1.0
    if lens[5] > 0:
        k1, k2, p1, p2, k3 = lens[6], lens[7], lens[8], lens[9], lens[10]
        k4, k5, k6 = lens[11], lens[12], lens[13]
        below = 1 / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) * below
        slope = k1 + r2 * (2 * k2 + 3 * r2 * k3) - gain * (k4 + r2 * (2 * k5 + 3 * r2 * k6))
        slope *= 2 * below
        bent_a = a * gain + 2 * p1 * a * b + p2 * (r2 + 2 * a * a)
        bent_b = b * gain + 2 * p2 * a * b + p1 * (r2 + 2 * b * b)
        aa = gain + slope * a * a + 2 * p1 * b + 6 * p2 * a
        ab = slope * a * b + 2 * p1 * a + 2 * p2 * b
        bb = gain + slope * b * b + 6 * p1 * b + 2 * p2 * a
    fx, fy, skew = lens[0], lens[1], lens[4]
    ux, uy = (fx * aa + skew * ab) * inverse, (fx * ab + skew * bb) * inverse
    vx, vy = fy * ab * inverse, fy * bb * inverse
    u, v = fx * bent_a + skew * bent_b + lens[2], fy * bent_b + lens[3]
    return u, v, ux, uy, -ux * a - uy * b, vx, vy, -vx * a - vy * b


@fast_kernel
def _project_all(lens: Floats, points: Floats) -> Floats:
    result = np.empty((len(points), 8))
    for i in range(len(points)):
        values = project_point(lens, points[i, 0], points[i, 1], points[i, 2])
        for k in range(8):
            result[i, k] = values[k]
    return result


def _field(distortion: Floats) -> float:
    """The squared radius at which the lens model folds back on itself; negative without one."""
    if not distortion.any():
        return -1e12
    k1, k2, _, _, k3, k4, k5, k6 = distortion
    r2 = np.linspace(0.01, 5, 500) ** 2
    bent = np.sqrt(r2) * np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    return float(r2[np.argmin(np.append(np.diff(bent) > 0, False))])


def _checked_matrix(values: ArrayLike) -> Floats:
    matrix = as_numbers(values, "the camera matrix")
    form = "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]"
    if matrix.shape != (3, 3):
        raise ValueError(f"the camera matrix must be 3x3, {form}, not of shape {matrix.shape}")
    if not np.allclose([matrix[1, 0], *matrix[2]], [0, 0, 0, 1], atol=1e-6):
        hint = ": transpose it" if np.allclose(matrix[:, 2], [0, 0, 1]) and matrix[2, 0] else ""
        raise ValueError(f"{matrix.tolist()} is no camera matrix, which has the form {form}{hint}")
    if min(matrix[0, 0], matrix[1, 1]) <= 0:
        raise ValueError(
            f"the camera matrix needs positive focal lengths, in pixels, not {matrix[0, 0]:g} "
            f"and {matrix[1, 1]:g}"
        )
    return matrix


def _checked_distortion(values: ArrayLike | None) -> Floats:
    given = as_numbers([] if values is None else values, "the distortion").ravel()
    if len(given) not in (0, 4, 5, 8, 12, 14) or given[8:].any():
        raise ValueError(
            f"the distortion must be k1, k2, p1, p2[, k3[, k4, k5, k6]], not {len(given)} numbers: "
            "for another lens model, undistort the frames first"
        )
    return np.append(given, np.zeros(8))[:8]
