"""The particle filter over a dynamic program."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayestrack._types import Floats, Ints
from bayestrack.clauses import _queries as queries
from bayestrack.clauses._engine import Engine
from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._estimation import Weighting
from bayestrack.clauses._inputs import Actions, Observations
from bayestrack.clauses._machine import Machine
from bayestrack.clauses._nodes import Time
from bayestrack.clauses._population import Population, Subset
from bayestrack.clauses._questions import Given
from bayestrack.clauses._results import Answers, Estimate
from bayestrack.clauses._sampling import (
    Batch,
    Part,
    Source,
    attempt,
    log_weights_of,
    observe_and_read,
    weighting_of,
)
from bayestrack.clauses._stepping import fill_slice
from bayestrack.clauses._world import Inputs, World

if TYPE_CHECKING:
    import pandas as pd

    from bayestrack.particle_filter import Reweighted

_RESAMPLINGS_IN_A_GENERATION = 8


class _Lineage(NamedTuple):
    """Each particle's ancestor one to two generations of resamplings ago, and a younger one."""

    older: Ints | None = None
    younger: Ints | None = None
    resamplings: int = 0

    def after(self, ancestors: Ints) -> "_Lineage":
        older = ancestors if self.older is None else self.older.take(ancestors)
        younger = ancestors if self.younger is None else self.younger.take(ancestors)
        if (self.resamplings + 1) % _RESAMPLINGS_IN_A_GENERATION == 0:
            return _Lineage(younger, None, self.resamplings + 1)
        return _Lineage(older, younger, self.resamplings + 1)


class _State(NamedTuple):
    world: World
    live: int
    weighted: "Reweighted | None"  # None while all weigh the same
    log_likelihood: float
    lineage: _Lineage


