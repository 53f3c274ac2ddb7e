"""From values over weighted samples to estimates and arrays."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayestrack._types import Bools, Floats, Ints
from bayestrack.clauses._arithmetic import NUMERIC
from bayestrack.clauses._population import Case, Population, plain
from bayestrack.clauses._python import to_python
from bayestrack.clauses._results import Estimate
from bayestrack.clauses._terms import (
    CONS,
    END,
    Labels,
    Term,
    flatten,
    is_compound,
    rebuild,
    vector_items,
)


@dataclass(frozen=True, eq=False)
class Weighting:
    """The weights of all samples. Those that are not `live` weigh nothing."""

    live: Bools
    weights: Floats | None = None  # they sum to one; None if all live samples weigh the same
    log_evidence: float = 0.0
    families: Ints | None = None  # samples with a common ancestor err together

    def dense(self) -> Floats:
        if self.weights is None:
            return np.asarray(self.live / np.count_nonzero(self.live))
        return self.weights

    def proportion(self, hits: Bools) -> Estimate:
        if self.weights is not None or self.families is not None:
            estimate = self.mean(hits.astype(np.float64), self.dense())
            value = 1.0 if not (self.live & ~hits).any() else min(estimate.value, 1.0)
            return Estimate(value, estimate.standard_error, estimate.ess, value * (1 - value))
        count = int(np.count_nonzero(self.live))
        value = int(np.count_nonzero(hits & self.live)) / count
        variance = value * (1 - value)
        return Estimate(value, math.sqrt(variance / count), float(count), variance)

    def mean(self, values: Floats, weights: Floats) -> Estimate:
        """The self-normalised estimate, whose variance is the sum of (w (x - mean))^2."""
        if values.ndim > 1:
            each = [self.mean(column, weights) for column in values.T]
            value, error, variance = np.array(
                [(e.value, e.standard_error, e.variance) for e in each]
            ).T
            return Estimate(value, error, each[0].ess, variance)
        value = float(weights @ values)
        deviations = values - value
        errors = weights * deviations
        squared_error = float(errors @ errors)
        if self.families is not None:
            shared = np.bincount(self.families, errors)
            squared_error = max(squared_error, float(shared @ shared))
        ess = float(1 / (weights @ weights))
        return Estimate(value, math.sqrt(squared_error), ess, float(errors @ deviations))


def column(cases: list[Case], population: Population) -> NDArray[Any]:
    """A value for each world.

    Numbers give shape (n,) and vectors of numbers (n, d), with NaN where there is no value.
    Anything else gives objects, with None.
    """
    vectors = [_numbers(term) for _, term in cases]
    widths = {None if vector is None else len(vector) for vector in vectors}
    if None in widths or len(widths) > 1:
        objects = np.full(population.n, None)
        for mask, term in cases:
            index = population.subset(mask).index
            objects[index] = np.fromiter(_each_world(term, index), object, len(index))
        return objects
    table = np.full((max(len(vector or ()) for vector in vectors or [[0]]), population.n), np.nan)
    for (mask, _), vector in zip(cases, vectors, strict=True):
        subset = population.subset(mask)
        for row, number in zip(table, vector or (), strict=True):
            row[slice(None) if subset.whole else subset.index] = subset.take(number)
    return table.T if any(type(term) is tuple for _, term in cases) else table[0]


def _numbers(term: Term) -> list[Term] | None:
    is_vector = is_compound(term, ",") or (is_compound(term, CONS) and flatten(term)[0][-1] == END)
    items = vector_items(term) if is_vector else [term]
    return items if all(type(item) in NUMERIC for item in items) else None


def _each_world(term: Term, index: Ints) -> list[Any]:
    shape, leaves = flatten(term)
    columns = [
        [leaf.names[code] for code in leaf.codes.take(index).tolist()]
        if type(leaf) is Labels
        else map(plain, leaf.take(index).tolist())
        if type(leaf) is np.ndarray
        else [leaf] * len(index)
        for leaf in leaves
    ]
    rows = zip(*columns, strict=True) if columns else [()] * len(index)
    if type(term) is not tuple and leaves:
        return [to_python(row[0]) for row in rows]
    return [to_python(rebuild(shape, row)) for row in rows]


def concatenate(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Join the columns of several batches, which may have met values of different kinds."""
    if len(parts) == 1:
        return parts[0]
    filled = [part for part in parts if part.dtype == object or not np.isnan(part).all()] or parts
    if len({(part.dtype, part.shape[1:]) for part in filled}) == 1:
        like = filled[0]
        nothing = None if like.dtype == object else np.nan
        return np.concatenate(
            [
                part
                if any(part is each for each in filled)
                else np.full((len(part), *like.shape[1:]), nothing)
                for part in parts
            ]
        )
    return np.concatenate([_as_objects(part) for part in parts])


def _as_objects(part: NDArray[Any]) -> NDArray[Any]:
    if part.dtype == object:
        return part
    missing = np.isnan(part).reshape(len(part), -1).any(axis=1)
    values = (tuple(map(plain, row)) if part.ndim > 1 else plain(row) for row in part.tolist())
    objects = np.fromiter(values, object, len(part))
    objects[missing] = None
    return objects
