"""The weights that evidence gives the worlds, with point masses ranked above densities."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from bayestrack._types import Floats
from bayestrack.clauses._distributions import Likelihood
from bayestrack.clauses._errors import ClauseError, UnweighableError
from bayestrack.clauses._population import Number, Population, Subset, pack, union
from bayestrack.clauses._terms import Term


class Target(NamedTuple):
    """The value that evidence asks a random variable to take."""

    value: Term
    label: str  # of the piece of evidence that it comes from
    log_jacobian: Number = 0.0
    passed_on: bool = False  # from a variable that is a function of this one
    is_rounded: bool = False  # a computed fraction, which may just miss a discrete option


class Outcome(NamedTuple):
    live: int  # the worlds that explain the evidence
    log_weights: Floats | None  # None if they weigh the same; meaningless outside `live`
    degree: int


class Scales:
    """Collects the likelihoods of one batch or one step."""

    def __init__(self, population: Population) -> None:
        self.population = population
        self.log_weights: Floats | None = None
        self.impossible = 0
        self.degrees: dict[str, dict[int | None, int]] = defaultdict(lambda: defaultdict(int))
        self.unweighable: set[str] = set()

    def add(self, likelihood: Likelihood, subset: Subset, target: Target) -> int:
        """Multiply in a likelihood, and return the worlds in which it is not zero."""
        log, degree = likelihood.log, likelihood.degree
        if degree is not None and target.passed_on:
            log = log + np.where(degree > 0, subset.take(target.log_jacobian), 0.0)[()]
        possible = subset.mask
        if not math.isfinite(log.sum() if type(log) is np.ndarray else log):
            if not np.all(log < math.inf):
                raise ClauseError(f"the density of {target.label} is infinite or undefined")
            possible = subset.where(log > -math.inf)
        self.impossible |= subset.mask ^ possible
        if likelihood.unweighable:
            self.note_unweighable(target.label)
        if type(log) is np.ndarray or log:
            self._multiply(log, subset)
        if type(degree) is np.ndarray:
            for value in np.unique(degree).tolist():
                self._count(target.label, value, subset.where(degree == value))
        else:
            self._count(target.label, degree, subset.mask)
        return possible

    def _count(self, label: str, degree: int | None, mask: int) -> None:
        """Add to the number of densities that these worlds have for one piece of evidence."""
        masks = self.degrees[label]
        if degree is not None:
            for earlier in sorted((each for each in masks if each is not None), reverse=True):
                shared = masks[earlier] & mask
                masks[earlier] ^= shared
                masks[earlier + degree] |= shared
                mask ^= shared
        masks[degree] |= mask

    def note_unweighable(self, label: str) -> None:
        """Some worlds would have a density for this evidence, which cannot be worked out."""
        self.unweighable.add(label)
        self.degrees[label][0] |= 0

    def _multiply(self, log: Number, subset: Subset) -> None:
        if self.log_weights is None:
            self.log_weights = np.zeros(self.population.n)
        if subset.whole:
            self.log_weights += log
        else:
            self.log_weights[subset.index] += log

    def outcome(self, live: int) -> Outcome:
        """Keep the worlds that explain the evidence with the fewest densities."""
        live &= ~self.impossible
        shared, varying = 0, None
        for label, masks in self.degrees.items():
            present = {degree: mask & live for degree, mask in masks.items() if mask & live}
            stated = [degree for degree in present if degree is not None]
            if label in self.unweighable and not (live and live & ~_dense(present)):
                raise unweighable(label)
            # A wildcard's weight is taken to be in the units of its rivals.
            lowest = min(stated, default=0)
            present[lowest] = present.pop(None, 0) | present.get(lowest, 0)
            for degree, mask in present.items():
                if degree and mask == live:
                    shared += degree
                elif degree:
                    counts = degree * self.population.subset(mask).flags()
                    varying = counts if varying is None else varying + counts
        if varying is not None:
            fewest = int(self.population.subset(live).take(varying).min())
            live &= pack(varying == fewest)
            shared += fewest
        return Outcome(live, self.log_weights, shared)


def _dense(present: dict[int | None, int]) -> int:
    return union([mask for degree, mask in present.items() if degree != 0])


def unweighable(label: str) -> UnweighableError:
    return UnweighableError(
        f"no sample can meet the evidence {label}: it fixes a continuous value that was already "
        "drawn, that one of several solutions may give, or that is not an affine function of one "
        "random variable. Observe it with noise, as in gaussian(Value, 0.01), or give a range"
    )
