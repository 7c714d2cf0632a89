"""From a record to the signals that plugins see. The steps are in the order of docs/cleaning.md."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress

import numpy as np

from modalfw import Cleaned, InputError, Record, Signals
from modalfw.dsp import read_only
from modalfw_plugins.cleaners.length import require_length
from modalfw_plugins.cleaners.standard.channels import Channel, prepare_channel
from modalfw_plugins.cleaners.standard.clocks import Clocks, find_clocks
from modalfw_plugins.cleaners.standard.foreign import foreign_channels, sensor_directions
from modalfw_plugins.cleaners.standard.gaps import fill_gaps
from modalfw_plugins.cleaners.standard.images import KEPT_BAND, interpolated_shares, without_images
from modalfw_plugins.cleaners.standard.peaks import Survey
from modalfw_plugins.cleaners.standard.quantities import differentiated, to_acceleration
from modalfw_plugins.cleaners.standard.retiming import described, retime
from modalfw_plugins.cleaners.standard.stretches import lengths
from modalfw_plugins.cleaners.standard.time_scales import find_lags
from modalfw_plugins.cleaners.standard.tone_removal import remove_tones
from modalfw_plugins.cleaners.standard.tones import find_tones

_MAX_OWN_GAPS = 0.25  # chosen: of the record; a long gap in one channel costs all channels that stretch
_DITHER = 3e-6  # chosen: of a channel's size; it hides the patterns of rounding, and no sensor is so quiet
_LEAST_SIZE = 1e-9  # chosen: of a channel beside the rest, so that its squares stay within single precision
_TINY = f"under {_LEAST_SIZE:g} of the record's size, and raised to that in the shapes; check the units"
_FOREIGN = "no motion in common with the other channels, so it may be noise or come from another structure"
_UNWANTED = "slower than the other channels, with no motion in common with them"
_LISTED = 3  # chosen: stretches named in one warning


class StandardCleaner:
    def clean(self, record: Record) -> Cleaned:
        return clean(record)


def clean(record: Record, unwanted: Sequence[str] = ()) -> Cleaned:
    """Prepare a record for the decomposer, and say in `warnings` what was changed. `unwanted` channels are left out."""
    fs, (length, count) = record.fs, record.acceleration.shape
    require_length(length, fs, "The record has")
    rows = np.empty((count, length), np.float32)  # each of unit size, until they are put on one scale
    channels = list(map(prepare_channel, record.acceleration.T, rows))
    faults = [
        _UNWANTED if name in unwanted else why
        for name, why in zip(record.channel_names, _faults(channels), strict=True)
    ]
    kept = np.array([fault is None for fault in faults])
    if not kept.any():
        raise InputError(f"No channel holds vibration: {record.channel_names[0]!r}, for one, is {faults[0]}.")
    changes = [(name, f"{why}, and left out") for name, why in zip(record.channel_names, faults, strict=True) if why]
    names, channels = list(compress(record.channel_names, kept)), list(compress(channels, kept))
    rows = rows if kept.all() else rows[kept]
    changes += [(name, line) for name, own in zip(names, channels, strict=True) for line in _repairs(own, fs)]

    missing = fill_gaps(rows, channels, fs)
    slow = _remove_images(rows, channels)
    changes += [(names[at], _slowness(fs * share)) for at, share in slow.items()]

    conversion = to_acceleration(record.units or [""] * count)
    sizes = conversion.factors[kept] * [channel.size for channel in channels]
    scale = _to_one_scale(rows, sizes, list(compress(conversion.derivatives, kept)), fs)
    changes += [(name, _TINY) for name in compress(names, sizes < _LEAST_SIZE * scale)]
    notes = conversion.notes

    geometry = record.geometry and record.geometry.pick(np.flatnonzero(kept))
    signals = Signals(read_only(rows.T), fs, read_only(missing), geometry)
    survey = Survey.of(signals.spectrum)
    corrections: list[Clocks] = []
    for rough in (
        () if record.ground_channels else (True, False)
    ):  # a structure lags its supports, as a late clock would
        if clocks := find_lags(survey) if rough else find_clocks(survey.peaks, bool(corrections)):
            signals = replace(signals, missing=read_only(retime(rows, clocks, signals.missing)))
            survey = Survey.of(signals.spectrum)
            corrections.append(clocks)
    if corrections:
        notes.append(described(Clocks(*np.sum(corrections, 0)), names, record.duration_s))

    on_structure = [
        at for at, channel in enumerate(kept.nonzero()[0].tolist()) if channel not in record.ground_channels
    ]
    foreign = [at for at in foreign_channels(survey, sensor_directions(record)[kept]) if at in on_structure]
    if others := [names[at] for at in foreign if at in slow]:  # they measure something else, such as the wind
        return clean(record, [*unwanted, *others])
    changes += [(names[at], _FOREIGN) for at in foreign]
    if tones := find_tones(survey):
        remove_tones(rows, tones, signals.missing)
    if tones or foreign:  # new signals, whose spectrum is computed anew
        signals = replace(signals, foreign=tuple(map(on_structure.index, foreign)))
    harmonics_hz = tuple(tone.cycles / record.duration_s for tone in tones if not tone.ringing)
    return Cleaned(signals, kept, scale, harmonics_hz, (*notes, *_worded(changes)), unit=conversion.unit)


def _faults(channels: list[Channel]) -> list[str | None]:
    """Why each channel cannot be used, or None."""
    best = min((channel.absent_share for channel in channels if channel.size), default=0.0)
    faults: list[str | None] = []
    for channel in channels:
        if channel.absent_share == 1:
            faults.append("without values")
        elif not channel.size:
            faults.append("constant, but for a drift or spikes")
        elif channel.absent_share - best > _MAX_OWN_GAPS:
            faults.append(f"missing or stuck for {100 * channel.absent_share:.0f} % of the record")
        else:
            faults.append(None)
    return faults


def _repairs(channel: Channel, fs: float) -> list[str]:
    def listed(places: list[str], count: int) -> str:
        return ", ".join(places) + (f" and in {count - len(places)} more places" if count > len(places) else "")

    lines = []
    if len(channel.gaps):
        places = [f"from {start / fs:.6g} to {stop / fs:.6g} s" for start, stop in channel.gaps[:_LISTED]]
        lines.append(f"missing or stuck {listed(places, len(channel.gaps))}; filled in from the rest")
    if len(channel.spikes):
        places = [f"at {start / fs:.6g} s" for start in channel.spikes[:_LISTED, 0]]
        lines.append(f"a spike was taken out {listed(places, len(channel.spikes))}")
    if len(channel.clipped):
        stretch = f"from {channel.clipped[0, 0] / fs:.6g} to {channel.clipped[-1, 1] / fs:.6g} s"
        lines.append(f"clipped in {lengths(channel.clipped).sum()} samples {stretch}; filled in from the rest")
    return lines


def _remove_images(rows: np.ndarray, channels: list[Channel]) -> dict[int, float]:
    """Returns the share of new values in each row that has fewer."""
    held = np.array([channel.fresh_share for channel in channels])
    shares = np.where(held < 1, held, interpolated_shares(rows))
    slow = {at: share for at, share in enumerate(shares.tolist()) if share < 1}
    for at, share in slow.items():
        rows[at] = without_images(rows[at], share)
    return slow


def _slowness(rate: float) -> str:
    return f"only {rate:.3g} new values a second, so nothing is seen there above {KEPT_BAND * rate:.3g} Hz"


def _to_one_scale(rows: np.ndarray, sizes: np.ndarray, derivatives: list[int], fs: float) -> float:
    """Turn rows, which are their channels over `sizes`, into accelerations over one factor, and return that."""
    dither = _dither(rows.shape[1])
    for index, (row, times) in enumerate(zip(rows, derivatives, strict=True)):
        if times:
            row[:] = differentiated(row, times)
        size = float(np.sqrt(row @ row / len(row)))
        sizes[index] *= size * fs**times
        row *= 1 / size
        row += dither[len(row) - index * len(row) // len(rows) :][: len(row)]
    scale = float(np.hypot.reduce(sizes) / np.sqrt(len(sizes)))
    rows *= np.maximum(sizes / scale, _LEAST_SIZE).astype(np.float32)[:, None]
    return scale


@lru_cache(maxsize=1)
def _dither(length: int) -> np.ndarray:
    """One period twice, so that each channel can start elsewhere."""
    return np.tile(_DITHER * np.random.default_rng(0).standard_normal(length, np.float32), 2)


def _worded(changes: list[tuple[str, str]]) -> list[str]:
    """One warning for all the named channels with the same change."""
    affected = defaultdict(list)
    for name, change in changes:
        affected[change].append(repr(name))
    return [f"Channel{'s' * (len(names) > 1)} {', '.join(names)}: {change}." for change, names in affected.items()]
