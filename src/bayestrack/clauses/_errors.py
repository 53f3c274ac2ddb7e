"""Errors that say where in a program they arose, and the limits that end runaway programs."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Where(NamedTuple):
    """A place in a program or a query."""

    file: str
    line: int
    column: int


class ClauseError(ValueError):
    """A fault in a program, a query or an observation.

    Attributes
    ----------
    reason : str
        The message without its place.
    where : (file, line, column) or None
        Lines and columns count from 1.
    """

    def __init__(self, reason: str, where: Where | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.where = where

    def __str__(self) -> str:
        if self.where is None:
            return self.reason
        file, line, column = self.where
        return f"{file}:{line}:{column}: {self.reason}"

    def locate(self, where: Where | None) -> None:
        """Give the error a place, unless it has a more exact one.

        :meta private:
        """
        self.where = self.where or where


class EvidenceError(ClauseError):
    """No sample or particle can explain the evidence."""


class UnweighableError(EvidenceError):
    """The evidence has a density, but one that the engine cannot work out."""


class LimitError(ClauseError):
    """A program went past one of its `Limits`."""


class UnboundError(ClauseError):
    """A goal needs a value where it has a free variable. Enumeration may step over it."""


@dataclass(frozen=True)
class Limits:
    """What one batch of samples, or one step of a filter, may use.

    Attributes
    ----------
    depth : int
        Calls and random variables that wait on one another.
    steps : int
        Goals tried. A goal counts once, however many particles it runs for.
    items : int
        Numbers in a range that is enumerated, and answers to one goal.
    """

    depth: int = 20_000
    steps: int = 2_000_000
    items: int = 100_000


def past_limit(what: str, field: str, limits: Limits) -> LimitError:
    return LimitError(
        f"{what} past the limit of {getattr(limits, field):,}. Look for recursion or a range "
        f"that does not end; if the program is right, raise it with Limits({field}=...)"
    )


def nearest(name: str, known: Iterable[str], cutoff: float = 0.5) -> str | None:
    matches = difflib.get_close_matches(name, sorted(known), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def suggestion(name: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """The end of a message about an unknown name."""
    meant = nearest(name, known, cutoff)
    return f"; did you mean {meant}?" if meant else ""
