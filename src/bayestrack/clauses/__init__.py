"""Distributional clauses: a probabilistic logic language, its queries and its particle filter.

A clause ``h ~ D := body`` says that, for each solution of the body, the random variable ``h``
exists and follows ``D``. A goal ``h ~= V`` reads its value. With the indices ``:0``, ``:t`` and
``:t+1``, clauses give a prior, a transition and an observation model (Nitti et al., 2013).

The engine runs each clause once for all samples. A value is an array over them, and a proof
carries the set of samples in which it holds.

Examples
--------
>>> program = parse('''
...     n ~ poisson(6).
...     pos(P) ~ uniform(1, 10) := n ~= N, between(1, N, P).
... ''')
>>> round(program.probability("pos(_) ~= X, X < 2", rng=0).value, 1)
0.5
"""

from bayestrack.clauses._belief import Belief
from bayestrack.clauses._errors import ClauseError, EvidenceError, LimitError, Limits
from bayestrack.clauses._program import Program, load, parse
from bayestrack.clauses._python import Compound
from bayestrack.clauses._results import Answers, Estimate

__all__ = [
    "Answers",
    "Belief",
    "ClauseError",
    "Compound",
    "Estimate",
    "EvidenceError",
    "LimitError",
    "Limits",
    "Program",
    "load",
    "parse",
]
