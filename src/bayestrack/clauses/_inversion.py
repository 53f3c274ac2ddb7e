"""Turning a body round, so that evidence on an affine function fixes the variable inside it.

For `y ~ val(Y) := x ~= X, Y is a*X + b` and the evidence `y ~= v`, the goal `$aim` gives x the
value (v - b) / a in place of a draw, and weighs it with x's density over |a|.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bayestrack.clauses._database import Database, has_cut
from bayestrack.clauses._nodes import Node

_MAX_CHAINED = 12


class Inversion(NamedTuple):
    name: Node  # of the random variable that is solved for
    goals: list[Node]


def inversions(
    database: Database,
    known: Sequence[str],
    goals: list[Node],
    value: Node,
    target: Node,
    result: Node,
    may_test: bool,
) -> list[Inversion]:
    """Each way to make `value` equal the target, the most promising first.

    `may_test` allows goals that can fail on the solved variable. That is right only if a failure
    leaves no other clause to try, which would need the variable to be free again.
    """
    found = (
        []
        if has_cut(goals)
        else list(_each(database, known, goals, value, target, result, may_test))
    )
    found.reverse()
    return sorted(
        found, key=lambda way: (not database.may_be_continuous(way.name), not way.name.variables())
    )


def _each(
    database: Database,
    known: Sequence[str],
    goals: list[Node],
    value: Node,
    target: Node,
    result: Node,
    may_test: bool,
) -> Iterator[Inversion]:
    seen = set(known)
    for place, goal in enumerate(goals):
        if goal.matches("~=", 2) and database.variable(goal.args[0]):
            name, unknown = goal.args
            if unknown.is_variable and unknown.name not in seen and seen >= set(name.variables()):
                early, late, forms, tests = _divide(goals[place + 1 :], unknown, seen)
                form = _substitute(value, forms)
                if form and _degree(form, unknown.name) == 1 and (may_test or not tests):
                    aim = Node("$aim", [name, unknown, form, target, result], goal.where)
                    yield Inversion(name, [*goals[:place], *early, aim, *late])
        seen.update(goal.variables())


def _divide(
    goals: list[Node], unknown: Node, before: set[str]
) -> tuple[list[Node], list[Node], dict[str, Node | None], bool]:
    """The goals that do not depend on the unknown, those that do, and what those compute."""
    early, late = [], []
    forms: dict[str, Node | None] = {unknown.name: unknown}
    seen, tests = before | {unknown.name}, False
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
