"""Programs: reading one, and asking it questions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayestrack._series import as_count
from bayestrack._types import FilePath, Seed
from bayestrack.clauses import _queries as queries
from bayestrack.clauses._belief import Belief
from bayestrack.clauses._engine import Engine
from bayestrack.clauses._errors import ClauseError, EvidenceError, Limits, UnweighableError
from bayestrack.clauses._estimation import Weighting
from bayestrack.clauses._inputs import Actions, Observations
from bayestrack.clauses._questions import Given
from bayestrack.clauses._results import Answers, Estimate
from bayestrack.clauses._sampling import Sampler

if TYPE_CHECKING:
    import pandas as pd

Builtins = Mapping[str, Callable[..., Any]]
_MOST_SAMPLES = 10**9
_MOST_PARTICLES = 10**8


def parse(
    text: str,
    *,
    builtins: Builtins | None = None,
    limits: Limits | None = None,
    file: str = "<program>",
) -> "Program":
    """Read a program from its text, in any of the three dialects.

    Parameters
    ----------
    text : str
    builtins : dict, optional
        Python functions by name. A function of n arguments is a test when called with n, and gives
        its result as argument n + 1. Numbers that differ between samples arrive as arrays, atoms
        as strings, and lists and tuples as tuples.
    limits : Limits, optional
    file : str
        What errors call the text.

    Raises
    ------
    ClauseError
        For a syntax error, an unknown name or a bad constant parameter, with its line and column.

    Examples
    --------
    >>> program = parse("coin ~ finite([0.3:heads, 0.7:tails]).")
    >>> round(program.probability("coin ~= heads", rng=0).value, 2)
    0.3
    """
    return Program(Engine(text, file, builtins or {}, limits or Limits()))


def load(
    path: FilePath, *, builtins: Builtins | None = None, limits: Limits | None = None
) -> "Program":
    """Read a program from a UTF-8 file. The rest is as for `parse`."""
    # Old programs have comments in other encodings; anywhere else, such a byte is a syntax error.
    text = Path(path).read_text(encoding="utf-8", errors="replace")
    return parse(text, builtins=builtins, limits=limits, file=str(path))


class Program:
    """A model in the clause language. `parse` and `load` make one.

    Its queries estimate by likelihood weighting, and share these parameters:

    given : str, list of str or dict, optional
        The evidence: a goal such as ``"y ~= 1.5, \\\\+ alarm"``, several goals, or values by name,
        of which None and NaN are missing. Its variables are apart from the query's.
    n_samples : int
        The standard error falls with the square root of this.
    rng : int or Generator, optional
        One seed gives one result.

    They raise `EvidenceError` if no sample meets the evidence. A program holds no state, so
    threads may share it.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def __repr__(self) -> str:
        predicates = self._engine.compiler.database.predicates.values()
        return (
            f"<Program {self._engine.source[1]}: {sum(len(p.rules) for p in predicates)} clauses>"
        )

    def _sampler(self, given: Given, n_samples: int, rng: Seed, *more: str) -> Sampler:
        evidence = self._engine.questions.evidence(given, *more)
        count = as_count(n_samples, "n_samples", 1, _MOST_SAMPLES)
        return Sampler(self._engine.compiler, evidence, count, np.random.default_rng(rng))

    def probability(
        self, query: str, given: Given = None, *, n_samples: int = 100_000, rng: Seed = None
    ) -> Estimate:
        """The probability that a goal has a solution.

        Examples
        --------
        >>> program = parse("x ~ gaussian(0, 1).  y ~ gaussian(X, 1) := x ~= X.")
        >>> round(program.probability("x ~= X, X > 0", given="y ~= 1.5", rng=0).value, 1)
        0.9
        """
        question = self._engine.questions.goal(query)
        return queries.probability(self._sampler(given, n_samples, rng), question)

    def expectation(
        self,
        expression: str,
        query: str | None = None,
        given: Given = None,
        *,
        default: float | None = None,
        n_samples: int = 100_000,
        rng: Seed = None,
    ) -> Estimate:
        """The mean and variance of a number or a vector.

        Parameters
        ----------
        expression : str
            A random variable's name, or arithmetic on value terms and on the query's variables.
        query : str, optional
            A goal, of which each sample's first solution counts.
        default : float, optional
            What to count where the expression has no value. Without it, those samples are left out.

        Examples
        --------
        >>> program = parse("n ~ poisson(6).")
        >>> round(program.expectation("n", rng=0).value)
        6
        >>> round(program.expectation("N * N", "n ~= N", rng=0).value)
        42
        """
        question = self._engine.questions.expression(expression, query)
        return queries.expectation(self._sampler(given, n_samples, rng), question, default)

    def answers(
        self,
        query: str,
        given: Given = None,
        *,
        variables: Sequence[str] | None = None,
        n_samples: int = 100_000,
        rng: Seed = None,
    ) -> Answers:
        """Each answer to a goal, with its probability.

        Parameters
        ----------
        variables : list of str, optional
            Those that make an answer. By default, all whose names do not start with ``_``.

        Examples
        --------
        >>> answers = parse("die ~ uniform([a, a, a, b]).").answers("die ~= X", rng=0)
        >>> {face: round(estimate.value, 2) for face, estimate in answers.items()}
        {'a': 0.75, 'b': 0.25}
        """
        question = self._engine.questions.goal(query, variables)
        return queries.answers(self._sampler(given, n_samples, rng), question)

    def sample(
        self,
        columns: str | Sequence[str],
        given: Given = None,
        *,
        n_samples: int = 10_000,
        rng: Seed = None,
    ) -> "pd.DataFrame":
        """Weighted samples as a table.

        Parameters
        ----------
        columns : str or list of str
            Each is a random variable's name, a pattern such as ``"pos(_)"`` for all its instances,
            or a goal, whose variables take the values of its first solution.

        Returns
        -------
        DataFrame
            A row for each sample that meets the evidence, with missing values where a variable is
            undefined, a column for each part of a vector, and `weight`, which sums to one.
        """
        return queries.table(self._sampler(given, n_samples, rng), self._engine.tables(columns))

    def density(
        self, values: str, given: Given = None, *, n_samples: int = 100_000, rng: Seed = None
    ) -> Estimate:
        """The density of values such as ``"x ~= 0.0"``, or their mass if they are discrete.

        It is the ratio of two mean weights: of the values with the evidence, and of the evidence.

        Examples
        --------
        >>> round(parse("x ~ gaussian(0, 0.01).").density("x ~= 0").value, 3)
        3.989
        """
        rng = np.random.default_rng(rng)
        if isinstance(given, Iterator):  # it is read twice
            given = list(given)

        def weigh(*more: str) -> tuple[Weighting, float]:
            _, weighting = self._sampler(given, n_samples, rng, *more)(lambda machine, live: None)
            weights = weighting.dense()
            return weighting, float(weights @ weights)

        below, below_squares = weigh()
        try:
            above, squares = weigh(values)
        except UnweighableError:
            raise
        except EvidenceError:
            return Estimate(0.0, 0.0, 0.0, math.nan)
        value = math.exp(above.log_evidence - below.log_evidence)
        relative = max(squares + below_squares - 2 / n_samples, 0.0)
        return Estimate(value, value * math.sqrt(relative), 1 / squares, math.nan)

    def filter(
        self,
        n_particles: int = 1000,
        *,
        rng: Seed = None,
        observations: Observations = None,
        actions: Actions = None,
        resample_below: float = 0.9,
    ) -> Belief:
        """Start a particle filter from the `:0` clauses.

        Parameters
        ----------
        n_particles : int
        observations, actions : optional
            What the `:0` clauses may read, as for `Belief.step`.
        resample_below : float
            A step first resamples, systematically, if the effective sample size has fallen below
            this share of the particles.

        Examples
        --------
        >>> belief = parse('''
        ...     x:0 ~ gaussian(0, 1).
        ...     x:t+1 ~ gaussian(X, 1) := x:t ~= X.
        ...     observation(y):t+1 ~ gaussian(X, 2) := x:t+1 ~= X.
        ... ''').filter(10_000, rng=0)
        >>> belief.step(observations={"y": 2.0})
        >>> round(belief.expectation("x:t").value, 1)
        1.0
        """
        engine = self._engine
        count = as_count(n_particles, "n_particles", 1, _MOST_PARTICLES)
        if not 0 <= resample_below <= 1:
            raise ValueError(f"resample_below must be from 0 to 1, not {resample_below}")
        if not engine.compiler.database.timed:
            raise ClauseError("the program has nothing to filter: no head has :0, :t or :t+1")
        inputs = engine.inputs.inputs(observations, actions, None)
        return Belief(engine, count, np.random.default_rng(rng), resample_below, inputs)
