"""Checks of the matrices that users give, and square roots of their covariances."""

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_floats
from bayestrack._types import Floats

_ROUNDING = 1e-9  # how far from a covariance a matrix may be, on the scale of correlations


def as_shaped(
    value: ArrayLike, name: str, shape: tuple[int, ...], over_time: str | None = None
) -> Floats:
    """A finite copy with this shape or, if `over_time` names a length, a stack of such.

    A plain number stands for an array of one element. Nothing else is reshaped.
    """
    array = as_floats(value, name)
    if array.size == 1 and array.ndim < len(shape) and set(shape) == {1}:
        array = array.reshape(shape)
    if array.shape != shape and not (over_time and array.shape[1:] == shape):
        stacked = f", or ({over_time}, {', '.join(map(str, shape))}) to vary with time"
        raise ValueError(
            f"{name} has shape {array.shape}; expected {shape}{stacked if over_time else ''}"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or an infinite value; expected finite numbers")
    return array


def matrix_size(value: ArrayLike, name: str, axis: int) -> int:
    """The number of rows (-2) or columns (-1) that a matrix, or a stack of them, sets."""
    array = as_floats(value, name)
    if array.size == 1:
        return 1
    if array.ndim not in (2, 3) or 0 in array.shape[-2:]:
        raise ValueError(
            f"{name} has shape {array.shape}; expected a matrix, or a stack of matrices with "
            "time on the first axis"
        )
    return int(array.shape[axis])


def square_root(cov: Floats, name: str) -> Floats:
    """Lower triangular L with L Lᵀ = cov, for a matrix or a stack. Singular ones are welcome.

    Tolerances apply to correlations, so a variance of 1e-8 beside one of 1e8 is kept.
    """
    variances = np.diagonal(cov, axis1=-2, axis2=-1)
    _require(variances >= 0, 1, name, "has a negative variance")
    std = np.sqrt(variances)
    bound = std[..., :, None] * std[..., None, :]
    transposed = cov.swapaxes(-1, -2)
    _require(abs(cov - transposed) <= _ROUNDING * bound, 2, name, "is not symmetric")
    try:
        factor = np.linalg.cholesky(cov).astype(np.float64, copy=False)
        if (np.diagonal(factor, axis1=-2, axis2=-1) > 1e-6 * std).all():
            return factor
    except np.linalg.LinAlgError:
        pass

    _require(abs(cov) <= (1 + _ROUNDING) * bound, 2, name, "has a correlation above one")
    values, vectors = np.linalg.eigh(cov / np.where(bound > 0, bound, 1.0))
    _require(values >= -_ROUNDING, 1, name, "has a negative eigenvalue")
    values[values < 4 * cov.shape[-1] * np.finfo(float).eps] = 0.0
    upper = np.linalg.qr((vectors * np.sqrt(values)[..., None, :]).swapaxes(-1, -2), mode="r")
    upper[abs(upper) < 1e-14] = 0.0
    upper *= np.where(np.diagonal(upper, axis1=-2, axis2=-1) < 0, -1.0, 1.0)[..., None]
    return np.ascontiguousarray(upper.swapaxes(-1, -2) * std[..., None], np.float64)


def _require(holds: np.ndarray, ndim: int, name: str, fault: str) -> None:
    if not holds.all():
        entry = f"[{np.argwhere(~holds)[0, 0]}]" if holds.ndim > ndim else ""
        raise ValueError(
            f"{name}{entry} {fault}; expected a covariance: symmetric and positive semi-definite"
        )
