"""Compiling a body: each node becomes a goal that is linked to the next."""

from bayestrack.clauses._analysis import Analysis
from bayestrack.clauses._arithmetic import COMPARISONS
from bayestrack.clauses._builtins import BUILTINS, TESTS
from bayestrack.clauses._calls import Call, Contextual, Dynamic
from bayestrack.clauses._control import Apply, Compare, Cut, Either, FindAll, Is, Merged, Not, Value
from bayestrack.clauses._draws import (
    Remembered,
    coins_after_generators,
    drawn_then_matched,
    instance_variables,
)
from bayestrack.clauses._evidence import Aim, Components, Meets, Observe, Only, Unfold
from bayestrack.clauses._listing import Naming
from bayestrack.clauses._machine import BARRIER, Goal
from bayestrack.clauses._nodes import Node, Time, link, list_node, variable_node
from bayestrack.clauses._predicates import Predicate
from bayestrack.clauses._rules import Rule, has_cut, literals
from bayestrack.clauses._sharing import Shared
from bayestrack.clauses._tabling import Tabled
from bayestrack.clauses._templates import Scope
from bayestrack.clauses._terms import CONS, NIL
from bayestrack.clauses._variables import Lookup, Observed

NAME = variable_node("_#name")  # in a clause that lists names, the whole head


class Body:
    """Compiles the goals of one clause, from the last to the first."""

    def __init__(self, analysis: Analysis, scope: Scope, rule: Rule | None) -> None:
        self.analysis, self.database = analysis, analysis.database
        self.scope, self.rule = scope, rule
        self.in_library = rule is not None and rule.in_library
        self.remembers = rule is not None and not rule.is_plain and rule.distribution is None

    def chain(self, goals: list[Node], after: Goal | None, barrier: int = BARRIER) -> Goal | None:
        if self.remembers:
            goals = coins_after_generators(self.analysis, goals)
        for goal in reversed(goals):
            after = self._control(goal, after, barrier)
        return after

    def _control(
        self, node: Node, after: Goal | None, barrier: int, merges: bool = True
    ) -> Goal | None:
        if node.matches("true", 0):
            return after
        if node.matches(",", 2):
            return self.chain(node.chain(), after, barrier)
        if node.matches("!", 0):
            return _cut(barrier, after)
        if self.remembers and (goals := drawn_then_matched(self.analysis, node)):
            return self.chain(goals, after, barrier)
        if node.signature not in ((";", 2), ("->", 2)):
            return _link(self._literal(node), node, after)
        if merges and not has_cut([node]) and self.analysis.is_simple([node]):
            inner = self._control(node, None, barrier, merges=False)
            return _link(self._merged(inner, node), node, after)
        first, otherwise = node.args if node.name == ";" else (node, Node("fail"))
        second = self._control(otherwise, after, barrier, merges)
        if not first.matches("->", 2):
            either = Either(self._control(first, after, barrier, merges), second)
        else:
            slot = self.scope.new_slot()
            then = _cut(slot, self._control(first.args[1], after, barrier))
            either = Either(self._condition(first.args[0], then), second, slot)
        return _placed(either, node)

    def _condition(self, node: Node, then: Goal) -> Goal | None:
        """A cut in a condition reaches no further than the condition."""
        if not has_cut([node]):
            return self._control(node, then, BARRIER)
        slot = self.scope.new_slot()
        failure = self._control(Node("fail"), None, slot)
        return _placed(Either(self._control(node, then, slot), failure, slot), node)

    def _merged(self, inner: Goal | None, node: Node) -> Goal:
        reads_world = any(
            goal.matches("~=", 2) or self.analysis.is_noisy(goal) for goal in literals([node])
        )
        return Merged(inner, self.scope.bundle(node.variables()), reads_world)

    def _literal(self, node: Node) -> Goal:
        scope = self.scope
        if node.matches("\\+", 1):
            inner = self._control(node.args[0], None, BARRIER)
            is_direct = isinstance(inner, Lookup | Observed | Compare) and inner.next is None
            return Not(inner, is_direct)
        if node.matches("findall", 3):
            template, goal, result = node.args
            # Its draws are independent, and it is the list that a relation remembers.
            remembers, self.remembers = self.remembers, False
            inner = self._control(goal, None, BARRIER)
            self.remembers = remembers
            plain: Goal = FindAll(scope.builder(template), inner, scope.builder(result))
        else:
            plain = self._plain(node)
        if self.remembers and any(map(self.analysis.is_noisy, literals([node]))):
            return self._remembered(_link(plain, node, None), node)
        return plain

    def _plain(self, node: Node) -> Goal:
        scope, database, analysis = self.scope, self.database, self.analysis
        name, args = node.name, node.args
        if node.matches("~=", 2):
            if database.is_observed(args[0]):
                return Observed(scope.builder(args[0].args[0]), scope.builder(args[1]))
            return self._lookup(args[0], args[1])
        if predicate := database.relation(node, self.in_library):
            if analysis.is_tabled(predicate):
                return Tabled(predicate, node.time, scope.builder(node))
            builders = [scope.builder(arg) for arg in args]
            if analysis.counts_down(predicate):
                return Shared(predicate, builders, analysis.is_repeatable(predicate))
            call = Call(predicate, builders)
            branches = len(predicate.rules) > 1 and node.variables()
            if branches and (_selects(predicate) or analysis.is_simple_relation(predicate)):
                return self._merged(_link(call, node, None), node)
            return call
        if node.matches("is", 2):
            return Is(scope.builder(args[0]), scope.computer(args[1]))
        if node.matches("$value", 2):
            return Value(scope.builder(args[0]), scope.computer(args[1]), scope.builder(args[1]))
        if name in COMPARISONS and len(args) == 2:
            return Compare(COMPARISONS[name], scope.computer(args[0]), scope.computer(args[1]))
        if name == "$aim":
            return self._aim(node)
        if name == "$only":
            return Only(self._control(args[0], None, BARRIER), scope.bundle(node.variables()))
        builders = [scope.builder(arg) for arg in args]
        if name == "$components":
            return Components(*builders)
        if name == "call":
            return Dynamic(builders)
        if database.is_contextual(node):
            own = database.predicates.get((*node.signature, False, False))
            return Contextual(
                name, builders[0], _link(Call(own, builders), node, None) if own else None
            )
        builtin = BUILTINS[node.signature] if self.in_library else database.builtin(node)
        assert builtin is not None
        return Apply(builtin, builders)

    def _lookup(self, name: Node, value: Node) -> Lookup:
        predicate = self.database.variable(name)
        assert predicate is not None
        value = _as_vector(value, predicate.vector_functor)
        lookup = Lookup(predicate, name.time, self.scope.builder(name), self.scope.builder(value))
        lookup.where = name.where
        return lookup

    def _aim(self, node: Node) -> Aim:
        name, pattern, unknown, form, target, result = node.args
        scope = self.scope
        return Aim(
            self._lookup(name, pattern),
            scope.builder(unknown),
            None if form.is_variable else scope.computer(form),
            scope.builder(target),
            scope.builder(result),
        )

    def _remembered(self, inner: Goal, node: Node) -> Goal:
        rule, bundle = self.rule, self.scope.bundle
        assert rule is not None
        head, naming = instance_variables(self.analysis, rule)
        time = rule.head.time or (Time.NOW if self.analysis.reads_step(rule) else None)
        return Remembered(inner, bundle(head), bundle(naming), bundle(node.variables()), time)

    def naming(self, goals: list[Node]) -> Goal | None:
        """The goals, each of which runs only while the head is not ground."""
        assert self.rule is not None
        bound = [set(self.rule.head.variables())]
        for goal in goals:
            bound.append(bound[-1] | set(() if goal.matches("\\+", 1) else goal.variables()))
        after: Goal | None = None
        for goal, earlier in zip(goals[::-1], bound[-2::-1], strict=True):
            if goal.signature in (("true", 1), ("!", 0)):
                continue
            needs = None
            if goal.signature in (*TESTS, ("\\+", 1), ("findall", 3)):
                needs = self.scope.bundle(name for name in goal.variables() if name in earlier)
            if goal.matches("~=", 2) and bound[0] <= set(goal.args[0].variables()):
                # Its name alone settles the head, so there is no need to take its value apart.
                goal = goal.with_args([goal.args[0], variable_node(f"_#unread{id(goal)}")])
            inner = self._control(goal, None, BARRIER)
            after = _link(Naming(self.scope.builder(NAME), inner, needs), goal, after)
        return after

    def evidence(self, goals: list[Node]) -> Goal | None:
        after: Goal | None = None
        for node in reversed(goals):
            after = _link(self._required(node), node, after)
        return after

    def _required(self, node: Node) -> Goal:
        scope, database, analysis = self.scope, self.database, self.analysis
        if node.name == "$aim":
            return self._aim(node)
        if node.name == "$meets":
            return Meets(scope.builder(node.args[0]), node.args[1].value)
        inner = self._required_of_each(node) or self._control(node, None, BARRIER)
        if isinstance(inner, Is | Compare | Not):
            return inner
        if isinstance(inner, Dynamic):
            inner.in_evidence = True
        only = Only(inner, scope.bundle(node.variables()))
        only.where = node.where
        if isinstance(inner, Lookup):
            return Observe(inner, only)
        predicate = database.relation(node, self.in_library)
        if predicate is None or predicate.is_timed or analysis.is_closure(predicate):
            return only
        if self.remembers and analysis.is_noisy(node):
            return only
        return Unfold(Call(predicate, [scope.builder(arg) for arg in node.args]), only)

    def _required_of_each(self, node: Node) -> Goal | None:
        """What `forall` asks of each case is evidence too."""
        if not node.matches("\\+", 1) or has_cut([node]):
            return None
        *cases, last = node.args[0].chain()
        if not cases or not last.matches("\\+", 1):
            return None
        unmet = _link(Not(self.evidence(last.args[0].chain()), False), last, None)
        return Not(self.chain(cases, unmet), False)


