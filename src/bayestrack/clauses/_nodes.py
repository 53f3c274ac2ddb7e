"""Terms as they are written: each part knows its place in the source."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum

from bayestrack.clauses._errors import Where
from bayestrack.clauses._terms import CONS, NIL, Term, Var, show


class Time(StrEnum):
    """The index of a name."""

    PRIOR = ":0"
    NOW = ":t"
    NEXT = ":t+1"


class Node:
    """An atom, a compound, a variable or a constant.

    A constant (a number, or any value that a running goal was built from) has `value` set and
    the empty name.
    """

    __slots__ = ("args", "depth", "is_variable", "name", "time", "value", "where")

    def __init__(
        self,
        name: str,
        args: Sequence["Node"] = (),
        where: Where | None = None,
        *,
        is_variable: bool = False,
        value: Term = None,
        time: Time | None = None,
    ) -> None:
        self.name = name
        self.args = tuple(args)
        self.where = where
        self.is_variable = is_variable
        self.value = value
        self.time = time
        self.depth: int = 0
        if args:
            self.depth = 1 + max([arg.depth for arg in args])
            if name in (",", CONS) and len(args) == 2:  # length is not nesting
                self.depth = max(args[0].depth + 1, args[1].depth)

    @property
    def signature(self) -> tuple[str, int]:
        return self.name, len(self.args)

    @property
    def is_callable(self) -> bool:
        return not self.is_variable and self.value is None

    def matches(self, name: str, arity: int) -> bool:
        return self.name == name and len(self.args) == arity and self.is_callable

    def with_args(self, args: Sequence["Node"]) -> "Node":
        return Node(self.name, args, self.where, time=self.time)

    def at(self, time: Time | None) -> "Node":
        return Node(self.name, self.args, self.where, is_variable=self.is_variable, time=time)

    def chain(self, functor: str = ",") -> list["Node"]:
        """The items along a conjunction, or along a list with its tail last."""
        items = []
        node = self
        while node.matches(functor, 2):
            items.append(node.args[0])
            node = node.args[1]
        items.append(node)
        return items

    def walk(self) -> Iterator["Node"]:
        """Every part, in the order written."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.args[::-1]

    def variables(self) -> list[str]:
        return list(dict.fromkeys(node.name for node in self.walk() if node.is_variable))

    def replace(self, change: Callable[["Node"], "Node"]) -> "Node":
        """Apply `change` to every part, innermost first."""
        if not self.args:
            return change(self)
        if self.depth and self.name in (",", CONS) and len(self.args) == 2:
            *items, last = [item.replace(change) for item in self.chain(self.name)]
            return link(self.name, items, last, self.where)
        return change(self.with_args([arg.replace(change) for arg in self.args]))

    def term(self, variables: dict[str, Var] | None = None) -> Term:
        """The running form of this node."""
        if not self.args and not self.is_variable:
            return self.name if self.value is None else self.value
        variables = {} if variables is None else variables
        built: list[Term] = []
        for node in reversed(list(self.walk())):
            if node.args:
                built.append((node.name, *[built.pop() for _ in node.args]))
            elif node.is_variable:
                built.append(variables.setdefault(node.name, Var()))
            else:
                built.append(node.name if node.value is None else node.value)
        return built[0]

    def __str__(self) -> str:
        text = self.name if self.is_variable else show(self.term())
        return text + (self.time.value if self.time else "")


def link(functor: str, items: Sequence[Node], last: Node, where: Where | None = None) -> Node:
    for place in range(len(items) - 1, -1, -1):
        item = items[place]
        last = Node(functor, [item, last], item.where if place else where or item.where)
    return last


def conjunction(goals: Sequence[Node]) -> Node:
    return link(",", goals[:-1], goals[-1]) if goals else Node("true")


def list_node(items: Sequence[Node], where: Where | None = None) -> Node:
    return link(CONS, items, Node(NIL, where=where), where)


def variable_node(name: str, where: Where | None = None) -> Node:
    return Node(name, where=where, is_variable=True)


def constant_node(value: Term, where: Where | None = None) -> Node:
    return Node("", where=where, value=value)
