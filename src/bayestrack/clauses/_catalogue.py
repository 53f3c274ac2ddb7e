"""The distributions by name: from a term with its parameters to a `Distribution`."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from bayestrack.clauses import _families as families
from bayestrack.clauses._arithmetic import NUMERIC, evaluate
from bayestrack.clauses._distributions import (
    Categorical,
    Distribution,
    Numeric,
    Restricted,
    Sigmoid,
    has_free,
)
from bayestrack.clauses._errors import ClauseError, UnboundError, suggestion
from bayestrack.clauses._families import Block, not_negative, positive, probability, require
from bayestrack.clauses._gaussians import CutGaussian, Gaussian, Proposal, covariance
from bayestrack.clauses._population import Number, Population, Subset
from bayestrack.clauses._terms import (
    CONS,
    NIL,
    VARYING,
    Term,
    Var,
    arguments,
    deref,
    is_compound,
    list_items,
    make_list,
    make_tuple,
    resolve,
    show,
    signature,
    tuple_items,
    unchain,
    vector_items,
)

NOT_NEEDED = (
    "is not needed here, and not supported: variables are drawn in the order that their clauses "
    "require, and optimalProposal gives the Kalman update. Remove it"
)
_ROUNDING = 1e-6  # by which probabilities may sum past 1


class Parameters:
    """Reads a distribution's arguments as compact numbers."""

    __slots__ = ("population", "subset")

    def __init__(self, population: Population, subset: Subset) -> None:
        self.population, self.subset = population, subset

    def number(self, term: Term) -> Number:
        if type(term) not in NUMERIC:
            term = evaluate(term, self.population, self.subset.mask)
        return self.subset.take(term) if type(term) is np.ndarray else float(term)

    def numbers(self, term: Term) -> list[Number]:
        """A vector, or a matrix as one flat list or as a list of rows."""
        numbers = []
        for item in vector_items(term):
            if type(item) is float or type(item) is int:
                numbers.append(float(item))
            elif type(item) is np.ndarray:
                numbers.append(self.subset.take(item))
            elif is_compound(item, CONS):
                numbers += map(self.number, list_items(item))
            else:
                numbers.append(self.number(item))
        return numbers


Maker: TypeAlias = Callable[..., Distribution]


def _scalar(family: Callable[..., Block]) -> Maker:
    return lambda read, *args: Numeric([family(*map(read.number, args))], make_tuple)


def _rows(term: Term, width: int, form: str) -> list[list[Term]]:
    rows = [tuple_items(item) for item in list_items(term)]
    if not rows or any(len(row) != width for row in rows):
        raise ClauseError(f"expected a list of {form}, not {show(term)}")
    return rows


def _is_vector(term: Term) -> bool:
    term = deref(term)
    return is_compound(term, CONS) or is_compound(term, ",")


def _weighted(
    read: Parameters, term: Term, form: str
) -> tuple[list[Term], list[Number], list[tuple[Term, Number]]]:
    """The options of a list of `Weight:Value`, their weights, and the wildcards with theirs."""
    options, weights, wildcards = [], [], []
    for item in list_items(term):
        if not is_compound(item, ":"):
            raise ClauseError(f"expected a list of {form}:Value, but it holds {show(item)}")
        weight, value = read.number(item[1]), resolve(item[2])
        if has_free(value):
            wildcards.append((value, weight))
        else:
            options.append(value)
            weights.append(weight)
    return options, weights, wildcards


def _log_weights(wildcards: list[tuple[Term, Number]]) -> list[tuple[Term, Number]]:
    return [(value, np.log(not_negative(weight, "a weight"))) for value, weight in wildcards]


def _at_most_one(probabilities: list[Number]) -> list[Number]:
    for chance in probabilities:
        # A computed 1 - P may fall a rounding error below zero.
        require(chance >= -1e-12, chance, "a probability must be at least 0")
    total = sum(probabilities)
    require(
        total <= 1 + _ROUNDING,
        total,
        "probabilities must sum to at most 1 (propfinite normalises them)",
    )
    return [abs(chance) for chance in probabilities]


def _finite(read: Parameters, term: Term) -> Distribution:
    options, weights, wildcards = _weighted(read, term, "Probability")
    return Categorical(options, _at_most_one(weights), _log_weights(wildcards))


