"""Goals for evidence. A value that every proof needs is imposed and weighed, not waited for."""

from functools import lru_cache

import numpy as np

from bayestrack.clauses._arithmetic import NUMERIC, holds
from bayestrack.clauses._calls import Call, deeper
from bayestrack.clauses._control import collector
from bayestrack.clauses._distributions import agreement, looks_continuous
from bayestrack.clauses._errors import UnboundError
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
from bayestrack.clauses._population import Case, are_disjoint
from bayestrack.clauses._predicates import step_of
from bayestrack.clauses._rules import has_cut
from bayestrack.clauses._templates import Build, Compute
from bayestrack.clauses._terms import (
    ATOM,
    CONS,
    NUMBER,
    Term,
    Var,
    copy_term,
    deref,
    flatten,
    free_variables,
    is_ground,
    make_tuple,
    resolve,
    show,
    tuple_items,
    unchain,
)
from bayestrack.clauses._variables import Lookup, decide, like
from bayestrack.clauses._weighing import Target


@lru_cache(maxsize=1024)
def label_of(name: Term, time: Time | None) -> str:
    return f"on {show(name)}{time.value if time else ''}"


def meets(machine: Machine, drawn: Term, wanted: Term, mask: int, label: str) -> int:
    """The worlds in which a value is the one that the evidence wants, up to rounding."""
    wanted = like(drawn, wanted) if is_ground(wanted) else wanted
    if not mask or not is_ground(wanted):
        return machine.unify(wanted, drawn, mask)
    met = agreement(drawn, wanted, mask)
    if met != mask and looks_continuous(drawn, machine.population, mask ^ met):
        machine.scales.note_unweighable(label)
    return met


class Only(Goal):
    """Notes whether a goal has several solutions in one world: what follows is then not needed."""

    def __init__(self, inner: Goal | None, variables: Build) -> None:
        self.inner, self.variables = inner, variables

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        if machine.ambiguous.ref is not None:
            return self.inner, frame, self.after(frame, back), mask
        return self._collect(machine, frame, mask)

    def _collect(self, machine: Machine, frame: Frame, mask: int) -> Choices:
        free = ("", 0, *free_variables(self.variables(frame)))
        solutions: list[Case] = []
        collect = collector(machine, solutions, lambda: resolve(free))
        yield Subproof(self.inner, frame, mask, collect, once=len(free) == 2)
        is_only = are_disjoint(solutions)
        for worlds, values in machine.population.merge(solutions) if is_only else solutions:
            if not is_only:
                machine.bind(machine.ambiguous, True)
            yield machine.unify(free, values, worlds)


class Unfold(Goal):
    """A call in evidence. If only one clause matches, its body is evidence too."""

    def __init__(self, call: Call, otherwise: Only) -> None:
        self.call, self.otherwise = call, otherwise

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        args = [build(frame) for build in self.call.args]
        compiler, mark, matching = machine.compiler, len(machine.trail), []
        for rule in self.call.predicate.everything.matching(args):
            if compiler.clause(rule).enter(machine, args, mask, [0, 0, 0]):
                matching.append(rule)
            machine.undo(mark)
            if len(matching) > 1:
                break
        if len(matching) != 1 or has_cut(matching[0].goals) or machine.ambiguous.ref:
            return self.otherwise, frame, self.after(frame, back), mask
        clause = compiler.evidence_clause(matching[0])
        inner = [len(machine.choices), frame[MOMENT], deeper(machine, frame)]
        return clause.body, inner, self.after(frame, back), clause.enter(machine, args, mask, inner)


class Observe(Goal):
    """`Name ~= Value` in evidence."""

    def __init__(self, lookup: Lookup, otherwise: Only) -> None:
        self.lookup, self.otherwise = lookup, otherwise

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        name, value = self.lookup.name(frame), resolve(self.lookup.value(frame))
        if not is_ground(name):
            return self.otherwise, frame, self.after(frame, back), mask
        if not {NUMBER, ATOM} & set(flatten(value)[0]):
            return self.lookup, frame, self.after(frame, back), mask
        return self._impose(machine, name, value, frame, mask)

    def _impose(
        self, machine: Machine, name: Term, value: Term, frame: Frame, mask: int
    ) -> Choices:
        lookup = self.lookup
        step = step_of(lookup.time, frame[MOMENT])
        found = []
        for part, ground in machine.population.split(name, mask):
            label = label_of(ground, lookup.time)
            target = None if machine.ambiguous.ref else Target(value, label)
            cases = yield from decide(machine, lookup.predicate, step, ground, frame, part, target)
            found += [(worlds & part, drawn, label) for worlds, drawn in cases]
        if is_ground(value):
            yield sum(meets(machine, drawn, value, worlds, label) for worlds, drawn, label in found)
        else:
            for worlds, drawn, label in found:
                yield meets(machine, drawn, value, worlds, label)


