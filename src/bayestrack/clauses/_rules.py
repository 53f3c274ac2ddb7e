"""A clause in the one form of all dialects, and what can be read from it alone."""

from collections.abc import Iterator
from dataclasses import dataclass

from bayestrack.clauses._nodes import Node, Time
from bayestrack.clauses._terms import CONS

CONTROL = {(",", 2), (";", 2), ("->", 2), ("\\+", 1)}
CONTEXTUAL = {("action", 1), ("deltaT", 1), ("timestep", 1)}


@dataclass(eq=False)
class Rule:
    """A clause. It defines a random variable if it has a distribution."""

    head: Node
    goals: list[Node]
    distribution: Node | None = None
    is_plain: bool = False  # written with `:-`, or as a bare fact
    is_copied: bool = True  # a `:t` clause that holds in slice t+1 too
    in_library: bool = False


def literals(goals: list[Node]) -> Iterator[Node]:
    """The goals inside the control constructs."""
    pending = goals[::-1]
    while pending:
        goal = pending.pop()
        if goal.signature in CONTROL:
            pending += goal.args[::-1]
        elif goal.matches("findall", 3):
            pending.append(goal.args[1])
        else:
            yield goal


def name_in(literal: Node) -> Node:
    return literal.args[0] if literal.matches("~=", 2) else literal


def reads_time(rule: Rule) -> bool:
    return any(
        name.time is not None or name.signature in CONTEXTUAL or name.matches("observation", 1)
        for name in map(name_in, literals(rule.goals))
    )


def reads_prior(rule: Rule) -> bool:
    return any(name_in(goal).time is Time.PRIOR for goal in literals(rule.goals))


def has_cut(goals: list[Node]) -> bool:
    return any(goal.matches("!", 0) for goal in literals(goals))


def is_computed(rule: Rule) -> bool:
    """Whether a rule makes its variable, or components of it, a function of others."""
    given = rule.distribution
    if given is None or not given.matches("val", 1):
        return False
    return any(part.is_variable for part in components(given.args[0]))


def components(value: Node) -> list[Node]:
    """The items of a list or a comma tuple; anything else is one item."""
    return value.chain(CONS)[:-1] if value.matches(CONS, 2) else value.chain()
