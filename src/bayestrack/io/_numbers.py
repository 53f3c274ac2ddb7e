"""Rows of numbers in a text file, as programs and spreadsheets save them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayestrack._types import FilePath, Floats

MAX_BYTES = 256 * 2**20
# A row of numbers that has both a comma between digits and another separator.
_DECIMAL_COMMA = re.compile(r"^(?=.*\d,\d)(?=.*[;\t])[-\d.,; \t]+$", re.MULTILINE)


class Table(NamedTuple):
    header: list[str]  # the last line of words above the numbers, in lower case
    rows: dict[int, list[float]]  # by line number


def read_text(path: FilePath) -> str:
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path} is not a file: check its name")
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of 256 MiB: check that it is the right file")
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


def parse_table(text: str, path: FilePath) -> Table:
    """Skip empty lines, `# comments` and lines of words above the first row."""
    header: list[str] = []
    rows = {}
    if _DECIMAL_COMMA.search(text) and not re.search(r",\d+[,.]", text):
        text = re.sub(r"(?<=\d)\.(?=\d{3}\b)", "", text)  # so these points mark thousands
    for number, line in enumerate(text.split("\n"), start=1):
        fields = _split(line.partition("# ")[0])
        values = [value for value in map(_to_float, fields) if value is not None]
        if fields and len(values) == len(fields):
            rows[number] = values
        elif fields and (rows or 2 * len(values) > len(fields)):
            bad = next(field for field in fields if _to_float(field) is None)
            raise ValueError(f"{path}, line {number}: {bad[:30]!r} is not a number; correct it")
        elif fields:
            header = [field.lower() for field in fields]
    if not rows:
        raise ValueError(f"{path} holds no row of numbers: save it as plain UTF-8 text")
    return Table(header, rows)


def read_numbers(path: FilePath) -> Floats:
    """A 2D array from a table whose rows have one length."""
    rows = parse_table(read_text(path), path).rows
    width = len(next(iter(rows.values())))
    for number, row in rows.items():
        if len(row) != width:
            raise ValueError(
                f"{path}, line {number}: {len(row)} numbers, but the first row has {width}"
            )
    return np.array(list(rows.values()))


def _split(line: str) -> list[str]:
    line = re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", line)
    line = re.sub(r"[\[\]()\"']", "", line.replace("\N{MINUS SIGN}", "-")).strip().strip(",;|")
    if not line.strip(",;| \t"):
        return []
    # Beside another separator, a comma between digits is a decimal comma.
    if re.search(r"[;|]|[^,\s]\s+[^,\s]", line) and not re.search(r",\d+,|,\s|\.", line):
        line = line.replace(",", ".")
    return re.split(r"\s*[,;|]\s*|\s+", line.strip())


def _to_float(field: str) -> float | None:
    try:
        return float(field)
    except ValueError:
        return None
