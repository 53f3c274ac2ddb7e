"""From text to nodes: the grammar finds the items and brackets, and operators rank them."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import count
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from bayestrack.clauses._errors import ClauseError, LimitError, Where
from bayestrack.clauses._nodes import Node, constant_node, link, variable_node
from bayestrack.clauses._terms import CONS, NIL

MAX_NESTING = 150
MAX_CHARACTERS = 20_000_000
_MAX_DIGITS = 300

_OPERATORS = [
    (1200, "xfx", ":- --> := <-"),
    (1200, "fx", ":- ?-"),
    (1190, "xfx", "pr"),
    (1150, "fx", "dynamic discontiguous initialization multifile meta_predicate table public"),
    (1100, "xfy", "; |"),
    (1050, "xfy", "-> *->"),
    (1000, "xfy", ","),
    (900, "fy", r"\+ not"),
    (700, "xfx", r"= \= == \== =.. is =:= =\= < > =< >= @< @> @=< @>= =@= \=@= ::"),
    (690, "xfx", "~"),
    (681, "xfx", "~="),
    (600, "xfy", ": .."),
    (500, "yfx", r"+ - /\ \/ xor"),
    (400, "yfx", "* / // mod rem div << >>"),
    (200, "xfx", "**"),
    (200, "xfy", "^"),
    (200, "fy", "- + \\"),
]
_SPELLINGS = {"←": "<-", "≃": "~=", "∼": "~", "≤": "=<", "<=": "=<", "≥": ">=", "≠": "\\="}
_HABITS = {
    "#": "a comment starts with %",
    ".": "a number needs a digit before its point, as in 0.5",
}
_ANONYMOUS = count()
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


class _Operator(NamedTuple):
    priority: int
    left: int  # the highest priority that each operand may have; -1 where there is none
    right: int


def _operator(priority: int, kind: str) -> _Operator:
    left, right = ({"": -1, "x": priority - 1, "y": priority}[side] for side in kind.split("f"))
    return _Operator(priority, left, right)


@cache
def _parser() -> Lark:
    grammar = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", start=["program", "query"])


class Reader:
    """Reads clauses and queries, with the operators that the clauses declare."""

    def __init__(self) -> None:
        self.prefix: dict[str, _Operator] = {}
        self.infix: dict[str, _Operator] = {}
        self.postfix: dict[str, _Operator] = {}
        for priority, kind, names in _OPERATORS:
            for name in names.split():
                self._declare(priority, kind, name)

    def clauses(self, text: str, file: str | None) -> Iterator[Node]:
        """The clauses of a program. With no file, they carry no places."""
        for row in _tree(text, file or "", "program").children:
            clause = _Terms(self, file, is_clause=True).whole(row.children)
            if clause.matches(":-", 1):
                self._read_declarations(clause.args[0])
            yield clause

    def query(self, text: str, file: str) -> Node:
        (row,) = _tree(text, file, "query").children
        return _Terms(self, file, is_clause=False).whole(row.children)

    def _read_declarations(self, directive: Node) -> None:
        for goal in directive.chain():
            if goal.matches("op", 3):
                priority, kind, names = goal.args
                if type(priority.value) is int and re.fullmatch("[xy]f[xy]?|f[xy]", kind.name):
                    for name in names.chain(CONS):
                        # Files restate the language's own operators; ours must stay as they are.
                        if name.name not in (NIL, ",", "~", "~=", ":=", "<-", ":", "pr"):
                            self._declare(priority.value, kind.name, name.name)

    def _declare(self, priority: int, kind: str, name: str) -> None:
        table = self.prefix if kind[0] == "f" else self.infix if len(kind) == 3 else self.postfix
        if priority > 0:
            table[name] = _operator(priority, kind)


def _tree(text: str, file: str, start: str) -> Any:
    if not isinstance(text, str):
        raise TypeError(f"expected the text of a {start}, not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"{file} is past the limit of {MAX_CHARACTERS:,} characters")
    try:
        return _parser().parse(text, start=start)
    except UnexpectedCharacters as error:
        if error.char in "'\"`":
            reason = "this quote is never closed"
        elif text.startswith("/*", error.pos_in_stream):
            reason = "this comment is never closed"
        else:
            reason = f"unexpected character {error.char!r}"
        raise ClauseError(
            f"syntax error: {reason}", Where(file, error.line, error.column)
        ) from None
    except UnexpectedToken as error:
        closers = {"RPAR": ")", "RSQB": "]", "RBRACE": "}"}
        stack = error.state.value_stack
        opened = [item for item in stack if isinstance(item, Token) and item.type[:4] == "OPEN"]
        token = error.token
        if opened and token.type not in closers:
            token, reason = opened[-1], f"this {opened[-1]} is never closed"
        elif token.type != "$END":
            reason = f"unexpected {token}"
        else:
            reason = "expected a full stop after this" if start == "program" else "it is empty"
        where = Where(file, token.line or 1, token.column or 1)
        raise ClauseError(f"syntax error: {reason}", where) from None


class _Terms:
    """Turns the rows of one clause into nodes."""

    def __init__(self, reader: Reader, file: str | None, is_clause: bool) -> None:
        self.reader = reader
        self.is_clause = is_clause
        self.file = file
        self.truths: list[Token] = []

    def whole(self, items: list[Any]) -> Node:
        """`coin ~= True` has a variable where Python has a value, and so would always hold."""
        node = self.row(items, 0)
        for token in self.truths:
            if self.truths.count(token) == 1:
                reason = f"{token} is a variable, which matches anything; write {token.lower()}"
                raise ClauseError(reason, self.where(token))
        return node

    def where(self, item: Any) -> Where | None:
        token: Any = item.children[0] if isinstance(item, Tree) else item
        return None if self.file is None else Where(self.file, token.line, token.column)

    def fault(self, reason: str, item: Any) -> ClauseError:
        return ClauseError(f"syntax error: {reason}", self.where(item))

    def row(self, items: list[Any], depth: int) -> Node:
        """Operator precedence by the shunting yard, since a body may be any length."""
        if depth > MAX_NESTING:
            raise _too_deep(self.where(items[0]))
        items = [part for item in items for part in self.symbols(item)]
        items = _without_false_arrows(items, has_neck=depth == 0 and self.is_clause)
        operands: list[tuple[Node, int]] = []
        waiting: list[tuple[_Operator, Token]] = []
        place = 0
        while True:
            while place < len(items) and (prefix := self.prefix_at(items, place)):
                waiting.append((prefix, items[place]))
                place += 1
            if place == len(items):
                raise self.fault(f"expected a term after {items[-1]}", items[-1])
            node, place = self.operand(items, place, depth)
            operands.append((node, 0))
            while place < len(items):
                token = items[place]
                operator = self.operator_after(token, items[place - 1])
                while waiting and waiting[-1][0].right < operator.priority:
                    self.apply(*waiting.pop(), operands)
                place += 1
                if operator.right >= 0:
                    waiting.append((operator, token))
                    break
                self.apply(operator, token, operands)
            else:
                while waiting:
                    self.apply(*waiting.pop(), operands)
                return operands[0][0]

    def symbols(self, item: Any) -> list[Any]:
        """Give a symbol its usual spelling, and part an operator from a sign that touches it."""
        if isinstance(item, Tree) or item.type != "SYMBOL":
            return [item]
        text = _SPELLINGS.get(item.value, item.value)
        if text not in self.reader.infix:
            for tail in ("-", "\\+", "~="):
                head = text.removesuffix(tail)
                if head in self.reader.infix:
                    return _parted(item, len(head))
        return [item if text == item.value else item.update(value=text)]

    def prefix_at(self, items: list[Any], place: int) -> _Operator | None:
        token = items[place]
        if isinstance(token, Tree) or token.type == "QUOTED" or token not in self.reader.prefix:
            return None
        if place + 1 == len(items) or self.touches(items, place, "round"):
            return None
        after = items[place + 1]
        if isinstance(after, Tree):
            return self.reader.prefix[token]
        if token == "-" and self.touches(items, place, "NUMBER"):
            return None
        infix_follows = after in self.reader.infix and after not in self.reader.prefix
        if infix_follows and not self.touches(items, place + 1, "round"):
            return None
        return self.reader.prefix[token]

    @staticmethod
    def touches(items: list[Any], place: int, kind: str) -> bool:
        """Whether the next item is of this kind, with no space before it."""
        if place + 1 >= len(items):
            return False
        after = items[place + 1]
        first: Any
        found, first = (
            (after.data, after.children[0]) if isinstance(after, Tree) else (after.type, after)
        )
        return bool(found == kind and first.start_pos == items[place].end_pos)

    def operator_after(self, item: Any, before: Any) -> _Operator:
        if isinstance(item, Token) and item.type != "QUOTED":
            operator = self.reader.infix.get(item) or self.reader.postfix.get(item)
            if operator:
                return operator
        text = item.children[0] if isinstance(item, Tree) else item
        if isinstance(before, Token) and before in _HABITS:
            raise self.fault(_HABITS[before], before)
        if text == "(":
            raise self.fault(
                "a name before ( starts with a small letter, and no space follows it", item
            )
        raise self.fault(f"expected an operator, a comma or a full stop before {text}", item)

    def apply(self, operator: _Operator, token: Token, operands: list[tuple[Node, int]]) -> None:
        args = [operands.pop()[0]] if operator.right >= 0 else []
        where = self.where(token)
        if operator.left >= 0:
            left, priority = operands.pop()
            if priority > operator.left:
                raise self.fault(
                    f"{token} cannot follow {left.name}; add brackets, a comma or a full stop",
                    token,
                )
            args.insert(0, left)
            where = left.where
        node = Node(";" if token == "|" else str(token), args, where)
        if node.depth > MAX_NESTING:
            raise _too_deep(where)
        operands.append((node, operator.priority))

    def operand(self, items: list[Any], place: int, depth: int) -> tuple[Node, int]:
        item = items[place]
        where = self.where(item)
        if isinstance(item, Tree):
            inside = item.children[1].children if len(item.children) > 1 else []
            if item.data == "round":
                return self.row(inside, depth + 1), place + 1
            if item.data == "curly":
                return Node("{}", [self.row(inside, depth + 1)] if inside else [], where), place + 1
            rows, has_tail = self.separated(inside)
            nodes = [self.row(row, depth + 1) for row in rows]
            tail = nodes.pop() if has_tail else Node(NIL, where=where)
            return link(CONS, nodes, tail, where), place + 1
        if item.type == "PUNCTUATION":
            raise self.fault(f"expected a term before {item}", item)
        if item.type == "NUMBER":
            return constant_node(self.number(item), where), place + 1
        if item == "-" and self.touches(items, place, "NUMBER"):
            return constant_node(-self.number(items[place + 1]), where), place + 2
        if item.type == "VARIABLE" or (item.type == "NAME" and item[0].isupper()):
            if item in ("True", "False"):
                self.truths.append(item)
            name = f"_#{next(_ANONYMOUS)}" if item == "_" else str(item)
            return variable_node(name, where), place + 1
        name = sys.intern(_unquoted(item) if item.type == "QUOTED" else str(item))
        if not self.touches(items, place, "round"):
            return Node(name, where=where), place + 1
        rows, _ = self.separated(items[place + 1].children[1].children, in_list=False)
        return Node(name, [self.row(row, depth + 1) for row in rows], where), place + 2

    def separated(self, items: list[Any], in_list: bool = True) -> tuple[list[list[Any]], bool]:
        """The rows between commas, and whether the last is a list's tail."""
        rows: list[list[Any]] = [[]] if items else []
        has_tail = False
        for item in items:
            if (
                isinstance(item, Tree)
                or item.type != "PUNCTUATION"
                or (item == "|" and not in_list)
            ):
                rows[-1].append(item)
                continue
            if not rows[-1] or has_tail or item is items[-1]:
                raise self.fault(f"unexpected {item}", item)
            has_tail = item == "|"
            rows.append([])
        return rows, has_tail

    def number(self, token: Token) -> int | float:
        if token.startswith("0'"):
            return ord(_unquoted(f"'{token[2:]}'"))
        is_whole = token.isdigit() or token[1:2] in ("x", "o", "b")
        if len(token) > _MAX_DIGITS // (1 if token.isdigit() else 2) and is_whole:
            raise LimitError(f"a number is past {_MAX_DIGITS} digits", self.where(token))
        return int(token, 10 if token.isdigit() else 0) if is_whole else float(token)


