"""Between terms and Python's values, and Python functions as built-in predicates."""

import inspect
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayestrack._series import is_pandas
from bayestrack.clauses._builtins import Builtin, each_case
from bayestrack.clauses._errors import ClauseError, UnboundError
from bayestrack.clauses._machine import Machine, Result
from bayestrack.clauses._population import Subset, plain
from bayestrack.clauses._terms import (
    CONS,
    FREE,
    NIL,
    Labels,
    Term,
    Var,
    arguments,
    flatten,
    is_compound,
    make_list,
    make_tuple,
    rebuild,
    show,
    tuple_items,
    unchain,
)

_MAX_NESTING = 50


@dataclass(frozen=True, init=False)
class Compound:
    """A term such as `move(cup, 0.1)`, built without text.

    Examples
    --------
    >>> print(Compound("move", "Big cup", (0.1, 0.2)))
    move('Big cup',(0.1,0.2))
    """

    name: str
    args: tuple[Any, ...]

    def __init__(self, name: str, *args: Any) -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "args", args)

    def __str__(self) -> str:
        return show(to_term(self))


def to_term(value: Any, subset: Subset | None = None, depth: int = 0) -> Term:
    """A Python value as a term. Within a subset, an array has one entry for each world.

    NaN, None and pandas.NA become free variables: they stand for a missing value.
    """
    kind = type(value)
    if kind is float:
        return Var() if math.isnan(value) else value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Real):
        is_exact = isinstance(value, numbers.Integral)
        return int(value) if is_exact else to_term(float(value))  # type: ignore[call-overload]
    if value is None or is_pandas(value, "api.typing.NAType"):
        return Var()
    if depth > _MAX_NESTING:
        raise ValueError(f"a value nests deeper than the limit of {_MAX_NESTING}")
    if isinstance(value, Compound):
        args = [to_term(arg, subset, depth + 1) for arg in value.args]
        return (value.name, *args) if args else value.name
    if isinstance(value, list | tuple):
        items = [to_term(item, subset, depth + 1) for item in value]
        return make_tuple(items) if isinstance(value, tuple) and items else make_list(items)
    if not hasattr(value, "__array__"):
        raise TypeError(
            f"expected a number, a string, a tuple, a list or an array, not {kind.__name__}"
        )
    array = np.asarray(value)
    if not array.ndim:
        return to_term(array.item(), subset, depth + 1)
    if subset is None:
        return to_term(tuple(array.tolist()) if array.ndim == 1 else array.tolist(), None, depth)
    if len(array) != subset.size:
        raise ValueError(f"expected {subset.size} values, one a sample, not {len(array)}")
    if array.ndim > 1:
        return to_term(tuple(array.swapaxes(0, 1)), subset, depth + 1)
    if array.dtype.kind in "iuf":
        return subset.spread(array.astype(np.float64))
    names, codes = np.unique(array, return_inverse=True)
    return Labels(subset.spread(codes), tuple(str(to_term(name)) for name in names.tolist()))


def to_python(term: Term) -> Any:
    """A resolved term as a Python value: an atom is a string, and lists and tuples are tuples."""
    if type(term) is Var:
        return None
    if type(term) is str:
        return () if term == NIL else term
    if type(term) is not tuple:
        return plain(term) if type(term) is float else term
    if is_compound(term, ","):
        return tuple(map(to_python, tuple_items(term)))
    items, tail = unchain(term, CONS)
    if type(tail) is str and tail == NIL:
        return tuple(map(to_python, items))
    return Compound(term[0], *map(to_python, arguments(term)))


def python_builtins(name: str, function: Callable[..., Any]) -> dict[tuple[str, int], Builtin]:
    """A function of n arguments is a test with n, and gives its result as argument n + 1."""
    if not isinstance(name, str) or not callable(function):
        raise TypeError(f"builtins maps names to functions, but has {name!r}: {function!r}")
    if isinstance(function, np.ufunc):
        arity = function.nin
    else:
        arity = sum(
            parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
            for parameter in inspect.signature(function).parameters.values()
        )

    def results(machine: Machine, mask: int, args: tuple[Term, ...]) -> list[tuple[int, Term]]:
        population = machine.population
        shape, leaves = flatten((name, *args))
        if FREE in shape:
            raise UnboundError(f"{name} needs a value for each of its first {arity} arguments")
        # Atoms arrive as strings, so the worlds are parted by them; numbers stay arrays.
        atoms = [None if type(leaf) is np.ndarray else leaf for leaf in leaves]
        cases = []
        for worlds, known in population.split_leaves(atoms, mask):
            subset = population.subset(worlds)
            given = [
                np.array(subset.take(leaf)) if atom is None else atom
                for atom, leaf in zip(known, leaves, strict=True)
            ]
            try:
                result = to_term(function(*map(to_python, rebuild(shape, given)[1:])), subset)
            except (ValueError, TypeError, ArithmeticError) as error:
                raise ClauseError(
                    f"the builtin {name} failed: {error}. A number that differs between samples "
                    "reaches it as an array; numpy.vectorize adapts a function of single numbers"
                ) from error
            cases.append((worlds, result))
        return population.merge(cases)

    def test(machine: Machine, mask: int, *args: Term) -> Result:
        return each_case(machine, results(machine, mask, args), "true")

    def compute(machine: Machine, mask: int, *args: Term) -> Result:
        return each_case(machine, results(machine, mask, args[:-1]), args[-1])

    return {(name, arity): test, (name, arity + 1): compute}
