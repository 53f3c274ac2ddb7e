"""Lists that differ between worlds: gathering, sorting and thinning them as arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayestrack._types import Ints
from bayestrack.clauses._machine import Machine
from bayestrack.clauses._population import Case, all_same, by_shape, encoded
from bayestrack.clauses._terms import (
    ATOM,
    FREE,
    NIL,
    NUMBER,
    VARYING,
    Labels,
    Term,
    flatten,
    rebuild,
)


def lists_of(machine: Machine, solutions: list[Case], mask: int) -> list[tuple[int, list[Term]]]:
    """The list of solutions that each world has, for as few sets of worlds as can be."""
    if (nested := _nested_lists(machine, solutions, mask)) is not None:
        return nested
    parts = [mask]
    groups = None
    for worlds, _ in solutions:
        if worlds == mask:
            continue
        machine.charge(len(parts) // 4)
        for place in range(len(parts)):
            inside = parts[place] & worlds
            if inside and inside != parts[place]:
                parts[place] ^= inside
                parts.append(inside)
        if groups is None and len(parts) > len(solutions) + 1:
            groups = by_shape([term for _, term in solutions])
            if len(groups) == 1 and FREE not in groups[0][0]:
                return _lists_by_length(machine, solutions, mask)
    machine.charge(len(parts) * len(solutions) // 4)
    return [(part, [term for worlds, term in solutions if worlds & part]) for part in parts]


def _nested_lists(
    machine: Machine, solutions: list[Case], mask: int
) -> list[tuple[int, list[Term]]] | None:
    """If each solution's worlds are among the last one's, as in a range, each list is a start."""
    terms = [term for _, term in solutions]
    lists = []
    for length, (worlds, _) in enumerate(solutions):
        if worlds is not mask and (ending := mask ^ worlds):
            if ending & worlds:
                return None
            lists.append((ending, length))
        mask = worlds
    machine.charge(sum(length for _, length in lists) // 4)
    return [*[(worlds, terms[:length]) for worlds, length in lists], (mask, terms)]


def _lists_by_length(
    machine: Machine, solutions: list[Case], mask: int
) -> list[tuple[int, list[Term]]]:
    """Item k holds each world's k-th solution, so that only the length parts the worlds."""
    population = machine.population
    ((shape, members),) = by_shape([term for _, term in solutions])
    lengths = np.zeros(population.n, np.int64)
    for worlds, _ in solutions:
        lengths += population.subset(worlds).flags()
    longest = int(lengths.max())
    if all(all_same(column) for column in zip(*[leaves for _, leaves in members], strict=True)):
        item = solutions[0][1]  # as in a count
        return [(worlds, [item] * length) for worlds, length in population.values(lengths, mask)]
    kinds = [token for token in shape if token in (ATOM, NUMBER)]
    machine.hold(longest * len(kinds))
    columns = []
    for kind, column in zip(
        kinds, zip(*[leaves for _, leaves in members], strict=True), strict=True
    ):
        names, values = encoded(column) if kind == ATOM else (None, list(column))
        columns.append(
            (names, values, np.zeros((longest, population.n), float if names is None else np.int64))
        )
    lengths[:] = 0
    for place, (worlds, _) in enumerate(solutions):
        subset = population.subset(worlds)
        rows = lengths.take(subset.index)
        for _, values, table in columns:
            table[rows, subset.index] = subset.take(values[place])
        lengths[subset.index] = rows + 1
    items = [
        rebuild(
            shape,
            [
                table[row] if names is None else Labels(table[row], names)
                for names, _, table in columns
            ],
        )
        for row in range(longest)
    ]
    return [(worlds, items[:length]) for worlds, length in population.values(lengths, mask)]


def order_key(term: Term) -> list[tuple[Any, ...]]:
    """A sort key for the standard order: variables, numbers, atoms, compounds."""
    shape, leaves = flatten(term)
    rest = iter(leaves)
    key: list[tuple[Any, ...]] = []
    for token in shape:
        if type(token) is tuple:
            key.append((3, token[1], token[0]))
        else:
            leaf = NIL if token > FREE else next(rest)
            key.append((0, id(leaf)) if token == FREE else (1 + (type(leaf) is str), leaf))
    return key


def _varies(items: list[Term]) -> bool:
    return any(type(leaf) in VARYING for leaf in flatten(("", 0, *items))[1])


def sorted_lists(
    machine: Machine, items: list[Term], mask: int, key: Callable[[Term], Term]
) -> list[tuple[int, list[Term]]]:
    """The items in the standard order of their keys. Ties keep their order."""
    population = machine.population
    keys = [key(item) for item in items]
    machine.charge(len(items))
    groups = by_shape(items) if _varies(keys) else []
    if len(groups) != 1 or FREE in groups[0][0]:
        lists = []
        for worlds, known in population.split(("", 0, *keys), mask):
            machine.charge(len(items))
            ranks = [order_key(each) for each in known[2:]]
            places = sorted(range(len(items)), key=ranks.__getitem__)
            lists.append((worlds, [items[place] for place in places]))
        return lists
    tables = []
    for column in zip(*[flatten(each)[1] for each in keys], strict=True):
        if type(column[0]) in (str, Labels):
            names, codes = encoded(column)
            rank = np.argsort(np.argsort(names))
            column = tuple(rank[code] for code in codes)
        tables.append(np.array([np.broadcast_to(leaf, population.n) for leaf in column]))
    shape, members = groups[0]
    machine.hold(len(items))
    if shape == (NUMBER,):
        return [(mask, list(np.sort(tables[0], axis=0)))]
    order = np.lexsort(tables[::-1], axis=0)
    columns = [
        _reordered(column, order) for column in zip(*[leaves for _, leaves in members], strict=True)
    ]
    return [(mask, [rebuild(shape, leaves) for leaves in zip(*columns, strict=True)])]


def _reordered(leaves: Sequence[Term], order: Ints) -> Sequence[Term]:
    """Leaf k of the result is `leaves[order[k, world]]` in each world."""
    if all_same(leaves):
        return leaves
    names, numbers = encoded(leaves) if type(leaves[0]) in (str, Labels) else (None, leaves)
    table = np.empty(order.shape, float if names is None else np.int64)
    for row, number in zip(table, numbers, strict=True):
        row[:] = number
    rows = np.take_along_axis(table, order, axis=0)
    return [row if names is None else Labels(row, names) for row in rows]


def distinct_lists(machine: Machine, items: list[Term], mask: int) -> list[tuple[int, list[Term]]]:
    """The first of each value among the items."""
    if not _varies(items):
        firsts: dict[Any, Term] = {}
        for item in items:
            firsts.setdefault(tuple(order_key(item)), item)
        return [(mask, list(firsts.values()))]
    kept: list[Case] = []
    for item in items:
        machine.charge(len(kept))
        novel = mask
        for worlds, earlier in kept:
            novel ^= machine.identical(item, earlier, novel & worlds)
        if novel:
            kept.append((novel, item))
    return lists_of(machine, kept, mask)
