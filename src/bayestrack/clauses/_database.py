"""A program's clauses by predicate, and what can be known about them without running them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from importlib.resources import files

from bayestrack.clauses import _arithmetic as arithmetic
from bayestrack.clauses._builtins import BUILTINS, RANDOM, SIMPLE, Builtin
from bayestrack.clauses._catalogue import DISCRETE, VECTOR_FUNCTORS
from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._index import Index
from bayestrack.clauses._machine import Moment
from bayestrack.clauses._nodes import Node, Time
from bayestrack.clauses._rewriting import CONTROL, Rewriter, Rule, literals
from bayestrack.clauses._syntax import Reader
from bayestrack.clauses._terms import CONS, arguments
from bayestrack.clauses._world import Step, World

Signature = tuple[str, int]
COMPUTING = {("is", 2), ("$value", 2), *[(name, 2) for name in arithmetic.COMPARISONS]}
CONTEXTUAL = {("action", 1), ("deltaT", 1), ("timestep", 1)}
RESERVED = {
    *CONTROL,
    *COMPUTING,
    ("=", 2),
    ("\\=", 2),
    ("==", 2),
    ("\\==", 2),
    ("!", 0),
    ("true", 0),
}
RESERVED |= {("findall", 3), ("call", 1)}
OBSERVATION = ("observation", 1, True, True)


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


def name_in(literal: Node) -> Node:
    return literal.args[0] if literal.matches("~=", 2) else literal


def reads_time(rule: Rule) -> bool:
    return any(
        name.time is not None or name.signature in CONTEXTUAL or name.matches("observation", 1)
        for name in map(name_in, literals(rule.goals))
    )


def reads_prior(rule: Rule) -> bool:
    return any(name_in(goal).time is Time.PRIOR for goal in literals(rule.goals))


def has_cut(goals: list[Node]) -> bool:
    return any(goal.matches("!", 0) for goal in literals(goals))


@cache
def _library() -> dict[Signature, Predicate]:
    text = files(__package__).joinpath("library.pl").read_text(encoding="utf-8")
    predicates: dict[Signature, Predicate] = {}
    rewriter = Rewriter()
    for clause in Reader().clauses(text, None):
        rule = rewriter.rule(clause)
        rule.in_library = True
        key = rule.head.signature
        predicates.setdefault(key, Predicate(*key, False, False)).rules.append(rule)
    return predicates


class Database:
    """The predicates of a program. Directives are read as declarations, and never run."""

    def __init__(self, text: str, file: str, builtins: Mapping[Signature, Builtin]) -> None:
        self.reader = Reader()
        self.registered = builtins
        self.predicates: dict[tuple[str, int, bool, bool], Predicate] = {}
        self._facts: dict[tuple[str, Predicate], bool] = {}
        clauses, directives = [], []
        for clause in self.reader.clauses(text, file):
            if clause.signature in ((":-", 1), ("?-", 1)):
                directives += clause.args[0].chain()
            elif not clause.matches("-->", 2):
                clauses.append(clause)
        heads = [c.args[0] if c.signature in _NECKS else c for c in clauses]
        own = {head.signature for head in heads if _is_untimed(head)} - RESERVED
        own -= {("~", 2), ("~=", 2), ("not", 1), ("findall_forward", 3)}
        copies = not any(str(goal) == "set_current2nextcopy(false)" for goal in directives)
        self.rewriter = Rewriter(own, set(_paired_places(heads)))
        for clause in clauses:
            self._add(self.rewriter.rule(clause), copies)
        for directive in directives:
            self._declare(directive)
        self.timed = [predicate for predicate in self.predicates.values() if predicate.is_timed]
        # Variables without an index that read the step: undefined now, they may be drawn later.
        self.awaiting = [
            predicate
            for predicate in self.predicates.values()
            if self.timed
            and predicate.is_variable
            and any(map(self.reads_step, predicate.at[None]))
            and not any(map(reads_prior, predicate.rules))
        ]

    def _add(self, rule: Rule, copies: bool) -> None:
        head = rule.head
        if head.signature in RESERVED and rule.distribution is None:
            raise ClauseError(
                f"{head.name}/{len(head.args)} is built in, and cannot be defined", head.where
            )
        is_belief = bool(rule.goals) and rule.goals[0].matches("belief", 1)
        rule.is_copied = head.time is not Time.NOW or (copies and not is_belief)
        self._predicate(
            *head.signature, head.time is not None, rule.distribution is not None
        ).rules.append(rule)

    def _predicate(self, name: str, arity: int, is_timed: bool, is_variable: bool) -> Predicate:
        key = (name, arity, is_timed, is_variable)
        if key not in self.predicates:
            self.predicates[key] = Predicate(*key)
        return self.predicates[key]

    def _declare(self, directive: Node) -> None:
        if directive.name not in ("dynamic", "table"):
            return
        for part in directive.walk():
            if part.matches("/", 2) and type(arity := part.args[1].value) is int:
                predicate = self._predicate(part.args[0].name, arity, False, False)
                predicate.is_declared_tabled |= directive.name == "table"

    def variable(self, name: Node) -> Predicate | None:
        return self.predicates.get((*name.signature, name.time is not None, True))

    def is_observed(self, name: Node) -> bool:
        """Whether `name ~= Value` reads an observation that the caller supplied."""
        return name.matches("observation", 1) and name.time is None and not self.variable(name)

    def is_contextual(self, goal: Node) -> bool:
        """Whether a goal reads the step's inputs. With no filter, the names are the program's."""
        if goal.signature not in CONTEXTUAL or goal.time is not None:
            return False
        return bool(self.timed) or (*goal.signature, False, False) not in self.predicates

    def relation(self, goal: Node, in_library: bool = False) -> Predicate | None:
        """The clauses that a goal calls; None for a builtin, or for an unknown name."""
        key = goal.signature
        if goal.time is not None:
            return self.predicates.get((*key, True, False))
        if key in RESERVED or key == ("~=", 2) or self.is_contextual(goal):
            return None
        if not in_library:
            if key in self.registered:
                return None
            if own := self.predicates.get((*key, False, False)):
                return own
        return None if key in BUILTINS or key in CONTEXTUAL else _library().get(key)

    def builtin(self, goal: Node) -> Builtin | None:
        return self.registered.get(goal.signature) or BUILTINS.get(goal.signature)

    def known_relations(self) -> list[Signature]:
        own = [key[:2] for key, predicate in self.predicates.items() if not predicate.is_variable]
        every = [*own, *self.registered, *BUILTINS, *_library(), *CONTEXTUAL, *RESERVED]
        return [key for key in every if not key[0].startswith("$")]

    def callees(self, rules: Iterable[Rule]) -> Iterator[Predicate]:
        for rule in rules:
            for goal in literals(rule.goals):
                if callee := self.relation(goal, rule.in_library):
                    yield callee

    def reached(self, predicate: Predicate, plain_only: bool = False) -> Iterator[Predicate]:
        """The relations that a predicate calls, directly or not."""
        seen, pending = set(), [predicate]
        while pending:
            for callee in self.callees(pending.pop().rules):
                if callee not in seen and not (plain_only and is_model(callee)):
                    seen.add(callee)
                    pending.append(callee)
                    yield callee

    def reads_step(self, rule: Rule) -> bool:
        """Whether a rule reads the state or the inputs, itself or through a relation."""
        return reads_time(rule) or any(map(self._reaches_time, self.callees([rule])))

    def _reaches_time(self, predicate: Predicate) -> bool:
        if ("time", predicate) not in self._facts:
            self._facts["time", predicate] = any(
                reads_time(rule)
                for each in [predicate, *self.reached(predicate)]
                for rule in each.rules
            )
        return self._facts["time", predicate]

    def is_recursive(self, predicate: Predicate) -> bool:
        if ("recursive", predicate) not in self._facts:
            self._facts["recursive", predicate] = predicate in self.reached(predicate)
        return self._facts["recursive", predicate]

    def is_tabled(self, predicate: Predicate) -> bool:
        if ("tabled", predicate) not in self._facts:
            derived = is_model(predicate) and any(rule.goals for rule in predicate.rules)
            self._facts["tabled", predicate] = (
                predicate.is_timed
                or predicate.is_declared_tabled
                or derived
                or (self.is_closure(predicate) and not self._draws(predicate))
            )
        return self._facts["tabled", predicate]

    def is_closure(self, predicate: Predicate) -> bool:
        """Whether a predicate recurses over a relation without building terms or computing."""
        if ("closure", predicate) not in self._facts:
            rules = predicate.rules
            calls = [goal for rule in rules for goal in literals(rule.goals)]
            own = [goal for goal in calls if self.relation(goal) is predicate] or calls
            self._facts["closure", predicate] = (
                len(rules) > 1
                and predicate.arity > 0
                and not any(goal.matches("!", 0) or goal.matches("is", 2) for goal in calls)
                and not any(goal.matches("=", 2) and goal.depth > 1 for goal in calls)
                and all(goal.depth < 2 or goal.matches("~=", 2) for goal in own)
                and all(rule.head.depth < 2 and not _branches(rule) for rule in rules)
                and self.is_recursive(predicate)
            )
        return self._facts["closure", predicate]

    def _draws(self, predicate: Predicate) -> bool:
        if ("draws", predicate) not in self._facts:
            self._facts["draws", predicate] = any(
                _is_random(goal)
                for each in [predicate, *self.reached(predicate, plain_only=True)]
                for rule in each.rules
                for goal in literals(rule.goals)
            )
        return self._facts["draws", predicate]

    def is_noisy(self, goal: Node) -> bool:
        """Whether a goal makes an anonymous draw, which would differ if it ran again."""
        callee = self.relation(goal)
        return _is_random(goal) if callee is None else not is_model(callee) and self._draws(callee)

    def is_simple(self, goals: list[Node], depth: int = 3) -> bool:
        """Whether goals have few solutions, which are worth finding at once and merging."""
        for goal in literals(goals):
            callee = self.relation(goal)
            if callee is not None:
                if not self.is_simple_relation(callee, depth - 1):
                    return False
            elif not any(goal.signature in kind for kind in (SIMPLE, RANDOM, COMPUTING, _LOOKUPS)):
                return False
        return True

    def is_simple_relation(self, predicate: Predicate, depth: int = 3) -> bool:
        key = (f"simple{depth}", predicate)
        if key not in self._facts:
            self._facts[key] = (
                depth > 0
                and not self.is_tabled(predicate)
                and all(self.is_simple(rule.goals, depth) for rule in predicate.rules)
            )
        return self._facts[key]

    def may_be_continuous(self, name: Node) -> bool:
        predicate = self.variable(name)
        return predicate is not None and any(
            rule.distribution is not None
            and (rule.distribution.signature not in DISCRETE or is_computed(rule))
            for rule in predicate.rules
        )

    def input_patterns(self, kind: str) -> list[Node]:
        """The arguments with which the clauses read `action` or `observation`."""
        return [
            name.args[0]
            for predicate in self.predicates.values()
            for rule in predicate.rules
            for name in map(name_in, literals(rule.goals))
            if name.matches(kind, 1)
        ]


_NECKS = {(":-", 2), (":=", 2), ("<-", 2)}
_LOOKUPS = {("~=", 2), ("!", 0)}


def _is_untimed(head: Node) -> bool:
    wraps_name = head.name in ("prior", "current", "next") and len(head.args) == 1
    return not head.matches(":", 2) and not (wraps_name and head.args[0].is_callable)


def _paired_places(heads: list[Node]) -> Iterator[tuple[str, int, int]]:
    for head in heads:
        if head.matches("~", 2):
            name = Rewriter().timed(head.args[0])
            for place, arg in enumerate(name.args):
                if arg.matches("-", 2):
                    yield *name.signature, place


def _branches(rule: Rule) -> bool:
    """Whether a rule commits, negates or aggregates over a call of its own predicate."""
    return any(
        inner.signature == rule.head.signature
        for goal in rule.goals
        if goal.name in ("->", "\\+", "findall") or any(a.matches("->", 2) for a in goal.args)
        for inner in literals([goal])
    )


def is_model(predicate: Predicate) -> bool:
    return not all(rule.is_plain for rule in predicate.rules)


def is_computed(rule: Rule) -> bool:
    """Whether a rule makes its variable a function of others."""
    given = rule.distribution
    return given is not None and given.matches("val", 1) and given.args[0].is_variable


def _is_random(goal: Node) -> bool:
    if goal.signature in COMPUTING:
        return any(part.is_callable and part.name in arithmetic.RANDOM for part in goal.walk())
    return goal.signature in RANDOM
