"""A record's spectrum in a few hundred bytes, kept so that an alert can show its evidence after the file is gone."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np

from modalfw.data.record import Record

# All chosen.
_LINES = 512  # spaced evenly in log frequency
_STEP_DB = 0.4  # of one byte, so that they span 100 dB
_MARGIN = 1.5  # the factor on frequency, beyond the outer modes
_DRIFT = 0.005  # of the band; what lies under this is no vibration
_BINS = 3  # at least, on each side of a line


def sketch(record: Record, modes_hz: np.ndarray) -> tuple[dict[str, Any], float]:
    """The channels' summed density, and the logarithm of the middle channel's RMS, which no one gain can move far."""
    from scipy.fft import next_fast_len, rfft

    length = next_fast_len(len(record.acceleration), real=True)
    total, powers = np.zeros(length // 2 + 1), []
    for channel in record.acceleration.T:
        seen = np.isfinite(channel)
        if seen.any():
            power = np.abs(rfft(np.where(seen, channel - channel[seen].mean(dtype=float), 0), length)) ** 2 / seen.sum()
            total += power
            powers.append(2 * power[int(_DRIFT * len(power)) :].sum() / length)
    bin_hz, top = record.fs / length, record.fs / 2
    low, high = (modes_hz.min() / _MARGIN, modes_hz.max() * _MARGIN) if len(modes_hz) else (_DRIFT * top, top)
    low, high = float(low), float(min(high, top))
    centres = np.geomspace(low, high, _LINES) / bin_hz
    reach = np.maximum(centres * np.log(high / low) / _LINES, _BINS)
    starts, stops = (np.round(centres + side * reach).astype(int).clip(0, len(total) - 1) for side in (-1, 1))
    sums = np.r_[0, np.cumsum(total)]
    db = 10 * np.log10((sums[stops + 1] - sums[starts]) / (stops + 1 - starts) * 2 / record.fs + 1e-300)
    steps = np.round((db.max() - db) / _STEP_DB).clip(0, 255).astype(np.uint8)
    stored = {
        "low_hz": low,
        "high_hz": high,
        "top_db": round(float(db.max()), 2),
        "steps": b64encode(steps.data).decode(),
    }
    middle = float(np.median(powers)) if powers else 0.0
    return stored, 0.5 * float(np.log(middle)) if middle > 0 else np.nan


def curve(stored: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in Hz, and the density in dB of the record's unit squared per Hz."""
    steps = np.frombuffer(b64decode(stored["steps"]), np.uint8)
    return np.geomspace(stored["low_hz"], stored["high_hz"], len(steps)), stored["top_db"] - _STEP_DB * steps
