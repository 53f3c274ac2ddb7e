"""Turning a body round, so that evidence on an affine function fixes the variable inside it.

For `y ~ val(Y) := x ~= X, Y is a*X + b` and the evidence `y ~= v`, the goal `$aim` gives x the
value (v - b) / a in place of a draw, and weighs it with x's density over |a|.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from bayestrack.clauses._analysis import Analysis
from bayestrack.clauses._nodes import Node, conjunction, constant_node, link, variable_node
from bayestrack.clauses._predicates import is_model
from bayestrack.clauses._rules import components, has_cut, literals
from bayestrack.clauses._terms import CONS

_MAX_CHAINED = 12
_MAX_EXPANSIONS = 5
_COPIES = count()


class Inversion(NamedTuple):
    name: Node | None  # of the random variable that is solved for, unless a branch decides that
    goals: list[Node]
    tests: bool  # whether a goal can fail after that variable has been fixed


@dataclass
class Inverter:
    """Finds bodies that bind `result` to `value`, and make it the target's value where they can.

    `may_test` allows goals that can fail on the solved variable. That is right only if a failure
    leaves no other clause to try, which would need the variable to be free again.
    """

    analysis: Analysis
    value: Node
    target: Node
    result: Node
    may_test: bool

    def ways(
        self, known: set[str], goals: list[Node], room: int = _MAX_EXPANSIONS
    ) -> list[Inversion]:
        """The most promising comes first. `known` are the variables bound before the goals."""
        if has_cut(goals):
            return []
        if self.value.signature in ((",", 2), (CONS, 2)):
            return self._by_component(known, goals) if self.may_test else []
        is_continuous = self.analysis.may_be_continuous
        direct = [*self._direct(known, goals)][::-1]
        direct.sort(key=lambda way: not (way[0] and way[0].variables()))
        direct.sort(key=lambda way: not (way[0] and is_continuous(way[0])))
        if not room or (direct and direct[0].name and is_continuous(direct[0].name)):
            return direct
        return self._expanded(known, goals, room - 1) or direct

    def _unknowns(self, goal: Node, seen: set[str]) -> list[Node]:
        """The variables that a lookup binds, if its name is known and they are all new."""
        if not goal.matches("~=", 2) or not self.analysis.database.variable(goal.args[0]):
            return []
        name, pattern = goal.args
        parts = components(pattern)
        new = {part.name for part in parts if part.is_variable} - seen
        is_plain = len(new) == len(parts) == len(pattern.variables())
        return parts if is_plain and seen >= set(name.variables()) else []

    def _guarded(self, goals: list[Node]) -> list[Node]:
        """If these have a second solution, a later failure would go on to it, so nothing is fixed.

        Goals that are evidence themselves, whose target is a constant, are watched already.
        """
        if not self.target.is_variable:
            return goals
        return [Node("$only", [goal], goal.where) for goal in goals]

    def _direct(self, known: set[str], goals: list[Node]) -> Iterator[Inversion]:
        seen = set(known)
        for place, goal in enumerate(goals):
            parts = self._unknowns(goal, seen)
            for unknown in parts:
                name, pattern = goal.args
                early, late, forms, tests = _divide(goals[place + 1 :], unknown, parts, seen)
                tests |= unknown is not pattern  # the value may have another form
                form = _substitute(self.value, forms)
                if form and _degree(form, unknown.name) == 1 and (self.may_test or not tests):
                    args = [name, pattern, unknown, form, self.target, self.result]
                    before = [*goals[:place], *early]
                    before = self._guarded(before) if tests else before
                    yield Inversion(name, [*before, Node("$aim", args, goal.where), *late], tests)
            seen.update(goal.variables())

    def _by_component(self, known: set[str], goals: list[Node]) -> list[Inversion]:
        """For a vector, each lookup aims at those of its components that it binds."""
        names = [part.name if part.is_variable else None for part in components(self.value)]
        seen = set(known)
        aimed: list[Node] = []
        waiting: list[Node] = []
        for goal in goals:
            if own := [part for part in self._unknowns(goal, seen) if part.name in names]:
                target, result = (variable_node(f"_#{next(_COPIES)}aim") for _ in range(2))
                places = constant_node([names.index(part.name) for part in own])
                args = [*goal.args, link(",", own[:-1], own[-1]), result, target, result]
                aimed += [
                    *self._guarded(waiting),
                    Node("$components", [self.target, constant_node(len(names)), places, target]),
                    Node("$aim", args, goal.where),
                ]
                waiting = []
            else:
                waiting.append(goal)
            seen.update(goal.variables())
        waiting.append(Node("=", [self.result, self.value]))
        return [Inversion(None, aimed + waiting, True)] if aimed else []

    def _expanded(self, known: set[str], goals: list[Node], room: int) -> list[Inversion]:
        """Look inside the first helper or if-then-else."""
        for place, goal in enumerate(goals):
            before, after = goals[:place], goals[place + 1 :]
            if (body := self._inlined(goal)) is not None:
                return self.ways(known, [*before, *body, *after], room)
            if goal.matches(";", 2) and goal.args[0].matches("->", 2):
                return self._branched(known, before, goal, after, room)
        return []

    def _inlined(self, goal: Node) -> list[Node] | None:
        helper = self.analysis.database.relation(goal)
        if helper is None or len(helper.rules) != 1 or not helper.rules[0].goals:
            return None
        (rule,) = helper.rules
        names = rule.head.variables()
        takes_variables = len(names) == helper.arity and rule.head.depth < 2
        is_shared = is_model(helper) and any(map(self.analysis.is_noisy, literals(rule.goals)))
        if not takes_variables or helper.is_timed or rule.in_library or is_shared:
            return None
        given, copy = dict(zip(names, goal.args, strict=True)), next(_COPIES)

        def rename(part: Node) -> Node:
            if not part.is_variable:
                return part
            return given.get(part.name) or variable_node(f"_#{copy}{part.name}", part.where)

        return [each.replace(rename) for each in rule.goals]

    def _branched(
        self, known: set[str], before: list[Node], choice: Node, after: list[Node], room: int
    ) -> list[Inversion]:
        """Invert each branch apart. Goals that the condition does not need move into both."""
        condition, then = choice.args[0].args
        needed = set(condition.variables())
        first: list[Node] = []
        rest: list[Node] = []
        for goal in reversed(before):
            is_needed = not needed.isdisjoint(set(goal.variables()) - known)
            (first if is_needed else rest).insert(0, goal)
            needed.update(goal.variables() if is_needed else ())
        if any(needed.intersection(goal.variables()) - known for goal in rest):
            first, rest = before, []
        bound = known.union(*[goal.variables() for goal in first])
        bodies, solves, tests = [], False, False
        for branch, seen in ((then, bound | needed), (choice.args[1], bound)):
            goals = [*rest, *branch.chain(), *after]
            ways = self.ways(seen, goals, room)
            solves |= bool(ways)
            tests |= any(way.tests for way in ways[:1])
            same = Node("is" if self.value.args else "=", [self.result, self.value], choice.where)
            bodies.append(conjunction(ways[0].goals if ways else [*goals, same]))
        branches = choice.with_args([choice.args[0].with_args([condition, bodies[0]]), bodies[1]])
        first = self._guarded(first) if tests else first
        return [Inversion(None, [*first, branches], tests)] if solves else []


def _divide(
    goals: list[Node], unknown: Node, parts: list[Node], before: set[str]
) -> tuple[list[Node], list[Node], dict[str, Node | None], bool]:
    """The goals that do not depend on the unknown, those that do, and what those compute."""
    early, late = [], []
    forms = {part.name: part if part is unknown else None for part in parts}
    seen, tests = before | forms.keys(), False
    for goal in goals:
        variables = goal.variables()
        if not forms.keys() & variables:
            early.append(goal)
        else:
            late.append(goal)
            new = [name for name in variables if name not in seen]
            assigns = goal.signature in (("is", 2), ("$value", 2), ("=", 2))
            if assigns and new == [goal.args[0].name] and len(forms) < _MAX_CHAINED:
                forms[new[0]] = _substitute(goal.args[1], forms)
            else:
                forms.update(dict.fromkeys(new))
                tests = True
        seen.update(variables)
    return early, late, forms, tests


def _substitute(node: Node, forms: dict[str, Node | None]) -> Node | None:
    if any(forms.get(name, node) is None for name in node.variables()):
        return None
    node = node.replace(lambda part: (part.is_variable and forms.get(part.name)) or part)
    return node if sum(1 for _ in zip(node.walk(), range(200), strict=False)) < 200 else None


def _degree(node: Node, unknown: str) -> int:
    """0 if the unknown is absent, 1 if the node is affine in it, and more otherwise."""
    if not node.args:
        return int(node.is_variable and node.name == unknown)
    degrees = [_degree(arg, unknown) for arg in node.args]
    if node.name in ("+", "-") or node.matches("float", 1):
        return max(degrees)
    if node.matches("*", 2):
        return sum(degrees)
    if node.matches("/", 2):
        return degrees[0] + 2 * degrees[1]
    return 2 * max(degrees)
