"""One form for all dialects.

Afterwards a time index is an attribute of its name, value terms are goals of their own, the
arithmetic of a distribution is in the body, and the control constructs are `,` `;` `->` `\\+` and
`findall`. A goal that is malformed becomes `$error`, which matters only if a model reaches it.
"""

from collections.abc import Callable, Collection
from itertools import count

from bayestrack.clauses._arithmetic import CONSTANTS, FUNCTIONS
from bayestrack.clauses._catalogue import NOT_NEEDED
from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._nodes import Node, Time, conjunction, constant_node, link, variable_node
from bayestrack.clauses._rules import CONTROL, Rule
from bayestrack.clauses._terms import CONS, NIL

_WRAPPERS = {"prior": Time.PRIOR, "current": Time.NOW, "next": Time.NEXT}
_FRESH = count()


def is_arithmetic(node: Node) -> bool:
    """Whether this is a function of what may be numbers."""
    return bool(node.args) and all(
        not part.is_callable or part.signature in FUNCTIONS or (part.name in CONSTANTS)
        for part in node.walk()
    )


class Rewriter:
    """`own` holds the untimed predicates that the program defines, which outrank shorthands.

    `paired` holds the name, arity and place of each argument that a head writes as a pair, `A-B`.
    """

    def __init__(
        self,
        own: Collection[tuple[str, int]] = (),
        paired: Collection[tuple[str, int, int]] = (),
    ) -> None:
        self.own, self.paired = own, paired

    def variable(self, near: Node) -> Node:
        return variable_node(f"_#value{next(_FRESH)}", near.where)

    def rule(self, clause: Node) -> Rule:
        neck = clause.name if len(clause.args) == 2 and clause.name in (":-", ":=", "<-") else None
        head, body = clause.args if neck else (clause, Node("true"))
        for part in (head, body):
            if part.matches("pr", 2):
                raise ClauseError(f"the priority suffix pr {NOT_NEEDED}", part.args[1].where)
        if head.matches("::", 2):
            raise ClauseError("P::fact is ProbLog's notation; write fact := true(P).", head.where)
        if head.matches("~=", 2):
            raise ClauseError("~= reads a value; define a random variable with ~", head.where)
        goals = self.goals(body)
        distribution = None
        if head.matches("~", 2):
            head, distribution = head.args[0], _point_mass(head.args[1])
            distribution = self.hoist_arithmetic(self.hoist_values(distribution, goals), goals)
        head = self.timed(self.hoist_values(head, goals))
        if not head.is_callable or head.signature in CONTROL or head.matches(CONS, 2):
            raise ClauseError(f"{head} cannot be the head of a clause", head.where)
        if distribution is not None:
            head = self._unshifted(head, goals)
        elif head.matches("rao", 1):
            raise ClauseError(f"rao/1 {NOT_NEEDED}", head.where)
        is_plain = neck in (None, ":-") and distribution is None and head.time is None
        return Rule(head, goals, distribution, is_plain)

    def _unshifted(self, head: Node, goals: list[Node]) -> Node:
        """Let the head x(T+1) match x(3)."""
        args = list(head.args)
        for place, arg in enumerate(args):
            if arg.name == "+" and _is_shifted(arg):
                args[place] = self.variable(arg)
                parts = [args[place], *arg.args]
                goals.insert(0, Node("$unshift", parts, arg.where))
                goals.append(Node("$shift", parts, arg.where))
        return head.with_args(args)

    def timed(self, node: Node) -> Node:
        """Move a time index into the name, and drop module prefixes."""
        while node.matches(":", 2):
            name, index = node.args
            if index.matches("t", 0):
                return _indexed(name, Time.NOW)
            if type(index.value) is int and index.value == 0:
                return _indexed(name, Time.PRIOR)
            if index.matches("+", 2) and index.args[0].matches("t", 0) and index.args[1].value == 1:
                return _indexed(name, Time.NEXT)
            is_index = not index.is_callable or any(p.matches("t", 0) for p in index.args[:1])
            if name.args or not name.is_callable or (is_index and not index.name.isalpha()):
                raise ClauseError(f"a time index is :0, :t or :t+1, not :{index}", index.where)
            node = index
        if node.name in _WRAPPERS and len(node.args) == 1 and node.args[0].is_callable:
            return _indexed(node.args[0], _WRAPPERS[node.name])
        return node

    def goals(self, body: Node) -> list[Node]:
        goals: list[Node] = []
        for goal in body.chain():
            try:
                self._add(goal, goals)
            except ClauseError as error:
                goals.append(Node("$error", [constant_node(error.reason)], error.where))
        return goals

    def _inner(self, body: Node) -> Node:
        return conjunction(self.goals(body))

    def _add(self, goal: Node, goals: list[Node]) -> None:
        name, args, where = goal.name, goal.args, goal.where
        if goal.matches(":", 2) and not self._is_dynamic(goal):
            goal = self.timed(goal)
            if goal.time is None:
                goals += self.goals(goal)
                return
        if not goal.is_callable or self._is_dynamic(goal):
            if type(goal.value) in (int, float):
                raise ClauseError(f"{goal} is not a goal", where)
            goals.append(Node("call", [goal], where))
        elif goal.time is not None or (goal.signature in self.own and name not in _WRAPPERS):
            goals.append(self.hoist_values(goal, goals))
        elif goal.matches(",", 2):
            goals += self.goals(goal)
        elif goal.signature in ((";", 2), ("->", 2)):
            parts = [self._inner(arg) for arg in args]
            if name == ";" and parts[0].matches("->", 2) and not args[0].matches("->", 2):
                parts[0] = conjunction([parts[0], Node("true")])
            goals.append(goal.with_args(parts))
        elif name in ("\\+", "not") and args:
            goals.append(Node("\\+", [self._inner(conjunction(args))], where))
        elif goal.signature in (("findall", 3), ("findall_forward", 3)):
            inner = self.goals(args[1])
            template = self.hoist_values(args[0], inner)
            goals.append(Node("findall", [template, conjunction(inner), args[2]], where))
        elif goal.signature in (("aggregate_all", 3), ("bagof", 3), ("setof", 3)):
            goals.append(self._gathering(goal, goals))
        elif goal.signature in (("call", 1), ("ignore", 1)):
            goals.append(goal)  # its value terms are read when it runs
        elif goal.matches("forall", 2):
            self._add(Node("\\+", [args[0], Node("\\+", [args[1]], where)], where), goals)
        elif goal.matches("once", 1):
            self._add(Node("->", [args[0], Node("true")], where), goals)
        elif goal.matches("=", 2) and any(arg.matches("~=", 1) for arg in args):
            value, other = args if args[0].matches("~=", 1) else args[::-1]
            self._add(Node("~=", [value.args[0], other], where), goals)
        elif goal.matches("~=", 2):
            goals.append(self._lookup(args[0], self.hoist_values(args[1], goals), goals))
        elif goal.matches("~", 2):
            raise ClauseError("~ belongs in a head; in a body, read a value with ~=", where)
        elif not goal.matches("true", 0):
            goals.append(self.timed(self.hoist_values(goal, goals)))

    def _gathering(self, goal: Node, goals: list[Node]) -> Node:
        """Keep value terms inside the goal that an aggregate calls, where their names are bound."""
        lookups = []

        def hoist(part: Node) -> Node:
            if not part.matches("~=", 1):
                return part
            lookups.append(Node("~=", [part.args[0], self.variable(part)], part.where))
            return lookups[-1].args[1]

        template = goal.args[0].replace(hoist)
        *quantified, inner = goal.args[1].chain("^")
        inner = link("^", quantified, conjunction([inner, *lookups]))
        return goal.with_args([template, inner, self.hoist_values(goal.args[2], goals)])

    def _is_dynamic(self, node: Node) -> bool:
        """Whether a name is a variable with a time index, and so known only when it runs."""
        wrapped = node.name in _WRAPPERS and len(node.args) == 1 and node.signature not in self.own
        return (wrapped or node.matches(":", 2)) and node.args[0].is_variable

    def _lookup(self, name: Node, value: Node, goals: list[Node]) -> Node:
        where = name.where
        if name.is_variable or self._is_dynamic(name):
            return Node("call", [Node("~=", [name, value], where)], where)
        name = self.timed(self.hoist_values(name, goals))
        if not name.is_callable:
            raise ClauseError(f"{name} is not the name of a random variable", where)
        args = list(name.args)
        for place, arg in enumerate(args):
            # x(T-1) is meant as arithmetic, whereas edge(A-B) is a pair.
            is_pair = arg.name == "-" and (*name.signature, place) in self.paired
            if _is_shifted(arg) and not is_pair:
                args[place] = self.variable(arg)
                goals.append(Node("$value", [args[place], arg], arg.where))
        return Node("~=", [name.with_args(args), value], where)

    def hoist_values(self, node: Node, goals: list[Node]) -> Node:
        """Put a variable in place of each `~=(name)`, and add the goal that binds it."""

        def hoist(part: Node) -> Node:
            if not part.matches("~=", 1):
                return part
            value = self.variable(part)
            goals.append(self._lookup(part.args[0], value, goals))
            return value

        if node.args and any(part.matches("~=", 1) for part in node.walk()):
            return node.replace(hoist)
        return node

    def hoist_arithmetic(self, distribution: Node, goals: list[Node]) -> Node:
        def hoist(part: Node) -> Node:
            value = self.variable(part)
            goals.append(Node("$value", [value, part], part.where))
            return value

        return (
            distribution.with_args(
                [_outermost(arg, is_arithmetic, hoist) for arg in distribution.args]
            )
            if distribution.args
            else distribution
        )


