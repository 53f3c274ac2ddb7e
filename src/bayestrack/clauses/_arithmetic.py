"""Arithmetic on single numbers and on arrays over worlds alike."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayestrack.clauses._errors import ClauseError, UnboundError, suggestion
from bayestrack.clauses._families import special
from bayestrack.clauses._population import Number, Population, pack
from bayestrack.clauses._terms import CONS, NIL, Labels, Term, Var, deref, flatten, show

_MAX_BITS = 1000  # every whole number can then become a float
NUMERIC = (float, int, np.ndarray)
CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "epsilon": math.ulp(1.0)}
RANDOM = ("random", "random_float")


class Function(NamedTuple):
    single: Callable[..., Any]
    array: Callable[..., Any]
    partial: bool = False  # it has no value for some arguments
    divides: bool = False


def _times(a: Number, b: Number) -> Number:
    product = a * b
    return float(product) if type(product) is int and product.bit_length() > _MAX_BITS else product


def _power(a: Number, b: Number) -> Number:
    if type(a) is int and type(b) is int and b >= 0 and a.bit_length() * b <= _MAX_BITS:
        return a**b
    return math.pow(a, b)


def _rounded(x: float) -> int:
    return int(math.copysign(math.floor(abs(x) + 0.5), x))


def _quotient(a: Number, b: Number) -> int:
    return int(abs(a) // abs(b)) * (1 if (a < 0) == (b < 0) else -1)


def _logarithm(log: Callable[[float], float]) -> Callable[[float], float]:
    return lambda x: -math.inf if x == 0 else log(x)


def _bitwise(single: Callable[..., Any]) -> Function:
    def array(a: Any, b: Any) -> Number:
        return np.asarray(single(*[np.asarray(x).astype(np.int64) for x in (a, b)]), float)

    return Function(single, array)


_ROUND = Function(_rounded, lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x))
FUNCTIONS: dict[tuple[str, int], Function] = {
    ("+", 2): Function(operator.add, operator.add),
    ("-", 2): Function(operator.sub, operator.sub),
    ("*", 2): Function(_times, operator.mul),
    ("/", 2): Function(operator.truediv, operator.truediv, divides=True),
    ("//", 2): Function(_quotient, lambda a, b: np.trunc(a / b), divides=True),
    ("div", 2): Function(operator.floordiv, np.floor_divide, divides=True),
    ("mod", 2): Function(operator.mod, np.mod, divides=True),
    ("rem", 2): Function(lambda a, b: a - b * _quotient(a, b), np.fmod, divides=True),
    **{(name, 2): Function(_power, operator.pow, True) for name in ("**", "^", "exp", "pow")},
    ("min", 2): Function(min, np.minimum),
    ("max", 2): Function(max, np.maximum),
    **dict.fromkeys([("atan2", 2), ("atan", 2)], Function(math.atan2, np.arctan2)),
    ("log", 2): Function(lambda b, x: math.log(x, b), lambda b, x: np.log(x) / np.log(b), True),
    ("/\\", 2): _bitwise(operator.and_),
    ("\\/", 2): _bitwise(operator.or_),
    ("xor", 2): _bitwise(operator.xor),
    ("gcd", 2): Function(math.gcd, _bitwise(np.gcd).array),
    ("<<", 2): Function(lambda a, b: _times(a, _power(2, b)), lambda a, b: a * 2.0**b),
    (">>", 2): Function(operator.rshift, lambda a, b: np.floor(a / 2.0**b)),
    ("-", 1): Function(operator.neg, operator.neg),
    ("+", 1): Function(operator.pos, operator.pos),
    ("abs", 1): Function(abs, np.abs),
    ("sign", 1): Function(lambda x: type(x)((x > 0) - (x < 0)), np.sign),
    ("float", 1): Function(float, operator.pos),
    ("round", 1): _ROUND,
    ("integer", 1): Function(math.trunc, np.trunc),
    ("truncate", 1): Function(math.trunc, np.trunc),
    ("floor", 1): Function(math.floor, np.floor),
    ("ceiling", 1): Function(math.ceil, np.ceil),
    ("exp", 1): Function(lambda x: math.inf if x > 709.78 else math.exp(x), np.exp),
    ("log", 1): Function(_logarithm(math.log), np.log, True),
    ("log2", 1): Function(_logarithm(math.log2), np.log2, True),
    ("log10", 1): Function(_logarithm(math.log10), np.log10, True),
    ("sqrt", 1): Function(math.sqrt, np.sqrt, True),
    ("asin", 1): Function(math.asin, np.arcsin, True),
    ("acos", 1): Function(math.acos, np.arccos, True),
    ("atan", 1): Function(math.atan, np.arctan),
    ("lgamma", 1): Function(math.lgamma, lambda x: special().gammaln(x)),
    ("erf", 1): Function(math.erf, lambda x: special().erf(x)),
    **{
        (name, 1): Function(getattr(math, name), getattr(np, name))
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
}
COMPARISONS: dict[str, Callable[[Number, Number], Any]] = {
    "<": operator.lt,
    ">": operator.gt,
    "=<": operator.le,
    ">=": operator.ge,
    "=:=": operator.eq,
    "=\\=": operator.ne,
}


def apply(name: str, function: Function, args: list[Number], mask: int) -> Number:
    """Call a function. It is an error if it has no value in a world of the mask."""
    if type(args[0]) is not np.ndarray and type(args[-1]) is not np.ndarray:
        try:
            return function.single(*args)
        except ZeroDivisionError:
            raise ClauseError(f"division by zero in {show((name, *args))}") from None
        except (ValueError, OverflowError, TypeError):
            raise ClauseError(f"{show((name, *args))} has no value, or too large a one") from None
    if function.divides:
        divisor = args[1]
        zero = pack(divisor == 0) if type(divisor) is np.ndarray else -(divisor == 0)
        if mask & zero:
            raise ClauseError(f"division by zero in {name}, for some samples")
    result = function.array(*args)
    if function.partial and (bad := mask & pack(np.isnan(result))):
        world = bad.bit_length() - 1
        there = [float(arg[world]) if type(arg) is np.ndarray else arg for arg in args]
        raise ClauseError(f"{show((name, *there))} has no value")
    return result


def unknown_function(name: str, arity: int) -> ClauseError:
    if not arity:
        return ClauseError(
            f"{show(name)} is not a number. For the value of a random variable, write ~=({name})"
        )
    known = [f"{known}/{count}" for known, count in FUNCTIONS]
    wanted = f"{name}/{arity}"
    return ClauseError(f"unknown arithmetic function {wanted}{suggestion(wanted, known)}")


def evaluate(term: Term, population: Population, mask: int) -> Number:
    """The value of an arithmetic term."""
    if type(term) is Var:
        term = deref(term)
    if type(term) in NUMERIC:
        return term
    flatten(term)  # refuses a term that contains itself
    return _evaluate(term, population, mask)


def _evaluate(term: Term, population: Population, mask: int) -> Number:
    term = deref(term)
    kind = type(term)
    if kind in NUMERIC:
        return term
    if kind is Var:
        raise UnboundError("a variable has no value where a number is needed")
    if kind is Labels:
        term = population.values(term, mask)[0][1]
        raise ClauseError(f"{show(term)} is not a number")
    if kind is str:
        if term in RANDOM:
            subset = population.subset(mask)
            return subset.spread(population.rng.random(subset.size))
        if term not in CONSTANTS:
            raise unknown_function(term, 0)
        return CONSTANTS[term]
    function = FUNCTIONS.get((term[0], len(term) - 1))
    if function is None:
        if term[0] == CONS and type(tail := deref(term[-1])) is str and tail == NIL:
            return _evaluate(term[1], population, mask)  # as in Prolog, [X] has the value of X
        if term[0] in (",", CONS):
            raise ClauseError(f"{show(term)} is not a number")
        raise unknown_function(term[0], len(term) - 1)
    return apply(term[0], function, [_evaluate(arg, population, mask) for arg in term[1:]], mask)


def holds(truth: Any, mask: int) -> int:
    """The worlds of the mask in which a comparison's result is true."""
    if type(truth) is np.ndarray:
        return mask & pack(truth)
    return mask if truth else 0
