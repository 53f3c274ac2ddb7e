"""The Kalman filter, one step at a time."""

import copy
import math
from collections import deque
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from bayestrack._series import as_count, as_floats
from bayestrack._types import Floats
from bayestrack.kalman._engine import (
    NO_COVS,
    Look,
    Move,
    Output,
    check_job,
    covariance,
    mark_unknown,
    new_work,
    output_size,
    refuse,
    run,
    stay,
    stepping_kernel,
    unpack_state,
)
from bayestrack.kalman._inputs import read_controls, read_steps
from bayestrack.kalman._matrices import FLOAT, as_shaped, matrix_size, square_root
from bayestrack.kalman._model import Model, check_model
from bayestrack.kalman._results import Estimates, Forecast, Step
from bayestrack.kalman._whole_series import predict_ahead


class KalmanFilter:
    """Filter observations as they arrive, with the same results as `filter`.

    Call `step` for each one, or call `predict` and `update` as often as each is needed. The
    filter starts at the time of the first observation. A refused call changes nothing.

    Parameters
    ----------
    model : LinearGaussian, Kinematic, Extended or Unscented
    lag : int
        How many earlier steps `smoothed` revises.

    Attributes
    ----------
    t : int
        The step that the state belongs to: the number of predictions so far.
    log_likelihood : float
        Of every observation so far.

    Examples
    --------
    >>> from bayestrack import kalman
    >>> tracker = kalman.KalmanFilter(kalman.constant_velocity(1.0, 0.01))
    >>> for position in [0.0, 1.0, 2.0]:
    ...     state = tracker.step(position, dt=0.5)
    >>> state.mean.round(9)
    array([2., 2.])
    """

    # Without slots, filterpy's habit `kf.R = ...` would be accepted and do nothing.
    __slots__ = (
        "__weakref__", "_drivers", "_is_linear", "_kernel", "_lag", "_last_dt", "_m", "_model",
        "_n", "_pending", "_same_move", "_size", "_started", "_state", "_stay", "_window", "_work",
        "log_likelihood", "t",
    )  # fmt: skip

    def __init__(self, model: Model, *, lag: int = 0) -> None:
        check_model(model)
        self._model = model
        self._lag = as_count(lag, "lag", 0)
        self.t = 0
        self.log_likelihood = 0.0
        self._n, self._m = model.n_states, model.n_observed
        self._state = model._start
        self._started = False
        # A prediction waits here, so that it and the next update cost one call of the kernel.
        self._pending: Move | None = None
        self._stay = stay(self._n)
        self._drivers = (model._takes_dt, model._takes_control)
        self._is_linear = model._is_linear
        # The recent calls of the kernel: step, state before, move, look, centred observation.
        self._window: deque[tuple[int, Floats, Move | None, Look, Floats]] = deque()
        self._last_dt: tuple[float | None, Move] = (None, self._stay)
        self._same_move = None if lag else model._only_move
        self._prepare()

    def _prepare(self) -> None:
        self._kernel = stepping_kernel(self._n, self._m, self._is_linear)
        self._size = output_size(self._n, self._m, 1)
        self._work = new_work(self._n, self._m)

    def __getstate__(self) -> dict[str, Any]:
        added, slots = cast(Any, super().__getstate__())  # a subclass may add attributes
        renewed = {"_kernel": None, "_work": None, "_window": self._window.copy()}
        return {**(added or {}), **slots, **renewed}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)
        self._prepare()

    @property
    def model(self) -> Model:
        """It is fixed; `predict` and `update` take other matrices for one call."""
        return self._model

    @property
    def lag(self) -> int:
        """How many earlier steps `smoothed` revises."""
        return self._lag

    @property
    def mean(self) -> Floats:
        """Of the present state, shape (n,)."""
        return self._present()[: self._n].copy()

    @property
    def cov(self) -> Floats:
        """Of the present state, shape (n, n)."""
        return covariance(self._present(), self._n)

    def step(
        self, y: ArrayLike | None, *, dt: Any = None, control: ArrayLike | None = None
    ) -> Step:
        """`predict`, then `update`. The very first call only updates, and needs no `dt`."""
        if not self._started:
            self._model._check_drivers(
                dt is not None or self._drivers[0], control is not None or self._drivers[1]
            )
            if control is not None:
                self._read_control(control)
            return self.update(y)
        # A waiting prediction is the only thing that `predict` can add to the window.
        window = self._window if self._pending is None else self._window.copy()
        before = self._state, self._pending, self.t, window
        try:
            self.predict(dt=dt, control=control)
            return self.update(y)
        except BaseException:
            self._state, self._pending, self.t, self._window = before
            raise

    def predict(
        self,
        dt: Any = None,
        *,
        control: ArrayLike | None = None,
        transition: ArrayLike | None = None,
        transition_cov: ArrayLike | None = None,
    ) -> None:
        """Carry the state to the next step.

        Parameters
        ----------
        dt : float or duration
            For a model driven by it.
        control : array_like, shape (k,)
            For a model that has one.
        transition, transition_cov : array_like, shape (n, n), optional
            In place of a linear model's, for this step alone.
        """
        model = self._model
        if (
            self._same_move
            and dt is control is transition is transition_cov is self._pending is None
        ):
            self._pending, self._started = self._same_move, True  # the usual case, kept short
            self.t += 1
            return
        if (dt is not None, control is not None) != self._drivers:
            model._check_drivers(dt is not None, control is not None)
        if dt is not None and not (isinstance(dt, float) and 0 <= dt < math.inf):
            dt = float(read_steps(dt, None, 2))
        if control is not None:
            control = self._read_control(control)
        state = self._state if self._pending is None else self._present()
        if dt is None or not self._is_linear:
            move = model._move(self.t + 1, dt, control, state)
        elif dt == self._last_dt[0]:
            move = self._last_dt[1]
        else:
            move = model._move(self.t + 1, dt, control, state)
            self._last_dt = dt, move
        if transition is not None or transition_cov is not None:
            move = self._override("transition", move, self._n, transition, transition_cov)
        if self._lag and (self._pending is not None or not self._started):
            self._remember(self._blind_look(), np.full(self._m, np.nan))
        self._state, self._pending = state, move
        self.t += 1
        self._started = True

    def update(
        self,
        y: ArrayLike | None,
        *,
        observation: ArrayLike | None = None,
        observation_cov: ArrayLike | None = None,
    ) -> Step:
        """Take in an observation of the present state.

        Parameters
        ----------
        y : array_like of shape (m,), or None
            NaN is missing, and None is all missing. If m is 1, a number serves.
        observation : array_like, shape (m, n), optional
        observation_cov : array_like, shape (m, m), optional
            In place of a linear model's, for this update alone. With both, m may differ from
            the model's, as it does for a second sensor.
        """
        n, m, kernel, size, work = self._n, self._m, self._kernel, self._size, self._work
        state = self._state if self._is_linear else self._present()
        look = self._model._look(self.t, state)
        if observation is not None or observation_cov is not None:
            if observation is not None and observation_cov is not None:
                m = matrix_size(observation, "observation", -2)
                look = (look[0], look[1], None)
            look = self._override("observation", look, m, observation, observation_cov)
            if m != self._m:
                kernel, size = stepping_kernel(n, m, False), output_size(n, m, 1)
                work = new_work(n, m)
        if type(y) is np.ndarray and y.dtype is FLOAT and y.shape == (m,):
            values = y.copy()  # whatever its strides and flags, the kernel sees one type
        elif m == 1 and isinstance(y, float):
            values = np.array((y,))
        else:
            values = self._read_observation(y, m)
        matrix, sensor, offset = look
        if offset is not None:
            values = self._model._centre(values, look, state)
        pending = self._pending
        transition, noise, drift = pending or self._stay
        out = np.empty(size)
        gained = kernel(
            n, m, 1, 1, pending is not None, 0, transition, noise, drift, matrix, sensor,
            values, self._state, out, NO_COVS, work,
        )  # fmt: skip
        if gained != gained:
            refuse(values)
        if self._lag:
            self._remember(look, values)
        self._state, self._pending, self._started = out, None, True
        self.log_likelihood += gained
        return Step(out, n, m)

    def smoothed(self) -> Estimates:
        """The last ``lag + 1`` steps, or as many as there are, given every observation so far.

        Its first row is the fixed-lag estimate, and its `index` holds the numbers of the steps.
        """
        if not self._lag:
            raise ValueError("this filter keeps no earlier steps; make it with lag=1 or more")
        blind = (self.t, self._state, self._pending, self._blind_look(), np.full(self._m, np.nan))
        calls = [call for call in self._window if call[0] >= self.t - self._lag]
        if self._pending is not None or not calls:
            calls.append(blind)
        n, m = self._n, max(len(call[4]) for call in calls)
        observation, sensor = np.zeros((len(calls), m, n)), np.tile(np.eye(m), (len(calls), 1, 1))
        y = np.full((1, len(calls), m), np.nan)
        for i, (*_, look, values) in enumerate(calls):
            rows = len(values)
            observation[i, :rows] = look[0].reshape(rows, n)
            sensor[i, :rows, :rows] = look[1].reshape(rows, rows)
            y[0, i, :rows] = values
        moves = zip(*[call[2] or self._stay for call in calls], strict=True)
        transition, noise, drift = map(np.concatenate, moves)
        _, output = run(
            calls[0][1][: n * n + n + 1],
            (transition, noise, drift),
            (observation.ravel(), sensor.ravel(), None),
            y,
            lag=len(calls),
            moves_first=True,
            any_size=True,
        )
        last_calls = {call[0]: i for i, call in enumerate(calls)}
        output = Output(*[values[0, list(last_calls.values())] for values in output])
        mark_unknown(output.cov)
        return Estimates(
            **output._asdict(),
            log_likelihood=self.log_likelihood,
            index=np.array(list(last_calls)),
            state_names=self._model.state_names,
        )

    def forecast(
        self, steps: int, *, dt: Any = None, controls: ArrayLike | None = None
    ) -> Forecast:
        """The next `steps` steps. The filter itself stays where it is.

        `dt` is one value or `steps` of them, and `controls` has shape (steps, k).
        """
        steps = as_count(steps, "steps", 1)
        check_job(self._n, self._m, steps)
        gaps: Sequence[Any] = [None] * steps
        pushes: Sequence[Any] = [None] * steps
        if dt is not None:
            gaps = np.broadcast_to(read_steps(dt, None, steps + 1), steps).tolist()
        if controls is not None:
            pushes = list(read_controls(controls, 1, steps + 1, self._model._control_size)[0])
        ahead = copy.copy(self)
        rows = []
        for gap, push in zip(gaps, pushes, strict=True):
            ahead.predict(gap, control=push)
            state = ahead._present()
            mean, factor = unpack_state(state, self._n)
            look = self._model._look(ahead.t, state)
            cov = factor @ factor.T
            rows.append(predict_ahead(look, mean[None, None], cov[None, None], self._m, 1))
        mean, cov, readings, spread = (
            np.concatenate(part)[:, 0] for part in zip(*rows, strict=True)
        )
        index = np.arange(self.t + 1, self.t + 1 + steps)
        return Forecast(mean, cov, index, self._model.state_names, readings, spread)

    def _present(self) -> Floats:
        """The state with any waiting prediction applied. Reading it changes no later result."""
        if self._pending is None:
            return self._state
        n, m = self._n, self._m
        observation, sensor, _ = self._blind_look()
        out, blank = np.empty(self._size), np.full(m, np.nan)
        gained = self._kernel(
            n, m, 1, 1, True, 0, *self._pending, observation, sensor, blank, self._state, out,
            NO_COVS, self._work,
        )  # fmt: skip
        if math.isnan(gained):
            refuse(blank)
        return out

    def _blind_look(self) -> Look:
        return np.zeros(self._m * self._n), np.zeros(self._m * self._m), None

    def _remember(self, look: Look, values: Floats) -> None:
        self._window.append((self.t, self._state, self._pending, look, values))
        while self._window[0][0] < self.t - self._lag:
            self._window.popleft()

    def _read_control(self, control: ArrayLike) -> Floats:
        return as_shaped(control, "control", (self._model._control_size or np.size(control),))

    def _read_observation(self, y: ArrayLike | None, m: int) -> Floats:
        values = np.full(m, np.nan) if y is None else as_floats(y, "y")
        if values.shape != (m,) and (values.ndim or m > 1):
            raise ValueError(f"y has shape {values.shape}; expected ({m},)")
        return values.reshape(m)

    def _override(
        self, name: str, usual: Any, rows: int, matrix: ArrayLike | None, cov: ArrayLike | None
    ) -> Any:
        """A move or a look with its matrix, its noise or both replaced."""
        if not self._is_linear:
            raise ValueError(f"{name} and {name}_cov can be replaced only in a linear model")
        flat, noise, offset = usual
        if matrix is not None:
            flat = as_shaped(matrix, name, (rows, self._n)).ravel()
        if cov is not None:
            noise = square_root(as_shaped(cov, f"{name}_cov", (rows, rows)), f"{name}_cov").ravel()
        return flat, noise, offset
