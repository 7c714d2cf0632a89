"""The cleaner that repairs nothing, for records that were prepared elsewhere."""

import numpy as np

from modalfw import Cleaned, InputError, Record, Signals
from modalfw.dsp import read_only
from modalfw_plugins.cleaners.length import OUTSIDE_GAPS, require_length


class KeepSamples:
    """Only brings the channels to one unit and size. An absent sample is zero, and marked as missing."""

    def clean(self, record: Record) -> Cleaned:
        values = record.acceleration * record.unit_factors
        absent = ~np.isfinite(values)
        missing = absent.any(1)
        require_length(int((~missing).sum()), record.fs, OUTSIDE_GAPS)
        values[absent] = 0
        if not (peak := np.abs(values).max()):
            raise InputError("No channel holds vibration: every sample is zero.")
        scale = float(peak * np.sqrt(np.mean((values / peak) ** 2)))
        values = np.asfortranarray(values / scale, np.float32)
        signals = Signals(read_only(values), record.fs, read_only(missing), record.geometry)
        return Cleaned(signals, np.ones(values.shape[1], bool), scale)
