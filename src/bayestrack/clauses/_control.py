"""Goals for control and arithmetic: disjunction, cut, negation, findall, `is` and builtins."""

from collections.abc import Callable
from typing import Any

from bayestrack.clauses._arithmetic import CONSTANTS, FUNCTIONS, holds
from bayestrack.clauses._builtins import Builtin
from bayestrack.clauses._errors import ClauseError, past_limit
from bayestrack.clauses._lists import lists_of
from bayestrack.clauses._machine import (
    BARRIER,
    Choices,
    Frame,
    Goal,
    Machine,
    Result,
    Return,
    Subproof,
)
from bayestrack.clauses._population import Case, are_disjoint
from bayestrack.clauses._templates import Build, Compute
from bayestrack.clauses._terms import (
    VARYING,
    Labels,
    Term,
    Var,
    copy_term,
    deref,
    flatten,
    make_list,
    rebuild,
)


class Apply(Goal):
    def __init__(self, builtin: Builtin, args: list[Build]) -> None:
        self.builtin, self.args = builtin, args

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        return self.builtin(machine, mask, *[build(frame) for build in self.args])


class Is(Goal):
    def __init__(self, result: Build, compute: Compute) -> None:
        self.result, self.compute = result, compute

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> int:
        return machine.unify(
            self.result(frame), self.compute(frame, machine.population, mask), mask
        )


class Value(Is):
    """Arithmetic in a distribution's argument. If its operands are not numbers, it is a term."""

    def __init__(self, result: Build, compute: Compute, build: Build) -> None:
        super().__init__(result, compute)
        self.build = build

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> int:
        try:
            return super().run(machine, frame, back, mask)
        except ClauseError:
            shape, leaves = flatten(self.build(frame))
            atoms = [leaf for leaf in leaves if type(leaf) in (str, Labels, Var)]
            functions = all(token in FUNCTIONS for token in shape if type(token) is tuple)
            if functions and all(atom in CONSTANTS for atom in atoms):
                raise
            return machine.unify(self.result(frame), self.build(frame), mask)


class Compare(Goal):
    def __init__(self, test: Callable[[Any, Any], Any], left: Compute, right: Compute) -> None:
        self.test, self.left, self.right = test, left, right

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> int:
        population = machine.population
        left, right = self.left(frame, population, mask), self.right(frame, population, mask)
        return holds(self.test(left, right), mask)


class Either(Goal):
    """Two branches. With a slot, the first may commit by cutting to the height noted there."""

    def __init__(self, first: Goal | None, second: Goal | None, slot: int | None = None) -> None:
        self.first, self.second, self.slot = first, second, slot

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Choices:
        if self.slot is not None:
            machine.bind(frame[self.slot], len(machine.choices) - 1)
        yield self.first, frame, back, mask
        yield self.second, frame, back, mask


class Cut(Goal):
    def __init__(self, slot: int = BARRIER) -> None:
        self.slot = slot

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> int:
        machine.cut(deref(frame[self.slot]), mask)
        return mask


def opaque(machine: Machine, frame: Frame) -> Frame:
    """The frame for a goal that runs from within a generator, and whose cuts stay inside it."""
    return [len(machine.choices), *frame[1:]]


class Not(Goal):
    def __init__(self, inner: Goal | None, is_direct: bool) -> None:
        self.inner = inner
        self.is_direct = is_direct  # one goal, which has done nothing yet if it returns a generator

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        if self.is_direct and self.inner is not None:
            mark = len(machine.trail)
            result = self.inner.run(machine, frame, None, mask)
            machine.undo(mark)
            if type(result) is int:
                return mask ^ result
        return self._search(machine, frame, mask)

    def _search(self, machine: Machine, frame: Frame, mask: int) -> Choices:
        proof = Subproof(self.inner, opaque(machine, frame), mask, once=True)
        yield proof
        yield mask ^ proof.solved


def collector(
    machine: Machine, solutions: list[Case], read: Callable[[], Term]
) -> Callable[[int], None]:
    def collect(mask: int) -> None:
        solutions.append((mask, read()))
        if len(solutions) > machine.limits.items:
            raise past_limit("the number of solutions is", "items", machine.limits)

    return collect


class FindAll(Goal):
    def __init__(self, template: Build, inner: Goal | None, result: Build) -> None:
        self.template, self.inner, self.result = template, inner, result

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Choices:
        solutions: list[Case] = []
        template = self.template(frame)
        collect = collector(machine, solutions, lambda: copy_term(template))
        yield Subproof(self.inner, opaque(machine, frame), mask, collect)
        for worlds, items in lists_of(machine, solutions, mask):
            yield machine.unify(self.result(frame), make_list(items), worlds)


class Merged(Goal):
    """Joins the solutions of a goal that differ only in values, so that the proof goes on once."""

    def __init__(self, inner: Goal | None, variables: Build, reads_world: bool) -> None:
        self.inner, self.variables, self.reads_world = inner, variables, reads_world

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        variables = self.variables(frame)
        if self.reads_world or any(map(_may_vary, variables)):
            leaves = flatten(variables)[1]
            if self.reads_world or any(type(leaf) in VARYING for leaf in leaves):
                free = dict.fromkeys(leaf for leaf in leaves if type(leaf) is Var)
                return self._merge(machine, frame, mask, ("", 0, *free))
        return self.inner, frame, self.after(frame, back), mask

    def _merge(self, machine: Machine, frame: Frame, mask: int, free: Term) -> Choices:
        solutions: list[Case] = []
        collect = collector(machine, solutions, lambda: rebuild(*flatten(free)))
        yield Subproof(self.inner, frame, mask, collect)
        if are_disjoint(solutions):
            solutions = machine.population.merge(solutions)
        for worlds, values in solutions:
            yield machine.unify(free, values, worlds)


def _may_vary(term: Term) -> bool:
    """A quick look, which does not follow a list."""
    term = deref(term)
    if type(term) is tuple:
        return any(type(deref(arg)) in VARYING for arg in term[1:])
    return type(term) in VARYING
