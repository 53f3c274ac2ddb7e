"""Timestamps as loggers and spreadsheets spell them."""

import datetime
import re
from contextlib import suppress

import numpy as np
import pandas as pd

from bayestrack._types import Ints
from bayestrack.io._building_log._names import is_time, words
from bayestrack.io._building_log._values import parse_numbers
from bayestrack.io._building_log._zones import with_offsets

_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?"
_DATE = r"\d{1,4}[-/. ]+\w+[-/., ]+\d{2,4}|\d{4}[-/.]\d+[-/.]\d|[A-Za-z]{3,}\.? \d+,? \d{4}"
_TIME_OF_DAY = re.compile(
    rf"(?i)(?:[T_]|,? +)(?P<clock>{_CLOCK}) ?(?P<half>[AP]M)? ?"
    r"(?P<zone>[A-Z]{1,5})? ?(?P<offset>[-+]\d\d?(?::?\d\d)?)?$"
)
_SPREADSHEET_DAYS = (30_000, 80_000)  # 1982 to 2119
_UNIX_SECONDS = (3e8, 5e9)  # 1979 to 2128


def time_columns(table: pd.DataFrame) -> list[str]:
    """The column of timestamps, or the columns of the date and of the time of day."""
    kinds = {name: _kind(table[name], name) for name in table.columns}
    stamps, dates, clocks = (
        [name for name in kinds if kinds[name] == kind] for kind in ("stamp", "date", "clock")
    )
    if len(dates) == len(clocks) == 1 and not stamps:
        return dates + clocks
    named = [name for name in stamps if is_time(name)] or stamps
    if len(named) == 1:
        return named
    # The same instant is often given twice, as text and as a number, or as local time and UTC.
    local = [name for name in named if not {"utc", "gmt", "unix", "epoch"} & set(words(name))]
    if len(local) == 1:
        return local
    candidates = named or dates + clocks
    found = "several columns could be the time" if named else "no column has both date and time"
    raise ValueError(
        f"{found}, among {', '.join(map(repr, candidates or list(table.columns)))}: "
        "choose with --time (time= in Python), twice for a date and a time of day"
    )


def parse_times(cells: pd.DataFrame, day_first: bool | None) -> pd.Series:
    """The time of each line that has one. Lines of units, totals and the like are left out."""
    first = cells.iloc[:, 0]
    if cells.shape[1] == 1 and pd.api.types.is_datetime64_any_dtype(first):
        return first.dropna()
    text = _as_text(first.dropna())
    text = text[text.str.contains(r"\d") & ~text.str.match(r"(?i)#|total|sum|average|end\b")]
    if text.empty:
        raise ValueError(f"column {first.name!r} has no timestamps")
    if cells.shape[1] == 2:
        day = text.str.replace(r"[ T]00:00(:00)?$", "", regex=True)
        if day.str.fullmatch(r"\d{5}").all():
            day = _from_spreadsheet(day.astype(float)).astype(str)
        text = day + " " + cells.iloc[:, 1][text.index].astype(str).fillna("?").str.strip()
    elif text.str.fullmatch(r"20\d{10}(\d\d)?").all():  # 202401311405
        text = text.str[:8] + "T" + text.str[8:]
    elif text.str.fullmatch(r"[\d.,]+([eE]\+?\d+)?").all() and text.str.count(r"\.").max() < 2:
        return _from_numbers(parse_numbers(text))
    if text.str.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*( ?[-+][\d:]+|Z)?").all():
        with suppress(ValueError):  # mixed offsets and faults take the long way
            return pd.to_datetime(text, format="ISO8601")
    return _from_text(text, day_first)


def _as_text(cells: pd.Series) -> pd.Series:
    text = cells.astype(str).str.strip()
    if text.iloc[:200].str.contains(r"\d{4} \d\d?\.\d\d").any():  # 31.01.2024 14.05
        text = text.str.replace(r"( \d\d?)\.(\d\d)", r"\1:\2", regex=True)
        text = text.str.replace(r"( \d\d?:\d\d)\.", r"\1:", regex=True)
    return text


def _kind(cells: pd.Series, name: str) -> str | None:
    sample = cells.dropna().iloc[:200]
    if sample.empty:
        return None
    if pd.api.types.is_datetime64_any_dtype(cells):
        return "date" if (cells.dropna() == cells.dropna().dt.normalize()).all() else "stamp"
    text = _as_text(sample)
    if text.str.match(rf"(?i){_CLOCK} ?([AP]M)?(Z|[-+][\d:]+)?$").mean() >= 0.5:
        return "clock"
    if (
        text.str.match(rf"(?:[A-Za-z]+,? )?(?:{_DATE})|\d{{8}}T").mean() >= 0.5
        and not text.str.fullmatch(r"\d+([ .]\d{3})*([.,]\d+)?").any()
    ):
        timed = text.str.contains(r":|T\d") & ~text.str.contains(r"[ T]00:00(?::00)?$")
        return "stamp" if timed.any() else "date"
    if is_time(name) and text.str.fullmatch(r"20\d{6}|[3-7]\d{4}").all():
        return "date"
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    return "stamp" if is_time(name) and numbers.median() >= _SPREADSHEET_DAYS[0] else None


