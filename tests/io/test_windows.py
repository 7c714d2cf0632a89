import tracemalloc
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import modalfw
from helpers import chain
from modalfw import InputError, Stream, read_windows

VALUES = np.random.default_rng(0).standard_normal((2700, 3)).round(4)
START = "2025-03-01T23:59:50"
STARTS = [START, "2025-03-02T00:00:10", "2025-03-02T00:00:30"]


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("readings", [2700, 27])
def test_windows_of_an_npz(tmp_path, write, order, readings):
    temperature = np.arange(readings) * 27 // readings // 10
    path = tmp_path / "long.npz"
    write(path, acceleration=np.array(VALUES, order=order), fs=50, start_time=START, temperature=temperature)
    windows = list(read_windows(path, 20))
    assert [window.name for window in windows] == ["long@0s", "long@20s", "long@40s"]
    assert [window.start_time for window in windows] == STARTS
    assert [window.temperature for window in windows] == [0, 1, 2]
    assert np.array_equal(np.vstack([window.acceleration for window in windows]), VALUES)
    assert len(list(read_windows(path, 24))) == 2  # the last 6 s are too few


@pytest.mark.parametrize(
    "style", [{}, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, {"lineterminator": "\r"}]
)
def test_windows_of_a_table_keep_its_own_times(tmp_path, style):
    times = pd.date_range(START, periods=2700, freq="20ms") + pd.to_timedelta(np.arange(2700) // 2000, "h")
    table = pd.DataFrame(VALUES, columns=["a", "b", "c"], index=times.rename("time"))
    table.to_csv(tmp_path / "long.csv", **style)
    windows = list(read_windows(tmp_path / "long.csv", 20))
    assert [window.start_time[:19] for window in windows] == [*STARTS[:2], "2025-03-02T01:00:30"]
    assert np.array_equal(np.vstack([window.acceleration for window in windows]), VALUES)
    assert windows[2].channel_names == ("a", "b", "c") and windows[2].fs == 50


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".csv"])
def test_a_long_file_is_never_whole_in_memory(tmp_path, suffix):
    path, values = tmp_path / f"long{suffix}", np.tile(VALUES, (240, 1))
    if suffix == ".csv":
        path.write_text("a,b,c\n" + pd.DataFrame(VALUES).to_csv(header=False, index=False) * 240, newline="")
    else:
        (np.save if suffix == ".npy" else lambda path, values: np.savez(path, acceleration=values))(path, values)
    next(read_windows(path, 20, fs=270))  # loads the reader
    windows = islice(read_windows(path, 20, fs=270), 3)
    assert peak_bytes(lambda: [window.name for window in windows]) < values.nbytes / 2


@pytest.mark.parametrize("form", ["npy", "turned npy", "parquet", "mat"])
def test_windows_of_other_formats(tmp_path, form):
    path = tmp_path / f"long.{form.split()[-1]}"
    if form == "parquet":
        pd.DataFrame(VALUES, columns=list("abc")).to_parquet(path, row_group_size=700)
    elif form == "mat":
        savemat(path, {"acceleration": VALUES})
    else:
        np.save(path, VALUES if form == "npy" else VALUES.T.copy())
    windows = list(read_windows(path, 20, fs=50))
    assert [len(window.acceleration) for window in windows] == [1000, 1000, 700]
    assert np.array_equal(np.vstack([window.acceleration for window in windows]), VALUES)


@pytest.mark.parametrize(("name", "encoding"), [("long.csv.gz", "cp1252"), ("long.txt", "utf-16")])
def test_windows_of_any_text(tmp_path, name, encoding):
    table = pd.DataFrame(VALUES, columns=["Süd", "b", "c"], index=pd.Index(np.arange(2700) / 50, name="time"))
    table.to_csv(tmp_path / name, encoding=encoding)
    windows = list(read_windows(tmp_path / name, 20))
    assert [(window.name, window.channel_names[0]) for window in windows] == [
        (f"long@{s}s", "Süd") for s in (0, 20, 40)
    ]
    assert np.array_equal(np.vstack([window.acceleration for window in windows]), VALUES)


def test_windows_go_by_time_when_a_sample_has_several_rows(tmp_path):
    readings = {"time": np.arange(2700).repeat(3) / 50, "sensor": list("abc") * 2700, "acc": VALUES.ravel()}
    pd.DataFrame(readings).to_csv(tmp_path / "long.csv", index=False)
    assert [len(window.acceleration) for window in read_windows(tmp_path / "long.csv", 20)] == [1000, 1000, 700]


def test_faults_in_a_long_file_are_named(tmp_path, run):
    np.savez("short.npz", acceleration=VALUES, fs=50)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "short.npz").read_bytes()[:9000])
    for name, seconds, cause in (
        ("short", 200, "shorter than half a window"),
        ("short", 1, "needs at least 256"),
        ("cut", 20, "cut.npz: It is damaged"),
        ("absent", 20, "no such file"),
    ):
        with pytest.raises(InputError, match=cause):
            list(read_windows(f"{name}.npz", seconds))
    table = pd.DataFrame(chain.ambient(900), columns=list("abcde")).round(3).astype(object)
    table.iloc[20000, 1] = "oops"
    table.to_csv("log.csv", index=False)
    ran = run("track log.csv --fs 50 --window 300 --out out")
    assert ran.status == 1 and "log@300s" in ran.err and "oops" in ran.err
    assert set(pd.read_csv("out/tracks.csv")["record"]) == {"log@0s", "log@600s"}


@pytest.fixture(scope="module")
def engine():
    return modalfw.Engine()


def test_a_stream_gives_the_results_of_its_windows_however_it_is_cut(engine):
    values = chain.ambient(520)
    chunks = np.split(values, [0, 1, 2, 9999, 10000, 10001, 25000])
    results = list(Stream(chain.FS, 200, engine=engine, start_time="2025-01-01T00:00:00").results(chunks))
    assert [result.source["name"] for result in results] == ["stream@0s", "stream@200s", "stream@400s"]
    assert results[1].source["start_time"] == "2025-01-01T00:03:20"
    for result, start in zip(results, (0, 10000, 20000), strict=True):
        alone = engine.identify(modalfw.Record(values[start : start + 10000], chain.FS))
        assert [mode.frequency_hz for mode in result.modes] == [mode.frequency_hz for mode in alone.modes] != []
    assert len(modalfw.track(results, engine=engine).trends) == 5


def test_a_stream_overlaps_takes_frames_and_survives_faults(engine):
    stream, frame = Stream(50, 20, step_s=10, engine=engine), pd.DataFrame(VALUES, columns=["a", "b", "c"])
    results = stream.feed(frame[:1000], temperature=10)
    for chunk, cause in ((VALUES[:5, :2], "has 3 channels"), (frame.add_prefix("x"), "has xa"), ("text", "numbers")):
        with pytest.raises(InputError, match=cause):
            stream.feed(chunk)
    results += stream.feed(frame[["c", "a", "b"]][1000:1500], temperature=np.full(500, 20))
    assert np.array_equal(results[1].record.acceleration, VALUES[500:1500])
    assert [result.source["temperature"] for result in results] == [10, 15] and stream.flush() == []
    silent = stream.feed(np.zeros((1000, 3)))[-1]
    assert not silent.modes and "No channel holds vibration" in silent.warnings[0]


def test_a_stream_holds_one_window(engine):
    def peak(windows):
        chunks = (VALUES for _ in range(windows))
        return peak_bytes(lambda: sum(1 for _ in Stream(50, 54, engine=engine).results(chunks)))

    peak(1)
    assert peak(40) < peak(3) + 10 * VALUES.nbytes
