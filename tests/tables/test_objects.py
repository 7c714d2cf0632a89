"""Measurements that are already in Python."""

import numpy as np
import pandas as pd
import pytest
import torch

from helpers import chain
from modalfw import InputError, Record, read

VALUES = chain.ambient(8)[:, :2]
TIME = np.arange(len(VALUES)) / 50
STAMPS = pd.date_range("2024-03-04 10:00", periods=len(TIME), freq="20ms")
FRAME = pd.DataFrame(VALUES, columns=["a", "b"])
SERIES = {"name": "deck", "data": VALUES.T, "channel_name": ["a", "b"], "unit_str": "g", "fs": 50}
TIMED = {
    "dates": FRAME.set_index(STAMPS),
    "dates with a zone": FRAME.set_index(STAMPS.tz_localize("Asia/Tokyo")),
    "dates as text": FRAME.set_index(STAMPS.strftime("%Y-%m-%d %H:%M:%S.%f")),
    "durations": FRAME.set_index(STAMPS - STAMPS[0]),
    "seconds": FRAME.set_index(TIME),
    "milliseconds": FRAME.set_index(pd.RangeIndex(0, 8000, 20, name="time [ms]")),
    "time column": FRAME.assign(time=TIME),
    "date column": FRAME.assign(when=STAMPS, site="east", temperature=4.0, ok=True),
    "nullable": FRAME.assign(time=TIME).convert_dtypes(),
    "arrow": FRAME.assign(when=STAMPS).convert_dtypes(dtype_backend="pyarrow"),
    "sep 5": SERIES,
    "sep 5 with times": SERIES | {"fs": None, "time": TIME},
    "sep 5 list": [
        {"name": "a", "data": VALUES[:, 0], "unit_str": "g", "fs": 50},
        {"name": "b", "data": VALUES[:, 1] * 1000, "unit_str": "mg", "time": TIME},
        {"name": "hammer", "data": VALUES[:, 0], "unit_str": "", "fs": 50, "quantity": "f"},
        {"name": "air", "data": [4, 5, 6], "unit_str": "°C", "fs": 0.5},
    ],
}


@pytest.mark.parametrize("build", [read, Record])
@pytest.mark.parametrize("form", TIMED)
def test_labelled_data_bring_their_rate(form, build):
    record = build(TIMED[form])
    assert (record.fs, record.channel_names) == (50, ("a", "b"))
    np.testing.assert_allclose(record.acceleration * record.unit_factors, VALUES)
    if form in ("seconds", "time column", "nullable"):  # the unit is only assumed
        assert "though the file suggests 50 Hz" in build(TIMED[form], fs=100).warnings[-1]
    else:
        with pytest.raises(InputError, match="says 50 Hz"):
            build(TIMED[form], fs=100)


@pytest.mark.parametrize("build", [read, Record])
def test_arrays_and_tensors(build):
    tensor = torch.tensor(VALUES, requires_grad=True)
    for values in (VALUES, VALUES.tolist(), tensor, tensor.bfloat16(), pd.DataFrame(VALUES)):
        record = build(values, fs=50)
        assert record.channel_names == ("ch1", "ch2")
        np.testing.assert_allclose(record.acceleration, VALUES, rtol=0.01)
        with pytest.raises(InputError, match="--fs"):
            build(values)
    assert VALUES.flags.writeable


def test_a_frame_with_lost_rows_has_gaps():
    record = read(TIMED["date column"].drop(range(100, 110)), channels="b")
    assert (record.start_time, record.temperature) == ("2024-03-04T10:00:00", 4)
    np.testing.assert_array_equal(np.flatnonzero(np.isnan(record.acceleration)), range(100, 110))


def test_sep_5_series_are_aligned_by_their_start():
    late = {"name": "c", "data": VALUES[50:, 0], "unit_str": "g", "fs": 50, "start_timestamp": "2024-03-04T10:00:01"}
    record = read([SERIES | {"start_timestamp": "2024-03-04T10:00:00"}, late])
    np.testing.assert_array_equal(record.acceleration[50:, 2], VALUES[50:, 0])
    assert record.start_time == "2024-03-04T10:00:00"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (SERIES | {"data": VALUES}, "transpose"),
        (SERIES | {"channel_name": ["a", "b", "c"]}, "3 entries for 2 channels"),
        (SERIES | {"fs": None}, "--fs"),
        (SERIES | {"fs": None, "time": TIME[1:]}, "400 samples and 399 times"),
        (SERIES | {"start_timestamp": "01/02/2024"}, "ISO 8601"),
        ({"signal": VALUES}, "dict with `data`"),
        (FRAME.T, "transpose"),
        (FRAME[:0], "empty"),
        (None, "shape"),
    ],
)
def test_a_fault_is_named(source, cause):
    with pytest.raises(InputError, match=cause):
        read(source)
