import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import chain
from modalfw import InputError, Record, read
from modalfw.base import size_limits

VALUES = chain.ambient(8)[:, :2].round(4)
TIME = np.arange(len(VALUES)) / 50
COUNT = np.arange(len(VALUES))
STAMPS = pd.Timestamp("2024-03-04 23:59:57") + pd.to_timedelta(COUNT * 20, "ms")
DRAWING = {
    "nodes": [[0, 0, 0], [1, 0, 0], [2, 0, 0]],
    "edges": [[0, 1], [1, 2]],
    "sensor_nodes": [1, 2],
    "sensor_directions": [[0, 0, 1], [0, 1, 0]],
}


def table(columns=None, values=VALUES, **options):
    columns = {"time": TIME} if columns is None else columns
    return pd.DataFrame(columns | {"a": values[:, 0], "b": values[:, 1]}).to_csv(**{"index": False} | options)


@pytest.fixture
def csv(tmp_path):
    def write_and_read(text, **arguments):
        (tmp_path / "deck.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "deck.csv", **arguments)

    return write_and_read


SAME_RECORD = {
    "plain": table(),
    "windows": "\ufeff" + table(lineterminator="\r\n"),
    "semicolons": table(sep=";", decimal=","),
    "tabs": table(sep="\t", decimal=","),
    "spaces": table(sep=" "),
    "aligned": "  " + table(sep=" ").replace(" ", "   ").replace("\n", " \r\n  "),
    "aligned with units": "# " + table(sep=" ").replace(" ", " \t ").replace("time", "time [s]"),
    "quoted": table(quoting=1),
    "quoted commas": table(decimal=","),
    "padded": table().replace(",", " , "),
    "trailing delimiter": table().replace("\n", ",\n"),
    "title rows": "Bridge 7, east\nGain,100\n2024,,\n\n" + table(),
    "empty rows": table().replace("\n", "\n\n,,\n", 3) + ",,\n",
    "remarks": "# " + table().replace("\n1.0,", "\n# restarted 2, 3\n1.0,") + "End of data\n",
    "units row": table({"time": TIME * 1000}).replace("\n", "\nms,g,g\n", 1),
    "blank units": table().replace("\n", "\n-,-,-\n", 1),
    "milliseconds": table({"Time [ms]": COUNT * 20}),
    "microseconds": table({"time_us": COUNT * 20000}),
    "t": table({"t": TIME + 100}),
    "row numbers": table(index=True),
    "wrapping counter": table({"packet": COUNT % 64, "time": TIME}),
    "unix seconds": table({"timestamp": 1.7e9 + TIME}),
    "unix milliseconds": table({"timestamp": 1_700_000_000_000 + COUNT * 20}),
    "iso": table({"when": STAMPS}),
    "iso with zone": table({"when": STAMPS.tz_localize("Europe/Zurich")}),
    "local date": table({"when": STAMPS.strftime("%d/%m/%Y %I:%M:%S.%f %p")}),
    "date and time": table({"date": STAMPS.strftime("%d.%m.%Y"), "time": STAMPS.strftime("%H:%M:%S,%f")}, sep=";"),
    "newest first": table({"time": TIME[::-1]}, VALUES[::-1]),
    "other quantities": table({"time": TIME, "temp": 20 + VALUES[:, 0], "Gyr_X": VALUES[:, 1], "state": "ok"}),
    "cut short": table() + "8.0,0.1",
    "repeated row": table({"time": np.insert(TIME, 9, TIME[9:10].repeat(3))}, np.insert(VALUES, [9] * 3, VALUES[9], 0)),
}


@pytest.mark.parametrize("form", SAME_RECORD)
def test_forms_of_one_table_give_one_record(csv, form):
    record = csv(SAME_RECORD[form])
    assert (record.name, record.fs, record.channel_names) == ("deck", 50, ("a", "b"))
    np.testing.assert_array_equal(record.acceleration, VALUES)


NO_RATE = {
    "no time": table({}),
    "no header": table({}, header=False),
    "numbered header": pd.DataFrame(VALUES).to_csv(),
    "index": table({"sample": COUNT}),
    "index without a header": table({"sample": COUNT + 1}, header=False),
    "index called time": table({"time": COUNT}),
    "time of unknown unit": table({"time": COUNT * 20}),
    "lone empty row": table({}).replace("\n", "\n,\n", 5),
}


@pytest.mark.parametrize("form", NO_RATE)
def test_a_rate_is_never_guessed(csv, form):
    with pytest.raises(InputError, match="--fs"):
        csv(NO_RATE[form])
    np.testing.assert_array_equal(csv(NO_RATE[form], fs=50).acceleration, VALUES)


def test_labels_give_units_start_and_temperature(csv):
    record = csv(table({"when": STAMPS, "air (°C)": 20.0}).replace("a,b", "a [g],b (g)"))
    assert (record.units, record.start_time, record.temperature) == (("g", "g"), "2024-03-04T23:59:57.000", 20)


def test_mixed_units_are_kept(csv):
    record = csv(table().replace("a,b", "a [g],b [m/s^2]"))
    np.testing.assert_allclose(record.acceleration, VALUES)
    assert record.units == ("g", "m/s^2") and record.unit_factors == pytest.approx([1, 1 / 9.80665])


def test_a_rising_sensor_is_not_time(csv):
    with pytest.raises(InputError, match="--fs"):
        csv("S7,a\n" + "".join(f"{0.01 * row:.2f},{np.sin(row):.4f}\n" for row in range(400)))


def test_aligned_headings_may_hold_blanks(csv):
    rows = table(sep=" ", header=False)
    assert csv("time  deck 1  deck 2\n" + rows).channel_names == ("deck 1", "deck 2")
    assert "Took no names from 'time deck 1 deck 2'" in csv("time deck 1 deck 2\n" + rows).warnings[0]


@pytest.mark.parametrize("seconds", [8, 600])
def test_one_row_a_channel_suggests_transposing(csv, seconds):
    with pytest.raises(InputError, match="transpose"):
        csv(pd.DataFrame(chain.ambient(seconds).T).to_csv(header=False, index=False), fs=50)


def test_a_column_that_starts_empty_may_be_a_sensor_or_remarks(csv):
    values = chain.ambient(20)[:, :2]
    values[:600, 1] = np.nan
    remarks = [""] * 900 + ["truck at 10:15"] + [""] * 99
    record = csv(table({"time": np.arange(1000) / 50, "event": remarks}, values, sep=";", decimal=","))
    np.testing.assert_array_equal(record.acceleration, values)
    assert "'event' (text such as 'truck at 10:15')" in record.warnings[0]


def test_time_without_a_header_is_named(csv):
    record = csv(table(header=False))
    assert (record.fs, record.channel_names) == (50, ("ch1", "ch2"))
    assert "for time in seconds" in record.warnings[0]


def test_one_column_with_decimal_commas_needs_a_header(csv):
    rows = "".join(f"{value:.4f}\n".replace(".", ",") for value in VALUES[:, 0])
    np.testing.assert_array_equal(csv("a\n" + rows, fs=50).acceleration, VALUES[:, :1])
    with pytest.raises(InputError, match="add a header"):
        csv(rows, fs=50)


@pytest.mark.parametrize("columns", [{"time": TIME}, {}])
def test_empty_cells_are_gaps(csv, columns):
    values = VALUES.copy()
    values[0, 1] = values[30:40] = values[50, 0] = np.nan
    np.testing.assert_array_equal(csv(table(columns, values), fs=50).acceleration, values)


@pytest.mark.parametrize("lost", [[200], range(100, 150), [1, 2, 300]])
@pytest.mark.parametrize("clock", [{"time": TIME}, {"sample": COUNT}])
def test_missing_rows_are_gaps(csv, lost, clock):
    kept = ~np.isin(COUNT, lost)
    record = csv(table({name: ticks[kept] for name, ticks in clock.items()}, VALUES[kept]), fs=50)
    np.testing.assert_array_equal(record.acceleration, np.where(kept[:, None], VALUES, np.nan))
    assert f"{len(lost)} rows are missing" in record.warnings[0]


@pytest.mark.parametrize(("fs", "digits"), [(256, 3), (80, 2), (256, 2), (51.2, 0)])
def test_rounded_stamps_give_the_rate(csv, fs, digits):
    values = chain.ambient(100)[:, :2]
    record = csv(table({"time (s)": (np.arange(len(values)) / fs).round(digits)}, values))
    assert record.fs == pytest.approx(fs, rel=1e-3 if digits == 0 else 1e-9)
    np.testing.assert_array_equal(record.acceleration, values)


def test_uneven_time_is_resampled(csv):
    time = np.r_[0, np.random.default_rng(0).uniform(0.012, 0.028, 2000).cumsum()]
    record = csv(table({"time": time}, np.sin(2 * np.pi * np.outer(time, [2, 3]))))
    grid = np.arange(len(record.acceleration)) / record.fs
    np.testing.assert_allclose(record.acceleration, np.sin(2 * np.pi * np.outer(grid, [2, 3])), atol=0.01)
    assert "uneven" in record.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,a,b\n", "no rows of numbers"),
        (table().encode("utf-16"), "UTF-8"),
        (bytes(range(256)) * 20, "numbers"),
        (table().replace(str(VALUES[0, 1]), "#DIV/0!", 1), "Column 'b' holds '#DIV/0!'"),
        (table().replace(str(VALUES[99, 0]), "ERR", 1), "Column 'a' holds 'ERR'"),
        (table().replace("\n1.0,", "\n1.0,7,"), "has 4 cells"),
        (table({"time": TIME % 5}), "backwards at sample 251"),
        (table({"time": TIME + 1000 * (TIME > 4)}), "mostly gaps"),
        (pd.DataFrame({"time": TIME}).to_csv(), "no column of vibration"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "table",
)
def test_a_bad_table_is_refused_with_its_cause(csv, text, cause):
    with pytest.raises(InputError, match=f"deck.csv: .*{cause}"):
        csv(text)


def test_a_given_rate_must_agree_with_the_file(csv):
    assert csv(table(), fs=50).fs == 50
    with pytest.raises(InputError, match="--fs says 100 Hz, but the file says 50 Hz"):
        csv(table(), fs=100)


def test_oversized_files_are_refused_before_parsing(csv, tmp_path, monkeypatch):
    Record(VALUES, 50).save(tmp_path / "deck.npz")
    monkeypatch.setattr(size_limits, "MAX_VALUES", 500)
    with pytest.raises(InputError, match="limit"):
        csv(table() + "1,ERR,2\n")
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "deck.npz")


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(suffix=st.sampled_from([".csv", ".npz"]), at=st.floats(0, 1), junk=st.binary(max_size=4), cut=st.booleans())
def test_damage_gives_a_record_or_an_input_error(tmp_path_factory, suffix, at, junk, cut):
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    if suffix == ".npz":
        Record(VALUES[:20], 50, **DRAWING).save(path)
    else:
        path.write_text(table({"when": STAMPS[:20]}, VALUES[:20]))
    whole = path.read_bytes()
    position = int(at * len(whole))
    path.write_bytes(whole[:position] + junk + (b"" if cut else whole[position + len(junk) :]))
    try:
        assert read(path, fs=50).acceleration.ndim == 2
    except InputError as error:
        assert "\n" not in str(error)


