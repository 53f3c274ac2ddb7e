"""Distributions over terms: how a draw is packaged, and how an observed term is weighed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from bayestrack._types import Floats, Ints
from bayestrack.clauses._errors import ClauseError, UnboundError
from bayestrack.clauses._families import Block, is_close
from bayestrack.clauses._population import (
    Case,
    Number,
    Population,
    Subset,
    by_shape,
    pack,
    same_labels,
    union,
    unpack,
    worlds_named,
)
from bayestrack.clauses._terms import (
    CONS,
    NIL,
    Labels,
    Term,
    Var,
    flatten,
    is_compound,
    is_ground,
    rebuild,
    show,
    unchain,
)

_FEWEST_TO_JUDGE = 16
_COUNTED_OPTIONS = 8


class Likelihood(NamedTuple):
    """How well a distribution explains a value, in the worlds of one subset."""

    log: Number
    degree: Number  # None for a wildcard's weight, which competes with masses and densities alike
    value: Term
    unweighable: bool = False  # the value is continuous here, in a way that has no known density


class Distribution(ABC):
    @abstractmethod
    def draw(self, population: Population, subset: Subset) -> list[Case]:
        """A value for each world, except where mass is missing."""

    @abstractmethod
    def weigh(self, value: Term, population: Population, subset: Subset) -> Likelihood | None:
        """The likelihood of a value, or None if it is too vague, and has to be drawn."""

    @property
    def is_total(self) -> bool:
        """Whether every world gets a value."""
        return True


def agreement(first: Term, second: Term, mask: int) -> int:
    """The worlds in which two ground terms are equal, up to rounding."""
    if type(first) is str and type(second) is str:
        return mask if first == second else 0
    (shape, ours), (other_shape, theirs) = flatten(first), flatten(second)
    if shape != other_shape:
        return 0
    for a, b in zip(ours, theirs, strict=True):
        if type(b) is Labels:
            a, b = b, a
        if type(a) is Labels:
            mask &= same_labels(a, b) if type(b) is Labels else worlds_named(a, b)
        else:
            equal = a == b if type(a) is str else is_close(a, b)
            mask &= pack(equal) if type(equal) is np.ndarray else -bool(equal)
    return mask


def looks_continuous(term: Term, population: Population, mask: int) -> bool:
    """Whether the term holds a fraction that is different in every world."""
    subset = population.subset(mask)
    return any(
        type(leaf) is np.ndarray
        and subset.size >= _FEWEST_TO_JUDGE
        and _all_differ(leaf.take(subset.index[: 4 * _FEWEST_TO_JUDGE]))  # a quick look first
        and population.is_continuous(leaf, mask)
        and _all_differ(subset.take(leaf))
        for leaf in flatten(term)[1]
    )


def _all_differ(numbers: Floats) -> bool:
    return len(np.unique(numbers)) == len(numbers)


class Categorical(Distribution):
    """Options with their probabilities; with none, they are equally likely.

    An option with a free variable is a wildcard: it gives its weight, here a logarithm, to any
    observation that no other option meets.
    """

    def __init__(
        self,
        options: Sequence[Term],
        probabilities: Sequence[Number] | None = None,
        wildcards: Sequence[tuple[Term, Number]] = (),
    ) -> None:
        self.options = options
        self.probabilities = probabilities
        self.wildcards = wildcards
        self._groups: Any = None

    @property
    def is_total(self) -> bool:
        if self.probabilities is None:
            return bool(self.options)
        enough: Any = sum(self.probabilities) > 1 - 1e-9
        return bool(enough.all() if type(enough) is np.ndarray else enough)

    def draw(self, population: Population, subset: Subset) -> list[Case]:
        if self.wildcards:
            raise UnboundError(
                f"cannot draw the value {show(self.wildcards[0][0])}, since it has a free "
                "variable. Bind it in the body; a free one can only weigh an observation"
            )
        count, total = len(self.options), self.is_total
        if count < 2 and (total or not count):
            return [(subset.mask, option) for option in self.options]
        choice = subset.spread(self._choose(population.rng.random(subset.size), total))
        mask = subset.mask
        if not total:
            mask &= pack(choice < count)
            choice = np.minimum(choice, count - 1)
        return self.chosen(population, choice, mask)

    def chosen(self, population: Population, choice: Ints, mask: int) -> list[Case]:
        """The values of a choice of option for each world."""
        count = len(self.options)
        kinds = set(map(type, self.options))
        if kinds <= {int, float}:
            return [(mask, np.array(self.options, np.float64).take(choice))]
        if kinds == {str} and NIL not in self.options and len(set(self.options)) == count > 1:
            return [(mask, Labels(choice, tuple(self.options)))]
        if self._groups is None:
            self._groups = by_shape(self.options)
        cases = []
        for shape, members in self._groups:
            worlds, within_group = mask, choice
            if len(members) < count:
                places = np.full(count, -1)
                places[[place for place, _ in members]] = range(len(members))
                within_group = places.take(choice)
                worlds &= pack(within_group >= 0)
            if worlds:
                columns = zip(*[leaves for _, leaves in members], strict=True)
                leaves = [population.select(column, within_group) for column in columns]
                cases.append((worlds, rebuild(shape, leaves)))
        return cases

    def _choose(self, uniform: Any, total: bool) -> Any:
        if self.probabilities is None:
            uniform *= len(self.options)
            return uniform.astype(np.int64)
        steps = self.probabilities[:-1] if total else self.probabilities
        if len(steps) > _COUNTED_OPTIONS and np.ndarray not in map(type, steps):
            return np.cumsum(steps).searchsorted(uniform, "right")
        edges = accumulate(steps)
        choice = (uniform >= next(edges)).astype(np.int64)
        for edge in edges:
            choice += uniform >= edge
        return choice

    def weigh(self, value: Term, population: Population, subset: Subset) -> Likelihood | None:
        if not is_ground(value):
            if not self.wildcards:
                return None
            return Likelihood(self.wildcards[0][1], None, value)
        mass: Number = 0.0
        met = 0
        for place, option in enumerate(self.options):
            if worlds := agreement(option, value, subset.mask):
                met |= worlds
                share = self.probabilities[place] if self.probabilities else 1 / len(self.options)
                if worlds != subset.mask:
                    share = share * subset.take(population.subset(worlds).flags())
                mass = mass + share
        unmet = subset.mask & ~met
        for pattern, log_weight in self.wildcards:
            if unmet and could_match(pattern, value):
                if met:
                    flags = subset.take(population.subset(unmet).flags())
                    log_weight = np.where(flags, log_weight, np.log(mass))
                return Likelihood(log_weight, None, value)
        unweighable = bool(unmet) and any(
            looks_continuous(option, population, unmet) for option in self.options
        )
        return Likelihood(np.log(mass), 0, value, unweighable)


def draw_from_lists(population: Population, lists: list[tuple[int, Categorical]]) -> list[Case]:
    """One of equally likely options for each world, in one pass however many lists there are."""
    if len(lists) == 1:
        return lists[0][1].draw(population, population.subset(lists[0][0]))
    # Each world's list, by number, is put together from one mask for each binary digit.
    which = np.zeros(population.n, np.min_scalar_type(len(lists)))
    for bit in reversed(range((len(lists) - 1).bit_length())):
        worlds = 0
        for number, (mask, _) in enumerate(lists):
            worlds = worlds | mask if number >> bit & 1 else worlds
        which += which
        which += unpack(worlds, population.n).view(np.uint8)
    lengths = [len(law.options) for _, law in lists]
    index = which.astype(np.int64)
    uniform = population.rng.random(population.n)
    uniform *= np.array(lengths, np.float64).take(index)
    choice = uniform.astype(np.int64)
    choice += np.array([0, *accumulate(lengths)]).take(index)
    pooled = Categorical([option for _, law in lists for option in law.options])
    return pooled.chosen(population, choice, union([mask for mask, _ in lists]))


def could_match(pattern: Term, value: Term) -> bool:
    """Whether a ground value has a pattern's form."""
    if type(pattern) is Var:
        return True
    if type(pattern) is tuple and type(value) is tuple:
        alike = pattern[0] == value[0] and len(pattern) == len(value)
        return alike and all(map(could_match, pattern[1:], value[1:]))
    return bool(agreement(pattern, value, 1))


