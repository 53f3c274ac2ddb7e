"""Finding the few items, among many, whose arguments may match a call's."""

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from bayestrack.clauses._terms import VARYING, Term, Var

Item = TypeVar("Item")


def _key(term: Term) -> Hashable:
    """What two terms must share to unify, or None if this one may match many."""
    kind = type(term)
    while kind is Var:
        term = term.ref
        kind = type(term)
    if kind is tuple:
        return term[0], len(term)
    return None if kind in VARYING else term


class Index(Generic[Item]):
    """Items in order, hashed by each argument that a call has ever bound."""

    def __init__(self, items: Sequence[Item], heads: Sequence[Sequence[Term]]) -> None:
        self.items = items
        self._heads = heads
        self._columns: dict[int, dict[Hashable, list[int]]] = {}

    def matching(self, args: Sequence[Term]) -> Sequence[Item]:
        items = self.items
        fewest = len(items)
        if fewest < 2:
            return items
        best = None
        for place, arg in enumerate(args):
            key = _key(arg)
            if key is None:
                continue
            column = self._columns.get(place) or self._column(place)
            exact, general = column.get(key, ()), column[None]
            if len(exact) + len(general) < fewest:
                best, fewest = (exact, general), len(exact) + len(general)
                if fewest < 2:
                    break
        if best is None:
            return items
        places = sorted([*best[0], *best[1]]) if best[0] and best[1] else best[0] or best[1]
        return [items[place] for place in places]

    def _column(self, place: int) -> dict[Hashable, list[int]]:
        column: dict[Hashable, list[int]] = {None: []}
        for number, head in enumerate(self._heads):
            column.setdefault(_key(head[place]), []).append(number)
        self._columns[place] = column
        return column
