"""Extended and unscented models.

Each replaces the user's functions, step by step, with the linear model that fits them around
the present belief. The one linear recursion then filters and smooths that.
"""

import inspect
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._compile import kernel
from bayestrack._types import Floats
from bayestrack.kalman._engine import (
    NO_COVS,
    Look,
    Move,
    new_work,
    output_size,
    refuse,
    stay,
    stepping_kernel,
    unpack_state,
)
from bayestrack.kalman._inputs import Inputs
from bayestrack.kalman._matrices import FLOAT, all_finite, as_shaped, matrix_size, square_root
from bayestrack.kalman._model import Model
from bayestrack.kalman._sigma_points import regress, sigma_points


class _Function:
    """A user's function of one state, called with those of t, dt and control that it names."""

    def __init__(
        self, function: Callable[..., Any], name: str, shape: tuple[int, ...], *offered: str
    ) -> None:
        if not callable(function):
            raise TypeError(f"{name} is a {type(function).__name__}; expected a function of x")
        self.function, self.name, self.shape = function, name, shape
        try:
            extras = list(inspect.signature(function).parameters.values())[1:]
        except ValueError:  # some compiled functions have no signature
            extras = []
        self.wanted = [extra.name for extra in extras if extra.name in offered]
        for extra in extras:
            required = extra.default is extra.empty and not extra.kind.name.startswith("VAR_")
            if required and extra.name not in offered:
                raise TypeError(
                    f"{name} takes an argument {extra.name!r}; after the state, expected only "
                    f"arguments named {' or '.join(offered)}"
                )

    def at(self, state: Floats, context: dict[str, Any]) -> Floats:
        """It is for the caller to check that this is `finite`."""
        value = (self._bound(context) if self.wanted else self.function)(state.copy())
        if type(value) is not np.ndarray or value.dtype is not FLOAT or value.shape != self.shape:
            return np.array(self._reshaped(value, context["t"]), np.float64, order="C")
        return value.copy()

    def at_each(self, states: Floats, context: dict[str, Any]) -> Floats:
        """The function is free to overwrite the rows of `states`."""
        function, shape = self._bound(context) if self.wanted else self.function, self.shape
        values = np.empty((len(states), *shape))
        for i in range(len(states)):
            value = function(states[i])
            fits = getattr(value, "shape", None) == shape
            values[i] = value if fits else self._reshaped(value, context["t"])
        return self.finite(values, context["t"])

    def _bound(self, context: dict[str, Any]) -> Callable[..., Any]:
        return partial(self.function, **{name: context[name] for name in self.wanted})

    def finite(self, values: Floats, t: int) -> Floats:
        if not all_finite(values):
            raise ValueError(
                f"{self.name} returned NaN or an infinite value at step {t}; "
                "expected finite numbers"
            )
        return values

    def _reshaped(self, value: Any, t: int) -> Floats:
        """With one component, a number or a single row is enough."""
        array = np.asarray(value)
        found = array.shape
        if value is None or self.shape not in (found, (1, *found)):
            got = "None" if value is None else f"shape {found}"
            raise ValueError(f"{self.name} returned {got} at step {t}; expected shape {self.shape}")
        return array.reshape(self.shape)


@kernel
def _to_intercept(value: Floats, slope: Floats, state: Floats) -> bool:
    """Take the flat slope times the state's mean from `value`. False if that is not finite."""
    n, check = len(slope) // len(value), 0.0
    for i in range(len(value)):
        for k in range(n):
            value[i] -= slope[i * n + k] * state[k]
        check += 0.0 * value[i]
    return check == 0


def _joined(arrays: Sequence[Any]) -> Floats:
    """For many short contiguous arrays, this is three times as fast as numpy.concatenate."""
    return np.frombuffer(bytearray().join(arrays))


def _wrap(differences: Floats, angles: Sequence[int]) -> Floats:
    for i in angles:
        turns = np.round(differences[..., i] / math.tau)
        differences[..., i] -= math.tau * np.where(np.isfinite(turns), turns, 0.0)
    return differences


