"""What can be known about a program's predicates without running them."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from bayestrack.clauses import _arithmetic as arithmetic
from bayestrack.clauses._builtins import RANDOM, SIMPLE
from bayestrack.clauses._catalogue import DISCRETE
from bayestrack.clauses._database import COMPUTING, Database
from bayestrack.clauses._nodes import Node, conjunction
from bayestrack.clauses._predicates import Predicate, is_model
from bayestrack.clauses._rules import Rule, is_computed, literals, reads_prior, reads_time

_FEW_SOLUTIONS = {*SIMPLE, *RANDOM, *COMPUTING, ("~=", 2), ("!", 0)}


class Analysis:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.is_recursive = cache(self._is_recursive)
        self.is_tabled = cache(self._is_tabled)
        self.is_closure = cache(self._is_closure)
        self.is_simple_relation = cache(self._is_simple_relation)
        self.counts_down = cache(self._counts_down)
        self.is_repeatable = cache(self._is_repeatable)
        self.draws = cache(self._draws)
        self.reaches_time = cache(self._reaches_time)

    @cached_property
    def awaiting(self) -> list[Predicate]:
        """Variables without an index that read the step: undefined now, they may be drawn later."""
        return [
            predicate
            for predicate in self.database.predicates.values()
            if predicate.is_variable
            and any(map(self.reads_step, predicate.at[None]))
            and not any(map(reads_prior, predicate.rules))
        ]

    def _callees(self, rules: Iterable[Rule]) -> Iterator[Predicate]:
        for rule in rules:
            for goal in literals(rule.goals):
                if callee := self.database.relation(goal, rule.in_library):
                    yield callee

    def _reached(self, predicate: Predicate, plain_only: bool = False) -> Iterator[Predicate]:
        """The relations that a predicate calls, directly or not."""
        seen, pending = set(), [predicate]
        while pending:
            for callee in self._callees(pending.pop().rules):
                if callee not in seen and not (plain_only and is_model(callee)):
                    seen.add(callee)
                    pending.append(callee)
                    yield callee

    def _plain_goals(self, predicate: Predicate) -> Iterator[Node]:
        """Those that a call may run, short of the relations that a world remembers."""
        for each in [predicate, *self._reached(predicate, plain_only=True)]:
            for rule in each.rules:
                yield from literals(rule.goals)

    def reads_step(self, rule: Rule) -> bool:
        """Whether a rule reads the state or the inputs, itself or through a relation."""
        return reads_time(rule) or any(map(self.reaches_time, self._callees([rule])))

    def _reaches_time(self, predicate: Predicate) -> bool:
        every = [predicate, *self._reached(predicate)]
        return any(reads_time(rule) for each in every for rule in each.rules)

    def _is_recursive(self, predicate: Predicate) -> bool:
        return predicate in self._reached(predicate)

    def _is_tabled(self, predicate: Predicate) -> bool:
        return (
            predicate.is_timed
            or predicate.is_declared_tabled
            or (is_model(predicate) and any(rule.goals for rule in predicate.rules))
            or (self.is_closure(predicate) and not self.draws(predicate))
        )

    def _is_closure(self, predicate: Predicate) -> bool:
        """Whether a predicate recurses over a relation without building terms or computing."""
        rules = predicate.rules
        calls = [goal for rule in rules for goal in literals(rule.goals)]
        own = [goal for goal in calls if self.database.relation(goal) is predicate] or calls
        return (
            len(rules) > 1
            and predicate.arity > 0
            and not any(goal.matches("!", 0) or goal.matches("is", 2) for goal in calls)
            and not any(goal.matches("=", 2) and goal.depth > 1 for goal in calls)
            and all(goal.depth < 2 or goal.matches("~=", 2) for goal in own)
            and all(rule.head.depth < 2 and not _branches(rule) for rule in rules)
            and self.is_recursive(predicate)
        )

    def _counts_down(self, predicate: Predicate) -> bool:
        """Whether it calls itself in several places, each with a smaller count, until a test."""
        goals = [(rule, goal) for rule in predicate.rules for goal in literals(rule.goals)]
        own = [(rule, goal) for rule, goal in goals if self.database.relation(goal) is predicate]
        if len(own) < 2 or not any(_may_end(rule, goal) for rule, goal in goals):
            return False
        changes = {_changes(rule, goal) for rule, goal in own}
        if self.is_repeatable(predicate):
            return all(any(drop for _, drop in change) for change in changes)
        # A call's draws serve a world once, so each level must need just one call, and the same.
        (change, *others) = changes
        bodies = [conjunction(rule.goals) for rule in predicate.rules]
        once = all(_most_calls(body, own[0][1]) < 2 for body in bodies)
        return once and not others and len(change) == 1 and bool(change[0][1])

    def _draws(self, predicate: Predicate) -> bool:
        return any(map(_is_random, self._plain_goals(predicate)))

    def _is_repeatable(self, predicate: Predicate) -> bool:
        """Whether a second call is sure to give a world what the first gave it."""
        return not self.draws(predicate) and not any(
            goal.name == "call" or goal.signature in self.database.registered
            for goal in self._plain_goals(predicate)
        )

    def is_noisy(self, goal: Node) -> bool:
        """Whether a goal makes an anonymous draw, which would differ if it ran again."""
        callee = self.database.relation(goal)
        return _is_random(goal) if callee is None else not is_model(callee) and self.draws(callee)

    def is_simple(self, goals: list[Node], depth: int = 3) -> bool:
        """Whether goals have few solutions, which are worth finding at once and merging."""
        return all(
            self.is_simple_relation(callee, depth - 1)
            if (callee := self.database.relation(goal))
            else goal.signature in _FEW_SOLUTIONS
            for goal in literals(goals)
        )

    def _is_simple_relation(self, predicate: Predicate, depth: int = 3) -> bool:
        return (
            depth > 0
            and not self.is_tabled(predicate)
            and all(self.is_simple(rule.goals, depth) for rule in predicate.rules)
        )

    def may_be_continuous(self, name: Node) -> bool:
        predicate = self.database.variable(name)
        return predicate is not None and any(
            rule.distribution is not None
            and (rule.distribution.signature not in DISCRETE or is_computed(rule))
            for rule in predicate.rules
        )


def _may_end(rule: Rule, goal: Node) -> bool:
    """Whether a goal is a cut, or a test on the arguments alone, such as N > 0."""
    is_test = goal.name in (*arithmetic.COMPARISONS, "==", "\\==", "!")
    return is_test and set(goal.variables()) <= set(rule.head.variables())


def _changes(rule: Rule, call: Node) -> tuple[tuple[int, float], ...]:
    """The place of each argument that a rule computes for a call, and the 1 of its N - 1, or 0."""
    goals = literals(rule.goals)
    forms = {goal.args[0].name: goal.args[1] for goal in goals if goal.matches("is", 2)}
    changes = []
    for place, (old, new) in enumerate(zip(rule.head.args, call.args, strict=True)):
        if new.name != old.name and (form := forms.get(new.name)):
            lowers = form.matches("-", 2) and form.args[0].name == old.name
            changes.append((place, (lowers and form.args[1].value) or 0))
    return tuple(changes)


def _most_calls(goal: Node, call: Node) -> int:
    """How many goals like `call` one way through a body can meet."""
    if goal.matches(";", 2):
        return max(_most_calls(branch, call) for branch in goal.args)
    if goal.signature in ((",", 2), ("->", 2)):
        return sum(_most_calls(part, call) for part in goal.chain(goal.name))
    return sum(each.signature == call.signature for each in literals([goal]))


def _branches(rule: Rule) -> bool:
    """Whether a rule commits, negates or aggregates over a call of its own predicate."""
    return any(
        inner.signature == rule.head.signature
        for goal in rule.goals
        if goal.name in ("->", "\\+", "findall") or any(a.matches("->", 2) for a in goal.args)
        for inner in literals([goal])
    )


def _is_random(goal: Node) -> bool:
    if goal.signature in COMPUTING:
        return any(part.is_callable and part.name in arithmetic.RANDOM for part in goal.walk())
    return goal.signature in RANDOM
