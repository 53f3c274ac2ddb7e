"""What a CO2 reading and a head count can be."""

import numpy as np

from bayestrack._types import Floats

# Drifting sensors read well below outdoor air. Beyond these lie error codes: 0, -999, 32767.
LOWEST_PPM, HIGHEST_PPM = 150.0, 20_000.0


def plausible_co2(co2: Floats) -> Floats:
    """The readings, with NaN for those that no room has."""
    return np.where((co2 >= LOWEST_PPM) & (co2 <= HIGHEST_PPM), co2, np.nan)


def checked_co2(co2: Floats, name: str) -> Floats:
    """`plausible_co2`, unless so many readings are impossible that the unit must be wrong."""
    readings = co2[np.isfinite(co2)]
    if not readings.size:
        raise ValueError(f"{name} has no readings: give CO2 in ppm")
    kept = plausible_co2(co2)
    if 2 * np.isfinite(kept).sum() <= readings.size:
        raise ValueError(
            f"{name} cannot be CO2 in ppm: its median is {np.median(readings):g}, and rooms lie "
            "between about 400 and 5,000. Convert it to ppm (1% is 10,000 ppm)"
        )
    return kept


def checked_counts(counts: Floats, name: str) -> Floats:
    """The head counts, with NaN where there is none."""
    negative = counts < 0
    if negative.any():
        raise ValueError(
            f"{name} has negative counts ({negative.sum()} of them, down to "
            f"{counts[negative].min():g}): correct them, or leave them empty"
        )
    return np.where(np.isfinite(counts), counts, np.nan)
