"""Anonymous draws in a `:=` relation: which instance of the clause a draw belongs to.

That must not depend on which arguments a caller happens to bind, or a relation could hold for
`a(X)` and then fail for the same `X`.
"""

from bayestrack.clauses._database import Database
from bayestrack.clauses._nodes import Node, variable_node
from bayestrack.clauses._rewriting import Rule, literals

_DRAWN = "_#drawn"
_RESULT_PLACES = {
    ("sample", 2): 1,
    ("random", 1): 0,
    ("random", 3): 2,
    ("random_between", 3): 2,
    ("random_member", 2): 0,
    ("is", 2): 0,
}


def _result_place(database: Database, goal: Node) -> int | None:
    place = _RESULT_PLACES.get(goal.signature)
    return place if place is not None and database.is_noisy(goal) else None


def drawn_then_matched(database: Database, goal: Node) -> list[Node] | None:
    """A draw into a new variable, and the unification of that with the written result."""
    place = _result_place(database, goal)
    if place is None or goal.args[place].name.startswith(_DRAWN):
        return None
    args, drawn = list(goal.args), variable_node(f"{_DRAWN}{id(goal)}", goal.where)
    written, args[place] = args[place], drawn
    return [goal.with_args(args), Node("=", [written, drawn], goal.where)]


def coins_after_generators(database: Database, goals: list[Node]) -> list[Node]:
    """In `a(X) := true(0.3), person(X)`, each person has a coin."""
    ordered = list(goals)
    for place in range(len(ordered) - 2, -1, -1):
        for at in range(place, len(ordered) - 1):
            if not (ordered[at].matches("true", 1) and _generates(database, ordered[at + 1])):
                break
            ordered[at], ordered[at + 1] = ordered[at + 1], ordered[at]
    return ordered


def _generates(database: Database, goal: Node) -> bool:
    callee = database.relation(goal)
    if callee is None:
        return goal.signature in (("member", 2), ("between", 3))
    return not any(rule.goals for rule in callee.rules)


def instance_variables(database: Database, rule: Rule) -> tuple[list[str], list[str]]:
    """The variables of the head, and those of the body, that tell instances of a rule apart."""
    head = rule.head.variables()
    # Values that are looked up, computed or drawn follow from the rest, and name no new instance.
    follows, seen, drawn = set(head), set[str](), set[str]()
    naming: list[str] = []
    for goal in literals(rule.goals):
        place = _result_place(database, goal)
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
