"""Chain5 as loggers stamp it."""

import numpy as np
import pandas as pd
import pytest

import modalfw
from helpers import chain
from helpers.writers import miniseed_traces
from modalfw import InputError, read

VALUES = chain.ambient()
COUNT = np.arange(len(VALUES))
TIME = COUNT / 50


def logged(ticks, values=VALUES, heading="time [s]", **arguments):
    return read(pd.DataFrame(values, columns=list("abcde")).assign(**{heading: ticks}), **arguments)


def assert_holds(record, values=VALUES, fs=50, kept=None):
    assert record.fs == pytest.approx(fs, rel=1e-5)
    expected = values if kept is None else np.where(kept[:, None], values, np.nan)[: np.flatnonzero(kept)[-1] + 1]
    np.testing.assert_array_equal(record.acceleration, expected)


def assert_five_modes(record):
    modes = modalfw.identify(record).modes
    assert [mode.frequency_hz for mode in modes] == pytest.approx(chain.FREQUENCIES, rel=0.01)
    for mode, shape in zip(modes, chain.SHAPES, strict=True):
        assert 0.012 < mode.damping_ratio < 0.028
        assert (mode.sensor_shape @ shape) ** 2 / (mode.sensor_shape @ mode.sensor_shape) >= 0.98


@pytest.mark.parametrize(
    ("fs", "lost"),
    [
        (50, COUNT % 10 == 9),
        (100, COUNT % 100 >= 94),
        (100, COUNT % 5 == 4),
        (64, COUNT % 3 == 2),
        (50, VALUES[:, 0] > 5),
    ],
    ids=["each tenth", "60 ms a second", "as if rounded", "each third", "at random"],
)
def test_lost_rows_are_gaps_at_the_true_rate(fs, lost):
    values, kept = chain.ambient(len(COUNT) / fs, fs=fs), ~lost | (COUNT == 0)
    record = logged(COUNT[kept] / fs, values[kept])
    assert_holds(record, values, fs, kept)
    assert "rows are missing" in record.warnings[0]


@pytest.mark.parametrize(("fs", "seconds", "lost"), [(50, 600, (10, 9)), (100, 600, (100, 94))])
def test_lost_rows_leave_the_five_modes(fs, seconds, lost):
    count = np.arange(fs * seconds)
    kept = count % lost[0] < lost[1]
    assert_five_modes(logged(count[kept] / fs, chain.ambient(seconds, fs=fs)[kept]))


@pytest.mark.parametrize("stall", [0.055, 0.0637])
def test_stalls_of_no_whole_steps_keep_the_rate(stall):
    time = COUNT / 100 + COUNT // 94 * stall
    record = logged(time, np.sin(np.outer(time, [9, 20, 30, 40, 50])))
    assert record.fs == pytest.approx(100)
    assert np.nanmax(np.abs(record.acceleration[:, 0] - np.sin(0.09 * np.arange(len(record.acceleration))))) < 1e-3
    assert 0.04 < np.isnan(record.acceleration).mean() < 0.08


def arrivals(sizes, jitter=0.0):
    """Batches of these sizes, handled 0.2 ms a row once their last sample is taken."""
    ends = np.minimum(np.cumsum(sizes), len(COUNT)) - 1
    batch = np.searchsorted(ends, COUNT)
    delays = np.random.default_rng(0).exponential(jitter, len(ends))
    return np.maximum.accumulate(TIME[ends][batch] + delays[batch] + 2e-4 * (COUNT - np.r_[-1, ends][batch]))


STAMPED = {
    "ten at a time": arrivals([10] * 3000),
    "ten at a time, late": arrivals([10] * 3000, 0.02),
    "any number at a time": arrivals(np.random.default_rng(1).integers(3, 20, 4000), 0.003),
    "one stamp a packet": COUNT // 10 / 5,
    "one at a time, late": arrivals([1] * len(COUNT), 0.006),
    "a clock that ticks 64 times a second": np.floor(TIME * 64) / 64,
    "whole minutes": TIME // 60 * 60,
}


@pytest.mark.parametrize("way", STAMPED)
def test_late_stamps_leave_the_rows_even(way):
    record = logged(STAMPED[way])
    assert_holds(record)
    assert "took the rows as evenly spaced" in record.warnings[0]
    assert logged(STAMPED[way], fs=49).fs == 49


def test_lost_packets_are_gaps():
    kept = COUNT // 10 % 97 != 50
    assert_holds(logged(STAMPED["ten at a time"][kept], VALUES[kept]), kept=kept)


def test_short_bursts_are_not_taken_for_packets():
    kept = COUNT % 500 < 100
    with pytest.raises(InputError, match="mostly gaps"):
        logged(TIME[kept], VALUES[kept])


