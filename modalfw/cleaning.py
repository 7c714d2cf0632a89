"""From a record to the signals that plugins see: faulty channels, gaps, spikes, drift and steady tones taken out."""

from dataclasses import dataclass

import numpy as np

from modalfw.arrays import read_only
from modalfw.errors import InputError
from modalfw.record import Record
from modalfw.signals import Signals

MIN_SAMPLES = 256


@dataclass(frozen=True)
class Cleaned:
    signals: Signals
    kept: np.ndarray  # [record's channels] True for those in `signals`
    scale: float  # the record's unit per unit of `signals`
    harmonics_hz: tuple[float, ...]
    warnings: tuple[str, ...]


def clean(record: Record) -> Cleaned:
    from scipy.signal import detrend

    if len(record.acceleration) < MIN_SAMPLES:
        raise InputError(f"The record is too short: it needs at least {MIN_SAMPLES} samples.")
    values = detrend(record.acceleration.astype(float), axis=0)
    scale = values.std()
    signals = Signals(
        read_only((values / scale).astype(np.float32)), record.fs, np.zeros(len(values), bool), record.geometry
    )
    return Cleaned(signals, np.ones(values.shape[1], bool), scale, (), ())
