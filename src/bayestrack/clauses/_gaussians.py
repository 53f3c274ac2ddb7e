"""Multivariate Gaussians: plain, cut by a half-space, and as optimal proposals."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayestrack._types import Floats
from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._families import LOG_2PI, Block, Weighed, finite, positive, special, within
from bayestrack.clauses._population import Number, as_columns


class Covariance:
    """One matrix, shape (d, d), or one for each world, shape (size, d, d)."""

    def __init__(self, matrix: Floats) -> None:
        scale = np.abs(matrix).max(axis=(-1, -2), keepdims=True)
        if not np.isfinite(scale).all():
            raise ClauseError("a covariance must be finite")
        if (np.abs(matrix - matrix.mT) > 1e-6 * scale).any():
            raise ClauseError("a covariance must be symmetric")
        self.matrix = matrix
        self.whitener: Floats | None = None
        try:
            self.root: Floats = np.linalg.cholesky(matrix).astype(np.float64, copy=False)
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(matrix)
            if (values < -1e-9 * scale[..., 0]).any():
                raise ClauseError("a covariance must be positive semi-definite") from None
            self.root = vectors * np.sqrt(values.clip(0))[..., None, :]
        else:
            self.whitener = np.linalg.inv(self.root).astype(np.float64, copy=False)
            diagonal = np.diagonal(self.root, axis1=-2, axis2=-1)
            self.log_peak = -np.log(diagonal).sum(axis=-1) - 0.5 * LOG_2PI * matrix.shape[-1]

    def whiten(self, errors: Floats) -> Floats:
        if self.whitener is None:
            raise ClauseError("a gaussian with a singular covariance has no density")
        return _times(self.whitener, errors)

    def log_density(self, errors: Floats) -> Number:
        """From errors of shape (d, size)."""
        white = self.whiten(errors)
        white *= white
        return self.log_peak - 0.5 * (white[0] if len(white) == 1 else white.sum(axis=0))


def _times(matrix: Floats, columns: Floats) -> Floats:
    if matrix.ndim == 3:
        return np.asarray(np.einsum("wij,jw->iw", matrix, columns))
    return matrix * columns if len(columns) == 1 else matrix @ columns


def _rows(numbers: list[Number], size: int) -> Floats:
    rows = np.empty((len(numbers), size))
    for place, number in enumerate(numbers):
        rows[place] = number
    return rows


def _varies(entries: list[Number]) -> bool:
    return np.ndarray in map(type, entries)


def _check_size(entries: list[Number], rows: int, columns: int, what: str) -> None:
    if len(entries) != rows * columns or not entries:
        raise ClauseError(
            f"{what} needs {rows} x {columns} numbers, row by row, but has {len(entries)}"
        )


@lru_cache(maxsize=256)
def _shared_covariance(entries: tuple[float, ...], width: int) -> Covariance:
    return Covariance(np.array(entries, np.float64).reshape(width, width))


def covariance(entries: list[Number], width: int, size: int) -> Covariance:
    _check_size(entries, width, width, f"the covariance of {width} means")
    if _varies(entries):
        return Covariance(as_columns(entries, size).reshape(size, width, width))
    return _shared_covariance(tuple(entries), width)


class Gaussian(Block):
    def __init__(self, mean: list[Number], cov: Covariance) -> None:
        self.mean = [finite(number, "the mean of a gaussian") for number in mean]
        self.cov = cov
        self.width = len(mean)

    def sample(self, rng: Generator, size: int) -> list[Number]:
        rows = list(_times(self.cov.root, rng.standard_normal((self.width, size))))
        for row, mean in zip(rows, self.mean, strict=True):
            row += mean
        return rows

    def weigh(self, values: list[Number], rng: Generator, size: int) -> Weighed:
        known = [place for place, value in enumerate(values) if value is not None]
        errors = _rows([values[place] - self.mean[place] for place in known], size)
        if len(known) == self.width:
            return self.cov.log_density(errors), self.width, values
        if not known:
            return 0.0, 0, self.sample(rng, size)
        # With the known components first, the Cholesky factor carries them on to the rest.
        order = known + [place for place, value in enumerate(values) if value is None]
        matrix = self.cov.matrix[..., order, :][..., order]
        marginal = Covariance(matrix[..., : len(known), : len(known)])
        noise = rng.standard_normal((self.width, size))
        noise[: len(known)] = marginal.whiten(errors)
        joint = Covariance(matrix)
        joint.whiten(noise)  # only a regular covariance has a triangular factor
        filled = list(values)
        for place, row in list(zip(order, _times(joint.root, noise), strict=True))[len(known) :]:
            filled[place] = self.mean[place] + row
        return marginal.log_density(errors), len(known), filled


class CutGaussian(Block):
    """A Gaussian within `side * (normal . x - limit) <= 0`; `plane` is normal, then limit."""

    def __init__(self, gaussian: Gaussian, plane: list[Number], side: int, size: int) -> None:
        _check_size(plane, 1, gaussian.width + 1, "the half-space of a cut gaussian")
        self.gaussian = gaussian
        self.width = gaussian.width
        rows = side * _rows([finite(number, "a half-space") for number in plane], size)
        self.normal, self.limit = rows[:-1], rows[-1]
        self.direction = _times(gaussian.cov.matrix, self.normal)
        variance = (self.normal * self.direction).sum(axis=0)
        self.deviation = np.sqrt(positive(variance, "the variance across a half-space's edge"))
        self.centre = self._along(gaussian.mean)
        self.log_mass = special().log_ndtr((self.limit - self.centre) / self.deviation)

    def _along(self, point: list[Number]) -> Number:
        return sum(normal * x for normal, x in zip(self.normal, point, strict=True))

    def sample(self, rng: Generator, size: int) -> list[Number]:
        # Moving a free draw to a truncated one along the normal is exact, however far the cut.
        free = self.gaussian.sample(rng, size)
        size = len(free[0])
        inside = special().ndtri_exp(self.log_mass - rng.standard_exponential(size))
        shift = (self.centre + self.deviation * inside - self._along(free)) / self.deviation**2
        return [x + step * shift for x, step in zip(free, self.direction, strict=True)]

    def weigh(self, values: list[Number], rng: Generator, size: int) -> Weighed | None:
        if any(value is None for value in values):
            return None
        log_density = self.gaussian.weigh(values, rng, size)[0] - self.log_mass
        return within(self._along(values) <= self.limit, log_density), self.width, values


class _Gains(NamedTuple):
    observation: Floats
    gain: Floats
    posterior: Covariance
    innovation: Covariance


@lru_cache(maxsize=256)
def _shared_gains(entries: tuple[float, ...], n: int, m: int) -> _Gains:
    from bayestrack import kalman

    prior = _shared_covariance(entries[: n * n], n).matrix
    observation = np.array(entries[n * n : -m * m], np.float64).reshape(m, n)
    noise = _shared_covariance(entries[-m * m :], m).matrix
    try:
        # The update is linear in the innovation, so the unit innovations give the gain's columns.
        unit = kalman.update(
            np.zeros((m, n)), prior, np.eye(m), observation=observation, observation_cov=noise
        )
    except ValueError as error:
        raise ClauseError(f"this proposal has no Kalman update: {error}") from None
    innovation = Covariance(observation @ prior @ observation.T + noise)
    return _Gains(observation, unit.mean.T.copy(), Covariance(unit.cov), innovation)


def _each_update(
    mean: Floats, y: Floats, prior: list[Number], observation: list[Number], noise: list[Number]
) -> tuple[Floats, Covariance, Floats]:
    """The update where the matrices differ between worlds, as one series that forgets its past."""
    from bayestrack import kalman

    (n, size), m = mean.shape, len(y)
    priors = as_columns(prior, size).reshape(size, n, n)
    try:
        model = kalman.LinearGaussian(
            transition=np.zeros((n, n)),
            transition_cov=_repeating_first(priors)[1:],
            transition_offset=_repeating_first(mean.T)[1:],
            observation=_repeating_first(as_columns(observation, size).reshape(size, m, n)),
            observation_cov=_repeating_first(as_columns(noise, size).reshape(size, m, m)),
            initial_mean=mean[:, 0],
            initial_cov=priors[0],
        )
        run = kalman.filter(model, _repeating_first(y.T))
    except ValueError as error:
        raise ClauseError(f"this proposal has no Kalman update: {error}") from None
    return run.mean[:-1].T.copy(), Covariance(run.cov[:-1]), run.log_likelihoods[:-1]


def _repeating_first(rows: Floats) -> Floats:
    """The first world comes again at the end, so that even one world makes a transition."""
    return np.concatenate([rows, rows[:1]])


class Proposal(Gaussian):
    """The posterior of N(predicted, Q) given y ~ N(H x, R), and the likelihood of y."""

    def __init__(
        self,
        predicted: list[Number],
        prior: list[Number],
        observation: list[Number],
        noise: list[Number],
        y: list[Number],
        size: int,
    ) -> None:
        n, m = len(predicted), len(y)
        _check_size(prior, n, n, "a proposal's Q")
        _check_size(observation, m, n, "a proposal's H")
        _check_size(noise, m, m, "a proposal's R")
        mean, observed = _rows(predicted, size), _rows(y, size)
        entries = prior + observation + noise
        if _varies(entries):
            mean, cov, self.log_likelihood = _each_update(mean, observed, prior, observation, noise)
        else:
            gains = _shared_gains(tuple(entries), n, m)
            innovation = observed - _times(gains.observation, mean)
            mean += _times(gains.gain, innovation)
            cov, self.log_likelihood = gains.posterior, gains.innovation.log_density(innovation)
        if not math.isfinite(mean.sum()):
            raise ClauseError("a proposal's prediction and observation must be finite")
        self.mean, self.cov, self.width = list(mean), cov, n