@pytest.mark.parametrize("way", ["uniform", "exponential", "even", "slow"])
def test_polled_values_are_kept_once(way):
    rng = np.random.default_rng(0)
    steps = {
        "uniform": rng.uniform(0.5, 1.5, 220_000),
        "exponential": rng.exponential(1, 220_000),
        "even": np.ones(220_000),
        "slow": rng.uniform(2, 3, 220_000),
    }[way]
    time = np.r_[0, steps.cumsum() / 330]
    time = time[time < 600]
    seen = (time * 50).astype(int)
    record = logged(time.round(4), VALUES[seen])
    kept = np.isfinite(record.acceleration[:, 0])
    assert_holds(record, kept=np.isin(COUNT, np.flatnonzero(kept)))
    assert kept.sum() > 0.998 * len(np.unique(seen))
    assert "kept it once" in record.warnings[-1]
    assert len(logged(time, VALUES[seen], fs=330).acceleration) == len(time)


def test_a_quiet_coarse_record_is_not_taken_for_polled():
    for scale in (8, 12, 16, 24):
        values = (chain.ambient(60, fs=500) / VALUES.std() / scale * 10).round()[:, :1].repeat(5, 1)
        assert_holds(logged(COUNT / 500, values), values, 500)


@pytest.mark.parametrize(
    ("heading", "ticks"),
    [
        ("time_us", (2**32 - 10**8 + 20_000 * COUNT) % 2**32),
        ("time_us", (2**32 - 10**8 + 20_000 * COUNT) % 2**32 - 2**31),
        ("time [ms]", 20 * COUNT % 2**16),
    ],
)
def test_a_clock_that_wraps(heading, ticks):
    assert_holds(logged(ticks, heading=heading))


def test_a_counter_that_wraps_shows_lost_rows_and_one_that_restarts_is_refused():
    kept = COUNT % 1000 != 500
    assert_holds(logged(COUNT[kept] % 256, VALUES[kept], "packet", fs=50), kept=kept)
    with pytest.raises(InputError, match="backwards at sample 20001"):
        logged(COUNT % 20_000 * 20, heading="time [ms]")


@pytest.mark.parametrize(("size", "version"), [(50, 2), (500, 3)])
def test_miniseed_follows_its_stamps(tmp_path, size, version):
    values, firsts = VALUES[:6000, :2], [first for first in range(0, 6000, size) if first != 3000]
    records = [("AB"[i], "HNZ", values[n : n + size, i], 50, n / 49.8) for n in firsts for i in range(2)]
    content = b"".join(
        miniseed_traces(tmp_path / f"{n}", [one], version, 8192).read_bytes() for n, one in enumerate(records)
    )
    (tmp_path / "deck.ms").write_bytes(content)
    record = read(tmp_path / "deck.ms")
    assert_holds(record, values, 49.8, ~np.isin(COUNT[:6000], range(3000, 3000 + size)))
    assert "header says 50 Hz, but the records' stamps show 49.8" in record.warnings[0]


@pytest.mark.parametrize(
    ("period", "offset", "scale"), [(65536, 0, 1), (65536, 9000, 1), (2**24, 0, 1), (65536, 0, 2**-14)]
)
def test_a_lost_sign_is_restored(period, offset, scale):
    counts = (VALUES / VALUES.std() * 3000 + offset).round()
    record = logged(TIME, counts % period * scale)
    np.testing.assert_allclose(record.acceleration, counts * scale, atol=0 if scale == 1 else 10 * scale)
    assert "without their sign; restored it in 'a'" in record.warnings[0]


@pytest.mark.parametrize(("middle", "spread"), [(2048, 300), (2048, 3000), (1500, 100), (600, 300)])
def test_unsigned_counts_are_left_alone(middle, spread):
    counts = (VALUES / VALUES.std() * spread + middle).round().clip(0, 4095)
    assert_holds(logged(TIME, counts), counts)


def test_a_file_a_sensor(tmp_path):
    fine, paths = chain.ambient(606, fs=500), [tmp_path / f"mass-{number}.csv" for number in range(1, 6)]
    fine = np.fft.irfft(np.fft.rfft(fine, axis=0)[: 606 * 25], len(fine), axis=0)
    for path, values, first in zip(paths, fine.T, (0, 1500, 304, 777, 1006), strict=True):
        stamps = pd.Timestamp("2025-04-18 09:30") + pd.to_timedelta(2 * first + 20 * COUNT, "ms")
        pd.DataFrame({"time": stamps, "acc": values[first::10][: len(COUNT)]}).to_csv(path, index=False)
    record = read(paths)
    assert (record.name, record.start_time) == ("mass", "2025-04-18T09:30:00")
    assert record.channel_names == tuple(path.stem for path in paths)
    assert_five_modes(record)
