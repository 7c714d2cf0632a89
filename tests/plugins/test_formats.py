"""What holds for every format, and what is particular to each."""

import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat, wavfile

import modalfw
from helpers import chain
from helpers.writers import WRITERS, lvm_text, miniseed_traces, tdms_channels, time_history, uff_sets
from modalfw import InputError, Record, Setup, read
from modalfw.base import size_limits
from modalfw.registry import installed_plugins
from modalfw.testing import check_reader

VALUES = chain.ambient(12)[:, :3].round(4)
A, B, C = VALUES.T
COUNT = np.arange(len(A), dtype=float)
WARMING = (20 + np.sin(COUNT / 200) + np.random.default_rng(1).normal(0, 0.02, len(A))).round(4)
every_format = pytest.mark.parametrize("suffix", WRITERS)


def written(folder, suffix, columns):
    WRITERS[suffix](folder / f"deck{suffix}", columns)
    return folder / f"deck{suffix}"


def sine(fs, start=0.0, seconds=20):
    return np.sin(2 * np.pi * 3.1 * (start + np.arange(round(seconds * fs)) / fs))


def assert_holds(record, values, fs=50):
    assert record.fs == pytest.approx(fs)
    np.testing.assert_allclose(record.acceleration, values, atol=1e-9)


@every_format
def test_a_format_gives_the_record(tmp_path, suffix):
    record = read(written(tmp_path, suffix, {"a": A, "b": B, "c": C}))
    assert_holds(record, VALUES)
    assert [name.removeprefix("XX.")[0] for name in record.channel_names] == ["a", "b", "c"]
    assert record.warnings == ()


@every_format
def test_a_temperature_and_a_counter_are_no_channels(tmp_path, suffix):
    record = read(written(tmp_path, suffix, {"a": A, "temp": WARMING, "n": COUNT % 256, "b": B}))
    assert_holds(record, VALUES[:, :2])
    assert record.temperature == pytest.approx(WARMING.mean())
    assert "a temperature" in record.warnings[0]


@every_format
def test_channels_are_picked(tmp_path, suffix):
    path = written(tmp_path, suffix, {"a": A, "temp": WARMING, "b": B, "c": C})
    names = read(path).channel_names
    for channels in ([names[2], names[0]], f"{names[2].upper()}, {names[0]}", "3,1", [2, 0]):
        record = read(path, channels=channels)
        assert_holds(record, VALUES[:, [2, 0]])
        assert record.temperature == pytest.approx(WARMING.mean())
    assert_holds(read(path, channels="2-3"), VALUES[:, 1:])
    assert_holds(read(path, channels="*"), VALUES)
    for channels, cause in {"d": "no channel 'd'", "0": "numbers are 1 to 3", "2-4": "numbers are 1 to 3"}.items():
        with pytest.raises(InputError, match=cause):
            read(path, channels=channels)


@every_format
def test_an_oversized_file_is_refused(tmp_path, suffix, monkeypatch):
    path = written(tmp_path, suffix, {"a": A, "b": B})
    monkeypatch.setattr(size_limits, "MAX_VALUES", 1000)
    with pytest.raises(InputError, match="limit"):
        read(path)


@every_format
def test_a_reader_keeps_the_contract(tmp_path, suffix):
    reader = installed_plugins().create("reader", suffix, Setup())
    check_reader(reader, written(tmp_path, suffix, {"a": A, "b": B}))
    assert [file.name for file in tmp_path.iterdir()] == [f"deck{suffix}"]


def test_a_containers_memory_limits_the_size(tmp_path, monkeypatch):
    path, stated = written(tmp_path, ".csv", {"a": A, "b": B}), tmp_path / "memory.max"
    monkeypatch.setattr(size_limits, "_CONTAINER_LIMITS", [tmp_path / "absent", stated])
    stated.write_text("max\n")
    assert read(path, fs=50).channel_names == ("a", "b")
    stated.write_text("24000\n")
    with pytest.raises(InputError, match="for this machine's memory"):
        read(path, fs=50)


def test_a_huge_dataset_in_a_small_file_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "deck.h5", "w") as file:
        file.create_dataset("data", (10**11, 8), "f4", chunks=(4096, 8))
    with pytest.raises(InputError, match="800,000 million values"):
        read(tmp_path / "deck.h5")


