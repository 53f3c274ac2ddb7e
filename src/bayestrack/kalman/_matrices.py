"""Checks of the matrices that users give, and square roots of their covariances."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import kernel
from bayestrack._series import as_floats
from bayestrack._types import Floats

FLOAT = np.dtype(np.float64)
_ROUNDING = 1e-9  # how far from a covariance a matrix may be, on the scale of correlations
_EPSILON = math.ulp(1.0)
_LARGEST = 2000  # one step of a dense model takes tens of seconds there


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
        wanted = str(shape)
        if over_time:
            wanted += f", or ({over_time}, {', '.join(map(str, shape))}) to vary with time"
        if name.endswith("cov") and array.ndim < 2:
            wanted += "; numpy.diag makes a matrix from a list of variances"
        raise ValueError(f"{name} has shape {array.shape}; expected {wanted}")
    if not all_finite(array):
        raise ValueError(f"{name} holds NaN or an infinite value; expected finite numbers")
    return array


def all_finite(array: Floats) -> bool:
    if array.size <= 64 and math.isfinite(sum(array.ravel().tolist())):
        return True  # for one step's matrix, in a fraction of NumPy's time
    return bool(np.isfinite(array).all())


def matrix_size(value: ArrayLike, name: str, axis: int) -> int:
    """The number of rows (-2) or columns (-1) that a matrix, or a stack of them, sets."""
    array = as_floats(value, name)
    if array.size == 1:
        return 1
    if array.ndim not in (2, 3) or 0 in array.shape[-2:]:
        raise ValueError(
            f"{name} has shape {array.shape}; expected a matrix, such as [[1, 0]] for one row, "
            "or a stack of matrices with time on the first axis"
        )
    return checked_size(array.shape[axis], f"{name} of shape {array.shape}")


def checked_size(size: int, cause: str) -> int:
    if size > _LARGEST:
        raise ValueError(
            f"{cause} gives a model of size {size:,}; expected at most {_LARGEST:,} states, "
            "observed values and controls. Independent parts can run as a batch"
        )
    return size


def square_root(cov: Floats, name: str) -> Floats:
    """Lower triangular L with L Lᵀ = cov, for a matrix or a stack. Singular ones are welcome.

    Tolerances apply to correlations, so a variance of 1e-8 beside one of 1e8 is kept.
    """
    cov = np.ascontiguousarray(cov)
    factor = np.zeros(cov.shape)
    if _cholesky(cov.ravel(), factor.ravel(), cov.shape[-1]):
        return factor

    variances = np.diagonal(cov, axis1=-2, axis2=-1)
    _require(variances >= 0, 1, name, "has a negative variance")
    std = np.sqrt(variances)
    bound = std[..., :, None] * std[..., None, :]
    _require(abs(cov - cov.swapaxes(-1, -2)) <= _ROUNDING * bound, 2, name, "is not symmetric")
    _require(abs(cov) <= (1 + _ROUNDING) * bound, 2, name, "has a correlation above one")
    values, vectors = np.linalg.eigh(cov / np.where(bound > 0, bound, 1.0))
    _require(values >= -_ROUNDING, 1, name, "has a negative eigenvalue")
    values[values < 4 * cov.shape[-1] * _EPSILON] = 0.0
    rows = (vectors * np.sqrt(values)[..., None, :]).swapaxes(-1, -2)
    lower = np.asarray(np.linalg.qr(rows, mode="r")).swapaxes(-1, -2)
    lower[abs(lower) < 1e-14] = 0.0
    return np.ascontiguousarray(lower * std[..., None], np.float64)


@kernel
def _cholesky(covs: Floats, factors: Floats, n: int) -> bool:
    """Factor a flat stack. False if a matrix is not plainly a covariance of plain rank.

    LAPACK's refuses a singular matrix, and costs more to call than a filter's step.
    """
    first, nothing = 0, 4 * n * _EPSILON  # what rounding leaves of a dependent component
    while first < len(covs):
        for i in range(n):
            row = first + i * n
            for j in range(i + 1):
                other = first + j * n
                rest = covs[row + j]
                allowed = _ROUNDING * _ROUNDING * covs[row + i] * covs[other + j]
                skew = rest - covs[other + i]
                if not skew * skew <= allowed:
                    return False
                for k in range(j):
                    rest -= factors[row + k] * factors[other + k]
                if j < i and factors[other + j] > 0:
                    factors[row + j] = rest / factors[other + j]
                elif j == i and rest > 1e-12 * covs[row + i] >= 0:
                    factors[row + i] = math.sqrt(rest)
                else:
                    scale = math.sqrt(abs(covs[row + i])) * math.sqrt(abs(covs[other + j]))
                    if not abs(rest) <= nothing * scale:
                        return False
        first += n * n
    return True


def _require(holds: np.ndarray, ndim: int, name: str, fault: str) -> None:
    if not holds.all():
        entry = f"[{np.argwhere(~holds)[0, 0]}]" if holds.ndim > ndim else ""
        raise ValueError(
            f"{name}{entry} {fault}; expected a covariance: symmetric and positive semi-definite"
        )
