"""Several files as one record."""

import numpy as np
import pandas as pd
import pytest

from helpers import chain
from modalfw import InputError, Record, read
from modalfw.data.provenance import describe_record
from modalfw.io.read import Reading, read_again, reader_suffix, record_name

VALUES = chain.ambient(12)[:, :2].round(4)
TIME = np.arange(len(VALUES)) / 50
STAMPS = pd.Timestamp("2025-02-01 09:30") + pd.to_timedelta(20 * np.arange(len(VALUES)), "ms")
LATE = np.where(np.outer(TIME < 1, [0, 1]), np.nan, VALUES)


def files(folder, clocks, names=("a", "b")):
    paths = [folder / "west.csv", folder / "east.csv.gz"]
    for path, clock, name, values, first in zip(paths, clocks, names, VALUES.T, (0, 50), strict=True):
        pd.DataFrame({"time": clock, name: values})[first:].to_csv(path, index=False)
    return paths


@pytest.mark.parametrize("clock", [TIME + 7, TIME + 1.7e9, STAMPS, STAMPS.strftime("%H:%M:%S.%f")])
def test_files_are_aligned_by_any_clock(tmp_path, clock):
    record = read(files(tmp_path, [clock, clock]))
    assert (record.fs, record.channel_names) == (pytest.approx(50), ("a", "b"))
    np.testing.assert_array_equal(record.acceleration, LATE)


def test_channels_of_one_name_take_their_files_and_can_be_read_again(tmp_path):
    paths = files(tmp_path, [STAMPS, STAMPS], ["acc [g]", "acc [mg]"])
    record = read(tuple(paths), channels="east,west")
    assert (record.channel_names, record.units) == (("east", "west"), ("mg", "g"))
    np.testing.assert_array_equal(read_again(paths, describe_record(record)).acceleration, LATE[:, ::-1])


def test_an_unclear_date_stays_unclear_until_an_option_settles_it(tmp_path):
    paths = files(tmp_path, [STAMPS.strftime("%d/%m/%Y %H:%M:%S.%f")] * 2)
    assert read(paths).possible_start_times == ("2025-02-01T09:30:00", "2025-01-02T09:30:00")
    assert Reading({}, {".csv": {"day_first": True}}).read(paths).start_time == "2025-02-01T09:30:00"


def test_files_that_cannot_be_aligned(tmp_path):
    causes = {
        "Cannot align east": [STAMPS, TIME],
        "ends before": [TIME, TIME + 60],
        "time zone": [STAMPS, TIME + 1.7e9],
    }
    for cause, clocks in causes.items():
        with pytest.raises(InputError, match=cause):
            read(files(tmp_path, clocks))
    for name, length in {"a": 600, "b": 600, "c": 500}.items():
        Record(VALUES[:length], 50).save(tmp_path / f"{name}.npz")
    assert "start together" in read([tmp_path / "a.npz", tmp_path / "b.npz"]).warnings[0]
    with pytest.raises(InputError, match="no time stamps and differ in length"):
        read([tmp_path / "a.npz", tmp_path / "c.npz"])


def test_suffixes_and_names():
    expected = {"a.b.CSV.gz": (".csv", "a.b"), "a.b.npz": (".npz", "a.b"), "a.gz": (None, "a"), "a.doc": (None, "a")}
    assert {name: (reader_suffix(name), record_name(name)) for name in expected} == expected