def _from_numbers(numbers: pd.Series) -> pd.Series:
    if numbers.between(*_SPREADSHEET_DAYS).all() and (numbers % 1).any():
        return _from_spreadsheet(numbers)
    for per_second in (1, 1e3, 1e6, 1e9):
        if (numbers / per_second).between(*_UNIX_SECONDS).all():
            return pd.to_datetime((numbers / per_second * 1e3).round(), unit="ms", utc=True)
    raise ValueError(
        f"the times, such as {numbers.iloc[0]:.15g}, are neither Unix times nor spreadsheet "
        "dates: write them like 2024-01-31 14:05"
    )


def _from_spreadsheet(days: pd.Series) -> pd.Series:
    return pd.to_datetime(days, unit="D", origin="1899-12-30").dt.round("s")


def _from_text(text: pd.Series, day_first: bool | None) -> pd.Series:
    # A log has few dates and few times of day, and each of them is read once.
    day_of, days, clock_of, clocks = _halves(text.tolist())
    parts = _times_of_day(pd.Series(clocks, dtype=str)).iloc[clock_of].set_axis(text.index)
    times = (
        parts["since_midnight"]
        + pd.to_datetime(pd.Series(_dates(days, day_first))).to_numpy()[day_of]
    )
    if times.isna().any():
        line = times.index[times.isna()][0]
        raise ValueError(
            f"line {line} has the time {text[line]!r}, which cannot be read: "
            "write it like 2024-01-31 14:05"
        )
    offsets = parts["utc_offset"]
    if offsets.notna().all():
        return with_offsets(times, offsets.map({x: _offset(x) for x in offsets.unique()}))
    if (offsets.notna() != parts["zone"].notna()).any() and parts["offset"].notna().any():
        raise ValueError(
            f"line {offsets.isna().idxmax()} has no UTC offset, but others do: give all or none"
        )
    return times


def _halves(stamps: list[str]) -> tuple[Ints, list[str], Ints, list[str]]:
    """Which date each stamp has, and the dates; then the same for its time of day."""
    days: dict[str, int] = {}
    clocks: dict[str, int] = {}
    day_of, clock_of = [], []
    day, cut, number = "", 0, 0
    for stamp in stamps:
        # Most lines have the last one's date and a time that was seen before, and need no search.
        clock = clocks.get(stamp[cut:]) if cut and stamp.startswith(day) else None
        if clock is None:
            cut = found.start() if (found := _TIME_OF_DAY.search(stamp)) else len(stamp)
            day = stamp[:cut]
            number = days.setdefault(day, len(days))
            clock = clocks.setdefault(stamp[cut:], len(clocks))
        day_of.append(number)
        clock_of.append(clock)
    return np.array(day_of), list(days), np.array(clock_of), list(clocks)


def _times_of_day(spellings: pd.Series) -> pd.DataFrame:
    parts = spellings.str.extract(_TIME_OF_DAY)
    clock = parts["clock"].fillna("0:00").str.replace(",", ".")
    clock = clock.mask(clock.str.count(":") == 1, clock + ":00")
    valid = clock.str.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d:[0-5].*|24:00:00")
    since_midnight = pd.to_timedelta(clock.where(valid), errors="coerce")
    half, late = parts["half"].str.upper(), since_midnight >= pd.Timedelta(hours=12)
    half_days = ((half == "PM") & ~late).astype(int) - ((half == "AM") & late).astype(int)
    # Names such as CST stand for several zones, so they only mark the time as local.
    universal = parts["zone"].str.upper().isin(["Z", "UTC", "GMT"])
    return parts.assign(
        since_midnight=since_midnight + pd.to_timedelta(12 * half_days, unit="h"),
        utc_offset=parts["offset"].mask(parts["offset"].isna() & universal, "+00"),
    )


def _offset(text: str) -> pd.Timedelta:
    digits = text[1:].replace(":", "")
    hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
    return pd.Timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if text[0] == "-" else 1)


def _dates(spellings: list[str], day_first: bool | None) -> list[datetime.datetime | None]:
    """Each spelling as a date, all in one order of day and month. None where that fails."""
    year_last = [re.fullmatch(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d|\d{4})", x) for x in spellings]
    fields = [[int(n) for n in match.groups()] for match in year_last if match]
    if fields and day_first is None:
        day_first = _is_day_first(fields, next(match[0] for match in year_last if match))
    dates = []
    for spelling, match in zip(spellings, year_last, strict=True):
        if match:
            first, second, year = map(int, match.groups())
            dates.append(_date(year, *((second, first) if day_first else (first, second))))
        elif re.search(
            r"^\d{4}\D+\d+\D+\d|^\d{8}|\d.*[A-Za-z]{3}.*\d|[A-Za-z]{3}.*\d\D+\d", spelling
        ):
            date = pd.to_datetime(spelling, errors="coerce", format="mixed")
            dates.append(None if pd.isna(date) else date.to_pydatetime())
        else:
            dates.append(None)
    return dates


def _is_day_first(fields: list[list[int]], example: str) -> bool:
    first, second, last = np.array(fields).T
    if last.max() <= 31 and len(set(first)) < len(set(last)) - 1:
        raise ValueError(f"dates such as {example} may begin with the year: write it in 4 digits")
    if first.max() <= 12 and second.max() <= 12 and (first != second).any():
        raise ValueError(
            f"day and month could be either way round in dates such as {example}: "
            "choose with --day-first or --month-first (day_first= in Python)"
        )
    return bool((first > 12).sum() >= (second > 12).sum())


def _date(year: int, month: int, day: int) -> datetime.datetime | None:
    try:
        return datetime.datetime(year + 2000 * (year < 100), month, day)
    except ValueError:
        return None