class Belief:
    """The distribution of a dynamic program's state, as particles. `Program.filter` makes one.

    In a query, `x:t` is the present state, and `x:t+1` the next if no action is taken. Queries
    change nothing that a later step depends on. A belief can be pickled and copied, and goes on
    with the same results.
    """

    def __init__(
        self,
        engine: Engine,
        n_particles: int,
        rng: np.random.Generator,
        resample_below: float,
        inputs: Inputs,
    ) -> None:
        self._engine, self._rng, self._resample_below = engine, rng, resample_below
        self._query_seed = int(rng.integers(2**63))
        self._queried: World | None = None
        population = Population(n_particles, rng)
        blank = _State(World(population), population.everyone, None, 0.0, _Lineage())
        self._state = self._advance(blank, 0, inputs)

    def __repr__(self) -> str:
        return (
            f"<Belief: {self.n_particles} particles after {self.n_steps} steps, ess {self.ess:.0f}>"
        )

    @property
    def n_particles(self) -> int:
        """The number of particles."""
        return self._state.world.population.n

    @property
    def n_steps(self) -> int:
        """The number of steps taken."""
        return self._state.world.latest

    @property
    def weights(self) -> Floats:
        """The particles' weights, which sum to one."""
        weighted, n = self._state.weighted, self.n_particles
        return np.full(n, 1 / n) if weighted is None else weighted.weights.copy()

    @property
    def ess(self) -> float:
        """The effective sample size of the weights."""
        weighted = self._state.weighted
        return float(self.n_particles) if weighted is None else weighted.ess

    @property
    def log_likelihood(self) -> float:
        """The estimate of the log-likelihood of all observations so far."""
        return self._state.log_likelihood

    def step(
        self, observations: Observations = None, actions: Actions = None, dt: Any = None
    ) -> None:
        """Move every particle by the `t+1` clauses, and weigh it by the observations.

        Parameters
        ----------
        observations : dict, optional
            Values by name, such as ``{"gauge": 0.4, "pos(cup)": (0.1, 0.2)}``. A string is an
            atom, a tuple or an array a comma tuple, and a list a list. None and NaN are missing.
            Strings such as ``"observation(gauge) ~= 0.4"`` work too.
        actions : list of str or Compound, optional
            Such as ``["pour(1)"]``. They hold for this step only.
        dt : float or duration, optional
            What `deltaT/1` gives. The default is the program's own `deltaT` fact, or else 1.

        Raises
        ------
        EvidenceError
            If no particle can explain an observation. After any error the belief is as before.
        """
        inputs = self._engine.inputs.inputs(observations, actions, dt)
        before = self._rng.bit_generator.state
        try:
            self._state = self._advance(self._state, self.n_steps + 1, inputs)
        except BaseException:
            self._rng.bit_generator.state = before
            raise
        self._queried = None

    def _advance(self, state: _State, step: int, inputs: Inputs) -> _State:
        from bayestrack.particle_filter import resample, reweight

        world, live, weighted, log_likelihood, lineage = state
        population = world.population
        if weighted is not None and weighted.ess < self._resample_below * population.n:
            ancestors = resample(weighted.weights, rng=self._rng)
            world = world.resampled(ancestors)
            live, weighted, lineage = population.everyone, None, lineage.after(ancestors)

        def machine_for(may_widen: bool) -> Machine:
            fork = world.fork(self._rng)
            fork.latest, fork.inputs[step] = step, inputs
            return Machine(self._engine.compiler, fork, live, may_widen=may_widen)

        weighed = self._engine.inputs.weighed(inputs, Time.NEXT if step else Time.PRIOR)
        outcome, world = attempt(
            lambda machine: (fill_slice(machine, weighed), machine.world), machine_for
        )
        if outcome.log_weights is not None or outcome.live != live:
            held = None if weighted is None else weighted.log_weights
            weighted = reweight(held, log_weights_of(Batch(population.n, outcome)), step=step)
            log_likelihood += weighted.log_likelihood
        return _State(world, outcome.live, weighted, log_likelihood, lineage)

    def copy(self) -> "Belief":
        """A belief that goes on apart from this one: to keep a step, or to look ahead."""
        twin = object.__new__(Belief)
        vars(twin).update(vars(self), _rng=copy.deepcopy(self._rng), _queried=None)
        return twin

    __copy__ = copy

    def _source(self, given: Given) -> Source:
        evidence, state = self._engine.questions.evidence(given), self._state
        weighted = state.weighted

        def machine_for(may_widen: bool) -> Machine:
            # What queries draw is kept until the next step, so that they agree with one another.
            if self._queried is None or evidence is not None:
                world = state.world.fork(np.random.default_rng(self._query_seed))
            else:
                world = self._queried
            if evidence is None:
                self._queried = world
            return Machine(self._engine.compiler, world, state.live, may_widen=may_widen)

        def source(read: Callable[[Machine, int], Part]) -> tuple[list[Part], Weighting]:
            batch, part = attempt(
                lambda machine: observe_and_read(machine, evidence, read), machine_for
            )
            if evidence is not None:
                weighting = weighting_of(
                    [batch], None if weighted is None else weighted.log_weights
                )
            else:
                live = Subset(state.live, batch.size).flags()
                weighting = Weighting(live, None if weighted is None else weighted.weights)
            return [part], replace(weighting, families=state.lineage.older)

        return source

    def probability(self, query: str, given: Given = None) -> Estimate:
        """The probability that a goal holds now. See `Program.probability`."""
        return queries.probability(self._source(given), self._engine.questions.goal(query))

    def expectation(
        self,
        expression: str,
        query: str | None = None,
        given: Given = None,
        *,
        default: float | None = None,
    ) -> Estimate:
        """The mean and variance of a quantity, such as ``"level:t"``. See `Program.expectation`."""
        question = self._engine.questions.expression(expression, query)
        return queries.expectation(self._source(given), question, default)

    def answers(
        self, query: str, given: Given = None, *, variables: Sequence[str] | None = None
    ) -> Answers:
        """Each answer to a goal, with its probability. See `Program.answers`."""
        return queries.answers(self._source(given), self._engine.questions.goal(query, variables))

    def sample(self, columns: str | Sequence[str], given: Given = None) -> "pd.DataFrame":
        """The particles as a table with their weights. See `Program.sample`."""
        return queries.table(self._source(given), self._engine.tables(columns))

    def particles(self, name: str) -> NDArray[Any]:
        """One random variable's value in each particle, in the order of `weights`.

        Parameters
        ----------
        name : str
            Such as ``"pos(cup):t"``.

        Returns
        -------
        ndarray
            Shape (n,) for numbers and (n, d) for vectors, with NaN where the variable is undefined
            or the particle weighs nothing. Other values give an array of objects, with None.
        """
        question = self._engine.questions.value(name)
        if question.name is not None and question.name.variables():
            raise ClauseError(f"{name} has a variable in it; name one instance, or use sample()")
        return queries.values(self._source(None), question)[0]
