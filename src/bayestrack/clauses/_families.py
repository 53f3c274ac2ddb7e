"""Distributions over numbers: a sampler and a density for each.

Parameters and values are single numbers or compact arrays. Beside each log-density goes its
degree: how many dimensions it is a density in, and 0 for a mass.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._population import Number, as_columns

LOG_2PI = math.log(2 * math.pi)
_MAX_COUNT = 2.0**53
Weighed: TypeAlias = tuple[Number, Number, list[Number]]  # log-density, degree, values


class Block(ABC):
    """A distribution over `width` numbers."""

    width = 1

    @abstractmethod
    def sample(self, rng: Generator, size: int) -> list[Number]: ...

    @abstractmethod
    def weigh(self, values: list[Number], rng: Generator, size: int) -> Weighed | None:
        """Weigh the values, and draw those that are None given the rest. None if it cannot."""


class Scalar(Block):
    degree = 1

    @abstractmethod
    def draw(self, rng: Generator, size: int) -> Number: ...

    @abstractmethod
    def log_density(self, x: Number) -> Number: ...

    def degree_at(self, x: Number) -> Number:
        return self.degree

    def sample(self, rng: Generator, size: int) -> list[Number]:
        return [self.draw(rng, size)]

    def weigh(self, values: list[Number], rng: Generator, size: int) -> Weighed:
        if values[0] is None:
            return 0.0, 0, self.sample(rng, size)
        return self.log_density(values[0]), self.degree_at(values[0]), values


def require(holds: Any, value: Number, what: str) -> None:
    """Refuse a parameter, quoting one value that is wrong."""
    if type(holds) is np.ndarray:
        if holds.all():
            return
        value = np.broadcast_to(value, holds.shape)[~holds][0]
    elif holds:
        return
    raise ClauseError(f"{what}, not {value:g}")


def finite(value: Number, what: str) -> Number:
    is_finite = np.isfinite(value) if type(value) is np.ndarray else math.isfinite(value)
    require(is_finite, value, f"{what} must be finite")
    return value


def positive(value: Number, what: str) -> Number:
    require((value > 0) & (value < math.inf), value, f"{what} must be positive and finite")
    return value


def not_negative(value: Number, what: str) -> Number:
    require((value >= 0) & (value < math.inf), value, f"{what} must be finite and at least 0")
    return value


def probability(value: Number, what: str) -> Number:
    require((value >= 0) & (value <= 1), value, f"{what} must be between 0 and 1")
    return value


def whole(value: Number, what: str) -> Number:
    is_whole = value == np.rint(value) if type(value) is np.ndarray else value % 1 == 0
    require(is_whole & (abs(value) < _MAX_COUNT), value, f"{what} must be a whole number")
    return value


def is_close(a: Number, b: Number) -> Any:
    """Equality up to rounding, so that evidence of 0.3 meets a computed 0.1 + 0.2."""
    return (a == b) | (abs(a - b) < 1e-13 * abs(b))


def within(support: Any, log_density: Number) -> Number:
    if type(support) is np.ndarray:
        return np.where(support, log_density, -math.inf)
    return log_density if support else -math.inf


def special() -> Any:
    import scipy.special

    return scipy.special


class Normal(Scalar):
    def __init__(self, mean: Number, variance: Number) -> None:
        self.mean = finite(mean, "the mean of a gaussian")
        self.variance = not_negative(variance, "the variance of a gaussian")

    def draw(self, rng: Generator, size: int) -> Number:
        x = rng.standard_normal(size)
        x *= self.variance**0.5
        x += self.mean
        return x

    def log_density(self, x: Number) -> Number:
        variance, error = self.variance, x - self.mean
        if type(variance) is not np.ndarray and variance > 0:
            error *= error
            error *= -0.5 / variance
            error -= 0.5 * (LOG_2PI + math.log(variance))
            return error
        spread = -0.5 * (np.divide(error * error, variance) + np.log(variance) + LOG_2PI)
        return np.where(variance > 0, spread, within(is_close(self.mean, x), 0.0))[()]

    def degree_at(self, x: Number) -> Number:
        return (self.variance > 0) * 1


class ClampedNormal(Scalar):
    """A normal whose tail past the limit is a point mass there. `side` is 1 for an upper limit."""

    def __init__(self, mean: Number, variance: Number, limit: Number, side: int) -> None:
        self.normal = Normal(mean, positive(variance, "the variance of a cut gaussian"))
        self.limit, self.side = finite(limit, "the limit of a cut gaussian"), side

    def draw(self, rng: Generator, size: int) -> Number:
        return (np.minimum if self.side > 0 else np.maximum)(
            self.normal.draw(rng, size), self.limit
        )

    def log_density(self, x: Number) -> Number:
        beyond = self.side * (self.normal.mean - self.limit) / self.normal.variance**0.5
        inside = within(self.side * (self.limit - x) > 0, self.normal.log_density(x))
        return np.where(is_close(x, self.limit), special().log_ndtr(beyond), inside)[()]

    def degree_at(self, x: Number) -> Number:
        return 1 - is_close(x, self.limit)


class Uniform(Scalar):
    def __init__(self, low: Number, high: Number) -> None:
        self.low, self.high = low, high
        self.span = not_negative(high - low, "a uniform's high end minus its low end")

    def draw(self, rng: Generator, size: int) -> Number:
        x = rng.random(size)
        x *= self.span
        x += self.low
        return x

    def log_density(self, x: Number) -> Number:
        return within((x >= self.low) & (x <= self.high), -np.log(self.span + (self.span == 0)))

    def degree_at(self, x: Number) -> Number:
        return (self.span > 0) * 1


class Counting(Scalar):
    """A distribution over whole numbers."""

    degree = 0

    @abstractmethod
    def log_mass(self, k: Number) -> Number: ...

    def log_density(self, x: Number) -> Number:
        k = np.rint(x * 1.0)
        return within(is_close(x, k), self.log_mass(k))


class Range(Counting):
    def __init__(self, low: Number, high: Number) -> None:
        self.low, self.high = whole(low, "the start of a range"), whole(high, "the end of a range")
        self.count = high - low + 1

    def draw(self, rng: Generator, size: int) -> Number:
        return np.floor(Uniform(0, self.count).draw(rng, size)) + self.low

    def log_mass(self, k: Number) -> Number:
        return within((k >= self.low) & (k <= self.high), -np.log(self.count))


class Poisson(Counting):
    def __init__(self, rate: Number) -> None:
        self.rate = not_negative(rate, "the rate of a poisson")
        require(rate < _MAX_COUNT / 2, rate, "the rate of a poisson must be below 4e15")

    def draw(self, rng: Generator, size: int) -> Number:
        return rng.poisson(self.rate, size).astype(np.float64)

    def log_mass(self, k: Number) -> Number:
        return within(k >= 0, special().xlogy(k, self.rate) - self.rate - special().gammaln(k + 1))


class Binomial(Counting):
    def __init__(self, n: Number, p: Number) -> None:
        self.n = whole(not_negative(n, "a binomial's count"), "a binomial's count")
        self.p = probability(p, "a binomial's probability")

    def draw(self, rng: Generator, size: int) -> Number:
        return rng.binomial(np.asarray(self.n, np.int64), self.p, size).astype(np.float64)

    def log_mass(self, k: Number) -> Number:
        n, p, functions = self.n, self.p, special()
        ways = -np.log(n + 1) - functions.betaln(n - k + 1, k + 1)
        return within(
            (k >= 0) & (k <= n), ways + functions.xlogy(k, p) + functions.xlog1py(n - k, -p)
        )


class Beta(Scalar):
    def __init__(self, a: Number, b: Number) -> None:
        self.a, self.b = positive(a, "a beta's parameter"), positive(b, "a beta's parameter")

    def draw(self, rng: Generator, size: int) -> Number:
        return rng.beta(self.a, self.b, size)

    def log_density(self, x: Number) -> Number:
        a, b, functions = self.a, self.b, special()
        kernel = functions.xlogy(a - 1, x) + functions.xlog1py(b - 1, -x)
        return within((x >= 0) & (x <= 1), kernel - functions.betaln(a, b))


class Gamma(Scalar):
    def __init__(self, shape: Number, scale: Number) -> None:
        self.shape = positive(shape, "the shape of a gamma")
        self.scale = positive(scale, "the scale of a gamma")

    def draw(self, rng: Generator, size: int) -> Number:
        return rng.gamma(self.shape, self.scale, size)

    def log_density(self, x: Number) -> Number:
        kernel = special().xlogy(self.shape - 1, x) - x / self.scale
        return within(
            x >= 0, kernel - special().gammaln(self.shape) - self.shape * np.log(self.scale)
        )


class InverseGamma(Scalar):
    def __init__(self, shape: Number, scale: Number) -> None:
        self.inverse = Gamma(shape, 1 / positive(scale, "the scale of an invgamma"))

    def draw(self, rng: Generator, size: int) -> Number:
        return 1 / self.inverse.draw(rng, size)

    def log_density(self, x: Number) -> Number:
        return within(x > 0, self.inverse.log_density(np.divide(1, x)) - 2 * np.log(x))


class Student(Scalar):
    def __init__(self, freedom: Number, mean: Number = 0, squared_scale: Number = 1) -> None:
        self.freedom = positive(freedom, "a student's degrees of freedom")
        self.mean = finite(mean, "the mean of a student")
        self.scale = positive(squared_scale, "the squared scale of a student") ** 0.5

    def draw(self, rng: Generator, size: int) -> Number:
        return self.mean + self.scale * rng.standard_t(self.freedom, size)

    def log_density(self, x: Number) -> Number:
        nu, z = self.freedom, (x - self.mean) / self.scale
        constant = special().betaln(nu / 2, 0.5) + np.log(self.scale * nu**0.5)
        return -(nu + 1) / 2 * np.log1p(z * z / nu) - constant


class Dirichlet(Block):
    def __init__(self, counts: list[Number]) -> None:
        self.counts = [positive(count, "a dirichlet's parameter") for count in counts]
        self.width = len(counts)

    def sample(self, rng: Generator, size: int) -> list[Number]:
        # In logarithms, since gamma draws with a small shape underflow to zero together.
        counts = as_columns(self.counts, size).T.copy()
        logs = np.log(rng.gamma(counts + 1)) - rng.standard_exponential(counts.shape) / counts
        shares = np.exp(logs - logs.max(axis=0))
        return list(shares / shares.sum(axis=0))

    def weigh(self, values: list[Number], rng: Generator, size: int) -> Weighed | None:
        if any(value is None for value in values):
            return None
        functions = special()
        log_density = functions.gammaln(sum(self.counts))
        for count, x in zip(self.counts, values, strict=True):
            term = within(x >= 0, functions.xlogy(count - 1, x) - functions.gammaln(count))
            log_density = log_density + term
        return within(abs(sum(values) - 1) < 1e-6, log_density), self.width - 1, values
