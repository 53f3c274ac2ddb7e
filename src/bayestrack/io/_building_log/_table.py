"""A file's cells under their column names."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from bayestrack.io._building_log._names import is_known, is_time

MAX_BYTES = 2**30
_HEAD_LINES = 200  # the header must be among the first half of these
_VALUE = re.compile(r"[-+]?[\d.,\s]+([eE][-+]?\d+)?|\d+[-/. ]\w+[-/. ]\d.*|\w+ \d+, \d{4}.*")


def read_table(path: Path) -> pd.DataFrame:
    """The cells, indexed by line number. Those of a text file are all strings."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("it is larger than 1 GiB: export fewer columns, or a shorter period")
    table = _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _read_text(path)
    table = table.dropna(how="all")
    if table.empty:
        raise ValueError("it has no rows of data")
    seen: Counter[str] = Counter()
    names = []
    for name in (str(column).strip() for column in table.columns):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return table.set_axis(names, axis="columns")


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(path, engine="pyarrow")
    except ImportError as error:
        raise ImportError(f'{path} needs pyarrow: pip install "bayestrack[parquet]"') from error
    indexed = isinstance(table.index, pd.DatetimeIndex) or any(table.index.names)
    table = table.reset_index(drop=not indexed, allow_duplicates=True)
    return table.set_axis(table.index + 1)


def _read_text(path: Path) -> pd.DataFrame:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text[:4096]:
        raise ValueError("it is not UTF-8 text: save it as CSV (UTF-8) or as .parquet")
    lines = text[: 2**22].split("\n", _HEAD_LINES)[:_HEAD_LINES]
    try:
        separator, rows, width = _split(lines)
    except csv.Error as error:
        raise ValueError(f"it is not a table ({error}): save it as CSV") from None
    header = _header_line(rows, width)
    names = rows[header] if header >= 0 else ["time", "value"]
    body = [row for row in rows[header + 1 :] if len(row) == width and any(row)]
    n_named = len(names) - (not names[-1])
    if len(names) == width - 1 and any(row[n_named] for row in body):
        # R writes row numbers and no name for them. Anything else would shift the columns.
        if not all(re.fullmatch(r"\d+(\.0)?", row[0]) for row in body):
            raise ValueError(f"its rows have {width} fields but its header has {len(names)}")
        names = ["row", *names]
    names = names + [""] * (width + 1 - len(names))
    try:
        table = pd.read_csv(
            io.StringIO(text.split("\n", header + 1)[-1] + "\n" + separator * (len(names) - 1)),
            sep=separator,
            names=range(len(names)),
            dtype=str,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"counting from below its header: {str(error).strip()}") from None
    table.index = pd.RangeIndex(header + 2, header + 2 + len(table))
    if len(names) > width and not names[-1] and table.iloc[:, -1].notna().any():
        line = table.iloc[:, -1].dropna().index[0]
        raise ValueError(f"line {line} has more fields than the header: mend that line")
    used = [bool(name) or table[number].notna().any() for number, name in enumerate(names)]
    return table.set_axis(names, axis="columns").loc[:, used]


def _split(lines: list[str]) -> tuple[str, list[list[str]], int]:
    """The separator, the lines split by it, and the usual number of fields."""
    for separator in "\t;|,":  # the comma is last, as it may be a decimal mark
        rows = [
            [
                cell.strip()
                for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            for line in lines
        ]
        widths = [len(row) for row in rows if any(row)]
        if not widths:
            raise ValueError("it is empty")
        width = Counter(reversed(widths[len(widths) // 2 :])).most_common(1)[0][0]
        if width > 1:
            return separator, rows, width
    raise ValueError("it needs a time column and a value, split by commas, semicolons or tabs")


def _header_line(rows: list[list[str]], width: int) -> int:
    """The line that is most like a header; -1 for a bare list of times and values."""
    likeness = {
        number: (
            any(map(is_time, row)) + any(map(is_known, row)),
            any(map(is_time, row)),
            sum(map(bool, row)),
        )
        for number, row in enumerate(rows[: _HEAD_LINES // 2])
        if len(row) >= max(2, width - 1) and any(row) and not any(map(_VALUE.fullmatch, row))
    }
    if likeness:
        return max(likeness, key=likeness.__getitem__)
    if width == 2:
        return -1
    raise ValueError("it has no header: add a line of column names, such as time,co2,damper,count")
