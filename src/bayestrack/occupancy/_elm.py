"""Extreme learning machines as scikit-learn estimators."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayestrack._types import Floats
from bayestrack.occupancy._elm_equations import (
    ACTIVATIONS,
    BATCH_ROWS,
    HiddenLayer,
    NormalEquations,
    quantise,
)

MAX_NEURONS = 20_000  # 3.2 GB of normal equations


@dataclass
class Training:
    """The rows seen so far: their sums, or the rows themselves while they are few.

    Summing fixes the scale of the inputs. A first batch such as one night would fix it badly,
    so the first `BATCH_ROWS` rows wait. Solving, too, waits until the weights are asked for.
    """

    weights: Floats
    activation: str
    encode: Callable[[NDArray[Any]], Floats]
    n_outputs: int
    C: float
    output_bits: int
    equations: NormalEquations | None = None
    waiting: list[tuple[Floats, NDArray[Any]]] = field(default_factory=list)
    n_rows: int = 0
    solved: tuple[HiddenLayer, Floats] | None = None

    def add(self, X: Floats, y: NDArray[Any]) -> None:
        self.solved = None
        self.n_rows += len(X)
        if self.equations is not None:
            self.equations.add(X, y, self.encode)
        elif self.n_rows <= BATCH_ROWS:
            self.waiting.append((X.copy(), y.copy()))
        else:
            self.equations = self._sum([*self.waiting, (X, y)])
            self.waiting = []

    def solution(self) -> tuple[HiddenLayer, Floats]:
        if self.solved is None:
            equations = self.equations or self._sum(self.waiting)
            beta = equations.solve(self.C)
            self.solved = equations.layer, quantise(beta, self.output_bits, np.abs(beta).max())
        return self.solved

    def layer(self, mean: Floats, deviation: Floats) -> HiddenLayer:
        varies = deviation > 1e-12 * np.abs(mean)
        return HiddenLayer(mean, np.where(varies, deviation, 1.0), self.weights, self.activation)

    def _sum(self, batches: list[tuple[Floats, NDArray[Any]]]) -> NormalEquations:
        X, y = batches[0] if len(batches) == 1 else map(np.concatenate, zip(*batches, strict=True))
        mean = X.mean(axis=0)
        parts = np.array_split(X, 1 + len(X) // BATCH_ROWS)  # `X.std` would copy all of X
        variance = sum(np.square(part - mean).sum(axis=0) for part in parts) / len(X)
        equations = NormalEquations(self.layer(mean, np.sqrt(variance)), self.n_outputs)
        equations.add(X, y, self.encode)
        return equations


class ELM(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    def __init__(
        self,
        n_neurons: int = 2000,
        *,
        activation: str = "tanh",
        C: float = 0.1,
        input_bits: int = 0,
        output_bits: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_neurons = n_neurons
        self.activation = activation
        self.C = C
        self.input_bits = input_bits
        self.output_bits = output_bits
        self.random_state = random_state

    @property
    def input_weights_(self) -> Floats:
        """The random weights, (inputs, neurons), which act on standardised inputs."""
        return self._training.weights[:-1]

    @property
    def biases_(self) -> Floats:
        """The random bias of each neuron."""
        return self._training.weights[-1, :]

    @property
    def output_weights_(self) -> Floats:
        """The learned weights β, (neurons, outputs)."""
        return self._training.solution()[1]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_training")

    def _start(self, encode: Callable[[NDArray[Any]], Floats], n_outputs: int) -> Training:
        check_scalar(self.n_neurons, "n_neurons", Integral, min_val=1, max_val=MAX_NEURONS)
        check_scalar(self.C, "C", Real)
        if not 0 < self.C < np.inf:
            raise ValueError(f"C must be positive and finite, not {self.C}")
        if self.activation not in ACTIVATIONS:
            raise ValueError(
                f"activation must be one of {', '.join(ACTIVATIONS)}, not {self.activation!r}"
            )
        for name, bits in (("input_bits", self.input_bits), ("output_bits", self.output_bits)):
            if bits != 0 and bits not in range(2, 54):
                raise ValueError(f"{name} must be 2 to 53, or 0 for no quantisation, not {bits!r}")
        shape = (self.n_features_in_ + 1, self.n_neurons)
        weights = quantise(
            check_random_state(self.random_state).uniform(-1, 1, shape), self.input_bits
        )
        self._training = Training(
            weights, self.activation, encode, n_outputs, self.C, self.output_bits
        )
        return self._training

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        layer, beta = self._training.solution()
        return layer.outputs(validate_data(self, X, dtype=np.float64, reset=False), beta)


class ELMRegressor(RegressorMixin, ELM):  # type: ignore[misc]
    r"""Extreme learning machine: a random hidden layer, then ridge regression.

    .. math:: \hat y = \sum_i \beta_i h(w_i^T x + b_i), \qquad \beta = (I/C + H^T H)^{-1} H^T T

    The inputs are standardised, and :math:`w` and :math:`b` are uniform on [-1, 1]. Memory
    grows with the square of the neurons, and not with the rows.

    Parameters
    ----------
    n_neurons : int
        At most 20,000.
    activation : {"tanh", "abs", "relu", "multiquadric", "sigmoid"}
    C : float
        The ridge term is I/C, so a smaller C gives a smoother fit.
    input_bits, output_bits : int
        Round the weights to signed integers of this many bits, times one scale. 0 does not round.
    random_state : int, RandomState or None

    Examples
    --------
    >>> x = np.linspace(0, 3, 200)[:, None]
    >>> model = ELMRegressor(50, C=1e6, random_state=0).fit(x, np.sin(x[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(2)
    array([1.])
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from these rows alone."""
        self._add(X, y, first=True)._training.solution()
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from more rows.

        Up to 32,768 rows in all, the result is that of one `fit`. The batch that passes this
        number fixes the scale of the inputs.
        """
        return self._add(X, y, first=not self.__sklearn_is_fitted__())

    def predict(self, X: ArrayLike) -> Floats:
        """The network's output for each row."""
        return self._outputs(X)[:, 0]

    def _add(self, X: ArrayLike, y: ArrayLike, *, first: bool) -> Self:
        inputs, values = validate_data(self, X, y, dtype=np.float64, y_numeric=True, reset=first)
        (self._start_regression() if first else self._training).add(inputs, values)
        return self

    def _start_regression(self) -> Training:
        return self._start(_as_column, 1)


class ELMClassifier(ClassifierMixin, ELM):  # type: ignore[misc]
    """Extreme learning machine with one output for each class; the largest wins.

    The targets are +1 for a row's class and -1 for the others. The parameters are those of
    `ELMRegressor`.

    Examples
    --------
    >>> co2, people = [[420], [450], [900], [950]], [0, 0, 12, 12]
    >>> ELMClassifier(20, random_state=0).fit(co2, people).predict([[430], [880]])
    array([ 0, 12])
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from these rows alone."""
        self._add(X, y, None, first=True)._training.solution()
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn from more rows, as `ELMRegressor.partial_fit` does.

        The first call needs `classes`: all that will ever occur.
        """
        first = not self.__sklearn_is_fitted__()
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        return self._add(X, y, classes, first=first)

    def decision_function(self, X: ArrayLike) -> Floats:
        """The outputs, (rows, classes). With two classes, that of the second alone."""
        outputs = self._outputs(X)
        return outputs[:, 1] if outputs.shape[1] == 2 else outputs

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the largest output."""
        winners = self._outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def _add(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, *, first: bool) -> Self:
        inputs, labels = validate_data(self, X, y, dtype=np.float64, reset=first)
        check_classification_targets(labels)
        known = np.unique(labels if classes is None else classes) if first else self.classes_
        unknown = np.setdiff1d(labels, known)
        if unknown.size:
            raise ValueError(
                f"y has classes that the first call did not name, such as {unknown[0]}: "
                "give all of them as `classes` there"
            )
        (self._start_classification(known) if first else self._training).add(inputs, labels)
        return self

    def _start_classification(self, classes: NDArray[Any]) -> Training:
        self.classes_ = classes
        return self._start(partial(_signs, classes), len(classes))


def _as_column(y: NDArray[Any]) -> Floats:
    return y.astype(np.float64)[:, None]


def _signs(classes: NDArray[Any], y: NDArray[Any]) -> Floats:
    return np.where(y[:, None] == classes, 1.0, -1.0)