def _selects(predicate: Predicate) -> bool:
    """The library's `select` is recursive, but its solutions are worth merging."""
    return predicate.name == "select" and predicate.rules[0].in_library


def _as_vector(pattern: Node, functor: str | None) -> Node:
    """A list where the value is a tuple, or the reverse, would silently never match."""
    if functor == CONS and pattern.matches(",", 2):
        return list_node(pattern.chain(), pattern.where)
    if functor == "," and pattern.matches(CONS, 2):
        *items, tail = pattern.chain(CONS)
        if tail.matches(NIL, 0):
            return link(",", items[:-1], items[-1], pattern.where)
        if tail.is_variable and tail.name.startswith("_"):
            return link(",", items, tail, pattern.where)
    return pattern


def _link(goal: Goal, node: Node, after: Goal | None) -> Goal:
    goal.next, goal.where = after, node.where
    if after is not None:
        goal.cuts = after.cuts
    return goal


def _placed(either: Either, node: Node) -> Goal:
    either.where = node.where
    branches = [branch.cuts for branch in (either.first, either.second) if branch]
    either.cuts = frozenset().union(*branches) - {either.slot}
    return either


def _cut(slot: int, after: Goal | None) -> Goal:
    cut = _link(Cut(slot), Node("!"), after)
    cut.cuts |= {slot}
    return cut
