"""From channels that each have their own rate and start to the arguments of `Record`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from modalfw.base.arrays import read_only
from modalfw.base.errors import InputError
from modalfw.base.size_limits import check_size
from modalfw.tables.choice import Wanted, listed, no_vibration, picked, quantities, set_aside
from modalfw.tables.clock_columns import iso_time
from modalfw.tables.clocks import counts_on
from modalfw.tables.labels import Label, distinct_names
from modalfw.tables.rates import FoundRate
from modalfw.tables.stacking import stacked
from modalfw.tables.time_base import evenly_spaced

_SAME_TIME = 0.05  # chosen: of a step; samples further apart are interpolated
_SINC_REACH = 16  # chosen: samples on each side; flat to nine tenths of the band
_WIDEST_RATIO = 8.5  # chosen: a channel this much slower than the usual one would cost all the rest their band


@dataclass(frozen=True, eq=False)
class Waveform:
    label: Label
    values: np.ndarray  # [T]
    fs: float | None = None
    start: np.datetime64 | None = None  # in UTC
    offset_s: float = 0.0  # of the first sample, after `start`
    place: str = ""  # a node's number and a signed axis, such as `12-Z`
    notes: tuple[str, ...] = ()

    @classmethod
    def stamped(cls, label: Label, values: np.ndarray, seconds: np.ndarray, **fields: Any) -> "Waveform":
        """From samples that each have a time."""
        seconds = np.asarray(seconds, float)
        if seconds.shape != values.shape:
            raise InputError(f"{label.name or 'A channel'} has {len(values)} samples and {seconds.size} times.")
        return replace(cls.of_table([label], values[:, None], seconds, "the time base")[0], **fields)

    @classmethod
    def of_table(cls, labels: Sequence[Label], rows: np.ndarray, seconds: np.ndarray, title: str) -> list["Waveform"]:
        grid = evenly_spaced(rows, seconds, title)
        fs = FoundRate(1 / grid.step, grid.inferred and grid.rows is None)
        columns = zip(labels, grid.samples.T, strict=True)
        return [cls(label, values, fs, offset_s=grid.first, notes=grid.notes) for label, values in columns]


def joined(pieces: Sequence[tuple[int, np.ndarray]]) -> np.ndarray:
    """One channel from pieces, each after the number of its first sample. NaN fills the gaps."""
    if len(pieces) == 1 and pieces[0][0] == 0:
        return pieces[0][1]
    length = max(first + len(values) for first, values in pieces)
    if length > 4 * sum(len(values) for _, values in pieces):
        raise InputError("It is mostly gaps between separate recordings; split it into one file for each.")
    check_size(length)
    whole = np.full(length, np.nan, np.result_type(np.float32, *{values.dtype for _, values in pieces}))
    for first, values in pieces:
        whole[first : first + len(values)] = values
    return whole


def waveform_arguments(
    waveforms: Sequence[Waveform], wanted: Wanted = None, *, warnings: Sequence[str] = ()
) -> dict[str, Any]:
    """The vibration among the waveforms, or those `wanted`, on one time base. Without rates, they are a table."""
    waveforms = [one for one in waveforms if len(one.values)]
    if not waveforms:
        raise InputError("It holds no samples.")
    if all(one.fs is None for one in waveforms):
        return _as_table(waveforms, wanted, warnings)
    waveforms = [one for one in waveforms if one.values.dtype.kind in "fiu"]
    labels, values = [one.label for one in waveforms], [one.values for one in waveforms]
    names, kinds = distinct_names(labels), quantities(labels, values)
    kinds = [
        kind or ("other" if one.fs is None or counts_on(one.values) else "")
        for kind, one in zip(kinds, waveforms, strict=True)
    ]
    notes = list(warnings)
    usual = [index for index, kind in enumerate(kinds) if not kind]
    loads = [index for index, kind in enumerate(kinds) if kind == "load"]
    if len(usual) < 2 and loads and wanted is None:
        usual = sorted(usual + loads)
        notes.append(f"Took a force, pressure or strain for vibration: {listed([repr(names[i]) for i in loads])}.")
    chosen = usual if wanted is None else picked(wanted, names, usual)
    arguments, others = set_aside(names, labels, values, kinds, chosen)
    if not chosen:
        raise no_vibration(others)
    if others and wanted is None:
        notes.append(f"Not taken for vibration: {listed(others)}.")

    channels = [replace(waveforms[index], label=replace(labels[index], name=names[index])) for index in chosen]
    notes += dict.fromkeys(note for one in channels for note in one.notes)
    channels = _at_one_rate(channels, notes, keep_all=wanted is not None)
    samples, start_time = _aligned(channels, notes)
    units, places = [one.label.unit for one in channels], [one.place for one in channels]
    return arguments | {
        "acceleration": read_only(samples),
        "fs": channels[0].fs,
        "channel_names": [one.label.name for one in channels],
        "units": units if any(units) else None,
        "places": places if any(places) else None,
        "start_time": start_time,
        "warnings": notes,
    }


def _as_table(waveforms: Sequence[Waveform], wanted: Wanted, warnings: Sequence[str]) -> dict[str, Any]:
    from modalfw.tables.columns import table_arguments  # which turns a table with one row a reading into waveforms

    labels, values = [one.label for one in waveforms], [one.values for one in waveforms]
    length = max(map(len, values))
    whole = [index for index, column in enumerate(values) if len(column) == length]
    kinds = [
        "temperature" if label.quantity == "temperature" and column.dtype.kind in "fiu" else "other"
        for label, column in zip(labels, values, strict=True)
    ]
    names = distinct_names(labels)
    if short := [repr(name) for index, name in enumerate(names) if index not in whole]:
        warnings = [*warnings, f"Left out what has fewer than {length} samples and no rate: {listed(short)}."]
    table = table_arguments([values[i] for i in whole], [labels[i] for i in whole], wanted, warnings=warnings)
    return set_aside(names, labels, values, kinds, whole)[0] | table


def _rate(channel: Waveform) -> float:
    if channel.fs is None or not 0 < channel.fs < np.inf:
        raise InputError(f"The channel {channel.label.name!r} has no valid sampling rate.")
    return channel.fs


def _at_one_rate(channels: list[Waveform], notes: list[str], keep_all: bool) -> list[Waveform]:
    """Faster channels are brought down to the slowest: above its band they could not be compared with it."""
    usual = np.quantile([_rate(one) for one in channels], 0.5, method="higher")
    if slow := [one for one in channels if _rate(one) * _WIDEST_RATIO < usual and not keep_all]:
        described = [f"{one.label.name!r} ({one.fs:g} Hz)" for one in slow]
        notes.append(f"Left out what is sampled far below {usual:g} Hz: {listed(described)}.")
        channels = [one for one in channels if one not in slow]
    fs = min(map(_rate, channels))
    if fast := [one for one in channels if (_rate(one) / fs - 1) * len(one.values) > _SAME_TIME]:
        notes.append(
            f"The channels differ in rate; resampled {listed([f'{one.label.name!r} ({one.fs:g} Hz)' for one in fast])} "
            f"to {fs:g} Hz. For a wider band, pick the faster ones with --channels."
        )
    return [replace(one, fs=fs, values=_slowed(one, fs) if one in fast else one.values) for one in channels]


def _slowed(channel: Waveform, fs: float) -> np.ndarray:
    from scipy import ndimage, signal

    ratio = fs / _rate(channel)
    fraction = Fraction(ratio).limit_denominator(max(100, round(2 / ratio)))
    absent = ~np.isfinite(channel.values)
    level = 0.0 if absent.all() else channel.values[~absent].mean(dtype=float)
    values = signal.resample_poly(np.where(absent, 0.0, channel.values - level), *fraction.as_integer_ratio())
    if abs(fraction / ratio - 1) * len(values) > 0.01:  # no simple fraction: the phase would drift
        at = np.arange(int((len(values) - 1) * ratio / fraction) + 1) * (fraction / ratio)
        values = ndimage.map_coordinates(values, [at], order=5, mode="reflect")
    values[absent[np.minimum(np.arange(len(values)) / ratio, len(absent) - 1).astype(int)]] = np.nan
    return values + level


def _advanced(values: np.ndarray, steps: float) -> np.ndarray:
    """The values this fraction of a step later, by a sinc under a Hann window."""
    known = np.isfinite(values)
    if abs(steps) < _SAME_TIME / 10 or not known.any():
        return values
    lags = np.arange(-_SINC_REACH, _SINC_REACH + 1) - steps
    kernel = np.sinc(lags) * np.cos(np.pi / 2 * lags / (_SINC_REACH + 1)) ** 2
    bridged = np.interp(np.arange(-_SINC_REACH, len(values) + _SINC_REACH), np.flatnonzero(known), values[known])
    return np.where(known, np.correlate(bridged, kernel / kernel.sum()), np.nan)


def _aligned(channels: list[Waveform], notes: list[str]) -> tuple[np.ndarray, str | None]:
    """The samples [T,S] from the first start to the last end, and the time of that start."""
    fs, starts = _rate(channels[0]), [one.start for one in channels if one.start is not None]
    seconds = np.array([one.offset_s for one in channels], float)
    start_time = None
    if not np.isfinite(seconds).all():
        raise InputError("A channel's start is not a number.")
    if len(starts) == len(channels):
        seconds += (np.array(starts) - starts[0]) / np.timedelta64(1, "s")
        start_time = iso_time(starts[0] + np.timedelta64(round(seconds.min() * 1e6), "us")) + "+00:00"
    shifts = (seconds - seconds.min()) * fs
    firsts = shifts.round()
    ends = firsts + [len(one.values) for one in channels]
    if firsts.max() >= ends.min():
        early, late = channels[ends.argmin()].label.name, channels[firsts.argmax()].label.name
        raise InputError(f"{early!r} ends before {late!r} starts; pick channels of one recording with --channels.")
    check_size(ends.max() * len(channels))
    leads = firsts - shifts - np.median(firsts - shifts)
    if np.ptp(leads) > _SAME_TIME:
        notes.append(f"The channels are sampled up to {np.ptp(leads):.0%} of a step apart; interpolated them.")
        channels = [replace(one, values=_advanced(one.values, lead)) for one, lead in zip(channels, leads, strict=True)]
    if not firsts.any() and np.ptp(ends) == 0:
        return stacked([one.values for one in channels]), start_time
    if ends.min() - firsts.max() >= ends.max() - 2:  # a sample or two at the ends is not worth a gap
        spans = [slice(int(firsts.max() - first), int(ends.min() - first)) for first in firsts]
        return stacked([one.values[span] for one, span in zip(channels, spans, strict=True)]), start_time
    notes.append("The channels start or end at different times; aligned them, with gaps where one has no samples.")
    samples = np.full((int(ends.max()), len(channels)), np.nan)
    for index, one in enumerate(channels):
        samples[int(firsts[index]) : int(ends[index]), index] = one.values
    return samples, start_time
