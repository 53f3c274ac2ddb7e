"""A program's clauses by predicate, and what each name in a body refers to."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files

from bayestrack.clauses import _arithmetic as arithmetic
from bayestrack.clauses._builtins import BUILTINS, Builtin
from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._nodes import Node, Time
from bayestrack.clauses._predicates import Predicate
from bayestrack.clauses._rewriting import Rewriter
from bayestrack.clauses._rules import CONTEXTUAL, CONTROL, Rule, literals, name_in
from bayestrack.clauses._syntax import Reader

Signature = tuple[str, int]
COMPUTING = {("is", 2), ("$value", 2), *[(name, 2) for name in arithmetic.COMPARISONS]}
RESERVED = {*CONTROL, *COMPUTING, ("=", 2), ("\\=", 2), ("==", 2), ("\\==", 2)}
RESERVED |= {("!", 0), ("true", 0), ("findall", 3), ("call", 1)}
OBSERVATION = ("observation", 1, True, True)
_NECKS = {(":-", 2), (":=", 2), ("<-", 2)}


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

    def input_patterns(self, kind: str) -> list[Node]:
        """The arguments with which the clauses read `action` or `observation`."""
        return [
            name.args[0]
            for predicate in self.predicates.values()
            for rule in predicate.rules
            for name in map(name_in, literals(rule.goals))
            if name.matches(kind, 1)
        ]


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
