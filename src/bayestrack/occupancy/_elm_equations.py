"""The random hidden layer of an extreme learning machine, and its normal equations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.linalg.blas import dsyrk

from bayestrack._types import Floats

BATCH_ROWS = 32_768  # searched at once for equal rows
_BLOCK_ROWS = 512  # sent through the layer at once
_BASIS_SIZE = 160
_BASIS_TOLERANCE = 1e-8


def _sigmoid(z: Floats) -> Floats:
    z *= 0.5  # by way of tanh, which cannot overflow
    np.tanh(z, out=z)
    z += 1.0
    z *= 0.5
    return z


# Each may overwrite its argument.
ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "tanh": lambda z: np.tanh(z, out=z),
    "abs": lambda z: np.abs(z, out=z),
    "relu": lambda z: np.maximum(z, 0.0, out=z),
    "multiquadric": lambda z: np.sqrt(1.0 + z * z, out=z),
    "sigmoid": _sigmoid,
}


def quantise(weights: Floats, bits: int, largest: float = 1.0) -> Floats:
    """Eq. 14, scaled back to the weights' own range. Zero bits leave them as they are."""
    if not bits or not largest:
        return weights
    levels = 2.0 ** (bits - 1) - 1
    return np.round(weights / largest * levels) * (largest / levels)


@dataclass(frozen=True)
class HiddenLayer:
    """Standardises its inputs, and maps them to the neurons' outputs."""

    mean: Floats
    scale: Floats
    weights: Floats  # (inputs + 1, neurons); the last row holds the biases
    activation: str

    def __call__(self, X: Floats) -> Floats:
        inputs = np.column_stack([(X - self.mean) / self.scale, np.ones(len(X))])
        return ACTIVATIONS[self.activation](inputs @ self.weights)

    def outputs(self, X: Floats, output_weights: Floats) -> Floats:
        """Eq. 13, a block at a time."""
        return np.concatenate([self(X[rows]) @ output_weights for rows in _blocks(len(X))])


class NormalEquations:
    """The sums HᵀH and HᵀT over all rows so far. Those of two sets of rows can be added."""

    def __init__(self, layer: HiddenLayer, n_outputs: int) -> None:
        n_neurons = layer.weights.shape[1]
        self.layer = layer
        self.gram = np.zeros((n_neurons, n_neurons), order="F")  # only the upper half counts
        self.moments = np.zeros((n_neurons, n_outputs))

    def __iadd__(self, other: Self) -> Self:
        self.gram += other.gram
        self.moments += other.moments
        return self

    def add(self, X: Floats, y: NDArray[Any], encode: Callable[[NDArray[Any]], Floats]) -> None:
        """Add rows. `encode` turns a batch of `y` into its targets T."""
        for rows in _blocks(len(X), BATCH_ROWS):
            # Sensors are coarse, so rows repeat: each distinct one enters once, with a weight.
            distinct, which, repeats = np.unique(
                X[rows], axis=0, return_inverse=True, return_counts=True
            )
            members = sparse.csr_array((np.ones(which.size), (which, np.arange(which.size))))
            targets = np.asarray(members @ encode(y[rows]))
            self._add_weighted(distinct, targets, np.sqrt(repeats)[:, None])

    def solve(self, C: float) -> Floats:
        """The output weights (I/C + HᵀH)⁻¹ HᵀT."""
        system = self.gram.copy(order="F")
        system[np.diag_indices_from(system)] += 1.0 / C
        try:
            factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
        except linalg.LinAlgError:
            raise ValueError(f"C={C:g} leaves the equations singular: choose a smaller C") from None
        return np.asarray(linalg.cho_solve(factor, self.moments, check_finite=False))

    def _add_weighted(self, X: Floats, targets: Floats, root_weights: Floats) -> None:
        if min(len(X), len(self.gram)) >= 5 * _BASIS_SIZE:
            rest = self._add_within_basis(X, targets, root_weights)
            X, targets, root_weights = X[rest], targets[rest], root_weights[rest]
        for rows in _blocks(len(X)):
            hidden = self.layer(X[rows])
            self.moments += hidden.T @ targets[rows]
            hidden *= root_weights[rows]
            self._add_to_gram(hidden)

    def _add_within_basis(
        self, X: Floats, targets: Floats, root_weights: Floats
    ) -> NDArray[np.bool_]:
        """Sum the rows whose hidden outputs lie in a small subspace there. Returns the others.

        Smooth neurons of a few inputs are nearly dependent, so most rows do. Random directions
        across the subspace show, for each row, whether anything would be lost.
        """
        sample = self.layer(X[_spread_out((X - self.layer.mean) / self.layer.scale)])
        basis = linalg.qr(sample.T, mode="economic", check_finite=False)[0]
        across = np.random.default_rng(0).standard_normal((len(basis), 4))
        directions = np.hstack([basis, across - basis @ (basis.T @ across)])
        gram = np.zeros((_BASIS_SIZE, _BASIS_SIZE))
        moments = np.zeros((_BASIS_SIZE, targets.shape[1]))
        rest = np.ones(len(X), dtype=bool)
        for rows in _blocks(len(X)):
            within, lost = np.hsplit(self.layer(X[rows]) @ directions, [_BASIS_SIZE])
            rest[rows] = np.abs(lost).max(axis=1) > _BASIS_TOLERANCE * np.sqrt(len(basis))
            within[rest[rows]] = 0.0
            moments += within.T @ targets[rows]
            within *= root_weights[rows]
            gram += within.T @ within
            if rest[: rows.stop].mean() > 0.9:
                break
        values, vectors = np.linalg.eigh(gram)
        self._add_to_gram((basis @ (vectors * np.sqrt(values.clip(0.0)))).T)
        self.moments += basis @ moments
        return rest

    def _add_to_gram(self, hidden: Floats) -> None:
        self.gram = dsyrk(1.0, hidden.T, beta=1.0, c=self.gram, overwrite_c=True)


def _spread_out(points: Floats) -> list[int]:
    """Indices of `_BASIS_SIZE` points, each the farthest from those before it."""
    columns = np.ascontiguousarray(points.T)
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < _BASIS_SIZE:
        distance = np.minimum(distance, np.square(columns - columns[:, chosen[-1:]]).sum(axis=0))
        chosen.append(int(distance.argmax()))
    return chosen


def _blocks(n_rows: int, size: int = _BLOCK_ROWS) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))
