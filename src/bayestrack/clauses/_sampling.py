"""Likelihood weighting: run the evidence, then a query, over batches of worlds."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from bayestrack._types import Floats
from bayestrack.clauses._compiler import Compiler
from bayestrack.clauses._errors import ClauseError, EvidenceError
from bayestrack.clauses._estimation import Weighting
from bayestrack.clauses._machine import BatchTooLarge, CannotShare, Machine
from bayestrack.clauses._population import Population, Subset
from bayestrack.clauses._questions import Evidence
from bayestrack.clauses._weighing import Outcome
from bayestrack.clauses._world import World

Part = TypeVar("Part")

_BATCH = 2**16
_SMALLEST_BATCH = 2**9
_NUMBERS_IN_A_BATCH = 2**25


class Source(Protocol):
    """Applies `read` to each batch of worlds that meets the evidence, and weighs the worlds."""

    def __call__(self, read: Callable[[Machine, int], Part]) -> tuple[list[Part], Weighting]: ...


def attempt(task: Callable[[Machine], Part], machine_for: Callable[[bool], Machine]) -> Part:
    """Run a task; again, drawing only what is asked for, if drawing ahead may have failed it."""
    may_widen, unshared = True, set[Hashable]()
    while True:
        machine = machine_for(may_widen)
        machine.unshared = unshared
        try:
            return task(machine)
        except CannotShare as refusal:
            unshared.update(refusal.args)
        except ClauseError:
            if not machine.has_widened:
                raise
            may_widen = False


class Batch(NamedTuple):
    size: int
    outcome: Outcome


def observe_and_read(
    machine: Machine, evidence: Evidence | None, read: Callable[[Machine, int], Part]
) -> tuple[Batch, Part]:
    outcome = Outcome(machine.live, None, 0) if evidence is None else evidence.weigh(machine)
    machine.live = outcome.live
    return Batch(machine.population.n, outcome), read(machine, outcome.live)


def log_weights_of(batch: Batch) -> Floats:
    """A log-weight for every world of a batch."""
    live, log_weights, _ = batch.outcome
    subset = Subset(live, batch.size)
    logs = np.zeros(batch.size) if log_weights is None else log_weights
    return logs if subset.whole else np.where(subset.flags(), logs, -math.inf)


def weighting_of(batches: list[Batch], held: Floats | None = None) -> Weighting:
    """`held` are the normalised log-weights that the worlds had before the evidence."""
    degrees = [batch.outcome.degree for batch in batches if batch.outcome.live]
    total = sum(batch.size for batch in batches)
    if not degrees:
        raise EvidenceError(
            f"none of {total:,} samples meets the evidence. It is impossible, too rare for so few "
            "samples, or fixes a continuous value that is not an affine function of one random "
            "variable"
        )
    fewest = min(degrees)
    batches = [
        batch if batch.outcome.degree == fewest else Batch(batch.size, Outcome(0, None, fewest))
        for batch in batches
    ]
    live = np.concatenate([Subset(batch.outcome.live, batch.size).flags() for batch in batches])
    if held is None and all(batch.outcome.log_weights is None for batch in batches):
        return Weighting(live, None, math.log(np.count_nonzero(live) / total))
    from bayestrack.particle_filter import reweight

    new = reweight(held, np.concatenate([log_weights_of(batch) for batch in batches]))
    return Weighting(live, new.weights, new.log_likelihood)


class Sampler:
    """A `Source` of fresh worlds."""

    def __init__(
        self,
        compiler: Compiler,
        evidence: Evidence | None,
        n_samples: int,
        rng: np.random.Generator,
    ) -> None:
        self.compiler, self.evidence, self.n_samples, self.rng = compiler, evidence, n_samples, rng
        self.size = _BATCH
        self.may_widen = True

    def __call__(self, read: Callable[[Machine, int], Part]) -> tuple[list[Part], Weighting]:
        batches, parts = [], []
        left = self.n_samples
        while left:
            self.size = math.ceil(left / math.ceil(left / self.size))
            try:
                batch, part = attempt(
                    lambda machine: observe_and_read(machine, self.evidence, read), self._machine
                )
            except BatchTooLarge:
                self.size = max(self.size // 8, _SMALLEST_BATCH)
                continue
            batches.append(batch)
            parts.append(part)
            left -= batch.size
        return parts, weighting_of(batches)

    def _machine(self, may_widen: bool) -> Machine:
        self.may_widen &= may_widen
        population = Population(self.size, self.rng)
        memory = _NUMBERS_IN_A_BATCH if self.size > _SMALLEST_BATCH else None
        return Machine(
            self.compiler,
            World(population),
            population.everyone,
            may_widen=self.may_widen,
            memory=memory,
        )
