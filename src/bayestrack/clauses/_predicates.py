"""The clauses of one name, and which of them apply to each step."""

from functools import cached_property

from bayestrack.clauses._catalogue import VECTOR_FUNCTORS
from bayestrack.clauses._index import Index
from bayestrack.clauses._machine import Moment
from bayestrack.clauses._nodes import Node, Time
from bayestrack.clauses._rules import Rule, reads_time
from bayestrack.clauses._terms import CONS, arguments
from bayestrack.clauses._world import Step, World


class Predicate:
    """The clauses for one name and arity, as a random variable or as a relation."""

    def __init__(self, name: str, arity: int, is_timed: bool, is_variable: bool) -> None:
        self.key = (name, arity, is_timed, is_variable)
        self.name, self.arity, self.is_timed, self.is_variable = self.key
        self.rules: list[Rule] = []
        self.is_declared_tabled = False

    def __str__(self) -> str:
        return f"{self.name}/{self.arity}"

    @cached_property
    def at(self) -> dict[Time | None, list[Rule]]:
        """The rules by the index of their heads."""
        return {time: [r for r in self.rules if r.head.time is time] for time in (None, *Time)}

    @cached_property
    def has_uncopied(self) -> bool:
        return not all(rule.is_copied for rule in self.rules)

    @cached_property
    def vector_functor(self) -> str | None:
        """What joins the numbers of a variable's value, if all its distributions agree on that."""
        laws = [rule.distribution for rule in self.rules if rule.distribution]
        functors = set(map(_vector_functor, laws))
        is_drawn = any(law.name != "val" for law in laws)
        return functors.pop() if is_drawn and len(functors) == 1 else None

    @cached_property
    def everything(self) -> Index[Rule]:
        return _index(self.rules)

    @cached_property
    def within(self) -> Index[Rule]:
        return _index(self.at[Time.NOW])

    @cached_property
    def initial(self) -> Index[Rule]:
        return self._with_copies(Time.PRIOR)

    @cached_property
    def advancing(self) -> Index[Rule]:
        return self._with_copies(Time.NEXT)

    def _with_copies(self, time: Time) -> Index[Rule]:
        rules = [
            rule
            for rule in self.rules
            if rule.head.time is time
            or (rule.head.time is Time.NOW and (rule.is_copied or time is Time.PRIOR))
        ]
        # A `:t` clause that reads nothing of its slice is a prior, and must not hide a transition.
        return _index(sorted(rules, key=lambda r: r.head.time is not time and not reads_time(r)))

    def rules_for(self, step: Step, world: World) -> Index[Rule]:
        if step is None:
            return self.everything
        if step <= world.sealed and self.key not in world.open:
            return self.within
        return self.advancing if step else self.initial


def _vector_functor(law: Node) -> str | None:
    if law.matches("val", 1):
        return law.args[0].name if law.args[0].signature in ((",", 2), (CONS, 2)) else None
    return VECTOR_FUNCTORS.get(law.name)


def _index(rules: list[Rule]) -> Index[Rule]:
    return Index(rules, [arguments(rule.head.term()) for rule in rules])


def step_of(time: Time | None, moment: Moment) -> Step:
    if time is None:
        return None
    return moment[0] if time is Time.NOW else moment[0] + 1 if time is Time.NEXT else 0


def moment_of(rule: Rule, step: Step, caller: Moment, world: World) -> Moment:
    """What `:t` and the inputs mean in the body of a rule that is applied for this step."""
    if step is None:
        return caller
    if rule.head.time is Time.NEXT:
        return step - 1, step
    return step, step if rule.is_copied else max(step, world.latest)


def is_model(predicate: Predicate) -> bool:
    return not all(rule.is_plain for rule in predicate.rules)
