"""The compiled forms of a program's rules and queries. Each is made when it is first tried."""

from collections.abc import Sequence

import numpy as np

from bayestrack.clauses._analysis import Analysis
from bayestrack.clauses._arithmetic import RANDOM, evaluate
from bayestrack.clauses._body import NAME, Body
from bayestrack.clauses._calls import Clause
from bayestrack.clauses._catalogue import distribution
from bayestrack.clauses._checking import Checker
from bayestrack.clauses._database import Database
from bayestrack.clauses._distributions import Distribution
from bayestrack.clauses._errors import ClauseError, Limits
from bayestrack.clauses._inversion import Inverter
from bayestrack.clauses._nodes import Node, constant_node, variable_node
from bayestrack.clauses._population import Population
from bayestrack.clauses._rules import Rule
from bayestrack.clauses._weighing import Target

_TARGET, _RESULT = variable_node("_#target"), variable_node("_#result")


class Compiler:
    """Holds a program's compiled clauses. It only ever adds to them, so threads can share it."""

    def __init__(self, database: Database, limits: Limits) -> None:
        self.database, self.limits = database, limits
        self.analysis = Analysis(database)
        self.checker = Checker(database)
        self._clauses: dict[Rule, Clause] = {}
        self._listers: dict[Rule, Clause] = {}
        self._as_evidence: dict[Rule, Clause] = {}
        self._inversions: dict[tuple[Rule, bool], list[Clause]] = {}

    def check(self) -> None:
        """Refuse unknown names and constant parameters that are wrong."""
        self.checker.check_model()
        for predicate in self.database.predicates.values():
            if predicate.is_variable:
                for rule in predicate.rules:
                    self.clause(rule)

    def clause(self, rule: Rule) -> Clause:
        clause = self._clauses.get(rule)
        if clause is None:
            clause = self._clauses[rule] = self._build(
                rule, rule.head.args, rule.goals, rule.distribution
            )
        return clause

    def _build(
        self, rule: Rule, head: Sequence[Node], goals: list[Node], law: Node | None
    ) -> Clause:
        clause = Clause(head)
        if law is not None:
            if law is rule.distribution:
                goals, law = _fold_constants(goals, law)
            clause.where, clause.is_observation = law.where, rule.head.matches("observation", 1)
            clause.distribution = clause.scope.builder(law)
            if all(name.startswith("_#") and name[2:].isdigit() for name in law.variables()):
                clause.fixed = _fixed(law)
        clause.body = Body(self.analysis, clause.scope, rule).chain(goals, None)
        return clause

    def lister(self, rule: Rule) -> Clause:
        """The clause that finds the names which a rule may define, as its last argument."""
        if rule not in self._listers:
            clause = Clause([*rule.head.args, NAME])
            clause.body = Body(self.analysis, clause.scope, rule).naming(rule.goals)
            self._listers[rule] = clause
        return self._listers[rule]

    def inversions(self, rule: Rule, is_last: bool) -> list[Clause]:
        """The forms of a `val` clause that pass evidence on. Their last argument is the target."""
        if (rule, is_last) not in self._inversions:
            assert rule.distribution is not None
            clauses = []
            inverter = Inverter(self.analysis, rule.distribution.args[0], _TARGET, _RESULT, is_last)
            for way in inverter.ways(set(rule.head.variables()), rule.goals):
                law = rule.distribution.with_args([_RESULT])
                clause = self._build(rule, [*rule.head.args, _TARGET], way.goals, law)
                if way.name and (source := self.database.variable(way.name)):
                    clause.source = (source, way.name, clause.scope.builder(way.name))
                clauses.append(clause)
            self._inversions[rule, is_last] = clauses
        return self._inversions[rule, is_last]

    def evidence_clause(self, rule: Rule) -> Clause:
        if rule not in self._as_evidence:
            self._as_evidence[rule] = self.evidence(rule.goals, rule)
        return self._as_evidence[rule]

    def evidence(self, goals: list[Node], rule: Rule | None = None) -> Clause:
        clause = Clause(rule.head.args if rule else [])
        goals = self._solve_equations(goals, rule.head.variables() if rule else [])
        clause.body = Body(self.analysis, clause.scope, rule).evidence(goals)
        return clause

    def _solve_equations(self, goals: list[Node], known: list[str]) -> list[Node]:
        """Aim at each equation between a number and a function of earlier values."""
        done: list[Node] = []
        for place, goal in enumerate(goals):
            if goal.signature in (("=", 2), ("=:=", 2), ("is", 2), ("==", 2)):
                number, form = sorted(goal.args, key=lambda side: side.value is None)
                if number.value is not None and (form.is_variable or goal.name in ("=:=", "is")):
                    target = constant_node(Target(number.value, f"that a value is {number}"))
                    result = variable_node(f"_#result{place}")
                    inverter = Inverter(self.analysis, form, target, result, may_test=True)
                    if ways := inverter.ways(set(known), done):
                        done = [*ways[0].goals, Node("$meets", [result, target], goal.where)]
                        continue
            done.append(goal)
        return done

    def rewrite(self, node: Node, is_written: bool = True) -> list[Node]:
        goals = self.database.rewriter.goals(node)
        self.checker.check(goals, is_written)
        return goals

    def query(self, goals: list[Node]) -> Clause:
        clause = Clause([])
        clause.body = Body(self.analysis, clause.scope, None).chain(goals, None)
        return clause


def _fold_constants(goals: list[Node], law: Node) -> tuple[list[Node], Node]:
    """Put back into a distribution, as numbers, the arithmetic that has no variables."""
    kept, numbers = [], {}
    for goal in goals:
        if goal.matches("$value", 2) and not goal.args[1].variables():
            try:
                number = evaluate(goal.args[1].term(), _nobody(), 1)
            except ClauseError as error:
                error.locate(goal.where)
                raise
            numbers[goal.args[0].name] = constant_node(number, goal.where)
        else:
            kept.append(goal)
    if numbers:
        law = law.replace(lambda part: numbers.get(part.name, part) if part.is_variable else part)
    return kept, law


def _nobody() -> Population:
    return Population(1, np.random.default_rng(0))


def _fixed(law: Node) -> Distribution | None:
    """Check a distribution whose parameters are constants, and keep it if it suits any subset."""
    population = _nobody()
    try:
        with np.errstate(all="ignore"):
            fixed = distribution(law.term(), population, population.subset(1))
    except ClauseError as error:
        error.locate(law.where)
        raise ClauseError(error.reason, error.where) from None
    is_random = any(part.name in RANDOM for part in law.walk())
    return None if is_random or "Proposal" in law.name else fixed
