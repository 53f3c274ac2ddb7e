"""The built-in predicates that are written in Python. Each takes (machine, mask, *arguments)."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from bayestrack.clauses._arithmetic import NUMERIC, evaluate, holds
from bayestrack.clauses._catalogue import Parameters, distribution, gaussian_block
from bayestrack.clauses._errors import ClauseError, UnboundError, past_limit
from bayestrack.clauses._families import probability, whole
from bayestrack.clauses._lists import distinct_lists, order_key, sorted_lists
from bayestrack.clauses._machine import Choices, Machine, Result
from bayestrack.clauses._population import Case, pack
from bayestrack.clauses._terms import (
    CONS,
    NIL,
    VARYING,
    Labels,
    Term,
    Var,
    arguments,
    copy_term,
    deref,
    free_variables,
    is_ground,
    list_items,
    make_list,
    resolve,
    show,
    signature,
    unchain,
)

Builtin: TypeAlias = Callable[..., Result]


def each_case(machine: Machine, cases: list[Case], output: Term) -> Result:
    """Unify the output with the term of each case in turn."""
    if len(cases) == 1:
        return machine.unify(output, cases[0][1], cases[0][0])
    return (machine.unify(output, term, mask) for mask, term in cases)


def _unifiable(machine: Machine, mask: int, a: Term, b: Term) -> int:
    mark = len(machine.trail)
    mask = machine.unify(a, b, mask)
    machine.undo(mark)
    return mask


def _identical(machine: Machine, mask: int, a: Term, b: Term) -> int:
    return machine.identical(a, b, mask)


def _different(machine: Machine, mask: int, a: Term, b: Term) -> int:
    same = machine.identical(a, b, mask)
    if _unifiable(machine, mask, a, b) != same:
        raise UnboundError("dif/2 cannot wait for values; put it after the goals that bind them")
    return mask ^ same


def _opposite(test: Callable[..., int]) -> Builtin:
    return lambda machine, mask, *args: mask ^ test(machine, mask, *args)


def _is_kind(*kinds: type) -> Callable[..., int]:
    return lambda machine, mask, term: mask if type(deref(term)) in kinds else 0


def _is_integer(machine: Machine, mask: int, term: Term) -> int:
    term = deref(term)
    return holds(term == np.rint(term) if type(term) is np.ndarray else type(term) is int, mask)


def _is_float(machine: Machine, mask: int, term: Term) -> int:
    return (mask ^ _is_integer(machine, mask, term)) if type(deref(term)) in NUMERIC else 0


def _is_ground(machine: Machine, mask: int, term: Term) -> int:
    return mask if is_ground(term) else 0


def _is_list(machine: Machine, mask: int, term: Term) -> int:
    tail = unchain(term, CONS)[1]
    return mask if type(tail) is str and tail == NIL else 0


def _between(machine: Machine, mask: int, low: Term, high: Term, x: Term) -> Result:
    population = machine.population
    high = deref(high)
    endless = type(high) is str and high in ("inf", "infinite")
    low = evaluate(low, population, mask)
    high = math.inf if endless else evaluate(high, population, mask)
    x = deref(x)
    if type(x) is not Var:
        return holds((low <= x) & (x <= high) & (x % 1 == 0), mask) if type(x) in NUMERIC else 0
    subset = population.subset(mask)
    starts, ends = subset.take(low), subset.take(high)
    first = starts.min() if type(starts) is np.ndarray else starts
    last = ends.max() if type(ends) is np.ndarray else ends
    first = int(whole(first, "the start of a range"))
    if not endless:
        whole(last, "the end of a range")
    if not endless and last - first >= machine.limits.items:
        raise past_limit(f"the range {first} to {last:.0f} is", "items", machine.limits)
    return _count_up(machine, mask, low, high, x, first, last)


def _count_up(
    machine: Machine, mask: int, low: Any, high: Any, x: Var, first: int, last: float
) -> Choices:
    for value in range(first, first + machine.limits.items):
        if value > last:
            return
        worlds = mask
        if type(low) is np.ndarray:
            worlds &= pack(low <= value)
        if type(high) is np.ndarray:
            worlds &= pack(high >= value)
        machine.bind(x, value)
        yield worlds
    if last == math.inf:
        raise past_limit("a range without end went", "items", machine.limits)


def _member(machine: Machine, mask: int, x: Term, items: Term) -> Choices:
    known, tail = unchain(items, CONS)
    for item in known:
        yield machine.unify(x, item, mask)
    if type(tail) is Var:
        raise UnboundError("member/2 needs a whole list")


def _length(machine: Machine, mask: int, items: Term, length: Term) -> Result:
    known, tail = unchain(items, CONS)
    if type(tail) is not Var:
        return machine.unify(length, len(list_items(items)), mask)
    cases = []
    for worlds, total in machine.population.split(evaluate(length, machine.population, mask), mask):
        if whole(total, "a length") > machine.limits.items:
            raise past_limit("a list's length is", "items", machine.limits)
        if total >= len(known):
            machine.charge(int(total))
            cases.append((worlds, make_list([Var() for _ in range(int(total) - len(known))])))
    return each_case(machine, cases, tail)


def _nth(base: int, machine: Machine, mask: int, place: Term, items: Term, x: Term) -> Result:
    known, place = list_items(items), deref(place)
    machine.charge(len(known) // 16)
    if type(place) is Var:
        return (
            machine.unify_all((place, x), (number, item), mask)
            for number, item in enumerate(known, base)
        )
    population = machine.population
    cases = [
        (worlds, known[int(number) - base])
        for worlds, number in population.split(evaluate(place, population, mask), mask)
        if base <= whole(number, "a place in a list") < base + len(known)
    ]
    return each_case(machine, population.merge(cases), x)


def _fold(
    single: Any, array: Any, empty: Any, machine: Machine, mask: int, items: Term, result: Term
) -> int:
    numbers = [evaluate(item, machine.population, mask) for item in list_items(items)]
    if not numbers:
        return 0 if empty is None else machine.unify(result, empty, mask)
    varies = np.ndarray in map(type, numbers)
    return machine.unify(result, reduce(array, numbers) if varies else single(numbers), mask)


def _concrete(function: Callable[..., Term]) -> Builtin:
    """A predicate whose last argument is a function of the rest, one world's values at a time."""

    def run(machine: Machine, mask: int, *args: Term) -> Result:
        parts = machine.population.split(("", *args[:-1]), mask)
        cases = [(worlds, function(*known[1:])) for worlds, known in parts]
        machine.charge(len(cases))
        return each_case(machine, machine.population.merge(cases), args[-1])

    return run


