"""What the plots show of a record. Beyond one pass for its outline, the work is bounded whatever its length."""

from functools import cached_property

import numpy as np
from scipy import fft

from modalfw.data.mode import Mode
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.dsp.responses import modal_responses
from modalfw.pipeline.engine import clean_again
from modalfw.report.spectra import Spectra

MOST_VALUES = 4_000_000  # samples times channels that are analysed
_FEWEST_CYCLES = 1000  # of the lowest mode, for which that limit gives way
_FEWEST_SAMPLES = 2**14
_COLUMNS = 700


def outline(values: np.ndarray, columns: int = _COLUMNS) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first sample, least value and greatest value of each of some even stretches of [T, ...]. NaN if empty."""
    starts = np.unique(np.linspace(0, len(values), columns, endpoint=False).astype(int))
    low, high = (reduce.reduceat(values, starts).astype(float) for reduce in (np.fmin, np.fmax))
    return starts, np.where(np.isfinite(low), low, np.nan), np.where(np.isfinite(high), high, np.nan)


class Evidence:
    """A result beside its record. Of a long record, the loudest stretch is analysed."""

    def __init__(self, result: Result, record: Record) -> None:
        self.result, self.record = result, record
        self.outline = outline(record.acceleration)
        first, length = self._stretch()
        self.start_s, self.stop_s = first / record.fs, (first + length) / record.fs
        self.is_whole = length == len(record.acceleration)
        self._part = record if self.is_whole else record.crop(self.start_s, self.stop_s)
        channels = np.arange(len(record.channel_names))
        if result.modes and not self.is_whole:  # a stretch may not show why a channel was left out
            channels = np.flatnonzero(np.isfinite(result.modes[0].sensor_shape))
            self._part = self._part.pick(channels.tolist())
        self.cleaned = clean_again(result, self._part)
        self.channels = channels[self.cleaned.kept]  # of the record, for each of the cleaned signals
        self.modes = [
            Mode(mode.frequency_hz, mode.damping_ratio, mode.sensor_shape[self.channels], response=mode.response)
            for mode in result.modes
        ]

    @cached_property
    def spectra(self) -> Spectra:
        signals = self.cleaned.signals
        return Spectra(signals.spectrum, signals.fs, len(signals.values), self.cleaned.scale, self.modes)

    @cached_property
    def raw_spectra(self) -> Spectra:
        """With the tones that cleaning takes out, unless it also turned the channels into another quantity."""
        if self.cleaned.unit:
            return self.spectra
        values = np.ma.masked_invalid((self._part.acceleration * self._part.unit_factors)[:, self.cleaned.kept])
        rows = ((values - values.mean(0)) / self.cleaned.scale).filled(0).T.astype(np.float32)
        return Spectra(fft.rfft(rows, norm="ortho"), self.record.fs, len(values), self.cleaned.scale, self.modes)

    @cached_property
    def responses(self) -> np.ndarray:
        """[M, T] in the record's unit."""
        return self.cleaned.scale * modal_responses(self.cleaned.signals, self.modes).astype(float)

    def _stretch(self) -> tuple[int, int]:
        total, channels = self.record.acceleration.shape
        modes = self.result.modes
        cycles = int(_FEWEST_CYCLES * self.record.fs / modes[0].frequency_hz) if modes else 0
        allowed = MOST_VALUES // max(channels, len(modes), 4)
        length = fft.next_fast_len(max(allowed, min(cycles, 4 * allowed), _FEWEST_SAMPLES), real=True)
        if length >= total:
            return 0, total
        starts, low, high = self.outline
        swing = np.nan_to_num(high - low)
        # By rank, so that one knock or one loud channel does not decide.
        loudness = swing.argsort(0, kind="stable").argsort(0)[:, swing.any(0)].sum(1)
        loudest = np.convolve(loudness, np.ones(max(len(starts) * length // total, 1)), "valid").argmax()
        return min(int(starts[loudest]), total - length), length
