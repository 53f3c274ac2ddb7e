"""Derived relations: each call is answered once for each world, and recursion over cycles ends.

A call that meets an unfinished table of its own pattern is suspended, with a copy of its
bindings. The oldest call of the cycle then feeds every answer to every suspended call until none
is new (SLG resolution). An answer is a term with the mask of the worlds in which it holds.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from bayestrack.clauses._calls import try_rules
from bayestrack.clauses._errors import ClauseError, past_limit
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
from bayestrack.clauses._nodes import Time
from bayestrack.clauses._population import Case, are_disjoint, both, either, union, without
from bayestrack.clauses._predicates import Predicate, step_of
from bayestrack.clauses._rules import Rule
from bayestrack.clauses._templates import Build
from bayestrack.clauses._terms import (
    FREE,
    VARYING,
    Shape,
    Term,
    Var,
    arguments,
    copy_term,
    flatten,
    rebuild,
    renamed,
    show,
)
from bayestrack.clauses._world import Step

_SINGLE = frozenset([str, int, float])


def _varies(leaves: Sequence[Term]) -> bool:
    return not frozenset(VARYING).isdisjoint(map(type, leaves))


def variant_key(shape: Shape, leaves: Sequence[Term]) -> Hashable:
    """Equal for terms that differ only in the names of their variables."""
    if _SINGLE.issuperset(map(type, leaves)):
        return shape, *leaves
    numbers: dict[Var, int] = {}
    return shape, *[
        (numbers.setdefault(leaf, len(numbers)),)
        if type(leaf) is Var
        else (None, id(leaf))
        if type(leaf) in VARYING
        else leaf
        for leaf in leaves
    ]


@dataclass(eq=False)
class Answer:
    mask: int
    term: Term
    has_free: bool

    def fresh(self) -> Term:
        return copy_term(self.term) if self.has_free else self.term


class AnswerSet:
    """A set of terms for each world."""

    def __init__(self) -> None:
        self.distinct: dict[Hashable, Answer] = {}
        self.varying: list[Answer] = []
        self.log: list[tuple[int, Answer]] = []

    def add(self, machine: Machine, term: Term, mask: int) -> None:
        shape, leaves = flatten(term)
        machine.charge(len(shape))
        key = variant_key(shape, leaves)
        answer = self.distinct.get(key)
        if answer is not None:
            mask = without(mask, answer.mask)
        varies = _varies(leaves)
        rivals = self.distinct.values() if varies else self.varying
        if FREE not in shape:
            machine.charge(len(rivals) // 2)
            for rival in rivals:
                if not rival.has_free and (shared := mask & rival.mask):
                    mask ^= machine.unify(rival.term, term, shared)
        if not mask:
            return
        if answer is None:
            if len(self.distinct) >= machine.limits.items:
                raise past_limit("the number of answers is", "items", machine.limits)
            answer = Answer(0, rebuild(shape, renamed(leaves)), FREE in shape)
            self.distinct[key] = answer
            if varies:
                self.varying.append(answer)
                machine.hold(1)
        answer.mask = either(answer.mask, mask)
        self.log.append((mask, answer))
        if len(self.log) % 64 == 0 and mask != machine.live:
            machine.hold(2)  # as much as their masks


@dataclass
class Suspended:
    term: Term
    back: Return
    mask: int
    bindings: list[tuple[Var, Term]]
    owner: "Filling"
    fed: int = 0


class Table(AnswerSet):
    def __init__(self, call: Term) -> None:
        super().__init__()
        self.call = call  # keeps alive the arrays whose ids are in its key
        self.started = self.finished = 0
        self.place: int | None = None  # among the unfinished tables
        self.oldest_needed = 0
        self.suspended: list[Suspended] = []


class Rules(Goal):
    """Tries some rules on a term."""

    def __init__(self, rules: Sequence[Rule], term: Term, step: Step) -> None:
        self.rules, self.term, self.step = rules, term, step
        self.where = rules[0].head.where

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Choices:
        return try_rules(machine, self.rules, arguments(self.term), self.step, frame, back, mask)


class Filling(Subproof):
    """The subproof that puts answers into a table."""

    def __init__(
        self, machine: Machine, table: Table, rules: Rules, frame: Frame, mask: int, once: bool
    ) -> None:
        super().__init__(
            rules, frame, mask, lambda worlds: table.add(machine, rules.term, worlds), once
        )
        self.table = table
        self.mark = len(machine.trail)


def stored_facts(machine: Machine, predicate: Predicate, step: Step, term: Term) -> Sequence[Case]:
    """What a sealed slice holds of a relation."""
    if step is None or predicate.key in machine.world.open:
        return ()
    key = (step, predicate.key)
    facts = machine.world.facts.get(key)
    if not facts:
        return ()
    if key not in machine.indexes:
        machine.indexes[key] = Index(facts, [arguments(fact) for _, fact in facts])
    found: Sequence[Case] = machine.indexes[key].matching(arguments(term))
    return found


class Tabled(Goal):
    def __init__(self, predicate: Predicate, time: Time | None, term: Build) -> None:
        self.predicate, self.time, self.term = predicate, time, term

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        term, step = self.term(frame), step_of(self.time, frame[MOMENT])
        if step is not None and step < machine.world.oldest:
            machine.world.check_kept(step, self.predicate.key, None, show(term))
        shape, leaves = flatten(term)
        machine.charge(len(shape))
        place = (self.predicate, frame[MOMENT] if step is None else step)
        if _SINGLE.issuperset(map(type, leaves)):
            table = machine.tables.get((place, (shape, *leaves)))
            if table is not None and not without(mask, table.finished):
                return both(mask, union([answer.mask for answer in table.distinct.values()]))
        return self._answer(machine, term, shape, leaves, place, step, frame, back, mask)

    def _answer(
        self,
        machine: Machine,
        term: Term,
        shape: Shape,
        leaves: list[Term],
        place: Hashable,
        step: Step,
        frame: Frame,
        back: Return,
        mask: int,
    ) -> Choices:
        parts = [(mask, leaves)]
        merges = _varies(leaves)
        if merges and machine.compiler.analysis.is_recursive(self.predicate):
            # Only equal values, not equal arrays, reveal that a recursion has come round.
            parts, merges = machine.population.split_leaves(leaves, mask, discrete_only=True), False
        for worlds, known in parts:
            key = (place, variant_key(shape, known))
            table = machine.tables.get(key)
            if table is None:
                table = machine.tables[key] = Table(known)
            if todo := without(worlds, table.started):
                call = rebuild(shape, renamed(known))
                widens = machine.should_widen(table, call)
                if widens:
                    todo |= machine.live & ~table.started
                machine.widening += widens
                try:
                    yield from self._fill(
                        machine, table, call, step, frame, todo, FREE not in shape
                    )
                except ClauseError:
                    _abandon(machine, table)
                    raise
                machine.widening -= widens
            if unfinished := without(worlds, table.finished):
                _suspend(machine, table, term, self.after(frame, back), unfinished)
                worlds ^= unfinished
            cases = [
                (shared, answer.fresh())
                for answer in table.distinct.values()
                if (shared := both(worlds, answer.mask))
            ]
            if merges and are_disjoint(cases):
                cases = machine.population.merge(cases)
            for shared, answer in cases:
                yield machine.unify(term, answer, shared)

    def _fill(
        self,
        machine: Machine,
        table: Table,
        call: Term,
        step: Step,
        frame: Frame,
        todo: int,
        is_ground: bool,
    ) -> Choices:
        unfinished = machine.unfinished
        table.started = either(table.started, todo)
        leads = table.place is None
        if leads:
            table.place = table.oldest_needed = len(unfinished)
            unfinished.append(table)
        for worlds, fact in stored_facts(machine, self.predicate, step, call):
            mark = len(machine.trail)
            if shared := machine.unify(call, copy_term(fact), worlds & todo):
                table.add(machine, call, shared)
            machine.undo(mark)
        if rules := self.predicate.rules_for(step, machine.world).matching(arguments(call)):
            filling = Filling(machine, table, Rules(rules, call, step), frame, todo, is_ground)
            yield filling
            filling.once = False  # its choice points are gone; a resumed call must not cut others
        if leads:
            yield from _complete(machine, table)


def _complete(machine: Machine, leader: Table) -> Choices:
    """Feed answers to the suspended calls of a cycle, unless it is part of an older one."""
    unfinished, place = machine.unfinished, leader.place or 0
    busy = True
    while busy and leader.oldest_needed >= place:
        busy = False
        for table in unfinished[place:][::-1]:
            for waiting in table.suspended:
                while waiting.fed < len(table.log):
                    # An answer goes on once for all the worlds that have gained it meanwhile.
                    news: dict[Answer, int] = {}
                    for worlds, answer in table.log[waiting.fed :]:
                        news[answer] = either(news.get(answer, 0), worlds)
                    waiting.fed = len(table.log)
                    for answer, worlds in news.items():
                        if worlds := both(worlds, waiting.mask):
                            busy = True
                            yield _resume(machine, waiting, answer, worlds)
        leader.oldest_needed = min(table.oldest_needed for table in unfinished[place:])
    if leader.oldest_needed >= place:
        for table in unfinished[place:]:
            table.place, table.finished = None, table.started
            table.suspended, table.log = [], []
        del unfinished[place:]


class _Resume(Goal):
    def __init__(self, back: Return) -> None:
        self.back, self.where = back, back[0].where

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        return None, frame, self.back, mask


def _resume(machine: Machine, waiting: Suspended, answer: Answer, mask: int) -> Subproof:
    waiting.owner.mark = len(machine.trail)
    for var, value in waiting.bindings:
        machine.bind(var, value)
    return Subproof(_Resume(waiting.back), [], machine.unify(waiting.term, answer.fresh(), mask))


def _suspend(machine: Machine, table: Table, term: Term, back: Return, mask: int) -> None:
    link = back
    while link[2] is not None and not link[0].cuts:
        link = link[2]
    owner = link[0]
    if not isinstance(owner, Filling):
        raise ClauseError(
            f"{show(term)} depends on itself in a cycle through negation, findall, a cut or a "
            "random variable, and so has no meaning"
        )
    owner.table.oldest_needed = min(owner.table.oldest_needed, table.oldest_needed)
    bindings = [(var, var.ref) for var in machine.trail[owner.mark :]]
    table.suspended.append(Suspended(term, back, mask, bindings, owner))


def _abandon(machine: Machine, failed: Table) -> None:
    """After an error that enumeration may step over, let later calls start afresh."""
    while failed.place is not None:
        table = machine.unfinished.pop()
        table.place, table.started, table.suspended = None, table.finished, []
