"""A step's observations and actions, from the forms in which callers give them."""

import math
import numbers
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from bayestrack._series import in_seconds
from bayestrack.clauses._database import OBSERVATION, Database
from bayestrack.clauses._distributions import could_match
from bayestrack.clauses._errors import ClauseError, nearest, suggestion
from bayestrack.clauses._nodes import Node, Time
from bayestrack.clauses._python import Compound, to_term
from bayestrack.clauses._rules import Rule, is_computed
from bayestrack.clauses._terms import (
    CONS,
    NIL,
    Term,
    Var,
    constant,
    flatten,
    is_compound,
    show,
    signature,
)
from bayestrack.clauses._world import Inputs

Observations: TypeAlias = Mapping[Any, Any] | str | Iterable[str] | None
Actions: TypeAlias = str | Compound | Iterable[str | Compound] | None


class InputReader:
    """Reads inputs for one program, and refuses names that it would silently ignore."""

    def __init__(self, database: Database) -> None:
        self.database = database
        weighed = database.predicates.get(OBSERVATION)
        rules = weighed.rules if weighed else []
        self.heads = [(rule.head.time, rule.head.args[0]) for rule in rules]
        self.exact = [rule.head.args[0].term() for rule in rules if _is_exact(rule)]
        self.read = database.input_patterns("observation")
        self.actions = database.input_patterns("action")
        self.name = lru_cache(maxsize=4096)(self._name)
        self.action = lru_cache(maxsize=64)(self._action)
        self.is_weighed = lru_cache(maxsize=4096)(self._is_weighed)
        self.check_action = lru_cache(maxsize=256)(self._check_action)

    def inputs(self, observations: Observations, actions: Actions, dt: Any) -> Inputs:
        if dt is not None:
            seconds = dt if isinstance(dt, float) else np.asarray(in_seconds(dt))[()]
            if not isinstance(seconds, numbers.Real):
                raise TypeError(f"dt must be a number of seconds or a duration, not {dt!r}")
            dt = float(seconds)
            if not 0 <= dt < math.inf:
                raise ValueError(f"dt must be finite and at least 0, not {dt}")
        return Inputs(self._actions(actions), self._observations(observations), dt)

    def weighed(self, inputs: Inputs, time: Time) -> dict[Term, Term]:
        """The observations that have a distribution, in the order in which to weigh them."""
        pairs = [pair for pair in inputs.observations.items() if self.is_weighed(pair[0], time)]
        if self.exact:  # they can fix their arguments only while nothing else has drawn those
            pairs.sort(key=lambda pair: not any(could_match(head, pair[0]) for head in self.exact))
        return dict(pairs)

    def _items(self, text: str, file: str) -> list[Node]:
        if not isinstance(text, str):
            raise TypeError(f"expected a string among {file[1:-1]}, not {text!r}")
        if not text.strip():
            return []
        node = self.database.reader.query(text, file)
        return node.chain(CONS)[:-1] if node.name in (CONS, NIL) else node.chain()

    def _observations(self, given: Observations) -> dict[Term, Term]:
        if given is None:
            return {}
        if hasattr(given, "items"):
            pairs = [(self.name(name), to_term(value)) for name, value in given.items()]
        elif isinstance(given, Iterable):
            texts = [given] if isinstance(given, str) else given
            pairs = [
                self._pair(node) for text in texts for node in self._items(text, "<observations>")
            ]
        else:
            raise TypeError(f"observations is a dict such as {{'gauge': 0.4}}, not {given!r}")
        observed = {name: value for name, value in pairs if not is_missing(value)}
        if len({name for name, _ in pairs}) < len(pairs):
            raise ClauseError("one step has two observations of the same name")
        return observed

    def _pair(self, node: Node) -> tuple[Term, Term]:
        if not node.matches("~=", 2):
            raise ClauseError(f"expected observation(Name) ~= Value, not {node}", node.where)
        return self._known(self._ground(node.args[0], "observation")), node.args[1].term()

    def _name(self, name: Any) -> Term:
        if not isinstance(name, str):
            return self._known(_unwrapped(to_term(name), "observation"))
        return self._known(
            self._ground(self.database.reader.query(name, "<observations>"), "observation")
        )

    def _ground(self, node: Node, wrapper: str) -> Term:
        if node.variables():
            raise ClauseError(
                f"an {wrapper} cannot hold a variable. Names start with a small letter, or are "
                "in single quotes",
                node.where,
            )
        return _unwrapped(node.term(), wrapper)

    def _known(self, name: Term) -> Term:
        patterns = [head for _, head in self.heads] + self.read
        if constant(name) is None or not any(could_match(node.term(), name) for node in patterns):
            advice = suggestion(show(name), map(str, patterns), cutoff=0.3)
            raise ClauseError(
                f"unknown observation {show(name)}: no clause has the head "
                f"observation({show(name)}):t+1, or reads it{advice}"
            )
        return name

    def _is_weighed(self, name: Term, time: Time) -> bool:
        """Whether a clause gives this observation a distribution; if not, it is only an input."""
        return any(
            when in (time, Time.NOW) and could_match(head.term(), name) for when, head in self.heads
        )

    def _actions(self, given: Actions) -> list[Term]:
        if given is None:
            return []
        if isinstance(given, Mapping) or not isinstance(given, str | Compound | Iterable):
            raise TypeError(f"actions is a list such as ['pour(1)'], not {given!r}")
        actions = []
        for item in [given] if isinstance(given, str | Compound) else given:
            if isinstance(item, Compound):
                actions.append(_unwrapped(to_term(item), "action"))
            elif isinstance(item, str):
                actions += self.action(item)
            else:
                raise TypeError(f"an action is a string such as 'pour(1)', not {item!r}")
        for action in actions:
            if type(action) in (str, tuple):
                self.check_action(*signature(action))
        return actions

    def _action(self, text: str) -> list[Term]:
        return [self._ground(node, "action") for node in self._items(text, "<actions>")]

    def _check_action(self, name: str, arity: int) -> None:
        """An action that no clause reads does nothing, like `wait`, unless it looks misspelt."""
        if any(node.is_variable or node.matches(name, arity) for node in self.actions):
            return
        names = {node.name: f"{node.name}/{len(node.args)}" for node in self.actions}
        if meant := nearest(name, names, cutoff=0.75):
            raise ClauseError(f"unknown action {name}/{arity}; did you mean {names[meant]}?")


def _is_exact(rule: Rule) -> bool:
    """Whether a clause observes a function of the state with no noise."""
    if rule.distribution is None or not is_computed(rule):
        return False
    values = set(rule.distribution.variables())
    return any(values.intersection(goal.variables()) for goal in rule.goals)


def _unwrapped(term: Term, wrapper: str) -> Term:
    return term[1] if type(term) is tuple and signature(term) == (wrapper, 1) else term


def is_missing(value: Term) -> bool:
    if is_compound(value, ",") or is_compound(value, CONS):
        return all(type(leaf) is Var for leaf in flatten(value)[1]) and bool(flatten(value)[1])
    return type(value) is Var
