"""Compiled clauses, and calls to them."""

from collections.abc import Sequence

from bayestrack.clauses._distributions import Distribution
from bayestrack.clauses._errors import ClauseError, UnboundError, Where, past_limit
from bayestrack.clauses._machine import (
    DEPTH,
    MOMENT,
    Choices,
    Frame,
    Goal,
    Machine,
    Moment,
    Result,
    Return,
)
from bayestrack.clauses._nodes import Node, constant_node
from bayestrack.clauses._predicates import Predicate, moment_of
from bayestrack.clauses._rules import Rule, has_cut
from bayestrack.clauses._templates import Build, Scope
from bayestrack.clauses._terms import CONS, Labels, Term, Var, arguments, deref, show, signature
from bayestrack.clauses._world import Step

_DEEPEST_CONVERTED = 20


class Clause:
    """A rule that is ready to run. The compiler fills in its body."""

    body: Goal | None = None
    distribution: Build
    fixed: Distribution | None = None  # the distribution, if its parameters are constants
    where: Where | None = None  # of the distribution
    is_observation = False  # then a wildcard with nothing to weigh leaves it undefined
    source: tuple[Predicate, Node, Build] | None = None  # the variable that it solves for

    def __init__(self, head: Sequence[Node]) -> None:
        self.scope = Scope()
        # An argument that the head takes as a new variable goes straight into the frame.
        self.direct = []
        for place, arg in enumerate(head):
            if arg.is_variable and arg.name not in self.scope.slots:
                self.scope.slot(arg.name)
                self.direct.append(place)
        others = [(place, arg) for place, arg in enumerate(head) if place not in self.direct]
        self.constants = tuple((place, arg.term()) for place, arg in others if _is_constant(arg))
        self.patterns = tuple(
            (place, self.scope.builder(arg)) for place, arg in others if not _is_constant(arg)
        )

    def enter(self, machine: Machine, args: Sequence[Term], mask: int, frame: Frame) -> int:
        """Add the variables to a frame that holds its barrier, moment and depth; match the head."""
        for place, term in self.constants:
            if not (mask := machine.unify(term, args[place], mask)):
                return 0
        for place in self.direct:
            frame.append(args[place])
        for _ in range(len(self.scope.slots) - len(self.direct)):
            frame.append(Var())
        for place, build in self.patterns:
            if not (mask := machine.unify(build(frame), args[place], mask)):
                break
        return mask


def _is_constant(node: Node) -> bool:
    return not node.args and not node.is_variable


def deeper(machine: Machine, frame: Frame) -> int:
    depth: int = frame[DEPTH] + 1
    if depth > machine.limits.depth:
        raise past_limit("recursion is", "depth", machine.limits)
    return depth


def try_rules(
    machine: Machine,
    rules: Sequence[Rule],
    args: Sequence[Term],
    step: Step,
    frame: Frame,
    back: Return,
    mask: int,
) -> Choices:
    barrier, depth = len(machine.choices) - 1, deeper(machine, frame)
    for rule in rules:
        clause = machine.compiler.clause(rule)
        inner = [barrier, moment_of(rule, step, frame[MOMENT], machine.world), depth]
        yield clause.body, inner, back, clause.enter(machine, args, mask, inner)


class Call(Goal):
    """A call to a relation that is not tabled."""

    def __init__(self, predicate: Predicate, args: list[Build]) -> None:
        self.predicate, self.args = predicate, args

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        args = [build(frame) for build in self.args]
        machine.last_call = self.where or machine.last_call
        rules = self.predicate.everything.matching(args)
        if len(rules) != 1:
            return try_rules(machine, rules, args, None, frame, self.after(frame, back), mask)
        clause = machine.compiler.clause(rules[0])
        inner = [len(machine.choices), frame[MOMENT], deeper(machine, frame)]
        mask = clause.enter(machine, args, mask, inner)
        return mask if clause.body is None else (clause.body, inner, self.after(frame, back), mask)


class Dynamic(Goal):
    """`call/N`: compiles its goal when it runs."""

    in_evidence = False

    def __init__(self, args: list[Build]) -> None:
        self.args = args

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Choices:
        goal, *extra = [deref(build(frame)) for build in self.args]
        barrier, depth = len(machine.choices) - 1, deeper(machine, frame)
        is_lookup = signature(goal) == ("~=", 2) if type(goal) is tuple else False
        chosen = goal[1] if is_lookup else goal
        cases = [(mask, chosen)]
        if type(deref(chosen)) is Labels:
            cases = machine.population.split(chosen, mask)
        for worlds, term in cases:
            term = deref(term)
            while type(term) is tuple and term[0] in (":", "current", "next", "prior"):
                if type(deref(term[1])) is not Var:
                    break
                term = deref(term[1])
            if type(term) is Var:
                raise UnboundError("a goal or a name is a free variable")
            if type(term) not in (str, tuple) or term[0] == CONS:
                raise ClauseError(f"{show(term)} is not a goal or a name")
            if extra:
                term = (signature(term)[0], *arguments(term), *extra)
            node = self._node(("~=", term, goal[2]) if is_lookup else term, _DEEPEST_CONVERTED)
            machine.charge(20)
            compiler = machine.compiler
            goals = compiler.rewrite(node, is_written=False)
            is_evidence = self.in_evidence and not has_cut(goals)
            clause = compiler.evidence(goals) if is_evidence else compiler.query(goals)
            inner = [barrier, frame[MOMENT], depth]
            clause.enter(machine, (), worlds, inner)
            yield clause.body, inner, self.after(frame, back), worlds

    def _node(self, term: Term, room: int) -> Node:
        term = deref(term)
        if type(term) is str:
            return Node(term, where=self.where)
        if type(term) is not tuple or term[0] == CONS or room <= 0:
            return constant_node(term, self.where)
        room -= 1 if len(term) < 3 else 2
        return Node(term[0], [self._node(arg, room) for arg in term[1:]], self.where)


class Contextual(Goal):
    """`action/1`, `deltaT/1` or `timestep/1`: what the step in force was given."""

    def __init__(self, name: str, arg: Build, default: Goal | None) -> None:
        self.name, self.arg = name, arg
        self.default = default  # the program's own deltaT/1

    def run(self, machine: Machine, frame: Frame, back: Return, mask: int) -> Result:
        moment: Moment = frame[MOMENT]
        inputs, wanted = machine.world.inputs_at(moment[1]), deref(self.arg(frame))
        if self.name == "timestep":
            return machine.unify(wanted, moment[1] - 1, mask)
        if self.name == "deltaT":
            if inputs.dt is None and self.default is not None:
                return self.default, frame, self.after(frame, back), mask
            return machine.unify(wanted, 1.0 if inputs.dt is None else inputs.dt, mask)
        actions = inputs.matching(wanted, observed=False)
        if len(actions) < 2:
            return machine.unify(wanted, actions[0], mask) if actions else 0
        return (machine.unify(wanted, action, mask) for action in actions)