class Sigmoid(Distribution):
    """One class against every other value."""

    def __init__(self, log_odds: Number, positive: Term) -> None:
        self.log_odds, self.positive = log_odds, positive

    def draw(self, population: Population, subset: Subset) -> list[Case]:
        opposites = {"true": "false", "false": "true", 1: 0, 0: 1}
        if type(self.positive) not in (str, int) or self.positive not in opposites:
            raise ClauseError("a sigmoid can be drawn only if its class is true, false, 1 or 0")
        chance = np.exp(-np.logaddexp(0, -self.log_odds))
        options = [self.positive, opposites[self.positive]]
        return Categorical(options, [chance, 1 - chance]).draw(population, subset)

    def weigh(self, value: Term, population: Population, subset: Subset) -> Likelihood | None:
        if not is_ground(value):
            return None
        met = population.subset(agreement(self.positive, value, subset.mask))
        sign = np.where(subset.take(met.flags()), -1, 1)
        return Likelihood(-np.logaddexp(0, sign * self.log_odds), 0, value)


class Numeric(Distribution):
    """Independent blocks of numbers, joined into one term by `package`."""

    def __init__(self, blocks: Sequence[Block], package: Callable[[list[Term]], Term]) -> None:
        self.blocks = blocks
        self.package = package

    def draw(self, population: Population, subset: Subset) -> list[Case]:
        rng, size = population.rng, subset.size
        numbers = [subset.spread(x) for block in self.blocks for x in block.sample(rng, size)]
        return [(subset.mask, self.package(numbers))]

    def weigh(self, value: Term, population: Population, subset: Subset) -> Likelihood | None:
        items, last = unchain(value, CONS) if is_compound(value, CONS) else unchain(value, ",")
        width = sum(block.width for block in self.blocks)
        if type(last) is Var:
            items += [last] * (width - len(items))
        elif not is_compound(value, CONS):
            items.append(last)
        shapes = {type(item) for item in items}
        if len(items) != width or not shapes <= {int, float, np.ndarray, Var}:
            return Likelihood(-math.inf, 0, value)
        numbers = [None if type(item) is Var else subset.take(_real(item)) for item in items]
        log: Number = None
        degree = 0
        filled: list[Number] = []
        for block in self.blocks:
            part = numbers[len(filled) : len(filled) + block.width]
            weighed = block.weigh(part, population.rng, subset.size)
            if weighed is None:
                return None
            log = weighed[0] if log is None else log + weighed[0]
            degree = degree + weighed[1]
            filled += weighed[2]
        if Var in shapes:
            items = [subset.spread(number) for number in filled]
        return Likelihood(log, degree, self.package(items))


class Restricted(Distribution):
    """A distribution that exists only in some worlds of its subset, such as a range not empty."""

    def __init__(self, inner: Distribution | None, mask: int) -> None:
        self.inner, self.mask = inner, mask

    @property
    def is_total(self) -> bool:
        return False

    def draw(self, population: Population, subset: Subset) -> list[Case]:
        return self.inner.draw(population, population.subset(self.mask)) if self.inner else []

    def weigh(self, value: Term, population: Population, subset: Subset) -> Likelihood | None:
        return None


def _real(number: Number) -> Number:
    """NumPy has no type for a very large whole number."""
    return float(number) if type(number) is int else number


def has_free(term: Term) -> bool:
    return type(term) is Var or (type(term) is tuple and not is_ground(term))
