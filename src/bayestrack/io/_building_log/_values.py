"""Numbers as loggers and spreadsheets spell them."""

import numpy as np
import pandas as pd

_STATES = dict.fromkeys(["true", "on", "yes", "open", "occupied", "active"], "1") | dict.fromkeys(
    ["false", "off", "no", "closed", "unoccupied", "vacant", "inactive"], "0"
)
_UNIT = r"(?<=\d)(ppm|%|°?[cf]|lx|lux|m3/h|l/s|cfm|people|persons?)$"


def parse_numbers(cells: pd.Series) -> pd.Series:
    """Floats. Cells with no digit ("n/a", "Bad") and spreadsheet errors are missing."""
    if pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
    else:
        codes, spellings = pd.factorize(cells)
        text = pd.Series(spellings).astype(str).str.normalize("NFKC").str.lower()
        text = text.str.replace(r"[\s'’]", "", regex=True).str.replace("−", "-")
        text = text.str.replace(_UNIT, "", regex=True).replace(_STATES)
        text = text[text.str.contains(r"\d") & ~text.str.startswith("#")]
        parsed = pd.to_numeric(_with_decimal_point(text), errors="coerce")
        if parsed.isna().any():
            line = cells.index[codes == parsed.isna().idxmax()][0]
            raise ValueError(
                f"line {line} has {cells[line]!r} in column {cells.name!r}, which is not a "
                "number: correct it, or leave it empty"
            )
        numbers = parsed.astype(float).reindex(codes).set_axis(cells.index)
    return numbers.where(np.isfinite(numbers))


def _with_decimal_point(text: pd.Series) -> pd.Series:
    """Decide for the whole column which of point and comma is the decimal mark."""
    marked = text.str.contains(r"[.,]")
    plain = pd.to_numeric(text[~marked], errors="coerce")
    # Among 850 and 990, both 1,020 and 1.020 are thousands.
    if plain.median() >= 100 and text[marked].str.fullmatch(r"[1-9]\d?[.,]\d{3}").all():
        return text.str.replace(r"[.,]", "", regex=True)
    commas, points = (text.str.contains(rf"{mark}\d*(?:e.*)?$").sum() for mark in (",", r"\."))
    decimal, thousands = (",", r"\.") if commas > points else (".", ",")
    grouped = text.str.match(rf"[-+]?[1-9]\d{{0,2}}({thousands}\d{{3}})+(\D|$)")
    text = text.mask(grouped, text.str.replace(thousands, "", regex=True))
    return text.str.replace(decimal, ".")