@dataclass(frozen=True, eq=False, init=False)
class _Nonlinear(Model):
    transition: Callable[..., Any]
    observation: Callable[..., Any]
    angles: tuple[int, ...]

    _is_linear: ClassVar[bool] = False
    _mover: ClassVar[_Function]
    _sensor: ClassVar[_Function]
    _noise_factor: ClassVar[Floats]
    _sensor_factor: ClassVar[Floats]

    def _set_common(
        self,
        transition: Callable[..., Any],
        transition_cov: ArrayLike,
        observation: Callable[..., Any],
        observation_cov: ArrayLike,
        initial_mean: ArrayLike,
        initial_cov: ArrayLike,
        angles: Sequence[int],
        state_names: Sequence[str] | None,
    ) -> None:
        n = matrix_size(transition_cov, "transition_cov", -1)
        m = matrix_size(observation_cov, "observation_cov", -1)
        if np.ndim(angles) != 1 or any(type(i) is bool or i not in range(m) for i in angles):
            raise ValueError(f"angles is {angles!r}; expected a list of indices below {m}")
        transition_cov = as_shaped(transition_cov, "transition_cov", (n, n))
        observation_cov = as_shaped(observation_cov, "observation_cov", (m, m))
        self._set_start(n, initial_mean, initial_cov, False, state_names)
        self._set(
            transition=transition,
            transition_cov=transition_cov,
            observation=observation,
            observation_cov=observation_cov,
            angles=tuple(map(int, angles)),
            _mover=_Function(transition, "transition", (n,), "t", "dt", "control"),
            _sensor=_Function(observation, "observation", (m,), "t"),
            _noise_factor=square_root(transition_cov, "transition_cov").ravel(),
            _sensor_factor=square_root(observation_cov, "observation_cov").ravel(),
        )

    @property
    def _takes_dt(self) -> bool:
        return "dt" in self._mover.wanted

    @property
    def _takes_control(self) -> bool:
        return "control" in self._mover.wanted

    @abstractmethod
    def _fit(
        self,
        function: _Function,
        noise: Floats,
        angles: Sequence[int],
        state: Floats,
        context: dict[str, Any],
    ) -> Move:
        """The slope, the noise factor and the intercept of a function around `state`."""

    def _move(self, t: int, dt: float | None, control: Floats | None, state: Floats) -> Move:
        context = {"t": t, "dt": dt, "control": control}
        # As in the ready models, noise that is driven by dt is given for one unit of time.
        noise = self._noise_factor if dt is None else self._noise_factor * math.sqrt(dt)
        return self._fit(self._mover, noise, (), state, context)

    def _look(self, t: int, state: Floats) -> Look:
        return self._fit(self._sensor, self._sensor_factor, self.angles, state, {"t": t})

    def _centre(self, y: Floats, look: Look, state: Floats) -> Floats:
        centred: Floats = y - look[2]  # type: ignore[operator]
        if not self.angles:
            return centred
        expected = look[0].reshape(len(y), -1).dot(state[: self.n_states])
        unwrapped: Floats = expected + _wrap(centred - expected, self.angles)
        return unwrapped

    def _drivers(self, inputs: Inputs, series: int) -> list[tuple[Any, Any]]:
        """The dt and the control that lead to each step but the first."""
        dt, controls, count = inputs.dt, inputs.controls, inputs.n_steps - 1
        gaps = [None] * count if dt is None else np.broadcast_to(dt, count).tolist()
        pushes = [None] * count if controls is None else list(controls[series % len(controls)])
        return list(zip(gaps, pushes, strict=True))

    def _linearize(self, inputs: Inputs) -> Iterator[tuple[Move, Look, Floats]]:
        n, m = self.n_states, self.n_observed
        if np.isinf(inputs.y).any():
            refuse(inputs.y if inputs.is_batch else inputs.y[0])
        advance, work = stepping_kernel(n, m, False), new_work(n, m)
        size, blank = output_size(n, m, 1), np.full(m, np.nan)
        for series, y in enumerate(inputs.y.copy()):
            drivers = [(None, None), *self._drivers(inputs, series)]
            moves, looks = [], []
            transition, noise, drift = stay(n)
            observation, sensor = np.zeros(m * n), np.zeros(m * m)
            state, spare = np.resize(self._start, size), np.empty(size)
            predicted = state.copy()
            for t, (row, (dt, control)) in enumerate(zip(y, drivers, strict=True)):
                if t:
                    transition, noise, drift = move = self._move(t, dt, control, state)
                    moves.append(move)
                    advance(
                        n, m, 1, 1, True, 0, transition, noise, drift, observation, sensor,
                        blank, state, predicted, NO_COVS, work,
                    )  # fmt: skip
                observation, sensor, _ = look = self._look(t, predicted)
                centred = self._centre(row, look, predicted)
                looks.append(look)
                if self.angles:
                    row[:] = centred + cast(Floats, look[2])
                gained = advance(
                    n, m, 1, 1, t > 0, 0, transition, noise, drift, observation, sensor,
                    centred, state, spare, NO_COVS, work,
                )  # fmt: skip
                if gained != gained:
                    refuse(centred)
                state, spare = spare, state
            transition, noise, drift = map(_joined, zip(*moves or [stay(n)], strict=True))
            observation, sensor, offset = map(_joined, zip(*looks, strict=True))
            yield (transition, noise, drift), (observation, sensor, offset), y[None]

    def _simulate(self, inputs: Inputs, rng: np.random.Generator) -> tuple[Floats, Floats]:
        n, m, mover, sensor = self.n_states, self.n_observed, self._mover, self._sensor
        states = rng.standard_normal((inputs.n_steps, n)) @ self._noise_factor.reshape(n, n).T
        readings = rng.standard_normal((inputs.n_steps, m)) @ self._sensor_factor.reshape(m, m).T
        states[0] = self._draw_start(1, rng)[0]
        for t, (dt, control) in enumerate(self._drivers(inputs, 0), 1):
            context = {"t": t, "dt": dt, "control": control}
            states[t] *= 1.0 if dt is None else math.sqrt(dt)
            states[t] += mover.finite(mover.at(states[t - 1], context), t)
        for t, state in enumerate(states):
            readings[t] += sensor.finite(sensor.at(state, {"t": t}), t)
        return states, _wrap(readings, self.angles)


