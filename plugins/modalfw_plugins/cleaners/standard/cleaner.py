"""From a record to the signals that plugins see: faulty channels, gaps, spikes, drift and steady tones taken out."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from modalfw import Cleaned, InputError, Record, Signals
from modalfw.dsp import read_only
from modalfw.tables import in_one_unit
from modalfw_plugins.cleaners.length import require_length
from modalfw_plugins.cleaners.standard.channels import Channel, prepare_channel
from modalfw_plugins.cleaners.standard.tones import find_tones, remove_tones

_MAX_OWN_GAPS = 0.25  # of the record; a gap in one channel costs all channels that stretch
_BRIDGED = 3  # gaps of up to this many samples are only interpolated
_DITHER = 3e-6  # of a channel's size; it hides the patterns of rounding in computed signals, and no sensor is so quiet
_LISTED = 3  # stretches named in one warning


class StandardCleaner:
    def clean(self, record: Record) -> Cleaned:
        return clean(record)


def clean(record: Record) -> Cleaned:
    """Prepare a record for the decomposer, and say in `warnings` what was changed."""
    require_length(len(record.acceleration), record.fs, "The record has")
    channels = list(map(prepare_channel, record.acceleration.T, record.unit_factors))
    faults = _faults(channels)
    kept = np.array([fault is None for fault in faults])
    if not kept.any():
        raise InputError(f"No channel holds vibration: {record.channel_names[0]!r}, for one, is {faults[0]}.")
    affected = defaultdict(list)
    for name, channel, fault in zip(record.channel_names, channels, faults, strict=True):
        for change in [f"{fault}, and left out"] if fault else _repairs(channel, record.fs):
            affected[change].append(repr(name))
    warnings = in_one_unit(record.units)[2] if record.units else []
    warnings += [f"Channel{'s' * (len(names) > 1)} {', '.join(names)}: {change}." for change, names in affected.items()]
    channels = [channel for channel, keep in zip(channels, kept, strict=True) if keep]

    missing = np.zeros(len(record.acceleration), bool)
    for channel in channels:
        for start, stop in channel.gaps[channel.gaps[:, 1] - channel.gaps[:, 0] > _BRIDGED]:
            missing[start:stop] = True
    require_length(int((~missing).sum()), record.fs, "Outside its gaps, the record has")

    scale = float(np.hypot.reduce([channel.size for channel in channels]) / np.sqrt(len(channels)))
    rows = np.empty((len(channels), len(missing)), np.float32)
    dither = _dither(len(missing))
    for index in reversed(range(len(rows))):
        channel = channels.pop()  # frees each channel as it is copied
        np.add(channel.samples, np.roll(dither, index * len(missing) // len(rows)), out=rows[index])
        rows[index] *= channel.size / scale

    geometry = record.geometry and record.geometry.pick(np.flatnonzero(kept))
    signals = Signals(read_only(rows.T), record.fs, read_only(missing), geometry)
    if tones := find_tones(signals.spectrum):
        remove_tones(rows, tones, missing)
        signals = Signals(signals.values, record.fs, missing, geometry)
    harmonics_hz = tuple(tone.cycles / record.duration_s for tone in tones if not tone.ringing)
    return Cleaned(signals, kept, scale, harmonics_hz, tuple(warnings))


@lru_cache(maxsize=1)
def _dither(length: int) -> np.ndarray:
    return _DITHER * np.random.default_rng(0).standard_normal(length, np.float32)


def _faults(channels: list[Channel]) -> list[str | None]:
    """Why each channel cannot be used, or None."""
    absent = [channel.absent_share for channel in channels]
    best = min((share for share, channel in zip(absent, channels, strict=True) if channel.size), default=0.0)
    faults: list[str | None] = []
    for channel, share in zip(channels, absent, strict=True):
        if share == 1:
            faults.append("without values")
        elif not channel.size:
            faults.append("constant, but for a drift or spikes")
        elif share - best > _MAX_OWN_GAPS:
            faults.append(f"missing or stuck for {100 * share:.0f} % of the record")
        else:
            faults.append(None)
    return faults


def _repairs(channel: Channel, fs: float) -> list[str]:
    def listed(places: list[str], count: int) -> str:
        return ", ".join(places) + (f" and in {count - len(places)} more places" if count > len(places) else "")

    lines = []
    if channel.fresh_share < 1:
        rate = fs * channel.fresh_share
        lines.append(f"only {rate:.3g} new values a second, so nothing is seen there above {0.45 * rate:.3g} Hz")
    elif len(channel.gaps):
        places = [f"from {start / fs:.6g} to {stop / fs:.6g} s" for start, stop in channel.gaps[:_LISTED]]
        lines.append(f"missing or stuck {listed(places, len(channel.gaps))}; the rest is used")
    if len(channel.spikes):
        places = [f"at {start / fs:.6g} s" for start in channel.spikes[:_LISTED, 0]]
        lines.append(f"a spike was taken out {listed(places, len(channel.spikes))}")
    if channel.clipped:
        lines.append(f"clipped in {channel.clipped} samples, so shapes may be too small there")
    return lines
