"""Random variables: drawing one when a proof first needs it, and the goals that read one."""

from collections.abc import Callable, Generator
from typing import Any

from bayestrack.clauses._calls import Clause, deeper
from bayestrack.clauses._catalogue import distribution
from bayestrack.clauses._distributions import Categorical, Distribution, draw_from_lists
from bayestrack.clauses._errors import ClauseError, UnboundError
from bayestrack.clauses._listing import instances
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
from bayestrack.clauses._population import Case, both, either, without
from bayestrack.clauses._predicates import Predicate, moment_of, step_of
from bayestrack.clauses._rules import Rule, is_computed
from bayestrack.clauses._templates import Build
from bayestrack.clauses._terms import (
    CONS,
    FREE,
    Term,
    arguments,
    constant,
    deref,
    flatten,
    is_compound,
    make_list,
    make_tuple,
    rebuild,
    show,
    vector_items,
)
from bayestrack.clauses._weighing import Target
from bayestrack.clauses._world import Entry, Step

_UNKNOWN = Entry(0, [])
_SHOWN_CYCLE = 8


def decide(
    machine: Machine,
    predicate: Predicate,
    step: Step,
    name: Term,
    frame: Frame,
    mask: int,
    target: Target | None = None,
) -> Generator[Subproof, None, list[Case]]:
    """The values of a ground variable, which is drawn in the worlds of the mask that lack it."""
    world = machine.world
    store = world.store(step, predicate.key)
    entry = store.get(name, _UNKNOWN)
    todo = without(mask, entry.known)
    if not todo:
        return entry.cases
    key = (step, predicate.key, name)
    pending = machine.pending.get(key, 0)
    if pending & todo:
        raise _cycle(machine, key)
    if step is not None and step < world.oldest:
        world.check_kept(step, predicate.key, name, show(name))
    widens = target is None and machine.should_widen(key, name)
    if widens:
        todo |= machine.live & ~(entry.known | pending)
    machine.pending[key] = either(pending, todo)
    machine.widening += widens
    target = machine.targets.get(key, target) if machine.targets else target
    cases: list[Case] = []
    lists: list[tuple[int, Categorical]] = []
    rules = predicate.rules_for(step, world).matching(arguments(name))
    left, depth = todo, deeper(machine, frame)
    try:
        for rule in rules:
            mark = len(machine.trail)
            start = [len(machine.choices), moment_of(rule, step, frame[MOMENT], world), depth]
            clause, args = machine.compiler.clause(rule), arguments(name)
            if target is not None and is_computed(rule):
                clause, args = _aiming(machine, rule, rule is rules[-1], args, target, start, left)
            if clause.enter(machine, args, left, start):
                collect = _drawing(machine, clause, start, target, cases, lists)
                proof = Subproof(clause.body, start, left, collect, once=True)
                yield proof
                left = without(left, proof.solved)
                if not left:
                    break
            machine.undo(mark)
    except UnboundError as error:
        # With its name ground, a free variable is a fault in the clause: nothing may step over it.
        raise ClauseError(error.reason, error.where) from None
    if lists:
        cases += draw_from_lists(machine.population, lists)
    machine.widening -= widens
    if pending:
        machine.pending[key] = pending
    else:
        del machine.pending[key]
    entry = store.get(name, _UNKNOWN)
    cases = machine.population.merge(entry.cases + cases)
    if not entry.known:
        machine.hold(1)
    store[name] = Entry(either(entry.known, todo), cases)
    return cases


def _cycle(machine: Machine, key: Any) -> ClauseError:
    keys: list[Any] = list(machine.pending)
    names = [show(name) for _, _, name in [*keys[keys.index(key) :], key]]
    if len(names) > _SHOWN_CYCLE:
        names[_SHOWN_CYCLE - 2 : -1] = ["..."]
    return ClauseError(f"a cycle among random variables: {' depends on '.join(names)}")


def _aiming(
    machine: Machine,
    rule: Rule,
    is_last: bool,
    args: tuple[Term, ...],
    target: Target,
    start: Frame,
    mask: int,
) -> tuple[Clause, tuple[Term, ...]]:
    """The form of a `val` clause that passes evidence on to a variable that is still undrawn."""
    aimed = (*args, target)
    for clause in machine.compiler.inversions(rule, is_last):
        if clause.source is None:
            return clause, aimed
        predicate, node, build = clause.source
        mark, frame = len(machine.trail), list(start)
        clause.enter(machine, aimed, mask, frame)
        name = constant(build(frame))
        machine.undo(mark)
        step = step_of(node.time, start[MOMENT])
        known = machine.world.store(step, predicate.key).get(name, _UNKNOWN).known
        if mask & ~known and (step, predicate.key, name) not in machine.targets:
            return clause, aimed
    return machine.compiler.clause(rule), args


