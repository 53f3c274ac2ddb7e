"""Finding one sensor's readings among a log's files, and putting them on common rows."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayestrack._plausible import checked_co2, checked_counts
from bayestrack.io._building_log._names import RANKS, words
from bayestrack.io._building_log._sheet import Sheet, naming

Column = tuple[Sheet, str]


@dataclass(frozen=True)
class Signal:
    readings: pd.Series  # one for each time, in order
    columns: list[Column]

    @property
    def on_change(self) -> bool:
        """Whether it is logged only when it changes, so that silence means no change."""
        return bool((self.readings.diff() == 0).mean() < 0.02)

    @property
    def regular(self) -> bool:
        gaps = self.readings.index.to_series().diff().dropna()
        return gaps.empty or bool(((gaps / gaps.median() - 1).abs() < 0.2).mean() > 0.8)

    @property
    def heartbeat(self) -> pd.Timedelta:
        """How long the logger stays silent while the value does not change."""
        gaps = self.readings.index.to_series().diff()
        share = 0.9 if self.regular else 1.0  # a regular log's longest silences are outages
        silence: pd.Timedelta = gaps[self.readings.diff() == 0].quantile(share, "lower")
        return silence

    def held(self, rows: pd.Index, limit: pd.Timedelta | None = None) -> pd.Series:
        """The latest reading at each row, if it is younger than `limit`."""
        tolerance = None if limit is None else limit - pd.Timedelta(microseconds=1)
        return self.readings.reindex(rows, method="ffill", tolerance=tolerance)


def find_signal(sheets: list[Sheet], role: str, name: str | None) -> Signal | None:
    """The readings of the column called `name`, or else of the one that best fits `role`."""
    columns = _named(sheets, name) if name else _likeliest(sheets, role)
    if not columns:
        return None
    parts = [_readings(column, role) for column in columns]
    for (one, first), (other, second) in itertools.combinations(
        zip(columns, parts, strict=True), 2
    ):
        if one[0] is other[0] or _disagree(first, second):
            where = one[0].path if one[0] is other[0] else f"{one[0].path} and {other[0].path}"
            if one[1] == other[1]:
                raise ValueError(
                    f"{where} have different values of {one[1]!r} at the same times: "
                    "give the files of one room"
                )
            raise ValueError(
                f"{where}: several columns could be the {role}, {_list(columns)}: "
                f"choose with --{role} ({role}= in Python)"
            )
    readings = pd.concat(parts).sort_index(kind="stable")
    return Signal(readings[~readings.index.duplicated(keep="last")], columns)


def list_columns(sheets: list[Sheet]) -> str:
    return _list([(sheet, name) for sheet in sheets for name in sheet.cells.columns]) or "none"


def _list(columns: list[Column]) -> str:
    return ", ".join(dict.fromkeys(repr(name) for _, name in columns))


def _named(sheets: list[Sheet], name: str) -> list[Column]:
    every = [(sheet, column) for sheet in sheets for column in sheet.cells.columns]
    found = [(sheet, column) for sheet, column in every if column == name]
    found = found or [(sheet, column) for sheet, column in every if words(column) == words(name)]
    found = found or [
        (sheet, column)
        for sheet, column in every
        if sheet.cells.shape[1] == 1 and words(sheet.path.stem) == words(name)
    ]
    if not found:
        raise ValueError(
            f"{', '.join(str(sheet.path) for sheet in sheets)}: there is no column {name!r}; "
            f"the columns are {list_columns(sheets)}"
        )
    return found


def _likeliest(sheets: list[Sheet], role: str) -> list[Column]:
    ranked = [
        (rank, sheet, name)
        for sheet in sheets
        for name in sheet.cells.columns
        if (rank := RANKS[role](name)) and sheet.cells[name].notna().any()
    ]
    if role == "count" and len(ranked) > 1:  # a count beats a presence flag, whatever its name
        counting = [
            (rank, sheet, name) for rank, sheet, name in ranked if sheet.readings(name).max() > 1
        ]
        names = {name for _, _, name in counting}
        ranked = [entry for entry in ranked if entry[2] in names] or ranked
    best = max((rank for rank, _, _ in ranked), default=0)
    return [(sheet, name) for rank, sheet, name in ranked if rank == best]


def _readings(column: Column, role: str) -> pd.Series:
    sheet, name = column
    readings = sheet.readings(name)
    check = {"co2": checked_co2, "count": checked_counts}.get(role)
    with naming(sheet.path):
        if check:
            readings[:] = check(readings.to_numpy(), f"column {name!r}")
        if readings.empty:
            raise ValueError(f"column {name!r} has no numbers: choose another, or remove it")
    return readings.dropna()


def _disagree(first: pd.Series, second: pd.Series) -> bool:
    """Whether these are two sensors, rather than two periods of one."""
    start, end = max(first.index[0], second.index[0]), min(first.index[-1], second.index[-1])
    if end - start <= pd.Timedelta(hours=1):  # an hour may come twice
        return False
    first, second = (x[~x.index.duplicated(keep="last")] for x in (first, second))
    near = second.reindex(first.index, method="nearest", tolerance=pd.Timedelta(minutes=15))
    both = near.notna()
    return bool(both.sum() > 30 and (~np.isclose(first[both], near[both], rtol=1e-3)).mean() > 0.1)
