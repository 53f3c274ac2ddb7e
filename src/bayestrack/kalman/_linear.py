"""The linear Gaussian model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_floats
from bayestrack._types import Bools, Floats
from bayestrack.kalman._engine import Look, Move, unpack_state
from bayestrack.kalman._inputs import Inputs
from bayestrack.kalman._matrices import as_shaped, matrix_size, square_root
from bayestrack.kalman._model import Model
from bayestrack.kalman._update import condition

# The arguments that may vary with time: the dimensions of one entry, and the steps that have none.
_OVER_TIME = {
    "transition": (2, 1),
    "transition_cov": (2, 1),
    "transition_offset": (1, 1),
    "control": (2, 1),
    "observation": (2, 0),
    "observation_cov": (2, 0),
    "observation_offset": (1, 0),
}


@dataclass(frozen=True, eq=False, init=False)
class LinearGaussian(Model):
    r"""A linear state-space model with Gaussian noise.

    .. math::

        x_0 &\sim N(m, P) \\
        x_{t+1} &= F_t x_t + B_t u_t + b_t + w_t, & w_t &\sim N(0, Q_t) \\
        y_t &= H_t x_t + d_t + v_t, & v_t &\sim N(0, R_t)

    To vary with time, an argument gains a first axis: of T - 1 entries for F, Q, B and b, and
    of T for H, R and d. A number stands for a 1x1 matrix. Covariances may be singular.
    The model also serves `bayestrack.particle_filter`, with an optimal proposal and look-ahead.

    Parameters
    ----------
    transition, transition_cov : array_like, shape (n, n)
        F and Q.
    observation : array_like, shape (m, n)
        H.
    observation_cov : array_like, shape (m, m)
        R.
    initial_mean : array_like, shape (n,), optional
    initial_cov : array_like, shape (n, n)
        The state at ``y[0]``, before that is seen. The mean is zero by default.
    diffuse : bool or array_like of n bools
        The components of which nothing is known at the start. Their entries in `initial_cov`
        are not used, and if all are diffuse it may be left out.
    control : array_like, shape (n, k), optional
        B.
    transition_offset : array_like, shape (n,), optional
    observation_offset : array_like, shape (m,), optional
        b and d.
    state_names : sequence of str, optional
        For tables and plots.
    """

    transition: Floats
    observation: Floats
    diffuse: Bools
    control: Floats | None
    transition_offset: Floats | None
    observation_offset: Floats | None

    _moves: ClassVar[Move]
    _looks: ClassVar[Look]
    _lengths: ClassVar[dict[str, int]]

    def __init__(
        self,
        *,
        transition: ArrayLike,
        transition_cov: ArrayLike,
        observation: ArrayLike,
        observation_cov: ArrayLike,
        initial_mean: ArrayLike | None = None,
        initial_cov: ArrayLike | None = None,
        diffuse: bool | ArrayLike = False,
        control: ArrayLike | None = None,
        transition_offset: ArrayLike | None = None,
        observation_offset: ArrayLike | None = None,
        state_names: Sequence[str] | None = None,
    ) -> None:
        n, m = (
            matrix_size(transition, "transition", -2),
            matrix_size(observation, "observation", -2),
        )
        k = 0 if control is None else matrix_size(control, "control", -1)
        given: dict[str, tuple[Any, tuple[int, ...]]] = {
            "transition": (transition, (n, n)),
            "transition_cov": (transition_cov, (n, n)),
            "transition_offset": (transition_offset, (n,)),
            "control": (control, (n, k)),
            "observation": (observation, (m, n)),
            "observation_cov": (observation_cov, (m, m)),
            "observation_offset": (observation_offset, (m,)),
        }
        arrays = {
            name: as_shaped(value, name, shape, "T - 1" if _OVER_TIME[name][1] else "T")
            for name, (value, shape) in given.items()
            if value is not None or not name.endswith(("offset", "control"))
        }
        lengths = {
            name: len(array) + _OVER_TIME[name][1]
            for name, array in arrays.items()
            if array.ndim > _OVER_TIME[name][0]
        }
        if len(set(lengths.values())) > 1:
            counts = " and ".join(f"{name} has {len(arrays[name])} entries" for name in lengths)
            raise ValueError(f"{counts}; expected T - 1 for transitions and T for observations")
        noise = square_root(arrays["transition_cov"], "transition_cov")
        sensor = square_root(arrays["observation_cov"], "observation_cov")
        drift = arrays.get("transition_offset", np.zeros(n))
        self._set(
            **(dict.fromkeys(given) | arrays),
            diffuse=self._set_start(n, initial_mean, initial_cov, diffuse, state_names),
            _moves=(arrays["transition"].ravel(), noise.ravel(), drift.ravel()),
            _looks=(
                arrays["observation"].ravel(),
                sensor.ravel(),
                arrays.get("observation_offset"),
            ),
            _lengths=lengths,
        )

    @property
    def _takes_control(self) -> bool:
        return self.control is not None

    @property
    def _control_size(self) -> int | None:
        return None if self.control is None else int(self.control.shape[-1])

    def _entry(self, name: str, values: Floats, t: int) -> Floats:
        """The part of `values` for step t, if the argument `name` varies with time."""
        if name not in self._lengths:
            return values
        n_steps, unused = self._lengths[name], _OVER_TIME[name][1]
        if not unused <= t < n_steps:
            raise ValueError(f"{name} varies over {n_steps} steps and has no entry for step {t}")
        entry: Floats = values.reshape(n_steps - unused, -1)[t - unused]
        return entry

    def _move(self, t: int, dt: float | None, control: Floats | None, state: Floats) -> Move:
        if not self._lengths and control is None:
            return self._moves
        transition, noise, drift = self._moves
        drift = self._entry("transition_offset", drift, t)
        if self.control is not None and control is not None:
            drift = drift + self._entry("control", self.control, t).reshape(len(drift), -1).dot(
                control
            )
        return (
            self._entry("transition", transition, t),
            self._entry("transition_cov", noise, t),
            drift,
        )

    def _look(self, t: int, state: Floats) -> Look:
        if not self._lengths:
            return self._looks
        observation, sensor, offset = self._looks
        return (
            self._entry("observation", observation, t),
            self._entry("observation_cov", sensor, t),
            None if offset is None else self._entry("observation_offset", offset, t),
        )

    def _linearize(self, inputs: Inputs) -> Iterator[tuple[Move, Look, Floats]]:
        for name, n_steps in self._lengths.items():
            if n_steps != inputs.n_steps:
                unused = _OVER_TIME[name][1]
                raise ValueError(
                    f"{name} has {n_steps - unused} entries; expected "
                    f"{'T - 1' if unused else 'T'} = {inputs.n_steps - unused} "
                    f"for {inputs.n_steps} steps"
                )
        transition, noise, drift = self._moves
        if self.control is not None and inputs.controls is not None:
            pushes = np.einsum("...ik,...k->...i", self.control, inputs.controls, optimize=True)
            drift = (pushes + drift.reshape(-1, self.n_states)).ravel()
        yield (transition, noise, drift), self._looks, inputs.y

    # What follows is the interface of the particle filters.

    def sample_initial(self, n: int, rng: np.random.Generator) -> Floats:
        """`n` states at ``y[0]``, one a row."""
        self._check_drawable()
        return self._draw_start(n, rng)

    def sample_transition(self, x: Floats, t: int, rng: np.random.Generator) -> Floats:
        """States at step `t`, from those at ``t - 1``."""
        means, factor = self._predict(x, t)
        return means + rng.standard_normal(means.shape) @ factor.T

    def log_likelihood(self, x: Floats, y: ArrayLike, t: int) -> Floats:
        """log p(y | x) for each state. Missing components of `y` are left out."""
        return self._condition(x, np.zeros((self.n_states, self.n_states)), y, t)[2]

    def log_transition(self, x_next: Floats, x: Floats, t: int) -> Floats:
        """log p(x_next at step `t` | x), row by row."""
        means, factor = self._predict(x, t)
        n = self.n_states
        _, output = condition(means, np.zeros((n, n)), np.asarray(x_next), np.eye(n), factor)
        log_densities: Floats = output.log_likelihoods[0]
        return log_densities

    def log_lookahead(self, x: Floats, y: ArrayLike, t: int) -> Floats:
        """log p(y at step `t` | x at ``t - 1``), for the auxiliary filter."""
        return self._condition(*self._predict(x, t), y, t)[2]

    def propose_initial(
        self, n: int, y: ArrayLike, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """As `propose`, for step 0."""
        self._check_drawable()
        mean, factor = unpack_state(self._start, self.n_states)
        return self._propose(np.tile(mean, (n, 1)), factor, y, 0, rng)

    def propose(
        self, x: Floats, y: ArrayLike, t: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """States at step `t` drawn given `y` too, and their log-weights, for the guided filter."""
        return self._propose(*self._predict(x, t), y, t, rng)

    def _check_drawable(self) -> None:
        if self.diffuse.any():
            raise ValueError("particles cannot be drawn from a diffuse start; give initial_cov")

    def _predict(self, x: Floats, t: int) -> tuple[Floats, Floats]:
        if self.control is not None:
            raise ValueError(
                "a particle filter takes no controls; "
                "give the model transition_offset=controls @ control.T instead"
            )
        n = self.n_states
        transition, noise, drift = self._move(t, None, None, self._start)
        return np.dot(x, transition.reshape(n, n).T) + drift, noise.reshape(n, n)

    def _condition(
        self, means: Floats, factor: Floats, y: ArrayLike, t: int
    ) -> tuple[Floats, Floats, Floats]:
        values = np.atleast_1d(as_floats(y, "y"))
        if values.shape != (self.n_observed,):
            raise ValueError(
                f"y has shape {values.shape} at step {t}; expected ({self.n_observed},)"
            )
        if np.shape(means)[1:] != (self.n_states,):
            raise ValueError(f"x has shape {np.shape(means)}; expected (N, {self.n_states})")
        observation, sensor, offset = self._look(t, self._start)
        centred = values if offset is None else values - offset
        factor, output = condition(np.asarray(means, float), factor, centred, observation, sensor)
        return output.mean[0], factor, output.log_likelihoods[0]

    def _propose(
        self, means: Floats, factor: Floats, y: ArrayLike, t: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        means, factor, log_weights = self._condition(means, factor, y, t)
        return means + rng.standard_normal(means.shape) @ factor.T, log_weights
