"""Queries and evidence: from their text to goals, and from goals to masks and values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from bayestrack.clauses._arithmetic import FUNCTIONS
from bayestrack.clauses._calls import Clause
from bayestrack.clauses._compiler import Compiler
from bayestrack.clauses._control import collector
from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._evidence import label_of
from bayestrack.clauses._inputs import is_missing
from bayestrack.clauses._machine import Frame, Machine, Subproof
from bayestrack.clauses._nodes import Node, conjunction, constant_node, variable_node
from bayestrack.clauses._population import Case
from bayestrack.clauses._predicates import Predicate, step_of
from bayestrack.clauses._python import to_term
from bayestrack.clauses._rewriting import Rewriter
from bayestrack.clauses._rules import CONTROL, has_cut, is_computed
from bayestrack.clauses._templates import Build
from bayestrack.clauses._terms import CONS, NIL, Term, is_ground, resolve
from bayestrack.clauses._weighing import Outcome, Target

Given: TypeAlias = str | Iterable[str] | Mapping[str, Any] | None
_VALUE = "_#asked"


def start(clause: Clause, machine: Machine) -> Frame:
    """The frame in which a query runs: `:t` is the latest slice."""
    now = machine.world.latest
    frame = [1, (now, now), 0]
    clause.enter(machine, (), 1, frame)
    return frame


class Question(NamedTuple):
    """A goal, and the terms to read from each of its solutions."""

    clause: Clause
    labels: tuple[str, ...]
    outputs: tuple[Build, ...]
    name: Node | None = None  # if it asks for a random variable's value; its outputs are both

    def holds(self, machine: Machine, mask: int) -> int:
        return machine.prove(self.clause.body, start(self.clause, machine), mask)

    def solutions(self, machine: Machine, mask: int, *, once: bool) -> list[Case]:
        """Each solution's outputs, as the arguments of one term."""
        frame = start(self.clause, machine)
        outputs = ("", 0, *[build(frame) for build in self.outputs])
        found: list[Case] = []
        collect = collector(machine, found, lambda: resolve(outputs)[2:])
        machine.solve(Subproof(self.clause.body, frame, mask, collect, once))
        return found


class Evidence(NamedTuple):
    clause: Clause
    fixed: list[tuple[Predicate, Node, Term, Target]]  # known before any proof begins

    def weigh(self, machine: Machine) -> Outcome:
        frame = start(self.clause, machine)
        for predicate, node, name, target in self.fixed:
            step = step_of(node.time, frame[1])
            machine.targets.setdefault((step, predicate.key, name), target)
        return machine.scales.outcome(machine.prove(self.clause.body, frame, machine.live))


