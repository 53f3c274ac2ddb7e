"""The prover: Prolog's depth-first search, where each branch carries a mask of worlds.

Nothing here recurses in Python. A goal's `run` returns one of:

- a mask: it holds in those worlds, and the proof goes on with the next goal;
- a `Jump`: go on elsewhere;
- a generator, which becomes a choice point. On backtracking it yields the next mask or jump, or
  a `Subproof`, which is run to its end before the generator is resumed.
"""

from collections.abc import Callable, Generator, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bayestrack.clauses._errors import ClauseError, LimitError, UnboundError, Where, past_limit
from bayestrack.clauses._population import either, pack, same_labels, without, worlds_named
from bayestrack.clauses._terms import MAX_TERM_SIZE, Labels, Term, Var, arguments, too_large
from bayestrack.clauses._weighing import Scales, Target
from bayestrack.clauses._world import Entry, World

if TYPE_CHECKING:
    from bayestrack.clauses._compiler import Compiler

# A frame is the list [cut barrier, moment, depth, *the clause's variables].
Frame: TypeAlias = list[Any]
BARRIER, MOMENT, DEPTH, FIRST_VARIABLE = range(4)
Moment: TypeAlias = tuple[int, int]  # the slice that `:t` means, and the step whose inputs hold
Return: TypeAlias = Any  # (goal, frame, return), or None
Jump: TypeAlias = "tuple[Goal | None, Frame, Return, int]"
Choices: TypeAlias = "Generator[int | Jump | Subproof, None, None]"
Result: TypeAlias = "int | Jump | Choices"

_STEPS_BETWEEN_CHECKS = 128
_MAX_WORKING_NUMBERS = 2**28
_VISITS_BEFORE_WIDENING = 2
_MAX_NESTED_WIDENING = 500


class BatchTooLarge(Exception):
    """The values drawn for this many samples take too much memory; try fewer at once."""


class CannotShare(Exception):
    """Working out this predicate's calls for all worlds is wrong or wasteful; run again without."""


class Goal:
    """A compiled goal, linked to the one after it."""

    next: "Goal | None" = None
    where: Where | None = None
    cuts: frozenset[int] = frozenset()  # the barriers that it or later goals will cut to

    def run(self, machine: "Machine", frame: Frame, back: Return, mask: int) -> Result:
        raise NotImplementedError

    def after(self, frame: Frame, back: Return) -> Return:
        """Where to return to when this goal has succeeded."""
        return back if self.next is None else (self.next, frame, back)


class Subproof(Goal):
    """Finds the solutions of a goal, and hands the mask of each to `collect`.

    With `once`, a world takes no part after its first solution.
    """

    table: Any = None

    def __init__(
        self,
        goal: Goal | None,
        frame: Frame,
        mask: int,
        collect: Callable[[int], object] | None = None,
        once: bool = False,
    ) -> None:
        self.goal, self.frame, self.mask = goal, frame, mask
        self.collect, self.once = collect, once
        self.where = goal.where if goal else None
        self.solved = 0
        self.height = 0

    def run(self, machine: "Machine", frame: Frame, back: Return, mask: int) -> int:
        self.solved = either(self.solved, mask)
        if self.collect is not None:
            self.collect(mask)
        if self.once and len(machine.choices) > self.height:
            machine.cut(self.height, mask)
        return 0


class Choice:
    __slots__ = ("alive", "back", "frame", "goal", "mark", "options")

    def __init__(
        self, options: Choices, goal: Goal, frame: Frame, back: Return, alive: int, mark: int
    ) -> None:
        self.options, self.goal, self.frame, self.back = options, goal, frame, back
        self.alive, self.mark = alive, mark


