"""What the particle filters ask of a model, and checks of its answers."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayestrack._types import Floats

States = NDArray[Any]


class Model(Protocol):
    """Any object with these three methods. Nothing needs to inherit from this class.

    States are numeric arrays with one particle on each index of the first axis. Some algorithms
    use further methods:

    ``propose(x, y, t, rng) -> (states, log_weights)``
        For the guided filter, and used by the auxiliary one if it is there. It draws states at
        `t` from any density q that may look at `y`. Each weight is transition density times
        likelihood, over q.
    ``propose_initial(n, y, rng) -> (states, log_weights)``
        The same for step 0. Without it, that step draws from `sample_initial`.
    ``log_lookahead(x, y, t)``
        For the auxiliary filter: roughly log p(y at `t` | x at ``t - 1``), better too wide than
        too narrow. Without it, a trial move of each particle gives the guess.
    ``log_transition(x_next, x, t)``
        For smoothing: log p(x_next at `t` | x), row by row.
    """

    def sample_initial(self, n: int, rng: np.random.Generator, /) -> States:
        """`n` states at ``y[0]``."""

    def sample_transition(self, x: States, t: int, rng: np.random.Generator, /) -> States:
        """States at step `t`, from those at ``t - 1``."""

    def log_likelihood(self, x: States, y: Any, t: int, /) -> Floats:
        """log p(y | x), one value a particle. It is not called where all of `y` is missing."""


def require(model: object, method: str, purpose: str) -> None:
    if isinstance(model, type):
        raise TypeError(f"model is the class {model.__name__}; expected an instance of it")
    if not callable(getattr(model, method, None)):
        mend = (
            "pass model.discretize(dt)"
            if hasattr(model, "discretize")
            else "see particle_filter.Model"
        )
        raise TypeError(
            f"{type(model).__name__} has no method {method}, which {purpose} needs; {mend}"
        )


def checked_states(states: Any, method: str, t: int, n: int, before: States | None) -> States:
    array = np.asarray(states)
    if array.shape[:1] != (n,) or (before is not None and array.shape != before.shape):
        expected = f"({n}, ...)" if before is None else before.shape
        raise ValueError(
            f"{method} returned shape {array.shape} at step {t}; expected {expected}, "
            "with particles on the first axis"
        )
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{method} returned {array.dtype} at step {t}; expected real numbers")
    return array


def checked_logs(values: Any, method: str, t: int, n: int) -> Floats:
    array = np.asarray(values, np.float64)
    if array.shape != (n,):
        raise ValueError(
            f"{method} returned shape {array.shape} at step {t}; expected ({n},), "
            "one value a particle"
        )
    return array
