"""Finding unknown names before anything runs. Driver code, which no model calls, is left alone."""

import re

from bayestrack.clauses import _arithmetic as arithmetic
from bayestrack.clauses._catalogue import NOT_NEEDED, maker
from bayestrack.clauses._database import COMPUTING, RESERVED, Database
from bayestrack.clauses._errors import ClauseError, suggestion
from bayestrack.clauses._nodes import Node
from bayestrack.clauses._predicates import Predicate, is_model
from bayestrack.clauses._rules import literals

_EFFECTS = re.compile(
    r"assert[az]?|retract(all)?|record(a|z|ed)|erase|[bn]b_\w+|open|close|see|tell|read|consult|"
    r"use_module|shell|system|halt"
)


class Checker:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.checked: set[Predicate] = set()

    def check_model(self) -> None:
        for predicate in self.database.predicates.values():
            if is_model(predicate):
                self._check_from([predicate])

    def check(self, goals: list[Node], is_written: bool) -> None:
        """In a goal that was built while running, an atom may be any value."""
        self._check_from(self._callees(goals, is_written))

    def _check_from(self, pending: list[Predicate]) -> None:
        seen = set()
        while pending:
            predicate = pending.pop()
            if predicate in seen or predicate in self.checked:
                continue
            seen.add(predicate)
            for rule in predicate.rules:
                if rule.in_library:
                    break
                pending += self._callees(rule.goals)
                if rule.distribution is not None:
                    _check_distribution(rule.distribution)
        self.checked |= seen

    def _callees(self, goals: list[Node], is_written: bool = True) -> list[Predicate]:
        database = self.database
        callees = []
        for goal in literals(goals):
            if goal.matches("$error", 1):
                raise ClauseError(str(goal.args[0].value), goal.where)
            if goal.matches("~=", 2):
                self._check_variable(goal.args[0])
            elif callee := database.relation(goal):
                callees.append(callee)
                if goal.matches("aggregate_all", 3) and callee.rules and callee.rules[0].in_library:
                    _check_aggregate(goal.args[0], callee)
            elif is_written and goal.signature in (("=", 2), ("\\=", 2), ("==", 2), ("\\==", 2)):
                self._check_equation(goal)
            elif goal.signature in COMPUTING:
                for side in goal.args[goal.name in ("is", "$value") :]:
                    self._check_arithmetic(side)
            elif goal.time is not None or not (
                database.builtin(goal)
                or database.is_contextual(goal)
                or goal.signature in RESERVED
                or (goal.name == "call" and goal.args)
            ):
                raise self._unknown(goal, is_variable=False)
        return callees

    def _check_equation(self, goal: Node) -> None:
        """`coin = heads` compares two labels, and so would silently never hold."""
        name, other = goal.args
        is_known = other.is_callable or type(other.value) in (int, float)
        if name.is_callable and is_known and name.signature != other.signature:
            bare = name.args[0] if name.matches(":", 2) else name
            if self._names_variable(name) and bare.name != "-":
                raise ClauseError(
                    f"{bare.name} is a random variable; compare its value with ~=, not {goal.name}",
                    name.where,
                )

    def _check_arithmetic(self, expression: Node) -> None:
        for part in expression.walk():
            if not part.is_callable or part.signature in arithmetic.FUNCTIONS:
                continue
            if not part.args and part.name in (*arithmetic.CONSTANTS, *arithmetic.RANDOM):
                continue
            error = arithmetic.unknown_function(*part.signature)
            if part.args and self._names_variable(part):
                error = ClauseError(f"{part} is a random variable; for its value, write ~=({part})")
            error.locate(part.where)
            raise error

    def _names_variable(self, name: Node) -> bool:
        bare = name.args[0] if name.matches(":", 2) else name
        return (*bare.signature, bare is not name, True) in self.database.predicates

    def _check_variable(self, name: Node) -> None:
        database = self.database
        predicate = database.variable(name)
        if predicate is None:
            if not database.is_observed(name):
                raise self._unknown(name, is_variable=True)
        elif name.matches("-", 2):  # red-light is one name, though its functor is only the dash
            heads = [rule.head for rule in predicate.rules]
            if not any(_may_unify(name, head) for head in heads):
                nearest = suggestion(str(name), map(str, heads))
                raise ClauseError(f"unknown random variable {name}{nearest}", name.where)

    def _unknown(self, name: Node, is_variable: bool) -> ClauseError:
        database = self.database
        wanted = f"{name.name}/{len(name.args)}"
        bare, is_timed = name.at(None), name.time is not None

        def defined(timed: bool, variable: bool) -> bool:
            return (*name.signature, timed, variable) in database.predicates

        if defined(not is_timed, is_variable) or (name.name == "action" and is_timed):
            advice = (
                f"has no time index; write {bare}"
                if is_timed
                else f"needs a time index, as in {bare}:t"
            )
            reason = f"{wanted} {advice}"
        elif defined(True, not is_variable) or defined(False, not is_variable):
            reason = (
                f"{wanted} is true or false, and has no value; write {name} without ~="
                if is_variable
                else f"{wanted} is a random variable; read its value with {name} ~= Value"
            )
        elif name.name in ("rao", "kalman", "kalman2"):
            reason = f"{wanted} {NOT_NEEDED}"
        elif _EFFECTS.fullmatch(name.name) and not is_variable:
            reason = (
                f"unknown predicate {wanted}: a program has no side effects. Register a Python "
                "function as a builtin for what it needs from outside"
            )
        else:
            variables = [key[:2] for key in database.predicates if key[3]]
            known = variables if is_variable else database.known_relations() + variables
            nearest = suggestion(wanted, {f"{each}/{arity}" for each, arity in known})
            kind = "random variable" if is_variable else "predicate"
            reason = f"unknown {kind} {wanted}{nearest}"
        return ClauseError(reason, name.where)


def _may_unify(a: Node, b: Node) -> bool:
    if a.is_variable or b.is_variable or not (a.is_callable and b.is_callable):
        return True
    is_list = a.name == "[|]"
    return a.signature == b.signature and (is_list or all(map(_may_unify, a.args, b.args)))


def _check_aggregate(operation: Node, aggregate_all: Predicate) -> None:
    known = [rule.head.args[0] for rule in aggregate_all.rules]
    if operation.is_callable and not any(operation.matches(*each.signature) for each in known):
        raise ClauseError(
            f"unknown aggregate {operation}; use one of {', '.join(map(str, known))}",
            operation.where,
        )


def _check_distribution(node: Node) -> None:
    try:
        if node.is_callable:
            maker(*node.signature)
        elif not node.is_variable:
            raise ClauseError(
                f"expected a distribution, not {node}; for a constant, write val({node})"
            )
    except ClauseError as error:
        error.locate(node.where)
        raise