def _is_shifted(node: Node) -> bool:
    """Whether this is a variable plus or minus a whole number."""
    is_sum = node.signature in (("+", 2), ("-", 2))
    return is_sum and node.args[0].is_variable and type(node.args[1].value) is int


def _point_mass(distribution: Node) -> Node:
    """`finite([1:V])` is the older way to write `val(V)`."""
    options = distribution.args[0].chain(CONS) if distribution.matches("finite", 1) else []
    is_single = len(options) == 2 and options[0].matches(":", 2) and options[1].matches(NIL, 0)
    if is_single and options[0].args[0].value == 1:
        return Node("val", options[0].args[1:], distribution.where)
    return distribution


def _indexed(name: Node, time: Time) -> Node:
    if not name.is_callable:
        raise ClauseError(f"{name} cannot take a time index", name.where)
    return name.at(time)


def _outermost(node: Node, wanted: Callable[[Node], bool], change: Callable[[Node], Node]) -> Node:
    if wanted(node):
        return change(node)
    if node.signature in ((",", 2), (CONS, 2)):
        *items, last = [_outermost(item, wanted, change) for item in node.chain(node.name)]
        return link(node.name, items, last, node.where)
    return (
        node.with_args([_outermost(arg, wanted, change) for arg in node.args])
        if node.args
        else node
    )