def test_npz_keeps_every_field(tmp_path):
    record = Record(
        VALUES.astype(np.float32),
        50,
        channel_names=["a", "b"],
        units="g",
        start_time="2024-01-01",
        temperature=4,
        **DRAWING,
    )
    record.save(tmp_path / "deck.npz")
    loaded = read(tmp_path / "deck.npz")
    assert loaded.acceleration.dtype == np.float32
    np.testing.assert_equal(loaded.arrays(), record.arrays())


def test_files_that_are_no_records(tmp_path):
    np.savez(tmp_path / "other.npz", data=VALUES)
    np.savez(tmp_path / "pickled.npz", acceleration=np.array([{}]), fs=50)
    (tmp_path / "notes.doc").write_text("text")
    causes = {
        "other.npz": "only data",
        "pickled.npz": "pickled;",
        "notes.doc": r"\.csv, .*\.npz",
        "absent.csv": "no such",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def test_geometry_comes_from_a_mapping_or_a_file_and_matches_names(csv, tmp_path):
    assert csv(table(), geometry=DRAWING).geometry.sensor_nodes.tolist() == [1, 2]
    np.savez(tmp_path / "drawing.npz", **DRAWING, channel_names=["b", "a"])
    assert csv(table(), geometry=tmp_path / "drawing.npz").geometry.sensor_nodes.tolist() == [2, 1]
    with pytest.raises(InputError, match="channel 'c'"):
        csv(table(), geometry=DRAWING | {"channel_names": ["a", "c"]})
    with pytest.raises(InputError, match="no field 'edge'"):
        csv(table(), geometry=DRAWING | {"edge": []})