def _ordering(
    sort_by: Callable[[Term], Term] | None,
    unique: bool,
    machine: Machine,
    mask: int,
    items: Term,
    result: Term,
) -> Result:
    lists = [(mask, [resolve(item) for item in list_items(items)])]
    if sort_by is not None:
        lists = sorted_lists(machine, lists[0][1], mask, sort_by)
    if unique:
        lists = [each for worlds, known in lists for each in distinct_lists(machine, known, worlds)]
    cases = machine.population.merge([(worlds, make_list(known)) for worlds, known in lists])
    return each_case(machine, cases, result)


def _pair_key(pair: Term) -> Term:
    if type(pair) is not tuple or signature(pair) != ("-", 2):
        raise ClauseError(f"expected Key-Value, not {show(pair)}")
    return pair[1]


def _compare(a: Term, b: Term) -> str:
    first, second = order_key(a), order_key(b)
    return "<" if first < second else ">" if first > second else "="


def _in_order(wanted: str, machine: Machine, mask: int, a: Term, b: Term) -> int:
    parts = machine.population.split(("", a, b), mask)
    return sum(worlds for worlds, (_, x, y) in parts if _compare(x, y) in wanted)


def _compose(machine: Machine, mask: int, term: Term, name: Term, args: list[Term]) -> Result:
    if not args:
        return machine.unify(term, name, mask)
    cases = machine.population.split(name, mask)
    if any(type(functor) is not str for _, functor in cases):
        raise UnboundError(f"the name of a compound must be an atom, not {show(name)}")
    return each_case(machine, [(worlds, (functor, *args)) for worlds, functor in cases], term)


def _univ(machine: Machine, mask: int, term: Term, parts: Term) -> Result:
    term = deref(term)
    if type(term) is not Var:
        return machine.unify(parts, make_list([signature(term)[0], *arguments(term)]), mask)
    items = list_items(parts)
    return _compose(machine, mask, term, items[0], items[1:]) if items else 0


def _functor(machine: Machine, mask: int, term: Term, name: Term, arity: Term) -> Result:
    term, arity = deref(term), deref(arity)
    if type(term) is not Var:
        return machine.unify_all((name, arity), signature(term), mask)
    if type(arity) is not int or not 0 <= arity <= machine.limits.items:
        raise UnboundError("functor/3 needs a term, or a name and an arity")
    machine.charge(arity)
    return _compose(machine, mask, term, name, [Var() for _ in range(arity)])


def _text(term: Term) -> str:
    if type(term) not in (str, int, float):
        raise UnboundError(f"expected an atom or a number, not {show(term)}")
    return str(term)


def _joined(*parts: Term) -> str:
    text = "".join(map(_text, parts))
    if len(text) > 10_000:
        raise ClauseError("an atom is past the limit of 10,000 characters")
    return text


