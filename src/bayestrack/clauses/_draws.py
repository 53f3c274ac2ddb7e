"""Anonymous draws in a `:=` relation: each is made once for an instance of its clause.

The instance must not depend on which arguments a caller happens to bind, or a relation could
hold for `a(X)` and then fail for the same `X`.
"""

from collections.abc import Iterator
from itertools import compress, count

from bayestrack.clauses._analysis import Analysis
from bayestrack.clauses._control import collector
from bayestrack.clauses._machine import MOMENT, Choices, Frame, Goal, Machine, Return, Subproof
from bayestrack.clauses._nodes import Node, Time, variable_node
from bayestrack.clauses._population import Case, are_disjoint, union, without
from bayestrack.clauses._predicates import step_of
from bayestrack.clauses._rules import Rule, literals
from bayestrack.clauses._templates import Build
from bayestrack.clauses._terms import Term, Var, copy_term, flatten, free_variables
from bayestrack.clauses._world import Entry

_DRAWN = "_#drawn"
_RESULT_PLACES = {
    ("sample", 2): 1,
    ("random", 1): 0,
    ("random", 3): 2,
    ("random_between", 3): 2,
    ("random_member", 2): 0,
    ("is", 2): 0,
}


def _result_place(analysis: Analysis, goal: Node) -> int | None:
    place = _RESULT_PLACES.get(goal.signature)
    return place if place is not None and analysis.is_noisy(goal) else None


def drawn_then_matched(analysis: Analysis, goal: Node) -> list[Node] | None:
    """A draw into a new variable, and the unification of that with the written result."""
    place = _result_place(analysis, goal)
    if place is None or goal.args[place].name.startswith(_DRAWN):
        return None
    args, drawn = list(goal.args), variable_node(f"{_DRAWN}{id(goal)}", goal.where)
    written, args[place] = args[place], drawn
    return [goal.with_args(args), Node("=", [written, drawn], goal.where)]


def coins_after_generators(analysis: Analysis, goals: list[Node]) -> list[Node]:
    """In `a(X) := true(0.3), person(X)`, each person has a coin."""
    ordered = list(goals)
    for place in range(len(ordered) - 2, -1, -1):
        for at in range(place, len(ordered) - 1):
            if not (ordered[at].matches("true", 1) and _generates(analysis, ordered[at + 1])):
                break
            ordered[at], ordered[at + 1] = ordered[at + 1], ordered[at]
    return ordered


def _generates(analysis: Analysis, goal: Node) -> bool:
    callee = analysis.database.relation(goal)
    if callee is None:
        return goal.signature in (("member", 2), ("between", 3))
    return not any(rule.goals for rule in callee.rules)


def instance_variables(analysis: Analysis, rule: Rule) -> tuple[list[str], list[str]]:
    """The variables of the head, and those of the body, that tell instances of a rule apart."""
    head = rule.head.variables()
    # Values that are looked up, computed or drawn follow from the rest, and name no new instance.
    follows, seen, drawn = set(head), set[str](), set[str]()
    naming: list[str] = []
    for goal in literals(rule.goals):
        place = _result_place(analysis, goal)
        if goal.signature in (("is", 2), ("=", 2)) and drawn & set(goal.args[1].variables()):
            place = 0
        if place is not None:
            inputs = [*goal.args[:place], *goal.args[place + 1 :]]
            seen.update(*[arg.variables() for arg in inputs])
            drawn |= set(goal.args[place].variables()) - seen
        if goal.signature in (("~=", 2), ("is", 2), ("$value", 2)):
            follows.update(set(goal.args[goal.name == "~="].variables()) - set(naming))
        naming += [name for name in goal.variables() if name not in follows | drawn]
        seen.update(goal.variables())
    return [name for name in head if name not in drawn], naming


def _instances(
    machine: Machine, store: dict[Term, Entry], name: Term, reals: Term, mask: int
) -> Iterator[Case]:
    """A name cannot hold continuous values, so each world numbers those that it meets."""
    if len(reals) == 2:
        yield mask, name
        return
    for number in count():
        known, cases = store.get((name, number, "reals"), Entry(0, []))
        if new := without(mask, known):
            cases = machine.population.merge([*cases, (new, reals)])
            store[name, number, "reals"] = Entry(known | new, cases)
        machine.charge(1)
        matches = [machine.unify(reals, met, mask & worlds) for worlds, met in cases]
        if same := union([new, *matches]):
            yield same, (name, number)
        if not (mask := mask ^ same):
            return


class Remembered(Goal):
    """An anonymous draw in a derived relation, made once for each instance of its clause.

    The relation is then as true or false the second time that a world is asked as the first.
    """

    def __init__(
        self, inner: Goal, head: Build, body: Build, own: Build, time: Time | None
    ) -> None:
        self.inner, self.time = inner, time
        self.head, self.body, self.own = head, body, own  # which variables tell instances apart

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Choices:
        population = machine.population
        if any(population.is_continuous(leaf, mask) for leaf in flatten(self.head(frame))[1]):
            yield self.inner, frame, self.after(frame, back), mask
            return
        step = step_of(self.time, frame[MOMENT])
        store = machine.world.store(step, ("draw", self.where))
        free = ("", 0, *free_variables(self.own(frame)))
        shape, leaves = flatten(("", self.head(frame), self.body(frame)))
        is_real = [population.is_continuous(leaf, mask) for leaf in leaves]
        reals = ("", 0, *compress(leaves, is_real))
        leaves = [
            None if real or type(leaf) is Var else leaf
            for leaf, real in zip(leaves, is_real, strict=True)
        ]
        for worlds, name in [
            instance
            for part, known in population.split_leaves(leaves, mask)
            for instance in _instances(machine, store, (shape, *known), reals, part)
        ]:
            entry = store.get(name, Entry(0, []))
            if todo := worlds & ~entry.known:
                cases = list(entry.cases)
                collect = collector(machine, cases, lambda: copy_term(free))
                yield Subproof(self.inner, frame, todo, collect)
                cases = population.merge(cases) if are_disjoint(cases) else cases
                entry = store[name] = Entry(entry.known | todo, cases)
            for drawn, values in entry.cases:
                yield machine.unify(free, values, drawn & worlds)
