"""The logs of one room, as buildings export them."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from bayestrack._types import FilePath
from bayestrack.io._building_log._sheet import Sheet, read_sheet
from bayestrack.io._building_log._signals import Signal, find_signal, list_columns
from bayestrack.io._building_log._zones import find_zone, shared_zone

__all__ = ["read_building_log"]

_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


def read_building_log(
    files: FilePath | Iterable[FilePath],
    *,
    co2: str | None = None,
    damper: str | bool = True,
    count: str | bool = True,
    inputs: Sequence[str] = (),
    time: str | Sequence[str] = (),
    day_first: bool | None = None,
    timezone: str | None = None,
) -> pd.DataFrame:
    """Read the CSV or Parquet logs of one room into one table.

    Parameters
    ----------
    files : path or paths
        One wide file, one file for each sensor or period, or a folder of them.
    co2, damper, count : str
        The names of these columns, where the usual names do not find them. False leaves the
        damper or the counts out.
    inputs : sequence of str
        Further columns to keep, such as a temperature.
    time : str or (str, str)
        The column of timestamps, or those of the date and of the time of day.
    day_first : bool
        Whether 01/02/2024 is in February. Needed only if no date of the file settles it.
    timezone : str
        The building's zone, such as "Europe/Copenhagen". Times without an offset are taken to be
        in it, and the others are converted to it.

    Returns
    -------
    DataFrame
        A row for each time of the CO2's file, in order, with the columns ``co2``, ``damper``
        if there is one, the `inputs`, and ``count`` if there is one. NaN means missing.
        ``attrs["columns"]`` tells which of the files' columns each came from, and
        ``attrs["files"]`` lists the files.
    """
    zone = find_zone(timezone) if timezone else None
    paths = _log_paths(files)
    sheets = [read_sheet(path, _as_list(time), day_first, zone) for path in paths]
    _share_zone(sheets)
    gas = find_signal(sheets, "co2", co2)
    if gas is None:
        raise ValueError(
            f"{', '.join(map(str, paths))}: no column is the room's CO2; the columns are "
            f"{list_columns(sheets)}: choose with --co2 (co2= in Python)"
        )
    signals = {"co2": gas}
    wanted = [("damper", damper), *((name, name) for name in _as_list(inputs)), ("count", count)]
    for role, name in wanted:
        if name and (signal := find_signal(sheets, role, None if name is True else name)):
            _check_overlap(signal, gas)
            signals.setdefault(role, signal)
    log = _merge(signals)
    log.attrs["columns"] = {role: signal.columns[0][1] for role, signal in signals.items()}
    log.attrs["files"] = [str(path) for path in paths]
    return log


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _log_paths(files: FilePath | Iterable[FilePath]) -> list[Path]:
    paths: list[Path] = []
    for path in map(Path, [files] if isinstance(files, str | PathLike) else files):
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        if path.is_dir() and path.suffix.lower() != ".parquet":
            paths += sorted(x for x in path.iterdir() if x.suffix.lower() in _SUFFIXES)
        else:
            paths.append(path)
    if not paths:
        raise ValueError(f"there is no CSV or Parquet file in {files}")
    return paths


def _share_zone(sheets: list[Sheet]) -> None:
    zoned = [sheet for sheet in sheets if sheet.times.dt.tz is not None]
    plain = [sheet for sheet in sheets if sheet.times.dt.tz is None]
    if zoned and plain:
        raise ValueError(
            f"{zoned[0].path} has times with a UTC offset, but {plain[0].path} has not: "
            "give the building's zone with --timezone (timezone= in Python)"
        )
    if zoned:
        local = [sheet for sheet in zoned if str(sheet.times.dt.tz) != "UTC"] or zoned
        zone = shared_zone([sheet.times for sheet in local])
        for sheet in zoned:
            sheet.times = sheet.times.dt.tz_convert(zone)


def _check_overlap(signal: Signal, gas: Signal) -> None:
    times, gas_times = signal.readings.index, gas.readings.index
    if times[0] > gas_times[-1] or (times[-1] < gas_times[0] and len(times) > 1):
        sheet, name = signal.columns[0]
        raise ValueError(
            f"{sheet.path}: {name!r} runs from {times[0]} to {times[-1]}, but the CO2 from "
            f"{gas_times[0]} to {gas_times[-1]}: give logs of the same period"
        )


def _merge(signals: dict[str, Signal]) -> pd.DataFrame:
    gas, counts = signals["co2"], signals.get("count")
    times = [sheet.times for sheet, _ in gas.columns]
    gas_on_change = gas.on_change and not gas.regular
    if gas_on_change and counts and counts.regular:  # or the quiet hours would have no rows
        times.append(counts.readings.index.to_series())
    rows = pd.DatetimeIndex(pd.concat(times), name="time").unique().sort_values()
    log = pd.DataFrame({role: signal.held(rows) for role, signal in signals.items()})
    log["co2"] = gas.held(rows, pd.Timedelta(hours=6)) if gas_on_change else gas.readings
    if counts and counts.on_change:
        # The counter may have stopped before the CO2 sensor did.
        log["count"] = log["count"].where(rows < counts.readings.index[-1] + pd.Timedelta(days=1))
    elif counts:
        log["count"] = counts.held(rows, counts.heartbeat)
    return log