def _propfinite(read: Parameters, term: Term) -> Distribution:
    options, weights, wildcards = _weighted(read, term, "Weight")
    every = [not_negative(weight, "a weight") for weight in weights + [w for _, w in wildcards]]
    total = positive(sum(every), "the sum of the weights") if every else 1
    wildcards = [(value, weight / total) for value, weight in wildcards]
    return Categorical(options, [weight / total for weight in weights], _log_weights(wildcards))


def _logfinite(read: Parameters, term: Term) -> Distribution:
    options, logs, wildcards = _weighted(read, term, "LogWeight")
    for _, log in wildcards:
        require(log < math.inf, log, "a log weight must be below infinity")
    return Categorical(options, _at_most_one([np.exp(log * 1.0) for log in logs]), wildcards)


def _val(read: Parameters, term: Term) -> Distribution:
    value = resolve(term)
    return Categorical([], [], [(value, 0.0)]) if has_free(value) else Categorical([value])


def _bool(read: Parameters, term: Term) -> Distribution:
    chance = probability(read.number(term), "the probability of a bool")
    return Categorical(["true", "false"], [chance, 1 - chance])


def _uniform(read: Parameters, term: Term) -> Distribution:
    options, tail = unchain(term, CONS)
    if tail is not NIL:
        if not options and (is_compound(tail, ":") or is_compound(tail, "..")):
            return _grid(read, tail)
        options = list_items(term)
    if not {tuple, Var}.isdisjoint(map(type, options)):
        options = [resolve(option) for option in options]
        if any(map(has_free, options)):
            raise UnboundError(f"the list {show(term)} has a free variable")
    return Categorical(options)


def _grid(read: Parameters, term: Term) -> Distribution:
    lows, highs = read.numbers(term[1]), read.numbers(term[2])
    if len(lows) != len(highs):
        raise ClauseError(f"the corners of the grid {show(term)} differ in length")
    blocks = [families.Range(low, high) for low, high in zip(lows, highs, strict=True)]
    filled = read.subset.mask
    for block in blocks:
        filled &= read.subset.where(block.count > 0)
    if filled == read.subset.mask:
        return Numeric(blocks, make_tuple)
    population = read.population
    inner = _grid(Parameters(population, population.subset(filled)), term) if filled else None
    return Restricted(inner, filled)


def _box(read: Parameters, *ends: Term) -> Distribution:
    pairs = (
        _rows(ends[0], 2, "(Low,High)")
        if len(ends) == 1
        else zip(ends[::2], ends[1::2], strict=True)
    )
    return Numeric([families.Uniform(*map(read.number, pair)) for pair in pairs], make_tuple)


def gaussian_block(read: Parameters, mean: Term, cov: Term) -> Block:
    if not _is_vector(mean) and not _is_vector(cov):
        return families.Normal(read.number(mean), read.number(cov))
    return _multivariate(read, mean, cov)


def _multivariate(read: Parameters, mean: Term, cov: Term) -> Gaussian:
    means = read.numbers(mean)
    return Gaussian(means, covariance(read.numbers(cov), len(means), read.subset.size))


def _gaussian(read: Parameters, mean: Term, cov: Term) -> Distribution:
    return Numeric([gaussian_block(read, mean, cov)], make_tuple)


def _independent(read: Parameters, term: Term) -> Distribution:
    rows = _rows(term, 2, "(Means,Covariance)")
    return Numeric([gaussian_block(read, *row) for row in rows], make_tuple)


def _cut_block(side: int, read: Parameters, mean: Term, cov: Term, limit: Term) -> Block:
    if _is_vector(limit):
        gaussian = _multivariate(read, mean, cov)
        return CutGaussian(gaussian, read.numbers(limit), side, read.subset.size)
    numbers = [*read.numbers(mean), *read.numbers(cov), read.number(limit)]
    if len(numbers) != 3:
        raise ClauseError("the limit of a cut gaussian in d dimensions is (A1,...,Ad,C)")
    return families.ClampedNormal(numbers[0], numbers[1], numbers[2], side)


def _cut(side: int, read: Parameters, mean: Term, cov: Term, limit: Term) -> Distribution:
    return Numeric([_cut_block(side, read, mean, cov, limit)], make_tuple)


def _independent_cut(side: int, read: Parameters, term: Term, limits: Term) -> Distribution:
    rows, ends = _rows(term, 2, "(Mean,Variance)"), list_items(limits)
    if len(rows) != len(ends):
        raise ClauseError(f"{len(rows)} gaussians need as many limits, not {len(ends)}")
    pairs = zip(rows, ends, strict=True)
    return Numeric(
        [_cut_block(side, read, mean, cov, end) for (mean, cov), end in pairs], make_list
    )