@dataclass(frozen=True, eq=False, init=False)
class Extended(_Nonlinear):
    r"""A nonlinear model for the extended filter and smoother, which follow its tangents.

    .. math:: x_t = f(x_{t-1}) + w_t, \qquad y_t = h(x_t) + v_t

    Parameters
    ----------
    transition : callable
        f: a state of shape (n,) to the next. After the state it may take arguments named `t`
        (the step that it leads to), `dt` and `control`.
    transition_cov : array_like, shape (n, n)
        For one step or, if f takes `dt`, for one unit of time.
    observation : callable
        h: a state to shape (m,). It may take `t`.
    observation_cov : array_like, shape (m, m)
    initial_mean : array_like, shape (n,)
    initial_cov : array_like, shape (n, n)
        The state at ``y[0]``.
    transition_jacobian, observation_jacobian : callable, optional
        Called as f and h are; they return shapes (n, n) and (m, n). Central differences stand
        in for one that is left out.
    angles : sequence of int
        The components of y that are angles in radians, and so wrap around. Angles in the state
        must not be wrapped by f.
    state_names : sequence of str, optional
    """

    transition_jacobian: Callable[..., Any] | None
    observation_jacobian: Callable[..., Any] | None

    _jacobians: ClassVar[dict[str, _Function]]

    def __init__(
        self,
        *,
        transition: Callable[..., Any],
        transition_cov: ArrayLike,
        observation: Callable[..., Any],
        observation_cov: ArrayLike,
        initial_mean: ArrayLike,
        initial_cov: ArrayLike,
        transition_jacobian: Callable[..., Any] | None = None,
        observation_jacobian: Callable[..., Any] | None = None,
        angles: Sequence[int] = (),
        state_names: Sequence[str] | None = None,
    ) -> None:
        self._set_common(
            transition, transition_cov, observation, observation_cov, initial_mean, initial_cov,
            angles, state_names,
        )  # fmt: skip
        pairs = (self._mover, transition_jacobian), (self._sensor, observation_jacobian)
        self._set(
            transition_jacobian=transition_jacobian,
            observation_jacobian=observation_jacobian,
            _jacobians={
                of.name: _Function(
                    jacobian, f"{of.name}_jacobian", (*of.shape, self.n_states), *{"t", *of.wanted}
                )
                for of, jacobian in pairs
                if jacobian is not None
            },
        )

    def _fit(
        self,
        function: _Function,
        noise: Floats,
        angles: Sequence[int],
        state: Floats,
        context: dict[str, Any],
    ) -> Move:
        n = len(self.initial_mean)
        if jacobian := self._jacobians.get(function.name):
            mean = state[:n]
            slope, value = jacobian.at(mean, context).ravel(), function.at(mean, context)
            if not _to_intercept(value, slope, state):
                jacobian.finite(slope, context["t"])
                function.finite(value, context["t"])
            return slope, noise, value
        mean, factor = unpack_state(state, n)
        # The belief's spread sets the step, so units do not matter; the mean bounds the rounding.
        spread = np.sqrt((factor * factor).sum(axis=1))
        size = abs(mean)
        step = np.maximum(1e-4 * np.minimum(spread, np.maximum(size, 1.0)), 1e-8 * size)
        step = (mean + np.where(step > 0, step, 1e-8)) - mean
        values = function.at_each(sigma_points(mean, np.diag(step).ravel(), 1.0), context)
        rise = _wrap(values[1 : n + 1] - values[n + 1 :], angles)
        slope, value = (rise.T / (2 * step)).ravel(), values[0]
        _to_intercept(value, slope, state)
        return slope, noise, value