class Questions:
    """Compiles the text of queries for one program, and keeps the recent ones."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self._cached = lru_cache(maxsize=256)(lambda make, *args: make(*args))

    def goal(self, text: str, variables: Sequence[str] | None = None) -> Question:
        """Its outputs are these variables, or all that are named without a leading underscore."""
        if variables is not None:
            variables = (variables,) if isinstance(variables, str) else tuple(variables)
        return self._ask(self._goal, text, variables)

    def expression(self, text: str, query: str | None) -> Question:
        """Its one output is a number or a vector, or the value of the variable that is named."""
        return self._ask(self._expression, text, query)

    def table(self, text: str) -> Question:
        """The name of a random variable, or else a goal."""
        return self._ask(self._table, text)

    def value(self, text: str) -> Question:
        return self._ask(self._value, text)

    def _ask(self, make: Callable[..., Question], text: str, *options: Any) -> Question:
        if not isinstance(text, str):
            raise TypeError(f"a query is a string, such as 'x ~= X, X > 3', not {text!r}")
        question: Question = self._cached(make, text, *options)
        return question

    def read(self, text: str, file: str) -> Node:
        node = self.compiler.database.reader.query(text, file)
        return node.args[0] if node.matches("?-", 1) else node

    def _question(
        self, node: Node, labels: Sequence[str], outputs: Sequence[Node], name: Node | None = None
    ) -> Question:
        clause = self.compiler.query(self.compiler.rewrite(node))
        return Question(clause, tuple(labels), tuple(map(clause.scope.builder, outputs)), name)

    def _goal(self, text: str, variables: tuple[str, ...] | None) -> Question:
        node = _conjunction(self.read(text, "<query>"))
        present = node.variables()
        if variables is None:
            variables = tuple(name for name in _visible(node) if not name.startswith("_"))
        for name in variables:
            if name not in present:
                raise ClauseError(f"the query has no variable {name}", node.where)
        return self._question(node, variables, [variable_node(name) for name in variables])

    def _value(self, text: str) -> Question:
        node = self.read(text, "<query>")
        name, value = Rewriter().timed(node), variable_node(_VALUE)
        return self._question(Node("~=", [node, value], node.where), [text], [name, value], name)

    def _names_variable(self, node: Node) -> bool:
        if not node.is_callable or node.signature in CONTROL:
            return False
        name = Rewriter().timed(node)
        database = self.compiler.database
        exists = any(
            (*name.signature, timed, True) in database.predicates for timed in (True, False)
        )
        return exists and not (
            name.signature in FUNCTIONS and (name.variables() or "~=" in str(name))
        )

    def _table(self, text: str) -> Question:
        is_name = self._names_variable(self.read(text, "<query>"))
        return self._value(text) if is_name else self._goal(text, None)

    def _expression(self, text: str, query: str | None) -> Question:
        node = self.read(text, "<expression>")
        goals = [] if query is None else [_conjunction(self.read(query, "<query>"))]
        value = variable_node(_VALUE)
        is_term = not node.is_callable or node.signature in (
            *FUNCTIONS,
            (",", 2),
            (CONS, 2),
            ("~=", 1),
        )
        if self._names_variable(node) or not is_term:
            goals.append(Node("~=", [node, value], node.where))
        elif node.signature in FUNCTIONS:
            goals.append(Node("is", [value, node], node.where))
        else:
            goals.append(Node("=", [value, node], node.where))
        return self._question(conjunction(goals), [text], [value])

    def evidence(self, given: Given, *more: str) -> Evidence | None:
        if given is None:
            given = ()
        if hasattr(given, "items"):
            pairs = [(self.read(name, "<given>"), to_term(value)) for name, value in given.items()]
            nodes = [
                Node("~=", [name, constant_node(value)])
                for name, value in pairs
                if not is_missing(value)
            ]
            return self._evidence(more, nodes)
        if not isinstance(given, Iterable):
            raise TypeError(f"given is a string, a list of strings or a dict, not {given!r}")
        texts = (given, *more) if isinstance(given, str) else (*given, *more)
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("each piece of evidence is a string, such as 'y ~= 1.5'")
        evidence: Evidence | None = self._cached(self._evidence, texts)
        return evidence

    def _evidence(self, texts: Sequence[str], nodes: Sequence[Node] = ()) -> Evidence | None:
        written = [_conjunction(self.read(text, "<given>")) for text in texts if text.strip()]
        goals = self.compiler.rewrite(conjunction([*nodes, *written]))
        fixed, others = [], []
        computed: list[Node] = []
        drawn: list[Node] = []
        for goal in goals:
            predicate = goal.matches("~=", 2) and self.compiler.database.variable(goal.args[0])
            if not predicate or not is_ground(goal.term()):
                others.append(goal)
                continue
            node, value = goal.args
            name = node.term()
            fixed.append((predicate, node, name, Target(value.term(), label_of(name, node.time))))
            (computed if any(map(is_computed, predicate.rules)) else drawn).append(goal)
        if has_cut(others):  # inside a double negation, it cuts these goals and no others
            others = [Node("\\+", [Node("\\+", [conjunction(others)])])]
        # Evidence on a function can fix its argument only while nothing else has drawn it.
        return Evidence(self.compiler.evidence(computed + others + drawn), fixed) if goals else None


def _conjunction(node: Node) -> Node:
    """The original's drivers write evidence as a list."""
    if node.matches(CONS, 2) or node.matches(NIL, 0):
        return conjunction(node.chain(CONS)[:-1])
    return node


def _visible(goal: Node) -> list[str]:
    """The variables of a goal, without those that stay inside a negation or a findall."""
    names: list[str] = []
    for part in goal.chain():
        if part.name in ("findall", "findall_forward", "aggregate_all") and len(part.args) == 3:
            names += part.args[2].variables()
        elif part.name not in ("\\+", "not", "forall"):
            names += part.variables()
    return list(dict.fromkeys(names))
