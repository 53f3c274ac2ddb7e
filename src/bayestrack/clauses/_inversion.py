"""Turning a body round, so that evidence on an affine function fixes the variable inside it.

For `y ~ val(Y) := x ~= X, Y is a*X + b` and the evidence `y ~= v`, the goal `$aim` gives x the
value (v - b) / a in place of a draw, and weighs it with x's density over |a|.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from bayestrack.clauses._database import Database, has_cut, is_model
from bayestrack.clauses._nodes import Node, conjunction, variable_node
from bayestrack.clauses._rewriting import literals
from bayestrack.clauses._terms import CONS

_MAX_CHAINED = 12
_MAX_EXPANSIONS = 5
_COPIES = count()


class Inversion(NamedTuple):
    name: Node | None  # of the random variable that is solved for, unless a branch decides that
    goals: list[Node]


@dataclass
class Inverter:
    """Finds bodies that bind `result` to `value`, and make it the target's value where they can.

    `may_test` allows goals that can fail on the solved variable. That is right only if a failure
    leaves no other clause to try, which would need the variable to be free again.
    """

    database: Database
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
        direct = [*self._direct(known, goals)][::-1]
        direct.sort(key=lambda way: not way[0].variables())
        direct.sort(key=lambda way: not self.database.may_be_continuous(way[0]))
        if not room or (direct and self.database.may_be_continuous(direct[0][0])):
            return [Inversion(*way) for way in direct]
        return self._expanded(known, goals, room - 1) or [Inversion(*way) for way in direct]

    def _direct(self, known: set[str], goals: list[Node]) -> Iterator[tuple[Node, list[Node]]]:
        seen = set(known)
        for place, goal in enumerate(goals):
            if goal.matches("~=", 2) and self.database.variable(goal.args[0]):
                name, pattern = goal.args
                parts = _new_parts(pattern, seen) if seen >= set(name.variables()) else []
                for unknown in parts:
                    early, late, forms, tests = _divide(goals[place + 1 :], unknown, parts, seen)
                    tests |= unknown is not pattern  # the value may have another form
                    form = _substitute(self.value, forms)
                    if form and _degree(form, unknown.name) == 1 and (self.may_test or not tests):
                        args = [name, pattern, unknown, form, self.target, self.result]
                        yield name, [*goals[:place], *early, Node("$aim", args, goal.where), *late]
            seen.update(goal.variables())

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
        helper = self.database.relation(goal)
        if helper is None or len(helper.rules) != 1 or not helper.rules[0].goals:
            return None
        (rule,) = helper.rules
        names = rule.head.variables()
        takes_variables = len(names) == helper.arity and rule.head.depth < 2
        is_shared = is_model(helper) and any(map(self.database.is_noisy, literals(rule.goals)))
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
        bodies, solves = [], False
        for branch, seen in ((then, bound | needed), (choice.args[1], bound)):
            goals = [*rest, *branch.chain(), *after]
            ways = self.ways(seen, goals, room)
            solves |= bool(ways)
            same = Node("is" if self.value.args else "=", [self.result, self.value], choice.where)
            bodies.append(conjunction(ways[0].goals if ways else [*goals, same]))
        branches = choice.with_args([choice.args[0].with_args([condition, bodies[0]]), bodies[1]])
        return [Inversion(None, [*first, branches])] if solves else []


def _new_parts(pattern: Node, seen: set[str]) -> list[Node]:
    """The variables of a pattern that is one new variable, or a vector of them."""
    parts = pattern.chain(CONS)[:-1] if pattern.matches(CONS, 2) else pattern.chain()
    new = {part.name for part in parts if part.is_variable} - seen
    return parts if len(new) == len(parts) == len(pattern.variables()) else []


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
