"""The network takes one length at one rate, so a record is resampled and its strongest stretch is cut out."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import signal

from modalfw import InputError, Signals
from modalfw_plugins.decomposers.paper.options import Options

_CUTOFF, _FILTER_ORDER = 0.1, 8  # the cutoff is a share of the window's rate
_LARGEST_FACTOR = 1000  # of the resampling


@dataclass(frozen=True)
class Window:
    values: np.ndarray  # [S, samples] low-passed, with a largest absolute value of 1
    scale: float  # the signals' unit per unit of `values`
    start: int  # in the resampled record
    ratio: Fraction  # the window's rate over the record's

    def on_record(self, responses: np.ndarray, length: int) -> np.ndarray:
        """Responses [P, samples] in the record's unit and on its `length` samples, with zeros outside the window."""
        placed = np.pad(self.scale * responses, ((0, 0), (self.start, 0)))
        resampled = signal.resample_poly(placed, self.ratio.denominator, self.ratio.numerator, axis=1)[:, :length]
        return np.pad(resampled, ((0, 0), (0, length - resampled.shape[1])))


def strongest_window(signals: Signals, options: Options) -> Window:
    rate, samples = options.rate_hz, options.samples
    if not 2 * _CUTOFF * rate <= signals.fs <= _LARGEST_FACTOR * rate:
        raise InputError(
            f"The paper's network reads the band up to {_CUTOFF * rate:g} Hz at {rate:g} Hz, which a record at "
            f"{signals.fs:g} Hz cannot be resampled to; train a model with another paper.rate_hz."
        )
    ratio = Fraction(rate / signals.fs).limit_denominator(_LARGEST_FACTOR)
    values = signal.resample_poly(signals.values.T.astype(float), ratio.numerator, ratio.denominator, axis=1)
    if values.shape[1] < samples:
        raise InputError(
            f"The paper's network takes {samples / rate:g} s ({samples} samples at {rate:g} Hz), "
            f"and the record has only {signals.duration_s:g} s."
        )
    values = signal.sosfiltfilt(signal.butter(_FILTER_ORDER, 2 * _CUTOFF, output="sos"), values)
    energy = np.r_[0, (values**2).sum(0).cumsum()]
    start = int(np.argmax(energy[samples:] - energy[:-samples]))
    values = values[:, start : start + samples]
    scale = float(np.abs(values).max())
    return Window(values / scale, scale, start, ratio)
