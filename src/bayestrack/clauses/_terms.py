"""Terms, as the engine holds them for a whole population of worlds.

An atom is a `str`, a number an `int` or `float`, and a compound a tuple `(functor, *arguments)`.
Two more leaves stand for values that differ between worlds: a float array, and `Labels` for
atoms. Their entries outside the mask of the proof that holds them mean nothing.

Lists nest as deep as they are long, so whatever walks a whole term does so without recursion.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from bayestrack._types import Ints
from bayestrack.clauses._errors import ClauseError, LimitError, UnboundError

Term: TypeAlias = Any
Shape: TypeAlias = tuple[Any, ...]

NIL = "[]"
CONS = "[|]"
MAX_TERM_SIZE = 1_000_000

# What a shape holds in place of each kind of leaf.
NUMBER, ATOM, FREE, END = range(4)


class Var:
    """A logical variable; `ref` is None while it is free."""

    __slots__ = ("ref",)

    def __init__(self) -> None:
        self.ref: Term = None


class Labels:
    """An atom for each world: `names[codes[world]]`."""

    __slots__ = ("codes", "masks", "names")

    def __init__(self, codes: Ints, names: tuple[str, ...]) -> None:
        self.codes = codes
        self.names = names
        self.masks: dict[str, int] = {}


VARYING = (np.ndarray, Labels)


def deref(term: Term) -> Term:
    while type(term) is Var and term.ref is not None:
        term = term.ref
    return term


def too_large() -> LimitError:
    return LimitError(f"a term contains itself, or is past the limit of {MAX_TERM_SIZE:,} parts")


def flatten(term: Term) -> tuple[Shape, list[Term]]:
    """The structure of a term in prefix order, and its leaves."""
    shape: list[Any] = []
    leaves = []
    pending = [term]
    while pending:
        term = pending.pop()
        kind = type(term)
        while kind is Var and term.ref is not None:
            term = term.ref
            kind = type(term)
        if kind is tuple:
            shape.append((term[0], len(term) - 1))
            pending += term[:0:-1]
            if len(shape) > MAX_TERM_SIZE:
                raise too_large()
        elif kind is str and term == NIL:
            shape.append(END)
        else:
            shape.append(ATOM if kind is str or kind is Labels else FREE if kind is Var else NUMBER)
            leaves.append(term)
    return tuple(shape), leaves


def rebuild(shape: Shape, leaves: Sequence[Term]) -> Term:
    """The inverse of `flatten`."""
    built: list[Term] = []
    left = len(leaves)
    for token in reversed(shape):
        if type(token) is tuple:
            functor, arity = token
            if arity == 2:
                built.append((functor, built.pop(), built.pop()))
            else:
                built.append((functor, *[built.pop() for _ in range(arity)]))
        elif token == END:
            built.append(NIL)
        else:
            left -= 1
            built.append(leaves[left])
    return built[0]


def _has_variable(term: Term, free: bool) -> bool:
    """Whether a term has a free variable; or, if `free` is false, any variable."""
    pending = [term]
    for term in pending:
        while free and type(term) is Var and term.ref is not None:
            term = term.ref
        if type(term) is tuple:
            pending += term[1:]
            if len(pending) > 2 * MAX_TERM_SIZE:
                raise too_large()
        elif type(term) is Var:
            return True
    return False


def resolve(term: Term) -> Term:
    """The term with its present bindings written in, so that it outlasts them."""
    term = deref(term)
    return rebuild(*flatten(term)) if type(term) is tuple and _has_variable(term, False) else term


def renamed(leaves: Sequence[Term]) -> list[Term]:
    """The leaves, with new variables in place of the free ones."""
    fresh: dict[Var, Var] = {}
    return [fresh.setdefault(leaf, Var()) if type(leaf) is Var else leaf for leaf in leaves]


def copy_term(term: Term) -> Term:
    term = deref(term)
    if type(term) is not tuple or not _has_variable(term, False):
        return Var() if type(term) is Var else term
    shape, leaves = flatten(term)
    return rebuild(shape, renamed(leaves) if FREE in shape else leaves)


def is_ground(term: Term) -> bool:
    return not _has_variable(term, True)


def free_variables(term: Term) -> list[Var]:
    return list(dict.fromkeys(leaf for leaf in flatten(term)[1] if type(leaf) is Var))


def constant(term: Term) -> Term:
    """The term as a dictionary key, or None if it has free variables or differs between worlds."""
    kind = type(term)
    while kind is Var:
        term = term.ref
        kind = type(term)
    if kind is tuple:
        parts = [term[0]]
        for argument in term[1:]:
            part = constant(argument)
            if part is None:
                return None
            parts.append(part)
        return tuple(parts)
    return None if kind in VARYING else term


def arguments(term: Term) -> tuple[Term, ...]:
    return term[1:] if type(term) is tuple else ()


def signature(term: Term) -> tuple[str, int]:
    return (term[0], len(term) - 1) if type(term) is tuple else (term, 0)


def make_list(items: Sequence[Term], tail: Term = NIL) -> Term:
    for item in reversed(items):
        tail = (CONS, item, tail)
    return tail


def make_tuple(items: Sequence[Term]) -> Term:
    """The comma tuple of these items; one item stands for itself."""
    term = items[-1]
    for item in items[-2::-1]:
        term = (",", item, term)
    return term


def unchain(term: Term, functor: str) -> tuple[list[Term], Term]:
    """The items along a list or a comma tuple, and what it ends in."""
    items = []
    term = deref(term)
    while type(term) is tuple and term[0] == functor and len(term) == 3:
        item, term = term[1], term[2]
        items.append(deref(item) if type(item) is Var else item)
        if type(term) is Var:
            term = deref(term)
            if len(items) > MAX_TERM_SIZE:
                raise too_large()
    return items, term


def list_items(term: Term) -> list[Term]:
    items, tail = unchain(term, CONS)
    if type(tail) is Var:
        raise UnboundError(f"expected a list, but {show(term)} is not bound to a whole one")
    if type(tail) is not str or tail != NIL:
        raise ClauseError(f"expected a list, not {show(term)}")
    return items


def tuple_items(term: Term) -> list[Term]:
    items, last = unchain(term, ",")
    items.append(last)
    return items


def is_compound(term: Term, functor: str) -> bool:
    """Whether a dereferenced term has this functor and two arguments."""
    return type(term) is tuple and term[0] == functor and len(term) == 3


def vector_items(term: Term) -> list[Term]:
    """The items of a list or a comma tuple; anything else is one item."""
    items, tail = unchain(term, CONS)
    if not items:
        return tuple_items(tail)
    return items if tail is NIL else list_items(term)


_BARE_ATOM = re.compile(r"[a-z]\w*|\[\]|[-+*/\\^<>=~:.?@#&$]+|[;!]")
_INFIX = frozenset(["+", "-", "*", "/", ":", "=", "~=", "**", "^"])
_SHOWN_ITEMS = 100


def show(term: Term, room: int = 12) -> str:
    """The term as text, cut short where it is very deep or long."""
    term = deref(term)
    if type(term) is str:
        escaped = term.replace("\\", "\\\\").replace("'", "\\'")
        return term if _BARE_ATOM.fullmatch(term) else f"'{escaped}'"
    if type(term) is Var:
        return "_"
    if type(term) in VARYING:
        return "<number>" if type(term) is np.ndarray else "<atom>"
    if type(term) is not tuple:
        return str(term)
    if room <= 0:
        return "..."

    def joined(items: Iterable[Term]) -> str:
        parts = list(items)
        shown = [show(part, room - 1 - len(parts) // 3) for part in parts[:_SHOWN_ITEMS]]
        return ",".join(shown + ["..."] * (len(parts) > _SHOWN_ITEMS))

    if is_compound(term, CONS):
        items, tail = unchain(term, CONS)
        ending = "" if type(tail) is str and tail == NIL else f"|{show(tail, room - 1)}"
        return f"[{joined(items)}{ending}]"
    if is_compound(term, ","):
        return f"({joined(tuple_items(term))})"
    if len(term) == 3 and term[0] in _INFIX:
        sides = [(deref(side), show(side, room - 1)) for side in term[1:]]
        return str(term[0]).join(
            f"({text})" if type(side) is tuple and side[0] in _INFIX else text
            for side, text in sides
        )
    return f"{show(term[0])}({joined(term[1:])})"
