"""`bayestrack occupancy`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayestrack.cli._common import OverwriteOption, SeedOption, announce_compiling, tell

command = typer.Typer(help="Count the people in a room from its CO2.", no_args_is_help=True)

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="One room's CSV or Parquet logs.")
]
Column = Annotated[
    str | None, typer.Option(metavar="NAME", help="Its column, if not found by name.")
]
Damper = Annotated[str | None, typer.Option(metavar="NAME", help="Its column, or 'none'.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="NAME", help="A further column to learn from."),
]
Time = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Its column; twice for a date and a time.")
]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024.")
]
Zone = Annotated[str | None, typer.Option(metavar="ZONE", help="Such as Europe/Copenhagen.")]
Coverage = Annotated[float, typer.Option(min=0, max=1, help="Of the intervals.")]
Plot = Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the estimates here.")]


@command.command()
def evaluate(
    files: Files,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The scores, as CSV.")
    ] = None,
    plot: Plot = None,
    blocks: Annotated[int, typer.Option(min=2, help="Runs of days to hold out in turn.")] = 5,
    coverage: Coverage = 0.9,
    co2: Column = None,
    damper: Damper = None,
    count: Column = None,
    inputs: Inputs = None,
    time: Time = None,
    day_first: DayFirst = None,
    timezone: Zone = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Score the estimators on held-out days of a room that has head counts."""
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline

    from bayestrack import occupancy
    from bayestrack.cli._occupancy_files import RoomFiles, naming

    room = RoomFiles(output, plot, overwrite)
    announce_compiling()
    options = _options(co2, damper, inputs, time, day_first, timezone)
    log = room.read_labelled(files, count, options)
    estimators = {
        name: occupancy.OccupancyEstimator(causal, inputs=inputs or (), random_state=seed)
        for name, causal in (("default, causal", True), ("default, whole log", False))
    }
    sensors = make_column_transformer(("passthrough", [x for x in ("co2", "damper") if x in log]))
    estimators["paper's forest"] = make_pipeline(sensors, occupancy.paper_forest(seed))
    with naming(files):
        result = occupancy.evaluate(
            log, log["count"], estimators, n_blocks=blocks, coverage=coverage
        )
    scores = result.to_frame()
    print(scores.rename_axis(None).to_string(float_format="{:.2f}".format, na_rep="-"))
    room.write(scores.round(4), log, result.estimates["default, causal"])


@command.command()
def estimate(
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="CSV: time,count,low,high.")],
    train: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A log with head counts; may be repeated."),
    ] = None,
    volume: Annotated[float | None, typer.Option(metavar="M3", help="In place of --train.")] = None,
    airflow: Annotated[
        float | None,
        typer.Option(metavar="M3_PER_H", help="Fresh air, with any damper fully open."),
    ] = None,
    damper_open: Annotated[
        float | None, typer.Option(help="With --airflow: the damper's reading when fully open.")
    ] = None,
    trust_airflow: Annotated[
        bool, typer.Option("--trust-airflow", help="Do not check it against the CO2's decay.")
    ] = False,
    causal: Annotated[
        bool, typer.Option("--causal/--whole-log", help="Use only the past of each row.")
    ] = False,
    plot: Plot = None,
    coverage: Coverage = 0.9,
    co2: Column = None,
    damper: Damper = None,
    count: Column = None,
    inputs: Inputs = None,
    time: Time = None,
    day_first: DayFirst = None,
    timezone: Zone = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Estimate the head count at each row of a log."""
    from bayestrack import occupancy
    from bayestrack.cli._occupancy_files import RoomFiles, naming

    if [volume, airflow].count(None) != (2 if train else 0):
        raise ValueError("give either --train FILE, or both --volume M3 and --airflow M3_PER_H")
    if (inputs and not train) or (train and damper_open is not None):
        raise ValueError("--input goes with --train, and --damper-open with --airflow")
    room = RoomFiles(output, plot, overwrite)
    announce_compiling()
    options = _options(co2, damper, inputs, time, day_first, timezone)
    log = room.read(files, count=False, **options)
    if volume is not None and airflow is not None:
        nominal = occupancy.MassBalanceEstimator(
            volume, airflow, causal=causal, damper_open=damper_open, check_airflow=not trust_airflow
        )
        estimates = nominal.fit(log).estimate(log, coverage)
        if nominal.damper_open_ and not damper_open:
            tell(
                f"The damper is taken to be fully open at {nominal.damper_open_:g} (--damper-open)."
            )
        if nominal.airflow_ < airflow:
            tell(
                f"CO2 falls too slowly for {airflow:g} m3/h, so {nominal.airflow_:.0f} is used "
                "(--trust-airflow keeps yours)."
            )
    elif train:
        past = room.read_labelled(train, count, options)
        if ("damper" in past) != ("damper" in log):
            tell("Only one of the two logs has a damper, so it is not used.")
            past = past.drop(columns="damper", errors="ignore")
        learner = occupancy.OccupancyEstimator(causal, inputs=inputs or (), random_state=seed)
        with naming(train):
            estimates = learner.fit(past, past["count"]).estimate(log, coverage)
        if learner.trust_ < 0.5:
            tell("CO2 says little of this room's head count: the estimates follow its usual day.")
    room.write(estimates.round(2), log, estimates)


def _options(
    co2: str | None,
    damper: str | None,
    inputs: list[str] | None,
    time: list[str] | None,
    day_first: bool | None,
    timezone: str | None,
) -> dict[str, Any]:
    return {
        "co2": co2,
        "damper": (damper or "").lower() != "none" and (damper or True),
        "inputs": inputs or (),
        "time": time or (),
        "day_first": day_first,
        "timezone": timezone,
    }