def test_a_reader_loads_only_its_own_library(tmp_path):
    Record(VALUES, 50).save(tmp_path / "deck.npz")
    libraries = {"h5py", "lvm_read", "nptdms", "openpyxl", "pandas", "pyarrow", "pymseed", "pyuff"}
    code = f"import sys, modalfw; modalfw.read(sys.argv[1]); print(*sys.modules.keys() & {libraries})"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "deck.npz"], text=True).strip() == ""


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymseed", None)
    (tmp_path / "deck.mseed").write_bytes(b"MS")
    with pytest.raises(InputError, match=r"\.\[miniseed\]"):
        read(tmp_path / "deck.mseed")


def test_columns_without_names(tmp_path):
    np.save(tmp_path / "deck.npy", np.column_stack([COUNT / 50, A, WARMING, B, COUNT % 8]))
    record = read(tmp_path / "deck.npy")
    assert (record.fs, record.channel_names) == (50, ("ch1", "ch2", "ch3"))
    assert "as in a temperature: 'ch2'" in record.warnings[-1]
    assert_holds(read(tmp_path / "deck.npy", channels="1,3"), VALUES[:, :2])


def test_npz_keeps_its_positions_when_a_channel_is_a_temperature(tmp_path):
    Record(np.column_stack([A, 32 + 1.8 * WARMING, COUNT]), 50, channel_names=["a", "air [°F]", "n"]).save(
        tmp_path / "d.npz"
    )
    record = read(tmp_path / "d.npz")
    assert_holds(record, np.column_stack([A, A * np.nan, A * np.nan]))
    assert record.temperature == pytest.approx(WARMING.mean())
    assert_holds(read(tmp_path / "d.npz", channels="a"), A[:, None])


@pytest.mark.parametrize("heading", ["T", "T1", "AirTemp", "temperatura", "air (K)", "Thermocouple 2", "air_degC"])
def test_headings_of_temperatures(tmp_path, heading):
    kelvin = heading == "air (K)"
    columns = {"a": A, "temp (K)" if kelvin else heading: WARMING + 273.15 * kelvin}
    record = read(written(tmp_path, ".csv", columns))
    assert (record.channel_names, record.temperature) == (("a",), pytest.approx(WARMING.mean()))


def test_a_pick_overrules_a_heading(tmp_path):
    path = written(tmp_path, ".csv", {"strain 1": A, "strain 2": B})
    with pytest.raises(InputError, match=r"no column of vibration.*--channels"):
        read(path)
    assert_holds(read(path, channels="strain*"), VALUES[:, :2])


def test_units(tmp_path):
    path = written(tmp_path, ".csv", {"a [m/s²]": A, "b_mg": B / 9.80665e-3, "c (cm/s^2)": 100 * C, "deck [mm]": A})
    record = read(path, channels="1-3")
    assert_holds(record.replace(acceleration=record.acceleration * record.unit_factors), VALUES)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".h5", ".tdms", ".lvm"])
def test_velocities_and_displacements_are_channels_unless_slow(tmp_path, suffix):
    columns = {"a [g]": A, "b [g]": B, "c [mm/s]": C, "d [mm]": A, "joint [mm]": WARMING, "supply [V]": B}
    record = read(written(tmp_path, suffix, columns))
    assert (record.channel_names, record.units) == (("a", "b", "c", "d"), ("g", "g", "mm/s", "mm"))


@every_format
@pytest.mark.parametrize("gravity", [0, 1000])
def test_a_magnitude_is_no_channel(tmp_path, suffix, gravity):
    length = np.linalg.norm(VALUES + np.array([0, 0, gravity]), axis=1).round(4)
    record = read(written(tmp_path, suffix, {"a": A, "b": B, "c": C + gravity, "d": length}))
    assert_holds(record, VALUES + np.array([0, 0, gravity]))
    assert "the magnitude of three others" in record.warnings[0]


