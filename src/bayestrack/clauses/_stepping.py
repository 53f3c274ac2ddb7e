"""Filling one slice of a dynamic program: weigh the observations, then complete the state."""

from collections.abc import Generator

from bayestrack.clauses._database import OBSERVATION
from bayestrack.clauses._errors import EvidenceError, UnboundError
from bayestrack.clauses._evidence import label_of, meets
from bayestrack.clauses._listing import candidates
from bayestrack.clauses._machine import Choices, Frame, Machine, Subproof
from bayestrack.clauses._nodes import Time
from bayestrack.clauses._population import both, union, without
from bayestrack.clauses._predicates import Predicate
from bayestrack.clauses._rules import Rule, reads_prior
from bayestrack.clauses._tabling import AnswerSet, Rules
from bayestrack.clauses._terms import Term, Var, copy_term, is_ground, show
from bayestrack.clauses._variables import decide, like
from bayestrack.clauses._weighing import Outcome, Target
from bayestrack.clauses._world import Entry, Key, Step


def fill_slice(machine: Machine, weighed: dict[Term, Term]) -> Outcome:
    """Draw the latest slice of the machine's world, and seal it."""
    world = machine.world
    step = world.latest
    frame = [1, (max(step - 1, 0), step), 0]
    if weighed:
        machine.drive(_observe(machine, weighed, frame))
    outcome = machine.scales.outcome(machine.live)
    machine.live = outcome.live
    endless: set[Key] = set()
    machine.drive(_complete(machine, frame, endless))
    world.sealed = step
    world.open |= endless
    for predicate in machine.compiler.database.timed:
        if predicate.is_variable and predicate.has_uncopied:
            # These clauses have yet to be tried where the transition defined nothing.
            _reopen(world.store(step, predicate.key))
    for predicate in machine.compiler.analysis.awaiting:
        _reopen(world.store(None, predicate.key))
    world.forget_before(step - 1 if world.open else step)
    return outcome


def _reopen(store: dict[Term, Entry]) -> None:
    """Forget the worlds in which variables were found to be undefined."""
    for name, entry in store.items():
        store[name] = Entry(union([mask for mask, _ in entry.cases]), entry.cases)


def _observe(machine: Machine, weighed: dict[Term, Term], frame: Frame) -> Choices:
    step = machine.world.latest
    for name, value in weighed.items():
        key = (step, OBSERVATION, ("observation", name))
        machine.targets[key] = Target(value, label_of(key[2], None))
    for name, value in weighed.items():
        predicate = machine.compiler.database.predicates[OBSERVATION]
        cases = yield from decide(
            machine, predicate, step, ("observation", name), frame, machine.live
        )
        # Where its distribution could not weigh the value, one was drawn, and has to match.
        # Of a value with gaps, `val` may have passed on some components and drawn the others.
        label = label_of(("observation", name), None)
        scored = union(list(machine.scales.degrees[label].values())) if is_ground(value) else 0
        met = [
            meets(machine, drawn, like(drawn, copy_term(value)), mask, label)
            if without(mask, scored)
            else mask
            for mask, drawn in cases
        ]
        machine.live = without(both(machine.live, union(met)), machine.scales.impossible)
        if not machine.live:
            machine.scales.outcome(0)
            raise EvidenceError(
                f"no particle can explain the observation {show(name)} = {show(value)} at step "
                f"{step}: it has probability zero in each, or no observation clause applies. The "
                "belief is as before the step. Check the value, allow for noise, or use more "
                "particles"
            )


def _complete(machine: Machine, frame: Frame, endless: set[Key]) -> Choices:
    world, database = machine.world, machine.compiler.database
    step = world.latest
    time = Time.NEXT if step else Time.PRIOR
    lazy = [p for p in database.timed if step and p.at[Time.NOW] and p.at[Time.NEXT]]

    def decided() -> list[int]:
        stores = [world.store(step - 1, predicate.key) for predicate in lazy]
        return [entry.known for store in stores for entry in store.values()]

    # A transition may draw more of the old slice from its `:t` clauses; that is carried over too.
    before = None
    while before != (before := decided()):
        for predicate in database.timed:
            if predicate.at[time] and predicate.key != OBSERVATION:
                fill = _fill_variable if predicate.is_variable else _fill_relation
                is_whole = yield from fill(machine, predicate, predicate.at[time], step, frame)
                if not is_whole and not (predicate.is_variable and predicate.at[Time.NOW]):
                    endless.add(predicate.key)
    if not step:
        for predicate in database.predicates.values():
            if predicate.is_variable and (rules := list(filter(reads_prior, predicate.at[None]))):
                yield from _fill_variable(machine, predicate, rules, None, frame)


def _pattern(predicate: Predicate) -> Term:
    args = [Var() for _ in range(predicate.arity)]
    return (predicate.name, *args) if args else predicate.name


def _fill_variable(
    machine: Machine, predicate: Predicate, rules: list[Rule], step: Step, frame: Frame
) -> Generator[Subproof, None, bool]:
    names, endless = {predicate.name: machine.live}, None
    if predicate.arity:
        pattern = _pattern(predicate)
        names, endless = yield from candidates(machine, rules, step, pattern, frame, machine.live)
    for name, worlds in names.items():
        yield from decide(machine, predicate, step, name, frame, worlds)
    return endless is None


def _fill_relation(
    machine: Machine, predicate: Predicate, rules: list[Rule], step: Step, frame: Frame
) -> Generator[Subproof, None, bool]:
    pattern, facts, reads = _pattern(predicate), AnswerSet(), machine.open_reads

    def collect(mask: int) -> None:
        for worlds, fact in machine.population.split(pattern, mask, discrete_only=True):
            facts.add(machine, fact, worlds)

    try:
        yield Subproof(
            Rules(rules, pattern, step), frame, machine.live, collect, not predicate.arity
        )
    except UnboundError:
        yield Subproof(None, frame, 0)
        return False
    machine.world.facts[machine.world.latest, predicate.key] = [
        (fact.mask, fact.term) for fact in facts.distinct.values()
    ]
    return reads == machine.open_reads
