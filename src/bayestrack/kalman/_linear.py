"""The linear Gaussian model."""

import math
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
from bayestrack.kalman._update import Update, square_root_update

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

        x_0 &\sim N(\mu, P) \\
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
    _stacks: ClassVar[dict[str, Floats]]  # for what varies with time, a flat row a step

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
        flat = arrays | {"transition_cov": noise, "observation_cov": sensor}
        self._set(
            **(dict.fromkeys(given) | arrays),
            diffuse=self._set_start(n, initial_mean, initial_cov, diffuse, state_names),
            _moves=(arrays["transition"].ravel(), noise.ravel(), drift.ravel()),
            _looks=(
                arrays["observation"].ravel(),
                sensor.ravel(),
                arrays.get("observation_offset"),
            ),
            _stacks={
                name: flat[name].reshape(len(flat[name]), math.prod(given[name][1]))
                for name in lengths
            },
        )

    @property
    def _takes_control(self) -> bool:
        return self.control is not None

    @property
    def _control_size(self) -> int | None:
        return None if self.control is None else int(self.control.shape[-1])

    @property
    def _only_move(self) -> Move | None:
        varies = any(_OVER_TIME[name][1] for name in self._stacks)
        return None if varies or self.control is not None else self._moves

    def _run_out(self, t: int) -> ValueError:
        return ValueError(
            f"{' and '.join(self._stacks)} varies with time, and has no entry for step {t}"
        )

    def _move(self, t: int, dt: float | None, control: Floats | None, state: Floats) -> Move:
        stacks, (transition, noise, drift), gain = self._stacks, self._moves, self.control
        try:
            if "transition" in stacks:
                transition = stacks["transition"][t - 1]
            if "transition_cov" in stacks:
                noise = stacks["transition_cov"][t - 1]
            if "transition_offset" in stacks:
                drift = stacks["transition_offset"][t - 1]
            if gain is not None and control is not None:
                drift = drift + (gain[t - 1] if gain.ndim == 3 else gain).dot(control)
        except IndexError:
            raise self._run_out(t) from None
        return transition, noise, drift

    def _look(self, t: int, state: Floats) -> Look:
        stacks = self._stacks
        if not stacks:
            return self._looks
        observation, sensor, offset = self._looks
        try:
            if "observation" in stacks:
                observation = stacks["observation"][t]
            if "observation_cov" in stacks:
                sensor = stacks["observation_cov"][t]
            if "observation_offset" in stacks:
                offset = stacks["observation_offset"][t]
        except IndexError:
            raise self._run_out(t) from None
        return observation, sensor, offset

    def _linearize(self, inputs: Inputs) -> Iterator[tuple[Move, Look, Floats]]:
        for name, stack in self._stacks.items():
            unused = _OVER_TIME[name][1]
            if len(stack) != inputs.n_steps - unused:
                raise ValueError(
                    f"{name} has {len(stack)} entries; expected {'T - 1' if unused else 'T'} = "
                    f"{inputs.n_steps - unused} for {inputs.n_steps} steps"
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
        return np.asarray(
            self._condition(x, np.zeros((self.n_states, self.n_states)), y, t).log_likelihood
        )

    def log_transition(self, x_next: Floats, x: Floats, t: int) -> Floats:
        """log p(x_next at step `t` | x), row by row."""
        means, factor = self._predict(x, t)
        n = self.n_states
        moved = square_root_update(
            means, np.zeros((n, n)), x_next, observation=np.eye(n), observation_factor=factor
        )
        return np.asarray(moved.log_likelihood)

    def log_lookahead(self, x: Floats, y: ArrayLike, t: int) -> Floats:
        """log p(y at step `t` | x at ``t - 1``), for the auxiliary filter."""
        return np.asarray(self._condition(*self._predict(x, t), y, t).log_likelihood)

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

    def _condition(self, means: Floats, factor: Floats, y: ArrayLike, t: int) -> Update:
        values = np.atleast_1d(as_floats(y, "y"))
        if values.shape != (self.n_observed,):
            raise ValueError(
                f"y has shape {values.shape} at step {t}; expected ({self.n_observed},)"
            )
        if np.shape(means)[1:] != (self.n_states,):
            raise ValueError(f"x has shape {np.shape(means)}; expected (N, {self.n_states})")
        observation, sensor, offset = self._look(t, self._start)
        centred = values if offset is None else values - offset
        m = len(values)
        return square_root_update(
            means,
            factor,
            centred,
            observation=observation.reshape(m, -1),
            observation_factor=sensor.reshape(m, m),
        )

    def _propose(
        self, means: Floats, factor: Floats, y: ArrayLike, t: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        given = self._condition(means, factor, y, t)
        noise = rng.standard_normal(means.shape) @ given.factor.T
        return given.mean + noise, np.asarray(given.log_likelihood)