def _drawing(
    machine: Machine,
    clause: Clause,
    frame: Frame,
    target: Target | None,
    cases: list[Case],
    lists: list[tuple[int, Categorical]],
) -> Callable[[int], None]:
    """What to do with a solution of the body. Plain lists wait, to be drawn from together."""

    def draw(mask: int) -> None:
        population = machine.population
        subset = population.subset(mask)
        try:
            law = clause.fixed or distribution(clause.distribution(frame), population, subset)
            if target is not None and _takes(law, target):
                likelihood = law.weigh(target.value, population, subset)
                if likelihood is not None:
                    if possible := machine.scales.add(likelihood, subset, target):
                        cases.append((possible, likelihood.value))
                    return
            if type(law) is Categorical and law.probabilities is None and len(law.options) > 1:
                lists.append((mask, law))
            elif not (clause.is_observation and type(law) is Categorical and law.wildcards):
                cases.extend(law.draw(population, subset))
        except ClauseError as error:
            error.locate(clause.where)
            raise

    return draw


def _takes(law: Distribution, target: Target) -> bool:
    """Whether to impose a value. If not, one is drawn, and the evidence tests what follows."""
    if target.is_rounded and type(law) is Categorical:
        return False
    # Where a variable may be undefined, its function goes on to another clause.
    return not target.passed_on or law.is_total


class Lookup(Goal):
    """`Name ~= Value`."""

    def __init__(self, predicate: Predicate, time: Time | None, name: Build, value: Build) -> None:
        self.predicate, self.time, self.name, self.value = predicate, time, name, value

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        step = step_of(self.time, frame[MOMENT])
        pattern = self.name(frame)
        name = constant(pattern)
        if name is None:
            return self._each_instance(machine, step, pattern, frame, mask)
        entry = machine.world.store(step, self.predicate.key).get(name)
        if entry is not None and not without(mask, entry.known) and len(entry.cases) < 2:
            if not entry.cases:
                return 0
            worlds, value = entry.cases[0]
            return machine.unify(self.value(frame), value, both(mask, worlds))
        return self._one(machine, step, name, frame, mask)

    def _one(self, machine: Machine, step: Step, name: Term, frame: Frame, mask: int) -> Choices:
        for worlds, value in (yield from decide(machine, self.predicate, step, name, frame, mask)):
            yield machine.unify(self.value(frame), value, both(mask, worlds))

    def _each_instance(
        self, machine: Machine, step: Step, pattern: Term, frame: Frame, mask: int
    ) -> Choices:
        shape, leaves = flatten(pattern)
        machine.charge(len(shape))
        found = []
        for part, known in machine.population.split_leaves(leaves, mask):
            term = rebuild(shape, known)
            names = {term: part} if FREE not in shape and constant(term) else {}
            if FREE in shape:
                names = yield from instances(machine, self.predicate, step, term, frame, part)
            for name, worlds in names.items():
                cases = yield from decide(machine, self.predicate, step, name, frame, worlds)
                found += [
                    (name, term, shared, value)
                    for where, value in cases
                    if (shared := both(worlds, where))
                ]
        if FREE not in shape:
            # The name differs between worlds, but each has one value, so the proof goes on once.
            for worlds, value in machine.population.merge([case[2:] for case in found]):
                yield machine.unify(self.value(frame), value, worlds)
            return
        for name, term, worlds, value in found:
            yield machine.unify_all((term, self.value(frame)), (name, value), worlds)


class Observed(Goal):
    """`observation(Name) ~= Value`: what the caller supplied for this step."""

    def __init__(self, name: Build, value: Build) -> None:
        self.name, self.value = name, value

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        inputs = machine.world.inputs_at(frame[MOMENT][1])
        pattern, wanted = deref(self.name(frame)), deref(self.value(frame))
        given = inputs.observations
        name = constant(pattern)
        if name is not None:
            return (
                machine.unify(wanted, like(wanted, inputs.observed(name)), mask)
                if name in given
                else 0
            )
        return (
            machine.unify_all((pattern, wanted), (name, like(wanted, inputs.observed(name))), mask)
            for name in inputs.matching(pattern, observed=True)
        )


def like(pattern: Term, value: Term) -> Term:
    """An observed vector as the list or the tuple that the clause expects."""
    if is_compound(pattern, ",") and is_compound(value, CONS):
        return make_tuple(vector_items(value))
    if is_compound(pattern, CONS) and is_compound(value, ","):
        return make_list(vector_items(value))
    return value
