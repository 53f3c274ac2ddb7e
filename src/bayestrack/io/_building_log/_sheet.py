"""One file of a log: its times, and its columns under the names that say what they hold."""

import zoneinfo
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bayestrack.io._building_log._names import is_elsewhere, is_known, words
from bayestrack.io._building_log._table import read_table
from bayestrack.io._building_log._times import parse_times, time_columns
from bayestrack.io._building_log._values import parse_numbers
from bayestrack.io._building_log._zones import in_zone

_VALUE = {"value", "values", "val", "reading", "state", "measurement"}
_SENSOR = {"sensor", "point", "tag", "variable", "parameter", "metric", "name", "entity"}
_PLACE = {"room", "zone", "space", "location"}


@dataclass
class Sheet:
    path: Path
    times: pd.Series  # by line number
    cells: pd.DataFrame  # the same lines

    def readings(self, column: str) -> pd.Series:
        """The column's numbers in time order. Those that share a time stay in the file's order."""
        with naming(self.path):
            numbers = parse_numbers(self.cells[column])
        return numbers.set_axis(pd.DatetimeIndex(self.times)).dropna().sort_index(kind="stable")


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put the file's name before what is wrong with it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_sheet(
    path: Path, time: Sequence[str], day_first: bool | None, zone: zoneinfo.ZoneInfo | None
) -> Sheet:
    with naming(path):
        table = read_table(path)
        chosen = [
            column for name in time for column in table.columns if words(column) == words(name)
        ]
        if time and not chosen and table.shape[1] > 2:
            raise ValueError(f"it has no column {time[0]!r}, only {', '.join(map(repr, table))}")
        chosen = chosen or time_columns(table)
        times = parse_times(table[chosen], day_first).dt.as_unit("us")
        cells = table.drop(columns=chosen).loc[times.index]
        _check_one_room(cells)
        return Sheet(path, in_zone(times, zone) if zone else times, _named(cells, path.stem))


def _check_one_room(cells: pd.DataFrame) -> None:
    for column in cells:
        found = set(words(str(column)))
        if found & _PLACE and found <= _PLACE | {"id", "name", "number", "no"}:
            rooms = list(dict.fromkeys(str(x).strip() for x in cells[column].dropna().unique()))
            if len(rooms) > 1:
                raise ValueError(
                    f"column {column!r} names several rooms, such as {rooms[0]!r} and "
                    f"{rooms[1]!r}: give the log of one room"
                )


def _named(cells: pd.DataFrame, stem: str) -> pd.DataFrame:
    """A column that is only called "value" takes its name from a sensor column or the file."""
    values = [name for name in cells.columns if set(words(name)) & _VALUE and not is_known(name)]
    if cells.shape[1] == 1:
        values = list(cells.columns)
    if len(values) != 1:
        return cells
    value = values[0]
    sensors = [name for name in cells.columns if set(words(name)) & _SENSOR and name != value]
    if sensors and not any(map(is_known, cells.columns)):
        labels = cells[max(sensors, key=lambda name: cells[name].nunique())].astype(str).str.strip()
        names = labels.dropna().unique()
        if len(names) <= 200 and any(map(is_known, names)):
            return pd.DataFrame({name: cells[value].where(labels == name) for name in names})
    if set(words(value)) <= _VALUE | {"ppm"} and not any(map(is_known, cells.columns)):
        return cells.rename(columns={value: stem})
    if is_known(value):
        misleading = is_elsewhere(stem) and "co2" in words(stem)  # "co2" in outdoor_co2.csv
        return cells.rename(columns={value: stem}) if misleading else cells
    if cells.shape[1] == 1 and is_known(stem) and "co2" not in words(value):
        return cells.rename(columns={value: stem}) if not is_elsewhere(value) else cells
    return cells