@pytest.mark.parametrize("kind", [np.int16, np.int32, np.float32])
def test_wav(tmp_path, monkeypatch, kind):
    wavfile.write(path := tmp_path / "deck.wav", 50, counts := (100 * VALUES).astype(kind))
    assert_holds(read(path), counts)
    assert_holds(read(path, channels="3"), counts[:, 2:])
    assert [len(window.acceleration) for window in modalfw.read_windows(path, 6)] == [300, 300]
    check_reader(installed_plugins().create("reader", ".wav", Setup()), path)
    monkeypatch.setattr(size_limits, "MAX_VALUES", 1700)
    with pytest.raises(InputError, match="limit"):
        read(path)


def test_the_sheets_of_a_workbook(tmp_path):
    frame = pd.DataFrame({"when": pd.date_range("2025-04-18 23:59:55", periods=len(A), freq="20ms"), "a": A})
    notes = pd.DataFrame({"sensor": ["a", "b", "c"], "x": [1.5, 2, 3], "gain": 10})

    def saved(**sheets):
        with pd.ExcelWriter(tmp_path / "deck.xlsx") as book:
            for name, sheet in sheets.items():
                sheet.to_excel(book, sheet_name=name.replace("_", " "), index=False, startrow=2, startcol=1)
        return tmp_path / "deck.xlsx"

    assert_holds(record := read(saved(notes=notes, log=frame)), A[:, None])
    assert record.start_time == "2025-04-18T23:59:55"
    assert [window.name for window in modalfw.read_windows(tmp_path / "deck.xlsx", 6)] == ["deck@0s", "deck@6s"]
    with pytest.raises(InputError, match=r"one, two; choose one with --option \.xlsx\.sheet"):
        read(saved(one=frame, two=frame.assign(a=B)))
    assert_holds(read(tmp_path / "deck.xlsx", options={"sheet": "two"}), B[:, None])
    with pytest.raises(InputError, match="no vibration record: no sheet"):
        read(saved(notes=notes))
    with pytest.raises(InputError, match="a geometry; give it with --geometry"):
        read(saved(points_coordinates=frame))


