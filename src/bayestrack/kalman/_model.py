"""What the algorithms ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_floats, numbered
from bayestrack._types import Bools, Floats
from bayestrack.kalman._engine import Look, Move, pack_state, run, unpack_state
from bayestrack.kalman._inputs import Inputs, read_controls, read_observations, read_steps
from bayestrack.kalman._matrices import as_shaped


@dataclass(frozen=True, eq=False, init=False)
class Model(ABC):
    """Any model of this package. It cannot be changed; `dataclasses.replace` makes a variant."""

    transition_cov: Floats
    observation_cov: Floats
    initial_mean: Floats
    initial_cov: Floats
    state_names: tuple[str, ...]

    _start: ClassVar[Floats]  # each model's own; the mark only keeps it out of the fields
    _is_linear: ClassVar[bool] = True  # whether the matrices are the same for every state

    @property
    def n_states(self) -> int:
        return len(self.initial_mean)

    @property
    def n_observed(self) -> int:
        return int(self.observation_cov.shape[-1])

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        type(self).__init__(self, **arguments)

    def _set(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            if name[0] != "_" and isinstance(value, np.ndarray):
                # The kernels' own views stay writable, as Numba types them.
                attributes[name] = view = value.view()
                view.setflags(write=False)
        vars(self).update(attributes)

    def _set_start(
        self,
        n: int,
        mean: ArrayLike | None,
        cov: ArrayLike | None,
        diffuse: bool | ArrayLike,
        names: Sequence[str] | None,
    ) -> Bools:
        mask = np.array(diffuse)
        if mask.dtype != bool or mask.shape not in ((), (n,)):
            raise ValueError(f"diffuse is {diffuse!r}; expected True, False, or {n} of those")
        mask = mask if mask.ndim else mask.repeat(n)
        if cov is None and np.count_nonzero(mask) < n:
            raise ValueError(
                "initial_cov is missing; give it, or diffuse=True for an unknown start"
            )
        if cov is not None and np.isinf(as_floats(cov, "initial_cov")).any():
            raise ValueError(
                "initial_cov holds an infinite value; expected finite numbers. "
                "A linear model takes diffuse=True for an unknown start"
            )
        names = numbered("x", n) if names is None else names
        if isinstance(names, str) or not len(names) == len(set(names)) == n:
            raise ValueError(f"state_names is {names!r}; expected a list of {n} different names")
        mean = np.zeros(n) if mean is None else as_shaped(mean, "initial_mean", (n,))
        cov = np.zeros((n, n)) if cov is None else as_shaped(cov, "initial_cov", (n, n))
        self._set(
            initial_mean=mean,
            initial_cov=cov,
            state_names=tuple(names),
            _start=pack_state(mean, cov, "initial_cov", mask),
        )
        return mask

    @property
    def _takes_dt(self) -> bool:
        return False

    @property
    def _takes_control(self) -> bool:
        return False

    @property
    def _control_size(self) -> int | None:
        return None

    @property
    def _only_move(self) -> Move | None:
        """The move, if every step has the same one."""
        return None

    def _check_drivers(self, has_dt: bool, has_control: bool) -> None:
        if has_dt and not self._takes_dt:
            raise ValueError(
                "dt or times was given, but this model's step is fixed; use a model driven by dt, "
                "such as constant_velocity"
            )
        if self._takes_dt and not has_dt:
            raise ValueError("this model needs the time between steps: give dt, or a series' times")
        if has_control and not self._takes_control:
            raise ValueError("a control input was given, but this model has no `control`")
        if self._takes_control and not has_control:
            raise ValueError("this model has a `control`, but no control input was given")

    def _read(self, y: ArrayLike, dt: Any, times: Any, controls: ArrayLike | None) -> Inputs:
        values, is_batch, index = read_observations(y, self.n_observed)
        n_series, n_steps, _ = values.shape
        steps = None
        if dt is not None or times is not None:
            steps = read_steps(dt, times, n_steps)
        elif self._takes_dt and index is not None:
            steps = read_steps(None, index, n_steps, "y's index")
        self._check_drivers(steps is not None, controls is not None)
        if controls is not None:
            controls = read_controls(controls, n_series, n_steps, self._control_size)
        return Inputs(values, is_batch, index, steps, controls)

    @abstractmethod
    def _move(self, t: int, dt: float | None, control: Floats | None, state: Floats) -> Move:
        """From step t - 1, where the belief is `state`, to step t."""

    @abstractmethod
    def _look(self, t: int, state: Floats) -> Look:
        """The sensor at step t, where the prediction is `state`."""

    @abstractmethod
    def _linearize(self, inputs: Inputs) -> Iterator[tuple[Move, Look, Floats]]:
        """The matrices of every step, with the run of series that they serve."""

    def _centre(self, y: Floats, look: Look, state: Floats) -> Floats:
        """The observation less the sensor's offset."""
        return y if look[2] is None else y - look[2]

    def _draw_start(self, count: int, rng: np.random.Generator) -> Floats:
        """Diffuse components start at their mean."""
        mean, factor = unpack_state(self._start, self.n_states)
        known = ~np.broadcast_to(getattr(self, "diffuse", False), self.n_states)
        return np.asarray(mean + rng.standard_normal((count, self.n_states)) @ (factor * known).T)

    def _simulate(self, inputs: Inputs, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """States and observations. The filter of a state that is known exactly carries it on."""
        n, m, n_steps = self.n_states, self.n_observed, inputs.n_steps
        (transition, noise, drift), look, y = next(self._linearize(inputs))
        start = np.concatenate([self._draw_start(1, rng)[0], np.zeros(n * n + 1)])
        shocks = noise.reshape(-1, n, n) @ rng.standard_normal((n_steps - 1, n, 1))
        pushes = shocks[..., 0] + drift.reshape(-1, n)
        _, output = run(
            start,
            (transition, np.zeros(n * n), pushes.ravel()),
            look,
            y,
            any_size=True,
            with_covs=False,
        )
        states = output.mean[0].copy()
        errors = look[1].reshape(-1, m, m) @ rng.standard_normal((n_steps, m, 1))
        return states, observe(look, states, m) + errors[..., 0]


def observe(look: Look, states: Floats, m: int) -> Floats:
    """What the sensor reads without noise, for states of shape (..., T, n)."""
    observation, _, offset = look
    readings = (observation.reshape(-1, m, states.shape[-1]) @ states[..., None])[..., 0]
    return readings if offset is None else readings + offset.reshape(-1, m)


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            f"model is a {type(model).__name__}; expected a kalman model, such as LinearGaussian"
        )