class Machine:
    """One run of a program over a world: a query, a batch of samples or a filter's step."""

    def __init__(
        self,
        compiler: "Compiler",
        world: World,
        live: int,
        *,
        may_widen: bool = True,
        memory: int | None = None,
    ) -> None:
        self.compiler = compiler
        self.limits = compiler.limits
        self.world = world
        self.population = world.population
        self.live = live
        self.trail: list[Var] = []
        self.choices: list[Choice] = []
        self.last_call: Where | None = None  # takes the blame for goals that have no place
        self.steps = 0
        self.memory = memory  # how many numbers it may hold; None in a filter
        self.arrays = 0
        self._next_census = 64

        self.scales = Scales(world.population)
        self.targets: dict[Hashable, Target] = {}
        self.ambiguous = Var()  # bound while the evidence may have another proof

        self.tables: dict[Hashable, Any] = {}
        self.unfinished: list[Any] = []
        self.indexes: dict[Hashable, Any] = {}
        self.pending: dict[Hashable, int] = {}  # the worlds in which a variable is being drawn
        self.listing: dict[Hashable, int] = {}  # and those in which a pattern is being listed
        self.shared: dict[Hashable, Entry] = {}  # solutions, and the worlds that may use them
        self.unshared: set[Hashable] = set()  # the predicates for which that has failed
        self.unrepeated = 0
        self.visits: dict[Hashable, int] = {}
        self.may_widen = may_widen
        self.widening = 0
        self.has_widened = False
        self.open_reads = 0

    def prove(self, goal: Goal | None, frame: Frame, mask: int) -> int:
        """The worlds in which a goal holds."""
        proof = Subproof(goal, frame, mask, once=True)
        self.solve(proof)
        return proof.solved

    def solve(self, proof: Subproof) -> None:
        self.drive(choice for choice in [proof])

    def drive(self, task: Choices) -> None:
        """Run a generator and all its subproofs."""
        self.choices.append(Choice(task, Goal(), [], None, -1, len(self.trail)))
        try:
            with np.errstate(all="ignore"):
                while self._run():
                    pass
        finally:
            self.choices.clear()

    def _run(self) -> bool:
        """Search until no choice is left, or until a choice point takes an error over."""
        choices, trail = self.choices, self.trail
        goal: Any = None
        frame: Frame = []
        back: Return = None
        result: Any
        mask = 0
        try:
            while True:
                for _ in range(_STEPS_BETWEEN_CHECKS):
                    if mask:
                        if goal is None:
                            goal, frame, back = back
                        result = goal.run(self, frame, back, mask)
                        if type(result) is int:
                            goal, mask = goal.next, result
                            continue
                        if type(result) is tuple:
                            goal, frame, back, mask = result
                            continue
                        choice = Choice(result, goal, frame, back, mask, len(trail))
                        choices.append(choice)
                    elif not choices:
                        return False
                    else:
                        choice = choices[-1]
                        for _ in range(len(trail) - choice.mark):
                            trail.pop().ref = None
                    goal, back = choice.goal, choice.back
                    result = next(choice.options, None)
                    if result is None:
                        choices.pop()
                        mask = 0
                    elif type(result) is int:
                        goal, frame, mask = goal.next, choice.frame, result
                        if mask is not choice.alive:
                            mask &= choice.alive
                    elif type(result) is tuple:
                        goal, frame, back, mask = result
                        if mask is not choice.alive:
                            mask &= choice.alive
                    else:
                        result.height = len(choices)
                        goal, frame, mask = result.goal, result.frame, result.mask
                        back = (result, frame, None)
                self.charge(_STEPS_BETWEEN_CHECKS)
                if len(trail) > self._next_census:
                    self._count_arrays()
        except RecursionError:
            error: ClauseError = LimitError("a term nests too deeply; look for endless recursion")
        except ClauseError as raised:
            error = raised
        error.locate((goal and goal.where) or self.last_call)
        while isinstance(error, UnboundError) and choices:
            try:
                choices[-1].options.throw(error)
            except ClauseError as raised:
                error = raised
                choices.pop()
            else:
                return True
        raise error

    def charge(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.limits.steps:
            raise past_limit("the number of goals tried is", "steps", self.limits)

    def hold(self, arrays: int) -> None:
        """Account for arrays that stay until the run ends."""
        self.arrays += arrays
        if self.memory is not None and self.arrays * self.population.n > self.memory:
            raise BatchTooLarge

    def _count_arrays(self) -> None:
        self._next_census = 2 * len(self.trail)
        arrays = len({id(var.ref) for var in self.trail if type(var.ref) is np.ndarray})
        arrays += len({id(choice.alive) for choice in self.choices}) // 32  # masks are smaller
        self.hold(arrays)
        self.arrays -= arrays
        if (arrays - len(self.visits)) * self.population.n > _MAX_WORKING_NUMBERS:
            raise LimitError(
                f"one proof holds more than {_MAX_WORKING_NUMBERS:,} numbers; look for endless "
                "recursion"
            )

    def should_widen(self, key: Hashable, name: Term) -> bool:
        """Whether to decide a variable or a call for all worlds, now that many branches ask for it.

        Otherwise a chain, each link of which is asked for by two branches, would double the work at
        every link. If a world that did not need it meets an error, the run is repeated without.
        """
        visits = self.visits[key] = self.visits.get(key, 0) + 1
        if visits == 1 and len(self.visits) > self.limits.items:
            raise past_limit("the number of variables and derived goals is", "items", self.limits)
        if visits <= _VISITS_BEFORE_WIDENING or not self.may_widen:
            return False
        if not {tuple, np.ndarray, Labels}.isdisjoint(map(type, arguments(name))):
            return False  # such names grow with a random recursion, which must be left to die out
        if self.widening > _MAX_NESTED_WIDENING:
            raise LimitError("goals are nested too deeply to decide them ahead")
        self.has_widened = True
        return True

    def cut(self, height: int, mask: int) -> None:
        """Take these worlds out of every choice point from this height up."""
        choices = self.choices
        while len(choices) > height and not without(choices[-1].alive, mask):
            choices.pop()
        for place in range(height, len(choices)):
            choice = choices[place]
            choice.alive = without(choice.alive, mask)

    def bind(self, var: Var, value: Term) -> None:
        var.ref = value
        self.trail.append(var)

    def undo(self, mark: int) -> None:
        trail = self.trail
        for _ in range(len(trail) - mark):
            trail.pop().ref = None

    def identical(self, a: Term, b: Term, mask: int) -> int:
        """The worlds in which two terms are equal as they stand."""
        mark = len(self.trail)
        mask = self.unify(a, b, mask)
        bound = len(self.trail) > mark
        self.undo(mark)
        return 0 if bound else mask

    def unify_all(self, first: Sequence[Term], second: Sequence[Term], mask: int) -> int:
        for a, b in zip(first, second, strict=True):
            if not (mask := self.unify(a, b, mask)):
                break
        return mask

    def unify(self, a: Term, b: Term, mask: int) -> int:
        """Bind variables so that two terms are equal, and return the worlds in which they are."""
        pending: list[Term] = []
        size = 0
        while mask:
            kind = type(a)
            while kind is Var and a.ref is not None:
                a = a.ref
                kind = type(a)
            other = type(b)
            while other is Var and b.ref is not None:
                b = b.ref
                other = type(b)
            if a is b:
                pass
            elif kind is Var:
                a.ref = b
                self.trail.append(a)
            elif other is Var:
                b.ref = a
                self.trail.append(b)
            elif kind is tuple:
                if other is not tuple or a[0] != b[0] or len(a) != len(b):
                    return 0
                if len(a) == 3:
                    pending += a[2], b[2]
                else:
                    for place in range(len(a) - 1, 1, -1):
                        pending += a[place], b[place]
                a, b = a[1], b[1]
                size += 1
                if size > MAX_TERM_SIZE:
                    raise too_large()
                continue
            elif other is tuple:
                return 0
            elif kind is np.ndarray or other is np.ndarray:
                if kind is str or other is str or kind is Labels or other is Labels:
                    return 0
                mask &= pack(a == b)
            elif kind is Labels:
                mask &= same_labels(a, b) if other is Labels else worlds_named(a, b)
            elif other is Labels:
                mask &= worlds_named(b, a)
            elif a != b:
                return 0
            if not pending:
                break
            b = pending.pop()
            a = pending.pop()
        if size > _STEPS_BETWEEN_CHECKS:
            self.charge(size // 4)
        return mask
