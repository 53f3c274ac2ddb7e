"""What a population of worlds has decided so far: the values drawn, slice by slice."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bayestrack._types import Ints
from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._index import Index
from bayestrack.clauses._population import Case, Population, pack
from bayestrack.clauses._terms import (
    VARYING,
    Labels,
    Shape,
    Term,
    arguments,
    copy_term,
    flatten,
    is_ground,
    rebuild,
    signature,
)

Key: TypeAlias = tuple[Any, ...]  # of a predicate
Step: TypeAlias = int | None  # None for what has no time index
MAX_REPLAY = 1000


class Entry(NamedTuple):
    """A random variable: the worlds that have decided it, and its value where it has one."""

    known: int
    cases: list[Case]


class Inputs:
    """The actions and observations of one step, and its length."""

    def __init__(
        self,
        actions: list[Term] | None = None,
        observations: dict[Term, Term] | None = None,
        dt: float | None = None,
    ) -> None:
        self.actions = actions or []
        self.observations = observations or {}
        self.dt = dt
        self._indexes: dict[tuple[bool, str, int], Index[Term]] = {}

    @cached_property
    def _has_gaps(self) -> bool:
        return not all(map(is_ground, self.observations.values()))

    def observed(self, name: Term) -> Term:
        """An observation's value, with new variables for its missing parts."""
        value = self.observations[name]
        return copy_term(value) if self._has_gaps else value

    def matching(self, pattern: Term, *, observed: bool) -> Any:
        """The actions, or the names of the observations, that may unify with a pattern."""
        terms = self.observations if observed else self.actions
        if type(pattern) not in (tuple, str) or len(terms) < 3:
            return terms
        key = (observed, *signature(pattern))
        if key not in self._indexes:
            alike = [term for term in terms if signature(term) == key[1:]]
            self._indexes[key] = Index(alike, [arguments(term) for term in alike])
        return self._indexes[key].matching(arguments(pattern))


_NO_INPUTS = Inputs()


class World:
    """The memory of a population. Entries are replaced, never changed, so a fork is cheap.

    A slice is sealed once its prior or transition clauses have run to the end; after that, only
    its `:t` clauses add to it. A predicate is *open* if its instances could not be listed then.
    Those are worked out when asked for, from the inputs of past steps.
    """

    def __init__(self, population: Population) -> None:
        self.population = population
        self.stores: dict[tuple[Step, Key], dict[Term, Entry]] = {}
        self.facts: dict[tuple[int, Key], list[Case]] = {}
        self.inputs: dict[int, Inputs] = {}
        self.latest = 0
        self.sealed = -1
        self.oldest = 0
        self.open: frozenset[Key] = frozenset()
        self.forgotten: dict[tuple[Key, Term], int] = {}  # the first step that had each name

    def fork(self, rng: np.random.Generator) -> "World":
        fork = copy(self)
        fork.population = Population(self.population.n, rng)
        fork.stores = {key: dict(store) for key, store in self.stores.items()}
        fork.facts, fork.inputs = dict(self.facts), dict(self.inputs)
        return fork

    def store(self, step: Step, key: Key) -> dict[Term, Entry]:
        store = self.stores.get((step, key))
        if store is None:
            store = self.stores[step, key] = {}
        return store

    def inputs_at(self, step: int) -> Inputs:
        return self.inputs.get(step, _NO_INPUTS)

    def check_kept(self, step: int, key: Key, name: Term, shown: str) -> None:
        """Refuse to work out anew what a past slice had decided."""
        replayable = key in self.open and step > self.latest - MAX_REPLAY
        if not replayable or self.forgotten.get((key, name), step + 1) <= step:
            raise ClauseError(
                f"{shown} is needed for step {step}, which the filter no longer keeps. Carry it "
                "forward with a t+1 clause. If a family of variables is first asked for late, "
                "name its members in the bodies of its clauses, so that each step computes them"
            )

    def forget_before(self, step: int) -> None:
        self.oldest = step
        for place in [place for place in self.stores if place[0] is not None and place[0] < step]:
            past, key = place
            store = self.stores.pop(place)
            if key in self.open and past is not None:
                news = {(key, name): past for name in store if (key, name) not in self.forgotten}
                if news:
                    self.forgotten = self.forgotten | news
        self.facts = {place: cases for place, cases in self.facts.items() if place[0] >= step}
        horizon = step - MAX_REPLAY if self.open else step
        while self.inputs and (first := next(iter(self.inputs))) < horizon:
            del self.inputs[first]

    def resampled(self, ancestors: Ints) -> "World":
        population = self.population
        masks = {population.everyone: population.everyone, 0: 0}
        arrays: dict[int, Term] = {}

        def move_mask(mask: int) -> int:
            if mask not in masks:
                masks[mask] = pack(population.subset(mask).flags().take(ancestors))
            return masks[mask]

        def move_leaf(leaf: Term) -> Term:
            if id(leaf) not in arrays:
                is_labels = type(leaf) is Labels
                moved = (leaf.codes if is_labels else leaf).take(ancestors)
                arrays[id(leaf)] = Labels(moved, leaf.names) if is_labels else moved
            return arrays[id(leaf)]

        def move(cases: list[Case]) -> list[Case]:
            return [
                (moved, _map_varying(term, move_leaf))
                for mask, term in cases
                if (moved := move_mask(mask))
            ]

        moved = copy(self)
        moved.stores = {
            place: {
                name: Entry(move_mask(entry.known), move(entry.cases))
                for name, entry in store.items()
            }
            for place, store in self.stores.items()
        }
        moved.facts = {place: move(cases) for place, cases in self.facts.items()}
        return moved

    # Pickle recurses into lists, which nest as deep as they are long.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | self._convert(flatten)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).update(self._convert(_restored))

    def __copy__(self) -> "World":
        twin = object.__new__(World)
        vars(twin).update(vars(self))
        return twin

    def _convert(self, change: Callable[[Any], Any]) -> dict[str, Any]:
        def each(cases: list[Case]) -> list[Case]:
            return [(mask, change(term)) for mask, term in cases]

        return {
            "stores": {
                place: {
                    name: Entry(entry.known, each(entry.cases)) for name, entry in store.items()
                }
                for place, store in self.stores.items()
            },
            "facts": {place: each(cases) for place, cases in self.facts.items()},
            "inputs": {
                step: Inputs(
                    [change(action) for action in inputs.actions],
                    {name: change(value) for name, value in inputs.observations.items()},
                    inputs.dt,
                )
                for step, inputs in self.inputs.items()
            },
        }


def _restored(flat: tuple[Shape, list[Term]]) -> Term:
    """Terms hold plain arrays, whereas joblib hands over memory maps."""
    shape, leaves = flat
    for leaf in leaves:
        if type(leaf) is Labels:
            leaf.codes = np.asarray(leaf.codes)
    return rebuild(shape, [np.asarray(x) if isinstance(x, np.ndarray) else x for x in leaves])


def _map_varying(term: Term, change: Callable[[Term], Term]) -> Term:
    if type(term) is not tuple:
        return change(term) if type(term) in VARYING else term
    shape, leaves = flatten(term)
    return rebuild(shape, [change(leaf) if type(leaf) in VARYING else leaf for leaf in leaves])