def _coin(machine: Machine, mask: int, chance: Term) -> int:
    population = machine.population
    subset = population.subset(mask)
    chance = probability(Parameters(population, subset).number(chance), "a probability")
    return subset.where(population.rng.random(subset.size) < chance)


def _sample(machine: Machine, mask: int, term: Term, x: Term) -> Result:
    population = machine.population
    subset = population.subset(mask)
    return each_case(machine, distribution(term, population, subset).draw(population, subset), x)


def _density(machine: Machine, mask: int, mean: Term, cov: Term, x: Term, result: Term) -> int:
    population = machine.population
    subset = population.subset(mask)
    read = Parameters(population, subset)
    block, point = gaussian_block(read, mean, cov), read.numbers(x)
    weighed = len(point) == block.width and block.weigh(point, population.rng, subset.size)
    if not weighed:
        raise ClauseError(f"{show(x)} needs as many numbers as the mean has")
    density = np.exp(weighed[0])
    return machine.unify(result, subset.spread(density) if density.ndim else float(density), mask)


def _silent(machine: Machine, mask: int, *args: Term) -> int:
    return mask


# They bind nothing, and so say nothing while their arguments are still free.
TESTS: dict[tuple[str, int], Builtin] = {
    ("\\=", 2): _opposite(_unifiable),
    ("dif", 2): _different,
    ("==", 2): _identical,
    ("\\==", 2): _opposite(_identical),
    ("@<", 2): partial(_in_order, "<"),
    ("@>", 2): partial(_in_order, ">"),
    ("@=<", 2): partial(_in_order, "<="),
    ("@>=", 2): partial(_in_order, ">="),
    ("var", 1): _is_kind(Var),
    ("nonvar", 1): _opposite(_is_kind(Var)),
    ("atom", 1): _is_kind(str, Labels),
    ("number", 1): _is_kind(*NUMERIC),
    ("atomic", 1): _is_kind(str, int, float, *VARYING),
    ("compound", 1): _is_kind(tuple),
    ("callable", 1): _is_kind(str, Labels, tuple),
    ("integer", 1): _is_integer,
    ("float", 1): _is_float,
    ("is_list", 1): _is_list,
}
# They have few solutions and draw nothing, so all can be found before going on.
SIMPLE: dict[tuple[str, int], Builtin] = {
    **TESTS,
    ("true", 0): _silent,
    ("fail", 0): lambda machine, mask: 0,
    ("false", 0): lambda machine, mask: 0,
    ("=", 2): lambda machine, mask, a, b: machine.unify(a, b, mask),
    ("ground", 1): _is_ground,
    ("belief", 1): _is_ground,
    ("member", 2): _member,
    ("length", 2): _length,
    ("nth0", 3): partial(_nth, 0),
    ("nth1", 3): partial(_nth, 1),
    ("sum_list", 2): partial(_fold, sum, np.add, 0),
    ("min_list", 2): partial(_fold, min, np.minimum, None),
    ("max_list", 2): partial(_fold, max, np.maximum, None),
    ("densityGaussian", 4): _density,
}
RANDOM: dict[tuple[str, int], Builtin] = {("true", 1): _coin, ("sample", 2): _sample}
BUILTINS: dict[tuple[str, int], Builtin] = {
    **SIMPLE,
    **RANDOM,
    ("between", 3): _between,
    ("=..", 2): _univ,
    ("functor", 3): _functor,
    ("arg", 3): lambda machine, mask, place, term, x: _nth(
        1, machine, mask, place, make_list(arguments(deref(term))), x
    ),
    ("copy_term", 2): lambda machine, mask, a, b: machine.unify(copy_term(a), b, mask),
    ("term_variables", 2): lambda machine, mask, term, found: machine.unify(
        found, make_list(free_variables(term)), mask
    ),
    ("reverse", 2): lambda machine, mask, a, b: machine.unify(
        make_list(list_items(a)[::-1]), b, mask
    ),
    ("sort", 2): partial(_ordering, deref, True),
    ("msort", 2): partial(_ordering, deref, False),
    ("keysort", 2): partial(_ordering, _pair_key, False),
    ("compare", 3): lambda machine, mask, order, a, b: _concrete(_compare)(
        machine, mask, a, b, order
    ),
    ("remove_duplicates", 2): partial(_ordering, None, True),
    ("atom_concat", 3): _concrete(_joined),
    **dict.fromkeys(
        [("atomic_concat", 2), ("atomic_list_concat", 2)],
        _concrete(lambda items: _joined(*list_items(items))),
    ),
    ("atom_length", 2): _concrete(lambda atom: len(_text(atom))),
    # A goal runs once for many worlds, so there is no one value to print.
    **dict.fromkeys(
        [("write", 1), ("writeln", 1), ("print", 1), ("nl", 0), ("format", 1), ("format", 2)],
        _silent,
    ),
}
