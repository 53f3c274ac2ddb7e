"""Listing the random variables that may match a pattern, such as `pos(_)`."""

from collections.abc import Generator, Sequence

from bayestrack.clauses._calls import deeper
from bayestrack.clauses._errors import ClauseError, UnboundError
from bayestrack.clauses._index import Index
from bayestrack.clauses._machine import (
    MOMENT,
    Choices,
    Frame,
    Goal,
    Machine,
    Result,
    Return,
    Subproof,
)
from bayestrack.clauses._population import either, union
from bayestrack.clauses._predicates import Predicate, moment_of
from bayestrack.clauses._rules import Rule
from bayestrack.clauses._templates import Build
from bayestrack.clauses._terms import Term, arguments, constant, is_ground, show
from bayestrack.clauses._world import Step


def candidates(
    machine: Machine, rules: Sequence[Rule], step: Step, pattern: Term, frame: Frame, mask: int
) -> Generator[Subproof, None, tuple[dict[Term, int], Rule | None]]:
    """The names that these rules may define, and a rule that has too many to list.

    Each body runs only until its head is ground. Drawing each name then settles whether it exists.
    """
    names: dict[Term, int] = {}
    endless: list[Rule] = []
    args, depth = (*arguments(pattern), pattern), deeper(machine, frame)

    def collect(worlds: int) -> None:
        name = constant(pattern)
        if name is not None:
            names[name] = either(names.get(name, 0), worlds)
        elif not is_ground(pattern):
            endless.append(rule)
        else:
            for part, name in machine.population.split(pattern, worlds):
                names[name] = names.get(name, 0) | part

    for rule in rules:
        clause, mark = machine.compiler.lister(rule), len(machine.trail)
        start = [len(machine.choices), moment_of(rule, step, frame[MOMENT], machine.world), depth]
        if clause.enter(machine, args, mask, start):
            yield Subproof(clause.body, start, mask, collect)
        machine.undo(mark)
    return names, endless[0] if endless else None


class Naming(Goal):
    """One goal of a body that runs only to find the names of its head."""

    def __init__(self, name: Build, inner: Goal | None, needs: Build | None) -> None:
        self.name, self.inner = name, inner
        self.needs = needs  # for a test: the variables without which it says nothing

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        if is_ground(self.name(frame)):
            return None, frame, back, mask
        if self.needs is not None and not is_ground(self.needs(frame)):
            return mask
        return self._attempt(machine, frame, back, mask)

    def _attempt(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Choices:
        reads = machine.open_reads
        try:
            yield self.inner, [len(machine.choices), *frame[1:]], self.after(frame, back), mask
        except UnboundError:
            reads = -1
            yield 0
        if reads != machine.open_reads:  # it could not list all, but a later goal may
            yield mask


def instances(
    machine: Machine, predicate: Predicate, step: Step, pattern: Term, frame: Frame, mask: int
) -> Generator[Subproof, None, dict[Term, int]]:
    """The names that may match a pattern, with the worlds in which each may exist."""
    world = machine.world
    is_sealed = step is not None and step <= world.sealed
    if step is not None and step < world.oldest:
        world.check_kept(step, (), None, show(pattern))
    index = predicate.within if is_sealed else predicate.rules_for(step, world)
    names: dict[Term, int] = {}
    endless = None
    if rules := index.matching(arguments(pattern)):
        key = (step, predicate.key, show(pattern))
        listing = machine.listing.get(key, 0)
        if listing & mask:
            raise ClauseError(
                f"a cycle among random variables: listing {show(pattern)} needs that same list. "
                "Put the goal that binds its arguments first"
            )
        machine.listing[key] = listing | mask
        names, endless = yield from candidates(machine, rules, step, pattern, frame, mask)
        machine.listing[key] = listing
    if endless is not None and step is None:
        raise UnboundError(
            f"cannot list all of {show(pattern)}: its clauses define a family without end. "
            "Bind its arguments first"
        )
    machine.open_reads += endless is not None or predicate.key in world.open
    if is_sealed or endless is not None:
        names = _stored(machine, predicate, step, pattern, mask, names)
    return names


def _stored(
    machine: Machine,
    predicate: Predicate,
    step: Step,
    pattern: Term,
    mask: int,
    more: dict[Term, int],
) -> dict[Term, int]:
    store = machine.world.store(step, predicate.key)
    index = machine.indexes.get((step, predicate.key))
    if index is None or len(index.items) != len(store):
        index = Index(list(store), [arguments(name) for name in store])
        machine.indexes[step, predicate.key] = index
    names = {}
    for name in index.matching(arguments(pattern)):
        if defined := mask & union([worlds for worlds, _ in store[name].cases]):
            names[name] = defined
    for name, worlds in more.items():
        names[name] = either(names.get(name, 0), worlds)
    return names
