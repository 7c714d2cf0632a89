"""A record's start, however its table writes it."""

import numpy as np
import pandas as pd
import pytest

from helpers import chain
from modalfw import InputError, Record, read, read_windows
from modalfw.data.provenance import describe_record

VALUES = chain.ambient(16)[:, 0].round(4)
TIME = np.arange(len(VALUES)) / 50


def stamps(start):
    return pd.Timestamp(start) + pd.to_timedelta(20 * np.arange(len(VALUES)), "ms")


def written(folder, columns, above=""):
    (folder / "deck.csv").write_text(above + pd.DataFrame(columns | {"a": VALUES}).to_csv(index=False))
    return folder / "deck.csv"


SPELLINGS = [
    ["%d/%m/%Y %H:%M:%S.%f"],
    ["%m/%d/%y %I:%M:%S.%f %p"],
    ["%d.%m.%Y %H:%M:%S,%f"],
    ["%Y/%m/%d %H:%M:%S:%f"],
    ["%d-%b-%Y %H:%M:%S.%f"],
    ["%b %d, %Y %H:%M:%S.%f"],
    ["%Y-%m-%d", "%H:%M:%S.%f"],
    ["%I:%M:%S.%f %p", "%d-%m-%Y"],
    ["%d/%m/%Y", "%H:%M:%S", "%f"],
    ["%Y-%m-%dT%H:%M:%S", "%f"],
]


@pytest.mark.parametrize("start", ["2025-04-18T13:30:00.500000", "2025-04-18T23:59:55"])
@pytest.mark.parametrize("spelling", SPELLINGS, ids=" | ".join)
def test_spellings_of_a_stamp(tmp_path, spelling, start):
    columns = {"us" if part == "%f" else f"when {n}": stamps(start).strftime(part) for n, part in enumerate(spelling)}
    record = read(written(tmp_path, columns))
    assert (record.fs, record.start_time, record.channel_names, record.warnings) == (50, start, ("a",), ())
    np.testing.assert_array_equal(record.acceleration[:, 0], VALUES)


@pytest.mark.parametrize(
    ("zero", "start"), [(45765, "2025-04-18T09:30:00"), (739725, "2025-04-18T09:30:00"), (0, None)]
)
def test_day_numbers(tmp_path, zero, start):
    record = read(written(tmp_path, {"time": (zero + (34200 + TIME) / 86400).round(9)}))
    assert (record.fs, record.start_time) == (pytest.approx(50, rel=1e-6), start)


def test_a_day_number_beside_the_time_of_day(tmp_path):
    record = read(written(tmp_path, {"Date": 45765, "Time": stamps("2025-04-18 09:30").strftime("%H:%M:%S.%f")}))
    assert (record.channel_names, record.start_time) == (("a",), "2025-04-18T09:30:00")


@pytest.mark.parametrize("parts", [("Year", "Month", "Day", "Hour", "Minute", "Second"), ("hour", "min", "sec", "us")])
def test_a_column_for_each_part(tmp_path, parts):
    when = stamps("2025-04-18 23:59:55")
    columns = [when.year, when.month, when.day, when.hour, when.minute, when.second + when.microsecond / 1e6]
    columns = columns if len(parts) == 6 else [when.hour, when.minute, when.second, when.microsecond]
    record = read(written(tmp_path, dict(zip(parts, columns, strict=True)), "Date: 20250418\n"))
    assert (record.fs, record.start_time, record.channel_names) == (50, "2025-04-18T23:59:55", ("a",))


def test_a_fast_loggers_seconds_are_no_days(tmp_path):
    assert read(written(tmp_path, {"time": 3 + TIME / 2000})).fs == pytest.approx(1e5)


def test_the_newest_row_may_be_first(tmp_path):
    assert read(written(tmp_path, {"time": stamps("2025-04-18 09:30")[::-1]})).start_time == "2025-04-18T09:30:00"


def test_stamps_without_seconds_are_hours_and_minutes():
    minutes = pd.date_range("2025-04-18 09:30", periods=5, freq="min").strftime("%d/%m/%Y %H:%M").repeat(3000)
    record = read(pd.DataFrame({"time": minutes, "a": chain.ambient(300)[:, 0]}))
    assert (record.fs, record.start_time) == (50, "2025-04-18T09:30:00")


@pytest.mark.parametrize(
    ("above", "start"),
    [
        ("Exported,01.05.2025 10:00\nStart time,4/18/2025 09:30:00.000\n", "2025-04-18T09:30:00"),
        ("# Time: 9:30 AM\n# Date: 18 Apr 2025\n", "2025-04-18T09:30:00"),
        ("Calibrated,2024-01-09 10:00\nEnd time,2025-04-18 09:31\nFirmware,2.10.11\n", None),
    ],
)
def test_a_start_above_the_table(tmp_path, above, start):
    assert read(written(tmp_path, {"time": TIME}, above)).start_time == start


def test_a_date_above_times_of_day(tmp_path):
    path = written(tmp_path, {"time": stamps("2025-04-18 09:30").strftime("%H:%M:%S.%f")}, "Date,18/04/2025\n")
    assert read(path).start_time == "2025-04-18T09:30:00"


def test_day_and_month_are_never_guessed(tmp_path):
    path = written(tmp_path, {"time": stamps("2025-02-01 09:30").strftime("%d/%m/%Y %H:%M:%S.%f")})
    record, later = read(path), ("2025-02-01T09:30:08", "2025-01-02T09:30:08")
    assert (record.start_time, record.possible_start_times) == (None, ("2025-02-01T09:30:00", "2025-01-02T09:30:00"))
    assert "--option .csv.day_first=true" in record.warnings[0]
    record.crop(8).replace(name="later").save(tmp_path / "later.npz")
    assert read(tmp_path / "later.npz").possible_start_times == later
    assert [list(read_windows(file, 8))[-1].possible_start_times for file in (path, tmp_path / "later.npz")] == [
        later
    ] * 2
    assert describe_record(record)["possible_start_times"] == list(record.possible_start_times)
    assert "possible_start_times" not in describe_record(Record(VALUES, 50))
    for day_first, start in zip((True, False), record.possible_start_times, strict=True):
        settled = read(path, options={"day_first": day_first})
        assert (settled.start_time, settled.possible_start_times, settled.warnings) == (start, (), ())
    with pytest.raises(InputError, match="true or false"):
        read(path, options={"day_first": "yes"})


def test_midnight_tells_day_from_month(tmp_path):
    path = written(tmp_path, {"time": stamps("2025-02-01 23:59:55").strftime("%m/%d/%Y %H:%M:%S.%f")})
    assert read(path).start_time == "2025-02-01T23:59:55"


def test_a_start_as_text_in_any_format(tmp_path):
    Record(VALUES, 50, start_time="18-Apr-2025 09:30:00").save(tmp_path / "deck.npz")
    assert read(tmp_path / "deck.npz").start_time == "2025-04-18T09:30:00"
