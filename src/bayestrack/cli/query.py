"""`bayestrack query`: ask a clause program a question."""

from pathlib import Path
from typing import Annotated

import typer

from bayestrack.cli._common import SeedOption, announce_compiling, tell

_FEW_SAMPLES = 50


def command(
    program: Annotated[Path, typer.Argument(help="A file of distributional clauses.")],
    query: Annotated[str, typer.Argument(help="A goal, such as 'x ~= X, X > 3'.")],
    given: Annotated[
        list[str] | None, typer.Option(help="Evidence, such as 'y ~= 1.5'. May be repeated.")
    ] = None,
    answers: Annotated[
        bool, typer.Option("--answers", help="List each answer with its probability, as CSV.")
    ] = False,
    mean: Annotated[
        str | None,
        typer.Option(
            metavar="EXPRESSION", help="Give this expression's mean where the goal holds."
        ),
    ] = None,
    samples: Annotated[int, typer.Option(min=1, help="The number of samples.")] = 100_000,
    seed: SeedOption = 0,
) -> None:
    """Estimate the probability of a query to a clause program."""
    from bayestrack import clauses

    if answers and mean is not None:
        raise ValueError("give --answers or --mean, not both")
    model = clauses.load(program)
    if given:
        announce_compiling()
    if answers:
        table = model.answers(query, given, n_samples=samples, rng=seed).to_frame()
        print(table.to_csv(index=False, float_format="%.6g", lineterminator="\n"), end="")
        ess = table["ess"].min()
    else:
        if mean is None:
            estimate = model.probability(query, given, n_samples=samples, rng=seed)
        else:
            estimate = model.expectation(mean, query, given, n_samples=samples, rng=seed)
        ess = estimate.ess
        value, error = _digits(estimate.value, 6), _digits(estimate.standard_error, 2)
        print(f"{value} (standard error {error}, effective sample size {ess:.0f})")
    if ess < _FEW_SAMPLES:
        tell(f"warning: this rests on about {ess:.0f} samples; raise --samples")


def _digits(value: float, digits: int) -> str:
    import numpy as np

    return ", ".join(f"{number:.{digits}g}" for number in np.ravel(value))
