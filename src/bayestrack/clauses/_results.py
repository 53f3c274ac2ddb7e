"""What queries return."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Estimate:
    """A Monte Carlo estimate. `float(estimate)` is its value.

    Attributes
    ----------
    value : float, or ndarray for the expectation of a vector
    standard_error : float or ndarray
        How far `value` is likely to be from the exact answer.
    ess : float
        The effective sample size. Below a few dozen, neither figure is to be trusted.
    variance : float or ndarray
        Of the quantity itself, not of its estimate. For a probability p it is p(1 - p).
    """

    value: Any
    standard_error: Any
    ess: float
    variance: Any

    def __float__(self) -> float:
        return float(self.value)


@dataclass(frozen=True, eq=False)
class Answers(Mapping[Any, Estimate]):
    """The probability of each answer to a query, the likeliest first.

    A key is the value of the query's one variable, or a tuple with a value for each variable.
    Atoms are strings, lists and tuples are tuples, and other terms are `Compound`. A world may
    have several answers or none, so the probabilities need not sum to one.

    Attributes
    ----------
    variables : tuple of str
    estimates : dict
    """

    variables: tuple[str, ...]
    estimates: dict[Any, Estimate]

    def __getitem__(self, answer: Any) -> Estimate:
        return self.estimates[answer]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimates)

    def __len__(self) -> int:
        return len(self.estimates)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each answer: its variables, `probability`, `standard_error` and `ess`."""
        import pandas as pd

        rows = [
            (*([answer] if len(self.variables) == 1 else answer), e.value, e.standard_error, e.ess)
            for answer, e in self.items()
        ]
        return pd.DataFrame(rows, columns=[*self.variables, "probability", "standard_error", "ess"])