class Aim(Goal):
    """Looks up X, drawn so that a form, affine in X, has the target's value: the result.

    X, the unknown, is the value that is looked up, or components of it.
    """

    def __init__(
        self, lookup: Lookup, unknown: Build, form: Compute | None, target: Build, result: Build
    ) -> None:
        self.lookup, self.unknown, self.target, self.result = lookup, unknown, target, result
        self.form = form  # None if it is X itself

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Choices:
        lookup, population = self.lookup, machine.population
        target: Target = deref(self.target(frame))
        pattern, unknown, result = lookup.value(frame), self.unknown(frame), self.result(frame)
        step = step_of(lookup.time, frame[MOMENT])
        solved, solvable = self._solve(machine, frame, mask, target)
        mark = len(machine.trail)
        machine.unify(unknown, solved.value, mask)
        passed = solved._replace(value=copy_term(pattern))
        machine.undo(mark)
        if machine.ambiguous.ref:
            solvable = 0
        if not is_ground(lookup.name(frame)):
            raise UnboundError(f"the name {show(lookup.name(frame))} has a free variable")
        found = []
        for part, name in population.split(lookup.name(frame), mask):
            yield from decide(machine, lookup.predicate, step, name, frame, part & solvable, passed)
            cases = yield from decide(machine, lookup.predicate, step, name, frame, part)
            found += [(worlds & part, drawn) for worlds, drawn in cases if worlds & part]
        for worlds, drawn in population.merge(found):
            worlds = machine.unify(pattern, drawn, worlds)
            if self.form is None or not worlds:
                yield machine.unify(result, unknown, worlds)
                continue
            # Computing the form again would round it away from the target.
            met = agreement(unknown, solved.value, worlds & solvable)
            yield machine.unify(result, target.value, met)
            if rest := machine.unify(pattern, drawn, worlds ^ met):
                yield machine.unify(result, self.form(frame, population, rest), rest)

    def _solve(
        self, machine: Machine, frame: Frame, mask: int, target: Target
    ) -> tuple[Target, int]:
        if self.form is None:
            return target._replace(passed_on=True), mask
        if type(target.value) not in NUMERIC:
            return target, 0
        ends = []
        for trial in (0, 1):
            mark = len(machine.trail)
            machine.unify(self.unknown(frame), trial, mask)
            ends.append(self.form(frame, machine.population, mask))
            machine.undo(mark)
        slope = ends[1] - ends[0]
        solvable = holds(slope != 0, mask)
        if not solvable:
            return target, 0
        value = (target.value - ends[0]) / slope
        # The slope is a difference, and rounding in it would miss a whole number.
        nearest = np.rint(value)
        is_whole = abs(value - nearest) < 1e-11
        value = np.where(is_whole, nearest, value)
        is_rounded = target.is_rounded or holds(is_whole, solvable) != solvable
        log_jacobian = target.log_jacobian - np.log(abs(slope))
        value = value if value.ndim else float(value)
        return Target(value, target.label, log_jacobian, True, is_rounded), solvable


class Components(Goal):
    """Makes, from the target of a vector, that of some of its components."""

    def __init__(self, whole: Build, width: Build, places: Build, part: Build) -> None:
        self.whole, self.width, self.places, self.part = whole, width, places, part

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> int:
        target: Target = deref(self.whole(frame))
        items = unchain(target.value, CONS)[0] or tuple_items(target.value)
        fits = len(items) == self.width(frame)
        value = make_tuple([items[place] if fits else Var() for place in self.places(frame)])
        return machine.unify(self.part(frame), target._replace(value=value), mask)


class Meets(Goal):
    """An equation in evidence, after `Aim`."""

    def __init__(self, result: Build, target: Target) -> None:
        self.result, self.target = result, target

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> int:
        target = self.target
        return meets(machine, resolve(self.result(frame)), target.value, mask, target.label)
