"""Recursion that branches as it counts down: each call is worked out once, for all worlds.

Otherwise the calls double at every level, whether every world makes them all, as for Fibonacci
numbers, or the worlds part at random. Unlike tabling, this changes no solution: it gives up on a
predicate that has two in one world, and a world never uses the same anonymous draws twice.
"""

from collections.abc import Hashable

from bayestrack.clauses._builtins import each_case
from bayestrack.clauses._calls import Call
from bayestrack.clauses._machine import (
    MOMENT,
    CannotShare,
    Choices,
    Frame,
    Machine,
    Result,
    Return,
    Subproof,
)
from bayestrack.clauses._population import Case, both, either, without
from bayestrack.clauses._predicates import Predicate
from bayestrack.clauses._tabling import Rules, variant_key
from bayestrack.clauses._templates import Build
from bayestrack.clauses._terms import Term, Var, copy_term, deref
from bayestrack.clauses._world import Entry

_ATOMIC = frozenset([int, float, str, Var])
_MOST_UNREPEATED = 500  # calls that were made only once; past this, branches hardly meet again


class Shared(Call):
    def __init__(self, predicate: Predicate, args: list[Build], is_repeatable: bool) -> None:
        super().__init__(predicate, args)
        self.is_repeatable = is_repeatable

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        args = [deref(build(frame)) for build in self.args]
        may_share = machine.may_widen and self.predicate not in machine.unshared
        if may_share and _ATOMIC.issuperset(map(type, args)):
            call = (self.predicate.name, *args)
            key = (self.predicate, frame[MOMENT], variant_key((), args))
            entry = machine.shared.get(key)
            if entry is None:
                return self._work_out(machine, key, call, frame, back, mask)
            if not without(mask, entry.known):
                machine.unrepeated -= 1
                if not self.is_repeatable:
                    machine.shared[key] = Entry(without(entry.known, mask), entry.cases)
                cases = [(both(mask, worlds), copy_term(term)) for worlds, term in entry.cases]
                return each_case(machine, cases, call)
        return super().run(machine, frame, back, mask)

    def _work_out(
        self, machine: Machine, key: Hashable, call: Term, frame: Frame, back: Return, mask: int
    ) -> Choices:
        predicate, live = self.predicate, machine.live
        machine.shared[key], machine.has_widened = Entry(0, []), True
        cases: list[Case] = []
        solved = 0

        def collect(worlds: int) -> None:
            nonlocal solved
            if solved & worlds:
                raise CannotShare(predicate)
            solved = either(solved, worlds)
            cases.append((worlds, copy_term(call)))

        if rules := predicate.everything.matching(call[1:]):
            yield Subproof(Rules(rules, call, None), frame, live, collect)
        machine.shared[key] = Entry(live, machine.population.merge(cases))
        machine.hold(int(len(cases) > 1))
        machine.unrepeated += 2  # each use takes one off, and the first follows at once
        if machine.unrepeated > _MOST_UNREPEATED:
            raise CannotShare(predicate)
        yield self, frame, back, mask
