import gzip
import zipfile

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
    "cut in a number": table() + "8.0,0.1,2e",
    "footer": table() + "Mean,0.1,0.2\nRMS 1,3,4\n",
    "footer under stamps": table({"when": STAMPS}) + "\nMean,0.1,0.2\n\x1a",
    "table below": table() + "\nEvents\nnumber,from,to\n1,0.5,0.7\n2,3.1,3.3\n",
    "table above": "number,x,y\n1,0.5,0.7\n2,3.1,3.3\n\n" + table(),
    "header repeats": "Gain,10\n" + table().replace("\n4.0,", "\nGain,20\ntime,a,b\n4.0,"),
    "header repeats near the end": table(sep=" ").replace("\n7.9 ", "\ntime a b\n7.9 "),
    "settings under the names": table().replace(
        "\n", "\ns,g,g\nCH=0,CH=1,CH=2\n" + "dt =20 ms," * 2 + "dt =20 ms\n", 1
    ),
    "processing under the units": table().replace("\n", "\ns,g,g\n,Smp,Smp\n", 1),
    "minus signs": table().replace("-", "\u2212"),
    "rate above": "Sample rate [Hz],50\n" + table({}),
    "step above": "# dt = 20 ms\n" + table({}),
    "utf-16": table(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "remarks in windows-1252": table({"time": TIME, "state": "prêt"}).encode("cp1252"),
    "one row a reading": pd.DataFrame({"time": TIME.repeat(2), "who": ["a", "b"] * 400, "g": VALUES.ravel()}).to_csv(
        index=False
    ),
    "one sensor after another": pd.DataFrame(
        {"time": [*TIME, *TIME], "sensor": np.repeat(["a", "b"], 400), "acc": VALUES.T.ravel()}
    ).to_csv(index=False),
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


def test_a_long_table_above_the_samples(csv):
    values = chain.ambient(40)[:, :2].round(4)
    above = "".join(f"{number};{number * 0.37:.2f}\n" for number in range(600))
    np.testing.assert_array_equal(csv(above + table({"time": np.arange(2000) / 50}, values)).acceleration, values)


def test_a_spoilt_first_row_is_named(csv):
    assert "down to 'about 0.0," in csv(table().replace("\n", "\nabout ", 1)).warnings[0]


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
        (table() + "\0" * 300_000, "no row of samples"),
        (table({}).replace(f"\n{VALUES[30, 0]},{VALUES[30, 1]}", "\nERR,ERR"), "Column 'a' holds 'ERR'"),
        (table().replace(str(VALUES[-3, 0]), "ERR"), "Column 'a' holds 'ERR'"),
        (table().replace("a,b", "Run 1: a,Run 2: a"), "several runs"),
        (bytes(range(256)) * 20, "numbers"),
        (table().replace(str(VALUES[0, 1]), "#DIV/0!", 1), "Column 'b' holds '#DIV/0!'"),
        (table().replace(str(VALUES[99, 0]), "ERR", 1), "Column 'a' holds 'ERR'"),
        (table().replace("\n1.0,", "\n1.0,7,"), "has 4 cells"),
        (table({"time": COUNT, "c": [f"{v:,.0f}" for v in 300 * VALUES[:, 0]]}), "mark for thousands"),
        (table({"time": COUNT // 3, "n": COUNT % 3}).replace("time", "time [s]"), "one row a reading"),
        (table().replace("\n1.0,", "\nlost,the,link\n1.0,"), "Column 'time' holds 'lost'"),
        (table({"time": TIME % 5}), "backwards at sample 251"),
        (table({"time": TIME + 1000 * (TIME > 4)}), "mostly gaps"),
        (pd.DataFrame({"time": TIME}).to_csv(), "no column of vibration"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "table",
)
def test_a_bad_table_is_refused_with_its_cause(csv, text, cause):
    with pytest.raises(InputError, match=f"deck.csv: .*{cause}"):
        csv(text)


def test_a_given_rate_must_agree_with_a_stated_one_and_overrules_an_inferred_one(csv):
    assert csv(table(), fs=50).warnings == ()
    for stated in ({"time [s]": TIME}, {"when": STAMPS}):
        with pytest.raises(InputError, match="--fs says 100 Hz, but the file says 50 Hz"):
            csv(table(stated), fs=100)
    uneven = np.random.default_rng(0).uniform(0.012, 0.028, len(TIME)).cumsum()
    for inferred in ({"time": TIME / 60}, {"time [s]": uneven}):
        record = csv(table(inferred), fs=100)
        assert record.fs == 100 and "though the file suggests" in record.warnings[-1]
        np.testing.assert_array_equal(record.acceleration, VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("names", [("Süd", "Brücke"), ("Ä", "ÖÜÄ"), ("côté", "façade"), ("Sør", "Øst"), ("a", "b")])
@pytest.mark.parametrize("rows", [4, 400])
def test_names_in_any_usual_encoding(csv, encoding, names, rows):
    text = table({"time": TIME[:rows]}, VALUES[:rows]).replace("a,b", ",".join(f"{name} [m/s²]" for name in names))
    record = csv(text.encode(encoding))
    assert (record.channel_names, record.units) == (names, ("m/s²", "m/s²"))


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(tmp_path, packing):
    path = tmp_path / f"deck.csv.{packing}"
    pd.DataFrame({"time": TIME, "a": VALUES[:, 0], "b": VALUES[:, 1]}).to_csv(path, index=False)
    assert read(path).name == "deck"
    np.testing.assert_array_equal(read(path).acceleration, VALUES)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_compressed_files_that_are_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "two.csv.zip", "w") as archive:
        archive.writestr("a.csv", table())
        archive.writestr("b.csv", table())
    for name in ("deck.gz", "deck.mat.gz", "large.csv.gz"):
        (tmp_path / name).write_bytes(gzip.compress(b"1.5,2.5\n" * 1_000_000 + b"1,ERR\n" * 99, 1))
    monkeypatch.setattr(size_limits, "MAX_VALUES", 500_000)
    causes = {"two.csv.zip": "2 files", "deck.gz": "deck.csv.gz", "deck.mat.gz": "unpack", "large.csv.gz": "limit"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def test_sensors_with_numbers_and_several_axes(csv):
    values = chain.ambient(8)[:, :4].round(4)
    readings = pd.DataFrame(
        {"time": TIME.repeat(2), "sensor_id": [7, 9] * 400, "x": values[:, ::2].ravel(), "y": values[:, 1::2].ravel()}
    )
    record = csv(readings.drop(101).to_csv(index=False))
    values[50, 2:] = np.nan
    assert record.channel_names == ("sensor_id 7 x", "sensor_id 7 y", "sensor_id 9 x", "sensor_id 9 y")
    np.testing.assert_array_equal(record.acceleration, values)


def test_a_status_or_a_run_is_no_sensor(csv):
    status = np.random.default_rng(0).choice(["ok", "warn", "low"], len(TIME))
    assert csv(table({"time": TIME, "status": status})).channel_names == ("a", "b")
    with pytest.raises(InputError, match="backwards"):
        csv(table({"time": TIME % 4, "run": np.repeat(["first", "second"], 200)}))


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
