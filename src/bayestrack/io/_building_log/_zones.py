"""Time zones and clock changes."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd


def find_zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"there is no time zone {name!r}: give one like Europe/Paris") from None


def with_offsets(clock: pd.Series, offsets: pd.Series) -> "pd.Series[pd.Timestamp]":
    """The instants, in a zone that shows the same clock: people keep to the clock, not to UTC."""
    instants: pd.Series[pd.Timestamp] = (clock - offsets).dt.tz_localize("UTC")
    if offsets.nunique() > 1:
        ordered = offsets[instants.sort_values().index]
        edges = ordered[(ordered != ordered.shift(1)) | (ordered != ordered.shift(-1))].iloc[:100]
        checks = list(zip(instants[edges.index].dt.to_pydatetime(), edges, strict=True))
        for name in sorted(
            zoneinfo.available_timezones(),
            key=lambda x: (not x.startswith(("Europe", "America")), x),
        ):
            zone = zoneinfo.ZoneInfo(name)
            if all(instant.astimezone(zone).utcoffset() == offset for instant, offset in checks):
                return instants.dt.tz_convert(zone)
    return instants.dt.tz_convert(datetime.timezone(offsets.iloc[0]))


def in_zone(times: "pd.Series[pd.Timestamp]", zone: zoneinfo.ZoneInfo) -> pd.Series:
    """Convert instants to the zone, or take clock times to be its own."""
    if times.dt.tz is not None:
        return times.dt.tz_convert(zone)
    early, late = (
        times.dt.tz_localize(zone, ambiguous=np.full(len(times), summer), nonexistent="NaT")
        for summer in (True, False)
    )
    if early.isna().any():
        line = times.index[early.isna()][0]
        raise ValueError(
            f"line {line} has {times[line]}, which clocks in {zone} skip: the logger keeps "
            "another zone, or no summer time. Give that zone, or none"
        )
    # An hour that comes twice is told apart by the order of the rows, which may be newest first.
    step = -1 if times.iloc[0] > times.iloc[-1] else 1
    twice = times[early != late].iloc[::step]
    for _, night in twice.groupby(twice.dt.date):
        turned_back = (night.diff() < pd.Timedelta(0)).cummax()
        if not turned_back.any() and night.nunique() == 1:  # an hourly log
            turned_back = night.duplicated()
        lines = night.index[turned_back]
        early[lines] = late[lines]
    return early


def shared_zone(files: "list[pd.Series[pd.Timestamp]]") -> datetime.tzinfo | None:
    """One zone for files that each have their own, such as a winter's and a summer's offset."""
    if len({str(times.dt.tz) for times in files}) == 1:
        return files[0].dt.tz
    clock = pd.concat([times.dt.tz_localize(None) for times in files], ignore_index=True)
    universal = pd.concat([times.dt.tz_convert(None) for times in files], ignore_index=True)
    return with_offsets(clock, clock - universal).dt.tz