@dataclass(frozen=True, eq=False, init=False)
class Unscented(_Nonlinear):
    """A nonlinear model for the unscented filter and smoother, which need no derivatives.

    The arguments are those of `Extended`, without the Jacobians.

    Parameters
    ----------
    alpha, beta, kappa : float
        Of the scaled unscented transform: the sigma points lie α √(n + κ) deviations from the
        mean. Values that could give an indefinite covariance are refused.
    """

    alpha: float
    beta: float
    kappa: float

    def __init__(
        self,
        *,
        transition: Callable[..., Any],
        transition_cov: ArrayLike,
        observation: Callable[..., Any],
        observation_cov: ArrayLike,
        initial_mean: ArrayLike,
        initial_cov: ArrayLike,
        alpha: float = 1.0,
        beta: float = 2.0,
        kappa: float = 0.0,
        angles: Sequence[int] = (),
        state_names: Sequence[str] | None = None,
    ) -> None:
        self._set_common(
            transition, transition_cov, observation, observation_cov, initial_mean, initial_cov,
            angles, state_names,
        )  # fmt: skip
        n = self.n_states
        finite = math.isfinite(alpha + beta + kappa)
        if not (finite and alpha > 0 and n + kappa > 0 and beta + alpha**2 * kappa / n >= 0):
            raise ValueError(
                f"alpha, beta and kappa are {alpha}, {beta} and {kappa}; expected alpha > 0, "
                "kappa > -n and beta >= -alpha**2 * kappa / n"
            )
        self._set(alpha=alpha, beta=beta, kappa=kappa)

    def _fit(
        self,
        function: _Function,
        noise: Floats,
        angles: Sequence[int],
        state: Floats,
        context: dict[str, Any],
    ) -> Move:
        n = len(self.initial_mean)
        reach = self.alpha * math.sqrt(n + self.kappa)
        values = function.at_each(sigma_points(state[:n], state[n : n + n * n], reach), context)
        if angles:
            values = values[0] + _wrap(values - values[0], angles)
        central = math.sqrt(self.beta + self.alpha**2 * self.kappa / n)
        slope, noise, value = regress(values, state, noise, reach, central)
        _to_intercept(value, slope, state)
        return slope, noise, value
