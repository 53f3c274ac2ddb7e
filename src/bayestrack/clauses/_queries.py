"""The queries that programs and beliefs share."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayestrack.clauses._errors import ClauseError
from bayestrack.clauses._estimation import column, concatenate
from bayestrack.clauses._machine import Machine
from bayestrack.clauses._population import Case, Subset
from bayestrack.clauses._python import to_python
from bayestrack.clauses._questions import Question
from bayestrack.clauses._results import Answers, Estimate
from bayestrack.clauses._sampling import Source
from bayestrack.clauses._terms import flatten, rebuild, show

if TYPE_CHECKING:
    import pandas as pd

_MOST_FRACTIONS = 100


def probability(source: Source, question: Question) -> Estimate:
    parts, weighting = source(
        lambda machine, live: machine.population.subset(question.holds(machine, live)).flags()
    )
    return weighting.proportion(np.concatenate(parts))


def _column_of(machine: Machine, solutions: list[Case], place: int) -> NDArray[Any]:
    return column([(mask, outputs[place]) for mask, outputs in solutions], machine.population)


def values(source: Source, question: Question) -> tuple[NDArray[Any], Any]:
    """The last output of each world's first solution, and the weighting."""
    parts, weighting = source(
        lambda machine, live: _column_of(machine, question.solutions(machine, live, once=True), -1)
    )
    return concatenate(parts), weighting


def expectation(source: Source, question: Question, default: float | None) -> Estimate:
    found, weighting = values(source, question)
    (label,) = question.labels
    if found.dtype == object:
        example = next(value for value in found if type(value) not in (int, float, type(None)))
        raise ClauseError(
            f"{label} has no expectation, since it can be {example!r}. Use answers() or sample()"
        )
    weights = weighting.dense()
    missing = np.isnan(found).reshape(len(found), -1).any(axis=1)
    found[missing] = default or 0.0
    if default is None and missing.any():
        weights = np.where(missing, 0.0, weights)
        if not weights.any():
            raise ClauseError(f"{label} has no value in any sample")
        weights /= weights.sum()
    estimate: Estimate = weighting.mean(found, weights)
    return estimate


def answers(source: Source, question: Question) -> Answers:
    def read(machine: Machine, live: int) -> tuple[int, dict[Any, int]]:
        population = machine.population
        masks: dict[Any, int] = defaultdict(int)
        for mask, outputs in question.solutions(machine, live, once=False):
            for label, output in zip(question.labels, outputs, strict=True):
                _refuse_continuous(machine, label, output, mask)
            shape, leaves = flatten(("", 0, *outputs))
            for worlds, known in population.split_leaves(leaves, mask):
                answer = tuple(map(to_python, rebuild(shape, known)[2:]))
                masks[answer[0] if len(answer) == 1 else answer] |= worlds
        return population.n, masks

    parts, weighting = source(read)
    estimates = {
        answer: weighting.proportion(
            np.concatenate([Subset(masks.get(answer, 0), size).flags() for size, masks in parts])
        )
        for answer in dict.fromkeys(answer for _, masks in parts for answer in masks)
    }
    ranked = sorted(estimates.items(), key=lambda item: -item[1].value)
    return Answers(question.labels, {answer: e for answer, e in ranked if e.value > 0})


def _refuse_continuous(machine: Machine, label: str, output: Any, mask: int) -> None:
    population = machine.population
    subset = population.subset(mask)
    for leaf in flatten(output)[1]:
        if population.is_continuous(leaf, mask):
            distinct = len(np.unique(subset.take(leaf)))
            if distinct > max(_MOST_FRACTIONS, subset.size // 10):
                raise ClauseError(
                    f"{label} is continuous, so each answer has no probability. Use expectation() "
                    f"or sample(), or write _{label} to leave it out of the answers"
                )


def table(source: Source, questions: list[Question]) -> "pd.DataFrame":
    import pandas as pd

    def read(machine: Machine, live: int) -> tuple[int, dict[str, NDArray[Any]]]:
        columns: dict[str, NDArray[Any]] = {}
        for question in questions:
            columns |= _columns(machine, question, live)
        return machine.population.n, columns

    parts, weighting = source(read)
    frame: dict[str, NDArray[Any]] = {}
    for label in dict.fromkeys(label for _, columns in parts for label in columns):
        whole = concatenate([columns.get(label, np.full(size, np.nan)) for size, columns in parts])
        if whole.ndim == 1:
            frame[label] = whole
        else:
            frame |= {f"{label}[{place}]": part for place, part in enumerate(whole.T)}
    if "weight" in frame:  # a random variable of that name keeps its column, as a value term
        frame = {
            "~=(weight)" if label == "weight" else label: part for label, part in frame.items()
        }
    frame["weight"] = weighting.dense()
    return pd.DataFrame({label: part[weighting.live] for label, part in frame.items()})


def _columns(machine: Machine, question: Question, live: int) -> dict[str, NDArray[Any]]:
    name = question.name
    solutions = question.solutions(machine, live, once=name is None)
    if name is None:
        if not question.labels:
            raise ClauseError("nothing to sample: name a random variable, or a goal with variables")
        return {
            label: _column_of(machine, solutions, place)
            for place, label in enumerate(question.labels)
        }
    instances: dict[str, list[Case]] = {} if name.variables() else {str(name): []}
    for mask, (instance, value) in solutions:
        label = show(instance) + (name.time.value if name.time else "")
        instances.setdefault(label, []).append((mask, value))
    return {label: column(cases, machine.population) for label, cases in instances.items()}