@pytest.mark.parametrize("suffix", [".csv", ".lvm", ".uff"])
def test_a_huge_file_is_refused_by_its_size(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(size_limits, "MAX_VALUES", 10**6)
    with (path := tmp_path / f"deck{suffix}").open("wb") as file:
        file.write(b"time,a\n0,1\n")
        file.truncate(10**8)
    with pytest.raises(InputError, match="limit"):
        read(path)


def test_lack_of_memory_is_no_damage(tmp_path, monkeypatch):
    def wrapped(*arguments, **options):
        try:
            raise MemoryError
        except MemoryError:
            raise Exception("Cannot access the file") from None

    for suffix, target in {".uff": "pyuff.UFF.read_sets", ".mat": "scipy.io.matlab.loadmat"}.items():
        path = written(tmp_path, suffix, {"a": A})
        monkeypatch.setattr(target, wrapped)
        with pytest.raises(MemoryError):
            read(path)


def test_npy(tmp_path):
    np.save(tmp_path / "wide.npy", VALUES.T.astype(np.float32))
    record = read(tmp_path / "wide.npy", fs=50)
    np.testing.assert_array_equal(record.acceleration, VALUES.astype(np.float32), strict=True)
    assert "rows of the array for channels" in record.warnings[0]
    refused = {"cube": np.ones((9, 9, 9)), "complex": VALUES * 1j, "plain numbers": np.array([{}]), "--fs": VALUES}
    for cause, array in refused.items():
        np.save(tmp_path / "deck.npy", array)
        with pytest.raises(InputError, match=cause.replace("cube", "9, 9, 9")):
            read(tmp_path / "deck.npy")


def test_parquet_takes_its_rate_from_an_index_or_from_attributes(tmp_path):
    frame = pd.DataFrame({"a": A, "b": B, "ok": True, "site": pd.Categorical(["x"] * len(A))})
    stamps = pd.date_range("2024-03-04 10:00", periods=len(A), freq="20ms", tz="Europe/Zurich")
    for index in (COUNT / 50, stamps - stamps[0], stamps):
        frame.set_index(index).to_parquet(tmp_path / "deck.parquet")
        assert_holds(record := read(tmp_path / "deck.parquet"), VALUES[:, :2])
    assert record.start_time == "2024-03-04T09:00:00+00:00"
    frame.attrs["fs"] = 50
    frame.to_parquet(tmp_path / "deck.parquet")
    assert_holds(read(tmp_path / "deck.parquet"), VALUES[:, :2])


MAT_LAYOUTS = {
    "matrix and rate": {"y": VALUES, "fs": 50},
    "rows and step": {"y": VALUES.T, "dt": 0.02},
    "time vector": {"y": VALUES, "t": COUNT / 50, "nodes": np.eye(30, 3), "gains": np.ones(12)},
    "time column": {"y": np.column_stack([COUNT / 50, VALUES])},
    "struct": {"test": {"data": VALUES, "SampleRate": 50}},
    "named among others": {"acc": VALUES, "disp": VALUES * 2, "fs": 50},
    "vectors": {"time": COUNT / 50, "a": A, "b": B, "c": C, "gains": np.ones(20)},
    "cells": {"acc": np.array([A, B, C, None], object)[:3], "fs": 50},
    "beside spectra": {"Time_a": A, "Time_b": B, "Time_c": C, "Time_axis": COUNT / 50, "R1": np.r_[A, A]},
    "struct array": {"channel": np.array([{"y": column, "fs": 50} for column in VALUES.T])},
}


@pytest.mark.parametrize("layout", MAT_LAYOUTS)
def test_mat_layouts(tmp_path, layout):
    savemat(tmp_path / "deck.mat", MAT_LAYOUTS[layout], do_compression=True)
    assert_holds(read(tmp_path / "deck.mat"), VALUES)


def test_mat_with_several_matrices_needs_a_choice(tmp_path):
    names = np.array(["a", "b", "c"], object)
    savemat(tmp_path / "deck.mat", {"u": VALUES, "v": -VALUES, "fs": 50, "names": names, "unit": "g", "temp": 4})
    with pytest.raises(InputError, match=r"u, v; choose one with --option \.mat\.variable"):
        read(tmp_path / "deck.mat")
    record = read(tmp_path / "deck.mat", options={"variable": "v"})
    assert_holds(record, -VALUES)
    assert (record.channel_names, record.units, record.temperature) == (("a", "b", "c"), ("g",) * 3, 4)
    with pytest.raises(InputError, match="no option 'variabel'"):
        read(tmp_path / "deck.mat", options={"variabel": "v"})


@pytest.mark.parametrize("lengths", [(600, 600, 600), (600, 500, 250)])
def test_mat_runs_are_no_channels(tmp_path, lengths):
    runs = [chain.ambient(12, seed)[:length, 0] for seed, length in enumerate(lengths)]
    savemat(path := tmp_path / "deck.mat", {"acc": np.array([*runs, None], object)[:3], "fs": 50})
    with pytest.raises(InputError, match=r"several recordings, acc1, acc2, acc3; choose one with --option \.mat"):
        read(path)
    assert_holds(read(path, options={"variable": "acc2"}), runs[1][:, None])
    assert read(path, options={"variable": "acc*"}).channel_names == ("acc1", "acc2", "acc3")


def test_mat_damage_and_packed_structs(tmp_path, monkeypatch):
    savemat(path := tmp_path / "deck.mat", {"y": VALUES, "fs": 50})
    tag = np.array([9, VALUES.nbytes], "u4").tobytes()
    path.write_bytes(path.read_bytes().replace(tag, b"\xff" + tag[1:]))
    with pytest.raises(InputError, match="damaged"):
        read(path)
    savemat(path, {"run": {"y": np.zeros((100_000, 3))}}, do_compression=True)
    monkeypatch.setattr(size_limits, "MAX_VALUES", 200_000)
    with pytest.raises(InputError, match="limit"):
        read(path)


def test_mat_7_3(tmp_path):
    with h5py.File(tmp_path / "deck.mat", "w", userblock_size=512) as file:
        for name, value in {"y": VALUES.T, "Fs": [[50.0]]}.items():
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
        names = file.create_dataset("names", (3, 1), h5py.ref_dtype)
        for index, name in enumerate(["west", "mid", "east"]):
            text = file.create_dataset(f"#refs#/{index}", data=[[ord(letter)] for letter in name], dtype="u2")
            text.attrs["MATLAB_class"], names[index, 0] = np.bytes_("char"), text.ref
        file.create_dataset("notes", data=np.full((3, 4, 2), 65, "u2")).attrs["MATLAB_class"] = np.bytes_("char")
        file["Y"] = np.zeros((4, 600), [("real", "f8"), ("imag", "f8")])
    with (tmp_path / "deck.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    record = read(tmp_path / "deck.mat")
    assert_holds(record, VALUES)
    assert (record.channel_names, record.warnings) == (("west", "mid", "east"), ())


def test_hdf5_with_one_dataset_a_channel(tmp_path):
    with h5py.File(tmp_path / "deck.h5", "w") as file:
        for name, values, fs in (("s10", sine(100), 100), ("s2", sine(50), 50), ("air", WARMING[:20], 1)):
            file.create_dataset(name, data=values).attrs.update(fs=fs, unit="degC" if fs == 1 else "g")
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/")
    record = read(tmp_path / "deck.h5")
    assert (record.channel_names, record.fs) == (("s2", "s10"), 50)
    assert record.temperature == pytest.approx(WARMING[:20].mean())


def test_hdf5_packed_as_integers(tmp_path):
    with h5py.File(tmp_path / "deck.h5", "w") as file:
        packed = np.where(COUNT == 7, -999_999, np.round(A * 1e4)).astype(np.int32)
        file.create_dataset("a", data=packed).attrs.update(dt=0.02, scale_factor=1e-4, _FillValue=-999_999)
    assert_holds(read(tmp_path / "deck.h5"), np.where(COUNT == 7, np.nan, A)[:, None])


def test_hdf5_table(tmp_path):
    with h5py.File(tmp_path / "deck.h5", "w") as file:
        file["log"] = pd.DataFrame({"time": COUNT / 50, "a": A, "b": B}).to_records(index=False)
    assert_holds(read(tmp_path / "deck.h5"), VALUES[:, :2])


@pytest.mark.parametrize("fast", [100, 128, 123.4567])
def test_mixed_rates_are_brought_to_the_lower(tmp_path, fast):
    above_the_band = np.sin(2 * np.pi * 41 * np.arange(len(sine(fast))) / fast)
    rates = {"fast": (sine(fast) + above_the_band, fast), "slow": (sine(50), 50), "level": (sine(2), 2)}
    path = tdms_channels(tmp_path / "d.tdms", [("g", k, v, {"wf_increment": 1 / fs}) for k, (v, fs) in rates.items()])
    record = read(path)
    assert (record.fs, record.channel_names) == (50, ("fast", "slow"))
    np.testing.assert_allclose(*record.acceleration[20:-20].T, atol=0.01)
    assert "'level' (2 Hz)" in record.warnings[0]
    assert "resampled 'fast'" in record.warnings[1]
    assert read(path, channels="fast").fs == pytest.approx(fast)


def test_tdms_groups(tmp_path):
    start = np.datetime64("2024-03-04T10:00:00")
    runs = {"first": start, "second": start + 3600}
    channels = [
        (run, name, A, {"wf_increment": 0.02, "wf_start_time": at}) for run, at in runs.items() for name in "ab"
    ]
    with pytest.raises(InputError, match="'first/a' ends before 'second/a' starts"):
        read(tdms_channels(tmp_path / "deck.tdms", channels))
    record = read(tmp_path / "deck.tdms", channels="second/*")
    assert (record.channel_names, record.start_time) == (("second/a", "second/b"), "2024-03-04T11:00:00+00:00")


def test_tdms_without_timing(tmp_path):
    stamps = np.datetime64("2024-03-04T10:00:00") + (COUNT * 20).astype("timedelta64[ms]")
    assert_holds(read(tdms_channels(tmp_path / "t.tdms", [("g", "Time", stamps, {}), ("g", "a", A, {})])), A[:, None])
    with pytest.raises(InputError, match="--fs"):
        read(tdms_channels(tmp_path / "untimed.tdms", [("g", "a", A, {"wf_increment": 1.0})]))


@pytest.mark.parametrize("x_columns", ["No", "One", "Multi"])
@pytest.mark.parametrize("marks", [("\t", "."), ("\t", ","), (",", ".")])
def test_lvm_layouts(tmp_path, x_columns, marks):
    (tmp_path / "deck.lvm").write_text(lvm_text({"a": A, "b": B}, x_columns, *marks, starts=(0, 4, 10)))
    assert_holds(read(tmp_path / "deck.lvm"), np.insert(VALUES[:, :2], [400] * 100, np.nan, 0))


@pytest.mark.parametrize(
    ("step", "fs"), [("0.000977", 1024), ("0.000488", 2048), ("0.000039", 25600), ("0.0137", 1 / 0.0137)]
)
def test_lvm_rounds_its_step(tmp_path, step, fs):
    (tmp_path / "deck.lvm").write_text(lvm_text({"a": A}).replace("Delta_X\t0.02", f"Delta_X\t{step}"))
    assert read(tmp_path / "deck.lvm").fs == pytest.approx(fs, rel=1e-9)


def test_lvm_faults(tmp_path):
    text = lvm_text({"a": A, "b": B})
    faults = {
        "ERR": text.replace(f"{A[9]:.6f}", "ERR"),
        "Frequency": text.replace("Dimension\tTime", "Dimension\tFrequency"),
    }
    for cause, damaged in faults.items():
        (tmp_path / "deck.lvm").write_text(damaged)
        with pytest.raises(InputError, match=cause):
            read(tmp_path / "deck.lvm")


@pytest.mark.parametrize("version", [2, 3])
def test_miniseed_gaps_and_late_starts(tmp_path, version):
    traces = [("A", "HNZ", A[:200], 50, 0), ("A", "HNZ", A[300:], 50, 6), ("B", "HNZ", B[50:], 50, 1)]
    record = read(miniseed_traces(tmp_path / "deck.mseed", traces, version))
    expected = VALUES[:, :2].copy()
    expected[200:300, 0] = expected[:50, 1] = np.nan
    assert_holds(record, expected)
    assert (record.channel_names, record.start_time) == (("XX.A..HNZ", "XX.B..HNZ"), "2023-11-14T22:13:20+00:00")


def test_uff_leaves_out_forces_rotations_and_spectra(tmp_path):
    others = [time_history(C, 1, 3, ordinate_spec_data_type=13), time_history(C, 1, 4), time_history(C, func_type=9)]
    record = read(uff_sets(tmp_path / "deck.uff", [time_history(A, 1, 3), time_history(B, 2, -1), *others]))
    assert_holds(record, VALUES[:, :2])
    assert record.places == ("1+Z", "2-X")


def test_uff_with_uneven_time(tmp_path):
    time = np.r_[0, np.random.default_rng(0).uniform(0.015, 0.025, 999).cumsum()]
    record = read(uff_sets(tmp_path / "d.uff", [time_history(np.sin(9 * time), x=time, abscissa_spacing=0)]))
    np.testing.assert_allclose(
        record.acceleration[:, 0], np.sin(9 * np.arange(len(record.acceleration)) / record.fs), atol=2e-3
    )
    assert "uneven" in record.warnings[0]


def test_uff_is_not_read_in_part_or_across_runs(tmp_path):
    path = uff_sets(tmp_path / "deck.uff", [time_history(A, 1, 3), time_history(B, 2, 3), time_history(C, 1, 3)])
    with pytest.raises(InputError, match=r"2 time histories at 1\+Z"):
        read(path)
    assert_holds(read(path, channels="1,2"), VALUES[:, :2])
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.mark.parametrize("binary", [0, 1])
def test_exchange(tmp_path, binary):
    sets = [time_history(values, node, 1, binary=binary) for node, values in enumerate(chain.ambient().T, 1)]
    record = read(uff_sets(tmp_path / "chain.uff", sets))
    assert (record.channel_names, record.fs) == (("1+X", "2+X", "3+X", "4+X", "5+X"), 50)
    modes = modalfw.identify(record).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx(chain.FREQUENCIES, rel=0.01)
    for mode, shape in zip(modes, chain.SHAPES, strict=True):
        assert 0.012 < mode.damping_ratio < 0.028
        assert (mode.sensor_shape @ shape) ** 2 / (mode.sensor_shape @ mode.sensor_shape) >= 0.98