def _parted(token: Any, length: int) -> list[Token]:
    second = token.update(value=token[length:])
    second.column += length
    return [token.update(value=token[:length]), second]


def _without_false_arrows(items: list[Any], has_neck: bool) -> list[Any]:
    """Read `X<-1` and `0.5:-1` as they are meant, with a minus sign."""
    parted = []
    for before, item, after in zip([None, *items], items, [*items[1:], None], strict=False):
        is_arrow = isinstance(item, Token) and item.type == "SYMBOL" and item in (":-", "<-", ":=")
        kinds = {getattr(side, "type", None) for side in (before, after)}
        is_signed = getattr(after, "type", None) == "NUMBER" or kinds <= {"NUMBER", "VARIABLE"}
        if is_arrow and not has_neck and item != ":=" and is_signed:
            parted += _parted(item, 1)
        else:
            parted.append(item)
        has_neck &= not is_arrow
    return parted


def _too_deep(where: Where | None) -> LimitError:
    return LimitError(f"terms nest deeper than the limit of {MAX_NESTING}", where)


def _unquoted(text: str) -> str:
    quote = text[0]
    return re.sub(
        rf"{quote}{quote}|\\([\s\S])",
        lambda found: quote if found[1] is None else _ESCAPES.get(found[1], found[1]),
        text[1:-1],
    )
