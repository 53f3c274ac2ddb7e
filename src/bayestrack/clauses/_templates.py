"""Nodes compiled to functions that build their term, or compute their value, from a frame."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import TypeAlias

from bayestrack.clauses._arithmetic import FUNCTIONS, NUMERIC, apply, evaluate
from bayestrack.clauses._machine import FIRST_VARIABLE, Frame
from bayestrack.clauses._nodes import Node
from bayestrack.clauses._population import Number, Population
from bayestrack.clauses._terms import Term, Var, flatten, rebuild

Build: TypeAlias = Callable[[Frame], Term]
Compute: TypeAlias = Callable[[Frame, Population, int], Number]

_LARGEST_NESTED = 100


class Scope:
    """The variables of one clause, and their places in its frame."""

    def __init__(self) -> None:
        self.slots: dict[str, int] = {}

    def slot(self, name: str) -> int:
        return self.slots.setdefault(name, FIRST_VARIABLE + len(self.slots))

    def new_slot(self) -> int:
        return self.slot(f"_#slot{len(self.slots)}")

    def builder(self, node: Node) -> Build:
        if node.is_variable:
            return itemgetter(self.slot(node.name))
        parts = list(node.walk()) if node.args else []
        if not any(part.is_variable for part in parts):
            term = node.term()
            return lambda frame: term
        if len(parts) > _LARGEST_NESTED:
            return self._flat_builder(node)
        name, args = node.name, [self.builder(arg) for arg in node.args]
        if len(args) == 1:
            (only,) = args
            return lambda frame: (name, only(frame))
        if len(args) == 2:
            first, second = args
            return lambda frame: (name, first(frame), second(frame))
        return lambda frame: (name, *[arg(frame) for arg in args])

    def _flat_builder(self, node: Node) -> Build:
        variables: dict[str, Var] = {}
        shape, leaves = flatten(node.term(variables))
        slots = {var: self.slot(name) for name, var in variables.items()}
        return lambda frame: rebuild(
            shape, [frame[slots[leaf]] if type(leaf) is Var else leaf for leaf in leaves]
        )

    def bundle(self, names: Iterable[str]) -> Build:
        """One term that holds these variables."""
        slots = [self.slot(name) for name in names]
        return lambda frame: ("", 0, *[frame[slot] for slot in slots])

    def computer(self, node: Node) -> Compute:
        if type(node.value) in NUMERIC:
            number = node.value
            return lambda frame, population, mask: number
        if node.is_variable:
            slot = self.slot(node.name)

            def value(frame: Frame, population: Population, mask: int) -> Number:
                term = frame[slot]
                if type(term) is Var and type(term.ref) in NUMERIC:
                    return term.ref
                return evaluate(term, population, mask)

            return value
        function = FUNCTIONS.get(node.signature)
        if function is None:
            build = self.builder(node)
            return lambda frame, population, mask: evaluate(build(frame), population, mask)
        name, first, last = node.name, self.computer(node.args[0]), node.args[1:]
        if not last:
            return lambda frame, population, mask: apply(
                name, function, [first(frame, population, mask)], mask
            )
        second = self.computer(last[0])
        return lambda frame, population, mask: apply(
            name, function, [first(frame, population, mask), second(frame, population, mask)], mask
        )
