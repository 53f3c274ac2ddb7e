"""Ready models in continuous time, whose matrices follow from the time between steps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_count, as_floats
from bayestrack._types import Bools, Floats
from bayestrack.kalman._engine import Look, Move
from bayestrack.kalman._inputs import Inputs, read_steps
from bayestrack.kalman._linear import LinearGaussian
from bayestrack.kalman._matrices import as_shaped, checked_size, matrix_size, square_root
from bayestrack.kalman._model import Model

_DERIVATIVES = ("position", "velocity", "acceleration")


@dataclass(frozen=True, eq=False, init=False)
class Kinematic(Model):
    """Positions, seen with noise, one of whose derivatives is a Brownian motion.

    The state lists every position, then every velocity, then every acceleration. The
    discretisation is exact, so two short steps equal one long one. `random_walk`,
    `constant_velocity` and `constant_acceleration` make these models.

    Parameters
    ----------
    order : {0, 1, 2}
        The derivative that is a Brownian motion.
    transition_cov : float or array_like of shape (n_axes, n_axes)
        The variance that this derivative gains in one unit of time. Timestamps count in seconds.
    observation_cov : float or array_like of shape (n_axes, n_axes)
        The variance of a measured position. In both, a number applies to each axis alone.
    n_axes : int, optional
        By default the size of those matrices, or 1.
    initial_mean : array_like, shape (n,), optional
    initial_cov : array_like, shape (n, n), optional
        The state at ``y[0]``. With neither, the start is diffuse: the data alone decide.
    diffuse, state_names : optional
        As in `LinearGaussian`.
    """

    order: int
    n_axes: int
    diffuse: Bools

    _terms: ClassVar[Floats]
    _exponents: ClassVar[Floats]
    _no_drift: ClassVar[Floats]
    _looks: ClassVar[Look]

    def __init__(
        self,
        order: int,
        transition_cov: ArrayLike,
        observation_cov: ArrayLike,
        *,
        n_axes: int | None = None,
        initial_mean: ArrayLike | None = None,
        initial_cov: ArrayLike | None = None,
        diffuse: bool | ArrayLike | None = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        if order not in (0, 1, 2):
            raise ValueError(f"order is {order!r}; expected 0, 1 or 2")
        given = {
            "transition_cov": _read(transition_cov, "transition_cov"),
            "observation_cov": _read(observation_cov, "observation_cov"),
        }
        if n_axes is None:
            n_axes = max(matrix_size(value, name, -1) for name, value in given.items())
        axes, depth = as_count(n_axes, "n_axes", 1), order + 1
        n = checked_size(axes * depth, f"n_axes={axes}")
        covs = {name: _per_axis(value, name, axes) for name, value in given.items()}
        noise, sensor = map(square_root, covs.values(), covs)
        if diffuse is None:
            diffuse = initial_cov is None and initial_mean is None
        if state_names is None:
            suffixes = [""] if axes == 1 else [f"_{axis}" for axis in range(axes)]
            state_names = [name + suffix for name in _DERIVATIVES[:depth] for suffix in suffixes]

        factors, exponents = _one_axis(order)
        positions = np.eye(axes, n)
        across = np.array([positions[:, :axes], noise])
        terms = factors[..., None, :, None] * across[:, None, :, None]  # Kronecker products
        self._set(
            **covs,
            order=order,
            n_axes=axes,
            diffuse=self._set_start(n, initial_mean, initial_cov, diffuse, state_names),
            _terms=terms.reshape(2 * depth, 2 * n * n),
            _exponents=exponents,
            _no_drift=np.zeros(n),
            _looks=(positions.ravel(), sensor.ravel(), None),
        )

    def discretize(self, dt: Any) -> LinearGaussian:
        """The same model with its matrices written out, for one step or for T - 1 of them.

        Examples
        --------
        >>> constant_velocity(1.0, 1.0).discretize(0.5).transition
        array([[1. , 0.5],
               [0. , 1. ]])
        """
        n = self.n_states
        steps = read_steps(dt, None, np.size(dt) + 1)
        transition, noise = (part.reshape(*steps.shape, n, n) for part in self._over(steps)[:2])
        return LinearGaussian(
            transition=transition,
            transition_cov=noise @ noise.swapaxes(-1, -2),
            observation=np.eye(self.n_axes, n),
            observation_cov=self.observation_cov,
            initial_mean=self.initial_mean,
            initial_cov=self.initial_cov,
            diffuse=self.diffuse,
            state_names=self.state_names,
        )

    @property
    def _takes_dt(self) -> bool:
        return True

    def _over(self, steps: Floats) -> Move:
        if not steps.ndim:
            return self._move(0, float(steps), None, self._start)
        powers = np.array([steps**exponent for exponent in self._exponents.tolist()]).T
        transition, noise = np.split(self._terms, 2, axis=1)
        return (powers @ transition).ravel(), (powers @ noise).ravel(), self._no_drift

    def _move(self, t: int, dt: float | None, control: Floats | None, state: Floats) -> Move:
        assert dt is not None
        both = np.power(dt, self._exponents).dot(self._terms)
        half = len(both) // 2
        return both[:half], both[half:], self._no_drift

    def _look(self, t: int, state: Floats) -> Look:
        return self._looks

    def _linearize(self, inputs: Inputs) -> Iterator[tuple[Move, Look, Floats]]:
        assert inputs.dt is not None
        yield self._over(inputs.dt), self._looks, inputs.y


@lru_cache(typed=True)
def _one_axis(order: int) -> tuple[Floats, Floats]:
    """The transition and the noise factor are sums of these pairs, each times a power of dt."""
    depth = order + 1
    below = order - np.arange(depth)  # integrations between the noise and each derivative
    scale = np.array([1 / math.factorial(count) for count in below])
    unit = np.linalg.cholesky(np.outer(scale, scale) / (below[:, None] + below + 1))
    terms = np.zeros((2 * depth, 2, depth, depth))
    for power in range(depth):
        terms[power, 0] = np.eye(depth, k=power) / math.factorial(power)
        terms[depth + power, 1] = unit * (below == power)[:, None]
    return terms, np.concatenate([np.arange(depth), np.arange(depth) + 0.5])


def _read(value: ArrayLike, name: str) -> Floats:
    """A plain number takes the short way, as a search builds many models."""
    return np.array(value) if isinstance(value, float) else as_floats(value, name)


def _per_axis(array: Floats, name: str, n_axes: int) -> Floats:
    if array.ndim == 0 and n_axes > 1:
        array = np.diag([array] * n_axes)
    return as_shaped(array, name, (n_axes, n_axes))


def random_walk(transition_cov: ArrayLike, observation_cov: ArrayLike, **options: Any) -> Kinematic:
    """A level that wanders. `Kinematic` describes the arguments."""
    return Kinematic(0, transition_cov, observation_cov, **options)


def constant_velocity(
    transition_cov: ArrayLike, observation_cov: ArrayLike, **options: Any
) -> Kinematic:
    """A position whose velocity wanders. `Kinematic` describes the arguments."""
    return Kinematic(1, transition_cov, observation_cov, **options)


def constant_acceleration(
    transition_cov: ArrayLike, observation_cov: ArrayLike, **options: Any
) -> Kinematic:
    """A position whose acceleration wanders. `Kinematic` describes the arguments."""
    return Kinematic(2, transition_cov, observation_cov, **options)
