import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayestrack.io import read_building_log

TIMES = pd.date_range("2024-03-11", periods=80, freq="45min", name="time").as_unit("us")
CLEAN = pd.DataFrame(
    {"co2": 420.5 + 17.25 * np.arange(80), "damper": np.arange(80) // 8 * 10.0},
    TIMES,
).assign(count=np.arange(80) // 5 % 4 * 3.0)
CSV = CLEAN.to_csv(lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    """read(text) or read({name: text}), with the reader's options."""

    def run(files, **options):
        files = files if isinstance(files, dict) else {"log.csv": files}
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_building_log([tmp_path / name for name in files], **options)

    return run


def assert_same(log, expected=CLEAN):
    pd.testing.assert_frame_equal(log, expected, check_freq=False)


def with_times(spelled, header="time"):
    rows = CLEAN.to_csv(index=False, header=False).splitlines()
    return f"{header},co2,damper,count\n" + "\n".join(map("{},{}".format, spelled, rows))


SAVED = {
    "clean": CSV,
    "byte-order mark and Windows lines": "\ufeff" + CSV.replace("\n", "\r\n"),
    "Windows code page": CSV.replace("damper", "damper °").encode("cp1252"),
    "semicolons and decimal commas": CLEAN.to_csv(sep=";", decimal=","),
    "tabs": CLEAN.to_csv(sep="\t"),
    "thousands commas": CLEAN.to_csv(float_format="{:,.2f}".format),
    "units in cells": CLEAN.assign(co2=CLEAN["co2"].astype(str) + " ppm").to_csv(),
    "title and details": "Room 4\nExported,2024-05-01\nSensor,CO2,,\n\n" + CSV,
    "units row": CSV.replace("count\n", "count\n,ppm,%,people\n"),
    "blank rows and a total": CSV.replace("\n", "\n\n", 3) + ",,,\nTotal,1,2,3\n",
    "two exports joined": CSV + CSV,
    "unsorted": CLEAN.sample(frac=1, random_state=0).to_csv(),
    "trailing commas": CSV.replace("\n", ",\n"),
    "trailing commas below the header": CSV.replace("\n", ",\n").replace("count,", "count"),
    "R row numbers": CLEAN.reset_index().to_csv(index_label=False),
    "and trailing commas": CLEAN.reset_index().to_csv(index_label=False).replace("\n", ",\n"),
    "unnamed times": CSV.removeprefix("time"),
    "other names": CSV.replace("co2,damper,count", "RoomCO₂ [ppm],VAV Damper Pos,Number of People"),
    "day first": with_times(TIMES.strftime("%d/%m/%Y %H:%M")),
    "points in the time": with_times(TIMES.strftime("%d.%m.%Y %H.%M.%S")),
    "short years": with_times(TIMES.strftime("%d.%m.%y %H:%M:%S")),
    "month first": with_times(TIMES.strftime("%m/%d/%Y %I:%M:%S %p")),
    "month names and a zone's name": with_times(TIMES.strftime("%d-%b-%y %I:%M %p CET")),
    "compact": with_times(TIMES.strftime("%Y%m%dT%H%M%S")),
    "digits only": with_times(TIMES.strftime("%Y%m%d%H%M")),
    "bare midnight": with_times(TIMES.strftime("%Y/%m/%d %H:%M").str.removesuffix(" 00:00")),
    "date and time apart": with_times(TIMES.strftime("%Y/%m/%d,%H:%M"), "Date,Time"),
    "spreadsheet days": with_times(TIMES.to_julian_date() - 2415018.5),
    "spreadsheet days and times apart": with_times(
        (TIMES.day + 45351).astype(str) + TIMES.strftime(",%H:%M"), "Date,Time"
    ),
    "local and UTC": with_times(TIMES.strftime("%F %R,2020-01-01 01:00"), "time,UTC time"),
    "a row for each reading": CLEAN.melt(var_name="sensor", ignore_index=False).to_csv(),
    "blank unless changed": CLEAN.mask(CLEAN.diff() == 0).to_csv(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_log_as_users_save_it(read, name):
    assert_same(read(SAVED[name]))


@given(st.sampled_from(",;\t|"), st.permutations(["time", *CLEAN]), st.booleans(), st.booleans())
def test_any_layout(tmp_path_factory, separator, order, capitals, comma):
    path = tmp_path_factory.mktemp("log") / "log.txt"
    table = CLEAN.reset_index()[order].rename(columns=str.upper if capitals else str)
    table.to_csv(path, sep=separator, decimal=",."[not comma], index=False)
    assert_same(read_building_log(path))


def test_whole_thousands_are_not_decimals(read):
    for mark in ".,":
        log = read(f"time;co2\n2024-01-20 10:00;850\n2024-01-20 10:05;1{mark}020\n")
        assert log["co2"].tolist() == [850, 1020]


def test_parquet(tmp_path):
    pytest.importorskip("pyarrow")
    zoned = CLEAN.tz_localize("Europe/Paris")
    apart = CLEAN.assign(date=TIMES.normalize(), clock=TIMES.time).reset_index(drop=True)
    for table, expected in [(zoned, zoned), (zoned.reset_index(), zoned), (apart, CLEAN)]:
        table.to_parquet(tmp_path / "log.parquet")
        assert_same(read_building_log(tmp_path), expected)


def test_a_file_for_each_sensor_with_its_own_times(read):
    changes = CLEAN.mask(CLEAN.diff() == 0).shift(freq="-7s")
    files = {
        "CO2.csv": CLEAN["co2"].rename("Value").to_csv(),
        "outdoor_co2.csv": (CLEAN["co2"] * 0 + 410).to_csv(),
        "dpos.csv": changes["damper"].dropna().to_csv(header=False),
        "door.csv": changes["count"].dropna().rename("occ").to_csv(),
        "t.csv": CLEAN["damper"].rename("degrees").to_csv(),
    }
    assert_same(read(files))
    log = read(files, inputs=["T"], damper=False)
    assert list(log) == ["co2", "T", "count"]
    assert log.attrs["columns"]["count"] == "occ"


def test_co2_that_is_logged_on_change_takes_the_rows_of_the_counts(read):
    co2 = CLEAN["co2"].iloc[np.cumsum([0, *[1, 2, 3, 4] * 7, 4])]
    log = read({"a.csv": co2.to_csv(), "b.csv": CLEAN["count"].to_csv()})
    assert log["co2"].tolist() == co2.reindex(TIMES, method="ffill").tolist()


def test_a_file_for_each_period(read):
    assert_same(read({"b.csv": CLEAN.iloc[30:].to_csv(), "a.csv": CLEAN.iloc[:70].to_csv()}))


def test_gaps_and_error_codes_stay_missing(read):
    holed = CLEAN.astype(object)
    holed.iloc[[3, 4, 5, 6], 0] = ["n/a", "#DIV/0!", -999, "inf"]
    holed.iloc[20:40, 2] = None
    log = read(holed.to_csv())
    assert log.isna().sum().tolist() == [4, 0, 20]


@pytest.mark.parametrize("start", ["2024-03-30 22:00", "2024-10-26 22:00"])
@pytest.mark.parametrize("step", ["10min", "1h"])
def test_clock_changes(read, start, step):
    times = pd.date_range(start, periods=80, freq=step, tz="Europe/Copenhagen", name="time")
    expected = CLEAN.set_axis(times.as_unit("us"))
    local, zone = expected.tz_localize(None), {"timezone": "Europe/Copenhagen"}
    assert_same(read(local.to_csv(), **zone), expected)
    assert_same(read(local[::-1].to_csv(), **zone), expected)
    assert_same(read(with_times(times.as_unit("ms").asi8), **zone), expected)
    assert_same(read(with_times(times.tz_convert("UTC").strftime("%F %T UTC")), **zone), expected)
    summer = np.array([bool(time.dst()) for time in times])
    seasons = {"a.csv": expected[summer].to_csv(), "b.csv": expected[~summer].to_csv()}
    for files in (expected.to_csv(), seasons):
        log = read(files)
        assert (log.index == times).all()
        assert log.index.hour.equals(times.hour)


@pytest.mark.parametrize(
    ("header", "co2", "count"),
    [
        ("outdoor_co2,indoor_co2,occupant_presence,occupant_count", "indoor_co2", "occupant_count"),
        ("S5_CO2_Slope,S5_CO2,Occupancy,Room_Occupancy_Count", "S5_CO2", "Room_Occupancy_Count"),
        ("CO2 Setpoint,ZN-CO2,particle_count,persons", "ZN-CO2", "persons"),
        ("eCO2,carbon dioxide,max_occupancy,occ", "carbon dioxide", "occ"),
        ("co2_lag1,co2 (1 min avg),country,occupantcount", "co2 (1 min avg)", "occupantcount"),
        ("co2_min,co2,presence,count", "co2", "count"),
        ("co2_avg,co2_ppm,wifi_count,headcount", "co2_ppm", "headcount"),
    ],
)
def test_the_right_columns_are_found(read, header, co2, count):
    table = CLEAN[["co2", "co2", "count", "count"]].set_axis(header.split(","), axis=1)
    table.iloc[:, 2] = table.iloc[:, 2].clip(upper=1)
    assert read(table.to_csv()).attrs["columns"] == {"co2": co2, "count": count}


def test_a_presence_flag_serves_if_there_is_no_count(read):
    log = read(CLEAN[["co2"]].assign(occupied=CLEAN["count"] > 0).to_csv())
    assert log["count"].equals(CLEAN["count"].clip(upper=1))


TWO_SENSORS = CLEAN.assign(co2_door=500).to_csv()
AMBIGUOUS = "time,co2\n01/02/2024 10:00,500\n01/02/2024 10:05,510\n"
TWO_TIMES = with_times(TIMES.strftime("%F %R,2020-01-01 01:00"), "start time,end time")


def test_options_settle_what_is_ambiguous(read):
    assert_same(read(TWO_SENSORS, co2="CO2"))
    assert_same(read(TWO_TIMES, time="start time"))
    assert [read(AMBIGUOUS, day_first=x).index[0].month for x in (True, False)] == [2, 1]


REFUSED = {
    "no column is the room's CO2.*'outdoor co2'.*--co2": CSV.replace("co2", "outdoor co2"),
    "'co2', 'co2_door'.*--co2": TWO_SENSORS,
    "'co2', 'co2 #2'": CSV.replace("damper", "co2").replace(".0,", "00.0,"),
    "either way round.*--day-first": AMBIGUOUS,
    "may begin with the year": with_times(TIMES.strftime("%y/%m/%d %H:%M")),
    "'start time', 'end time'.*--time": TWO_TIMES,
    "no column has both date and time": with_times(TIMES.strftime("%H:%M")),
    "neither Unix times": with_times(np.arange(80) + 10**6),
    "line 3 has the time '2024-03-11 25:45:00'": CSV.replace(" 00:45", " 25:45", 1),
    "line 2 has the time '2024-13-45": CSV.replace("2024-03-11", "2024-13-45", 1),
    "line 3 has no UTC offset": CSV.replace(":00,", ":00+01:00,", 1),
    "cannot be CO2 in ppm": CLEAN.assign(co2=CLEAN["co2"] / 1e4).to_csv(),
    "negative counts": CLEAN.assign(count=CLEAN["count"] - 1).to_csv(),
    "line 2 has 'about 420.5'": CSV.replace("420.5", "about 420.5"),
    "'damper' has no numbers": CLEAN.assign(damper="auto").to_csv(),
    "line 2 has more fields": CSV.replace("420.5", "420,5"),
    "Expected 5 fields": CSV.replace("437.75", "4,3,7"),
    "rows have 4 fields but its header has 3": CSV.replace(",count", ""),
    "several rooms": CLEAN.assign(room=["a", "b"] * 40).to_csv(),
    "no header": CLEAN.to_csv(header=False),
    "no rows": "time,co2\n",
    "it is empty": "",
    "split by commas": "just\nwords\n",
    "not a table": "x" * 200_000,
    "not UTF-8": CSV.encode("utf-16"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, message):
    with pytest.raises(ValueError, match=f"log.csv: .*{message}"):
        read(REFUSED[message])


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (CLEAN + 50, {}, "files of one room"),
        (CLEAN.tz_localize("UTC"), {}, "--timezone"),
        (
            CLEAN[["damper"]].add_prefix("x").shift(freq="400D"),
            {"inputs": "xdamper"},
            "same period",
        ),
        (CLEAN, {"inputs": ["light"]}, "no column 'light'"),
        (CLEAN, {"time": "when"}, "no column 'when'"),
        (CLEAN, {"timezone": "Mars"}, "no time zone"),
        (CLEAN.shift(freq="20D"), {"timezone": "Europe/Paris"}, "clocks in Europe/Paris skip"),
    ],
)
def test_files_or_options_that_do_not_fit(read, other, options, message):
    with pytest.raises(ValueError, match=message):
        read({"a.csv": CSV, "b.csv": other.to_csv()}, **options)


def test_nothing_to_read(tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        read_building_log(tmp_path / "none.csv")
    with pytest.raises(ValueError, match="no CSV or Parquet"):
        read_building_log(tmp_path)


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("sdu2017/room1.csv", 21_600, ["co2", "damper", "occupants"]),
        ("sdu2018", 2767, ["CO2", "dpos", "occ"]),
        ("robod/combined_Room1.csv", 8352, ["indoor_co2", "occupant_count"]),
        ("robod/combined_Room3.csv", 8352, ["indoor_co2", "damper_position", "occupant_count"]),
        ("candanedo/datatraining.txt", 8143, ["CO2", "Occupancy"]),
    ],
)
def test_public_sets_load_with_no_options(data, name, rows, columns):
    log = read_building_log(data / "occupancy" / name)
    assert len(log) == log["count"].count() == rows
    assert list(log.attrs["columns"].values()) == columns


def test_spaces_around_the_names_of_sensors_and_rooms(read):
    rows = CLEAN.stack().rename("value").rename_axis(["time", "sensor"]).reset_index()
    rows["room"] = "A1"
    rows.loc[:9, ["sensor", "room"]] += " "
    assert_same(read(rows.to_csv(index=False)))


def test_a_percentage_is_no_head_count(read):
    assert "count" not in read(CSV.replace("count", "Occupancy (%)"))