def _proposal_block(read: Parameters, parts: list[Term]) -> Proposal:
    predicted, prior, observation, noise, y = map(read.numbers, parts)
    return Proposal(predicted, prior, observation, noise, y, read.subset.size)


def _proposal_blocks(read: Parameters, term: Term) -> list[Proposal]:
    return [_proposal_block(read, row) for row in _rows(term, 5, "(Predicted,Q,H,R,Y)")]


def _proposals_with_weight(read: Parameters, term: Term) -> Distribution:
    blocks = _proposal_blocks(read, term)
    log_likelihood = read.subset.spread(sum(block.log_likelihood for block in blocks))
    return Numeric(blocks, lambda numbers: make_list([make_tuple(numbers), log_likelihood]))


def _sigmoid(read: Parameters, log_odds: Term, positive_class: Term) -> Distribution:
    odds = read.number(log_odds)
    require(odds == odds, odds, "a sigmoid's argument must be a number")
    if has_free(resolve(positive_class)):
        raise UnboundError("a sigmoid's class has a free variable")
    return Sigmoid(odds, resolve(positive_class))


DISCRETE: dict[tuple[str, int], Maker] = {
    ("val", 1): _val,
    ("finite", 1): _finite,
    ("propfinite", 1): _propfinite,
    ("logfinite", 1): _logfinite,
    ("bool", 1): _bool,
    ("uniform", 1): _uniform,
    ("poisson", 1): _scalar(families.Poisson),
    ("binomial", 2): _scalar(families.Binomial),
    ("sigmoid", 2): _sigmoid,
}
MAKERS: dict[tuple[str, int], Maker] = {
    **DISCRETE,
    ("uniform", 2): _box,
    **{("contUniform", arity): _box for arity in (1, 2, 4, 6, 8)},
    ("gaussian", 2): _gaussian,
    ("normal", 2): _gaussian,
    ("indepGaussians", 1): _independent,
    ("beta", 2): _scalar(families.Beta),
    ("gamma", 2): _scalar(families.Gamma),
    ("invgamma", 2): _scalar(families.InverseGamma),
    ("exponential", 1): _scalar(lambda rate: families.Gamma(1, 1 / positive(rate, "a rate"))),
    ("student", 1): _scalar(families.Student),
    ("student", 3): _scalar(families.Student),
    ("dirichlet", 1): lambda read, term: Numeric(
        [families.Dirichlet(read.numbers(term))], make_list
    ),
    ("gaussian_cutmax", 3): partial(_cut, 1),
    ("gaussian_cutmin", 3): partial(_cut, -1),
    ("indepGaussians_cutmax", 2): partial(_independent_cut, 1),
    ("indepGaussians_cutmin", 2): partial(_independent_cut, -1),
    ("optimalProposal", 5): lambda read, *parts: Numeric(
        [_proposal_block(read, list(parts))], make_tuple
    ),
    ("indepOptimalProposals", 1): lambda read, term: Numeric(
        _proposal_blocks(read, term), make_tuple
    ),
    ("logIndepOptimalProposals", 1): _proposals_with_weight,
}
VECTOR_FUNCTORS = {
    **dict.fromkeys(["gaussian", "normal", "indepGaussians", "contUniform"], ","),
    **dict.fromkeys(["gaussian_cutmax", "gaussian_cutmin"], ","),
    **dict.fromkeys(["optimalProposal", "indepOptimalProposals"], ","),
    **dict.fromkeys(["dirichlet", "indepGaussians_cutmax", "indepGaussians_cutmin"], CONS),
}


def maker(name: str, arity: int) -> Maker:
    found = MAKERS.get((name, arity))
    if found is not None:
        return found
    if name in ("kalman", "kalman2"):
        raise ClauseError(f"{name} {NOT_NEEDED}")
    wanted = f"{name}/{arity}"
    known = [f"{known}/{count}" for known, count in MAKERS]
    raise ClauseError(f"unknown distribution {wanted}{suggestion(wanted, known)}")


def distribution(term: Term, population: Population, subset: Subset) -> Distribution:
    """The distribution that a term stands for in these worlds."""
    term = deref(term)
    if type(term) is Var:
        raise UnboundError("the distribution is a free variable")
    if type(term) in VARYING:
        raise ClauseError(f"expected a distribution, not {show(term)}")
    return maker(*signature(term))(Parameters(population, subset), *arguments(term))
